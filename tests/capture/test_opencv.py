"""What is particular to the OpenCV reader, which reads the files that no other reader can."""

from contextlib import closing

import cv2
import pytest

from edge.capture.readers.opencv import OpenCvReader
from tests.capture.test_recordings import FRAMES, H264, record

GIVES_NO_TIMESTAMPS = cv2.__version__.startswith("4.1.")


def timestamps_of(path):
    with closing(OpenCvReader(str(path))) as reader:
        return [frame.timestamp for frame in iter(reader.read, None)]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_variable_rate_gives_the_true_times_or_none(tmp_path, name):
    options = "-vf 'setpts=N+2*max(0\\,N-12)' -vsync passthrough -c:v libx264 -bf 0"
    true_times = [(number + 2 * max(0, number - 12)) / 25 for number in range(FRAMES)]
    expected = [None] * FRAMES if GIVES_NO_TIMESTAMPS else pytest.approx(true_times)
    assert timestamps_of(record(tmp_path / name, options)) == expected


def test_a_raw_stream_has_no_timestamps(tmp_path):
    assert timestamps_of(record(tmp_path / "a.h264", H264)) == [None] * FRAMES
