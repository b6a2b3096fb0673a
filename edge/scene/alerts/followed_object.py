"""One object across its tracks: whether it is still there, and whether a new track may be its own."""

import enum
import math
from typing import AbstractSet, Container, Dict, List, NamedTuple, Optional

from edge.core.region import Region
from edge.scene.alerts.memory import RememberedObject
from edge.scene.alerts.stays import ObjectStay
from edge.scene.colours import colour_distance
from edge.scene.geometry import Box, FrameSize, centre_of, iou, longer_side, scaled
from edge.scene.label_kinds import LabelKinds
from edge.scene.track import Track
from edge.util.polygons import Point

# An object is waited for as long as it had rested, within these bounds. The seconds are those that were watched.
_SHORTEST_WAIT = 10.0
_LONGEST_WAIT_FOR_PERSON = 30.0
_LONGEST_WAIT = 3600.0  # a model may lose a parked car for long, as in rain or at dusk

_SAME_PLACE_IOU = 0.5
_SETTLED_AFTER = 60.0  # seconds at rest, after which an object is expected to stay where it is
_OVERLAP = 1.0  # seconds by which an object's new track may start before the old one is last seen
_ALIKE_COLOURS = 2.0  # the `colour_distance` below which two tracks may show one object

# How far a hidden object may get from where it was last seen or is expected, in longer sides of its box.
_FIRST_REACH = 0.5
_REACH_PER_SECOND = 0.5
_FARTHEST_REACH = 2.0
_FARTHEST_REACH_FROM_REST = 1.0


class Presence(enum.Enum):
    IN_SIGHT = enum.auto()  # the model found it in the last frame in which it could have
    HIDDEN = enum.auto()  # the model misses it, but its track goes on
    LOST = enum.auto()  # it has no track, and may get a new one
    GONE = enum.auto()  # it has walked or driven out of the picture


class Candidate(NamedTuple):
    """A confirmed track that belongs to no object yet."""

    track: Track
    found_at: float  # when it began, or when it was found again after its object had gone on with another track
    is_at_start: bool  # whether it was there when this run began


