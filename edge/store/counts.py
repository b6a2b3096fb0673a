"""The rows of `edge counts`: `LineCounts` for lines, `RouteCounts` for routes, and what the two have in common."""

import abc
import collections
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import (
    Any,
    DefaultDict,
    Dict,
    Iterable,
    Iterator,
    List,
    Mapping,
    NamedTuple,
    Optional,
    Sequence,
    Set,
    Tuple,
)

from edge.config.options import CameraConfig
from edge.store.coverage import ROUTE_PREFIX, watched_with
from edge.store.file import SQLITE_ERRORS, explain_failed_read, open_to_read
from edge.store.intervals import Interval, interval_at, intervals, local_time
from edge.store.schema import COUNT_TABLES, format_of
from edge.store.speeds import decode_speeds, percentile_kmh
from edge.store.watched_time import SpanUnion, WatchedSpan

CountRow = Dict[str, Any]  # by column
_Place = Tuple[str, str]  # a camera, and one of its lines or routes
_RowKey = Tuple[_Place, str]  # with a label

# The key of a table of minutes starts with the clock. So a query that names the clocks reads only its own period,
# also on a unit whose clock was never synchronised. This one hops from each clock to the next.
_CLOCKS_IN_PERIOD = """
    WITH RECURSIVE used(id) AS (
        SELECT min(clock) FROM {table}
        UNION ALL SELECT (SELECT min(clock) FROM {table} WHERE clock > id) FROM used WHERE id IS NOT NULL
    )
    SELECT id,
        (SELECT min(minute) FROM {table} WHERE clock = id AND minute >= :since AND minute < :until),
        (SELECT max(minute) FROM {table} WHERE clock = id AND minute >= :since AND minute < :until)
    FROM used WHERE typeof(id) = 'integer'"""


class _Total(NamedTuple):
    """What one row of a table of totals counts."""

    row_key: _RowKey
    direction: str  # empty for a route


class _IntervalTally(NamedTuple):
    """What one total has counted in an interval."""

    direction: str
    objects: int
    speeds: str  # as they are stored; empty for a line


class FigureCounts(NamedTuple):
    """What one line or route has counted in one interval."""

    camera: str
    name: str
    by_label: Mapping[str, Sequence[Any]]  # a row's values, for the labels that were counted in the interval
    coverage: float
    clock_synced: bool


