"""The installer's verdict on a change, on a clock that the test turns."""

import importlib.util
import json
from types import SimpleNamespace

import pytest

from edge.health.check import Check, verdict
from tests.helpers import ROOT

_spec = importlib.util.spec_from_file_location("await_health", str(ROOT / "scripts/await_health.py"))
gate = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(gate)


def report(ignore=(), **states):
    states = {"camera_a": "ok", "engine": "ok", **states}
    return verdict([Check(name.replace("_", "."), state, "so", "do") for name, state in states.items()], ignore)


WELL = report()
STARTING = report(engine="degraded", camera_a="unknown")
DEAD = report(camera_a="critical")


def well_after_a_long_build(at):
    if at < 1800:
        return STARTING
    return DEAD if at < 1830 else WELL


@pytest.mark.parametrize(
    "before, health_at, builds_until, passes, seconds",
    [
        (None, lambda at: STARTING if at < 20 else WELL, 0, True, 35),
        (None, lambda at: WELL if at > 55 else DEAD, 0, True, 71),
        (WELL, lambda at: DEAD, 0, False, 60),
        (DEAD, lambda at: DEAD, 0, False, 60),
        (WELL, lambda at: WELL if at % 20 < 10 else DEAD, 0, False, 70),
        (WELL, lambda at: report(disk="degraded"), 0, False, 60),
        (WELL, lambda at: report(["disk"], disk="critical"), 0, True, 15),
        (report(disk="degraded"), lambda at: report(disk="degraded"), 0, True, 15),
        (report(disk="degraded"), lambda at: report(disk="critical"), 0, False, 60),
        (report(camera_b="degraded"), lambda at: report(camera_b="degraded"), 0, True, 15),
        (report(camera_a="degraded"), lambda at: report(camera_a="degraded"), 0, False, 60),
        (report(configuration="degraded"), lambda at: report(configuration="degraded"), 0, False, 60),
        (WELL, lambda at: verdict([Check("daemon", "unknown", "unreadable")]), 0, False, 60),
        (WELL, well_after_a_long_build, 1800, True, 1845),
        (WELL, lambda at: STARTING, 9999, False, 3655),
    ],
)
def test_a_change_passes_if_the_unit_is_soon_and_steadily_no_worse(
    monkeypatch, before, health_at, builds_until, passes, seconds
):
    slept = [1000]
    monkeypatch.setattr(gate, "time", SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append))

    def ask(_, command):
        at = sum(slept[1:])
        if command == "health":
            return health_at(at)
        return {"engine": {"progress": "building" if at < builds_until else ""}}

    monkeypatch.setattr(gate, "ask", ask)
    status = gate.main(60, "edge", json.dumps(before).encode() if before else b"\n")
    assert (status == 0, sum(slept[1:])) == (passes, seconds)


@pytest.mark.parametrize(
    "state, problem, ready_at, passes, seconds",
    [
        ("building", None, 5000, True, 5015),
        ("queued", None, 99999, False, 10855),
        ("building", "the last build has failed", 5000, False, 60),
        ("failed", "no such file", 5000, False, 60),
    ],
)
def test_only_a_classifiers_first_build_is_waited_for(monkeypatch, state, problem, ready_at, passes, seconds):
    slept = [1000]
    monkeypatch.setattr(gate, "time", SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append))

    def ask(_, command):
        if command == "health":
            return WELL if sum(slept[1:]) >= ready_at else report(classifiers_helmet="degraded")
        return {"engine": {"progress": None}, "classifiers": {"helmet": {"state": state, "problem": problem}}}

    monkeypatch.setattr(gate, "ask", ask)
    status = gate.main(60, "edge", json.dumps(WELL).encode())
    assert (status == 0, sum(slept[1:])) == (passes, seconds)
