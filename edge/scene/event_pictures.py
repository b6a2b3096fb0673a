"""The pictures that go with a camera's events, in bounded memory."""

import enum
import math
from typing import Dict, Optional, Sequence

from edge.core.events import EventPicture
from edge.core.picture import Picture
from edge.scene.geometry import Box
from edge.scene.track import Track

_MEMORY_BYTES = 25e6  # for one camera's copies, each counted at the size of the frame as it came
_LEAST_COPIES = 2  # are kept whatever their size
_BETTER_SCORE_BY = 0.05
_BEST_INTERVAL = 1.0  # seconds between copies for a better score
_LAST_INTERVAL = 0.2  # seconds between copies for an object that may be about to vanish


class PictureNeed(enum.Enum):
    """Which of the scene's events need a picture."""

    NONE = enum.auto()
    # An alert takes its picture from its own frame, unless a line or zone counts an object that is out of sight.
    LOST_OBJECTS = enum.auto()
    ALL_EVENTS = enum.auto()


class _NumberedPicture(EventPicture):
    """Pictures with the same number share one copy of a frame. Later frames have higher numbers."""

    def __init__(self, number: int, picture: Picture, box: Optional[Box], score: float) -> None:
        super().__init__(picture, box, score)
        self.number = number


_PicturesByTrack = Dict[Track, _NumberedPicture]


class EventPictures:
    """Keeps each object's best frame, and the last frame of one that may be counted after it has gone out of sight.

    The frame that is being tracked is called the open frame. It is copied at most once, and only if it is needed.
    """

    def __init__(self) -> None:
        self.need = PictureNeed.NONE  # as of the latest frame
        self._best: _PicturesByTrack = {}
        self._last: _PicturesByTrack = {}
        self._copies_made = 0
        self._best_copied_at = -math.inf
        self._last_copied_at = -math.inf
        self._open_frame: Optional[Picture] = None  # the camera's own buffer, valid until `close_frame`
        self._open_frame_copy: Optional[Picture] = None

    def open_frame(self, picture: Picture, need: PictureNeed) -> None:
        self._open_frame = picture
        self.need = need

    def close_frame(self) -> None:
        self._open_frame = None
        self._open_frame_copy = None

    def current(self, track: Track) -> Optional[EventPicture]:
        """Returns the open frame, with the track's box if it has one there. Returns None unless all events need it."""
        if self._open_frame is None or self.need is not PictureNeed.ALL_EVENTS:
            return None
        return self._from_open_frame(track)

    def best(self, track: Track) -> Optional[EventPicture]:
        """Returns the frame in which the track scored best, or the open frame if that one was not kept."""
        return self._best.get(track) or self.current(track)

    def last(self, track: Track) -> Optional[EventPicture]:
        """Returns the frame in which the track was last detected, or the open frame if that one was not kept."""
        if track.misses and track in self._last:
            return self._last[track]
        return self.current(track)

    def forget(self, track: Track) -> None:
        self._best.pop(track, None)
        self._last.pop(track, None)

    def keep_best(self, tracks: Sequence[Track], now: float) -> None:
        """Keeps the open frame for those of `tracks` that it shows better than any before."""
        new = []
        better = []
        for track in tracks:
            if track not in self._best:
                new.append(track)
            elif track.detection.score > self._best[track].score + _BETTER_SCORE_BY:
                better.append(track)
        is_due = now - self._best_copied_at >= _BEST_INTERVAL
        if new or (better and is_due):
            self._best_copied_at = now
            self._keep_open_frame(self._best, new + better)

    def keep_last(self, tracks: Sequence[Track], now: float) -> None:
        """Keeps the open frame for `tracks`, and gives up the last frames of all others that are in view."""
        if not (tracks or self._last):
            return
        self._last = {track: last for track, last in self._last.items() if track.misses or track in tracks}
        has_new = any(track not in self._last for track in tracks)
        is_due = now - self._last_copied_at >= _LAST_INTERVAL
        if has_new or (tracks and is_due):
            self._last_copied_at = now
            self._keep_open_frame(self._last, tracks)

    def _from_open_frame(self, track: Track) -> _NumberedPicture:
        assert self._open_frame is not None
        if self._open_frame_copy is None:
            self._open_frame_copy = self._open_frame.compact_copy()
            self._copies_made += 1
        box = None if track.misses else track.detection.box
        return _NumberedPicture(self._copies_made, self._open_frame_copy, box, track.detection.score)

    def _keep_open_frame(self, kept: _PicturesByTrack, tracks: Sequence[Track]) -> None:
        """Stores the open frame in `kept` for each track, and evicts the oldest copies that no longer fit."""
        assert self._open_frame is not None
        for track in tracks:
            kept[track] = self._from_open_frame(track)
        # A picture that has become a JPEG no longer holds its copy.
        pictures = [*self._best.values(), *self._last.values()]
        copies = sorted({shown.number for shown in pictures if shown.picture})
        most_copies = max(_LEAST_COPIES, int(_MEMORY_BYTES / self._open_frame.pixels.nbytes))
        for number in copies[:-most_copies]:
            self._evict(number)

    def _evict(self, number: int) -> None:
        """Takes a copy away from the tracks that have it. Those that are in view get the open frame instead."""
        for kept in (self._best, self._last):
            affected = [track for track, shown in kept.items() if shown.number == number and shown.picture]
            for track in affected:
                if track.misses:
                    del kept[track]
                else:
                    kept[track] = self._from_open_frame(track)
