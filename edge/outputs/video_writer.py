"""The annotated video of `edge replay`."""

import os
from pathlib import Path
from typing import Optional

import cv2
import numpy as np

from edge.core.errors import EdgeError, UserError
from edge.core.frame import FrameResult
from edge.core.picture import Picture
from edge.outputs.drawing import FigureOverlay, draw
from edge.scene.geometry import FrameSize
from edge.scene.rules import SceneRules
from edge.scene.totals import EventTotals
from edge.util.files import ensure_writable

_CODECS = {".mp4": "mp4v", ".avi": "MJPG"}  # those that every OpenCV with FFmpeg has
_MAX_PAUSE_SECONDS = 2  # a recorder that waits for motion leaves gaps of hours


class AnnotatedVideo:
    """Writes every frame of a recording. One that was skipped shows the boxes of the last that was detected.

    OpenCV writes only at a constant rate, so a frame is repeated until the next one is due.
    """

    def __init__(self, path: Path, original: Path, fps: float) -> None:
        if path.suffix.lower() not in _CODECS or path.is_dir():
            raise UserError(f"--annotate {path}: this names the video to write; end it in {' or '.join(_CODECS)}")
        if path.exists() and path.samefile(original):
            raise UserError(f"--annotate {path} would overwrite the recording; choose another name")
        ensure_writable(path.parent, "--annotate")
        self._path = path
        self._fps = fps
        self._frames_written = 0
        self._last_result: Optional[FrameResult] = None
        self._last_canvas: Optional[np.ndarray] = None
        self._frames_cut = 0  # from pauses that are too long
        # The first frame decides the size, so the file is opened only then.
        self._writer: Optional[cv2.VideoWriter] = None
        self._size: FrameSize = (0, 0)

    def add(
        self, seconds: float, picture: Picture, result: Optional[FrameResult], rules: SceneRules, totals: EventTotals
    ) -> None:
        """Appends a frame. `result` is None for a skipped one, which the first never is."""
        close_ups = [close_up.region for close_up in result.close_ups] if result else []
        result = result or self._last_result
        assert result is not None
        self._last_result = result
        zones = [(zone.points, totals.of_zone(name)) for name, zone in rules.zones.items()]
        lines = [(line.points, totals.of_line(name)) for name, line in rules.lines.items()]
        routes = [
            (rules.lines[route.second_line].points, totals.of_route(name)) for name, route in rules.routes.items()
        ]
        overlay = FigureOverlay(rules.ignore, zones, lines, result.region, close_ups, routes)
        canvas = draw(picture, result.detections, rules.labels, result.tracks, overlay, result.attributes)

        size = picture.width, picture.height
        if self._writer is None:
            self._size = size
            self._writer = self._open_writer()
        if size != self._size:
            canvas = cv2.resize(canvas, self._size)
        for _ in range(self._repeats_until(seconds)):
            self._writer.write(self._last_canvas)
            self._frames_written += 1
        self._writer.write(canvas)
        self._frames_written += 1
        self._last_canvas = canvas

    def _repeats_until(self, seconds: float) -> int:
        """Returns how often the last frame must be written again, so that the next one comes at its time."""
        missing = round(seconds * self._fps) - self._frames_cut - self._frames_written
        repeats = min(missing, round(_MAX_PAUSE_SECONDS * self._fps))
        self._frames_cut += missing - repeats
        return repeats

    def close(self) -> None:
        """Finishes the file, and raises EdgeError if frames are missing from it. OpenCV reports no failed write."""
        if self._writer is None:
            return
        self._writer.release()
        reader = cv2.VideoCapture(os.path.abspath(self._path), cv2.CAP_FFMPEG)
        if reader.get(cv2.CAP_PROP_FRAME_COUNT) < self._frames_written:
            raise EdgeError(f"--annotate {self._path}: it was not written to its end; free some space")

    def _open_writer(self) -> cv2.VideoWriter:
        fourcc = int.from_bytes(_CODECS[self._path.suffix.lower()].encode(), "little")
        writer = cv2.VideoWriter(os.path.abspath(self._path), cv2.CAP_FFMPEG, fourcc, self._fps, self._size)
        if not writer.isOpened():
            raise UserError(f"--annotate {self._path}: OpenCV cannot write this; check its permissions, or try .avi")
        return writer
