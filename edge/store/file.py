"""Finds, checks and opens the store's file."""

import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Dict, List, Union

from edge.core.errors import EdgeError, UserError
from edge.store import schema

NAME = "events.db"
CLAIMED_NAME = "events-merging-{}.db"  # of a rollback's file while it is merged; see rollback.py
SQLITE_ERRORS = (sqlite3.Error, UnicodeDecodeError)  # the second comes of a message that quotes a garbled schema
SQLITE_AND_OS_ERRORS = (*SQLITE_ERRORS, OSError)

_LAST_PLAUSIBLE_FORMAT = 99  # a higher number is a damaged header
_LOCK_TIMEOUT = 0.25  # seconds; short, since a stop must leave time to note what could not be stored
_SIGNS_OF_DAMAGE = ("no such table", "no such column", "has no column", "unsupported file format", "Could not decode")
_HEADER_BYTES = 100
_WRITE_VERSION_OFFSET = 18


def is_damage(error: BaseException) -> bool:
    """Tells a damaged file from a disk that is full, absent or slow. Python 3.6 does not give the error's code."""
    if isinstance(error, UnicodeDecodeError):
        return True
    if type(error) in (sqlite3.DatabaseError, sqlite3.DataError, sqlite3.IntegrityError):
        return True
    return isinstance(error, sqlite3.Error) and any(sign in str(error) for sign in _SIGNS_OF_DAMAGE)


def explain_failed_read(path: Path, error: Exception) -> EdgeError:
    """Returns what a command reports for one of SQLITE_ERRORS."""
    if is_damage(error):
        return EdgeError(f"{path} is damaged ({error}); restart edge, which repairs it")
    return UserError(f"cannot read {path}: {error}; try with sudo")


def parse_record(record: Union[str, bytes]) -> Dict[str, Any]:
    """Returns the fields of a stored event. Raises sqlite3.DatabaseError if it is garbled."""
    with suppress(ValueError, TypeError, KeyError):
        fields = json.loads(record.decode() if isinstance(record, bytes) else record)
        if isinstance(fields["id"], str) and isinstance(fields["type"], str) and isinstance(fields["time"], str):
            return fields
    raise sqlite3.DatabaseError("a record is garbled")


def rollback_path(state: Path, format_number: int) -> Path:
    """Returns the file that a release of this format uses while the usual one is of a later format."""
    return state / f"events-format{format_number}.db"


def unmerged_files(state: Path) -> List[Path]:
    """Returns the files that rollbacks have left, in the order of merging: one that is claimed already comes first."""
    claimed = sorted(state.glob(CLAIMED_NAME.format("*")))
    unclaimed = [rollback_path(state, number) for number in schema.MIGRATIONS]
    return claimed + [path for path in unclaimed if path.exists()]


def store_path(state: Path) -> Path:
    """Returns the file that this release uses. After a rollback, the usual one is left alone."""
    with suppress(*SQLITE_ERRORS), closing(open_to_read(state / NAME)) as db:
        if schema.FORMAT < schema.format_of(db) <= _LAST_PLAUSIBLE_FORMAT:
            return rollback_path(state, schema.FORMAT)
    return state / NAME


def open_to_read(path: Path) -> sqlite3.Connection:
    """Opens a store of any format, without changing it or creating a file."""
    # Without a write-ahead log nobody is writing. SQLite would make one, which would belong to the reading user.
    mode = "mode=ro" if os.path.exists(f"{path}-wal") else "mode=ro&immutable=1"
    return sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, isolation_level=None)


def open_to_write(path: Path) -> sqlite3.Connection:
    """Opens a store, or creates an empty file. `check` or `prepare` has to follow."""
    _check_write_version(path)  # first, since closing any descriptor of a file drops the locks that SQLite holds on it
    return sqlite3.connect(str(path), timeout=_LOCK_TIMEOUT, isolation_level=None)


def _check_write_version(path: Path) -> None:
    """Raises sqlite3.DatabaseError for a garbled write version, which SQLite would take for a read-only file."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        write_version = header[_WRITE_VERSION_OFFSET : _WRITE_VERSION_OFFSET + 1]
        if header and write_version not in (b"\x01", b"\x02"):
            raise sqlite3.DatabaseError("its header is garbled")


def prepare(db: sqlite3.Connection) -> bool:
    """Checks a store, or makes one of an empty file. Returns whether it made one."""
    check(db)
    is_new = schema.format_of(db) == 0
    db.execute("PRAGMA synchronous = FULL")
    if is_new:
        schema.migrate(db)
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA temp_store = MEMORY;"
        "PRAGMA wal_autocheckpoint = 100; PRAGMA journal_size_limit = 500000"
    )
    return is_new


def check(db: sqlite3.Connection) -> None:
    """Raises sqlite3.DatabaseError unless the file is empty or a sound store, of this format or an earlier one."""
    if not _has_tables(db):
        page_count = db.execute("PRAGMA page_count").fetchall()[0][0]
        if page_count > 1 or schema.format_of(db) != 0:
            raise sqlite3.DatabaseError("tables are missing")
        return
    verdict = db.execute("PRAGMA integrity_check(1)").fetchall()[0][0]
    if verdict != "ok":
        raise sqlite3.DatabaseError(verdict.splitlines()[-1])
    schema.check_tables(db)
    present = schema.table_names(db)
    for table, condition in schema.IMPOSSIBLE_ROWS.items():
        if table in present and db.execute(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1").fetchall():
            raise sqlite3.DatabaseError(f"a row of {table} is garbled")
    # Records are read as bytes, since the error for text that cannot be decoded would quote it.
    with closing(db.execute("SELECT CAST(record AS BLOB) FROM events")) as records:
        for (record,) in records:
            parse_record(record)


def _has_tables(db: sqlite3.Connection) -> bool:
    try:
        return bool(db.execute("SELECT 1 FROM sqlite_master").fetchall())
    except sqlite3.OperationalError as error:
        if "is full" in str(error):  # reading takes no room; SQLite 3.22 says this of a page number that is too high
            raise sqlite3.DatabaseError("its first page is garbled") from None
        raise


def set_aside(path: Path) -> None:
    """Renames a damaged store with a number, as the date may be wrong."""
    number = 1
    while os.path.exists(f"{path}.damaged-{number}"):
        number += 1
    for suffix in ("-wal", "-shm", "-journal", ""):
        with suppress(FileNotFoundError):
            os.rename(f"{path}{suffix}", f"{path}.damaged-{number}{suffix}")


def damaged_stores(state: Path) -> List[Path]:
    """Returns the stores that were set aside, the latest last."""
    return sorted(state.glob("events*.db.damaged-*[0-9]"), key=lambda path: (len(path.name), path.name))
