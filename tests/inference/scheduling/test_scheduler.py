"""The scheduler, with cameras and an engine that run on a simulated clock."""

from collections import Counter
from types import SimpleNamespace

import pytest

from edge.core.frame import Frame, Looks
from edge.core.region import Region
from edge.inference.scheduling import scheduler, turns
from edge.inference.scheduling.crop_runner import CropRunner
from edge.inference.scheduling.spare_time import SpareTime
from tests.inference.scheduling.simulation import Engine, Feed

SECONDS = 40
CLOSE_UPS = [Region(0, 0, 8, 8), Region(8, 8, 16, 16)]


@pytest.fixture
def run(clock):
    """Returns a function that runs the scheduler, and gives each camera's frames and close-ups a second."""

    def run(rates, run_seconds, far="", gate=lambda frame: True, duty=1, stages=(0,), max_fps=None, **engine_options):
        def plan_looks(frame, allowed):
            return Looks(None, CLOSE_UPS[: allowed(frame)] if frame.camera in far else ())

        feeds = {name: Feed(clock, name, fps, max_fps) for name, fps in rates.items()}
        camera_turns = turns.CameraTurns(SimpleNamespace(feeds=feeds))
        engine = Engine(clock, run_seconds, **engine_options)
        line = scheduler.Scheduler(camera_turns, engine, (), gate, plan_looks, lambda: duty, CropRunner())
        frames, close_ups = Counter(), Counter()
        end = clock.now + SECONDS
        while clock.now < end or line.busy:
            result = line.next_result(take_more=clock.now < end)
            if result:
                picture = result.frame.picture
                assert result.detections == (picture, None)
                assert all(found == (picture, region) for region, found in result.close_ups)
                frames[result.frame.camera] += 1 / SECONDS
                close_ups[result.frame.camera] += len(result.close_ups) / SECONDS
                clock.sleep(stages[len(engine.uploads) % len(stages)])
        assert set(engine.uploads.values()) <= {1} and not engine.held
        return SimpleNamespace(fps=frames, close_ups=close_ups, engine=engine)

    return run


def about(rate):
    return pytest.approx(rate, rel=0.02)


@pytest.mark.parametrize("contexts, fps, detected", [(1, 30, 20), (1, 5, 5), (2, 30, 30), (2, 10, 10), (2, 1000, 40)])
def test_two_contexts_work_at_once_and_hold_no_result_back(run, contexts, fps, detected):
    done = run({"a": fps}, 0.05, contexts=contexts)
    assert done.fps["a"] == about(detected) and done.engine.longest_uncollected < 1e-6


@pytest.mark.parametrize("duty", [1, 0.5, 0.1])
def test_the_engine_is_busy_for_the_governors_share_of_the_time(run, duty):
    assert run({"a": 1000}, 0.05, duty=duty, capacity=1).fps["a"] * 0.05 == pytest.approx(duty, abs=0.01)


def test_the_engine_works_while_frames_are_tracked_even_if_some_take_longer_than_a_run(run):
    assert run({"a": 800}, 0.0027, stages=(0.001, 0.001, 0.004)).fps["a"] > 0.995 / 0.0027


def test_cameras_whose_frames_come_together_overlap_too(run):
    done = run(dict.fromkeys("abcd", 10), 0.022, stages=(0.015,))
    assert list(done.fps.values()) == [about(10)] * 4


def test_cameras_take_turns_and_a_slow_one_holds_up_no_other(run):
    assert run({"a": 30, "b": 30, "c": 2}, 0.05).fps == {"a": about(9), "b": about(9), "c": about(2)}


@pytest.mark.parametrize("engine", [{}, {"capacity": 1}, {"contexts": 2}, {"capacity": 8, "batch": 4}])
def test_a_fast_engine_gives_all_close_ups_from_one_upload(run, engine):
    done = run({"a": 25, "b": 25}, 0.003, far="a", **engine)
    assert done.fps == {"a": about(25), "b": about(25)} and done.close_ups == {"a": about(50), "b": 0}


@pytest.mark.parametrize("capacity", [1, 2])
@pytest.mark.parametrize("rates", [{"a": 30}, {"a": 10}, {"a": 4}, {"a": 25, "b": 30}, {"a": 30, "b": 5}])
def test_close_ups_leave_each_camera_ten_frames_a_second_or_its_own_rate(run, rates, capacity):
    done = run(rates, 0.033, far="a", stages=(0.005,), capacity=capacity)
    for name, fps in rates.items():
        assert done.fps[name] >= 0.99 * min(fps, 10)
    assert done.close_ups["a"] > 3


def test_close_ups_give_way_while_frames_are_lost_that_the_times_do_not_explain():
    spare_time = SpareTime()

    def close_ups_for(frame_numbers):
        total = 0
        for number in frame_numbers:
            spare_time.note_frame(Frame("a", number, None, 0, number / 10, 0), max_fps=None)
            allowed = spare_time.close_ups_allowed("a", number / 10, frame_seconds=0.04, look_seconds=0.04)
            spare_time.spend("a", allowed * 0.04)
            total += allowed
        return total

    assert close_ups_for(range(100)) == pytest.approx(125, abs=2)
    close_ups_for(range(100, 150, 2))
    assert close_ups_for(range(150, 250, 2)) <= 3
    close_ups_for(range(250, 370))
    assert close_ups_for(range(370, 470)) == pytest.approx(125, abs=2)


def test_there_are_none_where_the_engine_gives_under_ten_frames_a_second_already(run):
    assert run({"a": 30, "b": 30}, 0.06, far="ab").close_ups == {"a": 0, "b": 0}


def test_a_still_camera_leaves_its_time_to_close_ups(run):
    def gate(frame):
        return frame.camera == "a" or frame.number == 0

    assert run({"a": 10, "b": 10}, 0.05, far="a", gate=gate).close_ups["a"] > 7


def test_the_lone_frames_of_a_still_camera_get_close_ups_on_a_slow_engine_too(run):
    done = run({"a": 10}, 0.06, far="a", gate=lambda frame: frame.number % 20 == 0)
    assert done.close_ups["a"] > done.fps["a"] / 2


def test_cameras_share_the_spare_time_evenly(run):
    done = run({"a": 30, "b": 10}, 0.025, far="ab")
    assert done.close_ups == {"a": pytest.approx(8, rel=0.1), "b": pytest.approx(8, rel=0.1)}


def test_there_are_none_while_the_board_is_slowed_for_heat(run):
    done = run({"a": 10}, 0.005, far="a", duty=0.9)
    assert done.fps["a"] == about(10) and done.close_ups["a"] == 0


@pytest.mark.parametrize("fps, max_fps, close_ups", [(10, 10, 0), (25, 15, 0), (10, 12, 2), (10, 25, 15), (10, 99, 20)])
def test_max_fps_caps_looks_and_frames_come_first(run, fps, max_fps, close_ups):
    done = run({"a": fps}, 0.002, far="a", max_fps=max_fps)
    assert done.fps["a"] == about(min(fps, max_fps)) and done.close_ups["a"] == about(close_ups)
