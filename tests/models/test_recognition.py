"""Undecoded heads and the DETRs on the CPU path, and what edge asks for where a file does not tell."""

import pickle

import numpy as np
import onnx
import pytest
import yaml
from onnx.helper import make_node

from edge import Detector, UserError
from edge.models.families import FAMILIES, SeveralFamiliesFit
from edge.models.families.checks import checks_of
from edge.models.families.definitions import alternatives, read_family
from edge.models.heads.parser import parse_head
from edge.models.heads.writer import head_to_data
from tests import family_models, headed_models
from tests import planted_models as models
from tests.family_models import BOXES, IMAGENET, POINTS, SPOTS, UNIT, Spots, assert_right, dense_table
from tests.models.test_families import PICTURE, QUARTERS
from tests.planted_models import ANCHORS, HEADS, OTHER_LAYOUTS, STRIDES
from tests.tiny_models import save, spot_picture

EXPORTS = {**HEADS, **OTHER_LAYOUTS}


@pytest.fixture
def load(tmp_path):
    return lambda model, **keywords: Detector(save(model, tmp_path / "model.onnx"), backend="cpu", **keywords)


@pytest.fixture
def refusal(load):
    def message(model, **keywords):
        with pytest.raises(UserError) as raised:
            load(model, **keywords)
        return str(raised.value)

    return message


def pasted(message):
    """Returns the options in the lines that a refusal offers to paste."""
    lines = [line for line in message.splitlines() if line.startswith(("model:", " "))]
    return yaml.safe_load("\n".join(lines))["model"]


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_is_recognised_and_gives_the_right_boxes(load, name):
    export = EXPORTS[name]
    detector = load(export.make(), **export.options)
    found = detector(PICTURE)
    assert detector._backend.layout.family == export.family
    assert "".join(found.extra) == export.extra
    assert_right(found, only_red=export.only_red, **QUARTERS)
    assert len(detector(spot_picture())) == 0


@pytest.mark.parametrize("name", HEADS)
def test_a_recognised_head_reads_the_same_as_the_users_own(load, name):
    export = HEADS[name]
    layout = load(export.make(batch=2), **export.options)._backend.layout
    described = load(export.make(), head=head_to_data(layout.description), family=export.family, **_preprocess(export))
    assert described._backend.layout.head == layout.head
    assert_right(described(PICTURE), only_red=export.only_red, **QUARTERS)


def _preprocess(export):
    return {"preprocess": export.options["preprocess"]} if "preprocess" in export.options else {}


def test_a_head_needs_its_preprocessing_unless_edge_would_read_it_alike(load, refusal):
    head = head_to_data(load(models.nanodet())._backend.layout.description)
    assert_right(load(models.nanodet(), head=head)(PICTURE), **QUARTERS)
    head["boxes"]["cell_offset"] = 0
    assert "set color, mean, std, resize in model.preprocess" in refusal(models.nanodet(), head=head)


def test_every_familys_file_is_well_formed():
    for family in FAMILIES.values():
        for export in family.exports:
            assert checks_of(export)
            for head in alternatives(export.head):
                assert parse_head({**head, "extras": None}, complete=False).scores


def test_one_more_file_is_one_more_family(load, monkeypatch):
    text = """
        names: [sideways]
        outputs: "[1, boxes, classes + 4]"
        preprocess: {color: rgb, mean: 0, std: 255, resize: stretch, pad: 0}
        exports:
          - outputs: {table: {shape: [rows, columns], named: [sideways]}}
            head: {order: [row, column], scores: {column: 0}, boxes: {column: -4, coding: corners}, nms: false}
    """
    monkeypatch.setitem(FAMILIES, "sideways", read_family(yaml.safe_load(text)))
    assert_right(load(Spots(UNIT).table("sideways", np.hstack([SPOTS, BOXES])).model())(PICTURE), **QUARTERS)


@pytest.mark.parametrize(
    "make, family, first_anchor",
    [
        (models.raw_yolov5, "auto", [10, 13]),
        (models.raw_yolov5, "yolov7", [12, 16]),
        (models.raw_yolov5_face, "auto", [4, 5]),
        (models.retinaface, "auto", [16, 16]),
    ],
)
def test_anchors_are_asked_for_with_lines_that_can_be_pasted(load, refusal, make, family, first_anchor):
    message = refusal(make(), family=family)
    assert "set model.anchors" in message and "edge model try" in message
    assert list(load(make(), family=family, **pasted(message))._backend.layout.head.levels[0].anchor) == first_anchor


