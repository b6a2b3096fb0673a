"""Reads video files with OpenCV, where no other reader is installed or works."""

import logging
import os
from typing import List, Optional

import cv2
import numpy as np

from edge.capture.faults import NOT_A_VIDEO, CaptureError
from edge.capture.readers.base import OpenMethod, Reader, StreamFrame, decoder_threads
from edge.capture.readers.files import check_end, open_file, orientation_of
from edge.capture.readers.orientation import Orientation
from edge.config.options import CameraConfig
from edge.core.limits import check_frame
from edge.core.picture import Picture

log = logging.getLogger(__name__)

# FFmpeg's names of formats. Playlists are not among them, since they would have it open other files.
_FORMATS = (
    "asf,avi,dhav,dv,flv,gif,h264,hevc,ivf,jpeg_pipe,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mpjpeg,mxf,nut,ogg,"
    "rm,yuv4mpegpipe"
)
# Earlier releases, such as JetPack 4's, make up a frame's position from its number.
_READS_TIMESTAMPS = tuple(map(int, cv2.__version__.split(".")[:2])) >= (4, 2)


def open_methods(camera: CameraConfig) -> List[OpenMethod]:
    return [OpenMethod("OpenCV, decoded by the CPU", lambda _listener: OpenCvReader(camera.source.location))]


class OpenCvReader(Reader):
    def __init__(self, path: str) -> None:
        self._path = path
        self._frames_read = 0
        os.environ.setdefault("OPENCV_FFMPEG_THREADS", str(decoder_threads()))  # OpenCV 4.1.1 ignores it
        os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = f"format_whitelist;{_FORMATS}"
        self._file = open_file(path)
        # Under these names, FFmpeg goes by the content, and cannot take the file's own name for a pattern.
        # A named pipe is not opened again, since that would wait for another writer.
        prefix = "/proc/self/fd/" if self._file.seekable() else "pipe:"
        self._capture = cv2.VideoCapture(f"{prefix}{self._file.fileno()}", cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            self.close()
            check_end(path)  # an MP4 has its index at the end, and cannot be opened without it
            raise CaptureError(NOT_A_VIDEO)
        self._orientation = orientation_of(self._file) if self._file.seekable() else Orientation()
        if hasattr(cv2, "CAP_PROP_ORIENTATION_AUTO"):
            self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)  # `read` rotates, since OpenCV 4.1.1 cannot
        self.fps = self._capture.get(cv2.CAP_PROP_FPS) or None

    def read(self, into: Optional[np.ndarray] = None) -> Optional[StreamFrame]:
        received, pixels = self._capture.read(into if self._orientation == Orientation() else None)
        if not received:
            check_end(self._path)
            self._warn_of_missing_frames()
            return None
        check_frame(pixels.shape[1], pixels.shape[0])
        self._frames_read += 1
        picture = Picture(np.ascontiguousarray(self._orientation.upright(pixels)))
        return StreamFrame(picture, self._timestamp() if _READS_TIMESTAMPS else None)

    def _timestamp(self) -> Optional[float]:
        """Returns the time of the frame that was just read. OpenCV gives 0 both for the start and for no timestamp."""
        seconds = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if seconds > 0:
            return seconds
        # A raw stream has no timestamps, and so no known length.
        is_start = self._frames_read == 1 and self._capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0
        return 0.0 if is_start else None

    def _warn_of_missing_frames(self) -> None:
        """OpenCV may give up early on a video with sound. But a trimmed one overstates its count, so it is no error."""
        stated = self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        if self._frames_read < stated:
            message = "%s: OpenCV gave %d of about %d frames; unless it was trimmed, install PyAV or PyGObject"
            log.warning(message, self._path, self._frames_read, stated)

    def close(self) -> None:
        self._capture.release()
        self._file.close()
