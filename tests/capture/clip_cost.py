"""What clips cost in CPU and memory for a 1080p camera at 25 fps: with clips off, on, and being written.

python -m tests.capture.clip_cost VIDEO [--seconds 12]

VIDEO is any footage. It is served as H.264 over RTSP at 4 Mbit/s, and as MJPEG over HTTP. The model is a tiny one, so
that it hides nothing. CPU is in percent of one core, and memory is each process's own (anonymous) part.
"""

import argparse
import itertools
import os
import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.capture.clips import ffmpeg
from tests.capture.http_camera import HttpCamera, paced_mjpeg
from tests.capture.servers import RtspServer
from tests.helpers import ROOT, children_of, status, until
from tests.outputs.clips.rig import probe
from tests.service.conftest import Site, wait_for_reports
from tests.tiny_models import constant_model, save, yolox_table
from tests.web.speed import cpu_seconds

FPS = 25
FOUR_SECONDS_OF_1080P = f"-an -vf setpts=N/{FPS}/TB,scale=1920:1080 -r {FPS} -t 4"
RING_SECONDS = 17  # until the ring is full with the default `before`


@contextmanager
def h264_camera(folder, video):
    options = f"{FOUR_SECONDS_OF_1080P} -pix_fmt yuv420p -preset veryfast -b:v 4M -g {2 * FPS} -bf 0"
    ffmpeg("-i", video, *options.split(), folder / "camera.mp4")
    with RtspServer(folder) as server, server.publishing(folder / "camera.mp4"):
        yield {"source": f"{server.url}/cam", **server.login}


@contextmanager
def mjpeg_camera(folder, video):
    ffmpeg("-i", video, *FOUR_SECONDS_OF_1080P.split(), "-q:v", 5, folder / "%03d.jpg")
    jpegs = [path.read_bytes() for path in sorted(folder.glob("*.jpg"))]
    with HttpCamera(lambda _: paced_mjpeg(itertools.cycle(jpegs), FPS)) as camera:
        yield {"source": camera.url}


def own_megabytes(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def measure(title, daemon, seconds):
    pids = [daemon, *children_of(daemon)]
    first = status()
    started = time.monotonic()
    before = [cpu_seconds(pid) for pid in pids]
    time.sleep(seconds)
    shares = [100 * (cpu_seconds(pid) - used) / (time.monotonic() - started) for pid, used in zip(pids, before)]
    last = status()
    captured = last["cameras"]["a"]["frames"] - first["cameras"]["a"]["frames"]
    print(
        f"{title:24} daemon {shares[0]:5.1f} % {own_megabytes(daemon):6.1f} MB   "
        f"capture {shares[1]:5.1f} % {own_megabytes(pids[1]):6.1f} MB   "
        f"{captured / (last['monotonic'] - first['monotonic']):4.1f} fps captured, {last['detect_fps']:4.1f} detected",
        flush=True,
    )


def compare(name, open_camera, video, seconds):
    with tempfile.TemporaryDirectory() as temporary, open_camera(Path(temporary), video) as camera:
        folder = Path(temporary)
        for variable in ("XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"):
            os.environ[variable] = str(folder / variable)
        site = Site(folder)
        # The model always sees one object. That appears once an edit lets its class through.
        save(
            constant_model((1, 3, 64, 64), output=yolox_table(64, [(10, 10, 30, 30, 0.9, 0)])), folder / "constant.onnx"
        )
        site.save(
            cameras={"a": camera},
            model={"source": "constant.onnx", "labels": ["seen", "unseen"], "family": "yolox"},
            detection={"classes": ["unseen"]},
            outputs={"jsonl": {"path": "events.jsonl"}},
        )
        with site.start() as daemon:
            until(lambda: status().get("detect_fps"))
            wait_for_reports(4)
            measure(f"{name}, clips off", daemon.process.pid, seconds)

            site.save(outputs={"clips": {"events": ["object_appeared"], "after": "5m"}})
            wait_for_reports(max(3, RING_SECONDS - seconds))
            measure(f"{name}, clips on", daemon.process.pid, seconds)

            site.save(detection={"classes": ["seen"]})
            until(lambda: status()["outputs"]["clips"]["waiting"], 30)
            measure(f"{name}, writing a clip", daemon.process.pid, seconds)
            daemon.stop()
        (clip,) = folder.glob("XDG_STATE_HOME/edge/clips/*")
        stream, frames = probe(clip)
        duration = float(stream["duration"])
        print(f"the clip has {len(frames) / duration:.1f} fps and {clip.stat().st_size * 8e-6 / duration:.1f} Mbit/s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video")
    parser.add_argument("--seconds", type=int, default=12, help="of each measurement")
    arguments = parser.parse_args()
    os.environ["PYTHONPATH"] = str(ROOT)
    os.environ["no_proxy"] = "127.0.0.1"
    compare("H.264", h264_camera, arguments.video, arguments.seconds)
    compare("MJPEG", mjpeg_camera, arguments.video, arguments.seconds)


if __name__ == "__main__":
    main()
