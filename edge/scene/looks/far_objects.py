"""Remembers the tracked objects that are too small for the look at the whole, and when each needs a close-up."""

import math
from typing import Callable, Dict, Iterator, Optional, Sequence

from edge.core.detections import SCORE_COLUMN, Detections
from edge.core.frame import FrameResult
from edge.scene.box_index import BoxIndex
from edge.scene.geometry import Box, centre_of, iou, longer_side
from edge.scene.looks.merging import Row, box_of
from edge.scene.looks.scales import LookScales
from edge.scene.track import Track

_MARGIN = 0.3  # sizes, that a close-up must leave around where an object is expected
_LONGEST_PREDICTION = 1.0  # seconds
_SPEED_SMOOTHING = 0.5  # the share of the latest step in an object's velocity
_SAME_OBJECT_IOU = 0.5
_SAME_PLACE_IOU = 0.2
_TRIES_FOR_A_NEW_TRACK = 3  # close-ups in a row that may miss it
_UNSURE_FOR = 1.0  # seconds for which the whole must have been sure of an object before close-ups stop
_LONGEST_OVERLOOKED = 3.0  # seconds after its last close-up, in which it does not count against a track to be unseen

# The pause between the checks of a parked object grows by a share of the time for which it has stood.
_CHECK_SHARE = 0.5
_LEAST_BETWEEN_CHECKS = 1.0  # seconds
_LONGEST_BETWEEN_CHECKS = 10.0  # seconds
# Motion on it calls for a check at once. If that goes on, as under a tree, the pause is a share of how long it has.
_CHECK_SHARE_IN_MOTION = 0.05
_LONGEST_BETWEEN_CHECKS_IN_MOTION = 2.0  # seconds
_CALM_AFTER = 2.0  # seconds without motion on it

# If there is no time for a check, its box is still reported for so many seconds.
_REMEMBERED_AFTER_MOTION = 5.0
_REMEMBERED_AFTER_CHECK = 60.0  # since it can also vanish without motion, as at dusk


class FarObject:
    """What close-ups need to know of one track."""

    def __init__(self, track: Track, box: Box, now: float) -> None:
        self.track = track
        self.box = box  # as last reported
        self.looked_at = -math.inf  # when a close-up last showed its place
        self.row: Optional[Row] = None  # that its last close-up found for it, if any
        self.disturbed_at = math.inf  # when something first moved on it since its last close-up
        self._whole_is_unsure = False  # whether the latest look at the whole missed it, or gave it a low score
        self._unsure_at = -math.inf  # when one last did
        self._seen_at = now
        self._found_at = -math.inf  # when a close-up last found it
        self._fruitless_close_ups = 0  # since then
        self._moving_at = now  # when it was last not parked
        self._restless_since = now
        self._motion_at = -math.inf
        self._velocity = 0.0, 0.0  # pixels a second

    @property
    def size(self) -> float:
        return longer_side(self.box)

    @property
    def proven(self) -> bool:
        """Whether a close-up has found it."""
        return self._found_at > -math.inf

    def predicted_box(self, now: float) -> Box:
        seconds = 0.0 if self.track.parked else min(now - self._seen_at, _LONGEST_PREDICTION)
        dx = self._velocity[0] * seconds
        dy = self._velocity[1] * seconds
        x1, y1, x2, y2 = self.box
        return x1 + dx, y1 + dy, x2 + dx, y2 + dy

    def expected_box(self, now: float) -> Box:
        """Returns the predicted box, with a margin for its error."""
        margin = _MARGIN * self.size
        x1, y1, x2, y2 = self.predicted_box(now)
        return x1 - margin, y1 - margin, x2 + margin, y2 + margin

    def relies_on_close_ups(self, now: float) -> bool:
        return self._whole_is_unsure or now - self._unsure_at < _UNSURE_FOR

    def is_due(self, now: float) -> bool:
        """Tells whether it needs a close-up in this frame."""
        if self.row is None and not self._fruitless_close_ups:  # its close-ups have been forgotten
            return True
        if self.row is None:  # its last close-up missed it, so it is hidden or gone
            if not self.track.confirmed:
                return self._fruitless_close_ups < _TRIES_FOR_A_NEW_TRACK
            pause = min((self.looked_at - self._found_at) / 2, _LONGEST_BETWEEN_CHECKS)
        elif not self.track.parked:
            return True
        elif self.disturbed_at <= now:
            pause = min((now - self._restless_since) * _CHECK_SHARE_IN_MOTION, _LONGEST_BETWEEN_CHECKS_IN_MOTION)
        else:
            pause = min(_LEAST_BETWEEN_CHECKS + (now - self._moving_at) * _CHECK_SHARE, _LONGEST_BETWEEN_CHECKS)
        return now - self.looked_at >= pause

    def remembered_row(self, now: float) -> Optional[Row]:
        """Returns its last detection if that still holds without a close-up, as it does while nothing moves there."""
        if self.row is None or not self.track.parked:
            return None
        if now - self.disturbed_at >= _REMEMBERED_AFTER_MOTION or now - self._found_at >= _REMEMBERED_AFTER_CHECK:
            return None
        # The look at the whole may have followed it elsewhere since its last close-up.
        return self.row if iou(box_of(self.row), self.track.box) > _SAME_PLACE_IOU else None

    def may_be_overlooked(self, now: float) -> bool:
        return now - self.looked_at < _LONGEST_OVERLOOKED

    def forget_close_ups(self) -> None:
        """Forgets what its last close-ups found or missed, so that it needs one at once."""
        self.row = None
        self._fruitless_close_ups = 0

    def note_whole(self, is_sure: bool, now: float) -> None:
        """Notes whether the look at the whole was sure of it in this frame."""
        self._whole_is_unsure = not is_sure
        if not is_sure:
            self._unsure_at = now

    def note_motion(self, now: float) -> None:
        """Notes that something has moved on it while it is parked."""
        if now - self._motion_at > _CALM_AFTER:
            self._restless_since = now
        self._motion_at = now
        self.disturbed_at = min(self.disturbed_at, now)

    def note_close_up(self, now: float) -> None:
        """Notes that a close-up of this frame shows where it is expected."""
        self.looked_at = max(self.looked_at, now)
        # Later frames may have been planned already, and this close-up says nothing about motion in those.
        self.disturbed_at = self._motion_at if self._motion_at > now else math.inf
        self.row = None
        self._fruitless_close_ups += 1  # unless `note_found` follows

    def note_found(self, row: Row, now: float) -> None:
        """Notes that a close-up gave its box in this frame."""
        self.note_close_up(now)
        self.row = row
        self._found_at = now
        self._fruitless_close_ups = 0

    def note_reported(self, box: Box, now: float) -> None:
        seconds = now - self._seen_at
        if seconds > 0:
            x, y = centre_of(box)
            old_x, old_y = centre_of(self.box)
            vx, vy = self._velocity
            vx += _SPEED_SMOOTHING * ((x - old_x) / seconds - vx)
            vy += _SPEED_SMOOTHING * ((y - old_y) / seconds - vy)
            self._velocity = vx, vy
        self.box = box
        self._seen_at = now
        if not self.track.parked:
            self._moving_at = now


