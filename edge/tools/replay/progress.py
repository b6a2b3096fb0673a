"""Works out how far `edge replay` has come."""

import os
from typing import Sequence

import cv2

from edge.tools.replay.files import ReplayFile
from edge.util.progress import ShowProgress


class ReplayProgress:
    """Measures progress in bytes, as the files' lengths are not known beforehand, and within a file by its frames."""

    def __init__(self, files: Sequence[ReplayFile], show: ShowProgress) -> None:
        self._files = files
        self._show = show
        self._index = 0  # of the file that is being played
        self._bytes_before = 0
        self._stated_frames = _stated_frames(files[0])

    def update(self, file: ReplayFile, frames_read: int) -> None:
        while self._files[self._index] is not file:
            self._bytes_before += self._files[self._index].bytes
            self._index += 1
            self._stated_frames = _stated_frames(self._files[self._index])
        share = min(1.0, frames_read / self._stated_frames) if self._stated_frames > 0 else 0.0
        note = f"file {self._index + 1} of {len(self._files)}" if len(self._files) > 1 else f"{frames_read} frames"
        self._show(self._bytes_before + share * file.bytes, note)


def _stated_frames(file: ReplayFile) -> float:
    """Returns the number of frames that a video's header gives. It is not above 0 for a raw stream."""
    if file.error:
        return 0
    reader = cv2.VideoCapture(os.path.abspath(file.path), cv2.CAP_FFMPEG)
    count = reader.get(cv2.CAP_PROP_FRAME_COUNT)
    reader.release()
    return count