class FollowedObject:
    """`track` is its latest, which may have ended. One that an earlier run has handed over has none at first."""

    def __init__(self, label: str, box: Box, now: float) -> None:
        self.label = label
        self.track: Optional[Track] = None
        self.presence = Presence.LOST
        self.stays: Dict[Optional[str], ObjectStay] = {}  # by zone. None stands for the whole view
        self.passed_at: Dict[str, float] = {}  # by alert, when it last crossed that one's line or finished its route

        self._box = box
        self._first_seen_at = now
        self._seen_at = now
        self._rest_box = box
        self._resting_since = now
        self._missing_for = 0.0  # watched seconds
        self._missing_over_gap = False

    @classmethod
    def restored(cls, remembered: RememberedObject, size: FrameSize, last_watched: float) -> "FollowedObject":
        followed = cls(remembered.label, scaled(remembered.box, *size), last_watched)
        if remembered.rested is None:
            followed._first_seen_at = -math.inf
        else:
            followed._resting_since = last_watched - remembered.rested
            followed._first_seen_at = followed._resting_since
        followed.stays = {stay.zone: ObjectStay.restored(stay, last_watched) for stay in remembered.stays}
        return followed

    def remembered(self, size: FrameSize, now: float) -> RememberedObject:
        box = scaled(self._rest_box if self.is_settled else self._box, 1 / size[0], 1 / size[1])
        stays = tuple(stay.remembered(zone, now) for zone, stay in self.stays.items())
        return RememberedObject(self.label, box, self._rested if self.is_settled else None, stays)

    @property
    def is_tracked(self) -> bool:
        return self.presence in (Presence.IN_SIGHT, Presence.HIDDEN)

    @property
    def is_settled(self) -> bool:
        """Whether it has rested for long, or for most of the time since it was first seen."""
        if self.track and not self.track.parked and self._rested < _SETTLED_AFTER:
            return False
        return self._rested >= min(_SETTLED_AFTER, (self._seen_at - self._first_seen_at) / 2)

    @property
    def _rested(self) -> float:
        return self._seen_at - self._resting_since

    def follow(self, track: Track) -> None:
        """Takes in a track that has a detection in this frame."""
        self.track = track
        self.label = track.label
        self.presence = Presence.IN_SIGHT
        self._box = track.box
        self._seen_at = track.visible_at
        self._missing_for = 0.0
        self._missing_over_gap = False
        if iou(track.box, self._rest_box) < _SAME_PLACE_IOU:
            self._rest_box = track.box
            self._resting_since = track.visible_at

    def note_missed(self, is_tracked: bool, region: Region, watched_seconds: float) -> None:
        """Notes a frame without a detection of it. `watched_seconds` have passed since the frame before."""
        if self.presence is not Presence.IN_SIGHT:
            self._missing_for += watched_seconds
        if self.track is None or not self.is_tracked:
            return
        self._seen_at = self.track.visible_at  # which has moved on if frames were skipped for lack of motion
        if is_tracked:
            self.presence = Presence.HIDDEN if self.track.absences else Presence.IN_SIGHT
        else:
            self.presence = Presence.GONE if _has_left(self.track, region) else Presence.LOST

    def note_gap(self, scale_x: float, scale_y: float) -> None:
        """Notes time that was not watched. The scales carry its place over to a frame of another size."""
        self._missing_over_gap = True
        self._box = scaled(self._box, scale_x, scale_y)
        self._rest_box = scaled(self._rest_box, scale_x, scale_y)

    def keep_only(self, zones: Container[Optional[str]], alerts: Container[str]) -> None:
        """Forgets its stays in other zones, and what it has had of other alerts."""
        self.stays = {zone: stay for zone, stay in self.stays.items() if zone in zones}
        self.passed_at = {name: at for name, at in self.passed_at.items() if name in alerts}
        for stay in self.stays.values():
            stay.keep_only(alerts)

    def outlasts_long_gap(self, people: AbstractSet[str]) -> bool:
        """Tells whether what is found in its place after a long gap is likely to be this object still."""
        is_parked = self.is_settled or (self.track is not None and self.track.parked)
        return is_parked and self.label not in people

    def is_given_up(self, kinds: LabelKinds) -> bool:
        if self.presence is not Presence.LOST:
            return self.presence is Presence.GONE
        longest = _LONGEST_WAIT_FOR_PERSON if self.label in kinds.people else _LONGEST_WAIT
        return self._missing_for >= min(max(self._rested, _SHORTEST_WAIT), longest)

    def distance_to(self, new: Track) -> float:
        """Returns how far a track is from where this was last seen or is expected, in longer sides of its box."""
        x, y = centre_of(new.box)
        pixels = min(math.hypot(x - place_x, y - place_y) for place_x, place_y in self._places())
        return pixels / longer_side(self._box)

    def search_area(self) -> Box:
        """Returns an area that every track touches which `may_continue_as` would accept."""
        if self.track is None:
            return -math.inf, -math.inf, math.inf, math.inf
        reach = _FARTHEST_REACH * longer_side(self._box)
        xs, ys = zip(*self._places())
        return min(xs) - reach, min(ys) - reach, max(xs) + reach, max(ys) + reach

    def _places(self) -> List[Point]:
        """Returns the centre at which it was last seen, and that at which its track is expected."""
        boxes = [self._box, self.track.filter.box] if self.track else [self._box]
        return [centre_of(box) for box in boxes]

    def may_continue_as(self, candidate: Candidate, kinds: LabelKinds, region: Region) -> bool:
        """Tells whether the candidate may show this object, which is hidden or lost."""
        new = candidate.track
        if (self.label in kinds.people) != (new.label in kinds.people):
            return False
        same_place = iou(self._box, new.box) >= _SAME_PLACE_IOU
        same_label = new.label_among({self.label}) is not None
        if self.track is None:  # nobody knows how far one that was moving about has got during a restart
            return same_place or (candidate.is_at_start and same_label and not self.is_settled)

        if candidate.found_at < self._seen_at - _OVERLAP or _has_left(self.track, region):
            return False
        looks_alike = colour_distance(self.track.colours, new.colours) < _ALIKE_COLOURS
        if same_place:  # a light that comes on changes all colours
            return looks_alike or self._missing_over_gap or self._missing_for < _LONGEST_WAIT_FOR_PERSON
        if not (same_label and looks_alike and self._missing_for < _SHORTEST_WAIT):
            return False
        if new.entry_passage(region):  # it has come into the picture, where the other one was still inside
            return False
        farthest = _FARTHEST_REACH_FROM_REST if self.track.parked else _FARTHEST_REACH
        reach = _FIRST_REACH + _REACH_PER_SECOND * (new.visible_at - self._seen_at)
        return self.distance_to(new) <= min(reach, farthest)


def _has_left(track: Track, region: Region) -> bool:
    """Tells whether a missed track was on its way out of the picture, or is expected outside it by now."""
    x, y = centre_of(track.filter.box)
    is_inside = region.x1 <= x <= region.x2 and region.y1 <= y <= region.y2
    return not is_inside or track.exit_passage(region) is not None
