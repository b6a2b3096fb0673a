"""Wires the daemon's parts together, and runs the main loop that supervises them."""

import logging
import os
import select
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Dict, List, Mapping, Optional, Sequence

from edge.board.governor import Governor
from edge.capture.cameras import Cameras
from edge.capture.feed import FeedEnvironment, FeedState
from edge.core.commands import CommandQueue
from edge.core.errors import UserError
from edge.core.status import OutputStatus
from edge.health import systemd
from edge.health.statistics import RunStatistics
from edge.inference.scheduling.crop_runner import RunningClassifier
from edge.outputs.dispatcher import Dispatcher
from edge.scene.camera_scenes import CameraScenes
from edge.service.alert_memory import AlertMemoryFile
from edge.service.camera_watch import CameraWatch
from edge.service.command_socket import CommandSocket
from edge.service.config_files import ConfigFiles
from edge.service.detection_loop import DetectionLoop
from edge.service.figure_saves import FigureSaves
from edge.service.layered_loader import ConfigVersion
from edge.service.monitor import Monitor
from edge.service.reconcile import Reconciler
from edge.service.stages import FrameStages, Observer
from edge.service.status_builder import StatusBuilder
from edge.service.status_failures import StatusFailures
from edge.service.switches import AlertSwitches
from edge.util.identity import is_jetson
from edge.util.memory import HeapTrimmer
from edge.web.live_frames import LiveFrames
from edge.web.server_manager import ServerManager
from edge.web.view import DaemonView, ModelSummary

if TYPE_CHECKING:
    from edge.outputs.annotated_pictures import AnnotatedPictures

log = logging.getLogger(__name__)

_TICK = 0.5  # seconds between looks at the configuration's files. The status is updated at every second tick
_STOP_WITHIN = 3.5  # seconds
_LAST_PICTURE_WITHIN = 1.0  # further seconds that a stop waits for an annotated picture to be saved
# Further seconds for the alerts' memory. The last save may queue behind another, and an SD card can take a second for
# each sync. The unit's TimeoutStopSec must exceed all these waits together with the dispatcher's.
_ALERT_MEMORY_WITHIN = 6.0
_NO_DESTINATIONS = "no records are written; to see them: --set outputs.jsonl.path=- --set outputs.jsonl.frames=true"


class _WakeUpPipe:
    """Works like threading.Event, but without a lock, on which a signal handler could deadlock."""

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def wake(self) -> None:
        with suppress(BlockingIOError):  # a full pipe wakes the reader just as well
            os.write(self._writer, b".")

    def wait_until(self, deadline: float) -> None:
        readable, _, _ = select.select([self._reader], [], [], max(0.0, deadline - time.monotonic()))
        if readable:
            os.read(self._reader, 4096)


