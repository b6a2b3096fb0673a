"""Graphs that are resized, and the check that must catch a wrong one."""

import cv2
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from edge import Detector
from edge.config.load import load_keywords
from edge.core.picture import Picture
from edge.inference.fitting.check import check_resized
from edge.inference.fitting.resizer import ModelResizer
from edge.inference.fitting.runnable_graph import RunnableGraph
from edge.inference.loader import open_backend
from edge.models import onnx_file
from edge.models.families import ModelHints
from edge.models.rewrites.axes import CannotResize
from tests import family_models, grid_models
from tests.grid_models import cell_picture
from tests.models.test_real_models import FACE, model_file
from tests.tiny_models import AS_SPOTS, SPOT_LABELS, save, spot_model

HINTS = ModelHints("auto", {})
MODELS = {
    "yolox": grid_models.yolox,
    "open size": lambda: grid_models.yolox(open_size=True),
    "assignment in place": grid_models.yolox_decoded_in_place,
    "yolov5": grid_models.yolov5,
    "yolov5 in half floats": lambda: family_models.in_half_floats(grid_models.yolov5()),
    "yolov8": grid_models.yolov8,
    "quantised grid": lambda: grid_models.yolov8(quantised_grid=True),
    "split and resize": grid_models.yolov8_split_by_level,
}


def resized(model, size, folder, hints=HINTS):
    """Returns the resizer of a model, and its result for this size."""
    resizer = ModelResizer(save(model, folder / "original.onnx"), hints)
    return resizer, onnx.load_from_string(resizer.resized(size))


def tensor_names(model):
    return {name for node in model.graph.node for name in [*node.input, *node.output]}


