"""Times and intervals in local time.

The zone is the C library's, from $TZ or /etc/localtime. dateutil's `tzlocal` will not do: it applies this year's
offsets to every year.
"""

import math
import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from typing import Hashable, Iterator, Tuple

from edge.config.scalars import duration
from edge.core.errors import UserError
from edge.util.quoting import quoted

YEARS = range(1970, 2200)  # any other is a mistake
DEFAULT_EVERY = "15m"
DEFAULT_SINCE = "24h"

HOUR = 3600  # seconds
DAY = 86400
_QUARTER_HOUR = 900  # every zone is a whole number of these from UTC
_DAYS_AGO = {"today": 0, "yesterday": 1}
_DURATION = re.compile(r"(?:[0-9.]+ *[a-z]+ *)+")
# dateutil would guess at any other form, such as 01/02/2026 or a time without a date.
_YEAR_FIRST = re.compile(r"\d{4}-\d\d?-\d\d?([t ]\d\d?:\d\d(:\d\d(\.\d+)?)? ?(z|[-+]\d\d(:?\d\d)?)?)?", re.ASCII)

Interval = Tuple[int, int]  # its start and its end, in seconds since 1970


def parse_every(text: str) -> int:
    """Returns the length of an interval in seconds. Raises UserError."""
    seconds = duration("1m").parse(text.strip())
    if seconds % 60 or DAY % seconds:
        raise UserError(f"{text} does not divide a day into whole minutes; try 5m, 15m, 1h or 1d")
    return int(seconds)


def parse_moment(text: str, now: float) -> float:
    """Returns the time that a user's text means. A local time that occurs twice means the first. Raises UserError."""
    text = text.strip().lower()
    if text in _DAYS_AGO:
        text = str(date.fromtimestamp(now) - timedelta(days=_DAYS_AGO[text]))
    if _DURATION.fullmatch(text):
        return max(0.0, now - duration("0s").parse(text))
    if _YEAR_FIRST.fullmatch(text) and int(text[:4]) in YEARS:
        with suppress(ValueError):
            return _parse_date(text).timestamp()
    raise UserError(
        f"{quoted(text)} is not a time; write 2026-03-01, '2026-03-01 09:30', today, yesterday, or 7d for so long ago"
    )


def _parse_date(text: str) -> datetime:
    from dateutil import parser  # only now, since every command loads this module

    # Without `tzinfos`, Z would mean local time wherever $TZ calls its zone UTC, as UTC-3 does.
    return parser.parse(text.upper(), yearfirst=True, tzinfos=lambda name, offset: offset)


def local_time(moment: float) -> str:
    """Returns a time in ISO 8601, with the local offset."""
    offset = timezone(timedelta(minutes=time.localtime(moment).tm_gmtoff // 60))
    return datetime.fromtimestamp(moment, offset).isoformat(timespec="seconds")


def time_zone_at(moment: float) -> str:
    """Returns the name of the local time zone, such as `CET (UTC+01:00)`."""
    name = time.localtime(moment).tm_zone
    offset = local_time(moment)[-6:]
    if name == "UTC" and offset == "+00:00":
        return name
    return f"{name} (UTC{offset})" if name.isalpha() else f"UTC{offset}"


def intervals(since: float, until: float, every: int) -> Iterator[Interval]:
    """Yields the whole intervals that cover a period.

    They follow the clock on the wall, so a day may have 23 or 25 hours, and a repeated hour comes twice.
    """
    step = math.gcd(every, _QUARTER_HOUR)
    start = int(since // step) * step
    while _interval_key(start - step, every) == _interval_key(start, every):
        start -= step
    while start < until:
        key = _interval_key(start, every)
        end = start + step
        last_step = start + every - step
        if _offset_at(last_step) == _offset_at(start) and _interval_key(last_step, every) == key:
            end = start + every  # the clocks did not change, so the steps in between need no look
        while _interval_key(end, every) == key:
            end += step
        yield start, end
        start = end


def interval_at(moment: float, every: int) -> Interval:
    """Returns the interval that holds this moment."""
    return next(intervals(moment, math.inf, every))


def _offset_at(moment: int) -> int:
    return time.localtime(moment).tm_gmtoff


def _interval_key(moment: int, every: int) -> Hashable:
    """Returns a value that all moments of one interval share."""
    local = time.localtime(moment)
    day = (local.tm_year, local.tm_yday)
    number_in_day = (local.tm_hour * HOUR + local.tm_min * 60) // every
    offset = local.tm_gmtoff if every <= HOUR else None  # which tells a repeated hour from the first
    return day, number_in_day, offset
