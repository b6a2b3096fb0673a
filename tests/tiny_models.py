"""ONNX models of a few layers, whose right answers can be worked out by hand."""

import cv2
import numpy as np

from edge.models.graph_builder import GraphBuilder

SPOT_LABELS = ["blue", "green", "red"]
SPOT_COLOURS = {"blue": (255, 0, 0), "green": (0, 255, 0), "red": (0, 0, 255)}
# Values of `preprocess` for a classifier, which does not run without one.
AS_IMAGENET = {"color": "rgb", "mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375], "resize": "crop"}
AS_SPOTS = {"color": "bgr", "mean": 0, "std": 255, "resize": "stretch"}


def save(model, path):
    path.write_bytes(model.SerializeToString())
    return path


def spot_model(gain=1.0, best_score=1.0):
    """A 64x64 YOLOX that reports each 32x32 cell that is filled with pure blue, green or red, as that cell's box."""
    graph = GraphBuilder()
    cells = graph.op("AveragePool", "images", kernel_shape=[32, 32], strides=[32, 32])
    cells = graph.op("Transpose", graph.op("Reshape", cells, [1, 3, 4]), perm=[0, 2, 1])
    weights = np.zeros((3, 8))
    weights[:, 5:] = (2 * np.eye(3) - 1) * gain / 32
    row = graph.op("Sigmoid", graph.op("Add", graph.op("MatMul", cells, weights), [0.0, 0, -99, -99, 5, -5, -5, -5]))
    if best_score != 1:
        row = graph.op("Mul", row, [1.0] * 5 + [best_score] * 3)
    graph.op("Concat", np.zeros((1, 80, 8)), row, axis=1, name="output")
    return graph.model({"images": (1, 3, 64, 64)}, {"output": (1, 84, 8)})


def spot_picture(width=128, height=128, **cells):
    """Grey, with cells such as top_left="red"."""
    corners = ["top_left", "top_right", "bottom_left", "bottom_right"]
    grid = np.array([SPOT_COLOURS.get(cells.get(corner), (90, 90, 90)) for corner in corners], np.uint8)
    return cv2.resize(grid.reshape(2, 2, 3), (width, height), interpolation=cv2.INTER_NEAREST)


def spot_classifier(channels=3):
    """A 32x32 classifier of SPOT_LABELS that names a picture's strongest colour, if that is prepared AS_SPOTS.

    With one channel, it takes dark pictures for blue and bright ones for red.
    """
    graph = GraphBuilder()
    means = graph.op("Reshape", graph.op("AveragePool", "images", kernel_shape=[32, 32]), [1, channels])
    if channels == 3:
        logits = graph.op("MatMul", means, np.eye(3) * 6)
    else:
        logits = graph.op("Add", graph.op("MatMul", means, np.array([[-6.0, 0, 6]])), [2.0, 0, -4])
    graph.op("Softmax", logits, axis=1, name="output")
    return graph.model({"images": (1, channels, 32, 32)}, {"output": (1, 3)})


def constant_model(input_shape, operator="Add", **outputs):
    """Gives the same outputs for every picture."""
    graph = GraphBuilder()
    nothing = graph.op("Mul", graph.op("ReduceMean", "images", keepdims=0), 0.0)
    for name, value in outputs.items():
        graph.op(operator, np.asarray(value, np.float32), nothing, name=name)
    return graph.model({"images": input_shape}, {name: np.shape(value) for name, value in outputs.items()})


def yolox_table(side, boxes, classes=2):
    """YOLOX's output for (x1, y1, x2, y2, score, class) in the input's pixels, coded in the first cells."""
    table = np.zeros((1, sum((side // stride) ** 2 for stride in (8, 16, 32)), 5 + classes), np.float32)
    for row, (x1, y1, x2, y2, score, class_id) in enumerate(boxes):
        table[0, row, :5] = (x1 + x2) / 16 - row, (y1 + y2) / 16, np.log((x2 - x1) / 8), np.log((y2 - y1) / 8), 1
        table[0, row, 5 + class_id] = score
    return table
