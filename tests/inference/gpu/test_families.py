"""Each family through a whole engine, against the CPU path."""

import itertools

import numpy as np
import pytest

from edge import Detector
from tests import family_models as models
from tests.family_models import MAKERS, assert_right
from tests.planted_models import HEADS
from tests.tiny_models import AS_IMAGENET, save, spot_picture

SCENES = [
    spot_picture(256, 128, top_left="green", bottom_right="red"),
    spot_picture(1280, 630, top_left="red", top_right="blue"),
    spot_picture(250, 128),
    spot_picture(64, 32, top_left="blue", top_right="red", bottom_left="red"),
    spot_picture(642, 321, top_left="red"),
]
IN_DEFAULT_RUN = ("yolox", "yolov8")


def every_combination():
    """Yields each family with each batch and I/O precision.

    The first turn has each family once, and each batch and I/O precision among them. The other turns are `long`.
    """
    settings = list(itertools.product([1, 2, 3, 4], ["fp32", "fp16"]))
    for turn in range(len(settings)):
        for number, name in enumerate(MAKERS):
            batch, io_precision = settings[3 * (turn + number) % len(settings)]
            marks = []
            if turn > 0:
                marks.append(pytest.mark.long)
            elif name not in IN_DEFAULT_RUN:
                marks.append(pytest.mark.full)
            yield pytest.param(name, batch, io_precision, marks=marks)


@pytest.fixture
def agree(gpu, shared_cache, tmp_path):
    """Asserts that the GPU finds what the CPU does, with full and partly filled batches, and returns its backend."""

    def check(model, reference=None, contexts=1, **options):
        reading = {name: options[name] for name in ("preprocess", "family", "anchors") if name in options}
        on_cpu = Detector(save(reference or model, tmp_path / "reference.onnx"), backend="cpu", **reading)
        options.update(backend="tensorrt", cache=shared_cache, contexts=contexts)
        with Detector(save(model, tmp_path / "model.onnx"), **options) as on_gpu:
            assert on_gpu._backend.contexts == contexts
            assert on_gpu._backend.uses_graph
            assert not [note for note in on_gpu._backend.notes if "self-test" in note]
            for count in range(1, on_gpu.capacity + 1):
                frames = [SCENES[(count + index) % len(SCENES)] for index in range(count)]
                for frame in frames:
                    on_gpu.submit(frame)
                for frame in frames:
                    found = on_gpu.collect()
                    expected = on_cpu(frame)
                    assert found.class_ids.tolist() == expected.class_ids.tolist()
                    assert not found.invalid
                    np.testing.assert_allclose(found.scores, expected.scores, rtol=0, atol=0.02)
                    np.testing.assert_allclose(found.boxes, expected.boxes, rtol=0, atol=1)
                    for name, values in expected.extra.items():
                        np.testing.assert_allclose(found.extra[name], values, rtol=0, atol=1)
            assert len(on_gpu(SCENES[-1]))
            return on_gpu._backend

    return check


@pytest.mark.parametrize("name, batch, io_precision", list(every_combination()))
def test_each_family_batch_and_io_precision(agree, name, batch, io_precision):
    preprocess = AS_IMAGENET if name == "classifier" else None
    for contexts in (1, 2):
        backend = agree(
            MAKERS[name](), contexts=contexts, preprocess=preprocess, batch=batch, io_precision=io_precision
        )
        assert (backend.batch, backend.layout.input.tensor.dtype) == (batch, "float16")
        assert {output.dtype for output in backend.layout.outputs} == {f"float{io_precision[2:]}"}


@pytest.mark.full
@pytest.mark.parametrize("name", HEADS)
def test_each_undecoded_head_and_each_detr(agree, name):
    export = HEADS[name]
    assert agree(export.make(), batch=2, **export.options).layout.family == export.family


def test_the_efficient_nms_plugin(agree):
    backend = agree(models.efficient_nms_plugin(batch="n"), models.efficient_nms(), batch=2, contexts=2)
    assert (backend.layout.family, backend.layout.head.classes) == ("efficient_nms", 3)


def test_open_sizes_and_channels_last(agree):
    model = models.yolov8(batch="n", nhwc=True, open_size=True)
    assert agree(model, models.yolov8(), batch=3, input_size="128x64").batch == 3


def test_a_file_in_half_floats_with_a_batch_of_its_own(agree):
    backend = agree(models.in_half_floats(models.yolov5(batch=2)), precision="fp32")
    assert backend.batch == 2 and "takes batches of 2" in backend.notes[0]


def test_the_plugins_negative_scores_and_doubles_are_corrected(gpu, shared_cache, tmp_path):
    """In FP16 on JetPack 4, it gives each score minus 1 and suppresses nothing."""
    spots = models.Spots(models.UNIT)
    table = np.zeros((4, 4))
    table[:2] = [[0, 0, 64, 32], [0.5, 0, 64, 32]]
    spots.table("num_dets", [2]).table("det_boxes", table).table("det_scores", [models.SCORES[0] - 1, -0.228, 0, 0])
    path = save(spots.table("det_classes", [2, 2, 0, 0]).model(), tmp_path / "model.onnx")
    for backend in ("cpu", "tensorrt"):
        with Detector(path, backend=backend, cache=shared_cache) as detector:
            assert_right(detector(SCENES[0]), top_left="red")
