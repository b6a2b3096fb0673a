"""The daemon's end of a camera's shared buffers. protocol.py says how they change hands."""

import mmap
import os
import tempfile
import threading
from functools import partial
from typing import IO, Callable, Dict, List, NamedTuple, Optional, Tuple

import numpy as np

from edge.capture.protocol import BUFFER_COUNT, ENCODINGS, CaptureRequest, FilledBuffer, Mailbox
from edge.config.options import CameraConfig
from edge.core.frame import Frame
from edge.core.picture import NV12, Picture
from edge.util.child_process import ChildProcess


class FrameCounts:
    """A camera's totals. A feed that replaces another of the same name continues them."""

    def __init__(self) -> None:
        self.captured = 0
        self.dropped = 0  # replaced by a newer frame before they were taken
        self.skipped = 0  # taken, and passed over because nothing moved
        self.next_number = 0  # one more than the number of the last frame taken
        self.stream_time_lead = 0.0  # that frame's stream time, less its time of arrival


class _MappedBuffer(NamedTuple):
    """What all frames in one buffer have in common, for as long as their size and encoding stay the same."""

    layout: Tuple[int, int, int]  # rows, columns and encoding
    picture: Picture
    size: Tuple[int, int]  # width and height
    release: Callable[[], None]


class FrameReceiver:
    """Receives a camera's frames. One thread may take them while another replaces the process that sends them."""

    def __init__(self, name: str, counts: Optional[FrameCounts] = None) -> None:
        self.mailbox = Mailbox(*os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC))
        self.counts = counts or FrameCounts()
        self.frame_size: Optional[Tuple[int, int]] = None  # the width and height of the last frame taken
        self._name = name
        self._lock = threading.Lock()
        self._buffer_files: List[IO[bytes]] = []
        self._mapped: Dict[int, _MappedBuffer] = {}  # by index
        self._child: Optional[ChildProcess] = None

    def note_captured(self, frames_captured: int) -> None:
        """Takes the count from a heartbeat, so that it rises even while nobody takes frames."""
        with self._lock:
            self.counts.captured = max(self.counts.captured, frames_captured)

    def start_child(
        self, camera: CameraConfig, jetson: bool, first_method: int, wants_packets: bool = False
    ) -> ChildProcess:
        """Starts a capture process. The one before it must have ended.

        It gets new buffers, because frames that are still being detected use the old ones.
        """
        self.discard_buffers()
        for _ in range(BUFFER_COUNT):
            self._buffer_files.append(tempfile.TemporaryFile(dir="/dev/shm"))  # noqa: SIM115
        descriptors = tuple(file.fileno() for file in self._buffer_files)
        request = CaptureRequest(
            camera=camera,
            jetson=jetson,
            mailbox=self.mailbox,
            buffer_descriptors=descriptors,
            first_frame_number=self.counts.captured,
            first_method=first_method,
            stream_time_lead=max(0.0, self.counts.stream_time_lead),
            wants_packets=wants_packets,
        )
        with self._lock:
            self._child = ChildProcess("edge.capture.child", request, [*self.mailbox, *descriptors])
        return self._child

    def take(self) -> Optional[Frame]:
        """Returns the newest frame, or None if there is none. The caller must release it."""
        with self._lock:
            filled = self.mailbox.take()
            if filled is None:
                return None
            assert self._child is not None
            index, number, rows, columns, encoding, time, arrived_at, stream_time, lap = filled
            buffer = self._mapped.get(index)
            if buffer is None or buffer.layout != (rows, columns, encoding):
                buffer = self._map(filled, self._child)
            self.frame_size = buffer.size
            counts = self.counts
            counts.captured = max(counts.captured, number + 1)
            counts.dropped += number - counts.next_number
            counts.next_number = number + 1
            counts.stream_time_lead = stream_time - arrived_at
            pid = self._child.pid
            return Frame(self._name, number, buffer.picture, time, arrived_at, stream_time, pid, lap, buffer.release)

    def _map(self, filled: FilledBuffer, child: ChildProcess) -> _MappedBuffer:
        format, colour = ENCODINGS[filled.encoding]
        shape = (filled.rows, filled.columns) if format == NV12 else (filled.rows, filled.columns, 3)
        mapping = mmap.mmap(self._buffer_files[filled.buffer].fileno(), 0, prot=mmap.PROT_READ)
        picture = Picture(np.ndarray(shape, np.uint8, mapping), format, colour)
        buffer = _MappedBuffer(
            layout=(filled.rows, filled.columns, filled.encoding),
            picture=picture,
            size=(picture.width, picture.height),
            release=partial(child.send_byte, filled.buffer),
        )
        self._mapped[filled.buffer] = buffer
        return buffer

    def skip(self, frame: Frame) -> None:
        """Releases a frame that was taken and needs no detection."""
        self.counts.skipped += 1
        frame.release()

    def discard_buffers(self) -> None:
        """Empties the mailbox and closes the buffers. Each stays mapped until the last frame that uses it is gone."""
        with self._lock:
            untaken = self.mailbox.take()
            if untaken:
                self.counts.captured = max(self.counts.captured, untaken.frame_number + 1)
            self._mapped.clear()
            while self._buffer_files:
                self._buffer_files.pop().close()

    def __del__(self) -> None:
        """Closes the mailbox. Any sooner, another thread might still be waiting on it."""
        self.discard_buffers()
        for descriptor in self.mailbox:
            os.close(descriptor)
