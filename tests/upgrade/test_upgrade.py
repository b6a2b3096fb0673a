"""A unit is upgraded from release 0.2.0, taken back and upgraded again. Each test starts where the last one ended."""

import json
import os
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from tests.upgrade.receivers import WEBHOOK_PORT, Receivers
from tests.vm.guest import (
    BUNDLE,
    CONFIG,
    HOME,
    RECORDS,
    SHARE,
    another_release,
    install,
    journal,
    report,
    run,
    save_zone,
    service,
    until,
    zones_on_page,
)

pytestmark = pytest.mark.skipif("EDGE_TEST_UPGRADE" not in os.environ, reason="needs a container; .ci/upgrade runs it")

OLD_BUNDLE = SHARE / "the old bundle"
STATE = Path("/var/lib/edge")
ENGINES = Path("/var/cache/edge/engines")
BUILDS = Path("/tmp/builds")  # the fake TensorRT adds a line for each build
HOLD = Path("/tmp/hold")  # no build ends while this exists
NEW_DROP_IN = Path("/etc/edge/edge.yaml.d/20-new.yaml")
PAGE = "http://127.0.0.1:8480"
NATIVE = "128x128"
FITTED = "128x96"
FRONT_DOOR = ("front", "door", "in")
BACK_DOOR = ("back", "door", "out")

SETTINGS = """
device: {name: gate-3}
cameras:
  front:
    source: ${VIDEO}
    loop: true
    ignore: [[[0, 0], [0.05, 0], [0.05, 0.05]]]
    limits: {person: {min_score: 0.5, max_area: 0.9}}
    zones: {yard: {points: [[0.6, 0], [1, 0], [1, 1], [0.6, 1]]}}
    lines: {door: {points: [[0.5, 1], [0.5, 0]]}, gate: {points: [[0.7, 1], [0.7, 0]]}}
  back:
    source: ${VIDEO}
    loop: true
    motion: true
    lines: {door: {points: [[0.5, 0], [0.5, 1]], classes: [person]}}
model: {source: /srv/walk.onnx, backend: tensorrt, family: yolox, labels: [person], precision: fp16}
detection: {min_score: 0.4, classes: [person]}
health: {ignore: [time, throughput]}
"""
OUTPUTS = f"""
outputs:
  jsonl: {{path: detections.jsonl, frames: true}}
  mqtt: {{url: "mqtt://127.0.0.1", home_assistant: true}}
  webhook: {{url: "http://127.0.0.1:{WEBHOOK_PORT}/hook", secret: !file /etc/edge/hook.secret}}
  snapshots: {{max_size: 20MB}}
  store: {{max_size: 20MB}}
"""
NEW_OPTIONS = """
cameras: {front: {routes: {through: {from: door, to: gate, distance: 2m}}}}
alerts: {visitor: {camera: front, zone: yard, cooldown: 1s}, passer: {camera: back, line: door}}
http: {edit_token: may-edit-figures}
"""
# Each release has its own kernels, and compiles them as the user `edge`.
NVCC = """#!/bin/sh
if /opt/edge/current/bin/edge --version | grep -q '0\\.2\\.0'; then name='old kernels'; else name=kernels; fi
cp "/srv/$name" kernels.cubin
"""


@pytest.fixture(scope="module", autouse=True)
def board():
    run(
        "install", "-m", "0644", *(SHARE / name for name in ("walk.avi", "walk.onnx", "kernels", "old kernels")), "/srv"
    )
    Path("/usr/bin/nvcc").write_text(NVCC)
    NEW_DROP_IN.parent.mkdir(parents=True)
    CONFIG.write_text(SETTINGS)
    NEW_DROP_IN.with_name("10-outputs.yaml").write_text(OUTPUTS)
    CONFIG.with_name("hook.secret").write_text("signs-the-events\n")
    gpu = json.dumps({"journal": str(BUILDS), "builds_held_by": str(HOLD)})
    CONFIG.with_name("environment").write_text(f"VIDEO=/srv/walk.avi\nFAKE_TENSORRT='{gpu}'\n")


@pytest.fixture(scope="module")
def receivers():
    return Receivers()


@pytest.fixture(autouse=True)
def journal_on_failure():
    yield
    print(run("journalctl", "--unit", "edge*", "--lines", "80", "--output", "short-monotonic", expect=(0, 1)))


def edge(*arguments):
    """Returns what the command prints as its result, without its warnings."""
    return subprocess.check_output(["edge", *arguments], cwd="/").decode()


def status():
    return report("status", expect=(0,))


