"""Alerts in a real daemon and in `edge replay`."""

import json
import os
import re
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from edge.service.alert_memory import FILE_NAME
from edge.service.switch_file import switch_file, write_switched_off
from tests.helpers import edge, status, until, until_check, write_video
from tests.tiny_models import spot_picture
from tests.tools.test_replay_many import STREET
from tests.walker import save_walker, walker_at

RIGHT = {"right": {"points": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}}


def records_of(command, event_type):
    whole_lines = command.out.split("\n")[:-1]
    return [record for record in map(json.loads, whole_lines) if record["type"] == event_type]


def alerts_of(daemon):
    return [record["alert"] for record in records_of(daemon, "alert")]


def wait_for_frames(daemon, count):
    before = len(daemon.records)
    until(lambda: len(daemon.records) >= before + count)


def wait_until_remembered(state, alert):
    until(lambda: (state / FILE_NAME).exists() and alert in (state / FILE_NAME).read_text())


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state/edge"


@pytest.fixture
def parked(site):
    """A site on which a red square stands for ever, with an alert on that."""
    site.save(alerts={"parked": {"classes": "red", "stays": "500ms", "cooldown": 0}, "arrived": {"cooldown": 0}})
    return site


@pytest.mark.full
def test_an_alert_is_delivered_once_through_an_edit_a_kill_and_a_restart(parked, state):
    parked.save(outputs={"snapshots": {"events": ["alert"]}})
    with parked.start() as daemon:
        (alert,) = until(lambda: records_of(daemon, "alert"))
        assert (alert["alert"], alert["camera"], alert["label"], alert["count"]) == ("parked", "a", "red", 1)
        assert list(state.rglob(os.path.basename(alert["snapshot"])))
        parked.save(alerts={"blue": {"classes": "blue", "at_least": 1, "cooldown": 0}})
        wait_until_remembered(state, '["blue"]')
        wait_for_frames(daemon, 40)
        assert alerts_of(daemon) == ["parked", "blue"]
        first_run = alert["run"]
    for _ in range(2):  # after the kill, and after a clean stop
        with parked.start() as daemon:
            wait_for_frames(daemon, 60)
            until_check("outputs.alert_memory", "ok")
            daemon.stop()
        assert {alert["run"] for alert in records_of(daemon, "alert")} <= {first_run}


@pytest.mark.full
def test_a_kill_before_the_store_has_an_alert_does_not_lose_it(parked, state):
    alerts = parked.settings.pop("alerts")
    parked.save()
    with parked.start() as daemon:
        until(lambda: records_of(daemon, "object_appeared"))
        with closing(sqlite3.connect(str(state / "events.db"), timeout=60)) as other_program:
            other_program.execute("BEGIN IMMEDIATE")
            parked.save(alerts=alerts)
            until(lambda: alerts_of(daemon))  # from memory, once the store has been found to be locked
            wait_for_frames(daemon, 75)
            daemon.process.kill()
            daemon.process.wait()
    with parked.start() as daemon:
        assert until(lambda: alerts_of(daemon)) == ["parked"]


@pytest.mark.parametrize("sync_seconds", [0, 1.2], ids=["fast disk", "slow SD card"])
def test_a_restart_does_not_forget_a_cooldown(site, sync_seconds):
    (site.folder / "sitecustomize.py").write_text(f"import os, time\nos.fsync = lambda _: time.sleep({sync_seconds})\n")
    site.save(alerts={"first": {"at_least": 1, "classes": "red", "cooldown": "1h"}})
    with site.start({"PYTHONPATH": f"{site.folder}:{os.environ['PYTHONPATH']}"}) as daemon:
        until(lambda: alerts_of(daemon))
        daemon.stop()
    site.save(alerts={"first": {"stays": "100ms", "classes": "blue", "cooldown": "1h"}, "second": {"stays": "1s"}})
    with site.start() as daemon:
        assert until(lambda: alerts_of(daemon)) == ["second"]


def test_a_memory_that_can_be_neither_read_nor_written_costs_no_alert(parked, state):
    (state / FILE_NAME).mkdir(parents=True)
    with parked.start() as daemon:
        assert until(lambda: alerts_of(daemon)) == ["parked"]
        until_check("outputs.alert_memory", "degraded", saying="cannot write")
        assert "could not be used" in daemon.err
        daemon.stop()


def test_an_edit_with_an_unknown_class_is_refused_with_its_line(site):
    with site.start() as daemon:
        wait_for_frames(daemon, 1)
        assert "alert_memory" not in until(status)["outputs"]
        site.save(alerts={"spot": {"classes": "rde"}})
        line = site.file.read_text().splitlines().index('   "classes": "rde"') + 1
        until_check(
            "configuration", "degraded", saying=f"edge.yaml:{line}: alerts.spot.classes: the model has no class"
        )


