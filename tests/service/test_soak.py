"""A daemon with every feature on, while the parts around it fail at random and its owner switches and draws."""

import json
import os
import random
import re
import signal
import time
from collections import Counter
from contextlib import ExitStack, closing
from statistics import median

import cv2
import pytest

from edge.core.timestamps import parse_timestamp
from tests.far_square import square_model_options
from tests.helpers import Edge, edge, status, until
from tests.outputs.notify_rigs import Phone
from tests.outputs.rigs import Broker, Receiver, mounted_tmpfs
from tests.service.classifier_site import COLOUR, save_classifier
from tests.service.soak_faults import PLUGIN, PLUGIN_FAULTS, Part, SquareCamera, set_disk_full, set_link
from tests.service.test_endurance import footprint
from tests.service.test_outputs import SHIFTED_CLOCK
from tests.test_end_to_end import parsed
from tests.unprivileged import start_python_unprivileged
from tests.web.access import EDIT_TOKEN, post
from tests.web.conftest import get_json

SECONDS = int(os.environ.get("EDGE_TEST_SOAK_SECONDS", 1800))
CAMERAS = ("camera.far", "camera.near")
RECEIVERS = ("outputs.webhook", "outputs.notify.1")  # only a delivery can show that one of these is away
FILE_OUTPUTS = ("clips", "snapshots", "pictures")  # these drop their files while the disk is full
HOLD_DESCRIPTORS = (*CAMERAS, "outputs.mqtt", "outputs.plugins.log", "classifiers.colour")
SECONDS_TO_FIND_RECEIVER_AWAY = 25  # the square takes 8 s to come round, and longer on a busy machine
LINES = {"gate": {"points": [[0.4, 0.9], [0.4, 0.1]]}, "exit": {"points": [[0.6, 0.9], [0.6, 0.1]]}}


def yard(left):
    return {"points": [[left, 0], [1, 0], [1, 1], [left, 1]]}


