"""Opening classifiers, and what they answer for a crop, on the CPU."""

import re
from contextlib import closing

import cv2
import numpy as np
import pytest

from edge.core.errors import UserError
from edge.core.region import Region
from edge.inference.classifiers import open_classifier
from edge.inference.scheduling.crop_runner import with_surroundings
from edge.models.graph_builder import GraphBuilder
from tests import tiny_models
from tests.classifier_rig import ClassifierRig, colour_classifier, config_with, fails_on_green
from tests.tiny_models import AS_SPOTS, SPOT_COLOURS, SPOT_LABELS, save, spot_picture

TOP_LEFT = Region(0, 0, 64, 64)


@pytest.fixture
def colour(tmp_path):
    return colour_classifier(tmp_path)


@pytest.fixture
def answer(spot_model):
    """Returns a function that gives a classifier's scores for one region of a picture."""

    def answer(classifier, pixels, region, **sections):
        with closing(ClassifierRig(config_with(spot_model, {"colour": classifier}, **sections))) as rig:
            (scores,) = rig.scores(pixels, "colour", [region])
        return scores

    return answer


def best(scores):
    return max(scores, key=scores.get)


def test_none_of_the_detectors_settings_reach_a_classifier(answer, colour):
    picture = spot_picture(top_left="red")
    plain = answer(colour, picture, TOP_LEFT)
    assert list(plain)[0] == "red" and sum(plain.values()) == pytest.approx(1) and len(plain) == 3
    model = {"labels": ["x", "y", "z"], "family": "yolox", "input_size": "64x64", "preprocess": {"color": "rgb"}}
    detection = {"min_score": 0.9, "classes": ["x"], "merge": {"both": ["x", "z"]}, "max_detections": 1}
    assert answer(colour, picture, TOP_LEFT, model=model, detection=detection) == plain


def test_a_stretched_crop_is_what_opencv_makes_of_the_objects_pixels(answer, colour):
    pixels = np.random.RandomState(1).randint(0, 256, (200, 300, 3)).astype(np.uint8)
    logits = 6 * cv2.resize(pixels[21:190, 33:140], (32, 32)).mean(axis=(0, 1)) / 255
    expected = dict(zip(SPOT_LABELS, np.exp(logits) / np.exp(logits).sum()))
    assert answer(colour, pixels, Region(33, 21, 140, 190)) == pytest.approx(expected, abs=1e-4)


def test_of_classes_that_share_a_label_the_best_counts(answer, colour):
    scores = answer({**colour, "labels": ["cold", "warm", "warm"]}, spot_picture(top_left="red"), TOP_LEFT)
    assert scores["warm"] > 0.9


def imagenet_like(path):
    """Saves a classifier of 1,000 classes. Class 1 wins if any red shows, and else class 0."""
    graph = GraphBuilder()
    brightest = graph.op("Reshape", graph.op("MaxPool", "images", kernel_shape=[32, 32]), [1, 3])
    weights = np.zeros((3, 1000))
    weights[0, :2] = -5, 5
    graph.op("Softmax", graph.op("MatMul", brightest, weights), axis=1, name="output")
    return save(graph.model({"images": (1, 3, 32, 32)}, {"output": (1, 1000)}), path)


@pytest.mark.parametrize("preprocess, sees_the_head", [({}, True), ({"resize": "crop"}, False)])
def test_an_upright_object_keeps_its_head_unless_the_user_asks_for_the_middle(
    answer, tmp_path, preprocess, sees_the_head
):
    pixels = np.zeros((128, 128, 3), np.uint8)
    pixels[10:20, 50:80] = SPOT_COLOURS["red"]
    classifier = {"source": imagenet_like(tmp_path / "imagenet.onnx"), "preprocess": preprocess}
    scores = answer(classifier, pixels, Region(50, 10, 80, 110))
    assert best(scores) == ("1" if sees_the_head else "0") and len(scores) == 5


