"""`edge model try`, on models whose right preprocessing is known."""

import json

import cv2
import numpy as np
import pytest
import yaml

from edge.config.load import load, override
from edge.models.graph_builder import GraphBuilder
from edge.tools.model_trial.best_options import best_options
from edge.tools.model_trial.samples import SamplePictures
from edge.tools.model_trial.trial import PHANTOMS, ModelTrial
from edge.tools.model_trial.verdict import TrialFinding, judge
from tests import family_models, grid_models
from tests.helpers import edge, found, write_picture, write_video
from tests.tiny_models import (
    AS_SPOTS,
    SPOT_COLOURS,
    SPOT_LABELS,
    constant_model,
    save,
    spot_classifier,
    spot_picture,
    yolox_table,
)

LABELS = ("--labels", "blue,green,red")


def red_spot_model(color, std):
    """A 64x64 YOLOX that finds the cells that are red, if its pixels come in this order and are divided by `std`.

    With smaller values it finds nothing. With much larger ones it is also sure of an object in each of 64 small cells.
    """
    graph = GraphBuilder()
    cells = graph.op("AveragePool", "images", kernel_shape=[32, 32], strides=[32, 32])
    cells = graph.op("Transpose", graph.op("Reshape", cells, [1, 3, 4]), perm=[0, 2, 1])
    red = [1.0, 0, 0] if color == "rgb" else [0.0, 0, 1]
    errors = graph.op("Abs", graph.op("Sub", graph.op("Mul", cells, std / 255), red))
    error = graph.op("MatMul", errors, np.ones((3, 1)))
    scores = graph.op("Sigmoid", graph.op("Add", graph.op("Mul", error, -8.0), 4.0))
    spots = graph.op("Concat", np.tile([0.5, 0.5, 0, 0, 1], (1, 4, 1)), scores, axis=2)
    brightest = graph.op("ReduceMax", "images", keepdims=0)
    too_large = graph.op("Sigmoid", graph.op("Sub", graph.op("Mul", brightest, std / 255), 20.0))
    phantom_scores = graph.op("Mul", np.ones((1, 64, 1)), too_large)
    phantoms = graph.op("Concat", np.tile([0.5, 0.5, 0, 0, 1], (1, 64, 1)), phantom_scores, axis=2)
    graph.op("Concat", phantoms, np.zeros((1, 16, 6)), spots, axis=1, name="output")
    return graph.model({"images": (1, 3, 64, 64)}, {"output": (1, 84, 6)})


@pytest.fixture
def photos(tmp_path):
    for corner in ("top_left", "top_right", "bottom_left", "bottom_right"):
        write_picture(tmp_path / f"photos/{corner}.png", spot_picture(**{corner: "red"}))
    return tmp_path / "photos"


@pytest.fixture
def sorted_crops(tmp_path):
    for label, colour in SPOT_COLOURS.items():
        for number, brightness in enumerate([0.7, 1]):
            write_picture(tmp_path / f"crops/{label}/{number}.png", np.uint8(np.full((20, 50, 3), colour) * brightness))
    return tmp_path / "crops"


def config_with(tmp_path, **options):
    return load(None, [override("test", {"model": options, "paths": {"cache": str(tmp_path / "cache")}})])


def trial(tmp_path, model, *inputs, seconds=60, **options):
    config = config_with(tmp_path, source=save(model, tmp_path / "model.onnx"), **options)
    outcome = ModelTrial(config).run(SamplePictures(list(map(str, inputs))), seconds)
    return outcome, judge(outcome)


def traits(result):
    return result.candidate.preprocessing.color, result.candidate.scaling, result.candidate.preprocessing.resize


def test_the_printed_lines_cure_a_detector_that_invents_objects(tmp_path, photos):
    model = save(red_spot_model("rgb", 255), tmp_path / "model.onnx")
    printed = edge("model", "try", model, photos, "--set", "model.family=yolox", "--labels", "red", cwd=tmp_path).out
    assert "#1 (rgb, 0..1, top_left) is clearly better" in printed
    assert "in use now, invents objects" in printed
    assert max(map(len, printed.partition("model:")[0].splitlines())) <= 120
    assert cv2.imread(str(tmp_path / "model-try.jpg")).std() > 10

    (tmp_path / "edge.yaml").write_text(printed[printed.index("\nmodel:") :])
    (record,) = edge("detect", photos / "top_right.png", "-c", tmp_path / "edge.yaml").records
    assert found(record) == [("red", [64, 0, 128, 64])]


def test_steady_and_confident_phantoms_do_not_win(tmp_path, photos):
    outcome, verdict = trial(tmp_path, red_spot_model("bgr", 255), photos, family="yolox")
    surest = max(outcome.results, key=lambda result: sum(each.scores.sum() for each in result.found))
    assert surest.fault == PHANTOMS
    assert traits(verdict.best) == ("bgr", "0..1", "top_left")


