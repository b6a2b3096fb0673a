"""A model of a few layers for each family. All report the quarters of a picture that are pure blue, green or red.

Preprocessing and coding are written out here a second time, so a mistake in either shows as a wrong box or score.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge.models.graph_builder import GraphBuilder
from tests.tiny_models import SPOT_LABELS

WIDTH, HEIGHT = 128, 64
BOXES = np.array([[x, y, x + 64, y + 32] for y in (0, 32) for x in (0, 64)], float)  # the quarters, by their corners
CENTRED = np.hstack([BOXES[:, :2] + (32, 16), BOXES[:, 2:] - BOXES[:, :2]])
WHOLE = np.array([WIDTH, HEIGHT] * 2)
BIAS = np.array([0, -0.3, -0.6, -0.9])  # so that the quarters' scores differ
SCORES = 1 / (1 + np.exp(-2.2 - BIAS))  # of a quarter that has a colour
POINTS = np.array([[8, 4], [56, 4], [32, 16], [8, 28], [56, 28]])  # from a box's corner
CELLS = 16 * 8 + 8 * 4 + 4 * 2
SPOT = 1e6  # in a table, SPOT + 4 * colour + quarter stands for that spot's score
SPOTS = SPOT + np.arange(12).reshape(3, 4).T  # a row for each quarter, and a column for each colour

# Kinds of preprocessing: the order of the colours, the mean and the standard deviation.
RAW = ("bgr", 0, 1)
UNIT = ("rgb", 0, 255)
IMAGENET = ("rgb", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))


class Spots:
    """Builds a model that scores each colour in each quarter, and puts those scores into tables of constants."""

    def __init__(self, preprocessing, batch=1, nhwc=False, open_size=False):
        self.graph = GraphBuilder()
        self._outputs = {}
        self._batch = batch
        color, mean, std = preprocessing
        sides = ["height", "width"] if open_size else [HEIGHT, WIDTH]
        self._input = [batch, *sides, 3] if nhwc else [batch, 3, *sides]
        op = self.graph.op
        planes = op("Transpose", "images", perm=[0, 3, 1, 2]) if nhwc else "images"
        quarters = op("AveragePool", planes, kernel_shape=[32, 64], strides=[32, 64])
        flat = op("Reshape", quarters, [batch if isinstance(batch, int) else -1, 12])
        gain, offset = (np.repeat(np.broadcast_to(value, 3), 4)[None] for value in (std, mean))
        self.logits = op("Add", op("Mul", flat, gain / 25), (offset - 200) / 25 + np.tile(BIAS, 3))
        by_channel = np.arange(12).reshape(3, 4)
        self._order = (by_channel if color == "bgr" else by_channel[::-1]).ravel()

    def with_operators(self, *operators):
        """Passes the logits through these operators, by which a family is known, in a way that changes nothing."""
        op = self.graph.op
        for operator in operators:
            if operator == "TopK":
                result = op("TopK", self.logits, [1])
                self.graph._nodes[-1].output.append("best")
            elif operator == "MaxPool":
                pooled = op("MaxPool", op("Reshape", self.logits, [-1, 1, 3, 4]), kernel_shape=[3, 4])
                result = op("Reshape", pooled, [-1, 1])
            else:
                result = op(operator, self.logits)
            self.logits = op("Add", self.logits, op("Mul", result, 0.0))
        return self

    def table(self, name, values, logits=False, softmax_axis=None):
        """Adds an output that holds `values` for each frame, with each SPOT replaced by its score or its logit."""
        op = self.graph.op
        values = np.asarray(values, float)
        is_spot = values >= SPOT
        places = self._order[np.where(is_spot, values - SPOT, 0).astype(int)]
        gathered = op("Gather", self.logits if logits else op("Sigmoid", self.logits), places, axis=1)
        spots = op("Mul", gathered, is_spot[None].astype(float))
        constants = np.where(is_spot, 0, values)[None]
        if softmax_axis is None:
            op("Add", spots, constants, name=name)
        else:
            op("Softmax", op("Add", spots, constants), name=name, axis=softmax_axis)
        self._outputs[name] = [self._batch, *values.shape]
        return self

    def model(self, **metadata):
        model = self.graph.model({"images": self._input}, self._outputs)
        helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
        return model


def dense_table(columns, rows=CELLS):
    """Returns decoded boxes all over the picture, the last four of which are the quarters."""
    table = np.zeros((rows, columns))
    table[:, 0] = np.arange(rows) % 16 * 8 + 4
    table[:, 1] = np.arange(rows) // 16 % 8 * 8 + 4
    table[:, 2:4] = 3
    table[-4:, :4] = CENTRED
    return table


def _on_the_coarsest_grid():
    """Returns the quarters as offsets from the first four cells of stride 32, and those cells."""
    cells = np.array([[x, 0] for x in range(4)])
    return np.hstack([CENTRED[:, :2] / 32 - cells, np.log(CENTRED[:, 2:] / 32)]), cells


def yolox(classes=3, **input_options):
    table = np.zeros((CELLS, 5 + classes))
    table[-8:-4] = np.column_stack([_on_the_coarsest_grid()[0], np.ones(4), SPOTS[:, -classes:]])
    return Spots(RAW, **input_options).table("output", table).model()


def yolov5(classes=3, **input_options):
    table = dense_table(5 + classes, 3 * CELLS)
    table[-4:, 4:] = np.column_stack([np.ones(4), SPOTS[:, -classes:]])
    return Spots(UNIT, **input_options).table("output0", table).model()


def yolov8(metadata=(), **input_options):
    table = dense_table(7)
    table[-4:, 4:] = SPOTS
    return Spots(UNIT, **input_options).table("output0", table.T).model(**dict(metadata))


def pose(metadata=(), **input_options):
    table = dense_table(22)
    table[:, 7:] = np.tile([40, 40, 0.5], 5)
    points = np.concatenate([BOXES[:, None, :2] + POINTS, np.full((4, 5, 1), 0.75)], axis=2)
    table[-4:, 4:] = np.hstack([SPOTS, points.reshape(4, 15)])
    return Spots(UNIT, **input_options).table("output0", table.T).model(**dict(metadata))


def _box_list():
    return np.column_stack([np.repeat(BOXES, 3, axis=0), SPOTS.ravel(), np.tile(range(3), 4)])


def end2end(**input_options):
    return Spots(UNIT, **input_options).table("output0", _box_list()).model()


def efficient_nms(**input_options):
    """The plugin's outputs, without the plugin."""
    spots = Spots(UNIT, **input_options)
    table = _box_list()
    spots.table("num_dets", [12]).table("det_boxes", table[:, :4])
    return spots.table("det_scores", table[:, 4]).table("det_classes", table[:, 5]).model()


