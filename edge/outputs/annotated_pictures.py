"""The pictures of `edge run --annotate`."""

import time
from pathlib import Path
from typing import Dict, Mapping, NamedTuple, Sequence

from edge.core.attributes import Attributes
from edge.core.detections import Detections
from edge.core.frame import FrameResult
from edge.core.picture import Picture
from edge.core.status import OutputStatus
from edge.outputs.drawing import FigureOverlay, draw, save_drawing
from edge.util.files import ensure_writable
from edge.util.worker import Losses, Worker, WorkerError, disk_remedy

_REPLACE_AFTER = 10.0  # seconds


class _ChosenFrame(NamedTuple):
    chosen_at: float
    total_score: float  # of all its detections and attributes


class _UnsavedFrame(NamedTuple):
    picture: Picture
    detections: Detections
    labels: Sequence[str]
    tracks: Sequence[int]
    attributes: Mapping[int, Attributes]
    looks: FigureOverlay


class AnnotatedPictures(Worker):
    """Keeps <camera>.jpg in a folder. A frame replaces it if it has more in it, or if the picture has grown old."""

    def __init__(self, folder: Path) -> None:
        super().__init__("annotate")
        ensure_writable(folder, "--annotate")
        self._folder = folder
        self._chosen: Dict[str, _ChosenFrame] = {}
        self._unsaved: Dict[str, _UnsavedFrame] = {}  # one frame a camera, so a stuck disk costs no memory

    def offer(self, result: FrameResult) -> None:
        """Hands a copy of the frame to the writing thread, if it is worth saving. It does not block."""
        now = time.monotonic()
        camera = result.frame.camera
        total_score = float(result.detections.scores.sum())
        total_score += sum(each.score for track in result.tracks for each in result.attributes.get(track, {}).values())
        chosen = self._chosen.get(camera)
        if chosen and total_score <= chosen.total_score and now - chosen.chosen_at < _REPLACE_AFTER:
            return
        self._chosen[camera] = _ChosenFrame(now, total_score)
        looks = FigureOverlay(region=result.region, close_ups=[close_up.region for close_up in result.close_ups])
        self._unsaved[camera] = _UnsavedFrame(
            result.frame.picture.copy(), result.detections, result.labels, result.tracks, result.attributes, looks
        )
        self._wake_up.set()

    def status(self) -> OutputStatus:
        return self._make_status(len(self._unsaved), Losses())

    def _serve(self) -> None:
        while self._unsaved or not self._stopping.is_set():
            for camera in list(self._unsaved):
                self._save(camera, self._unsaved.pop(camera))
            self._wait_for_work()

    def _save(self, camera: str, frame: _UnsavedFrame) -> None:
        canvas = draw(frame.picture, frame.detections, frame.labels, frame.tracks, frame.looks, frame.attributes)
        try:
            with self._busy():
                save_drawing(self._folder / f"{camera}.jpg", canvas)
        except OSError as error:
            cause = f"cannot save a picture in {self._folder}: {error.strerror}"
            raise WorkerError(cause, disk_remedy(error, "--annotate")) from None
        self._report_success()
