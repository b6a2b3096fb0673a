"""Where the records of `edge replay` go."""

import hashlib
import itertools
import os
from typing import BinaryIO, Callable, Optional, Sequence

from edge.core.events import Event
from edge.core.frame import FrameResult
from edge.outputs.records import FrameRecordEncoder, event_record
from edge.outputs.sink import RecordSink
from edge.tools.replay.files import ReplayFile
from edge.tools.replay.plugins import ReplayPlugins
from edge.tools.replay.timeline import ReplayTimeline
from edge.util.files import sha256_of
from edge.util.progress import print_above_bars


def run_id(files: Sequence[ReplayFile], camera_name: str, first_time: Optional[float]) -> str:
    """Returns an id that is the same for each replay of these videos, so that their records can be compared.

    Only the first is read, since a week of video would take an hour.
    """
    first, *others = (file for file in files if not file.error)
    parts = [sha256_of(first.path), camera_name, *(f"{file.bytes}" for file in others)]
    if first_time is not None:
        parts.append(f"{first_time:.3f}")
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]


class ReplaySink(RecordSink):
    """Makes the records that the daemon would give to its outputs, and prints them if it has a `stdout`.

    Each of `listeners` gets every event.
    """

    def __init__(
        self,
        stdout: Optional[BinaryIO],
        run: str,
        device: str,
        timeline: ReplayTimeline,
        with_frames: bool,
        listeners: Sequence[Callable[[Event], None]],
        plugins: Optional[ReplayPlugins],
    ) -> None:
        self._stdout = stdout
        self._run = run
        self._device = device
        self._timeline = timeline
        self._encoder = FrameRecordEncoder(run) if with_frames else None
        self._listeners = listeners
        self._plugins = plugins
        self._event_numbers = itertools.count(1)

    @property
    def clock_is_synced(self) -> bool:
        return self._timeline.has_true_time

    def write_frame(self, result: FrameResult) -> None:
        if self._encoder:
            self._print(self._encoder.encode(result, self._file_field()))
        if self._plugins:
            self.publish(self._plugins.on_frame(result))

    def publish(self, events: Sequence[Event]) -> None:
        for event in events:
            record = self._hand_on(event)
            if self._plugins:
                self.publish(self._plugins.on_event(record))  # they make no events of their own events

    def _file_field(self) -> str:
        """Returns the `file` of a frame record, which is left out if there is only one."""
        if len(self._timeline.files) == 1:
            return ""
        return os.fsencode(self._timeline.file.path).decode("utf-8", "replace")

    def _hand_on(self, event: Event) -> str:
        """Gives an event to the listeners, and prints and returns its record."""
        event_id = f"{self._run}-{next(self._event_numbers)}"
        record = event_record(event, self._run, event_id, self._device, self.clock_is_synced, files={})
        for listen in self._listeners:
            listen(event)
        self._print(record.encode("ascii") + b"\n")
        return record

    def _print(self, line: bytes) -> None:
        if self._stdout:
            print_above_bars(line, self._stdout)
