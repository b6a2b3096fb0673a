"""Takes in what an earlier release stored after a rollback.

A release that finds events.db of a later format writes to a file of its own beside it, such as events-format1.db. The
next upgrade merges that file in three steps, and a kill at any point leaves each row counted exactly once:

1. The file is claimed: it gets a name that is never used again. A further rollback cannot add to it from then on.
2. One transaction copies its rows, and notes that name in the table `merged_files`.
3. The file is deleted.
"""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Callable, Dict

from edge.store import file, salvage, schema, tables
from edge.util.files import sync_folder

log = logging.getLogger(__name__)

Repair = Callable[[Path, Exception], None]  # replaces a damaged file with what can be read of it


def merge_all(state: Path, store: sqlite3.Connection, repair: Repair) -> None:
    """Moves the rows of every such file into the store. Raises OSError or sqlite3.Error."""
    for path in salvage.unfinished_swaps(state):
        salvage.put_in_place(path)
    for path in file.unmerged_files(state):
        is_claimed = path.match(file.CLAIMED_NAME.format("*"))
        claimed = path if is_claimed else _claim(path, repair)
        if not store.execute("SELECT 1 FROM merged_files WHERE name = ?", (claimed.name,)).fetchall():
            _merge(claimed, store, repair)
        claimed.unlink()


def _open_sound(path: Path, repair: Repair) -> sqlite3.Connection:
    """Opens a file, after repairing it if it is damaged."""
    try:
        with closing(file.open_to_write(path)) as db:
            file.check(db)
    except file.SQLITE_ERRORS as error:
        if not file.is_damage(error):
            raise
        repair(path, error)
    return file.open_to_write(path)


def _claim(path: Path, repair: Repair) -> Path:
    with closing(_open_sound(path, repair)) as db:
        # This moves the write-ahead log into the file, so that one rename takes all of it.
        if db.execute("PRAGMA journal_mode = DELETE").fetchall() != [("delete",)]:
            raise sqlite3.OperationalError("its log cannot be closed")
    claimed = path.with_name(file.CLAIMED_NAME.format(os.urandom(16).hex()))
    path.rename(claimed)
    return claimed


def _merge(claimed: Path, store: sqlite3.Connection, repair: Repair) -> None:
    sync_folder(claimed.parent)  # or a power cut could undo the claim and keep the copied rows
    with closing(_open_sound(claimed, repair)) as source:
        schema.migrate(source)
        with schema.transaction(store):
            event_count = _copy_events(source, store)
            total_ids = _add_totals(source, store)
            clock_ids = _add_clocks(source, store)
            _add_counts(source, store, clock_ids, total_ids)
            _add_trips(source, store, clock_ids)
            _add_coverage(source, store, clock_ids)
            _add_losses(source, store)
            store.execute("INSERT INTO merged_files (name) VALUES (?)", (claimed.name,))
    log.info("store: took in %d events, with their counts, that an earlier release stored", event_count)


def _copy_events(source: sqlite3.Connection, store: sqlite3.Connection) -> int:
    """Appends the events, with what each destination is owed of them. Returns how many there are."""
    first_number, event_count = source.execute("SELECT min(number), count(*) FROM events").fetchall()[0]
    if event_count:
        shift = tables.last_event_number(store) + 1 - first_number
        events = source.execute("SELECT number + ?, type, record FROM events", (shift,))
        store.executemany("INSERT INTO events VALUES (?, ?, ?)", events)
        owed = source.execute("SELECT output, event + ? FROM outbox", (shift,))
        store.executemany("INSERT INTO outbox VALUES (?, ?)", owed)
    return event_count


def _add_totals(source: sqlite3.Connection, store: sqlite3.Connection) -> Dict[int, int]:
    """Adds the totals up. Returns the store's id for each id in the source."""
    ids = {}
    for source_id, camera, line, direction, label, count in source.execute("SELECT * FROM totals"):
        ids[source_id] = tables.total_id(
            store, {"camera": camera, "line": line, "direction": direction, "label": label}
        )
        tables.add_to_total(store, ids[source_id], count)
    return ids


def _add_clocks(source: sqlite3.Connection, store: sqlite3.Connection) -> Dict[int, int]:
    """Adds the clocks that were not synchronised. Returns the store's id for each id in the source."""
    ids = {schema.SYNCED_CLOCK: schema.SYNCED_CLOCK}
    query = f"""SELECT clock, ifnull(boot_id, 'unknown'), ifnull(booted, 0)
        FROM ({schema.USED_CLOCKS}) LEFT JOIN clocks ON id = clock WHERE clock != ?"""
    for source_id, boot_id, booted in source.execute(query, (schema.SYNCED_CLOCK,)):
        ids[source_id] = tables.clock_id(store, boot_id, booted)
    return ids


def _add_counts(
    source: sqlite3.Connection, store: sqlite3.Connection, clock_ids: Dict[int, int], total_ids: Dict[int, int]
) -> None:
    for clock, minute, total, count in source.execute("SELECT * FROM counts"):
        tables.add_to_minute(store, clock_ids[clock], minute, total_ids[total], count)


def _add_trips(source: sqlite3.Connection, store: sqlite3.Connection, clock_ids: Dict[int, int]) -> None:
    """Adds up the totals and the minutes of routes."""
    total_ids = {}
    for source_id, camera, route, label, count in source.execute("SELECT * FROM route_totals"):
        total_ids[source_id] = tables.route_total_id(store, {"camera": camera, "route": route, "label": label})
        tables.add_to_route_total(store, total_ids[source_id], count)
    for clock, minute, total, count, speeds in source.execute("SELECT * FROM route_counts"):
        tables.add_to_route_minute(store, clock_ids[clock], minute, total_ids[total], count, speeds)


def _add_coverage(source: sqlite3.Connection, store: sqlite3.Connection, clock_ids: Dict[int, int]) -> None:
    for clock, since, camera, line, until in source.execute("SELECT * FROM coverage"):
        tables.add_coverage(store, clock_ids[clock], since, camera, line, until)


def _add_losses(source: sqlite3.Connection, store: sqlite3.Connection) -> None:
    for output, count in source.execute("SELECT * FROM losses"):
        store.execute("INSERT OR IGNORE INTO losses VALUES (?, 0)", (output,))
        store.execute("UPDATE losses SET count = count + ? WHERE output = ?", (count, output))