def test_a_trip_gives_the_alerts_that_are_on_and_a_row_of_the_stored_counts(site, state, walker, tmp_path):
    write_video(tmp_path / "walk.avi", list(map(walker_at, [None] * 8 + list(range(26, 104, 2)))), fps=10)
    alerts = {"heard": {"route": "east"}, "muted": {"route": "east"}}
    site.save(cameras={"a": {**STREET, "source": "walk.avi"}}, alerts=alerts)
    state.mkdir(parents=True)
    write_switched_off(switch_file(state), {"muted"})
    edge("run", "-c", site.file, *walker)

    trip, alert = map(json.loads, edge("events", "-c", site.file, "--type", "route_completed,alert").out.splitlines())
    assert trip["speed_kmh"] == pytest.approx(18, rel=0.05)
    assert (alert["alert"], alert["route"], alert["speed_kmh"]) == ("heard", "east", trip["speed_kmh"])
    rows = json.loads(edge("counts", "-c", site.file, "--routes", "--json").out)
    (row,) = [row for row in rows if row["count"]]
    assert (row["route"], row["label"], row["count"]) == ("east", "person", 1)
    assert row["median_kmh"] == pytest.approx(trip["speed_kmh"], abs=0.06)


def replay(tmp_path, video, model, camera, alerts):
    cameras = {"a": {"source": "0", **camera}, "other": {"source": "1"}}
    alerts = {name: {"camera": "a", "cooldown": 0, **alert} for name, alert in alerts.items()}
    (tmp_path / "edge.yaml").write_text(json.dumps({"cameras": cameras, "alerts": alerts}))
    return edge("replay", video, "-c", tmp_path / "edge.yaml", "--camera", "a", *model)


def test_a_replay_prints_what_would_have_fired(walker, tmp_path):
    walk = [None] * 10 + list(range(30, 100, 2)) + [100] * 60
    video = write_video(tmp_path / "walk.avi", list(map(walker_at, walk)), fps=10)
    alerts = {"came": {"zone": "right"}, "waits": {"zone": "right", "stays": "5s"}, "elsewhere": {"camera": "other"}}
    done = replay(tmp_path, video, walker, {"zones": RIGHT}, alerts)
    came, waits = records_of(done, "alert")
    assert (came["alert"], came["zone"], came["label"], came["track"]) == ("came", "right", "person", 1)
    assert (waits["alert"], waits["frame"] - came["frame"], waits["dwell"]) == ("waits", 50, 5)


def test_a_replay_leaves_out_the_alerts_that_fit_only_other_cameras(tmp_path):
    video = write_video(tmp_path / "walk.avi", list(map(walker_at, [None] * 10 + [100] * 10)), fps=10)
    model = {"source": str(save_walker(tmp_path / "two.onnx", classes=2)), "labels": ["cat", "dog"], "family": "yolox"}
    cameras = {"a": {"source": "0", "classes": "cat"}, "b": {"source": "1", "zones": RIGHT}}
    alerts = {"came": {"zone": "right"}, "dog": {"classes": "dog"}, "pet": {"classes": ["cat", "dog"]}}
    (tmp_path / "edge.yaml").write_text(json.dumps({"model": model, "cameras": cameras, "alerts": alerts}))
    command = ("replay", video, "-c", tmp_path / "edge.yaml", "--set", "model.backend=cpu", "--camera")
    assert alerts_of(edge(*command, "a")) == ["pet"]
    assert alerts_of(edge(*command, "b")) == ["came", "pet"]
    assert "dog never gets here" in edge(*command, "a", "--set", "cameras.b.classes=cat", expect=2).err
    assert "camera has no zone 'right'" in edge(*command, "camera", "--set", "cameras=null", expect=2).err


def test_a_run_on_another_source_keeps_the_alerts_that_fit_it_and_names_the_others(site, tmp_path):
    alerts = {"spot": {"at_least": 1}, "right": {"zone": "right"}, "named": {"camera": "a"}}
    site.save(cameras={"a": {"zones": RIGHT}}, alerts=alerts)
    video = write_video(tmp_path / "spot.avi", [spot_picture(top_left="red")] * 20, fps=10)
    done = edge("run", "-c", site.file, "--source", video)
    assert alerts_of(done) == ["spot"]
    assert re.findall(r"edge.yaml:\d+: alerts\.(\w+): it is left out", done.err) == ["right", "named"]


@pytest.mark.long
def test_real_people_give_about_one_alert_each(data, tmp_path):
    """The labels have 19 people, of whom 16 arrive after the start. With -s, it prints the alerts."""
    if not os.path.isfile(os.environ.get("EDGE_TEST_VIDEO", "")):
        pytest.skip("it needs vtest.avi in EDGE_TEST_VIDEO; see docs/testing.md")
    frames_in_view = Counter(line.split(",")[1] for line in (data / "pets/tracks.csv").read_text().splitlines()[1:])
    staying = sum(frames > 200 for frames in frames_in_view.values())
    alerts = {"arrives": {}, "stays": {"stays": "20s"}, "crowd": {"at_least": 5, "stays": "10s"}}
    model = ("--model", data / "models/yolox_nano.onnx", "--set", "model.backend=cpu")
    done = replay(tmp_path, os.environ["EDGE_TEST_VIDEO"], model, {"classes": "person"}, alerts)
    fired = Counter(alerts_of(done))
    print(f"{dict(fired)} from {len(records_of(done, 'object_appeared'))} tracks; 16 people arrive, and {staying} stay")
    assert 16 <= fired["arrives"] <= 25  # people who meet behind the lamp post get further tracks
    assert abs(fired["stays"] - staying) <= 2 and fired["crowd"] == 1
