"""Classifiers in `edge replay`."""

import json
import re

import pytest

from tests.classifier_rig import colour_classifier, fails_on_green
from tests.helpers import edge, write_video
from tests.tiny_models import SPOT_LABELS, spot_picture


@pytest.fixture
def replay(spot_model, tmp_path):
    video = write_video(tmp_path / "spots.avi", [spot_picture(top_left="red", bottom_right="green")] * 50)

    def replay(expect=0, alerts=None, **changes):
        settings = {
            "model": {"source": str(spot_model), "labels": ["b", "g", "r"], "backend": "cpu"},
            "classifiers": {"colour": {**colour_classifier(tmp_path), **changes}},
            "alerts": alerts,
        }
        (tmp_path / "edge.yaml").write_text(json.dumps(settings))
        return edge("replay", video, "-c", tmp_path / "edge.yaml", "--frames", expect=expect)

    return replay


def test_each_object_gets_its_attribute_from_a_few_crops_and_every_run_gives_the_same(replay):
    done = replay()
    last = done.records[-1]["detections"]
    assert {each["label"]: each["attributes"]["colour"]["label"] for each in last} == {"r": "red", "g": "green"}
    crops = 50 * float(re.search(r"([\d.]+) crops per frame", done.err).group(1))
    assert 2 * 2 <= crops <= 2 * 8
    assert replay().out == done.out


def test_a_classifier_that_cannot_be_opened_is_an_error(replay):
    done = replay(expect=2, labels=SPOT_LABELS[:2])
    assert "classifiers.colour.labels has 2 names" in done.err and not done.out


def test_a_classifier_that_fails_on_a_crop_is_an_error(replay, tmp_path):
    assert "classifiers.colour: it gave NaN" in replay(expect=1, source=fails_on_green(tmp_path)).err


def test_an_alert_for_a_label_that_the_classifier_lacks_is_an_error(replay):
    done = replay(expect=2, labels=None, alerts={"odd": {"attributes": {"colour": "pink"}}})
    assert "alerts.odd.attributes.colour" in done.err


def test_an_alert_that_waits_at_the_end_is_decided_by_the_votes_so_far(replay, tmp_path):
    before = [spot_picture(bottom_right="green")] * 50
    time_for_two_votes = [spot_picture(top_left="red", bottom_right="green")] * 9
    write_video(tmp_path / "spots.avi", before + time_for_two_votes)
    done = replay(alerts={"warm": {"attributes": {"colour": "red"}}})
    alert = json.loads(done.out.splitlines()[-1])
    last_frame = done.records[-1]
    assert (alert["type"], alert["label"]) == ("alert", "r")
    assert not any("attributes" in found for found in last_frame["detections"] if found["label"] == "r")
