"""Works out who rides what, so that a line or zone can count the two as one object."""

import math
from typing import AbstractSet, Dict, List, NamedTuple, Optional, Sequence, Tuple

from edge.scene.box_index import BoxIndex
from edge.scene.geometry import Box, centre_of, longer_side
from edge.scene.label_kinds import LabelKinds
from edge.scene.track import Track
from edge.util.polygons import Point

_LEAST_TRAVEL = 0.2  # of the vehicle's longer side: how far the two must have moved together
_MOST_SLIP = 0.5  # of that distance, by which the person may have moved differently
_FEET_BELOW = 0.15  # of the vehicle's height, by which a rider's box may reach below the vehicle's
_APART_AFTER = 0.7  # seconds off the vehicle that end a ride


class RiderPair(NamedTuple):
    person: Track
    vehicle: Track


class _Meeting(NamedTuple):
    """Where a person and a vehicle were when the person first seemed to sit on it."""

    person_centre: Point
    vehicle_centre: Point
    on_arrival: bool  # one of the two was still tentative, so it has never been known without the other


def _sits_on(person: Box, vehicle: Box) -> bool:
    x, y = centre_of(person)
    left, top, right, bottom = vehicle
    feet = person[3]
    vehicle_height = bottom - top
    feet_on_it = top < feet < bottom + _FEET_BELOW * vehicle_height
    higher = y < (top + bottom) / 2
    at_same_distance = 0.5 < (feet - person[1]) / vehicle_height < 2.5  # from the camera, judged by their heights
    return left < x < right and feet_on_it and higher and at_same_distance


def _moved_together(pair: RiderPair, meeting: _Meeting) -> bool:
    """Tells a rider from someone who walks past a parked bicycle, or whom a cyclist passes."""
    person_x, person_y = centre_of(pair.person.box)
    vehicle_x, vehicle_y = centre_of(pair.vehicle.box)
    dx = vehicle_x - meeting.vehicle_centre[0]
    dy = vehicle_y - meeting.vehicle_centre[1]
    travel = math.hypot(dx, dy)
    slip = math.hypot(person_x - meeting.person_centre[0] - dx, person_y - meeting.person_centre[1] - dy)
    return travel > _LEAST_TRAVEL * longer_side(pair.vehicle.box) and slip < _MOST_SLIP * travel


def _sideways_offset(pair: RiderPair) -> float:
    return abs(centre_of(pair.person.box)[0] - centre_of(pair.vehicle.box)[0])


def _seated_pairs(tracks: Sequence[Track], kinds: LabelKinds) -> List[RiderPair]:
    """Returns each person and vehicle whose boxes look like a ride, the best centred pair first."""
    vehicles = [track for track in tracks if track.label in kinds.sometimes_ridden]
    if not vehicles:
        return []
    people = [track for track in tracks if track.label in kinds.people]
    people_boxes = BoxIndex([person.detection.box for person in people])
    pairs = []
    for vehicle in vehicles:
        for index in people_boxes.touching(vehicle.detection.box):
            person = people[index]
            if _sits_on(person.detection.box, vehicle.detection.box):
                pairs.append(RiderPair(person, vehicle))
    return sorted(pairs, key=_sideways_offset)


def _is_briefly_missed(pair: RiderPair, now: float) -> bool:
    person, vehicle = pair
    is_missed = person.misses > 0 or vehicle.misses > 0
    return is_missed and now - min(person.visible_at, vehicle.visible_at) < _APART_AFTER


