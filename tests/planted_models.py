"""A model of a few layers for each undecoded head and each DETR. They report quarters, as those of family_models do.

Each coding is inverted here by hand, to plant the quarters' boxes on the grid of stride 32.
"""

from typing import Any, Callable, Mapping, NamedTuple

import numpy as np

from tests.family_models import BOXES, CENTRED, HEIGHT, IMAGENET, POINTS, SPOTS, UNIT, WHOLE, WIDTH, Spots, dense_table

STRIDES = (8, 16, 32)
ANCHORS = [[10, 13, 16, 30, 33, 23], [20, 41, 42, 25, 39, 19], [48, 40, 56, 20, 90, 26]]
PRIORS = [[16, 16, 32, 32], [24, 24, 48, 48], [40, 40, 96, 96]]
NANODET = ("bgr", (103.53, 116.28, 123.675), (57.375, 57.12, 58.395))
NOTHING = -10.0  # the logit of a score where there is no object
CERTAIN = 12.0

CELLS = np.array([[0, 0], [2, 0], [0, 1], [2, 1]])  # the x and y of the cell that reports each quarter
CENTRES = CENTRED[:, :2] / 32 - CELLS  # in cells, from the cell's corner
SIZES = CENTRED[:, 2:]
CORNER_POINTS = (BOXES[:, None, :2] + POINTS) / 32 - CELLS[:, None]  # each quarter's five points, likewise
RED = SPOTS[:, 2:]


def logit(share):
    return np.log(share / (1 - share))


