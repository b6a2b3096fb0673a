"""The rows of `edge counts`: what lines and routes have in common, and those of lines."""

import abc
import collections
import heapq
import sqlite3
from bisect import bisect_right
from contextlib import closing
from operator import itemgetter
from pathlib import Path
from typing import (
    Any,
    Counter,
    DefaultDict,
    Dict,
    Generator,
    Iterable,
    Iterator,
    List,
    Mapping,
    NamedTuple,
    Optional,
    Sequence,
    Set,
    Tuple,
    cast,
)

from edge.config.options import CameraConfig
from edge.core.errors import EdgeError, UserError
from edge.store.coverage import ROUTE_PREFIX, watched_with
from edge.store.file import is_damage, open_to_read
from edge.store.intervals import interval_at, intervals, local_time
from edge.store.schema import COUNT_TABLES, format_of

COLUMNS = ("start", "end", "camera", "line", "label", "in", "out", "coverage", "clock_synced")

CountRow = Dict[str, Any]  # by column
_Place = Tuple[str, str]  # a camera, and one of its lines or routes
_RowKey = Tuple[_Place, Optional[str]]  # with a label
_Minute = Tuple[int, int, int, int, str]  # its time, clock, total, count and speeds


class WatchedSpan(NamedTuple):
    camera: str
    line: str  # or a route, as coverage.py names it
    since: int
    until: int
    synced: bool


class _Total(NamedTuple):
    """What one row of a table of totals counts."""

    row_key: _RowKey
    direction: str  # empty for a route


class IntervalTally(NamedTuple):
    """What one total has counted in an interval."""

    direction: str
    objects: int
    speeds: str  # as they are stored; empty for a line


class _SpanUnion:
    """Joins spans. Stored and unsaved ones overlap, and so do those of boots that began on the same wrong date."""

    def __init__(self, spans: Iterable[WatchedSpan]) -> None:
        self._starts: List[int] = []
        self._ends: List[int] = []
        for span in sorted(spans, key=lambda span: span.since):
            if self._ends and span.since <= self._ends[-1]:
                self._ends[-1] = max(span.until, self._ends[-1])
            else:
                self._starts.append(span.since)
                self._ends.append(span.until)

    def seconds_in(self, start: int, end: int) -> int:
        touching = range(bisect_right(self._ends, start), bisect_right(self._starts, end))
        return sum(min(end, self._ends[index]) - max(start, self._starts[index]) for index in touching)


