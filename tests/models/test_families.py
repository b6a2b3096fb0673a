"""Each family on the CPU path, and what is refused."""

import json

import numpy as np
import onnx
import pytest

from edge import Detector, UserError
from edge.models.families import FAMILIES
from edge.models.family_names import family_names
from edge.models.graph_builder import GraphBuilder
from edge.models.jetpack4 import obstacles
from tests import family_models as models
from tests.family_models import CELLS, MAKERS, UNIT, Spots, assert_right
from tests.helpers import edge, write_picture
from tests.models.test_real_models import OLD_RUNTIME
from tests.tiny_models import AS_IMAGENET, constant_model, save, spot_picture

QUARTERS = {"top_left": "green", "bottom_left": "red", "bottom_right": "blue"}
PICTURE = spot_picture(256, 128, **QUARTERS)
DETECTORS = [name for name in MAKERS if name != "classifier"]


@pytest.fixture
def load(tmp_path):
    return lambda model, **keywords: Detector(save(model, tmp_path / "model.onnx"), backend="cpu", **keywords)


def test_the_option_offers_every_family():
    assert set(family_names()) == {name for family in FAMILIES.values() for name in family.names}


@pytest.mark.parametrize("input_options", [{}, {"nhwc": True}, {"batch": "n"}, {"batch": 3}], ids=str)
@pytest.mark.parametrize("name", DETECTORS)
def test_each_family_is_recognised_and_gives_the_right_boxes(load, name, input_options):
    detector = load(MAKERS[name](**input_options))
    found = detector(PICTURE)
    assert detector._backend.layout.family == name.replace("pose", "yolov8")
    assert list(found.extra) == {"pose": ["keypoints"], "yunet": ["landmarks"]}.get(name, [])
    assert_right(found, only_red=name == "yunet", **QUARTERS)
    assert len(detector(spot_picture())) == 0


def test_half_floats(load):
    assert_right(load(models.in_half_floats(models.yolov5()))(PICTURE), **QUARTERS)


def test_a_letterbox_is_undone_for_boxes_and_points_but_not_for_visibility(load):
    frame = PICTURE[:, 4:-4]
    (points,) = load(models.pose(), classes=[2])(frame).extra["keypoints"]
    np.testing.assert_allclose(points[:6], [16 - 4, 72, 0.75, 112 - 4, 72, 0.75], atol=0.01)


@pytest.mark.parametrize("softmax", [False, True])
def test_a_classifier_gives_its_best_classes(load, softmax):
    preprocess = {**AS_IMAGENET, "crop": 1}
    found = load(models.classifier(softmax), min_score=0, max_detections=2, preprocess=preprocess)(PICTURE)
    weights = np.exp([2.2, 0, -8, -8])
    assert not found.located and found.class_ids.tolist() == [1, 3]
    np.testing.assert_allclose(found.scores, (weights / weights.sum())[:2], atol=0.02)


def test_a_classifiers_record_has_no_box(tmp_path):
    model = save(models.classifier(), tmp_path / "m.onnx")
    picture = write_picture(tmp_path / "a.png", PICTURE)
    preprocess = ("--set", f"model.preprocess={AS_IMAGENET}")
    (record,) = edge("detect", picture, "--model", model, *preprocess, "--annotate", tmp_path / "seen").records
    assert [(found["label"], found["box"]) for found in record["detections"]] == [("1", None)]


def test_an_open_size_comes_from_the_user_or_the_metadata(load):
    with pytest.raises(UserError, match=r"set model\.input_size"):
        load(models.yolov8(open_size=True))
    assert_right(load(models.yolov8(open_size=True), input_size="128x64")(PICTURE), **QUARTERS)
    assert_right(load(models.yolov8({"imgsz": [64, 128]}, open_size=True))(PICTURE), **QUARTERS)
    with pytest.raises(UserError, match="input_size does not fit"):
        load(models.yolov8(), input_size=640)


@pytest.mark.parametrize("name", ["yolox", "yolov5"])
def test_one_class_models_that_end_in_six_are_told_apart(load, name):
    detector = load(MAKERS[name](classes=1))
    assert detector._backend.layout.family == name
    assert_right(detector(PICTURE), only_red=True, **QUARTERS)


def test_a_table_that_fits_two_families_needs_the_option_or_metadata(load):
    """An anchor-free YOLOv5 with two classes, or a transposed YOLOv8 with three."""
    table = models.dense_table(7)
    table[-4:, 4:] = models.SPOTS
    spots = Spots(UNIT).table("output", table)
    with pytest.raises(UserError, match=r"yolov5 \(2 classes\) or yolov8 \(3 classes\).*model\.family"):
        load(spots.model())
    assert_right(load(spots.model(), family="yolov8")(PICTURE), **QUARTERS)
    assert_right(load(spots.model(names=["b", "g", "r"]))(PICTURE), **QUARTERS)


def noise_model(shape=(1, 3, 64, 128), **outputs):
    """Returns a model whose outputs have these shapes, and hold random numbers."""
    random = np.random.RandomState(0)
    return constant_model(shape, **{name: random.normal(0, 3, size) for name, size in outputs.items()})


