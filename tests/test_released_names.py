"""What programs and dashboards were written against must stay. tests/released/ has each release's names.

A name that goes or changes fails here, and a new one does not. For a release, EDGE_TEST_RELEASE=<version> writes its
list, which is never edited afterwards. tests/formats has the stored formats, and every key of the configuration.
"""

import csv
import inspect
import json
import os
import re
from collections import defaultdict
from types import SimpleNamespace

import click
import yaml

import edge as package
from edge import nms
from edge.cli.main import edge as root_command
from edge.config.options import Config
from edge.config.scalars import Choice
from edge.config.sections import walk_options
from edge.health.metrics import METRICS
from edge.web.routes import make_app
from tests.board import trees
from tests.classifier_rig import colour_classifier
from tests.helpers import ROOT, edge, status, until, write_video
from tests.test_end_to_end import CAMERA, WALK
from tests.tiny_models import SPOT_LABELS, spot_picture
from tests.unprivileged import start_python_unprivileged
from tests.vm.guest import save_zone
from tests.walker import save_walker, walker_at
from tests.web.conftest import http_request, http_site, url

FOLDER = ROOT / "tests/released"
EVENT_TYPES = {
    *("object_appeared", "object_left", "zone_entered", "zone_left", "line_crossed", "route_completed"),
    *("alert", "alert_switched", "plugin", "figures_saved", "health_changed"),
}
ALERTS = {"visitor": {"zone": "yard"}, "passer": {"line": "door"}, "trip": {"route": "through"}}
PLUGIN = """
names = []

def on_frame(frame):
    if not names:
        names.extend(name for name in dir(frame) if not name.startswith("_") and not callable(getattr(frame, name)))
        return {"names": names}
"""


def lacking(part, today):
    """Of the released names, by their subject. `today` has the names of each subject."""
    if os.environ.get("EDGE_TEST_RELEASE"):
        listed = {subject: " ".join(sorted(names)) for subject, names in today.items()}
        with (FOLDER / f"{os.environ['EDGE_TEST_RELEASE']}.yaml").open("a") as file:
            yaml.safe_dump({part: listed}, file, width=110)
    releases = [yaml.safe_load(path.read_bytes())[part] for path in FOLDER.glob("*.yaml")]
    assert releases
    return [
        (subject, name)
        for release in releases
        for subject, names in release.items()
        for name in names.split()
        if name not in today.get(subject, ())
    ]


def commands(command, title):
    context, names = click.Context(command), set()
    for place, argument in enumerate(it for it in command.params if isinstance(it, click.Argument)):
        names.add(f"argument-{place}")
        if argument.nargs < 0:
            names.add(f"argument-{place}...")
    for option in (it for it in command.params if isinstance(it, click.Option)):
        values = getattr(option.type, "choices", [""])
        names.update(flag if option.is_flag else f"{flag}={value}" for flag in option.opts for value in values)
    yield title, names
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, name), f"{title} {name}")


def test_commands_and_flags():
    assert lacking("commands", dict(commands(root_command, "edge"))) == []


def test_choices_of_options():
    choices = {key: it.kind.summary.split(", ") for key, it in walk_options(Config) if isinstance(it.kind, Choice)}
    assert lacking("choices", choices) == []


def test_routes_and_metrics():
    routes = [f"{it.method}:{it.rule}" for it in make_app(SimpleNamespace(detection=None)).routes]
    assert lacking("http", {"routes": [it for it in routes if "/page/" not in it], "metrics": METRICS}) == []


def parameters(function):
    for place, it in enumerate(inspect.signature(function).parameters.values()):
        prefix = {it.KEYWORD_ONLY: "keyword:", it.VAR_KEYWORD: "keywords:"}.get(it.kind, f"{place}:")
        yield prefix + it.name + ("" if it.default is it.empty else f"={it.default!r}")


def test_python(spot_model):
    with package.Detector(spot_model, labels=SPOT_LABELS, backend="cpu") as detector:
        found = detector(spot_picture())
    today = {"edge": package.__all__, "edge.nms": nms.__all__}
    today["Detector"] = [name for name in dir(detector) if not name.startswith("_")]
    internal = {"rows", "only", "columns", "with_table"}
    today["Detections"] = {name for name in dir(found) if not name.startswith("_")} - internal
    for function in (nms.nms, nms.nms_rows, package.Detector, detector.__call__, detector.submit):
        today[f"{function.__qualname__}()"] = list(parameters(function))
    assert lacking("python", today) == []


def gather(into, subject, value):
    """The keys of every object in some JSON, by their path."""
    if isinstance(value, dict):
        into[subject].update(value)
        for key, item in value.items():
            gather(into, f"{subject}.{key}", item)
    for item in value if isinstance(value, list) else ():
        gather(into, f"{subject}[]", item)


