"""Which crops classifiers are asked about, and when."""

import pytest

from edge.core.attributes import Crop
from edge.core.region import Region
from tests.scene.alerts.rig import watching
from tests.scene.attributes.rig import HELMET, ClassifiedCamera, classifying, worker
from tests.scene.simulation import car

PLAIN = {"zones": None, "lines": None}


def crop_times(camera, track=1):
    return [round(time - 1, 1) for time, crop in camera.answered if crop.track == track]


def test_a_crop_is_the_detection_of_an_object_of_the_classifiers_classes():
    camera = classifying("bare", camera=PLAIN)
    assert camera.show(worker(100), car(400, score=0.7)).crops == [Crop("helmet", 1, Region(85, 160, 115, 250))]


def test_without_classifiers_nothing_is_asked():
    camera = watching(classes=["person"])
    result = camera.show(worker(100))
    assert not result.crops and not result.attributes


def test_a_few_crops_are_spread_over_time_and_then_come_rarely():
    camera = classifying("bare")
    camera.hold(9, worker(100))
    assert crop_times(camera) == [0, 0.2, 0.4, pytest.approx(3.5, abs=0.2), pytest.approx(6.6, abs=0.3)]


def test_an_object_that_is_missed_gives_no_crop():
    camera = classifying(None)
    camera.hold(1, worker(100))
    assert camera.result.crops
    assert not camera.show().crops


POOR_VIEWS = {
    "cut by the edge": ({}, [worker(5)]),
    "cut by the region": ({"region": [0.15, 0, 1, 1]}, [worker(100)]),
    "behind a car": ({}, [worker(100), car(100, 270, score=0.7, height=60)]),
    "tiny": ({}, [worker(100, height=24)]),
}


@pytest.mark.parametrize("view", POOR_VIEWS)
def test_poor_views_give_an_answer_once_no_clear_one_has_come(view):
    options, boxes = POOR_VIEWS[view]
    camera = classifying("bare", camera=options)
    camera.hold(1.2, *boxes)
    assert camera.label() is None
    camera.hold(0.5, *boxes)
    assert camera.label() == "bare" and len(camera.answered) <= 5


@pytest.mark.parametrize(
    "other", [car(100, 230, score=0.7), car(100, 270, score=0.7, height=150)], ids=["behind", "around"]
)
def test_a_box_behind_the_object_or_all_around_it_hides_nothing(other):
    camera = classifying("bare")
    camera.hold(0.6, worker(100), other)
    assert camera.label() == "bare"


def test_a_check_waits_for_a_passer_by_to_clear_the_view():
    camera = classifying("bare")
    camera.hold(3, worker(100))
    camera.hold(2, worker(100), car(100, 270, score=0.7, height=90))
    camera.hold(0.2, worker(100))
    assert crop_times(camera) == pytest.approx([0, 0.2, 0.4, 5], abs=0.11)


def test_objects_without_an_answer_go_first():
    camera = classifying("bare")
    camera.hold(1, worker(100))
    camera.answer = None
    camera.hold(3, worker(100))
    assert [crop.track for crop in camera.show(worker(100), worker(200, score=0.7)).crops] == [2, 1]


def test_an_object_that_an_alert_waits_for_goes_before_all_others():
    camera = classifying(None, zone="yard", attributes={"helmet": "bare"})
    camera.hold(1, worker(100), worker(200, score=0.7), worker(450, score=0.6))
    assert [crop.track for crop in camera.result.crops] == [3, 1, 2]


def test_a_crowd_is_answered_with_one_crop_a_frame_even_if_another_classifier_is_not_loaded():
    crowd = [worker(30 + 40 * column, y, height=60) for column in range(15) for y in (120, 250)]
    camera = classifying(None, classifiers={"broken": HELMET})
    camera.hold(1, *crowd)
    assert len(camera.result.crops) == 32
    camera.hold(1, *crowd)
    assert len(camera.result.crops) == 4
    turns = iter(())

    def one_helmet_crop(crop):
        return "bare" if crop.classifier == "helmet" and next(turns, False) else None

    camera.answer = one_helmet_crop
    for _ in range(100):
        turns = iter([True])
        camera.show(*crowd)
    assert len(camera.result.attributes) == 30


@pytest.mark.parametrize("fps", [1, 10])
def test_a_still_scene_is_detected_until_its_object_has_an_answer_and_then_rests(fps):
    camera = classifying(None, fps=fps, camera={"motion": True})
    camera.hold(30, worker(100))
    before = camera.detected_frames
    camera.hold(60, worker(100))
    assert camera.detected_frames - before <= 25  # while the classifier is not loaded

    camera.answer = "bare"
    camera.hold(9, worker(100))
    assert camera.label() == "bare"
    before = camera.detected_frames
    camera.hold(60, worker(100))
    assert camera.detected_frames - before <= 25


def test_a_classifier_that_is_out_of_time_is_asked_as_soon_as_it_has_some_also_in_a_still_scene():
    camera = classifying("bare", camera={"motion": True}, classifiers={"vest": HELMET})
    camera.out_of_time = {"helmet"}
    camera.hold(4, worker(100))
    assert {crop.classifier for _, crop in camera.answered} == {"vest"}
    camera.out_of_time = ()
    camera.hold(0.7, worker(100))
    assert camera.label() == "bare"


def test_a_change_too_small_for_the_motion_gate_is_followed():
    camera = classifying("helmet", camera={"motion": True})
    camera.hold(20, worker(100))
    camera.answer = "bare"
    camera.hold(6.5, worker(100))
    assert camera.label() == "bare"


@pytest.mark.parametrize(
    ("camera", "is_tracked"), [({}, True), ({"classes": ["car"]}, False), ({"tracking": False}, False)]
)
def test_a_classifier_turns_tracking_on_where_it_has_something_to_look_at(camera, is_tracked):
    result = ClassifiedCamera("bare", camera={**PLAIN, **camera}).show(worker(100), car(400))
    assert (bool(result.tracks), bool(result.crops)) == (is_tracked, is_tracked)
