"""Chooses where a camera's packets can be cut, so that every frame between the cuts can be decoded.

Packets are in the order of decoding. With B-frames, that is not the order of their stream times.
"""

import math
from typing import List, NamedTuple, Optional, Sequence

from edge.capture.annex_b import parameter_sets
from edge.capture.protocol import TimedPacket


class Cut(NamedTuple):
    """Says how many of some packets go into the file now."""

    length: int
    next_frame_at: Optional[float]  # the stream time of the first frame behind them, if that is known
    is_at_end: bool  # of the clip


def fit_one_file(one: TimedPacket, other: TimedPacket) -> bool:
    """Tells whether a file can hold both packets. Its size may change midway, but its codec and rotation cannot."""
    return one.format.codec == other.format.codec and one.format.matrix == other.format.matrix


def can_start(packet: TimedPacket) -> bool:
    return packet.is_key_frame and bool(parameter_sets(packet.format.codec, packet.data))


def find_start(packets: Sequence[TimedPacket], starts_at: float, event_at: float) -> Optional[int]:
    """Returns the index of the last key frame up to `starts_at`, or else of the first one after that.

    Only packets that fit one file with the event's frame count.
    """
    event_index = next(
        (index for index, packet in enumerate(packets) if packet.stream_time >= event_at), len(packets) - 1
    )
    start = None
    for index in range(event_index, -1, -1):
        if not fit_one_file(packets[index], packets[event_index]):
            break
        if can_start(packets[index]):
            start = index
            if packets[index].stream_time <= starts_at:
                break
    if start is None:
        return next((index for index in range(event_index + 1, len(packets)) if can_start(packets[index])), None)
    return start


def _group_starts(packets: Sequence[TimedPacket]) -> List[int]:
    """Returns the indexes of the packets that are shown after all before them. Each is followed by its B-frames."""
    starts = []
    latest = -math.inf
    for index, packet in enumerate(packets):
        if packet.stream_time > latest:
            latest = packet.stream_time
            starts.append(index)
    return starts


def find_cut(packets: Sequence[TimedPacket], ends_at: float, more_may_come: bool) -> Cut:
    """Returns how many packets to write, of a clip that goes on until the stream time `ends_at`.

    While more may come, the last two groups wait: the last may lack B-frames, and those say how long the frame before
    them is shown.
    """
    starts = _group_starts(packets)
    groups = [packets[start:stop] for start, stop in zip(starts, [*starts[1:], len(packets)])]
    whole_groups = groups[:-1] if more_may_come else groups
    cut = Cut(0, None, is_at_end=False)
    for start, group in zip(starts, whole_groups):
        next_frame_at = min(packet.stream_time for packet in group)
        if next_frame_at > ends_at:
            return Cut(start, None, is_at_end=True)
        cut = Cut(start, next_frame_at, is_at_end=False)
    return cut if more_may_come else Cut(len(packets), None, is_at_end=True)
