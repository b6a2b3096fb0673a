"""Plans one camera's close-ups, merges what they find, and learns from the tracks that come of it."""

import math
from functools import partial
from typing import Callable, Iterator, Sequence

from edge.core.detections import SCORE_COLUMN, Detections
from edge.core.frame import Frame, FrameResult
from edge.core.region import Region
from edge.scene.box_index import BoxIndex
from edge.scene.looks.far_motion import FarMotion
from edge.scene.looks.far_objects import FarObjects
from edge.scene.looks.figure_surroundings import FigureSurroundings
from edge.scene.looks.merging import LookMerger, Row, box_of
from edge.scene.looks.motion_search import MotionSearch
from edge.scene.looks.scales import LookScales
from edge.scene.looks.targets import (
    NEAR_FIGURE_FACTOR,
    TENTATIVE_FACTOR,
    TRACKED_OBJECT_WEIGHT,
    CloseUpTarget,
    after_waiting,
)
from edge.scene.rules import SceneRules
from edge.scene.track import Track

# Seconds between samples of motion, the main cost of a scene without close-ups. Each is just under whole frames.
_SAMPLE_EVERY = 0.199
_SAMPLE_EVERY_IN_A_NEAR_SCENE = 0.399

_SURE_SHARE = 0.3  # of the way from min_score to 1, from which a look is sure of an object
_TRACKED_IOU = 0.2  # with a track's box, from which a box may show its object


class CloseUpPlanner:
    """For each frame, call `plan`, and with its result `merge` and `learn`. Later frames may be planned in between.

    It serves one frame size, input size and set of rules. `far_objects` may come from the planner before it.
    """

    def __init__(self, frame: Frame, rules: SceneRules, scales: LookScales, far_objects: FarObjects) -> None:
        size = frame.picture.width, frame.picture.height
        self._most = rules.close_ups
        self._scales = scales
        self._far_objects = far_objects
        self._motion = FarMotion(frame.picture, scales, rules.ignore)
        self._surroundings = FigureSurroundings(rules, size, scales)
        min_score = rules.lowest_min_score
        self._sure_score = min_score + _SURE_SHARE * (1 - min_score)
        self._merger = LookMerger(rules, scales, self._sure_score)
        self._search = MotionSearch(self._motion, self._surroundings, scales)
        self._sample_due_at = -math.inf
        self._learning_is_due = False

    # Before inference.

    def plan(self, frame: Frame, tracks: Sequence[Track], allowed: Callable[[Frame], int]) -> Sequence[Region]:
        """Returns the frame's close-ups. It asks how many are `allowed` only if it has a use for one."""
        now = frame.stream_time
        if now >= self._sample_due_at:
            self._sample_motion(frame, tracks)
        object_targets = list(self._object_targets(now)) if self._far_objects.any_proven else []
        if not object_targets and not self._search.places:
            return ()
        only_retrying = not object_targets and not self._search.has_new_motion
        most = min(1 if only_retrying else self._most, allowed(frame))
        if not most:
            return ()

        close_ups = self._scales.choose([*object_targets, *self._search.targets(now)], most)
        self._search.note_close_ups(close_ups, now)
        for far in self._far_objects:
            if self._scales.any_shows(close_ups, far.expected_box(now), far.size):
                far.looked_at = now  # already now, since the next frame may be planned before this one's result comes
        return close_ups

    def _sample_motion(self, frame: Frame, tracks: Sequence[Track]) -> None:
        now = frame.stream_time
        self._motion.sample(frame.picture, now)
        doubtful = set()  # the far tracks that only the look at the whole has found, and not reliably
        for far in self._far_objects:
            if not far.proven:
                if far.relies_on_close_ups(now):
                    doubtful.add(far.track)
            elif far.track.parked:
                if self._motion.has_moved(far.box):
                    far.note_motion(now)
            elif far.track.confirmed:
                self._search.note_object(far.expected_box(now), far.size)
        self._surroundings.note_tracks(tracks, now)
        self._search.update(tracks, doubtful, now)

        is_near_scene = not (self._surroundings.background_matters or self._far_objects.any_proven)
        self._sample_due_at = now + (_SAMPLE_EVERY_IN_A_NEAR_SCENE if is_near_scene else _SAMPLE_EVERY)
        self._learning_is_due = True

    def _object_targets(self, now: float) -> Iterator[CloseUpTarget]:
        for far in self._far_objects:
            if not (far.proven and far.relies_on_close_ups(now) and far.is_due(now)):
                continue
            box = far.expected_box(now)
            weight = TRACKED_OBJECT_WEIGHT
            if not far.track.parked or far.disturbed_at <= now:
                weight *= after_waiting(now - far.looked_at)
            if not far.track.confirmed:
                weight *= TENTATIVE_FACTOR
            if far.track.label in self._surroundings.labels_counted_near(box):
                weight *= NEAR_FIGURE_FACTOR
            elif not (far.track.parked or self._surroundings.background_matters):
                continue
            yield CloseUpTarget(box, far.size, weight)

    # After inference.

    def merge(self, result: FrameResult, tracks: Sequence[Track]) -> FrameResult:
        """Returns the result with one box for each object, and the tracks that its looks could not have seen."""
        if not self._far_objects.any_proven and not result.close_ups:
            return result
        now = result.frame.stream_time
        regions = [close_up.region for close_up in result.close_ups]
        remembered = []
        overlooked = set()
        for far in self._far_objects:
            if not far.proven:
                continue
            if self._scales.any_shows(regions, far.expected_box(now), far.size):
                far.note_close_up(now)
                continue
            row = far.remembered_row(now) if far.relies_on_close_ups(now) else None
            if row:
                remembered.append(row)
            elif far.may_be_overlooked(now):
                overlooked.add(far.track.number)
        detections = result.detections
        if regions or remembered:
            tracked_boxes = [track.box for track in tracks]
            tracked_boxes += [far.predicted_box(now) for far in self._far_objects if not far.track.parked]
            is_sought = partial(self._is_sought, BoxIndex(tracked_boxes))
            detections = self._merger.merge(detections, result.close_ups, remembered, is_sought)
        return result._replace(detections=detections, overlooked=overlooked)

    def _is_sought(self, tracked_boxes: BoxIndex, row: Row) -> bool:
        """Tells whether a close-up's row shows something that is tracked, or clearly shows something that moves.

        The rest is background, which would come and go with the close-ups, and in which a model sees much that is
        not there.
        """
        box = box_of(row)
        if tracked_boxes.has_iou_above(box, _TRACKED_IOU):
            return True
        return row[SCORE_COLUMN] > self._sure_score and self._motion.is_moving(box)

    def learn(self, tracked: FrameResult, whole: Detections, tracks: Sequence[Track]) -> None:
        """Takes in the result once it is tracked. `whole` holds its detections from before `merge`."""
        # While close-ups follow nothing, far tracks matter only to the next sample of motion.
        if not (tracked.close_ups or self._far_objects.any_proven or self._learning_is_due):
            return
        self._learning_is_due = False
        self._far_objects.update(tracked, whole, tracks, self._scales, self._sure_score, self._motion.is_moving)
