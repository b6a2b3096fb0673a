"""Encodes H.264 with the x264 in PyAV's wheel."""

from fractions import Fraction
from typing import List, Optional

import av
from av.video.reformatter import VideoReformatter

from edge.capture.readers.encoder import EncodedFrame, Encoder, EncoderError, EncoderSetup, OpenEncoder
from edge.core.picture import NV12, Picture

_CODEC = "libx264"
_QUALITY = 23  # x264's constant rate factor. The setup's bit rate is the limit


def encoders() -> List[OpenEncoder]:
    return [PyAvEncoder] if _CODEC in av.codecs_available else []


class PyAvEncoder(Encoder):
    def __init__(self, setup: EncoderSetup) -> None:
        self._reformatter = VideoReformatter()
        self._context = av.CodecContext.create(_CODEC, "w")
        self._context.width = setup.width
        self._context.height = setup.height
        self._context.pix_fmt = "nv12" if setup.format == NV12 else "yuv420p"
        self._context.time_base = Fraction(1, setup.fps)
        self._context.framerate = Fraction(setup.fps)
        self._context.gop_size = setup.fps
        self._context.thread_count = 1  # so that it never takes more than one core
        self._context.options = {
            "preset": "ultrafast",
            "tune": "zerolatency",
            "crf": str(_QUALITY),
            "maxrate": str(setup.bit_rate),
            "bufsize": str(setup.bit_rate),
        }

    def encode(self, picture: Picture, number: int) -> List[EncodedFrame]:
        if picture.format == NV12:
            frame = av.VideoFrame.from_numpy_buffer(picture.pixels, format="nv12")
        else:
            bgr = av.VideoFrame.from_numpy_buffer(picture.pixels, format="bgr24")
            frame = self._reformatter.reformat(bgr, format="yuv420p", threads=1)
        frame.pts = number
        return self._encode(frame)

    def drain(self) -> List[EncodedFrame]:
        return self._encode(None)

    def close(self) -> None:
        """Does nothing, as PyAV frees an encoder with its last reference."""

    def _encode(self, frame: Optional[av.VideoFrame]) -> List[EncodedFrame]:
        try:
            packets = self._context.encode(frame)
        except av.FFmpegError as error:
            raise EncoderError(_CODEC) from error
        return [EncodedFrame(packet.pts, bytes(packet), packet.is_keyframe) for packet in packets]
