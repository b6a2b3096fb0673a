"""Whatever a plug-in does wrong, it is stopped, shown and restarted."""

import os

import pytest

from edge.outputs.plugins import process
from edge.outputs.plugins.output import PluginOutput
from tests.helpers import is_running, until
from tests.outputs.plugins.conftest import NOTES_TRACKS, Gate

FAILS_ONCE = """
    def fail():
        {fault}
    def on_event(event):
        if not os.path.exists("has failed"):
            open("has failed", "w").close()
            fail()
        note(event["track"])
    def stop(): note("stopped")
"""
DEADLOCK = "import ctypes; list(map(ctypes.PyDLL(None).pthread_mutex_lock, [bytes(64)] * 2))"  # it holds the GIL
ON_LINE_3 = 'gate.py", line 3, in fail'


@pytest.mark.parametrize(
    "fault, settings, cause, can_stop",
    [
        ("raise KeyError('hunter22')", {"options": {"a": "hunter22", "b": 3}}, "raised KeyError: '***'", True),
        ("sys.exit(4)", {}, "raised SystemExit: 4", True),
        ("os.read(os.pipe()[0], 1)", {"timeout": "3s"}, "hung for 3 s", True),
        (DEADLOCK, {"timeout": "3s"}, "hung for 3 s", False),
        ("import ctypes; ctypes.string_at(0)", {}, "was killed by SIGSEGV", False),
        ("while True: print('x' * 999)", {}, "printed without end", True),
        ("kept = b'x' * 60_000_000; time.sleep(999)", {"max_memory": "50MB"}, "took more than 50 MB of memory", True),
    ],
    ids=["raises", "exits", "hangs", "hangs in native code", "segfaults", "prints", "leaks"],
)
def test_a_failure_is_shown_with_its_place_and_the_event_comes_again(gate, caplog, fault, settings, cause, can_stop):
    with gate.start(FAILS_ONCE.format(fault=fault), **settings) as unit:
        unit.cross([1, 2])
        status = gate.until(waiting=0, problem=f"it was restarted after this: on_event {cause}")
        assert gate.notes[-2:] == [1, 2]
        assert ("stopped" in gate.notes) == can_stop
    assert (status["restarts"], status["lost"]) == (1, 0) and status["problem"].endswith("(gate.py:3)")
    assert ON_LINE_3 in status["traceback"] and "in on_event" in status["traceback"] and ON_LINE_3 in caplog.text
    assert "child.py" not in status["traceback"] and "hunter22" not in str(status) + caplog.text


@pytest.mark.parametrize(
    "code, cause",
    [
        ("def on_event(event)", "loading raised SyntaxError"),
        ("import no_such_library", "loading raised ModuleNotFoundError: No module named 'no_such_library' (gate.py:2)"),
        ("os._exit(3)", "loading exited with status 3"),
        ("def on_events(event): pass", "none of the functions start, on_event, on_frame, stop"),
        ("async def on_event(event): pass", "`on_event` is no plain function"),
        ("def on_event(): pass", "`on_event` has the wrong parameters"),
    ],
)
def test_a_plugin_that_cannot_load_says_why(gate, code, cause):
    with gate.start(code) as unit:
        unit.cross([1])
        gate.until(problem=cause, waiting=1, lost=0)


@pytest.mark.parametrize("code, step", [("time.sleep(999)", "loading"), ("def start(_): time.sleep(999)", "start")])
def test_a_hang_before_the_first_event_is_shown_with_its_place(gate, monkeypatch, code, step):
    monkeypatch.setattr(process, "_START_FACTOR", 2)
    with gate.start(code, timeout="1s"):
        gate.until(problem=f"{step} hung for 2 s (gate.py:2)", traceback='gate.py", line 2')


def test_a_hang_in_stop_is_shown_and_does_not_keep_the_new_version_out(gate):
    with gate.start("def stop(): time.sleep(999)\n" + NOTES_TRACKS) as unit:
        unit.cross([1])
        gate.until_notes(1)
        gate.save("def start(options): note('new')")
        gate.until_notes(1, "new")
        gate.until(problem="stop hung for 2 s (gate.py:2)")


def test_a_process_that_dies_between_calls_is_restarted(gate):
    with gate.start("def start(options): note(os.getpid())"):
        (pid,) = until(lambda: gate.notes)
        os.kill(pid, 9)
        gate.until(problem="was killed by SIGKILL")
        until(lambda: len(gate.notes) == 2)


def test_an_event_that_kills_it_every_time_is_given_up_and_counted(gate):
    code = """
        def on_event(event):
            note(event["track"])
            if event["track"] == 2:
                os._exit(1)
    """
    with gate.start(code) as unit:
        unit.cross([1, 2, 3])
        gate.until(waiting=0, lost=1, restarts=3)
        assert gate.notes == [1, 2, 2, 2, 3]
        gate.save(NOTES_TRACKS)
        gate.until(problem=f"the event {unit.run}-2 was given up, because on_event exited with status 1")
        assert "save it" not in gate.status["remedy"]


def test_an_event_is_not_repeated_for_what_was_returned_for_it(gate):
    with gate.start("def on_event(event): note(event['track']); return event['track'] == 1 or None") as unit:
        unit.cross([1, 2])
        gate.until(waiting=0, lost=0, problem="on_event returned a value of type bool", remedy="return nothing, or")
        assert (gate.notes, gate.returned) == ([1, 2], [])


def test_the_pauses_grow_although_each_start_succeeds(gate, monkeypatch):
    pauses = []
    monkeypatch.setattr(PluginOutput, "_pause", lambda _, seconds: pauses.append(seconds))
    with gate.start("def on_event(event): 1 / 0") as unit:
        unit.cross([1, 2])
        gate.until(lost=2)
        until(lambda: len(pauses) == 6)
    assert pauses == sorted(pauses) and pauses[-1] >= 16 * pauses[0]


def test_a_stop_interrupts_a_call_and_ends_all_that_the_plugin_has_started(gate):
    code = """
        import subprocess
        unflushed = open("unflushed", "w")
        def on_event(event):
            unflushed.write("kept")
            note([os.getpid(), int(subprocess.check_output("setsid sleep 999 >&- 2>&- & echo $!", shell=True))])
            time.sleep(999)
        def stop(): note("stopped")
    """
    unit = gate.start(code, timeout="1h")
    unit.cross([1])
    (pids,) = until(lambda: gate.notes)
    assert all(map(is_running, pids))
    unit.close()
    assert gate.notes[1:] == ["stopped"] and not any(map(is_running, pids))
    assert (gate.folder / "unflushed").read_text() == "kept"
    assert (gate.status["waiting"], gate.status["lost"]) == (1, 0)


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
def test_root_never_imports_a_plugin(tmp_path):
    gate = Gate(tmp_path)
    with gate.start(f"open({str(tmp_path / 'imported')!r}, 'w')\n" + NOTES_TRACKS) as unit:
        unit.cross([1])
        gate.until(problem="plug-ins never run as root", remedy="another user", waiting=1)
    assert not (tmp_path / "imported").exists()
