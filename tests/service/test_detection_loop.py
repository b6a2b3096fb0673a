"""Scenes in the detection thread, with real capture processes."""

import threading
from contextlib import ExitStack, closing
from functools import partial
from types import SimpleNamespace

import pytest

from edge.capture.cameras import Cameras
from edge.config.load import load, override
from edge.core.events import OBJECT_EVENT_TYPES
from edge.health.statistics import RunStatistics
from edge.inference.classifiers import open_classifier
from edge.inference.loader import open_backend
from edge.outputs.sink import RecordSink
from edge.scene.camera_scenes import CameraScenes
from edge.scene.rules import make_plan
from edge.scene.scene import Scene
from edge.service.camera_watch import CameraWatch
from edge.service.detection_loop import DetectionLoop, ModelSetup
from edge.service.stages import FrameStages
from tests.classifier_rig import colour_classifier
from tests.helpers import until, write_video
from tests.walker import walker_at

RIGHT = walker_at(100)
ZONES = {"right": {"points": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}}
OCCUPIED = {"a": ({"person": 1}, {"right": {"person": 1}})}


class Listener(RecordSink):
    pictured_types = frozenset(OBJECT_EVENT_TYPES)

    def __init__(self):
        self.events = []

    def write_frame(self, result):
        pass

    def publish(self, events):
        self.events += events


@pytest.fixture
def watch(walker_model, tmp_path):
    def start(frames, classifiers=None, **camera):
        camera = {"source": write_video(tmp_path / "clip.avi", frames), "loop": True, **camera}
        model = {"source": walker_model, "labels": ["person"], "family": "yolox", "backend": "cpu"}
        config = load(None, [override("test", {"cameras": {"a": camera}, "model": model, "classifiers": classifiers})])
        backend, labels = open_backend(config)
        cameras, listener = stack.enter_context(closing(Cameras(False))), Listener()
        cameras.configure(config.cameras)
        scenes = CameraScenes(cameras.longest_gap)
        rig = SimpleNamespace(config=config, duty=1.0, statistics=RunStatistics())
        rig.watch = CameraWatch(cameras, scenes, lambda: rig.duty)
        stages = FrameStages(scenes, listener, [rig.watch.note_result, partial(setattr, rig, "last_result")])
        detection = DetectionLoop(cameras, scenes, rig.watch, stages, rig.statistics, lambda: rig.duty, lambda: None)
        rig.loop = detection
        rig.open_again = lambda: open_backend(config)[0]
        detection.change(ModelSetup(backend, labels, make_plan(config, labels, True)))
        detection.start()
        stack.callback(detection.join, 10)
        stack.callback(detection.stop)
        return rig, cameras.feeds["a"], listener.events

    with ExitStack() as stack:
        yield start


def test_a_camera_that_is_not_watched_is_not_clear_and_its_objects_do_not_arrive_again(watch, tmp_path):
    detection, feed, events = watch([RIGHT] * 25, zones=ZONES)
    until(lambda: detection.watch.occupancy() == OCCUPIED)
    (tmp_path / "clip.avi").rename(tmp_path / "away.avi")
    until(lambda: feed.fault)
    assert detection.watch.occupancy() == {}
    (tmp_path / "away.avi").rename(tmp_path / "clip.avi")
    assert until(lambda: detection.watch.occupancy()) == OCCUPIED
    detection.duty = 0.0
    assert detection.watch.occupancy() == {}
    detection.loop.stop()
    assert detection.loop.join(10) and detection.loop.error is None
    assert [(event.type, event.fields["reason"]) for event in events] == [
        ("object_appeared", "unwatched"),
        ("zone_entered", "unwatched"),
    ]
    assert events[0].picture.box == pytest.approx((80, 0, 120, 120), abs=2)
    assert events[0].picture.picture.bgr()[0, 0].tolist() == pytest.approx([0, 200, 200], abs=4)


def test_a_still_cameras_frames_are_skipped_and_it_stays_watched(watch):
    detection, feed, events = watch([RIGHT] * 10, zones=ZONES, motion=True, fps=100)
    until(lambda: feed.receiver.counts.skipped > 20)
    looks, skipped = detection.statistics.detected["a"], feed.receiver.counts.skipped
    until(lambda: feed.receiver.counts.skipped > skipped + 100)
    assert (
        detection.statistics.detected["a"] - looks < 10 and detection.watch.occupancy() == OCCUPIED and len(events) == 2
    )
    assert "skipped as still" in next(detection.statistics.summary({"a": feed}))


def test_the_seam_of_a_loop_is_no_crossing(watch):
    frames = [walker_at(x) for x in [55] * 8 + [*range(55, 73, 2)] + [73] * 8]
    _, _, events = watch(frames, lines={"middle": {"points": [[0.5, 1], [0.5, 0]]}})
    until(lambda: len(events) >= 3)
    assert [event.fields.get("direction") for event in events[:3]] == [None, "in", "in"]


@pytest.mark.parametrize("same_model", [True, False])
def test_only_another_model_is_a_jump_and_another_engine_of_the_same_is_not(watch, monkeypatch, same_model):
    detection, _, events = watch([RIGHT] * 500, zones=ZONES, fps=5)
    until(lambda: detection.watch.occupancy() == OCCUPIED)
    jumps = []
    monkeypatch.setattr(Scene, "note_jump", lambda scene: jumps.append(scene))
    backend = detection.open_again()
    if not same_model:
        backend.model_sha256 = "0" * 64
    detection.loop.change(detection.loop.setup._replace(backend=backend))
    until(lambda: detection.loop.changes_applied)
    assert len(jumps) == (0 if same_model else 1) and len(events) == 2


def test_classifiers_outlast_the_detector_and_are_closed_once_when_replaced(watch, tmp_path):
    colour = colour_classifier(tmp_path)
    rig, _, _ = watch([RIGHT] * 50, classifiers={"colour": colour})
    loop = rig.loop
    closed = []

    def opened(tag):
        classifier = open_classifier(rig.config, "colour")
        classifier.backend.close = lambda: closed.append((tag, threading.current_thread().name))
        return classifier

    def attributes():
        return [each["colour"].label for each in rig.last_result.attributes.values()]

    until(lambda: rig.statistics.detected["a"] > 3)  # its crops are asked for, and dropped
    first = opened("first")._replace(labels=("a", "b", "b"))
    loop.change_classifiers({"colour": first})
    until(lambda: attributes() == ["b"])

    setup = loop.setup
    loop.change(None)
    loop.change(setup._replace(backend=rig.open_again()))
    loop.change_classifiers({"colour": first})
    until(lambda: loop.changes_applied)
    crops = loop.classifiers["colour"].crops
    assert crops >= 2
    until(lambda: loop.classifiers["colour"].crops > crops)
    assert not closed

    broken = opened("broken")
    broken.backend.collect = lambda: 1 / 0
    loop.change_classifiers({"colour": broken})
    assert "ZeroDivisionError" in str(until(lambda: loop.classifiers["colour"].failure))
    detected = rig.statistics.detected["a"]
    until(lambda: rig.statistics.detected["a"] > detected + 3)

    loop.change_classifiers({"colour": opened("last")})
    loop.stop()
    assert loop.join(10) and loop.error is None
    assert closed == [("first", "detection"), ("broken", "detection"), ("last", "detection")]
