"""`edge replay --counts`: counts into a store in memory, from which the code of `edge counts` makes the rows."""

import math
import sqlite3
from typing import BinaryIO, Callable, NamedTuple, Optional

from edge.config.options import CameraConfig
from edge.core.events import Event
from edge.core.frame import Frame
from edge.scene.frame_rate import FrameRateMonitor
from edge.store import schema, tables
from edge.store.count_formats import write_counts
from edge.store.counts import LineCounts, RouteCounts
from edge.store.coverage import watched_with

_UNSYNCED_CLOCK = schema.SYNCED_CLOCK + 1
_JUDGED_SECONDS = 1.0  # the frame rate is judged in hindsight, over the frames of at most this time


class CountOptions(NamedTuple):
    """The options that `edge replay --counts` shares with `edge counts`."""

    every: int  # seconds
    routes: bool = False
    as_json: bool = False


class _OpenSpan(NamedTuple):
    since: float
    until: float
    clock: int


class _UnbrokenFrames:
    """Frames that follow each other with no outage, pause or featureless picture between them."""

    def __init__(self, first: Frame) -> None:
        self.since = first.time
        self._capture_pid = first.capture_pid
        self._frame_rate = FrameRateMonitor()
        self._last_frame_at = first.stream_time
        self._last_turn_at = first.stream_time

    def is_continued_by(self, frame: Frame) -> bool:
        return frame.capture_pid == self._capture_pid and frame.stream_time - self._last_frame_at <= _JUDGED_SECONDS

    def add(self, frame: Frame, had_turn: bool) -> None:
        self._last_frame_at = frame.stream_time
        if had_turn:
            self._last_turn_at = frame.stream_time
            self._frame_rate.add(frame.stream_time)

    @property
    def are_enough_to_count(self) -> bool:
        return self._frame_rate.was_enough(self._last_turn_at, self._last_frame_at)


class ReplayCounts:
    """Keeps one camera's counts and coverage. It keeps no events, so a week takes a few megabytes at most."""

    def __init__(
        self, camera_name: str, camera: CameraConfig, options: CountOptions, has_true_time: Callable[[], bool]
    ) -> None:
        self._cameras = {camera_name: camera}
        self._watched = watched_with(camera_name, camera)
        self._options = options
        self._has_true_time = has_true_time
        self._db = sqlite3.connect(":memory:", isolation_level=None)
        schema.migrate(self._db)
        self._frames: Optional[_UnbrokenFrames] = None
        self._span: Optional[_OpenSpan] = None

    @property
    def _clock(self) -> int:
        return schema.SYNCED_CLOCK if self._has_true_time() else _UNSYNCED_CLOCK

    def add_event(self, event: Event) -> None:
        if event.type in tables.COUNTED_TYPES:
            tables.count_event(self._db, event, self._clock)

    def add_frame(self, frame: Frame, seconds: float, had_turn: bool, is_blind: bool) -> None:
        """Covers the `seconds` for which a frame lasts, unless the daemon would not. `max_fps` denies some a turn."""
        if is_blind:
            self._save_span()
            self._frames = None
            return
        if self._frames is None or not self._frames.is_continued_by(frame):
            self._save_span()
            self._frames = _UnbrokenFrames(frame)
        self._frames.add(frame, had_turn)
        if self._frames.are_enough_to_count:
            since = max(self._frames.since, frame.time - _JUDGED_SECONDS)
            span = self._span or _OpenSpan(since, frame.time, self._clock)
            # The time can go back by a second where one file follows another.
            self._span = span._replace(until=max(span.until, frame.time + seconds))
        else:
            self._save_span()

    def _save_span(self) -> None:
        if self._span:
            for camera, line in self._watched:
                tables.add_coverage(
                    self._db, self._span.clock, round(self._span.since), camera, line, round(self._span.until)
                )
        self._span = None

    def write(self, stream: BinaryIO, first_time: float, last_time: float) -> None:
        """Writes the rows of the intervals from the one that holds `first_time` to the one that holds `last_time`."""
        self._save_span()
        kind = RouteCounts if self._options.routes else LineCounts
        stored = kind(first_time, math.floor(last_time) + 1, self._options.every)
        stored.read(self._db)
        rows = stored.rows(self._cameras, unsaved=[], now=math.inf)
        write_counts(rows, stored.columns, self._options.as_json, stream)

    def close(self) -> None:
        self._db.close()
