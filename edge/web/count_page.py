"""The counts that the page shows. Days and hours are worked out here, since the browser may be in another time zone."""

import time
from datetime import date, datetime, timedelta
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Tuple

from bottle import HTTPResponse

from edge.config.options import CameraConfig
from edge.store.counts import FigureCounts, LineCounts, RouteCounts, StoredCounts
from edge.store.intervals import DAY, HOUR, Interval, interval_at, local_time, time_zone_at
from edge.store.watched_time import unsaved_coverage
from edge.web.parameters import Parameters, bad_request
from edge.web.responses import json_response
from edge.web.store_reads import open_store, store_turn
from edge.web.view import DaemonView

_DAYS_IN_CHART = 30
_VALUE_NAMES = {"lines": ("in", "out"), "routes": ("count", "median_kmh", "p85_kmh")}

_JsonObject = Dict[str, Any]


class _CountedPeriod(NamedTuple):
    since: int
    until: int
    every: Optional[int]  # the seconds in an interval, or None for a single one


class _CountedFigure(NamedTuple):
    kind: str  # lines or routes
    camera: str
    name: str


class _PeriodCounts(NamedTuple):
    intervals: List[Interval]
    figures: Dict[_CountedFigure, List[FigureCounts]]  # an item for each interval


def today(view: DaemonView) -> HTTPResponse:
    """Returns the sums since midnight of each line and route that is configured, for the live pictures."""
    midnight, next_midnight = interval_at(time.time(), DAY)
    (counts,) = _read(view, [_CountedPeriod(midnight, next_midnight, None)])
    answer: Dict[str, List[_JsonObject]] = {"lines": [], "routes": []}
    for figure, (counted,) in counts.figures.items():
        if _is_configured(view, figure):
            names = ("in", "out") if figure.kind == "lines" else ("count",)
            sums = {name: sum(row[index] for row in counted.by_label.values()) for index, name in enumerate(names)}
            answer[figure.kind].append(
                {"camera": figure.camera, "name": figure.name, "coverage": counted.coverage, **sums}
            )
    return json_response(answer)


def summary(view: DaemonView) -> HTTPResponse:
    """Returns today and the last hour of each line and route by label, and what is in each zone now."""
    now = time.time()
    midnight, next_midnight = interval_at(now, DAY)
    next_minute = int(now // 60 + 1) * 60
    periods = [_CountedPeriod(midnight, next_midnight, None), _CountedPeriod(next_minute - HOUR, next_minute, None)]
    of_day, of_hour = _read(view, periods)
    figures = []
    for figure in sorted({*of_day.figures, *of_hour.figures}):
        # Just after midnight, a line that was removed may be in one period only.
        unwatched = [FigureCounts(figure.camera, figure.name, by_label={}, coverage=0, clock_synced=True)]
        counts = of_day.figures.get(figure, unwatched) + of_hour.figures.get(figure, unwatched)
        figures.append(_describe(view, figure, counts))
    return json_response({"figures": figures, "zones": _zones(view)})


def chart(view: DaemonView) -> HTTPResponse:
    """Returns the hours of a day, or the days up to it."""
    parameters = Parameters(["by", "day"])
    now = time.time()
    by_hour = parameters.choice("by", ["hour", "day"]) == "hour"
    moment = parameters.moment("day", now)
    if moment is not None and moment < (_DAYS_IN_CHART + 1) * DAY:
        raise bad_request("day: the chart would begin before 1970; choose a later day")
    last_day = date.fromtimestamp(now if moment is None else moment)
    first_day = last_day if by_hour else last_day - timedelta(days=_DAYS_IN_CHART - 1)
    since, _ = _interval_of(first_day)
    _, until = _interval_of(last_day)
    (counts,) = _read(view, [_CountedPeriod(since, until, HOUR if by_hour else DAY)])
    intervals = [
        {"start": local_time(start), "end": local_time(end), "future": start > now, "current": start <= now < end}
        for start, end in counts.intervals
    ]
    return json_response(
        {
            "now": local_time(now),
            "zone": time_zone_at(now),
            "day": str(last_day),
            "intervals": intervals,
            "figures": [_describe(view, figure, its_counts) for figure, its_counts in counts.figures.items()],
        }
    )


def _interval_of(day: date) -> Interval:
    noon = datetime(day.year, day.month, day.day, 12)  # in some zones, a change of the clocks skips midnight
    return interval_at(noon.timestamp(), DAY)


def _read(view: DaemonView, periods: Sequence[_CountedPeriod]) -> List[_PeriodCounts]:
    """Returns for each period the lines and routes that are configured, or have counted something in it."""
    readers: List[Dict[str, StoredCounts]] = [
        {"lines": LineCounts(*period), "routes": RouteCounts(*period)} for period in periods
    ]
    with store_turn():
        unsaved = unsaved_coverage(view.status, time.time())
        with open_store(view) as db:
            for by_kind in readers:
                for stored in by_kind.values():
                    stored.read(db)
        results = []
        for by_kind in readers:
            figures: Dict[_CountedFigure, List[FigureCounts]] = {}
            for kind, stored in by_kind.items():
                counted = list(stored.by_interval(view.config.cameras, unsaved.spans, unsaved.known_to))
                figures.update(_by_figure(view, kind, counted))
            results.append(_PeriodCounts([interval for interval, _ in counted], figures))
        return results


def _by_figure(
    view: DaemonView, kind: str, by_interval: Sequence[Tuple[Interval, List[FigureCounts]]]
) -> Dict[_CountedFigure, List[FigureCounts]]:
    figures: Dict[_CountedFigure, List[FigureCounts]] = {}
    for _, all_counts in by_interval:
        for counts in all_counts:
            figures.setdefault(_CountedFigure(kind, counts.camera, counts.name), []).append(counts)
    return {
        figure: its_counts
        for figure, its_counts in figures.items()
        if _is_configured(view, figure) or any(counts.by_label for counts in its_counts)
    }


def _is_configured(view: DaemonView, figure: _CountedFigure) -> bool:
    camera = view.config.cameras.get(figure.camera) or CameraConfig()
    if figure.kind == "lines":
        return figure.name in camera.lines
    return figure.name in camera.routes


def _describe(view: DaemonView, figure: _CountedFigure, its_counts: Sequence[FigureCounts]) -> _JsonObject:
    intervals = []
    for counts in its_counts:
        labels = [
            {"label": label, **dict(zip(_VALUE_NAMES[figure.kind], values))}
            for label, values in sorted(counts.by_label.items())
        ]
        intervals.append({"labels": labels, "coverage": counts.coverage, "clock_synced": counts.clock_synced})
    return {**figure._asdict(), "removed": not _is_configured(view, figure), "intervals": intervals}


def _zones(view: DaemonView) -> List[_JsonObject]:
    """Returns each zone's objects by label, or None for those while the camera is not being watched."""
    zones = []
    for camera_name, camera in view.config.cameras.items():
        for name in camera.zones:
            by_label = view.objects_in_zone(camera_name, name)
            labels = None
            if by_label is not None:
                labels = [{"label": label, "count": count} for label, count in sorted(by_label.items())]
            zones.append({"camera": camera_name, "name": name, "labels": labels})
    return zones
