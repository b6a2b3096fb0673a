"""A small file beside the store, from which a later start can tell what the store has lost.

It says what the store held, and what was only in memory because the store could not be written. It has a fixed size
and is overwritten in place, which works on a full disk too.
"""

import json
import logging
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Dict, List, Mapping, NamedTuple, Optional

from edge.store import file
from edge.store.salvage import SalvageResult
from edge.util.worker import Losses, WorkerError

log = logging.getLogger(__name__)

NAME = "store.json"
STORE = "store"  # the store's own name among the outputs
_FILE_BYTES = 4096
_MOST_NOTICES = 3
_RESTORE = "stop edge and restore a backup if you have one; to start afresh, delete the whole state folder"


class StoreContents(NamedTuple):
    """What a store holds."""

    file_name: str
    last_event: int
    rows: Dict[str, int]  # by table
    crossings: int
    waiting: Dict[str, int]  # by output
    trips: int = 0  # the ledger of a store before format 3 lacks this


class UnsavedLosses(NamedTuple):
    """What the end of this process would lose."""

    events: int
    losses: Dict[str, int]  # what to add to the `lost` of the store and of each output
    final: bool  # false while more may come


class _LossNotice(NamedTuple):
    cause: str
    remedy: str
    wall_time: float  # the only clock that a restart keeps
    monotonic_time: float


def _describe_counted(crossings: int, trips: int) -> str:
    if trips > 0:
        return f"{crossings} crossings and {trips} completed routes"
    return f"{crossings} crossings"


