"""The stages that a frame goes through after inference.

The daemon and `edge replay` both use this list, so what a user tries on a recording is what runs live.
"""

from typing import Callable, List, Mapping, Optional, Sequence

from edge.core.events import ALERT
from edge.core.frame import FrameResult
from edge.outputs.sink import RecordSink
from edge.scene.alerts.judge import AlertJudge
from edge.scene.alerts.memory import AlertMemory
from edge.scene.camera_scenes import CameraScenes
from edge.scene.rules import DetectionPlan

Stage = Callable[[FrameResult], FrameResult]  # returns the result, perhaps with more filled in
Observer = Callable[[FrameResult], None]  # must copy the picture if it keeps it, and must not block


class FrameStages:
    """Runs every stage on a result, and then shows the finished result to each observer.

    `is_alert_on` gives each alert's switch, and `alert_memory` is what the last run's alerts have left.
    """

    def __init__(
        self,
        scenes: CameraScenes,
        sink: RecordSink,
        observers: Sequence[Observer] = (),
        is_alert_on: Callable[[str], bool] = lambda name: True,
        alert_memory: Optional[AlertMemory] = None,
    ) -> None:
        self._scenes = scenes
        self._alerts = AlertJudge(scenes, is_alert_on, lambda: sink.clock_is_synced, alert_memory or AlertMemory())
        self._sink = sink
        self._observers = observers
        self._stages: List[Stage] = [
            self._track,
            scenes.add_attributes,
            self._add_alerts,
            self._write_frame_record,
            self._publish_events,
            self._remember_alerts,
        ]

    @property
    def alert_memory(self) -> AlertMemory:
        """What the next run's alerts must know. It tells only of published alerts, and any thread may read it."""
        return self._alerts.memory

    @property
    def undecided_alerts(self) -> Mapping[str, int]:
        """Counts, by classifier, the alerts that waited for it in vain. Any thread may look up a name."""
        return self._alerts.undecided

    def run(self, result: FrameResult) -> FrameResult:
        for stage in self._stages:
            result = stage(result)
        for observe in self._observers:
            observe(result)
        return result

    def end_waits(self, next_plan: Optional[DetectionPlan] = None) -> None:
        """Decides the alerts that still wait for attributes. Call it after the last frame, and before a new plan."""
        self._alerts.end_waits(next_plan, self._sink.publish)

    def _track(self, result: FrameResult) -> FrameResult:
        """Merges the looks, drops the boxes that the camera's rules exclude, and adds track numbers and events."""
        return self._scenes.track(result, self._sink.pictured_types)

    def _add_alerts(self, result: FrameResult) -> FrameResult:
        return self._alerts.judge(result, with_pictures=ALERT in self._sink.pictured_types)

    def _write_frame_record(self, result: FrameResult) -> FrameResult:
        self._sink.write_frame(result)
        return result

    def _publish_events(self, result: FrameResult) -> FrameResult:
        if result.events:
            self._sink.publish(result.events)
        return result

    def _remember_alerts(self, result: FrameResult) -> FrameResult:
        self._alerts.update_memory(result.frame)
        return result
