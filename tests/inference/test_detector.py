"""edge.Detector, on the CPU."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

import edge
from edge.models.metadata_reader import read_metadata_in_child
from tests.tiny_models import SPOT_LABELS, spot_picture


@pytest.fixture
def detector(spot_model):
    with edge.Detector(spot_model, backend="cpu", labels=SPOT_LABELS, min_score=0.5, classes=["red", 0]) as opened:
        yield opened


def test_it_finds_the_wanted_classes(detector):
    found = detector(spot_picture(top_right="red", bottom_left="green"))
    assert isinstance(found, edge.Detections)
    assert found.boxes.round(3).tolist() == [[64, 0, 128, 64]]
    assert found.class_ids.tolist() == [2]
    assert found.extra == {}
    assert (found.boxes.dtype, found.scores.dtype, found.class_ids.dtype) == (np.float32, np.float32, np.int32)
    assert detector(spot_picture()).boxes.shape == (0, 4)


def test_views_and_nv12(detector):
    frame = spot_picture(top_right="red")
    assert detector(frame[::-1, :, ::-1]).class_ids.tolist() == [0]
    planes = cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420)
    planes[128:] = planes[128:].reshape(2, -1).T.reshape(64, 128)  # NV12 interleaves the U and V planes
    assert detector(planes, "nv12").boxes.round(3).tolist() == [[64, 0, 128, 64]]


@pytest.mark.parametrize("frame", [None, np.zeros((6, 6), "u1"), np.zeros((6, 6, 3)), np.zeros((0, 6, 3), "u1")])
def test_a_wrong_frame_is_explained(detector, frame):
    with pytest.raises(edge.UserError, match="frame is"):
        detector(frame)


def test_calls_out_of_order_are_explained(detector):
    with pytest.raises(edge.UserError, match="no frame is in flight"):
        detector.collect()
    detector.submit(spot_picture())
    for call in (detector, detector.submit):
        with pytest.raises(edge.UserError, match="collect"):
            call(spot_picture())
    detector.close()
    with pytest.raises(edge.UserError, match="closed"):
        detector(spot_picture())


@pytest.mark.parametrize(
    "options, message",
    [
        ({"min_scor": 1}, "did you mean min_score"),
        ({"nms_iou": 2}, "from 0 to 1"),
        ({"family": "rcnn"}, "choose from auto, .*, yolox"),
    ],
)
def test_options_are_checked_like_the_files(spot_model, options, message):
    with pytest.raises(edge.UserError, match=message):
        edge.Detector(spot_model, **options)


def test_importing_edge_and_its_commands_loads_neither_numpy_nor_opencv():
    check = "import sys, edge.cli.main as m; m.run(['--help']); print({'numpy', 'cv2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check]).endswith(b"set()\n")


def test_a_child_starts_while_another_thread_imports_opencv(spot_model, tmp_path, monkeypatch):
    """For that moment, OpenCV has its own folder on the path, and its `typing` hides Python's."""
    (tmp_path / "cv2").mkdir()
    (tmp_path / "cv2/typing.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(str(tmp_path / "cv2"))
    assert "AveragePool" in read_metadata_in_child(spot_model).operators