@pytest.mark.parametrize("size", [(128, 96), (64, 128), (192, 64)], ids=str)
@pytest.mark.parametrize("kind", MODELS)
def test_a_resized_model_finds_each_cell_where_it_is(kind, size, tmp_path):
    _, model = resized(MODELS[kind](), size, tmp_path)
    width, height = size
    picture = cell_picture(width, height, 32, blue=(1, 0), red=(width // 32 - 1, height // 32 - 1))
    found = Detector(save(model, tmp_path / "resized.onnx"), backend="cpu", labels=SPOT_LABELS)(picture)
    boxes = dict(zip(found.class_ids.tolist(), found.boxes.round().tolist()))
    assert boxes == {0: [32, 0, 64, 32], 2: [width - 32, height - 32, width, height]}
    assert tensor_names(model) == tensor_names(MODELS[kind]())
    assert onnx_file.inputs_of(model)[0].shape == (1, 3, height, width)
    assert onnx_file.metadata_of(model).size == [width, height]


def test_a_classifier_pools_over_all_of_the_new_size(tmp_path):
    _, model = resized(grid_models.classifier(), (192, 64), tmp_path, ModelHints("auto", {}).with_any_preprocessing())
    picture = cell_picture(192, 64, 64, blue=(0, 0), red=(1, 0))
    picture[:, 128:] = picture[:, 64:128]
    options = {"preprocess": {**AS_SPOTS, "color": "rgb"}, "labels": SPOT_LABELS}
    assert Detector(save(model, tmp_path / "resized.onnx"), backend="cpu", **options)(picture).class_ids[0] == 2


def test_the_nms_plugin_stays_in_the_graph(tmp_path):
    original = grid_models.with_nms_plugin()
    _, model = resized(original, (128, 96), tmp_path)
    assert model.graph.node[-1] == original.graph.node[-1] and model.graph.output == original.graph.output
    assert tensor_names(model) == tensor_names(original)
    assert (1, 2, 16 * 12 + 8 * 6 + 4 * 3) in [tuple(tensor.dims) for tensor in model.graph.initializer]


def test_weights_in_a_file_of_their_own_are_taken_in(tmp_path):
    path = tmp_path / "apart.onnx"
    onnx.save(grid_models.yolov5(), str(path), save_as_external_data=True, location="apart.onnx.data")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/resized.onnx").write_bytes(ModelResizer(path, HINTS).resized((128, 96)))
    detector = Detector(tmp_path / "elsewhere/resized.onnx", backend="cpu", labels=SPOT_LABELS)
    assert detector(cell_picture(128, 96, 32, red=(3, 2))).boxes.round().tolist() == [[96, 64, 128, 96]]


def spoil(model, shape, change):
    """Changes the first constant of this shape."""
    tensor = next(tensor for tensor in model.graph.initializer if tuple(tensor.dims) == shape)
    values = numpy_helper.to_array(tensor).copy()
    tensor.CopyFrom(numpy_helper.from_array(change(values).astype(values.dtype), tensor.name))


def with_last_cell_moved(grid):
    grid[..., -1] += 1
    return grid


@pytest.mark.parametrize(
    ("size", "shape", "change"),
    [
        pytest.param((128, 96), (1, 2, 252), lambda grid: grid[:, ::-1], id="x and y swapped"),
        pytest.param((128, 96), (1, 2, 252), lambda grid: grid - 0.5, id="half a cell off"),
        pytest.param((128, 96), (1, 2, 252), with_last_cell_moved, id="one cell"),
        pytest.param((192, 64), (1, 2, 252), with_last_cell_moved, id="one new cell"),
        pytest.param((128, 96), (1, 252), lambda strides: np.full_like(strides, 8), id="strides cut off at the end"),
    ],
)
def test_the_check_catches_a_wrong_grid(size, shape, change, tmp_path):
    resizer, model = resized(grid_models.yolov8(), size, tmp_path)
    spoil(model, shape, change)
    with pytest.raises(CannotResize, match="other boxes"):
        check_resized(resizer.original, RunnableGraph(tmp_path, model, HINTS))


def test_the_check_catches_a_body_that_computes_something_else(tmp_path):
    resizer, model = resized(grid_models.yolov8(), (128, 96), tmp_path)
    spoil(model, (7, 3, 1, 1), lambda weights: weights[:, [1, 2, 0]])
    with pytest.raises(CannotResize, match="other features"):
        check_resized(resizer.original, RunnableGraph(tmp_path, model, HINTS))


@pytest.mark.parametrize(
    ("make", "reason"),
    [(spot_model, "does not work"), (lambda: grid_models.yolov8(in_fractions=True), "other boxes")],
    ids=["rows that are no cells", "boxes divided by the old size"],
)
def test_a_graph_that_is_tied_to_its_size_is_refused(make, reason, tmp_path):
    with pytest.raises(CannotResize, match=reason):
        resized(make(), (128, 96), tmp_path)


def detect(backend, pixels):
    backend.submit(Picture(np.ascontiguousarray(pixels)))
    return backend.collect()


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("yolox_nano", (416, 256)),
        pytest.param("yunet_n_320_320", (320, 192), marks=pytest.mark.full),
        pytest.param("yolov5n_fp16", (640, 384), marks=pytest.mark.full),
        pytest.param("yolov8n_int8", (640, 384), marks=pytest.mark.full),
        pytest.param("yolo26n_int8", (640, 384), marks=pytest.mark.long),
    ],
)
def test_a_real_model_finds_the_same_without_its_padding(data, name, size):
    config = load_keywords(model_file(data, name), {"backend": "cpu"})
    photo = cv2.imread(str(data / "coco/images" / FACE[0]))
    photo = photo[: photo.shape[1] * 9 // 16]
    native, _ = open_backend(config)
    fitted, _ = open_backend(config, pictures=[(1280, 720)])
    assert (fitted.layout.input.width, fitted.layout.input.height) == size
    assert fitted.model_sha256 == native.model_sha256
    expected = detect(native, photo)
    found = detect(fitted, photo)
    same_class = found.boxes[found.class_ids == expected.class_ids[0]]
    assert abs(same_class - expected.boxes[0]).max(axis=1).min() < 10
