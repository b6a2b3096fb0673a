"""Reads stored events, beside a daemon that may be writing, trimming or replacing the store."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Dict, Iterator, List, Optional

from edge.core.events import split_event_id
from edge.store import file, schema
from edge.store.event_filter import EventFilter
from edge.store.event_rows import EventRow, fields_of, first_row, read_rows

log = logging.getLogger(__name__)

_BATCH = 200  # rows that are read at a time


class EventReader:
    """Goes through the events of the store in a state folder, in the order in which they were stored.

    The store is open only while a batch is read, since SQLite cannot empty its write-ahead log beside a slow reader.
    """

    def __init__(self, state: Path, wanted: EventFilter) -> None:
        self._state = state
        self._wanted = wanted
        self._last_row: Optional[EventRow] = None
        # Both hold, by run, the highest serial number in the id of an event that was handed out.
        self._handed_out: Dict[str, int] = {}
        self._handed_out_before_rewind: Dict[str, int] = {}

    def read_new(self) -> Iterator[bytes]:
        """Yields the wanted records that no earlier call has yielded, exactly as stored. Raises EdgeError."""
        while True:
            rows = self._next_batch()
            for row in rows:
                self._last_row = row
                fields = fields_of(row)
                if fields and self._wanted.matches(fields) and self._note_if_new(fields["id"]):
                    yield row.record
            if len(rows) < _BATCH:
                return

    def _next_batch(self) -> List[EventRow]:
        path = file.store_path(self._state)
        try:
            with closing(file.open_to_read(path)) as db:
                return self._read_batch(db)
        except file.SQLITE_ERRORS as error:
            if not file.is_damage(error) and _is_missing(path):
                return []
            raise file.explain_failed_read(path, error) from None

    def _read_batch(self, db: sqlite3.Connection) -> List[EventRow]:
        if schema.format_of(db) == 0:  # the daemon is only just making the store
            return []
        db.execute("BEGIN")  # so that all queries see the same state
        last = self._last_row
        if last is None:
            return read_rows(db, _BATCH)
        if first_row(db, lowest=last.number) == last:
            return read_rows(db, _BATCH, lowest=last.number + 1)

        # The cap has dropped the last row that was read, or this is another store, whose numbers mean other events.
        rows = read_rows(db, _BATCH)
        if rows and rows[0].number > last.number + 1:
            log.warning("the store dropped %d events before they were read", rows[0].number - last.number - 1)
        self._last_row = None
        self._handed_out_before_rewind = dict(self._handed_out)
        return rows

    def _note_if_new(self, event_id: str) -> bool:
        """Returns False for an event that was handed out before, as those in a restored copy of the store were."""
        run, serial = split_event_id(event_id)
        if serial <= self._handed_out_before_rewind.get(run, -1):
            return False
        self._handed_out[run] = max(serial, self._handed_out.get(run, 0))
        return True


def _is_missing(path: Path) -> bool:
    """Tells a store that is not there from one that this user may not look at."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, (FileNotFoundError, NotADirectoryError))
    return False
