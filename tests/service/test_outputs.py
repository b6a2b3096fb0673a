"""The whole daemon with a real broker, a real receiver and a real full disk."""

import json
import os
import signal
import tarfile

import pytest

from tests.helpers import check, edge, status, until, until_check, write_video
from tests.outputs.rigs import fill, mounted_tmpfs, query
from tests.service.conftest import sees
from tests.tiny_models import spot_picture

ZONES = {"left": {"points": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]}}
CAMERA = "edge/gate/cameras/a"


def is_announced(heard):
    """Every entity is there, with what it needs to be available and to have a state."""
    latest = dict(heard.latest)
    entities = [json.loads(payload) for topic, payload in latest.items() if topic.endswith("/config")]
    available = all(latest.get(need["topic"]) == b"online" for entity in entities for need in entity["availability"])
    return len(entities) == 7 and available and all(latest.get(entity["state_topic"]) for entity in entities)


def test_entities_return_for_a_late_subscriber_a_birth_and_an_empty_broker(site, broker):
    mqtt = {"url": broker.start().url, "home_assistant": True}
    site.save(device={"name": "gate"}, cameras={"a": {**site.settings["cameras"]["a"], "zones": ZONES}})
    site.save(outputs={"mqtt": mqtt})
    early = broker.listen()
    with site.start() as daemon:
        until(lambda: is_announced(early) and early.json(f"{CAMERA}/zones/left")["count"])
        late = broker.listen()
        until(lambda: is_announced(late))
        assert late.json(f"{CAMERA}/zones/left") == {"count": 1, "labels": {"red": 1}}
        until(lambda: late.json("edge/gate/heartbeat")["detect_fps"])
        beat = late.json("edge/gate/heartbeat")
        assert (beat["model_sha256"], len(beat["config_sha256"])) == (status()["engine"]["model_sha256"], 64)

        late.latest.clear()
        late.client.publish("homeassistant/status", "online")
        until(lambda: is_announced(late))

        broker.stop()
        until_check("outputs.mqtt", "degraded")
        fresh = broker.start().listen()
        until(lambda: is_announced(fresh), 60)

        daemon.process.send_signal(signal.SIGKILL)
        fresh.until("edge/gate/availability", b"offline")
    broker.listen().until("edge/gate/availability", b"offline")


def test_no_secret_of_an_output_is_shown(site, broker, receiver, tmp_path):
    secrets = ["mqtt-in-address", "mqtt-in-file", "hook-login", "hook-path", "hook-query", "c2lnbmluZy1rZXk"]
    (tmp_path / "users").touch()
    (tmp_path / "password").write_text("mqtt-in-file\n")
    broker.start(f"password_file {tmp_path / 'users'}")
    receiver.start().answer = lambda _: (302, {"Location": "/hook-path"})
    mqtt = {"url": broker.url.replace("//", "//me:mqtt-in-address@"), "password": "FILE"}
    url = receiver.url.replace("//", "//hook-login@") + "/hook-path?a=hook-query"
    site.save(outputs={"mqtt": mqtt, "webhook": {"url": url, "secret": "whsec_c2lnbmluZy1rZXk="}})
    site.save(site.file.read_text().replace('"FILE"', "!file password"))
    with site.start() as daemon:
        until_check("outputs.mqtt", "degraded", "refused the connection")
        until_check("outputs.webhook", "degraded", "HTTP 302")
        edge("report", tmp_path / "report.tgz", "-c", site.file)
        shown = [json.dumps(status()), edge("config", "show", "-c", site.file).out]
        shown += [daemon.stop().err, daemon.out, str(query(tmp_path / "state/edge/events.db", "SELECT * FROM events"))]
    with tarfile.open(str(tmp_path / "report.tgz")) as archive:
        shown += [archive.extractfile(part).read().decode() for part in archive]
    assert "HTTP 302" in shown[2] and [secret for secret in secrets if secret in "".join(shown)] == []


@pytest.fixture
def small_disk(tmp_path):
    with mounted_tmpfs(tmp_path / "state", "60m") as disk:
        yield disk


