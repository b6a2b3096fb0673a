"""`edge eval`."""

import json
import re

import cv2
import numpy as np
import pytest

from edge.config.load import load, override
from edge.core.detections import Detections
from edge.core.errors import UserError
from edge.tools.evaluation.matching import agreement
from edge.tools.evaluation.suite import Evaluation
from tests import coco, family_models
from tests.helpers import edge, write_picture
from tests.tiny_models import AS_IMAGENET, save, spot_picture

QUICK = ("--seconds", "0.1")


def first_row(*arguments):
    return json.loads(edge("eval", *arguments, *QUICK, "--json").out)["results"][0]


@pytest.fixture
def labelled(tmp_path):
    """Returns the arguments for one labelled photo.

    The red spot is labelled exactly, the blue one with an IoU of 0.72, and the green object is not there.
    """
    write_picture(tmp_path / "photos/a.png", spot_picture(top_left="red", top_right="blue"))
    boxes = {7: [0, 0, 64, 64], 8: [64, 0, 64, 46], 9: [0, 64, 64, 64]}
    truth = {
        "images": [{"id": 1, "file_name": "val\\a.png", "width": 128, "height": 128}],
        "categories": [{"id": 7, "name": "Red"}, {"id": 8, "name": "blue"}, {"id": 9, "name": "green"}],
        "annotations": [{"image_id": 1, "category_id": number, "bbox": box} for number, box in boxes.items()],
    }
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    return tmp_path / "photos", "--truth", tmp_path / "truth.json"


def test_map_as_a_table_as_json_and_as_a_plot(spots, labelled, tmp_path):
    row = first_row(*labelled, *spots)
    assert (row["map"], row["map50"]) == pytest.approx((1.5 / 3, 2 / 3))
    done = edge("eval", *labelled, *spots, *QUICK, "--plot", tmp_path / "plot.png")
    assert "0.500" in done.out and "warning" not in done.err
    assert cv2.imread(str(tmp_path / "plot.png")).std() > 10


def test_labels_of_other_classes_are_refused(spot_model, labelled):
    assert "set model.labels" in edge("eval", *labelled, "--model", spot_model, expect=2).err


def test_labels_that_do_not_fit_are_refused(spot_model, labelled, caplog):
    photos, _, truth_file = labelled
    model = {"source": spot_model, "labels": ["blue", "green", "red"], "backend": "cpu"}
    config = load(None, [override("test", {"model": model})])

    def evaluate(truth):
        Evaluation(config, photos, truth, seconds=0.01).run(precisions=None)

    for folder in (photos, photos.parent):
        with pytest.raises(UserError, match="takes a folder only if"):
            evaluate(folder)

    write_picture(photos / "a.png", spot_picture(64, 64))
    evaluate(truth_file)
    assert "is 64x64, and was labelled at 128x128" in caplog.text

    truth_file.write_text(truth_file.read_text().replace("46", "NaN"))
    with pytest.raises(UserError, match=re.escape("a bbox is [64, 0, 64, nan]")):
        evaluate(truth_file)

    truth_file.write_text('{"images": []}')
    with pytest.raises(UserError, match="not in COCO's JSON format"):
        evaluate(truth_file)


def test_a_classifier_is_scored_by_its_folders(tmp_path):
    for name, colour in {"red/a": "red", "red/b": "red", "red/c": "blue", "Green/a": "green"}.items():
        write_picture(tmp_path / f"photos/{name}.png", spot_picture(256, 128, top_left=colour))
    model = ("--model", save(family_models.classifier(), tmp_path / "m.onnx"), "--set", "model.backend=cpu")
    model += ("--set", f"model.preprocess={AS_IMAGENET}")
    row = first_row(tmp_path / "photos", *model, "--set", "model.labels=[blue, green, red, none]")
    assert (row["top1"], row["top5"]) == (0.75, 1)
    assert "no class named as the folder" in edge("eval", tmp_path / "photos", *model, expect=2).err


def test_agreement_counts_the_boxes_of_both_sides():
    def boxes(*rows):
        return Detections(np.float32([[x, 0, x + 10, 10, score, class_id] for x, score, class_id in rows]))

    ours = boxes((0, 0.9, 0), (20, 0.9, 0), (40, 0.1, 0))
    theirs = boxes((1, 0.8, 0), (20, 0.9, 1), (60, 0.9, 0))
    assert agreement([ours], [theirs], 0.3) == (2, 5)


@pytest.mark.full
def test_map_is_that_of_pycocotools(data):
    pytest.importorskip("pycocotools", reason="it has no wheel for this Python")
    arguments = (data / "coco/images", "--model", data / "models/yolox_nano.onnx", "--set", "model.backend=cpu")
    theirs = coco.mean_average_precision(data, edge("detect", *arguments, *coco.MAP_SETTINGS).records)
    assert first_row(*arguments, "--truth", data / "coco/instances.json")["map"] == pytest.approx(theirs, abs=0.001)
