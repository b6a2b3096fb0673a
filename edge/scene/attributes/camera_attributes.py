"""The attributes of one camera's objects, from all classifiers that look at them."""

import math
from collections import OrderedDict
from typing import AbstractSet, Dict, Mapping, Sequence, Tuple

from edge.core.attributes import Attribute, Attributes, attribute_fields
from edge.core.events import Event
from edge.core.frame import FrameResult
from edge.core.region import Region
from edge.scene.attributes.classifier_poll import ClassifierPoll
from edge.scene.classifier_rules import ClassifierRule
from edge.scene.track import Track

# An event may name a track that has ended, as when a rider has left a zone's stay to the vehicle.
_MOST_ENDED = 100


class CameraAttributes:
    """`classifier_changes` counts, by classifier, how often its votes were forgotten."""

    def __init__(self, rules: Mapping[str, ClassifierRule]) -> None:
        self.classifier_changes: Dict[str, int] = {}
        self._polls = {name: ClassifierPoll(name, rule) for name, rule in rules.items()}
        self._current: Mapping[int, Attributes] = {}  # by track number
        self._ended: OrderedDict[int, Dict[str, Attribute]] = OrderedDict()
        self._awaited: AbstractSet[Tuple[str, int]] = frozenset()

    @property
    def detection_wanted_at(self) -> float:
        """The stream time from which frames must be detected even if nothing moves."""
        return min((poll.detection_wanted_at for poll in self._polls.values()), default=math.inf)

    def of(self, track_number: int) -> Attributes:
        """Returns a track's attributes as of the last frame, also for a while after it has ended."""
        return self._current.get(track_number) or self._ended.get(track_number) or {}

    def note_awaited(self, awaited: AbstractSet[Tuple[str, int]]) -> None:
        """Notes what alerts wait for, each as a classifier and a track number. Those crops then go first."""
        self._awaited = awaited

    def change(self, rules: Mapping[str, ClassifierRule]) -> None:
        """Switches to other rules. The votes stay, since an edited classifier's old model answers on for a while."""
        for removed in self._polls.keys() - rules.keys():
            self.forget_votes(removed)
        self._polls = {name: self._polls.get(name) or ClassifierPoll(name, rule) for name, rule in rules.items()}
        for name, poll in self._polls.items():
            poll.change(rules[name])

    def forget_votes(self, classifier: str) -> None:
        if classifier in self._polls:
            self._polls[classifier] = ClassifierPoll(classifier, self._polls[classifier].rule)
            self.classifier_changes[classifier] = self.classifier_changes.get(classifier, 0) + 1
            for attributes in self._ended.values():
                attributes.pop(classifier, None)

    def update(self, result: FrameResult, tracks: Sequence[Track], region: Region, is_blind: bool) -> FrameResult:
        """Counts a tracked result's answers. Returns it with the attributes, and with the crops that are wanted."""
        if not self._polls:
            self._current = {}
            return result
        now = result.frame.stream_time
        live = set(tracks)
        for poll in self._polls.values():
            poll.take_answers(result.classified, live, now)
        self._gather_attributes(live)

        visible = [] if is_blind else [track for track in tracks if not track.misses]
        requests = []
        for name, poll in self._polls.items():
            poll.keep_only(live)
            if name in result.out_of_time:
                poll.ask_later(now)
            else:
                requests += poll.ask(visible, region, self._awaited, now)
        requests.sort(key=lambda request: request.rank)
        return result._replace(
            attributes=self._current,
            events=[self._with_attributes(event) for event in result.events],
            crops=[request.crop for request in requests],
        )

    def conclude(self, track: Track, tracks: Sequence[Track]) -> None:
        """Gives one of the scene's `tracks` the attributes that its votes so far allow, as if it had ended."""
        for poll in self._polls.values():
            poll.conclude(track)
        self._gather_attributes(set(tracks))

    def _gather_attributes(self, live: AbstractSet[Track]) -> None:
        by_track: Dict[Track, Dict[str, Attribute]] = {}
        for name, poll in self._polls.items():
            for track, attribute in poll.attributes():
                by_track.setdefault(track, {})[name] = attribute
        self._current = {track.number: attributes for track, attributes in by_track.items() if track in live}
        self._ended.update((track.number, attributes) for track, attributes in by_track.items() if track not in live)
        while len(self._ended) > _MOST_ENDED:
            self._ended.popitem(last=False)

    def _with_attributes(self, event: Event) -> Event:
        return event._replace(fields={**event.fields, **attribute_fields(self.of(event.fields["track"]))})
