"""One object, followed from frame to frame: whether it is real, what it is, and whether it is still there."""

import math
from typing import AbstractSet, Dict, Optional

from edge.core.region import Region
from edge.scene.colours import Colours
from edge.scene.detection import Detection
from edge.scene.geometry import Box, area, intersection_area, scaled
from edge.scene.kalman_filter import KalmanFilter
from edge.scene.trajectory import EdgePassage, Trajectory, passage_to_edge

# A track is confirmed by three strong hits over a short time, or by two that are further apart. It also needs
# support: strong hits in half of its frames. In a crowd, stray boxes of a limb or of two people come now and then.
_CONFIRMING_HITS = 3
_CONFIRMING_SECONDS = 0.3
_SLOW_CONFIRMING_SECONDS = 1.0
_LOWEST_SUPPORT = -5  # so that an object which was hard to see for long is still confirmed soon after it is clear

TIME_TOLERANCE = 0.001  # seconds, for rounding errors in the times of frames

_LOST_AFTER = 1.5  # seconds without a detection
_LONGEST_HIDDEN = 30.0  # seconds. A parked object may be hidden for as long as it has rested, up to this
_PARKED_AFTER = 1.5  # seconds at rest

# These two are shares of the box's longer side.
_REST_TOLERANCE = 0.25  # by which each side of the box may stray while the object still counts as resting
_HELD_POSITION_ERROR = 0.12  # of the place at which a track is held

_COLOUR_SAMPLES = 10  # a track's colours are the mean of about so many of the latest
_TRUSTED_FOR = 0.5  # seconds after a strong hit. Weak boxes alone may then have led the track on to something else

# Each label's votes are the sum of its scores. These two are factors on the votes of the track's label.
_RELABEL_LEAD = 1.5  # that another label needs to replace it
_SECOND_LABEL_SHARE = 0.6  # that another label needs to fit the track as well

_SHRINKING_STEP = 0.9  # of its area at the last step, under which a box has shrunk by another step
_SHRINKING_STEPS = 2  # since a single short box may be the model's mistake


class _Shrinkage:
    """Follows a parked object's box while one of its sides is cut short."""

    def __init__(self) -> None:
        self._steps = 0
        self._area = math.inf
        self._stepped_at = -math.inf

    def add(self, box: Box, now: float) -> None:
        if area(box) < _SHRINKING_STEP * self._area:
            self._steps += 1
            self._area = area(box)
            self._stepped_at = now

    def goes_on_at(self, now: float) -> bool:
        return self._steps >= _SHRINKING_STEPS and now - self._stepped_at < _PARKED_AFTER


