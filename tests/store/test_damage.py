"""Stores with overwritten bytes."""

import json
import random
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from unittest import mock

import pytest

from edge.store import schema
from tests.helpers import until
from tests.outputs.conftest import BoardClock
from tests.outputs.rigs import DispatcherRig, Receiver, crossing, fill, mounted_tmpfs, query, tracks
from tests.store.samples import TOTAL, sample_store

PAGE = 4096
EVENTS = 600
COUNTS = "SELECT minute, label, counts.count, totals.count FROM counts JOIN totals ON total = id ORDER BY 1"
KEYS = {  # how many columns each table's key has
    "events": 1,
    "outbox": 2,
    "losses": 1,
    "totals": 1,
    "counts": 3,
    "coverage": 4,
    "clocks": 1,
    "merged_files": 1,
    "route_totals": 1,
    "route_counts": 3,
}


@pytest.fixture(scope="module")
def original_state(tmp_path_factory):
    """A store in which every table has rows, and the large ones have several pages. All events are still owed."""
    clock = BoardClock()
    state = tmp_path_factory.mktemp("store")
    with mock.patch("edge.store.clock.read_clocks", clock.read), DispatcherRig(
        state, webhook={"url": Receiver().url}
    ) as unit:
        for number in range(EVENTS):
            label = "car" if number % 2 else "person"
            if number == 301:
                label = "x" * 5000  # which needs overflow pages
            unit.publish([crossing(number, at=clock.wall + 60 * number, label=label)])
    with closing(sqlite3.connect(str(unit.store))) as db, db:
        db.execute("INSERT INTO clocks VALUES (1, 'an earlier boot', 1577836800.5)")
        db.execute("INSERT INTO merged_files VALUES (1, 'an earlier file')")
        db.execute("INSERT INTO route_totals VALUES (1, 'front', 'north', 'car', 800)")
        minutes = [(1772357400 + 60 * number, f"{number} 500 ") for number in range(400)]
        db.executemany("INSERT INTO route_counts VALUES (0, ?, 1, 2, ?)", minutes)
        spans = [(start % 2, start, start + 500) for start in range(1772357400, 1772557400, 1001)]
        db.executemany("INSERT INTO coverage VALUES (?, ?, 'front', 'door', ?)", spans)
    reopen(unit.state)  # so that its ledger knows of these rows
    return unit.state


@pytest.fixture
def store(original_state, tmp_path, clock):
    """A copy of that store, with its ledger."""
    shutil.copytree(str(original_state), str(tmp_path / "whole"))
    return tmp_path / "whole/events.db"


def rows_of(path):
    rows = {(table, row) for table in KEYS for row in query(path, f"SELECT * FROM {table}")}
    return {(table, row) for table, row in rows if table != "losses"}  # a repair adds to those


def readable_by_sqlite(path, rows):
    """Returns those of the rows that SQLite still gives unchanged, when it is asked for each by its key."""
    readable = set()
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        for table, row in rows:
            with suppress(sqlite3.Error, UnicodeDecodeError):
                columns = [column[1] for column in db.execute(f"PRAGMA table_info({table})")][: KEYS[table]]
                where = " AND ".join(f"{column} = ?" for column in columns)
                if db.execute(f"SELECT * FROM {table} WHERE {where}", row[: KEYS[table]]).fetchone() == row:
                    readable.add((table, row))
    return readable


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def reopen(state):
    with DispatcherRig(state) as unit:
        until(lambda: unit.line_totals() is not None)
    return unit.status()["store"]


