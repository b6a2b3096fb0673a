"""What users ask of a running daemon, and the queue that takes it to the main thread."""

from collections import deque
from concurrent.futures import Future
from typing import Callable, Deque, NamedTuple, Optional


class SwitchAlerts(NamedTuple):
    """The command to switch alerts on or off."""

    name: Optional[str]  # None: every alert
    on: bool
    origin: str  # where it came from, for its event: "cli" or "mqtt"


class QueuedCommand(NamedTuple):
    command: SwitchAlerts
    outcome: "Future[None]"  # holds a UserError if the command was refused


class CommandQueue:
    """Any thread submits commands, and the main thread takes them. `wake` wakes that thread."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._waiting: Deque[QueuedCommand] = deque()

    def submit(self, command: SwitchAlerts) -> "Future[None]":
        """Queues a command without waiting. The future is done once it has been applied and stored, or refused."""
        queued = QueuedCommand(command, Future())
        self._waiting.append(queued)
        self._wake()
        return queued.outcome

    def take(self) -> Optional[QueuedCommand]:
        return self._waiting.popleft() if self._waiting else None
