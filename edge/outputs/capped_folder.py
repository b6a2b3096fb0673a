"""A folder of events' files that stays below a size."""

import math
import os
import re
import shutil
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Collection, Deque, NamedTuple

from edge.util.worker import WorkerError, disk_remedy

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

    Files with other names are left alone. For messages, `path_option` and `cap_option` name the options that set `path`
    and `max_size`.
    """

    def __init__(self, path: Path, suffix: str, max_size: float, path_option: str, cap_option: str) -> None:
        self.path = path
        self.has_been_read = False
        self._suffix = suffix
        self._max_size = max_size
        self._path_option = path_option
        self._cap_option = cap_option
        self._files: Deque[_SavedFile] = deque()  # the oldest first
        self._size = 0
        self._last_number = 0
        self._numbering = threading.Lock()

    def save(self, event_id: str, content: bytes) -> str:
        """Saves a file and returns its name. Raises OSError or WorkerError."""
        size = _size_on_disk(len(content))
        if size > self._max_size:
            self.make_room(0)  # the cap also holds if this file is refused
            raise WorkerError(f"one picture takes {size // 1000} kB", f"raise {self._cap_option}")
        self.make_room(size)
        self._check_free_space(_LEAVE_FREE_BYTES)
        name = self._name(self._last_number + 1, event_id)
        self._write(name, content)
        self._files.append(_SavedFile(name, size))
        self._size += size
        self._last_number += 1
        return name

    def reserve_name(self, event_id: str) -> str:
        """Returns a name for a file that will grow. It does no I/O, so any thread may call it once `has_been_read`."""
        with self._numbering:
            self._last_number += 1
            return self._name(self._last_number, event_id)

    def make_room_to_grow(self, name: str, size: int, spared: Collection[str]) -> None:
        """Deletes the oldest files until one may grow to `size`, and counts it as that large.

        `spared` names all files that are still growing. Raises OSError or WorkerError.
        """
        self._read_if_needed()
        others = [file for file in self._files if file.name != name]
        grown = _SavedFile(name, _size_on_disk(size))
        if grown.size_on_disk + sum(file.size_on_disk for file in others if file.name in spared) > self._max_size:
            raise WorkerError(f"{self._cap_option} is too small for what is being recorded", "raise it")
        self._files = deque(sorted([*others, grown]))
        self._size = sum(file.size_on_disk for file in self._files)
        for file in others:
            if self._size > self._max_size and file.name not in spared:
                self.delete(file.name)
        self.check_room_to_grow()

    def check_room_to_grow(self) -> None:
        """Raises OSError or WorkerError if no file could grow here now."""
        self._check_free_space(2 * _LEAVE_FREE_BYTES)  # so that videos leave room for pictures
        if not os.access(self.path, os.W_OK):
            raise WorkerError(f"cannot write in {self.path}", "check its permissions, and that its disk is writable")

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            (self.path / name).unlink()
        self._files = deque(file for file in self._files if file.name != name)
        self._size = sum(file.size_on_disk for file in self._files)

    def make_room(self, size: int) -> None:
        """Deletes the oldest files until so many more bytes fit."""
        self._read_if_needed()
        while self._files and self._size + size > self._max_size:
            with suppress(FileNotFoundError):
                (self.path / self._files[0].name).unlink()
            self._size -= self._files.popleft().size_on_disk

    def explain(self, error: OSError) -> WorkerError:
        """Words a failure to write here, with its remedy."""
        return WorkerError(f"cannot write in {self.path}: {error.strerror}", disk_remedy(error, self._path_option))

    def _name(self, number: int, event_id: str) -> str:
        return f"{number:010d}-{event_id}{self._suffix}"

    def _check_free_space(self, wanted: float) -> None:
        if shutil.disk_usage(self.path).free < wanted:
            raise WorkerError(f"the disk of {self.path} is nearly full", f"free some, or lower {self._cap_option}")

    def _read_if_needed(self) -> None:
        if not (self.has_been_read and self.path.is_dir()):
            self._read()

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
            with self._numbering:
                self._last_number = max(self._last_number, int(names[-1].partition("-")[0]))
        self.has_been_read = True
