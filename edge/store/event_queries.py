"""Reads stored events, beside a daemon that may be writing, trimming or replacing the store."""

import logging
import sqlite3
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Collection, Dict, Iterator, List, NamedTuple, Optional

from edge.core.errors import EdgeError, UserError, suggest
from edge.core.events import EVENT_TYPES, split_event_id
from edge.store import file, schema

log = logging.getLogger(__name__)

_BATCH = 200  # rows that are read at a time


class EventFilter(NamedTuple):
    """Which events are wanted. An empty collection stands for all."""

    since: Optional[float] = None  # inclusive, in seconds since 1970
    until: Optional[float] = None  # exclusive
    cameras: Collection[str] = ()
    types: Collection[str] = ()


class _EventRow(NamedTuple):
    number: int
    record: bytes


def parse_event_type(text: str) -> str:
    """Returns the event type that a user's text means. Raises UserError."""
    name = text.strip().lower().replace("-", "_")
    if name not in EVENT_TYPES:
        raise UserError(f"{text!r} is not a type of event; {suggest(name, EVENT_TYPES)}")
    return name


class EventReader:
    """Goes through the events of the store in a state folder, in the order in which they were stored.

    The store is open only while a batch is read, since SQLite cannot empty its write-ahead log beside a slow reader.
    """

    def __init__(self, state: Path, wanted: EventFilter) -> None:
        self._state = state
        self._wanted = wanted
        self._since = None if wanted.since is None else _as_in_records(wanted.since)
        self._until = None if wanted.until is None else _as_in_records(wanted.until)
        self._last_row: Optional[_EventRow] = None
        # Both hold, by run, the highest serial number in the id of an event that was handed out.
        self._handed_out: Dict[str, int] = {}
        self._handed_out_before_rewind: Dict[str, int] = {}

    def read_new(self) -> Iterator[bytes]:
        """Yields the wanted records that no earlier call has yielded, exactly as stored. Raises EdgeError."""
        while True:
            rows = self._next_batch()
            for row in rows:
                self._last_row = row
                fields = _fields_of(row)
                if fields and self._is_wanted(fields) and self._note_if_new(fields["id"]):
                    yield row.record
            if len(rows) < _BATCH:
                return

    def _next_batch(self) -> List[_EventRow]:
        path = file.store_path(self._state)
        try:
            with closing(file.open_to_read(path)) as db:
                return self._read_batch(db)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if file.is_damage(error):
                raise EdgeError(f"{path} is damaged ({error}); restart edge, which repairs it") from None
            if _is_missing(path):
                return []
            raise UserError(f"cannot read {path}: {error}; try with sudo") from None

    def _read_batch(self, db: sqlite3.Connection) -> List[_EventRow]:
        if schema.format_of(db) == 0:  # the daemon is only just making the store
            return []
        db.execute("BEGIN")  # so that all queries see the same state
        last = self._last_row
        if last is None:
            return _rows_from(db, 0, _BATCH)
        if _rows_from(db, last.number, 1) == [last]:
            return _rows_from(db, last.number + 1, _BATCH)

        # The cap has dropped the last row that was read, or this is another store, whose numbers mean other events.
        rows = _rows_from(db, 0, _BATCH)
        if rows and rows[0].number > last.number + 1:
            log.warning("the store dropped %d events before they were read", rows[0].number - last.number - 1)
        self._last_row = None
        self._handed_out_before_rewind = dict(self._handed_out)
        return rows

    def _is_wanted(self, fields: Dict[str, Any]) -> bool:
        if self._wanted.types and fields["type"] not in self._wanted.types:
            return False
        if self._wanted.cameras and fields.get("camera") not in self._wanted.cameras:
            return False
        if self._since and fields["time"] < self._since:
            return False
        return not self._until or fields["time"] < self._until

    def _note_if_new(self, event_id: str) -> bool:
        """Returns False for an event that was handed out before, as those in a restored copy of the store were."""
        run, serial = split_event_id(event_id)
        if serial <= self._handed_out_before_rewind.get(run, -1):
            return False
        self._handed_out[run] = max(serial, self._handed_out.get(run, 0))
        return True


def _rows_from(db: sqlite3.Connection, number: int, limit: int) -> List[_EventRow]:
    query = "SELECT number, CAST(record AS BLOB) FROM events WHERE number >= ? ORDER BY number LIMIT ?"
    return [_EventRow(*row) for row in db.execute(query, (number, limit))]


def _fields_of(row: _EventRow) -> Optional[Dict[str, Any]]:
    try:
        return file.parse_record(row.record)
    except sqlite3.DatabaseError:
        log.warning("stored event %d is garbled, and is left out; restart edge, which repairs the store", row.number)
        return None


def _as_in_records(moment: float) -> str:
    """Returns a time in the form that records have it, which sorts as the times do."""
    return datetime.fromtimestamp(moment, timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _is_missing(path: Path) -> bool:
    """Tells a store that is not there from one that this user may not look at."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, (FileNotFoundError, NotADirectoryError))
    return False