class Soak:
    """The site, all that is around it, and the claims about the daemon that were found untrue."""

    def __init__(self, site, resources):
        self.site = site
        self.folder = site.folder
        self.chance = random.Random(0)
        self.disk = resources.enter_context(mounted_tmpfs(self.folder / "state", "800m"))
        # The look at the whole frame finds the near square. Only a close-up finds the far one.
        self.cameras = {"far": SquareCamera(square_side=48), "near": SquareCamera(square_side=120)}
        for camera in self.cameras.values():
            resources.enter_context(camera)
        self.broker = resources.enter_context(closing(Broker(self.folder)))
        self.set_broker_broken(False)
        self.listener = self.broker.listen(name="soak")
        self.receiver = Receiver().start()
        resources.callback(self.receiver.stop)
        self.phone = Phone().start()
        resources.callback(self.phone.stop)

        self.switches = []  # each one's origin, and whether it switched on
        self.is_switched_on = True
        self.saves = 0
        self.yard = yard(0.5)
        self.claims = 0
        self.untrue = Counter()
        self.footprints = []
        self.losses = {}
        self.last_sample = {}
        self.started_at = time.monotonic()
        self.events_flow_since = time.monotonic()

        self.configure()
        self.daemon = resources.enter_context(site.start(self.shiftable_clock()))
        until(lambda: {event["camera"] for event in of_type(self.receiver.accepted, "alert")} == set(self.cameras), 120)
        self.parts = self.make_parts()

    def configure(self):
        save_classifier(self.folder / "colour.onnx")
        self.set_plugin_broken(False)
        camera = {
            "stall_after": 5,
            "lines": LINES,
            "zones": {"yard": self.yard},
            "routes": {"across": {"from": "gate", "to": "exit", "distance": "2m"}},
        }
        plugin = {"source": "log.py", "max_age": None, "timeout": "5s", "options": {"folder": str(self.folder)}}
        self.site.save(
            model=square_model_options(self.folder / "square.onnx"),
            cameras={
                "a": None,
                "far": {**camera, "source": self.cameras["far"].url, "region": [0, 0.1, 1, 1]},
                "near": {**camera, "source": self.cameras["near"].url},
            },
            classifiers={"colour": COLOUR},
            alerts={
                "passing": {"line": "gate", "cooldown": "0s"},
                "classified": {"route": "across", "attributes": {"colour": COLOUR["labels"]}, "cooldown": "0s"},
                "lingering": {"zone": "yard", "stays": "1s"},
            },
            plugins={"log": {**plugin, "max_memory": "200MB"}},
            outputs={
                "jsonl": {"path": "events.jsonl"},
                "snapshots": {"max_size": "1MB"},
                "clips": {"before": "1s", "after": "1s"},
                "webhook": {"url": self.receiver.url},
                "notify": {"url": self.phone.url, "link": "http://127.0.0.1"},
                "mqtt": {"url": self.broker.url, "home_assistant": True, "commands": True},
            },
            device={"name": "soak"},
            http={"listen": "127.0.0.1:0", "edit_token": EDIT_TOKEN},
        )

    def shiftable_clock(self):
        """Returns the environment in which `set_clock_broken` moves a process's clock."""
        (self.folder / "python").mkdir()
        # The variable is set here, because a plug-in would not inherit it.
        setting = f"import os; os.environ['CLOCK_SHIFT'] = {str(self.folder / 'shift')!r}"
        (self.folder / "python/sitecustomize.py").write_text(setting + SHIFTED_CLOCK)
        self.set_clock_broken(False)
        return {"PYTHONPATH": f"{self.folder / 'python'}:{os.environ['PYTHONPATH']}"}

    # Faults.

    def make_parts(self):
        """Returns the parts by the names of their health checks. No check follows the clock."""
        table = [
            ("camera.far", lambda broken: self.set_camera_broken("far", broken), 10, 45),
            ("camera.near", lambda broken: self.set_camera_broken("near", broken), 10, 45),
            ("outputs.mqtt", self.set_broker_broken, 5, 40),
            ("outputs.webhook", lambda broken: self.receiver.stop() if broken else self.receiver.start(), 25, 70),
            ("outputs.notify.1", lambda broken: self.phone.stop() if broken else self.phone.start(), 25, 70),
            ("outputs.plugins.log", self.set_plugin_broken, 15, 45),
            ("classifiers.colour", self.set_classifier_broken, 15, 15),
            ("disk", lambda broken: set_disk_full(self.disk, broken), 15, 15),
            ("configuration", self.set_configuration_broken, 5, 5),
            ("clock", self.set_clock_broken, 5, 5),
        ]
        return {row[0]: Part(*row) for row in table}

    def set_camera_broken(self, name, broken):
        self.cameras[name].fault = self.chance.choice(["silent", "hangs up"]) if broken else None

    def set_broker_broken(self, broken):
        if broken:
            self.broker.stop()
        else:
            self.broker.start("persistence true", f"persistence_location {self.folder}/")

    def set_plugin_broken(self, broken):
        set_link(self.folder / "plugin-fault", self.chance.choice(PLUGIN_FAULTS) if broken else "none")
        if not broken:  # health reports a failure for an hour, unless the file is saved
            (self.folder / "log.py").write_text(PLUGIN)

    def set_classifier_broken(self, broken):
        draft = self.folder / "draft.onnx"
        if broken:
            draft.write_bytes(b"half a download")
        else:
            save_classifier(draft, version=str(self.chance.random()))
        draft.replace(self.folder / "colour.onnx")
        self.daemon.process.send_signal(signal.SIGHUP)

    def set_configuration_broken(self, broken):
        if broken:
            self.site.save("cameras: [")
        else:
            self.site.save(detection={"min_score": round(self.chance.uniform(0.3, 0.5), 2)})

    def set_clock_broken(self, broken):
        set_link(self.folder / "shift", str(self.chance.uniform(-86400, 86400) if broken else 0))

    def change_parts(self, may_break):
        for name, part in self.parts.items():
            # A new classifier is taken up by a reload, which an invalid configuration would stop.
            if name == "classifiers.colour" and not self.parts["configuration"].sound:
                continue
            if name == "configuration" and not self.parts["classifiers.colour"].settled:
                continue
            part.change_if_due(may_break)

    # What the owner does.

    def switch_alert(self):
        origins = ["cli", "page", "mqtt"] if self.parts["outputs.mqtt"].sound else ["cli", "page"]
        origin = self.chance.choice(origins)
        on = not self.is_switched_on
        if origin == "mqtt":
            until(self.listener.client.is_connected)
            self.listener.client.publish("edge/soak/alerts/passing/set", "ON" if on else "OFF", qos=1)
        elif origin == "page":
            self.claim_stored("a switch", post("/page/switch", {"alert": "passing", "on": on}).status == 200)
        else:
            with Edge("alerts", "on" if on else "off", "passing", "-c", self.site.file) as command:
                self.claim_stored("a switch", command.process.wait() == 0)
        until(lambda: status()["alerts"]["passing"]["on"] == on)
        self.is_switched_on = on
        self.switches.append((origin, on))

    def save_zone(self):
        moved = yard(round(0.5 + (self.saves + 1) / 10_000, 4))
        change = {"kind": "zones", "name": "yard", "before": self.yard, "after": moved}
        is_saved = post("/page/figures", {"camera": "near", "changes": [change]}).status == 200
        self.claim_stored("a save", is_saved)
        if is_saved:
            self.yard = moved
            self.saves += 1
        cameras = {camera["name"]: camera for camera in get_json("/page/state", token=EDIT_TOKEN)["cameras"]}
        shown = cameras["near"]["figures"]["zones"]["yard"]
        self.claim("the page shows the last zone that was saved", shown["points"] == self.yard["points"], shown)

    def claim_stored(self, what, is_stored):
        self.claim(f"{what} is stored unless the disk is full", is_stored or self.parts["disk"].broken)

    # Judging.

    def claim(self, name, holds, evidence=""):
        """Notes an untrue claim and goes on, so that one long run shows all of them."""
        self.claims += 1
        if not holds:
            self.untrue[name] += 1
        if not holds and self.untrue[name] <= 10:
            broken = [name for name, part in self.parts.items() if part.broken]
            print(f"at {time.monotonic() - self.started_at:.0f} s, with {broken} broken, untrue: {name}: {evidence}")

    def judge_status(self):
        now = time.monotonic()
        sample = status()
        checks = {check["name"]: check for check in sample["health"]["checks"]}
        self.claim("the status is fresh", now - sample["monotonic"] < 10)
        self.claim("the switch is as it was set", sample["alerts"]["passing"]["on"] == self.is_switched_on)

        cameras = [self.parts[name] for name in CAMERAS]
        if self.parts["disk"].broken or not any(camera.sound for camera in cameras):
            self.events_flow_since = now
        for name, has_fault in self.expected_faults(sample, now).items():
            self.claim(f"the check {name} is true", (checks[name]["status"] != "ok") == has_fault, checks[name])
        if all(camera.settled for camera in cameras):
            is_critical = sample["health"]["status"] == "critical"
            self.claim("critical means no camera", is_critical == all(camera.broken for camera in cameras))

        for name, output in sample["outputs"].items():
            if name not in FILE_OUTPUTS or self.parts["disk"].sound:
                self.claim(f"{name} loses nothing", output["lost"] == self.losses.get(name, 0), output)
            self.losses[name] = output["lost"]
        if all(checks[name]["status"] == "ok" and not self.parts[name].broken for name in HOLD_DESCRIPTORS):
            self.footprints.append(footprint(self.daemon.process.pid))
        self.last_sample = sample

    def expected_faults(self, sample, now):
        """Returns whether each check must report a fault. Those that may rightly say either are left out."""
        expected = {name: part.broken for name, part in self.parts.items() if part.settled and name != "clock"}
        expected.update(engine=False, http=False)
        if now < self.events_flow_since + SECONDS_TO_FIND_RECEIVER_AWAY:
            for name in RECEIVERS:
                if self.parts[name].broken:
                    expected.pop(name, None)
        if self.parts["disk"].sound:
            expected.update(
                dict.fromkeys(["switches", "outputs.store", "outputs.jsonl", "outputs.alert_memory"], False)
            )
            for name in FILE_OUTPUTS:  # a loss is reported for an hour
                expected[f"outputs.{name}"] = sample["outputs"][name]["lost"] > 0
        elif self.parts["disk"].settled:
            expected["outputs.clips"] = True
        return expected

    def run(self):
        """Makes faults for SECONDS, and then goes on until all is mended."""
        end = time.monotonic() + SECONDS
        while time.monotonic() < end or not all(part.sound for part in self.parts.values()):
            self.change_parts(may_break=time.monotonic() < end)
            if self.chance.random() < 0.1:
                self.chance.choice([self.switch_alert, self.save_zone])()
            time.sleep(0.8)
            assert self.daemon.process.poll() is None
            self.judge_status()

    def stop(self):
        """Ends the flow of events, lets the outputs catch up, and returns the stored events."""
        for camera in self.cameras.values():
            camera.fault = "hangs up"
        until(lambda: any(event["status"] == "critical" for event in self.latest_health_changes()))
        until(lambda: not any(output["waiting"] for output in status()["outputs"].values()))
        self.daemon.process.terminate()
        assert self.daemon.process.wait(30) == 0
        (self.folder / "daemon.log").write_text(self.daemon.err)
        stored = edge("events", "-c", self.site.file, *whole_run()).out
        (self.folder / "stored.jsonl").write_text(stored)
        return sorted(parsed(stored), key=number_of)

    def latest_health_changes(self):
        return of_type(self.receiver.accepted, "health_changed")[-1:]


