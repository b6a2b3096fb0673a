"""One object's time in a zone or in view, and what each alert has made of it."""

import enum
from typing import Container, Dict, Optional, Tuple

from edge.scene.alerts.memory import RememberedStay

_LONGEST_STEP_OUTSIDE = 3.0  # seconds for which an object may be seen outside a zone without ending its stay


class Outcome(enum.Enum):
    """Why a stay gives no further alert of some name."""

    ARRIVAL_HANDLED = enum.auto()  # an alert on its arrival has fired or was held back
    PASSED_OVER = enum.auto()  # such an alert was made only later
    ALERTED = enum.auto()
    IN_EPISODE = enum.auto()


class ObjectStay:
    """Its times are stream times. `was_there` says that a start or an edit found the object, which has not arrived."""

    def __init__(self, since: float, was_there: bool) -> None:
        self.since = since
        self.was_there = was_there
        self.best_score = 0.0
        self.outcomes: Dict[str, Outcome] = {}  # by alert
        self.mismatched_at: Dict[str, float] = {}  # by alert, when the object last had other attributes than it wants
        self._outside_since: Optional[float] = None

    @classmethod
    def restored(cls, remembered: RememberedStay, last_watched: float) -> "ObjectStay":
        stay = cls(last_watched - remembered.seconds, was_there=True)
        stay.outcomes.update(dict.fromkeys(remembered.alerted, Outcome.ALERTED))
        stay.outcomes.update(dict.fromkeys(remembered.episodes, Outcome.IN_EPISODE))
        return stay

    def remembered(self, zone: Optional[str], now: float) -> RememberedStay:
        alerted = self._alerts_with(Outcome.ALERTED)
        return RememberedStay(zone, now - self.since, alerted, self._alerts_with(Outcome.IN_EPISODE))

    def awaits_arrival(self, alert: str) -> bool:
        """Tells whether an alert on arrivals may still fire. Coming to have its attributes counts as an arrival."""
        outcome = self.outcomes.get(alert)
        if alert in self.mismatched_at:
            return outcome in (None, Outcome.PASSED_OVER)
        return outcome is None and not self.was_there

    def pass_over(self, alert: str) -> None:
        """Keeps an alert on arrivals from firing for the object as it is now."""
        self.outcomes.setdefault(alert, Outcome.PASSED_OVER)
        self.mismatched_at.pop(alert, None)

    def matching_since(self, alert: str) -> float:
        """Returns the time from which the object has been there with the alert's attributes, for all that is known."""
        return self.mismatched_at.get(alert, self.since)

    def keep_only(self, alerts: Container[str]) -> None:
        self.outcomes = {name: outcome for name, outcome in self.outcomes.items() if name in alerts}
        self.mismatched_at = {name: at for name, at in self.mismatched_at.items() if name in alerts}

    def note_inside(self, score: float) -> None:
        self._outside_since = None
        self.best_score = max(self.best_score, score)

    def note_outside(self, now: float) -> None:
        if self._outside_since is None:
            self._outside_since = now

    def has_ended(self, now: float) -> bool:
        return self._outside_since is not None and now - self._outside_since >= _LONGEST_STEP_OUTSIDE

    def _alerts_with(self, outcome: Outcome) -> Tuple[str, ...]:
        return tuple(sorted(name for name, its_outcome in self.outcomes.items() if its_outcome is outcome))
