"""Judges how well a frame shows an object, and which pixels to cut out for it."""

import math
from typing import NamedTuple, Sequence

from edge.core.region import Region
from edge.scene.geometry import area, intersection_area
from edge.scene.track import Track
from edge.scene.trajectory import touches_edge

# These two are pixels, along the side of a square with the box's area.
_TINY = 24.0
_LARGE_ENOUGH = 160.0  # a classifier's input is about this size, so a larger crop shows it no more

_CUT_QUALITY = 0.4  # the factor for a box that the picture's edge may have cut short
_LEAST_VISIBLE = 0.2  # of a box. The model has found the object, so some of it shows
_MOSTLY_VISIBLE = 0.8
_ENCLOSED = 0.9  # of a box's area
_SAME_DISTANCE = 0.05  # of a box's height, by which the feet of an object beside it may be higher


class ObjectView(NamedTuple):
    quality: float  # above 0. It only has a meaning beside that of the same object's other views
    is_clear: bool


def highest_quality(track: Track) -> float:
    """Returns the quality of the track's view if nothing cuts or hides it. That takes no look at other tracks."""
    return min(_size_of(track), _LARGE_ENOUGH) * track.detection.score


def view_of(track: Track, neighbours: Sequence[Track], region: Region) -> ObjectView:
    """Judges the track's latest detection. `neighbours` has all whose boxes touch it, and `region` is the picture."""
    visible = max(1 - _hidden_share(track, neighbours), _LEAST_VISIBLE)
    quality = highest_quality(track) * visible
    if touches_edge(track.detection.box, region):
        return ObjectView(quality * _CUT_QUALITY, is_clear=False)
    return ObjectView(quality, track.detection.strong and visible >= _MOSTLY_VISIBLE and _size_of(track) >= _TINY)


def crop_region(track: Track, region: Region) -> Region:
    """Returns the whole pixels of the track's latest detection. They lie in `region`, and are never none."""
    left, top, right, bottom = track.detection.box
    x1 = min(max(round(left), region.x1), region.x2 - 1)
    y1 = min(max(round(top), region.y1), region.y2 - 1)
    x2 = max(min(round(right), region.x2), x1 + 1)
    y2 = max(min(round(bottom), region.y2), y1 + 1)
    return Region(x1, y1, x2, y2)


def _size_of(track: Track) -> float:
    return math.sqrt(max(area(track.detection.box), 1.0))


def _hidden_share(track: Track, neighbours: Sequence[Track]) -> float:
    """Returns how much of the track's box others cover. Only one whose feet are as low in the picture is in front."""
    box = track.detection.box
    box_area = max(area(box), 1.0)
    highest_feet = box[3] - _SAME_DISTANCE * track.detection.height
    hidden = 0.0
    for other in neighbours:
        if other is track or other.detection.box[3] < highest_feet:
            continue
        share = intersection_area(box, other.detection.box) / box_area
        is_part_of_other = share >= _ENCLOSED and other.label != track.label  # as a number plate is of its car
        if not is_part_of_other:
            hidden += share
    return hidden