def whole_run():
    """Returns the options for a time that holds every event, wherever the clock has jumped."""
    return "--since", "3d", "--until", time.strftime("%F", time.localtime(time.time() + 3 * 86400))


def of_type(events, event_type):
    return [event for event in list(events) if event["type"] == event_type]


def number_of(event):
    return int(event["id"].rpartition("-")[2])


def ids_of(events):
    return [event["id"] for event in events]


def first_arrivals(events):
    return list({event["id"]: event for event in events}.values())


def judge_deliveries(soak, stored):
    soak.claim("the store has every event", list(map(number_of, stored)) == list(range(1, len(stored) + 1)))
    written = parsed((soak.disk / "edge/events.jsonl").read_text())
    until(lambda: stored[-1] in soak.listener.events)
    for name, events in {"jsonl": written, "mqtt": soak.listener.events, "webhook": soak.receiver.accepted}.items():
        soak.claim(f"{name} has every event, in order", first_arrivals(events) == stored, len(first_arrivals(events)))

    handed_over = list(dict.fromkeys((soak.folder / "plugin-ids").read_text().split()))
    for_plugin = [event for event in stored if event["type"] != "plugin"]
    soak.claim("the plug-in got every event, in order", handed_over == ids_of(for_plugin), len(handed_over))
    alerts = ids_of(of_type(stored, "alert"))
    answered = list(dict.fromkeys(event["data"]["for"] for event in of_type(stored, "plugin")))
    soak.claim("the plug-in's answers are stored", answered == alerts, len(answered))

    told = []
    for message in soak.phone.messages:
        summary = re.match(r"Summary of (\d+) events", message.title)
        if summary:
            told += alerts[len(told) : len(told) + int(summary.group(1))]
        else:
            told.append(message.text.rpartition("/events/")[2])
    soak.claim("the phone was told of every alert, in order", told == alerts, len(told))


