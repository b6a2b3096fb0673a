"""Tells how old an event is, even if the wall clock is wrong or has been stepped.

A record has only the wall clock's time. So whenever that clock has moved against the time since boot, a mark notes how
it stood, and from which event on. The marks are kept in a file, for the events that wait across a restart.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, List, Mapping, NamedTuple, Optional

from edge.core.events import split_event_id
from edge.core.timestamps import parse_timestamp
from edge.health.status_file import boot_id
from edge.store import clock
from edge.util.files import atomic_write

_SMALLEST_STEP = 0.05  # seconds
_MOST_MARKS = 100
_TOLERANCE = 1.0  # seconds by which an event may seem to lie in the future


class _ClockMark(NamedTuple):
    run: str
    first_event: int  # the number in its id
    booted: float  # when the board started, by the clock that timed this event and the following


class EventAges:
    """The threads that publish call `note`, one at a time, and the plug-in's thread calls all else."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._clock = clock.WallClock()
        self._clock.now()  # so that it can notice a step before the first event
        self._earlier_marks: List[_ClockMark] = []  # from the file
        self._marks: List[_ClockMark] = []  # replaced, never changed
        self._saved_marks = self._marks

    def note(self, event_id: str, event_time: float) -> None:
        """Notes how the clock stood for an event that is being published. It does no I/O."""
        setting = self._clock.setting_at(event_time)
        if setting is self._clock.setting:
            now, uptime, _ = clock.read_clocks()
            booted = now - uptime  # exact, whereas the setting ignores small steps
        else:
            booted = setting.booted  # the clock was stepped after the event's frame
        if not self._marks or abs(self._marks[-1].booted - booted) > _SMALLEST_STEP:
            self._marks = [*self._marks, _ClockMark(*split_event_id(event_id), booted)][-_MOST_MARKS:]

    def age_of(self, record: Mapping[str, Any]) -> Optional[float]:
        """Returns an event's age in seconds, or None if nothing can tell it."""
        now, uptime, is_synced = clock.read_clocks()
        happened_at = parse_timestamp(record["time"])
        mark = self._mark_for(record["id"])
        if mark:
            age = uptime - (happened_at - mark.booted)
        elif is_synced and record["clock_synced"]:  # it is from before a reboot
            age = now - happened_at
        else:
            return None
        return age if age > -_TOLERANCE else None

    def _mark_for(self, event_id: str) -> Optional[_ClockMark]:
        run, number = split_event_id(event_id)
        for mark in reversed(self._earlier_marks + self._marks):
            if mark.run == run and mark.first_event <= number:
                return mark
        return None

    def load(self) -> None:
        """Reads the marks that were made since the board started. Without them, more ages are unknown."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(self._path.read_bytes())
            if stored["boot_id"] == boot_id():
                marks = stored["marks"]
                self._earlier_marks = [_ClockMark(run, int(first), float(booted)) for run, first, booted in marks]

    def save_if_changed(self) -> None:
        marks = self._marks
        if marks is self._saved_marks:
            return
        self._saved_marks = marks
        stored = {"boot_id": boot_id(), "marks": (self._earlier_marks + marks)[-_MOST_MARKS:]}
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._path) as file:
                file.write(json.dumps(stored).encode())
        except OSError:  # the store reports a bad disk
            with suppress(OSError):
                self._path.unlink()  # without the newest mark, the others would give wrong ages
