"""Sharing, edits, the cap, and what goes wrong."""

import os
import signal
import threading
from pathlib import Path

import pytest

from edge.config.load import load, override
from edge.config.tree import ConfigError
from edge.outputs import capped_folder
from edge.outputs.clips import clip_file
from tests.capture.clips import ffmpeg
from tests.capture.conftest import inherited_camera  # noqa: F401
from tests.helpers import is_running, until
from tests.outputs.clips.rig import FPS, ClipRig, completed, is_complete, numbers_of
from tests.outputs.clips.test_sources import SHORT, assert_consecutive, assert_surrounds, number_of
from tests.outputs.rigs import DispatcherRig, fill, mounted_tmpfs


@pytest.fixture(scope="module")
def noise(video, tmp_path_factory):
    """A video of 400 kB a second."""
    path = tmp_path_factory.mktemp("noise") / "noise.mp4"
    options = "-vf noise=alls=30:allf=t -b:v 3200k -maxrate 3200k -bufsize 500k -g 5 -preset ultrafast"
    ffmpeg("-i", video(frames=100), *options.split(), path)
    return path


def later(frame, seconds):
    return frame._replace(stream_time=frame.stream_time + seconds)


def sends_no_packets(rig):
    position, _ = rig.feed.ring.read()
    rig.play(0.2)
    return rig.feed.ring.read() == (position, [])


def test_events_that_overlap_share_a_clip_of_limited_length(tmp_path, video):
    with ClipRig(tmp_path, video(), {"before": "1m", "after": "0.2s"}, loop=True) as rig:
        first = rig.play(0.2)
        clip = completed(rig.alert(first))
        second = later(first, 1.0)  # its `before` reaches back into the clip, which is already complete
        assert rig.alert(second) == clip
        until(lambda: is_complete(clip) and numbers_of(clip)[-1] >= number_of(first) + 1.2 * FPS - 1)
        assert_consecutive(numbers_of(clip))
        assert rig.alert(later(second, 60.3)) != clip

        rig.edit(clips={"after": "1m"})
        now = rig.next_frame()
        names = [rig.alert(later(now, seconds)).name for seconds in (0, 50, 100, 150, 200)]
        assert [names.index(name) for name in names] == [0, 0, 0, 3, 3]


def test_the_clip_of_an_alert_that_has_waited_shows_what_it_tells_of(tmp_path, video):
    with ClipRig(tmp_path, video(), {"before": "0.2s", "after": "0.5s"}, loop=True) as rig:
        passage = rig.play(0.6)
        decision = rig.play(1.5)
        other_clip = rig.alert(decision)
        clip = rig.alert(decision, waited_since=passage.stream_time)
        assert number_of(passage) not in numbers_of(completed(other_clip))
        assert {number_of(passage) - 5, number_of(decision) + 5} <= set(numbers_of(completed(clip)))

        now = rig.next_frame()
        assert number_of(now) in numbers_of(completed(rig.alert(now, waited_since=now.stream_time - 3600)))


def test_clips_are_turned_on_edited_and_turned_off_without_reopening_the_camera(tmp_path, video):
    with ClipRig(tmp_path, video(b_frames=2), None, loop=True) as rig:
        first = rig.play(0.2)
        assert rig.alert(first) is None and rig.feed.ring.read() == (0, [])
        for _ in range(2):
            rig.edit(clips={"after": "5m"})
            until(lambda: rig.feed.ring.read()[1])
            unfinished = rig.alert(rig.play(0.8))
            rig.edit(clips=SHORT)
            frame = rig.next_frame()
            assert_surrounds(rig.alert(frame), frame, b_frames=2)  # so the edit has kept the ring
            assert_consecutive(numbers_of(completed(unfinished)))

            rig.edit()
            until(lambda: sends_no_packets(rig))
        assert rig.next_frame().capture_pid == first.capture_pid


