"""Decides which motion is worth a close-up, in case it is a far object that has no track yet."""

import math
from typing import Collection, Iterator, List, Sequence

from edge.core.region import Region
from edge.scene.geometry import Box, longer_side
from edge.scene.looks.far_motion import FarMotion, MovingPlace
from edge.scene.looks.figure_surroundings import FigureSurroundings
from edge.scene.looks.scales import LookScales
from edge.scene.looks.targets import (
    NEAR_FIGURE_FACTOR,
    NEW_MOTION_WEIGHT,
    USUAL_MOTION_WEIGHT,
    CloseUpTarget,
    after_waiting,
)
from edge.scene.track import Track

_EXPLAINED_MARGIN = 0.5  # sizes around a moving track, in which motion is its own or its shadow's
_RETRY_EVERY = 2.0  # seconds between close-ups of the usual motion near figures, which might hide an object


class MotionSearch:
    """Holds the places of the last sample of motion that are worth a close-up, until they have had one."""

    def __init__(self, motion: FarMotion, surroundings: FigureSurroundings, scales: LookScales) -> None:
        self.places: List[MovingPlace] = []
        self._motion = motion
        self._surroundings = surroundings
        self._scales = scales
        self._tracked_boxes_before: List[Box] = []
        self._new_motion_since = -math.inf  # since when new motion has been waiting for a close-up
        self._retried_at = -math.inf
        self._last_object_size = scales.far_below / 2

    @property
    def has_new_motion(self) -> bool:
        return any(place.is_new for place in self.places)

    def update(self, tracks: Sequence[Track], doubtful: Collection[Track], now: float) -> None:
        """Takes in a new sample of motion. `doubtful` are far tracks that no close-up has found yet."""
        # Motion shows both where an object is and where it was at the sample before.
        tracked_boxes = [_explained_box(track) for track in tracks if track not in doubtful]
        explained = tracked_boxes + self._tracked_boxes_before
        self._tracked_boxes_before = tracked_boxes
        # A doubtful track that flickers may be nothing, so it gets no more close-ups than motion would.
        marked = [track.box for track in doubtful if track.confirmed and track.misses]

        if not self.has_new_motion:
            self._new_motion_since = now
        moving_places = self._motion.moving_places(explained, marked)
        self.places = [place for place in moving_places if self._is_worth_a_close_up(place, now)]

    def note_object(self, box: Box, size: float) -> None:
        """Notes that close-ups are following a moving object."""
        self._motion.note_object(box)
        self._last_object_size = size

    def targets(self, now: float) -> Iterator[CloseUpTarget]:
        for place in self.places:
            if place.is_new:
                weight = NEW_MOTION_WEIGHT * after_waiting(now - self._new_motion_since)
            else:
                suspicion = (place.strength / place.usual_strength) ** 2
                weight = USUAL_MOTION_WEIGHT * suspicion * after_waiting(now - place.looked_at)
            if self._surroundings.labels_counted_near(place.box):
                weight *= NEAR_FIGURE_FACTOR
            yield CloseUpTarget(place.box, self._size_at(place), weight)

    def note_close_ups(self, close_ups: Sequence[Region], now: float) -> None:
        """Drops the places that the close-ups show. After a retry, all usual motion waits for the next."""
        remaining = []
        for place in self.places:
            if not self._scales.any_shows(close_ups, place.box, self._size_at(place)):
                remaining.append(place)
                continue
            self._motion.note_close_up(place, now)
            if place.is_new:
                self._new_motion_since = now
            else:
                self._retried_at = now
        self.places = [place for place in remaining if self._is_worth_a_close_up(place, now)]

    def _is_worth_a_close_up(self, place: MovingPlace, now: float) -> bool:
        if self._surroundings.labels_counted_near(place.box):
            return place.is_new or now - self._retried_at >= _RETRY_EVERY
        return place.is_new and self._surroundings.background_matters

    def _size_at(self, place: MovingPlace) -> float:
        """Returns the size of object to look for. In a tree or in rain, the size of the motion says nothing."""
        return place.size if place.is_new else self._last_object_size


def _explained_box(track: Track) -> Box:
    """Returns the area in which motion is no sign of another object."""
    x1, y1, x2, y2 = track.box
    margin = 0.0 if track.parked else _EXPLAINED_MARGIN * longer_side(track.box)
    return x1 - margin, y1 - margin, x2 + margin, y2 + margin
