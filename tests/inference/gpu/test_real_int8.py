"""INT8 engines from a calibration table and from a file's own scales, on a real GPU only."""

import pytest

from edge.models.calibration_table import scales_of
from tests import tiny_models
from tests.helpers import edge, found, write_picture
from tests.inference.gpu.board import RED_SPOT
from tests.inference.gpu.int8_models import quantised_spots, spots_behind

GAINS = (0.4, 1, 1, 2.5)
SETTINGS = ("--set", "model={labels: [blue, green, red], backend: tensorrt}")


@pytest.fixture(autouse=True)
def fast_int8(real_gpu, gpu):
    import tensorrt

    from edge.inference.gpu.trt_log import LOGGER

    with gpu:
        if not tensorrt.Builder(LOGGER).platform_has_fast_int8:
            pytest.skip("this GPU has no fast INT8")


@pytest.fixture
def picture(tmp_path):
    return write_picture(tmp_path / "a.png", tiny_models.spot_picture(bottom_left="red"))


def test_a_calibrated_engine_finds_the_spot(picture, tmp_path):
    model = ("--model", tiny_models.save(spots_behind(*GAINS), tmp_path / "model.onnx"), *SETTINGS)
    table = tmp_path / "spots.table"
    edge("calibrate", *[picture] * 12, *model, "--method", "minmax", "--output", table)
    assert scales_of(table.read_bytes())["images"] == pytest.approx(255 / 127, rel=0.01)

    done = edge("detect", picture, *model, "--set", "model.precision=int8", "--set", f"model.calibration={table}")
    assert "in int8" in done.err
    assert [found(record) for record in done.records] == [RED_SPOT]


def test_a_quantised_file_finds_the_spot(picture, tmp_path):
    model = tiny_models.save(quantised_spots(*GAINS), tmp_path / "model.onnx")
    done = edge("detect", picture, "--model", model, *SETTINGS)
    assert "quantised, so the engine is INT8" in done.err and "self-test" not in done.err
    assert [found(record) for record in done.records] == [RED_SPOT]