def site_with_every_feature(folder, broker, receiver):
    site = http_site(folder)
    trees.build(folder / "board", "nano")  # whose clocks are not pinned, which changes its health
    write_video(folder / "clip.avi", [walker_at(x) for x in WALK[::2]], fps=12)
    (folder / "names.py").write_text(PLUGIN)
    camera = {
        **CAMERA,
        "source": "clip.avi",
        "lines": {**CAMERA["lines"], "gate": {"points": [[0.65, 1], [0.65, 0]]}},
        "routes": {"through": {"from": "door", "to": "gate", "distance": "2m"}},
    }
    site.save(
        device={"name": "unit"},
        cameras={"a": camera},
        model={"source": str(save_walker(folder / "walker.onnx", classes=80)), "labels": None, "family": "yolox"},
        classifiers={"colour": {**colour_classifier(folder), "classes": ["person"]}},
        alerts=ALERTS,
        outputs={
            "jsonl": {"path": "-", "frames": True},
            "mqtt": {"url": broker.url, "home_assistant": True, "commands": True},
            "snapshots": {"path": "pictures"},
            "webhook": {"url": receiver.url},
            "notify": {"url": f"json://127.0.0.1:{receiver.port}/phone"},
            "clips": {"after": "1s"},
        },
        plugins={"names": {"source": "names.py"}},
        http={"edit_token": "may-edit-figures"},
    )
    return site


def test_what_a_daemon_says(tmp_path, monkeypatch, broker, receiver):
    """Records, topics, status, checks, counts, a plug-in's frames and the labels of metrics."""
    today = defaultdict(set)
    heard = broker.start().listen()
    start_python_unprivileged(tmp_path, monkeypatch)
    site = site_with_every_feature(tmp_path, broker, receiver.start())
    with site.start() as daemon:
        until(lambda: set(ALERTS) <= {event.get("alert") for event in heard.events})
        edge("alerts", "off", "passer", "-c", site.file)
        save_zone(url(), "may-edit-figures", "a", "porch")
        until(lambda: {event["type"] for event in heard.events} >= EVENT_TYPES)
        until(lambda: all(any(field in event for event in heard.events) for field in ("snapshot", "attributes")))
        until(lambda: "edge/unit/cameras/a/snapshot" in heard.latest)
        until(lambda: all(f"edge/unit/alerts/{name}/picture" in heard.latest for name in ALERTS))
        until(lambda: status()["configuration"]["saved_figures"] and status()["classifiers"]["colour"]["crop_ms"])
        until(lambda: all(f"edge_{name}{{" in scrape(today) for name in ("zone_objects", "classifier_crop_seconds")))
        gather(today, "status", json.loads(edge("status", "--json", "-c", site.file).out))
        today["checks"] = {check["name"] for check in status()["health"]["checks"]}
        daemon.stop()

    for record in [*daemon.records, *heard.events]:
        gather(today, f"record {record['type']}", record)
        gather(today, "attribute", record.get("attributes", {}).get("colour"))
    today["a plug-in's frame"] = next(event["data"]["names"] for event in heard.events if event["type"] == "plugin")
    for topic, payload in heard.messages:
        today["topics"].add(topic)
        if topic.startswith("homeassistant/"):
            today["unique ids"].add(json.loads(payload)["unique_id"])
        elif payload.startswith(b"{") and not topic.endswith(("/events", "/event")):
            gather(today, f"topic {topic}", json.loads(payload))
    for subject, flags in (("counts", ()), ("counts of routes", ("--routes",))):
        columns = next(csv.reader(edge("counts", *flags, "-c", site.file).out.splitlines()))
        today[subject] = {f"{place}:{name}" for place, name in enumerate(columns)}
    assert lacking("daemon", without_chance(today)) == []


def without_chance(today):
    """Leaves out the names that a model, a board or this test has chosen, and those that depend on timing."""
    chosen_keys = re.compile(r"\.(labels|faults|temperatures|rails|attributes|data)\b|porch")
    kept = {}
    for subject, names in today.items():
        timed = {"snapshot", "clip", "attributes"} if subject.startswith("record ") else set()
        names = {name for name in names if name not in timed and "porch" not in name}
        if names and not chosen_keys.search(subject):
            kept[subject] = names
    return kept


def scrape(into):
    text = http_request("/metrics").read().decode()
    for name, labels in re.findall(r"(?m)^(edge_\w+)\{(.*)\}", text):
        into[f"metric {name}"].update(re.findall(r'(?:^|,)(\w+)="', labels))
    return text
