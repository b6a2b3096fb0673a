"""The scales at which a camera's frames can be looked at, and the close-ups that each scale offers."""

import math
from typing import List, NamedTuple, Sequence, Tuple

import numpy as np

from edge.core.region import Region
from edge.scene.geometry import Box, FrameSize, clipped
from edge.scene.looks.targets import CloseUpTarget

# Sizes of an object in the pixels of the model's input. YOLOX-Nano finds 35 % of the people who are 12 to 16 tall,
# 72 % at 16 to 20, 88 % at 20 to 24, and 96 % from there on.
FAR_BELOW = 20
NEAR_FROM = 26  # an object that was far stays so up to this, so that it does not change back and forth
_ENOUGH_IN_A_CLOSE_UP = 28
_BEST_IN_A_CLOSE_UP = 48

_LEAST_MAGNIFICATION = 2  # that the finest scale must give over the view, or else close-ups are not worth their time
_MOST_MAGNIFICATION = 16
_SCALE_STEP = math.sqrt(2)
_STEPS_PER_SIDE = 4  # a close-up moves in steps of this part of itself, so that a still object looks the same each time
_ZOOM_TOLERANCE = 1.02  # a close-up's sides are whole pixels, so its zoom may be a little above its scale's
_ROOM = 1 - 1 / _STEPS_PER_SIDE  # the share of a close-up that a box may take, and still fit one wherever it lies

# What choosing among close-ups that hold the same targets goes by, as shares of the targets' weight.
_SHARPNESS_BONUS = 0.3
_CENTRE_BONUS = 0.05


class _Scale(NamedTuple):
    zoom: float
    width: int  # of its close-ups, in the frame's pixels
    height: int
    lefts: np.ndarray  # at which they may lie
    tops: np.ndarray


class LookScales:
    """The looks that a model's input allows in one view. It has none but the whole if that is sharp enough."""

    def __init__(self, view: Region, input_size: FrameSize) -> None:
        self.view = view
        self.zoom = max(view.width / input_size[0], view.height / input_size[1])
        self.far_below = FAR_BELOW * self.zoom
        self.near_from = NEAR_FROM * self.zoom
        self._input_size = input_size
        self._scales = [self._scale_at(zoom) for zoom in _close_up_zooms(self.zoom)]

    @property
    def has_close_ups(self) -> bool:
        return bool(self._scales)

    def zoom_of(self, region: Region) -> float:
        return max(region.width / self._input_size[0], region.height / self._input_size[1])

    def any_shows(self, close_ups: Sequence[Region], box: Box, size: float) -> bool:
        """Tells whether one of the close-ups holds all of a box, and is sharp enough for an object of this size."""
        x1, y1, x2, y2 = clipped(box, self.view)
        for region in close_ups:
            holds_it = region.x1 <= x1 and region.y1 <= y1 and x2 <= region.x2 and y2 <= region.y2
            if holds_it and self.zoom_of(region) <= self._most_zoom_for(box, size) * _ZOOM_TOLERANCE:
                return True
        return False

    def choose(self, targets: Sequence[CloseUpTarget], most: int) -> List[Region]:
        """Returns up to `most` close-ups. Each holds the greatest weight of the targets that those before it left."""
        close_ups: List[Region] = []
        while targets and len(close_ups) < most:
            weight, region = self._best_close_up(targets)
            if not weight:
                break
            close_ups.append(region)
            targets = [target for target in targets if not self.any_shows([region], target.box, target.size)]
        return close_ups

    def _best_close_up(self, targets: Sequence[CloseUpTarget]) -> Tuple[float, Region]:
        rows = [
            (*clipped(box, self.view), size, self._most_zoom_for(box, size), weight) for box, size, weight in targets
        ]
        x1, y1, x2, y2, sizes, most_zooms, weights = np.array(rows).T
        best_weight = 0.0
        best = self.view
        for scale in self._scales:
            sharpness = np.minimum(sizes / (scale.zoom * _BEST_IN_A_CLOSE_UP), 1)
            worth = weights * (scale.zoom <= most_zooms) * (1 + _SHARPNESS_BONUS * sharpness)
            # A close-up holds a target if it does so along both axes, so one product weighs all positions.
            along_x = _holds(scale.lefts, scale.width, x1, x2)
            along_y = _holds(scale.tops, scale.height, y1, y2)
            totals = np.einsum("rt,ct->rc", along_y * worth, along_x)
            row, column = divmod(int(totals.argmax()), len(scale.lefts))
            if totals[row, column] > best_weight:
                best_weight = totals[row, column]
                left = int(scale.lefts[column])
                top = int(scale.tops[row])
                best = Region(left, top, left + scale.width, top + scale.height)
        return best_weight, best

    def _most_zoom_for(self, box: Box, size: float) -> float:
        """Returns the coarsest zoom that does for an object. The finest scale with room for its box always does."""
        least_zoom = max((box[2] - box[0]) / self._input_size[0], (box[3] - box[1]) / self._input_size[1]) / _ROOM
        for scale in self._scales:
            if scale.zoom >= least_zoom:
                break
        return max(size / _ENOUGH_IN_A_CLOSE_UP, scale.zoom)

    def _scale_at(self, zoom: float) -> _Scale:
        view = self.view
        width = min(round(self._input_size[0] * zoom), view.width)
        height = min(round(self._input_size[1] * zoom), view.height)
        return _Scale(zoom, width, height, _starts(view.x1, view.x2, width), _starts(view.y1, view.y2, height))


def _close_up_zooms(view_zoom: float) -> List[float]:
    """Returns the zooms, finest first. None is below 1, since enlarging the frame's pixels adds no detail."""
    if view_zoom < _LEAST_MAGNIFICATION:
        return []
    zoom = max(1.0, view_zoom / _MOST_MAGNIFICATION)
    zooms = []
    while zoom * _SCALE_STEP <= view_zoom:
        zooms.append(zoom)
        zoom *= _SCALE_STEP
    return zooms


def _starts(first: int, end: int, length: int) -> np.ndarray:
    """Returns where a close-up of this length may start along one axis of the view."""
    last = end - length
    steps = math.ceil((last - first) * _STEPS_PER_SIDE / length)
    return np.linspace(first, last, steps + 1).round()


def _holds(starts: np.ndarray, length: int, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Returns, for each start and target, 0 if the target sticks out, and else 1 or more: the most in the middle."""
    clearance = np.minimum(lows - starts[:, None], starts[:, None] + length - highs)
    return (clearance >= 0) * (1 + clearance * (2 * _CENTRE_BONUS / length))
