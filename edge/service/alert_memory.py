"""Keeps the alerts' memory in a file, so that a restart neither repeats an alert nor forgets a cooldown.

The file is written soon after an alert, and otherwise seldom, since SD cards wear out.
"""

import time
from collections import Counter
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional

from edge.core.status import OutputStatus
from edge.health.status_file import boot_id
from edge.scene.alerts.memory import AlertMemory
from edge.scene.label_kinds import kinds_of
from edge.service.alert_memory_format import BoardClocks, decode_memory, encode_memory
from edge.store import clock
from edge.util.files import atomic_write, sync_folder
from edge.util.worker import Losses, Worker, WorkerError, disk_remedy

FILE_NAME = "alert-memory.json"
_SHORTEST_INTERVAL = 2.0  # seconds between saves
# Seconds between saves while no alert fires. After a power cut, a run knows only how things stood at the last save.
_REFRESH_INTERVAL = 300.0


class AlertMemoryFile(Worker):
    """Reads the file when it is made. Its thread, which writes the file, starts only once there are alerts.

    Only the main thread calls it. `events_are_stored` tells whether the store has every event published so far.
    """

    LONGEST_PAUSE = 5.0  # a try on the disk costs little, and until one succeeds a restart repeats alerts

    def __init__(self, state: Path, events_are_stored: Callable[[], bool]) -> None:
        super().__init__("alert_memory")
        self.is_in_use = False
        self._path = state / FILE_NAME
        self._events_are_stored = events_are_stored
        self._read_error: Optional[WorkerError] = None
        self._losses = Losses()
        self.found = self._read()  # what the last run has left
        self._written: Optional[AlertMemory] = self.found  # None while the file is of no use
        self._wanted = self.found  # what the thread is to write
        self._wanted_at = time.monotonic() - _SHORTEST_INTERVAL

    def save_if_due(self, memory: AlertMemory) -> None:
        """Has the memory written if enough has changed. Call it often while there are alerts. It never waits."""
        if not self.is_in_use:
            self._begin()
        waited = time.monotonic() - self._wanted_at
        if memory is self._wanted or waited < _SHORTEST_INTERVAL:
            return
        is_urgent = _alerts_in(memory) != _alerts_in(self._wanted)
        if is_urgent or (waited >= _REFRESH_INTERVAL and _needs_refresh(self._wanted, memory)):
            self._hand_over(memory)

    def close(self, memory: AlertMemory, timeout: float) -> bool:
        """Saves the memory a last time. Returns whether the thread has ended."""
        if not self.is_in_use:
            return True
        self._hand_over(memory)
        self.stop()
        return self.join(timeout)

    def status(self) -> OutputStatus:
        return self._make_status(int(self._wanted is not self._written), self._losses)

    def _begin(self) -> None:
        self.is_in_use = True
        if self._read_error:
            self._losses.add(1, self._read_error)
            self._log_error(self._read_error)
            self._written = None
        self.start()

    def _hand_over(self, memory: AlertMemory) -> None:
        # If the file told of an alert that the store lacks, a kill would lose that alert, since no run would repeat it.
        if self._events_are_stored():
            self._wanted = memory
            self._wanted_at = time.monotonic()
            self._wake_up.set()

    def _read(self) -> AlertMemory:
        try:
            return decode_memory(self._path.read_bytes(), _read_clocks())
        except (FileNotFoundError, NotADirectoryError):
            return AlertMemory()
        except OSError as error:
            cause = str(error.strerror)
        except ValueError as error:
            cause = str(error)
        self._read_error = WorkerError(
            f"{self._path} could not be used ({cause}), so alerts of the last run may come again",
            "it is replaced; if this returns, check the disk",
        )
        return AlertMemory()

    def _serve(self) -> None:
        while True:
            is_stopping = self._stopping.is_set()
            wanted = self._wanted
            if wanted is not self._written:
                self._write(wanted)
                self._written = wanted
                self._report_success()
            if is_stopping:
                return
            self._wait_for_work()

    def _write(self, memory: AlertMemory) -> None:
        try:
            with self._busy():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(self._path) as file:
                    file.write(encode_memory(memory, _read_clocks()))
                sync_folder(self._path.parent)
        except OSError as error:
            cause = f"cannot write {self._path}: {error.strerror}, so a restart may repeat alerts"
            raise WorkerError(cause, disk_remedy(error, "paths.state")) from None


def _read_clocks() -> BoardClocks:
    wall_time, _, is_synced = clock.read_clocks()
    return BoardClocks(boot_id(), time.monotonic(), wall_time if is_synced else None)


def _alerts_in(memory: AlertMemory) -> Any:
    """Returns what changes when an alert fires, and when the stay or the episode that it was about ends."""
    open_alerts: Dict[Any, int] = Counter()
    for name, camera in memory.cameras.items():
        for alert in camera.episodes:
            open_alerts[name, alert] += 1
        for each in camera.objects:
            for stay in each.stays:
                if stay.alerted:
                    open_alerts[name, stay.alerted, each.rested is None] += 1
    return memory.alerts_to_remember, open_alerts


def _needs_refresh(saved: AlertMemory, memory: AlertMemory) -> bool:
    """Tells whether the file should be renewed though no alert has fired. The same parked cars are no reason."""
    if saved.cooldowns or _places_in(saved) != _places_in(memory):
        return True
    # These are forgotten if the camera seems to have been unwatched for long.
    for camera in memory.cameras.values():
        people = kinds_of([each.label for each in camera.objects], groups={}).people
        if people or camera.episodes or any(each.rested is None for each in camera.objects):
            return True
    return False


def _places_in(memory: AlertMemory) -> List[Any]:
    places = []
    for name, camera in memory.cameras.items():
        places += [(name, each.box, stay.zone, stay.episodes) for each in camera.objects for stay in each.stays]
    return places
