"""`edge replay` of many files, with dates, counts, its summary and its progress bar."""

import csv
import fcntl
import io
import json
import logging
import os
import pty
import re
import struct
import subprocess
import sys
import termios
import tracemalloc
from contextlib import suppress

import cv2
import numpy as np
import pytest

from edge.config.load import load, override
from edge.config.options import CameraConfig
from edge.core.errors import UserError
from edge.core.events import LINE_CROSSED
from edge.core.frame import Frame
from edge.scene.scene import Scene
from edge.store.intervals import parse_moment
from edge.tools.replay import hidden_classes
from edge.tools.replay.counts import CountOptions, ReplayCounts
from edge.tools.replay.files import find_videos
from edge.tools.replay.name_dates import NamePattern
from edge.tools.replay.run import replay_video
from edge.tools.replay.timeline import ReplayTimeline
from tests.helpers import ROOT, edge, write_picture, write_video
from tests.store.conftest import zone  # noqa: F401
from tests.store.test_route_counts import CAMERAS, START, trip
from tests.tools.test_replay import GATE, cameras, records_of
from tests.unprivileged import start_python_unprivileged
from tests.walker import save_walker, walker_at

BY_NAME = NamePattern("%Y%m%d_%H%M%S")
BY_MINUTE = CountOptions(every=60)
# Each list is 3 s at 5 fps. The line is at 64, so the walker crosses it between the first two.
UP_TO_THE_LINE = [None] * 11 + [24, 34, 44, 54]
ON_FROM_THE_LINE = [68, 78, 88, 98, 108] + [None] * 10
WALK = UP_TO_THE_LINE + ON_FROM_THE_LINE
NOBODY = [None] * 15
STREET = {  # 4 pixels are a metre
    "source": "0",
    "lines": {"a": {"points": [[0.375, 1], [0.375, 0]]}, "b": {"points": [[0.625, 1], [0.625, 0]]}},
    "routes": {"east": {"from": "a", "to": "b", "distance": "8m"}, "west": {"from": "b", "to": "a", "distance": "8m"}},
}


def across(step):
    """Returns the places of a walk to the right. At 10 fps, a step of 4 is 36 km/h on STREET."""
    return [None] * 20 + list(range(26, 104, step)) + [None] * 20


@pytest.fixture(autouse=True)
def in_utc(zone):  # noqa: F811
    zone("UTC")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "videos").mkdir()
    return tmp_path / "videos"


def film(path, places, fps=5, size=128):
    return write_video(path, [cv2.resize(walker_at(x), (size, size)) for x in places], fps)


@pytest.fixture
def replay(walker_model, folder, caplog):
    """Returns a function that gives the records, or with `counts` the rows. It keeps them in `.out` if it fails."""

    def replay(videos=folder, dating=None, counts=None, frames=False, annotate=None, camera=GATE, **sections):
        model = {"source": walker_model, "labels": ["person"], "family": "yolox", "backend": "cpu"}
        config = load(None, [override("test", {"cameras": {"front": camera}, "model": model, **sections})])
        videos = [str(video) for video in (videos if isinstance(videos, list) else [videos])]
        stdout = io.BytesIO()
        caplog.clear()
        try:
            with caplog.at_level(logging.INFO):
                replay_video(config, videos, None, stdout, frames, annotate, dating, counts)
        finally:
            replay.text = stdout.getvalue().decode()
            lines = replay.text.splitlines()
            replay.out = list(csv.DictReader(lines) if counts else map(json.loads, lines))
        return replay.out

    return replay


def of_type(event_type, records):
    return [record for record in records if record["type"] == event_type]


def table(rows):
    return [(row["start"][11:16], int(row["in"]), round(60 * float(row["coverage"]))) for row in rows]


def first_frames(records):
    """Returns the name of each file that was played, with the time of day of its first frame."""
    times = {}
    for record in of_type("frame", records):
        times.setdefault(os.path.basename(record["file"]), record["time"][11:-1])
    return list(times.items())