def faults():
    """Returns the message of each check that makes the unit unhealthy."""
    checks = report("health", expect=(0, 1, 2))["checks"]
    return {
        it["name"]: it["message"] for it in checks if it["status"] in ("degraded", "critical") and not it["ignored"]
    }


def built_sizes():
    return ["{3}x{2}".format(*json.loads(line)["shape"]) for line in BUILDS.read_text().splitlines()]


def jsonl_lines():
    return RECORDS.read_text().split("\n")[:-1] if RECORDS.exists() else []


def logged():
    """Returns the text of each event in the jsonl output, which is never cut off."""
    return [line for line in jsonl_lines() if json.loads(line)["type"] != "frame"]


def crossings(texts):
    events = map(json.loads, set(texts))
    return Counter((it["camera"], it["line"], it["direction"]) for it in events if it["type"] == "line_crossed")


def await_crossings():
    """Waits until each camera has counted two more objects."""
    before = crossings(logged())
    for key in (FRONT_DOOR, BACK_DOOR):
        until(lambda key=key: crossings(logged())[key] >= before[key] + 2)


def await_backlog():
    await_crossings()
    until(lambda: all(status()["outputs"][name]["waiting"] >= 10 for name in ("mqtt", "webhook")))


def await_delivery(receivers, texts):
    until(lambda: set(receivers.posted) >= set(texts) and set(receivers.published()) >= set(texts))


def counted():
    rows = json.loads(edge("counts", "--json"))
    totals = Counter()
    for row in rows:
        totals.update({(row["camera"], row["line"], direction): row[direction] for direction in ("in", "out")})
    return +totals


def without_repeats(texts):
    """Delivery is at least once. A repeat that differs by a byte is kept, and so fails the checks."""
    return sorted(set(texts), key=texts.index)


def assert_each_run_is_in_order_and_whole(texts):
    """An event's id is its run and a number that counts from 1."""
    numbers_by_run = defaultdict(list)
    for text in without_repeats(texts):
        run_id, number = json.loads(text)["id"].split("-")
        numbers_by_run[run_id].append(int(number))
    for numbers in numbers_by_run.values():
        assert numbers == list(range(1, len(numbers) + 1))


def assert_each_walk_is_counted_once(events):
    """Goes by the frame records: a track that was seen well on both sides of the door has crossed it."""
    columns = defaultdict(list)
    for record in map(json.loads, jsonl_lines()):
        for found in record.get("detections", []):
            x1, _, x2, _ = found["box"]
            columns[record["run"], found.get("track")].append((x1 + x2) / 2)
    walks = [key for key, xs in columns.items() if key[1] and min(xs) < 100 and max(xs) > 180]
    counts = Counter((it["run"], it["track"]) for it in events if it["type"] == "line_crossed" and it["line"] == "door")
    assert len(walks) > 10 and {counts[walk] for walk in walks} == {1}


def assert_nothing_is_lost(receivers):
    """Lets the recordings end, and compares the store with the outputs and the counts. Returns the stored events."""
    CONFIG.write_text(SETTINGS.replace("loop: true", "loop: false"))
    until(lambda: {camera["state"] for camera in status()["cameras"].values()} == {"ended"})
    until(lambda: not any(output["waiting"] for output in status()["outputs"].values()))
    sent = {*logged(), *receivers.posted, *receivers.published()}
    stored = edge("events", "--since", "1d").splitlines()
    assert sent <= set(stored) and stored == without_repeats(stored)
    await_delivery(receivers, stored)
    until(lambda: set(logged()) >= set(stored))
    for texts in (stored, logged(), receivers.posted, receivers.published()):
        assert_each_run_is_in_order_and_whole(texts)
    assert not any(output["lost"] for output in status()["outputs"].values())

    events = [json.loads(text) for text in stored]
    assert all((STATE / "snapshots" / event["snapshot"]).exists() for event in events if "snapshot" in event)
    assert_each_walk_is_counted_once(events)
    counts = counted()
    assert counts == crossings(stored)
    until(lambda: receivers.line_totals("front", "door") == {"in": counts[FRONT_DOOR], "out": 0})
    print(f"{len(events)} events and {sum(counts.values())} crossings")

    return stored


def test_the_old_release_detects_and_then_gathers_a_backlog(receivers):
    install(OLD_BUNDLE)
    await_crossings()
    await_delivery(receivers, logged())
    assert (status()["version"], built_sizes(), faults()) == ("0.2.0", [NATIVE], {})
    receivers.cut_off()
    await_backlog()


