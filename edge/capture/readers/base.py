"""What every reader offers. Any call may block for ever, so the daemon leaves them all to a capture process."""

import abc
import enum
import os
from typing import Callable, NamedTuple, Optional, Tuple

import numpy as np

from edge.capture.faults import CameraFault
from edge.capture.readers.orientation import Orientation
from edge.core.picture import Picture

# A stream that refreshes its picture strip by strip may never have a key frame. Others have one within this time.
KEY_FRAME_WAIT_SECONDS = 15


class StreamFrame(NamedTuple):
    """A decoded frame. It is upright, whole, and has no padding in its rows."""

    picture: Picture
    timestamp: Optional[float]  # seconds on the stream's own clock, which may start anywhere, wrap or jump


class Packet(NamedTuple):
    """One compressed frame as the camera sent it, in Annex B. A key frame starts with its parameter sets."""

    codec: str  # h264 or h265
    data: bytes
    is_key_frame: bool
    timestamp: Optional[float]  # when it is shown, on the clock of the frames


PacketListener = Callable[[Packet], None]  # it may be called on any thread


class Delivery(enum.Enum):
    """How a source's frames become available, which decides how they are paced."""

    LIVE = enum.auto()  # as they are taken
    SEGMENTS = enum.auto()  # several seconds at a time, as live HLS gives them
    ON_DEMAND = enum.auto()  # as fast as they are read, like those of a file


class Reader(abc.ABC):
    """An open source. Opening and reading raise CaptureError, and no library's own errors."""

    fps: Optional[float] = None  # as the source states it. It is known once a frame has been read
    delivery = Delivery.LIVE  # the readers of a recording need not say
    fitted = False  # its frames already have the configured size and rotation
    decoder: Optional[str] = None  # for the log, if that was chosen while opening
    # The width and height of the video in its packets, once a frame has been read. It is None if no clip can be made
    # of them, as they are of another codec, or lack key frames or timestamps.
    packet_size: Optional[Tuple[int, int]] = None
    orientation = Orientation()  # that turns the video in its packets upright

    def listen(self, listener: Optional[PacketListener]) -> None:  # noqa: B027
        """Replaces the listener that it was opened with. A reader without packets ignores this."""

    @abc.abstractmethod
    def read(self, into: Optional[np.ndarray] = None) -> Optional[StreamFrame]:
        """Returns the next frame, or None at the source's proper end. The pixels go into `into` if it has their shape.

        No frame is dropped here, and none comes from before the stream's first key frame.
        """

    @abc.abstractmethod
    def close(self) -> None:
        """Releases the source."""


class OpenMethod(NamedTuple):
    """One way to open a source. A source has a list of them, best first."""

    description: str  # for the log, so it holds no secret
    open: Callable[[Optional[PacketListener]], Reader]
    passes_on: Optional[CameraFault] = None  # if given, the next method is tried after this fault only


def decoder_threads() -> int:
    """Returns how many threads a software decoder gets. FFmpeg would take one for each core, and each holds frames."""
    return min(4, len(os.sched_getaffinity(0)))


def array_of_shape(shape: Tuple[int, ...], offered: Optional[np.ndarray]) -> np.ndarray:
    return offered if offered is not None and offered.shape == shape else np.empty(shape, np.uint8)


def interleave(u: np.ndarray, v: np.ndarray, chroma: np.ndarray) -> None:
    """Fills NV12's second plane. Writing each pair as one number is several times faster than every second byte."""
    pairs = chroma.view("<u2")
    pairs[:] = v
    pairs <<= 8
    pairs |= u
