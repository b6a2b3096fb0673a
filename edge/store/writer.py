"""The one thread that writes the store, and fills the outboxes from it.

Start at `StoreWriter._turn`. opener.py opens the store for it, and commit.py has its transaction.
"""

import logging
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Deque, Dict, List, Mapping, Optional, Sequence

from edge.core.status import CoverageSpan, OutputStatus
from edge.store import cap, file
from edge.store.clock import WallClock
from edge.store.commit import Commit, PendingEvent, StoreChanges, WriterState, commit_changes
from edge.store.coverage import CameraLine, Coverage
from edge.store.ledger import STORE, Ledger, UnsavedLosses
from edge.store.opener import StoreOpener
from edge.store.outbox import MOST_HELD, NO_ROOM, Outbox
from edge.store.outboxes import Outboxes
from edge.store.tables import LineTotals, StoreTables
from edge.util.worker import Losses, Worker, WorkerError, disk_remedy

log = logging.getLogger(__name__)

STUCK_AFTER = 5.0  # seconds in one turn, after which the destinations no longer wait for the store
_OPENING_STUCK_AFTER = 120.0  # checking a large store is slow on a board, and its backlog has to go first
_MOST_IN_A_TRANSACTION = 200  # events
_SAVE_DELIVERIES_AFTER = 1.0  # seconds; what was delivered since the last save is sent again after a crash
_CHECK_FOLDER_EVERY = 2.0  # seconds
_LAST_SAVE_WITHIN = 0.5  # seconds


