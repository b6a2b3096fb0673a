"""The four ways in which an alert becomes due: an arrival, a long stay, a number of objects, and a passage."""

import math
from typing import AbstractSet, Any, Callable, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from edge.config.options.alerts import LINE
from edge.core.attributes import Attributes, attribute_fields
from edge.core.events import LINE_CROSSED, ROUTE_COMPLETED, Event
from edge.scene.alert_rules import AlertRule, AttributeMatch
from edge.scene.alerts.episodes import Episode
from edge.scene.alerts.firing import Firing, FrameCopy
from edge.scene.alerts.followed_object import FollowedObject, Presence
from edge.scene.alerts.followed_objects import FollowedObjects
from edge.scene.alerts.places import Occupant
from edge.scene.alerts.stays import Outcome
from edge.scene.alerts.waiting import WaitingAlerts
from edge.scene.event_builder import box_and_score
from edge.scene.track import TIME_TOLERANCE

_SAME_PASSAGE_WITHIN = 30.0  # seconds after an object's last crossing, in which it is only lingering at the line
_PASSAGE_FIELDS = ("direction", "seconds", "speed_kmh", "track", "box", "score")  # that an alert takes from its event


class FrameFacts(NamedTuple):
    """What one frame has brought."""

    now: float  # its stream time
    watched: float  # by a clock that stands still in gaps
    events: Sequence[Event]
    objects: FollowedObjects
    occupants: Mapping[Optional[str], Sequence[Occupant]]  # by zone. None stands for the whole view
    labels: AbstractSet[str]  # all that the camera reports
    attributes_of: Callable[[int], Attributes]  # by track number
    waiting: WaitingAlerts
    frame_copy: FrameCopy


class _SortedOccupants(NamedTuple):
    """The occupants that have one of an alert's classes, and have reached its score."""

    qualified: List[Occupant]  # they have its attributes too
    unknown: List[Occupant]  # they may turn out to have them


_Passage = Tuple[Optional[FollowedObject], Firing]  # no object if its track stands for none any more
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

    def awaited(self, facts: FrameFacts) -> Iterator[Tuple[str, int]]:
        """Yields each classifier and track number whose attribute the alert may be waiting for."""
        for classifier in self._condition.attributes:
            if self._condition.is_lasting:
                tracks = [occupant.track for occupant in facts.occupants[self._condition.zone]]
            else:
                tracks = [followed.track for followed in facts.waiting.objects_of(self._name) if followed.track]
            for track in tracks:
                yield classifier, track.number

    def _sort_occupants(self, facts: FrameFacts) -> _SortedOccupants:
        """Sorts the occupants by their attributes. Those that have other ones only get that noted in their stays."""
        condition = self._condition
        occupants = _SortedOccupants([], [])
        for occupant in facts.occupants[condition.zone]:
            if occupant.stay.best_score < condition.min_score or not occupant.track.label_among(condition.labels):
                continue
            match = condition.match(facts.attributes_of(occupant.track.number))
            if match is AttributeMatch.WANTED:
                occupants.qualified.append(occupant)
            elif match is AttributeMatch.UNKNOWN:
                occupants.unknown.append(occupant)
            else:
                occupant.stay.mismatched_at[self._name] = facts.now
        return occupants

    def _count(self, occupants: Sequence[Occupant], facts: FrameFacts) -> int:
        """Returns how many objects these are. A rider and their vehicle are one."""
        among = {occupant.followed for occupant in occupants}
        return sum(facts.objects.vehicle_of(followed, self._condition.labels) not in among for followed in among)

    def _wait(self, followed: FollowedObject, firing: Firing, facts: FrameFacts) -> None:
        facts.waiting.add(self._name, followed, self._condition, firing.postponed(facts.frame_copy, facts.now))

    def _firing(self, occupant: Occupant, count: int, facts: FrameFacts, **fields: Any) -> Firing:
        track = occupant.track
        label = track.label_among(self._condition.labels)
        fields.update(count=max(1, count), label=label, track=track.number, **box_and_score(track))
        fields.update(attribute_fields(facts.attributes_of(track.number)))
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
        qualified, unknown = self._sort_occupants(facts)
        arrived = [occupant for occupant in qualified if self._has_arrived(occupant)]
        if arrived:
            count = self._count(_in_sight(qualified), facts)
            for occupant in _clearest_first(arrived):
                if self._note_arrival(occupant.followed, facts) and admit():
                    yield self._firing(occupant, count, facts)

        # What is still waiting by now has left the place, or is out of sight.
        for followed, firing in facts.waiting.release(self._name):
            if self._note_arrival(followed, facts) and admit():
                yield firing

        unclassified = [occupant for occupant in unknown if self._must_wait(occupant, facts)]
        if unclassified:
            self._begin_waits(unclassified, _in_sight(qualified), facts)

    def _begin_waits(self, unclassified: Sequence[Occupant], in_sight: Sequence[Occupant], facts: FrameFacts) -> None:
        """Keeps a firing for each, whose count is that of the qualified occupants `in_sight` and itself."""
        count = self._count(in_sight, facts)
        counted = {occupant.followed for occupant in in_sight}
        for occupant in unclassified:
            partner = facts.objects.partner_of(occupant.followed, self._condition.labels)
            count_with_it = count if partner in counted else count + 1
            self._wait(occupant.followed, self._firing(occupant, count_with_it, facts), facts)

    def _has_arrived(self, occupant: Occupant) -> bool:
        return occupant.stay.awaits_arrival(self._name) and (occupant.entry is not None or _is_clearly_seen(occupant))

    def _must_wait(self, occupant: Occupant, facts: FrameFacts) -> bool:
        """Tells whether an occupant with an unknown attribute has arrived without one, and does not wait already."""
        if self._name in occupant.stay.mismatched_at or facts.waiting.has(self._name, occupant.followed):
            return False
        return self._has_arrived(occupant)

    def _note_arrival(self, followed: FollowedObject, facts: FrameFacts) -> bool:
        """Marks the arrival as handled. Returns False if this alert has already dealt with its rider or vehicle."""
        partner = facts.objects.partner_of(followed, self._condition.labels)
        if partner is None:
            partner = facts.waiting.partner_of(self._name, followed)
        self._mark_as_handled(followed, facts)
        if partner is None:
            return True
        if facts.waiting.has(self._name, partner):  # their pairing may be forgotten by the time its attribute is known
            self._mark_as_handled(partner, facts)
            return True
        partners_stay = partner.stays.get(self._condition.zone)
        return partners_stay is None or partners_stay.awaits_arrival(self._name)

    def _mark_as_handled(self, followed: FollowedObject, facts: FrameFacts) -> None:
        facts.waiting.discard(self._name, followed)
        if self._condition.zone in followed.stays:
            followed.stays[self._condition.zone].outcomes[self._name] = Outcome.ARRIVAL_HANDLED


