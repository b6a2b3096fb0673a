"""One clip, from the event that asks for it to its finished file."""

import enum
import math
import threading
import time
from contextlib import suppress
from itertools import takewhile
from typing import Collection, List, NamedTuple, Optional

from edge.capture.packet_ring import PacketRing
from edge.capture.protocol import TimedPacket
from edge.config.options.clips import ClipsConfig
from edge.outputs.capped_folder import CappedFolder
from edge.outputs.clips.clip_file import ClipFile
from edge.outputs.clips.cutting import find_cut, find_start, fit_one_file
from edge.util.worker import WorkerError

_SHARED_FOR = 120.0  # seconds from a clip's first event to the last that may share it


def fell_behind() -> WorkerError:
    return WorkerError("the video came faster than it was written", "check the disk")


class EventSpan(NamedTuple):
    """The stream times from which `before` and `after` count. They are the same, unless an alert had to wait."""

    began_at: float
    decided_at: float


class ClipState(enum.Enum):
    WAITING = enum.auto()  # for the packet of its event's frame
    RECORDING = enum.auto()
    COMPLETE = enum.auto()  # but a further event may still overlap it, and so lengthen it
    CLOSED = enum.auto()


class Clip:
    """Any thread may call `share_with`. Only the output's thread calls the other methods, which wait for the disk."""

    def __init__(
        self, name: str, camera: str, span: EventSpan, ring: PacketRing, settings: ClipsConfig, folder: CappedFolder
    ) -> None:
        self.name = name
        self.camera = camera
        self.ring = ring
        self.state = ClipState.WAITING
        self.shortfall: Optional[WorkerError] = None  # why it starts later than it should
        self._settings = settings
        self._folder = folder
        self._opening = ring.openings
        self._first_event_at = span.decided_at
        self._starts_at = span.began_at - settings.before
        self._ends_at = span.decided_at + settings.after
        self._due_at = time.monotonic() + settings.after  # when the camera should have got that far
        self._sharing = threading.Lock()  # so that no event joins it while it is being closed
        self._position = 0  # in the ring, of the next packet to write
        self._file: Optional[ClipFile] = None

    def share_with(self, span: EventSpan) -> bool:
        """Lengthens the clip for a further event if that overlaps it, and returns whether it did."""
        with self._sharing:
            overlaps = self._starts_at <= span.began_at <= self._ends_at + self._settings.before
            has_room = span.decided_at - self._first_event_at <= _SHARED_FOR
            # A camera that was opened again may have another codec, which this file could not hold.
            is_open = self.state is not ClipState.CLOSED and self.ring.openings == self._opening
            if not (overlaps and has_room and is_open):
                return False
            self._ends_at = max(self._ends_at, span.decided_at + self._settings.after)
            self._due_at = time.monotonic() + self._settings.after
            if self.state is ClipState.COMPLETE:
                self.state = ClipState.RECORDING
            return True

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self._due_at

    def advance(self, more_may_come: bool, growing: Collection[str]) -> None:
        """Writes the packets that have come since the last call, and closes the clip if it is over.

        `growing` names the clips that the cap must spare. Raises OSError or WorkerError, and must then be closed.
        """
        ends_at = self._ends_at
        position, packets = self.ring.read(self._position)
        if self._file is None:
            start = self._find_start(packets, ends_at, more_may_come)
            if start is None:
                return
            packets = packets[start:]
            self._position = position + start
            self._file = ClipFile(self._folder, self.name, packets[0])
        elif position != self._position:
            self._close_for_lost_packets()
            return
        self._write(self._file, packets, ends_at, more_may_come, growing)

    def _write(
        self, file: ClipFile, packets: List[TimedPacket], ends_at: float, more_may_come: bool, growing: Collection[str]
    ) -> None:
        fitting = list(takewhile(lambda packet: fit_one_file(file.first, packet), packets))
        format_goes_on = len(fitting) == len(packets)
        cut = find_cut(fitting, ends_at, more_may_come and format_goes_on)
        file.append(fitting[: cut.length], cut.next_frame_at, cut.is_at_end, growing)
        self._position += cut.length

        # An event needs its `before`, so one that comes up to that long after the end still overlaps.
        newest = packets[-1].stream_time if packets else -math.inf
        may_be_lengthened = more_may_come and format_goes_on and newest <= ends_at + self._settings.before
        with self._sharing:
            if not cut.is_at_end or ends_at != self._ends_at:  # an event may have joined during the write
                self.state = ClipState.RECORDING
            else:
                self.state = ClipState.COMPLETE if may_be_lengthened else ClipState.CLOSED

    def _close_for_lost_packets(self) -> None:
        """Closes a clip whose next packets have left the ring. It raises WorkerError if the clip needed them."""
        with self._sharing:
            was_complete = self.state is ClipState.COMPLETE
            self.state = ClipState.CLOSED
        if not was_complete:
            raise self._memory_error() if self._lacked_memory() else fell_behind()

    def _find_start(self, packets: List[TimedPacket], ends_at: float, more_may_come: bool) -> Optional[int]:
        """Returns the index of the first packet, or None while that cannot be told yet."""
        newest = max((packet.stream_time for packet in packets), default=-math.inf)
        if newest < self._first_event_at and more_may_come:
            return None
        index = find_start(packets, self._starts_at, self._first_event_at) if newest >= self._starts_at else None
        if index is None and newest <= ends_at and more_may_come:
            return None
        if index is None or packets[index].stream_time > ends_at:
            raise self._why_no_start(packets)
        if packets[index].stream_time > self._starts_at and self._lacked_memory():
            self.shortfall = self._memory_error()
        return index

    def _lacked_memory(self) -> bool:
        return self.ring.cut_until is not None and self.ring.cut_until >= self._starts_at

    def _memory_error(self) -> WorkerError:
        return WorkerError(
            f"camera {self.camera}: the video before an event did not fit in memory",
            "raise the camera's max_memory, or lower outputs.clips.before, its bit rate or its key frame interval",
        )

    def _why_no_start(self, packets: List[TimedPacket]) -> WorkerError:
        if self._lacked_memory():
            return self._memory_error()
        if packets and packets[0].is_key_frame and packets[0].stream_time > self._starts_at:
            return fell_behind()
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
