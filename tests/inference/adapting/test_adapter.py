"""When a model is adapted, what is kept of that in the cache, and what users see of it."""

import json
import subprocess
import sys

import numpy as np
import pytest

from edge import Detector, UserError
from edge.config.load import load_keywords
from edge.inference.loader import open_backend
from edge.inference.selftest import generated_picture
from edge.util.files import sha256_of
from tests import exported_models as exported
from tests import headed_models
from tests.helpers import edge, record_children
from tests.tiny_models import save

PICTURE = generated_picture(192, 128, variant=7).pixels


@pytest.fixture
def with_nms(tmp_path):
    return save(exported.yolov8_with_nms(), tmp_path / "with_nms.onnx")


@pytest.fixture
def plain(tmp_path):
    return save(headed_models.yolov8(), tmp_path / "plain.onnx")


@pytest.fixture
def children(monkeypatch):
    """Lists the requests that have gone to an adapting child."""
    return record_children(monkeypatch, "edge.inference.adapting.child")


def detect(model, **options):
    return Detector(model, backend="cpu", **options)(PICTURE)


def assert_same(found, expected):
    assert len(expected) > 3
    assert found.class_ids.tolist() == expected.class_ids.tolist()
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.01)


def test_a_model_is_adapted_once_and_again_only_if_its_copy_is_damaged(with_nms, plain, children, tmp_path):
    assert_same(detect(with_nms, sha256=sha256_of(with_nms)), detect(plain))
    assert_same(detect(with_nms, nms_iou=0.1, min_score=0.2), detect(plain, nms_iou=0.1, min_score=0.2))
    assert Detector(with_nms, backend="cpu")._backend.model_sha256 == sha256_of(with_nms)
    assert len(children) == 1

    (copy,) = (tmp_path / "cache/edge/fitted").glob("*.onnx")
    copy.write_bytes(copy.read_bytes()[:-1])
    assert_same(detect(with_nms), detect(plain))
    assert len(children) == 2


def test_a_regular_file_takes_no_child_and_no_copy(plain, children, tmp_path):
    detect(plain)
    detect(save(exported.without_batch_axis(), tmp_path / "rows.onnx"))
    assert not children
    assert not (tmp_path / "cache/edge/fitted").exists()


def test_a_cache_that_cannot_be_written_is_no_obstacle(with_nms, plain, children):
    for _ in range(2):
        assert_same(detect(with_nms, cache="/proc/edge"), detect(plain))
    assert len(children) == 1


def test_other_values_of_an_input_give_another_copy(tmp_path, plain):
    model = save(exported.yolov8_with_input("gain", [1]), tmp_path / "gain.onnx")
    best_score = detect(plain).scores[0]
    for gain in (0.9, 0.8):
        assert detect(model, inputs={"gain": gain}).scores[0] == pytest.approx(gain * best_score)


@pytest.mark.parametrize(
    "inputs, message",
    [
        ({"size": ["widht", 3]}, r"model.inputs.size\[0\].*width"),
        ({"size": []}, "found 0 entries"),
        ({"size": "640,480"}, "several values go in brackets"),
        ([640, 480], r"image_size: \[height, width\]"),
        ({"size": 1}, "no further input named size. The picture is its only input"),
    ],
    ids=str,
)
def test_wrong_inputs_are_refused(plain, inputs, message):
    with pytest.raises(UserError, match=message):
        detect(plain, inputs=inputs)


@pytest.mark.full
@pytest.mark.parametrize("model", ["yolox_with_nms", "yolov8_with_masks", "without_batch_axis", "grey_yolov5"])
def test_an_adapted_model_is_fitted_to_wide_pictures(model, tmp_path):
    path = save(getattr(exported, model)(), tmp_path / "model.onnx")
    backend, _ = open_backend(load_keywords(path, {"backend": "cpu"}), pictures=[(300, 100)])
    assert (backend.layout.input.width, backend.layout.input.height) == (96, 32)
    assert backend.model_sha256 == sha256_of(path)


@pytest.mark.full
def test_a_process_that_saves_memory_adapts_without_loading_onnx(with_nms):
    program = (
        "import sys; from edge.config.load import load_keywords; from edge.inference.loader import open_backend;"
        "backend, _ = open_backend(load_keywords(sys.argv[1], {'backend': 'cpu'}), save_memory=True);"
        "print(backend.layout.family, 'onnx' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, str(with_nms)]).split() == [b"yolov8", b"False"]


@pytest.mark.parametrize("model", ["yolov8_with_nms", "yolov10"])
def test_inspect_warns_only_of_what_tensorrt_would_get(model, tmp_path):
    path = save(getattr(exported, model)(), tmp_path / "model.onnx")
    report = json.loads(edge("model", "inspect", path, "--json").out)
    assert (report["jetpack4"], report["problem"]) == ([], None)
    assert (report["path"], report["sha256"]) == (str(path), sha256_of(path))
