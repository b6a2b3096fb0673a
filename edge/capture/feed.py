"""Supervises one camera in the daemon: a thread starts its capture process, and replaces that whenever it fails."""

import enum
import logging
import math
import threading
import time
from pathlib import Path
from typing import List, NamedTuple, Optional, Sequence

from edge.capture.diagnosis import diagnose, why_absent
from edge.capture.faults import LOGIN_REFUSED, CameraFault, CaptureError, system_words
from edge.capture.logins import LoginPause
from edge.capture.packet_ring import PacketDemand, PacketRing
from edge.capture.protocol import (
    START_PACKETS,
    STOP_PACKETS,
    CannotEncode,
    FileSkipped,
    Heartbeat,
    PictureSummary,
    Streaming,
    TimedPacket,
)
from edge.capture.receiver import FrameCounts, FrameReceiver
from edge.capture.recovery import ArgusRestarts, PictureWatch
from edge.capture.watchdog import STOP_POLL_SECONDS, CaptureWatchdog
from edge.config.camera_source import RECORDING, USB
from edge.config.options import CameraConfig
from edge.util.child_process import KILL_AFTER_SECONDS, ChildProcess
from edge.util.logs import RepeatingFault
from edge.util.memory import private_memory

log = logging.getLogger(__name__)

_BACK_OFF_SECONDS = (0.25, 0.5, 1.0, 2.0, 5.0)  # from one attempt's start to the next; the last repeats
_POLL_SECONDS = 1.0  # while a camera is absent, or its next login is not yet due
_HEALTHY_AFTER_SECONDS = 30.0  # streaming for so long resets the back-off
_PRINTED_LINES = 100  # which hold the stack of a crash
_RING_SHARE = 0.25  # of a camera's `max_memory`, which its packets for clips may take
# A capture process is gone so long after `ask_to_stop`. The thread may hang for longer, looking up a host's name.
STOP_SECONDS = STOP_POLL_SECONDS + KILL_AFTER_SECONDS + 0.5

_SUPERVISOR_FAILED = CameraFault("failed", "edge met an unexpected error with it", "restart edge, and report this")
_CANNOT_START = CameraFault("failed", "its capture process cannot start", "check free memory and /dev/shm")
_LEAKING = CameraFault("leaking", "its capture process outgrew max_memory", "raise that if the frames are large")


class FeedState(enum.Enum):
    """What a feed is doing. The values are those of a camera's `state` in the status."""

    OPENING = "opening"  # for the first time
    STREAMING = "streaming"
    RETRYING = "retrying"  # from a fault until the next frame
    ENDED = "ended"  # its recording is over, or it was asked to stop
    FAILED = "failed"  # for good


class FeedEnvironment(NamedTuple):
    """What all feeds need to know of the program that they run in."""

    runtime_folder: Optional[Path] = None  # where to ask for a restart of nvargus-daemon
    unattended: bool = False  # if so, a recording that is not there yet is waited for
    cache_folder: Optional[Path] = None  # where refused logins are remembered
    trial: bool = False  # if so, a feed logs nothing, and ends at its first frame or fault


