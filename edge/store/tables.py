"""The statements that the daemon runs on the store."""

import sqlite3
from typing import Any, Dict, Iterable, List, Mapping, Optional, Sequence, Tuple

from edge.core.events import HEALTH_CHANGED, LINE_CROSSED, ROUTE_COMPLETED, Event
from edge.health.status_file import boot_id
from edge.store.clock import ClockSetting
from edge.store.coverage import WatchEnds
from edge.store.file import parse_record
from edge.store.outbox import WINDOW, OutgoingEvent
from edge.store.schema import FORMAT, SYNCED_CLOCK, format_of, migrate, table_names
from edge.store.speeds import encode_speed

COUNTED_TYPES = (LINE_CROSSED, ROUTE_COMPLETED)

LineTotals = Dict[Tuple[str, str, str], int]  # by camera, line and direction


def _one_value(db: sqlite3.Connection, query: str, *arguments: Any) -> Any:
    rows = db.execute(query, arguments).fetchall()
    return rows[0][0] if rows else None


def last_event_number(db: sqlite3.Connection) -> int:
    return _one_value(db, "SELECT max(number) FROM events") or 0


def _storable(fields: Mapping[str, Any], *names: str) -> List[str]:
    return [fields[name].encode(errors="replace").decode() for name in names]


def total_id(db: sqlite3.Connection, crossing: Mapping[str, Any]) -> int:
    """Returns the row of `totals` that a crossing belongs to, which it adds if there is none."""
    key = _storable(crossing, "camera", "line", "direction", "label")
    db.execute("INSERT OR IGNORE INTO totals VALUES (NULL, ?, ?, ?, ?, 0)", key)
    return _one_value(db, "SELECT id FROM totals WHERE (camera, line, direction, label) = (?, ?, ?, ?)", *key)


def route_total_id(db: sqlite3.Connection, trip: Mapping[str, Any]) -> int:
    """Returns the row of `route_totals` that a trip belongs to, which it adds if there is none."""
    key = _storable(trip, "camera", "route", "label")
    db.execute("INSERT OR IGNORE INTO route_totals VALUES (NULL, ?, ?, ?, 0)", key)
    return _one_value(db, "SELECT id FROM route_totals WHERE (camera, route, label) = (?, ?, ?)", *key)


def clock_id(db: sqlite3.Connection, boot: str, booted: float) -> int:
    """Returns the row of `clocks` for a setting that is not synchronised, which it adds if there is none."""
    db.execute("INSERT OR IGNORE INTO clocks VALUES (NULL, ?, ?)", (boot, booted))
    return _one_value(db, "SELECT id FROM clocks WHERE boot_id = ? AND booted = ?", boot, booted)


def add_to_total(db: sqlite3.Connection, total: int, count: int) -> None:
    db.execute("UPDATE totals SET count = count + ? WHERE id = ?", (count, total))


def add_to_minute(db: sqlite3.Connection, clock: int, minute: int, total: int, count: int) -> None:
    key = (clock, minute, total)
    db.execute("INSERT OR IGNORE INTO counts VALUES (?, ?, ?, 0)", key)
    db.execute("UPDATE counts SET count = count + ? WHERE clock = ? AND minute = ? AND total = ?", (count, *key))


def add_to_route_total(db: sqlite3.Connection, total: int, count: int) -> None:
    db.execute("UPDATE route_totals SET count = count + ? WHERE id = ?", (count, total))


def add_to_route_minute(db: sqlite3.Connection, clock: int, minute: int, total: int, count: int, speeds: str) -> None:
    key = (clock, minute, total)
    db.execute("INSERT OR IGNORE INTO route_counts VALUES (?, ?, ?, 0, '')", key)
    db.execute(
        "UPDATE route_counts SET count = count + ?, speeds = speeds || ? WHERE clock = ? AND minute = ? AND total = ?",
        (count, speeds, *key),
    )


