"""Gathers the status from the daemon's parts."""

import os
import time
from typing import Callable, Dict, Hashable, Mapping, Optional

from edge import __version__
from edge.board.governor import Governor
from edge.capture.cameras import Cameras
from edge.capture.feed import CameraFeed
from edge.config.options import CameraConfig
from edge.core.status import (
    AlertStatus,
    BoardReading,
    CameraFaultStatus,
    CameraStatus,
    ClassifierStatus,
    ConfigurationStatus,
    EngineStatus,
    HttpStatus,
    OutputStatus,
    Status,
    ThermalStatus,
)
from edge.health.check import verdict
from edge.health.statistics import STAGES, Rates, RunStatistics
from edge.health.status_file import FORMAT, boot_id
from edge.service.camera_watch import CameraWatch
from edge.service.classifier_status import classifier_section
from edge.service.config_files import ConfigFiles
from edge.service.detection_loop import DetectionLoop
from edge.service.reconcile import Reconciler
from edge.service.switches import AlertSwitches
from edge.util.masking import mask

_REPORT_INVALID_OUTPUT_FOR = 60.0  # seconds, so that a monitor which looks now and then sees it
_FRAMES_FOR_A_MEDIAN = 100  # fewer could set a best time that was only luck


class StatusBuilder:
    """Builds a status at each call. It keeps what rates and best times need from one call to the next."""

    def __init__(
        self,
        run: str,
        files: ConfigFiles,
        reconciler: Reconciler,
        cameras: Cameras,
        watch: CameraWatch,
        detection: DetectionLoop,
        undecided_alerts: Mapping[str, int],
        statistics: RunStatistics,
        governor: Governor,
        switches: AlertSwitches,
        output_status: Callable[[], Dict[str, OutputStatus]],
        http_status: Callable[[], Optional[HttpStatus]],
    ) -> None:
        self._run = run
        self._files = files
        self._reconciler = reconciler
        self._cameras = cameras
        self._watch = watch
        self._detection = detection
        self._undecided_alerts = undecided_alerts
        self._statistics = statistics
        self._governor = governor
        self._switches = switches
        self._output_status = output_status
        self._http_status = http_status
        self._started_at = time.monotonic()
        self._rates = Rates()
        self._best_ms: Optional[float] = None

    def build(self, now: float, board: BoardReading) -> Status:
        """Returns the status with `health` and `unsaved_coverage` still empty, since those follow from the rest."""
        cameras = self._camera_sections(now)
        stages = {stage: self._statistics.percentiles(stage) for stage in STAGES}
        return Status(
            format=FORMAT,
            pid=os.getpid(),
            boot_id=boot_id(),
            monotonic=now,
            version=__version__,
            device=self._reconciler.config.device.name,
            run=self._run,
            uptime_seconds=_seconds_between(self._started_at, now),
            detect_fps=round(sum(camera["detect_fps"] for camera in cameras.values()), 2),
            cameras=cameras,
            stages=stages,
            engine=self._engine_section(now, median_ms=stages["inference"].get("p50")),
            classifiers=self._classifier_sections(),
            thermal=ThermalStatus(duty=self._governor.duty, slowed_seconds=round(self._governor.slowed_seconds, 1)),
            alerts={name: AlertStatus(on=self._switches.is_on(name)) for name in self._reconciler.config.alerts},
            switches=self._switches.status(),
            outputs=self._output_status(),
            http=self._http_status(),
            configuration=self._configuration_section(),
            board=board,
            health=verdict([]),
            unsaved_coverage=[],
        )

    def _camera_sections(self, now: float) -> Dict[str, CameraStatus]:
        feeds = self._cameras.feeds
        too_slow = self._watch.too_slow()
        sections = {
            name: _camera_section(camera, feeds.get(name), self._statistics.detected[name], name in too_slow)
            for name, camera in self._reconciler.config.cameras.items()
        }

        counters: Dict[Hashable, int] = {}
        for name, section in sections.items():
            section["close_ups"] = self._statistics.close_ups[name]
            counters[name, "looks"] = section["detected"] + section["close_ups"]
            counters[name, "captured"] = section["frames"]
            counters[name, "detected"] = section["detected"]
            counters[name, "dropped"] = section["dropped"]
        rates = self._rates.update(now, counters)
        for name, section in sections.items():
            section["capture_fps"] = rates[name, "captured"]
            section["detect_fps"] = rates[name, "detected"]
            section["dropped_fps"] = rates[name, "dropped"]
            if section["detect_fps"]:
                section["looks_per_frame"] = round(rates[name, "looks"] / section["detect_fps"], 2)
        return sections

    def _engine_section(self, now: float, median_ms: Optional[float]) -> EngineStatus:
        if median_ms is None or self._statistics.timed_frames < _FRAMES_FOR_A_MEDIAN:
            self._best_ms = None  # a new model starts afresh
        else:
            self._best_ms = min(median_ms, self._best_ms or median_ms)

        setup = self._detection.setup
        backend = setup.backend if setup else None
        loading = self._reconciler.detector.loading
        invalid_at = self._detection.invalid_output_at
        return EngineStatus(
            model=mask(self._reconciler.config.model.source),
            model_sha256=backend.model_sha256 if backend else None,
            runs_on=backend.description if backend else None,
            input_size=f"{backend.layout.input.width}x{backend.layout.input.height}" if backend else None,
            fitting=self._reconciler.detector.fitting_note,
            contexts=backend.contexts if backend else None,
            notes=list(backend.notes) if backend else [],
            progress=loading.progress if loading else None,
            problem=self._reconciler.detector.problem,
            busy_seconds=_seconds_between(self._detection.progressed_at, now),
            best_ms=self._best_ms,
            sees_phantoms=backend is not None and backend.sees_phantoms,
            impossible_output=invalid_at is not None and now - invalid_at < _REPORT_INVALID_OUTPUT_FOR,
        )

    def _classifier_sections(self) -> Dict[str, ClassifierStatus]:
        config = self._reconciler.config
        return {
            name: classifier_section(config, slot, self._undecided_alerts.get(name, 0))
            for name, slot in self._reconciler.classifiers.slots.items()
        }

    def _configuration_section(self) -> ConfigurationStatus:
        problem = self._files.problem
        figures_problem = self._files.saved_figures.problem or self._reconciler.version.figures_problem
        return ConfigurationStatus(
            problem=mask(problem) if problem else None,
            figures_problem=mask(figures_problem) if figures_problem else None,
            saved_figures={camera: list(keys) for camera, keys in self._reconciler.config.saved_figures.items()},
            needs_restart=self._reconciler.needs_restart,
        )