@pytest.mark.parametrize(
    "anchors, reason",
    [
        (ANCHORS[:2], "a list of 3 widths and heights for each of the strides 8, 16, 32"),
        ([sizes[:4] for sizes in ANCHORS], "a list of 3 widths"),
        (ANCHORS[::-1], "those of stride 8 are larger than those of stride 16"),
        ([ANCHORS[0], ANCHORS[2], ANCHORS[1]], "those of stride 16 are larger than those of stride 32"),
        ([[size / stride for size in sizes] for sizes, stride in zip(ANCHORS, STRIDES)], "must be in pixels"),
    ],
)
def test_anchors_that_cannot_be_right_are_refused(refusal, anchors, reason):
    assert reason in refusal(models.raw_yolov5(), anchors=anchors)


@pytest.mark.parametrize("make", [headed_models.yolox, headed_models.yolov5], ids=["none", "in the graph"])
def test_anchors_for_a_model_that_needs_none_are_refused(refusal, make):
    assert refusal(make(), anchors=ANCHORS) == "this model uses no anchors; remove model.anchors"


@pytest.mark.parametrize("family", ["auto", "yolov5"])
def test_landmarks_are_not_taken_for_classes(load, family):
    assert load(models.raw_yolov5_face(), family=family, anchors=ANCHORS)._backend.layout.head.classes == 1


def test_four_landmarks_are_not_taken_for_five(load):
    (corners,) = load(models.yolov5_face(count=4), classes=[2])(PICTURE).extra["landmarks"]
    np.testing.assert_allclose(corners.reshape(4, 2), (BOXES[2, :2] + POINTS[:4]) * 2, atol=0.5)


def test_a_masks_coefficients_are_neither_scores_nor_keypoints(refusal):
    table = dense_table(7 + 32)
    table[:, 7:] = np.random.RandomState(0).normal(1, 2, (len(table), 32))
    assert "cannot read this model's outputs" in refusal(Spots(UNIT).table("output0", table.T).model())


def test_yolov6s_objectness_is_no_class(load):
    table = dense_table(8)
    table[:, 4] = 1
    table[-4:, 5:] = SPOTS
    assert_right(load(Spots(UNIT).table("outputs", table).model())(PICTURE), **QUARTERS)


def test_a_decoded_yolov5_may_give_its_raw_maps_too(load):
    table = dense_table(8, rows=3 * family_models.CELLS)
    table[-4:, 4:] = np.column_stack([np.ones(4), SPOTS])
    spots = Spots(UNIT).table("output", table)
    models.add_outputs(spots, "raw", models.planted([0] * 8, np.zeros((4, 8)), anchors=3), "five axes")
    assert_right(load(spots.model())(PICTURE), **QUARTERS)


