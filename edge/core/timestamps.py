"""Times as records give them: ISO 8601, in UTC and to the millisecond. Such texts sort as their times do."""

import calendar
import re
import time

# `timestamp` cuts off at milliseconds. Adding this keeps a rounding error from leaving a time just below one.
ROUNDING_ERROR = 1e-6  # seconds


def timestamp(seconds: float) -> str:
    """Returns the text for these seconds since 1970."""
    whole_seconds, milliseconds = divmod(int(seconds * 1000), 1000)
    return "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ" % (*time.gmtime(whole_seconds)[:6], milliseconds)


def parse_timestamp(text: str) -> float:
    """Returns the seconds that a record's `time` stands for. `timestamp` makes the same text of them."""
    *date_and_time, milliseconds = map(int, re.findall("[0-9]+", text))
    return calendar.timegm(tuple(date_and_time)) + milliseconds / 1000 + ROUNDING_ERROR