class StayTrigger(Trigger):
    """Fires when an object has been in the place for `stays`, and is seen to be there still."""

    def fire(self, facts: FrameFacts, admit: Admit) -> Iterator[Firing]:
        qualified = self._sort_occupants(facts).qualified
        waiting = [occupant for occupant in qualified if not self._has_alerted(occupant)]
        later = [self._due_at(occupant) for occupant in waiting if self._due_at(occupant) > facts.now]
        self.due_at = min(later, default=math.inf)

        due = [occupant for occupant in waiting if self._is_due(occupant, facts.now)]
        if not due:
            return
        count = self._count(_in_sight(qualified), facts)
        by_object = {occupant.followed: occupant for occupant in waiting}
        for occupant in _clearest_first(due):
            if not self._has_alerted(occupant) and admit():
                self._note_alert(occupant, by_object, facts)
                dwell = round(facts.now - occupant.stay.matching_since(self._name), 2)
                yield self._firing(occupant, count, facts, dwell=dwell)

    def _has_alerted(self, occupant: Occupant) -> bool:
        return occupant.stay.outcomes.get(self._name) is Outcome.ALERTED

    def _due_at(self, occupant: Occupant) -> float:
        assert self._condition.stays is not None
        return occupant.stay.matching_since(self._name) + self._condition.stays - TIME_TOLERANCE

    def _is_due(self, occupant: Occupant, now: float) -> bool:
        return self._due_at(occupant) <= now and _is_clearly_seen(occupant)

    def _note_alert(self, subject: Occupant, waiting: Mapping[FollowedObject, Occupant], facts: FrameFacts) -> None:
        """Lets the alert stand also for those who are there with its subject, and will be due within its cooldown.

        Otherwise a group would give one alert for each member, a cooldown apart.
        """
        covered = [subject]
        partner = facts.objects.partner_of(subject.followed, self._condition.labels)
        if partner and partner in waiting:
            covered.append(waiting[partner])
        if self._rule.cooldown > 0:
            cooldown_ends_at = facts.now + self._rule.cooldown
            covered += [occupant for occupant in waiting.values() if self._due_at(occupant) < cooldown_ends_at]
        for occupant in covered:
            occupant.stay.outcomes[self._name] = Outcome.ALERTED


