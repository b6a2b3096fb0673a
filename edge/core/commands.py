"""What users ask of a running daemon, and the queue that takes it to the main thread."""

from collections import deque
from concurrent.futures import Future
from typing import (
    Any,
    Callable,
    Deque,
    Dict,
    List,
    NamedTuple,
    Optional,
    Sequence,
    Tuple,
    Type,
    TypeVar,
    Union,
)

from edge.core.errors import UserError


class SwitchAlerts(NamedTuple):
    """The command to switch alerts on or off. Its result is the list of the alerts that it was for."""

    name: Optional[str]  # None: every alert
    on: bool
    origin: str  # where it came from, for its event: "cli", "mqtt" or "page"
    client: Optional[str] = None  # the address of the page's user


class FigureChange(NamedTuple):
    """One figure as plain data, before and after an edit. None stands for no figure."""

    key: str  # below the camera, such as "lines.door" or "region"
    before: Any
    after: Any


class SaveFigures(NamedTuple):
    """The command to change some of a camera's figures, all or none. Its result is the new configuration."""

    camera: str
    changes: Sequence[FigureChange]
    origin: str
    client: Optional[str] = None


class ChangedMeanwhileError(UserError):
    """A command was made for a state of things that someone else has changed since."""


def sender_of(command: Union[SwitchAlerts, SaveFigures]) -> Dict[str, str]:
    """Returns the fields of a command's event that say where it came from."""
    if command.client is None:
        return {"origin": command.origin}
    return {"origin": command.origin, "client": command.client}


Command = TypeVar("Command", SwitchAlerts, SaveFigures)


class CommandQueue:
    """Any thread submits commands, and the main thread takes them, kind by kind. `wake` wakes that thread."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._waiting: Dict[type, Deque[Tuple[Any, "Future[Any]"]]] = {SwitchAlerts: deque(), SaveFigures: deque()}

    def submit(self, command: Command) -> "Future[Any]":
        """Queues a command without waiting. The future is done once it has been applied and stored, or refused.

        It holds the command's result, a UserError if it was refused, or an EdgeError if it could not be stored.
        """
        outcome: Future[Any] = Future()
        self._waiting[type(command)].append((command, outcome))
        self._wake()
        return outcome

    def take_all(self, kind: Type[Command]) -> List[Tuple[Command, "Future[Any]"]]:
        """Returns the commands of one kind that are waiting now, oldest first, each with the future of its outcome."""
        waiting = self._waiting[kind]
        return [waiting.popleft() for _ in range(len(waiting))]
