"""What the alerts hand from one run to the next. Other threads read it, so it is never changed in place."""

from typing import Callable, Mapping, NamedTuple, Optional, Tuple

from edge.core.frame import Frame
from edge.scene.geometry import Box


class Moment(NamedTuple):
    """A time in the past, on the clock of `Frame.arrived_at`, which no setting of the wall clock moves.

    That clock does not run while the board is off. So for a moment before this boot, `at` is only the latest that it
    can have been, and `wall_time` says more, if it is known.
    """

    at: float
    wall_time: Optional[float] = None

    def age(self, frame: Frame, clock_is_synced: Callable[[], bool]) -> float:
        """Returns the seconds that are known to have passed from this moment until the frame."""
        seconds = frame.arrived_at - self.at
        if self.wall_time is not None and clock_is_synced():
            return max(seconds, frame.time - self.wall_time)
        return seconds


class Cooldown(NamedTuple):
    began: Moment
    seconds: float


class RememberedStay(NamedTuple):
    zone: Optional[str]  # None: the whole view
    seconds: float  # that it had lasted
    alerted: Tuple[str, ...]  # the alerts with `stays` that it has had
    episodes: Tuple[str, ...]  # the alerts with `at_least` whose episode it was a part of


class RememberedObject(NamedTuple):
    label: str
    box: Box  # in fractions of the frame
    rested: Optional[float]  # the seconds for which it had stood there. None if it was moving about
    stays: Tuple[RememberedStay, ...]


class CameraMemory(NamedTuple):
    last_watched: Moment
    episodes: Tuple[str, ...]  # the alerts that have fired for an episode which had not ended
    objects: Tuple[RememberedObject, ...]


class AlertMemory(NamedTuple):
    cooldowns: Mapping[Tuple[str, str], Cooldown] = {}  # by camera and alert
    cameras: Mapping[str, CameraMemory] = {}
    alerts_to_remember: int = 0  # how many of this run's alerts have changed the memory
