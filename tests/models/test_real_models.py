"""Models from other people's export scripts, with no option but their path."""

import json

import numpy as np
import onnxruntime
import pytest

from edge import Detector, UserError
from edge.capture.recordings import read_picture
from tests import coco
from tests.helpers import edge
from tests.tiny_models import AS_SPOTS

OLD_RUNTIME = onnxruntime.__version__.startswith("1.10.")
# The lowest mAP that passes, a little under what each model was measured at.
LEAST_MAP = {"yolox_nano": 0.36, "yolov5n_fp16": 0.38, "yolov8n_int8": 0.46, "yolo26n_int8": 0.46}
# A photo with a face that both face detectors find, and the box that one of them gave it.
FACE = "000000349860.jpg", [351, 20, 375, 53]


def slow_case(name):
    return pytest.param(name, marks=pytest.mark.full)


def model_file(data, name):
    if OLD_RUNTIME and name in ("yolov8n_int8", "yolo26n_int8"):
        pytest.skip("this ONNX Runtime has no ConvInteger for its weights")
    return data / f"models/{name}.onnx"


@pytest.mark.parametrize("name", ["ultraface_rfb_320", "yunet_n_320_320"])
def test_faces(data, name):
    detector = Detector(model_file(data, name), backend="cpu", min_score=0.6)
    found = detector(read_picture(data / "coco/images" / FACE[0]).pixels)
    np.testing.assert_allclose(found.boxes, [FACE[1]], atol=3)
    for points in found.extra.values():
        assert (points.reshape(5, 2) > FACE[1][:2]).all() and (points.reshape(5, 2) < FACE[1][2:]).all()


@pytest.mark.parametrize("name", ["yolox_nano", "yolov5n_fp16", slow_case("yolov8n_int8"), slow_case("yolo26n_int8")])
def test_the_person_in_that_photo(data, name):
    detector = Detector(model_file(data, name), backend="cpu", classes=["person"])
    best = detector(read_picture(data / "coco/images" / FACE[0]).pixels).boxes[0]
    truth = json.loads((data / "coco/instances.json").read_text())["annotations"]
    people = [item["bbox"] for item in truth if item["image_id"] == 349860 and item["category_id"] == 1]
    x, y, width, height = people[0]
    np.testing.assert_allclose(best, [x, y, x + width, y + height], atol=25)


@pytest.mark.long
@pytest.mark.parametrize("name", LEAST_MAP)
def test_accuracy_on_the_labelled_photos(data, name):
    arguments = (data / "coco/images", "--model", model_file(data, name), "--set", "model.backend=cpu")
    report = json.loads(edge("eval", *arguments, "--truth", data / "coco/instances.json", "--json").out)
    ours = report["results"][0]["map"]
    records = edge("detect", *arguments, *coco.MAP_SETTINGS).records
    print(name, ours)
    assert ours == pytest.approx(coco.mean_average_precision(data, records), abs=0.001)
    assert ours > LEAST_MAP[name]


@pytest.mark.long
def test_a_classifier_gives_the_top_five_of_its_own_library(data, downloads, tmp_path):
    torch = pytest.importorskip("torch", reason="the comparison needs torch and timm")
    timm = pytest.importorskip("timm", reason="the comparison needs torch and timm")
    from PIL import Image

    theirs = timm.create_model("resnet18.a1_in1k", pretrained=True, cache_dir=downloads).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(theirs))
    torch.onnx.export(theirs, torch.zeros(1, 3, 224, 224), tmp_path / "r.onnx", opset_version=13, dynamo=False)
    ours = Detector(tmp_path / "r.onnx", backend="cpu", min_score=0, max_detections=5)
    for photo in sorted((data / "coco/images").iterdir()):
        pixels = Image.open(photo).convert("RGB")
        with torch.no_grad():
            best = theirs(prepare(pixels)[None]).softmax(1)[0].topk(5)
        found = ours(np.asarray(pixels)[..., ::-1])
        assert found.class_ids.tolist() == best.indices.tolist(), photo.name
        np.testing.assert_allclose(found.scores, best.values, atol=0.005)


def test_a_model_whose_scores_share_a_scale_with_its_boxes_is_refused(data):
    with pytest.raises(UserError, match="can never detect anything.*steps of 2"):
        Detector(data / "models/yolov8_one_scale_int8.onnx", backend="cpu")


def test_a_classifier_without_labels_is_not_taken_for_an_embedding(data):
    assert Detector(data / "models/plate_colour.onnx", backend="cpu", preprocess=AS_SPOTS).labels == ("0", "1", "2")
