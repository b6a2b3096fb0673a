"""The outboxes of all destinations, and how they follow what the store holds."""

import threading
from typing import Callable, Dict, Mapping, Sequence, Set

from edge.store.cap import RAISE_CAP, DroppedRows
from edge.store.commit import OwedEvent, PendingEvent
from edge.store.outbox import Outbox
from edge.store.tables import StoreTables
from edge.util.worker import WorkerError


class Outboxes:
    """Has an outbox for each destination that is on, or that the store still owes events."""

    def __init__(self, wake_store: threading.Event, store_is_failing: Callable[[], bool]) -> None:
        self._wake_store = wake_store
        self._store_is_failing = store_is_failing
        self._by_name: Dict[str, Outbox] = {}  # replaced, never changed, so that reading it takes no lock
        self._adding = threading.Lock()

    # For any thread.

    def of(self, destination: str) -> Outbox:
        """Returns a destination's outbox, which it makes if there is none.

        Opening the store makes one for each destination that is owed events, so one that is made later starts empty.
        """
        with self._adding:
            if destination not in self._by_name:
                self._by_name = {**self._by_name, destination: Outbox(self._wake_store, self._store_is_failing)}
            return self._by_name[destination]

    def wake_destinations(self) -> None:
        for outbox in self._by_name.values():
            outbox.wake_up.set()

    def loss_counts(self) -> Dict[str, int]:
        return {name: outbox.losses.count for name, outbox in self._by_name.items()}

    def waiting_in_store(self) -> Dict[str, int]:
        return {name: outbox.waiting_in_store for name, outbox in self._by_name.items()}

    def waiting_unstored(self) -> Dict[str, int]:
        return {name: outbox.waiting_unstored for name, outbox in self._by_name.items()}

    # For the store's thread.

    def reset(self, owed: Mapping[str, int]) -> None:
        """Forgets all stored events, for a store that owes each destination so many."""
        for name in {*self._by_name, *owed}:
            self.of(name).reset(unread=owed.get(name, 0))

    def fill(self, tables: StoreTables) -> None:
        """Reads on in each backlog whose destination has nearly caught up with what is in memory."""
        for name, outbox in self._by_name.items():
            if outbox.wants_more:
                outbox.fill(tables.read_owed(name, after=outbox.last_read))

    def without_served(self, pending: PendingEvent) -> PendingEvent:
        """Leaves out the destinations that have had the event from memory, while the store was failing."""
        unserved = [name for name in pending.destinations if self._by_name[name].owes(pending.outgoing.id)]
        return pending._replace(destinations=unserved)

    def finished(self) -> Dict[str, Set[int]]:
        """Returns, by destination, the numbers of the events that are done, but that the store still lists as owed."""
        return {name: outbox.finished() for name, outbox in self._by_name.items()}

    def note_commit(self, removed: Mapping[str, Set[int]], added: Sequence[OwedEvent]) -> None:
        """Records what a transaction has changed about the events that are owed."""
        for name, numbers in removed.items():
            self._by_name[name].note_removed(numbers)
        for owed in added:
            self._by_name[owed.destination].note_stored(owed.id, owed.number)

    def note_dropped(self, tables: StoreTables, dropped: DroppedRows) -> None:
        """Counts the events that the cap has dropped while they were still owed."""
        reason = WorkerError("the store's cap dropped events that were still waiting", RAISE_CAP)
        for name, outbox in self._by_name.items():
            if dropped.owed[name]:
                outbox.losses.add(dropped.owed[name], reason)
                outbox.note_dropped(dropped.last_event, unread=tables.count_owed(name, after=outbox.last_read))
