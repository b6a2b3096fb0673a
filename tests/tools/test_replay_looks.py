"""Regions and close-ups in `edge replay`."""

import io
import json
import logging
import re

import cv2
import pytest

from edge.config.load import load, override
from edge.tools.replay.run import replay_video
from tests.far_square import GATE, SIDE, square_model_options, write_square_video


@pytest.fixture
def replay(tmp_path, caplog):
    """Returns a function that gives the crossings, the frame records and the summary's looks per frame."""
    model = {**square_model_options(tmp_path / "square.onnx"), "backend": "cpu"}
    video = write_square_video(tmp_path / "far.avi")

    def replay(annotate=None, resize="top_left", **camera):
        cameras = {"a": {"source": "0", "lines": GATE, **camera}}
        config = load(
            None, [override("test", {"cameras": cameras, "model": {**model, "preprocess": {"resize": resize}}})]
        )
        stdout = io.BytesIO()
        caplog.clear()
        with caplog.at_level(logging.INFO):
            replay_video(config, [str(video)], None, stdout, with_frames=True, annotate=annotate)
        records = [json.loads(line) for line in stdout.getvalue().splitlines()]
        crossings = [record["direction"] for record in records if record["type"] == "line_crossed"]
        frames = [record for record in records if record["type"] == "frame"]
        return crossings, frames, float(re.search(r"([\d.]+) looks per frame", caplog.text).group(1))

    return replay


def last_frame_of(video):
    reader = cv2.VideoCapture(str(video))
    reader.set(cv2.CAP_PROP_POS_FRAMES, 39)
    return reader.read()[1].astype(int)


def test_close_ups_count_what_is_too_small_without_them_and_are_drawn(replay, tmp_path):
    def magenta_pixels(video):
        blue, green, red = last_frame_of(video).transpose(2, 0, 1)
        return ((blue > green + 40) & (red > green + 40)).sum()

    crossings, _, looks = replay(tmp_path / "off.avi", close_ups=0)
    assert (crossings, looks) == ([], 1)
    crossings, frames, looks = replay(tmp_path / "on.avi")
    assert crossings == ["in"] and 1.8 < looks < 2.1
    (found,) = frames[-1]["detections"]
    assert found["box"] == pytest.approx([325, 280, 325 + SIDE, 280 + SIDE], abs=2)
    assert magenta_pixels(tmp_path / "off.avi") == 0 and magenta_pixels(tmp_path / "on.avi") > 200


def test_a_region_gives_the_whole_frames_boxes_and_is_drawn(replay, tmp_path):
    crossings, frames, looks = replay(tmp_path / "seen.avi", region=[0.25, 0.375, 0.75, 0.75], close_ups=0)
    assert (crossings, looks) == (["in"], 1)
    assert frames[-1]["detections"][0]["box"] == pytest.approx([325, 280, 325 + SIDE, 280 + SIDE], abs=3)
    drawn = last_frame_of(tmp_path / "seen.avi")
    assert drawn[192, 140:240].min() > 200 and drawn[186, 140:240].max() < 100


@pytest.mark.parametrize("resize", ["letterbox", "stretch"])
def test_close_ups_of_a_wide_region_give_true_boxes_however_the_model_resizes(replay, resize):
    crossings, frames, _ = replay(resize=resize, region=[0, 0.125, 1, 1])
    assert crossings == ["in"]
    assert frames[-1]["detections"][0]["box"] == pytest.approx([325, 280, 325 + SIDE, 280 + SIDE], abs=3)


def test_a_model_that_crops_gets_no_close_ups(replay):
    _, _, looks = replay(resize="crop")
    assert looks == 1


@pytest.mark.parametrize("max_fps, detected, least, most", [(15, 40, 1.4, 1.5), (10, 40, 1, 1), (5, 20, 1, 1)])
def test_max_fps_caps_the_looks_and_frames_come_first(replay, max_fps, detected, least, most):
    _, frames, looks = replay(max_fps=max_fps)
    assert len(frames) == detected and least <= looks <= most
