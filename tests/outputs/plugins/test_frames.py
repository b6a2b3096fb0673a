"""How frames reach a plug-in."""

import itertools
import os
import statistics
import time
from collections import Counter

import numpy as np
import pytest

from edge.core.colour import Colour, Matrix
from edge.core.picture import NV12, Picture
from edge.outputs.plugins.frames import FrameHandover, FrameMemory, FrameTurns
from tests.helpers import until
from tests.outputs.plugins.conftest import NOTES_TRACKS, frame_result


def offer_until(unit, condition, numbers, **frame):
    until(lambda: condition() or unit.write_frame(frame_result(next(numbers), **frame)))


def test_a_frame_arrives_as_bgr_with_its_detections(gate):
    planes = np.random.RandomState(1).randint(0, 256, (72, 64), np.uint8)
    picture = Picture(planes, NV12, Colour(Matrix.BT709, full_range=True))
    code = """
        def on_frame(frame):
            note([frame.camera, frame.time - frame.number, frame.detections, frame.pixels.tolist()])
            frame.pixels[:] = 0
            return {"brightest": frame.pixels.max()}
    """
    with gate.start(code) as unit:
        offer_until(unit, lambda: gate.returned, itertools.count(), picture=picture)
    detection = {"label": "person", "class_id": 0, "score": 0.75, "box": [1, 2, 30, 40], "track": 7}
    assert gate.notes[0] == ["front", 1000.5, [detection], picture.bgr().tolist()]
    assert gate.returned[0]["data"] == {"brightest": 0}


def test_a_busy_plugin_costs_no_copy_then_gets_a_new_frame_and_may_keep_the_old(gate, monkeypatch):
    copied = []
    put = FrameMemory.put
    monkeypatch.setattr(FrameMemory, "put", lambda memory, result: copied.append(result) or put(memory, result))
    code = """
        kept = []
        def on_frame(frame):
            kept.append(frame)
            note([[old.number, int(old.pixels.max())] for old in kept])
            while not os.path.exists("go on"):
                time.sleep(0.02)
    """
    numbers = itertools.count()
    with gate.start(code, timeout="1h") as unit:
        offer_until(unit, lambda: gate.notes, numbers)
        for missed in itertools.islice(numbers, 100):
            unit.write_frame(frame_result(missed))
        assert len(copied) == 1
        (gate.folder / "go on").touch()
        offer_until(unit, lambda: len(gate.notes) > 1, numbers)
    (first, first_pixels), (second, second_pixels) = gate.notes[1]
    assert second > missed and (first_pixels, second_pixels) == (first % 256, second % 256)


def test_a_plugin_without_on_frame_is_offered_nothing(gate, monkeypatch):
    offered = []
    monkeypatch.setattr(FrameHandover, "offer", lambda _, result: offered.append(result))
    with gate.start(NOTES_TRACKS) as unit:
        unit.cross([1])
        gate.until_notes(1)
        unit.write_frame(frame_result())
    assert offered == []


def test_a_flood_of_returned_events_is_cut_off(gate):
    with gate.start("def on_frame(frame): return {'text': 'x' * 15000}") as unit:
        offer_until(unit, lambda: gate.status["problem"], itertools.count())
        assert "kept returning more than 10 events or kilobytes a second" in gate.status["problem"]
    assert 18 <= len(gate.returned) < 60


def served(cameras, call_seconds):
    """Returns how many frames of each camera a plug-in gets in a minute. A camera is its rate and its delay."""
    arrivals = [
        (number / fps + delay, camera) for camera, (fps, delay) in enumerate(cameras) for number in range(int(60 * fps))
    ]
    turns = FrameTurns()
    counts = Counter()
    free_at = 0
    for now, camera in sorted(arrivals):
        if turns.offer(camera, now, now >= free_at, call_seconds):
            counts[camera] += 1
            free_at = now + call_seconds
    return [counts[camera] for camera in range(len(cameras))]


def test_cameras_in_step_share_a_slow_plugin_evenly():
    counts = served([(10, 0), (10, 0.01), (10, 0.02)], call_seconds=0.05)
    assert min(counts) >= 190


def test_a_slow_camera_neither_starves_nor_holds_up_a_fast_one():
    fast, slow = served([(30, 0), (0.2, 0.01)], call_seconds=0.09)
    assert slow >= 5 and fast > 550  # every second one, once its rate is known


def test_a_quick_plugin_gets_every_frame():
    assert served([(30, 0), (10, 0.01)], call_seconds=0.001) == [1800, 600]


def test_a_camera_that_has_stopped_is_not_waited_for():
    turns = FrameTurns()
    for now in (0.0, 0.1):
        turns.offer("gone", now, is_ready=False, call_seconds=0.05)
    assert [turns.offer("front", now, True, 0.05) for now in (0.15, 0.5, 0.6)] == [False, True, True]


@pytest.mark.long
@pytest.mark.parametrize("function", ["on_event(event): pass", "on_frame(f): time.sleep(9)", "on_frame(frame): pass"])
def test_measure_what_a_1080p_frame_costs_the_detection_thread(gate, function):
    result = frame_result(picture=Picture(np.zeros((1620, 1920), np.uint8), NV12))
    with gate.start(f"def start(options): note(os.getpid())\ndef {function}") as unit:
        (pid,) = until(lambda: gate.notes)
        output = unit._outputs.active.by_name["plugins.gate"]
        seconds = []
        for _ in range(150):
            began = time.perf_counter()
            output.offer_frame(result)
            seconds.append(time.perf_counter() - began)
            time.sleep(1 / 30)
        with open(f"/proc/{pid}/statm") as pages:
            megabytes = int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    print(f"\n{function}: {1e6 * statistics.median(seconds):.0f} us a frame; its process has {megabytes:.0f} MB")
    assert gate.status["restarts"] == 0
