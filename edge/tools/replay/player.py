"""Does for a recording what the scheduler and the detection loop do for cameras."""

from typing import Mapping, Optional

from edge.core.errors import EdgeError
from edge.core.frame import Frame, FrameResult
from edge.core.limits import CLOSE_UPS
from edge.inference.backend import Backend, UploadedFrame
from edge.inference.scheduling.crop_runner import CropRunner
from edge.inference.scheduling.look_queue import LookQueue
from edge.inference.scheduling.rate_cap import RateCap
from edge.outputs.sink import RecordSink
from edge.scene.camera_scenes import CameraScenes
from edge.scene.rules import DetectionPlan
from edge.service.stages import FrameStages

_ROUNDING_ERROR = 1e-6  # seconds


class RecordingPlayer:
    """Takes one camera's frames through the model and the stages, on the frames' own clock.

    One frame is in flight at a time, only `max_fps` limits close-ups, and every crop that is asked for is classified.
    So no result depends on the machine.
    """

    def __init__(
        self, backend: Backend, plan: DetectionPlan, max_fps: Optional[float], sink: RecordSink, crop_runner: CropRunner
    ) -> None:
        self.frames = 0
        self.last_frame_had_turn = False  # whether `max_fps` let it through. The motion gate may still have skipped it
        self.detected = 0
        self._close_ups = 0
        self._input_size = backend.layout.input.width, backend.layout.input.height
        self._rate_cap = RateCap(max_fps) if max_fps else None
        self._crop_runner = crop_runner
        self._queue = LookQueue(backend, plan.labels)
        # It has the camera's scene from the first frame on. Outages end tracks, as days may lie between two files.
        self.scenes = CameraScenes(outages_end_tracks=True)
        self._stages = FrameStages(self.scenes, sink)
        backend.select(plan.selection)
        self.scenes.change(plan)

    @property
    def looks_per_frame(self) -> float:
        """The mean over the frames that were detected."""
        return 1 + self._close_ups / max(1, self.detected)

    @property
    def crops_per_frame(self) -> Optional[float]:
        """The mean over the frames that were detected, or None without classifiers."""
        classifiers = self._crop_runner.classifiers.values()
        if not classifiers:
            return None
        return sum(classifier.crops for classifier in classifiers) / max(1, self.detected)

    @property
    def undecided_alerts(self) -> Mapping[str, int]:
        return self._stages.undecided_alerts

    def play(self, frame: Frame) -> Optional[FrameResult]:
        """Returns the frame's finished result, or None if `max_fps` or the motion gate passes it over."""
        self.frames += 1
        self.last_frame_had_turn = self._takes_turn(frame)
        if not (self.last_frame_had_turn and self.scenes.needs_detection(frame)):
            return None
        looks = self.scenes.plan_looks(self._input_size, frame, self._close_ups_allowed)
        if self._rate_cap:
            self._rate_cap.spend(len(looks.close_ups))
        self.detected += 1
        self._close_ups += len(looks.close_ups)
        result, uploaded = self._queue.detect(frame, looks, keep_upload=bool(self._crop_runner.classifiers))
        result = self._stages.run(self._crop_runner.with_answers(result))
        if uploaded:
            self._run_crops(result, uploaded)
        return result

    def finish(self) -> None:
        """Decides the alerts that still wait for attributes. Call it after the last frame."""
        self._stages.end_waits()

    def _run_crops(self, result: FrameResult, uploaded: UploadedFrame) -> None:
        """Raises EdgeError if a classifier fails, since the records would then lack attributes and alerts."""
        try:
            for crop in result.crops:
                if not self._crop_runner.run(result, uploaded, crop):
                    failure = self._crop_runner.classifiers[crop.classifier].failure
                    raise EdgeError(f"classifiers.{crop.classifier}: {failure}")
        finally:
            uploaded.release()

    def _takes_turn(self, frame: Frame) -> bool:
        if self._rate_cap is None:
            return True
        if frame.stream_time + _ROUNDING_ERROR < self._rate_cap.due_at:
            return False
        self._rate_cap.note_turn(frame.stream_time)
        return True

    def _close_ups_allowed(self, frame: Frame) -> int:
        return self._rate_cap.close_ups_allowed() if self._rate_cap else CLOSE_UPS
