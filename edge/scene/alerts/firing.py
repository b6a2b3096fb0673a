"""An alert that is due, on its way to becoming an event."""

from typing import Any, Dict, NamedTuple, Optional

from edge.core.events import EventPicture
from edge.core.picture import Picture


class FrameCopy:
    """Copies a frame's picture when it is first needed. `is_wanted` says whether alerts get pictures."""

    def __init__(self, picture: Picture, is_wanted: bool) -> None:
        self.is_wanted = is_wanted
        self._picture = picture
        self._copy: Optional[Picture] = None

    def get(self) -> Picture:
        if self._copy is None:
            self._copy = self._picture.compact_copy()
        return self._copy


class Firing(NamedTuple):
    """An alert that still lacks its name, camera, place and frame."""

    fields: Dict[str, Any]
    is_in_frame: bool  # whether the object can be seen in the frame that decided it
    last_picture: Optional[EventPicture]  # if not, the last one that showed it, if that was kept
    waited_since: Optional[float] = None  # the stream time of its arrival or passage, if it had to wait for attributes

    def postponed(self, frame_copy: FrameCopy, now: float) -> "Firing":
        """Returns it with this frame's picture and time, since the object may be out of sight when it fires."""
        return Firing(self.fields, is_in_frame=False, last_picture=self.picture(frame_copy), waited_since=now)

    def picture(self, frame_copy: FrameCopy) -> Optional[EventPicture]:
        """Returns the picture that goes with it, or None if alerts need none."""
        if not frame_copy.is_wanted:
            return None
        score = self.fields["score"]
        if self.is_in_frame:
            x1, y1, x2, y2 = self.fields["box"]
            return EventPicture(frame_copy.get(), (x1, y1, x2, y2), score)
        return self.last_picture or EventPicture(frame_copy.get(), None, score)
