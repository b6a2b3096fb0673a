"""What one destination is still owed. Only the store's thread touches the disk, so a destination never waits for it."""

import threading
import time
from collections import OrderedDict
from itertools import islice, takewhile
from typing import Callable, Dict, List, Mapping, Optional, Sequence, Set, Tuple

from edge.util.worker import Losses, WorkerError

WINDOW = 200  # stored events that are read ahead
MOST_HELD = 10_000  # events in memory, while the disk takes none
NO_ROOM = WorkerError("events came while the disk took none", "check the disk")


class Attachment:
    """A file that another thread is saving for an event, such as its snapshot.

    `field` is where the event's record names the file, or None if it does not. The event is held back until the file is
    done, but for `patience` seconds at most.
    """

    def __init__(self, field: Optional[str], patience: float, on_done: Callable[[], None]) -> None:
        self.field = field
        self.file_name: Optional[str] = None  # once it is saved
        self._is_done = False
        self._deadline = time.monotonic() + patience
        self._on_done = on_done

    def finish(self, file_name: Optional[str]) -> None:
        """Lets the event go on. The name is None if the file could not be saved."""
        self.file_name = file_name
        self._is_done = True
        self._on_done()

    def seconds_left(self) -> float:
        return 0.0 if self._is_done else max(0.0, self._deadline - time.monotonic())


class OutgoingEvent:
    """An event on its way to the store and the destinations. They all get the same record.

    `make_record` is given the names of the attachments that have been saved, by their fields.
    """

    def __init__(
        self, id: str, make_record: Callable[[Mapping[str, str]], str], attachments: Sequence[Attachment] = ()
    ) -> None:
        self.id = id
        self._make_record = make_record
        self._attachments = attachments
        self._record: Optional[str] = None
        self._lock = threading.Lock()

    @classmethod
    def with_record(cls, id: str, record: str) -> "OutgoingEvent":
        return cls(id, lambda _: record)

    def seconds_until_ready(self) -> float:
        """Returns for how much longer, at most, the event should be held back for its attachments."""
        return max((attachment.seconds_left() for attachment in self._attachments), default=0.0)

    @property
    def is_ready(self) -> bool:
        return self.seconds_until_ready() == 0

    @property
    def record(self) -> str:
        """Returns the record without waiting. It is made at its first use, and never changes after that."""
        with self._lock:
            if self._record is None:
                files = {file.field: file.file_name for file in self._attachments if file.field and file.file_name}
                self._record = self._make_record(files)
            return self._record


