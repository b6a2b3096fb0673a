"""The time that the scheduler gives to crops, on a simulated clock."""

import itertools
from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np
import pytest

from edge.core.attributes import Crop
from edge.core.detections import Detections
from edge.core.frame import Looks
from edge.core.region import Region
from edge.inference.backend import Backend
from edge.inference.classifiers import LoadedClassifier
from edge.inference.scheduling.crop_runner import CropRunner
from edge.inference.scheduling.scheduler import Scheduler
from edge.inference.scheduling.turns import CameraTurns
from tests.inference.scheduling.simulation import Engine, Feed

SECONDS = 20
OBJECTS = 10
TWO_CLASSIFIERS = {"colour": 0.004, "helmet": 0.004}


class Classifier(Backend):
    """Takes the given times for its crops in turn, and checks that it has the engine and the frame to itself."""

    name = Engine.name
    model_sha256 = ""
    layout = SimpleNamespace(input=None)

    def __init__(self, clock, detector, crop_seconds):
        self._clock = clock
        self._detector = detector
        self._crop_seconds = itertools.cycle(np.atleast_1d(crop_seconds).tolist())

    def look(self, frame, region=None):
        assert frame.picture in self._detector.held and self._detector.is_idle

    def collect(self):
        self._clock.sleep(next(self._crop_seconds))
        return Detections(np.array([[0, 0, 1, 1, 0.9, 0]], np.float32))


@pytest.fixture
def run(clock):
    """Returns a function that runs the scheduler on frames whose objects all ask for every classifier, without end."""

    def run(rates, run_seconds, crop_seconds, duty=1, stages=0.001, asks=lambda result: True, **engine_options):
        feeds = {name: Feed(clock, name, fps) for name, fps in rates.items()}
        engine = Engine(clock, run_seconds, **engine_options)
        runner = CropRunner()
        runner.change(
            {name: LoadedClassifier(Classifier(clock, engine, each), ("a",)) for name, each in crop_seconds.items()}
        )
        turns = CameraTurns(SimpleNamespace(feeds=feeds))
        scheduler = Scheduler(turns, engine, (), lambda frame: True, lambda *_: Looks(), lambda: duty, runner)
        seen = SimpleNamespace(fps=0, crops=Counter(), answered_at=defaultdict(list), results=[])
        asked = defaultdict(list)
        began = clock.now
        while clock.now < began + SECONDS or scheduler.busy:
            result = scheduler.next_result(take_more=clock.now < began + SECONDS)
            if result is None:
                continue
            camera = result.frame.camera
            seen.fps += 1 / SECONDS
            seen.results.append((clock.now, result))
            for name in crop_seconds:
                answered = [answer.crop for answer in result.classified if answer.crop.classifier == name]
                most_urgent = [crop for crop in asked[camera] if crop.classifier == name][: len(answered)]
                assert answered == most_urgent
                seen.crops[camera, name] += len(answered) / SECONDS
                seen.answered_at[camera, name] += [clock.now - began] * len(answered)
            region = Region(0, 0, 1, result.frame.number + 1)  # so that no two frames' crops are equal
            names = ["absent", *crop_seconds] if asks(result) else []
            names = [name for name in names if name not in result.out_of_time]
            asked[camera] = [Crop(name, track, region) for track in range(OBJECTS) for name in names]
            clock.sleep(stages)
            scheduler.run_crops(result._replace(crops=asked[camera]))
        assert set(engine.uploads.values()) <= {1} and not engine.held
        assert [classifier.failure for classifier in runner.classifiers.values()] == [None] * len(crop_seconds)
        seen.classifiers = runner.classifiers
        return seen

    return run


def longest_wait(times):
    return max(np.diff([0, *times, SECONDS]))


LOADS = {
    "a saturated engine": {"rates": {"a": 30}, "run_seconds": 0.04, "upload_seconds": 0.003},
    "a nearly saturated engine": {"rates": {"a": 30}, "run_seconds": 0.028, "upload_seconds": 0.002},
    "three cameras": {"rates": {"a": 25, "b": 15, "c": 10}, "run_seconds": 0.03, "upload_seconds": 0.003},
    "the CPU": {"rates": {"a": 30}, "run_seconds": 0.04, "upload_seconds": 0.003, "capacity": 1},
    "slow stages": {"rates": {"a": 100}, "run_seconds": 0.01, "upload_seconds": 0.003, "stages": 0.012},
    "two contexts": {"rates": {"a": 200}, "run_seconds": 0.02, "upload_seconds": 0.002, "capacity": 4, "contexts": 2},
    "batches": {"rates": {"a": 30, "b": 30}, "run_seconds": 0.05, "upload_seconds": 0.002, "capacity": 4, "batch": 2},
    "a hot board": {"rates": {"a": 30}, "run_seconds": 0.04, "upload_seconds": 0.003, "duty": 0.5},
}