def test_one_picture_gives_only_a_guess(tmp_path, photos):
    _, verdict = trial(tmp_path, red_spot_model("rgb", 255), photos / "top_left.png", family="yolox")
    assert (verdict.finding, traits(verdict.best)) == (TrialFinding.GUESS, ("rgb", "0..1", "top_left"))


def test_a_resizing_that_the_pictures_leave_open_is_marked_as_a_guess(tmp_path):
    for number in range(4):  # a square fills the input, however it is resized
        write_picture(tmp_path / f"squares/{number}.png", spot_picture(128, 128, bottom_right="red"))
    outcome, verdict = trial(tmp_path, red_spot_model("rgb", 255), tmp_path / "squares", family="yolox")
    assert verdict.finding == TrialFinding.BETTER
    lines = best_options(config_with(tmp_path, source=str(tmp_path / "model.onnx")), outcome, verdict)[
        "model"
    ].splitlines()
    assert [line for line in lines if "#" in line] == ["    resize: top_left    # a guess"]


def test_the_printed_lines_of_a_model_without_a_family_give_what_was_tried(tmp_path, photos):
    head = {
        "strides": [8, 16, 32],
        "boxes": {"column": 0, "coding": "yolox"},
        "objectness": {"column": 4},
        "scores": {"column": 5},
        "nms": False,  # unlike any family's
    }
    outcome, verdict = trial(tmp_path, red_spot_model("rgb", 255), photos, head=head)
    assert outcome.default is None and traits(verdict.best)[:2] == ("rgb", "0..1")
    config = config_with(tmp_path, source=str(tmp_path / "model.onnx"), head=head)
    (tmp_path / "edge.yaml").write_text(best_options(config, outcome, verdict)["model"])
    pasted = ModelTrial(load(tmp_path / "edge.yaml")).run(SamplePictures([str(photos)]), seconds=0)
    assert pasted.default.candidate.layout == verdict.best.candidate.layout


def test_the_familys_own_stays_where_it_is_right(tmp_path, photos):
    _, verdict = trial(tmp_path, red_spot_model("bgr", 1), photos, family="yolox")
    assert (verdict.finding, traits(verdict.best)) == (TrialFinding.DEFAULT, ("bgr", "0..255", "top_left"))


def test_it_says_when_all_candidates_give_the_same(tmp_path, photos):
    model = constant_model((1, 3, 64, 64), output=yolox_table(64, [(8, 8, 60, 60, 0.9, 1)]))
    outcome, verdict = trial(tmp_path, model, photos, family="yolox")
    assert verdict.finding == TrialFinding.DEFAULT and not verdict.rivals
    assert {each.candidate.pixel_format for each in verdict.equals} == {
        each.candidate.pixel_format for each in outcome.results
    }


def test_pictures_without_objects_give_no_options(tmp_path):
    model = save(red_spot_model("rgb", 255), tmp_path / "model.onnx")
    picture = write_picture(tmp_path / "empty.png", spot_picture())
    printed = edge("model", "try", model, picture, "--set", "model.family=yolox", cwd=tmp_path).out
    assert "cannot tell the candidates apart" in printed and "preprocess:" not in printed


def test_each_family_that_fits_is_tried(tmp_path):
    table = family_models.dense_table(7)
    table[-4:, 4:] = family_models.SPOTS
    model = save(family_models.Spots(family_models.UNIT).table("output", table).model(), tmp_path / "model.onnx")
    picture = write_picture(tmp_path / "a.png", spot_picture(256, 128, top_left="red", bottom_right="green"))
    report = json.loads(edge("model", "try", model, picture, "--json", cwd=tmp_path).out)
    assert {"yolov5", "yolov8"} <= {candidate["family"] for candidate in report["candidates"]}
    assert yaml.safe_load(report["yaml"]["model"])["model"]["family"] == "yolov8"


def test_folders_named_by_label_settle_a_classifier_that_is_refused(tmp_path, sorted_crops):
    model = save(spot_classifier(), tmp_path / "My Colour.onnx")
    report = json.loads(edge("model", "try", model, sorted_crops, *LABELS, "--json", cwd=tmp_path).out)
    assert report["finding"] == "found"
    assert {each["preprocess"]["color"] for each in report["candidates"] if each["accuracy"] == 1} == {"bgr"}

    (tmp_path / "edge.yaml").write_text(report["yaml"]["model"] + report["yaml"]["classifiers"])
    config = load(tmp_path / "edge.yaml")
    assert config.classifiers["my-colour"].preprocess == config.model.preprocess
    (record,) = edge("detect", sorted_crops / "red/0.png", "-c", tmp_path / "edge.yaml").records
    assert record["detections"][0]["label"] == "red"


def test_a_classifier_that_is_often_wrong_in_every_way_gives_only_a_guess(tmp_path, sorted_crops):
    for number in range(2, 6):
        write_picture(sorted_crops / f"green/{number}.png", np.full((20, 50, 3), SPOT_COLOURS["red"], np.uint8))
    outcome, verdict = trial(tmp_path, spot_classifier(), sorted_crops, labels=SPOT_LABELS)
    assert (verdict.finding, outcome.accuracy_of(verdict.best)) == (TrialFinding.GUESS, 0.6)