@pytest.mark.parametrize("from_the_start", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_full_disk_stops_neither_detection_nor_health(site, small_disk, receiver, from_the_start, monkeypatch):
    write_video(
        site.folder / "clip.avi", [spot_picture(top_left="red")] * 20 + [spot_picture(bottom_right="blue")] * 60
    )
    site.save(outputs={"webhook": {"url": receiver.start().url}, "snapshots": {"max_size": "1MB"}})
    site.settings["health"]["ignore"].remove("disk")
    site.save()
    if from_the_start:
        fill(small_disk)
    else:
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(small_disk / "runtime"))
    with site.start() as daemon:
        if not from_the_start:
            until(lambda: any("snapshot" in record for record in receiver.accepted))
            until(lambda: fill(small_disk) and check("outputs.store")["status"] == "degraded")
        until_check("outputs.store", "degraded", "held in memory")
        until_check("outputs.snapshots", "degraded")
        sees(daemon, "red")
        assert "0 MB are free" in edge("health", expect=2).out and check("engine")["status"] == "ok"
        assert status()["outputs"]["store"]["waiting"] > 0
        delivered = len(receiver.accepted)
        until(lambda: len(receiver.accepted) > delivered)
        os.unlink(str(small_disk / "filler"))
        until_check("outputs.store", "ok", "0 waiting, 0 lost")
        saved = set(small_disk.glob("edge/snapshots/**/*.jpg"))
        until(lambda: set(small_disk.glob("edge/snapshots/**/*.jpg")) - saved)
        has_lost_pictures = status()["outputs"]["snapshots"]["lost"] > 0  # health reports that for an hour
        until_check("outputs.snapshots", "degraded" if has_lost_pictures else "ok")
        until_check("outputs.webhook", "ok", "0 waiting, 0 lost")
        daemon.stop()
    serials = [int(record["id"].rpartition("-")[2]) for record in receiver.accepted]
    assert serials == list(range(1, len(serials) + 1)) and not list(small_disk.glob("edge/*damaged*"))


@pytest.mark.full
def test_counts_have_the_coverage_that_is_not_saved_yet_also_after_a_kill(site):
    site.save(cameras={"a": {**site.settings["cameras"]["a"], "lines": {"door": {"points": [[0, 0], [1, 1]]}}}})
    with site.start() as daemon:
        until(lambda: any(end - start >= 6 for _, _, start, end, _ in status().get("unsaved_coverage", [])))
        daemon.process.send_signal(signal.SIGKILL)
    rows = json.loads(edge("counts", "--json", "--every", "1m", "--since", "5m").out)
    assert {(row["line"], row["in"]) for row in rows} == {("door", 0)}
    assert sum(row["coverage"] for row in rows) * 60 >= 3.9  # the last two seconds may not count yet


@pytest.mark.full
def test_a_camera_that_is_too_slow_to_count_has_no_coverage_and_a_still_one_has(site):
    camera = {**site.settings["cameras"]["a"], "lines": {"door": {"points": [[0, 0], [1, 1]]}}}
    site.save(cameras={"a": {**camera, "motion": True}, "slow": {**camera, "max_fps": 0.3}})
    with site.start() as daemon:
        until(lambda: status().get("cameras", {}).get("slow", {}).get("detected", 0) >= 4)
        daemon.stop()
    rows = json.loads(edge("counts", "-c", site.file, "--json", "--every", "1m", "--since", "5m").out)
    seconds = {name: 60 * sum(row["coverage"] for row in rows if row["camera"] == name) for name in ("a", "slow")}
    assert seconds["a"] > 5 and seconds["slow"] == 0


SHIFTED_CLOCK = """
import os, time
real = time.time
time.time = lambda: real() + float(os.readlink(os.environ["CLOCK_SHIFT"]))
"""


@pytest.mark.full
def test_steps_of_the_clock_disturb_no_track_timeout_or_backlog(site, receiver, tmp_path):
    def shift(seconds):
        (tmp_path / "next").symlink_to(str(seconds))
        (tmp_path / "next").replace(tmp_path / "shift")

    (tmp_path / "python").mkdir()
    (tmp_path / "python/sitecustomize.py").write_text(SHIFTED_CLOCK)
    site.save(outputs={"webhook": {"url": receiver.url}})
    path = f"{tmp_path / 'python'}:{os.environ['PYTHONPATH']}"
    shift(-6 * 365 * 86400)
    with site.start({"PYTHONPATH": path, "CLOCK_SHIFT": str(tmp_path / "shift")}) as daemon:
        until_check("outputs.webhook", "degraded")
        for seconds in (0, -3600):
            shift(seconds)
            uptime = status()["uptime_seconds"]
            until(lambda: status()["uptime_seconds"] > uptime + 2)  # noqa: B023
            camera = status()["cameras"]["a"]
            assert camera["reopened"] == 0 and 0 < camera["detect_fps"] < 100 and status()["uptime_seconds"] < 600
        receiver.start()
        until_check("outputs.webhook", "ok", "0 waiting, 0 lost")
        frames = daemon.stop().records
    assert frames[0]["time"] < frames[-1]["time"] < max(frame["time"] for frame in frames)
    assert len({found["track"] for frame in frames for found in frame["detections"]}) == 2
    assert [event["type"] for event in receiver.accepted if "track" in event] == ["object_appeared"] * 2
