"""`edge health` and `edge status` beside a running daemon."""

import json
import os
import signal
import subprocess
import sys

import pytest

from edge.config import last_good
from tests.helpers import Edge, check, edge, status, until, until_check
from tests.service.conftest import sees


def health(*arguments, expect):
    report = json.loads(edge("health", "--json", *arguments, expect=expect).out)
    assert report["status"] == ["ok", "degraded", "critical", "unknown"][expect]
    assert all(item["remedy"] for item in report["checks"] if item["status"] in ("degraded", "critical"))
    return {item["name"]: item["message"] for item in report["checks"]}


def test_a_well_daemon_then_a_frozen_one_then_a_dead_one(site):
    assert "not running" in health(expect=2)["daemon"]
    with site.start() as daemon:
        until(lambda: status() and status()["health"]["status"] == "ok" and status()["detect_fps"])
        names = "camera.a engine throughput heat clocks power memory disk outputs.store outputs.jsonl"
        assert list(health(expect=0)) == [*names.split(), "configuration", "time", "restarts"]
        camera = json.loads(edge("status", "--json").out)["cameras"]["a"]
        assert camera["state"] == "streaming" and camera["frames"] >= camera["detected"] + camera["dropped"] > 0
        table = edge("status").out
        assert all(word in table for word in ("streaming", "inference", "age", "jsonl", "ONNX Runtime"))
        with Edge("status", "--watch", "--json") as watching:
            until(lambda: len({json.loads(line)["monotonic"] for line in watching.out.split("\n")[:-1]}) > 1)

        daemon.process.send_signal(signal.SIGSTOP)
        until(lambda: status()["age"] > 10)
        assert "frozen" in health(expect=2)["daemon"]
        daemon.process.send_signal(signal.SIGCONT)
        until(lambda: status()["age"] < 2)
    assert "not running" in health(expect=2)["daemon"] and "not running" in edge("status", expect=1).err


def test_health_needs_neither_the_secrets_nor_numpy_nor_opencv(site):
    site.save(paths={"runtime": "elsewhere"}, device={"name": "${ONLY_FOR_THE_SERVICE}"})
    with site.start({"ONLY_FOR_THE_SERVICE": "gate"}) as daemon:
        sees(daemon, "red", "blue")
        program = "import sys, edge.cli.main as m; m.run(sys.argv[1:]); print({'numpy', 'cv2'} & set(sys.modules))"
        printed = subprocess.check_output(
            [sys.executable, "-c", program, "health", "-c", str(site.file)], stderr=subprocess.STDOUT
        )
        assert b"camera.a" in printed and printed.endswith(b"set()\n")
        until(lambda: last_good.recall(site.file))
        site.save("cameras: [")
        done = subprocess.run([sys.executable, "-m", "edge", "health", "-c", str(site.file)], stdout=subprocess.PIPE)
        assert b"camera.a" in done.stdout


def test_a_mistake_is_never_taken_for_critical():
    assert "cannot be read" in health("-c", "gone.yaml", expect=3)["daemon"]
    assert "--jsno" in edge("health", "--jsno", expect=3).err


@pytest.mark.full
def test_neither_the_daemon_nor_health_needs_its_working_directory(site, tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        (tmp_path / "gone").rmdir()
        site.save(detection={"classes": ["red"]})
        until(lambda: daemon.process.poll() is not None or "was reloaded" in daemon.err)
        assert daemon.status is None and health(expect=0)
        assert "No such file" in health("--set", "paths.runtime=relative", expect=3)["daemon"]


def test_one_dead_camera_of_two_is_degraded_and_can_be_ignored(site):
    site.save(cameras={"b": {"source": "/dev/video-absent"}})
    with site.start():
        until_check("camera.a", "ok")
        assert "absent" in health(expect=1)["camera.b"]
        site.save(health={"ignore": [*site.settings["health"]["ignore"], "camera.b"]})
        until(lambda: check("camera.b")["ignored"])
        assert "absent" in health(expect=0)["camera.b"]


def test_heat_slows_then_pauses_detection(site):
    site.put("sys/class/thermal/thermal_zone0/type", "GPU-therm\n")
    site.put("sys/class/thermal/thermal_zone0/temp", "95000\n")
    with site.start() as daemon:
        until(lambda: status() and status()["cameras"]["a"]["frames"] > 20)
        assert daemon.records == [] and "paused" in check("throughput")["message"]
        assert status()["health"]["status"] != "ok" and status()["thermal"]["slowed_seconds"] > 0
        site.put("sys/class/thermal/thermal_zone0/temp", "50000\n")
        sees(daemon, "red", "blue")


@pytest.mark.full
def test_a_blocked_output_is_a_state_and_does_not_hold_up_the_stop(site):
    reader, writer = os.pipe()
    os.write(writer, b"x" * 65536)  # it is full, and nobody reads
    with subprocess.Popen([sys.executable, "-m", "edge", "run", "-c", str(site.file)], stdout=writer) as daemon:
        try:
            until_check("outputs.jsonl", "degraded", "has been waiting")
            detected = status()["cameras"]["a"]["detected"]
            until(lambda: status()["cameras"]["a"]["detected"] > detected)
            daemon.terminate()
            assert daemon.wait(10) == 0
        finally:
            daemon.kill()
            os.close(reader)
            os.close(writer)


def test_others_keep_out_of_a_running_daemons_way(site):
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        assert "another edge is running" in site.start().wait(2).err
        for command in (["bench"], ["engine", "build"]):
            assert "add --force" in edge(*command, "-c", site.file, expect=2).err
        assert status()["pid"] == daemon.process.pid