def judge_counts(soak, stored):
    arguments = ("counts", "-c", soak.site.file, "--every", "12h", "--json", *whole_run())
    crossings = sum(row["in"] + row["out"] for row in json.loads(edge(*arguments).out))
    soak.claim("the lines' counts agree", crossings == len(of_type(stored, "line_crossed")), crossings)
    trips = sum(row["count"] for row in json.loads(edge(*arguments, "--routes").out))
    soak.claim("the routes' counts agree", trips == len(of_type(stored, "route_completed")), trips)
    for camera in soak.cameras:
        trips = [event for event in of_type(stored, "route_completed") if event["camera"] == camera]
        soak.claim(f"the {camera} camera kept counting", len(trips) > SECONDS / 30, len(trips))
    soak.claim("there were close-ups", soak.last_sample["cameras"]["far"]["close_ups"] > 0)


def judge_alerts(soak, stored):
    """Each crossing of the gate gives the alert `passing`, if that is on at the time."""
    alerts = of_type(stored, "alert")
    soak.claim("each alert fired", {alert["alert"] for alert in alerts} == set(soak.site.settings["alerts"]))
    fired = Counter((alert["camera"], alert["track"]) for alert in alerts if alert["alert"] == "passing")
    switch_times = [parse_timestamp(event["time"]) for event in of_type(stored, "alert_switched")]
    is_on = True
    for event in stored:
        if event["type"] == "alert_switched":
            is_on = event["on"]
        if event["type"] != "line_crossed" or event["line"] != "gate":
            continue
        may_have_met_a_switch = any(abs(parse_timestamp(event["time"]) - at) < 2 for at in switch_times)
        if not may_have_met_a_switch:
            soak.claim("a crossing gives one alert, if on", fired[event["camera"], event["track"]] == is_on, event)


