"""What the answers for an object's crops add up to, and where that shows."""

import json

from edge.outputs.records import FrameRecordEncoder
from tests.scene.attributes.rig import classifying, worker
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
