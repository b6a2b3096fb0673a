"""Tells what a start or an edit has merely found in the picture from what has arrived."""

import math
from typing import Dict, Optional, Sequence

from edge.scene.event_builder import Reason
from edge.scene.geometry import Box, iou
from edge.scene.scene import SETTLING_SECONDS
from edge.scene.track import Track

_FAINT_OBJECT_SECONDS = 10.0  # after a start, for which an object that was only glimpsed then may take to be confirmed
_SAME_PLACE_IOU = 0.5


class Baseline:
    """Its periods count from the first frame, even a dark one. So what a light shows later on has arrived."""

    def __init__(self) -> None:
        self.started_until = -math.inf  # a track that begins up to this time was there at the start
        self._edited_until = -math.inf
        self._glimpses: Dict[Track, Box] = {}  # of the tracks at the start that have not been confirmed

    def note_start(self, now: float) -> None:
        """Notes the first frame of a run, of another model, or of a camera that was edited to show something else."""
        self.started_until = now + SETTLING_SECONDS

    def note_edit(self, now: float) -> None:
        self._edited_until = now + SETTLING_SECONDS

    def note_gap(self, now: float) -> None:
        """Notes the first frame after a gap."""
        if now <= self.started_until:  # the camera has only been slow to give its first picture
            self.note_start(now)
        else:
            self.started_until = -math.inf

    def note_tracks(self, tracks: Sequence[Track], now: float) -> None:
        if now <= self.started_until:
            self._glimpses.update((track, track.box) for track in tracks)
        if self._glimpses:
            is_recent = now <= self.started_until + _FAINT_OBJECT_SECONDS
            self._glimpses = {track: box for track, box in self._glimpses.items() if is_recent and not track.confirmed}

    def was_there(self, track: Track, reason: Optional[str]) -> bool:
        """Tells whether a stay that begins now is of an object that has not arrived.

        `reason` is that of the track's `object_appeared` or `zone_entered`, if this frame has one.
        """
        if reason == Reason.EDITED.value:
            return track.started_at <= max(self._edited_until, self.started_until)
        if reason == Reason.UNWATCHED.value:
            return track.started_at <= self.started_until
        return any(iou(box, track.box) >= _SAME_PLACE_IOU for box in self._glimpses.values())
