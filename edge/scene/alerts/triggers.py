"""The four ways in which an alert becomes due: an arrival, a long stay, a number of objects, and a passage."""

import math
from typing import AbstractSet, Any, Callable, Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence

from edge.config.options.alerts import LINE
from edge.core.events import LINE_CROSSED, ROUTE_COMPLETED, Event, EventPicture
from edge.scene.alert_rules import AlertRule
from edge.scene.alerts.episodes import Episode
from edge.scene.alerts.followed_object import FollowedObject, Presence
from edge.scene.alerts.followed_objects import FollowedObjects
from edge.scene.alerts.places import Occupant
from edge.scene.alerts.stays import Outcome
from edge.scene.event_builder import box_and_score

_SAME_PASSAGE_WITHIN = 30.0  # seconds after an object's last crossing, in which it is only lingering at the line
_PASSAGE_FIELDS = ("direction", "seconds", "speed_kmh", "track", "box", "score")  # that an alert takes from its event
_TIME_TOLERANCE = 0.001  # seconds, for rounding errors in the times of frames


class FrameFacts(NamedTuple):
    """What one frame has brought."""

    now: float  # its stream time
    watched: float  # by a clock that stands still in gaps
    events: Sequence[Event]
    objects: FollowedObjects
    occupants: Mapping[Optional[str], Sequence[Occupant]]  # by zone. None stands for the whole view
    labels: AbstractSet[str]  # all that the camera reports


class Firing(NamedTuple):
    """An alert that still lacks its name, camera, place and frame."""

    fields: Dict[str, Any]
    is_in_frame: bool  # whether the object can be seen in the frame that decided it
    last_picture: Optional[EventPicture]  # if not, the last one that showed it, if that was kept


Admit = Callable[[], bool]  # says whether the alert may fire now, and if so begins its cooldown


class Trigger:
    """Follows one alert on one camera."""

    def __init__(self, name: str, rule: AlertRule) -> None:
        self.due_at = math.inf  # when the alert will be due if nothing moves
        self._name = name
        self._rule = rule
        self._condition = rule.condition

    def fire(self, facts: FrameFacts, admit: Admit) -> Iterator[Firing]:
        """Takes in a frame, and yields the alerts that are due and admitted. It must be run to its end."""
        raise NotImplementedError

    def _qualified(self, facts: FrameFacts) -> List[Occupant]:
        """Returns the occupants that have one of the alert's classes, and have reached its score."""
        condition = self._condition
        return [
            occupant
            for occupant in facts.occupants[condition.zone]
            if occupant.stay.best_score >= condition.min_score and occupant.track.label_among(condition.labels)
        ]

    def _count(self, occupants: Sequence[Occupant], facts: FrameFacts) -> int:
        """Returns how many objects these are. A rider and their vehicle are one."""
        among = {occupant.followed for occupant in occupants}
        return sum(facts.objects.vehicle_of(followed, self._condition.labels) not in among for followed in among)

    def _partner_is_done(self, occupant: Occupant, facts: FrameFacts) -> bool:
        """Tells whether this alert has already dealt with the occupant's rider or vehicle."""
        partner = facts.objects.partner_of(occupant.followed, self._condition.labels)
        stay = partner.stays.get(self._condition.zone) if partner else None
        if stay is None:
            return False
        return self._name in stay.outcomes or (stay.was_there and not self._condition.is_lasting)

    def _firing(self, occupant: Occupant, count: int, **fields: Any) -> Firing:
        track = occupant.track
        label = track.label_among(self._condition.labels)
        fields.update(count=max(1, count), label=label, track=track.number, **box_and_score(track))
        return Firing(fields, not track.misses, occupant.entry.picture if occupant.entry else None)


def _in_sight(occupants: Sequence[Occupant]) -> List[Occupant]:
    return [occupant for occupant in occupants if occupant.followed.presence is Presence.IN_SIGHT]


