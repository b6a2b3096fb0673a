"""An adapted graph gives the boxes of the network inside the file, or the file is refused with advice that fits it."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from edge import UserError
from edge.inference.adapting.adapter import AdaptRequest
from edge.inference.adapting.steps import adapt
from edge.inference.cpu.decode import decode
from edge.inference.cpu.onnx_session import OnnxSession
from edge.inference.selftest import generated_picture
from edge.models import onnx_file
from edge.models.families import FAMILIES, ModelHints
from edge.models.heads.parser import parse_head
from edge.models.metadata import CLASS_SCORES, DECODED_BOXES
from tests import exported_models as exported
from tests import headed_models, tiny_models
from tests.headed_models import CLASSES, HEIGHT, WIDTH

# Not the picture that the cut is checked with.
PIXELS = generated_picture(WIDTH, HEIGHT, variant=3).pixels.transpose(2, 0, 1)[None] / np.float32(255)


@pytest.fixture
def adapted(tmp_path):
    def adapted_model(model, size=None, section="model", **inputs):
        path = tiny_models.save(model, tmp_path / "model.onnx")
        content = adapt(AdaptRequest(path, size, inputs, section, tmp_path / "copy.onnx"))
        return content and onnx.load_from_string(content)

    return adapted_model


def session_of(model):
    return OnnxSession(None, onnx_file.metadata_of(model), model.SerializeToString())


def read_by_family(model):
    session = session_of(model)
    layout = session.describe(ModelHints("auto", {}))
    return layout.family, decode(session.run(PIXELS), layout.head, min_score=0)


def operators_of(model):
    return [node.op_type for node in model.graph.node]


def assert_same_rows(boxes, scores, expected, score_gain=1.0):
    np.testing.assert_allclose(boxes, expected.boxes, atol=0.01)
    np.testing.assert_allclose(scores, expected.scores * score_gain, rtol=1e-4)


@pytest.mark.parametrize("family", ["yolox", "yolov5", "yolov8"])
def test_nms_is_cut_back_to_a_familys_own_table(adapted, family):
    model = adapted(getattr(exported, f"{family}_with_nms")())
    found_family, found = read_by_family(model)
    _, expected = read_by_family(getattr(headed_models, family)())
    assert found_family == family
    assert_same_rows(found.boxes, found.scores, expected)
    assert not {"NonMaxSuppression", "NonZero", "ArgMax"} & set(operators_of(model))
    assert onnx_file.metadata_of(model).adaptation == {"cut": "nms", "inputs": [], "masks": False}


@pytest.mark.parametrize("family", ["yolox", "yolov5", "yolov8"])
def test_end2end_names_a_file_that_ends_in_nms(adapted, family):
    session = session_of(adapted(getattr(exported, f"{family}_with_nms")()))
    layout = session.describe(ModelHints("end2end", {}))
    found = decode(session.run(PIXELS), layout.head, min_score=0)
    assert_same_rows(found.boxes, found.scores, read_by_family(getattr(headed_models, family)())[1])
    assert layout.input.preprocessing == FAMILIES["end2end"].preprocessing


def test_end2end_gives_its_preprocessing_to_a_cut_that_no_family_reads(adapted):
    layout = session_of(adapted(exported.unknown_with_nms())).describe(ModelHints("end2end", {}))
    assert layout.input.preprocessing == FAMILIES["end2end"].preprocessing


@pytest.mark.parametrize(
    "hints",
    [ModelHints("scrfd", {}), ModelHints("auto", {}, head=parse_head({"output": "found", "scores": {"column": 0}}))],
    ids=["family", "head"],
)
def test_a_refusal_says_that_the_outputs_are_those_of_the_cut_graph(adapted, hints):
    with pytest.raises(UserError, match="once edge has cut off its NMS"):
        session_of(adapted(exported.yolov5_with_nms())).describe(hints)


def test_the_scale_of_a_dynamic_quantisation_is_no_scaling_of_the_pixels(adapted):
    model = exported.yolov8_with_nms()
    first = model.graph.node[0]
    result = first.output[0]
    first.output[0] = "unscaled"
    quantisation = [
        helper.make_node("DynamicQuantizeLinear", ["images"], ["levels", "scale", "zero"]),
        helper.make_node("Div", ["scale", "scale"], ["factor"]),
        helper.make_node("Mul", ["unscaled", "factor"], [result]),
    ]
    for place, node in enumerate(quantisation, start=1):
        model.graph.node.insert(place, node)
    assert read_by_family(adapted(model))[0] == "yolov8"


def test_a_fixed_list_that_cannot_be_cut_is_read_as_it_is(adapted):
    exporter = exported.Exporter(exported.yolov8_with_nms())
    moved = exporter.finish(moved=exporter.op("Add", "output0", [5.0, 5, 5, 5, 0, 0]))
    model = exported.declared_as(moved, [1, 30, 6])
    assert adapted(model) is None
    assert session_of(model).describe(ModelHints("end2end", {})).head.rows == 30


def test_a_file_that_is_too_new_for_the_runtime_is_adapted(adapted):
    model = exported.yolov8_with_masks(nms=True)
    model.ir_version = 99
    family, found = read_by_family(adapted(model))
    assert family == "yolov8"
    assert_same_rows(found.boxes, found.scores, read_by_family(headed_models.yolov8())[1])


def test_scores_keep_the_square_root_that_the_graph_takes(adapted):
    family, found = read_by_family(adapted(exported.yolox_with_nms(square_root=True)))
    _, plain = read_by_family(headed_models.yolox())
    assert family == "yolox"
    assert_same_rows(found.boxes, found.scores**2, plain)


@pytest.mark.parametrize(
    "options",
    [
        {"form": "corners"},
        {"form": "centres"},
        {"form": "y first, in fractions"},
        {"further_input": "scale_factor"},
        {"further_input": "score_threshold"},
    ],
    ids=str,
)
def test_other_graphs_are_cut_at_corners_in_pixels_and_their_scores(adapted, options):
    outputs = session_of(adapted(exported.unknown_with_nms(**options))).run(PIXELS)
    _, expected = read_by_family(headed_models.yolov8())
    assert_same_rows(outputs[DECODED_BOXES][0], outputs[CLASS_SCORES][0].max(axis=1), expected, score_gain=0.5)
    assert outputs[CLASS_SCORES][0].argmax(axis=1).tolist() == expected.class_ids.tolist()


@pytest.mark.parametrize("y_first", [False, True])
def test_the_order_of_the_priors_tells_x_from_y(adapted, y_first):
    outputs = session_of(adapted(exported.priors_with_nms("last", y_first))).run(PIXELS)
    np.testing.assert_allclose(outputs[DECODED_BOXES][0, [1, -1]], [[8, 0, 16, 8], [88, 56, 96, 64]], atol=1)


def test_a_background_is_no_class(adapted):
    scores = session_of(adapted(exported.priors_with_nms("last"))).run(PIXELS)[CLASS_SCORES]
    assert scores.shape[2] == CLASSES
    assert scores.mean() < 0.15  # the background has about 0.7

    family, found = read_by_family(adapted(exported.priors_with_nms("first")))
    assert family == "ssd"
    assert found.scores.mean() < 0.3


def test_a_background_is_no_class_even_if_an_object_scores_higher(adapted):
    outputs = session_of(adapted(exported.priors_with_nms("last", sure_of_one=True))).run(PIXELS)
    assert outputs[CLASS_SCORES].shape[2] == CLASSES


def test_a_graph_that_scales_its_own_pixels_is_not_given_a_familys_preprocessing(adapted):
    model = exported.yolov8_with_nms()
    exporter = exported.Exporter(model)
    model.graph.node[0].input[0] = exporter.op("Mul", "images", 0.9)
    model.graph.node.insert(0, model.graph.node.pop())
    assert [output.name for output in adapted(model).graph.output] == [DECODED_BOXES, CLASS_SCORES]


@pytest.mark.parametrize(
    "model, advice",
    [
        (exported.unknown_with_nms("moved after the NMS"), "export it without NMS"),
        (exported.two_stages(), "use a one-stage detector"),
    ],
    ids=["moved", "two stages"],
)
def test_a_cut_that_would_give_other_boxes_is_refused(adapted, model, advice):
    with pytest.raises(UserError, match=advice):
        adapted(model)


@pytest.mark.parametrize(
    "name, height_first, given",
    [
        ("orig_target_sizes", False, {}),
        ("im_shape", True, {}),
        ("orig_target_sizes", True, {}),  # the graph, and not the name, decides the order
        ("im_shape", False, {}),
        ("hw", True, {"hw": ("height", "width")}),
    ],
)
def test_a_detr_gets_its_size_and_gives_every_query(adapted, name, height_first, given):
    model = adapted(exported.detr_with_sizes(name, height_first), **given)
    outputs = session_of(model).run(PIXELS)
    expected = session_of(exported.detr_queries()).run(PIXELS)
    np.testing.assert_allclose(outputs[DECODED_BOXES], expected["boxes"], atol=0.01)
    np.testing.assert_allclose(outputs[CLASS_SCORES], expected["scores"], atol=1e-6)
    assert not {"TopK", "Mod", "GatherElements", "Cast"} & set(operators_of(model))
    assert onnx_file.metadata_of(model).adaptation == {"cut": "top_k", "inputs": [name], "masks": False}


@pytest.mark.parametrize(
    "name, shape, element_type, given, gain",
    [
        ("pixel_mask", ["n", "h", "w"], TensorProto.INT64, {}, 1),
        ("gain", [], TensorProto.FLOAT, {"gain": (0.5,)}, 0.5),
        ("gains", [1, "n"], TensorProto.FLOAT, {"gains": (0.2, 0.3, 0.7)}, 0.4),
        ("scale_factor", [1, 2], TensorProto.FLOAT, {"scale_factor": (0.25,)}, 0.25),
    ],
)
def test_a_further_input_becomes_a_constant(adapted, name, shape, element_type, given, gain):
    _, found = read_by_family(adapted(exported.yolov8_with_input(name, shape, element_type), **given))
    _, expected = read_by_family(headed_models.yolov8())
    assert_same_rows(found.boxes, found.scores, expected, gain)


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, r"as hw int64\[-1, 2\].*`inputs: \{hw: \[height, width\]\}`"),
        ({"section": "classifiers.hat"}, "export it with the picture as its only input"),
        ({"wh": (1,)}, "no further input named wh. Beside the picture, it has hw"),
        ({"hw": (1, 2, 3)}, "does not take 3 values"),
        ({"hw": (0.5,)}, r"cannot hold \[0.5\]"),
    ],
)
def test_an_unknown_input_is_asked_for_by_name(adapted, options, message):
    with pytest.raises(UserError, match=message):
        adapted(exported.detr_with_sizes("hw"), **options)


def test_an_open_size_is_fixed_once_a_constant_holds_it(adapted):
    model = exported.detr_with_sizes()
    for side in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        side.dim_param = "open"
    with pytest.raises(UserError, match="set model.input_size"):
        adapted(model)
    assert onnx_file.inputs_of(adapted(model, (WIDTH, HEIGHT)))[0].shape == (1, 3, HEIGHT, WIDTH)


@pytest.mark.parametrize("nms", [False, True])
def test_the_layers_of_masks_are_dropped(adapted, nms):
    model = adapted(exported.yolov8_with_masks(nms))
    family, found = read_by_family(model)
    plain = headed_models.yolov8()
    assert family == "yolov8"
    assert_same_rows(found.boxes, found.scores, read_by_family(plain)[1])
    assert operators_of(model).count("Conv") == operators_of(plain).count("Conv")


def test_masks_are_recognised_without_metadata(adapted):
    family, found = read_by_family(adapted(exported.yolov5_with_masks()))
    assert family == "yolov5"
    assert_same_rows(found.boxes, found.scores, read_by_family(headed_models.yolov5())[1])


def test_a_regular_graph_is_left_alone(adapted):
    assert adapted(headed_models.yolov8()) is None
    assert adapted(exported.yolov10()) is None


@pytest.mark.parametrize("declared", [None, [1, 378, 8], [378, 8], ["rows", "columns"], [99, 7]], ids=str)
def test_an_output_has_its_real_shape_with_the_batch_first(declared):
    family, found = read_by_family(exported.declared_as(exported.without_batch_axis(), declared))
    assert family == "yolov5"
    assert_same_rows(found.boxes, found.scores, read_by_family(headed_models.yolov5())[1])