class Riders:
    """A vehicle has one rider at most, so a second cyclist whose bicycle the model misses is still counted."""

    def __init__(self) -> None:
        self._vehicle_of: Dict[Track, Track] = {}
        self._rider_of: Dict[Track, Track] = {}
        self._seated_at: Dict[Track, float] = {}  # when each rider was last on their vehicle
        self._meetings: Dict[RiderPair, _Meeting] = {}  # of the pairs that may turn out to be rides

    def vehicle_of(self, track: Track, labels: AbstractSet[str]) -> Optional[Track]:
        """Returns what `track` rides, if a figure with these labels counts both."""
        vehicle = self._vehicle_of.get(track)
        if vehicle and track.label_among(labels) and vehicle.label_among(labels):
            return vehicle
        return None

    def partner_of(self, track: Track, labels: AbstractSet[str]) -> Optional[Track]:
        """Returns what `track` rides or who rides it, if a figure with these labels counts both."""
        rider = self._rider_of.get(track)
        if rider:
            return rider if self.vehicle_of(rider, labels) else None
        return self.vehicle_of(track, labels)

    def is_represented(self, track: Track, labels: AbstractSet[str]) -> bool:
        """Returns whether another track stands for this one at a figure whose labels do not include it.

        A vehicle always stands for its rider. A rider stands for the vehicle if the figure counts them.
        """
        rider = self._rider_of.get(track)
        return track in self._vehicle_of or bool(rider and rider.label_among(labels))

    def update(self, visible: Sequence[Track], kinds: LabelKinds, now: float) -> Tuple[List[RiderPair], List[Track]]:
        """Takes in one frame's tracks. Returns the pairs that have parted, and the people who have got on a vehicle."""
        dismounted = self._end_rides(visible, now) if self._vehicle_of else []
        nothing_to_ride = kinds.sometimes_ridden.isdisjoint([track.label for track in visible])
        if nothing_to_ride and not self._meetings:
            return dismounted, []
        mounted = self._begin_rides(visible, kinds, now)
        return dismounted, mounted

    def forget(self, track: Track) -> None:
        """Ends the ride that `track` is a part of."""
        self._meetings = {pair: meeting for pair, meeting in self._meetings.items() if track not in pair}
        rider = self._rider_of.get(track, track)
        if rider in self._vehicle_of:
            vehicle = self._vehicle_of.pop(rider)
            del self._rider_of[vehicle]
            del self._seated_at[rider]

    def _end_rides(self, visible: Sequence[Track], now: float) -> List[RiderPair]:
        riders = [track for track in visible if track in self._vehicle_of]
        dismounted = []
        for rider in riders:
            vehicle = self._vehicle_of[rider]
            # While a vehicle is missed, its predicted box moves on with the rider, and its last detection does not.
            vehicle_box = vehicle.filter.box if vehicle.misses else vehicle.detection.box
            if _sits_on(rider.detection.box, vehicle_box):
                self._seated_at[rider] = now
            elif now - self._seated_at[rider] > _APART_AFTER:
                dismounted.append(RiderPair(rider, vehicle))
        for pair in dismounted:
            self.forget(pair.person)
        return dismounted

    def _begin_rides(self, visible: Sequence[Track], kinds: LabelKinds, now: float) -> List[Track]:
        unpaired = [track for track in visible if track not in self._vehicle_of and track not in self._rider_of]

        # A frame in which the model misses one of the two says nothing against their meeting.
        meetings = {pair: meeting for pair, meeting in self._meetings.items() if _is_briefly_missed(pair, now)}
        mounted = []
        for pair in _seated_pairs(unpaired, kinds):
            person, vehicle = pair
            both_confirmed = person.confirmed and vehicle.confirmed
            meeting = self._meetings.get(pair)
            if meeting is None:
                meeting = _Meeting(centre_of(person.box), centre_of(vehicle.box), on_arrival=not both_confirmed)
            meetings[pair] = meeting
            if person in self._vehicle_of or vehicle in self._rider_of:
                continue  # a better centred pair has just taken one of them
            # Under a label that cars share, someone who steps out from behind a parked one would pass for its rider.
            arrived_together = meeting.on_arrival and both_confirmed and vehicle.label in kinds.ridden
            if arrived_together or _moved_together(pair, meeting):
                self._vehicle_of[person] = vehicle
                self._rider_of[vehicle] = person
                self._seated_at[person] = now
                mounted.append(person)
        self._meetings = meetings
        return mounted