def test_an_alert_gets_its_clip_while_the_output_from_before_an_edit_is_still_ending(tmp_path, video, monkeypatch):
    with ClipRig(tmp_path, video(b_frames=2), SHORT, loop=True) as rig:
        earlier = completed(rig.alert(rig.play(0.8)))
        old_output = rig._outputs.active.by_name["clips"]
        may_end = threading.Event()
        finish = old_output._finish

        def finish_slowly():
            may_end.wait()
            finish()

        monkeypatch.setattr(old_output, "_finish", finish_slowly)
        # ClipRig's own `edit` would wait for the new output.
        DispatcherRig.edit(rig, {"front": rig._camera}, clips={**SHORT, "max_size": "500MB"})
        frame = rig.next_frame()
        clip = rig.alert(frame)
        may_end.set()
        assert clip and rig.status()["clips"]["lost"] == 0
        assert_surrounds(clip, frame, b_frames=2)
        assert [earlier.name[:10], clip.name[:10]] == ["0000000001", "0000000002"]


@pytest.mark.full
def test_a_killed_capture_process_leaves_a_clip_that_goes_on(tmp_path, video):
    with ClipRig(tmp_path, video(b_frames=2), {"after": "5m"}, loop=True) as rig:
        frame = rig.play(0.5)
        clip = rig.alert(frame)
        rig.play(0.2)
        os.kill(frame.capture_pid, signal.SIGKILL)
        until(lambda: rig.next_frame().capture_pid != frame.capture_pid)
        rig.play(0.2)
    numbers = numbers_of(completed(clip))
    assert numbers.count(0) == 2 and number_of(frame) in numbers


def test_a_capture_process_that_freezes_within_a_packet_is_replaced(tmp_path, inherited_camera, monkeypatch):  # noqa: F811
    monkeypatch.setattr("edge.util.child_process._MESSAGE_SECONDS", 1)
    inherited_camera.behave("freezes within a message")
    with ClipRig(tmp_path, "gst:fakesrc", SHORT, stall_after="1m") as rig:
        frozen = rig.next_frame().capture_pid
        inherited_camera.behave("works")
        assert until(lambda: rig.feed.fault).cause == "its capture process froze"
        until(lambda: rig.next_frame().capture_pid != frozen)
        assert not is_running(frozen)


def test_a_clip_plays_even_in_the_middle_of_a_write(tmp_path, noise, monkeypatch):
    write_at = clip_file._write_at
    torn = []

    def write_in_two_steps(file, offset, content):
        if len(content) > 10_000:
            write_at(file, offset, content[:-100])
            torn.append(Path(file.name).read_bytes())
        write_at(file, offset, content)

    monkeypatch.setattr(clip_file, "_write_at", write_in_two_steps)
    with ClipRig(tmp_path, noise, {"after": "5m"}, loop=True) as rig:
        rig.alert(rig.next_frame())
        until(lambda: len(torn) >= 2)
    (tmp_path / "torn.mp4").write_bytes(torn[1])
    assert numbers_of(tmp_path / "torn.mp4")[0] == 0


def test_the_cap_counts_growing_clips_and_deletes_the_oldest_first(tmp_path, noise):
    (tmp_path / "clips").mkdir()
    old = [tmp_path / f"clips/000000000{number}-{'a' * 16}-1.mp4" for number in (7, 8)]
    for path in (*old, tmp_path / "clips/mine.mp4"):
        path.write_bytes(bytes(400_000))

    def size():
        return sum(path.stat().st_size for path in tmp_path.glob("clips/0*") if path.exists())

    with ClipRig(tmp_path, noise, {"before": "0s", "after": "5m", "max_size": "1MB"}, loop=True) as rig:
        clip = rig.alert(rig.next_frame())
        assert clip.name.startswith("0000000009-")
        until(lambda: not old[0].exists())
        rig.until("clips", lost=1, waiting=0, problem="max_size is too small")
        assert 500_000 < size() <= 1_000_000 and (tmp_path / "clips/mine.mp4").exists()
        assert_consecutive(numbers_of(clip), lap=100)
        assert rig.alert(rig.next_frame()) != clip
        until(lambda: not clip.exists())


def test_the_ring_stays_within_a_quarter_of_max_memory(tmp_path, noise, monkeypatch):
    monkeypatch.setattr("edge.capture.feed._RING_SHARE", 0.25 / 1000)
    with ClipRig(tmp_path, noise, {"before": "1.5s", "after": "0s"}, loop=True, max_memory="1GB") as rig:
        frame = rig.play(1.5)
        assert 100_000 < sum(len(packet.data) for packet in rig.feed.ring.read()[1]) <= 250_000
        rig.alert(frame)
        rig.until("clips", problem="did not fit in memory")
        assert rig.feed.reopened == 0


