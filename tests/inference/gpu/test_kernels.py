"""Each kernel against its numpy expected."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

from edge.core.colour import Colour
from edge.core.picture import NV12, Picture
from edge.core.region import Region
from edge.inference.backend import Selection
from edge.inference.cpu.letterbox import letterbox, place_region
from edge.inference.cpu.suppress import find_detections
from edge.inference.gpu.cache import EngineCache
from edge.inference.gpu.cubin import cached_cubin
from edge.models.families import FAMILIES, ModelHints
from edge.models.families.raw_heads import describe_raw_heads, raw_output_name
from edge.models.layout import (
    BoxCoding,
    ColumnRole,
    Extra,
    Field,
    Head,
    InputLayout,
    Level,
    ModelLayout,
    PointCoding,
    Preprocessing,
    ScoreCoding,
    Tensor,
)
from tests.core.colours import every_colour, random_nv12
from tests.inference.gpu.board import in_full_run
from tests.tiny_models import yolox_table

PLAIN = FAMILIES["yolox"].preprocessing
IMAGENET = FAMILIES["detr"].preprocessing
CENTRED = Preprocessing("rgb", (0, 0, 0), (255, 255, 255), "letterbox", 114)


@pytest.fixture
def kernels(gpu, shared_cache):
    from edge.inference.gpu.kernel_selftest import run_kernels

    return partial(run_kernels, gpu, cached_cubin(EngineCache(Path(shared_cache)), gpu.architecture))


def an_input(width, height, preprocessing=CENTRED, dtype="float32", channels_last=False):
    shape = (1, height, width, 3) if channels_last else (1, 3, height, width)
    return InputLayout(Tensor("images", shape, dtype), width, height, channels_last, preprocessing)


def tensors(outputs):
    return tuple(Tensor(name, values.shape, values.dtype.name) for name, values in outputs.items())


@pytest.fixture
def agree(kernels):
    """Asserts that the kernels and numpy find the same, and returns that."""

    def check(outputs, head="yolox", side=416, frame=(1280, 720), region=None, **chosen):
        target = an_input(side, side)
        if isinstance(head, str):
            head = ModelHints(head, {}).describe([target.tensor], tensors(outputs)).head
        selection = Selection(0.3, iou=0.45, classes=range(head.classes), top_k=1000, limit=100)._replace(**chosen)
        picture = Picture(np.zeros((frame[1], frame[0], 3), np.uint8))
        _, found = kernels(ModelLayout("", target, tensors(outputs), head), outputs, selection, picture, region)
        expected = find_detections(outputs, head, selection, place_region(region or Region(0, 0, *frame), target))
        assert found.class_ids.tolist() == expected.class_ids.tolist()
        assert (found.truncated, found.invalid) == (expected.truncated, expected.invalid)
        np.testing.assert_allclose(found.scores, expected.scores, rtol=0, atol=1e-6)
        np.testing.assert_allclose(found.boxes, expected.boxes, rtol=0, atol=2e-3)
        assert found.extra.keys() == expected.extra.keys()
        for name in expected.extra:
            np.testing.assert_allclose(found.extra[name], expected.extra[name], rtol=0, atol=2e-3)
        return found

    return check


def random_yolox(seed, rows=3549, classes=80, share=0.05):
    random = np.random.RandomState(seed)
    table = random.uniform(0, 1, (1, rows, 5 + classes)).astype(np.float32)
    table[..., 2:4] = random.uniform(0, 2.5, (1, rows, 2))
    table[0, random.uniform(size=rows) > share, 4] *= 0.01
    return table


FRAME_SIZES = [(641, 479), (33, 17), (1, 1), (2000, 2), *in_full_run((1280, 720), (720, 1280), (832, 832), (416, 416))]
TARGETS = [
    an_input(416, 416, PLAIN),
    an_input(97, 131, CENTRED, "float16"),
    an_input(160, 120, IMAGENET, channels_last=True),
    an_input(64, 48, FAMILIES["classifier"].preprocessing),
    an_input(64, 48, CENTRED._replace(resize="crop")),
    an_input(50, 70, CENTRED._replace(interpolation="cubic")),
    an_input(96, 62)._replace(tensor=Tensor("images", (1, 12, 31, 48), "float16"), stacked=True),
]


@pytest.mark.parametrize(
    "target", TARGETS, ids=lambda target: f"{target.preprocessing.resize}-{target.preprocessing.interpolation}"
)
@pytest.mark.parametrize("nv12", [False, True], ids=["bgr", "nv12"])
@pytest.mark.parametrize("size", FRAME_SIZES, ids="{0[0]}x{0[1]}".format)
def test_letterbox_is_within_a_pixel_level_for_each_rounding(kernels, target, nv12, size):
    check_letterbox(kernels, target, nv12, size)


@pytest.mark.parametrize("target", [TARGETS[1], TARGETS[5]], ids=["linear", "cubic"])
@pytest.mark.parametrize("nv12", [False, True], ids=["bgr", "nv12"])
@pytest.mark.parametrize("region", [Region(33, 17, 300, 190), Region(300, 161, 320, 200)], ids=["odd", "enlarged"])
def test_letterbox_of_a_region_takes_no_pixel_from_around_it(kernels, target, nv12, region):
    check_letterbox(kernels, target, nv12, (320, 200), region)


@every_colour
def test_nv12_is_converted_by_its_own_colour(kernels, colour):
    picture = random_nv12(96, 64, colour)
    target = an_input(96, 64, PLAIN)
    levels = abs(engine_input(kernels, target, picture) - letterbox(picture, target))
    assert levels.max() <= (0 if colour == Colour() else 1)
    assert levels.mean() < 0.1


def engine_input(kernels, target, picture, region=None):
    outputs = {"rows": np.zeros((1, 1, 5), np.float32)}
    head = Head((Level(1, Field("rows", 0, 5), Field("rows", 4, 5)),), 1, BoxCoding.CORNERS)
    selection = Selection(min_score=0.3, iou=0.5, classes=[0], top_k=1, limit=1)
    tensor, _ = kernels(ModelLayout("", target, tensors(outputs), head), outputs, selection, picture, region)
    return tensor


def check_letterbox(kernels, target, nv12, size, region=None):
    width, height = size
    shape = ((height + height % 2) * 3 // 2, width + width % 2) if nv12 else (height, width, 3)
    pixels = np.random.RandomState(width).randint(0, 256, shape).astype(np.uint8)
    picture = Picture(pixels, NV12) if nv12 else Picture(pixels)
    tensor = engine_input(kernels, target, picture, region)
    seen = Picture(picture.bgr()[region.y1 : region.y2, region.x1 : region.x2]) if region else picture
    expected = letterbox(seen, target)
    assert np.array_equal(letterbox(picture, target, region), expected)
    levels = abs(tensor.astype(np.float32) - expected) * min(target.preprocessing.std)
    roundings = 2 if target.preprocessing.interpolation == "cubic" else 1
    assert levels.max() < roundings + 0.13  # a half float is up to an eighth of a level off
    assert levels.mean() < 0.15


@pytest.mark.parametrize("frame", [(1280, 720), (720, 1280), (641, 479)])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_yolox(agree, frame, dtype):
    assert len(agree({"out": random_yolox(frame[0], classes=3).astype(dtype)}, frame=frame)) > 30


def test_boxes_of_a_region_are_in_the_frames_pixels_and_end_at_the_region(agree):
    table = yolox_table(416, [(8, 112, 108, 212, 0.9, 0), (400, 300, 430, 330, 0.8, 1)])
    found = agree({"out": table}, region=Region(101, 51, 933, 467))  # twice the input's scale, and centred in it
    np.testing.assert_allclose(found.boxes, [[117, 67, 317, 267], [901, 443, 933, 467]], atol=0.01)


def test_merged_classes_suppress_each_other(agree):
    boxes = [(8, 120, 108, 220, score, class_id) for score, class_id in [(0.9, 2), (0.8, 1), (0.7, 0), (0.95, 3)]]
    found = agree({"out": yolox_table(416, boxes, classes=4)}, classes=[0, 1, 2], merged={2: 1, 3: 1})
    assert (found.class_ids.tolist(), found.scores.tolist()) == ([1, 0], pytest.approx([0.9, 0.7]))


def test_a_model_without_nms_gets_it_for_merged_classes_only(agree):
    rows = [[10, 100, 50, 200, 0.9 - number / 1000, number % 4] for number in range(300)]
    table = Field("out", 0, 6)
    head = Head((Level(300, table, table.column(4), class_ids=table.column(5)),), 4, BoxCoding.CORNERS, nms=False)
    found = agree({"out": np.array([rows], np.float32)}, head, merged={0: 0, 1: 0, 2: 2}, limit=300)
    assert np.bincount(found.class_ids).tolist() == [1, 0, 75, 75]


def test_no_candidates(agree):
    found = agree({"out": random_yolox(0, share=0)})
    assert (found.boxes.shape, found.invalid) == ((0, 4), 0)


def test_ties_go_to_the_earlier_row_and_class(agree):
    table = random_yolox(1, classes=4, share=1)
    table[..., 4:] = 0.75
    found = agree({"out": table}, top_k=300)
    assert found.truncated > 1000 and set(found.class_ids) == {0}


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -0.228, 7])
@pytest.mark.parametrize("column", [0, 2, 4, 5, 9])
def test_impossible_numbers_never_reach_a_result(agree, value, column):
    table = random_yolox(2, rows=336, classes=5, share=0.5)
    table[0, ::3, column] = value
    found = agree({"out": table}, side=128)
    assert len(found) and np.isfinite(found.boxes).all() and 0.3 < found.scores.min() <= found.scores.max() <= 1
    assert found.invalid or not np.isnan(value)


def test_an_output_of_nothing_but_nan(agree):
    found = agree({"out": np.full((1, 3549, 85), np.nan, np.float32)})
    assert (len(found), found.invalid) == (0, 3549)


@pytest.mark.parametrize("top_k, limit", [(1, 1), (255, 100), (256, 300), (257, 7), (1000, 100), (4096, 4096)])
def test_more_candidates_than_top_k(agree, top_k, limit):
    table = random_yolox(3, rows=8400, classes=2, share=1)
    found = agree({"out": table}, side=640, frame=(640, 640), min_score=0.01, top_k=top_k, limit=limit)
    assert found.truncated > 4000
    assert found.scores[0] == (table[0, :, 4] * table[0, :, 5:].max(axis=1)).max()


def test_classes_are_filtered_before_top_k(agree):
    found = agree({"out": random_yolox(4, classes=10, share=1)}, classes=[2, 7], top_k=50)
    assert len(found) > 30 and set(found.class_ids) == {2, 7}


def test_identical_large_boxes_in_float16_leave_one(agree):
    table = yolox_table(416, [(8, 8, 408, 408, 0.9, 0), (8, 8, 408, 408, 0.8, 0)]).astype(np.float16)
    assert len(agree({"out": table}, frame=(416, 416))) == 1


def test_detr(agree):
    random = np.random.RandomState(5)
    logits = random.normal(0, 4, (1, 100, 92))
    boxes = random.uniform(0.1, 0.9, (1, 100, 4))
    logits[0, ::2, -1] = 30
    assert 20 < len(agree({"logits": logits.astype("f4"), "pred_boxes": boxes.astype("f4")}, "detr")) <= 50


def test_transposed_rows_with_keypoints(agree):
    rows = 25200
    random = np.random.RandomState(6)
    table = np.vstack(
        [random.uniform(5, 400, (4, rows)), random.uniform(0, 1, (2, rows)), random.uniform(0, 400, (6, rows))]
    )
    field = Field("out", 0, 1, rows)
    level = Level(rows, field, field.column(4), extras=(field.column(6),))
    head = Head(
        (level,), 2, BoxCoding.CENTER, extras=(Extra("keypoints", (ColumnRole.X, ColumnRole.Y, ColumnRole.VALUE) * 2),)
    )
    found = agree({"out": table[None].astype(np.float32)}, head, frame=(416, 416), min_score=0)
    source = table.astype(np.float32)[:, table[4:6].max(axis=0).argmax()]
    assert found.truncated == 24200 and found.extra["keypoints"][0].tolist() == source[6:].tolist()


def test_a_tensor_for_each_part_and_level_with_landmarks(agree):
    random = np.random.RandomState(7)
    outputs = {}
    levels = []
    columns = {"box": 4, "class": 1, "object": 1, "points": 10, "age": 1}
    for stride in (8, 16, 32):
        rows = (160 // stride) ** 2
        fields = []
        for name, count in columns.items():
            outputs[f"{name}{stride}"] = random.uniform(0, 1, (1, rows, count)).astype("f4")
            fields.append(Field(f"{name}{stride}", 0, count))
        box, score, objectness, *extras = fields
        levels.append(
            Level(rows, box, score, objectness, extras=tuple(extras), grid_width=160 // stride, stride=stride)
        )
    extras = (Extra("landmarks", (ColumnRole.X, ColumnRole.Y) * 5), Extra("age", (ColumnRole.VALUE,)))
    found = agree(outputs, Head(tuple(levels), 1, BoxCoding.GRID, ScoreCoding.SQUARE_ROOT, extras=extras), side=160)
    assert found.extra["landmarks"].shape == (100, 10)
    head = Head(tuple(levels), 1, BoxCoding.GRID, ScoreCoding.SQUARE_ROOT, extras=extras)
    moved = agree(outputs, head, side=160, frame=(1400, 800), region=Region(100, 50, 1380, 770))
    np.testing.assert_allclose(moved.extra["landmarks"], found.extra["landmarks"] + [100, 50] * 5, atol=0.01)


RAW_HEADS = {  # the channels of each map of a grid, and the anchors
    "yolox": ([4, 1, 3], []),
    "yolov5": ([2 * 8], [(10, 13), (30, 16), (33, 60), (61, 45)]),
    "yolov8": ([4 * 16, 3], []),
}


@pytest.mark.parametrize("family", RAW_HEADS)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("spoilt", [False, True], ids=["sound", "nan"])
def test_raw_heads(agree, family, dtype, spoilt):
    channels, anchors = RAW_HEADS[family]
    random = np.random.RandomState(8)
    shapes = [(1, count, 160 // stride, 160 // stride) for stride in (16, 32) for count in channels]
    outputs = {raw_output_name(number): random.normal(0, 1, shape).astype(dtype) for number, shape in enumerate(shapes)}
    if spoilt:
        for values in outputs.values():
            values[random.uniform(size=values.shape) < 0.01] = np.nan
    found = agree(outputs, describe_raw_heads(tensors(outputs), 160, anchors), side=160, frame=(160, 160))
    assert len(found) > 3 and bool(found.invalid) == spoilt


def test_a_finished_list_with_a_count_and_a_negative_score(agree):
    outputs = {
        "count": np.array([[4]], np.int32),
        "boxes": np.array([[[10, 100, 50, 200], [11, 100, 50, 200], [90, 200, 60, 100]] * 2], np.float32),
        "scores": np.array([[0.9, -0.228, 0.8, 0.7, 0.99, np.nan]], np.float32),
        "classes": np.array([[1, 1, 0, 5, 0, -1]], np.int32),
    }
    fields = {"class_ids": Field("classes", 0, 1), "row_count": Field("count", 0, 0)}
    head = Head((Level(6, Field("boxes", 0, 4), Field("scores", 0, 1), **fields),), 2, BoxCoding.CORNERS, nms=False)
    found = agree(outputs, head, frame=(416, 416))
    assert found.boxes.tolist() == [[10, 100, 50, 200], [60, 100, 90, 200]] and found.invalid == 2


@pytest.mark.parametrize("coding", [ScoreCoding.PLAIN, ScoreCoding.SQUARE_ROOT, ScoreCoding.WRAPPED])
def test_a_score_that_is_rounded_to_just_below_zero_counts_as_zero(agree, coding):
    """ONNX Runtime 1.10's Sigmoid gives such scores on aarch64."""
    rows = [[10, 100, 50, 200, objectness, score, 0] for objectness, score in [(1, 1), (1, -6e-8), (-6e-8, 1)]]
    table = Field("out", 0, 7)
    class_ids = table.column(6) if coding == ScoreCoding.WRAPPED else None
    level = Level(3, table, table.column(5), table.column(4), class_ids)
    head = Head((level,), 1, BoxCoding.CORNERS, coding, nms=False)
    found = agree({"out": np.array([rows], np.float32)}, head, frame=(416, 416), min_score=0)
    assert (found.scores.tolist(), found.invalid) == ([1], 0)


