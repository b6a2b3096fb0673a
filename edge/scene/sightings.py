"""The best frame of each object, in bounded memory."""

import math
from typing import Dict, List, Optional, Sequence

from edge.events import Sighting
from edge.pictures import Picture
from edge.scene.track import Track

_MEMORY = 25e6  # bytes of frames for a camera, as they came; two pictures are kept whatever their size
_BETTER = 0.05  # of score
_COPY_EVERY = 1.0  # seconds, unless an event needs a picture


class Album:
    def __init__(self) -> None:
        self._best: Dict[Track, Sighting] = {}
        self._pictures: List[Picture] = []  # oldest first
        self._copied_at = -math.inf

    def best(self, track: Track) -> Optional[Sighting]:
        return self._best.get(track)

    def forget(self, track: Track) -> None:
        if self._best.pop(track, None):
            self._drop_unused()

    def offer(self, picture: Picture, tracks: Sequence[Track], now: float) -> None:
        """One copy serves all of `tracks`, which are in this frame."""
        best = self._best
        better = [track for track in tracks if track not in best or track.seen.score > best[track].score + _BETTER]
        if not better or (now - self._copied_at < _COPY_EVERY and all(track in best for track in better)):
            return
        copy, self._copied_at = picture.compact_copy(), now
        best.update({track: Sighting(copy, track.seen.box, track.seen.score) for track in better})
        self._pictures.append(copy)
        self._drop_unused()
        while len(self._pictures) > max(2, _MEMORY // picture.pixels.nbytes):
            oldest = self._pictures.pop(0)
            for track in [track for track, sighting in best.items() if sighting.picture is oldest]:
                del best[track]
                if track in tracks:
                    best[track] = Sighting(copy, track.seen.box, track.seen.score)

    def _drop_unused(self) -> None:
        used = {id(sighting.picture) for sighting in self._best.values()}
        self._pictures = [picture for picture in self._pictures if id(picture) in used]
