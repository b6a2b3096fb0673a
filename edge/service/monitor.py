"""Once a second: reads the board, governs the heat, judges health, and tells everyone how things stand."""

import logging
import time
from typing import List

from edge.board.governor import Governor
from edge.board.sensors import BoardReader, governed_temperature
from edge.config.options import Config
from edge.core.detections import IMPOSSIBLE_OUTPUT
from edge.core.status import Status
from edge.health import daemon_checks, machine_checks, systemd
from edge.health.board_checks import board_checks
from edge.health.check import Check, verdict
from edge.health.classifier_checks import classifier_checks
from edge.health.status_file import StatusWriter
from edge.health.status_log import StatusLog, headline
from edge.outputs.dispatcher import Dispatcher
from edge.scene.frame_rate import MIN_COUNTING_FPS
from edge.service.camera_watch import CameraWatch
from edge.service.detection_loop import DetectionLoop
from edge.service.status_builder import StatusBuilder
from edge.util.logs import RepeatingFault

log = logging.getLogger(__name__)


class Monitor:
    """Holds the runtime folder from its creation until `close`. Raises UserError if another daemon has that folder."""

    def __init__(
        self,
        first_config: Config,
        builder: StatusBuilder,
        governor: Governor,
        watch: CameraWatch,
        detection: DetectionLoop,
        dispatcher: Dispatcher,
    ) -> None:
        self._builder = builder
        self._governor = governor
        self._watch = watch
        self._detection = detection
        self._dispatcher = dispatcher
        self._status_file = StatusWriter(first_config.paths.runtime)
        self._restarts = machine_checks.RestartCounter(first_config.paths.state)
        self._board = BoardReader(first_config.board.root)
        self._updated_at = time.monotonic()
        self._status_log = StatusLog(self._updated_at)
        self._write_failure_log = RepeatingFault(log)
        self._invalid_output_log = RepeatingFault(log)

    def update(self, config: Config) -> Status:
        """Builds the status, and gives it to the outputs, the status file, systemd and the log."""
        now = time.monotonic()
        board = self._board.read()
        self._governor.update(now, governed_temperature(board), config.board.thermal)
        status = self._builder.build(now, board)
        status["health"] = verdict(self._checks(config, status), config.health.ignore)

        counting = self._watch.counting_since(self._updated_at)
        self._dispatcher.note_watched(daemon_checks.watched_cameras(status), counting)
        self._dispatcher.note_status(status)
        status["unsaved_coverage"] = self._dispatcher.unsaved_coverage()

        self._write_status_file(status)
        _notify_systemd(status)
        self._log_invalid_output()
        self._status_log.update(now, status)
        self._updated_at = now
        return status

    def note_clean_exit(self) -> None:
        """Keeps the next start from counting this run as a crash."""
        self._restarts.note_clean_exit()

    def close(self) -> None:
        self._log_invalid_output()
        self._status_file.close()

    def _checks(self, config: Config, status: Status) -> List[Check]:
        return [
            *daemon_checks.camera_checks(status),
            *daemon_checks.counting_checks(status, MIN_COUNTING_FPS),
            daemon_checks.engine_check(status),
            *classifier_checks(status),
            daemon_checks.throughput_check(status),
            *board_checks(status["board"], config.board, self._governor.duty),
            machine_checks.memory_check(config.board.root),
            machine_checks.disk_check([config.paths.state, config.paths.cache, config.board.root / "var/log"]),
            *daemon_checks.output_checks(status),
            *daemon_checks.http_checks(status),
            *daemon_checks.switch_checks(status),
            daemon_checks.configuration_check(status),
            machine_checks.time_check(),
            self._restarts.check(),
        ]

    def _write_status_file(self, status: Status) -> None:
        try:
            self._status_file.write(status)
        except OSError as error:
            message = f"cannot write the status, so `edge health` is critical: {error}; check the disk"
            self._write_failure_log.report(message)

    def _log_invalid_output(self) -> None:
        """Logs on behalf of the detection thread, since a write to the log can block."""
        invalid_at = self._detection.invalid_output_at
        if invalid_at is not None and invalid_at > self._updated_at:
            self._invalid_output_log.report(IMPOSSIBLE_OUTPUT)


def _notify_systemd(status: Status) -> None:
    """Feeds the watchdog unless detection hangs. A restart would not mend a lost camera or a stuck output."""
    messages = [f"STATUS={headline(status)}"]
    if status["engine"]["busy_seconds"] <= daemon_checks.STUCK_AFTER:
        messages.append("WATCHDOG=1")
    systemd.notify(*messages)
