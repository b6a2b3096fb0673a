"""One classifier on one camera: which crops it is asked about, and the ballot of each track."""

import enum
import math
from typing import AbstractSet, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from edge.core.attributes import Attribute, ClassifiedCrop, Crop
from edge.core.region import Region
from edge.scene.attributes.ballot import Ballot, Vote
from edge.scene.attributes.views import ObjectView, crop_region, highest_quality, view_of
from edge.scene.box_index import BoxIndex
from edge.scene.classifier_rules import ClassifierRule
from edge.scene.track import Track

_MOST_CROPS = 16  # of one frame

# A classifier is silent when no crop has been answered for a while, as while its engine is being built.
_SILENT_AFTER = 1.5  # seconds
_MOST_CROPS_IF_SILENT = 2
_LONGEST_PAUSE = 2.5  # seconds between the frames that a still scene has detected for a classifier that is silent


class Urgency(enum.IntEnum):
    """Why a crop is wanted. The lowest goes first."""

    AWAITED = enum.auto()  # an alert waits for the attribute
    UNKNOWN = enum.auto()
    DISPUTED = enum.auto()  # the latest vote is against the conclusion
    ROUTINE = enum.auto()  # a clearly better view, or a check that the conclusion still holds


class CropRequest(NamedTuple):
    rank: Tuple[float, ...]  # the lowest goes first
    crop: Crop


class _DueCrop(NamedTuple):
    """A track whose ballot may want a crop of this frame, if the view is good enough."""

    rank: Tuple[float, ...]
    track: Track
    ballot: Ballot


class ClassifierPoll:
    """Call `take_answers`, `keep_only` and `ask` for each frame, in that order."""

    def __init__(self, name: str, rule: ClassifierRule) -> None:
        self.rule = rule
        self.detection_wanted_at = math.inf  # when a frame is needed even if nothing moves
        self._name = name
        self._ballots: Dict[Track, Ballot] = {}
        self._asked: Dict[Crop, Tuple[Ballot, ObjectView]] = {}  # with the last frame
        self._asked_at = -math.inf
        self._silent_since: Optional[float] = None  # the time of the first request since the last answer

    def change(self, rule: ClassifierRule) -> None:
        """Switches to another rule. The votes stay."""
        self.rule = rule

    def attributes(self) -> Iterator[Tuple[Track, Attribute]]:
        """Yields the conclusions that score enough, of the tracks that still have one of the classifier's classes."""
        for track, ballot in self._ballots.items():
            conclusion = ballot.conclusion
            if conclusion and conclusion.score >= self.rule.min_score and track.label_among(self.rule.labels):
                yield track, conclusion

    def take_answers(self, answers: Sequence[ClassifiedCrop], tracks: AbstractSet[Track], now: float) -> None:
        """Counts this classifier's answers. A track that is not among `tracks` has ended, and gets no more."""
        for crop, scores in answers:
            if crop in self._asked and scores:
                ballot, view = self._asked[crop]
                ballot.add(Vote(self._asked_at, view, scores))
                self._silent_since = None
        self._asked = {}
        for track, ballot in self._ballots.items():
            if track not in tracks or ballot.is_overdue(now):
                ballot.make_do()

    def conclude(self, track: Track) -> None:
        """Makes do with the votes that a track has."""
        if track in self._ballots:
            self._ballots[track].make_do()

    def keep_only(self, tracks: AbstractSet[Track]) -> None:
        for ended in self._ballots.keys() - tracks:
            del self._ballots[ended]
        if not self._ballots:
            self._silent_since = None

    def ask(
        self, visible: Sequence[Track], region: Region, awaited: AbstractSet[Tuple[str, int]], now: float
    ) -> List[CropRequest]:
        """Returns the crops to take of this frame. `awaited` has classifiers and tracks that alerts wait for."""
        due_crops = self._due_crops(visible, awaited, now)
        if not due_crops:
            return []
        is_silent = self._silent_since is not None and now - self._silent_since > _SILENT_AFTER
        most_crops = _MOST_CROPS_IF_SILENT if is_silent else _MOST_CROPS
        boxes = BoxIndex([track.detection.box for track in visible])
        requests: List[CropRequest] = []
        for rank, track, ballot in due_crops:
            if len(requests) == most_crops:
                break
            neighbours = [visible[index] for index in boxes.touching(track.detection.box)]
            view = view_of(track, neighbours, region)
            if ballot.wants(view, now):
                crop = Crop(self._name, track.number, crop_region(track, region))
                self._asked[crop] = ballot, view
                requests.append(CropRequest(rank, crop))
            elif ballot.conclusion:
                ballot.put_off(now)
        if requests:
            self._await_answers(now)
        return requests

    def ask_later(self, now: float) -> None:
        """Takes the place of `ask` while there is no time for crops. A still scene must then come back to them."""
        self.detection_wanted_at = now

    def _due_crops(self, visible: Sequence[Track], awaited: AbstractSet[Tuple[str, int]], now: float) -> List[_DueCrop]:
        """Returns those that are due, the most urgent first, and notes when an unsettled ballot next needs a frame."""
        self.detection_wanted_at = math.inf
        due_crops = []
        for track in visible:
            ballot = self._ballot_of(track)
            if ballot is None:
                continue
            if now >= ballot.next_crop_at:
                if highest_quality(track) >= ballot.least_quality(now):
                    is_awaited = (self._name, track.number) in awaited
                    due_crops.append(_DueCrop(_rank(track, ballot, is_awaited), track, ballot))
                else:
                    ballot.put_off(now)
            if ballot.is_unsettled:
                self.detection_wanted_at = min(self.detection_wanted_at, ballot.next_crop_at)
        due_crops.sort(key=lambda due: due.rank)
        return due_crops

    def _ballot_of(self, track: Track) -> Optional[Ballot]:
        """Returns the ballot of a track that the classifier is to look at, and begins one if it has none."""
        is_likely_real = track.confirmed or track.detection.strong
        if not (is_likely_real and track.label_among(self.rule.labels)):
            return None
        if track not in self._ballots:
            self._ballots[track] = Ballot()
        return self._ballots[track]

    def _await_answers(self, now: float) -> None:
        """Asks for the next frame, which brings the answers. The longer none have come, the later that may be."""
        self._asked_at = now
        if self._silent_since is None:
            self._silent_since = now
        self.detection_wanted_at = now + min((now - self._silent_since) / 2, _LONGEST_PAUSE)


def _rank(track: Track, ballot: Ballot, is_awaited: bool) -> Tuple[float, ...]:
    """Orders the crops. When time is short, a ballot that has begun is finished before another begins."""
    if ballot.conclusion is not None:
        return Urgency.DISPUTED if ballot.is_unsettled else Urgency.ROUTINE, ballot.next_crop_at
    urgency = Urgency.AWAITED if is_awaited else Urgency.UNKNOWN
    return urgency, not track.confirmed, track.parked, -ballot.vote_count, track.number
