"""Works out the moment at which an object crossed a line, to a fraction of a frame.

A line counts some frames late, and by the smoothed box, which lags. So the time comes from the detections themselves:
a straight line is fitted to their distances from the line, which evens out their jitter.
"""

import math
from collections import deque
from typing import Deque, Dict, NamedTuple, Optional, Sequence, Tuple

from edge.core.region import Region
from edge.scene.geometry import Box, area
from edge.scene.line_fit import FitPoint, time_of_zero
from edge.scene.lines import IN, OUT, LineCounter
from edge.scene.trajectory import cut_sides

_WINDOW = 0.6  # seconds before and after a crossing whose detections may be fitted
_MOST_SIGHTINGS = 36  # on each side of a crossing, which fills the window at 60 fps
_CUT_WEIGHT = 0.05  # in the fit, of a box that the picture's edge has cut, since its true size is a guess
_LONGEST_EXTRAPOLATION = 1.5  # seconds before the first detection or after the last


class _Sighting(NamedTuple):
    """One detection of a track."""

    time: float
    box: Box
    cut: Tuple[bool, bool, bool, bool]  # whether the picture's edge may have cut the left, top, right and bottom


class Transit:
    """The detections around one crossing. It takes in later ones too, so its time is best asked for late.

    `fullest` is a detection that shows as much of the object as any, and gives its size to those that are cut.
    """

    def __init__(self, line: LineCounter, direction: str, recent: Sequence[_Sighting], fullest: _Sighting) -> None:
        self.direction = direction
        self._line = line
        self._fullest = fullest
        self._noticed_at = recent[-1].time

        # The last two are kept however far apart they are, because the line may lie between them.
        *earlier, latest = recent
        self._sightings = [sighting for sighting in earlier if latest.time - sighting.time <= _WINDOW] or earlier[-1:]
        self._first_past = len(self._sightings)  # the index of the first detection past the line
        self._sightings.append(latest)

    def add(self, sighting: _Sighting) -> None:
        if _shows_more(sighting, than=self._fullest):
            self._fullest = sighting
        is_near = sighting.time - self._noticed_at <= _WINDOW and len(self._sightings) < 2 * _MOST_SIGHTINGS
        if is_near or len(self._sightings) < 2:
            self._sightings.append(sighting)

    def time(self) -> float:
        """Returns the stream time at which the object's anchor was on the line."""
        points = [self._point_of(sighting) for sighting in self._sightings]
        fitted = time_of_zero(points, self._first_past)
        if fitted is None:  # it stood on the line, so the fit says nothing
            return self._noticed_at
        earliest = points[0].time
        latest = points[-1].time
        if all(point.distance > 0 for point in points):
            earliest -= _LONGEST_EXTRAPOLATION
        if all(point.distance < 0 for point in points):
            latest += _LONGEST_EXTRAPOLATION
        return min(max(fitted, earliest), latest)

    def _point_of(self, sighting: _Sighting) -> FitPoint:
        box = _uncut_box(sighting, self._fullest.box)
        pixels = self._line.distance_of(box)
        if self.direction == OUT:
            pixels = -pixels
        # Perspective scales the distance and the box alike. So in box sizes, a steady speed gives a straight line.
        sizes = pixels / math.sqrt(area(box))
        weight = 1 / (1 + sizes**2)  # the further from the line, the more an error in the box's size matters
        if any(sighting.cut):
            weight *= _CUT_WEIGHT
        return FitPoint(sighting.time, sizes, weight)


class CrossingTimer:
    """Keeps one track's latest detections, and those around its latest change of side at each line."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._recent: Deque[_Sighting] = deque(maxlen=_MOST_SIGHTINGS)
        self._fullest: Optional[_Sighting] = None  # the latest of those with the fewest cut sides
        self._transits: Dict[LineCounter, Transit] = {}

    def add(self, now: float, box: Box, lines: Sequence[LineCounter]) -> None:
        """Takes in a detection. The first counts as a change of side, as a line may lie on its way from the edge."""
        sighting = _Sighting(now, box, cut_sides(box, self._region))
        self._recent.append(sighting)
        if self._fullest is None or sum(sighting.cut) <= sum(self._fullest.cut):
            self._fullest = sighting
        for line in lines:
            side = IN if line.distance_of(box) > 0 else OUT
            transit = self._transits.get(line)
            if transit and transit.direction == side:
                transit.add(sighting)
            else:
                self._transits[line] = Transit(line, side, self._recent, self._fullest)

    def keep_only(self, lines: Sequence[LineCounter]) -> None:
        """Forgets all other lines."""
        self._transits = {line: transit for line, transit in self._transits.items() if line in lines}

    def transit(self, line: LineCounter, direction: str) -> Transit:
        """Returns the latest crossing in this direction. If the track is still short of the line, it is the next."""
        transit = self._transits.get(line)
        if transit and transit.direction == direction:
            return transit
        assert self._fullest is not None
        return Transit(line, direction, self._recent, self._fullest)


def _shows_more(sighting: _Sighting, than: _Sighting) -> bool:
    """Returns whether more of the object has come into the picture."""
    cut_now = sum(sighting.cut)
    cut_before = sum(than.cut)
    return cut_now < cut_before or (0 < cut_now == cut_before and area(sighting.box) > area(than.box))


def _uncut_box(sighting: _Sighting, full_box: Box) -> Box:
    """Extends a box beyond the picture's edge, to the size of `full_box`. A cut box's centre moves at half speed."""
    x1, y1, x2, y2 = sighting.box
    left, top, right, bottom = sighting.cut
    full_width = full_box[2] - full_box[0]
    full_height = full_box[3] - full_box[1]
    if bottom and not (left or right):  # objects are nearest there, and change in size from frame to frame
        full_height *= (x2 - x1) / full_width
    x1, x2 = _uncut_span(x1, x2, left, right, full_width)
    y1, y2 = _uncut_span(y1, y2, top, bottom, full_height)
    return x1, y1, x2, y2


def _uncut_span(low: float, high: float, low_is_cut: bool, high_is_cut: bool, length: float) -> Tuple[float, float]:
    if low_is_cut and not high_is_cut:
        return min(low, high - length), high
    if high_is_cut and not low_is_cut:
        return low, max(high, low + length)
    return low, high