@pytest.mark.parametrize(
    "garbage",
    [b"\xff" * 40, pytest.param(b"\0" * 40, marks=pytest.mark.full), pytest.param(b"x" * 40, marks=pytest.mark.full)],
    ids=["ff", "zeros", "letters"],
)
def test_one_garbled_record_costs_only_itself(store, receiver, garbage):
    overwrite(store, store.read_bytes().index(b'"track":107,'), garbage)
    content = store.read_bytes()
    (store.parent / "events.db.damaged-1").write_text("an earlier one")
    with DispatcherRig(store.parent, webhook={"url": receiver.start().url}) as unit:
        assert "damaged-2: 1 of its rows could not be read" in unit.until("store", problem="set aside")["problem"]
        unit.cross([EVENTS]).until("webhook", waiting=0, lost=1)
    assert tracks(receiver.accepted) == [number for number in range(EVENTS + 1) if number != 107]
    assert query(store, TOTAL) == [(EVENTS + 1, EVENTS + 1)]
    assert (store.parent / "events.db.damaged-2").read_bytes() == content
    with DispatcherRig(store.parent) as unit:
        unit.until("store", problem="1 of its rows", lost=1)
        for path in store.parent.glob("*damaged*"):
            path.unlink()
        unit.until("store", problem=None)


@pytest.mark.parametrize(
    "offset, size",
    [(0, 40), (18, 1), (50, 40), (103, 2), (PAGE - 300, 40), (0, 3 * PAGE)],
    ids=["magic", "write version", "format", "number of tables", "schema", "all that leads to the events"],
)
def test_damage_to_the_header_or_the_tree_costs_no_row(store, offset, size):
    rows = rows_of(store)
    overwrite(store, offset, b"\x7f" * size if offset != 103 else bytes(size))
    assert "set aside" in reopen(store.parent)["problem"]
    assert rows_of(store) == rows


def test_a_row_whose_offset_points_past_its_page_is_found_where_sqlite_finds_it(store):
    rows = rows_of(store)
    content = store.read_bytes()
    first_offset = content.index(b'"track":107,') // PAGE * PAGE + 8  # it follows the page's header
    overwrite(store, first_offset, bytes([content[first_offset] | 0x60]))
    assert "0 of its rows" in reopen(store.parent)["problem"]
    assert rows_of(store) == rows


@pytest.mark.parametrize("tables", [["totals"], ["counts"], ["totals", "sqlite_autoindex_totals_1"]])
def test_lost_counts_and_totals_are_restored_from_what_is_left(store, tables):
    counts = query(store, COUNTS)
    roots = dict(query(store, "SELECT name, rootpage FROM sqlite_master"))
    for table in tables:
        overwrite(store, (roots[table] - 1) * PAGE, bytes(PAGE))
    assert re.search(r": [1-9]\d* of its rows", reopen(store.parent)["problem"])
    assert query(store, COUNTS) == counts


@pytest.mark.parametrize("has_ledger", [True, False])
def test_the_events_of_a_destroyed_page_are_counted(store, has_ledger):
    if not has_ledger:
        (store.parent / "store.json").unlink()
    overwrite(store, store.read_bytes().index(b'"track":200,') // PAGE * PAGE, bytes(PAGE))
    status = reopen(store.parent)
    missing = EVENTS - query(store, "SELECT count(*) FROM events")[0][0]
    expected = f": {missing} of its rows" if has_ledger else f": at least {missing} of its rows"
    assert 10 < missing < 20 and expected in status["problem"]
    assert dict(query(store, "SELECT * FROM losses"))["webhook"] == status["lost"] == missing


def test_the_ledger_follows_the_size_of_each_table(tmp_path, receiver, clock):
    clock.synced = False
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}, store={"max_size": "200kB"}) as unit:
        for synced in (False, False, True):  # spans grow, rows move to the right time, and the cap drops events
            clock.synced = synced
            clock.run(unit, 100)
            unit.cross(range(400), at=clock.wall).until("store", waiting=0)
    sizes = {table: query(unit.store, f"SELECT count(*) FROM {table}")[0][0] for table in KEYS}
    assert json.loads((tmp_path / "store.json").read_text())["contents"]["rows"] == sizes and sizes["events"] < 1200


@pytest.mark.parametrize("claimed_format", [0, 1, 2])
def test_a_header_that_names_an_earlier_format_is_damage(store, claimed_format):
    rows = rows_of(store)
    query(store, f"PRAGMA user_version = {claimed_format}")
    assert "0 of its rows" in reopen(store.parent)["problem"]
    assert rows_of(store) == rows


