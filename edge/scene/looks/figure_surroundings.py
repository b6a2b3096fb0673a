"""Knows which places of a view lie near a line or a zone."""

import math
from typing import Dict, FrozenSet, Sequence, Set, Tuple

from edge.scene.geometry import Box, FrameSize, centre_of, distance_to_border, in_pixels, longer_side
from edge.scene.looks.scales import LookScales
from edge.scene.rules import SceneRules
from edge.scene.track import Track
from edge.util.polygons import contains

_REACH = 2.4  # sides of a place. An object must be tracked for a while before it gets to a figure
_HALF_LIFE = 30.0  # seconds, of the counts of the objects near figures
_FAR_SHARE = 0.3  # of those objects, below which the scene is a near one

Place = Tuple[int, int]  # row and column


class FigureSurroundings:
    """Tells what the figures near a box count. It works that out for each place when it is first asked."""

    def __init__(self, rules: SceneRules, size: FrameSize, scales: LookScales) -> None:
        self._lines = [(in_pixels(line.points, size), line.labels) for line in rules.lines.values()]
        self._zones = [(in_pixels(zone.points, size), zone.labels) for zone in rules.zones.values()]
        self._alerts_watch_all = any(rule.condition.place is None for rule in rules.alerts.values())
        self._side = scales.far_below
        self._labels: Dict[Place, FrozenSet[str]] = {}
        self._sightings = 0.0
        self._far_sightings = 0.0
        self._counted_at = -math.inf

    @property
    def background_matters(self) -> bool:
        """Whether places away from the figures get close-ups. They do not if what the figures count is mostly near.

        Most streets have far objects somewhere, which would otherwise keep the engine busy for no count's sake.
        """
        if self._alerts_watch_all:
            return True
        return self._sightings < 1 or self._far_sightings >= _FAR_SHARE * self._sightings

    def note_tracks(self, tracks: Sequence[Track], now: float) -> None:
        """Counts the objects that are moving near the figures. Call it at even intervals."""
        decay = 0.5 ** ((now - self._counted_at) / _HALF_LIFE)
        self._counted_at = now
        self._sightings *= decay
        self._far_sightings *= decay
        if not (self._lines or self._zones):
            return
        for track in tracks:
            if track.confirmed and not track.parked and track.label in self.labels_counted_near(track.box):
                self._sightings += 1
                if longer_side(track.box) < self._side:
                    self._far_sightings += 1

    def labels_counted_near(self, box: Box) -> FrozenSet[str]:
        """Returns the labels that the figures near the box count. It is empty if there is no figure near."""
        x, y = centre_of(box)
        place = math.floor(y / self._side), math.floor(x / self._side)
        if place not in self._labels:
            self._labels[place] = self._labels_near(place)
        return self._labels[place]

    def _labels_near(self, place: Place) -> FrozenSet[str]:
        row, column = place
        centre = (column + 0.5) * self._side, (row + 0.5) * self._side
        near: Set[str] = set()
        for points, labels in (*self._lines, *self._zones):
            if not labels <= near and distance_to_border(points, centre) <= _REACH * self._side:
                near |= labels
        for points, labels in self._zones:
            if not labels <= near and contains(points, centre):
                near |= labels
        return frozenset(near)