def efficient_nms_plugin(shift=0, **input_options):
    """With `shift`, each box has a double that far to its right."""
    boxes, scores = BOXES, SPOTS
    if shift:
        boxes = np.vstack([BOXES, BOXES + (shift, 0, shift, 0)])
        scores = np.vstack([SPOTS, SPOTS])
    model = Spots(UNIT, **input_options).table("boxes", boxes).table("scores", scores).model()
    batch = input_options.get("batch", 1)
    outputs = {
        "num_dets": (onnx.TensorProto.INT32, [1]),
        "det_boxes": (onnx.TensorProto.FLOAT, [4, 4]),
        "det_scores": (onnx.TensorProto.FLOAT, [4]),
        "det_classes": (onnx.TensorProto.INT32, [4]),
    }
    options = {"background_class": -1, "box_coding": 0, "score_activation": 0, "plugin_version": "1"}
    options.update(max_output_boxes=4, score_threshold=0.25, iou_threshold=0.45, domain="TRT")
    model.graph.node.append(helper.make_node("EfficientNMS_TRT", ["boxes", "scores"], list(outputs), **options))
    model.opset_import.append(helper.make_opsetid("TRT", 1))
    del model.graph.output[:]
    for name, (dtype, shape) in outputs.items():
        model.graph.output.append(helper.make_tensor_value_info(name, dtype, [batch, *shape]))
    return model


def ssd(**input_options):
    spots = Spots(("rgb", 127, 128), **input_options).table("boxes", BOXES / WHOLE)
    return spots.table("scores", np.column_stack([np.zeros(4), SPOTS]), logits=True, softmax_axis=2).model()


def detr(nothing=0, **input_options):
    spots = Spots(IMAGENET, **input_options).table("logits", np.column_stack([SPOTS, np.full(4, nothing)]), logits=True)
    return spots.table("pred_boxes", CENTRED / WHOLE).model()


def yunet(**input_options):
    """Returns a model that takes a red quarter for a face."""
    spots = Spots(RAW, **input_options)
    boxes, cells = _on_the_coarsest_grid()
    points = ((BOXES[:, None, :2] + POINTS) / 32 - cells[:, None]).reshape(4, 10)
    for stride in (8, 16, 32):
        for name, rows in {"cls": SPOTS[:, 2:], "obj": SPOTS[:, 2:], "bbox": boxes, "kps": points}.items():
            table = np.zeros((WIDTH * HEIGHT // stride**2, rows.shape[1]))
            table[:4] = rows if stride == 32 else 0
            spots.table(f"{name}_{stride}", table)
    return spots.model()


def classifier(softmax=False, **input_options):
    """Returns a model that names the top left quarter's colour. A fourth class wins where that has none."""
    spots = Spots(IMAGENET, **input_options)
    return spots.table("logits", [*SPOTS[0], 0], logits=True, softmax_axis=1 if softmax else None).model()


def in_half_floats(model):
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
    for value in [*model.graph.input, *model.graph.output]:
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    return model


MAKERS = {
    make.__name__: make for make in (yolox, yolov5, yolov8, pose, end2end, efficient_nms, ssd, detr, yunet, classifier)
}


def assert_right(found, scale=2, only_red=False, **quarters):
    """Checks the detections in a spot_picture with these quarters, whose size is `scale` times the input's."""
    names = ["top_left", "top_right", "bottom_left", "bottom_right"]
    rows = [row for row, name in enumerate(names) if name in quarters and (quarters[name] == "red" or not only_red)]
    assert found.class_ids.tolist() == [0 if only_red else SPOT_LABELS.index(quarters[names[row]]) for row in rows]
    np.testing.assert_allclose(found.boxes, BOXES[rows] * scale, atol=0.5)
    np.testing.assert_allclose(found.scores, SCORES[rows], atol=0.01)
    for points in found.extra.values():
        expected = (BOXES[rows, None, :2] + POINTS) * scale
        np.testing.assert_allclose(points.reshape(len(rows), 5, -1)[..., :2], expected, atol=0.5)