class Ledger:
    """Reads and writes that file, and adds the losses that it finds to those that `losses_of` gives for an output.

    Only the thread that holds the state folder's lock may change it.
    """

    def __init__(self, state: Path, losses_of: Callable[[str], Losses]) -> None:
        self.contents: Optional[StoreContents] = None
        self.unsaved: Optional[UnsavedLosses] = None
        self.last_salvage: Optional[str] = None
        self._path = state / NAME
        self._losses_of = losses_of
        self._notices: List[_LossNotice] = []
        self._written: Dict[str, Any] = {}
        self._expects_unknown_store = False

    @property
    def notices(self) -> List[WorkerError]:
        """Returns the losses of the last hour."""
        return [WorkerError(notice.cause, notice.remedy) for notice in self._recent_notices()]

    def _recent_notices(self) -> List[_LossNotice]:
        return [notice for notice in self._notices if time.monotonic() - notice.monotonic_time < Losses.REPORT_FOR]

    def _announce(self, cause: str, remedy: str) -> None:
        log.warning("store: %s; %s", cause, remedy, extra={"CHECK": "outputs.store"})
        others = [notice for notice in self._notices if notice.cause != cause]
        self._notices = [*others, _LossNotice(cause, remedy, time.time(), time.monotonic())][-_MOST_NOTICES:]

    def load(self, folder_was_used: bool) -> None:
        """Reads what the run before left, and counts what that run could not store."""
        try:
            saved = json.loads(self._path.read_bytes())
            self.contents = StoreContents(**saved["contents"]) if saved["contents"] else None
            self.last_salvage = saved["last_salvage"]
            for cause, remedy, wall_time in saved["notices"]:
                age = max(0.0, time.time() - wall_time)
                self._notices.append(_LossNotice(cause, remedy, wall_time, time.monotonic() - age))
            if saved["unsaved"]:
                self._count_unsaved(UnsavedLosses(**saved["unsaved"]))
        except FileNotFoundError:
            # Release 0.2.0 kept a store but no ledger. A folder that was never used means a first start.
            self._expects_unknown_store = folder_was_used
        except (OSError, ValueError, LookupError, TypeError):
            # A disk that was full from the start still takes an empty file.
            cause = f"it is unknown how many events were lost before this start, as {NAME} is empty or damaged"
            self._announce(cause, "keep some of the disk free, and check the card")

    def _count_unsaved(self, unsaved: UnsavedLosses) -> None:
        reason = WorkerError("waiting events were only in memory when edge stopped", "see the check outputs.store")
        self._losses_of(STORE).add_quietly(unsaved.losses.get(STORE, 0))
        self._add_to_outputs(unsaved.losses, reason)
        cause = f"{unsaved.events} events were never stored, as the store could not be written until edge stopped"
        if not unsaved.final:
            cause += "; it stopped abruptly, so it is unknown whether there were more"
        if unsaved.events:
            self._announce(cause, "keep some of the disk free, and let no other program lock the store")

    def _add_to_outputs(self, lost: Mapping[str, int], reason: WorkerError) -> None:
        for name, count in lost.items():
            if name != STORE and count > 0:
                self._losses_of(name).add(count, reason)

    def _no_longer_waiting(self, waiting: Mapping[str, int]) -> Dict[str, int]:
        """Returns, by destination, how many fewer events wait than the ledger knew of."""
        before = self.contents.waiting if self.contents else {}
        return {name: count - waiting.get(name, 0) for name, count in before.items()}

    def compare(self, found: StoreContents, is_new: bool) -> None:
        """Reports what a store that was just opened lacks. `is_new` means that its file was missing or empty."""
        before = self.contents
        if before and before.file_name == found.file_name and (is_new or found.last_event < before.last_event):
            reason = WorkerError("waiting events were in a store that is gone", "see the check outputs.store")
            self._add_to_outputs(self._no_longer_waiting(found.waiting), reason)
            if self._path.exists():  # or else the whole folder was deleted, for a fresh start
                self._announce_gone(before, found, is_new)
        elif self._expects_unknown_store and is_new and found.file_name == file.NAME:
            cause = f"{file.NAME} was deleted or emptied: all its events, counts, totals and coverage are gone"
            self._announce(cause, _RESTORE)
        self._expects_unknown_store = False
        self.contents = found

    def _announce_gone(self, before: StoreContents, found: StoreContents, is_new: bool) -> None:
        if is_new:
            events = before.rows["events"]
            cause = (
                f"{found.file_name} was deleted or emptied: its {events} events, its counts and totals of "
                f"{_describe_counted(before.crossings, before.trips)}, and its coverage are gone"
            )
        else:
            events = before.last_event - found.last_event
            counted = _describe_counted(max(0, before.crossings - found.crossings), before.trips - found.trips)
            cause = f"{found.file_name} is older than it was: the last {events} events and {counted} are gone"
        self._losses_of(STORE).add_quietly(events)
        self._announce(cause, _RESTORE)

    def note_contents(self, contents: StoreContents) -> None:
        self.contents = contents

    def note_commit(self, last_event: int, rows: Dict[str, int], crossings: int, trips: int) -> None:
        if self.contents:
            self.contents = self.contents._replace(last_event=last_event, rows=rows, crossings=crossings, trips=trips)

    def note_waiting(self, waiting: Dict[str, int]) -> None:
        if self.contents:
            self.contents = self.contents._replace(waiting=waiting)

    def note_unsaved(self, unsaved: Optional[UnsavedLosses]) -> None:
        self.unsaved = unsaved

    def note_salvage(self, result: SalvageResult) -> None:
        """Counts what the store's repair could not save."""
        self._count_salvage(result, no_longer_waiting=self._no_longer_waiting(result.owed))
        self.contents = None  # all that the new file lacks is counted now

    def note_salvage_of_rollback_file(self, result: SalvageResult) -> None:
        """Counts what the repair of a file could not save, where the ledger does not know what that file held."""
        self._count_salvage(result, no_longer_waiting={})

    def _count_salvage(self, result: SalvageResult, no_longer_waiting: Mapping[str, int]) -> None:
        unreadable = result.owed_but_unreadable
        names = {*no_longer_waiting, *unreadable}
        lost = {name: max(no_longer_waiting.get(name, 0), unreadable.get(name, 0)) for name in names}
        self._add_to_outputs(lost, WorkerError("waiting events were in a store that was damaged", "check the card"))
        self._losses_of(STORE).add_quietly(result.unreadable)
        self.last_salvage = result.describe()

    def forget_salvage(self) -> None:
        self.last_salvage = None

    def save(self) -> None:
        """Writes the file if anything has changed. It raises nothing: the store's own writes report a bad disk."""
        values = {
            "contents": self.contents._asdict() if self.contents else None,
            "unsaved": self.unsaved._asdict() if self.unsaved else None,
            "last_salvage": self.last_salvage,
            "notices": [(notice.cause, notice.remedy, notice.wall_time) for notice in self._recent_notices()],
        }
        if values == self._written:
            return
        # Only the first write and a failure must outlast a power cut. A flush for each event would wear the card.
        must_flush = not self._written or bool(values["unsaved"]) != bool(self._written["unsaved"])
        with suppress(OSError):
            descriptor = os.open(str(self._path), os.O_WRONLY | os.O_CREAT, 0o666)  # without truncating it
            with open(descriptor, "wb", buffering=0) as ledger_file:
                size = max(_FILE_BYTES, os.fstat(descriptor).st_size)  # many outputs may once have made it longer
                ledger_file.write(json.dumps(values).encode().ljust(size))
                if must_flush:
                    os.fsync(descriptor)
            self._written = values
