"""Detectors of a few layers, with the post-processing, further inputs and masks that exporters add to them."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from edge.models.rewrites.appending import GraphEnd
from tests import headed_models
from tests.headed_models import CLASSES, HEIGHT, STRIDES, WIDTH

PROTOTYPES = 32
QUERIES = 6
UNREACHABLE_SCORE = 0.999  # so that a check finds nothing unless it lowers the graph's threshold
_TO_CORNERS = [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]


class Exporter(GraphEnd):
    """Adds to a model whose output is named `output`. A Python number or list becomes a constant."""

    def __init__(self, model):
        super().__init__(model)
        self.model = model

    def op(self, operator, *inputs, **attributes):
        return super().op(operator, *map(_as_array, inputs), **attributes)

    def convolve(self, source, channels, filters, window=1, seed=1):
        weights = np.random.RandomState(seed).normal(0, 1 / window, (filters, channels, window, window))
        return self.op("Conv", source, weights, kernel_shape=[window] * 2, strides=[window] * 2)

    def top_k(self, scores, count):
        values = self.op("TopK", scores, [count], axis=-1)
        self.model.graph.node[-1].output.append(f"{values}/indexes")
        return values, f"{values}/indexes"

    def add_input(self, name, shape, element_type=TensorProto.FLOAT):
        self.model.graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def as_float(self, tensor):
        return self.op("Cast", tensor, to=TensorProto.FLOAT)

    def nms_list(self, boxes, scores, nms_boxes=None, threshold=UNREACHABLE_SCORE, **attributes):
        """Returns rows of a class, a score and a box, for boxes [1, n, 4] and scores [1, n, classes]."""
        by_class = self.op("Transpose", scores, perm=[0, 2, 1])
        threshold = threshold if isinstance(threshold, str) else [threshold]
        kept = self.op("NonMaxSuppression", nms_boxes or boxes, by_class, [10], [0.5], threshold, **attributes)
        kept_boxes = self.op("GatherND", boxes, self.op("Gather", kept, [0, 2], axis=1))
        kept_scores = self.reshape(self.op("GatherND", by_class, kept), -1, 1)
        return self.op("Concat", self.as_float(self.slice(kept, 1, 1, 2)), kept_scores, kept_boxes, axis=1)

    def finish(self, int64=(), **outputs):
        self.set_outputs(outputs, {name: np.int64 if name in int64 else np.float32 for name in outputs})
        return self.model


def _as_array(value):
    if isinstance(value, str):
        return value
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def _yolov8_parts(exporter, table="output"):
    """Returns the centres and sizes [1, cells, 4], and the scores [1, cells, classes]."""
    rows = exporter.op("Transpose", table, perm=[0, 2, 1])
    return exporter.slice(rows, 2, 0, 4), exporter.slice(rows, 2, 4, 4 + CLASSES)


def yolox_with_nms(square_root=False):
    """Decodes the grid, and gives NMS the boxes with y first."""
    exporter = Exporter(headed_models.yolox())
    op = exporter.op
    cells = [(x, y, stride) for stride in STRIDES for y in range(HEIGHT // stride) for x in range(WIDTH // stride)]
    cells = np.array(cells, float)
    centres = op("Mul", op("Add", exporter.slice("output", 2, 0, 2), cells[:, :2]), cells[:, 2:])
    sizes = op("Mul", op("Exp", exporter.slice("output", 2, 2, 4)), cells[:, 2:])
    corners = op("MatMul", op("Concat", centres, sizes, axis=2), _TO_CORNERS)
    scores = op("Mul", exporter.slice("output", 2, 4, 5), exporter.slice("output", 2, 5, 5 + CLASSES))
    if square_root:
        scores = op("Sqrt", scores)
    return exporter.finish(found=exporter.nms_list(corners, scores, op("Gather", corners, [1, 0, 3, 2], axis=2)))


def _best_class_nms(exporter, centres, scores):
    """Filters by score, shifts each box by its class, runs one NMS, and pads the result to 30 rows."""
    op = exporter.op
    corners = exporter.reshape(op("MatMul", centres, _TO_CORNERS), -1, 4)
    best = exporter.reshape(op("ReduceMax", scores, axes=[2]), -1, 1)
    classes = exporter.reshape(exporter.as_float(op("ArgMax", scores, axis=2)), -1, 1)
    is_good = op("Greater", exporter.reshape(best, -1), UNREACHABLE_SCORE)
    rows = op("Gather", op("Concat", corners, best, classes, axis=1), exporter.reshape(op("NonZero", is_good), -1))
    shifted = op("Add", exporter.slice(rows, 1, 0, 4), op("Mul", exporter.slice(rows, 1, 5, 6), 640.0))
    nms_scores = exporter.reshape(exporter.slice(rows, 1, 4, 5), 1, 1, -1)
    kept = op("NonMaxSuppression", exporter.reshape(shifted, 1, -1, 4), nms_scores, [12], [0.5])
    found = op("Gather", rows, op("Gather", kept, 2, axis=1))
    return exporter.reshape(exporter.slice(op("Concat", found, np.zeros((30, 6)), axis=0), 0, 0, 30), 1, 30, 6)


def yolov8_with_nms():
    exporter = Exporter(headed_models.yolov8())
    return exporter.finish(output0=_best_class_nms(exporter, *_yolov8_parts(exporter)))


def yolov5_with_nms():
    exporter = Exporter(headed_models.yolov5())
    scores = exporter.op("Mul", exporter.slice("output", 2, 4, 5), exporter.slice("output", 2, 5, 5 + CLASSES))
    return exporter.finish(found=_best_class_nms(exporter, exporter.slice("output", 2, 0, 4), scores))


def unknown_with_nms(form="corners", further_input=None):
    """Gives the boxes of `headed_models.yolov8`, at half its scores, so that no family's table lies before the NMS."""
    exporter = Exporter(headed_models.yolov8())
    op = exporter.op
    centres, scores = _yolov8_parts(exporter)
    scores = op("Mul", scores, 0.5)
    corners = op("MatMul", centres, _TO_CORNERS)
    options = {}
    if further_input == "scale_factor":
        factors = op("Gather", exporter.add_input("scale_factor", [1, 2]), [1, 0, 1, 0], axis=1)
        corners = op("Div", corners, factors)
    elif further_input:
        options["threshold"] = exporter.add_input(further_input, [1])
    if form == "centres":
        return exporter.finish(found=exporter.nms_list(centres, scores, center_point_box=1))
    if form == "y first, in fractions":
        corners = op("Div", op("Gather", corners, [1, 0, 3, 2], axis=2), np.array([HEIGHT, WIDTH] * 2, float))
    if form == "moved after the NMS":
        return exporter.finish(found=op("Add", exporter.nms_list(corners, scores), [0.0, 0, 5, 5, 5, 5]))
    return exporter.finish(found=exporter.nms_list(corners, scores, **options))