def test_after_the_upgrade_the_cached_engine_counts_while_the_fitted_one_is_built():
    (old_engine,) = ENGINES.glob("*.engine")
    list_hashes = ("find", "/etc/edge", old_engine, "-type", "f", "-exec", "sha256sum", "{}", "+")
    hashes = run(*list_hashes)
    HOLD.touch()
    install(BUNDLE)
    until(lambda: built_sizes() == [NATIVE, FITTED])
    await_crossings()
    engine = status()["engine"]
    assert status()["version"] != "0.2.0"
    assert engine["input_size"] == NATIVE and FITTED in engine["fitting"]
    assert set(faults()) <= {"outputs.mqtt", "outputs.webhook"}
    assert run(*list_hashes) == hashes


def test_the_fitted_engine_takes_over_in_the_same_daemon():
    pid = service("MainPID")
    HOLD.unlink()
    until(lambda: status()["engine"]["input_size"] == FITTED)
    await_crossings()
    assert service("MainPID") == pid and built_sizes() == [NATIVE, FITTED]


def test_the_backlog_arrives_in_order_and_the_counts_are_whole(receivers):
    receivers.connect()
    stored = assert_nothing_is_lost(receivers)
    for delivered in (receivers.posted, receivers.published(), logged()):
        assert without_repeats(delivered)[: len(stored)] == stored
    CONFIG.write_text(SETTINGS)
    await_crossings()
    until(lambda: faults() == {})


def test_the_unit_takes_up_new_features_and_gathers_another_backlog(receivers):
    NEW_DROP_IN.write_text(NEW_OPTIONS)
    until(lambda: {"alert", "route_completed"} <= {json.loads(text)["type"] for text in logged()})
    save_zone(PAGE, "may-edit-figures", "front", "porch")
    edge("alerts", "off", "passer")
    receivers.cut_off()
    await_backlog()


def test_the_old_installer_names_the_new_options_and_does_not_touch_the_service():
    pid = service("MainPID")
    printed = install(OLD_BUNDLE, expect=1)
    assert all(option in printed for option in ("routes", "alerts", "edit_token")), printed
    assert service("MainPID") == pid


def test_without_them_the_old_release_runs_on_its_own_engine():
    NEW_DROP_IN.unlink()
    install(OLD_BUNDLE)
    await_crossings()
    assert (status()["version"], built_sizes()) == ("0.2.0", [NATIVE, FITTED])
    assert "events-format1.db" in faults()["outputs.store"]
    assert len(json.loads(edge("engine", "list", "--json"))) == 2
    edge("report", "/tmp/report.tar.gz")


def test_it_delivers_and_counts_only_what_happened_since(receivers):
    receivers.connect()
    run_id = status()["run"]

    def since_rollback():
        return [text for text in logged() if json.loads(text)["run"] == run_id]

    await_delivery(receivers, since_rollback())
    assert not set(receivers.posted) >= set(logged())
    at_least = crossings(since_rollback())[FRONT_DOOR]
    total = counted()[FRONT_DOOR]
    published_total = receivers.line_totals("front", "door")["in"]
    at_most = crossings(since_rollback())[FRONT_DOOR] + 1  # the latest may not be in the file yet
    assert at_least <= total <= at_most and published_total <= at_most
    receivers.cut_off()
    await_backlog()


def test_an_upgrade_that_fails_after_its_start_returns_to_the_old_release(tmp_path):
    previous = (HOME / "current").resolve()
    bundle = another_release(
        tmp_path / "bundle", {"edge/capture/child.py": lambda code: b"raise SystemExit(1)\n" + code}
    )
    printed = run("bash", bundle / "scripts/install", "--offline", bundle, "--await-health", 5, expect=(1,))
    assert "edge is not healthy" in printed and (HOME / "current").resolve() == previous
    await_backlog()
    assert status()["version"] == "0.2.0"


def test_the_second_upgrade_needs_no_build_and_finds_what_was_saved():
    install(BUNDLE)
    NEW_DROP_IN.write_text(NEW_OPTIONS)
    await_crossings()
    assert (status()["engine"]["input_size"], built_sizes()) == (FITTED, [NATIVE, FITTED])
    assert status()["alerts"] == {"visitor": {"on": True}, "passer": {"on": False}}
    assert sorted(zones_on_page(PAGE)) == ["porch", "yard"]
    assert not list(STATE.glob("events-*"))


def test_every_event_of_both_releases_arrives_and_is_counted(receivers):
    receivers.connect()
    stored = assert_nothing_is_lost(receivers)
    trips = [text for text in stored if json.loads(text)["type"] == "route_completed"]
    assert sum(row["count"] for row in json.loads(edge("counts", "--routes", "--json"))) == len(trips) > 0
    CONFIG.write_text(SETTINGS)
    await_crossings()
    until(lambda: faults() == {})
    assert "Traceback" not in journal() and service("NRestarts") == "0"