def test_a_folder_is_counted_as_dated_csv_without_touching_the_state(folder, walker, tmp_path):
    film(folder / "Clip2.avi", UP_TO_THE_LINE)
    film(folder / "clip10.avi", ON_FROM_THE_LINE)
    film(folder / "clip11.avi", WALK)
    film(folder / ".clip1.avi", WALK)
    (folder / "clip11.LRV").write_bytes((folder / "clip11.avi").read_bytes())
    (folder / "clip11.xml").write_text("<clip/>")
    write_picture(folder / "clip11.jpg", walker_at(None))
    command = ("replay", folder, *walker, *cameras(front=GATE), "--start", "2026-03-01 09:29:54")
    done = edge(*command, "--counts", "--every", "1m", env={"TZ": "CET-1"})
    assert done.out == (
        "start,end,camera,line,label,in,out,coverage,clock_synced\n"
        "2026-03-01T09:29:00+01:00,2026-03-01T09:30:00+01:00,front,middle,person,1,0,0.1,true\n"
        "2026-03-01T09:30:00+01:00,2026-03-01T09:31:00+01:00,front,middle,person,1,0,0.1,true\n"
    )
    assert "3 files, 60 frames at 5 fps" in done.err and "2 objects" in done.err and done.err.count("runs on") == 1
    assert "\r" not in done.err and not (tmp_path / "state").exists()


def test_files_that_follow_each_other_give_the_records_of_one(replay, folder, tmp_path):
    film(folder / "20260301_093000.avi", UP_TO_THE_LINE)
    film(folder / "20260301_093003.avi", ON_FROM_THE_LINE)

    def without_ids(records):
        return [{**record, "run": None, "id": None} for record in records]

    whole = without_ids(replay(film(tmp_path / "whole.avi", WALK), START))
    (crossing,) = of_type(LINE_CROSSED, whole)
    assert crossing["time"].startswith("2026-03-01T09:30:03.") and crossing["clock_synced"] is True
    assert without_ids(replay(folder, START)) == without_ids(replay(folder, BY_NAME)) == whole
    assert replay(folder, START) == replay(folder, START)
    assert replay(folder, START)[0]["run"] != replay(folder, START + 1)[0]["run"]


def test_rounding_errors_do_not_add_up_over_files(folder):
    """The scene's limits fall on whole frames, so the least error can move an event by a frame."""
    camera = CameraConfig()
    files = find_videos([str(film(folder / "a.avi", NOBODY[:7], fps=30))] * 10, None, camera)
    timeline = ReplayTimeline(files, "front", camera, START, on_broken=None)
    assert [frame.stream_time for frame in timeline.frames()] == [number / 30 for number in range(70)]


@pytest.mark.parametrize("second, covered", [("02", 5), ("04", 7)])
def test_names_that_are_a_second_off_still_abut(replay, folder, second, covered):
    film(folder / "20260301_093000.avi", UP_TO_THE_LINE)
    film(folder / f"20260301_0930{second}.avi", ON_FROM_THE_LINE)
    assert table(replay(folder, BY_NAME, BY_MINUTE)) == [("09:30", 1, covered)]


def test_no_crossing_is_guessed_across_a_gap_and_the_gap_is_not_covered(replay, folder):
    film(folder / "b_20260301_093000.avi", UP_TO_THE_LINE)
    film(folder / "a_20260301_093005.avi", ON_FROM_THE_LINE)
    film(folder / "c_20260301_093230.avi", WALK)
    pattern = NamePattern("*_%Y%m%d_%H%M%S")
    assert table(replay(folder, pattern, BY_MINUTE)) == [("09:30", 0, 6), ("09:31", 0, 0), ("09:32", 1, 6)]
    assert [time for _, time in first_frames(replay(folder, pattern, frames=True))] == [
        "09:30:00.000",
        "09:30:05.000",
        "09:32:30.000",
    ]


def test_time_that_two_files_share_is_counted_once(replay, folder, caplog):
    film(folder / "20260301_093000.avi", NOBODY + WALK)
    film(folder / "20260301_093003.avi", WALK + WALK)
    film(folder / "20260301_093009.avi", WALK[:25])
    assert table(replay(folder, BY_NAME, BY_MINUTE)) == [("09:30", 2, 15)]
    assert "093003.avi: its first 6.0 s are left out" in caplog.text and "75 frames" in caplog.text


