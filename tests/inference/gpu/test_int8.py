"""Calibration, and the precision that an engine gets."""

import json
import struct

import numpy as np
import onnx
import pytest

from edge.models.calibration_table import scales_of
from tests import tiny_models
from tests.helpers import edge, write_picture, write_video
from tests.inference.gpu.board import tensorrt_release
from tests.inference.gpu.int8_models import spots_behind

INT8 = ("--set", "model.precision=int8")


def input_range(table):
    """Returns the largest value that the calibrator was fed. The fake works out only the input's scale."""
    (line,) = [line for line in table.read_text().splitlines() if line.startswith("images:")]
    bits = line.split()[1]
    return 127 * struct.unpack(">f", bytes.fromhex(bits))[0]


@pytest.mark.full
def test_a_table_is_made_with_the_models_preprocessing_and_is_part_of_the_key(board, tmp_path):
    assert "make one with `edge calibrate`" in board.start(*INT8, fast_int8=True).wait(2).err
    done = board.start("calibrate", board.picture, fast_int8=True).wait()
    table = tmp_path / done.out.strip()
    assert "1 frames are too few" in done.err and input_range(table) == pytest.approx(255)
    assert "in int8" in board.detect(*INT8, fast_int8=True)

    halved = ("--set", "model.preprocess.std=2", "--method", "minmax", "--output", tmp_path / "other.table")
    board.start("calibrate", board.picture, *halved, fast_int8=True).wait()
    assert input_range(tmp_path / "other.table") == pytest.approx(127.5)
    (tmp_path / "other.table").write_bytes((tmp_path / "other.table").read_bytes().replace(b"\n", b"\r\n"))
    named = (*INT8, "--set", f"model.calibration={tmp_path / 'other.table'}")
    assert "calibration_sha256 was" in board.detect(*named, fast_int8=True)
    assert [table.split()[0] for table in board.builds("table")] == [
        "TRT-8201-EntropyCalibration2",
        "TRT-8201-MinMaxCalibration",
    ]


@pytest.mark.parametrize(
    "gains, options, kept, message",
    [
        pytest.param(
            (0.4, 1, 1, 2.5),
            (),
            [0, 1, 2, 3],
            "4 of 4 convolutions in INT8 agree with FP32 by 100%",
            marks=pytest.mark.full,
        ),
        ((0.001, 400, 1, 2.5), (), [1, 2, 3], "2 of 4 convolutions in INT8 agree with FP32 by 100%"),
        pytest.param((0.001, 400, 1, 2.5), ("--agreement", "0"), [0, 1, 2, 3], "calibrating", marks=pytest.mark.full),
    ],
)
def test_layers_that_int8_would_spoil_are_left_out_of_the_table(board, tmp_path, gains, options, kept, message):
    tiny_models.save(spots_behind(*gains), board.model)
    done = board.start("calibrate", *[board.picture] * 12, *options, fast_int8=True).wait()
    names = set(scales_of((tmp_path / done.out.strip()).read_bytes()))
    assert message in done.err
    assert [number for number in range(4) if f"conv{number}" in names] == kept
    for release in ("8.5", "10.3"):  # the first would fuse those layers into ones that it cannot run
        assert "in int8" in board.detect(*INT8, fast_int8=True, **tensorrt_release(release))
    # For 8.5, an unscaled convolution becomes a further output, unless another convolution reads it directly.
    assert board.builds("outputs") == [1 if 0 in kept else 2, 1]
    assert not list(tmp_path.rglob("untried.table"))


@pytest.mark.full
def test_a_model_that_int8_does_not_suit_keeps_its_old_table_and_the_new_one_is_not_lost(board, tmp_path):
    tiny_models.save(spots_behind(0.4, 1, 0.001, 2500), board.model)
    (tmp_path / "mine.table").write_text("old")
    done = board.start("calibrate", *[board.picture] * 12, "--output", tmp_path / "mine.table", fast_int8=True).wait(1)
    (untried,) = tmp_path.rglob("untried.table")
    assert "INT8 does not suit this model" in done.err and str(untried) in done.err
    assert (tmp_path / "mine.table").read_text() == "old" and "conv0" in scales_of(untried.read_bytes())


@pytest.mark.full
def test_a_table_is_not_judged_on_frames_that_show_nothing(board, tmp_path):
    tiny_models.save(spots_behind(0.001, 1000), board.model)
    empty = write_picture(tmp_path / "empty.png", tiny_models.spot_picture())
    assert "too few objects" in board.start("calibrate", *[empty] * 12, fast_int8=True).wait().err


