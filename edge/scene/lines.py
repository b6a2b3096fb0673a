"""Counts the crossings of one line."""

import enum
import math
from typing import Dict, Iterable, NamedTuple, Optional, Set, Tuple

from edge.core.region import Region
from edge.scene.geometry import (
    LEAST_MARGIN,
    Box,
    FieldOfView,
    anchor_of,
    in_pixels,
    jitter_margin,
    widest_jitter_margin,
)
from edge.scene.riders import Riders
from edge.scene.rules import Figure
from edge.scene.track import Track
from edge.scene.trajectory import EdgePassage
from edge.util.polygons import Point

IN = "in"  # a move to the line's right-hand side
OUT = "out"

# The share of the jitter margin that decides which side a track starts on. The whole margin is there to keep one who
# lingers on the line from being counted again and again. In a crowd, many are first seen closer to the line than that.
_FIRST_MARGIN = 1 / 3

# A point as seen from the line's start: the pixels along the line, and those to its right, negative on its left.
# It is a plain tuple, because one is made for each track and line in each frame, and a NamedTuple is slow to make.
_LinePosition = Tuple[float, float]


class Verdict(enum.Enum):
    """What a line makes of a crossing."""

    COUNTED = enum.auto()
    COUNTED_WITH_PARTNER = enum.auto()  # the track's rider or vehicle has been counted for both
    OTHER_CLASS = enum.auto()


class LineCrossing(NamedTuple):
    direction: str
    verdict: Verdict


class _CountedCrossing(NamedTuple):
    """A crossing that was counted. A rider and their vehicle share one."""

    direction: str
    made_by: Set[int]  # the numbers of the tracks that have made it so far


