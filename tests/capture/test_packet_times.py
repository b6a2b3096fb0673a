"""How packets get the stream times of their frames."""

import pytest

from edge.capture.packet_ring import PacketDemand, PacketRing
from edge.capture.packet_times import PacketTimer
from edge.capture.protocol import TimedPacket, VideoFormat
from edge.capture.readers.base import Packet


def timed(packet_timestamps, frames):
    """Returns the stream time of each packet. `frames` are pairs of a timestamp and a stream time."""
    timer = PacketTimer()
    for timestamp in packet_timestamps:
        timer.add(Packet("h264", b"", False, timestamp))
    ready = [pair for frame in frames for pair in timer.note_frame(*frame)]
    assert [packet.timestamp for packet, _ in ready] == packet_timestamps[: len(ready)]
    return [time for _, time in ready]


def test_packets_keep_their_order_and_wait_for_their_frames():
    frames = [(0, 100), (1, 102), (2, 104), (3, 106)]
    assert timed([0, 3, 1, 2], frames[:3]) == [100]
    assert timed([0, 3, 1, 2], frames) == [100, 106, 102, 104]


def test_a_packet_whose_frame_was_dropped_lies_between_its_neighbours():
    assert timed([0, 3, 1, 2, 4], [(0, 100), (2, 102), (4, 104)]) == [100, 103, 101, 102, 104]


def test_timestamps_that_jump_repeat_or_are_missing_give_the_frames_times():
    timestamps = [None, 50, 51, 3, 4, 4, 900]
    assert timed(timestamps, zip(timestamps, range(7))) == list(range(7))


def test_frames_that_a_pipeline_has_given_other_timestamps_still_time_the_packets():
    assert timed([0, 1, 2, 3], [(0, 100), (1.5, 101.5), (3.5, 103.5)]) == pytest.approx([100, 101, 102, 103])


def test_packets_that_no_frame_matches_do_not_pile_up():
    times = timed(list(range(1000, 1300)), [(0, 100)])
    assert len(times) == 200 and times == sorted(set(times))


def test_a_ring_keeps_the_key_frame_before_the_longest_wish():
    demand = PacketDemand()
    demand.set("one", 3)
    demand.set("other", 12)
    ring = PacketRing(demand)

    def oldest_after_adding(seconds):
        for second in seconds:
            ring.add(TimedPacket(VideoFormat("h264", (2, 2)), b"x", second % 5 == 0, second), max_bytes=1e9)
        position, packets = ring.read()
        assert position == packets[0].stream_time
        return position

    assert oldest_after_adding(range(32)) == 15
    demand.set("other", 0)
    assert oldest_after_adding([32]) == 25
    assert [packet.stream_time for packet in ring.read(31)[1]] == [31, 32]
