"""Which stored events a user wants. `edge events` and the route /events take the same options."""

from typing import Any, Collection, List, Mapping, NamedTuple, Optional, Sequence

from edge.core.errors import UserError, suggest
from edge.core.events import EVENT_TYPES
from edge.core.timestamps import ROUNDING_ERROR, timestamp
from edge.store.intervals import parse_moment
from edge.util.quoting import quoted


class EventOptions(NamedTuple):
    """The options as the user wrote them."""

    since: Optional[str]
    until: Optional[str]
    cameras: Sequence[str]
    types: Sequence[str]
    labels: Sequence[str]


class EventFilter(NamedTuple):
    """Which events are wanted. An empty collection stands for all.

    Times have the form that records give them, which sorts as the times do.
    """

    since: Optional[str] = None  # inclusive
    until: Optional[str] = None  # exclusive
    cameras: Collection[str] = ()
    types: Collection[str] = ()
    labels: Collection[str] = ()
    event_id: Optional[str] = None

    def matches(self, fields: Mapping[str, Any]) -> bool:
        """Tells whether the event with this record is wanted."""
        if self.event_id and fields["id"] != self.event_id:
            return False
        if self.types and fields["type"] not in self.types:
            return False
        if self.cameras and fields.get("camera") not in self.cameras:
            return False
        if self.labels and fields.get("label") not in self.labels:
            return False
        if self.since and fields["time"] < self.since:
            return False
        return not self.until or fields["time"] < self.until


def parse_filter(options: EventOptions, now: float, prefix: str) -> EventFilter:
    """Returns the filter that the options mean. Raises UserError, which has `prefix` before an option's name."""
    since = _parse_time(options.since, now, f"{prefix}since")
    until = _parse_time(options.until, now, f"{prefix}until")
    if since and until and since >= until:
        raise UserError(f"{prefix}since is not before {prefix}until; give an earlier time")
    types = [_parse_type(text, f"{prefix}type") for text in _split_at_commas(options.types)]
    # Labels are taken as they are, since a model's may have capitals and commas.
    return EventFilter(since, until, _split_at_commas(options.cameras), types, options.labels)


def _parse_time(text: Optional[str], now: float, option: str) -> Optional[str]:
    if text is None:
        return None
    try:
        moment = parse_moment(text, now)
    except UserError as error:
        raise UserError(f"{option}: {error}") from None
    return timestamp(moment + ROUNDING_ERROR)


def _parse_type(text: str, option: str) -> str:
    name = text.replace("-", "_")
    if name not in EVENT_TYPES:
        raise UserError(f"{option}: {quoted(text)} is not a type of event; {suggest(name, EVENT_TYPES)}")
    return name


def _split_at_commas(values: Sequence[str]) -> List[str]:
    """Returns the names in a repeated option's values, in lower case as all names are."""
    return [name.strip().lower() for value in values for name in value.split(",")]
