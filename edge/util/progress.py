"""Shows the progress of long jobs: as a bar on a terminal, and otherwise as a line in the log now and then."""

import logging
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, Callable, Iterator, Optional

log = logging.getLogger(__name__)
_LOG_INTERVAL_SECONDS = 15.0
_this_thread = threading.local()
_BAR_LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"

ShowProgress = Callable[[float, str], None]  # takes how much is done, and a note


def set_observer(observer: Callable[[str], None]) -> None:
    """Tells `observer` of this thread's progress from now on. The observer can cancel a job by raising."""
    _this_thread.observer = observer


def tell_observer(message: str) -> None:
    """Tells this thread's observer, if it has one, what is going on. The observer may raise."""
    if hasattr(_this_thread, "observer"):
        _this_thread.observer(message)


def shows_bars() -> bool:
    return sys.stderr.isatty()


@contextmanager
def progress_bar(title: str, total: float) -> Iterator[ShowProgress]:
    """Shows a bar with the time left, on a terminal only, and removes it at the end. The log goes on above it."""
    if not shows_bars():
        yield lambda done, note: None
        return
    from tqdm.contrib.logging import tqdm_logging_redirect

    # The time left goes by the mean rate so far, since the rate of the last moments swings with what is in the picture.
    with tqdm_logging_redirect(
        loggers=[logging.getLogger("edge")],
        desc=title,
        total=total,
        bar_format=_BAR_LAYOUT,
        smoothing=0,
        miniters=0,
        dynamic_ncols=True,
        leave=False,
    ) as bar:

        def show(done: float, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(done - bar.n)

        yield show


def print_above_bars(line: bytes, stream: BinaryIO) -> None:
    """Writes and flushes a line. If that goes to the terminal, any bar makes way for it."""
    with ExitStack() as stack:
        if stream.isatty():
            from tqdm import tqdm

            stack.enter_context(tqdm.external_write_mode(sys.stderr))
        stream.write(line)
        stream.flush()


@contextmanager
def progress(title: str, total_bytes: Optional[int] = None) -> Iterator[Callable[[int, str], None]]:
    """Yields `report(bytes_done, note)`. Without a total it shows the time passed and the note."""
    from tqdm import tqdm  # imported late, as most runs of the daemon have no such job

    layout = None if total_bytes else "{desc}: {elapsed}{postfix}"
    started_at = time.monotonic()
    logged_at = started_at
    hidden = not shows_bars()
    log.info("%s", title)
    with tqdm(desc=title, total=total_bytes, unit="B", unit_scale=True, bar_format=layout, disable=hidden) as bar:

        def report(bytes_done: int, note: str) -> None:
            nonlocal logged_at
            now = time.monotonic()
            done = f"{bytes_done / total_bytes:.0%}" if total_bytes else note
            message = f"{title}: {tqdm.format_interval(now - started_at)}, {done}"
            tell_observer(message)
            if not hidden:
                bar.set_postfix_str(note, refresh=not total_bytes)
                bar.update(bytes_done - bar.n)
            elif now - logged_at >= _LOG_INTERVAL_SECONDS:
                logged_at = now
                log.info("%s", message)

        yield report
