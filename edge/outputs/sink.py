"""The interface between a frame's stages and whatever takes their records."""

from typing import AbstractSet, Sequence

from edge.core.events import Event
from edge.core.frame import FrameResult


class RecordSink:
    """Takes frame records and events. In the daemon that is the dispatcher, and in `edge replay` standard output."""

    pictured_types: AbstractSet[str] = frozenset()  # of the events that need a picture, which costs copies of frames

    @property
    def clock_is_synced(self) -> bool:
        """Tells whether the frames' `time` can be believed."""
        return False

    def write_frame(self, result: FrameResult) -> None:
        """Writes the frame's record, if frame records are turned on."""
        raise NotImplementedError

    def publish(self, events: Sequence[Event]) -> None:
        raise NotImplementedError
