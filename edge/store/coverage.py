"""Remembers when each line and route was watched, until the store has saved it.

A route is watched whenever its lines are. It still has coverage of its own, or the time before it was configured would
pass for a quiet one. That is kept as the coverage of a line whose name is ROUTE_PREFIX and the route's name.
"""

import threading
from typing import Dict, Iterable, List, NamedTuple, Optional, Tuple

from edge.config.options import CameraConfig
from edge.store.clock import ClockSetting

ROUTE_PREFIX = "route:"  # no line's name has a colon

_FIRST_SAVE_INTERVAL = 15.0  # seconds between saves, which then grow
_LONGEST_SAVE_INTERVAL = 900.0  # this sets how much an idle day writes
_LONGEST_GAP = 5.0  # seconds between two updates, beyond which the lines were not watched in between
_MOST_UNSAVED = 2000  # watches

CameraLine = Tuple[str, str]  # the names of a camera and of one of its lines


def watched_with(name: str, camera: CameraConfig) -> List[CameraLine]:
    """Returns the lines and routes that are covered while this camera counts."""
    routes = [ROUTE_PREFIX + route for route in camera.routes]
    return [(name, line) for line in (*camera.lines, *routes)]


class WatchStart(NamedTuple):
    """The start of an unbroken time in which a line was watched."""

    camera: str
    line: str
    clock_setting: ClockSetting
    start: int


WatchEnds = Dict[WatchStart, int]  # the time up to which each has lasted


class Coverage:
    """The main thread updates it each second, and the store's thread saves it whenever `save_is_due`."""

    def __init__(self) -> None:
        self.save_is_due = False
        self._ongoing: Dict[CameraLine, WatchStart] = {}
        self._unsaved: WatchEnds = {}
        self._updated_at = 0.0
        self._last_setting: Optional[ClockSetting] = None
        self._next_save_at_uptime = 0.0
        self._save_interval = _FIRST_SAVE_INTERVAL
        self._lock = threading.Lock()

    def update(self, now: float, clock_setting: ClockSetting, watched: Iterable[CameraLine]) -> None:
        """Extends the watch of each of these lines to now, and ends all others."""
        is_unbroken = clock_setting == self._last_setting and now - self._updated_at <= _LONGEST_GAP
        continued = self._ongoing if is_unbroken else {}
        self._updated_at = now
        self._last_setting = clock_setting
        second = round(now)
        self._ongoing = {
            (camera, line): continued.get((camera, line)) or WatchStart(camera, line, clock_setting, start=second)
            for camera, line in watched
        }
        with self._lock:
            for watch in self._ongoing.values():
                has_room = watch in self._unsaved or len(self._unsaved) < _MOST_UNSAVED
                if second > watch.start and has_room:
                    self._unsaved[watch] = second
            self._schedule_save(uptime=now - clock_setting.booted)

    def _schedule_save(self, uptime: float) -> None:
        if self._unsaved and uptime >= self._next_save_at_uptime:
            self.save_is_due = True
            self._next_save_at_uptime = uptime + self._save_interval
            self._save_interval = min(4 * self._save_interval, _LONGEST_SAVE_INTERVAL)

    def unsaved(self) -> WatchEnds:
        with self._lock:
            return dict(self._unsaved)

    def note_saved(self, saved: WatchEnds) -> None:
        """Forgets the watches that have not grown since they were handed to the store."""
        with self._lock:
            self._unsaved = {watch: end for watch, end in self._unsaved.items() if saved.get(watch) != end}
            self.save_is_due = False