def test_a_name_without_seconds_is_not_taken_for_an_overlap(replay, folder):
    film(folder / "20260301_0930.avi", NOBODY * 21 + UP_TO_THE_LINE)
    film(folder / "20260301_0931.avi", ON_FROM_THE_LINE)
    assert table(replay(folder, NamePattern("%Y%m%d_%H%M"), BY_MINUTE)) == [("09:30", 0, 60), ("09:31", 1, 9)]


def test_files_on_both_sides_of_the_missing_hour_abut(replay, folder, zone):  # noqa: F811
    zone("CET-1CEST,M3.5.0,M10.5.0/3")
    film(folder / "20260329_015957.avi", UP_TO_THE_LINE)
    film(folder / "20260329_030000.avi", ON_FROM_THE_LINE)
    assert table(replay(folder, BY_NAME, BY_MINUTE)) == [("01:59", 0, 3), ("03:00", 1, 3)]


def test_a_broken_file_is_named_and_uncovered_and_the_rest_is_counted(folder, walker):
    film(folder / "20260301_093000.avi", WALK)
    (folder / "20260301_093100.avi").write_bytes(b"")
    cut = film(folder / "20260301_093200.avi", NOBODY * 4)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 6 // 10])
    film(folder / "20260301_093300.avi", WALK)
    command = ("replay", folder, *walker, *cameras(front=GATE), "--start-from-name", "%Y%m%d_%H%M%S.avi")
    done = edge(*command, "--counts", "--every", "1m", "--json", expect=2)
    first, empty, partial, last = table(json.loads(done.out))
    assert (first, empty, last) == (("09:30", 1, 6), ("09:31", 0, 0), ("09:33", 1, 6)) and 4 <= partial[2] <= 8
    assert "093200.avi: it breaks off" in done.err and "2 of 4 files could not be read" in done.err.splitlines()[-1]


def test_without_dates_in_the_names_a_broken_file_is_taken_to_be_as_long_as_the_others(replay, folder, caplog):
    for name in ("1.dav", "3.dav"):
        (folder / name).write_text("not a video")
    film(folder / "2.avi", UP_TO_THE_LINE).rename(folder / "2.dav")
    film(folder / "4.avi", ON_FROM_THE_LINE).rename(folder / "4.dav")
    with pytest.raises(UserError, match="2 of 4 files"):
        replay(folder, START, frames=True)
    assert first_frames(replay.out) == [("2.dav", "09:30:03.000"), ("4.dav", "09:30:09.000")]
    assert of_type(LINE_CROSSED, replay.out) == [] and "3.dav is taken to last 3.0 s" in caplog.text


def test_times_after_a_file_of_unknown_length_are_marked(replay, folder):
    film(folder / "1.avi", WALK + NOBODY * 18)
    (folder / "2.avi").write_text("not a video")
    film(folder / "3.avi", WALK)
    with pytest.raises(UserError):
        replay(folder, START)
    crossings = of_type(LINE_CROSSED, replay.out)
    assert [(record["time"][11:16], record["clock_synced"]) for record in crossings] == [
        ("09:30", True),
        ("09:32", False),
    ]
    with pytest.raises(UserError):
        replay(folder, START, BY_MINUTE)
    assert table(replay.out) == [("09:30", 1, 60), ("09:31", 0, 0), ("09:32", 1, 6)]
    assert [replay.out[0]["clock_synced"], replay.out[2]["clock_synced"]] == ["true", "false"]


