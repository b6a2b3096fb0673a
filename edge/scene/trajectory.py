"""Which way an object was going when it was first and last detected, and whether that way leads to the picture's edge.

The edge cuts a box short, and a model loses an object well before the last of it is gone. So no anchor is ever
detected in the strip along the edge. An `EdgePassage` supplies that missing end of the trajectory.
"""

from math import hypot, inf
from typing import NamedTuple, Optional, Tuple

from edge.core.region import Region
from edge.scene.detection import Detection
from edge.scene.geometry import Box, anchor_of, centre_of, longer_side
from edge.util.polygons import Point

_STRIDE = 0.15  # of a box's longer side, between waypoints. A shorter move could be jitter
_TOUCHING = 0.01  # of the picture's side. A model seldom draws a cut-off box right up to the edge
_LEAST_SLOPE = 0.3  # the share of its motion that must be towards the edge, or the object is passing along it
_CUT_SHORT = 0.85  # of its height a stride further in, under which a box has been cut by the edge
_FAST = 0.25  # of a box's height from one frame to the next, at which it can be gone before the edge cuts it
_JUST_INSIDE = 0.25  # pixels from the edge at which a passage ends


class TrajectoryEnd(NamedTuple):
    box: Box
    inner_box: Box  # a stride or two from that end
    direction: Point  # away from the rest of the trajectory, with length 1
    pixels_per_frame: float


class _Waypoint(NamedTuple):
    box: Box
    frame: int  # counts the detected frames since the track began


class Trajectory:
    """Sets a waypoint for each stride of the box's centre, but keeps only the latest two."""

    def __init__(self, box: Box) -> None:
        self.first_end: Optional[TrajectoryEnd] = None  # known after the first stride
        self._box = box
        self._frame = 0
        self._previous_waypoint: Optional[_Waypoint] = None
        self._set_waypoint()

    @property
    def last_end(self) -> Optional[TrajectoryEnd]:
        if self._previous_waypoint is None:
            return None
        return _end_at(_Waypoint(self._box, self._frame), inner=self._previous_waypoint)

    def ends_near_edge(self, region: Region) -> bool:
        """Returns False if the last box is too far from the edge for a passage. It is quicker than looking for one."""
        if self._previous_waypoint is None:
            return False
        left, top, right, bottom = region
        x1, y1, x2, y2 = self._box
        inner_x1, inner_y1, inner_x2, inner_y2 = self._previous_waypoint.box
        # A passage needs the edge within one frame's move. The centre's whole move since that waypoint is no shorter.
        moved_x = abs((x1 + x2) - (inner_x1 + inner_x2)) * 0.5
        moved_y = abs((y1 + y2) - (inner_y1 + inner_y2)) * 0.5
        reach_x = _TOUCHING * (right - left) + moved_x
        reach_y = _TOUCHING * (bottom - top) + moved_y
        return x1 - left <= reach_x or right - x2 <= reach_x or y1 - top <= reach_y or bottom - y2 <= reach_y

    def extend(self, detection: Detection, frames: int) -> None:
        """Adds a detection that comes `frames` detected frames after the one before."""
        self._box = detection.box
        self._frame += frames
        if hypot(detection.x - self._waypoint_x, detection.y - self._waypoint_y) < self._stride:
            return
        is_first_stride = self._previous_waypoint is None
        self._previous_waypoint = self._waypoint
        self._set_waypoint()
        if is_first_stride:
            self.first_end = _end_at(self._previous_waypoint, inner=self._waypoint)

    def _set_waypoint(self) -> None:
        self._waypoint = _Waypoint(self._box, self._frame)
        self._waypoint_x, self._waypoint_y = centre_of(self._box)
        self._stride = _STRIDE * longer_side(self._box)


def _end_at(end: _Waypoint, inner: _Waypoint) -> Optional[TrajectoryEnd]:
    """Returns the end that the move from `inner` to `end` gives, or None if the two have the same centre."""
    inner_x, inner_y = centre_of(inner.box)
    end_x, end_y = centre_of(end.box)
    dx = end_x - inner_x
    dy = end_y - inner_y
    length = hypot(dx, dy)
    if not length:
        return None
    frames = abs(end.frame - inner.frame)
    return TrajectoryEnd(end.box, inner.box, direction=(dx / length, dy / length), pixels_per_frame=length / frames)


class EdgePassage:
    """The straight way between a box and the picture's edge, which the object must have taken undetected."""

    def __init__(self, box: Box, direction: Point, region: Region) -> None:
        self._box = box
        self._direction = direction
        self._region = region

    def inner_point(self, anchor: str) -> Point:
        """Returns where the anchor is in the box."""
        return anchor_of(self._box, anchor, self._region.y2)

    def edge_point(self, anchor: str) -> Point:
        """Returns the point just inside the picture's edge to which the way leads the anchor."""
        x, y = self.inner_point(anchor)
        dx, dy = self._direction
        left, top, right, bottom = self._region
        distance = min(_distance_to_edge(x, dx, left, right), _distance_to_edge(y, dy, top, bottom))
        return x + distance * dx, y + distance * dy


def passage_to_edge(end: TrajectoryEnd, region: Region) -> Optional[EdgePassage]:
    """Returns the passage from one end of a trajectory to the picture's edge, if the object took one."""
    sideways = _reaches_edge(end, region, axis=0)
    up_or_down = _reaches_edge(end, region, axis=1) and not _only_grazes_top(end)
    if sideways or up_or_down:
        return EdgePassage(end.box, end.direction, region)
    return None


def touches_edge(box: Box, region: Region) -> bool:
    """Returns whether the picture's edge may have cut the box short."""
    return any(cut_sides(box, region))


def cut_sides(box: Box, region: Region) -> Tuple[bool, bool, bool, bool]:
    """Returns whether the picture's edge may have cut the box's left, top, right and bottom."""
    x1, y1, x2, y2 = box
    left, top, right, bottom = region
    reach_x = _TOUCHING * (right - left)
    reach_y = _TOUCHING * (bottom - top)
    return x1 - left <= reach_x, y1 - top <= reach_y, right - x2 <= reach_x, bottom - y2 <= reach_y


def _distance_to_edge(position: float, slope: float, low: int, high: int) -> float:
    """Returns how long a way is until it meets an edge on one axis. `slope` is that axis's share of the direction."""
    if slope == 0:
        return inf
    edge = high - _JUST_INSIDE if slope > 0 else low + _JUST_INSIDE
    return max(0.0, (edge - position) / slope)


def _reaches_edge(end: TrajectoryEnd, region: Region, axis: int) -> bool:
    """Returns whether the box touches the edge that it is heading for on this axis, or would one frame later."""
    slope = end.direction[axis]
    low = region[axis]
    high = region[axis + 2]
    distance = high - end.box[axis + 2] if slope > 0 else end.box[axis] - low
    step = min(end.pixels_per_frame, 2 * longer_side(end.box))
    return abs(slope) >= _LEAST_SLOPE and distance <= _TOUCHING * (high - low) + abs(slope) * step


def _only_grazes_top(end: TrajectoryEnd) -> bool:
    """Returns whether just a head touches the top edge, while the feet may go through a door in mid-picture."""
    height = end.box[3] - end.box[1]
    inner_height = end.inner_box[3] - end.inner_box[1]
    going_up = end.direction[1] < 0
    cut_short = height < _CUT_SHORT * inner_height
    fast = end.pixels_per_frame >= _FAST * height
    return going_up and not cut_short and not fast
