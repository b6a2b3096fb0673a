"""Measures a process's memory, gives freed memory back, and tells Linux whom to kill when memory runs out."""

import ctypes
import mmap
import re
import time
from contextlib import suppress
from pathlib import Path

_M_ARENA_MAX = -8  # from glibc's malloc.h
_TRIM_INTERVAL_SECONDS = 2.0
_libc = ctypes.CDLL(None)


def share_arenas() -> None:
    """Makes all threads allocate from one heap. It must be called before they start.

    Each thread would otherwise have an arena of its own, whose end no trimming reaches.
    """
    _libc.mallopt(_M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """Gives the heap's free pages back to the system.

    By itself, glibc gives back only the end of its heap, and never the gaps that old models and pictures leave.
    """
    _libc.malloc_trim(0)


def be_killed_first() -> None:
    """Has Linux kill this process, and not the service, when memory runs out."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def allocated_memory(pid: int) -> int:
    """Returns the bytes that a process has allocated and used, in memory or in swap, or 0 if it has ended."""
    try:
        status = Path(f"/proc/{pid}/status").read_bytes()
    except OSError:
        return 0
    return 1024 * sum(map(int, re.findall(rb"(?m)^(?:RssAnon|RssShmem|VmSwap):\s*(\d+) kB", status)))


def private_memory(pid: int) -> int:
    """Returns the memory that a process holds and shares with no other."""
    with open(f"/proc/{pid}/statm", "rb", buffering=0) as statm:
        fields = statm.read().split()
    resident_pages = int(fields[1])
    shared_pages = int(fields[2])
    return (resident_pages - shared_pages) * mmap.PAGESIZE


class HeapTrimmer:
    """Releases free memory every few seconds, for a loop that calls it on each of its turns."""

    def __init__(self) -> None:
        self._next_trim_at = 0.0

    def trim_if_due(self) -> None:
        now = time.monotonic()
        if now >= self._next_trim_at:
            self._next_trim_at = now + _TRIM_INTERVAL_SECONDS
            release_free_memory()