@pytest.mark.full
def test_frames_are_spread_over_a_video_and_judged(board, tmp_path):
    random = np.random.RandomState(0)
    varied = [np.kron(random.randint(0, 200, (4, 4, 3)), np.ones((16, 16, 1))).astype(np.uint8) for _ in range(199)]
    write_video(tmp_path / "day.avi", varied[:198] + [np.full((64, 64, 3), 255, np.uint8)] * 2)
    done = board.start("calibrate", tmp_path / "day.avi", "--frames", "100", fast_int8=True).wait()
    assert "too " not in done.err and input_range(tmp_path / done.out.strip()) > 250
    write_video(tmp_path / "wall.avi", varied[:1] * 120)
    assert "only 1 of 120 differ" in board.start("calibrate", tmp_path / "wall.avi", fast_int8=True).wait().err


@pytest.mark.full
def test_a_camera_is_named_as_in_the_configuration(board, tmp_path):
    write_picture(tmp_path / "view/a.png", np.full((64, 64, 3), 200, np.uint8))
    camera = ("--set", f"cameras.yard={{source: {tmp_path / 'view'}, loop: true}}")
    done = board.start("calibrate", "yard", "--frames", "3", "--every", "0.05", *camera, fast_int8=True).wait()
    assert "3 frames are too few" in done.err and input_range(tmp_path / done.out.strip()) == pytest.approx(200)


def test_a_nano_gets_fp16_for_int8_and_says_so_at_every_start(board):
    for _ in range(2):
        assert "no fast INT8, so the engine is FP16" in board.detect(*INT8)
    assert (board.builds("int8"), board.builds("fp16")) == ([False], [True])
    assert "gains it nothing" in board.start("calibrate", board.picture).wait(2).err


@pytest.mark.full
def test_a_quantised_file_keeps_its_scales_and_is_not_for_a_nano(board):
    model = onnx.load(str(board.model))
    for node in model.graph.node:
        node.input[:] = ["rounded" if name == "images" else name for name in node.input]
    for name, value in {"scale": np.float32(255 / 127), "zero": np.int8(0)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value), name))
    model.graph.node.insert(0, onnx.helper.make_node("DequantizeLinear", ["bytes", "scale", "zero"], ["rounded"]))
    model.graph.node.insert(0, onnx.helper.make_node("QuantizeLinear", ["images", "scale", "zero"], ["bytes"]))
    onnx.save(model, str(board.model))
    assert "cannot run on a TX1, Nano" in edge("model", "inspect", board.model).out
    assert "this GPU has no INT8" in board.start().wait(2).err
    assert "quantised, so the engine is INT8" in board.detect(fast_int8=True)
    assert board.builds("table") == [None]


@pytest.mark.parametrize(
    "text, reason",
    [
        ("TRT-8201-EntropyCalibration2\ndata: 3c010a14\n", "of another model"),
        ("images: 3c01", "not a whole calibration"),
    ],
)
def test_a_wrong_table_is_refused(board, tmp_path, text, reason):
    (tmp_path / "table").write_text(text)
    assert reason in board.start(*INT8, "--set", f"model.calibration={tmp_path / 'table'}", fast_int8=True).wait(2).err
    assert board.build_count() == 0


@pytest.mark.full
def test_a_broken_int8_engine_gives_way_to_fp16(board):
    board.start("calibrate", board.picture, fast_int8=True).wait()
    assert "built again in fp16" in board.detect(*INT8, fast_int8=True, int8_gives=0)


@pytest.mark.full
@pytest.mark.parametrize("release", ["8.0", "10.3", "11.1"])
def test_the_names_for_int8_exist_in_each_release(board, release):
    settings = {**tensorrt_release(release), "fast_int8": True}
    message = board.start("calibrate", board.picture, **settings).wait(2 if release == "11.1" else 0).err
    message += board.detect(*INT8, **settings)
    if release == "11.1":
        assert "cannot calibrate" in message and "own precision" in message
    else:
        assert "in int8" in message


@pytest.mark.full
def test_eval_puts_the_three_precisions_side_by_side(board, tmp_path):
    board.start("calibrate", board.picture, fast_int8=True).wait()
    arguments = ("eval", board.picture, "--seconds", "0.1", "--set", "model.batch=3")
    rows = json.loads(board.start(*arguments, "--json", fast_int8=True).wait().out)["results"]
    assert [(row["built_as"], row["agreement"]) for row in rows] == [("fp32", None), ("fp16", 1), ("int8", 1)]
    assert all(row["ms"] > 0 and row["size"] > 0 and row["memory"] > 0 for row in rows)
    table = board.start(*arguments, fast_int8=True, int8_gives=0.4).wait().out
    assert "int8 disagrees with FP32" in table and "fp16 disagrees" not in table
