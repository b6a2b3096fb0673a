"""`edge alerts`, with a real daemon and without one."""

import json
import threading

import cv2
import numpy as np
import pytest

from edge.config.load import load
from edge.outputs.jsonl import JsonlOutput
from edge.outputs.mqtt.output import MqttOutput
from edge.tools import alert_trial
from tests.helpers import edge, status, until, until_check
from tests.outputs.notify_rigs import Phone
from tests.service.conftest import Site

ALERTS = {"visitor": {"cooldown": "1m"}, "queue": {"cooldown": "5m"}}


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.save(device={"name": "gate"}, outputs={"jsonl": {"path": "out.jsonl"}})
    return site


def alerts(site, *arguments, expect=0):
    return edge("alerts", *arguments, "-c", site.file, expect=expect)


def records(site, kind):
    lines = (site.folder / "state/edge/out.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if record["type"] == kind]


def test_a_switch_lasts_through_an_edit_and_a_kill_and_is_set_from_mqtt_too(site, broker):
    listener = broker.start().listen()
    site.save(outputs={"mqtt": {"url": broker.url, "commands": True}})
    with site.start():
        until(status)
        assert "there are no alerts" in alerts(site, "off", expect=2).err
        assert not (site.folder / "runtime/edge/commands.sock").exists()
        site.save(alerts=ALERTS)
        until_check("switches", "ok", "every alert is on")

        assert "did you mean visitor?" in alerts(site, "off", "visitors", expect=2).err
        assert alerts(site, "off", "Visitor").out == "visitor is off\n"
        assert status()["alerts"] == {"visitor": {"on": False}, "queue": {"on": True}}
        listener.until("edge/gate/alerts/visitor", b"OFF")
        site.save(alerts={"visitor": {"cooldown": "2m"}, "cat": {"cooldown": "1h"}})
        until(lambda: "cat" in status()["alerts"])
        assert alerts(site, "list").out == "ALERT    SWITCH\nvisitor  off\nqueue    on\ncat      on\n"
        until(lambda: records(site, "alert_switched"))

    stored = alerts(site, "list", "--json")
    assert json.loads(stored.out)[:2] == [{"name": "visitor", "on": False}, {"name": "queue", "on": True}]
    assert "edge is not running" in stored.err
    assert "nothing was switched; start it" in alerts(site, "on", expect=1).err

    listener.until("edge/gate/availability", b"offline")
    with site.start() as daemon:
        until_check("switches", "ok", "switched off: visitor")
        listener.until("edge/gate/availability", b"online")
        listener.client.publish("edge/gate/alerts/queue/set", "OFF")
        listener.until("edge/gate/alerts/queue", b"OFF")
        assert alerts(site, "on").out == "visitor is on\nqueue is on\ncat is on\n"
        daemon.stop()
    switched = {record["id"]: record for record in records(site, "alert_switched")}.values()
    assert [(record["alert"], record["on"], record["origin"]) for record in switched] == [
        ("visitor", False, "cli"),
        ("queue", False, "mqtt"),
        ("visitor", True, "cli"),
        ("queue", True, "cli"),
    ]


def test_a_damaged_file_shows_in_the_list_and_in_health(site):
    site.save(alerts=ALERTS)
    (site.folder / "state/edge").mkdir(parents=True)
    (site.folder / "state/edge/switches.json").write_text('{"format": 1, "off": ["vis')
    listed = alerts(site, "list")
    assert "off" not in listed.out and "it is damaged" in listed.err
    with site.start():
        assert "edge alerts on" in until_check("switches", "degraded", "it is damaged")["remedy"]


def test_a_trial_needs_no_daemon_and_each_output_answers(site, broker):
    listener = broker.start().listen()
    mqtt = {"url": broker.url, "home_assistant": True, "events": ["line_crossed"]}
    webhook = {"url": "http://127.0.0.1:9/", "events": ["line_crossed"]}
    site.save(alerts=ALERTS, outputs={"mqtt": mqtt, "webhook": webhook, "snapshots": {"max_size": "1MB"}})
    results = {result["output"]: result for result in json.loads(alerts(site, "test", "queue", "--json").out)}
    assert [results[name]["result"] for name in ("jsonl", "mqtt", "webhook", "snapshots")] == [
        "sent",
        "sent",
        "skipped",
        "skipped",
    ]
    assert results["webhook"]["message"] == "outputs.webhook.events leaves out alert"

    (record,) = records(site, "alert")
    assert (record["alert"], record["trial"], record["camera"], record["device"]) == ("queue", True, "a", "gate")
    assert until(lambda: listener.json("edge/gate/alerts/queue/event")) == record and not listener.events
    jpeg = np.frombuffer(listener.latest["edge/gate/alerts/queue/picture"], np.uint8)
    assert cv2.imdecode(jpeg, cv2.IMREAD_COLOR).shape == (360, 640, 3)

    broker.stop()
    (site.folder / "state/edge/switches.json").write_text('{"format": 1, "off": ["queue"]}')
    failed = alerts(site, "test", "queue", expect=1)
    assert "cannot reach 127.0.0.1" in failed.out and "did not reach mqtt" in failed.err
    assert "queue is switched off" in failed.err and len(records(site, "alert")) == 2


def test_a_trial_has_the_fields_of_its_alert_and_reaches_notify_and_the_webhook(site, receiver):
    lines = {name: {"points": [[x, 0], [x, 1]]} for name, x in (("west", 0.2), ("east", 0.8))}
    routes = {"east": {"from": "west", "to": "east", "distance": "20m"}}
    phone = Phone().start()
    outputs = {"notify": {"url": phone.url}, "webhook": {"url": receiver.start().url}}
    camera = {**site.settings["cameras"]["a"], "lines": lines, "routes": routes}
    site.save(cameras={"a": camera}, alerts={"fast": {"route": "east"}, "slow": {"stays": "20s"}}, outputs=outputs)
    try:
        results = json.loads(alerts(site, "test", "fast", "--json").out)
        alerts(site, "test", "slow")
        site.save(outputs={"notify": {"url": phone.url, "events": "plugin"}})
        assert "outputs.notify.events leaves out alert" in alerts(site, "test", "slow").out
    finally:
        phone.stop()
    assert {result["output"]: result["result"] for result in results} == dict.fromkeys(
        ("jsonl", "webhook", "notify.1"), "sent"
    )
    fast, slow, _ = receiver.accepted
    assert (fast["route"], fast["seconds"], fast["speed_kmh"], slow["dwell"]) == ("east", 2, 36, 20)
    said = [message.text.splitlines()[1] for message in phone.messages]
    assert said == ["person took route east, at 36 km/h", "person in view for 20 s"]


@pytest.mark.parametrize(
    "command, status, is_loaded", [("alerts list", 0, False), ("counts", 2, False), ("config check", 0, True)]
)
def test_only_a_command_that_needs_apprise_loads_it(site, command, status, is_loaded):
    site.save(outputs={"notify": {"url": "json://127.0.0.1:9/"}})
    done = edge(*command.split(), "-c", site.file, env={"PYTHONVERBOSE": "1"}, expect=status)
    assert ("import 'apprise'" in done.err) == is_loaded


def test_a_trial_needs_an_alert_and_an_output_that_takes_it(site):
    site.save(alerts=ALERTS, outputs={"jsonl": {"path": "-"}})
    assert "did you mean queue?" in alerts(site, "test", "que", expect=2).err
    assert "no output took the trial" in alerts(site, "test", "queue", expect=2).err


def test_an_output_that_hangs_or_breaks_hides_no_other_and_shows_no_secret(site, monkeypatch):
    site.save(alerts=ALERTS, outputs={"mqtt": {"url": "mqtt://127.0.0.1"}})
    release = threading.Event()
    monkeypatch.setattr(alert_trial, "ANSWER_WITHIN", 2)
    monkeypatch.setattr(JsonlOutput, "send_trial", lambda *_: release.wait())
    monkeypatch.setattr(MqttOutput, "send_trial", lambda *_: int("hunter2"))
    config = load(site.file)
    results = alert_trial.send_to_outputs(config, alert_trial.make_trial(config, "queue"))
    release.set()
    assert [(result.output, result.outcome.value, result.message.partition(";")[0]) for result in results] == [
        ("jsonl", "failed", "no answer in 2 s"),
        ("mqtt", "failed", "it failed with ValueError"),
    ]
