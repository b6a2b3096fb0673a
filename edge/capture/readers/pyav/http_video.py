"""Lets FFmpeg read video over HTTP through edge's own client, which decides on logins and trust."""

from typing import Optional

import av

from edge.capture.faults import NO_FRAME, CaptureError
from edge.capture.readers.base import PacketListener, Reader
from edge.capture.readers.http.hls import open_video
from edge.capture.readers.pyav.containers import open_container
from edge.capture.readers.pyav.reader import PyAvReader
from edge.config.options import CameraConfig

# FFmpeg may open nothing by itself, and studies the stream for a second instead of five.
_OPTIONS = {"protocol_whitelist": "none", "analyzeduration": "1000000", "fpsprobesize": "0"}


def open_http(camera: CameraConfig, listener: Optional[PacketListener]) -> Reader:
    file = open_video(camera)
    try:
        container = open_container(file, _OPTIONS)
        return PyAvReader(container, listener, delivery=file.delivery, on_close=file.close)
    except (av.FFmpegError, CaptureError) as error:
        file.close()
        raise CaptureError(error.fault if isinstance(error, CaptureError) else NO_FRAME) from error
