"""What every H.264 encoder offers. Each lies beside the reader that uses the same library."""

import abc
from typing import Callable, List, NamedTuple

from edge.core.colour import Colour
from edge.core.picture import Picture

_BITS_PER_PIXEL_AND_SECOND = 2  # which gives 4 Mbit/s for 1080p, as cameras have it
_LEAST_BIT_RATE = 500_000


class EncoderError(Exception):
    """An encoder cannot be opened, or has failed."""


class EncoderSetup(NamedTuple):
    """Describes the pictures that an encoder gets."""

    width: int
    height: int
    format: str
    colour: Colour  # of NV12, and that to which BGR is converted
    fps: int  # roughly. It is also the number of frames from one key frame to the next

    @property
    def bit_rate(self) -> int:
        return max(_LEAST_BIT_RATE, self.width * self.height * _BITS_PER_PIXEL_AND_SECOND)


class EncodedFrame(NamedTuple):
    number: int
    data: bytes  # in Annex B. A key frame starts with its parameter sets
    is_key_frame: bool


class Encoder(abc.ABC):
    """Encodes without B-frames. Opening and encoding raise EncoderError, and no library's own errors."""

    @abc.abstractmethod
    def encode(self, picture: Picture, number: int) -> List[EncodedFrame]:
        """Takes a picture, and returns the frames that have been finished meanwhile. Numbers count up from 0."""

    @abc.abstractmethod
    def drain(self) -> List[EncodedFrame]:
        """Returns the remaining frames. No picture may follow."""

    @abc.abstractmethod
    def close(self) -> None:
        """Releases the encoder."""


OpenEncoder = Callable[[EncoderSetup], Encoder]