def judge_clips(soak, stored):
    folder = soak.disk / "edge/clips"
    alerts = of_type(stored, "alert")
    named = {alert["clip"] for alert in alerts if "clip" in alert}
    playing = {name for name in named if cv2.VideoCapture(str(folder / name)).read()[0]}
    missing = len(named - playing) + sum("clip" not in alert for alert in alerts)
    print(f"{len(playing)} clips play, {missing} are missing; losses: {soak.losses}")
    soak.claim("a clip plays, or is counted as lost", playing and missing <= soak.losses["clips"], named - playing)


def judge_commands(soak, stored):
    switches = [(event["origin"], event["on"]) for event in of_type(stored, "alert_switched")]
    soak.claim("each switch is an event", switches == soak.switches, switches)
    soak.claim("each save is an event", len(of_type(stored, "figures_saved")) == soak.saves)
    listed = json.loads(edge("alerts", "list", "--json", "-c", soak.site.file).out)
    soak.claim("the switch outlasts the daemon", {"name": "passing", "on": soak.is_switched_on} in listed, listed)
    figures = edge("config", "figures", "-c", soak.site.file).out
    soak.claim("the zone outlasts the daemon", str(soak.yard["points"][0][0]) in figures, figures)


def judge_footprint(soak):
    """Compares the second fifth of the run, by when all has been loaded once, with the last."""
    fifth = len(soak.footprints) // 5
    early = [median(column) for column in zip(*soak.footprints[fifth : 2 * fifth])]
    late = [median(column) for column in zip(*soak.footprints[-fifth:])]
    print(f"megabytes, descriptors, threads, children: {early} -> {late}")
    allowed_growth = {"megabytes": 5, "descriptors": 3, "threads": 2, "children": 1}
    for (name, allowed), before, after in zip(allowed_growth.items(), early, late):
        soak.claim(f"the {name} do not grow", after - before < allowed)


@pytest.mark.long
def test_no_crash_no_lost_event_flat_memory_and_true_health(site, monkeypatch):
    start_python_unprivileged(site.folder, monkeypatch)
    with ExitStack() as resources:
        soak = Soak(site, resources)
        soak.run()
        stored = soak.stop()
        print("faults:", {name: part.faults for name, part in soak.parts.items()})
        print(f"{len(stored)} events:", dict(Counter(event["type"] for event in stored)))
        print(f"{len(soak.phone.messages)} messages")
        judge_deliveries(soak, stored)
        judge_counts(soak, stored)
        judge_alerts(soak, stored)
        judge_clips(soak, stored)
        judge_commands(soak, stored)
        judge_footprint(soak)
    print(f"{soak.claims} claims")
    assert not soak.untrue
