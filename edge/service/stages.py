"""The stages that a frame goes through after inference.

The daemon and `edge replay` both use this list, so what a user tries on a recording is what runs live.
"""

from typing import Callable, List, Sequence

from edge.core.events import OBJECT_EVENT_TYPES
from edge.core.frame import FrameResult
from edge.outputs.sink import RecordSink
from edge.scene.camera_scenes import CameraScenes

Stage = Callable[[FrameResult], FrameResult]  # returns the result, perhaps with more filled in
Observer = Callable[[FrameResult], None]  # must copy the picture if it keeps it, and must not block


class FrameStages:
    """Runs every stage on a result, and then shows the finished result to each observer."""

    def __init__(self, scenes: CameraScenes, sink: RecordSink, observers: Sequence[Observer] = ()) -> None:
        self._scenes = scenes
        self._sink = sink
        self._observers = observers
        self._stages: List[Stage] = [
            self._track,
            self._write_frame_record,
            self._publish_events,
        ]

    def run(self, result: FrameResult) -> FrameResult:
        for stage in self._stages:
            result = stage(result)
        for observe in self._observers:
            observe(result)
        return result

    def _track(self, result: FrameResult) -> FrameResult:
        """Merges the looks, drops the boxes that the camera's rules exclude, and adds track numbers and events."""
        with_pictures = not self._sink.pictured_types.isdisjoint(OBJECT_EVENT_TYPES)
        return self._scenes.track(result, with_pictures)

    def _write_frame_record(self, result: FrameResult) -> FrameResult:
        self._sink.write_frame(result)
        return result

    def _publish_events(self, result: FrameResult) -> FrameResult:
        if result.events:
            self._sink.publish(result.events)
        return result
