"""What a plug-in is given, and what becomes of what it returns and prints."""

import json
import logging
import os
import time

import numpy as np
import pytest

from edge.config.load import load, parse_setting
from edge.core.events import Event
from edge.outputs.plugins.plugin_log import OptionMasker
from edge.outputs.plugins.returned_data import PluginMistake, event_data
from edge.util.logs import RateLimit
from tests.helpers import until
from tests.outputs.plugins.conftest import NOTES_TRACKS


def test_a_plugin_is_started_gets_events_in_order_and_is_stopped(gate):
    code = """
        def start(options): note(options)
        def on_event(event):
            note(event.get("track", event["type"]))
            if event["track"] == 2:
                return {"line": event["line"], "opened": True}
        def stop():
            time.sleep(1)
            note("stopped")
    """
    with gate.start(code, options={"pin": 18, "code": "18"}) as unit:
        unit.publish([Event("alert", time.time(), {"alert": "visitor", "trial": True})])
        unit.cross([1, 2])
        (record,) = until(lambda: gate.returned)
        unit.cross(range(3, 300))
        gate.until(waiting=0, problem=None)
    assert gate.notes == [{"pin": 18, "code": "18"}, *range(1, 300), "stopped"]
    assert (record["plugin"], record["data"]) == ("gate", {"line": "door", "opened": True})


def test_events_wait_while_it_cannot_start_and_across_a_restart(gate):
    with gate.start("def start(options): 1 / 0\n" + NOTES_TRACKS) as unit:
        unit.cross([1, 2, 3])
        until(lambda: gate.status["restarts"] > 3)
        gate.until(waiting=3, lost=0, problem="start raised ZeroDivisionError")
    with gate.start(NOTES_TRACKS):
        gate.until_notes(1, 2, 3)


def test_no_events_pile_up_for_a_plugin_without_on_event(gate):
    with gate.start("def start(options): note('started')") as unit:
        unit.cross(range(500))
        gate.until(waiting=0, lost=0, problem=None)
        assert gate.notes == ["started"]


def test_an_edit_of_its_options_restarts_it_and_no_other_edit_does(gate):
    code = "def start(options): note(repr(options))\ndef stop(): note('stopped')\n" + NOTES_TRACKS
    with gate.start(code, options={"a": 1}) as unit:
        gate.until_notes("{'a': 1}")
        gate.edit(options={"a": 1})
        unit.cross([5])
        gate.until_notes("{'a': 1}", 5)
        gate.until(waiting=0)
        gate.edit(options={"a": True})
        gate.until_notes("{'a': 1}", 5, "stopped", "{'a': True}")


def test_it_gets_no_secret_variable_and_no_descriptor_of_the_daemon(gate, monkeypatch, tmp_path):
    for name in ("NOTIFY_SOCKET", "CAMERA_PASSWORD", "https_proxy", "LC_PAPER", "LC_NAME"):
        monkeypatch.setenv(name, "C")
    gate.save("""
        def start(options):
            note(dict(os.environ))
            note([os.path.realpath("/proc/self/fd/" + name) for name in os.listdir("/proc/self/fd")])
    """)
    load(None, [parse_setting("http.token=${LC_NAME}")])
    with (tmp_path / "private").open("w") as private:
        os.set_inheritable(private.fileno(), True)
        with gate.start():
            until(lambda: len(gate.notes) == 2)
    variables, files = gate.notes
    assert variables.keys().isdisjoint({"NOTIFY_SOCKET", "CAMERA_PASSWORD", "https_proxy", "LC_NAME", "EDGE_CONFIG"})
    assert (variables["LC_PAPER"], variables["HOME"]) == ("C", str(gate.folder))
    assert len(files) > 3 and [file for file in files if file.startswith(str(tmp_path))] == []


def test_what_it_prints_is_logged_under_its_name_without_secrets_and_within_a_limit(gate, caplog, capfd):
    caplog.set_level(logging.INFO)
    code = """
        def start(options):
            print("my key is", options["key"])
            os.system("echo from a program >&2")
            print("x" * 1990 + options["key"] * 9)
            for number in range(2000):
                print("line", number)
            time.sleep(1.5)
            print("later")
    """
    with gate.start(code, options={"key": "hunter22"}):
        until(lambda: "plugins.gate: later (" in caplog.text)
        gate.until(problem=None)
    lines = [record.getMessage() for record in caplog.records if hasattr(record, "PLUGIN")]
    assert lines[:2] == ["plugins.gate: my key is ***", "plugins.gate: from a program"]
    assert 100 <= len(lines) < 200 and "lines before this were not logged" in lines[-1]
    assert "hunt" not in caplog.text and capfd.readouterr().out == ""

    journal_limit = RateLimit()
    assert all(journal_limit.filter(record) for record in caplog.records * 3), "it must leave room for other entries"


@pytest.mark.parametrize(
    "line, shown",
    [
        ("KeyError: 'hunter22'", "KeyError: '***'"),
        ("pin 18 of 180, code ab in table", "pin *** of 180, code *** in table"),
        ("second-line-of-key", "***"),
        (repr("back\\slash"), "'***'"),
        ("b'gr\\xc3\\xbcn-key'", "b'***'"),
        ("no answer for url: /hook/T0KEN99", "no answer for url: ***"),
        ("GET /?k=two%20words", "GET /?k=***"),
        ("True \x1b[2J", "True ?[2J"),
        ('  File "gate.py", line 18, in start', '  File "gate.py", line 18, in start'),
    ],
)
def test_the_values_of_options_are_masked_in_any_form(line, shown):
    texts = ["hunter22", "ab", "first-line\nsecond-line-of-key", "back\\slash", "gr\xfcn-key", "two words"]
    options = {"pin": 18, "on": True, "deep": {"texts": texts}, "url": "https://example.org/hook/T0KEN99"}
    assert OptionMasker(options).mask_traceback(line) == shown


def test_numpy_values_and_nan_become_valid_json():
    returned = {
        "mean": np.float32(0.5),
        "box": np.array([[1, 2], [3, 4]], np.uint8),
        "bright": np.bool_(True),
        "odd": (float("nan"), np.float64("inf"), np.array([np.nan, 1.0])),
        np.int64(3): None,
    }
    text = json.dumps(event_data(returned), allow_nan=False)
    assert text == '{"mean": 0.5, "box": [[1, 2], [3, 4]], "bright": true, "odd": [null, null, [null, 1.0]], "3": null}'
    assert event_data({}) == {}


def holding_itself():
    value = {}
    value["me"] = value
    return value


@pytest.mark.parametrize(
    "returned, cause",
    [
        (True, "a value of type bool"),
        ([{"a": 1}], "a value of type list"),
        ({"a": b"bytes"}, "type bytes"),
        ({(1, 2): 3}, "key of type tuple"),
        (holding_itself(), "holds itself"),
        ({"pixels": np.zeros((1080, 1920, 3), np.uint8)}, "16,000 bytes"),
        ({"a": "x" * 15_993}, "16,000 bytes"),
    ],
)
def test_what_cannot_be_an_event_is_named(returned, cause):
    assert event_data({"a": "x" * 15_992})
    with pytest.raises(PluginMistake, match=cause):
        event_data(returned)
