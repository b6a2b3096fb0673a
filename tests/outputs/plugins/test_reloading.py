"""A plug-in is loaded again when it is saved."""

import time

from edge.outputs.plugins.source_watch import SourceWatch
from edge.util.worker import Worker
from tests.helpers import until
from tests.outputs.plugins.conftest import NOTES_TRACKS, PRELUDE

VERSION = "def start(options): note('start {0}')\ndef stop(): note('stop {0}')\n"


def test_a_save_reloads_it_and_a_syntax_error_is_shown_until_it_is_fixed(gate, monkeypatch):
    monkeypatch.setattr(Worker, "FIRST_PAUSE", 999)  # a save must end the pause
    monkeypatch.setattr(Worker, "LONGEST_PAUSE", 999)
    with gate.start(VERSION.format(1)) as unit:
        gate.until_notes("start 1")
        gate.source.write_text(PRELUDE + VERSION.format(2))
        gate.until_notes("start 1", "stop 1", "start 2")
        gate.save(VERSION.format(3) + "def on_event(event) pass")
        status = gate.until(problem="(gate.py:4)")
        assert "SyntaxError" in status["problem"] and "def on_event(event) pass" in status["traceback"]
        unit.cross([7])
        gate.save(VERSION.format(4) + NOTES_TRACKS)
        gate.until_notes("start 1", "stop 1", "start 2", "stop 2", "start 4", 7)
        gate.until(problem=None, traceback=None)


def test_a_save_just_before_a_restart_clears_the_failure_too(gate, monkeypatch):
    monkeypatch.setattr(SourceWatch, "was_saved", lambda self: False)  # as if it came after the pause's last look
    with gate.start("def start(options): raise ValueError"):
        gate.until(problem="ValueError")
        gate.save(VERSION.format(2))
        gate.until_notes("start 2")
        gate.until(problem=None, traceback=None)


def test_half_a_file_is_not_started(gate):
    with gate.source.open("w") as half_written:
        half_written.write(PRELUDE + VERSION.format(1))
        half_written.flush()
        unit = gate.start().cross([1])
        gate.until(problem="still open for writing", waiting=1)
        half_written.write(NOTES_TRACKS)
    with unit:
        gate.until_notes("start 1", 1)


def test_a_save_counts_once_its_writer_has_closed_the_file(tmp_path, monkeypatch):
    seconds = iter(range(1000, 2000))
    monkeypatch.setattr(time, "monotonic", lambda: next(seconds))
    source = tmp_path / "gate.py"
    source.write_text("old")
    watch = SourceWatch(source)
    watch.note_loading()
    assert not any(watch.was_saved() for _ in range(3))
    source.rename(tmp_path / "gate.py~")  # as vim does
    assert not watch.was_saved()
    with source.open("w") as file:
        file.write("new")
        file.flush()
        assert not any(watch.was_saved() for _ in range(3))
    assert watch.was_saved()
    watch.close()


def test_a_save_of_a_module_beside_it_reloads_it(gate):
    beside = gate.source.with_name("beside.py")
    beside.write_text("VALUE = 1")
    gate.source.with_name("csv.py").write_text("raise ImportError('this must not hide the real one')")
    with gate.start("import beside, csv\ndef start(options): note(beside.VALUE)\n" + NOTES_TRACKS) as unit:
        unit.cross([0])
        gate.until_notes(1, 0)
        beside.write_text("VALUE = 2")
        gate.until_notes(1, 0, 2)
        beside.write_text("VALUE = = 3")
        gate.until(problem="(beside.py:1)")


def test_a_link_that_is_turned_to_where_the_service_writes_is_not_followed(gate):
    with gate.start(VERSION.format(1)):
        until(lambda: gate.notes)
        (gate.state / "other.py").write_text(PRELUDE + VERSION.format(2))
        link = gate.source.with_name("link")
        link.symlink_to(gate.state / "other.py")
        link.replace(gate.source)
        gate.until(problem="edge writes there (paths.state)")
    assert gate.notes == ["start 1", "stop 1"]