def _is_clearly_seen(occupant: Occupant) -> bool:
    """Tells whether this frame shows it. Weak boxes alone may keep a track alive after its object has gone."""
    return not occupant.track.misses and occupant.track.is_trusted


def _clearest_first(occupants: Sequence[Occupant]) -> List[Occupant]:
    return sorted(occupants, key=lambda occupant: occupant.track.detection.score, reverse=True)


class ArrivalTrigger(Trigger):
    """Fires when an object comes into the place. One that comes while the alert is held back gives none later."""

    def fire(self, facts: FrameFacts, admit: Admit) -> Iterator[Firing]:
        qualified = self._qualified(facts)
        for occupant in _clearest_first([occupant for occupant in qualified if self._has_arrived(occupant)]):
            occupant.stay.outcomes[self._name] = Outcome.ARRIVAL_HANDLED
            if not self._partner_is_done(occupant, facts) and admit():
                yield self._firing(occupant, self._count(_in_sight(qualified), facts))

    def _has_arrived(self, occupant: Occupant) -> bool:
        if occupant.stay.was_there or self._name in occupant.stay.outcomes:
            return False
        return occupant.entry is not None or _is_clearly_seen(occupant)


class StayTrigger(Trigger):
    """Fires when an object has been in the place for `stays`, and is seen to be there still."""

    def fire(self, facts: FrameFacts, admit: Admit) -> Iterator[Firing]:
        qualified = self._qualified(facts)
        waiting = [occupant for occupant in qualified if not self._has_alerted(occupant)]
        later = [self._due_at(occupant) for occupant in waiting if self._due_at(occupant) > facts.now]
        self.due_at = min(later, default=math.inf)

        for occupant in _clearest_first([occupant for occupant in waiting if self._is_due(occupant, facts.now)]):
            if not self._has_alerted(occupant) and admit():
                self._note_alert(occupant, waiting, facts)
                dwell = round(facts.now - occupant.stay.since, 2)
                yield self._firing(occupant, self._count(_in_sight(qualified), facts), dwell=dwell)

    def _has_alerted(self, occupant: Occupant) -> bool:
        return occupant.stay.outcomes.get(self._name) is Outcome.ALERTED

    def _due_at(self, occupant: Occupant) -> float:
        assert self._condition.stays is not None
        return occupant.stay.since + self._condition.stays - _TIME_TOLERANCE

    def _is_due(self, occupant: Occupant, now: float) -> bool:
        return self._due_at(occupant) <= now and _is_clearly_seen(occupant)

    def _note_alert(self, subject: Occupant, waiting: Sequence[Occupant], facts: FrameFacts) -> None:
        """Lets the alert stand also for those who are there with its subject, and will be due within its cooldown.

        Otherwise a group would give one alert for each member, a cooldown apart.
        """
        partner = facts.objects.partner_of(subject.followed, self._condition.labels)
        cooldown = self._rule.cooldown
        for occupant in waiting:
            is_due_in_cooldown = cooldown > 0 and self._due_at(occupant) < facts.now + cooldown
            if is_due_in_cooldown or occupant.followed in (subject.followed, partner):
                occupant.stay.outcomes[self._name] = Outcome.ALERTED


