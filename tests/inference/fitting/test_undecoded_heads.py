"""Models that leave their boxes to edge's decoder are read by the grids of their new size."""

import numpy as np
import pytest

from edge import Detector
from edge.models.graph_builder import GraphBuilder
from tests.family_models import UNIT
from tests.grid_models import SIDE, cell_picture
from tests.planted_models import NANODET, STRIDES
from tests.tiny_models import save

ANCHORS = [[8, 8] * 3, [16, 16] * 3, [32, 32] * 3]
RED = "red"  # in a list of channels, the logit of a cell being red
HALF_A_CELL = [3.0, 3.0]  # the logits of a distribution's first two bins


def feature_map(graph, stride, channels, preprocessing):
    """Adds a map of constant channels, but for RED, which is high only in a red cell of stride 32."""
    color, mean, std = preprocessing
    by_level = np.array([1, -1, -1] if color == "rgb" else [-1, -1, 1]) / 16
    weights = np.zeros((len(channels), 3))
    biases = np.array([-8.0 if value == RED else value for value in channels], float)
    if RED in channels and stride == 32:
        weights[channels.index(RED)] = by_level * std
        biases[channels.index(RED)] += (by_level * mean).sum()
    means = graph.op("AveragePool", "images", kernel_shape=[stride] * 2, strides=[stride] * 2)
    return graph.op("Conv", graph.op("LeakyRelu", means, alpha=1.0), weights[..., None, None], biases)


def finish(graph, tensors):
    shapes = {graph.op("Identity", tensor, name=f"out{number}"): None for number, tensor in enumerate(tensors)}
    return graph.model({"images": [1, 3, SIDE, SIDE]}, shapes)


def as_rows(graph, maps, columns):
    return graph.op("Reshape", graph.op("Transpose", maps, perm=[0, 2, 3, 1]), [1, -1, columns])


def yolov5():
    graph = GraphBuilder()
    tensors = []
    for stride in STRIDES:
        maps = feature_map(graph, stride, [0, 0, 0, 0, RED, 9] + [0, 0, 0, 0, -9, 9] * 2, UNIT)
        by_anchor = graph.op("Reshape", maps, [1, 3, 6, SIDE // stride, SIDE // stride])
        tensors.append(graph.op("Transpose", by_anchor, perm=[0, 1, 3, 4, 2]))
    return finish(graph, tensors)


def yolov8_pose():
    graph = GraphBuilder()
    channels = (HALF_A_CELL + [-20] * 14) * 4 + [RED] + [0.25, 0.25, 0] * 5
    return finish(graph, [feature_map(graph, stride, channels, UNIT) for stride in STRIDES])


def nanodet():
    graph = GraphBuilder()
    tensors = []
    for stride in STRIDES:
        tensors.append(as_rows(graph, graph.op("Sigmoid", feature_map(graph, stride, [RED], NANODET)), 1))
        tensors.append(as_rows(graph, feature_map(graph, stride, (HALF_A_CELL + [-20] * 6) * 4, NANODET), 32))
    return finish(graph, tensors)


def scrfd():
    graph = GraphBuilder()
    preprocessing = ("rgb", 127.5, 128)
    tensors = []
    for stride in STRIDES:
        tensors.append(as_rows(graph, graph.op("Sigmoid", feature_map(graph, stride, [-9, RED], preprocessing)), 1))
        tensors.append(as_rows(graph, feature_map(graph, stride, [0, 0, 1, 1] * 2, preprocessing), 4))
    return finish(graph, tensors)


@pytest.mark.parametrize("width, height", [(128, 96), (192, 64)])
@pytest.mark.parametrize("make", [yolov5, yolov8_pose, nanodet, scrfd])
def test_a_resized_model_finds_the_last_cell_where_it_is(make, width, height, tmp_path):
    path = save(make(), tmp_path / "model.onnx")
    anchors = ANCHORS if make is yolov5 else None
    detector = Detector(path, backend="cpu", cache=tmp_path, anchors=anchors, input_size=f"{width}x{height}")
    found = detector(cell_picture(width, height, 32, red=(width // 32 - 1, height // 32 - 1)))
    assert found.boxes.round().tolist() == [[width - 32, height - 32, width, height]]