@pytest.mark.parametrize(
    "model, candidates, answer",
    [
        (models.nanodet(operators=()), ["nanodet", "picodet"], "nanodet"),
        (models.nanodet_table(0.5, STRIDES), ["nanodet", "nanodet-plus"], "nanodet"),
        (models.nanodet_table(0, STRIDES), ["nanodet", "nanodet-plus"], "nanodet-plus"),
        (models.raw_yolov5("channels first"), ["darknet", "yolov5"], "yolov5"),
        (models.rtdetr(operators=()), ["rfdetr", "rtdetr"], "dfine"),
        (models.rtdetr(["TopK"], IMAGENET), ["rfdetr", "rtdetr"], "rfdetr"),
        (models.rtdetr_list(["Neg"], IMAGENET), ["deim-dinov3", "rtdetr"], "deim-dinov3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_families_that_the_file_does_not_tell_apart_are_asked_for(load, model, candidates, answer):
    anchors = ANCHORS if answer == "yolov5" else None
    with pytest.raises(SeveralFamiliesFit, match=r"model\.family") as raised:
        load(model, anchors=anchors)
    sent = pickle.loads(pickle.dumps(raised.value))
    assert (list(sent.names), pasted(str(sent))) == (candidates, {"family": candidates[0]})
    assert_right(load(model, anchors=anchors, family=answer)(PICTURE), **QUARTERS)


def test_a_name_of_two_families_does_not_choose_their_preprocessing(load, refusal):
    assert_right(load(models.rtdetr_list(), family="deim")(PICTURE), **QUARTERS)
    assert "deim-dinov3 or rtdetr" in refusal(models.rtdetr_list(["Neg"], IMAGENET), family="deim")


def test_boxes_beside_scores_do_not_tell_their_preprocessing(refusal):
    message = refusal(models.decoded(), preprocess={"color": "rgb"})
    assert list(pasted(message)["preprocess"]) == ["mean", "std", "resize"]


def test_boxes_with_y_before_x_are_refused(refusal):
    centres = dense_table(4, rows=640)[:, :2]
    centres[:, 1] = np.arange(640) // 16
    boxes = np.hstack([centres, centres + 3])[:, [1, 0, 3, 2]]
    model = Spots(UNIT).table("boxes", boxes).table("scores", np.full((640, 2), 0.5)).model()
    assert "y before x" in refusal(model)


def test_a_wrong_family_is_told_the_one_that_fits(refusal):
    message = refusal(models.scrfd(), family="nanodet-plus")
    assert "nanodet-plus has [1, cells, classes + 32]" in message and "It fits scrfd" in message


def test_rfdetr_with_cocos_category_ids_gets_their_names(load):
    assert load(models.rfdetr(classes=91)).labels[1:4] == ("person", "bicycle", "car")


def scaling_its_pixels(model, *steps):
    """Puts these operators, each with its constant, between a model's input and the rest."""
    graph = model.graph
    for number, (operator, constant) in enumerate(reversed(steps)):
        graph.node[0].input[0] = f"scaled{number}"
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(constant, np.float32), f"by{number}"))
        graph.node.insert(0, onnx.helper.make_node(operator, ["images", f"by{number}"], [f"scaled{number}"]))
    return model


MEAN, STD = (np.reshape(values, (1, 3, 1, 1)) for values in IMAGENET[1:])


@pytest.mark.parametrize(
    "make, steps",
    [
        (family_models.yolov8, [("Div", 255)]),
        (family_models.yolox, [("Mul", 255)]),
        (models.picodet, [("Sub", MEAN), ("Mul", 1 / STD)]),
        (models.picodet, [("Sub", MEAN / 255), ("Div", STD / 255)]),
    ],
)
def test_a_graph_that_normalises_its_pixels_does_not_get_them_normalised_twice(load, make, steps):
    assert_right(load(scaling_its_pixels(make(), *steps))(PICTURE), **QUARTERS)


def test_a_graph_that_does_half_of_its_normalising_is_asked_about(load, refusal):
    model = scaling_its_pixels(models.picodet(), ("Div", 255))
    assert list(pasted(refusal(model))["preprocess"]) == ["mean", "std"]
    assert load(model, preprocess={"mean": 0, "std": 1})._backend.layout.input.preprocessing.std == (1, 1, 1)


def starting_with(model, nodes, **constants):
    """Puts nodes that turn `images` into `prepared` before the rest of a model. The constants are whole numbers."""
    graph = model.graph
    graph.node[0].input[0] = "prepared"
    graph.initializer.extend(onnx.numpy_helper.from_array(np.array(value), name) for name, value in constants.items())
    for node in reversed(nodes):
        graph.node.insert(0, node)
    return model


PLANES = ["plane0", "plane1", "plane2"]
JOIN_REVERSED = make_node("Concat", PLANES[::-1], ["prepared"], axis=1)
SLICES = [make_node("Slice", ["images", f"at{n}", f"at{n + 1}", "at1"], [PLANES[n]]) for n in (2, 0, 1)]


@pytest.mark.parametrize("make", [family_models.yolov8, family_models.yolox])
@pytest.mark.parametrize(
    "nodes",
    [
        [make_node("Gather", ["images", "backwards"], ["prepared"], axis=1)],
        [make_node("Slice", ["images", "at2", "start", "at1", "back"], ["prepared"])],
        [make_node("Split", ["images"], PLANES, axis=1), JOIN_REVERSED],
        [*SLICES, JOIN_REVERSED],
    ],
)
def test_a_graph_that_reverses_its_colours_does_not_get_them_reversed_twice(load, make, nodes):
    places = {f"at{number}": [number] for number in range(4)}
    model = starting_with(make(), nodes, backwards=[2, 1, 0], start=[-4], back=[-1], **places)
    assert_right(load(model)(PICTURE), **QUARTERS)


def test_a_graph_that_resizes_its_picture_gets_the_size_that_its_boxes_are_in(load, refusal):
    nodes = [
        make_node("Resize", ["images", "", "", "size"], ["resized"]),
        make_node("Gather", ["resized", "backwards"], ["rgb"], axis=1),
        make_node("Div", ["rgb", "levels"], ["prepared"]),
    ]
    size = [1, 3, family_models.HEIGHT, family_models.WIDTH]
    model = starting_with(family_models.end2end(), nodes, size=size, backwards=[2, 1, 0], levels=np.float32(255))
    for side in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        side.dim_param = "any"
    assert_right(load(model)(PICTURE), **QUARTERS)
    assert "model.input_size does not fit" in refusal(model, input_size="160x96")


def test_grey_is_refused_for_a_model_of_three_colours(refusal):
    assert "takes three colours" in refusal(family_models.yolov8(), preprocess={"color": "grey"})
