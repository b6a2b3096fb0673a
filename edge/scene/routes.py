"""Finds the objects that cross one line and later another, and how long they take."""

from typing import Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Set, Tuple

from edge.core.region import Region
from edge.scene.crossing_times import CrossingTimer, Transit
from edge.scene.lines import LineCounter, LineCrossing, Verdict
from edge.scene.riders import Riders
from edge.scene.rules import Route
from edge.scene.track import Track

_SHORTEST_TRIP = 0.001  # seconds, which is as fine as a record gives them
_MOST_LEAD = 2.0  # seconds between a rider's crossing and that of their vehicle
_LONGEST_MISS = 0.3  # seconds before a line, from which an unseen vehicle's way can still be extended to it


class Trip(NamedTuple):
    """One object's way from a route's first line to its second."""

    counted: Track  # of a rider and a vehicle, the vehicle
    label: str
    seconds: float


def speed_kmh(metres: float, seconds: float) -> float:
    """Returns the speed as a record gives it."""
    return round((metres / 1000) / (seconds / 3600), 2)


class _Checkpoint(NamedTuple):
    """A track's crossing of one of a route's lines."""

    transit: Transit
    label: Optional[str]  # under which the route would have counted the track at that moment


class _RouteCounter:
    """Pairs each track's latest crossing of the first line with its next crossing of the second.

    The two may be reported in either order, so their times decide. A trip uses up both.
    """

    def __init__(
        self, first: LineCounter, second: LineCounter, riders: Riders, timers: Mapping[Track, CrossingTimer]
    ) -> None:
        self.lines = first, second
        self._timers = timers
        self._labels = first.figure.labels & second.figure.labels
        self._riders = riders
        self._starts: Dict[Track, _Checkpoint] = {}
        self._ends: Dict[Track, _Checkpoint] = {}
        self._finished: Set[Track] = set()  # whose latest crossing of the second line completed a trip

    def note_crossing(self, track: Track, line: LineCounter, crossing: LineCrossing, transit: Transit) -> None:
        checkpoint = _Checkpoint(transit, track.label_among(self._labels))
        if line is self.lines[0]:
            self._starts[track] = checkpoint
            return
        self._finished.discard(track)
        partner = self._riders.partner_of(track, self._labels)
        if crossing.verdict is Verdict.COUNTED_WITH_PARTNER and partner in self._finished:
            self._starts.pop(track, None)  # the trip has been counted for both
            return
        self._ends[track] = checkpoint
        if partner in self._starts and crossing.verdict is Verdict.COUNTED:
            self._starts.setdefault(track, self._starts[partner])  # the first line may have seen only the partner

    def complete(self, track: Track) -> Optional[Trip]:
        """Returns the trip that the track's crossings now add up to, if they do."""
        start = self._starts.get(track)
        end = self._ends.get(track)
        if start is None or end is None:
            return None
        started_at = start.transit.time()
        ended_at = end.transit.time()
        if ended_at - started_at < _SHORTEST_TRIP:
            return None

        vehicle = self._riders.vehicle_of(track, self._labels)
        by_wheels = self._seconds_of_vehicle(vehicle, started_at, ended_at, end.transit.direction) if vehicle else None
        self._use_up_crossings(track)
        counted = vehicle or track
        label = counted.label_among(self._labels) or end.label or start.label
        if label is None:
            return None
        self._finished.add(track)
        return Trip(counted, label, seconds=by_wheels or ended_at - started_at)

    def forget(self, track: Track) -> None:
        """Forgets a track. Its rider or vehicle takes over the trip, so it is enough that one of them is seen."""
        start = self._starts.pop(track, None)
        partner = self._riders.partner_of(track, self._labels)
        if start and partner:
            self._starts.setdefault(partner, start)
        self._ends.pop(track, None)
        self._finished.discard(track)

    def _seconds_of_vehicle(
        self, vehicle: Track, started_at: float, ended_at: float, direction: str
    ) -> Optional[float]:
        """Returns the vehicle's own time for its rider's trip, or None if it was not seen at both lines.

        A rider's feet are above the road, so in perspective they cover another distance than the wheels do.
        """
        if vehicle not in self._starts or vehicle not in self._timers:
            return None
        start = self._starts[vehicle].transit.time()
        end = self._timers[vehicle].transit(self.lines[1], direction).time()
        was_seen_at_end = ended_at - vehicle.visible_at < _LONGEST_MISS
        is_same_trip = abs(start - started_at) < _MOST_LEAD and abs(end - ended_at) < _MOST_LEAD
        return end - start if was_seen_at_end and is_same_trip and end - start >= _SHORTEST_TRIP else None

    def _use_up_crossings(self, track: Track) -> None:
        partner = self._riders.partner_of(track, self._labels)
        for member in [track, partner] if partner else [track]:
            self._starts.pop(member, None)
            self._ends.pop(member, None)


class Routes:
    """A camera's routes. For each frame, call `update`, and then `note_crossing` for each crossing of a line."""

    def __init__(self, riders: Riders, region: Region) -> None:
        self._riders = riders
        self._region = region
        self._routes: Mapping[str, Route] = {}
        self._counters: Dict[str, _RouteCounter] = {}
        self._timed_lines: List[LineCounter] = []
        self._timers: Dict[Track, CrossingTimer] = {}

    def change(self, routes: Mapping[str, Route], lines: Mapping[str, LineCounter]) -> None:
        """Switches to other routes or lines. A route keeps the trips that are under way if both its lines stay."""
        old_counters = self._counters
        self._routes = routes
        self._counters = {}
        for name, route in routes.items():
            first = lines[route.first_line]
            second = lines[route.second_line]
            if name in old_counters and old_counters[name].lines == (first, second):
                self._counters[name] = old_counters[name]
            else:
                self._counters[name] = _RouteCounter(first, second, self._riders, self._timers)

        used = {line for counter in self._counters.values() for line in counter.lines}
        self._timed_lines = [line for line in lines.values() if line in used]
        for timer in self._timers.values():
            timer.keep_only(self._timed_lines)

    def restart(self, lines: Mapping[str, LineCounter], region: Region) -> None:
        """Gives up the trips that are under way."""
        self._region = region
        self._counters = {}
        self._timers = {}
        self.change(self._routes, lines)

    def metres_of(self, route: str) -> Optional[float]:
        return self._routes[route].metres

    def update(self, visible: Sequence[Track], now: float) -> None:
        """Takes in the detections of one frame."""
        if not self._counters:
            return
        for track in visible:
            if track not in self._timers:
                self._timers[track] = CrossingTimer(self._region)
            self._timers[track].add(now, track.detection.box, self._timed_lines)

    def note_crossing(self, track: Track, line: LineCounter, crossing: LineCrossing) -> Iterator[Tuple[str, Trip]]:
        """Yields each route that a crossing completes, with the trip, whether or not the line has counted it."""
        if line not in self._timed_lines or track not in self._timers:
            return
        transit = self._timers[track].transit(line, crossing.direction)
        for name, counter in self._counters.items():
            if line in counter.lines:
                counter.note_crossing(track, line, crossing, transit)
                trip = counter.complete(track)
                if trip:
                    yield name, trip

    def forget(self, track: Track) -> None:
        """Forgets a track. Call it before `Riders.forget`."""
        self._timers.pop(track, None)
        for counter in self._counters.values():
            counter.forget(track)
