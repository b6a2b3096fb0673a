"""Reads the rows of stored events, for event_reader.py and event_search.py."""

import logging
import sqlite3
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from edge.store.file import parse_record

log = logging.getLogger(__name__)

_HIGHEST_NUMBER = 2**63 - 1  # that SQLite can hold


class EventRow(NamedTuple):
    number: int
    record: bytes


def read_rows(
    db: sqlite3.Connection,
    most: int,
    lowest: int = -_HIGHEST_NUMBER,
    highest: int = _HIGHEST_NUMBER,
    newest_first: bool = False,
    condition: str = "1",
    arguments: Sequence[str] = (),
) -> List[EventRow]:
    """Returns the first rows within a range of numbers that meet an SQL condition."""
    query = f"""SELECT number, CAST(record AS BLOB) FROM events WHERE number BETWEEN ? AND ? AND {condition}
        ORDER BY number {"DESC" if newest_first else "ASC"} LIMIT ?"""
    return [EventRow(*row) for row in db.execute(query, (lowest, highest, *arguments, most))]


def first_row(
    db: sqlite3.Connection, lowest: int = -_HIGHEST_NUMBER, highest: int = _HIGHEST_NUMBER, newest_first: bool = False
) -> Optional[EventRow]:
    rows = read_rows(db, 1, lowest, highest, newest_first)
    return rows[0] if rows else None


def fields_of(row: EventRow) -> Optional[Dict[str, Any]]:
    """Returns the fields of a stored event, or None with a warning if it is garbled."""
    try:
        return parse_record(row.record)
    except sqlite3.DatabaseError:
        log.warning("stored event %d is garbled, and is left out; restart edge, which repairs the store", row.number)
        return None
