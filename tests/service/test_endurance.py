"""Memory, descriptors, threads and children over long runs."""

import gc
import os
import re
import threading
import time
from collections import deque
from pathlib import Path

import cv2
import pytest

from edge.core.picture import Picture
from edge.tools.bench.daemon import write_y4m
from tests.capture.http_camera import HttpCamera, paced_mjpeg
from tests.helpers import children_of, status, until
from tests.scene.simulation import DOOR, YARD, SimulatedScene, car
from tests.tiny_models import spot_picture


def footprint(pid):
    """Returns a process's megabytes, descriptors, threads and children."""
    facts = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    descriptors = []
    for _ in range(20):  # the least of several counts leaves out files that are open only for a moment
        time.sleep(0.01)
        descriptors.append(len(os.listdir(f"/proc/{pid}/fd")))
    return int(facts["VmRSS"]) / 1000, min(descriptors), int(facts["Threads"]), len(children_of(pid))


def until_total(key, count):
    until(lambda: sum(camera[key] for camera in status().get("cameras", {}).values()) >= count, 3000)


def assert_flat(before, after):
    print(f"megabytes, descriptors, threads, children: {before} -> {after}")
    assert after[0] - before[0] < 5 and after[2:] == before[2:]
    assert after[1] - before[1] <= 1  # on a busy machine, the status file can stay open through all the counts


@pytest.mark.full
@pytest.mark.parametrize("frames", [3000, pytest.param(200_000, marks=pytest.mark.long)])
def test_frames_leak_nothing(site, frames):
    write_y4m(site.folder / "clip.y4m", [Picture(spot_picture(64, 64, top_left="red"))] * 500)
    fast = {"source": "clip.y4m", "loop": True, "fps": 1000, "zones": YARD, "lines": DOOR}
    site.save(cameras={"a": fast, "b": fast}, outputs={"jsonl": {"frames": True, "max_size": "1MB"}})
    with site.start() as daemon:
        until_total("detected", 2000)
        before = footprint(daemon.process.pid)
        until_total("detected", 2000 + frames)
        assert_flat(before, footprint(daemon.process.pid))


@pytest.mark.full
@pytest.mark.parametrize("frames", [3000, pytest.param(200_000, marks=pytest.mark.long)])
def test_ever_new_tracks_leak_nothing(frames):
    def drive(frames):
        """Returns Python's objects and the megabytes afterwards."""
        for frame in range(frames):
            stray = [car(500, 120)] if frame % 10 == 0 else []
            simulation.show(*(car((frame + 5 * lane) % 20 * 45, 160 + 50 * lane) for lane in range(4)), *stray)
            tracks.extend(event.fields["track"] for event in simulation.events)
            simulation.events.clear()
        gc.collect()
        return len(gc.get_objects()), footprint(os.getpid())[0]

    simulation = SimulatedScene(zones=YARD, lines=DOOR)
    tracks = deque(maxlen=1)
    simulation.with_pictures = True
    objects, megabytes = drive(200)
    after = drive(frames)
    print(f"objects, megabytes: {objects, megabytes} -> {after}; track {tracks[0]}")
    assert tracks[0] > frames / 5 and after[0] - objects < 100 and after[1] - megabytes < 5


@pytest.mark.full
@pytest.mark.parametrize("reconnects", [16, pytest.param(1000, marks=pytest.mark.long)])
def test_reconnects_leak_nothing(site, reconnects):
    """Each connection gives a few frames and ends. Both measurements are taken while all are held silent."""
    cameras = 8 if reconnects < 100 else 16
    jpeg = cv2.imencode(".jpg", spot_picture(top_left="red"))[1].tobytes()
    flowing = threading.Event()
    held = []

    def respond(target):
        if not flowing.is_set():
            held.append(target)
            flowing.wait()
        return paced_mjpeg([jpeg] * 3, fps=20)

    def measure(reopened):
        flowing.set()
        until_total("reopened", reopened)
        held.clear()
        flowing.clear()
        until(lambda: len(held) >= cameras)
        return footprint(daemon.process.pid)

    with HttpCamera(respond) as server:
        camera = {"source": server.url, "stall_after": "120s"}
        site.save(cameras={f"camera{number}": camera for number in range(cameras)})
        flowing.set()
        with site.start() as daemon:
            assert_flat(measure(cameras), measure(3 * cameras + reconnects))
            until_total("detected", reconnects)
            flowing.set()
            assert len(daemon.stop().err.splitlines()) < 40 * cameras
