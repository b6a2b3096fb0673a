"""Finds a page of stored events, in short steps.

Events have no index, which would take room from them and add writes to the card. Instead, SQLite goes through the
records as text and passes on those that may match. It does so without Python's global lock, so detection goes on.
"""

import json
import re
import sqlite3
import zlib
from typing import Any, Collection, Dict, List, NamedTuple, Optional, Tuple

from edge.core.errors import UserError
from edge.core.events import PLUGIN
from edge.store.event_filter import EventFilter
from edge.store.event_rows import EventRow, fields_of, first_row, read_rows

_ROWS_IN_A_STEP = 20_000  # about 7 MB
_FEWEST_CANDIDATES = 50  # that a step asks for, so that candidates which do not match take few steps
# A record's time has 24 characters, and is followed by `clock_synced`. Only a plug-in's data can imitate that.
_TIME_IN_RECORD = """substr(record, instr(record, '","clock_synced":') - 24, 24)"""


class Bookmark(NamedTuple):
    """An event in the store, after which a search can go on. The checksum tells it from one in another store."""

    number: int
    checksum: int


START = Bookmark(0, 0)  # lies before the first event of any store


class StoreReplacedError(UserError):
    """A bookmark is not from this store, so there is no telling where to go on."""


class EventSearch:
    """Collects up to `limit` wanted events, in the order of storing or its reverse. Call `step` until `is_done`.

    An event keeps its number, and new ones get higher numbers. So a search that goes on after the `bookmark` of
    another one skips none and repeats none, whatever has been stored meanwhile.
    """

    def __init__(self, wanted: EventFilter, limit: int, newest_first: bool, after: Bookmark = START) -> None:
        self.found: List[Dict[str, Any]] = []
        self.bookmark = after  # the last event that was looked at
        self.newest: Optional[Bookmark] = None  # of the store, when the search began
        self.is_at_end = False
        self.dropped = 0  # events that the cap deleted before a search from old to new came to them
        self._wanted = wanted
        self._limit = limit
        self._newest_first = newest_first
        self._condition, self._arguments = _narrowing_condition(wanted)

    @property
    def is_done(self) -> bool:
        return self.is_at_end or len(self.found) >= self._limit

    def step(self, db: sqlite3.Connection) -> None:
        """Looks at the next events. `db` must be in a transaction. Raises StoreReplacedError."""
        if self.newest is None:
            newest_row = first_row(db, newest_first=True)
            self.newest = _bookmark_of(newest_row) if newest_row else START
        self._check_bookmark(db)
        first = self._next_row(db)
        if first:
            self._search_from(db, first.number)
        self.is_at_end = self._next_row(db) is None

    def _check_bookmark(self, db: sqlite3.Connection) -> None:
        if self.bookmark == START:
            return
        number = self.bookmark.number
        row = first_row(db, lowest=number)
        # The cap never drops the newest event, so there is a row with this number or a higher one.
        if row is None or (row.number == number and _bookmark_of(row) != self.bookmark):
            raise StoreReplacedError("the store has been deleted or replaced since; start again from the first page")
        if row.number > number and not self._newest_first:
            self.dropped += row.number - number - 1

    def _next_row(self, db: sqlite3.Connection) -> Optional[EventRow]:
        """Returns the first event that has not been looked at."""
        if self.bookmark == START:
            return first_row(db, newest_first=self._newest_first)
        if self._newest_first:
            return first_row(db, highest=self.bookmark.number - 1, newest_first=True)
        return first_row(db, lowest=self.bookmark.number + 1)

    def _search_from(self, db: sqlite3.Connection, number: int) -> None:
        if self._newest_first:
            lowest, highest = number - _ROWS_IN_A_STEP, number
        else:
            lowest, highest = number, number + _ROWS_IN_A_STEP
        most = max(self._limit - len(self.found), _FEWEST_CANDIDATES)
        candidates = read_rows(db, most, lowest, highest, self._newest_first, self._condition, self._arguments)
        for row in candidates:
            self.bookmark = _bookmark_of(row)
            fields = fields_of(row)
            if fields and self._wanted.matches(fields):
                self.found.append(fields)
            if len(self.found) == self._limit:
                return
        if len(candidates) < most:  # the rest of this range holds no candidate
            last = first_row(db, lowest, highest, not self._newest_first)
            assert last is not None
            self.bookmark = _bookmark_of(last)


def _bookmark_of(row: EventRow) -> Bookmark:
    return Bookmark(row.number, zlib.crc32(row.record))


def _narrowing_condition(wanted: EventFilter) -> Tuple[str, List[str]]:
    """Returns an SQL condition that every wanted event meets, and few others, with its arguments.

    Others may meet it because a field's name also occurs inside attributes and a plug-in's data.
    """
    conditions = ["1"]
    arguments: List[str] = []
    if wanted.types:
        conditions.append(_any_of("type = ?", wanted.types))
        arguments += wanted.types
    event_ids = [wanted.event_id] if wanted.event_id else []
    for field, values in (("id", event_ids), ("label", wanted.labels), ("camera", wanted.cameras)):
        if values:
            conditions.append(_any_of("record GLOB ?", values))
            arguments += [_field_pattern(field, value) for value in values]
    if wanted.since or wanted.until:  # last, since it costs most
        conditions.append(f"({_TIME_IN_RECORD} BETWEEN ? AND ? OR type = '{PLUGIN}')")
        arguments += [wanted.since or "0000", wanted.until or "9999"]
    return " AND ".join(conditions), arguments


def _any_of(condition: str, values: Collection[str]) -> str:
    return "(" + " OR ".join([condition] * len(values)) + ")"


def _field_pattern(field: str, value: str) -> str:
    """Returns a GLOB pattern for the records that hold a field with this value."""
    literal = re.sub(r"[*?\[]", r"[\g<0>]", json.dumps(value))
    # The name's opening quote is left out. GLOB stops at each occurrence of the first character, and quotes abound.
    return f'*{field}":{literal}*'
