"""Each release's `unit` folder holds all that its daemon and commands stored. Today's code must carry on from it."""

import fcntl
import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from edge.board.state import BoardState
from edge.capture.frame_sizes import FrameSizes
from edge.capture.logins import LoginPause
from edge.cli import figure_backup
from edge.config import last_good
from edge.health.status_file import boot_id
from edge.outputs.notify.outboxes import outbox_names
from edge.outputs.plugins import event_ages
from edge.service.alert_memory_format import BoardClocks, decode_memory
from edge.tools.saved_figures import SavedFigures
from tests.board import trees
from tests.formats.test_samples import releases_with
from tests.formats.units import BOARD_STATE, WRITTEN_IN, SampleUnit, live_camera
from tests.helpers import Edge, edge, status, until, until_check
from tests.unprivileged import start_python_unprivileged
from tests.upgrade import walk
from tests.web.conftest import get_json, http_request


@pytest.fixture
def unit(release, receiver, tmp_path, monkeypatch):
    """A copy of the release's sample, with its store as a file again."""
    unit = SampleUnit(tmp_path / "unit", receiver.port, monkeypatch)
    shutil.copytree(str(release / "unit"), str(unit.folder))
    with closing(sqlite3.connect(str(unit.state / "events.db"))) as db:
        db.executescript((unit.state / "events.sql").read_text())
    walk.save_video(unit.folder)
    return unit


def read_json(path):
    return json.loads(path.read_bytes())


def sample_events(unit):
    return [json.loads(line) for line in (unit.state / "events.jsonl").read_text().splitlines()]


def assert_rows_have(rows, expected):
    """Later releases may add columns."""
    assert [{key: row[key] for key in wanted} for row, wanted in zip(rows, expected)] == expected
    assert len(rows) == len(expected)


@releases_with("unit")
def test_the_commands_read_the_same_events_and_counts(unit):
    counts = read_json(unit.folder / "counts.json")
    assert {row["line"] for row in counts["lines"] if row["in"]} == {"door", "gate"}
    assert_rows_have(unit.counts(*counts["period"]), counts["lines"])
    assert_rows_have(unit.counts(*counts["period"], "--routes"), counts["routes"])
    since, until_time = counts["period"]
    assert edge("events", "--since", since, "--until", until_time).out == (unit.state / "events.jsonl").read_text()


@releases_with("unit")
def test_the_daemon_delivers_the_backlog_and_counts_on_with_the_cached_engines(unit, receiver, tmp_path, monkeypatch):
    old_events = sample_events(unit)
    old_run = old_events[0]["run"]
    # Before release 0.3, no engine was fitted to the cameras.
    size = "auto" if list(unit.cache.glob("fitted/*")) else "native"
    start_python_unprivileged(tmp_path, monkeypatch)
    receiver.start()

    def events(is_old):
        return [it for it in receiver.accepted if "run" in it and (it["run"] == old_run) == is_old]

    with Edge("run", "--set", f"model.input_size={size}", http=True) as daemon:
        until(lambda: any(event["type"] == "line_crossed" for event in events(is_old=False)))
        assert events(is_old=True) == old_events
        for name in read_json(unit.folder / "status.json")["outputs"]:
            until_check(f"outputs.{name}", "ok", "0 lost")
        until(lambda: all(classifier["state"] == "ready" for classifier in status()["classifiers"].values()))
        for event in old_events:
            for field, folder in (("snapshot", "snapshots"), ("clip", "clips")):
                if field in event:
                    served = http_request(f"/{folder}/{event[field]}").read()
                    assert served == (unit.state / folder / event[field]).read_bytes()
        daemon.stop()
    assert not unit.builds.exists()


@releases_with("unit/state/edge/sessions")
def test_switches_figures_sign_ins_and_waiting_messages_last(unit, receiver, tmp_path, monkeypatch):
    alerts = [f"Alert: {event['alert']}" for event in sample_events(unit) if event["type"] == "alert"]
    start_python_unprivileged(tmp_path, monkeypatch)
    receiver.start()

    def messages():
        return [request for request in receiver.accepted if "title" in request]

    with Edge("run", http=True):
        until(lambda: len(messages()) >= len(alerts))
        waiting = messages()[: len(alerts)]
        assert [message["title"] for message in waiting] == alerts
        assert all(message["attachments"] for message in waiting)
        assert [name for name, alert in until(status)["alerts"].items() if not alert["on"]] == ["passer"]
        assert status()["configuration"]["saved_figures"] == {"front": ["zones.porch"]}
        cookie = (unit.folder / "cookie.txt").read_text()
        assert get_json("/page/state", Host="localhost", Cookie=cookie)["signed_in"]


