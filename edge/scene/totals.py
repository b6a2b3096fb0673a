"""Running totals of one camera's events, in words."""

from bisect import insort
from collections import Counter, defaultdict
from typing import Dict, List, Mapping, Sequence, Tuple

from edge.core.events import LINE_CROSSED, OBJECT_APPEARED, ROUTE_COMPLETED, ZONE_ENTERED, ZONE_LEFT, Event

_MOST_LABELS_NAMED = 5


class EventTotals:
    def __init__(self) -> None:
        self.objects = 0
        self._counts: Dict[Tuple[str, str], int] = Counter()  # by line and direction, or by name and event type
        self._speeds: Dict[str, List[float]] = defaultdict(list)  # by route, in km/h and in rising order

    def add(self, events: Sequence[Event]) -> None:
        for event in events:
            if event.type == OBJECT_APPEARED:
                self.objects += 1
            elif event.type == LINE_CROSSED:
                self._counts[event.fields["line"], event.fields["direction"]] += 1
            elif event.type in (ZONE_ENTERED, ZONE_LEFT):
                self._counts[event.fields["zone"], event.type] += 1
            elif event.type == ROUTE_COMPLETED:
                self._counts[event.fields["route"], event.type] += 1
                if "speed_kmh" in event.fields:
                    insort(self._speeds[event.fields["route"]], event.fields["speed_kmh"])

    def crossings(self, line: str) -> int:
        return self._counts[line, "in"] + self._counts[line, "out"]

    def of_line(self, name: str) -> str:
        return f"{name}: {self._counts[name, 'in']} in, {self._counts[name, 'out']} out"

    def of_zone(self, name: str) -> str:
        entered = self._counts[name, ZONE_ENTERED]
        inside = entered - self._counts[name, ZONE_LEFT]
        return f"{name}: {entered} entered, {inside} inside"

    def of_route(self, name: str) -> str:
        text = f"{name}: {self._counts[name, ROUTE_COMPLETED]} completed"
        speeds = self._speeds[name]
        if not speeds:
            return text
        median = (speeds[(len(speeds) - 1) // 2] + speeds[len(speeds) // 2]) / 2
        return f"{text}, median {median:.1f} km/h"


def describe_uncounted(line: str, by_label: Mapping[str, int]) -> str:
    """Returns a hint at what crossed a line without being of its classes, the most frequent label first."""
    ranked = sorted(by_label, key=lambda label: (-by_label[label], label))
    parts = [f"{by_label[label]} {label}" for label in ranked[:_MOST_LABELS_NAMED]]
    others = sum(by_label[label] for label in ranked[_MOST_LABELS_NAMED:])
    if others:
        parts.append(f"{others} with other labels")
    return (
        f"{line}: also crossed, but not of its classes: {', '.join(parts)}. "
        "If the model mistakes your objects for these, add them to the line's classes"
    )