class Daemon:
    """The thread that calls `run` only supervises, so it keeps going whatever a camera, the engine or an output does.

    `annotate` is the folder of `edge run --annotate`, and `observers` see each result after the daemon's own. Raises
    UserError if another daemon has the runtime folder.
    """

    def __init__(
        self,
        files: ConfigFiles,
        first: ConfigVersion,
        stdout: BinaryIO,
        annotate: Optional[Path] = None,
        observers: Sequence[Observer] = (),
    ) -> None:
        self.has_stuck_threads = False  # after `run`. They could crash the interpreter's shutdown
        self._files = files
        self._unattended = systemd.is_service()
        self._wake_up = _WakeUpPipe()
        self._stopping = False
        self._reload_requested = False
        config = first.config

        # A command's way: from the command line, MQTT or the page, through the queue, to the main thread.
        commands = CommandQueue(self._wake_up.wake)
        self._command_socket = CommandSocket(config.paths.runtime, files.file, commands)
        self._switches = AlertSwitches(config.paths.state, commands)

        # A frame's way: from the cameras, through the detection loop and its stages, to the dispatcher.
        self._governor = Governor()
        self.statistics = RunStatistics()
        environment = FeedEnvironment(config.paths.runtime, self._unattended, config.paths.cache)
        self.cameras = Cameras(is_jetson(config.board.root), environment)
        self.scenes = CameraScenes(self.cameras.longest_gap)
        watch = CameraWatch(self.cameras, self.scenes, self._duty)
        self._dispatcher = Dispatcher(stdout, self.cameras, commands, watch.occupancy, self._switches.is_on)
        live_frames = LiveFrames(self.scenes.evidence_of)
        own_observers: List[Observer] = [watch.note_result, live_frames.offer]
        self._annotated_pictures = _open_annotated_pictures(annotate) if annotate else None
        if self._annotated_pictures:
            own_observers.append(self._annotated_pictures.offer)
        self._alert_memory = AlertMemoryFile(config.paths.state, self._dispatcher.events_are_stored)
        self._stages = FrameStages(
            self.scenes, self._dispatcher, [*own_observers, *observers], self._switches.is_on, self._alert_memory.found
        )
        self._detection = DetectionLoop(
            self.cameras,
            self.scenes,
            watch,
            self._stages,
            self.statistics,
            self._duty,
            on_exit=self._wake_up.wake,
            wants_wide_look=live_frames.wants_wide_look,
        )

        # An edit's way: from the files, through the reconciler, to those parts.
        self._reconciler = Reconciler(
            files, first, self.cameras, self._detection, self._dispatcher, self._unattended, self._wake_up.wake
        )

        # The status: from all parts, through the monitor, to the status file, systemd and the HTTP server.
        self._view = DaemonView(
            live_frames, self.statistics, watch.occupancy, self._dispatcher.line_totals, self._model_summary, commands
        )
        self._saves = FigureSaves(files, self._reconciler, commands, self._dispatcher.publish, self._view.show_config)
        self._http = ServerManager(self._view)
        status_builder = StatusBuilder(
            self._dispatcher.run,
            files,
            self._reconciler,
            self.cameras,
            watch,
            self._detection,
            self._stages.undecided_alerts,
            self.statistics,
            self._governor,
            self._switches,
            self._output_status,
            self._http.status,
        )
        self._monitor = Monitor(config, status_builder, self._governor, watch, self._detection, self._dispatcher)
        self._status_failures = StatusFailures()

    @property
    def classifiers(self) -> Mapping[str, RunningClassifier]:
        """The classifiers that the detection loop has, with their counts."""
        return self._detection.classifiers

    def _duty(self) -> float:
        return self._governor.duty

    def _model_summary(self) -> Optional[ModelSummary]:
        setup = self._detection.setup
        if setup is None:
            return None
        camera_labels = {name: list(rules.limits) for name, rules in setup.plan.cameras.items()}
        return ModelSummary(list(setup.plan.default_rules.limits), camera_labels, setup.backend.layout.head.located)

    def _output_status(self) -> Dict[str, OutputStatus]:
        outputs = self._dispatcher.status()
        if self._annotated_pictures:
            outputs[self._annotated_pictures.name] = self._annotated_pictures.status()
        if self._alert_memory.is_in_use:
            outputs[self._alert_memory.name] = self._alert_memory.status()
        return outputs

    def stop(self) -> None:
        """Makes `run` return once the frames in flight are delivered. A signal handler may call this."""
        self._stopping = True
        self._wake_up.wake()

    def reload(self) -> None:
        """Has the configuration read again, changed or not. A signal handler may call this."""
        self._reload_requested = True
        self._wake_up.wake()

    def run(self) -> None:
        """Runs until `stop` is called, or until every source has ended."""
        with closing(self._monitor):
            if self._annotated_pictures:
                self._annotated_pictures.start()
            self._detection.start()
            try:
                self._reconciler.start()
                if not self._dispatcher.has_destinations:
                    log.info(_NO_DESTINATIONS)
                self._supervise()
            finally:
                self._shut_down()
            error = self._fatal_error()
            if error:
                raise error
            self._monitor.note_clean_exit()
        if not (self._unattended or self._stopping):
            self._raise_for_broken_sources()

    def _supervise(self) -> None:
        self._reconcile()
        self._update_status()
        systemd.notify("READY=1")  # before the model is ready, since a build must not hold up the boot
        heap_trimmer = HeapTrimmer()
        ticks = 0
        next_tick = time.monotonic() + _TICK
        while not (self._stopping or self._fatal_error() or self._is_finished()):
            self._wake_up.wait_until(next_tick)
            is_tick = time.monotonic() >= next_tick
            if is_tick or self._reload_requested:
                self._apply_edits()
            self._saves.apply_commands()
            self._reconcile()
            self._switches.apply_commands(self._reconciler.config.alerts, self._dispatcher.publish)
            if self._reconciler.config.alerts:
                self._alert_memory.save_if_due(self._stages.alert_memory)
            if is_tick:
                heap_trimmer.trim_if_due()
                ticks += 1
                next_tick = time.monotonic() + _TICK
                if ticks % 2:
                    self._update_status()

    def _apply_edits(self) -> None:
        requested = self._reload_requested
        if requested:
            self._reload_requested = False
            systemd.notify("RELOADING=1")
        edited = self._files.next_edit(force=requested)
        if edited:
            self._reconciler.apply_edit(edited)
        if requested:
            self.cameras.retry_logins()
            systemd.notify("READY=1")

    def _reconcile(self) -> None:
        self._reconciler.step()
        self._http.configure(self._reconciler.config)
        if self._reconciler.config.alerts:
            self._command_socket.start()

    def _update_status(self) -> None:
        config = self._reconciler.config
        with self._status_failures.tolerated():
            self._view.update(config, self._monitor.update(config))

    def _fatal_error(self) -> Optional[BaseException]:
        return self._detection.error or self._dispatcher.fatal_error

    def _is_finished(self) -> bool:
        """Tells whether every recording has ended, and all that came of it has been delivered."""
        if self._unattended:
            return False  # systemd would start the service again, and its recordings would be reported twice
        return self.cameras.finished and self._detection.idle and self._dispatcher.settled

    def _shut_down(self) -> None:
        deadline = time.monotonic() + _STOP_WITHIN
        loadings = self._reconciler.loadings
        self._command_socket.close()
        self._detection.stop()
        self._http.stop()
        for loading in loadings:
            loading.cancel()
        self.cameras.close()

        ended = [self._detection.join(deadline - time.monotonic())]
        if self._annotated_pictures:
            self._annotated_pictures.stop()
            ended.append(self._annotated_pictures.join(_LAST_PICTURE_WITHIN))
        for loading in loadings:
            ended.append(loading.join(deadline - time.monotonic()))
        ended.append(self._http.join(deadline - time.monotonic()))
        ended.append(self._dispatcher.close())  # only now, so that the final frames' events are stored
        ended.append(self._alert_memory.close(self._stages.alert_memory, _ALERT_MEMORY_WITHIN))
        self.has_stuck_threads = not all(ended)

        for line in self.statistics.summary(self.cameras.feeds):
            log.info("%s", line)
        systemd.notify("STOPPING=1")

    def _raise_for_broken_sources(self) -> None:
        problems = []
        for name, feed in self.cameras.feeds.items():
            if feed.state is FeedState.FAILED:
                problems.append(f"camera {name} failed, as said above")
            elif feed.skipped_files:
                problems.append(f"camera {name}: {feed.skipped_files} files were broken; `edge detect` names them all")
        if problems:
            raise UserError("\n".join(problems))


def _open_annotated_pictures(folder: Path) -> "AnnotatedPictures":
    from edge.outputs.annotated_pictures import AnnotatedPictures  # only now, since it imports OpenCV

    return AnnotatedPictures(folder)
