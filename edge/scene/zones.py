"""Keeps count of the objects in one zone."""

from collections import Counter
from typing import Dict, Iterable, List, Optional, Set

from edge.scene.geometry import (
    FieldOfView,
    anchor_of,
    distance_to_border,
    in_pixels,
    jitter_margin,
    widest_jitter_margin,
)
from edge.scene.riders import Riders
from edge.scene.rules import Figure
from edge.scene.track import Track
from edge.scene.trajectory import EdgePassage
from edge.util.polygons import contains


class Stay:
    """One object's time in a zone. A rider and their vehicle share one, until the last of the two has left."""

    def __init__(self, track: Track, since: float) -> None:
        self.track_number = track.number  # never changes, so that the entry and the exit carry the same
        self.counted = track  # whose label and box its events have: of a rider and a vehicle, the vehicle
        self.since = since
        self.until = since


class ZoneCounter:
    """A track enters with two hits in a row inside, and leaves with two that are clear of the border outside.

    Between those two hits, the change of side is pending. `tracks` are those that exist when the zone is drawn.
    """

    def __init__(self, figure: Figure, view: FieldOfView, riders: Riders, tracks: Iterable[Track]) -> None:
        self.figure = figure
        self._riders = riders
        self._stays: Dict[Track, Stay] = {}  # of the tracks that are inside
        self._pending_since: Dict[Track, float] = {}
        self._undecided_since_edit = set(tracks)
        self._ever_inside: Set[Track] = set()
        self.set_view(view)

    def occupants(self) -> List[Track]:
        return list(self._stays)

    def occupancy(self) -> int:
        """Returns the number of objects inside. A rider and their vehicle are one."""
        return len(set(self._stays.values()))

    def occupancy_by_label(self) -> Dict[str, int]:
        return dict(Counter(self.label_of(stay) for stay in set(self._stays.values())))

    def label_of(self, stay: Stay) -> str:
        track = stay.counted
        return track.label_among(self.figure.labels) or track.label

    def is_occupant(self, track: Track) -> bool:
        return track in self._stays

    def is_pending(self, track: Track) -> bool:
        return track in self._pending_since

    def has_visible_pending_track(self) -> bool:
        return any(not track.misses for track in self._pending_since)

    def is_undecided_since_edit(self, track: Track) -> bool:
        """Returns whether the track was there when the zone was drawn, and its side has not been decided since."""
        return track in self._undecided_since_edit

    def set_view(self, view: FieldOfView) -> None:
        self._bottom = view.region.y2
        self._widest_margin = widest_jitter_margin(view.region)
        self._polygon = in_pixels(self.figure.points, view.size)

    def edit(self, figure: Figure, view: FieldOfView, tracks: Iterable[Track]) -> List[Track]:
        """Redraws the zone. Returns the occupants that it no longer holds, for which the caller must call `leave`."""
        self.figure = figure
        self.set_view(view)
        self._undecided_since_edit.update(tracks)
        return [track for track in self._stays if not track.label_among(figure.labels) or not self._holds(track)]

    def update(self, track: Track, now: float) -> bool:
        """Takes in a track's hit. Returns whether it has changed sides, which calls for `enter` or `leave`."""
        if self._holds(track) == (track in self._stays):
            self._pending_since.pop(track, None)
            self._undecided_since_edit.discard(track)
            return False
        pending_since = self._pending_since.setdefault(track, now)
        return pending_since < now and track.confirmed

    def lies_on_passage(self, track: Track, passage: EdgePassage, arriving: bool) -> bool:
        """Returns whether a track that never entered came through the zone at the picture's edge, or went that way."""
        if track in self._ever_inside or not track.label_among(self.figure.labels):
            return False
        if self._riders.vehicle_of(track, self.figure.labels):
            return False  # the vehicle's passage counts for both
        if self._holds(track):
            return not arriving  # an arriving track enters with its next hit, but a lost one gets no further hit
        return contains(self._polygon, passage.edge_point(self.figure.anchor))

    def enter(self, track: Track) -> Optional[Stay]:
        """Returns the stay that begins, or None if the track joins that of its rider or vehicle."""
        since = self._pending_since.pop(track, track.visible_at)
        self._undecided_since_edit.discard(track)
        self._ever_inside.add(track)
        counted = self._riders.vehicle_of(track, self.figure.labels) or track
        partner = self._riders.partner_of(track, self.figure.labels)
        if partner and partner in self._stays:
            shared = self._stays[partner]
            shared.counted = counted
            self._stays[track] = shared
            return None
        self._stays[track] = Stay(counted, since)
        return self._stays[track]

    def leave(self, track: Track) -> Optional[Stay]:
        """Returns the stay that ends, or None if the track's rider or vehicle is still inside."""
        self._undecided_since_edit.discard(track)
        left_at = self._pending_since.pop(track, track.visible_at)
        stay = self._stays.pop(track)
        stay.until = max(stay.until, left_at)
        if stay in self._stays.values():
            return None
        return stay

    def mount(self, rider: Track) -> Optional[Stay]:
        """Moves a rider into their vehicle's stay, if each of them has one. Returns the rider's, which ends."""
        vehicle = self._riders.vehicle_of(rider, self.figure.labels)
        if vehicle is None or rider not in self._stays:
            return None
        if vehicle not in self._stays or self._stays[vehicle] is self._stays[rider]:
            self._stays[rider].counted = vehicle
            return None
        ended = self.leave(rider)
        self._stays[rider] = self._stays[vehicle]
        return ended

    def dismount(self, rider: Track, vehicle: Track) -> Optional[Stay]:
        """Leaves a shared stay to the one whose number it has; the other will enter anew.

        Returns the stay if that ends it, which it does when only the other one was inside.
        """
        stay = self._stays.get(rider) or self._stays.get(vehicle)
        if stay is None:
            return None
        if not rider.label_among(self.figure.labels) or not vehicle.label_among(self.figure.labels):
            return None
        if vehicle in self._stays and self._stays[vehicle] is not stay:  # each has a stay of their own already
            return None

        owner, other = (rider, vehicle) if stay.track_number == rider.number else (vehicle, rider)
        ended = self.leave(other) if other in self._stays else None
        if ended is None:
            stay.counted = owner
        return ended

    def forget(self, track: Track) -> None:
        """Forgets a track that is not inside."""
        self._undecided_since_edit.discard(track)
        self._ever_inside.discard(track)
        self._pending_since.pop(track, None)

    def _holds(self, track: Track) -> bool:
        """Returns whether the track's latest hit counts as inside."""
        anchor = anchor_of(track.box, self.figure.anchor, self._bottom)
        if track not in self._stays:
            return track.label_among(self.figure.labels) is not None and contains(self._polygon, anchor)
        # Once a track is inside, neither a change of label nor jitter at the border puts it out.
        if contains(self._polygon, anchor):
            return True
        margin = jitter_margin(track.box, track.detection.box, self._widest_margin)
        return distance_to_border(self._polygon, anchor) < margin