def priors_with_nms(background, y_first=False, sure_of_one=False):
    """An SSD with a prior for each 8x8 cell. Its softmax has the background in the `first` or the `last` column."""
    exporter = Exporter(headed_models.yolov8())
    op = exporter.op

    def rows(filters, seed):
        maps = exporter.convolve("images", 3, filters, window=8, seed=seed)
        return op("Transpose", exporter.reshape(maps, 1, filters, -1), perm=[0, 2, 1])

    cells = np.array([(x, y, x + 1, y + 1) for y in range(HEIGHT // 8) for x in range(WIDTH // 8)], float)
    order = [1, 0, 3, 2] if y_first else [0, 1, 2, 3]
    boxes = op("Add", op("Mul", op("Tanh", rows(4, seed=1)), 0.01), (cells * 8 / ([WIDTH, HEIGHT] * 2))[:, order])
    is_first = background == "first"
    bias = np.zeros((len(cells), 1 + CLASSES))
    bias[:, 0 if is_first else -1] = 2
    if sure_of_one:
        bias[5, 1] = 12
    scores = op("Softmax", op("Add", op("Tanh", rows(1 + CLASSES, seed=2)), bias), axis=2)
    return exporter.finish(found=exporter.nms_list(boxes, exporter.slice(scores, 2, is_first, CLASSES + is_first)))


def two_stages():
    exporter = Exporter(headed_models.yolov8())
    proposals = exporter.nms_list(*_yolov8_parts(exporter))
    return exporter.finish(found=exporter.op("MatMul", proposals, np.ones((6, 6))))


def detr_with_sizes(name="orig_target_sizes", height_first=False):
    """Takes the picture's size as int64, and lists its best pairs of a query and a class. See `detr_queries`."""
    exporter = Exporter(headed_models.yolov8())
    op = exporter.op
    centres, scores = _queries(exporter)
    size = exporter.add_input(name, ["n", 2], TensorProto.INT64)
    scale = exporter.as_float(op("Gather", size, [1, 0, 1, 0] if height_first else [0, 1, 0, 1], axis=1))
    corners = op("Mul", op("MatMul", centres, _TO_CORNERS), exporter.reshape(scale, -1, 1, 4))
    boxes, best, labels = _best_pairs(exporter, corners, scores, 2 * QUERIES)
    return exporter.finish(labels=labels, boxes=boxes, scores=best, int64=["labels"])


def detr_queries():
    """Gives what `detr_with_sizes` chooses from: corners in pixels, and scores."""
    exporter = Exporter(headed_models.yolov8())
    centres, scores = _queries(exporter)
    corners = exporter.op("Mul", exporter.op("MatMul", centres, _TO_CORNERS), np.array([WIDTH, HEIGHT] * 2, float))
    return exporter.finish(boxes=corners, scores=scores)


def _queries(exporter):
    maps = exporter.op("Sigmoid", exporter.convolve("images", 3, 4 + CLASSES, window=32))
    rows = exporter.op("Transpose", exporter.reshape(maps, 0, 4 + CLASSES, QUERIES), perm=[0, 2, 1])
    centres = exporter.op("Mul", exporter.slice(rows, 2, 0, 4), [1, 1, 0.3, 0.3])
    return centres, exporter.slice(rows, 2, 4, 4 + CLASSES)


def _best_pairs(exporter, corners, scores, count):
    op = exporter.op
    best, indexes = exporter.top_k(op("Flatten", scores), count)
    rows = op("Tile", exporter.reshape(op("Div", indexes, CLASSES), 0, count, 1), [1, 1, 4])
    return op("GatherElements", corners, rows, axis=1), best, op("Mod", indexes, CLASSES)


def yolov10():
    exporter = Exporter(headed_models.yolov8())
    centres, scores = _yolov8_parts(exporter)
    boxes, best, labels = _best_pairs(exporter, exporter.op("MatMul", centres, _TO_CORNERS), scores, 20)
    columns = [exporter.reshape(column, 1, 20, 1) for column in (best, exporter.as_float(labels))]
    return exporter.finish(output0=exporter.op("Concat", boxes, *columns, axis=2))


def yolov8_with_input(name, shape, element_type=TensorProto.FLOAT):
    """Multiplies its scores by the mean of a further input."""
    exporter = Exporter(headed_models.yolov8())
    gain = exporter.op("ReduceMean", exporter.as_float(exporter.add_input(name, shape, element_type)), keepdims=0)
    scores = exporter.op("Mul", exporter.slice("output", 1, 4, 4 + CLASSES), gain)
    return exporter.finish(output0=exporter.op("Concat", exporter.slice("output", 1, 0, 4), scores, axis=1))


def _coefficients(exporter):
    """Returns [1, 32, cells]."""
    maps = [exporter.convolve("images", 3, PROTOTYPES, stride) for stride in STRIDES]
    return exporter.op("Concat", *(exporter.reshape(each, 1, PROTOTYPES, -1) for each in maps), axis=2)


def yolov8_with_masks(nms=False):
    exporter = Exporter(headed_models.yolov8())
    table = exporter.op("Concat", "output", _coefficients(exporter), axis=1)
    if nms:
        table = _best_class_nms(exporter, *_yolov8_parts(exporter, table))
    model = exporter.finish(output0=table, output1=exporter.convolve("images", 3, PROTOTYPES, 4))
    helper.set_model_props(model, {"task": "segment"})
    return model


def yolov5_with_masks():
    """Has no metadata, and its coefficients cannot be told apart in the graph."""
    exporter = Exporter(headed_models.yolov5())
    table = exporter.op("MatMul", "output", np.hstack([np.eye(5 + CLASSES), np.ones((5 + CLASSES, PROTOTYPES))]))
    return exporter.finish(output0=table, output1=exporter.convolve("images", 3, PROTOTYPES, 4))


def without_batch_axis(frames_interleaved=False):
    """A YOLOv5 whose output is [rows, columns]. In a batch, the rows of its frames follow each other, or alternate."""
    exporter = Exporter(headed_models.yolov5())
    table = exporter.op("Transpose", "output", perm=[1, 0, 2]) if frames_interleaved else "output"
    return exporter.finish(rows=exporter.reshape(table, -1, 5 + CLASSES))


def declared_as(model, shape):
    (output,) = model.graph.output
    output.CopyFrom(helper.make_tensor_value_info(output.name, TensorProto.FLOAT, shape))
    return model


def grey_yolov5():
    model = headed_models.yolov5()
    (weights,) = (tensor for tensor in model.graph.initializer if tensor.name == model.graph.node[0].input[1])
    weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights).sum(axis=1, keepdims=True), weights.name))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 1
    return model