class CountTrigger(Trigger):
    """Fires once in each episode. Only objects in sight begin one, but hidden ones keep it going."""

    def __init__(self, name: str, rule: AlertRule, episode: Optional[Episode]) -> None:
        super().__init__(name, rule)
        self.episode = episode

    def fire(self, facts: FrameFacts, admit: Admit) -> Iterator[Firing]:
        qualified, unknown = self._sort_occupants(facts)
        in_sight = _in_sight(qualified)
        count = self._count(in_sight, facts)
        at_least = self._condition.at_least
        assert at_least is not None
        self.due_at = math.inf

        if self.episode:
            # A member does not drop out while its attribute is only unknown, as after a restart.
            members = [occupant for occupant in unknown if self._is_in_episode(occupant) or occupant.stay.was_there]
            self.episode.note_count(self._count(qualified + members, facts), at_least, facts.watched)
            if self.episode.has_ended(facts.watched):
                self.episode = None
        if self.episode is None and count >= at_least:
            # If all of them were in an episode before, the model has only lost sight of them for a while.
            is_known = all(self._is_in_episode(occupant) for occupant in in_sight)
            self.episode = Episode(facts.now, has_fired=is_known)
        if self.episode is None:
            return

        if not self.episode.has_fired and count >= at_least:
            yield from self._fire_if_due(self.episode, in_sight, count, facts, admit)
        if self.episode.has_fired:
            for occupant in qualified:
                occupant.stay.outcomes[self._name] = Outcome.IN_EPISODE

    def _is_in_episode(self, occupant: Occupant) -> bool:
        return occupant.stay.outcomes.get(self._name) is Outcome.IN_EPISODE

    def _fire_if_due(
        self, episode: Episode, in_sight: Sequence[Occupant], count: int, facts: FrameFacts, admit: Admit
    ) -> Iterator[Firing]:
        now = facts.now
        due_at = episode.since + (self._condition.stays or 0.0) - TIME_TOLERANCE
        if now < due_at:
            self.due_at = due_at
            return
        visible = [occupant for occupant in in_sight if not occupant.track.misses]
        if visible and admit():
            episode.has_fired = True
            newest = max(visible, key=lambda occupant: occupant.stay.since)
            fields = {"dwell": round(now - episode.since, 2)} if self._condition.stays else {}
            yield self._firing(newest, count, facts, **fields)


class PassageTrigger(Trigger):
    """Fires when an object crosses the line, or completes the route."""

    def fire(self, facts: FrameFacts, admit: Admit) -> Iterator[Firing]:
        passages: List[_Passage] = list(facts.waiting.release(self._name))
        for event in filter(self._is_at_place, facts.events):
            passages += self._judge(event, facts)
        for followed, firing in passages:
            is_lingering = followed is not None and self._note_passage(followed, facts.now) < _SAME_PASSAGE_WITHIN
            if not is_lingering and admit():
                yield firing

    def _judge(self, event: Event, facts: FrameFacts) -> Iterator[_Passage]:
        """Yields the event's passage if it meets the condition. One that only lacks an attribute is left waiting."""
        counted = facts.objects.with_number(event.fields["track"])
        track = counted.track if counted else None
        label, subject = self._label_and_subject(event, counted, facts)
        best_score = max(event.fields["score"], round(track.best_score, 4) if track else 0.0)
        if label is None or best_score < self._condition.min_score:
            return

        attributes = facts.attributes_of(subject.track.number if subject and subject.track else event.fields["track"])
        fields = {name: event.fields[name] for name in _PASSAGE_FIELDS if name in event.fields}
        fields.update(attribute_fields(attributes), count=1, label=label)
        firing = Firing(fields, is_in_frame=track is not None and not track.misses, last_picture=event.picture)
        match = self._condition.match(attributes)
        if match is AttributeMatch.WANTED:
            yield subject, firing
        elif match is AttributeMatch.UNKNOWN and subject and not facts.waiting.has(self._name, subject):
            self._wait(subject, firing, facts)

    def _is_at_place(self, event: Event) -> bool:
        place = self._condition.place
        assert place is not None
        event_type = LINE_CROSSED if place.kind == LINE else ROUTE_COMPLETED
        if event.type != event_type or event.fields[place.kind] != place.name:
            return False
        return self._condition.direction in (None, event.fields.get("direction"))

    def _label_and_subject(
        self, event: Event, counted: Optional[FollowedObject], facts: FrameFacts
    ) -> Tuple[Optional[str], Optional[FollowedObject]]:
        """Returns the label under which a line for only the alert's classes would have counted the object, if any.

        With it comes the object that has this label, which may be the rider of the one that was counted.
        """
        labels = self._condition.labels
        if event.fields["label"] in labels:
            return str(event.fields["label"]), counted
        if counted is None:
            return None, None
        for member in (counted, facts.objects.partner_of(counted, facts.labels)):
            label = member.track.label_among(labels) if member and member.track else None
            if label:
                return label, member
        return None, None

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
