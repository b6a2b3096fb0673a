"""CPU time and peak memory at the usual size and at ten times it: python -m tests.growth [CASE ...]

A case prepares its input, and returns the job to measure, or else the figures of a daemon. Each has its own process.
"""

import io
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from edge import Detector
from edge.cli.counts import counts
from edge.cli.events import events
from edge.config.figure_file import layer_file
from edge.config.load import load, override
from edge.core.events import LINE_CROSSED, ROUTE_COMPLETED, Event
from edge.core.picture import Picture
from edge.inference.cpu.backend import CpuBackend  # noqa: F401  # so that no job pays for importing it
from edge.inference.model_classes import ModelClasses
from edge.models.calibration_table import read_table
from edge.models.graph_builder import GraphBuilder
from edge.models.label_files import read_labels
from edge.outputs.capped_folder import CappedFolder
from edge.outputs.records import event_record
from edge.store import file
from edge.tools.bench.daemon import write_y4m
from edge.tools.evaluation.truth import CocoTruth
from edge.tools.replay.counts import CountOptions
from edge.tools.replay.name_dates import NamePattern
from edge.tools.replay.run import replay_video
from edge.util.memory import release_free_memory
from tests.helpers import ROOT, children_of, status, until, write_video
from tests.outputs.rigs import DispatcherRig, Receiver
from tests.scene.attributes.rig import ClassifiedCamera
from tests.scene.looks.far_street import FarStreet
from tests.scene.simulation import DOOR, YARD, SimulatedScene, background, car
from tests.service import footprint
from tests.test_limits import named, ring
from tests.tiny_models import AS_IMAGENET, save, spot_picture
from tests.walker import save_walker, walker_at
from tests.web.conftest import http_request, http_site, url
from tests.web.speed import cpu_seconds

CASES = {}
DAY = 86400  # seconds
RUN = "0123456789abcdef"
FULL_HD = 1920, 1080
MANY_BOXES = {"max_detections": 1000}
START = 1_700_006_400  # 2023-11-15T00:00Z


def case(usual, what):
    return lambda prepare: CASES.setdefault(prepare.__name__, (prepare, usual, what))


def written(path, text):
    path.write_text(text)
    return path


@case(6, "cameras in a configuration, at 4 kB each")
def configuration(size, folder):
    camera = {"source": "csi://0", "zones": named(10, {"points": ring(22)})}
    path = written(folder / "edge.yaml", json.dumps({"cameras": named(size, camera)}))
    return lambda: load(path)


@case(6, "aliases of a camera with 1,300 values")
def aliases(size, folder):
    camera = json.dumps({"source": "csi://0", "zones": named(20, {"points": ring(21)})})
    others = "".join(f"  n{number}: {{<<: *a, fps: 5}}\n" for number in range(size))
    path = written(folder / "edge.yaml", f"cameras:\n  a: &a {camera}\n{others}")
    return lambda: load(path)


@case(20, "points in each of 50 zones, read")
def points_read(size, folder):
    """All but the last lie in a row, which takes longest to tell from a line."""
    points = [[0.5, 0.5]] * (size - 3) + [[0.25, 0.5], [0.75, 0.5], [0.5, 1]]
    camera = {"source": "csi://0", "zones": named(50, {"points": points})}
    path = written(folder / "edge.yaml", json.dumps({"cameras": {"a": camera}}))
    return lambda: load(path)