class StoredCounts(abc.ABC):
    """The counts and the coverage of a period, which is widened to whole intervals of `every` seconds.

    If `every` is None, the period is a single interval, and has to start and end on a whole minute.

    Call `read` or `read_file` once, and then `rows`. All is read at once, since SQLite cannot empty its write-ahead log
    while a slow reader has the store open.
    """

    columns: Sequence[str]
    what_is_counted: str  # for messages, in the plural
    _table: str  # that has the minutes
    _first_format: int  # of the stores that have that table
    _totals_columns: str  # that give the id, camera, line or route, label and direction
    _speeds_columns: str  # that give the joined speeds of a group of minutes, and their length

    def __init__(self, since: float, until: float, every: Optional[int]) -> None:
        self.unsynced_within = 0  # objects that were timed by a clock that was not synchronised
        self.unsynced_outside = 0  # only `read_file` finds these
        if every is None:
            self._since, self._until = int(since), int(until)
        else:
            self._since, _ = interval_at(since, every)
            _, self._until = interval_at(until - 1e-3, every)  # the end itself is not part of the period
        self._every = every
        self._labels: DefaultDict[_Place, Set[str]] = collections.defaultdict(set)  # all that were ever counted
        self._totals: Dict[int, _Total] = {}  # by id
        self._spans: List[WatchedSpan] = []
        self._values: Dict[int, Dict[_Place, Dict[str, Sequence[Any]]]] = {}  # by start, place and label
        self._unsynced_intervals: Set[Tuple[int, _Place]] = set()  # each by its start

    @abc.abstractmethod
    def _sum_up(self, tallies: Iterable[_IntervalTally]) -> Sequence[Any]:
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
                self._count_unsynced_outside(db)
        except SQLITE_ERRORS as error:
            raise explain_failed_read(path, error) from None

    def read(self, db: sqlite3.Connection) -> None:
        self.read_figures(db)
        self.read_minutes(db)

    def read_figures(self, db: sqlite3.Connection) -> None:
        """Does the quick half of `read`: which lines or routes there are, their labels, and their coverage."""
        query = "SELECT camera, line, since, until, clock = 0 FROM coverage WHERE until > ? AND since < ?"
        self._spans = [WatchedSpan(*row) for row in db.execute(query, (self._since, self._until))]
        if format_of(db) < self._first_format:
            return
        query = f"SELECT {self._totals_columns} FROM {COUNT_TABLES[self._table]}"
        for total_id, camera, name, label, direction in db.execute(query):
            self._totals[total_id] = _Total(((camera, name), label), direction)
            self._labels[camera, name].add(label)

    def read_minutes(self, db: sqlite3.Connection) -> None:
        """Does the other half of `read`. SQLite adds the minutes up, so other threads can run meanwhile."""
        if format_of(db) < self._first_format:
            return
        period = {"since": self._since, "until": self._until}
        all_clocks = db.execute(_CLOCKS_IN_PERIOD.format(table=self._table), period)
        used = [(clock, first, last) for clock, first, last in all_clocks if first is not None]
        if not used:
            return
        clocks, first_minutes, last_minutes = zip(*used)
        query = f"""
            SELECT total, sum(count), sum(count * (clock > 0)), {self._speeds_columns} FROM {self._table}
            WHERE clock IN ({", ".join(map(str, clocks))}) AND minute >= ? AND minute < ? GROUP BY total"""
        # One interval at a time, since a year's minutes would not fit in a board's memory.
        for start, end in self._intervals(min(first_minutes), max(last_minutes) + 1):
            self._keep_interval(start, db.execute(query, (start, end)).fetchall())

    def _keep_interval(self, start: int, sums: Iterable[Tuple[int, int, int, str, int]]) -> None:
        tallies: DefaultDict[_RowKey, List[_IntervalTally]] = collections.defaultdict(list)
        for total_id, count, unsynced_count, speeds, speeds_length in sums:
            total = self._totals.get(total_id)
            if total is None or len(speeds) != speeds_length:  # SQLite may end a joined text at a zero byte
                raise sqlite3.DatabaseError(f"a row of {self._table} is garbled")
            tallies[total.row_key].append(_IntervalTally(total.direction, count, speeds))
            if unsynced_count:
                place, _ = total.row_key
                self._unsynced_intervals.add((start, place))
                self.unsynced_within += unsynced_count
        for (place, label), its_tallies in tallies.items():
            self._values.setdefault(start, {}).setdefault(place, {})[label] = self._sum_up(its_tallies)

    def _count_unsynced_outside(self, db: sqlite3.Connection) -> None:
        if format_of(db) >= self._first_format:
            query = f"SELECT total(count) FROM {self._table} WHERE clock > 0 AND NOT (minute >= ? AND minute < ?)"
            self.unsynced_outside = int(db.execute(query, (self._since, self._until)).fetchone()[0])

    def _intervals(self, since: int, until: int) -> Iterable[Interval]:
        """Returns the intervals that cover a part of the period."""
        if self._every is None:
            return [(self._since, self._until)]
        return intervals(since, until, self._every)

    def _spans_by_place(
        self, cameras: Mapping[str, CameraConfig], unsaved: Sequence[WatchedSpan]
    ) -> Dict[_Place, List[WatchedSpan]]:
        """Returns the spans of each line or route that is configured, or has counts or coverage in the period."""
        spans: Dict[_Place, List[WatchedSpan]] = {place: [] for values in self._values.values() for place in values}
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

    def interval_count(self) -> int:
        """Returns about how many intervals the period has, without going through them."""
        return round((self._until - self._since) / self._every) if self._every else 1

    def rows_per_interval(self, cameras: Mapping[str, CameraConfig], unsaved: Sequence[WatchedSpan]) -> int:
        """Before `read_minutes`, this misses any line or route that is neither configured nor covered."""
        return sum(len(self._labels[place]) or 1 for place in self._spans_by_place(cameras, unsaved))

    def by_interval(
        self, cameras: Mapping[str, CameraConfig], unsaved: Sequence[WatchedSpan], now: float
    ) -> Iterator[Tuple[Interval, List[FigureCounts]]]:
        """Yields each interval, with the same lines or routes in the same order."""
        spans = self._spans_by_place(cameras, unsaved)
        watched = {place: SpanUnion(spans[place]) for place in sorted(spans)}
        watched_unsynced = {place: SpanUnion(span for span in spans[place] if not span.synced) for place in spans}

        for start, end in self._intervals(self._since, self._until):
            values = self._values.get(start, {})
            elapsed_to = int(now) if start + 1 <= now < end else end
            figures = []
            for place, its_spans in watched.items():
                camera, name = place
                coverage = _coverage(its_spans.seconds_in(start, elapsed_to), elapsed_to - start)
                has_unsynced_counts = (start, place) in self._unsynced_intervals
                is_synced = not has_unsynced_counts and not watched_unsynced[place].seconds_in(start, end)
                figures.append(FigureCounts(camera, name, values.get(place, {}), coverage, is_synced))
            yield (start, end), figures

    def rows(
        self, cameras: Mapping[str, CameraConfig], unsaved: Sequence[WatchedSpan], now: float
    ) -> Iterator[CountRow]:
        """Yields a row for each interval, each line or route, and each label that it has ever counted."""
        labels: Dict[_Place, Sequence[Optional[str]]] = {place: sorted(self._labels[place]) for place in self._labels}
        nothing_counted = self._sum_up([])
        for (start, end), figures in self.by_interval(cameras, unsaved, now):
            times = local_time(start), local_time(end)
            for camera, name, by_label, coverage, is_synced in figures:
                for label in labels.get((camera, name)) or [None]:
                    counted = nothing_counted if label is None else by_label.get(label, nothing_counted)
                    yield dict(zip(self.columns, (*times, camera, name, label, *counted, coverage, is_synced)))


