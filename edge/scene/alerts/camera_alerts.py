"""One camera's alerts, through starts, edits and gaps."""

from functools import partial
from typing import Counter, Dict, List, Mapping, NamedTuple, Optional, Sequence, Set, Tuple

from edge.core.events import Event
from edge.core.frame import Frame, FrameResult
from edge.scene.alert_rules import AlertRule
from edge.scene.alerts.baseline import Baseline
from edge.scene.alerts.episodes import Episode
from edge.scene.alerts.firing import Firing, FrameCopy
from edge.scene.alerts.followed_object import FollowedObject, Presence
from edge.scene.alerts.followed_objects import FollowedObjects
from edge.scene.alerts.gate import AlertGate
from edge.scene.alerts.memory import CameraMemory, Moment, RememberedObject
from edge.scene.alerts.places import Occupant, update_stays
from edge.scene.alerts.stays import ObjectStay
from edge.scene.alerts.triggers import CountTrigger, FrameFacts, Trigger, make_trigger
from edge.scene.alerts.waiting import WaitingAlerts
from edge.scene.geometry import FrameSize
from edge.scene.rules import SceneRules
from edge.scene.scene import Scene

# After a gap of so many seconds, a person in the same place is somebody else, and a queue is another queue. People
# stop at the same spots, such as a doormat or a light switch, so the tracker cannot tell.
_LONG_GAP = 600.0


class _WatchedFrame(NamedTuple):
    """The last frame that was not blind."""

    stream_time: float
    arrived_at: float
    size: FrameSize
    gaps: int  # that the scene had had until then