def _seconds_between(start: float, end: float) -> float:
    return round(max(0.0, end - start), 1)


def _camera_section(camera: CameraConfig, feed: Optional[CameraFeed], detected: int, too_slow: bool) -> CameraStatus:
    """Describes a camera, with its rates still 0. It has no feed while it waits for the first model."""
    section = CameraStatus(
        source=str(camera.source),
        state="waiting",
        fault=None,
        covered=False,
        reopened=0,
        frames=detected,
        detected=detected,
        dropped=0,
        skipped=0,
        close_ups=0,
        too_slow=too_slow and bool(camera.lines),
        max_fps=camera.max_fps,
        capture_fps=0.0,
        detect_fps=0.0,
        dropped_fps=0.0,
        looks_per_frame=None,
    )
    if feed is None:
        return section

    counts = feed.receiver.counts
    fault = feed.fault or feed.frozen_fault
    section["state"] = feed.state.value
    if fault:
        section["fault"] = CameraFaultStatus(
            kind=fault.kind, cause=fault.cause, remedy=fault.remedy, detail=fault.detail
        )
    section["covered"] = feed.covered
    section["reopened"] = feed.reopened
    section["frames"] = max(detected, counts.captured)
    section["dropped"] = counts.dropped
    section["skipped"] = counts.skipped
    return section
