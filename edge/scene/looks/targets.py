"""What close-ups should hold, and how much each such target weighs when they cannot hold them all."""

from typing import NamedTuple

from edge.scene.geometry import Box

TRACKED_OBJECT_WEIGHT = 1.0
NEW_MOTION_WEIGHT = 0.5
USUAL_MOTION_WEIGHT = 0.0002
TENTATIVE_FACTOR = 2.0  # a new track needs several detections in a row
NEAR_FIGURE_FACTOR = 1000.0  # so that an object at a line goes before all that are elsewhere

_GAIN_PER_SECOND = 5.0
_LONGEST_WAIT = 10.0  # seconds, beyond which waiting adds nothing


class CloseUpTarget(NamedTuple):
    box: Box  # that a close-up must hold whole
    size: float
    weight: float


def after_waiting(seconds: float) -> float:
    """Returns the factor on the weight of a target that has waited so long for a close-up. So each gets its turn."""
    return 1 + _GAIN_PER_SECOND * min(seconds, _LONGEST_WAIT)
