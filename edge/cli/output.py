"""Where the commands put their results: standard output, and the files that flags name."""

import json
import os
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, Callable, Iterable, Iterator, Sequence

from edge.core.errors import UserError
from edge.core.status import HealthReport


@lru_cache(maxsize=1)
def result_stream() -> BinaryIO:
    """Returns the real standard output. From the first call on, whatever else prints there reaches standard error.

    NVIDIA's libraries print on standard output, which would spoil our records.
    """
    stream = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return stream


@contextmanager
def quiet_if_pipe_closes() -> Iterator[None]:
    """Lets a command end quietly when its reader has had enough, as `head` has. click then exits with 1."""
    try:
        yield
    except BrokenPipeError:
        # This discards what is still buffered. Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), result_stream().fileno())
        raise


def emit(text: str) -> None:
    """Prints a line of a command's result on the real standard output."""
    result_stream().write(os.fsencode(text + "\n"))
    result_stream().flush()


def emit_json(value: Any) -> None:
    emit(json.dumps(value, indent=2))


def emit_table(rows: Sequence[Iterable[Any]]) -> None:
    """Prints rows in left-aligned columns."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        emit("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())


def emit_health_report(report: HealthReport, as_json: bool) -> None:
    """Prints the overall status, and then each check with its remedy."""
    if as_json:
        emit_json(report)
        return
    emit(report["status"].upper())
    width = max(len(check["name"]) for check in report["checks"])
    for check in report["checks"]:
        message = f"{check['message']} (ignored)" if check["ignored"] else check["message"]
        emit(f"  {check['status']:<8}  {check['name']:<{width}}  {message}")
        if check["remedy"]:
            emit(f"  {'':<8}  {'':<{width}}  -> {check['remedy']}")


@contextmanager
def output_file(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Opens a file, and yields a function that replaces its content. Until that is called, an older file stays intact.

    Enter this before the work: a wrong path then shows at once, and root has not yet become the service's user.
    """
    existed = os.path.lexists(path)
    with ExitStack() as resources:
        try:
            file = resources.enter_context(path.open("ab"))
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}; choose another path") from None

        def write(content: bytes) -> None:
            file.truncate(0)
            file.write(content)

        try:
            yield write
        except BaseException:
            if not existed:
                with suppress(OSError):
                    path.unlink()
            raise