def planted(background, rows, anchors=1, strides=STRIDES):
    """Returns [anchors, down, across, columns] for each stride. The quarters take turns with the anchors."""
    maps = {}
    for stride in strides:
        grid = (anchors, -(-HEIGHT // stride), -(-WIDTH // stride), 1)
        maps[stride] = np.tile(np.asarray(background, float), grid)
    for quarter, (x, y) in enumerate(CELLS):
        maps[32][quarter % anchors, y, x] = rows[quarter]
    return maps


def anchor_of_each_quarter(anchors):
    sizes = np.reshape(anchors[2], (-1, 2))
    return sizes[np.arange(4) % len(sizes)]


def rows_of(maps):
    return maps.reshape(-1, maps.shape[-1])


def by_cell(maps):
    """Puts the anchors of a cell beside each other."""
    return maps.transpose(1, 2, 0, 3)


def channels_first(maps):
    return maps.transpose(0, 3, 1, 2).reshape(-1, *maps.shape[1:3])


# Each turns the maps of all strides into outputs. The coarsest comes first where the order must not matter.
LAYOUTS = {
    "five axes": lambda maps: list(maps)[::-1],
    "four axes": lambda maps: [grid.reshape(len(grid), -1, grid.shape[-1]) for grid in maps],
    "rows": lambda maps: [rows_of(grid) for grid in maps],
    "rows by cell": lambda maps: [rows_of(by_cell(grid)) for grid in maps],
    "table": lambda maps: [np.vstack([rows_of(grid) for grid in maps])],
    "table by cell": lambda maps: [np.vstack([rows_of(by_cell(grid)) for grid in maps])],
    "transposed table": lambda maps: [np.vstack([rows_of(grid) for grid in maps]).T],
    "channels first": lambda maps: [channels_first(grid) for grid in maps],
    "channels last": lambda maps: [by_cell(grid).reshape(*grid.shape[1:3], -1) for grid in maps],
}


def add_outputs(spots, name, maps, layout, **table_options):
    for number, values in enumerate(LAYOUTS[layout](maps.values())):
        spots.table(f"{name}{number}", values, **table_options)
    return spots


def _anchored_boxes():
    """Returns the quarters as YOLOv5 gives them after its sigmoid."""
    return np.hstack([(CENTRES + 0.5) / 2, np.sqrt(SIZES / anchor_of_each_quarter(ANCHORS)) / 2])


def _with_a_shape_for_each_anchor(maps, shapes):
    """Gives the empty cells of each anchor a box of its own, by which a real model's order of rows shows."""
    for stride in STRIDES[:2]:
        maps[stride][..., :4] = np.reshape(shapes, (3, 1, 1, 1))
    return maps


def raw_yolov5(layout="five axes", sigmoid=False, **input_options):
    if sigmoid:
        maps = planted([0.5] * 4 + [0] * 4, np.column_stack([_anchored_boxes(), np.ones(4), SPOTS]), anchors=3)
    else:
        rows = np.column_stack([logit(_anchored_boxes()), np.full(4, CERTAIN), SPOTS])
        maps = planted([0] * 4 + [NOTHING] * 4, rows, anchors=3)
    maps = _with_a_shape_for_each_anchor(maps, [0.2, 0.5, 0.8])
    return add_outputs(Spots(UNIT, **input_options), "out", maps, layout, logits=not sigmoid).model()


def darknet(**input_options):
    boxes = np.hstack([logit(np.minimum(CENTRES, 0.9999)), np.log(SIZES / anchor_of_each_quarter(ANCHORS))])
    maps = planted([0] * 4 + [NOTHING] * 4, np.column_stack([boxes, np.full(4, CERTAIN), SPOTS]), anchors=3)
    return add_outputs(Spots(UNIT, **input_options), "out", maps, "channels first", logits=True).model()


def raw_yolov5_face(layout="five axes", **input_options):
    points = CORNER_POINTS * 32 / anchor_of_each_quarter(ANCHORS)[:, None]
    rows = np.column_stack([logit(_anchored_boxes()), RED, points.reshape(4, 10), np.full(4, CERTAIN)])
    maps = planted([0] * 4 + [NOTHING] + [0.3] * 10 + [4], rows, anchors=3)
    return add_outputs(Spots(UNIT, **input_options), "out", maps, layout, logits=True).model()


def _decoded_with_points(points_first, columns_each, count, **input_options):
    table = dense_table(4, rows=3 * 168)
    points = np.full((len(table), count, columns_each), 0.75)
    points[..., :2] = table[:, None, :2]
    points[-4:, :, :2] = (BOXES[:, None, :2] + POINTS)[:, :count]
    points = points.reshape(len(table), -1)
    objectness = np.zeros((len(table), 1))
    objectness[-4:] = 1
    scores = np.zeros((len(table), 3))
    scores[-4:] = SPOTS
    further_columns = [points, scores] if points_first else [scores, points]
    return Spots(UNIT, **input_options).table("output", np.hstack([table, objectness, *further_columns])).model()


def yolov5_face(count=5, **input_options):
    return _decoded_with_points(points_first=True, columns_each=2, count=count, **input_options)


def yolov7_pose(**input_options):
    return _decoded_with_points(points_first=False, columns_each=3, count=5, **input_options)


def _distances(cell_offset):
    return np.hstack([CELLS + cell_offset - BOXES[:, :2] / 32, BOXES[:, 2:] / 32 - CELLS - cell_offset])


def _distributions(cell_offset, bins):
    """Returns the logits of an empty cell, and of the quarters. Two neighbouring bins share each distance."""
    shares = np.maximum(1 - abs(_distances(cell_offset)[..., None] - np.arange(bins)), 1e-6)
    return np.tile(2.0 - np.arange(bins), 4), np.log(shares).reshape(4, -1)


def raw_yolov8(layout="channels first", points=False, metadata=(), **input_options):
    background, boxes = _distributions(0.5, bins=16)
    background = [*background, *[NOTHING] * 3]
    rows = np.hstack([boxes, SPOTS])
    if points:
        background += [0.2, 0.2, -4] * 5
        rows = np.hstack([rows, np.dstack([CORNER_POINTS / 2, np.full((4, 5), logit(0.75))]).reshape(4, 15)])
    spots = add_outputs(Spots(UNIT, **input_options), "out", planted(background, rows), layout, logits=True)
    return spots.model(**dict(metadata))


def raw_yolov8_apart(layout="channels first", sums=False, **input_options):
    spots = add_outputs(Spots(UNIT, **input_options), "boxes", planted(*_distributions(0.5, bins=16)), layout)
    add_outputs(spots, "scores", planted([0] * 3, SPOTS), layout)
    if sums:
        add_outputs(spots, "sum", planted([0], np.ones((4, 1))), layout)
    return spots.model()


def _scores_and_distributions(spots, strides, classes=3):
    scores = np.hstack([SPOTS, np.zeros((4, classes - 3))])
    add_outputs(spots, "a", planted(*_distributions(0.5, bins=8), strides=strides), "rows")
    return add_outputs(spots, "b", planted([0] * classes, scores, strides=strides), "rows").model()


def nanodet(operators=("LeakyRelu",), classes=3, **input_options):
    return _scores_and_distributions(Spots(NANODET, **input_options).with_operators(*operators), STRIDES, classes)


def picodet(strides=(*STRIDES, 64), **input_options):
    return _scores_and_distributions(Spots(IMAGENET, **input_options).with_operators("HardSigmoid"), strides)


def nanodet_table(cell_offset=0, strides=(*STRIDES, 64), bins=8, **input_options):
    background, boxes = _distributions(cell_offset, bins)
    maps = planted([0, 0, 0, *background], np.hstack([SPOTS, boxes]), strides=strides)
    return add_outputs(Spots(NANODET, **input_options), "out", maps, "table").model()


def scrfd(points=True, **input_options):
    spots = Spots(("rgb", 127.5, 128), **input_options)
    parts = {"scores": RED, "boxes": _distances(0)}
    if points:
        parts["points"] = CORNER_POINTS.reshape(4, 10)
    for name, rows in parts.items():
        add_outputs(spots, name, planted(np.zeros(rows.shape[1]), rows, anchors=2), "rows by cell")
    return spots.model()


def retinaface(**input_options):
    spots = Spots(("bgr", (104, 117, 123), 1), **input_options)
    priors = anchor_of_each_quarter(PRIORS)
    boxes = np.hstack([(CENTRES - 0.5) * 32 / priors / 0.1, np.log(SIZES / priors) / 0.2])
    points = ((CORNER_POINTS - 0.5) * 32 / priors[:, None] / 0.1).reshape(4, 10)
    add_outputs(spots, "loc", planted([0] * 4, boxes, anchors=2), "table by cell")
    add_outputs(spots, "points", planted([0] * 10, points, anchors=2), "table by cell")
    scores = planted([0, NOTHING], np.column_stack([np.zeros(4), RED]), anchors=2)
    return add_outputs(spots, "conf", scores, "table by cell", logits=True, softmax_axis=2).model()


def rtdetr(operators=("TopK", "MaxPool"), preprocessing=UNIT, **input_options):
    spots = Spots(preprocessing, **input_options).with_operators(*operators)
    return spots.table("logits", SPOTS, logits=True).table("pred_boxes", CENTRED / WHOLE).model()


def rtdetr_list(operators=(), preprocessing=UNIT, **input_options):
    spots = Spots(preprocessing, **input_options).with_operators(*operators).table("labels", np.tile(range(3), 4))
    return spots.table("boxes", np.repeat(BOXES, 3, axis=0)).table("scores", SPOTS.ravel()).model()


def rtdetr_table(class_numbers=False, **input_options):
    table = np.hstack([CENTRED / WHOLE, SPOTS])
    if class_numbers:
        table = np.column_stack([np.repeat(CENTRED / WHOLE, 3, axis=0), SPOTS.ravel(), np.tile(range(3), 4)])
    return Spots(UNIT, **input_options).with_operators("TopK").table("output0", table).model()


def rfdetr(classes=3, **input_options):
    logits = np.hstack([SPOTS, np.full((4, classes - 3), NOTHING)])
    return Spots(IMAGENET, **input_options).table("dets", CENTRED / WHOLE).table("labels", logits, logits=True).model()


def decoded(preprocessing=("rgb", 0, 1), **input_options):
    """Boxes beside scores, as from DAMO-YOLO."""
    return Spots(preprocessing, **input_options).table("scores", SPOTS).table("boxes", BOXES).model()


class PlantedModel(NamedTuple):
    make: Callable[..., Any]
    family: str
    options: Mapping[str, Any] = {}  # those that edge asks for
    only_red: bool = False  # it has one class, and takes a red quarter for a face
    extra: str = ""


def _with(make, **fixed):
    return lambda **input_options: make(**fixed, **input_options)


_ANCHORS = {"anchors": ANCHORS}
_AS_YOLO = {"color": "rgb", "mean": 0, "std": 255, "resize": "letterbox"}

# One for each way of decoding, so these run on the GPU too.
HEADS = {
    "raw yolov5": PlantedModel(raw_yolov5, "yolov5", _ANCHORS),
    "yolov5-lite": PlantedModel(_with(raw_yolov5, layout="table", sigmoid=True), "yolov5", _ANCHORS),
    "darknet": PlantedModel(darknet, "darknet", {"family": "yolov3", "preprocess": _AS_YOLO, **_ANCHORS}),
    "raw yolov5-face": PlantedModel(raw_yolov5_face, "yolov5-face", _ANCHORS, only_red=True, extra="landmarks"),
    "yolov5-face": PlantedModel(yolov5_face, "yolov5-face", extra="landmarks"),
    "yolov7-pose": PlantedModel(yolov7_pose, "yolov5", extra="keypoints"),
    "raw yolov8-pose": PlantedModel(_with(raw_yolov8, points=True), "yolov8", extra="keypoints"),
    "raw yolov8, apart": PlantedModel(raw_yolov8_apart, "yolov8"),
    "nanodet": PlantedModel(nanodet, "nanodet"),
    "nanodet-plus": PlantedModel(nanodet_table, "nanodet-plus"),
    "picodet": PlantedModel(picodet, "picodet"),
    "scrfd": PlantedModel(scrfd, "scrfd", only_red=True, extra="landmarks"),
    "retinaface": PlantedModel(retinaface, "retinaface", {"anchors": PRIORS}, only_red=True, extra="landmarks"),
    "rtdetr": PlantedModel(rtdetr, "rtdetr"),
    "rtdetr's list": PlantedModel(rtdetr_list, "rtdetr"),
    "deim-dinov3": PlantedModel(
        _with(rtdetr_list, operators=["Neg"], preprocessing=IMAGENET), "deim-dinov3", {"family": "deim-dinov3"}
    ),
    "rfdetr": PlantedModel(rfdetr, "rfdetr"),
    "decoded": PlantedModel(decoded, "decoded", {"preprocess": {**_AS_YOLO, "std": 1}}),
}

# The same decodings, from outputs in other shapes.
OTHER_LAYOUTS = {
    **{
        f"raw yolov5, {layout}, sigmoid {sigmoid}": PlantedModel(
            _with(raw_yolov5, layout=layout, sigmoid=sigmoid),
            "yolov5",
            {"family": "yolov7", **_ANCHORS} if layout.startswith("channels") else _ANCHORS,
        )
        for layout in LAYOUTS
        for sigmoid in (False, True)
        if layout != "transposed table"
    },
    **{
        f"raw yolov5-face, {layout}": HEADS["raw yolov5-face"]._replace(make=_with(raw_yolov5_face, layout=layout))
        for layout in ("table", "channels first")
    },
    **{
        f"raw yolov8, {layout}": PlantedModel(_with(raw_yolov8, layout=layout), "yolov8")
        for layout in ("channels first", "channels last", "rows", "table", "transposed table")
    },
    "raw yolov8-pose with metadata": HEADS["raw yolov8-pose"]._replace(
        make=_with(raw_yolov8, points=True, metadata={"kpt_shape": [5, 3], "names": ["b", "g", "r"]})
    ),
    "raw yolov8, apart, with sums": PlantedModel(_with(raw_yolov8_apart, sums=True), "yolov8"),
    "raw yolov8, apart, channels last": PlantedModel(_with(raw_yolov8_apart, layout="channels last"), "yolov8"),
    "nanodet whose classes are as many as its bins": PlantedModel(_with(nanodet, classes=32), "nanodet"),
    "nanodet-plus of three bins": PlantedModel(_with(nanodet_table, bins=3), "nanodet-plus"),
    "nanodet-plus called nanodet": PlantedModel(nanodet_table, "nanodet-plus", {"family": "nanodet"}),
    "picodet of three grids": PlantedModel(_with(picodet, strides=STRIDES), "picodet"),
    "scrfd without landmarks": PlantedModel(_with(scrfd, points=False), "scrfd", only_red=True),
    "rtdetr's table": PlantedModel(rtdetr_table, "rtdetr"),
    "rtdetr's table of class numbers": PlantedModel(_with(rtdetr_table, class_numbers=True), "rtdetr"),
    "rfdetr of four classes": PlantedModel(_with(rfdetr, classes=4), "rfdetr"),
    "decoded, as a family": PlantedModel(_with(decoded, preprocessing=UNIT), "yolov8", {"family": "yolo11"}),
}
