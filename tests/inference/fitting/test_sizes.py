"""Which size a model gets on the CPU, and what is kept of that in the cache."""

import os
import signal
import subprocess
import sys

import pytest

from edge import Detector, UserError
from edge.config.load import load_keywords
from edge.inference.fitting.sizes import needed_size, rounded_up
from edge.inference.loader import open_backend
from edge.util.child_task import NoAnswer
from edge.util.files import sha256_of
from tests import grid_models, tiny_models
from tests.grid_models import cell_picture
from tests.helpers import edge, fake_gpu, record_children
from tests.tiny_models import SPOT_LABELS, save

WIDE = [(1280, 720)]


@pytest.fixture
def model(tmp_path):
    return save(grid_models.yolov8(), tmp_path / "cells.onnx")


@pytest.fixture
def children(monkeypatch):
    """Lists the requests that have gone to a resizing child."""
    return record_children(monkeypatch, "edge.inference.fitting.child")


def size_in_use(model, pictures=(), **options):
    config = load_keywords(model, {"backend": "cpu", "labels": SPOT_LABELS, **options})
    backend, _ = open_backend(config, pictures=pictures)
    assert backend.model_sha256 == sha256_of(model)
    return backend.layout.input.width, backend.layout.input.height


@pytest.mark.parametrize(
    ("native", "pictures", "expected"),
    [
        ((416, 416), [(1280, 720)], (416, 256)),
        ((416, 416), [(720, 1280)], (256, 416)),
        ((416, 416), [(1280, 720), (640, 480)], (416, 320)),
        ((416, 416), [(1280, 720), (720, 1280)], (416, 416)),
        ((416, 416), [(64, 16)], (416, 128)),  # a small region is enlarged, as it is at the native size
        ((640, 640), [(1600, 800)], (640, 320)),
        ((640, 640), [(1600, 801)], (640, 352)),
        ((640, 384), [(640, 480)], (512, 384)),
        ((300, 300), [(1280, 720)], (300, 192)),
    ],
)
def test_the_smallest_size_that_holds_every_picture(native, pictures, expected):
    assert rounded_up(needed_size(native, pictures), 32, native) == expected


def test_a_model_is_resized_once_and_again_only_if_its_copy_is_damaged(model, children, tmp_path):
    assert size_in_use(model, WIDE) == (128, 96)
    assert size_in_use(model, [(640, 480)]) == size_in_use(model, input_size="128x96") == (128, 96)
    assert size_in_use(model, [(640, 600)]) == (128, 128)
    assert len(children) == 1
    (copy,) = (tmp_path / "cache/edge/fitted").glob("*.onnx")
    copy.write_bytes(copy.read_bytes()[:-1] + b"\1")
    assert size_in_use(model, WIDE) == (128, 96)
    assert len(children) == 2


def test_native_and_pictures_of_any_shape_keep_the_size(model, children):
    assert size_in_use(model, WIDE, input_size="native") == size_in_use(model) == (128, 128)
    assert size_in_use(model, [(500, 500)]) == size_in_use(model, input_size=128) == (128, 128)
    assert not children


def test_a_graph_that_cannot_be_resized_keeps_its_size_or_is_an_error(children, tmp_path):
    model = save(tiny_models.spot_model(), tmp_path / "spots.onnx")
    for _ in range(2):
        assert size_in_use(model, [(200, 100)]) == (64, 64)
        with pytest.raises(UserError, match="spots cannot be resized to 64x32, as the resized graph does not work"):
            size_in_use(model, input_size="64x32")
    assert len(children) == 1


def test_a_size_that_was_refused_for_a_crash_is_used_once_auto_has_made_it(model, monkeypatch):
    def crash(*_):
        raise NoAnswer("was killed by SIGABRT", -signal.SIGABRT)

    with monkeypatch.context() as patch, pytest.raises(UserError, match="Set it to auto"):
        patch.setattr("edge.inference.fitting.fitter.ask_child", crash)
        size_in_use(model, input_size="128x96")
    for _ in range(2):  # the second start goes by the record
        assert size_in_use(model, WIDE) == (128, 96)


@pytest.mark.full
def test_a_model_that_stretches_its_pictures_has_no_padding_to_drop(model, children):
    for pictures in (WIDE, [(720, 1280)]):
        assert size_in_use(model, pictures, preprocess={"resize": "stretch"}) == (128, 128)
    assert len(children) == 1


@pytest.mark.full
def test_a_file_with_an_open_size_is_fitted_from_the_size_in_its_metadata(tmp_path):
    assert size_in_use(save(grid_models.yolox(open_size=True), tmp_path / "open.onnx"), WIDE) == (128, 96)


def test_a_cache_that_cannot_be_written_only_keeps_the_size(model):
    assert size_in_use(model, WIDE, cache="/proc/edge") == (128, 128)
    with pytest.raises(UserError, match=r"change paths\.cache"):
        size_in_use(model, input_size="128x96", cache="/proc/edge")


@pytest.mark.full
def test_a_given_size_applies_to_the_detector_and_to_inspect(model):
    detector = Detector(model, backend="cpu", labels=SPOT_LABELS, input_size="192x64")
    assert detector(cell_picture(192, 64, 32, red=(5, 1))).boxes.round().tolist() == [[160, 32, 192, 64]]
    assert "[1, 3, 64, 192]" in edge("model", "inspect", model, "--set", "model.input_size=192x64").out
    refusal = edge("model", "inspect", model, "--set", "model.input_size=100x50", expect=2).out
    assert "cannot be resized to 100x50" in refusal and "multiples of 32" in refusal


@pytest.mark.full
def test_a_process_that_saves_memory_fits_without_loading_onnx(model):
    program = (
        "import sys; from edge.config.load import load_keywords; from edge.inference.loader import open_backend;"
        "config = load_keywords(sys.argv[1], {'backend': 'cpu'});"
        "backend, _ = open_backend(config, save_memory=True, pictures=[(1280, 720)]);"
        "print(backend.layout.input.height, 'onnx' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, str(model)]).split() == [b"96", b"False"]


@pytest.mark.full
@pytest.mark.parametrize("picture, height", [((500, 500), 128), ((1280, 720), 96)], ids=["square", "wide"])
def test_a_start_on_a_cached_engine_takes_no_child_process(model, picture, height):
    program = (
        "import sys; from unittest import mock; from edge.config.load import load_keywords;"
        "from edge.inference.loader import open_backend; from edge.util import child_task;"
        "child_task.ChildProcess = children = mock.Mock(wraps=child_task.ChildProcess);"
        "config = load_keywords(sys.argv[1], {'backend': 'tensorrt'});"
        f"backend, _ = open_backend(config, save_memory=True, pictures=[{picture}]);"
        "print('height', backend.layout.input.height, 'children', children.called); backend.close()"
    )
    command = [sys.executable, "-c", program, str(model)]
    environment = {**os.environ, **fake_gpu()}
    assert f"height {height} children True" in subprocess.check_output(command, env=environment).decode()
    assert f"height {height} children False" in subprocess.check_output(command, env=environment).decode()