class CountTrigger(Trigger):
    """Fires once in each episode. Only objects in sight begin one, but hidden ones keep it going."""

    def __init__(self, name: str, rule: AlertRule, episode: Optional[Episode]) -> None:
        super().__init__(name, rule)
        self.episode = episode

    def fire(self, facts: FrameFacts, admit: Admit) -> Iterator[Firing]:
        qualified = self._qualified(facts)
        in_sight = _in_sight(qualified)
        count = self._count(in_sight, facts)
        at_least = self._condition.at_least
        assert at_least is not None
        self.due_at = math.inf

        if self.episode:
            self.episode.note_count(self._count(qualified, facts), at_least, facts.watched)
            if self.episode.has_ended(facts.watched):
                self.episode = None
        if self.episode is None and count >= at_least:
            # If all of them were in an episode before, the model has only lost sight of them for a while.
            is_known = all(self._is_in_episode(occupant) for occupant in in_sight)
            self.episode = Episode(facts.now, has_fired=is_known)
        if self.episode is None:
            return

        if not self.episode.has_fired and count >= at_least:
            yield from self._fire_if_due(self.episode, in_sight, count, facts.now, admit)
        if self.episode.has_fired:
            for occupant in qualified:
                occupant.stay.outcomes[self._name] = Outcome.IN_EPISODE

    def _is_in_episode(self, occupant: Occupant) -> bool:
        return occupant.stay.outcomes.get(self._name) is Outcome.IN_EPISODE

    def _fire_if_due(
        self, episode: Episode, in_sight: Sequence[Occupant], count: int, now: float, admit: Admit
    ) -> Iterator[Firing]:
        due_at = episode.since + (self._condition.stays or 0.0) - _TIME_TOLERANCE
        if now < due_at:
            self.due_at = due_at
            return
        visible = [occupant for occupant in in_sight if not occupant.track.misses]
        if visible and admit():
            episode.has_fired = True
            newest = max(visible, key=lambda occupant: occupant.stay.since)
            fields = {"dwell": round(now - episode.since, 2)} if self._condition.stays else {}
            yield self._firing(newest, count, **fields)


class PassageTrigger(Trigger):
    """Fires when an object crosses the line, or completes the route."""

    def fire(self, facts: FrameFacts, admit: Admit) -> Iterator[Firing]:
        for event in filter(self._is_at_place, facts.events):
            followed = facts.objects.with_number(event.fields["track"])
            track = followed.track if followed else None
            label = self._label_of(event, followed, facts)
            best_score = max(event.fields["score"], round(track.best_score, 4) if track else 0.0)
            if label is None or best_score < self._condition.min_score:
                continue
            if followed and self._note_passage(followed, facts.now) < _SAME_PASSAGE_WITHIN:
                continue
            if admit():
                fields = {name: event.fields[name] for name in _PASSAGE_FIELDS if name in event.fields}
                is_in_frame = track is not None and not track.misses
                yield Firing({**fields, "count": 1, "label": label}, is_in_frame, event.picture)

    def _is_at_place(self, event: Event) -> bool:
        place = self._condition.place
        assert place is not None
        event_type = LINE_CROSSED if place.kind == LINE else ROUTE_COMPLETED
        if event.type != event_type or event.fields[place.kind] != place.name:
            return False
        return self._condition.direction in (None, event.fields.get("direction"))

    def _label_of(self, event: Event, followed: Optional[FollowedObject], facts: FrameFacts) -> Optional[str]:
        """Returns the label under which a line for only the alert's classes would have counted the object, if any."""
        labels = self._condition.labels
        if event.fields["label"] in labels:
            return str(event.fields["label"])
        if followed is None:
            return None
        for member in (followed, facts.objects.partner_of(followed, facts.labels)):
            label = member.track.label_among(labels) if member and member.track else None
            if label:
                return label
        return None

    def _note_passage(self, followed: FollowedObject, now: float) -> float:
        """Returns the seconds since the object's passage before this one."""
        before = followed.passed_at.get(self._name, -math.inf)
        followed.passed_at[self._name] = now
        return now - before


def make_trigger(name: str, rule: AlertRule, episode: Optional[Episode]) -> Trigger:
    """Returns the trigger that suits the rule. `episode` is one of this alert's that is under way."""
    condition = rule.condition
    if condition.is_passage:
        return PassageTrigger(name, rule)
    if condition.at_least is not None:
        return CountTrigger(name, rule, episode)
    if condition.stays is not None:
        return StayTrigger(name, rule)
    return ArrivalTrigger(name, rule)