class CameraAlerts:
    """`earlier` is what was remembered of this camera before, as by the last run.

    `undecided` is as for `WaitingAlerts`.
    """

    def __init__(self, scene: Scene, gate: AlertGate, earlier: Optional[CameraMemory], undecided: Counter[str]) -> None:
        self.scene = scene
        self._gate = gate
        self._earlier = earlier  # until the first frame that is not blind
        self._objects = FollowedObjects()
        self._baseline = Baseline()
        self._waiting = WaitingAlerts(scene.attributes, undecided)
        self._triggers: Dict[str, Trigger] = {}
        self._watched_seconds = 0.0
        self._last_watched: Optional[_WatchedFrame] = None

        self._noted_rules: Optional[SceneRules] = None  # as of the last frame
        self.applied_alerts: Mapping[str, AlertRule] = {}  # as of the last frame that was not blind
        self._zones: Set[Optional[str]] = set()  # in which those need stays. None stands for the whole view
        self._model_changes = scene.model_changes
        self._classifier_changes = dict(scene.attributes.classifier_changes)
        self._capture_pid = 0
        self._awaits_reopening = False  # of the camera, after an edit of its framing

    @property
    def has_waits(self) -> bool:
        return bool(self._waiting)

    def update(self, result: FrameResult, frame_copy: FrameCopy) -> List[Tuple[str, Firing]]:
        """Takes in a frame that the scene has just tracked. Returns the alerts that fire, each with its name."""
        frame = result.frame
        scene = self.scene
        now = frame.stream_time
        self._note_start_or_edit(frame)
        if scene.blind:
            return []

        redefined = self._apply_rules(frame.camera)
        seconds = self._advance_to(frame)
        self._baseline.note_tracks(scene.tracks, now)
        self._objects.update(scene.tracks, scene.rules.kinds, scene.view.region, seconds, self._baseline.started_until)
        occupants = {
            zone: update_stays(zone, scene, self._objects, self._baseline, result.events, now) for zone in self._zones
        }
        for name in redefined:
            self._pass_over(name, occupants)
        self._note_changed_classifiers()
        self._waiting.follow(self._objects)

        facts = self._facts(now, result.events, occupants, frame_copy)
        firings = []
        for name in self._triggers:
            firings += self._fire(name, frame, facts)
        scene.ask_for_detection(min(trigger.due_at for trigger in self._triggers.values()))
        scene.attributes.note_awaited({pair for trigger in self._triggers.values() for pair in trigger.awaited(facts)})
        return firings

    def end_waits(
        self, next_rules: Mapping[str, AlertRule], frame: Frame, frame_copy: FrameCopy
    ) -> List[Tuple[str, Firing]]:
        """Decides the waiting alerts whose condition `next_rules` does not keep, by the votes that their objects have.

        Returns those that fire. `frame` is the camera's last.
        """
        facts = self._facts(frame.stream_time, (), dict.fromkeys(self._zones, ()), frame_copy)
        firings = []
        for name, rule in self.applied_alerts.items():
            waiting = list(self._waiting.objects_of(name))
            goes_on = name in next_rules and next_rules[name].condition == rule.condition
            if goes_on or not waiting:
                continue
            for followed in waiting:
                if followed.track:
                    self.scene.attributes.conclude(followed.track, self.scene.tracks)
            firings += self._fire(name, frame, facts)
            self._waiting.forget_alert(name)
        return firings

    def _facts(
        self,
        now: float,
        events: Sequence[Event],
        occupants: Mapping[Optional[str], Sequence[Occupant]],
        frame_copy: FrameCopy,
    ) -> FrameFacts:
        return FrameFacts(
            now=now,
            watched=self._watched_seconds,
            events=events,
            objects=self._objects,
            occupants=occupants,
            labels=self.scene.rules.limits.keys(),
            attributes_of=self.scene.attributes.of,
            waiting=self._waiting,
            frame_copy=frame_copy,
        )

    def _fire(self, name: str, frame: Frame, facts: FrameFacts) -> List[Tuple[str, Firing]]:
        admit = partial(self._gate.admit, name, self.applied_alerts[name], frame)
        return [(name, firing) for firing in self._triggers[name].fire(facts, admit)]

    def memory(self) -> Optional[CameraMemory]:
        """Returns what a later run needs to know, or None if there is nothing."""
        last = self._last_watched
        if last is None:
            return self._earlier
        episodes = tuple(name for name, episode in self._episodes().items() if episode.has_fired)
        present = [followed for followed in self._objects.all if followed.presence is not Presence.GONE]
        objects = [followed.remembered(last.size, last.stream_time) for followed in present if followed.stays]
        kept = tuple(filter(_is_worth_remembering, objects))
        return CameraMemory(Moment(last.arrived_at), episodes, kept) if episodes or kept else None

    # Starts and edits.

    def _note_start_or_edit(self, frame: Frame) -> None:
        rules = self.scene.rules
        old_rules = self._noted_rules
        if old_rules and rules is not old_rules:
            self._baseline.note_edit(frame.stream_time)
            if rules.framing != old_rules.framing:
                self._awaits_reopening = True
        is_reframed = self._awaits_reopening and frame.capture_pid != self._capture_pid
        if is_reframed:
            self._awaits_reopening = False
        if old_rules is None or is_reframed or self.scene.model_changes != self._model_changes:
            self._baseline.note_start(frame.stream_time)
        self._noted_rules = rules
        self._model_changes = self.scene.model_changes
        self._capture_pid = frame.capture_pid

    def _apply_rules(self, camera: str) -> List[str]:
        """Switches to the scene's alerts, if those have changed. Returns the ones that are new or ask something new."""
        old = self.applied_alerts
        new = self.scene.rules.alerts
        if new is old:
            return []
        self.applied_alerts = new
        self._gate.note_rules(camera, new)
        self._zones = {rule.condition.zone for rule in new.values() if not rule.condition.is_passage}
        for followed in self._objects.all:
            followed.keep_only(self._zones, new)

        episodes = {
            name: episode
            for name, episode in self._episodes().items()
            if name in new and new[name].condition.place == old[name].condition.place
        }
        self._triggers = {name: make_trigger(name, rule, episodes.get(name)) for name, rule in new.items()}
        redefined = [name for name, rule in new.items() if name not in old or rule.condition != old[name].condition]
        for name in (*redefined, *(old.keys() - new.keys())):
            self._waiting.forget_alert(name)
        return redefined

    def _pass_over(self, name: str, occupants: Mapping[Optional[str], Sequence[Occupant]]) -> None:
        """Keeps a new or edited alert from taking the objects that are there already for arrivals."""
        condition = self.applied_alerts[name].condition
        if not condition.is_arrival:
            return
        arriving = {occupant.stay for occupant in occupants[condition.zone] if occupant.entry}
        for stay in self._stays_in(condition.zone):
            if stay not in arriving:
                stay.pass_over(name)

    def _note_changed_classifiers(self) -> None:
        """Keeps another classifier's other opinion of an object from passing for a change in that object."""
        changes = self.scene.attributes.classifier_changes
        if changes == self._classifier_changes:
            return
        changed = {name for name, count in changes.items() if count != self._classifier_changes.get(name)}
        self._classifier_changes = dict(changes)
        for name, rule in self.applied_alerts.items():
            if rule.condition.is_arrival and not changed.isdisjoint(rule.condition.attributes):
                for stay in self._stays_in(rule.condition.zone):
                    if name in stay.mismatched_at:
                        stay.pass_over(name)

    def _stays_in(self, zone: Optional[str]) -> List[ObjectStay]:
        return [followed.stays[zone] for followed in self._objects.all if zone in followed.stays]

    def _episodes(self) -> Dict[str, Episode]:
        counting = {name: trigger for name, trigger in self._triggers.items() if isinstance(trigger, CountTrigger)}
        return {name: trigger.episode for name, trigger in counting.items() if trigger.episode}

    def _set_episodes(self, episodes: Mapping[str, Episode]) -> None:
        for name, rule in self.applied_alerts.items():
            self._triggers[name] = make_trigger(name, rule, episodes.get(name))

    # Gaps.

    def _advance_to(self, frame: Frame) -> float:
        """Accounts for what lay between the last watched frame and this one. Returns the seconds that were watched."""
        last = self._last_watched
        size = self.scene.view.size
        self._last_watched = _WatchedFrame(frame.stream_time, frame.arrived_at, size, self.scene.gaps)
        if last and last.gaps == self.scene.gaps:
            self._watched_seconds += frame.stream_time - last.stream_time
            return frame.stream_time - last.stream_time

        self._baseline.note_gap(frame.stream_time)
        if last:
            for followed in self._objects.all:
                followed.note_gap(scale_x=size[0] / last.size[0], scale_y=size[1] / last.size[1])
            self._forget_after_gap(frame.stream_time - last.stream_time)
        elif self._earlier:
            self._restore(self._earlier, frame)
            self._earlier = None
        return 0.0

    def _restore(self, earlier: CameraMemory, frame: Frame) -> None:
        gap = self._gate.age_of(earlier.last_watched, frame)
        last_watched = frame.stream_time - gap
        for remembered in earlier.objects:
            followed = FollowedObject.restored(remembered, self.scene.view.size, last_watched)
            followed.keep_only(self._zones, self.applied_alerts)
            self._objects.restore(followed)
        self._set_episodes({name: Episode(last_watched, has_fired=True) for name in earlier.episodes})
        self._forget_after_gap(gap)

    def _forget_after_gap(self, seconds: float) -> None:
        if seconds < _LONG_GAP:
            return
        people = self.scene.rules.kinds.people
        self._objects.forget(followed for followed in self._objects.all if not followed.outlasts_long_gap(people))
        self._set_episodes({})


def _is_worth_remembering(remembered: RememberedObject) -> bool:
    return remembered.rested is not None or any(stay.alerted for stay in remembered.stays)