class StoredCounts(abc.ABC):
    """The counts and the coverage of a period, which is widened to whole intervals of `every` seconds.

    Call `read` or `read_file` once, and then `rows`. All is read at once, since SQLite cannot empty its write-ahead log
    while a slow reader has the store open.
    """

    columns: Sequence[str]
    what_is_counted: str  # for messages, in the plural
    _table: str  # that has the minutes
    _first_format: int  # of the stores that have that table
    _totals_columns: str  # that give the id, camera, line or route, label and direction
    _speeds_column: str

    def __init__(self, since: float, until: float, every: int) -> None:
        self.unsynced_within = 0  # objects that were timed by a clock that was not synchronised
        self.unsynced_outside = 0
        self._since, _ = interval_at(since, every)
        _, self._until = interval_at(until - 1e-3, every)  # the end itself is not part of the period
        self._every = every
        self._labels: DefaultDict[_Place, Set[str]] = collections.defaultdict(set)  # all that were ever counted
        self._totals: Dict[int, _Total] = {}  # by id
        self._spans: List[WatchedSpan] = []
        self._values: Dict[int, Dict[_RowKey, Sequence[Any]]] = {}  # by an interval's start
        self._unsynced_intervals: Set[Tuple[int, _Place]] = set()  # each by its start

    @abc.abstractmethod
    def _sum_up(self, tallies: Iterable[IntervalTally]) -> Sequence[Any]:
        """Returns a row's values between `label` and `coverage`, from its tallies. There may be none."""

    @abc.abstractmethod
    def _name_of(self, watched: str) -> Optional[str]:
        """Returns the line or route that a name in the coverage stands for, or None if it is of the other kind."""

    def read_file(self, path: Path) -> None:
        """Reads a store of any format so far, without changing it. Raises EdgeError."""
        try:
            with closing(open_to_read(path)) as db:
                db.execute("BEGIN")  # so that all queries see the same state
                self.read(db)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if is_damage(error):
                raise EdgeError(f"{path} is damaged ({error}); restart edge, which repairs it") from None
            raise UserError(f"cannot read {path}: {error}; try with sudo") from None

    def read(self, db: sqlite3.Connection) -> None:
        period = (self._since, self._until)
        query = "SELECT camera, line, since, until, clock = 0 FROM coverage WHERE until > ? AND since < ?"
        self._spans = [WatchedSpan(*row) for row in db.execute(query, period)]
        if format_of(db) < self._first_format:
            return

        query = f"SELECT {self._totals_columns} FROM {COUNT_TABLES[self._table]}"
        for total_id, camera, name, label, direction in db.execute(query):
            self._totals[total_id] = _Total(((camera, name), label), direction)
            self._labels[camera, name].add(label)
        within = "minute >= ? AND minute < ?"
        query = f"SELECT minute, clock, total, count, {self._speeds_column} FROM {self._table} WHERE {within}"
        # The key starts with the clock, so each of these reads only its own rows.
        synced = db.execute(f"{query} AND clock = 0 ORDER BY minute", period)
        unsynced = db.execute(f"{query} AND clock > 0 ORDER BY minute", period)
        # The merge closes its cursors when it ends, which must be before the store is closed.
        with closing(cast(Generator[_Minute, None, None], heapq.merge(synced, unsynced, key=itemgetter(0)))) as minutes:
            self._add_up(minutes)
        query = f"SELECT total(count) FROM {self._table} WHERE clock > 0 AND NOT ({within})"
        self.unsynced_outside = int(db.execute(query, period).fetchone()[0])

    def _add_up(self, minutes: Iterable[_Minute]) -> None:
        """Sums up one interval at a time, since a year's minutes would not fit in a board's memory."""
        start = end = 0
        counts: DefaultDict[int, int] = collections.defaultdict(int)  # by total, as is the next
        speeds: DefaultDict[int, List[str]] = collections.defaultdict(list)
        for minute, clock, total_id, count, its_speeds in minutes:
            if not start <= minute < end:
                self._keep_interval(start, counts, speeds)
                counts.clear()
                speeds.clear()
                start, end = interval_at(minute, self._every)
            counts[total_id] += count
            speeds[total_id].append(its_speeds)
            if clock:
                place, _ = self._totals[total_id].row_key
                self._unsynced_intervals.add((start, place))
                self.unsynced_within += count
        self._keep_interval(start, counts, speeds)

    def _keep_interval(self, start: int, counts: Mapping[int, int], speeds: Mapping[int, Sequence[str]]) -> None:
        tallies: DefaultDict[_RowKey, List[IntervalTally]] = collections.defaultdict(list)
        for total_id, count in counts.items():
            total = self._totals[total_id]
            tallies[total.row_key].append(IntervalTally(total.direction, count, "".join(speeds[total_id])))
        self._values[start] = {row_key: self._sum_up(its_tallies) for row_key, its_tallies in tallies.items()}

    def _spans_by_place(
        self, cameras: Mapping[str, CameraConfig], unsaved: Sequence[WatchedSpan]
    ) -> Dict[_Place, List[WatchedSpan]]:
        """Returns the spans of each line or route that is configured, or has counts or coverage in the period."""
        spans: Dict[_Place, List[WatchedSpan]] = {place: [] for values in self._values.values() for place, _ in values}
        for camera, options in cameras.items():
            for _, watched in watched_with(camera, options):
                name = self._name_of(watched)
                if name:
                    spans.setdefault((camera, name), [])
        for span in (*self._spans, *unsaved):
            name = self._name_of(span.line)
            if name:
                spans.setdefault((span.camera, name), []).append(span)
        return spans

    def rows(
        self, cameras: Mapping[str, CameraConfig], unsaved: Sequence[WatchedSpan], now: float
    ) -> Iterator[CountRow]:
        """Yields a row for each interval, each line or route, and each label that it has ever counted."""
        spans = self._spans_by_place(cameras, unsaved)
        labels: Dict[_Place, Sequence[Optional[str]]] = {place: sorted(self._labels[place]) for place in sorted(spans)}
        watched = {place: _SpanUnion(spans[place]) for place in spans}
        watched_unsynced = {place: _SpanUnion(span for span in spans[place] if not span.synced) for place in spans}
        nothing_counted = self._sum_up([])

        for start, end in intervals(self._since, self._until, self._every):
            values = self._values.get(start, {})
            elapsed_to = int(now) if start + 1 <= now < end else end
            times = local_time(start), local_time(end)
            for place, its_labels in labels.items():
                coverage = round(watched[place].seconds_in(start, elapsed_to) / (elapsed_to - start), 3)
                is_unsynced = (start, place) in self._unsynced_intervals or watched_unsynced[place].seconds_in(
                    start, end
                )
                for label in its_labels or [None]:
                    counted = values.get((place, label), nothing_counted)
                    yield dict(zip(self.columns, (*times, *place, label, *counted, coverage, not is_unsynced)))


class LineCounts(StoredCounts):
    """The crossings of each line, by direction."""

    columns = COLUMNS
    what_is_counted = "crossings"
    _table = "counts"
    _first_format = 0
    _totals_columns = "id, camera, line, label, direction"
    _speeds_column = "''"

    def _sum_up(self, tallies: Iterable[IntervalTally]) -> Tuple[int, int]:
        by_direction: Counter[str] = collections.Counter()
        for tally in tallies:
            by_direction[tally.direction] += tally.objects
        return by_direction["in"], by_direction["out"]

    def _name_of(self, watched: str) -> Optional[str]:
        return None if watched.startswith(ROUTE_PREFIX) else watched
