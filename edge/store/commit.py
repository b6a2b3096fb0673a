"""One transaction of the store's writer: what goes into it, and what comes of it."""

from typing import Dict, List, NamedTuple, Optional, Sequence, Set

from edge.core.events import Event
from edge.store import cap, schema
from edge.store.clock import ClockSetting
from edge.store.coverage import WatchEnds
from edge.store.ledger import STORE
from edge.store.outbox import OutgoingEvent
from edge.store.tables import LineTotals, StoreTables, last_event_number


class PendingEvent(NamedTuple):
    """An event that the store does not have yet."""

    event: Event
    outgoing: OutgoingEvent
    clock_setting: ClockSetting
    destinations: Sequence[str]  # that are to get it


class WriterState(NamedTuple):
    """The values whose change calls for a transaction, even if no event has come."""

    losses: Dict[str, int]  # of the store and of each destination
    max_size: float
    clock_setting: Optional[ClockSetting]


class StoreChanges(NamedTuple):
    """What a transaction is to write. These are copies, since other threads go on changing the originals."""

    events: List[PendingEvent]
    finished: Dict[str, Set[int]]  # by destination, the numbers of the events that it is no longer owed
    coverage: WatchEnds
    state: WriterState


class OwedEvent(NamedTuple):
    destination: str
    id: str
    number: int


class Commit(NamedTuple):
    """What a transaction has done, and what the store holds after it."""

    owed: List[OwedEvent]  # of the new events
    dropped: cap.DroppedRows
    losses: Dict[str, int]
    totals: LineTotals
    trips: int
    last_event: int
    rows: Dict[str, int]  # by table


def commit_changes(tables: StoreTables, changes: StoreChanges) -> Commit:
    """Writes the changes in one transaction. It changes nothing in memory, so that it can be tried again."""
    state = changes.state
    with schema.transaction(tables.db):
        owed = _add_events(tables, changes.events)
        for destination, numbers in changes.finished.items():
            tables.remove_owed(destination, numbers)
        tables.save_coverage(changes.coverage)
        if state.clock_setting and state.clock_setting.synced:
            tables.correct_times(state.clock_setting)

        dropped = cap.trim(tables.db, state.max_size)
        newly_lost = {**dropped.owed, STORE: dropped.counted}
        losses = {name: count + newly_lost.get(name, 0) for name, count in state.losses.items()}
        tables.save_losses(losses)
        return Commit(
            owed=owed,
            dropped=dropped,
            losses=losses,
            totals=tables.line_totals(),
            trips=tables.trips(),
            last_event=last_event_number(tables.db),
            rows=tables.row_counts(),
        )


def _add_events(tables: StoreTables, events: Sequence[PendingEvent]) -> List[OwedEvent]:
    owed: List[OwedEvent] = []
    for event, outgoing, clock_setting, destinations in events:
        number = tables.add_event(event, outgoing.record, clock_setting, destinations)
        owed += [OwedEvent(destination, outgoing.id, number) for destination in destinations]
    return owed