class CameraFeed:
    """One camera. Its own thread keeps the public attributes up to date, and any thread may read them.

    `predecessors` are feeds that are still stopping. They may hold the same device, so they are waited for.
    """

    def __init__(
        self,
        name: str,
        camera: CameraConfig,
        jetson: bool,
        environment: FeedEnvironment,
        counts: FrameCounts,
        predecessors: Sequence["CameraFeed"] = (),
        ring: Optional[PacketRing] = None,
    ) -> None:
        self.name = name
        self.camera = camera
        self.state = FeedState.OPENING
        self.fault: Optional[CameraFault] = None  # why it is retrying, or has failed
        self.receiver = FrameReceiver(name, counts)
        self.ring = ring or PacketRing(PacketDemand())
        self.login_pause = LoginPause(camera.source_with_login(), environment.cache_folder)
        self.stream: Optional[Streaming] = None  # what it last gave
        self.printed: List[str] = []  # by the libraries in the last capture process that failed, without secrets
        self.reopened = 0
        self.skipped_files = 0
        self.pid: Optional[int] = None  # of the capture process

        self._jetson = jetson
        self._environment = environment
        self._predecessors = list(predecessors)
        self._source = camera.source_with_login()
        self._stopping = threading.Event()
        self._watchdog = CaptureWatchdog(camera, self._stopping)
        self._picture_watch = PictureWatch()
        self._argus = ArgusRestarts(self._source, environment.runtime_folder)

        self._sends_packets = False  # as the capture process was last told
        self._failures_in_a_row = 0
        self._captured_by_predecessors = 0

        self._fault_log = RepeatingFault(log, CAMERA=name)
        self._broken_file_log = RepeatingFault(log, CAMERA=name)
        # A success is logged only at the start and after a fault that was logged, or flapping would fill the log.
        self._log_next_success = not environment.trial
        # Successors wait for this. Before Python 3.13, `join` can raise if two threads call it at once.
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name=f"camera {name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def reconfigure(self, camera: CameraConfig) -> None:
        """Applies options that differ only in what the running capture process does not use."""
        if camera != self.camera:
            self.login_pause.lift()
        self.camera = camera

    def ask_to_stop(self) -> None:
        self._stopping.set()

    def join(self, timeout: float = STOP_SECONDS) -> None:
        self._thread.join(max(0.0, timeout))

    # How the camera is doing.

    @property
    def finished(self) -> bool:
        """Tells whether it will capture no more frames."""
        return self.state in (FeedState.ENDED, FeedState.FAILED)

    @property
    def problem(self) -> Optional[str]:
        """Returns the fault as a message for people, if there is one."""
        fault = self.fault
        return f"{self._source}: {fault.detailed_cause}; {fault.remedy}" if fault else None

    @property
    def frozen_fault(self) -> Optional[CameraFault]:
        """Returns a fault while the frames have been identical for `frozen_after`, however often it was reopened."""
        frozen_after = self.camera.frozen_after
        unchanged_seconds = self._picture_watch.unchanged_seconds
        if not frozen_after or unchanged_seconds < frozen_after:
            return None
        cause = f"it is frozen: its frames have been identical for {unchanged_seconds:.0f} s"
        return CameraFault("frozen", cause, "restart the camera, or set frozen_after: null if that is normal for it")

    @property
    def covered(self) -> bool:
        """Tells whether the frames have shown nothing for `covered_after`."""
        covered_after = self.camera.covered_after or math.inf
        return self.state is FeedState.STREAMING and self._picture_watch.featureless_seconds >= covered_after

    @property
    def shows_scene(self) -> bool:
        """Tells whether frames are coming, and show the scene."""
        return self.state is FeedState.STREAMING and not (self.fault or self.frozen_fault or self.covered)

    # The thread, which runs one capture process after another.

    def _supervise(self) -> None:
        final_state = FeedState.FAILED
        try:
            while self._predecessors:  # each is dropped, since its last reference closes its mailbox
                self._predecessors.pop()._ended.wait(STOP_SECONDS)
            self._captured_by_predecessors = self.receiver.counts.captured
            final_state = self._keep_capturing()
        except Exception as error:
            self.fault = _SUPERVISOR_FAILED._replace(detail=system_words(error))
            raise
        finally:
            if self._stopping.is_set():
                self.receiver.discard_buffers()  # this also counts the frame that is still in the mailbox
            self.state = final_state
            self._ended.set()

    def _keep_capturing(self) -> FeedState:
        """Returns the state in which the feed ends."""
        while not self._stopping.is_set():
            started = time.monotonic()
            if not self.ring.is_wanted:
                self.ring.clear()
            obstacle = self.login_pause.fault() or why_absent(self._source)
            fault = obstacle or self._try_capturing()
            if fault is None:
                break
            self.fault = fault
            may_try_again = self._may_try_again()
            if not self._environment.trial:
                self._log_fault(may_try_again)
            if not may_try_again:
                return FeedState.FAILED
            self.state = FeedState.RETRYING

            if obstacle:
                next_attempt_at = started + _POLL_SECONDS
            else:
                self._count_failure(fault)
                next_attempt_at = started + self._back_off_seconds()
            self._stopping.wait(max(_BACK_OFF_SECONDS[0], next_attempt_at - time.monotonic()))
        return FeedState.ENDED

    def _may_try_again(self) -> bool:
        # An open method has hung, and the next attempt starts with one that no attempt has started with yet.
        has_untried_method = self._watchdog.first_method > self._failures_in_a_row
        if self._environment.trial:  # a USB camera may hang in one format, and work in the next
            return self._source.kind == USB and has_untried_method and self._failures_in_a_row == 0
        if self._source.kind != RECORDING or self.camera.loop:
            return True
        if self.receiver.counts.captured != self._captured_by_predecessors:
            return False  # starting the recording again would report its frames twice
        return self._environment.unattended or has_untried_method

    def _log_fault(self, may_try_again: bool) -> None:
        if not may_try_again:
            log.error("camera %s: %s", self.name, self.problem, extra={"CAMERA": self.name})
            return
        outlook = "" if self.login_pause.fault() else ". Trying again"
        if self._fault_log.report(f"camera {self.name}: {self.problem}{outlook}"):
            self._log_next_success = True

    def _count_failure(self, fault: CameraFault) -> None:
        self._failures_in_a_row += 1
        self.reopened += 1
        self._argus.camera_failed(fault, self._failures_in_a_row)

    def _back_off_seconds(self) -> float:
        return _BACK_OFF_SECONDS[min(self._failures_in_a_row, len(_BACK_OFF_SECONDS)) - 1]

    def _try_capturing(self) -> Optional[CameraFault]:
        if self._stopping.is_set():  # looking for the source may have taken long
            return None
        try:
            return self._capture()
        except OSError as error:
            return _CANNOT_START._replace(detail=system_words(error))

    # One capture process.

    def _capture(self) -> Optional[CameraFault]:
        """Runs one capture process. Returns what went wrong, or None if the source is over or the feed is stopping."""
        self._sends_packets = self.ring.is_wanted
        self.ring.openings += 1
        child = self.receiver.start_child(self.camera, self._jetson, self._watchdog.first_method, self._sends_packets)
        self.pid = child.pid
        try:
            self._follow(child)
            return None
        except CaptureError as error:
            fault = error.fault
            if self.state is FeedState.STREAMING:
                # Ending the process and the diagnosis can take seconds, and the status must not wait for them.
                self.fault = fault
                self.state = FeedState.RETRYING
        finally:
            self.pid = None
            child.end()
        return None if self._stopping.is_set() else self._explain(fault, child)

    def _explain(self, fault: CameraFault, child: ChildProcess) -> CameraFault:
        """Returns the most telling fault for a capture process that has failed and ended."""
        self.printed = [self._source.mask(line) for line in child.printed_lines()[-_PRINTED_LINES:]]
        if self.printed:
            log.debug("camera %s: its capture process printed: %s", self.name, " | ".join(self.printed))
        if fault == LOGIN_REFUSED:
            self.login_pause.note_refusal()
            return self.login_pause.fault() or fault
        return diagnose(fault, self._source, self.printed)

    def _follow(self, child: ChildProcess) -> None:
        """Handles a capture process's messages until its source ends or the feed is stopping. Raises CaptureError."""
        streaming_since = math.inf
        for message in self._watchdog.messages_of(child):
            now = time.monotonic()
            if isinstance(message, TimedPacket):
                self.ring.add(message, max_bytes=self.camera.max_memory * _RING_SHARE)
            elif isinstance(message, CannotEncode):
                self.ring.encoder_fault = message
            elif isinstance(message, Heartbeat):
                self._handle_heartbeat(message, child, streaming_seconds=now - streaming_since)
            elif isinstance(message, PictureSummary):
                self._handle_picture_summary(message, now, streaming_seconds=now - streaming_since)
            elif isinstance(message, FileSkipped):
                self._handle_skipped_file(message)
            elif isinstance(message, Streaming):
                streaming_since = now
                self._enter_streaming(message)
                if self._environment.trial:
                    return

    def _handle_skipped_file(self, skipped: FileSkipped) -> None:
        if self._environment.trial:
            return
        if skipped.is_broken:
            self.skipped_files += 1
            self._broken_file_log.report(f"camera {self.name}: {skipped.reason}")
        else:
            log.warning("camera %s: %s", self.name, skipped.reason, extra={"CAMERA": self.name})

    def _handle_heartbeat(self, heartbeat: Heartbeat, child: ChildProcess, streaming_seconds: float) -> None:
        self.receiver.note_captured(heartbeat.frames_captured)
        self._switch_packets(child)
        if private_memory(child.pid) > self.camera.max_memory:
            raise CaptureError(_LEAKING)
        if streaming_seconds > _HEALTHY_AFTER_SECONDS and not self._picture_watch.unchanged_seconds:
            self._failures_in_a_row = 0

    def _switch_packets(self, child: ChildProcess) -> None:
        """Tells the capture process when clips have been turned on or off."""
        is_wanted = self.ring.is_wanted
        if is_wanted != self._sends_packets:
            self._sends_packets = is_wanted
            child.send_byte(START_PACKETS if is_wanted else STOP_PACKETS)
        if not is_wanted:
            self.ring.clear()

    def _handle_picture_summary(self, summary: PictureSummary, now: float, streaming_seconds: float) -> None:
        self._picture_watch.update(summary, now)
        fault = self.frozen_fault
        # A frozen camera that has just been reopened gets the whole of `frozen_after` again.
        if fault and streaming_seconds >= (self.camera.frozen_after or math.inf):
            raise CaptureError(fault)

    def _enter_streaming(self, stream: Streaming) -> None:
        self.stream = stream
        self.state = FeedState.STREAMING
        self.fault = None
        self.login_pause.forget()
        self._argus.camera_works()
        if self._log_next_success:
            self._log_next_success = False
            log.info("camera %s: %s gives %s", self.name, self._source, stream.description, extra={"CAMERA": self.name})