def test_surroundings_hold_the_object_and_stay_within_the_view(spot_model, tmp_path):
    config = config_with(spot_model, {"any": {"source": imagenet_like(tmp_path / "imagenet.onnx")}})
    with closing(open_classifier(config, "any").backend) as backend:
        target = backend.layout.input
    view = Region(20, 10, 220, 110)
    assert with_surroundings(Region(110, 41, 130, 79), view, target) == Region(100, 40, 140, 80)
    random = np.random.RandomState(1)
    for _ in range(300):
        x1, x2 = sorted(random.choice(range(view.x1, view.x2 + 1), 2, replace=False).tolist())
        y1, y2 = sorted(random.choice(range(view.y1, view.y2 + 1), 2, replace=False).tolist())
        wide = with_surroundings(Region(x1, y1, x2, y2), view, target)
        assert view.x1 <= wide.x1 <= x1 < x2 <= wide.x2 <= view.x2
        assert view.y1 <= wide.y1 <= y1 < y2 <= wide.y2 <= view.y2


def open_sized(path):
    graph = GraphBuilder()
    means = graph.op("ReduceMean", "images", axes=[2, 3], keepdims=0)
    graph.op("Softmax", graph.op("Mul", means, [6.0]), axis=1, name="output")
    return save(graph.model({"images": (1, 3, "height", "width")}, {"output": (1, 3)}), path)


def test_a_file_that_leaves_its_size_open_runs_at_the_given_one(answer, colour, tmp_path):
    classifier = {**colour, "source": open_sized(tmp_path / "open.onnx"), "input_size": "16x48"}
    assert best(answer(classifier, spot_picture(top_left="green"), TOP_LEFT)) == "green"


def test_eighty_classes_are_not_taken_for_cocos(spot_model, tmp_path):
    model = tiny_models.constant_model((1, 3, 32, 32), output=np.full((1, 80), 1 / 80))
    config = config_with(spot_model, {"any": {"source": save(model, tmp_path / "80.onnx"), "preprocess": AS_SPOTS}})
    classifier = open_classifier(config, "any")
    classifier.backend.close()
    assert classifier.labels[:2] == ("0", "1")


def embedding(path):
    return save(tiny_models.constant_model((1, 3, 32, 32), embedding=np.linspace(-1, 1, 128)[None]), path)


def a_detector(path):
    return save(tiny_models.spot_model(), path)


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"source": a_detector}, "not a classifier.*classifiers.colour.source"),
        ({"source": embedding, "labels": None}, "embedding.*classifiers.colour.labels"),
        ({"source": open_sized}, "set classifiers.colour.input_size"),
        ({"input_size": "16x16"}, "classifiers.colour.input_size does not fit"),
        ({"labels": SPOT_LABELS[:2]}, "classifiers.colour.labels has 2 names"),
        ({"sha256": "0" * 64}, "correct classifiers.colour.sha256"),
        ({"preprocess": None}, "classifiers.colour.preprocess.*\nclassifiers:\n  colour:\n    preprocess:\n"),
    ],
    ids=["detector", "embedding", "open size", "wrong size", "labels", "hash", "preprocessing"],
)
def test_a_refusal_names_only_options_that_a_classifier_has(spot_model, colour, tmp_path, changes, words):
    options = {**colour, **changes}
    if callable(options["source"]):
        options["source"] = options["source"](tmp_path / "other.onnx")
    with pytest.raises(UserError, match=f"(?s){words}") as refusal:
        open_classifier(config_with(spot_model, {"colour": options}), "colour")
    assert not re.search(r"\bmodel\.[a-z]", str(refusal.value))


def test_one_that_gives_nan_is_taken_out_and_the_other_goes_on(spot_model, colour, tmp_path):
    classifiers = {"colour": colour, "brittle": {**colour, "source": fails_on_green(tmp_path)}}
    with closing(ClassifierRig(config_with(spot_model, classifiers))) as rig:
        assert best(*rig.scores(spot_picture(top_left="red"), "brittle", [TOP_LEFT])) == "red"
        assert rig.scores(spot_picture(top_left="green"), "brittle", [TOP_LEFT] * 2) == []
        assert "set classifiers.brittle.precision: fp32" in str(rig.runner.classifiers["brittle"].failure)
        assert rig.scores(spot_picture(top_left="red"), "brittle", [TOP_LEFT]) == []
        assert best(*rig.scores(spot_picture(top_left="green"), "colour", [TOP_LEFT])) == "green"
