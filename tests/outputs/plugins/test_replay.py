"""The plug-ins of `edge replay --plugins`."""

import signal
from contextlib import closing

import pytest

from edge.config.load import load, override
from edge.core.errors import EdgeError
from edge.core.timestamps import timestamp
from edge.outputs.records import event_record
from edge.tools.replay.plugins import ReplayPlugins
from tests.helpers import is_running
from tests.outputs.plugins.conftest import frame_result, read_lines
from tests.outputs.rigs import crossing


def replay(gate, code, names=("gate",)):
    gate.save(code)
    plugins = {name: {"source": gate.source, "options": {"name": name}} for name in names}
    return closing(ReplayPlugins(load(None, [override("test", {"paths": {"state": gate.state}, "plugins": plugins})])))


def notes(gate, name="gate"):
    return read_lines(gate.state / f"plugins/{name}.replay/notes")


def record_of(event):
    return event_record(event, "run", "run-1", "unit", synced=False, files={})


def test_every_frame_and_event_is_handed_over_whatever_its_age(gate):
    code = """
        def on_frame(frame): return {"level": frame.pixels.max()}
        def on_event(event): return {"track": event["track"]}
        def stop(): note("stopped")
    """
    with replay(gate, code) as plugins:
        made = [event for number in range(400) for event in plugins.on_frame(frame_result(number))]
        (event,) = plugins.on_event(record_of(crossing(5, at=2.0071)))
        assert plugins.on_event(record_of(event)) == []
    assert [(event.time, event.fields["data"]) for event in made] == [
        (1000.5 + n, {"level": n % 256}) for n in range(400)
    ]
    assert (event.type, event.fields) == ("plugin", {"plugin": "gate", "data": {"track": 5}})
    assert timestamp(event.time) == "1970-01-01T00:00:02.007Z"
    assert notes(gate) == ["stopped"] and not gate.folder.exists()


def test_an_interrupted_replay_still_stops_its_plugins(gate):
    code = """
        def on_event(event):
            note("busy")
            time.sleep(999)
        def stop(): note("stopped")
    """

    def interrupt_once_busy(*_):
        if notes(gate):
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    handler = signal.signal(signal.SIGALRM, interrupt_once_busy)
    try:
        with pytest.raises(KeyboardInterrupt), replay(gate, code) as plugins:
            signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
            plugins.on_event(record_of(crossing()))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    assert notes(gate) == ["busy", "stopped"]


@pytest.mark.parametrize("step", ["start", "on_event", "stop"])
def test_a_failure_ends_it_with_the_traceback_and_stops_every_plugin(gate, step):
    code = f"""
        def work(step): assert (step, NAME) != ({step!r}, "second")
        def start(options):
            global NAME
            NAME = options["name"]
            note(os.getpid())
            work("start")
        def on_event(event): work("on_event")
        def stop():
            note("stopped")
            work("stop")
    """
    message = rf'(?s)plugins.second: {step} raised AssertionError.*gate.py", line 2, in work'
    with pytest.raises(EdgeError, match=message), replay(gate, code, names=["first", "second"]) as plugins:
        plugins.on_event(record_of(crossing()))
    for name in ("first", "second"):
        pid, *rest = notes(gate, name)
        assert rest == ["stopped"] and not is_running(pid)