def test_a_classifier_that_is_refused_is_tried_at_a_given_size(tmp_path, photos):
    outcome, _ = trial(tmp_path, grid_models.classifier(), photos, input_size="192x64")
    assert outcome.default is None and outcome.results[0].candidate.layout.input.width == 192


def test_without_the_truth_a_classifiers_best_is_called_a_guess(tmp_path, sorted_crops):
    model = save(spot_classifier(), tmp_path / "model.onnx")
    printed = edge("model", "try", model, *sorted_crops.glob("*/*.png"), cwd=tmp_path).out
    assert "only a guess" in printed and "a folder for each label" in printed
    assert printed.count("preprocess:    # a guess") == 2


def test_a_classifier_that_is_sure_of_one_class_has_no_merit(tmp_path, photos):
    outcome, verdict = trial(tmp_path, constant_model((1, 3, 32, 32), output=[[0, 9.0, 0]]), photos)
    assert verdict.finding == TrialFinding.NOTHING
    assert outcome.results[0].found[0].scores[0] > 0.99


def test_a_grey_classifier_has_no_colour_orders(tmp_path, sorted_crops):
    outcome, _ = trial(tmp_path, spot_classifier(channels=1), sorted_crops, labels=SPOT_LABELS)
    assert {traits(result)[:2] for result in outcome.results} == {
        ("grey", name) for name in ("0..1", "-1..1", "0..255")
    }


def test_a_model_takes_its_own_options_from_the_configuration_and_no_other_models(tmp_path, sorted_crops):
    model = save(spot_classifier(), tmp_path / "model.onnx")
    other = save(spot_classifier(), tmp_path / "other.onnx")
    settings = {
        "model": {"source": "detector.onnx", "family": "yolov8", "labels": ["cat"], "preprocess": AS_SPOTS},
        "classifiers": {"paint": {"source": "model.onnx", "labels": SPOT_LABELS, "preprocess": AS_SPOTS}},
    }
    (tmp_path / "edge.yaml").write_text(yaml.safe_dump(settings))
    flags = (sorted_crops, "-c", tmp_path / "edge.yaml", "--json")
    report = json.loads(edge("model", "try", model, *flags, cwd=tmp_path).out)
    assert report["finding"] == "default" and "paint:" in report["yaml"]["classifiers"]
    assert "--labels" in edge("model", "try", other, *flags, cwd=tmp_path, expect=2).err


def test_the_sheet_replaces_no_file_unasked_and_is_not_taken_for_a_picture(tmp_path, photos):
    model = save(spot_classifier(), tmp_path / "model.onnx")
    mine = write_picture(photos / "model-try.jpg", spot_picture()).read_bytes()
    (photos / "broken.png").write_text("no picture")
    done = edge("model", "try", model, ".", "--json", cwd=photos, expect=2)
    report = json.loads(done.out)
    assert "broken.png" in done.err and len(report["pictures"]) == 4
    assert report["sheet"] == "model-try-2.jpg" and (photos / "model-try.jpg").read_bytes() == mine
    refused = edge("model", "try", model, ".", "--sheet", "top_left.png", cwd=photos, expect=2)
    assert "is one of the pictures" in refused.err


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["empty"], 2, "there is nothing to try the model on"),
        (["broken.png"], 2, "none of the pictures could be read"),
        (["good.png", "--sheet", "absent/sheet.jpg"], 2, "cannot write absent/sheet.jpg"),
        (["good.png", "--sheet", "full.jpg"], 1, "cannot write full.jpg"),
    ],
)
def test_bad_input_is_named_and_leaves_no_sheet(tmp_path, arguments, status, message):
    model = save(spot_classifier(), tmp_path / "model.onnx")
    write_picture(tmp_path / "good.png", spot_picture())
    (tmp_path / "broken.png").write_text("no picture")
    (tmp_path / "empty").mkdir()
    (tmp_path / "full.jpg").symlink_to("/dev/full")
    done = edge("model", "try", model, *arguments, cwd=tmp_path, expect=status)
    assert message in done.err and not done.out
    assert not (tmp_path / "model-try.jpg").exists()


def test_many_pictures_are_sampled_from_every_folder_and_within_the_time(tmp_path):
    for number in range(300):
        write_picture(tmp_path / f"crops/{'blue' if number < 290 else 'red'}/{number}.png", spot_picture(4, 4))
    names = [sample.name for sample in SamplePictures([str(tmp_path / "crops")]).read(20)]
    assert len(set(names)) == 20 and sum(name.startswith("red/") for name in names) == 10
    outcome, _ = trial(tmp_path, spot_classifier(), tmp_path / "crops", seconds=0, labels=SPOT_LABELS)
    assert len(outcome.pictures) == 1


def test_a_video_gives_frames_that_lie_apart(tmp_path):
    video = write_video(tmp_path / "a.avi", [spot_picture()] * 60, fps=10)
    assert [sample.name for sample in SamplePictures([str(video)]).read(40)] == ["a.avi #0", "a.avi #25", "a.avi #50"]
