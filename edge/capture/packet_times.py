"""Gives a camera's compressed packets the stream times of the frames that they are decoded to.

Packets come in the order of decoding, and before their frames. A frame's stream time is known only once it has been
paced, so each packet waits here until its frame has been sent. Nothing here reads a clock.
"""

import math
from collections import deque
from itertools import takewhile
from typing import Deque, List, Optional, Tuple

from edge.capture.readers.base import Packet

_SAME_TIMESTAMP = 0.0005  # seconds. A hardware decoder rounds them
_MOST_REORDERED = 16  # packets that H.264 and H.265 may decode after a frame, and yet show before it
_MOST_WAITING = 100  # packets. More wait only if the frames' timestamps are not those of the packets
_SHORTEST_STEP = 0.0001  # seconds


class _WaitingPacket:
    def __init__(self, packet: Packet) -> None:
        self.packet = packet
        self.stream_time: Optional[float] = None

    def seconds_before(self, timestamp: Optional[float]) -> float:
        """Returns by how much it is shown before a frame. One without a timestamp is taken for long past."""
        own = self.packet.timestamp
        if own is None or timestamp is None:
            return 0.0 if own == timestamp else math.inf
        return timestamp - own


class PacketTimer:
    def __init__(self) -> None:
        self._arrived: Deque[Packet] = deque()
        self._waiting: List[_WaitingPacket] = []  # in the order of decoding
        self._latest_time = -math.inf  # that a packet was given

    def add(self, packet: Packet) -> None:
        """Queues a packet. Any thread may call this."""
        self._arrived.append(packet)

    def discard(self) -> None:
        self._arrived.clear()
        self._waiting.clear()

    def note_frame(self, timestamp: Optional[float], stream_time: float) -> List[Tuple[Packet, float]]:
        """Returns the packets that need wait no longer, with their stream times, in the order of decoding."""
        while self._arrived:
            self._waiting.append(_WaitingPacket(self._arrived.popleft()))
        if self._latest_time == -math.inf:
            self._latest_time = stream_time - _SHORTEST_STEP * (len(self._waiting) + 1)

        own = self._packet_of(timestamp)
        unshown = self._unshown_packets(timestamp, own)
        for waiting in sorted(unshown, key=lambda waiting: -waiting.seconds_before(timestamp)):
            estimate = stream_time - max(waiting.seconds_before(timestamp), _SHORTEST_STEP)
            self._latest_time = max(estimate, self._latest_time + _SHORTEST_STEP)
            waiting.stream_time = self._latest_time
        if own:
            self._latest_time = max(stream_time, self._latest_time + _SHORTEST_STEP)
            own.stream_time = self._latest_time

        ready = []
        for waiting in self._waiting:
            if waiting.stream_time is None:
                break
            ready.append((waiting.packet, waiting.stream_time))
        del self._waiting[: len(ready)]
        return ready

    def _packet_of(self, timestamp: Optional[float]) -> Optional[_WaitingPacket]:
        for waiting in self._waiting:
            if waiting.stream_time is None and abs(waiting.seconds_before(timestamp)) < _SAME_TIMESTAMP:
                return waiting
        return None

    def _unshown_packets(self, timestamp: Optional[float], own: Optional[_WaitingPacket]) -> List[_WaitingPacket]:
        """Returns the packets whose frames were dropped or damaged. Later frames cannot be decoded without them."""
        if own:
            earlier = self._waiting[: self._waiting.index(own)]
            overdue = earlier[:-_MOST_REORDERED]
            passed = [waiting for waiting in earlier[len(overdue) :] if waiting.seconds_before(timestamp) > 0]
        else:
            overdue = self._waiting[:-_MOST_WAITING]
            others = self._waiting[len(overdue) :]
            passed = list(takewhile(lambda waiting: waiting.seconds_before(timestamp) > 0, others))
        return [waiting for waiting in overdue + passed if waiting.stream_time is None]
