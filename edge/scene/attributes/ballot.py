"""One classifier's votes on one track: what they conclude, and when another crop is worth its time."""

import math
from typing import Dict, List, Mapping, NamedTuple, Optional

from edge.core.attributes import Attribute
from edge.scene.attributes.views import ObjectView

_MOST_VOTES = 5
_HALF_LIFE = 5.0  # seconds in which a vote loses half its weight, so that old views give way to poorer new ones

_CLEAR_VOTES = 3  # that must agree for a conclusion
_PATIENCE = 1.5  # seconds for which those are waited for
_LEAST_VOTES = 2  # that must agree after that, since a single one may be a fluke
_OVERTURNING_LEAD = 3  # votes that another label must be ahead by to replace the concluded one

# Seconds between two crops.
_SHORTEST_INTERVAL = 0.19  # the frames in between are so alike that they would repeat a mistake
_RECHECK_INTERVAL = 3.0

# Factors on the quality of the best view so far.
_CLEARLY_BETTER = 1.3
_GOOD_ENOUGH = 0.5


class Vote(NamedTuple):
    time: float  # the stream time of the crop's frame
    view: ObjectView
    scores: Mapping[str, float]

    @property
    def label(self) -> str:
        return max(self.scores, key=self.scores.__getitem__)

    def weight(self, now: float) -> float:
        return self.view.quality * math.pow(0.5, (now - self.time) / _HALF_LIFE)


class Ballot:
    """`conclusion` is None until enough votes agree. From then on it changes only for a clear majority."""

    def __init__(self) -> None:
        self.conclusion: Optional[Attribute] = None
        self.next_crop_at = -math.inf  # no view is wanted before this time
        self._votes: List[Vote] = []  # the oldest first
        self._patient_until = math.inf
        self._dissents = 0  # votes in a row against the conclusion
        self._best_quality = 0.0

    @property
    def vote_count(self) -> int:
        return len(self._votes)

    @property
    def is_unsettled(self) -> bool:
        """Whether it has no conclusion, or its latest vote is against that, so that more crops are wanted soon."""
        # A classifier that cannot make up its mind about an object must not be asked without end.
        return self.conclusion is None or 0 < self._dissents < _MOST_VOTES

    def least_quality(self, now: float) -> float:
        """Returns the quality that a view must have now to be worth a crop."""
        if self.conclusion is None:
            return 0.0
        if not self.is_unsettled and now - self._votes[-1].time < _RECHECK_INTERVAL:
            return _CLEARLY_BETTER * self._best_quality
        return _GOOD_ENOUGH * max(vote.weight(now) for vote in self._votes)

    def wants(self, view: ObjectView, now: float) -> bool:
        if self.conclusion is None and self._votes and not view.is_clear:
            # Poor views are taken ever more rarely. They are all there is if the object goes before a clear one comes.
            return now - self._votes[-1].time >= _SHORTEST_INTERVAL * len(self._votes)
        return view.quality >= self.least_quality(now)

    def put_off(self, now: float) -> None:
        """Notes that this frame's view is not worth a crop, so that the next few need not even be judged."""
        self.next_crop_at = now + _SHORTEST_INTERVAL

    def add(self, vote: Vote) -> None:
        """Takes in a vote, in place of the weakest if the ballot is full."""
        is_first_clear = vote.view.is_clear and not any(earlier.view.is_clear for earlier in self._votes)
        if is_first_clear or not self._votes:
            self._patient_until = vote.time + _PATIENCE
        if len(self._votes) == _MOST_VOTES:
            self._votes.remove(min(self._votes, key=lambda earlier: earlier.weight(vote.time)))
        self._votes.append(vote)
        self._best_quality = max(kept.view.quality for kept in self._votes)
        self.next_crop_at = vote.time + _SHORTEST_INTERVAL

        if self.conclusion is None:
            self._conclude(is_patient=True)
        else:
            self._dissents = 0 if vote.label == self.conclusion.label else self._dissents + 1
            self._review(self.conclusion.label)

    def is_overdue(self, now: float) -> bool:
        """Tells whether clear views have been waited for long enough, so that `make_do` is due."""
        return self.conclusion is None and now >= self._patient_until

    def make_do(self) -> None:
        """Concludes from the votes that there are, if those allow it."""
        if self.conclusion is None and len(self._votes) >= _LEAST_VOTES:
            self._conclude(is_patient=False)

    def _conclude(self, is_patient: bool) -> None:
        scores = self._mean_scores()
        leader = max(scores, key=scores.__getitem__)
        agreeing = self._votes_for(leader)
        if is_patient:
            is_decided = _clear_count(agreeing) >= _CLEAR_VOTES
        else:
            is_decided = len(agreeing) >= _LEAST_VOTES or len(self._votes) == _MOST_VOTES
        if is_decided:
            self.conclusion = Attribute(leader, scores[leader])

    def _review(self, label: str) -> None:
        """Brings the score of the concluded label up to date, or gives that label up."""
        scores = self._mean_scores()
        leader = max(scores, key=scores.__getitem__)
        if self._is_overturned(label, leader):
            label = leader
        self.conclusion = Attribute(label, scores[label])

    def _is_overturned(self, label: str, leader: str) -> bool:
        support = self._votes_for(label)
        opposition = self._votes_for(leader)
        if not support or len(opposition) - len(support) >= _OVERTURNING_LEAD:
            return True
        # A label that only poor views speak for was a stopgap, and must not outlast clear ones.
        return _clear_count(support) == 0 and _clear_count(opposition) >= _LEAST_VOTES

    def _votes_for(self, label: str) -> List[Vote]:
        return [vote for vote in self._votes if vote.label == label]

    def _mean_scores(self) -> Dict[str, float]:
        """Returns each label's score, as a mean in which better and newer views weigh more."""
        weights = [vote.weight(self._votes[-1].time) for vote in self._votes]
        total = sum(weights)
        means: Dict[str, float] = {}
        for vote, weight in zip(self._votes, weights):
            for label, score in vote.scores.items():
                means[label] = means.get(label, 0.0) + score * weight / total
        return means


def _clear_count(votes: List[Vote]) -> int:
    return sum(vote.view.is_clear for vote in votes)
