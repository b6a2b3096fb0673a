"""Adds the alerts of all cameras to their frames' results."""

import collections
import math
from typing import AbstractSet, Callable, Counter, Dict, Optional, Sequence

from edge.core.events import ALERT, Event, EventPicture
from edge.core.frame import Frame, FrameResult
from edge.scene.alert_rules import AlertRule
from edge.scene.alerts.camera_alerts import CameraAlerts
from edge.scene.alerts.firing import Firing, FrameCopy
from edge.scene.alerts.gate import AlertGate
from edge.scene.alerts.memory import AlertMemory
from edge.scene.camera_scenes import CameraScenes
from edge.scene.rules import DetectionPlan

_MEMORY_INTERVAL = 0.5  # seconds between updates of `memory` while no alert fires


class AlertJudge:
    """`is_on` gives an alert's switch, and `clock_is_synced` whether a frame's `time` is right.

    `memory` is that of the last run at first. `undecided` counts, by classifier, the alerts that waited for it until
    their objects had gone. Any thread may read both.
    """

    def __init__(
        self,
        scenes: CameraScenes,
        is_on: Callable[[str], bool],
        clock_is_synced: Callable[[], bool],
        memory: AlertMemory,
    ) -> None:
        self.memory = memory
        self.undecided: Counter[str] = collections.Counter()
        self._scenes = scenes
        self._gate = AlertGate(is_on, clock_is_synced, memory.cooldowns)
        self._cameras: Dict[str, CameraAlerts] = {}
        self._earlier = dict(memory.cameras)  # of the cameras that have not had a frame yet
        self._waiting_at: Dict[str, Frame] = {}  # the last frame of each camera on which alerts wait
        self._memory_due_at = -math.inf

    def judge(self, result: FrameResult, with_pictures: bool) -> FrameResult:
        """Returns a tracked result with its alerts after its other events. `with_pictures` gives each a picture."""
        frame = result.frame
        scene = self._scenes[frame.camera]
        self._waiting_at.pop(frame.camera, None)
        if not scene.rules.alerts:
            self._cameras.pop(frame.camera, None)
            return result
        frame_copy = FrameCopy(frame.picture, is_wanted=with_pictures)
        camera_alerts = self._alerts_of(frame.camera)
        firings = camera_alerts.update(result, frame_copy)
        if camera_alerts.has_waits:
            self._waiting_at[frame.camera] = frame
        if not firings:
            return result
        alerts = [
            _alert_event(name, scene.rules.alerts[name], firing, frame, firing.picture(frame_copy))
            for name, firing in firings
        ]
        return result._replace(events=[*result.events, *alerts])

    def end_waits(self, next_plan: Optional[DetectionPlan], publish: Callable[[Sequence[Event]], None]) -> None:
        """Decides and publishes the alerts that wait for attributes, unless they can wait on under `next_plan`."""
        for camera, frame in list(self._waiting_at.items()):
            camera_alerts = self._cameras[camera]
            next_rules = next_plan.cameras.get(camera) if next_plan else None
            no_copy = FrameCopy(frame.picture, is_wanted=False)  # its pixels have been released
            rules = camera_alerts.applied_alerts
            firings = camera_alerts.end_waits(next_rules.alerts if next_rules else {}, frame, no_copy)
            if not camera_alerts.has_waits:
                del self._waiting_at[camera]
            alerts = [_alert_event(name, rules[name], firing, frame, firing.last_picture) for name, firing in firings]
            if alerts:
                publish(alerts)
                self.update_memory(frame)

    def update_memory(self, frame: Frame) -> None:
        """Brings `memory` up to date, now and then. Call it only once the frame's alerts have been published."""
        has_news = self._gate.alerts_to_remember != self.memory.alerts_to_remember
        if not self._cameras or not (has_news or frame.arrived_at >= self._memory_due_at):
            return
        self._memory_due_at = frame.arrived_at + _MEMORY_INTERVAL
        self._forget_other_cameras(self._scenes.cameras_with_alerts())
        cameras = dict(self._earlier)
        for camera, alerts in self._cameras.items():
            memory = alerts.memory()
            if memory:
                cameras[camera] = memory
        self.memory = AlertMemory(self._gate.running_cooldowns(frame), cameras, self._gate.alerts_to_remember)

    def _alerts_of(self, camera: str) -> CameraAlerts:
        scene = self._scenes[camera]
        alerts = self._cameras.get(camera)
        if alerts is None or alerts.scene is not scene:  # a camera that is removed and added again has a new scene
            earlier = alerts.memory() if alerts else self._earlier.pop(camera, None)
            alerts = CameraAlerts(scene, self._gate, earlier, self.undecided)
            self._cameras[camera] = alerts
        return alerts

    def _forget_other_cameras(self, cameras: AbstractSet[str]) -> None:
        self._cameras = {camera: alerts for camera, alerts in self._cameras.items() if camera in cameras}
        self._waiting_at = {camera: frame for camera, frame in self._waiting_at.items() if camera in cameras}
        self._earlier = {camera: memory for camera, memory in self._earlier.items() if camera in cameras}


def _alert_event(name: str, rule: AlertRule, firing: Firing, frame: Frame, picture: Optional[EventPicture]) -> Event:
    place = rule.condition.place
    place_field = {place.kind: str(place.name)} if place else {}
    fields = {"camera": frame.camera, "alert": name, **place_field, **firing.fields, "frame": frame.number}
    return Event(ALERT, frame.time, fields, picture, frame.stream_time, firing.waited_since)
