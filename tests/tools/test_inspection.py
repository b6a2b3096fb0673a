"""`edge model inspect` prints a head that can be pasted, and what a head is written from."""

import json

import numpy as np
import pytest
import yaml

from edge import Detector
from edge.config.load import load_keywords
from edge.tools.inspection import as_configuration, inspect_model
from tests import family_models as models
from tests.helpers import edge, write_picture
from tests.tiny_models import AS_IMAGENET, AS_SPOTS, constant_model, save, spot_classifier, spot_picture

PICTURE = spot_picture(256, 128, top_left="green", bottom_left="red", bottom_right="blue")


@pytest.mark.parametrize("name", models.MAKERS)
def test_the_printed_head_of_each_family_gives_the_same_detections(tmp_path, name):
    path = save(models.MAKERS[name](), tmp_path / "model.onnx")
    options = {"preprocess": AS_IMAGENET} if name == "classifier" else {}
    report = inspect_model(load_keywords(path, options))
    pasted = yaml.safe_load(as_configuration(report))["model"]
    by_family = Detector(path, backend="cpu", **options)
    by_head = Detector(path, backend="cpu", **pasted)
    assert by_head._backend.layout.family == "custom"
    assert len(by_family(PICTURE)) > 0
    assert np.array_equal(by_head(PICTURE).rows(), by_family(PICTURE).rows())
    assert by_head.labels == by_family.labels
    assert list(by_head(PICTURE).extra) == list(by_family(PICTURE).extra)


def test_what_is_printed_can_be_saved_as_a_configuration(tmp_path):
    path = save(models.pose(), tmp_path / "pose.onnx")
    picture = write_picture(tmp_path / "a.png", PICTURE)
    shown = edge("model", "inspect", path).out
    (lines,) = [paragraph for paragraph in shown.split("\n\n") if "head:" in paragraph]
    (tmp_path / "edge.yaml").write_text(lines[lines.index("model:") :])
    (expected,) = edge("detect", picture, "--model", path).records
    (found,) = edge("detect", picture, "--model", path, "-c", tmp_path / "edge.yaml").records
    assert len(found["detections"]) == 3 and found["detections"] == expected["detections"]


def test_a_model_that_is_not_recognised_shows_its_real_shapes_and_where_to_go_on(tmp_path):
    model = constant_model((1, 3, 64, 64), odd=np.ones((1, 7, 9, 11)))
    model.graph.output[0].type.tensor_type.shape.dim[2].dim_param = "height"
    shown = edge("model", "inspect", save(model, tmp_path / "odd.onnx"), expect=2).out
    assert "output  odd float32[1, 7, 9, 11]" in shown and "docs/heads.md" in shown


def test_a_classifier_of_unknown_preprocessing_is_described_all_the_same(tmp_path):
    path = save(spot_classifier(), tmp_path / "spots.onnx")
    report = json.loads(edge("model", "inspect", path, "--json", expect=2).out)
    assert (report["family"], report["preprocess"]) == ("classifier", None)
    assert "scores" in report["head"] and "boxes" not in report["head"]
    assert "model.preprocess" in report["problem"]
    assert "preprocess:" not in as_configuration(report)
    assert inspect_model(load_keywords(path, {"preprocess": AS_SPOTS}))["problem"] is None
