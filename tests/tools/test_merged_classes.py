"""`detection.merge` and a camera's `classes` in `edge detect`, `edge replay`, `edge eval` and edge.Detector."""

import json

import pytest

from edge import Detector
from edge.config.load import load, override
from edge.tools.evaluation.suite import Evaluation
from tests import family_models
from tests.helpers import edge, fake_gpu, write_picture, write_video
from tests.tiny_models import AS_IMAGENET, SPOT_LABELS, constant_model, save, spot_picture, yolox_table

LABELS = ["person", "car", "truck"]
VEHICLES = {"vehicle": ["truck", "car"]}
# A van that is both a truck and a car, and two people who overlap just as much.
BOXES = [(8, 8, 40, 30, 0.9, 2), (9, 8, 41, 30, 0.8, 1), (10, 34, 20, 60, 0.7, 0), (10, 35, 20, 61, 0.6, 0)]
OUTPUTS = {"yolox": yolox_table(64, BOXES, classes=3), "end2end": [BOXES]}


def street_model(folder, family="yolox"):
    return save(constant_model((1, 3, 64, 64), output=OUTPUTS[family]), folder / "street.onnx")


def street_file(folder, family="yolox", backend="cpu", **camera):
    """Returns a configuration file in which the vehicles are merged."""
    model = {"source": str(street_model(folder, family)), "family": family, "labels": LABELS, "backend": backend}
    settings = {"cameras": {"a": {"source": "0", **camera}}, "model": model, "detection": {"merge": VEHICLES}}
    (folder / "edge.yaml").write_text(json.dumps(settings, indent=1))
    return folder / "edge.yaml"


def summary(record):
    return [(found["label"], found["class_id"], found["score"]) for found in record["detections"]]


@pytest.mark.parametrize("backend", ["cpu", pytest.param("tensorrt", marks=pytest.mark.full)])
@pytest.mark.parametrize("family, people", [("yolox", [0.7]), ("end2end", [0.7, 0.6])])
def test_detect_gives_a_van_one_box_whatever_the_cameras_list(tmp_path, backend, family, people):
    """A model that needs no NMS gets it for merged classes only."""
    file = street_file(tmp_path, family, backend, classes=["of another model"])
    picture = write_picture(tmp_path / "a.png", spot_picture())
    done = edge("detect", picture, "-c", file, env=fake_gpu() if backend == "tensorrt" else {})
    assert summary(json.loads(done.out)) == [("vehicle", 1, 0.9), *(("person", 0, score) for score in people)]


def test_a_detector_labels_each_member_with_its_group(tmp_path):
    options = {"family": "yolox", "labels": LABELS, "backend": "cpu", "merge": VEHICLES, "classes": "vehicle"}
    with Detector(street_model(tmp_path), **options) as detector:
        assert detector.labels == ("person", "vehicle", "vehicle")
        assert detector(spot_picture()).class_ids.tolist() == [1]


def test_replay_reports_the_cameras_classes_under_the_merged_label(tmp_path):
    video = write_video(tmp_path / "street.avi", [spot_picture(top_left="red")] * 6, fps=10)
    done = edge("replay", video, "-c", street_file(tmp_path, classes=["vehicle"]), "--frames")
    records = [json.loads(line) for line in done.out.splitlines()]
    assert [summary(record) for record in records if "detections" in record] == [[("vehicle", 1, 0.9)]] * 6
    assert [record["label"] for record in records if record["type"] == "object_appeared"] == ["vehicle"]


@pytest.mark.full
@pytest.mark.parametrize("command", ["run", "replay"])
def test_a_cameras_unknown_class_is_found_before_the_build(tmp_path, command):
    video = write_video(tmp_path / "street.avi", [spot_picture()] * 2)
    file = street_file(tmp_path, backend="tensorrt", source=str(video), classes=["vehicel"])
    line = 1 + file.read_text().partition("vehicel")[0].count("\n")
    arguments = [video] if command == "replay" else ["--set", "http.listen=null"]
    done = edge(command, *arguments, "-c", file, env=fake_gpu(journal=str(tmp_path / "builds")), expect=2)
    assert f"{file}:{line}: cameras.a.classes: the model has no class 'vehicel'; did you mean vehicle?" in done.err
    assert not (tmp_path / "builds").exists()


def evaluate(model, labels, photos, truth, preprocess=None, **detection):
    options = {"source": model, "labels": labels, "backend": "cpu", "preprocess": preprocess}
    values = {"model": options, "detection": detection}
    (row,) = Evaluation(load(None, [override("test", values)]), photos, truth, seconds=0.01).run(precisions=None)
    return row


@pytest.mark.parametrize("names", [("blue", "red"), ("Spot", "red")])
def test_eval_merges_the_truth_too(spot_model, tmp_path, names):
    """The truth has the two colours the other way round, or under the merged label."""
    photo = write_picture(tmp_path / "a.png", spot_picture(top_left="red", top_right="blue"))
    truth = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "annotations": [{"image_id": 1, "category_id": side, "bbox": [64 * side, 0, 64, 64]} for side in (0, 1)],
    }
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    row = evaluate(spot_model, SPOT_LABELS, photo, tmp_path / "truth.json", merge={"spot": ["red", "blue"]})
    assert row["map"] == 1


def test_a_classifiers_folders_may_be_named_after_a_group_or_a_member(tmp_path):
    for folder, colour in {"warm": "red", "red": "green", "green": "red", "blue": "red"}.items():
        write_picture(tmp_path / f"photos/{folder}/a.png", spot_picture(256, 128, top_left=colour))
    model = save(family_models.classifier(), tmp_path / "m.onnx")
    row = evaluate(
        model, [*SPOT_LABELS, "none"], tmp_path / "photos", None, AS_IMAGENET, merge={"warm": ["red", "green"]}
    )
    assert row["top1"] == 0.75


def test_a_classifier_lists_a_group_once(tmp_path):
    model = save(family_models.classifier(), tmp_path / "m.onnx")
    options = {"labels": [*SPOT_LABELS, "none"], "backend": "cpu", "min_score": 0, "merge": {"warm": ["red", "green"]}}
    with Detector(model, preprocess=AS_IMAGENET, **options) as detector:
        class_ids = detector(spot_picture(top_left="red")).class_ids.tolist()
    assert class_ids[0] == 1 and sorted(class_ids) == [0, 1, 3]
