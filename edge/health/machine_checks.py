"""Checks of the machine that the daemon runs on: memory, disk, time and restarts."""

import ctypes
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import List, Sequence

from edge.board.processors import read_memory
from edge.health.check import CRITICAL, DEGRADED, OK, UNKNOWN, Check
from edge.health.status_file import boot_id

_TIME_ERROR = 5  # adjtimex's answer for a clock that nothing has set
# Looked up once: each event asks for the clock's state, and a look-up waits while any thread loads a library.
_adjtimex = ctypes.CDLL(None).adjtimex


def _free_space_check(name: str, free: float, low: float, exhausted: float, message: str, remedy: str) -> Check:
    """Grades free bytes against two limits."""
    if free < exhausted:
        return Check(name, CRITICAL, message, remedy)
    if free < low:
        return Check(name, DEGRADED, message, remedy)
    return Check(name, OK, message)


def memory_check(root: Path) -> Check:
    free = read_memory(root)["available"]
    if free is None:
        return Check("memory", UNKNOWN, "the free memory cannot be read")
    message = f"{free / 1e6:.0f} MB are free"
    remedy = "stop the desktop (`sudo systemctl set-default multi-user.target`), or use fewer or smaller cameras"
    return _free_space_check("memory", free, low=150e6, exhausted=50e6, message=message, remedy=remedy)


def _free_bytes(folder: Path) -> int:
    """Returns the free space on the disk that holds a folder, or that will once the folder is made."""
    while not folder.exists() and folder != folder.parent:
        folder = folder.parent
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize


def disk_check(folders: Sequence[Path]) -> Check:
    """Judges the fullest of the disks that hold these folders."""
    free = {}
    for folder in folders:
        with suppress(OSError):
            free[folder] = _free_bytes(folder)
    if not free:
        return Check("disk", UNKNOWN, "the free space cannot be read")
    fullest = min(free, key=lambda folder: free[folder])
    message = f"{free[fullest] / 1e6:.0f} MB are free for {fullest}"
    remedy = "free some: look in /var/log, run `edge engine prune`, or lower a max_size under outputs"
    return _free_space_check("disk", free[fullest], low=500e6, exhausted=20e6, message=message, remedy=remedy)


def time_check() -> Check:
    state = _adjtimex(ctypes.create_string_buffer(256))  # a request of all zeros reads the state, and sets nothing
    if state < 0:
        return Check("time", UNKNOWN, "the kernel does not tell whether the clock is synchronised")
    if state == _TIME_ERROR:
        remedy = "give the board an NTP server (`timedatectl`), or add `time` to health.ignore if it has no network"
        return Check("time", DEGRADED, "the clock is not synchronised, so the times in records may be wrong", remedy)
    return Check("time", OK, "the clock is synchronised")


class RestartCounter:
    """Counts the runs of this boot that ended without saying so: crashes, kills and the watchdog."""

    _WINDOW = 3600.0  # seconds
    _TOO_MANY = 3  # in that window
    _REMEMBERED = 100

    def __init__(self, state: Path) -> None:
        self._path = state / "restarts.json"
        self._crashes: List[float] = []  # by the monotonic clock
        with suppress(OSError, ValueError, LookupError, TypeError):
            before = json.loads(self._path.read_bytes())
            if before["boot_id"] == boot_id():
                crashes = [float(crashed_at) for crashed_at in before["crashes"]]
                if before["running"]:  # the last run never noted its exit
                    crashes.append(time.monotonic())
                self._crashes = crashes[-self._REMEMBERED :]
        self._save(running=True)

    def _save(self, running: bool) -> None:
        with suppress(OSError):  # the `disk` check reports a full disk
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(json.dumps({"boot_id": boot_id(), "crashes": self._crashes, "running": running}))

    def note_clean_exit(self) -> None:
        self._save(running=False)

    def check(self) -> Check:
        recent = sum(time.monotonic() - crashed_at < self._WINDOW for crashed_at in self._crashes)
        message = f"{recent} restarts after a failure in the last hour"
        if recent >= self._TOO_MANY:
            return Check("restarts", DEGRADED, message, "see why in `journalctl -u edge`; `edge report` collects it")
        return Check("restarts", OK, message)