class Outbox:
    """The queue of one destination. It outlives the workers that empty it.

    A new event is unstored. Once committed it moves to the window, from which the destination takes it. Behind a
    backlog it is unread instead, until the store's thread reads it back. While the store is failing, an unstored event
    moves to the window directly.
    """

    def __init__(self, wake_store: threading.Event, store_is_failing: Callable[[], bool]) -> None:
        self.wake_up = threading.Event()  # set when the destination may have something to send
        self.losses = Losses()
        self._unread = 0  # events in the store behind the window
        self.last_read = 0  # the number of the last event that was read from the store
        self._unstored: "OrderedDict[str, OutgoingEvent]" = OrderedDict()  # by id, as are the next three
        self._window: "OrderedDict[str, OutgoingEvent]" = OrderedDict()
        self._deferred: Dict[str, OutgoingEvent] = {}
        self._numbers: Dict[str, int] = {}  # of the stored events among those in the window or deferred
        self._finished: Set[int] = set()  # numbers that the store still lists as owed
        self._lock = threading.Lock()
        self._wake_store = wake_store
        self._store_is_failing = store_is_failing

    @property
    def waiting(self) -> int:
        with self._lock:
            return self._unread + self._in_memory()

    @property
    def waiting_in_store(self) -> int:
        with self._lock:
            return self._unread + len(self._numbers)

    @property
    def waiting_unstored(self) -> int:
        """Counts the events that a restart would lose."""
        with self._lock:
            return self._in_memory() - len(self._numbers)

    def _in_memory(self) -> int:
        return len(self._unstored) + len(self._window) + len(self._deferred)

    # For the thread that publishes.

    def add(self, event: OutgoingEvent) -> None:
        """Queues an event that the store is about to get."""
        with self._lock:
            self._unstored[event.id] = event
        if self._store_is_failing():
            self.wake_up.set()

    def add_bypassing_store(self, event: OutgoingEvent) -> None:
        """Queues an event that the store has no room for. It is lost if this destination is far behind, too."""
        with self._lock:
            self._release_unstored()
            if self._unread or len(self._window) >= MOST_HELD:
                self.losses.add(1, NO_ROOM)
            else:
                self._window[event.id] = event
        self.wake_up.set()

    def _release_unstored(self) -> None:
        if not self._unread:  # stored events are older, and go first
            self._window.update(self._unstored)
            self._unstored.clear()

    # For the destination.

    def peek(self, most: int) -> List[OutgoingEvent]:
        """Returns the next events that are ready, without those that were deferred."""
        with self._lock:
            if self._store_is_failing():
                self._release_unstored()
            ready = takewhile(lambda event: event.is_ready, self._window.values())
            return list(islice(ready, most))

    def done(self, events: Sequence[OutgoingEvent]) -> None:
        """Removes events that were delivered, or given up."""
        with self._lock:
            for event in events:
                number = self._remove(event.id)
                if number is not None:
                    self._finished.add(number)
        self._wake_store_if_needed()

    def defer(self, event: OutgoingEvent) -> None:
        """Lets later events pass this one, which is still owed."""
        with self._lock:
            if event.id in self._window:
                self._deferred[event.id] = self._window.pop(event.id)
        self._wake_store_if_needed()

    def _wake_store_if_needed(self) -> None:
        """Has the store refill the window, or note what a crash would now lose. It saves deliveries by itself."""
        if self.wants_more or self._store_is_failing():
            self._wake_store.set()

    def deferred(self) -> List[OutgoingEvent]:
        with self._lock:
            return list(self._deferred.values())

    def _remove(self, id: str) -> Optional[int]:
        """Forgets an event, and returns its number if it is stored.

        It may be gone already: dropped at the store's size limit, or delivered by this destination's previous worker.
        """
        self._window.pop(id, None)
        self._deferred.pop(id, None)
        return self._numbers.pop(id, None)

    # For the store's thread.

    @property
    def wants_more(self) -> bool:
        return self._unread > 0 and len(self._window) <= WINDOW // 2

    def owes(self, id: str) -> bool:
        """Tells whether an event that is about to be stored has yet to be delivered."""
        with self._lock:
            return id in self._unstored or self._is_released(id)

    def _is_released(self, id: str) -> bool:
        return id in self._window or id in self._deferred

    def note_stored(self, id: str, number: int) -> None:
        """Records that the store now lists this event as owed."""
        with self._lock:
            event = self._unstored.pop(id, None)
            if event and (self._unread or len(self._window) >= WINDOW):
                self._unread += 1
                return
            if event:
                self._window[id] = event
            if self._is_released(id):
                self._numbers[id] = number
            else:  # it was delivered from memory during the transaction
                self._finished.add(number)
            if not self._unread:
                self.last_read = number

    def fill(self, rows: Sequence[Tuple[int, OutgoingEvent]]) -> None:
        """Takes the numbered events that follow `last_read` in the store."""
        with self._lock:
            if not rows:
                self._unread = 0
            for number, event in rows:
                self.last_read = number
                if number not in self._finished and not self._is_released(event.id):
                    self._window[event.id] = event
                    self._numbers[event.id] = number
                    self._unread = max(0, self._unread - 1)
        self.wake_up.set()

    def finished(self) -> Set[int]:
        """Returns the numbers of the events that are done, but that the store still lists as owed."""
        with self._lock:
            return set(self._finished)

    def note_removed(self, numbers: Set[int]) -> None:
        """Records that the store no longer lists these finished events."""
        with self._lock:
            self._finished -= numbers

    def note_dropped(self, last: int, unread: int) -> None:
        """Records that the cap has dropped all events up to this number, and how many are left to read."""
        with self._lock:
            self._unread = unread
            for id, number in list(self._numbers.items()):
                if number <= last:
                    self._remove(id)

    def reset(self, unread: int) -> None:
        """Forgets all stored events, for another store, whose numbers may mean something else."""
        with self._lock:
            for id in list(self._numbers):
                self._remove(id)
            self._finished.clear()
            self.last_read = 0
            self._unread = unread
