"""A folder of events' files that stays below a size."""

import math
import os
import re
import shutil
import threading
from bisect import bisect_left, insort
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Collection, Deque, Iterable, NamedTuple, Optional, Set

from edge.util.worker import WorkerError, disk_remedy

_LEAVE_FREE_BYTES = 50_000_000  # for the store and the system
_BLOCK_BYTES = 4096
_FAVOURED_SHARE = 0.5  # of max_size
_MARKS = ".favoured"  # a subfolder with an empty namesake of each favoured file, so that a restart knows them
_STEM = r"[0-9]{10}-[0-9a-f]{16}-[0-9]+"  # a serial number, and the event's id


class _SavedFile(NamedTuple):
    name: str
    size_on_disk: int


def _size_on_disk(size: int) -> int:
    return max(1, math.ceil(size / _BLOCK_BYTES)) * _BLOCK_BYTES


class _FileList:
    """Some of the folder's files, the oldest first, and the room that they take."""

    def __init__(self, files: Iterable[_SavedFile] = ()) -> None:
        self.files: Deque[_SavedFile] = deque(sorted(files))
        self.size = sum(file.size_on_disk for file in self.files)

    @property
    def oldest(self) -> str:
        return self.files[0].name

    def add(self, file: _SavedFile) -> None:
        insort(self.files, file)
        self.size += file.size_on_disk

    def drop_oldest(self) -> None:
        self.size -= self.files.popleft().size_on_disk

    def size_of(self, name: str) -> int:
        index = self._index_of(name)
        return 0 if index is None else self.files[index].size_on_disk

    def discard(self, name: str) -> None:
        index = self._index_of(name)
        if index is not None:
            self.size -= self.files[index].size_on_disk
            del self.files[index]

    def _index_of(self, name: str) -> Optional[int]:
        """Finds a file. Each write of a clip does this, so it must not go through them all."""
        index = bisect_left(self.files, _SavedFile(name, 0))
        return index if index < len(self.files) and self.files[index].name == name else None


class CappedFolder:
    """Numbers its files, and deletes the lowest number first, since their dates may be wrong.

    A favoured file outlasts newer ones, while the favoured files take at most half of the room.

    Files with other names are left alone. For messages, `path_option` and `cap_option` name the options that set `path`
    and `max_size`.
    """

    def __init__(self, path: Path, suffix: str, max_size: float, path_option: str, cap_option: str) -> None:
        self.path = path
        self.has_been_read = False
        self.can_reserve_names = False  # until the highest number in the folder is known
        self._suffix = suffix
        self._max_size = max_size
        self._path_option = path_option
        self._cap_option = cap_option
        self._ordinary = _FileList()
        self._favoured = _FileList()
        self._last_number = 0
        self._numbering = threading.Lock()

    def save(self, event_id: str, content: bytes, is_favoured: bool = False) -> str:
        """Saves a file and returns its name. Raises OSError or WorkerError."""
        size = _size_on_disk(len(content))
        if size > self._max_size:
            self.make_room(0)  # the cap also holds if this file is refused
            raise WorkerError(f"one picture takes {size // 1000} kB", f"raise {self._cap_option}")
        self.make_room(size)
        self._check_free_space(_LEAVE_FREE_BYTES)
        name = self._name(self._last_number + 1, event_id)
        self._write(name, content)
        if is_favoured:
            self._mark(name)
            self._favoured.add(_SavedFile(name, size))
        else:
            self._ordinary.add(_SavedFile(name, size))
        self._last_number += 1
        return name

    def continue_numbering(self, earlier: "CappedFolder") -> None:
        """Takes the last number from an earlier object for the same folder, without I/O."""
        if earlier.can_reserve_names:
            self._last_number = earlier._last_number
            self.can_reserve_names = True

    def reserve_name(self, event_id: str) -> str:
        """Returns a name for a file that will grow. Any thread may call it, once `can_reserve_names`."""
        with self._numbering:
            self._last_number += 1
            return self._name(self._last_number, event_id)

    def make_room_to_grow(self, name: str, size: int, spared: Collection[str]) -> None:
        """Deletes the oldest files until one may grow to `size`, and counts it as that large.

        `spared` names all files that are still growing. Raises OSError or WorkerError.
        """
        self._read_if_needed()
        grown = _SavedFile(name, _size_on_disk(size))
        other_growing_size = sum(self._ordinary.size_of(other) for other in spared if other != name)
        if grown.size_on_disk + other_growing_size > self._max_size:
            raise WorkerError(f"{self._cap_option} is too small for what is being recorded", "raise it")
        self._ordinary.discard(name)
        self._ordinary.add(grown)
        while self._ordinary.size > self._max_size:
            finished = (file.name for file in self._ordinary.files if file.name != name and file.name not in spared)
            self.delete(next(finished))
        self.check_room_to_grow()

    def check_room_to_grow(self) -> None:
        """Raises OSError or WorkerError if no file could grow here now."""
        self._check_free_space(2 * _LEAVE_FREE_BYTES)  # so that videos leave room for pictures
        if not os.access(self.path, os.W_OK):
            raise WorkerError(f"cannot write in {self.path}", "check its permissions, and that its disk is writable")

    def delete(self, name: str) -> None:
        self._unlink(name)
        self._ordinary.discard(name)

    def make_room(self, size: int) -> None:
        """Deletes the oldest files until so many more bytes fit."""
        self._read_if_needed()
        room_for_others = max(0, self._max_size - size)
        while self._ordinary.size + self._favoured.size > room_for_others:
            if self._is_favoured_next_to_go():
                self._unlink(self._favoured.oldest)
                self._unlink(f"{_MARKS}/{self._favoured.oldest}")
                self._favoured.drop_oldest()
            else:
                self._unlink(self._ordinary.oldest)
                self._ordinary.drop_oldest()

    def explain(self, error: OSError) -> WorkerError:
        """Words a failure to write here, with its remedy."""
        return WorkerError(f"cannot write in {self.path}: {error.strerror}", disk_remedy(error, self._path_option))

    def _is_favoured_next_to_go(self) -> bool:
        if not self._ordinary.files:
            return True
        has_more_than_its_share = self._favoured.size > _FAVOURED_SHARE * self._max_size
        return has_more_than_its_share and self._favoured.oldest < self._ordinary.oldest

    def _mark(self, name: str) -> None:
        with suppress(OSError):  # the file is saved, and without its mark is only an ordinary one after a restart
            (self.path / _MARKS).mkdir(exist_ok=True)
            (self.path / _MARKS / name).touch()

    def _read_marks(self, names: Collection[str]) -> Set[str]:
        """Returns which of these files are favoured, and removes the marks of files that someone has deleted."""
        marked = {path.name for path in self.path.glob(f"{_MARKS}/*{self._suffix}")}
        for name in marked.difference(names):
            self._unlink(f"{_MARKS}/{name}")
        return marked.intersection(names)

    def _unlink(self, name: str) -> None:
        with suppress(FileNotFoundError):
            (self.path / name).unlink()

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
        files = [_SavedFile(name, _size_on_disk((self.path / name).stat().st_size)) for name in names]
        favoured_names = self._read_marks(names)
        self._favoured = _FileList(file for file in files if file.name in favoured_names)
        self._ordinary = _FileList(file for file in files if file.name not in favoured_names)
        if names:
            with self._numbering:
                self._last_number = max(self._last_number, int(names[-1].partition("-")[0]))
        self.has_been_read = True
        self.can_reserve_names = True
