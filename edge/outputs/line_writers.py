"""Writes whole lines to a stream, or to a file that is capped in size."""

import errno
import os
import select
import stat
from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, Optional, Sequence, Tuple

from edge.util.files import is_same_file


def _lines_within(lines: Sequence[bytes], size: float) -> int:
    """Returns how many of the first lines fit in so many bytes."""
    return bisect_right(list(accumulate(map(len, lines))), size)


def _ends_in_torn_line(descriptor: int) -> bool:
    size = os.fstat(descriptor).st_size
    return size > 0 and os.pread(descriptor, 1, size - 1) != b"\n"


def append_line(path: Path, line: bytes, has_other_writer: bool) -> None:
    """Appends a line to a file with one write, so that it lands between another writer's lines. Raises OSError."""
    with open(os.open(str(path), os.O_RDWR | os.O_APPEND), "rb+", buffering=0) as file:
        # Another writer has mended a torn line when it opened the file, and may now be in the middle of a write.
        if not has_other_writer and _ends_in_torn_line(file.fileno()):
            line = b"\n" + line
        written = file.write(line)
        if written < len(line):
            if file.tell() == os.fstat(file.fileno()).st_size:  # nobody else's line follows
                file.truncate(file.tell() - written)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.fsync(file.fileno())


class LineWriter:
    is_on_disk = False  # otherwise a program waits for each line

    def open(self) -> None:
        """Raises OSError if no line could be written."""

    def write(self, lines: Sequence[bytes]) -> int:
        """Writes one or more of the first lines, and returns how many. Raises OSError unless one was written whole."""
        raise NotImplementedError

    def sync(self) -> None:
        """Makes the lines so far outlast a power cut, where that is possible."""

    def close(self) -> None:
        """Releases the file. A later `write` opens it again."""


class StreamLineWriter(LineWriter):
    """Writes past the stream's buffer, whose lock a blocked thread would hold when the interpreter ends."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._last_line_is_torn = False

    def write(self, lines: Sequence[bytes]) -> int:
        rest = b"\n" + lines[0] if self._last_line_is_torn else lines[0]
        while rest:
            try:
                written = os.write(self._stream.fileno(), rest)
            except BlockingIOError:
                select.select([], [self._stream], [])
                continue
            rest = rest[written:]
            self._last_line_is_torn = bool(rest)
        return 1


class RotatingFileWriter(LineWriter):
    """Appends to a file. At `max_size` that becomes <path>.1, and `keep` such older files are kept."""

    def __init__(self, path: Path, max_size: float, keep: int) -> None:
        self._path = path
        self._max_size = max_size
        self._keep = keep
        self._file: Optional[BinaryIO] = None

    def open(self) -> None:
        self._file_with_room(0)

    def write(self, lines: Sequence[bytes]) -> int:
        file, room = self._file_with_room(len(lines[0]))
        count = max(1, _lines_within(lines, room)) if self.is_on_disk else 1
        block = b"".join(lines[:count])
        written = file.write(block)
        if written == len(block):
            return count

        # The disk is full. The whole lines stay, and the torn one goes.
        count = _lines_within(lines, written)
        torn_bytes = written - sum(map(len, lines[:count]))
        file.truncate(file.tell() - torn_bytes)
        if count == 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return count

    def sync(self) -> None:
        if self._file and self.is_on_disk:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        file = self._file
        self._file = None
        if file:
            with suppress(OSError):
                file.close()

    def _file_with_room(self, size: int) -> Tuple[BinaryIO, float]:
        """Returns the file that is at the path now, and its room in bytes, after a rotation if `size` needs one."""
        file = self._file or self._open_file()
        status = os.fstat(file.fileno())
        if self.is_on_disk and not is_same_file(self._path, status):
            # logrotate renamed it, or someone deleted it.
            self.sync()
            self.close()
            file = self._open_file()
            status = os.fstat(file.fileno())
        if size > 0 and status.st_size > 0 and status.st_size + size > self._max_size:
            self._rotate()
            return self._open_file(), self._max_size
        return file, self._max_size - status.st_size

    def _open_file(self) -> BinaryIO:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        file = self._path.open("ab+", buffering=0)
        self._file = file
        self.is_on_disk = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        if _ends_in_torn_line(file.fileno()):
            file.write(b"\n")  # a line that a power cut tore must not spoil the next
        return file

    def _rotate(self) -> None:
        self.sync()
        self.close()
        for number in range(self._keep, 0, -1):
            newer = f"{self._path}.{number - 1}" if number > 1 else str(self._path)
            with suppress(FileNotFoundError):
                os.replace(newer, f"{self._path}.{number}")
