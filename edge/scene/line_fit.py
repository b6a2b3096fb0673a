"""Finds when a noisy distance passes through zero, by fitting a straight line to it."""

import math
from typing import NamedTuple, Optional, Sequence

_MOST_MISFIT = 3.0  # times the noise, beyond which points are taken not to lie on a straight line
_LEAST_REACH = 2  # points on each side of the crossing


class FitPoint(NamedTuple):
    time: float
    distance: float  # rises through zero
    weight: float


class _StraightLine(NamedTuple):
    time: float  # of one point on it
    distance: float
    slope: float


def time_of_zero(points: Sequence[FitPoint], first_past: int) -> Optional[float]:
    """Returns when the distance is zero, or None if it does not rise. That is expected just before `first_past`.

    More points even out more noise, but only while the speed is steady. So the outer ones are left out until it is.
    """
    if len(points) < 2:
        return None
    most_misfit = _MOST_MISFIT * _noise(points)
    reach = max(first_past, len(points) - first_past)
    line = _fit(points)
    nearest = points
    while reach > _LEAST_REACH and _misfit(nearest, line) > most_misfit:
        reach = reach * 2 // 3
        nearest = points[max(0, first_past - reach) : first_past + reach]
        line = _fit(nearest)
    if line.slope <= 0:
        return None
    return line.time - line.distance / line.slope


def _fit(points: Sequence[FitPoint]) -> _StraightLine:
    """Returns the weighted least-squares line."""
    total_weight = sum(point.weight for point in points)
    mean_time = sum(point.weight * point.time for point in points) / total_weight
    mean_distance = sum(point.weight * point.distance for point in points) / total_weight
    variance = sum(point.weight * (point.time - mean_time) ** 2 for point in points)
    covariance = sum(point.weight * (point.time - mean_time) * (point.distance - mean_distance) for point in points)
    return _StraightLine(mean_time, mean_distance, slope=covariance / variance if variance else 0.0)


def _weighted_error(point: FitPoint, line: _StraightLine) -> float:
    expected = line.distance + line.slope * (point.time - line.time)
    return abs(point.distance - expected) * math.sqrt(point.weight)


def _misfit(points: Sequence[FitPoint], line: _StraightLine) -> float:
    """Returns the root mean square of the points' errors."""
    return math.sqrt(sum(_weighted_error(point, line) ** 2 for point in points) / len(points))


def _noise(points: Sequence[FitPoint]) -> float:
    """Returns the median error of a point from the line through its neighbours, to which a bend adds little."""
    triples = zip(points, points[1:], points[2:])
    errors = sorted(_weighted_error(point, _fit([before, after])) for before, point, after in triples)
    return errors[len(errors) // 2] if errors else 0.0
