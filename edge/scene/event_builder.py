"""Turns what tracks do into events: which objects appeared, left, entered a zone, crossed a line, took a route."""

import enum
from typing import Any, Dict, Iterable, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Set

from edge.core.events import (
    LINE_CROSSED,
    OBJECT_APPEARED,
    OBJECT_LEFT,
    ROUTE_COMPLETED,
    ZONE_ENTERED,
    ZONE_LEFT,
    Occupancy,
)
from edge.scene.geometry import FieldOfView
from edge.scene.label_kinds import LabelKinds
from edge.scene.lines import LineCounter, LineCrossing, Verdict
from edge.scene.riders import Riders
from edge.scene.routes import Routes, Trip, speed_kmh
from edge.scene.rules import Figure, SceneRules
from edge.scene.track import Track
from edge.scene.trajectory import EdgePassage
from edge.scene.zones import Stay, ZoneCounter

_STALE_BOX_AFTER = 1.0  # seconds for which a vehicle may be missed before its rider's box says more about where it is


class Reason(enum.Enum):
    """The values of an event's `reason` field."""

    MOVED = "moved"  # it was seen to happen
    UNWATCHED = "unwatched"  # it happened before the start, or in a gap
    EDITED = "edited"  # the rules changed


class TrackEvent(NamedTuple):
    """An event that still lacks its camera, frame and picture."""

    type: str
    track: Track  # that caused it. For a rider, the fields may name the vehicle instead
    fields: Dict[str, Any]


def box_and_score(track: Track) -> Dict[str, Any]:
    """Returns those fields of an event, from the track's latest detection and rounded as in a frame record."""
    detection = track.detection
    return {"box": [round(value, 2) for value in detection.box], "score": round(detection.score, 4)}


def _box_and_score_of_counted(counted: Track, cause: Track) -> Dict[str, Any]:
    """Returns those fields for an event that has the label of `counted`, which may be what `cause` rides."""
    is_stale = cause.visible_at - counted.visible_at > _STALE_BOX_AFTER
    return box_and_score(cause if is_stale else counted)