def count_event(db: sqlite3.Connection, event: Event, clock: int) -> None:
    """Adds an event of one of COUNTED_TYPES to its total and its minute."""
    minute = int(event.time // 60) * 60
    if event.type == LINE_CROSSED:
        total = total_id(db, event.fields)
        add_to_total(db, total, 1)
        add_to_minute(db, clock, minute, total, 1)
    else:
        total = route_total_id(db, event.fields)
        add_to_route_total(db, total, 1)
        add_to_route_minute(db, clock, minute, total, 1, encode_speed(event.fields))


def add_coverage(db: sqlite3.Connection, clock: int, since: int, camera: str, line: str, until: int) -> None:
    """Adds a span. Of two that start in the same second, the longer one stays."""
    key = (clock, since, camera, line)
    db.execute("INSERT OR IGNORE INTO coverage VALUES (?, ?, ?, ?, ?)", (*key, until))
    db.execute(
        "UPDATE coverage SET until = max(until, ?) WHERE clock = ? AND since = ? AND camera = ? AND line = ?",
        (until, *key),
    )


class StoreTables:
    """Reads and writes an open store. The caller begins and ends transactions.

    A store of an earlier format can be read at once, and written once `migrate` has succeeded.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.is_migrated = format_of(db) == FORMAT
        self._boot_id = boot_id()
        db.execute("PRAGMA recursive_triggers = ON")  # or a row that INSERT OR REPLACE removes would still count
        db.execute("CREATE TEMP TABLE row_counts (name TEXT, count INTEGER)")
        self._start_counting_rows()

    def migrate(self) -> None:
        """Brings the store to this release's format, if it has an earlier one."""
        if not self.is_migrated:
            migrate(self.db)
            self._start_counting_rows()
            self.is_migrated = True

    def _start_counting_rows(self) -> None:
        """Keeps each table's size in memory from now on, since counting at each commit would read the whole file."""
        db = self.db
        db.execute("DELETE FROM row_counts")
        for table in table_names(db):
            db.execute(f"INSERT INTO row_counts SELECT '{table}', count(*) FROM {table}")
            for action, change in (("INSERT", "+ 1"), ("DELETE", "- 1")):
                update = f"UPDATE row_counts SET count = count {change} WHERE name = '{table}'"
                trigger = f"{table}_{action} AFTER {action} ON main.{table} BEGIN {update}; END"
                db.execute(f"CREATE TEMP TRIGGER IF NOT EXISTS {trigger}")

    def row_counts(self) -> Dict[str, int]:
        return dict(self.db.execute("SELECT name, count FROM row_counts"))

    # Events, and what each destination is owed.

    def add_event(self, event: Event, record: str, clock_setting: ClockSetting, destinations: Sequence[str]) -> int:
        """Stores an event as owed to these destinations, counts a crossing or a trip, and returns its number."""
        number = self.db.execute("INSERT INTO events (type, record) VALUES (?, ?)", (event.type, record)).lastrowid
        assert number is not None
        self.db.executemany("INSERT INTO outbox VALUES (?, ?)", [(name, number) for name in destinations])
        if event.type in COUNTED_TYPES:
            count_event(self.db, event, self._clock_id(clock_setting))
        return number

    def count_owed(self, destination: str, after: int) -> int:
        return _one_value(self.db, "SELECT count(*) FROM outbox WHERE output = ? AND event > ?", destination, after)

    def owed_counts(self) -> Dict[str, int]:
        """Returns how many events each destination is owed, without those that are owed none."""
        return dict(self.db.execute("SELECT output, count(*) FROM outbox GROUP BY output"))

    def read_owed(self, destination: str, after: int) -> List[Tuple[int, OutgoingEvent]]:
        """Returns the next events that a destination is owed, with their numbers."""
        query = """SELECT event, record FROM outbox JOIN events ON number = event
            WHERE output = ? AND event > ? ORDER BY event LIMIT ?"""
        rows = self.db.execute(query, (destination, after, WINDOW // 2)).fetchall()
        return [(number, OutgoingEvent.with_record(parse_record(record)["id"], record)) for number, record in rows]

    def remove_owed(self, destination: str, numbers: Iterable[int]) -> None:
        keys = [(destination, number) for number in numbers]
        self.db.executemany("DELETE FROM outbox WHERE output = ? AND event = ?", keys)

    def last_health_record(self) -> Optional[Dict[str, Any]]:
        query = "SELECT record FROM events WHERE type = ? ORDER BY number DESC LIMIT 1"
        record = _one_value(self.db, query, HEALTH_CHANGED)
        return parse_record(record) if record else None

    # Counts and coverage.

    def line_totals(self) -> LineTotals:
        rows = self.db.execute("SELECT camera, line, direction, sum(count) FROM totals GROUP BY 1, 2, 3")
        return {(camera, line, direction): count for camera, line, direction, count in rows}

    def trips(self) -> int:
        """Returns how often any route has been completed since the store was made."""
        if not self.is_migrated and "route_totals" not in table_names(self.db):
            return 0
        return _one_value(self.db, "SELECT sum(count) FROM route_totals") or 0

    def save_coverage(self, ends: WatchEnds) -> None:
        rows = [
            (self._clock_id(watch.clock_setting), watch.start, watch.camera, watch.line, end)
            for watch, end in ends.items()
        ]
        self.db.executemany("INSERT OR REPLACE INTO coverage VALUES (?, ?, ?, ?, ?)", rows)

    def correct_times(self, synced: ClockSetting) -> None:
        """Moves what this boot counted on a wrong clock to where it belongs."""
        wrong_clocks = self.db.execute("SELECT id, booted FROM clocks WHERE boot_id = ?", (self._boot_id,)).fetchall()
        for clock, booted in wrong_clocks:
            self._move_to_synced_clock(clock, shift=synced.booted - booted)

    def _move_to_synced_clock(self, clock: int, shift: float) -> None:
        db = self.db
        minute_shift = round(shift / 60) * 60
        counts = db.execute("SELECT minute, total, count FROM counts WHERE clock = ?", (clock,)).fetchall()
        for minute, total, count in counts:
            add_to_minute(db, SYNCED_CLOCK, minute + minute_shift, total, count)
        trips = db.execute("SELECT minute, total, count, speeds FROM route_counts WHERE clock = ?", (clock,)).fetchall()
        for minute, total, count, speeds in trips:
            add_to_route_minute(db, SYNCED_CLOCK, minute + minute_shift, total, count, speeds)
        db.execute(
            "INSERT OR REPLACE INTO coverage SELECT :synced, since + :shift, camera, line, until + :shift "
            "FROM coverage WHERE clock = :clock",
            {"synced": SYNCED_CLOCK, "shift": round(shift), "clock": clock},
        )
        db.execute("DELETE FROM counts WHERE clock = ?", (clock,))
        db.execute("DELETE FROM route_counts WHERE clock = ?", (clock,))
        db.execute("DELETE FROM coverage WHERE clock = ?", (clock,))
        db.execute("DELETE FROM clocks WHERE id = ?", (clock,))

    def _clock_id(self, clock_setting: ClockSetting) -> int:
        return SYNCED_CLOCK if clock_setting.synced else clock_id(self.db, self._boot_id, clock_setting.booted)

    # What each output has lost.

    def losses(self) -> Dict[str, int]:
        return dict(self.db.execute("SELECT output, count FROM losses"))

    def save_losses(self, counts: Mapping[str, int]) -> None:
        """Writes only the counts that have changed, which spares the card."""
        changed = counts.items() - self.losses().items()
        self.db.executemany("INSERT OR REPLACE INTO losses VALUES (?, ?)", changed)
