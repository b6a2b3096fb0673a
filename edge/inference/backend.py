"""The contract that the CPU backend and the GPU backend both fulfil."""

from typing import Mapping, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from edge.config.options.detection import LARGEST_TOP_K
from edge.core.detections import Detections
from edge.core.picture import Picture
from edge.core.region import Region
from edge.models.layout import Head, ModelLayout

# The selection of a wide look. Beyond these, a model gives mostly noise and repeats of the same object.
_WIDE_MIN_SCORE = 0.1
_WIDE_IOU = 0.7
_WIDE_FURTHER_BOXES = 100

PHANTOM_SCORE = 0.3  # above this, a box in a picture without objects counts as invented


class Selection(NamedTuple):
    """The thresholds and limits that decide which boxes are reported."""

    min_score: float
    iou: float  # NMS drops a box that overlaps a better one of its class by more than this
    classes: Sequence[int]
    top_k: int  # the most candidates that enter NMS
    limit: int  # the most boxes that are reported
    merged: Mapping[int, int] = {}  # for some of `classes`, the class that they are reported and suppressed as

    def reported_classes(self, class_count: int) -> np.ndarray:
        """Returns, for each of the model's classes, the class that it is reported as, or -1 if it is left out."""
        reported = np.full(class_count, -1, np.int32)
        wanted = np.fromiter(self.classes, np.int32)
        wanted = wanted[wanted < class_count]
        reported[wanted] = wanted
        for member, merged_class in self.merged.items():
            if reported[member] >= 0:
                reported[member] = merged_class
        return reported

    def classes_with_nms(self, head: Head) -> np.ndarray:
        """Tells for each reported class whether its boxes suppress each other.

        A network that removes its own duplicates does so class by class, so merged classes need NMS even then.
        """
        with_nms = np.full(head.classes, head.nms)
        for member, merged_class in self.merged.items():
            if member != merged_class:
                with_nms[merged_class] = True
        return with_nms

    def widened(self, class_count: int) -> "Selection":
        """Returns a selection that also lets through what this one narrowly drops, and the classes that it omits."""
        return self._replace(
            min_score=min(self.min_score, _WIDE_MIN_SCORE),
            iou=max(self.iou, _WIDE_IOU),
            classes=range(class_count),
            top_k=LARGEST_TOP_K,
            limit=min(self.limit + _WIDE_FURTHER_BOXES, LARGEST_TOP_K),
        )


class UploadedFrame:
    """A frame in a backend's hands, at which the model may look any number of times."""

    def __init__(self, picture: Picture) -> None:
        self.whole = Region(0, 0, picture.width, picture.height)

    def release(self) -> None:
        """Says that no further look follows. The picture's pixels are not read after this. Call it exactly once."""


class Backend:
    """Runs one model on frames. Only one thread at a time may use it.

    A look is one pass of the model over a frame, or over a region of it. Call `select` before the first frame, and
    later only while no frame is uploaded and no look is in flight.
    """

    name: str  # as in the option model.backend
    description: str  # for the log and the status
    model_sha256: str
    layout: ModelLayout
    capacity: int  # how many looks may be started and not yet collected
    batch = 1  # how many looks one run takes
    contexts = 1  # how many runs go on at once
    precision = "native"  # fp32, fp16 or int8; "native" stands for the file's own
    notes: Sequence[str] = ()  # how the engine differs from what was asked for
    sees_phantoms = False  # what `check_for_phantoms` found
    wide_candidates: Optional[Detections] = None  # of the look that was collected last, if that was a wide one

    def select(self, selection: Selection) -> None:
        """Sets which boxes are reported for the frames that follow."""
        raise NotImplementedError

    def upload(self, picture: Picture) -> UploadedFrame:
        """Takes in a frame for the looks that follow. Its pixels must stay as they are until it is released."""
        raise NotImplementedError

    def look(self, frame: UploadedFrame, region: Optional[Region] = None) -> None:
        """Starts the model on a region that lies within the frame, or else on all of it.

        The frame may be that of another backend with the same `name`, once a look of that one at it has been collected:
        only then is its upload known to be complete. Collect this look before that backend selects or closes.
        """
        raise NotImplementedError

    def look_wide(self, frame: UploadedFrame, region: Optional[Region] = None) -> None:
        """Starts a look whose outputs are also read under the `widened` selection. The model runs only once.

        `collect` returns just what it would after `look`. The further boxes are then in `wide_candidates`.
        """
        raise NotImplementedError

    def submit(self, picture: Picture, region: Optional[Region] = None) -> None:
        """Starts the only look at a picture. Its pixels are not read after this returns."""
        frame = self.upload(picture)
        try:
            self.look(frame, region)
        finally:
            frame.release()

    def flush(self) -> None:
        """Starts a batch that is not full. Such a batch uses up as much capacity as a full one."""

    def collect(self) -> Detections:
        """Waits for the result of the oldest look, but never for a batch to fill.

        Boxes are in the pixels of the whole frame, and clipped to the look's region.
        """
        raise NotImplementedError

    def close(self) -> None:
        """Frees the model's memory."""
        raise NotImplementedError

    def check_for_phantoms(self, pictures: Sequence[Tuple[Picture, int]]) -> None:
        """Sets `sees_phantoms` if the model finds more objects in a picture than the number that comes with it.

        This changes the selection, so call `select` afterwards.
        """
        head = self.layout.head
        if not head.located:
            return
        # One selection serves all pictures, since each new one makes the GPU backend record its graphs again.
        limit = max(tolerated for _, tolerated in pictures) + 1
        self.select(Selection(min_score=PHANTOM_SCORE, iou=0.45, classes=range(head.classes), top_k=1000, limit=limit))
        for picture, tolerated in pictures:
            self.submit(picture)
            if len(self.collect()) > tolerated:
                self.sees_phantoms = True
                return
