"""All that the routes may read of the daemon."""

import time
from typing import Callable, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from edge.config.lists import Shape
from edge.config.options import CameraConfig, Config
from edge.core.commands import CommandQueue
from edge.core.events import Occupancy
from edge.core.status import CameraFaultStatus, Status
from edge.health.statistics import RunStatistics
from edge.store.tables import LineTotals
from edge.util.polygons import Rectangle
from edge.web.live_frames import LiveFrames
from edge.web.readings import Readings

_NO_PICTURE_IN_STATE = {
    "waiting": "The camera starts when the model is ready",
    "opening": "Opening the camera",
    "ended": "The recording has ended",
}
_LONGEST_FAULT = 150  # characters that fit over a camera's picture on a small phone


def _fault_in_brief(fault: CameraFaultStatus) -> str:
    """Returns a fault's cause and the first sentence of its remedy. The health check has the rest, and the detail."""
    remedy, _, _ = fault["remedy"].partition(". ")
    text = f"No picture: {fault['cause']}; {remedy}"
    if len(text) > _LONGEST_FAULT:
        return f"No picture: {fault['cause']}; its health check has the remedy"
    return text


class ModelSummary(NamedTuple):
    """What the page needs to know of the model in use."""

    labels: List[str]  # those that are detected
    camera_labels: Mapping[str, List[str]]  # those that each camera reports
    located: bool  # False for a classifier, which gives no boxes


class CameraFigures(NamedTuple):
    """What a snapshot or a stream shows of a camera's figures. Each zone and line comes with its caption."""

    zones: List[Tuple[Shape, str]]
    lines: List[Tuple[Shape, str]]
    ignore: Sequence[Shape]
    region: Optional[Rectangle]


class DaemonView:
    """The main thread calls `update` each second. Routes run in other threads, and change only by `commands`."""

    config: Config  # exists once the view is `ready`

    def __init__(
        self,
        live_frames: LiveFrames,
        statistics: RunStatistics,
        occupancy: Callable[[], Mapping[str, Occupancy]],
        line_totals: Callable[[], Optional[LineTotals]],
        model: Callable[[], Optional[ModelSummary]],
        commands: CommandQueue,
    ) -> None:
        self.live_frames = live_frames
        self.statistics = statistics
        self.occupancy = occupancy
        self.model = model
        self.commands = commands
        self.readings = Readings()
        self._line_totals = line_totals
        self._status: Optional[Status] = None

    def update(self, config: Config, status: Status) -> None:
        self.config = config
        self._status = status
        self.readings.add(status["monotonic"], status)

    def show_config(self, config: Config) -> None:
        """Has the routes show a configuration that differs only in figures, without waiting for the next update."""
        self.config = config

    @property
    def ready(self) -> bool:
        """Whether there has been an update. No route may run before that."""
        return self._status is not None

    @property
    def status(self) -> Status:
        """The latest status with its age, as `edge status --json` prints it."""
        status = self._status
        assert status is not None
        aged = status.copy()
        aged["age"] = time.monotonic() - status["monotonic"]
        return aged

    def why_no_picture(self, name: str) -> Optional[str]:
        """Returns what to show in place of the camera's picture, or None if frames should be coming."""
        status = self.status
        camera = status["cameras"].get(name)
        if camera is None:  # an edit has just added it
            return _NO_PICTURE_IN_STATE["opening"]
        if camera["fault"]:
            return _fault_in_brief(camera["fault"])
        if camera["state"] != "streaming":
            return _NO_PICTURE_IN_STATE.get(camera["state"], "No picture")
        if status["engine"]["runs_on"] is None:
            return "The picture returns when the model is ready"
        if not status["thermal"]["duty"]:
            return "Paused for heat"
        return None

    def objects_in_zone(self, camera: str, zone: str) -> Optional[Mapping[str, int]]:
        """Returns how many objects of each label are in a zone, or None while it is not watched."""
        occupancy = self.occupancy().get(camera)
        return occupancy.in_zones.get(zone) if occupancy else None

    def count_in_zone(self, camera: str, zone: str) -> Optional[int]:
        by_label = self.objects_in_zone(camera, zone)
        return None if by_label is None else sum(by_label.values())

    def figures(self, camera_name: str) -> CameraFigures:
        camera = self.config.cameras.get(camera_name) or CameraConfig()  # it may just have been removed
        zones = [(zone.points, self._zone_caption(camera_name, name)) for name, zone in camera.zones.items()]
        lines = [(line.points, self._line_caption(camera_name, name)) for name, line in camera.lines.items()]
        return CameraFigures(zones, lines, camera.ignore, camera.region)

    def _zone_caption(self, camera: str, zone: str) -> str:
        count = self.count_in_zone(camera, zone)
        return f"{zone}: {'?' if count is None else count} inside"

    def _line_caption(self, camera: str, line: str) -> str:
        totals = self._line_totals()
        if totals is None:
            return f"{line}: ? in, ? out"
        return f"{line}: {totals.get((camera, line, 'in'), 0)} in, {totals.get((camera, line, 'out'), 0)} out"