class LineCounter:
    """Counts a track once it is clear of the line on the other side, and its next hit is on that side too.

    Between those two hits, the crossing is pending. The methods that can complete one return it.
    """

    def __init__(self, figure: Figure, view: FieldOfView, riders: Riders) -> None:
        self.figure = figure
        self._anchor = figure.anchor
        self._riders = riders
        self.set_region(view.region)

        start, end = in_pixels(figure.points, view.size)
        self._start_x, self._start_y = start
        dx = end[0] - start[0]
        dy = end[1] - start[1]
        self._length = math.hypot(dx, dy)
        self._unit_x = dx / self._length
        self._unit_y = dy / self._length

        self._last_clear: Dict[Track, _LinePosition] = {}  # where each track was last clear of the line
        self._pending: Dict[Track, _LinePosition] = {}  # where each was first clear of it on the other side
        self._crossings: Dict[Track, _CountedCrossing] = {}  # the latest of each track, or of its rider or vehicle

    def set_region(self, region: Region) -> None:
        self._region = region
        self._bottom = region.y2
        self._widest_margin = widest_jitter_margin(region)

    def pending_tracks(self) -> Iterable[Track]:
        return self._pending

    def has_visible_pending_track(self) -> bool:
        return any(not track.misses for track in self._pending)

    def distance_of(self, box: Box) -> float:
        """Returns how many pixels a box's anchor is on the side `in`, even if it lies outside the picture."""
        _, right = self._position_of(anchor_of(box, self._anchor, bottom=math.inf))
        return right

    def update(self, track: Track) -> Optional[LineCrossing]:
        """Takes in a track's hit. Returns the crossing that this completes, if any."""
        anchor = anchor_of(track.box, self._anchor, self._bottom)
        position = self._position_of(anchor)
        _, right = position
        if track not in self._last_clear:
            if self._is_clear(track, anchor, right, _FIRST_MARGIN):
                self._last_clear[track] = position
            return None

        _, right_before = self._last_clear[track]
        on_same_side = right * right_before >= 0
        if on_same_side:
            self._pending.pop(track, None)
            # Most tracks are beyond any margin, which spares working out their own.
            if abs(right) >= self._widest_margin or self._is_clear(track, anchor, right):
                self._last_clear[track] = position
        elif track not in self._pending:
            if self._is_clear(track, anchor, right):
                self._pending[track] = position
        elif track.is_trusted:
            return self._complete_pending(track)
        return None

    def count_entry_passage(self, track: Track, passage: EdgePassage) -> Optional[LineCrossing]:
        """Returns the crossing, if the track crossed between the picture's edge and its first detection."""
        if track in self._crossings:
            return None
        at_edge = self._position_of(passage.edge_point(self._anchor))
        if track not in self._last_clear:
            self._last_clear[track] = at_edge
            return None
        return self._count(track, at_edge, self._last_clear[track])

    def end_track(self, track: Track, exit_passage: Optional[EdgePassage]) -> Optional[LineCrossing]:
        """Forgets a track. Returns the crossing, if it crossed as it went out of sight."""
        crossing = None
        if track in self._pending and (track.is_trusted or exit_passage):
            crossing = self._complete_pending(track)
        elif exit_passage and track in self._last_clear:
            crossing = self._count_exit_passage(track, exit_passage)
        self.forget(track)
        return crossing

    def forget(self, track: Track) -> None:
        """Forgets which side a track is on."""
        self._last_clear.pop(track, None)
        self._pending.pop(track, None)
        self._crossings.pop(track, None)

    def _count_exit_passage(self, track: Track, passage: EdgePassage) -> Optional[LineCrossing]:
        last_clear = self._last_clear[track]
        last_detected = self._position_of(passage.inner_point(self._anchor))
        _, right = last_detected
        _, right_before = last_clear
        if right * right_before < 0:  # it was over the line already, though not yet clear of it
            return self._count(track, last_clear, last_detected)
        at_edge = self._position_of(passage.edge_point(self._anchor))
        if right == 0:  # exactly on the line, which is on neither side
            return self._count(track, last_clear, at_edge)
        return self._count(track, last_detected, at_edge)

    def _position_of(self, point: Point) -> _LinePosition:
        x = point[0] - self._start_x
        y = point[1] - self._start_y
        along = x * self._unit_x + y * self._unit_y
        right = y * self._unit_x - x * self._unit_y
        return along, right

    def _is_clear(self, track: Track, anchor: Point, right: float, share: float = 1.0) -> bool:
        """Returns whether the anchor is too far from the line for jitter, or is nearer to the picture's edge.

        `right` is its distance from the line, as in `_LinePosition`. `share` is how much of the margin it needs.
        """
        margin = share * jitter_margin(track.box, track.detection.box, self._widest_margin)
        if abs(right) >= margin and abs(right) >= LEAST_MARGIN:
            return True
        # The edge is nearer if the point that is twice as far from the line lies outside the picture.
        x = anchor[0] - right * self._unit_y
        y = anchor[1] + right * self._unit_x
        x1, y1, x2, y2 = self._region
        return not (x1 <= x <= x2 and y1 <= y <= y2)

    def _complete_pending(self, track: Track) -> Optional[LineCrossing]:
        start = self._last_clear[track]
        end = self._pending.pop(track)
        self._last_clear[track] = end
        return self._count(track, start, end)

    def _count(self, track: Track, start: _LinePosition, end: _LinePosition) -> Optional[LineCrossing]:
        """Returns the crossing, if this move passes between the line's ends."""
        start_along, start_right = start
        end_along, end_right = end
        if start_right * end_right >= 0:
            return None
        crosses_at = start_along + (end_along - start_along) * start_right / (start_right - end_right)
        if not 0 <= crosses_at <= self._length:
            return None
        direction = IN if end_right > 0 else OUT
        if not track.label_among(self.figure.labels):
            return LineCrossing(direction, Verdict.OTHER_CLASS)
        is_new = self._record_crossing(track, direction)
        return LineCrossing(direction, Verdict.COUNTED if is_new else Verdict.COUNTED_WITH_PARTNER)

    def _record_crossing(self, track: Track, direction: str) -> bool:
        """Remembers a crossing. Returns False if the track's rider or vehicle has already been counted for it.

        A rider's feet are above the wheels, so the two cross at different times.
        """
        partner = self._riders.partner_of(track, self.figure.labels)
        members = [track, partner] if partner else [track]
        for member in members:
            crossing = self._crossings.get(member)
            if crossing and crossing.direction == direction and track.number not in crossing.made_by:
                crossing.made_by.add(track.number)
                self._crossings[track] = crossing
                return False
        crossing = _CountedCrossing(direction, made_by={track.number})
        for member in members:
            self._crossings[member] = crossing
        return True
