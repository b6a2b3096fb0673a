"""What the outputs that save the pictures of events share: the queue, the encoding and the capped folder."""

import threading
from collections import deque
from contextlib import contextmanager
from typing import Deque, Iterator, NamedTuple, Optional, Tuple
from weakref import WeakKeyDictionary, WeakSet

from edge.core.events import ALERT, Event, EventPicture
from edge.core.picture import Picture
from edge.core.status import OutputStatus
from edge.outputs.base import Output, OutputContext
from edge.outputs.capped_folder import CappedFolder
from edge.store.outbox import Attachment
from edge.util.worker import Losses, WorkerError

_MOST_QUEUED = 100  # pictures
_MOST_QUEUED_BYTES = 64_000_000  # of pixels
_MOST_KEPT_BYTES = 3_000_000  # of JPEG
_RETRY_FOLDER_AFTER = 10.0  # seconds
_JPEG_QUALITY = 85
_BOX_COLOUR = (80, 255, 80)


class _SharedEncoder:
    """Encodes each picture once, though several outputs may want it, and several events may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._with_jpeg: "WeakSet[EventPicture]" = WeakSet()
        # The last picture that had no room to keep its JPEG. Another output is likely to ask for it next.
        self._last_without_room: "WeakKeyDictionary[EventPicture, bytes]" = WeakKeyDictionary()

    def jpeg_of(self, shown: EventPicture) -> bytes:
        with self._lock:
            jpeg = shown.jpeg or self._last_without_room.get(shown)
            if jpeg:
                return jpeg
            assert shown.picture is not None
            jpeg = _encode(shown.picture, shown.box)
            if sum(len(other.jpeg or b"") for other in self._with_jpeg) < _MOST_KEPT_BYTES:
                shown.replace_with_jpeg(jpeg)
                self._with_jpeg.add(shown)
            else:
                self._last_without_room = WeakKeyDictionary({shown: jpeg})
            return jpeg


_encoder = _SharedEncoder()


class QueuedPicture(NamedTuple):
    event_id: str
    camera: str
    event_picture: EventPicture
    attachment: Attachment
    is_of_alert: bool

    def jpeg(self) -> bytes:
        """Returns the picture with its box drawn in. Any thread may call this."""
        return _encoder.jpeg_of(self.event_picture)


class PictureSaver(Output):
    """Saves the picture of each event that it takes."""

    RECORD_FIELD: Optional[str]  # where the event's record names the file, if it does
    PATIENCE: float  # seconds that an event is held back for its picture

    takes_pictures = True
    attaches_files = True

    def __init__(self, name: str, folder: CappedFolder, context: OutputContext) -> None:
        super().__init__(name)
        self._folder = folder
        self._on_attachment_done = context.on_attachment_done
        self._queue: Deque[QueuedPicture] = deque()
        self._losses = Losses()

    def _keep_in_memory(self, queued: QueuedPicture, jpeg: bytes) -> None:
        """Gets each JPEG before the disk does."""
        raise NotImplementedError

    def attach(self, event_id: str, event: Event) -> Optional[Attachment]:
        picture = event.picture
        if picture is None:
            return None
        if not self._has_room_for(picture):
            self._losses.add(1, WorkerError("pictures came faster than they were saved", "check the disk"))
            return None
        attachment = Attachment(self.RECORD_FIELD, self.PATIENCE, self._on_attachment_done)
        self._queue.append(QueuedPicture(event_id, event.fields["camera"], picture, attachment, event.type == ALERT))
        self._wake_up.set()
        return attachment

    def _has_room_for(self, new: EventPicture) -> bool:
        if not self._queue:
            return True
        pictures = [queued.event_picture.picture for queued in self._queue.copy()]
        pictures.append(new.picture)
        if len(pictures) > _MOST_QUEUED:
            return False
        sizes = {id(picture): picture.pixels.nbytes for picture in pictures if picture}  # events may share a frame
        return len(sizes) <= 1 or sum(sizes.values()) <= _MOST_QUEUED_BYTES

    @property
    def settled(self) -> bool:
        return not self._queue

    def status(self) -> OutputStatus:
        return self._make_status(len(self._queue), self._losses)

    def _serve(self) -> None:
        # These are loaded now, as a board takes longer for that than an event is held back.
        import cv2  # noqa: F401

        import edge.outputs.jpeg  # noqa: F401

        self._apply_cap()
        while self._queue or not self._stopping.is_set():
            if self._queue:
                self._save_oldest()
                continue
            self._wait_for_work(_RETRY_FOLDER_AFTER)
            if self.problem and not self._folder.has_been_read:
                self._apply_cap()

    def _apply_cap(self) -> None:
        with self._reporting_errors():
            self._folder.make_room(0)

    def _save_oldest(self) -> None:
        queued = self._queue[0]
        file_name = None
        try:
            jpeg = queued.jpeg()
            self._keep_in_memory(queued, jpeg)
            with self._reporting_errors():
                # A busy street must not push out the few pictures that its owner will look for.
                file_name = self._folder.save(queued.event_id, jpeg, is_favoured=queued.is_of_alert)
        finally:
            if file_name is None:
                self._count_loss()
            self._queue.popleft()
            queued.attachment.finish(file_name)

    def _count_loss(self) -> None:
        """Keeps the cause with the loss, since the next picture that is saved clears `problem`."""
        problem = self.problem or WorkerError("it could not be encoded", "`edge run -v` shows why")
        self._losses.add(1, WorkerError(f"a picture was lost: {problem.cause}", problem.remedy))

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        """Reports a failure on the disk, and goes on without the usual pause, since events wait for their pictures."""
        try:
            with self._busy():
                yield
        except OSError as error:
            self._report_problem(self._folder.explain(error))
        except WorkerError as error:
            self._report_problem(error)
        else:
            self._report_success()


def _encode(picture: Picture, box: Optional[Tuple[float, float, float, float]]) -> bytes:
    """Returns the picture as a JPEG, with the object's box drawn in."""
    import cv2

    from edge.outputs.jpeg import encode_jpeg

    canvas = picture.canvas()
    if box:
        left, top, right, bottom = map(int, box)
        thickness = max(2, canvas.shape[1] // 640)
        cv2.rectangle(canvas, (left, top), (right, bottom), _BOX_COLOUR, thickness)
    return encode_jpeg(canvas, _JPEG_QUALITY)