def test_files_of_other_sizes_and_rates_keep_their_time_also_when_annotated(replay, folder, tmp_path, caplog):
    film(folder / "20260301_093000.avi", WALK)
    film(folder / "20260301_093006.avi", [x for x in WALK for _ in range(2)], fps=10, size=256)
    film(folder / "20260301_120000.avi", WALK)
    records = replay(folder, BY_NAME, frames=True, annotate=tmp_path / "seen.avi")
    assert [record["frame"] for record in of_type("frame", records)] == list(range(120))
    assert [record["time"][11:19] for record in of_type(LINE_CROSSED, records)] == ["09:30:03", "09:30:09", "12:00:03"]
    assert "at 5 to 10 fps" in caplog.text
    annotated = cv2.VideoCapture(str(tmp_path / "seen.avi"))
    assert annotated.get(cv2.CAP_PROP_FRAME_COUNT) / annotated.get(cv2.CAP_PROP_FPS) == pytest.approx(20, abs=0.2)


@pytest.mark.parametrize(
    "options, covered", [({}, 12), ({"motion": True}, 12), ({"max_fps": 3}, 12), ({"max_fps": 2}, 0)]
)
def test_coverage_leaves_out_the_dark_and_too_few_frames(replay, folder, options, covered):
    lit = [walker_at(None)] * 60
    write_video(folder / "a.avi", lit + [np.zeros_like(lit[0])] * 50 + lit, fps=10)
    assert table(replay(folder, START, BY_MINUTE, camera={**GATE, **options})) == [("09:30", 0, covered)]


def test_counts_without_a_date_are_marked(replay, folder, caplog):
    film(folder / "a.avi", WALK)
    (row,) = replay(folder, None, BY_MINUTE)
    assert (row["start"], row["in"], row["clock_synced"]) == ("1970-01-01T00:00:00+00:00", "1", "false")
    assert "give --start" in caplog.text


def test_what_was_counted_is_printed_after_ctrl_c(replay, folder, monkeypatch):
    film(folder / "a.avi", WALK * 2)
    see = Scene.see

    def interrupted(scene, result, *options):
        if result.frame.number == 30:
            raise KeyboardInterrupt
        return see(scene, result, *options)

    monkeypatch.setattr(Scene, "see", interrupted)
    with pytest.raises(KeyboardInterrupt):
        replay(folder, START, BY_MINUTE)
    assert table(replay.out) == [("09:30", 1, 6)]


def test_routes_and_alerts_are_counted_and_summed_up(replay, folder, caplog):
    film(folder / "a.avi", across(step=4) + across(step=2) + across(step=4)[::-1] + NOBODY, fps=10)
    alerts = {"visitor": {"route": "east", "cooldown": 0}, "queue": {"at_least": 2}}
    east, west = replay(folder, START, CountOptions(900, routes=True), camera=STREET, alerts=alerts)
    assert [(row["route"], row["label"], row["count"], row["clock_synced"]) for row in (east, west)] == [
        ("east", "person", "2", "true"),
        ("west", "person", "1", "true"),
    ]
    speeds = [float(row[column]) for row in (east, west) for column in ("median_kmh", "p85_kmh")]
    assert speeds == pytest.approx([27, 33.3, 36, 36], rel=0.05)
    assert caplog.messages[-6:] == [
        "a: 2 in, 1 out",
        "b: 2 in, 1 out",
        f"east: 2 completed, median {east['median_kmh']} km/h",
        f"west: 1 completed, median {west['median_kmh']} km/h",
        "visitor: 2 alerts",
        "queue: 0 alerts",
    ]


def test_the_summary_names_what_crossed_a_line_of_other_classes(replay, folder, tmp_path, caplog):
    source = save_walker(tmp_path / "two.onnx", classes=2)
    model = {"source": source, "labels": ["cell phone", "car"], "family": "yolox", "backend": "cpu"}
    film(folder / "a.avi", WALK * 2)
    replay(model=model, camera={"source": "0", "lines": {"middle": {**GATE["lines"]["middle"], "classes": "car"}}})
    assert "middle: also crossed, but not of its classes: 2 cell phone." in caplog.text


