"""Words events as short messages, in plain text.

Titles hold only names from the configuration, whose few characters mean nothing in any markup. Labels and other free
text stay in the body, which is escaped for each service.
"""

import json
import re
import time
from typing import Any, Counter, Dict, List, Mapping, NamedTuple, Optional

from edge.core import events
from edge.core.attributes import attribute_words
from edge.core.timestamps import parse_timestamp

Record = Mapping[str, Any]

_LONGEST_LINE = 200  # characters
_MOST_COUNTS = 10  # lines in a summary
_MOST_FAULTS = 4  # lines in a message about health
_TITLES = {
    events.OBJECT_APPEARED: "Seen by {camera}",
    events.OBJECT_LEFT: "Gone from {camera}",
    events.ZONE_ENTERED: "Entered {zone}",
    events.ZONE_LEFT: "Left {zone}",
    events.LINE_CROSSED: "Crossed {line}",
    events.ROUTE_COMPLETED: "Route {route}",
    events.ALERT: "Alert: {alert}",
    events.ALERT_SWITCHED: "Alert switched: {alert}",
    events.FIGURES_SAVED: "Figures saved on {camera}",
    events.PLUGIN: "Plug-in {plugin}",
    events.HEALTH_CHANGED: "Health: {status}",
}
_ACTIONS = {
    events.OBJECT_APPEARED: "came into view",
    events.OBJECT_LEFT: "left the view after {dwell}",
    events.ZONE_ENTERED: "entered zone {zone}",
    events.ZONE_LEFT: "left zone {zone} after {dwell}",
    events.LINE_CROSSED: "crossed line {line}, going {direction}",
    events.ROUTE_COMPLETED: "took route {route} in {seconds}",
}
_ORIGINS = {"cli": "the command line", "mqtt": "MQTT", "page": "the page"}


class Message(NamedTuple):
    title: str
    text: str
    link: Optional[str] = None


class _RecordFields(Dict[str, Any]):
    """Fills a template. A record that another release stored may lack a field, and must still give a message."""

    def __missing__(self, name: str) -> str:
        return "?"


def time_of(record: Record) -> float:
    """Returns the record's time, in whole seconds since 1970."""
    return int(parse_timestamp(record["time"]))


def event_message(record: Record, is_late: bool, page: Optional[str]) -> Message:
    lines = _faults(record) if record["type"] == events.HEALTH_CHANGED else [_what(record)]
    lines.append(_where(record))
    if is_late:
        lines.append(f"This happened at {_when(record)}")
    return Message(_title(record), _join(lines), _link(page, record))


def trial_message(record: Record, page: Optional[str]) -> Message:
    """Returns the message of a trial. Its event is not stored, so it links to the page itself."""
    lines = ["This is a test. Nothing was seen.", _what(record), _where(record)]
    return Message(f"Test of {_title(record)}", _join(lines), f"{page}/" if page else None)


def refusal_notice(last: Record, count: int) -> Message:
    """Returns what stands in for a message that the service refuses. It has none of that message's words."""
    subject = "an event" if count == 1 else f"{count} events, the last"
    return Message("A message was refused", f"The service refused the message about {subject} at {_when(last)}")


class BacklogSummary:
    """Counts events, oldest first, for one message about them all."""

    def __init__(self, first: Record) -> None:
        self._first = first
        self.last = first
        self.last_with_picture: Optional[Record] = None
        self._counts: Counter[str] = Counter()
        self.add(first)

    @property
    def count(self) -> int:
        return sum(self._counts.values())

    def add(self, record: Record) -> None:
        self.last = record
        if record["type"] in events.FRAME_EVENT_TYPES:
            self.last_with_picture = record
        self._counts[_title(record)] += 1

    def message(self, page: Optional[str]) -> Message:
        most_common = self._counts.most_common(_MOST_COUNTS)
        lines = [f"{title} ({count})" for title, count in most_common]
        others = self.count - sum(count for _, count in most_common)
        if others:
            lines.append(f"Others ({others})")
        lines.append(f"First: {_when(self._first)}")
        lines.append(f"Last: {_when(self.last)}")
        lines.append(f"The last was: {_what(self.last)}")
        lines.append(_where(self.last))
        title = f"Summary of {self.count} events on {self.last['device']}"
        return Message(title, _join(lines), _link(page, self.last_with_picture or self.last))


