"""What a wrong head is told: the key at fault, the cause and the remedy."""

import pickle
import re

import numpy as np
import pytest
import yaml

from edge.core.errors import UserError
from edge.models.head_description import HeadError
from edge.models.heads.bounds import check_bounds
from edge.models.heads.given import read_given_head
from edge.models.heads.parser import parse_head
from edge.models.heads.writer import head_to_yaml
from edge.models.layout import BoxCoding, Field, Head, Level, Tensor
from tests.models.heads.random_heads import tensors

LIST = "boxes: {coding: corners}, scores: {column: 4}"
GRID = "strides: [8, 16], boxes: {coding: yolox}, scores: {column: 4}"  # 64 + 16 cells
ANCHORED = "strides: [8, 16], boxes: {coding: yolov5}, scores: {column: 4, coding: sigmoid}"
ANCHORS = "anchors: [[4,5, 8,9], [20,30, 40,50]]"


def anchored(*strides):
    return ANCHORED.replace("[8, 16]", str(list(strides)))


def parsed(text):
    return parse_head(yaml.safe_load("{" + text + "}"))


def read(text, sample=None, **shapes):
    outputs = tensors(sample) if sample else [Tensor(name, shape, "float32") for name, shape in shapes.items()]
    return read_given_head(parsed(text), 64, 64, outputs, sample)


@pytest.mark.parametrize(
    "text, message",
    [
        ("boxes: {coding: corners}", "scores: missing; say where"),
        ("boxes: {column: 0}, scores: {column: 4}", "boxes.coding: missing; say what a box's numbers mean: corners"),
        ("boxes: {coding: xywh}, scores: {}", "boxes.coding: xywh is not known here; choose from corners, center"),
        (f"{LIST}, stride: 8", "stride: unknown key; did you mean strides?"),
        (f"{LIST}, coding: plain", "coding: unknown key; it belongs below a part"),
        (f"{LIST}, strides: 8,16", "16: unknown key; a comma inside { } cut a value in two"),
        (f"{LIST}, strides: [8, 0]", "strides[1]: expected a number from 1 to 4096, not 0"),
        (f"{LIST}, strides: [8, 8]", "strides: a stride is there twice"),
        (f"{LIST}, order: [column, anchor]", "order: name cell and column once each"),
        (f"{LIST}, rows_per_cell: 2", "rows_per_cell: without strides there are no cells"),
        (f"{LIST}, output: [a, b]", "output: there are 2 outputs and 0 strides"),
        (f"{LIST}, output: 'a_{{stride}}'", "output: it has {stride}, and the head has no strides"),
        ("scores: {column: 4.5}", "scores.column: expected a whole number"),
        ("scores: out", "scores: expected keys below it, such as `{output: NAME, column: 0}`"),
        ("scores: {}, objectness: {column: 4}", "boxes: missing, and only a detector has objectness"),
        ("boxes: {coding: distances}, scores: {}", "strides: missing, and distances boxes need them"),
        ("boxes: {coding: center, bins: 16}, scores: {}", "boxes.bins: only the coding distribution has bins"),
        (ANCHORED, "anchors: missing, and yolov5 boxes need them"),
        (f"{ANCHORED}, anchors: [4,5, 8,9]", "make one list in [ ] for each stride"),
        (f"{ANCHORED}, anchors: '4,5,  8,9,  20,30,  40,50'", "make one list in [ ] for each stride"),
        (f"{ANCHORED}, anchors: [[(4,5), (8,9)], [(20,30), (40,50)]]", "write [ ] for ( )"),
        (f"{ANCHORED}, anchors: [(4,5, 8,9), (20,30, 40,50)]", "write [ ] for ( )"),
        (f"{ANCHORED}, anchors: [[4,5], [8,9], [20,30], [40,50]]", "there are 4 lists of anchors and 2 strides"),
        (f"{ANCHORED}, anchors: [[4,5, 8], [20,30]]", "anchors[0]: there are 3 numbers; give a width and a height"),
        (f"{ANCHORED}, anchors: [[20,30], [4,5]]", "anchors: those of stride 8 are larger than those of stride 16"),
        (f"{anchored(8, 16, 32)}, anchors: [[4,5], [90,99], [20,30]]", "stride 16 are larger than those of stride 32"),
        (f"{anchored(80, 40)}, {ANCHORS}", "in the order of the strides 80, 40, or check the strides"),
        (f"{ANCHORED}, anchors: [[0.5,0.6], [1.4,1.8]]", "anchors: they must be in pixels"),
        (f"{anchored(32, 64)}, anchors: [[4.4,9.4], [14.5,12.4]]", "anchors: they must be in pixels"),
        (f"{GRID}, {ANCHORS}", "anchors: yolox boxes use no anchors"),
        (f"{GRID}, extras: {{points: {{roles: [x, y], coding: anchor}}}}", "extras.points.coding: yolox boxes have no"),
        (f"{GRID}, extras: {{'a b': {{roles: x}}}}", "extras.a b: a name starts with a letter"),
    ],
)
def test_a_fault_that_needs_no_model(text, message):
    with pytest.raises(HeadError, match=re.escape(message)) as caught:
        parsed(text)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    "clean, typed",
    [
        (f"{ANCHORED}, {ANCHORS}", f"{ANCHORED}, anchors: [[[4, 5], [8.0, 9]], [['20', 30], [4e1, 50]]]"),
        (f"{GRID}, output: ['326', '346']", f"{GRID}, output: [326, 346]"),
        (f"{LIST}, strides: [8]", f"{LIST}, strides: 8"),
        (f"{LIST}, order: [column, cell]", f"{LIST}, order: 'Columns, rows'"),
        (f"{LIST}, nms: false", "boxes: {coding: XYXY, bins: null}, scores: {column: '4'}, nms: 'No'"),
    ],
)
def test_other_spellings_mean_the_same(clean, typed):
    assert parsed(typed) == parsed(clean)