def test_a_full_disk_costs_clips_but_no_event(tmp_path, noise, monkeypatch):
    monkeypatch.setattr(capped_folder, "_LEAVE_FREE_BYTES", 0)
    clips = {"before": "0s", "after": "5m"}
    with mounted_tmpfs(tmp_path / "clips", "4m") as disk, ClipRig(tmp_path, noise, clips, loop=True) as rig:
        cut = rig.alert(rig.next_frame())
        until(lambda: cut.exists() and cut.stat().st_size)
        fill(disk)
        rig.until("clips", lost=1, problem="No space left")
        assert_consecutive(numbers_of(cut), lap=100)

        fill(disk)
        never_begun = rig.alert(rig.next_frame())
        rig.until("clips", lost=2, waiting=0)
        assert not never_begun.exists()

        (disk / "filler").unlink()
        until(rig.alert(rig.next_frame()).exists)


def test_no_record_names_a_clip_while_the_disk_is_known_to_be_full(tmp_path, video):
    with mounted_tmpfs(tmp_path / "clips", "101m") as disk, ClipRig(tmp_path, video(), SHORT, loop=True) as rig:
        (disk / "filler").write_bytes(bytes(10_000_000))
        rig.until("clips", lost=0, problem="is nearly full")
        assert rig.alert(rig.next_frame()) is None and rig.status()["clips"]["lost"] == 1

        (disk / "filler").unlink()
        rig.until("clips", problem="a clip was lost: ")
        assert numbers_of(completed(rig.alert(rig.next_frame())))


def test_no_record_names_a_clip_while_the_disk_is_read_only(tmp_path, video):
    with mounted_tmpfs(tmp_path / "clips", "200m,ro"), ClipRig(tmp_path, video(), SHORT, loop=True) as rig:
        rig.until("clips", problem="cannot write in")
        assert rig.alert(rig.next_frame()) is None


def test_a_hung_disk_costs_clips_but_no_event_and_no_frame(tmp_path, video, monkeypatch):
    answers = threading.Event()
    write_at = clip_file._write_at
    monkeypatch.setattr(clip_file, "_write_at", lambda *arguments: (answers.wait(90), write_at(*arguments)))
    with ClipRig(tmp_path, video(), {"before": "0s", "after": "0s"}, loop=True) as rig:
        try:
            first = rig.alert(rig.next_frame())
            until(lambda: rig.status()["clips"]["busy_seconds"] > 0.2)
            clips = [rig.alert(rig.play(0.05)) for _ in range(10)]
            assert clips[-1] is None and rig.status()["clips"]["lost"] == 3
        finally:
            answers.set()
        assert numbers_of(completed(first)) and numbers_of(completed(clips[0]))


@pytest.mark.full
def test_a_folder_that_cannot_be_made_is_a_fault_that_clears(tmp_path, video):
    (tmp_path / "clips").touch()
    with ClipRig(tmp_path, video(), SHORT, loop=True) as rig:
        assert rig.alert(rig.next_frame()) is None
        rig.until("clips", lost=1, problem="cannot write in")
        (tmp_path / "clips").unlink()
        rig.until("clips", problem="a clip was lost: cannot write in")
        assert numbers_of(completed(rig.alert(rig.next_frame())))


def test_health_says_what_to_install_for_a_camera_that_cannot_be_encoded(tmp_path, inherited_camera):  # noqa: F811
    inherited_camera.behave("works")
    with ClipRig(tmp_path, "gst:fakesrc", SHORT) as rig:
        rig.until("clips", problem="camera front: its pictures need an H.264 encoder", remedy="apt install")
        assert rig.alert(rig.next_frame()) is None and rig.status()["clips"]["lost"] == 1


@pytest.mark.parametrize(
    "clips, complaint",
    [({"before": "1h"}, "at most 10m"), ({"after": "-1s"}, "at least 0s"), ({"events": ["plugin"]}, "events")],
)
def test_options_that_cannot_work_are_refused(clips, complaint):
    with pytest.raises(ConfigError, match=complaint):
        load(None, [override("test", {"outputs": {"clips": clips}})])
