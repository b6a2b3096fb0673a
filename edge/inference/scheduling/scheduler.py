"""The scheduler, which owns the engine's time in the daemon."""

import math
import time
from typing import Callable, Optional, Sequence

from edge.core.frame import Frame, FrameResult, Looks
from edge.inference.backend import Backend, UploadedFrame
from edge.inference.scheduling.crop_runner import CropRunner
from edge.inference.scheduling.crop_time import CropTime
from edge.inference.scheduling.look_queue import LookQueue, RunTimes
from edge.inference.scheduling.pacer import Pacer
from edge.inference.scheduling.spare_time import SpareTime
from edge.inference.scheduling.turns import CameraTurns

# Says where to look in a frame. If it has a use for close-ups, it calls its second argument to learn how many it gets.
PlanLooks = Callable[[Frame, Callable[[Frame], int]], Looks]

_IDLE_WAIT = 0.2  # seconds that one call waits for a frame at most, and so how soon a stop is noticed
_MOST_RUNS = 2  # in flight. More would only make frames older
_SMOOTHING = 0.1  # the share of a new time in a moving mean
# Once one frame's crops have kept other frames waiting for the longer of these, no further one starts.
_LONGEST_CROP_DELAY = 0.01  # seconds
_LONGEST_CROP_DELAY_IN_LOOKS = 0.25
_LONGEST_CROP_TIME = 1.0  # seconds for one frame's crops even if no frame waits, since a stop or an edit may