@pytest.mark.parametrize("name", ["326", "1e3", "null", "onnx::Sigmoid_7", "a, b: {c}", "it's #1", "s\u00e6t"])
def test_any_name_of_an_output_is_written_so_that_it_reads_back(name):
    description = parse_head({"output": name, "scores": {"output": name}})
    assert parse_head(yaml.safe_load(head_to_yaml(description))) == description


@pytest.mark.parametrize(
    "text, shapes, message",
    [
        (LIST, {"a": (1, 9, 6), "b": (1, 9)}, "boxes.output: missing, and the model has 2 outputs; choose from a, b"),
        (f"{LIST}, output: outptu", {"output": (1, 9, 6)}, "output: the model has no output outptu; did you mean"),
        (LIST, {"a": (1, -1, 6)}, "the size of a float32[1, -1, 6] is not fixed"),
        (LIST, {"a": (1, 6, 84)}, "order: missing; write [column, row] if a float32[1, 6, 84] has 84 boxes"),
        (LIST, {"a": (1, 6, 8, 8)}, "strides: missing, and a float32[1, 6, 8, 8] is no plain table"),
        (LIST, {"a": (1, 9, 4)}, "scores.column: a float32[1, 9, 4] has 4 columns, so there is no column 4"),
        (f"{LIST}, objectness: {{column: 3}}", {"a": (9, 6)}, "there is room for 3 up to objectness at column 3"),
        (f"{LIST}, class_ids: {{column: 4}}", {"a": (9, 6)}, "there is room for 0 up to scores at column 4"),
        (f"{LIST}, classes: 3", {"a": (9, 6)}, "scores: it takes 3 from column 4 on, and there is room for 2"),
        (f"{LIST}, row_count: {{column: 5}}", {"a": (9, 6)}, "row_count.output: a float32[9, 6] is not one number"),
        (f"{LIST}, extras: {{p: {{column: 5, roles: x y}}}}", {"a": (9, 8)}, "extras.p: its 3 columns up to the last"),
        (GRID, {"a": (1, 84, 6)}, "does not divide into 80 rows (8x8 + 4x4 cells, 1 for each)"),
        (GRID, {"a": (1, 240, 6)}, "the shape of a float32[1, 240, 6] is not that of 80 rows"),
        (GRID, {"a": (1, 160, 6)}, "it fits `rows_per_cell: 2`"),
        (f"{GRID}, order: [cell, column]", {"a": (1, 6, 80)}, "order [cell, column]; write `order: [column, cell]`"),
        (f"{GRID}, output: [a, b]", {"a": (1, 16, 6), "b": (1, 64, 6)}, "a float32[1, 16, 6] does not divide into 64"),
        (f"{GRID}, output: [a, b]", {"a": (1, 64, 6), "b": (1, 64, 6)}, "the shape of b float32[1, 64, 6] is not that"),
        (f"{GRID}, output: [a, b]", {"a": (64, 6), "b": (16, 7)}, "name the outputs in the order of the strides"),
        (f"{ANCHORED}, {ANCHORS}", {"a": (1, 160, 6)}, "add `order: [anchor, cell, column]` or `order: [cell, anchor"),
        ("scores: {column: 4}", {"a": (1, 9, 6)}, "boxes: missing, and a float32[1, 9, 6] is not a classifier's"),
        (LIST, {"a": (1, 2**23, 6)}, "it would have 8,388,608 rows, and edge reads 1 to 4,194,304"),
        (LIST, {"a": (1, 2**22, 2**9)}, "needs a fixed size of at most 2,147,483,647 numbers"),
    ],
)
def test_a_head_that_does_not_fit_the_shapes(text, shapes, message):
    with pytest.raises(UserError, match=f"^model.head.*{re.escape(message)}"):
        read(text, **shapes)


def rows_of(*columns, rows=80):
    """Returns an output whose columns hold random numbers between these bounds."""
    low, high = zip(*columns)
    return {"out": np.random.RandomState(0).uniform(low, high, (1, rows, len(columns))).astype(np.float32)}


