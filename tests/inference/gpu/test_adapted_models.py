"""Files that had to be adapted give on the GPU what they give on the CPU, and their engines keep their keys apart."""

import pickle

import numpy as np
import pytest

from edge import Detector
from edge.inference.gpu.cache import EngineCache, EngineKey
from edge.inference.selftest import generated_picture
from tests import exported_models as exported
from tests.helpers import found, write_picture
from tests.inference.gpu.board import in_full_run
from tests.tiny_models import save

PICTURES = [generated_picture(192, 128, variant).pixels for variant in (7, 8)]
AS_YOLO = {"color": "rgb", "mean": 0, "std": 255, "resize": "letterbox"}
MODELS = {
    "nms": exported.yolov8_with_nms,
    "nms on square roots": lambda: exported.yolox_with_nms(square_root=True),
    "nms of no family": lambda: exported.unknown_with_nms("centres"),
    "nms on priors": lambda: exported.priors_with_nms("first"),
    "nms and a scale factor": lambda: exported.unknown_with_nms(further_input="scale_factor"),
    "size as an input": exported.detr_with_sizes,
    "given input": lambda: exported.yolov8_with_input("gain", []),
    "masks": exported.yolov8_with_masks,
    "masks and nms": lambda: exported.yolov8_with_masks(nms=True),
    "no batch axis": exported.without_batch_axis,
    "remainder": exported.yolov10,
    "grey": exported.grey_yolov5,
}
ASKED_FOR = {
    "nms of no family": {"preprocess": AS_YOLO},
    "nms and a scale factor": {"preprocess": AS_YOLO},
    "given input": {"inputs": {"gain": 0.9}},
}


def results_of(detector):
    """Returns the detections in each of the pictures, which run as one batch if the detector has batches."""
    if detector.capacity < len(PICTURES):
        return list(map(detector, PICTURES))
    for picture in PICTURES:
        detector.submit(picture)
    return [detector.collect() for _ in PICTURES]


def assert_as_on_cpu(path, cache, batch=1, **options):
    """Compares the four best boxes. Scores that are nearly equal may change places, so the CPU gives more."""
    options = {"min_score": 0.1, "precision": "fp32", **options}
    expected = results_of(Detector(path, backend="cpu", max_detections=8, **options))
    with Detector(path, backend="tensorrt", max_detections=4, batch=batch, cache=cache, **options) as on_gpu:
        assert not on_gpu._backend.notes
        for given, wanted in zip(results_of(on_gpu), expected):
            assert len(given) == 4
            np.testing.assert_allclose(given.scores, wanted.scores[:4], atol=2e-3)
            partners = [abs(np.subtract(wanted.rows(), row)).sum(axis=1).argmin() for row in given.rows()]
            assert len(set(partners)) == 4
            assert given.class_ids.tolist() == wanted.class_ids[partners].tolist()
            np.testing.assert_allclose(given.scores, wanted.scores[partners], atol=2e-3)
            np.testing.assert_allclose(given.boxes, wanted.boxes[partners], atol=0.5)


@pytest.mark.parametrize(
    "kind", ["nms", "size as an input", *in_full_run(*sorted(MODELS.keys() - {"nms", "size as an input"}))]
)
def test_the_gpu_finds_what_the_cpu_finds(gpu, shared_cache, tmp_path, kind):
    options = ASKED_FOR.get(kind, {})
    assert_as_on_cpu(save(MODELS[kind](), tmp_path / "model.onnx"), shared_cache, **options)


@pytest.mark.full
@pytest.mark.parametrize("kind", ["no batch axis", "nms", "size as an input"])
def test_in_a_batch(gpu, shared_cache, tmp_path, kind):
    assert_as_on_cpu(save(MODELS[kind](), tmp_path / "model.onnx"), shared_cache, batch=2)


@pytest.mark.full
def test_rows_of_frames_that_alternate_are_refused_before_a_build(board):
    save(exported.without_batch_axis(frames_interleaved=True), board.model)
    assert "tied to its batch size" in board.start("--set", "model.batch=2").wait(2).err
    assert board.build_count() == 0


@pytest.mark.full
def test_an_adapted_model_is_exported_imported_pruned_and_calibrated(board, tmp_path):
    save(exported.yolov8_with_nms(), board.model)
    write_picture(board.picture, PICTURES[0])
    other_board = {"XDG_CACHE_HOME": str(tmp_path / "other")}
    board.start("engine", "export", tmp_path / "a.engine").wait()
    board.start("engine", "import", tmp_path / "a.engine", env=other_board).wait()
    assert board.start("engine", "prune", env=other_board).wait().out == ""
    assert board.start(env=other_board).wait().records[0]["detections"]
    assert board.build_count() == 1

    board.start("calibrate", board.picture, "--agreement", "0", fast_int8=True).wait()
    assert "in int8" in board.start("--set", "model.precision=int8", fast_int8=True).wait().err


@pytest.mark.full
def test_a_ready_made_engine_needs_no_batch_axis(board, tmp_path):
    save(exported.without_batch_axis(), board.model)
    write_picture(board.picture, PICTURES[0])
    (expected,) = board.start("--set", "model.backend=cpu").wait().records
    tensors = [("images", [1, 3, 64, 96], "FLOAT", True), ("rows", [378, 8], "FLOAT", False)]
    plan = pickle.dumps((0, "8.2.1.8", "fp32", tensors, board.model.read_bytes(), None))  # the fake's form of a plan
    board.model = tmp_path / "rows.engine"
    board.model.write_bytes(plan)
    assert found(board.start().wait().records[0]) == found(expected) != []
    assert "name the ONNX file" in board.start("--set", "model.inputs={gain: 1}").wait(2).err


def test_keys_of_earlier_releases_name_the_same_files(tmp_path):
    key = EngineKey("ab" * 32, "8.2.1.8", "NVIDIA Tegra X1", "sm_53", "fp16", "fp32", 1, None, None)
    cache = EngineCache(tmp_path)
    assert cache.bare_path(key).name == "abababababab-trt8.2.1.8-fp16-12507f127220.engine"
    others = [key._replace(head="given"), key._replace(inputs='{"gain": [1.0]}')]
    assert len({cache.bare_path(each) for each in [key, *others]}) == 3
