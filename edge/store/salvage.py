"""Carries every readable row of a damaged store, of any format so far, into a new file of the current format."""

import collections
import errno
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Counter, Dict, Iterable, Iterator, List, NamedTuple, Optional, Set, Tuple

from edge.core.events import LINE_CROSSED, ROUTE_COMPLETED
from edge.store import file, schema
from edge.store.pages import PageReader, PageRow, StorePage
from edge.store.speeds import encode_speed
from edge.store.tables import route_total_id, total_id

_FINISHED_SUFFIX = ".salvaged"
_TOTALS_INDEX = "index of totals"
_ROUTE_TOTALS_INDEX = "index of route_totals"
_CLOCKS_INDEX = "index of clocks"
# A page does not say which table it belongs to, but the types of its values do. SQLite stores a whole REAL as an int.
_TABLE_BY_TYPES: Dict[Tuple[type, ...], str] = {
    (int, str, str): "events",
    (str, int): "outbox",
    (int, str, str, str, str, int): "totals",
    (int, int, int, int): "counts",
    (int, int, str, str, int): "coverage",
    (int, str, float): "clocks",
    (int, str, int): "clocks",
    (int, str): "merged_files",
    (int, str, str, str, int): "route_totals",
    (int, int, int, int, str): "route_counts",
    (str, str, str, str, int): _TOTALS_INDEX,
    (str, str, str, int): _ROUTE_TOTALS_INDEX,
    (str, float, int): _CLOCKS_INDEX,
    (str, int, int): _CLOCKS_INDEX,
}
# An index still names a total whose own row is gone. These statements put it back, with a count of 0.
_INSERT_FROM_INDEX = {
    _TOTALS_INDEX: "INSERT OR IGNORE INTO totals (camera, line, direction, label, id, count) VALUES (?, ?, ?, ?, ?, 0)",
    _ROUTE_TOTALS_INDEX: "INSERT OR IGNORE INTO route_totals (camera, route, label, id, count) VALUES (?, ?, ?, ?, 0)",
}
_LOSSES_PAGE = 5  # `losses` has the types of `outbox`. Its few rows never leave the page that it was created with


class SalvageResult(NamedTuple):
    unreadable: int  # rows, as far as they can be counted
    is_exact: bool
    owed: Dict[str, int]  # by output, the events that still wait
    owed_but_unreadable: Dict[str, int]

    def describe(self) -> str:
        if not (self.is_exact or self.unreadable):
            return "an unknown number of its rows could not be read, and the rest were kept"
        at_least = "" if self.is_exact else "at least "
        return f"{at_least}{self.unreadable} of its rows could not be read, and the rest were kept"


def salvage(path: Path, expected_rows: Optional[Dict[str, int]]) -> SalvageResult:
    """Writes the new store beside the damaged one, for `put_in_place`. No connection to the damaged one may be open.

    `expected_rows` has the size of each table before the damage, if that is known.
    """
    draft = Path(f"{path}.part")
    _remove_draft(draft)
    if shutil.disk_usage(str(path.parent)).free < path.stat().st_size:  # or each try would fill the disk anew
        raise OSError(errno.ENOSPC, "it is damaged, and there is no room for a repaired copy")
    try:
        with path.open("rb") as damaged, closing(sqlite3.connect(str(draft), isolation_level=None)) as db:
            schema.migrate(db)
            db.executescript("PRAGMA temp_store = MEMORY; BEGIN")
            result = _copy(PageReader(damaged, Path(f"{path}-wal")), db, expected_rows)
            db.execute("COMMIT")
        draft.replace(_finished_copy(path))
    finally:
        _remove_draft(draft)
    return result


def put_in_place(path: Path) -> None:
    """Swaps a damaged store for its finished copy, if there is one. After a power cut, it goes on where it was."""
    if _finished_copy(path).exists():
        if path.exists():
            file.set_aside(path)
        _finished_copy(path).replace(path)


def unfinished_swaps(state: Path) -> List[Path]:
    """Returns the stores in a folder for which `put_in_place` has work left."""
    return [copy.with_suffix("") for copy in state.glob(f"events*.db{_FINISHED_SUFFIX}")]


def _finished_copy(path: Path) -> Path:
    return Path(f"{path}{_FINISHED_SUFFIX}")


def _remove_draft(draft: Path) -> None:
    for suffix in ("-journal", ""):
        with suppress(FileNotFoundError):
            os.unlink(f"{draft}{suffix}")


class _CopiedPages(NamedTuple):
    rows_seen: Counter[str]  # by table, readable or not
    indexed_totals: Dict[str, List[PageRow]]  # by index
    garbled_pages: int


def _copy(reader: PageReader, db: sqlite3.Connection, expected_rows: Optional[Dict[str, int]]) -> SalvageResult:
    copied = _copy_pages(reader, db)
    unreadable = _count_missing_rows(db, expected_rows or copied.rows_seen)
    is_exact = expected_rows is not None or not (copied.garbled_pages or reader.destroyed_pages)

    intact_totals = {table: _ids_in(db, table) for table in schema.COUNT_TABLES.values()}
    for index, rows in copied.indexed_totals.items():
        db.executemany(_INSERT_FROM_INDEX[index], rows)

    owed_but_unreadable = _count_owed(db, condition=schema.IMPOSSIBLE_ROWS["outbox"])
    unreadable += _delete_impossible_rows(db)
    _restore_counts(db)
    _restore_route_counts(db)
    for counts_table, totals_table in schema.COUNT_TABLES.items():
        _restore_totals(db, counts_table, totals_table, intact_totals[totals_table])
    _reserve_clocks(db)
    return SalvageResult(unreadable, is_exact, _count_owed(db), owed_but_unreadable)