@pytest.mark.parametrize("load", LOADS)
def test_the_detector_keeps_its_rate_and_every_classifier_is_served_on_every_camera(run, load):
    without = run(crop_seconds={}, **LOADS[load])
    seen = run(crop_seconds=TWO_CLASSIFIERS, **LOADS[load])
    assert seen.fps > 0.95 * without.fps
    assert len(seen.answered_at) == 2 * len(LOADS[load]["rates"])
    assert max(map(longest_wait, seen.answered_at.values())) < 1.5


@pytest.mark.parametrize("crop_seconds", [0.004, 0.015, 0.03, 0.1])
def test_a_crop_of_any_length_leaves_a_camera_its_rate_on_an_engine_with_short_pauses(run, crop_seconds):
    assert run({"a": 30}, 0.01, {"helmet": crop_seconds}).fps > 0.95 * 30


def test_the_stages_are_told_when_asking_for_crops_would_be_in_vain(run):
    seen = run({"a": 30}, 0.04, TWO_CLASSIFIERS)
    results = [result for _, result in seen.results]
    for result, next_result in zip(results, results[1:]):
        assert bool(next_result.classified) == (len(result.out_of_time) < 2)
    assert sum(len(result.out_of_time) == 2 for result in results) > len(results) / 2


def test_an_idle_engine_runs_every_crop(run):
    seen = run({"a": 5}, 0.04, TWO_CLASSIFIERS)
    assert seen.fps == pytest.approx(5, abs=0.1)
    assert list(seen.crops.values()) == pytest.approx([5 * OBJECTS] * 2, rel=0.03)


def test_the_crops_of_a_lone_frame_do_not_hold_up_the_thread_for_long(run):
    seen = run({"a": 0.1}, 0.04, {"slow": 0.3})
    assert [len(result.classified) for _, result in seen.results[1:]] == [4] * (len(seen.results) - 1) != []


def test_pauses_that_hold_only_some_crops_are_filled(run):
    seen = run({"a": 20}, 0.025, TWO_CLASSIFIERS)
    assert seen.fps > 0.98 * 20
    assert sum(seen.crops.values()) * 0.004 > 0.35  # of the time, half of which the detector leaves


def test_a_camera_whose_frames_always_come_just_before_anothers_gets_idle_time_too(run):
    seen = run({"a": 10, "b": 10}, 0.015, {"helmet": 0.004})
    assert seen.fps > 0.98 * 20
    assert min(seen.crops.values()) >= 25


def test_a_slow_classifier_takes_no_more_time_than_a_fast_one(run):
    seen = run({"a": 30}, 0.04, {"slow": 0.05, "fast": 0.002})
    assert seen.crops["a", "slow"] * 0.05 == pytest.approx(seen.crops["a", "fast"] * 0.002, rel=0.2)
    assert longest_wait(seen.answered_at["a", "fast"]) < 1


@pytest.mark.parametrize("crops_before", [0, 50])
def test_one_stall_does_not_silence_a_classifier(run, crops_before):
    seen = run({"a": 30}, 0.04, {"helmet": [0.004] * crops_before + [2] + [0.004] * 1000})
    assert longest_wait(seen.answered_at["a", "helmet"]) < 3


def test_crops_of_uneven_length_leave_the_detector_its_rate(run):
    assert run({"a": 30}, 0.04, {"helmet": [0.002, 0.02]}).fps > 0.95 * 25


def test_objects_that_come_into_view_are_all_answered_at_once_on_a_saturated_engine(run, clock):
    arrival = clock.now + SECONDS - 0.5
    seen = run({"a": 30}, 0.04, TWO_CLASSIFIERS, asks=lambda result: result.frame.arrived_at > arrival)
    assert min(map(len, seen.answered_at.values())) >= OBJECTS


def test_crops_count_toward_the_heat_duty(run):
    seen = run({"a": 30}, 0.04, TWO_CLASSIFIERS, duty=0.25)
    crop_share = sum(seen.crops.values()) * 0.004
    assert crop_share > 0.005
    assert seen.fps * 0.04 + crop_share == pytest.approx(0.25, abs=0.005)


def test_crops_add_to_a_results_age_and_not_to_the_engines_time(run):
    seen = run({"a": 30}, 0.04, TWO_CLASSIFIERS)
    assert max(result.seconds["inference"] for _, result in seen.results) == pytest.approx(0.04)
    for handed_out_at, result in seen.results:
        assert result.seconds["age"] == pytest.approx(handed_out_at - result.frame.arrived_at)
    assert seen.classifiers["helmet"].mean_seconds == pytest.approx(0.004)