@case(100, "zones that the page has saved for 10 cameras, loaded")
def saved_figures(size, folder):
    zone = {"figure": {"points": ring(4)}, "replaces": [None]}
    saved = named(10, {f"zones.n{number}": zone for number in range(size // 10)})
    written(layer_file(folder), json.dumps({"format": 1, "cameras": saved}))
    settings = {"cameras": named(10, {"source": "csi://0"}), "paths": {"state": str(folder)}}
    path = written(folder / "edge.yaml", json.dumps(settings))

    def job():
        assert sum(len(camera.zones) for camera in load(path).cameras.values()) == size

    return job


def spread(count):
    """Returns places all over a frame of FULL_HD, no two of them closer than 40 pixels."""
    cells = np.random.RandomState(0).permutation(1000)[:count]
    return [(30 + cell % 40 * 46, 40 + cell // 40 * 40) for cell in cells.tolist()]


def traffic(objects, **camera):
    stage = SimulatedScene(**camera)
    stage.size = FULL_HD
    places = spread(objects)

    def job():
        for frame in range(200):
            stage.show(*(car(x + frame / 10, y, width=30, height=20) for x, y in places))
        assert len(stage.event_summary(of="object_appeared")) == objects

    return job


@case(10, "zones, lines and masks each; 200 frames of 10 objects")
def shapes(size, folder):
    corner = [[0, 0], [0.01, 0], [0, 0.01]]
    return traffic(10, zones=named(size, YARD["yard"]), lines=named(size, DOOR["door"]), ignore=[corner] * size)


@case(20, "points in each of 5 zones; likewise")
def points(size, folder):
    return traffic(10, zones=named(5, {"points": ring(size)}))


@case(10, "tracked objects; 200 frames")
def objects(size, folder):
    return traffic(size, zones=YARD, lines=DOOR)


@case(100, "tracked objects; 200 frames")
def crowd(size, folder):
    return traffic(size, zones=YARD, lines=DOOR, detection=MANY_BOXES)


@case(10, "lines, and routes from each to the next; 10 objects cross them all")
def routes(size, folder):
    xs = np.linspace(0.1, 0.9, size).tolist()
    lines = {f"n{number}": {"points": [[x, 1], [x, 0]]} for number, x in enumerate(xs)}
    legs = {f"r{number}": {"from": f"n{number}", "to": f"n{number + 1}"} for number in range(size - 1)}
    stage = SimulatedScene(lines=lines, routes=legs)
    stage.size = FULL_HD

    def job():
        for x in range(60, 1860, 9):
            stage.show(*(car(x, y) for y in range(100, 1100, 100)))
        assert len(stage.event_summary(of=ROUTE_COMPLETED)) == 10 * len(legs)

    return job


@case(50, "cyclists, of whom each crosses one of 10 lines; 50 frames")
def riders(size, folder):
    rows = range(60, 1060, 100)
    lines = {f"n{y}": {"points": [[0, (y + 15) / 1080], [1, (y + 15) / 1080]]} for y in rows}
    stage = SimulatedScene(lines=lines, detection=MANY_BOXES)
    stage.size = FULL_HD
    places = [(x, y) for x in np.linspace(40, 1880, size // 10) for y in rows]

    def job():
        for step in range(50):
            bicycles = [car(x, y + step, label="bicycle", width=30, height=24) for x, y in places]
            people = [car(x, y + step - 6, label="person", width=14, height=36) for x, y in places]
            stage.show(*bicycles, *people)
        assert len(stage.crossings) == size

    return job


@case(40, "far objects that move, with 2 close-ups a frame; 100 frames")
def close_ups(size, folder):
    street = FarStreet(detection=MANY_BOXES)
    street.size = FULL_HD
    street.input_size = 640, 360
    places = [(30 + cell % 40 * 46, 100 + cell // 40 * 90) for cell in np.random.RandomState(0).permutation(400)[:size]]

    def job():
        for frame in range(100):
            sway = abs(frame % 20 - 10) * 3
            street.show(*(car(x + sway, y, 0.45, "person", width=16, height=52) for x, y in places))
        assert len(street.close_ups()) > 100 and len(street.events("object_appeared")) >= size

    return job


class CrowdedCamera(ClassifiedCamera):
    """Has room for a thousand objects, and a classifier that calls each of them `bare`."""

    def __init__(self, alerts):
        super().__init__("bare", camera={"zones": {"yard": {"points": [[0, 0], [1, 0], [1, 1], [0, 1]]}}})
        self.size = FULL_HD
        self._alerts = alerts
        self.edit()
        self.hold(1)

    def _settings(self):
        return {**super()._settings(), "alerts": self._alerts, "detection": MANY_BOXES}

    def show_all(self, places, label, frames):
        picture = Picture(background(self.size))
        for frame in range(frames):
            self.show(*(car(x + frame / 10, y, label=label, width=24, height=22) for x, y in places), picture=picture)


KINDS_OF_ALERT = [{"zone": "yard"}, {"classes": ["car"]}, {"stays": "2s"}, {"at_least": 5}, {"line": "door"}]


@case(10, "alerts of all kinds; 200 frames of 10 objects")
def alerts(size, folder):
    camera = CrowdedCamera({f"n{number}": KINDS_OF_ALERT[number % 5] for number in range(size)})

    def job():
        camera.show_all(spread(10), "car", frames=200)
        assert len(camera.alerts) >= size * 4 / 5

    return job


@case(100, "objects that come, go and come back, under 5 alerts with no cooldown; 100 frames")
def alerted_crowd(size, folder):
    camera = CrowdedCamera({f"n{number}": {**alert, "cooldown": 0} for number, alert in enumerate(KINDS_OF_ALERT)})
    first, *others = spread(size)

    def job():
        camera.show_all([first, *others], "car", frames=30)
        camera.show_all([first], "car", frames=40)
        camera.show_all([first, *others], "car", frames=30)
        assert len(camera.alerts) >= 3 * size

    return job


@case(100, "small objects that a classifier votes on, and an alert waits for; 150 frames")
def votes(size, folder):
    camera = CrowdedCamera({"bare": {"attributes": {"helmet": "bare"}, "cooldown": 0}})

    def job():
        camera.show_all(spread(size), "person", frames=150)
        assert len(camera.alerts) >= 100

    return job


@case(20, "recordings of 10 frames in a folder; `edge replay --counts`")
def recordings(size, folder):
    (folder / "videos").mkdir()
    walk = write_video(folder / "walk.avi", [walker_at(x) for x in range(24, 114, 9)], fps=5).read_bytes()
    for minute in range(size):
        (folder / f"videos/{START + 60 * minute}.avi").write_bytes(walk)
    detector = {"source": save_walker(folder / "walker.onnx"), "labels": ["person"], "family": "yolox"}
    camera = {"source": "0", "lines": {"gate": {"points": [[0.5, 1], [0.5, 0]]}}}
    config = load(None, [override("growth", {"cameras": {"a": camera}, "model": {**detector, "backend": "cpu"}})])
    options = {"dating": NamePattern("%s"), "count_options": CountOptions(every=60)}

    def job():
        rows = io.BytesIO()
        replay_video(config, [str(folder / "videos")], None, rows, with_frames=False, annotate=None, **options)
        assert rows.getvalue().count(b"person,1,0,") == size

    return job


@case(200, "clips of 15 fragments, written to a folder that holds half of them")
def clips(size, folder):
    """The files stay empty, since only the work of keeping the folder below its size depends on their number."""
    capped = CappedFolder(folder / "clips", ".mp4", size / 2 * 15 * 4096, "path", "max_size")
    capped.make_room(0)

    def job():
        for number in range(size):
            name = capped.reserve_name(f"{RUN}-{number}")
            (capped.path / name).touch()
            for fragments in range(1, 16):
                capped.make_room_to_grow(name, fragments * 4096, spared={name})
        assert len(os.listdir(capped.path)) == size / 2

    return job


@case(12, "MB of model, opened and run once")
def model(size, folder):
    graph = GraphBuilder()
    row = graph.op("Reshape", graph.op("AveragePool", "images", kernel_shape=[4, 4], strides=[4, 4]), [1, 768])
    for layer in range(round(size / 2.36)):
        row = graph.op("Relu", graph.op("MatMul", row, np.random.RandomState(layer).randn(768, 768) / 30))
    graph.op("Softmax", row, name="output")
    path = save(graph.model({"images": (1, 3, 64, 64)}, {"output": (1, 768)}), folder / "model.onnx")
    return lambda: Detector(path, backend="cpu", family="classifier", preprocess=AS_IMAGENET)(spot_picture())


@case(1000, "labels in a file, a tenth of them chosen")
def label_file(size, folder):
    path = written(folder / "labels.txt", "".join(f"{number}: thing {number}\n" for number in range(size)))
    return lambda: ModelClasses(read_labels(path), {}).numbers_of("classes", [f"thing {n}" for n in range(0, size, 10)])


@case(1000, "labels in YAML")
def label_yaml(size, folder):
    path = written(folder / "data.yaml", "names:\n" + "".join(f"  {n}: thing {n}\n" for n in range(size)))
    return lambda: read_labels(path)


@case(2000, "tensors in a calibration table")
def table(size, folder):
    lines = "".join(f"/model/layer.{number}/Conv_output_0: 3c010a14\n" for number in range(size))
    path = written(folder / "table", f"TRT-8201-EntropyCalibration2\n{lines}")
    return lambda: read_table(path)


@case(1000, "pictures and as many classes in `--truth`")
def truth(size, folder):
    content = {
        "categories": [{"id": n, "name": f"thing {n}"} for n in range(size)],
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(size)],
        "annotations": [{"image_id": n // 7, "category_id": n % size, "bbox": [1, 2, 3, 4]} for n in range(7 * size)],
    }
    path, files = written(folder / "truth.json", json.dumps(content)), [Path(f"{n}.jpg") for n in range(size)]
    classes = ModelClasses([f"thing {n}" for n in range(size)], {})
    return lambda: CocoTruth(path, files).match_classes(classes, True, range(size))


def counted(folder, days, lines, *arguments):
    """Each line is crossed both ways in every minute, and its watch is broken every hour."""
    with closing(sqlite3.connect(str(folder / file.NAME))) as db:
        file.prepare(db)
        totals = [(n, f"line{n // 2}", ("in", "out")[n % 2]) for n in range(2 * lines)]
        db.executemany("INSERT INTO totals VALUES (?, 'a', ?, ?, 'car', 0)", totals)
        minutes = range(START - days * DAY, START, 60)
        db.executemany("INSERT INTO counts VALUES (0, ?, ?, 1)", ((at, total[0]) for at in minutes for total in totals))
        spans = ((at, total[1], at + 3500) for at in minutes[::60] for total in totals[::2])
        db.executemany("INSERT INTO coverage VALUES (0, ?, 'a', ?, ?)", spans)
        db.commit()
    arguments += ("--until", "2023-11-15T00:00Z", "--set", f"paths.state={folder}")
    return lambda: counts.main(list(arguments), standalone_mode=False)


@case(30, "days in the store, at 5,760 rows each; `edge counts` of all, by day")
def counts_of_all(size, folder):
    return counted(folder, size, 2, "--every", "1d", "--since", "2023-01-01")


@case(30, "days in the store; `edge counts` of the last")
def counts_of_a_day(size, folder):
    return counted(folder, size, 2, "--since", "2023-11-14T00:00Z")


@case(10, "lines in the store; `edge counts` of 7 days, by day")
def counts_of_lines(size, folder):
    return counted(folder, 7, size, "--every", "1d", "--since", "2023-11-08T00:00Z")


@case(15_000, "events in the store; `edge events` of all")
def stored_events(size, folder):
    fields = {"camera": "a", "line": "door", "direction": "in", "label": "car", "track": 1, "box": [1, 2, 3, 4]}
    with closing(sqlite3.connect(str(folder / file.NAME))) as db:
        file.prepare(db)
        for number in range(size):
            record = event_record(Event(LINE_CROSSED, START + number, fields), RUN, f"{RUN}-{number}", "unit", True, {})
            db.execute("INSERT INTO events (type, record) VALUES (?, ?)", (LINE_CROSSED, record))
        db.commit()
    return lambda: events.main(["--type", LINE_CROSSED, "--set", f"paths.state={folder}"], standalone_mode=False)


@case(1000, "events in the outbox, sent to a webhook")
def backlog(size, folder):
    receiver = Receiver()
    with DispatcherRig(folder, webhook={"url": receiver.url}) as unit:
        for first in range(0, size, 1000):
            unit.cross(range(first, first + 1000)).until("webhook", waiting=first + 1000)
    site = http_site(folder)
    site.save(paths={"state": str(folder)}, outputs={"webhook": {"url": receiver.url}}, cameras=slow_cameras(site, 1))
    receiver.start()
    with site.start() as daemon:
        until(lambda: len(receiver.accepted) >= size and detecting(), 600)
        return cpu_seconds(daemon.process.pid), kilobytes("VmHWM", daemon.process.pid) / 1000


def slow_cameras(site, count, width=1280, height=720, fps=1):
    write_y4m(site.folder / "clip.y4m", [Picture(spot_picture(width, height, top_left="red"))] * 5)
    camera = {"source": "clip.y4m", "loop": True, "fps": fps, "lines": DOOR}
    return {"a": None, **named(count, camera)}


def detecting():
    return status().get("cameras") and all(camera["detected"] > 4 for camera in status()["cameras"].values())


@contextmanager
def watching(folder, *cameras, **more):
    site = http_site(folder)
    site.save(cameras=slow_cameras(site, *cameras, **more), outputs={"jsonl": {"path": "seen.jsonl", "frames": True}})
    with site.start() as daemon:
        until(detecting, 600)
        yield daemon.process.pid


def ten_seconds(pid):
    processes = pid, *children_of(pid)
    before = sum(map(cpu_seconds, processes))
    time.sleep(10)
    return sum(map(cpu_seconds, processes)) - before, footprint.total(footprint.memory(pid))


@case(2, "cameras of 720p at 5 fps; all processes for 10 s")
def cameras(size, folder):
    with watching(folder, size, fps=5) as pid:
        return ten_seconds(pid)


@case(1, "megapixels in a frame at 5 fps; likewise")
def frame(size, folder):
    with watching(folder, 1, round(size**0.5 * 160) * 8, round(size**0.5 * 390) * 2, fps=5) as pid:
        return ten_seconds(pid)


@case(4, "HTTP clients at once, with 100 requests each")
def requests(size, folder):
    def client(_):
        for path in ["/healthz", "/status", "/metrics", "/page/state", "/events?order=newest&limit=50"] * 20:
            assert http_request(path, at=address).read()

    with watching(folder, 1) as pid, ThreadPoolExecutor(size) as pool:
        address, before = url(), cpu_seconds(pid)
        list(pool.map(client, range(size)))
        return cpu_seconds(pid) - before, kilobytes("VmHWM", pid) / 1000


def kilobytes(field, pid="self"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()).group(1)) * 1.024


def measure(name, size, folder):
    """Seconds, and the megabytes by which the peak is above what the process had before."""
    job = CASES[name][0](size, folder)
    if not callable(job):
        return job
    release_free_memory()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, began = kilobytes("VmRSS"), time.process_time()
    job()
    return time.process_time() - began, (kilobytes("VmHWM") - before) / 1000


def apart(name, size):
    with tempfile.TemporaryDirectory() as folder:
        env = {f"XDG_{kind}": f"{folder}/{kind}" for kind in ("STATE_HOME", "CACHE_HOME", "RUNTIME_DIR")}
        env.update(PYTHONPATH=str(ROOT), EDGE_CONFIG=os.devnull, no_proxy="127.0.0.1", TZ="UTC")
        env.update(OPENBLAS_NUM_THREADS="1")  # as the command does
        command = [sys.executable, "-m", "tests.growth", "--one", name, str(size), folder]
        subprocess.check_call(command, env={**os.environ, **env}, stdout=subprocess.DEVNULL)
        return json.loads(Path(folder, "result").read_text())


def main(*names):
    if names[:1] == ("--one",):
        Path(names[3], "result").write_text(json.dumps(measure(names[1], int(names[2]), Path(names[3]))))
        return
    print("| Case | Usual, and ten times | CPU s | Times | MB |\n|---|---|---|---|---|")
    for name in names or CASES:
        _, size, what = CASES[name]
        (seconds, megabytes), (more_seconds, more_megabytes) = apart(name, size), apart(name, 10 * size)
        print(
            f"| `{name}` | {size:,} and {10 * size:,} {what} | {seconds:.3f}, {more_seconds:.3f} |",
            f"{more_seconds / seconds:.1f} | {megabytes:.1f}, {more_megabytes:.1f} |",
            flush=True,
        )
    print(f"Python {sys.version.split()[0]}, load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