def test_a_damaged_store_of_format_1_is_salvaged_into_the_current_format(tmp_path):
    store = sample_store(tmp_path)
    overwrite(store, 0, bytes(40))
    assert "0 of its rows" in reopen(tmp_path)["problem"]
    assert query(store, TOTAL) == [(2, 2)] and query(store, "SELECT * FROM outbox") == [("webhook", 2)]
    assert query(store, "SELECT * FROM losses WHERE count") == [("webhook", 2)]
    assert query(store, "PRAGMA user_version") == [(schema.FORMAT,)]


def test_rows_that_are_only_in_the_log_are_kept(store, tmp_path):
    with DispatcherRig(store.parent) as unit:
        unit.cross([1, 2]).until("store", waiting=0)
        shutil.copytree(str(store.parent), str(tmp_path / "after"))  # as a power cut leaves it
    overwrite(tmp_path / "after/events.db", 0, bytes(40))
    assert "0 of its rows" in reopen(tmp_path / "after")["problem"]
    assert query(tmp_path / "after/events.db", TOTAL) == [(EVENTS + 2, EVENTS + 2)]


def test_damage_that_is_met_in_use_is_repaired(tmp_path, receiver):
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        unit.cross(range(300)).until("store", waiting=0)
        with closing(sqlite3.connect(str(unit.store))) as db, db:
            db.execute("UPDATE events SET record = 'garbled' WHERE number = 291")
        receiver.start()
        unit.until("store", problem="1 of its rows")
        unit.until("webhook", waiting=0, lost=1)
    assert tracks(receiver.accepted) == [number for number in range(300) if number != 290]


def test_a_repair_waits_for_room(store, tmp_path):
    overwrite(store, 0, bytes(40))
    with mounted_tmpfs(tmp_path / "disk", "4m") as disk:
        shutil.copytree(str(store.parent), str(disk / "state"))
        fill(disk)
        with DispatcherRig(disk / "state") as unit:
            unit.cross([1]).until("store", problem="no room for a repaired copy")
            (disk / "filler").unlink()
            unit.until("store", waiting=0, problem="0 of its rows")
        assert query(unit.store, TOTAL) == [(EVENTS + 1, EVENTS + 1)]


@pytest.mark.parametrize("trials", [25, pytest.param(600, marks=pytest.mark.long)])
def test_damage_at_random_places_costs_no_row_that_can_be_read(store, tmp_path, trials):
    rows = rows_of(store)
    pages = store.stat().st_size // PAGE
    randomness = random.Random(trials)
    results = Counter()
    for trial in range(trials):
        state = tmp_path / "trial"
        shutil.rmtree(str(state), ignore_errors=True)
        shutil.copytree(str(store.parent), str(state))
        page = randomness.randrange(15 if trial % 2 else pages)  # the first pages are the header and each table's root
        offset = page * PAGE + randomness.choice([randomness.randrange(40), randomness.randrange(PAGE), PAGE - 60])
        size = randomness.choice([40, 40, 512, PAGE])
        overwrite(state / "events.db", offset, bytes(randomness.getrandbits(8) for _ in range(size)))
        readable = readable_by_sqlite(state / "events.db", rows)

        problem = reopen(state)["problem"] or ""
        saved = rows_of(state / "events.db")
        # An entry of the outbox is of no use without its event, nor a count without its total.
        parents = {(table, row[0]) for table, row in readable}
        orphans = {(table, row) for table, row in readable if table == "outbox" and ("events", row[1]) not in parents}
        for counts, totals in schema.COUNT_TABLES.items():
            orphans |= {(table, row) for table, row in readable if table == counts and (totals, row[2]) not in parents}
        assert readable - orphans - saved == set(), (offset, size)
        assert "of its rows" in problem or len(saved) == len(rows), (offset, size)
        for (record,) in query(state / "events.db", "SELECT record FROM events"):
            json.loads(record)
        results.update(rows=len(rows), readable=len(readable), saved=len(saved & rows))
        results.update(trials_with_other_counts=query(state / "events.db", COUNTS) != query(store, COUNTS))
        results.update(repaired=bool(problem), unnoticed=not problem and saved != rows)
    print(f"{trials} trials: {dict(results)}")
