"""Writes the sample unit of a release: all that a daemon with every feature stores. Run it once, on the oldest Python:

EDGE_TEST_RELEASE=<version> scripts/test tests/formats/write_samples.py
"""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from edge.capture.frame_sizes import FrameSizes
from edge.capture.logins import LoginPause
from edge.cli import figure_backup
from edge.tools.saved_figures import SavedFigures
from tests import tiny_models
from tests.board import helpers as board
from tests.board import trees
from tests.formats.units import BOARD_STATE, EDIT_TOKEN, WRITTEN_IN, SampleUnit, live_camera
from tests.helpers import Edge, edge, free_port, status, until
from tests.unprivileged import start_python_unprivileged
from tests.upgrade import walk
from tests.vm.guest import save_zone
from tests.web.conftest import http_request, url

SETTINGS = f"""\
device: {{name: gate-3}}
cameras:
  front:
    source: walk.avi
    loop: true
    zones:
      yard: {{points: [[0.6, 0], [1, 0], [1, 1], [0.6, 1]]}}
    lines:
      door: {{points: [[0.5, 1], [0.5, 0]]}}
      gate: {{points: [[0.7, 1], [0.7, 0]]}}
    routes:
      through: {{from: door, to: gate, distance: 2m}}
model: {{source: walk.onnx, backend: tensorrt, family: yolox, labels: [person], precision: fp16}}
classifiers:
  colour:
    source: colour.onnx
    classes: [person]
    labels: [blue, green, red]
    preprocess: {{color: bgr, mean: 0, std: 255, resize: stretch}}
alerts:
  visitor: {{zone: yard, cooldown: 1h}}
  passer: {{line: door}}
  loiterer: {{stays: 1s, cooldown: 1h}}
outputs:
  jsonl: {{path: events.jsonl}}
  webhook: {{url: "http://${{RECEIVER}}/hook"}}
  notify: {{url: ["json://${{RECEIVER}}/phone"]}}
  snapshots: {{events: [alert, route_completed]}}
  clips: {{before: 1s, after: 1s, events: [route_completed]}}
plugins:
  relay: {{source: relay.py}}
http: {{listen: "127.0.0.1:0", edit_token: {EDIT_TOKEN}}}
board: {{root: board}}
health: {{ignore: [time, disk, memory, throughput]}}
"""
PLUGIN = """\
def on_event(event):
    if event["type"] == "alert":
        return {"switched": True}
    return None
"""
NOT_KEPT = ("*.cubin", "*.lock", "events.db*", "__pycache__", "builds", "walk.avi", "board", "gstreamer*")


def logged(unit):
    path = unit.state / "events.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def memory_with_an_object(unit):
    text = (unit.state / "alert-memory.json").read_text()
    return text if any(camera["objects"] for camera in json.loads(text)["cameras"].values()) else None


def run_the_daemon(unit):
    """Nothing receives its events, so they all wait in the store."""
    with Edge("run", http=True) as daemon:
        until(lambda: any("attributes" in event for event in logged(unit)))
        until(lambda: {"route_completed", "plugin"} <= {event["type"] for event in logged(unit)})
        until(lambda: {"visitor", "passer", "loiterer"} <= {event.get("alert") for event in logged(unit)})
        edge("alerts", "off", "passer")
        save_zone(url(), EDIT_TOKEN, "front", "porch")
        cookie = http_request("/page/sign-in", "POST", EDIT_TOKEN, Host="localhost").getheader("Set-Cookie")
        (unit.folder / "cookie.txt").write_text(cookie.partition(";")[0])
        until(lambda: status()["configuration"]["saved_figures"])
        shutil.copy(os.path.join(os.environ["XDG_RUNTIME_DIR"], "edge/status.json"), str(unit.folder))
        memory = until(lambda: memory_with_an_object(unit))
        daemon.stop()
    (unit.state / "alert-memory.json").write_text(memory)  # at the stop, the object may have left


def write_store_as_sql(unit):
    with closing(sqlite3.connect(str(unit.state / "events.db"))) as db:
        names = ("page_size", "auto_vacuum", "journal_mode", "user_version")
        pragmas = [f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};" for name in names]
        (unit.state / "events.sql").write_text("\n".join([*pragmas, *db.iterdump(), ""]))


def write_counts(unit, started):
    """Notes what this release reads from its own store."""
    time.sleep(61 - time.time() % 60)  # the coverage of a minute changes until it is over
    period = [time.strftime("%Y-%m-%d %H:%M", time.gmtime(moment)) for moment in (started, time.time())]
    counts = {"period": period, "lines": unit.counts(*period), "routes": unit.counts(*period, "--routes")}
    (unit.folder / "counts.json").write_text(json.dumps(counts, indent=1) + "\n")


def write_what_the_daemon_has_not(unit):
    edge("engine", "export", unit.folder / "exported.engine")
    figure_backup.keep(SavedFigures(unit.file, []))
    camera = live_camera()
    FrameSizes(unit.cache, jetson=False).note(camera, (1280, 720))
    LoginPause(camera.source_with_login(), unit.cache).note_refusal()
    trees.build(unit.folder / "board", "nano")
    board.start(unit.folder / "board", power_mode="5W", fan=50)
    shutil.copy(str(unit.folder / "board" / BOARD_STATE), str(unit.folder / "board-state.json"))


def test_write_the_sample_unit(tmp_path, monkeypatch, request):
    sample = Path(__file__).parent / os.environ["EDGE_TEST_RELEASE"] / "unit"
    unit = SampleUnit(Path(WRITTEN_IN), free_port(), monkeypatch)
    unit.folder.mkdir()
    request.addfinalizer(lambda: shutil.rmtree(WRITTEN_IN))
    start_python_unprivileged(tmp_path, monkeypatch)
    unit.file.write_text(SETTINGS)
    (unit.folder / "relay.py").write_text(PLUGIN)
    walk.save_model(unit.folder)
    walk.save_video(unit.folder)
    tiny_models.save(tiny_models.spot_classifier(), unit.folder / "colour.onnx")

    started = time.time()
    run_the_daemon(unit)
    write_counts(unit, started)
    write_store_as_sql(unit)
    write_what_the_daemon_has_not(unit)
    shutil.copytree(WRITTEN_IN, str(sample), ignore=shutil.ignore_patterns(*NOT_KEPT))
    assert logged(unit) and (sample / "state/edge/events.sql").exists()
