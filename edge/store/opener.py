"""Opens the store in a state folder, whatever has happened to its file."""

import fcntl
import logging
import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import IO, Dict, Optional

from edge.store import file, rollback, salvage
from edge.store.ledger import Ledger, StoreContents
from edge.store.tables import StoreTables, last_event_number
from edge.util.files import is_same_file
from edge.util.worker import WorkerError

log = logging.getLogger(__name__)


def _salvage(path: Path, damage: Exception, expected_rows: Optional[Dict[str, int]]) -> salvage.SalvageResult:
    result = salvage.salvage(path, expected_rows)
    message = "store: %s is damaged (%a): %s; check the card"
    log.warning(message, path, str(damage)[:100], result.describe(), extra={"CHECK": "outputs.store"})
    return result


def _migrate_if_writable(tables: StoreTables) -> None:
    """Leaves a full or locked store as it is, so that its backlog can still be read. The writer tries again."""
    try:
        tables.migrate()
    except sqlite3.Error as error:
        if file.is_damage(error):
            raise


class StoreOpener:
    """Holds the folder's lock, repairs and migrates the store, and has the ledger report what is missing."""

    def __init__(self, state: Path, ledger: Ledger) -> None:
        self.path = state / file.NAME
        self.has_lock = False
        self._state = state
        self._ledger = ledger
        self._lock_path = state / "events.lock"
        self._lock_file: Optional[IO[bytes]] = None
        self._ledger_is_loaded = False
        self._known_damage: Optional[Exception] = None
        self._opened_file: Optional[os.stat_result] = None
        self._has_tried_merging = False
        self._merge_problem: Optional[WorkerError] = None

    def open(self) -> StoreTables:
        """Returns the store, migrated if it can be written. Raises WorkerError, OSError or sqlite3.Error."""
        folder_was_used = self._lock_path.exists()
        self._take_lock()
        if not self._ledger_is_loaded:
            self._ledger.load(folder_was_used)
            self._ledger_is_loaded = True
        self.path = file.store_path(self._state)
        salvage.put_in_place(self.path)  # in case a repair was cut short
        if self._known_damage is None or not self.path.exists():
            self._known_damage = None
            try:
                return self._connect()
            except file.SQLITE_ERRORS as error:
                if not file.is_damage(error):
                    raise
                self._known_damage = error
        self._repair(self._known_damage)
        return self._connect()

    def note_damage(self, error: Exception) -> None:
        """Has the next `open` repair the store, even if its check would find nothing."""
        self._known_damage = error

    def _take_lock(self) -> None:
        if self._lock_file and not is_same_file(self._lock_path, os.fstat(self._lock_file.fileno())):
            self.close()  # the folder was deleted, so this lock keeps nobody out
        self._state.mkdir(parents=True, exist_ok=True)
        if self._lock_file is None:
            self._lock_file = self._lock_path.open("ab")
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WorkerError(f"another edge writes in {self._state}", "give each its own paths.state") from None
        self.has_lock = True

    def _connect(self) -> StoreTables:
        db = file.open_to_write(self.path)
        try:
            is_new = file.prepare(db)
            tables = StoreTables(db)
            _migrate_if_writable(tables)
            self._opened_file = self.path.stat()
            # The comparison comes first, since merged events would hide that others are missing.
            self._ledger.compare(self._contents_of(tables), is_new)
            if tables.is_migrated and self.path.name == file.NAME and not self._has_tried_merging:
                self._merge_rollback_files(tables)
        except BaseException:
            db.close()
            raise
        return tables

    def _contents_of(self, tables: StoreTables) -> StoreContents:
        return StoreContents(
            file_name=self.path.name,
            last_event=last_event_number(tables.db),
            rows=tables.row_counts(),
            crossings=sum(tables.line_totals().values()),
            waiting=tables.owed_counts(),
            trips=tables.trips(),
        )

    def _merge_rollback_files(self, tables: StoreTables) -> None:
        """Tries once in a run. A failure is only reported, since the store may still have room for new events."""
        try:
            rollback.merge_all(self._state, tables.db, self._repair_rollback_file)
        except file.SQLITE_AND_OS_ERRORS as error:
            reason = getattr(error, "strerror", None) or error
            cause = f"the events that an earlier release stored in {self._state} cannot be taken in: {reason}"
            self._merge_problem = WorkerError(cause, "check the disk and the owner of those files, and restart edge")
            log.warning("store: %s", self._merge_problem, extra={"CHECK": "outputs.store"})
        self._has_tried_merging = True
        self._ledger.note_contents(self._contents_of(tables))

    def _repair(self, damage: Exception) -> None:
        before = self._ledger.contents
        expected_rows = before.rows if before and before.file_name == self.path.name else None
        result = _salvage(self.path, damage, expected_rows)
        self._known_damage = None
        self._ledger.note_salvage(result)
        self._ledger.save()
        salvage.put_in_place(self.path)

    def _repair_rollback_file(self, path: Path, damage: Exception) -> None:
        self._ledger.note_salvage_of_rollback_file(_salvage(path, damage, expected_rows=None))
        self._ledger.save()
        salvage.put_in_place(path)

    def was_removed(self) -> bool:
        """Tells whether the open store's file has been deleted, replaced or emptied."""
        assert self._opened_file is not None
        return not is_same_file(self.path, self._opened_file) or self.path.stat().st_size == 0

    def discard_leftovers(self) -> None:
        """Deletes a removed store's log, which SQLite would otherwise merge into whatever file has its name now."""
        for suffix in ("-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.unlink(f"{self.path}{suffix}")
        with suppress(FileNotFoundError):
            if self.path.stat().st_size == 0:
                self.path.unlink()

    def folder_problem(self) -> Optional[WorkerError]:
        """Returns what is amiss in the folder until the user acts."""
        if self.path.name != file.NAME:
            cause = f"{self._state / file.NAME} is of a later release, so {self.path.name} is used instead"
            return WorkerError(cause, "upgrade edge again, or move both away and restart it")
        if self._merge_problem:
            return self._merge_problem
        damaged = file.damaged_stores(self._state)
        if not damaged:
            self._ledger.forget_salvage()
            return None
        cause = f"a damaged store was set aside as {damaged[-1]}"
        if self._ledger.last_salvage:
            cause += f": {self._ledger.last_salvage}"
        return WorkerError(cause, "check the card; move that file away or delete it")

    def close(self) -> None:
        """Releases the folder's lock."""
        if self._lock_file:
            self._lock_file.close()
        self._lock_file = None
        self.has_lock = False
