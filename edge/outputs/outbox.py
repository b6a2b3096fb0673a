"""What one destination is still owed. Only the store's thread touches the disk, so a destination never waits for it."""

import json
import threading
from typing import Any, Dict, List, NamedTuple, Sequence

from edge.outputs.worker import Losses, Worker

WINDOW = 200  # events held in memory


class Stored(NamedTuple):
    number: int
    record: str

    @property
    def id(self) -> str:
        return json.loads(self.record)["id"]


class Outbox:
    """It outlives the workers that empty it."""

    def __init__(self, nudge_store: threading.Event) -> None:
        self.nudged = threading.Event()
        self.losses = Losses()
        self.position = 0  # the number of the last event that is done with
        self.unread = 0  # events in the store behind the window
        self._window: List[Stored] = []
        self._lock, self._nudge_store = threading.Lock(), nudge_store

    @property
    def waiting(self) -> int:
        with self._lock:
            return self.unread + len(self._window)

    @property
    def read_to(self) -> int:
        with self._lock:
            return self._window[-1].number if self._window else self.position

    @property
    def wants_more(self) -> bool:
        return self.unread > 0 and len(self._window) <= WINDOW // 2

    def peek(self, most: int) -> List[Stored]:
        with self._lock:
            return self._window[:most]

    def done(self, events: Sequence[Stored]) -> None:
        with self._lock:
            for event in events:
                if self._window[:1] == [event]:  # or else the cap or another worker took it meanwhile
                    self.position = self._window.pop(0).number
        self._nudge_store.set()

    def fill(self, events: Sequence[Stored]) -> None:
        with self._lock:
            self._window += events
            self.unread = self.unread - len(events) if events else 0
        self.nudged.set()

    def drop_to(self, number: int) -> None:
        with self._lock:
            self._window = [event for event in self._window if event.number > number]

    def reset(self, unread: int) -> None:
        """For another store, whose numbers mean something else."""
        with self._lock:
            self._window, self.position, self.unread = [], 0, unread


class Destination(Worker):
    def __init__(self, name: str, outbox: Outbox) -> None:
        super().__init__(name, outbox.nudged)
        self._outbox = outbox

    @property
    def settled(self) -> bool:
        return self.trouble is not None or not self._outbox.waiting

    def status(self) -> Dict[str, Any]:
        return self._status(self._outbox.waiting, self._outbox.losses)