class Track:
    """Starts tentative, is confirmed by further strong hits, and ends when `is_lost` says so.

    For each frame, the tracker calls `predict`, and then `hit`, `miss` or `coast`.
    """

    def __init__(self, number: int, detection: Detection, colours: Colours, now: float) -> None:
        self.number = number
        self.label = detection.label
        self.detection = detection  # the latest
        self.box = detection.box  # smoothed, as of the latest hit
        self.best_score = detection.score
        self.colours = colours
        self.filter = KalmanFilter(detection.box)
        self.confirmed = False
        self.parked = False  # whether it had been at rest for a while when it was last visible
        self.misses = 0  # frames in a row without a hit
        self.absences = 0  # those of them in which the model could have found it
        self.started_at = now
        self.visible_at = now  # the time of the latest hit, or of a later frame in which nothing had moved

        self._strong_hits = 1
        self._strong_hit_at = now
        self._support = 1  # frames with a strong hit, less those without
        self._colour_samples = 1
        self._missed_since: Optional[float] = None
        self._held_in_place = False
        self._rest_box = detection.box  # the object counts as resting while it stays near this
        self._resting_since = now
        self._was_ever_parked = False
        self._shrinkage: Optional[_Shrinkage] = None  # while it seems partly hidden
        self._trajectory = Trajectory(detection.box)
        self._votes: Dict[str, float] = {}
        self._vote(detection)

    @property
    def age(self) -> float:
        """The seconds from its first detection until it was last visible."""
        return self.visible_at - self.started_at

    @property
    def is_trusted(self) -> bool:
        """Whether it is confirmed, and had a strong hit shortly before it was last visible."""
        return self.confirmed and self.visible_at - self._strong_hit_at < _TRUSTED_FOR

    @property
    def has_travelled(self) -> bool:
        """Whether it has moved far enough to tell which way it came."""
        return self._trajectory.first_end is not None

    def entry_passage(self, region: Region) -> Optional[EdgePassage]:
        """Returns the way from the picture's edge to the first detection, if it came that way and did not park."""
        end = self._trajectory.first_end
        if end is None or self._was_ever_parked:
            return None
        return passage_to_edge(end, region)

    def exit_passage(self, region: Region) -> Optional[EdgePassage]:
        """Returns the way from the latest detection to the picture's edge, if the object was going that way."""
        if not self.confirmed or not self._trajectory.ends_near_edge(region):
            return None
        # A box that the edge cuts shorter and shorter looks like one that is being hidden, so it stays parked. Such a
        # track waits for its object to show again, and only its end tells that the object has driven off.
        if self.parked and not (self._shrinkage and self._shrinkage.goes_on_at(self.visible_at)):
            return None
        end = self._trajectory.last_end
        return passage_to_edge(end, region) if end else None

    def label_among(self, labels: AbstractSet[str]) -> Optional[str]:
        """Returns the label under which a figure for `labels` counts it: its own, or one with nearly as many votes."""
        if self.label in labels:
            return self.label
        least_votes = self._votes[self.label] * _SECOND_LABEL_SHARE
        candidates = [label for label, votes in self._votes.items() if label in labels and votes >= least_votes]
        if not candidates:
            return None
        return max(candidates, key=lambda label: self._votes[label])

    def needs_detection(self) -> bool:
        """Returns whether frames must be detected for this track's sake, even if the picture seems still."""
        if not self.confirmed:
            # Not every tentative track may ask: the background has boxes that come and go at the threshold.
            return self.detection.strong and not self.misses
        return not self.parked

    def is_lost(self, now: float, region: Region) -> bool:
        since_strong_hit = now - self._strong_hit_at
        if since_strong_hit > _LONGEST_HIDDEN and self._strong_hit_at < self._resting_since:
            return True  # weak detections have led it on to something that was never taken for an object
        if not self.confirmed and since_strong_hit > _LOST_AFTER:
            return True
        if self._missed_since is None or self.absences < 2:
            return False
        if not self.confirmed:
            return now - self.visible_at > _CONFIRMING_SECONDS
        if not (region.x1 <= self.filter.x <= region.x2 and region.y1 <= self.filter.y <= region.y2):
            return True  # if kept, it would be taken for the next object that comes in there
        rested = self.visible_at - self._resting_since
        may_be_hidden_for = min(max(rested, _LOST_AFTER), _LONGEST_HIDDEN)
        return now - self._missed_since >= may_be_hidden_for

    def predict(self, seconds: float) -> None:
        if not self._held_in_place:
            self.filter.predict(seconds, self.misses > 0)

    def hit(self, detection: Detection, now: float) -> None:
        """Takes in the detection that was matched to this track."""
        is_partly_hidden = self.parked and self._is_partly_hidden(detection)
        self.box = self.filter.correct(self._rest_box if is_partly_hidden else detection.box, now - self.visible_at)
        self._update_rest(now)
        if is_partly_hidden:
            self._shrinkage = self._shrinkage or _Shrinkage()
            self._shrinkage.add(detection.box, now)
        else:
            self._shrinkage = None
        self._trajectory.extend(detection, self.misses + 1)
        self.detection = detection
        self.misses = 0
        self.absences = 0
        self._missed_since = None
        self._held_in_place = False
        if detection.strong:
            self._count_strong_hit(detection.score, now)
        else:
            self._lose_support()
        if detection.label == self.label and not detection.other_labels:
            self._votes[self.label] += detection.score  # the usual case, which cannot change the label
        else:
            self._vote(detection)

    def miss(self, now: float) -> None:
        """Notes a frame in which no detection was matched to this track."""
        self.coast()
        self.absences += 1
        self._lose_support()
        if self._missed_since is None:
            self._missed_since = now

    def coast(self) -> None:
        """Notes a frame in which the model could not have found the object, so nothing says that it has gone."""
        if self.parked and not self._held_in_place:
            self.hold_in_place()
        self.misses += 1

    def blend_colours(self, colours: Colours) -> None:
        """Takes in a detection's colours: a plain mean of the first ones, and a moving average from then on."""
        self._colour_samples = min(self._colour_samples + 1, _COLOUR_SAMPLES)
        share = 1 / self._colour_samples
        self.colours = [old + share * (new - old) for old, new in zip(self.colours, colours)]

    def hold_in_place(self, scale_x: float = 1.0, scale_y: float = 1.0) -> None:
        """Expects the object only where it was until its next hit, so that it cannot take the box of a passer-by.

        The scales carry that place over to a frame of another size.
        """
        box = self._rest_box if self.parked else self.box
        self.hold_at(scaled(box, scale_x, scale_y))

    def hold_at(self, box: Box) -> None:
        """Expects the object at `box` until its next hit."""
        self.box = box
        self._rest_box = box
        self.filter = KalmanFilter(box, _HELD_POSITION_ERROR, at_rest=self.parked)
        self._held_in_place = True

    def note_no_motion(self, until: float) -> None:
        """Notes that nothing in the picture has moved since the last detected frame."""
        if not self.misses:
            self.filter.stop()
            self._update_rest(until)

    def note_outage(self) -> None:
        """Keeps an outage from counting as time in which the track was missed."""
        self._missed_since = None

    def _update_rest(self, now: float) -> None:
        """Notes that the object is visible at `box`, and works out whether it is moving, resting or parked."""
        self.visible_at = now
        x1, y1, x2, y2 = self.box
        rest_x1, rest_y1, rest_x2, rest_y2 = self._rest_box
        width = x2 - x1
        height = y2 - y1
        most = _REST_TOLERANCE * (width if width > height else height)  # pixels by which a side may stray
        if abs(x1 - rest_x1) > most or abs(x2 - rest_x2) > most or abs(y1 - rest_y1) > most or abs(y2 - rest_y2) > most:
            self.parked = False
            self._rest_box = self.box
            self._resting_since = now
        elif not self.parked and now - self._resting_since >= _PARKED_AFTER:
            self.parked = True
            self._was_ever_parked = True
            self._rest_box = self.box  # the object was still slowing down when the last one was taken

    def _is_partly_hidden(self, detection: Detection) -> bool:
        """Tells an occlusion, which cuts one side of the resting box short, from distance, which shrinks both."""
        rest_box = self._rest_box
        x1, y1, x2, y2 = rest_box
        width_share = detection.width / (x2 - x1)
        height_share = detection.height / (y2 - y1)
        one_side_is_short = (width_share < 0.8 and height_share > 0.9) or (height_share < 0.8 and width_share > 0.9)
        return one_side_is_short and intersection_area(detection.box, rest_box) > 0.85 * area(detection.box)

    def _count_strong_hit(self, score: float, now: float) -> None:
        self._strong_hit_at = now
        if score > self.best_score:
            self.best_score = score
        if not self.confirmed:
            self._strong_hits += 1
            self._support += 1
            needed_age = _CONFIRMING_SECONDS if self._strong_hits >= _CONFIRMING_HITS else _SLOW_CONFIRMING_SECONDS
            self.confirmed = self._support >= 0 and self.age > needed_age - TIME_TOLERANCE

    def _lose_support(self) -> None:
        if self._support > _LOWEST_SUPPORT:
            self._support -= 1

    def _vote(self, detection: Detection) -> None:
        """Adds the detection's scores to the votes of its labels, and changes the label if another one now leads."""
        lead = _RELABEL_LEAD if self.confirmed else 1
        for label, score in ((detection.label, detection.score), *detection.other_labels):
            self._votes[label] = self._votes.get(label, 0.0) + score
            if label != self.label and self._votes[label] > self._votes[self.label] * lead:
                self.label = label
