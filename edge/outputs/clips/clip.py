"""One clip, from the event that asks for it to its finished file."""

import enum
import math
import threading
import time
from contextlib import suppress
from itertools import takewhile
from typing import BinaryIO, Collection, List, Optional

from edge.capture.packet_ring import PacketRing
from edge.capture.protocol import TimedPacket
from edge.config.options.clips import ClipsConfig
from edge.outputs.capped_folder import CappedFolder
from edge.outputs.clips.cutting import find_cut, find_start, fit_one_file
from edge.outputs.clips.mp4 import FragmentedMp4
from edge.util.worker import WorkerError

_SHARED_FOR = 120.0  # seconds from a clip's first event to the last that may share it

FELL_BEHIND = WorkerError("the video came faster than it was written", "check the disk")


class ClipState(enum.Enum):
    WAITING = enum.auto()  # for the packet of its event's frame
    RECORDING = enum.auto()
    COMPLETE = enum.auto()  # but a further event may still overlap it, and so lengthen it
    CLOSED = enum.auto()


class Clip:
    """Any thread may call `share_with`. Only the output's thread calls the other methods, which wait for the disk."""

    def __init__(
        self, name: str, camera: str, event_at: float, ring: PacketRing, settings: ClipsConfig, folder: CappedFolder
    ) -> None:
        self.name = name
        self.camera = camera
        self.ring = ring
        self.state = ClipState.WAITING
        self.shortfall: Optional[WorkerError] = None  # why it starts later than it should
        self._settings = settings
        self._folder = folder
        self._opening = ring.openings
        self._first_event_at = event_at
        self._ends_at = event_at + settings.after
        self._due_at = time.monotonic() + settings.after  # when the camera should have got that far
        self._sharing = threading.Lock()  # so that no event joins it while it is being closed
        self._position = 0  # in the ring, of the next packet to write
        self._file: Optional[_ClipFile] = None

    def share_with(self, event_at: float) -> bool:
        """Lengthens the clip for a further event if that overlaps it, and returns whether it did."""
        with self._sharing:
            overlaps = event_at - self._settings.before <= self._ends_at
            has_room = event_at - self._first_event_at <= _SHARED_FOR
            # A camera that was opened again may have another codec, which this file could not hold.
            is_open = self.state is not ClipState.CLOSED and self.ring.openings == self._opening
            if not (overlaps and has_room and is_open):
                return False
            self._ends_at = max(self._ends_at, event_at + self._settings.after)
            self._due_at = time.monotonic() + self._settings.after
            return True

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self._due_at

    def advance(self, more_may_come: bool, growing: Collection[str]) -> None:
        """Writes the packets that have come since the last call, and closes the clip if it is over.

        `growing` names the clips that the cap must spare. Raises OSError or WorkerError, and must then be closed.
        """
        if not more_may_come:
            with self._sharing:
                self.state = ClipState.CLOSED
        ends_at = self._ends_at
        file = self._file or self._start(ends_at, more_may_come)
        if file is None:
            return
        position, packets = self.ring.read(self._position)
        if position != self._position:
            raise FELL_BEHIND
        fitting = list(takewhile(lambda packet: fit_one_file(file.first, packet), packets))
        format_goes_on = len(fitting) == len(packets)
        cut = find_cut(fitting, ends_at, more_may_come and format_goes_on)
        file.append(fitting[: cut.length], cut.next_frame_at, cut.is_at_end, growing)
        self._position += cut.length

        # An event needs its `before`, so one that comes up to that long after the end still overlaps.
        newest = packets[-1].stream_time if packets else -math.inf
        may_be_lengthened = format_goes_on and newest <= ends_at + self._settings.before
        with self._sharing:
            if not more_may_come or (cut.is_at_end and not may_be_lengthened and ends_at == self._ends_at):
                self.state = ClipState.CLOSED
            else:
                self.state = ClipState.COMPLETE if cut.is_at_end else ClipState.RECORDING

    def _start(self, ends_at: float, more_may_come: bool) -> Optional["_ClipFile"]:
        """Finds the first packet. Returns None while that cannot be told yet."""
        position, packets = self.ring.read()
        newest = max((packet.stream_time for packet in packets), default=-math.inf)
        if newest < self._first_event_at and more_may_come:
            return None
        starts_at = self._first_event_at - self._settings.before
        index = find_start(packets, starts_at, self._first_event_at) if newest >= starts_at else None
        if index is None and newest <= ends_at and more_may_come:
            return None
        if index is None or packets[index].stream_time > ends_at:
            raise self._why_no_start(packets, starts_at)
        if packets[index].stream_time > starts_at and self._lacked_memory(starts_at):
            self.shortfall = self._memory_error()
        self._position = position + index
        self._file = _ClipFile(self._folder, self.name, packets[index])
        return self._file

    def _lacked_memory(self, starts_at: float) -> bool:
        return self.ring.cut_until is not None and self.ring.cut_until >= starts_at

    def _memory_error(self) -> WorkerError:
        return WorkerError(
            f"camera {self.camera}: the video before an event did not fit in memory",
            "raise the camera's max_memory, or lower outputs.clips.before, its bit rate or its key frame interval",
        )

    def _why_no_start(self, packets: List[TimedPacket], starts_at: float) -> WorkerError:
        if self._lacked_memory(starts_at):
            return self._memory_error()
        if packets and packets[0].is_key_frame and packets[0].stream_time > starts_at:
            return FELL_BEHIND
        return WorkerError(
            f"camera {self.camera} gave no key frame for a clip", "check the camera, and shorten its key frame interval"
        )

    def close(self) -> None:
        """Ends the clip where it is. It raises nothing."""
        with self._sharing:
            self.state = ClipState.CLOSED
        if self._file:
            with suppress(OSError):
                self._file.close()


class _ClipFile:
    """A growing MP4 in the capped folder. It is made with its first fragment, so that it is never without a frame."""

    def __init__(self, folder: CappedFolder, name: str, first: TimedPacket) -> None:
        self.first = first
        self._folder = folder
        self._name = name
        self._mp4 = FragmentedMp4(first)
        self._header = self._mp4.header(is_complete=False)  # as it is in the file
        self._file: Optional[BinaryIO] = None
        self._size = 0  # of all that was written whole

    def append(
        self, packets: List[TimedPacket], next_frame_at: Optional[float], is_complete: bool, growing: Collection[str]
    ) -> None:
        # B-frames that are shown before the first key frame need frames that the clip lacks.
        packets = [packet for packet in packets if packet.stream_time >= self.first.stream_time]
        if packets:
            fragment = self._mp4.fragment(packets, next_frame_at)
            content = fragment if self._size else self._header + fragment
            self._folder.make_room_to_grow(self._name, self._size + len(content), growing)
            if self._file is None:
                self._file = (self._folder.path / self._name).open("wb", buffering=0)
            _write_at(self._file, self._size, content)
            self._size += len(content)
        header = self._mp4.header(is_complete)
        if self._file and header != self._header:
            _write_at(self._file, 0, header)
            self._header = header

    def close(self) -> None:
        """Removes what a failed write has left of a fragment, or of the whole file."""
        if self._file:
            with self._file:
                self._file.truncate(self._size)
        if not self._size:
            self._folder.delete(self._name)


def _write_at(file: BinaryIO, offset: int, content: bytes) -> None:
    file.seek(offset)
    remaining = memoryview(content)
    while remaining:
        remaining = remaining[file.write(remaining) :]
