"""Kinds of value that say when something applies: hours of the day, and days of the week."""

import re
from typing import List, NamedTuple, Tuple

from edge.config.lists import ListOf
from edge.config.scalars import Scalar
from edge.config.tree import Node
from edge.core.errors import UserError, suggest
from edge.core.limits import ALERT_PERIODS
from edge.util.quoting import quoted, shortened

MINUTES_PER_DAY = 24 * 60

_TEN_O_CLOCK = 10 * 60  # from then on, a time has no leading 0 by which to tell that it is of a clock with 24 hours
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SHORT_DAY_NAMES = tuple(name[:3] for name in _DAY_NAMES)
_DAY_GROUPS = {
    **dict.fromkeys(("weekday", "weekdays"), "mon-fri"),
    **dict.fromkeys(("weekend", "weekends"), "sat-sun"),
    **dict.fromkeys(("all", "daily", "every day"), "mon-sun"),
}
_TIME_WORDS = {"noon": "12pm", "midnight": "12am"}
_ITEM_SIGN = re.compile(r"[,;&]|\band\b", re.IGNORECASE)
# A hyphen, any dash that a word processor makes, or another way to write a range.
_RANGE_SIGN = re.compile(r"[-~\u2010-\u2015\u2212]|\.\.|\b(?:to|until|till|through|thru)\b")
_TIME = re.compile(r"(?P<hour>[0-9]{1,2})(?:[:.h]?(?P<minute>[0-9]{2})(?::00)?)?\s*(?:(?P<half>[ap])\.?m\.?|h)?")
_HOURS_EXAMPLE = "22:00-06:00"


class DailyPeriod(NamedTuple):
    """A part of each day, in minutes after midnight. It may go on into the next day."""

    start: int
    length: int  # up to a whole day


DayRange = Tuple[int, ...]  # days in a row. Monday is 0


class _TimeOfDay(NamedTuple):
    minutes: int  # after midnight
    has_am_or_pm: bool
    could_be_pm: bool  # it is written as on a clock with 12 hours, but says neither am nor pm


def _read_time(text: str) -> _TimeOfDay:
    match = _TIME.fullmatch(_TIME_WORDS.get(text, text))
    if match is None:
        raise UserError(f"{quoted(text)} is not a time of day; write hours and minutes, as in {_HOURS_EXAMPLE}")
    hour = int(match["hour"])
    minute = int(match["minute"] or 0)
    half = match["half"]
    if minute > 59 or hour * 60 + minute > MINUTES_PER_DAY or (half and not 1 <= hour <= 12):
        raise UserError(f"there is no time {shortened(text)}; write one from 00:00 to 24:00")
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    could_be_pm = not half and hour <= 12 and not match["hour"].startswith("0")
    return _TimeOfDay(hour * 60 + minute, bool(half), could_be_pm)


def _is_ambiguous(start: _TimeOfDay, end: _TimeOfDay) -> bool:
    """Tells whether a period may well be meant by a clock with 12 hours, as 9-5 and 1-5pm are."""
    if start.could_be_pm and end.could_be_pm:
        return end.minutes < start.minutes and end.minutes < _TEN_O_CLOCK
    return (start.could_be_pm or end.could_be_pm) and (start.has_am_or_pm or end.has_am_or_pm)


def _show_time(minutes: int) -> str:
    hour, minute = divmod(minutes, 60)
    return f"{hour:02d}:{minute:02d}"


class _PeriodKind(Scalar):
    def parse(self, text: str) -> DailyPeriod:
        ends = [end.strip() for end in _RANGE_SIGN.split(text.lower())]
        if len(ends) != 2 or not all(ends):
            raise UserError(f"{quoted(text)} is not a period; give its start and its end, as in {_HOURS_EXAMPLE}")
        start, end = map(_read_time, ends)
        if _is_ambiguous(start, end):
            raise UserError(
                f"{shortened(text)} does not say which times are after noon; use 24 hours, as in 09:00-17:00"
            )
        length = (end.minutes - start.minutes) % MINUTES_PER_DAY
        return DailyPeriod(start.minutes, length or MINUTES_PER_DAY)

    def show(self, value: DailyPeriod) -> str:
        end = value.start + value.length
        if end > MINUTES_PER_DAY:
            end -= MINUTES_PER_DAY
        return f"{_show_time(value.start)}-{_show_time(end)}"


def _read_day(text: str) -> int:
    """Returns the number of the day whose name starts with these two or more letters."""
    letters = text.strip().rstrip(".")
    for number, name in enumerate(_DAY_NAMES):
        if len(letters) >= 2 and f"{name}s".startswith(letters):
            return number
    if re.search(r"[\s/]", letters):
        raise UserError(f"{quoted(letters)} is not a day; put commas between days, as in mon, wed")
    raise UserError(f"{quoted(letters)} is not a day; {suggest(letters, _DAY_NAMES)}")


class _DayRangeKind(Scalar):
    def parse(self, text: str) -> DayRange:
        ends = _RANGE_SIGN.split(_DAY_GROUPS.get(text.lower(), text.lower()))
        if len(ends) > 2:
            raise UserError(f"{quoted(text)} is not a range of days; write mon-fri, or list them as in [mon, wed, fri]")
        first = _read_day(ends[0])
        last = _read_day(ends[-1])
        count = (last - first) % 7 + 1
        return tuple((first + offset) % 7 for offset in range(count))

    def show(self, value: DayRange) -> str:
        if len(value) == 1:
            return _SHORT_DAY_NAMES[value[0]]
        return f"{_SHORT_DAY_NAMES[value[0]]}-{_SHORT_DAY_NAMES[value[-1]]}"


class _ScheduleList(ListOf):
    """A list that needs no brackets even for several items, since no item has a comma of its own."""

    def __init__(self, item: Scalar, summary: str) -> None:
        super().__init__(item, summary, min_length=1, bare=True, limit=ALERT_PERIODS)

    def _item_nodes(self, node: Node) -> List[Node]:
        if isinstance(node.value, str):
            items = [item for item in _ITEM_SIGN.split(node.value) if item.strip()]
            node = node._replace(value=[node._replace(value=item) for item in items])
        return super()._item_nodes(node)


HOURS = _ScheduleList(_PeriodKind(), f"list of periods such as {_HOURS_EXAMPLE}")
DAYS = _ScheduleList(_DayRangeKind(), "list of days such as sat, or ranges such as mon-fri")