@pytest.mark.parametrize("key", ["detection.classes", "cameras.front.classes"])
def test_a_line_that_counted_nothing_names_what_the_classes_hid(replay, folder, tmp_path, monkeypatch, caplog, key):
    source = save_walker(tmp_path / "two.onnx", classes=2)
    options = {"model": {"source": source, "labels": ["cell phone", "car"], "family": "yolox", "backend": "cpu"}}
    if key == "detection.classes":
        options["detection"] = {"classes": ["car"]}
    else:
        options["camera"] = {**GATE, "classes": ["car"]}
    video = film(folder / "a.avi", WALK * 2)
    assert replay(**options) == [] and f"crossed by 2 cell phone, hidden by {key};" in caplog.text

    replay(film(tmp_path / "empty.avi", NOBODY), **options)
    assert "counted nothing" not in caplog.text
    monkeypatch.setattr(hidden_classes, "_TRIAL_FRAMES", 5)
    replay(video, **options)
    assert f"replay a busy part with --set {key}=null" in caplog.text


def test_plugins_get_the_events_and_add_their_own(folder, walker, tmp_path, monkeypatch):
    start_python_unprivileged(tmp_path, monkeypatch)
    (tmp_path / "echo.py").write_text(
        "def on_event(event):\n"
        "    if event['type'] == 'alert':\n"
        "        return {'heard': event['alert']}\n"
        "def on_frame(frame):\n"
        "    if frame.number == 12:\n"
        "        return {'boxes': len(frame.detections), 'shape': frame.pixels.shape}\n"
    )
    film(folder / "a.avi", WALK)
    command = ("replay", folder, *walker, *cameras(front=GATE), "--start", "2026-03-01 09:30")
    command += ("--set", f"plugins.echo.source={tmp_path / 'echo.py'}", "--set", "alerts.came.line=middle")
    assert of_type("plugin", records_of(edge(*command))) == []
    records = records_of(edge(*command, "--plugins"))
    (alert,) = of_type("alert", records)
    assert [(record["plugin"], record["time"], record["data"]) for record in of_type("plugin", records)] == [
        ("echo", "2026-03-01T09:30:02.400Z", {"boxes": 1, "shape": [128, 128, 3]}),
        ("echo", alert["time"], {"heard": "came"}),
    ]


def test_mistakes_are_named_before_a_model_is_opened(replay, folder, tmp_path):
    video = film(folder / "20260301_093000.avi", NOBODY)
    other = film(tmp_path / "20260301_093000.avi", NOBODY)
    (tmp_path / "empty").mkdir()
    for name in ("a.mp4", "b.mp4"):
        (tmp_path / name).write_text("not a video")
    mistakes = {
        "does not fit": {"videos": [video, tmp_path / "a.mp4"], "dating": BY_NAME},
        "both start at 2026-03-01T09:30:00": {"videos": [video, other], "dating": BY_NAME},
        "there is no such file": {"videos": [video, tmp_path / "typo.avi"]},
        "there is no video here": {"videos": tmp_path / "empty"},
        "a.mp4: .*\n.*b.mp4: ": {"videos": [tmp_path / "a.mp4", tmp_path / "b.mp4"]},
        "would overwrite the recording": {"videos": [video, other], "annotate": other},
        "has no lines": {"counts": BY_MINUTE, "camera": {"source": "0"}},
        "has no routes": {"counts": CountOptions(60, routes=True)},
    }
    for message, options in mistakes.items():
        with pytest.raises(UserError, match=message):
            replay(**options, model={"source": __file__})


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--routes"], "add --counts"),
        (["--counts", "--frames"], "leave one out"),
        (["--counts", "--every", "7m"], "--every: 7m does not divide"),
        (["--start", "09:30"], "--start: '09:30' is not a time"),
        (["--start", "today", "--start-from-name", "%F"], "leave one out"),
        (["--start-from-name", "%H%M"], "--start-from-name: '%H%M' lacks the year"),
    ],
)
def test_flags_that_make_no_sense(flags, message):
    assert message in edge("replay", "a.mp4", *flags, expect=2).err


def test_files_are_played_as_given_with_a_warning_if_the_shell_has_sorted_them(replay, folder, caplog):
    videos = [film(folder / name, NOBODY) for name in ("clip10.avi", "clip2.avi")]
    write_picture(folder / "clip2.jpg", walker_at(None))
    records = replay([*videos, folder / "clip2.jpg"], frames=True)
    assert first_frames(records) == [("clip10.avi", "00:00:00.000"), ("clip2.avi", "00:00:03.000")]
    assert "name their folder" in caplog.text


