"""`edge events`, and the reader behind it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tracemalloc

import pytest

from edge.core.events import ALERT, Event
from edge.store.event_filter import EventFilter
from edge.store.event_reader import EventReader
from tests.helpers import Edge, edge, until
from tests.outputs.rigs import DispatcherRig, query
from tests.store.samples import sample_store

NINE = 1772355600  # 2026-03-01T09:00:00Z


@pytest.fixture
def state(tmp_path):
    (tmp_path / "state/edge").mkdir(parents=True)
    return tmp_path / "state/edge"


def tracks_in(records):
    return [json.loads(record)["track"] for record in records]


def printed_tracks(command):
    return tracks_in(command.out.split("\n")[:-1])


def store(unit, numbers, **options):
    unit.cross(numbers, **options).until("store", waiting=0)


def test_records_are_printed_exactly_as_stored_and_the_folder_is_left_alone(state):
    with DispatcherRig(state) as unit:
        unit.cross(range(450), label='caf\xe9 "=1"\n')
    files = sorted(os.listdir(state))
    printed = edge("events").out
    assert sorted(os.listdir(state)) == files
    assert printed == "".join(record + "\n" for (record,) in query(unit.store, "SELECT record FROM events"))
    assert printed.count("\n") == 450


def test_the_store_of_an_earlier_release_is_read(state):
    sample_store(state)
    assert printed_tracks(edge("events", "--type", "line_crossed")) == [7, 8]


def test_filters(state):
    with DispatcherRig(state) as unit:
        unit.cross([1], at=NINE - 0.001).cross([2], at=NINE).cross([3], at=NINE + 3600).cross([4], at=NINE + 60)
        unit.publish([Event(ALERT, NINE, {"camera": "back", "track": 5}), Event("plugin", NINE, {"track": 6})])

    def found(*arguments):
        return printed_tracks(edge("events", *arguments, env={"TZ": "CET-1"}))

    assert found("--since", "2026-03-01 10:00", "--until", "2026-03-01T10:00Z") == [2, 4, 5, 6]
    assert found("--type", "Alert, plugin", "--type", "zone-left") == [5, 6]
    assert found("--camera", "back", "--camera", "front", "--until", "2026-03-01 10:01") == [1, 2, 5]
    misspelt = edge("events", "--camera", "frnot", "--set", "cameras.front.source=0")
    assert misspelt.out == "" and "did you mean front?" in misspelt.err


def test_a_records_own_time_divides_the_events_to_the_millisecond(state):
    with DispatcherRig(state) as unit:
        for track, fraction in enumerate([0.0005, 0.1225, 0.1235, 0.9005]):
            unit.cross([track], at=NINE + fraction)
    assert printed_tracks(edge("events", "--since", "2026-03-01T09:00:00.123Z")) == [2, 3]
    assert printed_tracks(edge("events", "--until", "2026-03-01T09:00:00.123Z")) == [0, 1]


@pytest.mark.parametrize(
    "arguments, saying",
    [
        (("--type", "alerts"), "--type: 'alerts' is not a type of event; did you mean alert?"),
        (("--since", "01/02/2026"), "--since: '01/02/2026' is not a time"),
        (("--since", "1h", "--until", "2h"), "--since is not before --until"),
        (("--follow", "--until", "1h"), "does not go with --until"),
        ((), "run edge first"),
    ],
)
def test_mistakes(state, arguments, saying):
    assert saying in edge("events", *arguments, expect=2).err


def test_damage_is_reported_and_a_garbled_record_hides_no_other(state):
    with DispatcherRig(state) as unit:
        unit.cross(range(3))
    query(unit.store, "UPDATE events SET record = CAST(x'ff00' AS TEXT) WHERE number = 2")
    done = edge("events")
    assert printed_tracks(done) == [0, 2] and "event 2 is garbled" in done.err
    unit.store.write_bytes(b"no database" * 500)
    assert "is damaged" in edge("events", expect=1).err


def test_following_outlasts_restarts_and_a_deleted_store_and_ends_on_ctrl_c(state):
    # Tests that run as a shell's background job ignore this signal, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Edge("events", "--follow") as follower:
        until(lambda: "waiting for edge" in follower.err)
        with DispatcherRig(state) as unit:
            store(unit, [0, 1, 2])
            until(lambda: printed_tracks(follower) == [0, 1, 2])
        with DispatcherRig(state) as unit:
            store(unit, [3])
            until(lambda: printed_tracks(follower) == [0, 1, 2, 3])
        shutil.rmtree(str(state))
        with DispatcherRig(state) as unit:
            store(unit, range(4, 12))
            until(lambda: printed_tracks(follower) == list(range(12)))
        follower.process.send_signal(signal.SIGINT)
        assert len(follower.wait(130).err.strip().splitlines()) == 1


@pytest.mark.parametrize("count, flags", [(3000, ()), (1, ("--follow",))])
def test_a_closed_pipe_ends_it_quietly(state, count, flags):
    with DispatcherRig(state) as unit:
        unit.cross(range(count))
    command = [sys.executable, "-m", "edge", "events", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert tracks_in([process.stdout.readline()]) == [0]
            process.stdout.close()
            assert (process.wait(60), process.stderr.read()) == (0, b"")
        finally:
            process.kill()


def test_a_stalled_reader_does_not_hold_the_log_and_memory_stays_small(state):
    with DispatcherRig(state) as unit:
        store(unit, range(5000))
        records = EventReader(state, EventFilter()).read_new()
        next(records)
        store(unit, [5000])
        assert query(unit.store, "PRAGMA wal_checkpoint(TRUNCATE)") == [(0, 0, 0)]
    tracemalloc.start()
    try:
        assert sum(1 for _ in records) == 5000
        assert tracemalloc.get_traced_memory()[1] < 400_000  # all the records take over 1 MB
    finally:
        tracemalloc.stop()


def test_the_cap_neither_repeats_nor_silently_skips_events(state, caplog):
    reader = EventReader(state, EventFilter())
    with DispatcherRig(state, store={"max_size": "1MB"}) as unit:
        for first in range(0, 6000, 1000):
            store(unit, range(first, first + 1000))
            assert tracks_in(reader.read_new()) == list(range(first, first + 1000))
        assert "before they were read" not in caplog.text
        store(unit, range(6000, 12000))
        late = tracks_in(reader.read_new())
    assert late[0] > 6000 and late == list(range(late[0], 12000))
    assert f"dropped {late[0] - 6000} events before they were read" in caplog.text


@pytest.mark.parametrize("later", [1, 9])
def test_a_restored_copy_gives_only_what_is_new(state, tmp_path, later):
    with DispatcherRig(state) as unit:
        unit.cross(range(3))
    shutil.copy(str(unit.store), str(tmp_path / "copy.db"))
    with DispatcherRig(state) as unit:
        unit.cross(range(3, 6))
    reader = EventReader(state, EventFilter())
    assert tracks_in(reader.read_new()) == list(range(6))

    shutil.copy(str(tmp_path / "copy.db"), str(unit.store))
    with DispatcherRig(state) as unit:
        unit.cross(range(6, 6 + later))
    assert tracks_in(reader.read_new()) == list(range(6, 6 + later))
    assert list(reader.read_new()) == []