def one_cell(numbers, coding, **head_options):
    """Returns outputs and their head, in which only the cell (2, 1) of a grid with a stride of 16 has a score."""
    table = np.zeros((1, 16, 1 + len(numbers)), np.float32)
    table[0, 6] = [0.9, *numbers]
    field = Field("out", 0, table.shape[2])
    extras = (field.column(5),) if "extras" in head_options else ()
    level = Level(16, field.column(1), field, extras=extras, grid_width=4, stride=16, anchor=(10, 20))
    return {"out": table}, Head((level,), 1, coding, **head_options)


LOGIT_OF_THREE_QUARTERS = np.log(3)


@pytest.mark.parametrize(
    "coding, options, numbers, box",
    [
        (BoxCoding.DISTANCES, {}, [1, 0.5, 0.25, 2], [24, 16, 44, 56]),
        (BoxCoding.DISTANCES, {"cell_offset": 0}, [1, 0.5, 0.25, 2], [16, 8, 36, 48]),
        (BoxCoding.DISTRIBUTION, {"cell_offset": 0, "bins": 2}, [0, 0, 0, 0, -99, 0, 0, np.log(3)], [24, 8, 48, 28]),
        (BoxCoding.ANCHOR, {}, [LOGIT_OF_THREE_QUARTERS, 0, LOGIT_OF_THREE_QUARTERS, 0], [36.75, 14, 59.25, 34]),
        (BoxCoding.ANCHOR_AFTER_SIGMOID, {}, [0.75, 0.5, 0.75, 0.5], [36.75, 14, 59.25, 34]),
        (BoxCoding.DARKNET, {}, [LOGIT_OF_THREE_QUARTERS, 0, np.log(2), 0], [34, 14, 54, 34]),
    ],
)
def test_each_coding_on_a_grid_gives_the_box_of_its_formula(agree, coding, options, numbers, box):
    found = agree(*one_cell(numbers, coding, **options), side=64, frame=(64, 64))
    np.testing.assert_allclose(found.boxes, [box], atol=0.01)


