"""The plug-ins in examples/plugins. The relay runs against a stand-in for Jetson.GPIO."""

import csv
import os
import re
import time

import pytest

from edge.core.events import Event
from tests.helpers import ROOT, folder_from, until
from tests.outputs.rigs import crossing

EXAMPLES = ROOT / "examples/plugins"
GPIO = """
import json
BOARD, OUT, LOW, HIGH = 10, 0, 0, 1
mode = None
outputs = set()
def setmode(new_mode):
    global mode
    mode = new_mode
def setup(channels, direction, pull_up_down=20, initial=None):
    assert (mode, direction) == (BOARD, OUT)
    outputs.add(channels)
    output(channels, initial)
def output(channels, values):
    assert channels in outputs
    with open("notes", "a") as file:
        file.write(json.dumps([channels, values]) + "\\n")
"""


def alert(name):
    return Event("alert", time.time(), {"alert": name, "camera": "front"})


@pytest.fixture
def gpio(tmp_path, monkeypatch):
    package = tmp_path / "libraries/Jetson"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "GPIO.py").write_text(GPIO)
    monkeypatch.syspath_prepend(str(package.parent))


@pytest.mark.parametrize("active_low, on, off", [(False, 1, 0), (True, 0, 1)])
def test_the_relay_closes_for_its_alert_only(gate, gpio, active_low, on, off):
    options = {"pin": 18, "alert": "visitor", "seconds": 0.01, "active_low": active_low}
    with gate.start(source=EXAMPLES / "relay.py", options=options) as unit:
        unit.publish([crossing(), alert("other"), alert("visitor")])
        (record,) = until(lambda: gate.returned)
    assert gate.notes == [[18, off], [18, on], [18, off], [18, off]]
    assert record["data"] == {"switched_for": f"{unit.run}-3"}


def test_the_relay_is_released_by_a_stop_while_it_is_closed(gate, gpio):
    unit = gate.start(source=EXAMPLES / "relay.py", options={"pin": 18, "seconds": 999}, timeout="1h")
    unit.publish([alert("visitor")])
    gate.until_notes([18, 0], [18, 1])
    unit.close()
    assert gate.notes[-1] == [18, 0]


def test_the_relay_never_closes_if_its_seconds_are_no_number(gate, gpio):
    with gate.start(source=EXAMPLES / "relay.py", options={"pin": 18, "seconds": "2s"}) as unit:
        unit.publish([alert("visitor")])
        gate.until(problem="start raised ValueError")
    assert [18, 1] not in gate.notes


def test_the_csv_writer_keeps_text_from_becoming_a_formula(gate):
    labels = ["person", "=1+1", "\t@SUM(A1)", "-2+3", 'a,"b"\n=c', "gr\xfcn"]
    options = {"columns": ["time", "label", "track", "zone"]}
    with gate.start(source=EXAMPLES / "csv_writer.py", options=options) as unit:
        unit.publish([Event("zone_left", 0, {})] + [crossing(-1, at=86400, label=label) for label in labels])
        gate.until(waiting=0, problem=None)
    assert os.listdir(gate.folder) == ["events-1970-01-02.csv"]
    with (gate.folder / "events-1970-01-02.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert (header, rows[0]) == (options["columns"], ["1970-01-02T00:00:00.000Z", "person", "-1", ""])
    assert [row[1] for row in rows[1:]] == ["'=1+1", "'\t@SUM(A1)", "'-2+3", *labels[4:]]


def test_the_drop_ins_in_the_manual_use_only_what_systemd_237_has():
    allowed = (folder_from("EDGE_TEST_API", "the list of directives") / "systemd-237.txt").read_text().split()
    drop_ins = re.findall(r"(?ms)^```ini\n(.*?)^```", (ROOT / "docs/plugins.md").read_text(encoding="utf-8"))
    used = {f"Service.{name}" for name in re.findall(r"(?m)^(\w+)=", "".join(drop_ins))}
    assert used and used <= set(allowed)
