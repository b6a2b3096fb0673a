"""Keeps a scene and its looks for each camera, and tells it when a frame does not follow from the one before."""

import itertools
import math
from typing import AbstractSet, Callable, Dict, NamedTuple, Optional, Set

from edge.core.frame import Frame, FrameResult, Looks
from edge.scene.explaining.evidence import FrameEvidence, gather_evidence
from edge.scene.geometry import FrameSize
from edge.scene.looks.camera_looks import CameraLooks
from edge.scene.rules import DetectionPlan
from edge.scene.scene import Scene


class _StreamPosition(NamedTuple):
    """Where a camera's last frame lay in its stream, whether that frame was detected or skipped."""

    capture_pid: int
    lap: int
    stream_time: float


class _WatchedCamera:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.looks = CameraLooks(scene)
        self.position: Optional[_StreamPosition] = None  # until its first frame

    def advance_to(self, frame: Frame) -> None:
        self.position = _StreamPosition(frame.capture_pid, frame.lap, frame.stream_time)


class CameraScenes:
    """Call `change` before the first frame.

    `longest_gap` gives, for a camera's name, the seconds without a frame that are not yet an outage. A track
    goes on after an outage if its object is still in its place, unless `outages_end_tracks`.
    """

    def __init__(
        self, longest_gap: Callable[[str], float] = lambda camera: math.inf, outages_end_tracks: bool = False
    ) -> None:
        self._outages_end_tracks = outages_end_tracks
        self._longest_gap = longest_gap
        self._cameras: Dict[str, _WatchedCamera] = {}
        self._track_numbers = itertools.count(1)  # shared, so that a number stands for one object on all cameras

    def __getitem__(self, camera: str) -> Scene:
        return self._cameras[camera].scene

    def change(self, plan: DetectionPlan, new_model: bool = False) -> None:
        """Gives each scene its new rules, and drops the scenes of cameras that are gone."""
        self._plan = plan
        self._cameras = {name: camera for name, camera in self._cameras.items() if name in plan.cameras}
        for name, camera in self._cameras.items():
            scene = camera.scene
            old_rules = scene.rules
            scene.change(plan.cameras[name])
            if new_model or scene.rules != old_rules:
                same_objects = scene.rules.tracks_same_objects_as(old_rules) and scene.rules.labels == old_rules.labels
                camera.looks.note_change(same_objects and not new_model)
            if new_model:
                scene.note_new_model()

    def note_new_classifier(self, name: str) -> None:
        """Forgets the votes of a classifier whose model has been replaced by one that may answer otherwise."""
        for camera in self._cameras.values():
            camera.scene.attributes.forget_votes(name)

    def cameras_with_alerts(self) -> Set[str]:
        return {camera for camera, rules in self._plan.cameras.items() if rules.alerts}

    def needs_detection(self, frame: Frame) -> bool:
        """Asks the camera's motion gate whether this frame must go through the model."""
        camera = self._cameras.get(frame.camera)
        if camera is None or not camera.scene.rules.motion:
            return True
        if self._follows_outage(camera.position, frame) or camera.scene.needs_detection(frame):
            return True
        camera.advance_to(frame)
        return False

    def plan_looks(self, input_size: FrameSize, frame: Frame, allowed: Callable[[Frame], int]) -> Looks:
        """Returns where a model with this input is to look. `allowed` says how many close-ups there is time for."""
        if frame.camera not in self._cameras:
            rules = self._plan.cameras.get(frame.camera, self._plan.default_rules)
            self._cameras[frame.camera] = _WatchedCamera(Scene(frame.camera, rules, self._track_numbers))
        return self._cameras[frame.camera].looks.plan(frame, input_size, allowed)

    def track(self, result: FrameResult, pictured_types: AbstractSet[str] = frozenset()) -> FrameResult:
        """Merges the result's looks, which must have come from `plan_looks`, and returns what `Scene.see` does."""
        camera = self._cameras[result.frame.camera]
        scene = camera.scene
        self._note_any_gap(camera, result.frame)
        camera.advance_to(result.frame)
        was_blind = scene.blind
        tracked = scene.see(camera.looks.merge(result), pictured_types)
        if was_blind and not scene.blind:
            camera.looks.note_gap()
        camera.looks.learn(tracked, whole=result.detections)
        return tracked

    def add_attributes(self, result: FrameResult) -> FrameResult:
        """Returns a tracked result with its objects' attributes, and the crops that classifiers should look at."""
        scene = self[result.frame.camera]
        return scene.attributes.update(result, scene.tracks, scene.view.region, scene.blind)

    def evidence_of(self, result: FrameResult) -> FrameEvidence:
        """Returns what it takes to explain the camera's latest result, which must have a wide look."""
        return gather_evidence(result, self[result.frame.camera], self._plan)

    def _note_any_gap(self, camera: _WatchedCamera, frame: Frame) -> None:
        previous = camera.position
        if self._follows_outage(previous, frame):
            camera.scene.note_outage()
            if self._outages_end_tracks:
                camera.scene.end_all_tracks()
            camera.looks.note_gap()
        elif previous and frame.lap != previous.lap:
            camera.scene.note_jump()
            camera.looks.note_gap()

    def _follows_outage(self, previous: Optional[_StreamPosition], frame: Frame) -> bool:
        if previous is None or previous.capture_pid != frame.capture_pid:
            return True
        return frame.stream_time - previous.stream_time > self._longest_gap(frame.camera)
