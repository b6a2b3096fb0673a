"""Takes crops through the classifiers, and keeps each camera's answers for its next result."""

import logging
import math
import time
from contextlib import suppress
from typing import Collection, Dict, Hashable, List, Mapping, Optional, Sequence, Tuple

from edge.core.attributes import ClassifiedCrop, Crop
from edge.core.errors import EdgeError
from edge.core.frame import FrameResult
from edge.core.region import Region
from edge.inference.backend import Backend, UploadedFrame
from edge.inference.classifiers import LoadedClassifier, errors_of_classifier
from edge.models.layout import InputLayout

log = logging.getLogger(__name__)


class RunningClassifier:
    """A classifier in the hands of the thread that detects, with what it has done. Any thread may read it."""

    def __init__(self, name: str, loaded: LoadedClassifier) -> None:
        self.name = name
        self.loaded = loaded
        self.crops = 0  # that it has classified
        self.seconds = 0.0  # that those took together
        self.failure: Optional[EdgeError] = None  # what took it out of use. Its backend is then closed

    @property
    def mean_seconds(self) -> Optional[float]:
        """The time of one crop, or None before the first."""
        return self.seconds / self.crops if self.crops else None

    def classify(self, frame: UploadedFrame, crop: Crop, view: Region) -> Optional[ClassifiedCrop]:
        """Runs one crop and waits for it. Returns None if that fails, and `failure` then says why.

        `view` is the part of the frame that models may see.
        """
        region = crop.region
        if self.loaded.needs_surroundings:
            region = with_surroundings(region, view, self.loaded.backend.layout.input)
        began = time.monotonic()
        try:
            with errors_of_classifier(self.name):
                scores = self._scores(frame, region)
        except Exception as error:
            self._fail(error)
            return None
        self.seconds += time.monotonic() - began
        self.crops += 1
        return ClassifiedCrop(crop, scores)

    def close(self) -> None:
        if self.failure is None:
            self.loaded.backend.close()

    def _scores(self, frame: UploadedFrame, region: Region) -> Dict[str, float]:
        backend = self.loaded.backend
        backend.look(frame, region)
        best = backend.collect()
        if best.invalid:
            raise EdgeError(
                f"it gave NaN, or scores outside 0 to 1; check classifiers.{self.name}.preprocess, "
                f"or set classifiers.{self.name}.precision: fp32"
            )
        scores: Dict[str, float] = {}
        for class_id, score in zip(best.class_ids.tolist(), best.scores.tolist()):
            scores.setdefault(self.loaded.labels[class_id], score)  # of classes that share a label, the best counts
        return scores

    def _fail(self, error: Exception) -> None:
        with suppress(EdgeError):  # what has broken the backend may also keep it from closing
            self.loaded.backend.close()
        if isinstance(error, EdgeError):
            self.failure = error
        else:
            log.debug("classifiers.%s failed", self.name, exc_info=error)
            self.failure = EdgeError(f"a crop failed with {error!r}; check the free memory, and the model")


class CropRunner:
    """Owns the classifiers, and outlasts any detector. Only one thread may call its methods.

    A crop is finished when `run` returns. So no classifier has work in flight when a frame or a backend goes away.
    """

    def __init__(self) -> None:
        self.classifiers: Mapping[str, RunningClassifier] = {}  # is replaced and never changed, so any thread may read
        self._answers: Dict[str, List[ClassifiedCrop]] = {}  # by camera
        self._identities: Dict[str, Hashable] = {}  # of the last classifier of each name, also if that is gone

    def change(self, loaded: Mapping[str, LoadedClassifier]) -> List[str]:
        """Takes over these classifiers, and closes the backends that are not among them.

        One that is given again with the same backend keeps its counts, and its failure if it has one. Returns the names
        of those that may answer otherwise than the last one of their name.
        """
        left_over = dict(self.classifiers)
        classifiers = {}
        for name, new in loaded.items():
            if name in left_over and left_over[name].loaded.backend is new.backend:
                classifiers[name] = left_over.pop(name)
            else:
                classifiers[name] = RunningClassifier(name, new)
        self.classifiers = classifiers
        for classifier in left_over.values():
            classifier.close()

        replaced = [name for name, new in loaded.items() if self._identities.get(name, new.identity) != new.identity]
        self._identities.update({name: new.identity for name, new in loaded.items()})
        for answers in self._answers.values():
            answers[:] = [answer for answer in answers if answer.crop.classifier not in replaced]
        return replaced

    def runnable(self, crops: Sequence[Crop], detector: Backend) -> List[Crop]:
        """Returns the crops whose classifiers work, and can read the detector's frames since they run where it does."""
        names = {
            name
            for name, classifier in self.classifiers.items()
            if classifier.failure is None and classifier.loaded.backend.name == detector.name
        }
        return [crop for crop in crops if crop.classifier in names]

    def run(self, result: FrameResult, frame: UploadedFrame, crop: Crop) -> bool:
        """Classifies one of a result's crops. Returns False if its classifier has failed on it."""
        answer = self.classifiers[crop.classifier].classify(frame, crop, result.region or frame.whole)
        if answer:
            self._answers.setdefault(result.frame.camera, []).append(answer)
        return answer is not None

    def with_answers(self, result: FrameResult) -> FrameResult:
        """Adds the answers for the crops of the camera's last result."""
        answers = self._answers.pop(result.frame.camera, None)
        return result._replace(classified=answers) if answers else result

    def keep_answers_of(self, cameras: Collection[str]) -> None:
        self._answers = {camera: answers for camera, answers in self._answers.items() if camera in cameras}

    def close(self) -> None:
        self.change({})


def with_surroundings(region: Region, view: Region, target: InputLayout) -> Region:
    """Widens a region until `resize: crop` leaves all of it, as far as the view allows."""
    pixels_per_input_pixel = max(region.width / target.width, region.height / target.height)
    zoom = pixels_per_input_pixel / target.preprocessing.crop
    x1, x2 = _widened(region.x1, region.x2, math.ceil(target.width * zoom), view.x1, view.x2)
    y1, y2 = _widened(region.y1, region.y2, math.ceil(target.height * zoom), view.y1, view.y2)
    return Region(x1, y1, x2, y2)


def _widened(start: int, end: int, length: int, lowest: int, highest: int) -> Tuple[int, int]:
    """Returns a span of `length` with the same middle, moved and cut to lie between `lowest` and `highest`."""
    length = min(length, highest - lowest)
    new_start = max(lowest, min((start + end - length) // 2, highest - length))
    return new_start, new_start + length
