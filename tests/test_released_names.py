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
from tests.helpers import ROOT, edge, status, until, write_video
from tests.test_end_to_end import CAMERA, WALK
from tests.tiny_models import SPOT_LABELS, spot_picture
from tests.walker import save_walker, walker_at
from tests.web.conftest import http_request, http_site

FOLDER = ROOT / "tests/released"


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
    today["Detections"] = {name for name in dir(found) if not name.startswith("_")} - {"rows", "only"}  # internal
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


def test_what_a_daemon_says(tmp_path, broker):
    """Records, topics, status, checks, counts and the labels of metrics."""
    site, today, heard = http_site(tmp_path), defaultdict(set), broker.start().listen()
    trees.build(tmp_path / "board", "nano")  # whose clocks are not pinned, which changes its health
    write_video(tmp_path / "clip.avi", [walker_at(x) for x in WALK[::2]], fps=12)
    mqtt = {"url": broker.url, "home_assistant": True}
    site.save(
        device={"name": "unit"},
        cameras={"a": {**CAMERA, "source": "clip.avi", "loop": True}},
        model={"source": str(save_walker(tmp_path / "walker.onnx", classes=80)), "labels": None, "family": "yolox"},
        outputs={"jsonl": {"path": "-", "frames": True}, "mqtt": mqtt, "snapshots": {"path": "pictures"}},
    )
    with site.start() as daemon:
        until(lambda: len({event["type"] for event in heard.events}) >= 6)
        until(lambda: any("snapshot" in event for event in heard.events))
        until(lambda: "edge/unit/cameras/a/snapshot" in heard.latest and "edge_zone_objects{" in scrape(today))
        gather(today, "status", json.loads(edge("status", "--json", "-c", site.file).out))
        today["checks"] = {check["name"] for check in status()["health"]["checks"]}
        daemon.stop()
    for record in [*daemon.records, *heard.events]:
        gather(today, f"record {record['type']}", {key: it for key, it in record.items() if key != "snapshot"})
    for topic, payload in heard.messages:
        today["topics"].add(topic)
        if topic.startswith("homeassistant/"):
            today["unique ids"].add(json.loads(payload)["unique_id"])
        elif payload.startswith(b"{") and not topic.endswith("/events"):
            gather(today, f"topic {topic}", json.loads(payload))
    columns = next(csv.reader(edge("counts", "-c", site.file).out.splitlines()))
    today["counts"] = {f"{place}:{name}" for place, name in enumerate(columns)}
    by_chance = re.compile(r"\.(labels|faults|temperatures|rails)$")  # whose keys are a model's or a board's
    assert lacking("daemon", {key: names for key, names in today.items() if names and not by_chance.search(key)}) == []


def scrape(into):
    text = http_request("/metrics").read().decode()
    for name, labels in re.findall(r"(?m)^(edge_\w+)\{(.*)\}", text):
        into[f"metric {name}"].update(re.findall(r'(?:^|,)(\w+)="', labels))
    return text
