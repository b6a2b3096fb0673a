"""Feeds a GStreamer pipeline with video over HTTP through edge's own client, which decides on logins and trust."""

import os
from typing import Optional

from edge.capture.faults import CameraFault, CaptureError
from edge.capture.readers.gstreamer.bindings import Gst
from edge.capture.readers.http.client import HttpFile
from edge.capture.readers.http.hls import CHUNK_BYTES, HlsFile, open_video
from edge.config.options import CameraConfig

# avidemux takes one step for each buffer, however much that holds: the file's start, its header, and then its frames.
# At the end it drops what it has not come to, which is all of a file that arrived in one piece.
_EMPTY_BUFFERS_AT_END = 2


class HttpFeed:
    """Answers an appsrc's calls for data, on that element's thread."""

    def __init__(self, camera: CameraConfig, source: Gst.Element) -> None:
        self.fault: Optional[CameraFault] = None
        self._file = open_video(camera)
        self.delivery = self._file.delivery
        if isinstance(self._file, HttpFile) and self._file.seekable():
            Gst.util_set_object_arg(source, "stream-type", "seekable")
            source.connect("seek-data", self._seek, self._file)
        source.connect("need-data", self._push_chunk)

    def close(self) -> None:
        if isinstance(self._file, HlsFile):  # closing an HttpFile would wait for the read that is under way
            self._file.close()

    def _seek(self, _source: Gst.Element, offset: int, file: HttpFile) -> bool:
        file.seek(offset, os.SEEK_SET)
        return True

    def _push_chunk(self, source: Gst.Element, _wanted_bytes: int) -> None:
        try:
            chunk = self._file.read(CHUNK_BYTES)
        except CaptureError as error:
            self.fault = error.fault
            chunk = b""
        if chunk:
            source.emit("push-buffer", Gst.Buffer.new_wrapped(chunk))
            return
        for _ in range(_EMPTY_BUFFERS_AT_END):
            source.emit("push-buffer", Gst.Buffer.new())
        source.emit("end-of-stream")