def _title(record: Record) -> str:
    return _TITLES.get(record["type"], "Event: {type}").format_map(_RecordFields(record))


def _what(record: Record) -> str:
    durations = {name: _duration(record[name]) for name in ("dwell", "seconds") if name in record}
    fields = _RecordFields({**record, **durations})
    event_type = record["type"]
    if event_type == events.ALERT:
        return _what_set_off(fields)
    if event_type in _ACTIONS:
        return f"{_object(fields)} {_ACTIONS[event_type].format_map(fields)}{_speed(fields)}"
    if event_type == events.ALERT_SWITCHED:
        return _switch(fields)
    if event_type == events.FIGURES_SAVED:
        return f"{record['client']} changed {', '.join(record['figures'])}"
    if event_type == events.HEALTH_CHANGED:
        return "; ".join(_faults(record))
    if event_type == events.PLUGIN:
        return ", ".join(f"{name}: {_plain(value)}" for name, value in record.get("data", {}).items())
    return ""


def _object(record: Record) -> str:
    """Returns the object's label, with its attributes in brackets."""
    labels = {classifier: attribute["label"] for classifier, attribute in record.get("attributes", {}).items()}
    return f"{record['label']} ({attribute_words(labels)})" if labels else str(record["label"])


def _what_set_off(alert: Record) -> str:
    label = _object(alert)
    if "line" in alert:
        direction = f", going {alert['direction']}" if "direction" in alert else ""
        return f"{label} crossed line {alert['line']}{direction}"
    if "route" in alert:
        return f"{label} took route {alert['route']}{_speed(alert)}"
    place = f"in zone {alert['zone']}" if "zone" in alert else "in view"
    stay = f" for {alert['dwell']}" if "dwell" in alert else ""
    count = alert.get("count", 1)
    others = f" and {count - 1} more" if count > 1 else ""  # which may have other labels
    return f"{label}{others} {place}{stay}"


def _faults(health: Record) -> List[str]:
    """Returns a line for each failing check, so that a long one does not push the others out of the message."""
    if not health.get("message"):
        return ["All is well again"]
    names = "|".join(map(re.escape, health.get("faults", ())))
    lines = re.split(f"; (?=(?:{names}): )", health["message"])
    left_out = len(lines) - _MOST_FAULTS
    return [*lines[:_MOST_FAULTS], f"And {left_out} more"] if left_out > 0 else lines


def _duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def _speed(record: Record) -> str:
    speed = record.get("speed_kmh")
    return "" if speed is None else f", at {speed:.0f} km/h"


def _switch(record: Record) -> str:
    state = "on" if record.get("on") else "off"
    origin = _ORIGINS.get(record["origin"], record["origin"])
    return f"{record['alert']} was switched {state} from {origin}"


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _where(record: Record) -> str:
    if "camera" in record:
        return f"Camera {record['camera']} on {record['device']}"
    return f"Device {record['device']}"


def _when(record: Record) -> str:
    local_time = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(time_of(record)))
    return local_time if record["clock_synced"] else f"{local_time}, by a clock that was not synchronised"


def _link(page: Optional[str], record: Record) -> Optional[str]:
    return f"{page}/events/{record['id']}" if page else None


def _join(lines: List[str]) -> str:
    return "\n".join(_one_line(line) for line in lines if line)


def _one_line(text: str) -> str:
    """Shortens a text, and replaces what cannot be printed, such as a line break or half a character."""
    if len(text) > _LONGEST_LINE:
        text = text[: _LONGEST_LINE - 3] + "..."
    return "".join(character if character.isprintable() else " " for character in text)
