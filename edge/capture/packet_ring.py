"""Keeps each camera's latest compressed video in the daemon's memory, for clips."""

import threading
import time
from collections import deque
from itertools import islice
from typing import Deque, Dict, List, NamedTuple, Optional, Tuple

from edge.capture.protocol import CannotEncode, TimedPacket

_BYTES_BESIDE_A_PACKET = 600  # that Python's objects take


class _KeyFrame(NamedTuple):
    position: int
    stream_time: float


class PacketDemand:
    """Says for how many seconds the rings keep packets. During an edit, both the old and the new output ask."""

    def __init__(self) -> None:
        self.seconds = 0.0  # which means that no packets are wanted
        self._requests: Dict[object, float] = {}
        self._lock = threading.Lock()

    def set(self, requester: object, seconds: float) -> None:
        """Replaces a request. One for 0 seconds withdraws it."""
        with self._lock:
            self._requests[requester] = seconds
            if not seconds:
                del self._requests[requester]
            self.seconds = max(self._requests.values(), default=0.0)


class PacketRing:
    """One camera's packets in the order of decoding. Its feed adds them, and any thread may read them.

    It outlives capture processes. Each packet has a position, which counts up from the first that was ever added.
    """

    def __init__(self, demand: PacketDemand) -> None:
        self.openings = 0  # of the camera. With each, the codec may change
        self.added_at = time.monotonic()  # of the last packet
        self.encoder_fault: Optional[CannotEncode] = None
        self.cut_until: Optional[float] = None  # the stream time of the last packet that was dropped for lack of room
        self._demand = demand
        self._packets: Deque[TimedPacket] = deque()
        self._key_frames: Deque[_KeyFrame] = deque()
        self._first_position = 0
        self._bytes = 0
        self._lock = threading.Lock()

    @property
    def is_wanted(self) -> bool:
        return self._demand.seconds > 0

    def add(self, packet: TimedPacket, max_bytes: float) -> None:
        """Adds a packet, and drops those that are too old or do not fit."""
        self.added_at = time.monotonic()
        self.encoder_fault = None
        oldest_wanted = packet.stream_time - self._demand.seconds
        with self._lock:
            if packet.is_key_frame:
                self._key_frames.append(_KeyFrame(self._first_position + len(self._packets), packet.stream_time))
            self._packets.append(packet)
            self._bytes += len(packet.data) + _BYTES_BESIDE_A_PACKET
            while len(self._key_frames) > 1 and self._key_frames[1].stream_time <= oldest_wanted:
                for _ in range(self._key_frames[1].position - self._first_position):
                    self._drop_oldest()
            while self._bytes > max_bytes:
                self.cut_until = self._drop_oldest().stream_time

    def _drop_oldest(self) -> TimedPacket:
        packet = self._packets.popleft()
        self._first_position += 1
        self._bytes -= len(packet.data) + _BYTES_BESIDE_A_PACKET
        if packet.is_key_frame:
            self._key_frames.popleft()
        return packet

    def clear(self) -> None:
        self.encoder_fault = None
        with self._lock:
            while self._packets:
                self._drop_oldest()

    def read(self, position: int = 0) -> Tuple[int, List[TimedPacket]]:
        """Returns the packets from a position on, and the position of the first. That is later if some are gone."""
        with self._lock:
            position = max(position, self._first_position)
            return position, list(islice(self._packets, position - self._first_position, None))
