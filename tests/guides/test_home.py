import json
import re
import subprocess
import time

import pytest

from edge.core.timestamps import parse_timestamp
from tests.guides.guide import PASSWORD, events_of, until_healthy_and_detecting
from tests.helpers import need_program, until
from tests.web.conftest import http_request

VISIT = [None] * 6 + [*range(24, 101, 4)] + [100] * 65 + [*range(100, 23, -4)] + [None] * 3
SHORT_VISIT = [None] * 20 + [*range(24, 105, 4), *range(104, 23, -4)] + [None] * 20
# In vtest.avi, one person is in this zone from frame 479 to 628, and four others pass through it.
REAL_PORCH = [[0.76, 0.58], [1, 0.58], [1, 0.85], [0.76, 0.85]]
DARK_FOR_3_S = "tpad=start_duration=3:color=black"


@pytest.fixture(autouse=True)
def night(guide, monkeypatch):
    """Moves to a time zone in which it is just past midnight. Without a cooldown, a repeated alert would show."""
    monkeypatch.setenv("TZ", f"NIGHT{time.gmtime().tm_hour:+d}")
    guide.overrides["alerts.visitor.cooldown"] = "0s"


def frames(first, end):
    return f"trim=start_frame={first}:end_frame={end},setpts=PTS-STARTPTS"


def announced_entities(listener):
    """Returns the discovery payloads by entity id, which Home Assistant makes of the device's and the entity's name."""
    entities = {}
    for topic, payload in list(listener.latest.items()):
        if topic.startswith("homeassistant/") and payload:
            entity = json.loads(payload)
            component = topic.split("/")[1]
            name = f"{entity['device']['name']} {entity['name']}".lower().replace(" ", "_")
            entities[f"{component}.{name}"] = entity
    return entities


def seconds_of(video):
    probe = [need_program("ffprobe"), "-v", "error", "-count_frames", "-show_entries", "stream=nb_read_frames"]
    return int(subprocess.check_output([*probe, "-of", "csv=p=0", str(video)])) / 10


def check_one_visit(guide, phone):
    """Plays the camera's video once, and returns the alert, which must have its message and its clip."""
    (alert,) = events_of(guide.start_daemon().wait(), "alert")
    (message,) = phone.messages
    (clip,) = (guide.config.paths.state / "clips").iterdir()
    print(f"from the frame to the message: {message.at - parse_timestamp(alert['time']):.3f} s")

    printed = re.search(r"^```\n(Alert: .*?)\n```", guide.text, re.MULTILINE | re.DOTALL).group(1)
    assert f"{message.title}\n{message.text}" == printed.replace("5f1c0a9e2b7d4c33-9", alert["id"])
    assert message.jpeg.startswith(b"\xff\xd8")
    assert clip.name == alert["clip"]
    assert seconds_of(clip) > alert["dwell"] + 2
    return alert


@pytest.mark.full
def test_a_visitor_gives_one_message_and_home_assistant_switches_that_off(guide, phone, broker):
    guide.check_configuration()
    listener = broker.open()
    guide.overrides["cameras.front.motion"] = "false"  # to the gate, the generated walker is only a change of light
    guide.play(guide.as_h264(guide.walker_clip(VISIT)), loop=False)
    alert = check_one_visit(guide, phone)

    guide.play(guide.walker_clip([None] * 10), loop=True)
    with guide.start_daemon() as daemon:
        until_healthy_and_detecting()
        health = guide.run_next("health").out
        assert all(re.search(f"ok +{name} ", health) for name in ("camera.front", "outputs.notify.1", "outputs.mqtt"))
        assert alert["clip"] in http_request(f"/page/event/{alert['id']}", token=PASSWORD).read().decode()
        assert b"moov" in http_request(f"/clips/{alert['clip']}", token=PASSWORD).read()

        listed = re.findall(r"^\| `(\w+\.home_\w+)`", guide.text, re.MULTILINE)
        assert len(listed) == 5
        until(lambda: set(listed) <= set(announced_entities(listener)))
        switch, event, image, _, _ = map(announced_entities(listener).get, listed)
        until(lambda: listener.json(event["state_topic"]).get("id") == alert["id"])
        assert listener.latest[image["image_topic"]] == phone.messages[0].jpeg

        guide.run_next("alerts test")
        assert phone.titles[1].startswith("Test of")

        listener.client.publish(switch["command_topic"], "OFF")
        listener.until(switch["state_topic"], b"OFF")
        until(lambda: events_of(daemon, "alert_switched"))
        daemon.stop()

    guide.play(guide.walker_clip(SHORT_VISIT), loop=True)
    guide.overrides["alerts.visitor.stays"] = "200ms"
    with guide.start_daemon() as daemon:
        until(lambda: events_of(daemon, "zone_left"))
        assert events_of(daemon, "alert") == []
        assert re.search("visitor +off", guide.run_next("alerts list").out)
        guide.run_next("alerts on")
        phone.until(3)
    assert guide.commands_left == []


@pytest.mark.long
def test_a_real_visitor_who_lingers_among_passers_by(guide, phone, broker, vtest):
    broker.open()
    guide.play(guide.as_h264(vtest, frames(440, 700)), loop=False)
    guide.draw("zones.porch", REAL_PORCH)
    alert = check_one_visit(guide, phone)
    assert 479 + 50 <= 440 + alert["frame"] < 628


@pytest.mark.long
@pytest.mark.parametrize("stays, last_frame", [("5s", 610), ("null", 570)])
def test_a_real_visitor_who_is_there_when_the_light_comes_on(guide, phone, broker, vtest, stays, last_frame):
    """Without `stays`, the video ends before the next passer-by, who would give an alert too."""
    broker.open()
    guide.play(guide.as_h264(vtest, frames(530, last_frame), DARK_FOR_3_S), loop=False)
    guide.draw("zones.porch", REAL_PORCH)
    guide.overrides["alerts.visitor.stays"] = stays
    (alert,) = events_of(guide.start_daemon().wait(), "alert")
    (message,) = phone.messages
    print(f"from the frame to the message: {message.at - parse_timestamp(alert['time']):.3f} s")
    assert (alert["frame"] - 30) / 10 == pytest.approx(alert.get("dwell", 0), abs=1)
