"""Boxes, points and polygons, in pixels."""

import math
from typing import NamedTuple, Optional, Sequence, Tuple

from edge.core.region import Region
from edge.util.polygons import WHOLE_FRAME, Point, Rectangle

Box = Tuple[float, float, float, float]  # x1, y1, x2, y2
FrameSize = Tuple[int, int]  # of a frame: width, height

_MARGIN = 0.12  # of a box's longer side
LEAST_MARGIN = 5.0  # pixels, by which the box of even the smallest object jitters
_MOST_MARGIN = 0.03  # of the region's shorter side, so that a near object can still clear a line by the edge


class FieldOfView(NamedTuple):
    """A frame's size, and the part of it that the model sees. The border of that region is the edge of the picture."""

    size: FrameSize
    region: Region

    @classmethod
    def of(cls, size: FrameSize, fractions: Optional[Rectangle]) -> "FieldOfView":
        return cls(size, Region.of(fractions or WHOLE_FRAME, *size))


def anchor_of(box: Box, anchor: str, bottom: float) -> Point:
    """Returns the box's `feet` or `center`. `bottom` is the y of the picture's lower edge."""
    x1, y1, x2, y2 = box
    if anchor == "feet":
        # They are in the box's last row of pixels, so that a zone which reaches the edge holds a clipped box.
        return (x1 + x2) / 2, (y2 if y2 < bottom else bottom) - 0.5
    return (x1 + x2) / 2, (y1 + y2) / 2


def jitter_margin(smoothed: Box, detected: Box, widest: float) -> float:
    """Returns how far a track must be past a border for that to be more than jitter.

    The margin is wider while the track is unsteady, which shows as a distance between the feet of its two boxes.
    """
    x1, y1, x2, y2 = smoothed
    unsteadiness = math.hypot((detected[0] + detected[2] - x1 - x2) / 2, detected[3] - y2)
    margin = _MARGIN * max(x2 - x1, y2 - y1) + unsteadiness
    return max(LEAST_MARGIN, min(margin, widest))


def widest_jitter_margin(region: Region) -> float:
    return max(LEAST_MARGIN, _MOST_MARGIN * min(region.width, region.height))


def centre_of(box: Box) -> Point:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def longer_side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def intersection_area(a: Box, b: Box) -> float:
    width = min(a[2], b[2]) - max(a[0], b[0])
    if width <= 0:
        return 0.0
    height = min(a[3], b[3]) - max(a[1], b[1])
    return width * max(0.0, height)


def iou(a: Box, b: Box) -> float:
    intersection = intersection_area(a, b)
    if not intersection:
        return 0.0
    return intersection / (area(a) + area(b) - intersection)


def clipped(box: Box, region: Region) -> Box:
    return max(box[0], region.x1), max(box[1], region.y1), min(box[2], region.x2), min(box[3], region.y2)


def scaled(box: Box, scale_x: float, scale_y: float) -> Box:
    x1, y1, x2, y2 = box
    return x1 * scale_x, y1 * scale_y, x2 * scale_x, y2 * scale_y


def in_pixels(shape: Sequence[Point], size: FrameSize) -> Tuple[Point, ...]:
    """Converts points that are given as fractions of the frame."""
    return tuple((x * size[0], y * size[1]) for x, y in shape)


def distance_to_border(polygon: Sequence[Point], point: Point) -> float:
    ends = (*polygon[1:], polygon[0])
    return min(_distance_to_segment(start, end, point) for start, end in zip(polygon, ends))


def _distance_to_segment(start: Point, end: Point, point: Point) -> float:
    dx = end[0] - start[0]
    dy = end[1] - start[1]
    x = point[0] - start[0]
    y = point[1] - start[1]
    squared_length = dx * dx + dy * dy
    if not squared_length:
        return math.hypot(x, y)
    nearest = min(1.0, max(0.0, (x * dx + y * dy) / squared_length))  # as a share of the segment
    return math.hypot(x - nearest * dx, y - nearest * dy)
