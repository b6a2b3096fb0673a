"""The store's tables, as numbered migrations. A file's `user_version` says how many of them it has had.

To change the format, add a migration at the end, and never edit one that was released. A new table also needs its
column types in salvage.py, and its rows copied in rollback.py. One that holds counts also belongs in COUNT_TABLES.

Ubuntu 18.04 has SQLite 3.22: no upsert, no RETURNING.
"""

import sqlite3
from contextlib import closing, contextmanager
from typing import Iterator, Set

from edge.store.pages import PAGE_SIZE

MIGRATIONS = {
    1: [
        "CREATE TABLE events (number INTEGER PRIMARY KEY, type TEXT NOT NULL, record TEXT NOT NULL)",
        # The events that each destination is still owed.
        "CREATE TABLE outbox (output TEXT, event INTEGER, PRIMARY KEY (output, event)) WITHOUT ROWID",
        "CREATE TABLE losses (output TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID",
        # All crossings since the store was made.
        "CREATE TABLE totals (id INTEGER PRIMARY KEY, camera TEXT, line TEXT, direction TEXT, label TEXT, "
        "count INTEGER NOT NULL, UNIQUE (camera, line, direction, label))",
        # Crossings by the minute. `total` is an id in `totals`, and `clock` is SYNCED_CLOCK or an id in `clocks`.
        "CREATE TABLE counts (clock INTEGER, minute INTEGER, total INTEGER, count INTEGER NOT NULL, "
        "PRIMARY KEY (clock, minute, total)) WITHOUT ROWID",
        # The times in which each line was watched. From format 3 on, `line` may name a route: see coverage.py.
        "CREATE TABLE coverage (clock INTEGER, since INTEGER, camera TEXT, line TEXT, until INTEGER NOT NULL, "
        "PRIMARY KEY (clock, since, camera, line)) WITHOUT ROWID",
        # The settings of the wall clock that were not synchronised.
        "CREATE TABLE clocks (id INTEGER PRIMARY KEY, boot_id TEXT, booted REAL, UNIQUE (boot_id, booted))",
    ],
    2: [
        # The files that an earlier release wrote after a rollback, and whose rows this store has taken in.
        "CREATE TABLE merged_files (id INTEGER PRIMARY KEY, name TEXT NOT NULL)",
    ],
    3: [
        # All trips since the store was made. A trip is one object that has completed a route.
        "CREATE TABLE route_totals (id INTEGER PRIMARY KEY, camera TEXT, route TEXT, label TEXT, "
        "count INTEGER NOT NULL, UNIQUE (camera, route, label))",
        # Trips by the minute, as in `counts`. speeds.py describes `speeds`.
        "CREATE TABLE route_counts (clock INTEGER, minute INTEGER, total INTEGER, count INTEGER NOT NULL, "
        "speeds TEXT NOT NULL, PRIMARY KEY (clock, minute, total)) WITHOUT ROWID",
    ],
}
FORMAT = max(MIGRATIONS)
TABLES = (
    "events",
    "outbox",
    "losses",
    "totals",
    "counts",
    "coverage",
    "clocks",
    "merged_files",
    "route_totals",
    "route_counts",
)
COUNT_TABLES = {"counts": "totals", "route_counts": "route_totals"}  # each with the table that its `total` refers to
SYNCED_CLOCK = 0
USED_CLOCKS = " UNION ".join(f"SELECT clock FROM {table}" for table in (*COUNT_TABLES, "coverage"))


def _mistyped(integers: str, texts: str = "") -> str:
    """Returns the SQL condition that one of these columns holds another type, or NULL."""
    conditions = [f"typeof({column}) != 'integer'" for column in integers.split()]
    conditions += [f"typeof({column}) != 'text'" for column in texts.split()]
    return " OR ".join(conditions)


# By table, the condition for a row that edge never writes. SQLite's own check does not look at values.
IMPOSSIBLE_ROWS = {
    "outbox": _mistyped("event", "output") + " OR event NOT IN (SELECT number FROM events)",
    "losses": _mistyped("count", "output") + " OR count < 0",
    "totals": _mistyped("count", "camera line direction label") + " OR count < 0",
    "counts": _mistyped("clock minute total count")
    + " OR count < 1 OR minute % 60 OR total NOT IN (SELECT id FROM totals)",
    "coverage": _mistyped("clock since until", "camera line") + " OR until < since",
    "route_totals": _mistyped("count", "camera route label") + " OR count < 0",
    "route_counts": _mistyped("clock minute total count", "speeds")
    + " OR count < 1 OR minute % 60 OR total NOT IN (SELECT id FROM route_totals) OR speeds GLOB '*[^0-9 ]*'"
    + " OR length(speeds) != length(CAST(speeds AS BLOB))",  # GLOB and the length of a text end at a zero byte
}


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def format_of(db: sqlite3.Connection) -> int:
    """Returns the number of the last migration that a store has had, which is 0 for an empty file."""
    return db.execute("PRAGMA user_version").fetchall()[0][0]


def table_names(db: sqlite3.Connection) -> Set[str]:
    """Returns the tables that a store has. One of an earlier format lacks some."""
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master")}.intersection(TABLES)


def migrate(db: sqlite3.Connection, to_format: int = FORMAT) -> None:
    """Brings a store or an empty file to a format. A kill leaves each migration either done or not begun."""
    found_format = format_of(db)
    if found_format == 0:
        db.execute(f"PRAGMA page_size = {PAGE_SIZE}")
        db.execute("PRAGMA auto_vacuum = FULL")
    for number in range(found_format + 1, to_format + 1):
        with transaction(db):
            for statement in MIGRATIONS[number]:
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {number}")


def check_tables(db: sqlite3.Connection) -> None:
    """Raises sqlite3.DatabaseError unless a store has the tables of the format that its header names."""
    found_format = format_of(db)
    if found_format not in MIGRATIONS:
        raise sqlite3.DatabaseError("its header is garbled")
    found = _definitions(db)
    expected = _definitions_of_format(found_format)
    if not found >= expected:
        raise sqlite3.DatabaseError("tables are missing or garbled")
    if (found - expected) & _definitions_of_format(FORMAT):  # a migration would fail on these at every start
        raise sqlite3.DatabaseError("its header is garbled")


def _definitions(db: sqlite3.Connection) -> Set[str]:
    return {statement for (statement,) in db.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")}


def _definitions_of_format(number: int) -> Set[str]:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        migrate(db, number)
        return _definitions(db)
