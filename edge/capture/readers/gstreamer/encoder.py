"""Encodes H.264 with GStreamer, and with a Jetson's hardware where it can."""

from functools import partial
from typing import Any, Dict, List, Optional

import numpy as np

from edge.capture.annex_b import has_h264_idr
from edge.capture.readers.encoder import EncodedFrame, Encoder, EncoderError, EncoderSetup, OpenEncoder
from edge.capture.readers.gstreamer.bindings import GLib, Gst, GstVideo, mapped, pull_sample, set_properties
from edge.core.colour import Colour, Matrix
from edge.core.picture import NV12, Picture

_HARDWARE_ENCODER = "nvv4l2h264enc"
# By each encoder's name, its part of the pipeline. The best comes first.
_ENCODERS = {
    _HARDWARE_ENCODER: "nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! nvv4l2h264enc",
    "x264enc": "x264enc speed-preset=ultrafast tune=zerolatency threads=1",
    "openh264enc": "openh264enc complexity=low rate-control=bitrate multi-thread=1",
}
_MATRICES = {
    Matrix.BT601: GstVideo.VideoColorMatrix.BT601,
    Matrix.BT709: GstVideo.VideoColorMatrix.BT709,
    Matrix.BT2020: GstVideo.VideoColorMatrix.BT2020,
}
_ROW_MULTIPLE = 4  # bytes, to which GStreamer expects each row to be padded
_POLL_NANOSECONDS = 20_000_000
_DRAIN_NANOSECONDS = 1_000_000_000


def encoders(jetson: bool) -> List[OpenEncoder]:
    """Returns the installed encoders, best first. An Orin Nano has the hardware's element, but that fails there."""
    names = [name for name in _ENCODERS if jetson or name != _HARDWARE_ENCODER]
    return [partial(GStreamerEncoder, name) for name in names if Gst.ElementFactory.find(name)]


def _properties(name: str, setup: EncoderSetup) -> Dict[str, Any]:
    if name == _HARDWARE_ENCODER:
        return {
            "bitrate": setup.bit_rate,
            "iframeinterval": setup.fps,
            "idrinterval": setup.fps,
            "insert-sps-pps": True,
        }
    if name == "x264enc":
        return {"bitrate": setup.bit_rate // 1000, "key-int-max": setup.fps}
    return {"bitrate": setup.bit_rate, "gop-size": setup.fps}


def _colorimetry(colour: Colour) -> str:
    """Returns GStreamer's numbers for the range, the matrix, the transfer function and the primaries."""
    levels = 1 if colour.full_range else 2
    transfer = GstVideo.VideoTransferFunction.BT709
    primaries = GstVideo.VideoColorPrimaries.BT709
    return f"{levels}:{int(_MATRICES[colour.matrix])}:{int(transfer)}:{int(primaries)}"


def _padded_bytes(picture: Picture) -> bytes:
    rows = picture.pixels.reshape(len(picture.pixels), -1)
    padding = -rows.shape[1] % _ROW_MULTIPLE
    if padding:
        rows = np.pad(rows, ((0, 0), (0, padding)), "constant")
    return rows.tobytes()


class GStreamerEncoder(Encoder):
    def __init__(self, name: str, setup: EncoderSetup) -> None:
        self._name = name
        self._frame_nanoseconds = Gst.SECOND // setup.fps
        self._first_timestamp: Optional[int] = None  # that came out. x264enc adds an offset to them all
        colour = f"colorimetry=(string){_colorimetry(setup.colour)}"
        pixels = f"format=NV12,{colour}" if setup.format == NV12 else "format=BGR"
        parts = [
            "appsrc name=source format=time",
            f"video/x-raw,{pixels},width={setup.width},height={setup.height},framerate={setup.fps}/1",
            "videoconvert",
            f"video/x-raw,format={{NV12,I420}},{colour}",
            f"{_ENCODERS[name]} name=encoder",
            "video/x-h264,stream-format=byte-stream,alignment=au",
            "appsink name=sink sync=false async=false",
        ]
        try:
            self._pipeline = Gst.parse_launch_full(" ! ".join(parts), None, Gst.ParseFlags.FATAL_ERRORS)
        except GLib.Error as error:
            raise EncoderError(name) from error
        self._source = self._pipeline.get_by_name("source")
        self._sink = self._pipeline.get_by_name("sink")
        set_properties(self._pipeline.get_by_name("encoder"), _properties(name, setup))
        if self._pipeline.set_state(Gst.State.PLAYING) == Gst.StateChangeReturn.FAILURE:
            self.close()
            raise EncoderError(f"{name} cannot be started")

    def encode(self, picture: Picture, number: int) -> List[EncodedFrame]:
        buffer = Gst.Buffer.new_wrapped(_padded_bytes(picture))
        buffer.pts = number * self._frame_nanoseconds
        buffer.duration = self._frame_nanoseconds
        self._source.emit("push-buffer", buffer)
        frames = self._pull(_POLL_NANOSECONDS)
        while self._source.get_property("current-level-bytes"):  # or pictures would pile up before a slow encoder
            frames += self._pull(_POLL_NANOSECONDS)
        return frames

    def drain(self) -> List[EncodedFrame]:
        self._source.emit("end-of-stream")
        return [frame for frames in iter(partial(self._pull, _DRAIN_NANOSECONDS), []) for frame in frames]

    def close(self) -> None:
        self._pipeline.set_state(Gst.State.NULL)

    def _pull(self, nanoseconds: int) -> List[EncodedFrame]:
        """Returns the finished frames, and waits so long for the first."""
        frames = []
        sample = pull_sample(self._sink, nanoseconds)
        while sample is not None:
            frames.append(self._frame_of(sample.get_buffer()))
            sample = pull_sample(self._sink, 0)
        error = self._pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR)
        if error:
            raise EncoderError(f"{self._name}: {error.parse_error()[1]}")
        return frames

    def _frame_of(self, buffer: Gst.Buffer) -> EncodedFrame:
        if self._first_timestamp is None:
            self._first_timestamp = buffer.pts
        number = round((buffer.pts - self._first_timestamp) / self._frame_nanoseconds)
        with mapped(buffer) as view:
            data = view.tobytes()
        return EncodedFrame(number, data, has_h264_idr(data))  # nvv4l2h264enc flags no buffer as a key frame
