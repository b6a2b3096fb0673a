"""Keeps faults that repeat from flooding the log."""

import logging
import time
from typing import Optional

from edge.util.token_bucket import TokenBucket

_FIRST_INTERVAL_SECONDS = 30.0
_LONGEST_INTERVAL_SECONDS = 3600.0

_BURST_ENTRIES = 200.0
_ENTRIES_PER_SECOND = 0.1


class RepeatingFault:
    """Logs one fault: at once the first time, then at doubling intervals of up to an hour, with a count.

    `fields` go into the journal with each entry.
    """

    def __init__(self, logger: logging.Logger, **fields: str) -> None:
        self._logger = logger
        self._fields = fields
        self._logged_at: Optional[float] = None
        self._interval = _FIRST_INTERVAL_SECONDS
        self._suppressed = 0

    def report(self, message: str) -> bool:
        """Logs a warning unless the last one was too recent. Returns whether it was logged."""
        now = time.monotonic()
        if self._logged_at is not None:
            waited = now - self._logged_at
            if waited < self._interval:
                self._suppressed += 1
                return False
            fault_had_gone = waited > 2 * self._interval
            if fault_had_gone:
                self._interval = _FIRST_INTERVAL_SECONDS
            else:
                self._interval = min(2 * self._interval, _LONGEST_INTERVAL_SECONDS)
        count = f" ({self._suppressed} more not logged)" if self._suppressed else ""
        self._logger.warning("%s%s", message, count, extra=self._fields)
        self._logged_at = now
        self._suppressed = 0
        return True


class RateLimit(logging.Filter):
    """Protects an SD card from any flood: it passes a burst of entries, then one every ten seconds, with a count.

    Debug entries always pass, and are not counted. So does what a plug-in prints, which has a limit of its own.
    """

    def __init__(self) -> None:
        super().__init__()
        self._entries_allowed = TokenBucket(_BURST_ENTRIES, _ENTRIES_PER_SECOND)
        self._suppressed = 0

    def filter(self, record: logging.LogRecord) -> bool:
        is_counted = record.levelno > logging.DEBUG and not hasattr(record, "PLUGIN")
        if is_counted and not self._entries_allowed.take():
            self._suppressed += 1
            return False
        if self._suppressed:
            record.msg = f"{record.getMessage()} ({self._suppressed} other entries not logged)"
            record.args = ()
            self._suppressed = 0
        return True
