"""What the answers for an object's crops add up to, and where that shows."""

import gc
import itertools
import json

import pytest

from edge.outputs.records import FrameRecordEncoder
from edge.scene.attributes.ballot import Ballot, Vote
from edge.scene.attributes.views import ObjectView
from tests.scene.attributes.rig import HELMET, classifying, in_turn, worker
from tests.scene.simulation import car

BARE = {"helmet": {"label": "bare", "score": 0.9}}


def detections_in_record(camera):
    return json.loads(FrameRecordEncoder("run").encode(camera.result))["detections"]


def test_an_attribute_is_absent_until_known_and_then_in_the_detection():
    camera = classifying("bare")
    camera.hold(0.2, worker(100), car(450))
    assert ["attributes" in detection for detection in detections_in_record(camera)] == [False, False]
    camera.hold(0.5, worker(100), car(450))
    assert [detection.get("attributes") for detection in detections_in_record(camera)] == [BARE, None]


def test_all_events_have_the_attribute_also_those_after_the_track_has_ended():
    lines = {"first": {"points": [[0.4, 0.9], [0.4, 0.3]]}, "second": {"points": [[0.7, 0.9], [0.7, 0.3]]}}
    camera = classifying("bare", camera={"lines": lines, "routes": {"way": {"from": "first", "to": "second"}}})
    camera.move(worker, 100, 660, 100)
    camera.hold(3)
    appeared, *later = camera.event_summary("attributes")
    assert appeared == ("object_appeared", None)
    types = ["line_crossed", "zone_entered", "line_crossed", "route_completed", "zone_left", "object_left"]
    assert later == [(event_type, BARE) for event_type in types]
    assert camera.result.attributes == {}


@pytest.mark.parametrize("position", range(8))
def test_one_wrong_answer_never_shows(position):
    camera = classifying(in_turn(*["helmet"] * position, {"bare": 1.0}, "helmet"))
    labels = set()
    for _ in range(250):
        camera.show(worker(100))
        labels.add(camera.label())
    assert len(camera.answered) > 8 and labels == {None, "helmet"}


@pytest.mark.parametrize("after", [1, 2.9, 60])
@pytest.mark.parametrize("height", [90, 70])
def test_the_vote_follows_a_change_within_seconds(after, height):
    camera = classifying("helmet")
    camera.hold(after, worker(100))
    assert camera.label() == "helmet"
    camera.answer = "bare"
    camera.hold(5, worker(100, height=height))
    assert camera.label() == "bare"


def test_clear_views_outvote_those_that_the_edge_cuts():
    camera = classifying(lambda crop: "bare" if crop.region.x1 < 10 else "helmet")
    labels = set()
    for x in range(-8, 120, 3):
        camera.show(worker(x))
        labels.add(camera.label())
    assert sum(crop.region.x1 < 10 for _, crop in camera.answered) >= 3
    assert labels == {None, "helmet"}


def test_two_clear_views_replace_a_label_that_only_poor_ones_gave():
    ballot = Ballot()
    for time in (0.0, 0.2, 0.6, 1.2):
        ballot.add(Vote(time, ObjectView(25, is_clear=False), {"bare": 0.9, "helmet": 0.1}))
    ballot.make_do()
    labels = []
    for time in (2.2, 2.4):
        ballot.add(Vote(time, ObjectView(100, is_clear=True), {"bare": 0.1, "helmet": 0.9}))
        labels.append(ballot.conclusion.label)
    assert labels == ["bare", "helmet"]


def test_a_nearer_view_corrects_a_far_one():
    camera = classifying(lambda crop: "bare" if crop.region.height < 80 else "helmet")
    camera.hold(0.7, worker(100, height=50))
    assert camera.label() == "bare"
    for height in range(50, 150, 5):
        camera.show(worker(100, height=height))
    assert camera.label() == "helmet"


def test_a_classifier_that_never_repeats_itself_is_not_asked_without_end():
    numbers = itertools.count()
    camera = classifying(lambda crop: str(next(numbers)), fps=5)
    camera.hold(60, worker(100))
    assert camera.label() is not None
    assert len(camera.answered) < 35


def test_an_attribute_is_absent_while_it_scores_less_than_min_score():
    camera = classifying({"bare": 0.6, "helmet": 0.4}, classifiers={"helmet": {**HELMET, "min_score": 0.7}})
    camera.hold(2, worker(100))
    assert camera.answered and camera.label() is None
    camera.answer = "bare"
    camera.hold(7, worker(100))
    assert camera.label() == "bare"


@pytest.mark.parametrize(
    ("helmet", "is_kept"),
    [
        (HELMET, True),
        ({**HELMET, "min_score": 0.5, "classes": ["person", "car"]}, True),
        ({**HELMET, "classes": ["car"]}, False),
        ({**HELMET, "source": "https://example.org/other.onnx"}, True),  # until that one has loaded
        (None, False),
    ],
)
def test_an_edit_forgets_only_the_votes_of_a_classifier_that_no_longer_looks_at_the_object(helmet, is_kept):
    camera = classifying("bare", classifiers={"vest": HELMET})
    camera.hold(1, worker(100))
    camera.classifiers["helmet"] = helmet
    camera.edit(camera={"zones": None})
    camera.show(worker(100))
    assert (camera.label(), camera.label(classifier="vest")) == ("bare" if is_kept else None, "bare")


def test_answers_of_a_replaced_model_count_no_more():
    camera = classifying("bare")
    camera.hold(0.5, worker(100))  # the answer that would decide is on its way
    camera.scenes.note_new_classifier("helmet")
    camera.answer = "helmet"
    labels = set()
    for _ in range(10):
        camera.show(worker(100))
        labels.add(camera.label())
    assert labels == {None, "helmet"}


def live_ballots():
    gc.collect()
    return sum(type(kept) is Ballot for kept in gc.get_objects())


def test_nothing_is_kept_of_the_objects_that_have_long_gone():
    ballots_before = live_ballots()
    camera = classifying("bare", fps=5)
    for _ in range(120):
        camera.hold(0.8, worker(100))
        camera.hold(2)
    attributes = camera.scenes["a"].attributes
    assert camera.track_count == 120
    assert attributes.of(120) and not attributes.of(1)
    assert live_ballots() <= ballots_before
