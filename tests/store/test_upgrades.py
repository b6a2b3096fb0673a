"""Migrations, and what an earlier release stored after a rollback."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from edge.store import file, schema
from tests.helpers import until
from tests.outputs.rigs import DispatcherRig, Receiver, fill, mounted_tmpfs, query, tracks
from tests.store.killer import open_and_close
from tests.store.samples import FORMAT_1_SQL, TOTAL, sample_store

ROLLBACK_FILE = "events-format1.db"
FORMAT_1_TABLES = ("events", "outbox", "losses", "totals", "counts", "coverage", "clocks")
MINUTE = 1772357400  # of the sample's first crossing
SAMPLE_BOOT = "0b0c6d5e-7c1f-4b0a-9d55-2f4f3a1e8c77"


def rows_of(store):
    return {table: query(store, f"SELECT * FROM {table}") for table in FORMAT_1_TABLES}


def stored_tracks(store):
    return [json.loads(record)["track"] for (record,) in query(store, "SELECT record FROM events ORDER BY number")]


def killed_copies(state, stride=1):
    subprocess.check_call([sys.executable, "-m", "tests.store.killer", str(state), str(stride)])
    return sorted(state.parent.glob("killed-*"))


def add_crossing(db, track, label, clock=0):
    """Stores a crossing in the way of release 0.2.0, as owed to the webhook."""
    record = {"type": "line_crossed", "id": f"run-{track}", "time": "2026-03-01T09:30:00.000Z", "track": track}
    number = db.execute("INSERT INTO events VALUES (NULL, 'line_crossed', ?)", (json.dumps(record),)).lastrowid
    db.execute("INSERT INTO outbox VALUES ('webhook', ?)", (number,))
    db.execute("INSERT OR IGNORE INTO totals VALUES (NULL, 'front', 'door', 'in', ?, 0)", (label,))
    (total,) = db.execute("SELECT id FROM totals WHERE label = ?", (label,)).fetchone()
    db.execute("UPDATE totals SET count = count + 1 WHERE id = ?", (total,))
    db.execute("INSERT OR IGNORE INTO counts VALUES (?, ?, ?, 0)", (clock, MINUTE, total))
    db.execute("UPDATE counts SET count = count + 1 WHERE clock = ? AND total = ?", (clock, total))


def open_as_release_0_2(path):
    db = sqlite3.connect(str(path), isolation_level=None)
    db.execute("PRAGMA synchronous = OFF")
    if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
        db.executescript(FORMAT_1_SQL.partition("INSERT")[0])
    return db


@pytest.fixture
def rolled_back(tmp_path):
    """A folder with the sample store, migrated, and beside it what release 0.2.0 left at a power cut.

    That file's rows are only in its log, and its ids of totals and clocks mean something else than the store's.
    """
    state = tmp_path / "state"
    state.mkdir()
    sample_store(state)
    assert open_and_close(state) == []
    with closing(open_as_release_0_2(tmp_path / ROLLBACK_FILE)) as db:
        db.execute("INSERT INTO clocks VALUES (1, 'another boot', 5.5), (2, ?, 1577836800.0)", (SAMPLE_BOOT,))
        add_crossing(db, 20, "car")
        add_crossing(db, 21, "person")
        add_crossing(db, 22, "person", clock=1)
        db.execute("DELETE FROM outbox WHERE event = 1")
        db.execute("INSERT INTO losses VALUES ('webhook', 3), ('mqtt', 1)")
        spans = [(0, MINUTE, MINUTE + 60), (0, MINUTE + 900, MINUTE + 960), (2, 1577836830, 1577839999)]
        db.executemany("INSERT INTO coverage VALUES (?, ?, 'front', 'door', ?)", spans)
        for suffix in ("", "-wal"):
            shutil.copy(f"{tmp_path / ROLLBACK_FILE}{suffix}", str(state))
    return state


def test_the_first_migration_is_the_released_format_and_all_tables_are_listed(tmp_path):
    definitions = "SELECT name, rootpage, sql FROM sqlite_master"
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        schema.migrate(db, to_format=1)
        assert db.execute(definitions).fetchall() == query(sample_store(tmp_path), definitions)
        schema.migrate(db)
        assert tuple(name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE sql != ''")) == schema.TABLES


def test_a_migration_that_fails_changes_nothing(tmp_path, monkeypatch):
    store = sample_store(tmp_path)
    monkeypatch.setitem(
        schema.MIGRATIONS, 2, [*schema.MIGRATIONS[2], "DELETE FROM events", "SELECT no_such_function()"]
    )
    with closing(file.open_to_write(store)) as db, pytest.raises(sqlite3.OperationalError):
        schema.migrate(db)
    assert query(store, "PRAGMA user_version") == [(1,)] and stored_tracks(store) == [7, 8]


def test_a_migration_survives_a_kill_at_every_step(tmp_path):
    state = tmp_path / "state"
    state.mkdir()
    rows = rows_of(sample_store(state))
    formats_after_kill = set()
    for copy in killed_copies(state):
        store = copy / "events.db"
        with closing(file.open_to_read(store)) as db:
            formats_after_kill.add((schema.format_of(db), len(schema.table_names(db))))
        assert open_and_close(copy) == []
        assert rows_of(store) == rows and query(store, "PRAGMA user_version") == [(schema.FORMAT,)]
    assert formats_after_kill == {(1, 7), (2, 8), (3, 10)}


def test_a_store_that_cannot_be_migrated_yet_still_delivers_its_backlog_first(tmp_path, receiver):
    store = sample_store(tmp_path)
    with closing(sqlite3.connect(str(store), isolation_level=None)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        with DispatcherRig(tmp_path, webhook={"url": receiver.start().url}) as unit:
            unit.cross([30]).until("store", problem="locked")
            until(lambda: len(receiver.accepted) == 2)
            assert unit.line_totals() and query(store, "PRAGMA user_version") == [(1,)]
            other_program.execute("ROLLBACK")
            unit.cross([31]).until("store", waiting=0, lost=0, problem=None)
            until(lambda: len(receiver.accepted) == 3)
    assert tracks(receiver.accepted) == [8, 30, 31] and stored_tracks(store) == [7, 8, 30, 31]
    assert query(store, "PRAGMA user_version") == [(schema.FORMAT,)]
    assert open_and_close(tmp_path) == []


def test_what_was_stored_after_a_rollback_is_taken_in(rolled_back, receiver):
    with DispatcherRig(rolled_back, webhook={"url": receiver.start().url}) as unit:
        unit.cross([30], at=MINUTE)
        until(lambda: tracks(receiver.accepted) == [8, 21, 22, 30])
        unit.until("store", waiting=0, lost=0, problem=None)
        assert unit.status()["webhook"]["lost"] == 5
        assert unit.line_totals() == {("front", "door", "in"): 5, ("front", "door", "out"): 1}
    assert sorted(os.listdir(rolled_back)) == ["events.db", "events.lock", "store.json"]
    assert stored_tracks(unit.store) == [7, 8, 20, 21, 22, 30]
    assert query(unit.store, TOTAL) == [(6, 6)]
    assert query(unit.store, "SELECT label, count FROM totals WHERE direction = 'in' ORDER BY 1") == [
        ("car", 1),
        ("person", 4),
    ]
    assert query(unit.store, "SELECT boot_id, minute FROM counts JOIN clocks ON id = clock WHERE id < 3") == [
        (SAMPLE_BOOT, 1577836860),
        ("another boot", MINUTE),
    ]
    assert query(unit.store, "SELECT clock, since, until FROM coverage") == [
        (0, MINUTE, MINUTE + 450),
        (0, MINUTE + 900, MINUTE + 960),
        (1, 1577836830, 1577839999),
    ]
    assert open_and_close(rolled_back) == []


@pytest.mark.parametrize("stride", [13, pytest.param(1, marks=pytest.mark.full)])
def test_a_kill_at_any_step_of_taking_in_counts_nothing_twice_and_loses_nothing(rolled_back, tmp_path, stride):
    copies = killed_copies(rolled_back, stride)
    assert any(list(copy.glob(file.CLAIMED_NAME.format("*"))) for copy in copies)
    open_and_close(rolled_back)
    expected = rows_of(rolled_back / "events.db")
    for copy in copies:
        rolled_back_again = tmp_path / f"again-{copy.name}"
        shutil.copytree(str(copy), str(rolled_back_again))
        with closing(open_as_release_0_2(rolled_back_again / ROLLBACK_FILE)) as db:
            add_crossing(db, 23, "person")

        assert open_and_close(copy) == open_and_close(rolled_back_again) == [], copy.name
        assert rows_of(copy / "events.db") == expected, copy.name
        assert stored_tracks(rolled_back_again / "events.db") == [7, 8, 20, 21, 22, 23], copy.name
        assert query(rolled_back_again / "events.db", TOTAL) == [(6, 6)], copy.name
        for state in (copy, rolled_back_again):
            assert sorted(os.listdir(state)) == ["events.db", "events.lock", "store.json"], copy.name


def test_a_file_that_was_taken_in_but_not_deleted_is_not_taken_in_again(rolled_back, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(type(rolled_back), "unlink", lambda path: None)
        open_and_close(rolled_back)
    assert file.unmerged_files(rolled_back)
    assert open_and_close(rolled_back) == [] and not file.unmerged_files(rolled_back)
    assert query(rolled_back / "events.db", TOTAL) == [(5, 5)]


def test_a_damaged_rollback_file_is_salvaged_and_harms_no_other(rolled_back):
    query(rolled_back / ROLLBACK_FILE, "UPDATE events SET record = 'garbled' WHERE number = 2")
    with DispatcherRig(rolled_back, webhook={"url": Receiver().url}) as unit:
        unit.until("store", problem=f"{ROLLBACK_FILE}.damaged-1: 1 of its rows", lost=1)
        unit.until("webhook", waiting=2, lost=6)
    assert stored_tracks(unit.store) == [7, 8, 20, 22] and query(unit.store, TOTAL) == [(5, 5)]


def test_an_empty_rollback_file_is_removed(rolled_back):
    (rolled_back / f"{ROLLBACK_FILE}-wal").unlink()
    (rolled_back / ROLLBACK_FILE).write_bytes(b"")
    assert open_and_close(rolled_back) == [] and not file.unmerged_files(rolled_back)


def test_a_rollback_file_does_not_hide_that_the_store_is_gone(rolled_back):
    (rolled_back / "events.db").unlink()
    (notice,) = open_and_close(rolled_back)
    assert "deleted or emptied: its 2 events" in notice.cause
    assert stored_tracks(rolled_back / "events.db") == [20, 21, 22]


def test_a_rollback_file_is_left_for_the_later_release_whose_store_is_there(rolled_back):
    query(rolled_back / "events.db", f"PRAGMA user_version = {schema.FORMAT + 1}")
    (problem,) = open_and_close(rolled_back)
    assert "later release" in problem.cause and stored_tracks(rolled_back / ROLLBACK_FILE) == [20, 21, 22]


def test_a_rollback_file_that_finds_no_room_is_kept_and_holds_up_no_new_event(rolled_back, tmp_path):
    with closing(open_as_release_0_2(rolled_back / ROLLBACK_FILE)) as db, schema.transaction(db):
        for track in range(100, 10_100):
            add_crossing(db, track, "person")
    with mounted_tmpfs(tmp_path / "disk", "8m") as disk:
        shutil.copytree(str(rolled_back), str(disk / "state"))
        fill(disk)
        os.truncate(str(disk / "filler"), (disk / "filler").stat().st_size - 500_000)
        with DispatcherRig(disk / "state") as unit:
            unit.cross([30]).until("store", waiting=0, problem="cannot be taken in: database or disk is full")
        assert query(unit.store, TOTAL) == [(3, 3)]
        (disk / "filler").unlink()
        assert open_and_close(unit.state) == []
        assert query(unit.store, TOTAL) == [(10_006, 10_006)]
