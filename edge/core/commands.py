"""What users ask of a running daemon, and the queue that takes it to the main thread."""

from collections import deque
from concurrent.futures import Future
from typing import Callable, Collection, Deque, List, NamedTuple, Optional

from edge.core.errors import UserError, suggest

_LONGEST_QUOTE = 60  # characters


class SwitchAlerts(NamedTuple):
    """The command to switch alerts on or off."""

    name: Optional[str]  # None: every alert
    on: bool
    origin: str  # where it came from, for its event: "cli" or "mqtt"


class QueuedCommand(NamedTuple):
    command: SwitchAlerts
    # Holds the alerts that the command was for, a UserError if it was refused, or an EdgeError if it was not stored.
    outcome: "Future[List[str]]"


class CommandQueue:
    """Any thread submits commands, and the main thread takes them. `wake` wakes that thread."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._waiting: Deque[QueuedCommand] = deque()

    def submit(self, command: SwitchAlerts) -> "Future[List[str]]":
        """Queues a command without waiting. The future is done once it has been applied and stored, or refused."""
        queued = QueuedCommand(command, Future())
        self._waiting.append(queued)
        self._wake()
        return queued.outcome

    def take_all(self) -> List[QueuedCommand]:
        """Returns the commands that are waiting now, oldest first."""
        return [self._waiting.popleft() for _ in range(len(self._waiting))]


def check_alert_name(name: Optional[str], alerts: Collection[str]) -> None:
    """Raises UserError unless the name is one of the alerts. None stands for all, of which there must be some."""
    if not alerts:
        raise UserError("there are no alerts; add one under `alerts` in the configuration")
    if name is not None and name not in alerts:
        shown = name[:_LONGEST_QUOTE]
        raise UserError(f"there is no alert {shown!r}; {suggest(shown, alerts)}")