class Scheduler:
    """Turns the cameras' frames into results. Whoever gets one must call `run_crops`, and then release its frame.

    `wanted` is the motion gate. `duty` gives the share of time that the heat governor lets the engine work.
    """

    def __init__(
        self,
        turns: CameraTurns,
        backend: Backend,
        labels: Sequence[str],
        wanted: Callable[[Frame], bool],
        plan_looks: PlanLooks,
        duty: Callable[[], float],
        crop_runner: CropRunner,
    ) -> None:
        self._turns = turns
        self._backend = backend
        self._wanted = wanted
        self._plan_looks = plan_looks
        self._duty = duty
        self._crop_runner = crop_runner
        self._queue = LookQueue(backend, labels)
        self._pacer = Pacer()
        self._spare_time = SpareTime()
        self._crop_time = CropTime()
        self._can_overlap = backend.capacity > backend.batch  # whether the engine works while this thread does

        self._last_run: Optional[RunTimes] = None
        self._frames_are_scarce = False  # whether the engine stood idle for longer than a run before its latest frame
        self._handed_out_at: Optional[float] = None  # of the result that the caller is working on
        self._kept_upload: Optional[UploadedFrame] = None  # of that result's frame, while there are classifiers
        self._crop_seconds = 0.0  # for which classifiers have worked since the last run
        # Moving means, in seconds.
        self._look_seconds = 0.0  # of the engine's time, for one look
        self._stages_seconds = 0.0  # that the caller spends on a result

    @property
    def busy(self) -> bool:
        """Whether a frame has been taken whose result has not been handed out. Any thread may ask."""
        return self._queue.frames_in_hand > 0

    def relabel(self, labels: Sequence[str]) -> None:
        """Gives later results other class names."""
        self._queue.labels = labels

    def next_result(self, take_more: bool = True) -> Optional[FrameResult]:
        """Returns the next result, or None if no frame came for a moment. A result never waits for a further frame."""
        queue = self._queue
        self._note_stages_done()
        if not queue.frames_in_hand and not (take_more and self._start_from_idle()):
            return None

        overlap = take_more and self._can_overlap and self._duty() == 1
        while not queue.results:
            if not queue.runs:
                self._start_run(0, take_more)
            if overlap and len(queue.runs) < _MOST_RUNS:
                self._start_second_run_in_time()
            self._note_times(queue.finish_run())
        if overlap:
            self._start_runs_for_the_meantime()
        self._handed_out_at = time.monotonic()
        result, self._kept_upload = queue.pop_result()
        if self._kept_upload is not None:
            # Choosing crops takes the stages longer than tracking does, so they are told where that would be in vain.
            self._crop_time.pass_time(self._handed_out_at)
            result = result._replace(out_of_time=self._crop_time.out_of_time(result.frame.camera))
        return self._crop_runner.with_answers(result)

    def run_crops(self, result: FrameResult) -> None:
        """Runs those crops of the latest result that there is time for. The camera's next result has the answers."""
        uploaded = self._kept_upload
        if uploaded is None:
            return
        self._kept_upload = None
        self._note_stages_done()
        duty = self._duty()
        try:
            if result.crops and duty > 0:
                self._run_crops_in_time(result, uploaded, duty)
        finally:
            uploaded.release()

    def _note_stages_done(self) -> None:
        if self._handed_out_at is not None:
            self._stages_seconds += _SMOOTHING * (time.monotonic() - self._handed_out_at - self._stages_seconds)
            self._handed_out_at = None

    # When runs start.

    def _start_from_idle(self) -> bool:
        """Waits a moment for a frame, and starts on it. Returns whether there was one."""
        if not self._wait_for_cooling():
            return False
        idle_from = time.monotonic()
        if not self._start_run(_IDLE_WAIT):
            self._crop_time.note_idle(time.monotonic() - idle_from)
            return False
        run = self._queue.runs[0]
        self._crop_time.note_idle(run.launched_at - run.prepare_seconds - idle_from)
        last_run = self._last_run
        if last_run:
            idle_seconds = run.launched_at - last_run.finished_at - self._crop_seconds
            self._frames_are_scarce = idle_seconds > last_run.run_seconds
        return True

    def _wait_for_cooling(self) -> bool:
        """Leaves the engine idle for as long as the duty asks. Returns False if more of that pause remains."""
        duty = self._duty()
        last_run = self._last_run
        if duty == 0:
            remaining = math.inf
        elif duty < 1 and last_run:
            pause = (last_run.run_seconds + self._crop_seconds) * (1 / duty - 1)
            remaining = last_run.finished_at + self._crop_seconds + pause - time.monotonic()
        else:
            return True
        if remaining > 0:
            time.sleep(min(remaining, _IDLE_WAIT))
        return remaining <= _IDLE_WAIT

    def _start_second_run_in_time(self) -> None:
        """Starts a second run shortly before the one in flight ends, or at once if its frame is taken already."""
        if self._queue.waiting:
            self._start_run(0)
            return
        pause = max(0.0, self._pacer.next_start(self._queue.engine_started_at()) - time.monotonic())
        if self._backend.contexts > 1:
            self._start_run(pause)  # the second context is free, so it starts on a frame as soon as one comes
        elif not self._frames_are_scarce:  # or else waking up to look for one is a waste of CPU time
            if pause:
                time.sleep(pause)
            self._start_run(0)

    def _start_runs_for_the_meantime(self) -> None:
        """Gives the engine enough to do while the caller tracks the result that it is about to get."""
        queue = self._queue
        if not queue.runs and not self._start_run(0):
            return
        self._frames_are_scarce = False
        if len(queue.runs) < _MOST_RUNS:
            back_at = time.monotonic() + self._stages_seconds
            if queue.waiting or self._pacer.next_start(queue.engine_started_at()) <= back_at:
                self._start_run(0)

    def _start_run(self, timeout: float, take_more: bool = True) -> bool:
        """Fills a run with the looks and frames that are there, and waits only for the first. Returns if it started."""
        queue = self._queue
        began = time.monotonic()
        while take_more and len(queue.waiting) < self._backend.batch:
            frame = self._turns.take(0 if queue.waiting else timeout, self._passes_gate)
            if frame is None:
                break
            if not queue.waiting:
                began = time.monotonic()
            queue.add(frame, self._looks_for(frame), keep_upload=bool(self._crop_runner.classifiers))
        if not queue.waiting:
            return False
        queue.start_run(began)
        return True

    def _note_times(self, run: RunTimes) -> None:
        self._pacer.observe(run.prepare_seconds, run.run_seconds)
        if self._can_overlap:
            seconds = max(run.busy_seconds, run.prepare_seconds)
        else:
            seconds = run.busy_seconds + run.prepare_seconds
        share = _SMOOTHING if self._last_run else 1
        self._look_seconds += share * (seconds / run.looks - self._look_seconds)
        self._last_run = run
        self._crop_seconds = 0.0

    # How many looks a frame gets.

    def _passes_gate(self, frame: Frame) -> bool:
        if self._wanted(frame):
            return True
        self._spare_time.note_still(frame.camera)
        return False

    def _looks_for(self, frame: Frame) -> Looks:
        rate_cap = self._turns.rate_caps.get(frame.camera)
        self._spare_time.note_frame(frame, rate_cap.max_fps if rate_cap else None)
        looks = self._plan_looks(frame, self._close_ups_allowed)
        if looks.close_ups:
            self._spare_time.spend(frame.camera, len(looks.close_ups) * self._look_seconds)
            if rate_cap:
                rate_cap.spend(len(looks.close_ups))
        return looks

    def _close_ups_allowed(self, frame: Frame) -> int:
        last_run = self._last_run
        if last_run is None or self._duty() < 1:
            return 0
        if self._can_overlap:
            frame_seconds = max(self._look_seconds, last_run.prepare_seconds + self._stages_seconds)
        else:
            frame_seconds = self._look_seconds + self._stages_seconds
        in_spare_time = self._spare_time.close_ups_allowed(
            frame.camera, time.monotonic(), frame_seconds, self._look_seconds
        )
        rate_cap = self._turns.rate_caps.get(frame.camera)
        return min(in_spare_time, rate_cap.close_ups_allowed()) if rate_cap else in_spare_time

    # Which crops run.

    def _run_crops_in_time(self, result: FrameResult, uploaded: UploadedFrame, duty: float) -> None:
        """Runs crops one by one, between two of the detector's runs.

        Beside such a run, each would slow the other, and neither's time would tell what it costs.
        """
        camera = result.frame.camera
        crops = self._crop_runner.runnable(result.crops, self._backend)
        crop = self._crop_time.next_crop(camera, crops)
        if crop is None:
            return
        restart_seconds = self._finish_runs_in_flight()
        delay_left = max(_LONGEST_CROP_DELAY, _LONGEST_CROP_DELAY_IN_LOOKS * self._look_seconds)
        began = crop_began = time.monotonic()
        while crop is not None and delay_left > 0 and crop_began - began < _LONGEST_CROP_TIME:
            crops.remove(crop)
            if not self._crop_runner.run(result, uploaded, crop):
                crops = self._crop_runner.runnable(crops, self._backend)
            # On a board that is slowed for heat, each crop makes the pause longer, so none is free.
            has_delayed_a_frame = self.busy or duty < 1 or self._turns.has_frame()
            now = time.monotonic()
            if has_delayed_a_frame:
                delay = (now - crop_began) / duty + restart_seconds
                self._crop_time.spend(camera, crop.classifier, delay)
                delay_left -= delay
                restart_seconds = 0.0
            crop_began = now
            crop = self._crop_time.next_crop(camera, crops)
        self._crop_seconds += crop_began - began
        self._queue.note_delay(crop_began - began)

    def _finish_runs_in_flight(self) -> float:
        """Lets the engine run empty. Returns the time that it loses by this, until its runs overlap again."""
        if not self._queue.runs:
            return 0.0
        while self._queue.runs:
            run = self._queue.finish_run()
            self._note_times(run)
        lost_overlap = run.run_seconds / 2 if self._backend.contexts > 1 else 0.0
        return run.prepare_seconds + lost_overlap