class FarObjects:
    """The far objects of one camera."""

    def __init__(self) -> None:
        self.any_proven = False
        self._objects: Dict[int, FarObject] = {}  # by track number

    def __iter__(self) -> Iterator[FarObject]:
        return iter(self._objects.values())

    def forget_close_ups(self) -> None:
        """Keeps the objects, but has each checked again before its box is reported."""
        for far in self:
            far.forget_close_ups()

    def update(
        self,
        result: FrameResult,
        whole: Detections,
        tracks: Sequence[Track],
        scales: LookScales,
        sure_score: float,
        is_moving: Callable[[Box], bool],
    ) -> None:
        """Takes in a tracked result. `whole` is what the look at the whole gave for it."""
        now = result.frame.stream_time
        far_rows = self._far_rows(result, scales)
        if not far_rows and not self._objects:
            return

        sure_boxes = BoxIndex([box_of(row) for row in whole.rows() if row[SCORE_COLUMN] > sure_score])
        close_up_boxes = {box_of(row) for close_up in result.close_ups for row in close_up.detections.rows()}
        near_numbers = set(result.tracks).difference(far_rows)
        objects = {}
        for track in tracks:
            far = self._objects.get(track.number)
            row = far_rows.get(track.number)
            if row:
                far = far or FarObject(track, box_of(row), now)
                far.note_reported(box_of(row), now)
                # Models see people in cones and posts. A close-up must not make such a doubtful box a lasting one.
                if far.box in close_up_boxes and (far.proven or row[SCORE_COLUMN] > sure_score or is_moving(far.box)):
                    far.note_found(row, now)
            if far is None or track.number in near_numbers:
                continue
            far.note_whole(sure_boxes.has_iou_above(far.box, _SAME_OBJECT_IOU), now)
            objects[track.number] = far
        self._objects = objects
        self.any_proven = any(far.proven for far in objects.values())

    def _far_rows(self, result: FrameResult, scales: LookScales) -> Dict[int, Row]:
        """Returns the best reported row of each track that is far, by its number."""
        rows: Dict[int, Row] = {}
        for row, number in zip(result.detections.rows(), result.tracks):
            limit = scales.near_from if result.close_ups or number in self._objects else scales.far_below
            if row[3] - row[1] < limit and row[2] - row[0] < limit:
                rows.setdefault(number, row)
        return rows
