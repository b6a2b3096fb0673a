"""The alerts' switches: the one place that checks, applies and stores a command."""

import logging
import time
from pathlib import Path
from typing import Callable, Collection, FrozenSet, List, Optional, Sequence

from edge.config.alert_checks import check_alert_name
from edge.core.commands import CommandQueue, SwitchAlerts, sender_of
from edge.core.errors import EdgeError, UserError
from edge.core.events import ALERT_SWITCHED, Event
from edge.core.status import SwitchesStatus
from edge.service.switch_file import read_switched_off, switch_file, write_switched_off
from edge.util.logs import RepeatingFault
from edge.util.worker import WorkerError, disk_remedy

log = logging.getLogger(__name__)

RETRY_STORING_AFTER = 5.0  # seconds


class AlertSwitches:
    """An alert is on until it is switched off. Its switch goes by its name, and so outlasts any edit."""

    def __init__(self, state: Path, commands: CommandQueue) -> None:
        self._path = switch_file(state)
        self._commands = commands
        self._off: FrozenSet[str] = frozenset()  # replaced, never changed, since other threads read it
        self._problem: Optional[WorkerError] = None  # why the file does not hold the switches
        self._retry_at: Optional[float] = None  # set while a write is owed
        self._problem_log = RepeatingFault(log, CHECK="switches")
        self._restore()

    def is_on(self, name: str) -> bool:
        """Tells whether an alert is on. Any thread may call this."""
        return name not in self._off

    def status(self) -> SwitchesStatus:
        problem = self._problem
        return SwitchesStatus(problem=problem.cause if problem else None, remedy=problem.remedy if problem else None)

    def apply_commands(self, alerts: Collection[str], publish: Callable[[Sequence[Event]], None]) -> None:
        """Checks, applies and stores the waiting commands. Only the main thread calls this."""
        before = self._off
        accepted = []
        events: List[Event] = []
        for command, outcome in self._commands.take_all(SwitchAlerts):
            try:
                names = _alerts_meant(command, alerts)
            except UserError as error:
                outcome.set_exception(error)
                continue
            events += [self._switch(name, command) for name in names if self.is_on(name) != command.on]
            accepted.append((outcome, names))

        # All commands share one write, so that a burst of them does not hold up the main thread.
        is_retry_due = self._retry_at is not None and time.monotonic() >= self._retry_at
        if self._off != before or is_retry_due or (accepted and self._problem):
            self._store()
        if events:
            publish(events)
        for outcome, names in accepted:
            if self._problem:
                outcome.set_exception(EdgeError(f"it is switched, but {self._problem}"))
            else:
                outcome.set_result(names)

    def _switch(self, name: str, command: SwitchAlerts) -> Event:
        self._off = self._off - {name} if command.on else self._off | {name}
        log.info("alert %s: switched %s (%s)", name, "on" if command.on else "off", command.origin)
        return Event(ALERT_SWITCHED, time.time(), {"alert": name, "on": command.on, **sender_of(command)})

    def _restore(self) -> None:
        try:
            self._off = read_switched_off(self._path)
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            cause = f"every alert is on, since {self._path} cannot be read: {reason}"
            self._report(WorkerError(cause, "set the switches again, with `edge alerts on` or `edge alerts off`"))
        if self._off:
            log.info("alerts that are switched off: %s", ", ".join(sorted(self._off)))

    def _store(self) -> None:
        try:
            write_switched_off(self._path, self._off)
        except OSError as error:
            cause = f"a restart would undo the latest switch, since {self._path} cannot be written: {error.strerror}"
            self._report(WorkerError(cause, disk_remedy(error, "paths.state")))
            self._retry_at = time.monotonic() + RETRY_STORING_AFTER
        else:
            self._problem = None
            self._retry_at = None

    def _report(self, problem: WorkerError) -> None:
        self._problem = problem
        self._problem_log.report(str(problem))


def _alerts_meant(command: SwitchAlerts, alerts: Collection[str]) -> List[str]:
    """Returns the alerts that a command is for. Raises UserError if there are none."""
    check_alert_name(command.name, alerts)
    return list(alerts) if command.name is None else [command.name]
