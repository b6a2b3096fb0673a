"""/counts, which gives what `edge counts` prints."""

import io
import time
from datetime import date
from typing import Iterable, Iterator

from bottle import HTTPResponse

from edge.store.count_formats import write_counts
from edge.store.counts import CountRow, LineCounts, RouteCounts
from edge.store.intervals import DEFAULT_EVERY, DEFAULT_SINCE, parse_every, parse_moment
from edge.store.watched_time import unsaved_coverage
from edge.web.parameters import Parameters, bad_request
from edge.web.responses import bytes_response
from edge.web.store_reads import open_store, store_turn
from edge.web.view import DaemonView

MOST_ROWS = 10_000
_ROWS_BETWEEN_PAUSES = 50


def counts(view: DaemonView) -> HTTPResponse:
    parameters = Parameters(["routes", "every", "since", "until", "format"])
    now = time.time()
    of_routes = parameters.flag("routes")
    as_json = parameters.choice("format", ["json", "csv"]) == "json"
    every = parameters.parsed("every", parse_every, default=parse_every(DEFAULT_EVERY))
    since = parameters.moment("since", now)
    until = parameters.moment("until", now)
    start = parse_moment(DEFAULT_SINCE, now) if since is None else since
    end = now if until is None else until
    if start >= end:
        raise bad_request(f"since is not before {'now' if until is None else 'until'}; give an earlier time")

    stored = RouteCounts(start, end, every) if of_routes else LineCounts(start, end, every)
    _check_size(stored.interval_count(), rows_per_interval=1)
    body = io.BytesIO()
    with store_turn():
        cameras = view.config.cameras
        unsaved = unsaved_coverage(view.status, time.time())
        with open_store(view) as db:
            stored.read_figures(db)
            _check_size(stored.interval_count(), stored.rows_per_interval(cameras, unsaved.spans))
            stored.read_minutes(db)
        _check_size(stored.interval_count(), stored.rows_per_interval(cameras, unsaved.spans))
        rows = stored.rows(cameras, unsaved.spans, unsaved.known_to)
        write_counts(_with_pauses(rows), stored.columns, as_json, body)

    if as_json:
        return bytes_response(body.getvalue(), "application/json")
    file_name = f"{'routes' if of_routes else 'counts'}-{date.fromtimestamp(start)}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return bytes_response(body.getvalue(), "text/csv; charset=utf-8", headers=headers)


def _check_size(interval_count: int, rows_per_interval: int) -> None:
    row_count = interval_count * rows_per_interval
    if row_count > MOST_ROWS:
        raise bad_request(
            f"the answer would have {row_count:,} rows or more, and the limit is {MOST_ROWS:,}; "
            "ask for a shorter period or a longer `every`, or run `edge counts`, which has no limit"
        )


def _with_pauses(rows: Iterable[CountRow]) -> Iterator[CountRow]:
    """Hands Python's global lock over now and then. Otherwise detection would wait 5 ms each time that it needs it."""
    for number, row in enumerate(rows):
        if number % _ROWS_BETWEEN_PAUSES == 0:
            time.sleep(0)
        yield row
