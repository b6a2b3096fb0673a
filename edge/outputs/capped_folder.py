"""A folder of events' files that stays below a size."""

import math
import os
import re
import shutil
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Deque, NamedTuple, Optional

from edge.util.worker import WorkerError

_LEAVE_FREE_BYTES = 50_000_000  # for the store and the system
_BLOCK_BYTES = 4096
_STEM = r"[0-9]{10}-[0-9a-f]{16}-[0-9]+"  # a serial number, and the event's id


class _SavedFile(NamedTuple):
    name: str
    size_on_disk: int


def _size_on_disk(size: int) -> int:
    return max(1, math.ceil(size / _BLOCK_BYTES)) * _BLOCK_BYTES


class CappedFolder:
    """Numbers its files, and deletes the lowest number first, since their dates may be wrong.

    `cap_option` is the option that sets `max_size`, for messages. Files with other names are left alone.
    """

    def __init__(self, path: Path, suffix: str, max_size: float, cap_option: str) -> None:
        self.path = path
        self.has_been_read = False
        self._suffix = suffix
        self._max_size = max_size
        self._cap_option = cap_option
        self._files: Deque[_SavedFile] = deque()  # the oldest first
        self._size = 0
        self._last_number = 0

    def save(self, event_id: str, content: bytes) -> str:
        """Saves a file and returns its name. Raises OSError or WorkerError."""
        size = _size_on_disk(len(content))
        if size > self._max_size:
            self.make_room(0)  # the cap also holds if this file is refused
            raise WorkerError(f"one picture takes {size // 1000} kB", f"raise {self._cap_option}")
        self.make_room(size)
        if shutil.disk_usage(self.path).free < _LEAVE_FREE_BYTES:
            raise WorkerError(f"the disk of {self.path} is nearly full", f"free some, or lower {self._cap_option}")
        name = f"{self._last_number + 1:010d}-{event_id}{self._suffix}"
        self._write(name, content)
        self._files.append(_SavedFile(name, size))
        self._size += size
        self._last_number += 1
        return name

    def find(self, event_id: str) -> Optional[Path]:
        """Returns an event's file, if it has one here. Any thread may call this."""
        ending = f"-{event_id}{self._suffix}"
        names = [file.name for file in self._files.copy() if file.name.endswith(ending)]
        return self.path / names[0] if names else None

    def make_room(self, size: int) -> None:
        """Deletes the oldest files until so many more bytes fit."""
        if not (self.has_been_read and self.path.is_dir()):
            self._read()
        while self._files and self._size + size > self._max_size:
            with suppress(FileNotFoundError):
                (self.path / self._files[0].name).unlink()
            self._size -= self._files.popleft().size_on_disk

    def _write(self, name: str, content: bytes) -> None:
        draft = self.path / ".part"
        try:
            draft.write_bytes(content)
            draft.replace(self.path / name)
        except OSError:
            with suppress(FileNotFoundError):
                draft.unlink()
            raise

    def _read(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        pattern = re.compile(_STEM + re.escape(self._suffix))
        names = sorted(filter(pattern.fullmatch, os.listdir(self.path)))
        self._files = deque(_SavedFile(name, _size_on_disk((self.path / name).stat().st_size)) for name in names)
        self._size = sum(file.size_on_disk for file in self._files)
        if names:
            self._last_number = max(self._last_number, int(names[-1].partition("-")[0]))
        self.has_been_read = True
