"""The alerts' entities in a real Home Assistant. EDGE_TEST_HOME_ASSISTANT names the Python that has it."""

import json
import os
import re
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest
import yaml

from tests.helpers import ROOT, free_port, until
from tests.outputs.test_mqtt_alerts import VISITOR, AlertRig, send, send_trial

SWITCH = "switch.gate_visitor_alert_enabled"
EVENT = "event.gate_visitor_alert"
PICTURE = "image.gate_visitor_alert_picture"


def automations():
    """Returns one with the manual's trigger, and one with Home Assistant's own trigger for event entities."""
    manual = (ROOT / "docs/switches.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"(?ms)^```yaml\n(triggers:.*?)^```", manual)
    received = {"trigger": "event.received", "target": {"entity_id": EVENT}, "options": {"event_type": "alert"}}
    attributes = "{{ dict(trigger.to_state.attributes) | tojson }}"
    return [
        {"triggers": triggers, "mode": "queued", "actions": {"event": "noted", "event_data": {name: attributes}}}
        for name, triggers in {"manual": yaml.safe_load(example)["triggers"], "received": [received]}.items()
    ]


class HomeAssistant:
    def __init__(self, process, port):
        self.process = process
        self.port = port

    def ask(self, call=None):
        print(json.dumps(call), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def until(self, entity, state):
        until(lambda: self.ask()["states"].get(entity, {}).get("state") == state)

    def until_triggered(self, tracks):
        """Waits for the last of these, by when each automation must have run once for each. Returns its attributes."""

        def runs(automation):
            return [json.loads(noted[automation]) for noted in self.ask()["noted"] if automation in noted]

        for automation in ("manual", "received"):
            until(lambda name=automation: tracks[-1] in [run["track"] for run in runs(name)])
            assert [run["track"] for run in runs(automation)] == tracks
        return runs("manual")[-1]

    def picture(self):
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", self.ask()["states"][PICTURE]["entity_picture"])
            return connection.getresponse().read()


@contextmanager
def home_assistant(folder, broker):
    """Yields it once it has announced its start, by when it has subscribed to its entities' topics."""
    port = free_port()
    folder.mkdir(exist_ok=True)
    settings = {"http": {"server_host": "127.0.0.1", "server_port": port}, "automation": automations()}
    (folder / "configuration.yaml").write_text(json.dumps(settings))
    listener = broker.listen()
    python = os.environ["EDGE_TEST_HOME_ASSISTANT"]
    command = [python, "-I", str(ROOT / "tests/outputs/home_assistant.py"), str(folder), str(broker.port)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, universal_newlines=True)
    try:
        running = HomeAssistant(process, port)
        running.ask()
        listener.until("homeassistant/status", b"online")
        yield running
        process.communicate(timeout=90)
    finally:
        process.kill()
        process.wait()


@pytest.mark.skipif(
    not os.environ.get("EDGE_TEST_HOME_ASSISTANT"),
    reason="EDGE_TEST_HOME_ASSISTANT does not name a Python with Home Assistant; see docs/testing.md",
)
def test_the_switch_works_both_ways_and_each_alert_triggers_once_with_its_picture(tmp_path, broker):
    listener = broker.start().listen()
    options = {"home_assistant": True, "commands": True}
    with AlertRig(tmp_path).connect(broker.url, **options) as unit:
        with home_assistant(tmp_path / "home", broker) as home:
            home.until(SWITCH, "on")
            home.ask(["switch", "turn_off", {"entity_id": SWITCH}])
            unit.obey_until(lambda: not unit.switches.is_on("visitor"))
            home.until(SWITCH, "off")
            send(listener, f"{VISITOR}/set", "ON")
            unit.obey_until(lambda: unit.switches.is_on("visitor"))
            home.until(SWITCH, "on")

            unit.alert(1, b"one").alert(2, b"two")
            attributes = home.until_triggered([1, 2])
            assert (attributes["camera"], attributes["label"], home.picture()) == ("front", "person", b"two")

            # edge restarts, and delivers the last events again, as it may after a crash.
            unit.disconnect()
            home.until(SWITCH, "unavailable")
            unit.connect(broker.url, **options)
            home.until(SWITCH, "on")
            delivered = [payload for topic, payload in listener.messages if topic == f"{VISITOR}/event"]
            for record in delivered:
                send(listener, f"{VISITOR}/event", record)
            unit.alert(3, b"three")
            home.until_triggered([1, 2, 3])

        with home_assistant(tmp_path / "home", broker) as home:
            home.until(SWITCH, "on")
            until(lambda: home.picture() == b"three")
            send(listener, f"{VISITOR}/event", delivered[-1])
            unit.alert(4, b"four")
            home.until_triggered([4])

            send_trial(broker.url, **options)
            assert home.until_triggered([4, 0])["trial"] is True
            assert home.picture().startswith(b"\xff\xd8")

            unit.connect(broker.url, ["visitor"], home_assistant=True)
            home.until("binary_sensor.gate_visitor_alert_enabled", "on")
            until(lambda: not [entity for entity in home.ask()["states"] if "queue" in entity or entity == SWITCH])
            unit.alert(5, b"five")
            home.until_triggered([4, 0, 5])
