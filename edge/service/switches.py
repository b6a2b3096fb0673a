"""The alerts' switches."""

from pathlib import Path
from typing import Callable, Collection, Sequence

from edge.core.commands import CommandQueue
from edge.core.events import Event


class AlertSwitches:
    def __init__(self, state: Path, commands: CommandQueue) -> None:
        pass

    def is_on(self, name: str) -> bool:
        """Any thread may call this."""
        return True

    def apply_commands(self, alerts: Collection[str], publish: Callable[[Sequence[Event]], None]) -> None:
        """Checks, applies and stores the waiting commands. Only the main thread calls this."""
