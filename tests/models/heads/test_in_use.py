"""A described model from its file to its records: as the manual has it, in the daemon, and at another size."""

import re

import numpy as np
import pytest

from edge import Detector, UserError
from edge.models.graph_builder import GraphBuilder
from tests import grid_models
from tests.helpers import ROOT, edge, write_picture
from tests.tiny_models import save, spot_model, spot_picture

SPOT_HEAD = {
    "strides": [8, 16, 32],
    "boxes": {"coding": "yolox"},
    "objectness": {"column": 4},
    "scores": {"column": 5},
}
WITHOUT_BLUE = {**SPOT_HEAD, "scores": {"column": 6}}


def face_model():
    """Has the manual's outputs. A white cell of stride 32 is a face of that stride's first anchor."""
    graph = GraphBuilder()
    shapes = {}
    for name, stride in (("326", 8), ("346", 16), ("366", 32)):
        cells = graph.op("AveragePool", "images", kernel_shape=[stride] * 2, strides=[stride] * 2)
        weights = np.zeros((3, 16, 3, 1, 1))
        weights[0, 4] = 6 if stride == 32 else 0
        bias = np.tile([0.0, 0, 0, 0, -9, *[0.25, 0.5] * 5, 9], 3)
        graph.op("Conv", cells, weights.reshape(48, 3, 1, 1), bias, name=name)
        shapes[name] = (1, 48, 320 // stride, 320 // stride)
    return graph.model({"images": (1, 3, 320, 320)}, shapes)


def test_the_manuals_example(tmp_path):
    (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/heads.md").read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "edge.yaml").write_text(example)
    save(face_model(), tmp_path / "faces.onnx")
    pixels = np.zeros((320, 320, 3), np.uint8)
    pixels[128:160, 96:128] = 255
    picture = write_picture(tmp_path / "a.png", pixels)
    command = ("detect", picture, "-c", tmp_path / "edge.yaml")

    (record,) = edge(*command).records
    (face,) = record["detections"]
    assert face["label"] == "face"
    assert face["box"] == pytest.approx([112 - 146 / 2, 144 - 217 / 2, 112 + 146 / 2, 144 + 217 / 2], abs=0.6)
    assert face["extra"]["landmarks"] == pytest.approx([96 + 146 / 4, 128 + 217 / 2] * 5, abs=0.1)

    (tmp_path / "edge.yaml").write_text(example.replace(", coding: sigmoid", ""))
    assert "edge.yaml:14: model.head.objectness: on a blank picture" in edge(*command, expect=2).err


def test_a_family_beside_a_head_gives_only_the_preprocessing(tmp_path):
    path = save(spot_model(), tmp_path / "spots.onnx")
    found = Detector(path, backend="cpu", family="yunet", head=WITHOUT_BLUE)(spot_picture(top_left="red"))
    assert (found.class_ids.tolist(), found.boxes.round().tolist()) == ([1], [[0, 0, 64, 64]])


def test_a_head_without_a_family_needs_the_preprocessing(tmp_path):
    with pytest.raises(UserError, match="(?s)preprocess:.*color.*mean.*std.*resize"):
        Detector(save(spot_model(), tmp_path / "spots.onnx"), backend="cpu", head=WITHOUT_BLUE)


def test_a_head_holds_when_the_model_is_resized(tmp_path):
    path = save(grid_models.yolox(), tmp_path / "model.onnx")
    picture = grid_models.cell_picture(192, 64, 32, red=(4, 1))
    by_family = Detector(path, backend="cpu", input_size="192x64")(picture)
    by_head = Detector(path, backend="cpu", input_size="192x64", family="yolox", head=SPOT_HEAD)(picture)
    assert len(by_head) > 0 and np.array_equal(by_head.rows(), by_family.rows())
