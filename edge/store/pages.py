"""Reads rows straight from the pages of an SQLite file, as https://sqlite.org/fileformat.html lays them out.

SQLite finds a row by way of the file's header, its schema and a tree of pages, so one damaged page hides every row
below it. Here each page is read on its own. The store has no free pages (`auto_vacuum = FULL`), so no page holds
deleted rows.
"""

import math
import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

PAGE_SIZE = 4096
_POINTER_MAP_EVERY = PAGE_SIZE // 5 + 1  # pages, from page 2 on
_LOG_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24

# The kinds of page, which its first byte gives.
_INDEX_INTERIOR = 2
_TABLE_INTERIOR = 5
_INDEX_LEAF = 10
_TABLE_LEAF = 13

# The serial types, by which a record's header describes each value.
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}  # in bytes
_CONSTANTS = {0: None, 8: 0, 9: 1}
_REAL = 7
_FIRST_TEXT = 13

PageRow = Tuple[Any, ...]


class StorePage(NamedTuple):
    number: int
    rows: List[PageRow]  # in a table with row ids, the id is the first value
    cells: int  # how many rows the page claims to have


def _read_varint(data: bytes, offset: int) -> Tuple[int, int]:
    """Returns the number at this offset, and the offset after it."""
    value = 0
    for end in range(offset, offset + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    raise ValueError("the store holds no number this large")


def _decode_record(payload: bytes) -> List[Any]:
    """Returns the values of a record. Raises ValueError, IndexError or struct.error if it is garbled."""
    header_size, offset = _read_varint(payload, 0)
    start = header_size
    values: List[Any] = []
    while offset < header_size:
        serial_type, offset = _read_varint(payload, offset)
        if serial_type in _CONSTANTS:
            size = 0
            values.append(_CONSTANTS[serial_type])
        elif serial_type in _INTEGER_SIZES:
            size = _INTEGER_SIZES[serial_type]
            values.append(int.from_bytes(payload[start : start + size], "big", signed=True))
        elif serial_type == _REAL:
            size = 8
            values.append(struct.unpack_from(">d", payload, start)[0])
        elif serial_type >= _FIRST_TEXT and serial_type % 2:
            size = (serial_type - _FIRST_TEXT) // 2
            values.append(payload[start : start + size].decode())
        else:
            raise ValueError("the store holds no value of this type")
        start += size
    if start != len(payload):
        raise ValueError("the values do not fill the record")
    return values


def _size_in_page(size: int, kind: int) -> int:
    """Returns how many bytes of a record lie in its own page. The rest is in overflow pages."""
    most = PAGE_SIZE - 35 if kind == _TABLE_LEAF else (PAGE_SIZE - 12) * 64 // 255 - 23
    least = (PAGE_SIZE - 12) * 32 // 255 - 23
    if size <= most:
        return size
    filling = least + (size - least) % (PAGE_SIZE - 4)
    return filling if filling <= most else least


def _read_log(path: Path) -> Tuple[Dict[int, bytes], Optional[int]]:
    """Returns the pages that a write-ahead log has committed, and the number of pages that the file then has."""
    committed: Dict[int, bytes] = {}
    uncommitted: Dict[int, bytes] = {}
    page_count = None
    with suppress(FileNotFoundError), path.open("rb") as log:
        salt = log.read(_LOG_HEADER_BYTES)[16:24]
        while True:
            frame = log.read(_FRAME_HEADER_BYTES + PAGE_SIZE)
            if len(frame) < _FRAME_HEADER_BYTES + PAGE_SIZE:
                break
            if frame[8:16] != salt:  # the rest is left over from an earlier log
                break
            number, count_at_commit = struct.unpack_from(">II", frame)
            uncommitted[number] = frame[_FRAME_HEADER_BYTES:]
            if count_at_commit:
                committed.update(uncommitted)
                uncommitted.clear()
                page_count = count_at_commit
    return committed, page_count


class PageReader:
    """Reads a file as its write-ahead log, which need not exist, has last committed it."""

    def __init__(self, file: BinaryIO, log: Path) -> None:
        self._file = file
        self._logged_pages, logged_count = _read_log(log)
        stored_count = math.ceil(os.fstat(file.fileno()).st_size / PAGE_SIZE)
        self._page_count = min(logged_count or stored_count, stored_count + len(self._logged_pages))
        self._unknown_pages: Set[int] = set()
        self._overflow_pages: Set[int] = set()

    @property
    def destroyed_pages(self) -> int:
        """Counts, once all are read, the pages of which not even the kind can be told."""
        return len(self._unknown_pages - self._overflow_pages)

    def pages(self) -> Iterator[StorePage]:
        """Yields each page that has rows. Page 1 holds only the schema."""
        for number in range(2, self._page_count + 1):
            data = self._read(number)
            kind = data[0]
            if number % _POINTER_MAP_EVERY == 2 or kind == _TABLE_INTERIOR:
                continue
            if kind not in (_INDEX_INTERIOR, _INDEX_LEAF, _TABLE_LEAF):
                self._unknown_pages.add(number)
                continue
            cells = int.from_bytes(data[3:5], "big")
            if 2 * cells > PAGE_SIZE - 12:  # the offsets of so many would not fit in the page
                self._unknown_pages.add(number)
                continue
            if cells:
                yield StorePage(number, self._readable_rows(data, kind, cells), cells)

    def _readable_rows(self, data: bytes, kind: int, cells: int) -> List[PageRow]:
        header_size = 12 if kind == _INDEX_INTERIOR else 8
        rows = []
        for offset in struct.unpack_from(f">{cells}H", data, header_size):
            with suppress(ValueError, IndexError, struct.error):
                rows.append(self._row(data, offset % PAGE_SIZE, kind))  # SQLite also ignores the higher bits
        return rows

    def _read(self, number: int) -> bytes:
        """Returns a page, with zeros for what is missing from the file, or what the card cannot read."""
        data = self._logged_pages.get(number, b"")
        if not data:
            with suppress(OSError):
                data = os.pread(self._file.fileno(), PAGE_SIZE, (number - 1) * PAGE_SIZE)
        return data.ljust(PAGE_SIZE, b"\0")

    def _row(self, data: bytes, offset: int, kind: int) -> PageRow:
        if kind == _INDEX_INTERIOR:
            offset += 4  # the number of a child page
        size, offset = _read_varint(data, offset)
        row_id = None
        if kind == _TABLE_LEAF:
            row_id, offset = _read_varint(data, offset)
        end = offset + _size_in_page(size, kind)
        payload = data[offset:end]
        if len(payload) < size:
            payload += self._read_overflow(struct.unpack_from(">I", data, end)[0], size - len(payload))
        values = _decode_record(payload)
        if kind == _TABLE_LEAF:
            values[0] = row_id  # the record has NULL in its place
        return tuple(values)

    def _read_overflow(self, number: int, size: int) -> bytes:
        parts: Dict[int, bytes] = {}  # by page, in order
        while len(parts) * (PAGE_SIZE - 4) < size:
            if number in parts or not 2 < number <= self._page_count:
                raise ValueError("the chain of overflow pages is broken")
            data = self._read(number)
            parts[number] = data[4:]
            number = int.from_bytes(data[:4], "big")
        self._overflow_pages.update(parts)
        return b"".join(parts.values())[:size]
