"""The routes that list stored events: the public /events, and the same for the page."""

import re
import time
from contextlib import suppress
from typing import Any, Dict, NamedTuple, Optional
from urllib.parse import urlencode

from bottle import HTTPResponse

from edge.core.errors import UserError
from edge.core.timestamps import parse_timestamp
from edge.store.event_filter import EventOptions, parse_filter
from edge.store.event_search import START, Bookmark, EventSearch, StoreReplacedError
from edge.store.intervals import local_time, time_zone_at
from edge.util.quoting import quoted
from edge.web.parameters import Parameters, bad_request
from edge.web.responses import json_response, text_response
from edge.web.store_reads import read_store
from edge.web.view import DaemonView

MOST_EVENTS = 1000  # in one answer
_MOST_NAMES = 64  # cameras, types or labels in one request. Each adds to the time of a search
_PARAMETERS = ("since", "until", "camera", "type", "label", "order", "limit", "after")
# After these times, a search answers with what it has found and where to go on. The page does go on by itself.
_PUBLIC_SEARCH_SECONDS = 5.0
_PAGE_SEARCH_SECONDS = 0.2


class _Cursor(NamedTuple):
    """The value of the parameter `after`."""

    bookmark: Bookmark
    now_ms: int  # when the first page was asked for, so that `since=1h` or `since=today` means the same on each

    def text(self) -> str:
        return f"{self.bookmark.number}.{self.bookmark.checksum}.{self.now_ms}"


def list_events(view: DaemonView) -> HTTPResponse:
    """Returns a page of the records that `edge events` prints. The header `Link` has the address of the next."""
    parameters = Parameters(_PARAMETERS)
    cursor = _cursor_of(parameters)
    search = _make_search(parameters, cursor)
    run_search(view, search, _PUBLIC_SEARCH_SECONDS)

    response = json_response(search.found)
    if not search.is_at_end:
        query = {name: parameters.texts(name) for name in _PARAMETERS}
        query["after"] = [_Cursor(search.bookmark, cursor.now_ms).text()]
        response.set_header("Link", f'<events?{urlencode(query, doseq=True)}>; rel="next"')
    if search.dropped:
        response.set_header("Events-Dropped", str(search.dropped))
    return response


def list_events_for_page(view: DaemonView) -> HTTPResponse:
    """Returns events as /events does, with the cursors for going on and for asking what is new."""
    parameters = Parameters(_PARAMETERS)
    cursor = _cursor_of(parameters)
    search = _make_search(parameters, cursor)
    run_search(view, search, _PAGE_SEARCH_SECONDS)
    return json_response(
        {
            "events": [with_local_time(record) for record in search.found],
            "cursor": _Cursor(search.bookmark, cursor.now_ms).text(),
            "at_end": search.is_at_end,
            "newest": _Cursor(search.newest or START, cursor.now_ms).text(),
            "zone": time_zone_at(time.time()),
        }
    )


def run_search(view: DaemonView, search: EventSearch, seconds: float) -> None:
    """Searches until it is done or the time is up. Between two steps, the store is closed and others have a turn."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            with read_store(view) as db:
                search.step(db)
        except StoreReplacedError as error:
            raise text_response(f"after: {error}", 410) from None
        if search.is_done or time.monotonic() > deadline:
            return


def with_local_time(record: Dict[str, Any]) -> Dict[str, Any]:
    """Adds an event's time in the unit's zone, which need not be the browser's."""
    with suppress(ValueError, OverflowError):  # the time is garbled
        moment = parse_timestamp(record["time"])
        return {**record, "local_time": local_time(moment), "time_zone": time_zone_at(moment)}
    return record


def _cursor_of(parameters: Parameters) -> _Cursor:
    return parameters.parsed("after", _parse_cursor, default=_Cursor(START, int(time.time() * 1000)))


def _parse_cursor(text: str) -> _Cursor:
    match = re.fullmatch(r"([0-9]{1,18})\.([0-9]{1,10})\.([0-9]{1,13})", text)
    if not match:
        raise UserError(
            f"{quoted(text)} is not a place in the store; use the address in the previous answer's Link header"
        )
    number, checksum, now_ms = map(int, match.groups())
    return _Cursor(Bookmark(number, checksum), now_ms)


def _make_search(parameters: Parameters, cursor: _Cursor) -> EventSearch:
    now = cursor.now_ms / 1000
    options = EventOptions(
        since=_time_text(parameters, "since", now),
        until=_time_text(parameters, "until", now),
        cameras=parameters.texts("camera"),
        types=parameters.texts("type"),
        labels=parameters.texts("label"),
    )
    try:
        wanted = parse_filter(options, now, prefix="")
    except UserError as error:
        raise bad_request(str(error)) from None
    for name, values in (("camera", wanted.cameras), ("type", wanted.types), ("label", wanted.labels)):
        if len(values) > _MOST_NAMES:
            raise bad_request(f"{name}: {len(values)} are given; give at most {_MOST_NAMES}")
    limit = parameters.whole_number("limit", 1, MOST_EVENTS) or MOST_EVENTS
    newest_first = parameters.choice("order", ("oldest", "newest")) == "newest"
    return EventSearch(wanted, limit, newest_first, after=cursor.bookmark)


def _time_text(parameters: Parameters, name: str, now: float) -> Optional[str]:
    parameters.moment(name, now)  # its refusal knows of the mistakes that only an address invites
    return parameters.text(name)
