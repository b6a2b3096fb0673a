"""Holds back an alert that is switched off, outside its hours or in its cooldown."""

from datetime import datetime
from typing import Callable, Dict, Mapping, Tuple

from edge.core.frame import Frame
from edge.scene.alert_rules import AlertRule, Schedule
from edge.scene.alerts.memory import Cooldown, Moment


class AlertGate:
    """Serves all cameras. `is_on` gives an alert's switch, and `clock_is_synced` whether a frame's `time` is right."""

    def __init__(
        self,
        is_on: Callable[[str], bool],
        clock_is_synced: Callable[[], bool],
        cooldowns: Mapping[Tuple[str, str], Cooldown],
    ) -> None:
        self.alerts_to_remember = 0
        self._is_on = is_on
        self._clock_is_synced = clock_is_synced
        self._cooldowns = dict(cooldowns)

    def admit(self, name: str, rule: AlertRule, frame: Frame) -> bool:
        """Returns whether an alert that is due may fire with this frame. If so, its cooldown begins."""
        cooldown = self._cooldowns.get((frame.camera, name))
        if cooldown and self.age_of(cooldown.began, frame) < rule.cooldown:
            return False
        if not (self._is_on(name) and self._is_in_schedule(rule.schedule, frame)):
            return False
        self._cooldowns[frame.camera, name] = Cooldown(Moment(frame.arrived_at), rule.cooldown)
        if rule.cooldown or rule.condition.is_lasting:
            self.alerts_to_remember += 1
        return True

    def age_of(self, moment: Moment, frame: Frame) -> float:
        return moment.age(frame, self._clock_is_synced)

    def note_rules(self, camera: str, rules: Mapping[str, AlertRule]) -> None:
        """Gives the running cooldowns their edited lengths. That of a removed alert runs on, in case it comes back."""
        for name, rule in rules.items():
            cooldown = self._cooldowns.get((camera, name))
            if cooldown:
                self._cooldowns[camera, name] = cooldown._replace(seconds=rule.cooldown)

    def running_cooldowns(self, frame: Frame) -> Dict[Tuple[str, str], Cooldown]:
        """Forgets the cooldowns that are over, and returns a copy of the others."""
        for key, cooldown in list(self._cooldowns.items()):
            if self.age_of(cooldown.began, frame) >= cooldown.seconds:
                del self._cooldowns[key]
        return dict(self._cooldowns)

    def _is_in_schedule(self, schedule: Schedule, frame: Frame) -> bool:
        # With a clock that may be wrong, a needless alert is the lesser mistake.
        if not self._clock_is_synced():
            return True
        local = datetime.fromtimestamp(frame.time)
        return schedule.includes(local.weekday(), local.hour * 60 + local.minute)