def _coverage(watched_seconds: int, seconds: int) -> float:
    """Returns the share to three decimals. It is never rounded to 0 or 1, which mean nothing and everything."""
    if not watched_seconds:
        return 0.0
    if watched_seconds == seconds:
        return 1.0
    return min(max(round(watched_seconds / seconds, 3), 0.001), 0.999)


class LineCounts(StoredCounts):
    """The crossings of each line, by direction."""

    columns = ("start", "end", "camera", "line", "label", "in", "out", "coverage", "clock_synced")
    what_is_counted = "crossings"
    _table = "counts"
    _first_format = 0
    _totals_columns = "id, camera, line, label, direction"
    _speeds_columns = "'', 0"

    def _sum_up(self, tallies: Iterable[_IntervalTally]) -> Tuple[int, int]:
        by_direction: DefaultDict[str, int] = collections.defaultdict(int)
        for tally in tallies:
            by_direction[tally.direction] += tally.objects
        return by_direction["in"], by_direction["out"]

    def _name_of(self, watched: str) -> Optional[str]:
        return None if watched.startswith(ROUTE_PREFIX) else watched


class RouteCounts(StoredCounts):
    """The trips on each route, and the percentiles of their speeds."""

    columns = ("start", "end", "camera", "route", "label", "count", "median_kmh", "p85_kmh", "coverage", "clock_synced")
    what_is_counted = "completed routes"
    _table = "route_counts"
    _first_format = 3
    _totals_columns = "id, camera, route, label, ''"
    _speeds_columns = "ifnull(group_concat(speeds, ''), ''), total(length(CAST(speeds AS BLOB)))"

    def _sum_up(self, tallies: Iterable[_IntervalTally]) -> Tuple[int, Optional[float], Optional[float]]:
        trips = 0
        speeds: List[int] = []
        for tally in tallies:
            trips += tally.objects
            speeds += decode_speeds(tally.speeds)
        speeds.sort()
        return trips, percentile_kmh(speeds, 50), percentile_kmh(speeds, 85)

    def _name_of(self, watched: str) -> Optional[str]:
        return watched[len(ROUTE_PREFIX) :] if watched.startswith(ROUTE_PREFIX) else None
