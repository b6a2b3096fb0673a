import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from edge.core.picture import NV12, Picture
from tests.helpers import children_of, need_program
from tests.service import footprint
from tests.service.conftest import sees
from tests.tiny_models import spot_picture


def test_neither_the_daemon_nor_its_camera_keeps_a_library_that_it_does_not_use(site):
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        (child,) = children_of(daemon.process.pid)
        in_daemon = Path(f"/proc/{daemon.process.pid}/maps").read_text()
        in_camera = Path(f"/proc/{child}/maps").read_text()
    assert "/onnxruntime/" in in_daemon and "/onnx/" not in in_daemon
    assert "/numpy/" in in_camera and "/PIL/" not in in_camera and "/onnxruntime/" not in in_camera


@pytest.mark.full
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
def test_numpy_starts_no_threads_unless_asked_to(site, monkeypatch):
    def threads():
        with site.start() as daemon:
            sees(daemon, "red", "blue")
            (child,) = children_of(daemon.process.pid)
            return len(os.listdir(f"/proc/{child}/task"))

    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    usual = threads()
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    assert usual < threads()


@pytest.mark.parametrize("width, height, size", [(128, 128, 1.5), (132, 68, 1.5), (131, 128, 3)])
def test_a_compact_copy_has_the_same_colours(width, height, size):
    pixels = spot_picture(width, height, top_left="red", top_right="green", bottom_left="blue")
    copy = Picture(pixels).compact_copy()
    assert (copy.pixels.nbytes, copy.format == NV12) == (width * height * size, size == 1.5)
    assert np.abs(copy.canvas().astype(int) - pixels).max() <= 2


@pytest.mark.long
def test_a_720p_camera_and_every_output_take_under_230_mb_and_reloads_do_not_add_up(data, tmp_path):
    """On two cores, as each further one gives FFmpeg a thread with frames of its own."""
    video = os.environ.get("EDGE_TEST_VIDEO") or pytest.skip("EDGE_TEST_VIDEO names no video")
    clip = tmp_path / "720p.mp4"
    cores = os.sched_getaffinity(0)
    options = "-t 30 -vf scale=1280:720,fps=25 -c:v libx264 -preset veryfast -pix_fmt yuv420p -g 50 -bf 0"
    subprocess.check_call([need_program("ffmpeg"), "-v", "error", "-i", video, *options.split(), str(clip)])
    os.sched_setaffinity(0, sorted(cores)[:2])
    try:
        running, *reloaded = footprint.measure(tmp_path, data / "models/yolox_nano.onnx", clip, rtsp=True, reloads=20)
    finally:
        os.sched_setaffinity(0, cores)
    assert 100 < running < 230
    assert reloaded[-1] < running + 35  # gaps in the heap take up to 27 MB, and a leak would add a model each time