def _copy_pages(reader: PageReader, db: sqlite3.Connection) -> _CopiedPages:
    rows_seen: Counter[str] = collections.Counter()
    indexed_totals: Dict[str, List[PageRow]] = {index: [] for index in _INSERT_FROM_INDEX}
    garbled_pages = 0
    for page in reader.pages():
        table, rows = _identify(page)
        if table is None:
            garbled_pages += 1
        elif table in indexed_totals:
            indexed_totals[table] += rows
        elif table != _CLOCKS_INDEX:
            rows_seen[table] += page.cells
            _insert(db, table, rows)

    # Events are numbered without gaps, so they can be counted even where their page is gone.
    numbered = db.execute("SELECT max(number) - min(number) + 1 FROM events").fetchone()[0]
    rows_seen["events"] = max(rows_seen["events"], numbered or 0)
    return _CopiedPages(rows_seen, indexed_totals, garbled_pages)


def _count_missing_rows(db: sqlite3.Connection, expected: Dict[str, int]) -> int:
    return sum(max(0, expected.get(table, 0) - _row_count(db, table)) for table in schema.TABLES)


def _count_owed(db: sqlite3.Connection, condition: str = "1") -> Dict[str, int]:
    return dict(db.execute(f"SELECT output, count(*) FROM outbox WHERE {condition} GROUP BY 1"))


def _delete_impossible_rows(db: sqlite3.Connection) -> int:
    """Deletes the rows that edge cannot have written, and returns how many count as unreadable."""
    unreadable = 0
    for table, condition in schema.IMPOSSIBLE_ROWS.items():
        deleted = db.execute(f"DELETE FROM {table} WHERE {condition}").rowcount
        if table != "outbox":  # a row of the outbox lacks only its event, which is counted already
            unreadable += deleted
    return unreadable


def _ids_in(db: sqlite3.Connection, table: str) -> Set[int]:
    return {id for (id,) in db.execute(f"SELECT id FROM {table}")}


def _row_count(db: sqlite3.Connection, table: str) -> int:
    return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def _identify(page: StorePage) -> Tuple[Optional[str], List[PageRow]]:
    """Returns the table that most rows of the page fit, and those rows."""
    by_table: Dict[str, List[PageRow]] = {}
    for row in page.rows:
        table = _TABLE_BY_TYPES.get(tuple(map(type, row)))
        if table:
            by_table.setdefault(table, []).append(row)
    if not by_table:
        return None, []
    table = max(by_table, key=lambda name: len(by_table[name]))
    if table == "outbox" and page.number == _LOSSES_PAGE:
        return "losses", by_table[table]
    return table, by_table[table]


def _insert(db: sqlite3.Connection, table: str, rows: List[PageRow]) -> None:
    places = ", ".join("?" * len(rows[0]))
    if table == "events":
        rows = list(_whole_events(rows))
    db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({places})", rows)


def _whole_events(rows: Iterable[PageRow]) -> Iterable[PageRow]:
    for number, _, record in rows:
        with suppress(sqlite3.DatabaseError):
            yield number, file.parse_record(record)["type"], record


def _synced_events(db: sqlite3.Connection, event_type: str) -> Iterator[Dict[str, Any]]:
    """Yields the events that a synchronised clock has timed. The counts of others may have been moved since."""
    for (record,) in db.execute("SELECT record FROM events WHERE type = ?", (event_type,)):
        event = file.parse_record(record)
        if event.get("clock_synced") is True:
            yield event


def _restore_counts(db: sqlite3.Connection) -> None:
    """Counts a minute anew from its events, where its row is gone. It would pass for a quiet minute otherwise."""
    db.execute("CREATE TEMP TABLE crossings (minute INTEGER, total INTEGER)")
    for event in _synced_events(db, LINE_CROSSED):
        with suppress(KeyError, AttributeError):  # a field is garbled
            row = (event["time"][:19], total_id(db, event))
            db.execute("INSERT INTO crossings VALUES (strftime('%s', ?) / 60 * 60, ?)", row)
    db.execute("INSERT OR IGNORE INTO counts SELECT 0, minute, total, count(*) FROM crossings GROUP BY 2, 3")


def _restore_route_counts(db: sqlite3.Connection) -> None:
    """Does for trips and their speeds what `_restore_counts` does for crossings."""
    db.execute("CREATE TEMP TABLE trips (minute INTEGER, total INTEGER, speed TEXT)")
    for event in _synced_events(db, ROUTE_COMPLETED):
        with suppress(KeyError, AttributeError):  # a field is garbled
            row = (event["time"][:19], route_total_id(db, event), encode_speed(event))
            db.execute("INSERT INTO trips VALUES (strftime('%s', ?) / 60 * 60, ?, ?)", row)
    minutes = "SELECT 0, minute, total, count(*), group_concat(speed, '') FROM trips GROUP BY 2, 3"
    db.execute(f"INSERT OR IGNORE INTO route_counts {minutes}")


def _restore_totals(db: sqlite3.Connection, counts_table: str, totals_table: str, intact: Set[int]) -> None:
    """Adds up the counts of each total whose own row is gone."""
    for id, count in db.execute(f"SELECT total, sum(count) FROM {counts_table} GROUP BY 1").fetchall():
        if id not in intact:
            db.execute(f"UPDATE {totals_table} SET count = ? WHERE id = ?", (count, id))


def _reserve_clocks(db: sqlite3.Connection) -> None:
    """Keeps the id of a lost clock from going to a new one, whose correction would then move the old one's counts."""
    placeholders = f"SELECT clock, 'unknown-' || clock, 0 FROM ({schema.USED_CLOCKS}) WHERE clock != 0"
    db.execute(f"INSERT OR IGNORE INTO clocks {placeholders}")