CORNERS = [(0, 30), (0, 30), (31, 64), (31, 64)]
CENTRES = [(0, 64), (0, 64), (2, 9), (2, 9)]
UNDECODED = [(0, 1), (0, 1), (0.5, 3), (0.5, 3)]  # of large boxes, whose sizes have positive logarithms
OFFSETS = [(-2, 2)] * 4
FRACTIONS = [(0, 0.4), (0, 0.4), (0.5, 1), (0.5, 1)]
SCORE = (0, 0.1)
LOGIT = (-9, -2)
ONE_ANCHOR = "strides: [8, 16], anchors: [[4,5], [20,30]], scores: {column: 4}"


@pytest.mark.parametrize(
    "text, sample, message",
    [
        (LIST, rows_of(*CORNERS, LOGIT), "scores: on a blank picture its numbers run from -8.9"),
        (LIST, rows_of(*CORNERS, SCORE, (0, 64)), "check the column, the order and the number of classes"),
        (f"{LIST}, objectness: {{column: 5}}", rows_of(*CORNERS, SCORE, LOGIT), "objectness: on a blank picture"),
        (LIST.replace("4}", "4, coding: sigmoid}"), rows_of(*CORNERS, SCORE), "would find objects everywhere"),
        (f"{LIST}, class_ids: {{column: 5}}", rows_of(*CORNERS, SCORE, SCORE), "not all are whole"),
        (f"{LIST}, class_ids: {{column: 5}}, classes: 3", rows_of(*CORNERS, SCORE, (3, 3)), "the class number 3"),
        (LIST, rows_of(*CENTRES, SCORE), "boxes.coding: on a blank picture most boxes would end before they start"),
        (LIST, rows_of(*FRACTIONS, SCORE), "write `unit: fractions`"),
        (LIST.replace("corners", "corners, unit: fractions"), rows_of(*CORNERS, SCORE), "write `unit: pixels`"),
        (LIST.replace("corners", "center"), rows_of(*OFFSETS, SCORE), "many boxes would have a negative size"),
        (LIST.replace("corners", "center"), rows_of(*CORNERS, SCORE, rows=2000), "choose corners"),
        (GRID.replace("yolox", "center"), rows_of(*UNDECODED, SCORE), "not decoded; choose yolox or yolov5"),
        (GRID.replace("yolox", "corners"), rows_of(*UNDECODED, SCORE), "not decoded; choose yolox or yolov5"),
        (LIST.replace("corners", "center"), rows_of(*UNDECODED, SCORE, rows=2000), "from a cell, and add strides"),
        (GRID.replace("yolox", "center, unit: fractions"), rows_of(*[(0.5, 0.6)] * 4, SCORE), "not decoded"),
        (GRID, rows_of(*CENTRES, SCORE), "they do not count in cells"),
        (GRID.replace("yolox", "distances"), rows_of(*CORNERS, SCORE), "they do not count in cells"),
        (f"{ONE_ANCHOR}, boxes: {{coding: yolov5}}", rows_of(*FRACTIONS, SCORE), "choose yolov5_after_sigmoid"),
        (f"{ONE_ANCHOR}, boxes: {{coding: yolov5_after_sigmoid}}", rows_of(*OFFSETS, SCORE), "no sigmoid gives"),
        ("scores: {coding: plain}", rows_of(LOGIT, LOGIT, rows=1), "If they are logits"),
        ("scores: {coding: softmax}", rows_of((0.3, 0.3), (0.7, 0.7), rows=1), "add up to 1, so they are no logits"),
    ],
)
def test_a_head_that_a_blank_picture_shows_to_be_wrong(text, sample, message):
    read(text, out=sample["out"].shape)
    with pytest.raises(UserError, match=f"^model.head.*{re.escape(message)}"):
        read(text, sample)


@pytest.mark.parametrize("unit, side", [("pixels", 64), ("fractions", 1)])
def test_centres_that_cover_the_picture_are_decoded_in_any_order(unit, side):
    sample = rows_of((0, side), (0, side), (0, side / 4), (0, side / 4), SCORE, rows=2000)
    assert read(LIST.replace("corners", f"center, unit: {unit}"), sample).rows == 2000


def test_rows_beyond_the_count_may_hold_anything():
    sample = {**rows_of(*CENTRES, LOGIT), "count": np.array([0], np.int32)}
    text = f"output: out, {LIST}, row_count: {{output: count}}"
    assert read(text, sample).rows == 80
    with pytest.raises(UserError, match="row_count: it is 81, which is no count of 80 rows"):
        read(text, {**sample, "count": np.array([81], np.int32)})


@pytest.mark.parametrize("dtype", ["int32", "bool", "object"])
def test_scores_of_a_type_that_the_kernel_would_misread_are_refused(dtype):
    head = Head((Level(2, Field("boxes", 0, 4), Field("scores", 0, 1)),), 1, BoxCoding.CORNERS)
    with pytest.raises(UserError, match=f"its scores cannot be {dtype}"):
        check_bounds(head, [Tensor("boxes", (1, 2, 4), "int32"), Tensor("scores", (1, 2), dtype)])