class EventBuilder:
    """Owns a camera's zones, lines and routes, and shows each track to them.

    The methods that yield events do their work as they are iterated, so they must be run to their end.
    """

    def __init__(self) -> None:
        self._zones: Dict[str, ZoneCounter] = {}
        self._lines: Dict[str, LineCounter] = {}
        self.uncounted_crossings: Dict[str, Dict[str, int]] = {}  # by line and label, of classes that it does not count
        self._riders = Riders()
        self._view = FieldOfView.of((1, 1), None)  # until `restart`, which comes before the first frame
        self._routes = Routes(self._riders, self._view.region)
        self._reasons: Dict[Track, Reason] = {}  # of the tracks whose events are not `moved` for now
        self._announced: Set[Track] = set()  # have had their `object_appeared`
        self._arriving: Set[Track] = set()  # were seen to arrive, but have not moved far enough to tell from where

    def occupancy(self) -> Occupancy:
        in_view: Dict[str, int] = {}
        for track in self._announced:
            in_view[track.label] = in_view.get(track.label, 0) + 1
        in_zones = {name: zone.occupancy_by_label() for name, zone in self._zones.items()}
        return Occupancy(in_view, in_zones)

    def occupants(self, zone: str) -> Sequence[Track]:
        return self._zones[zone].occupants() if zone in self._zones else ()

    def has_pending_events(self) -> bool:
        """Returns whether one more detected frame would decide a crossing, an entry or an exit."""
        in_zones = any(zone.has_visible_pending_track() for zone in self._zones.values())
        return in_zones or any(line.has_visible_pending_track() for line in self._lines.values())

    def is_acquiring(self) -> bool:
        """Returns whether any track that was there at a gap or an edit, or started just after, is still tentative."""
        return any(not track.confirmed for track in self._reasons)

    def may_count_when_lost(self, tracks: Sequence[Track]) -> List[Track]:
        """Returns those of the tracks that a line or zone may count even if the model never finds them again."""
        if not self._lines and not self._zones:
            return []
        pending = {track for line in self._lines.values() for track in line.pending_tracks()}
        region = self._view.region
        return [track for track in tracks if track in pending or track.exit_passage(region)]

    def set_reason(self, tracks: Iterable[Track], reason: Reason) -> None:
        """Gives the tracks' events this reason, until each is confirmed and it is decided which zones it is in."""
        for track in tracks:
            self._reasons[track] = reason

    def restart(self, view: FieldOfView) -> None:
        """Forgets where tracks came from, because after a gap nobody knows which way an object has taken."""
        self._view = view
        self._arriving.clear()
        self._lines = {name: LineCounter(line.figure, view, self._riders) for name, line in self._lines.items()}
        self._routes.restart(self._lines, view.region)
        for zone in self._zones.values():
            zone.set_view(view)

    def change_region(self, view: FieldOfView, cut_tracks: Sequence[Track]) -> None:
        """Moves the picture's edge. The anchors of `cut_tracks` may jump because of that, which is no crossing."""
        self._view = view
        self.set_reason(cut_tracks, Reason.EDITED)
        self._arriving.clear()
        for line in self._lines.values():
            line.set_region(view.region)
            for track in cut_tracks:
                line.forget(track)
        self._routes.restart(self._lines, view.region)
        for zone in self._zones.values():
            zone.set_view(view)

    def change_figures(self, rules: SceneRules, tracks: Sequence[Track]) -> Iterator[TrackEvent]:
        """Switches to the zones, lines and routes of `rules`, and yields the exits that this causes.

        A figure that has not changed keeps its state.
        """
        self._change_lines(rules.lines)
        self._routes.change(rules.routes, self._lines)
        yield from self._change_zones(rules.zones, tracks)

    def update(self, visible: Sequence[Track], kinds: LabelKinds, now: float) -> Iterator[TrackEvent]:
        """Yields the events of the tracks that have a detection in this frame."""
        if self._lines or self._zones:
            yield from self._update_riders(visible, kinds, now)
        self._routes.update(visible, now)
        lines = self._lines.items()
        zones = self._zones.items()
        for track in visible:
            if track not in self._announced or track in self._arriving:
                yield from self._update_arrival(track, now)
            for name, line in lines:
                crossing = line.update(track)
                if crossing:
                    yield from self._report_crossing(name, track, crossing)
            for name, zone in zones:
                if zone.update(track, now):
                    yield from self._change_side(name, track)
            if track in self._reasons and self._has_settled(track):
                del self._reasons[track]

    def end_track(self, track: Track) -> Iterator[TrackEvent]:
        """Forgets a track, and yields its last events. Those include what lay on its way to the picture's edge."""
        reason = self._reasons.pop(track, Reason.MOVED)
        passage = track.exit_passage(self._view.region) if reason is Reason.MOVED else None
        for name, line in self._lines.items():
            crossing = line.end_track(track, passage)
            if crossing:
                yield from self._report_crossing(name, track, crossing)
        if passage:
            yield from self._visit_zones_at_edge(track, passage, arriving=False)
        for name, zone in self._zones.items():
            if zone.is_occupant(track):
                yield from self._leave_zone(name, track, reason)
            zone.forget(track)
        self._routes.forget(track)
        self._riders.forget(track)
        self._arriving.discard(track)
        if track in self._announced:
            self._announced.remove(track)
            fields = {"label": track.label, "track": track.number, "dwell": round(track.age, 2), "reason": reason.value}
            yield TrackEvent(OBJECT_LEFT, track, fields)

    def _change_lines(self, figures: Mapping[str, Figure]) -> None:
        old_lines = self._lines
        self._lines = {}
        for name, figure in figures.items():
            if name in old_lines and old_lines[name].figure == figure:
                self._lines[name] = old_lines[name]
            else:
                self._lines[name] = LineCounter(figure, self._view, self._riders)
                self._arriving.clear()  # a new line counts only what crosses it from now on
        for name in list(self.uncounted_crossings):
            if self._lines.get(name) is not old_lines[name]:
                del self.uncounted_crossings[name]

    def _change_zones(self, figures: Mapping[str, Figure], tracks: Sequence[Track]) -> Iterator[TrackEvent]:
        for name, zone in self._zones.items():
            if name not in figures:
                put_out = zone.occupants()
            elif figures[name] != zone.figure:
                put_out = zone.edit(figures[name], self._view, tracks)
            else:
                continue
            for track in put_out:
                yield from self._leave_zone(name, track, Reason.EDITED)

        old_zones = self._zones
        self._zones = {}
        for name, figure in figures.items():
            self._zones[name] = old_zones.get(name) or ZoneCounter(figure, self._view, self._riders, tracks)

    def _update_riders(self, visible: Sequence[Track], kinds: LabelKinds, now: float) -> Iterator[TrackEvent]:
        """Yields the exits that come of getting on or off a vehicle inside a zone."""
        dismounted, mounted = self._riders.update(visible, kinds, now)
        for name, zone in self._zones.items():
            for rider, vehicle in dismounted:
                ended = zone.dismount(rider, vehicle)
                if ended:
                    yield self._zone_event(ZONE_LEFT, name, rider, ended, Reason.MOVED)
            for rider in mounted:
                ended = zone.mount(rider)
                if ended:
                    yield self._zone_event(ZONE_LEFT, name, rider, ended, Reason.MOVED)

    def _update_arrival(self, track: Track, now: float) -> Iterator[TrackEvent]:
        """Yields a new track's `object_appeared`, and what lay on its way from the picture's edge."""
        if track.started_at == now and track not in self._reasons:
            self._arriving.add(track)
        if track.confirmed and track not in self._announced:
            self._announced.add(track)
            fields = {"label": track.label, "track": track.number, "reason": self._reason_of(track).value}
            yield TrackEvent(OBJECT_APPEARED, track, fields)
        if track in self._arriving and track.confirmed and track.has_travelled:
            self._arriving.remove(track)
            yield from self._count_entry_passage(track)

    def _reason_of(self, track: Track) -> Reason:
        return self._reasons.get(track, Reason.MOVED)

    def _has_settled(self, track: Track) -> bool:
        return track.confirmed and not any(zone.is_pending(track) for zone in self._zones.values())

    def _count_entry_passage(self, track: Track) -> Iterator[TrackEvent]:
        """Yields the events of what lay between the picture's edge and the track's first detection."""
        passage = track.entry_passage(self._view.region)
        if passage is None:
            return
        yield from self._visit_zones_at_edge(track, passage, arriving=True)
        for name, line in self._lines.items():
            crossing = line.count_entry_passage(track, passage)
            if crossing:
                yield from self._report_crossing(name, track, crossing)

    def _visit_zones_at_edge(self, track: Track, passage: EdgePassage, arriving: bool) -> Iterator[TrackEvent]:
        for name, zone in self._zones.items():
            if zone.lies_on_passage(track, passage, arriving):
                yield from self._enter_zone(name, track, Reason.MOVED)
                yield from self._leave_zone(name, track, Reason.MOVED)

    def _change_side(self, name: str, track: Track) -> Iterator[TrackEvent]:
        zone = self._zones[name]
        if zone.is_occupant(track):
            yield from self._leave_zone(name, track, self._reason_of(track))
        elif zone.is_undecided_since_edit(track):
            yield from self._enter_zone(name, track, Reason.EDITED)
        else:
            yield from self._enter_zone(name, track, self._reason_of(track))

    def _enter_zone(self, name: str, track: Track, reason: Reason) -> Iterator[TrackEvent]:
        begun = self._zones[name].enter(track)
        if begun:
            yield self._zone_event(ZONE_ENTERED, name, track, begun, reason)

    def _leave_zone(self, name: str, track: Track, reason: Reason) -> Iterator[TrackEvent]:
        ended = self._zones[name].leave(track)
        if ended:
            yield self._zone_event(ZONE_LEFT, name, track, ended, reason)

    def _zone_event(self, event_type: str, name: str, track: Track, stay: Stay, reason: Reason) -> TrackEvent:
        zone = self._zones[name]
        fields: Dict[str, Any] = {"zone": name, "label": zone.label_of(stay), "track": stay.track_number}
        if event_type == ZONE_LEFT:
            fields["dwell"] = round(stay.until - stay.since, 2)
        fields["occupancy"] = zone.occupancy()
        fields["reason"] = reason.value
        fields.update(_box_and_score_of_counted(stay.counted, track))
        return TrackEvent(event_type, track, fields)

    def _report_crossing(self, name: str, track: Track, crossing: LineCrossing) -> Iterator[TrackEvent]:
        """Yields the line's event if it counts the crossing, and those of the routes that the crossing completes."""
        line = self._lines[name]
        if crossing.verdict is Verdict.COUNTED:
            yield self._crossing_event(name, track, crossing.direction)
        elif crossing.verdict is Verdict.OTHER_CLASS and not self._riders.is_represented(track, line.figure.labels):
            by_label = self.uncounted_crossings.setdefault(name, {})
            by_label[track.label] = by_label.get(track.label, 0) + 1
        for route, trip in self._routes.note_crossing(track, line, crossing):
            yield _route_event(route, track, trip, self._routes.metres_of(route))

    def _crossing_event(self, name: str, track: Track, direction: str) -> TrackEvent:
        labels = self._lines[name].figure.labels
        counted = self._riders.vehicle_of(track, labels) or track
        fields = {"line": name, "direction": direction, "label": counted.label_among(labels), "track": counted.number}
        fields.update(_box_and_score_of_counted(counted, track))
        return TrackEvent(LINE_CROSSED, track, fields)


def _route_event(name: str, track: Track, trip: Trip, metres: Optional[float]) -> TrackEvent:
    fields = {"route": name, "label": trip.label, "track": trip.counted.number, "seconds": round(trip.seconds, 3)}
    if metres is not None:
        fields["speed_kmh"] = speed_kmh(metres, trip.seconds)
    fields.update(_box_and_score_of_counted(trip.counted, track))
    return TrackEvent(ROUTE_COMPLETED, track, fields)