@pytest.mark.parametrize("command, flags", [("replay", []), ("replay", ["--counts"]), ("detect", [])])
def test_a_closed_pipe_ends_it_quietly(folder, walker, command, flags):
    arguments = (command, film(folder / "a.avi", WALK), *walker, *cameras(front=GATE), *flags)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run(
            [sys.executable, "-m", "edge", *map(str, arguments)], stdout=pipe, stderr=subprocess.PIPE, cwd=str(ROOT)
        )
    assert done.returncode == 1 and b"runs on" in done.stderr and b"Broken" not in done.stderr


def lines_on_screen(written):
    """Returns what a terminal shows in the end, where a carriage return has later text written over earlier."""
    lines = []
    for text in written.split("\n"):
        shown = ""
        for part in text.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return [line for line in lines if line]


def test_the_bar_shows_the_time_left_and_garbles_no_line(folder, walker):
    film(folder / "1.avi", WALK)
    (folder / "2.avi").write_text("not a video")
    film(folder / "3.avi", WALK)
    arguments = ("replay", folder, *walker, *cameras(front=GATE), "--frames")
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    command = [sys.executable, "-m", "edge", *map(str, arguments)]
    written = b""
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, cwd=str(ROOT)), open(screen, "rb", 0) as reader:
        os.close(terminal)
        with suppress(OSError):  # which is how a terminal tells of its end
            for chunk in iter(lambda: reader.read(65536), b""):
                written += chunk
    assert re.search(r"replay: +\d+%.* left, file 3 of 3", written.decode())
    plain = edge(*arguments, expect=2)
    assert sorted(lines_on_screen(written.decode())) == sorted(plain.out.splitlines() + plain.err.splitlines())
    assert len(of_type("frame", records_of(plain))) == 60


def test_counting_holds_on_to_no_frame_and_no_event():
    camera = load(None, [override("test", {"cameras": CAMERAS})]).cameras["front"]
    counts = ReplayCounts("front", camera, CountOptions(86400, routes=True), has_true_time=lambda: True)
    start = parse_moment("2026-03-01", 0)
    tracemalloc.start()
    for number in range(4 * 3600):
        seconds = number / 4
        counts.add_frame(Frame("front", number, None, start + seconds, seconds, seconds), 0.25, True, False)
        if number % 4 == 0:
            counts.add_event(trip(start + seconds, 50))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    stdout = io.BytesIO()
    counts.write(stdout, start, start + 3599)
    counts.close()
    assert stdout.getvalue().endswith(b",car,3600,50.0,50.0,0.042,true\n")
    assert kept < 500_000  # the frames or the events would take megabytes, and other threads are traced too


@pytest.mark.long
def test_memory_stays_flat_over_thousands_of_files(folder, walker, tmp_path):
    """A week is 10,080 files of a minute. These are shorter, but each has a gap, an object and a row of counts."""
    video = film(tmp_path / "walk.avi", WALK)
    peaks = []
    for file_count in (100, 10_080):
        for number in range(len(os.listdir(folder)), file_count):
            (folder / f"{int(START) + 60 * number}.avi").symlink_to(video)
        arguments = ("replay", folder, *walker, *cameras(front=GATE), "--start-from-name", "%s", "--counts")
        with (tmp_path / "counts.csv").open("w+") as out:
            process = subprocess.Popen([sys.executable, "-m", "edge", *map(str, arguments)], stdout=out, cwd=str(ROOT))
            _, _, usage = os.wait4(process.pid, 0)
            process.wait()
            out.seek(0)
            assert sum(int(row["in"]) for row in csv.DictReader(out)) == file_count
        peaks.append(usage.ru_maxrss / 1024)
        print(f"{file_count} files: at most {peaks[-1]:.1f} MiB")
    assert peaks[1] - peaks[0] < 40  # the list of files takes a few kilobytes for each
