"""Scenes with models that give more than boxes, or less."""

import io
import json

import numpy as np
import pytest

from edge.config.load import load, override
from edge.core.errors import UserError
from edge.tools.replay.run import replay_video
from tests import tiny_models
from tests.helpers import write_video
from tests.scene.simulation import DOOR, YARD

LEFT_HALF = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]


@pytest.fixture
def replay(tmp_path):
    """Returns the records of a second in which the model always gives `output`."""

    def run(family, output, camera, metadata=(), annotate=None):
        model = tiny_models.constant_model((1, 3, 64, 64), output=output)
        for key, value in metadata:
            model.metadata_props.add(key=key, value=value)
        model = {"source": tiny_models.save(model, tmp_path / "model.onnx"), "family": family, "backend": "cpu"}
        if family == "classifier":
            model["preprocess"] = tiny_models.AS_IMAGENET
        config = load(None, [override("test", {"cameras": {"a": {"source": "0", **camera}}, "model": model})])
        video = write_video(tmp_path / "clip.avi", [tiny_models.spot_picture()] * 5, fps=5)
        out = io.BytesIO()
        replay_video(config, [str(video)], None, out, True, annotate)
        return [json.loads(line) for line in out.getvalue().decode().splitlines()]

    return run


def test_a_classifier_has_no_boxes_and_no_events_and_masks_do_not_silence_it(replay, tmp_path):
    camera = {"ignore": [[[0, 0.5], [1, 0.5], [1, 1], [0, 1]]], "limits": {"2": {"min_score": 0.4}}}
    records = replay("classifier", [[0.05, 0.6, 0.35]], camera, annotate=tmp_path / "annotated.avi")
    assert [record["detections"] for record in records] == [
        [{"label": "1", "class_id": 1, "score": 0.6, "box": None}]
    ] * 5
    for figures in ({"zones": YARD}, {"lines": DOOR}):
        with pytest.raises(UserError, match="the model is a classifier"):
            replay("classifier", [[0.05, 0.6, 0.35]], figures)


def test_keypoints_stay_with_their_boxes_when_others_are_filtered_out(replay):
    masked = [2, 2, 20, 40, 0.9, 0, 1, 2]
    kept = [40, 2, 60, 40, 0.8, 0, 45, 9]
    weak = [40, 45, 60, 60, 0.2, 0, 3, 4]
    records = replay("end2end", [[masked, kept, weak]], {"ignore": [LEFT_HALF]}, [("kpt_shape", "[1, 2]")])
    found = [(item["box"], item["extra"], item["track"]) for item in records[-1]["detections"]]
    assert found == [([80, 4, 120, 80], {"keypoints": [90, 18]}, 1)]


def test_a_model_that_does_not_tell_its_classes_has_zones_by_number(replay):
    output = np.array([[[40, 2, 60, 40, 0.8, 731], [40, 45, 60, 60, 0.7, 2]]])
    records = replay("end2end", output, {"zones": {"yard": {**YARD["yard"], "classes": 731}}})
    assert [(record["label"], record["track"]) for record in records if "zone" in record] == [("731", 1)]
