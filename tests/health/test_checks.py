import logging
import re
import time

import pytest

from edge.config.load import load, override
from edge.health import daemon_checks, machine_checks
from edge.health.check import Check, verdict
from edge.health.statistics import Rates
from edge.health.status_file import boot_id
from edge.util.logs import RateLimit
from tests.helpers import ROOT


@pytest.mark.parametrize(
    "statuses, expected",
    [("ok unknown", "ok"), ("ok degraded", "degraded"), ("degraded critical", "critical"), ("unknown", "unknown")],
)
def test_the_worst_check_decides(statuses, expected):
    checks = [Check(str(number), status, "") for number, status in enumerate(statuses.split())]
    assert verdict([*checks, Check("camera.a", "critical", "")], ["camera"])["status"] == expected


@pytest.mark.parametrize(
    "ignore, ignored",
    [
        ("outputs", "notify.1 plugins.gate plugins.gate-2"),
        ("outputs.plugins", "plugins.gate plugins.gate-2"),
        ("outputs.plugins.gate", "plugins.gate"),
        ("outputs.notify", "notify.1"),
    ],
)
def test_an_ignored_name_stands_for_the_checks_below_it(ignore, ignored):
    config = load(None, [override("test", {"health": {"ignore": ignore}})])
    checks = [Check(f"outputs.{name}", "degraded", "") for name in ("notify.1", "plugins.gate", "plugins.gate-2")]
    report = verdict(checks, config.health.ignore)
    assert [check["name"] for check in report["checks"] if check["ignored"]] == [
        f"outputs.{name}" for name in ignored.split()
    ]


def test_each_check_in_the_manual_can_be_ignored():
    manual = (ROOT / "docs/health.md").read_text(encoding="utf-8")
    table = manual.split("## Checks")[1].split("##")[0]
    first_cells = re.findall(r"(?m)^\| (`[a-z].*?) \|", table)
    names = [re.sub(r"<\w+>", "1", name) for cell in first_cells for name in re.findall(r"`(.*?)`", cell)]
    assert {"switches", "outputs.alert_memory", "outputs.notify.1", "outputs.pictures", "outputs.clips"} <= set(names)
    assert load(None, [override("test", {"health": {"ignore": names}})]).health.ignore == tuple(names)


@pytest.mark.parametrize("kilobytes, expected", [(900_000, "ok"), (100_000, "degraded"), (10_000, "critical")])
def test_memory(tmp_path, kilobytes, expected):
    assert machine_checks.memory_check(tmp_path).status == "unknown"
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/meminfo").write_text(f"MemFree: 1 kB\nMemAvailable:   {kilobytes} kB\n")
    assert machine_checks.memory_check(tmp_path).status == expected


def test_the_fullest_disk_is_named(tmp_path):
    full = machine_checks.disk_check([tmp_path / "not/yet", machine_checks.Path("/proc")])
    assert (full.status, full.message) == ("critical", "0 MB are free for /proc")


@pytest.mark.parametrize("state, expected", [(0, "ok"), (1, "ok"), (5, "degraded"), (-1, "unknown")])
def test_time(monkeypatch, state, expected):
    monkeypatch.setattr(machine_checks, "_adjtimex", lambda _: state)
    assert machine_checks.time_check().status == expected


def test_only_crashes_of_this_boot_and_the_last_hour_count(tmp_path, monkeypatch):
    for _ in range(5):
        machine_checks.RestartCounter(tmp_path).note_clean_exit()
    assert [machine_checks.RestartCounter(tmp_path).check().status for _ in range(4)] == ["ok", "ok", "ok", "degraded"]
    restarts, now = machine_checks.RestartCounter(tmp_path), time.monotonic()
    monkeypatch.setattr(machine_checks, "boot_id", lambda: "another")
    assert machine_checks.RestartCounter(tmp_path).check().message.startswith("0 ")
    monkeypatch.setattr(time, "monotonic", lambda: now + 3601)
    assert restarts.check().status == "ok"


@pytest.mark.parametrize(
    "milliseconds, contexts, dropped, expected",
    [(45, 1, 5, "ok"), (120, 1, 0, "ok"), (120, 1, 20, "degraded"), (85, 2, 20, "ok"), (105, 2, 20, "degraded")],
)
def test_throughput_is_at_fault_when_a_slower_engine_costs_frames(milliseconds, contexts, dropped, expected):
    status = {
        "stages": {"inference": {"p50": milliseconds}},
        "engine": {"best_ms": 40, "contexts": contexts},
        "thermal": {"duty": 1},
        "detect_fps": 8,
        "cameras": {"a": {"state": "streaming", "dropped_fps": dropped}},
    }
    assert daemon_checks.throughput_check(status).status == expected


def test_a_rate_starts_with_the_first_frames_and_falls_to_zero_after_the_last():
    rates = Rates()
    seen = [rates.update(now, {"a": 30 * min(max(now - 2, 0), 10)})["a"] for now in range(20)]
    assert seen[:3] == [0, 0, 0] and set(seen[4:13]) == {30} and seen[-2:] == [0, 0]


def test_the_journal_gets_a_burst_and_then_a_trickle(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    limit = RateLimit()
    records = [logging.LogRecord("edge", logging.WARNING, "", 0, "100%% of %d", (n,), None) for n in range(1001)]
    assert sum(map(limit.filter, records[:1000])) == 200
    now[0] = 10
    assert limit.filter(records[-1]) and records[-1].getMessage() == "100% of 1000 (800 other entries not logged)"


@pytest.mark.parametrize("content", ["null", '{"boot_id": "ID", "crashes": ["soon"], "running": true}'])
def test_a_damaged_record_of_restarts_counts_as_none(tmp_path, content):
    (tmp_path / "restarts.json").write_text(content.replace("ID", boot_id()))
    assert machine_checks.RestartCounter(tmp_path).check().message.startswith("0 ")
