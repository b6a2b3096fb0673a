"""Turns the daemon's status into what the outputs tell others: health events, and the heartbeat."""

import time
from typing import Dict, Mapping, Optional

from typing_extensions import TypedDict

from edge.core.events import HEALTH_CHANGED, Event
from edge.core.status import CameraStatus, ClassifierStatus, Status
from edge.health.changes import HealthChanges
from edge.health.check import CRITICAL, UNKNOWN
from edge.store.writer import StoreWriter

_STARTING = 60.0  # seconds in which a model or camera that is not ready yet is no news


class CameraHeartbeat(TypedDict):
    state: str
    capture_fps: float
    detect_fps: float
    dropped_fps: float


class ClassifierHeartbeat(TypedDict):
    state: str
    model_sha256: Optional[str]


class DeviceHeartbeat(TypedDict):
    """A summary of the status, for whoever watches a fleet."""

    device: str
    run: str
    version: str
    uptime_seconds: float
    detect_fps: float
    health: str
    faults: Dict[str, str]  # the status of each check that is at fault
    cameras: Dict[str, CameraHeartbeat]
    max_temperature: Optional[float]
    temperatures: Dict[str, float]
    throttled: Optional[bool]
    duty: float
    board: Optional[str]
    config_sha256: str
    model_sha256: Optional[str]
    classifiers: Dict[str, ClassifierHeartbeat]


class HealthReporter:
    """Goes on from the last health event in the store, so that a restart does not report a known fault again."""

    def __init__(self, store: StoreWriter) -> None:
        self.heartbeat: Optional[DeviceHeartbeat] = None  # replaced, never changed
        self._store = store
        self._changes: Optional[HealthChanges] = None  # until the daemon has started up

    def update(self, status: Status, config_sha256: str) -> Optional[Event]:
        """Renews the heartbeat, and returns an event if the health has changed. Call it each second."""
        now = time.monotonic()
        if self._changes is None and self._has_started_up(status):
            self._changes = HealthChanges(now, self._store.last_faults)
        if self._changes is None:
            self.heartbeat = _heartbeat(status, UNKNOWN, {}, config_sha256)
            return None
        fields = self._changes.update(now, status["health"]["checks"])
        self.heartbeat = _heartbeat(status, self._changes.status, self._changes.faults, config_sha256)
        return Event(HEALTH_CHANGED, time.time(), fields) if fields else None

    def _has_started_up(self, status: Status) -> bool:
        is_under_way = status["detect_fps"] > 0 or status["health"]["status"] == CRITICAL
        store_has_answered = self._store.totals is not None or self._store.problem is not None
        return (is_under_way and store_has_answered) or status["uptime_seconds"] > _STARTING


def _heartbeat(status: Status, health: str, faults: Mapping[str, str], config_sha256: str) -> DeviceHeartbeat:
    board = status["board"]
    return DeviceHeartbeat(
        device=status["device"],
        run=status["run"],
        version=status["version"],
        uptime_seconds=status["uptime_seconds"],
        detect_fps=status["detect_fps"],
        health=health,
        faults=dict(faults),
        cameras={name: _camera_heartbeat(camera) for name, camera in status["cameras"].items()},
        max_temperature=board["max_temperature"],
        temperatures=board["temperatures"],
        throttled=board["throttled"],
        duty=status["thermal"]["duty"],
        board=board["model"],
        config_sha256=config_sha256,
        model_sha256=status["engine"]["model_sha256"],
        classifiers={name: _classifier_heartbeat(classifier) for name, classifier in status["classifiers"].items()},
    )


def _camera_heartbeat(camera: CameraStatus) -> CameraHeartbeat:
    return CameraHeartbeat(
        state=camera["state"],
        capture_fps=camera["capture_fps"],
        detect_fps=camera["detect_fps"],
        dropped_fps=camera["dropped_fps"],
    )


def _classifier_heartbeat(classifier: ClassifierStatus) -> ClassifierHeartbeat:
    return ClassifierHeartbeat(state=classifier["state"], model_sha256=classifier["model_sha256"])