@pytest.mark.parametrize(
    "points, expected", [(PointCoding.PLAIN, [40, 20]), (PointCoding.DOUBLED, [48, 24]), (PointCoding.ANCHOR, [37, 21])]
)
def test_each_coding_of_points(agree, points, expected):
    extra = Extra("points", (ColumnRole.X, ColumnRole.Y, ColumnRole.LOGIT, ColumnRole.VALUE))
    numbers = [1, 1, 1, 1, 0.5, 0.25, LOGIT_OF_THREE_QUARTERS, 7]
    found = agree(*one_cell(numbers, BoxCoding.DISTANCES, extras=(extra,), points=points), side=64, frame=(64, 64))
    np.testing.assert_allclose(found.extra["points"], [[*expected, 0.75, 7]], atol=0.01)


@pytest.mark.parametrize("shape", [(1, 1, 40, 56), (1, 40, 56, 1)], ids=["planes", "channels last"])
@pytest.mark.parametrize("nv12", [False, True], ids=["bgr", "nv12"])
def test_a_grey_input(kernels, shape, nv12):
    grey = CENTRED._replace(color="grey", mean=(127, 127, 127))
    target = InputLayout(Tensor("images", shape, "float32"), 56, 40, shape[3] == 1, grey)
    check_letterbox(kernels, target, nv12, (320, 200))
    red = Picture(np.full((40, 56, 3), (0, 0, 255), np.uint8))
    np.testing.assert_allclose(engine_input(kernels, target, red), np.full(shape, (76 - 127) / 255), atol=1e-6)