@releases_with("unit")
def test_an_exported_engine_is_imported(unit):
    shutil.rmtree(str(unit.cache))
    edge("engine", "import", unit.folder / "exported.engine")
    edge("engine", "build")
    assert not unit.builds.exists()


@releases_with("unit")
def test_the_status_is_shown(unit):
    """The commands are new while the old daemon still runs, if edge was upgraded with pip."""
    stored = read_json(unit.folder / "status.json")
    runtime = Path(os.environ["XDG_RUNTIME_DIR"], "edge")
    runtime.mkdir(parents=True)
    fresh = {"boot_id": boot_id(), "monotonic": time.monotonic() + 600}  # however slowly the commands start
    (runtime / "status.json").write_text(json.dumps({**stored, **fresh}))
    with (runtime / "daemon.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shown = edge("status").out
        health = json.loads(edge("health", "--json", expect=1).out)
    assert all(name in shown for name in ("front", "inference", *stored["outputs"]))
    assert health == stored["health"]


@releases_with("unit")
def test_the_last_good_configuration(unit):
    file = Path(WRITTEN_IN, "edge.yaml")
    assert last_good.recall(file) == ((str(file), unit.file.read_bytes()),)


@releases_with("unit")
def test_what_root_has_changed_on_the_board(unit, tmp_path):
    stored = (unit.folder / "board-state.json").read_text()
    trees.build(tmp_path / "board", "nano")  # with the boot id that the sample has
    state = BoardState(trees.write(tmp_path / "board", {BOARD_STATE: stored}))
    assert (state.remembered_settings().power_mode, state.remembered_settings().fan) == ("5W", 50)
    state.save()
    assert read_json(tmp_path / "board" / BOARD_STATE) == json.loads(stored)


@releases_with("unit/state/edge/alert-memory.json")
def test_the_cooldowns_and_stays_of_alerts(unit):
    content = (unit.state / "alert-memory.json").read_bytes()
    memory = decode_memory(content, BoardClocks("a later boot", 30.0, None))
    assert {key: it.seconds for key, it in memory.cooldowns.items()} == {
        ("front", "passer"): 60,
        ("front", "visitor"): 3600,
        ("front", "loiterer"): 3600,
    }
    assert [each.label for each in memory.cameras["front"].objects] == ["person"]


@releases_with("unit/state/edge/figures-before-install.json")
def test_the_installers_copy_of_the_figures(unit):
    saved = read_json(unit.state / "figures.json")
    (unit.state / "figures.json").unlink()
    figure_backup.restore(SavedFigures(unit.file, []))
    assert read_json(unit.state / "figures.json") == saved


@releases_with("unit/state/edge/notify.json")
def test_an_address_keeps_its_outbox(unit):
    assert outbox_names(unit.state, ["ntfy://ntfy.example/new", "json://phone.example"]) == ["notify:2", "notify:1"]


@releases_with("unit/state/edge/plugins")
def test_the_ages_of_a_plugins_events(unit, monkeypatch):
    path = unit.state / "plugins/relay.clock.json"
    monkeypatch.setattr(event_ages, "boot_id", lambda: read_json(path)["boot_id"])
    uptime = read_json(unit.folder / "status.json")["monotonic"]
    monkeypatch.setattr(event_ages.clock, "read_clocks", lambda: (0.0, uptime + 1000, False))
    ages = event_ages.EventAges(path)
    ages.load()
    assert 1000 < ages.age_of(sample_events(unit)[0]) < 1100


@releases_with("unit/cache/edge/cameras")
def test_what_is_known_of_a_live_camera(unit, monkeypatch):
    camera = live_camera()
    assert FrameSizes(unit.cache, jetson=False).of(camera) == [(1280, 720)]
    monkeypatch.setattr(time, "time", lambda: 0.0)  # as on a board that has booted with an earlier date
    assert "the next try is in 1 min" in LoginPause(camera.source_with_login(), unit.cache).fault().remedy