@pytest.mark.parametrize(
    "model, family, reason",
    [
        (noise_model(odd=(1, 7, 9, 11)), "auto", r"odd float32\[1, 7, 9, 11\]. No family.*\n.*model\.head"),
        (noise_model(out=(1, 3 * CELLS, 85)), "auto", "looks like yolov5, but"),
        (noise_model(out=(1, CELLS, 85)), "auto", "looks like yolox, but its scores"),
        (noise_model(out=(1, 300, 6)), "auto", "looks like end2end, but its boxes"),
        (constant_model((1, 3, 64, 64), out=[[[0, 0, 9, 9, 0.5, 0.5]] * 9]), "auto", "not a score and a class number"),
        (noise_model(boxes=(1, 50, 4), scores=(1, 50, 21)), "auto", "looks like ssd, but its boxes"),
        (noise_model(out=(1, 1)), "auto", "one number"),
        (noise_model((1, 2, 64, 128), out=(1, 10)), "auto", "is a picture"),
        (models.detr(nothing=-9), "auto", "could be rfdetr .* or rtdetr"),
        (models.yolov8({"task": "segment"}), "auto", "task is segment"),
        (models.yolov8({"task": "obb"}), "auto", "task is obb"),
        (models.yolov8({"names": ["a", "b"]}), "auto", "metadata names 2"),
        (models.yolox(), "yolov5", "not decoded"),
        (models.yolox(), "detr", "check model.source and model.family"),
        (models.efficient_nms_plugin(), "auto", "EfficientNMS_TRT, a plugin"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_what_would_give_nonsense_is_refused(load, model, family, reason):
    with pytest.raises(UserError, match=reason):
        load(model, family=family)


def test_weights_in_a_file_of_their_own(tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save_model(models.yolov8(), str(path), save_as_external_data=True, location="m.onnx.data")
    assert_right(Detector(path, backend="cpu")(PICTURE), **QUARTERS)
    (tmp_path / "m.onnx.data").unlink()
    with pytest.raises(UserError, match="keep the two files together"):
        Detector(path, backend="cpu")


def test_a_file_that_is_stamped_with_a_later_format_than_it_uses(load):
    model = models.yolov8()
    model.ir_version = 99
    assert_right(load(model)(PICTURE), **QUARTERS)


@pytest.mark.parametrize("zero_point, lacking", [(0, []), (-128, ["QuantizeLinear"])])
def test_jetpack_4_takes_only_symmetric_quantisation(zero_point, lacking):
    graph = GraphBuilder()
    scale = (np.float32(0.1), np.int8(zero_point))
    graph.op("DequantizeLinear", graph.op("QuantizeLinear", "x", *scale), *scale, name="y")
    assert [obstacle.subject for obstacle in obstacles(graph.model({"x": [1]}, {"y": [1]}))] == lacking


def test_no_export_is_promised_to_avoid_grid_sample(tmp_path):
    model = models.end2end()
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros((1, 1, 1, 2), np.float32), "places"))
    model.graph.node.append(onnx.helper.make_node("GridSample", ["images", "places"], ["unused"]))
    model.opset_import[0].version = 16
    shown = edge("model", "inspect", save(model, tmp_path / "new.onnx")).out
    assert "use a model without it" in shown and "Export it again" not in shown


@pytest.mark.parametrize(
    "operators, remedy",
    [
        (["Novelty"], "it lacks Novelty; export the model again, with opset 13"),
        (["Novelty", "GridSample"], "use a model without it" if OLD_RUNTIME else "it lacks Novelty"),
    ],
)
def test_an_operator_that_the_runtime_lacks_is_named_with_a_remedy_that_fits(load, operators, remedy):
    model = models.end2end()
    model.graph.node.extend(onnx.helper.make_node(name, ["images", "images"], [name]) for name in operators)
    model.opset_import[0].version = 17
    with pytest.raises(UserError, match=remedy):
        load(model)


def test_inspect_names_what_jetpack_4_lacks_and_the_export_that_works(tmp_path):
    model = models.end2end()
    model.graph.node[-1].output[0] = "almost"
    model.graph.node.extend(
        [
            onnx.helper.make_node("Mod", ["almost", "large"], ["rest"], fmod=1),
            onnx.helper.make_node("Round", ["rest"], ["output0"]),
        ]
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(1e4, np.float32), "large"))
    model.opset_import[0].version = 14
    path = save(model, tmp_path / "new.onnx")
    report = json.loads(edge("model", "inspect", path, "--json").out)
    lacking = {obstacle["subject"]: obstacle["tensorrt"] for obstacle in report["jetpack4"]}
    assert lacking == {"opset 14": ["8.0", "8.2"], "Mod": ["8.0", "8.2"], "Round": ["8.0"]}
    assert report["family"] == "end2end"
    assert "opset=12" in report["export"] and "end2end=False" in report["export"]
    assert "warning: Mod (TensorRT 8.0 and 8.2)" in edge("model", "inspect", path).out


def test_inspect_shows_the_tensors_of_a_model_that_it_refuses(tmp_path):
    assert "keypoints, 15 numbers" in edge("model", "inspect", save(models.pose(), tmp_path / "pose.onnx")).out
    shown = edge("model", "inspect", save(noise_model(odd=(1, 7, 9, 11)), tmp_path / "odd.onnx"), expect=2).out
    assert "odd float32[1, 7, 9, 11]" in shown and "edge cannot run it" in shown


def test_scores_for_each_class_stay_scores_when_one_is_rounded_to_just_below_zero(load):
    model = constant_model((1, 3, 64, 64), scores=[[0.9, -6e-8, 0.8]])
    model.graph.node.append(onnx.helper.make_node("Sigmoid", ["images"], ["unused"]))
    np.testing.assert_allclose(load(model, preprocess=AS_IMAGENET)(PICTURE).scores, [0.9, 0.8])
