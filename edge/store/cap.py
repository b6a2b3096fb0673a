"""Keeps the store under its size."""

import collections
import sqlite3
from typing import Counter, NamedTuple, Optional

from edge.store.intervals import DAY
from edge.store.schema import COUNT_TABLES

RAISE_CAP = "raise outputs.store.max_size"  # the remedy for what it drops


class DroppedRows(NamedTuple):
    last_event: int  # the number of the last event that was dropped, or 0
    owed: Counter[str]  # by destination, how many of the dropped events it had not had
    counted: int  # the crossings and trips in the counts that were dropped


def trim(db: sqlite3.Connection, max_size: float) -> DroppedRows:
    """Drops the oldest events, a tenth at a time, until the store fits.

    The oldest counts are dropped instead, a day at a time, while the events take under a quarter of `max_size`.
    """
    last_dropped = 0
    counted = 0
    owed: Counter[str] = collections.Counter()
    while _used_bytes(db) > max_size:
        query = "SELECT min(number), max(number), total(length(record)) FROM events"
        first, last, record_bytes = db.execute(query).fetchone()
        oldest_count_at = _oldest_count_time(db) if record_bytes < max_size / 4 else None
        if oldest_count_at is not None:
            counted += _drop_counts_before(db, oldest_count_at // 60 * 60 + DAY)
        elif first != last:  # the newest event stays, so that its number is not given again
            last_dropped = first + (last - first) // 10
            owed += _drop_events_to(db, last_dropped)
        else:
            break
    return DroppedRows(last_dropped, owed, counted)


def _used_bytes(db: sqlite3.Connection) -> int:
    (pages,) = db.execute("PRAGMA page_count").fetchone()
    (free_pages,) = db.execute("PRAGMA freelist_count").fetchone()
    (page_size,) = db.execute("PRAGMA page_size").fetchone()
    return (pages - free_pages) * page_size


def _oldest_count_time(db: sqlite3.Connection) -> Optional[int]:
    minutes = " UNION ALL ".join(f"SELECT minute AS at FROM {table}" for table in COUNT_TABLES)
    return db.execute(f"SELECT min(at) FROM ({minutes} UNION ALL SELECT since FROM coverage)").fetchone()[0]


def _drop_events_to(db: sqlite3.Connection, last: int) -> Counter[str]:
    """Drops the events up to this number, and returns how many of them each destination was owed."""
    owed = dict(db.execute("SELECT output, count(*) FROM outbox WHERE event <= ? GROUP BY 1", (last,)))
    db.execute("DELETE FROM outbox WHERE event <= ?", (last,))
    db.execute("DELETE FROM events WHERE number <= ?", (last,))
    return collections.Counter(owed)


def _drop_counts_before(db: sqlite3.Connection, moment: int) -> int:
    """Drops old counts and returns their sum. Their coverage goes too, or the time would pass for a quiet one."""
    counted = 0
    for table in COUNT_TABLES:
        counted += db.execute(f"SELECT total(count) FROM {table} WHERE minute < ?", (moment,)).fetchone()[0]
        db.execute(f"DELETE FROM {table} WHERE minute < ?", (moment,))
    db.execute("DELETE FROM coverage WHERE until <= ?", (moment,))
    db.execute("UPDATE OR REPLACE coverage SET since = ? WHERE since < ?", (moment, moment))
    return int(counted)