class StoreWriter(Worker):
    """Holds events in memory until they are committed. The threads that hand them over never wait for the disk."""

    LONGEST_PAUSE = 10.0

    def __init__(self, state: Path, max_size: float, clock: WallClock) -> None:
        super().__init__(STORE)
        self.totals: Optional[LineTotals] = None  # until the store is open; replaced, never changed
        self.last_faults: Mapping[str, str] = {}  # of the last health event that the store had when it was opened
        self._max_size = max_size
        self._clock = clock
        self._coverage = Coverage()
        self._held: Deque[PendingEvent] = deque()
        self._turned_away = 0  # events that found `_held` full, since the last commit
        self._outboxes = Outboxes(self._wake_up, self._is_failing)
        self._own_losses = Losses()
        self._stored_losses: Optional[Dict[str, int]] = None  # as the store has them, once it has been open
        self._ledger = Ledger(state, self._losses_of)
        self._opener = StoreOpener(state, self._ledger)
        self._tables: Optional[StoreTables] = None
        self._folder_problem: Optional[WorkerError] = None
        self._folder_check_at = 0.0
        self._saved_state: Optional[WriterState] = None
        self._saved_at = 0.0

    # For other threads. None of these waits, except `abandon`.

    def outbox(self, destination: str) -> Outbox:
        return self._outboxes.of(destination)

    def offer(self, pending: PendingEvent) -> None:
        """Queues an event for the store and its destinations."""
        if self._is_full():
            self._own_losses.add(1, NO_ROOM)
            self._turned_away += 1
            for name in pending.destinations:
                self._outboxes.of(name).add_bypassing_store(pending.outgoing)
        else:
            for name in pending.destinations:
                self._outboxes.of(name).add(pending.outgoing)
            self._held.append(pending)
        if pending.outgoing.is_ready or self.problem:  # otherwise its attachment does so, in a moment
            self._wake_up.set()

    def note_attachment_done(self) -> None:
        """Wakes the threads that may be holding an event back for its attachment."""
        self._wake_up.set()
        if self._is_failing():
            self._outboxes.wake_destinations()

    def note_watched(self, lines: Sequence[CameraLine]) -> None:
        """Extends the coverage of these lines and routes to now. Call it each second."""
        now, clock_setting = self._clock.now()
        is_losing_crossings = self._is_full()
        self._coverage.update(now, clock_setting, [] if is_losing_crossings else lines)
        if self._coverage.save_is_due:
            self._wake_up.set()

    def unsaved_coverage(self) -> List[CoverageSpan]:
        ends = self._coverage.unsaved()
        return [(watch.camera, watch.line, watch.start, end, watch.clock_setting.synced) for watch, end in ends.items()]

    def set_max_size(self, max_size: float) -> None:
        self._max_size = max_size

    @property
    def settled(self) -> bool:
        """Tells whether all that can be stored now has been."""
        return self.problem is not None or not self._held

    def status(self) -> OutputStatus:
        status = self._make_status(len(self._held), self._own_losses, self._folder_problem)
        notices = self._ledger.notices
        if notices:  # another problem must not hide them, as they last only an hour
            causes = [status["problem"], *(notice.cause for notice in notices)]
            status["problem"] = "; ".join(filter(None, causes))
            status["remedy"] = status["remedy"] or notices[-1].remedy
        status["path"] = str(self._opener.path)
        return status

    def abandon(self) -> None:
        """Reports what a stop loses when the store's thread has not ended in time."""
        if not self._held:
            return
        log.warning("%d events may be lost, as the store was still busy at the stop; check the disk", len(self._held))
        if self._tables is None:  # it is being checked or repaired; a slow commit, though, may still succeed
            saving = threading.Thread(target=self._save_final_losses, daemon=True)  # in case the disk hangs
            saving.start()
            saving.join(_LAST_SAVE_WITHIN)

    def _losses_of(self, name: str) -> Losses:
        return self._own_losses if name == STORE else self._outboxes.of(name).losses

    def _is_full(self) -> bool:
        return len(self._held) >= MOST_HELD

    def _is_failing(self) -> bool:
        """Tells whether the destinations should take events from memory, without waiting for their commit."""
        stuck_after = STUCK_AFTER if self._tables else _OPENING_STUCK_AFTER
        return self.problem is not None or self._busy_seconds() > stuck_after

    # The store's own thread.

    def _serve(self) -> None:
        while True:
            is_stopping = self._stopping.is_set()
            try:
                with self._busy():
                    self._turn(is_stopping)
            except file.SQLITE_AND_OS_ERRORS as error:
                raise self._handle_error(error) from None
            self._report_success()
            if not self._held:
                if is_stopping:
                    return
                self._wait_for_work(_SAVE_DELIVERIES_AFTER)
                continue
            seconds_until_ready = self._held[0].outgoing.seconds_until_ready()
            if seconds_until_ready:
                self._wait_for_work(min(seconds_until_ready, _SAVE_DELIVERIES_AFTER))

    def _pause(self, seconds: float) -> None:
        """Goes on filling the outboxes until the next try, as a full or locked store can still be read."""
        self._outboxes.wake_destinations()  # they may now take events from memory
        deadline = time.monotonic() + seconds
        while True:
            if self._tables:
                with suppress(*file.SQLITE_AND_OS_ERRORS):  # the next try reports it
                    self._outboxes.fill(self._tables)
            if self._opener.has_lock:
                self._ledger.note_unsaved(self._unsaved_losses(final=False))
                self._ledger.save()
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0 or self._stopping.is_set():
                return
            self._wait_for_work(seconds_left)

    def _turn(self, is_stopping: bool) -> None:
        if self._tables and self._opener.was_removed():
            self._opener.discard_leftovers()
            self._close()
        tables = self._tables or self._open()
        self._check_folder_if_due()
        self._outboxes.fill(tables)
        tables.migrate()  # in case the store could not be written when it was opened
        events = self._next_events(is_stopping)
        if events or is_stopping or self.problem or self._coverage.save_is_due or self._has_overdue_changes():
            changes = StoreChanges(events, self._outboxes.finished(), self._coverage.unsaved(), self._current_state())
            commit = commit_changes(tables, changes)
            self._note_commit(tables, changes, commit)
            self._outboxes.fill(tables)
        self._ledger.save()

    def _check_folder_if_due(self) -> None:
        now = time.monotonic()
        if now >= self._folder_check_at:
            self._folder_problem = self._opener.folder_problem()
            self._folder_check_at = now + _CHECK_FOLDER_EVERY

    def _next_events(self, is_stopping: bool) -> List[PendingEvent]:
        """Returns the oldest held events, up to the first whose attachment is still being saved.

        At a stop none is held back: an event without its attachment is better than none.
        """
        events = []
        for index in range(min(len(self._held), _MOST_IN_A_TRANSACTION)):  # by index, as other threads append
            pending = self._held[index]
            if not (is_stopping or pending.outgoing.is_ready):
                break
            events.append(self._outboxes.without_served(pending))
        return events

    def _current_state(self) -> WriterState:
        losses = {STORE: self._own_losses.count, **self._outboxes.loss_counts()}
        return WriterState(losses, self._max_size, self._clock.setting)

    def _has_overdue_changes(self) -> bool:
        if time.monotonic() - self._saved_at < _SAVE_DELIVERIES_AFTER:
            return False
        return self._current_state() != self._saved_state or any(self._outboxes.finished().values())

    def _note_commit(self, tables: StoreTables, changes: StoreChanges, commit: Commit) -> None:
        """Brings what is in memory in line with a transaction that has succeeded."""
        self.totals = commit.totals
        self._stored_losses = commit.losses
        self._saved_state = changes.state
        self._saved_at = time.monotonic()
        self._turned_away = 0
        self._coverage.note_saved(changes.coverage)
        self._outboxes.note_commit(removed=changes.finished, added=commit.owed)
        for _ in changes.events:
            self._held.popleft()

        crossings = sum(commit.totals.values())
        self._ledger.note_commit(commit.last_event, commit.rows, crossings, commit.trips)

        if commit.dropped.counted:
            reason = WorkerError("the cap dropped the oldest counts", cap.RAISE_CAP)
            self._own_losses.add(commit.dropped.counted, reason)
        self._outboxes.note_dropped(tables, commit.dropped)
        self._ledger.note_waiting(self._outboxes.waiting_in_store())
        is_still_catching_up = self._ledger.unsaved is not None and bool(self._held)
        self._ledger.note_unsaved(self._unsaved_losses(final=False) if is_still_catching_up else None)

        for name in {owed.destination for owed in commit.owed}:
            self._outboxes.of(name).wake_up.set()

    def _unsaved_losses(self, final: bool) -> UnsavedLosses:
        """Returns what would be lost, beyond what the store has counted, if the process ended now."""
        stored = self._stored_losses or {}
        in_memory = {**self._outboxes.waiting_unstored(), STORE: len(self._held)}
        lost = {name: self._losses_of(name).count - stored.get(name, 0) + held for name, held in in_memory.items()}
        return UnsavedLosses(events=len(self._held) + self._turned_away, losses=lost, final=final)

    def _open(self) -> StoreTables:
        tables = self._opener.open()
        try:
            owed = tables.owed_counts()
            stored_losses = tables.losses()
            last_health = tables.last_health_record() or {}
            totals = tables.line_totals()
        except BaseException:
            tables.db.close()
            raise
        self._outboxes.reset(owed)
        if self._stored_losses is None:  # at a later opening, the numbers in memory include the store's
            for name, count in stored_losses.items():
                self._losses_of(name).add_quietly(count)
        self._stored_losses = stored_losses
        self._saved_state = None
        self._saved_at = 0.0  # so that this turn stores the losses that opening found
        self._folder_check_at = 0.0  # a repair may have set a store aside
        self._tables = tables
        self.last_faults = last_health.get("faults", {})
        self.totals = totals
        return tables

    def _handle_error(self, error: Exception) -> WorkerError:
        """Closes the store if it is damaged, so that the next try repairs it. Returns what to report."""
        path = self._opener.path
        if file.is_damage(error):
            self._opener.note_damage(error)
            self._close()
            return WorkerError(f"{path} is damaged, and is being repaired", "check the card")
        cause = f"events are held in memory: cannot write {path}: {getattr(error, 'strerror', None) or error}"
        if "locked" in str(error):
            return WorkerError(cause, "end the program that has it open for writing")
        return WorkerError(cause, disk_remedy(error, "paths.state"))

    def _close(self) -> None:
        if self._tables:
            self._ledger.note_waiting(self._outboxes.waiting_in_store())
            self._outboxes.reset(owed={})
            self._tables.db.close()
            self._tables = None

    def _save_final_losses(self) -> None:
        if self._opener.has_lock:
            unsaved = self._unsaved_losses(final=True)
            self._ledger.note_unsaved(unsaved if any(unsaved.losses.values()) else None)
            self._ledger.save()

    def _finish(self) -> None:
        if self._held:
            log.warning("%d events could not be stored, and are lost; check the disk", len(self._held))
        self._save_final_losses()
        if self._tables:
            self._tables.db.close()
        self._opener.close()
