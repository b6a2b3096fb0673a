"""Defines what the daemon and a capture process say to each other.

Frames lie in buffers, which are unlinked files that both sides map. The capture process announces a frame by putting
a `FilledBuffer` into the mailbox, a pipe that holds one at most. Whoever reads that from the mailbox owns the buffer:

- the daemon, when it wants a frame. It gives the buffer back by sending its index, as one byte.
- the capture process, which takes back a frame that was not wanted before it puts in a newer one.

So a dropped frame costs the daemon nothing, and a killed process leaves neither a lock nor a torn frame.
"""

import os
import struct
from typing import NamedTuple, Optional, Tuple

from edge.capture.faults import CameraFault
from edge.config.camera_source import HTTP
from edge.config.options import CameraConfig
from edge.core.colour import Colour, Matrix
from edge.core.picture import BGR, NV12

# One is being written, one is in the mailbox, and two are being detected. While the daemon also tracks a third, the
# capture process waits for that. Only those that are needed take memory.
BUFFER_COUNT = 4
# The pixel formats with their colours. Each travels as its index.
ENCODINGS = [(BGR, Colour())] + [(NV12, Colour(matrix, full)) for matrix in Matrix for full in (False, True)]
# The daemon sends these among the indexes of buffers, when clips are turned on and off.
START_PACKETS = 254
STOP_PACKETS = 255
_HLS_WAIT_SECONDS = 15.0  # for a segment of 10 s, and half as long again if a look at the playlist has just missed it


class FilledBuffer(NamedTuple):
    """Describes the frame that a buffer holds."""

    buffer: int  # its index
    frame_number: int
    rows: int
    columns: int
    encoding: int  # an index of ENCODINGS
    time: float  # this and the next two are those of `Frame`
    arrived_at: float
    stream_time: float
    lap: int  # how often a recording has started again


_FILLED_BUFFER_LAYOUT = struct.Struct("iqiiidddq")


class Mailbox(NamedTuple):
    """The two descriptors of the pipe. Reads and writes this small are atomic."""

    read_end: int
    write_end: int

    def put(self, filled: FilledBuffer) -> None:
        os.write(self.write_end, _FILLED_BUFFER_LAYOUT.pack(*filled))

    def take(self) -> Optional[FilledBuffer]:
        """Returns what is in the mailbox, or None if it is empty."""
        try:
            packed = os.read(self.read_end, _FILLED_BUFFER_LAYOUT.size)
        except BlockingIOError:
            return None
        return FilledBuffer(*_FILLED_BUFFER_LAYOUT.unpack(packed))


class CaptureRequest(NamedTuple):
    """Tells a new capture process what to read, and where to put the frames."""

    camera: CameraConfig
    jetson: bool
    mailbox: Mailbox
    buffer_descriptors: Tuple[int, ...]
    first_frame_number: int
    first_method: int  # the index of the open method to try first
    stream_time_lead: float  # by which that was last ahead of the monotonic clock. It must never go back
    wants_packets: bool  # from the first frame on


def heartbeat_interval(camera: CameraConfig) -> float:
    """Returns the seconds between two heartbeats."""
    return min(0.5, camera.stall_after / 4)


def longest_silence(camera: CameraConfig) -> float:
    """Returns the seconds without a frame after which a camera has stalled."""
    if camera.source.is_hls:
        return camera.stall_after + _HLS_WAIT_SECONDS
    if camera.source.kind == HTTP and camera.fps:  # it may be a snapshot address, which is polled at that rate
        return camera.stall_after + 1 / camera.fps
    return camera.stall_after


# Messages from the capture process to the thread that supervises it.


class Loading(NamedTuple):
    """An open method has failed, and the next may need another library. The time for that is not the camera's."""


class Opening(NamedTuple):
    """An open method is about to be tried."""

    method_number: int


class Streaming(NamedTuple):
    """The first frame has come."""

    size: Tuple[int, int]  # width and height
    description: str  # its size and format, and how it was read


class Heartbeat(NamedTuple):
    """Frames are coming, or the process is holding back the next one."""

    frames_captured: int  # so far, those of the camera's earlier processes included


class PictureSummary(NamedTuple):
    """Describes a live frame about once a second, so that a frozen or covered camera is noticed."""

    checksum: int
    featureless: bool


class VideoFormat(NamedTuple):
    """What a player must know of compressed video, beside its packets."""

    codec: str  # h264 or h265
    size: Tuple[int, int]  # width and height, as it is coded
    matrix: Tuple[int, int, int, int] = (1, 0, 0, 1)  # a, b, c and d: the pixel (x, y) is shown at (ax + cy, bx + dy)
    colour: Optional[Colour] = None  # if the packets may not state it


class TimedPacket(NamedTuple):
    """One compressed frame, in Annex B. They are sent in the order of decoding, and only while clips are on."""

    format: VideoFormat
    data: bytes
    is_key_frame: bool
    stream_time: float  # of its frame


class CannotEncode(NamedTuple):
    """The source has no packets of its own, and none can be made."""

    cause: str
    remedy: str


class FileSkipped(NamedTuple):
    """A file in a folder is passed over, or the end of a video that loops."""

    reason: str
    is_broken: bool  # otherwise it is no picture or video, which is no fault


class Ended(NamedTuple):
    """A recording is over."""


class Failed(NamedTuple):
    """The source cannot be read, and the process is about to exit."""

    fault: CameraFault
