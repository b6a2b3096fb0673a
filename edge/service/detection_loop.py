"""The thread that takes each frame through the model, and then through the stages. It does no file or network I/O."""

import threading
import time
from collections import deque
from functools import partial
from typing import Callable, Deque, Mapping, NamedTuple, Optional, Tuple

from edge.capture.cameras import Cameras
from edge.core.frame import Frame, FrameResult, Looks
from edge.health.statistics import RunStatistics
from edge.inference.backend import Backend
from edge.inference.classifiers import LoadedClassifier
from edge.inference.scheduling.crop_runner import CropRunner, RunningClassifier
from edge.inference.scheduling.scheduler import Scheduler
from edge.inference.scheduling.turns import CameraTurns
from edge.scene.camera_scenes import CameraScenes
from edge.scene.geometry import FrameSize
from edge.scene.rules import DetectionPlan
from edge.service.camera_watch import CameraWatch
from edge.service.stages import FrameStages

_IDLE_WAIT = 1.0  # seconds between turns of the loop while there is no model


class ModelSetup(NamedTuple):
    """A model that is ready for frames, and what the configuration asks of it."""

    backend: Backend
    labels: Tuple[str, ...]
    plan: DetectionPlan


class DetectionLoop:
    """Detects with the latest setup that `change` has given it. It closes each backend once that is replaced.

    The classifiers from `change_classifiers` stay through any change of the setup.
    `duty` gives the share of time that the engine may work. The thread calls `on_exit` as its last act.
    `wants_wide_look` tells, for a camera's name, whether a viewer waits to learn why its boxes are not counted.
    """

    def __init__(
        self,
        cameras: Cameras,
        scenes: CameraScenes,
        watch: CameraWatch,
        stages: FrameStages,
        statistics: RunStatistics,
        duty: Callable[[], float],
        on_exit: Callable[[], None],
        wants_wide_look: Callable[[str], bool] = lambda camera: False,
    ) -> None:
        self._turns = CameraTurns(cameras)
        self._scenes = scenes
        self._watch = watch
        self._stages = stages
        self._statistics = statistics
        self._duty = duty
        self._on_exit = on_exit
        self._wants_wide_look = wants_wide_look

        # Only this thread writes these four. Any thread may read them.
        self.setup: Optional[ModelSetup] = None
        self.progressed_at = time.monotonic()  # when the loop last had a result, or found nothing to do
        self.invalid_output_at: Optional[float] = None  # when the model last gave impossible numbers
        self.error: Optional[BaseException] = None  # what ended the thread

        self._scheduler: Optional[Scheduler] = None
        self._pending_setups: Deque[Optional[ModelSetup]] = deque()
        self._crop_runner = CropRunner()
        self._pending_classifiers: Deque[Mapping[str, LoadedClassifier]] = deque()
        self._in_stages = False
        self._stopping = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="detection", daemon=True)

    @property
    def changes_applied(self) -> bool:
        """Whether every setup and all classifiers that were given have taken effect."""
        return not self._pending_setups and not self._pending_classifiers

    @property
    def classifiers(self) -> Mapping[str, RunningClassifier]:
        """The classifiers that have taken effect, each with its counts and any failure. Any thread may read them."""
        return self._crop_runner.classifiers

    @property
    def idle(self) -> bool:
        """Whether the thread has neither a frame nor a change in hand."""
        scheduler = self._scheduler
        inferring = scheduler is not None and scheduler.busy
        return self.changes_applied and not inferring and not self._in_stages

    def start(self) -> None:
        self._thread.start()

    def change(self, setup: Optional[ModelSetup]) -> None:
        """Switches to `setup` once the frames in flight are done. None unloads the model."""
        self._pending_setups.append(setup)
        self._wake.set()

    def change_classifiers(self, classifiers: Mapping[str, LoadedClassifier]) -> None:
        """Switches to these classifiers between two frames, and closes the others' backends."""
        self._pending_classifiers.append(dict(classifiers))
        self._wake.set()

    def stop(self) -> None:
        """Ends the thread once the frames in flight are done."""
        self._stopping = True
        self._wake.set()

    def join(self, timeout: float) -> bool:
        """Returns whether the thread has ended."""
        self._thread.join(max(0.0, timeout))
        return not self._thread.is_alive()

    def _run(self) -> None:
        try:
            try:
                self._loop()
            finally:
                self._close_backends()
        except BaseException as error:
            self.error = error
        self._on_exit()

    def _loop(self) -> None:
        while True:
            self.progressed_at = time.monotonic()
            self._switch_classifiers()
            draining = self._stopping or bool(self._pending_setups)
            if self._scheduler and (self._scheduler.busy or not draining):
                result = self._scheduler.next_result(take_more=not draining)
                if result:
                    self._process(self._scheduler, result)
            elif self._stopping:
                self._stages.end_waits()
                return
            elif self._pending_setups:
                # It leaves the queue only afterwards, because `changes_applied` promises that the old model is closed.
                self._switch_to(self._pending_setups[0])
                self._pending_setups.popleft()
            else:
                self._wake.wait(_IDLE_WAIT)
                self._wake.clear()

    def _needs_detection(self, frame: Frame) -> bool:
        if self._scenes.needs_detection(frame):
            return True
        self._watch.note_frame(frame)
        return False

    def _plan_looks(self, input_size: FrameSize, frame: Frame, allowed: Callable[[Frame], int]) -> Looks:
        looks = self._scenes.plan_looks(input_size, frame, allowed)
        return looks._replace(wide=True) if self._wants_wide_look(frame.camera) else looks

    def _process(self, scheduler: Scheduler, result: FrameResult) -> None:
        self._in_stages = True
        began = time.monotonic()
        result = self._stages.run(result)
        stages_seconds = time.monotonic() - began
        scheduler.run_crops(result)
        result.frame.release()
        if result.detections.invalid:
            self.invalid_output_at = began
        self._statistics.count(result, stages_seconds)
        self._in_stages = False

    def _switch_classifiers(self) -> None:
        while self._pending_classifiers:
            for name in self._crop_runner.change(self._pending_classifiers[0]):
                self._scenes.note_new_classifier(name)
            self._pending_classifiers.popleft()  # only now, because of what `changes_applied` promises

    def _switch_to(self, setup: Optional[ModelSetup]) -> None:
        old_setup = self.setup
        new_backend = self._replace_setup(setup)
        self._watch.note_model(loaded=setup is not None)
        if new_backend:
            self._statistics.forget_times()
            self.invalid_output_at = None
        if setup is None:
            self._scheduler = None
            return
        if new_backend or self._scheduler is None:
            self._scheduler = self._make_scheduler(setup)
        else:
            self._scheduler.relabel(setup.plan.labels)
        setup.backend.select(setup.plan.selection)
        # The same model in another engine, as when its input has been fitted, goes on with the same tracks.
        same_model = old_setup is not None and old_setup.backend.model_sha256 == setup.backend.model_sha256
        self._stages.end_waits(setup.plan)
        self._scenes.change(setup.plan, new_model=not same_model)
        self._crop_runner.keep_answers_of(setup.plan.cameras if same_model else ())
        self._watch.keep_only(setup.plan.cameras)

    def _make_scheduler(self, setup: ModelSetup) -> Scheduler:
        model_input = setup.backend.layout.input
        plan_looks = partial(self._plan_looks, (model_input.width, model_input.height))
        return Scheduler(
            self._turns,
            setup.backend,
            setup.plan.labels,
            self._needs_detection,
            plan_looks,
            self._duty,
            self._crop_runner,
        )

    def _replace_setup(self, setup: Optional[ModelSetup]) -> bool:
        """Closes the old backend unless the new setup uses it too. Returns whether the backend has changed."""
        old_backend = self.setup.backend if self.setup else None
        new_backend = setup.backend if setup else None
        self.setup = setup
        if old_backend and old_backend is not new_backend:
            old_backend.close()
        return old_backend is not new_backend

    def _close_backends(self) -> None:
        """Closes the backends in use, and those that never took effect."""
        self._scheduler = None
        self._watch.note_model(loaded=False)
        self._switch_classifiers()
        self._crop_runner.close()
        for setup in [*self._pending_setups, None]:
            self._replace_setup(setup)
