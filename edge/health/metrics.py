"""The daemon's state as Prometheus metrics. Nothing is worked out until a scrape asks."""

from itertools import accumulate
from typing import Any, Callable, Counter, Dict, Iterator, Mapping, NamedTuple, Optional, Tuple

from prometheus_client import CollectorRegistry, Metric, ProcessCollector

from edge.board.sensors import governed_temperature
from edge.config.options import CAMERA_CHECKS, Config
from edge.core.events import Occupancy
from edge.core.status import BoardReading, HealthReport, Status
from edge.health.check import CRITICAL, EXIT_STATUS, UNKNOWN, Check, verdict
from edge.health.statistics import BUCKET_BOUNDS, STAGES, RunStatistics
from edge.health.status_file import STALE_AFTER

# Without the prefix `edge_`. A name that ends in _total is a counter, and any other but the histogram's is a gauge.
METRICS = {
    "info": "Always 1. Its labels tell which unit, release and model this is.",
    "uptime_seconds": "Time since the daemon started.",
    "health_status": "The exit status of edge health: 0 ok, 1 degraded, 2 critical.",
    "health_check_status": "Each check that can tell: 0 ok, 1 degraded, 2 critical.",
    "camera_up": "Whether the camera gives frames.",
    "camera_reopens_total": "Times that the camera was opened again after a fault.",
    "frames_captured_total": "Frames that the camera gave.",
    "frames_detected_total": "Frames that went through the model.",
    "frames_dropped_total": "Frames that a newer one replaced before their turn.",
    "frames_skipped_total": "Frames that were passed over because nothing moved.",
    "close_ups_total": "Further looks at parts of frames, for objects that are too small for the look at the whole.",
    "stage_duration_seconds": "Time that a frame spent in each stage.",
    "classifier_info": "Always 1. Its labels tell which model the classifier in use is.",
    "classifier_up": "Whether the classifier is in use, if only the one from before an edit.",
    "classifier_crops_total": "Crops that went through the classifier.",
    "classifier_crop_seconds": "The engine's time for one crop.",
    "classifier_undecided_alerts_total": "Alerts that waited for the classifier until their objects had gone.",
    "detections_total": "Boxes, summed over all frames.",
    "objects": "Tracked objects in view now.",
    "zone_objects": "Tracked objects in the zone now.",
    "zone_entries_total": "Objects that entered the zone.",
    "line_crossings_total": "Objects that crossed the line.",
    "saved_figures": "Figures that were saved or removed on the page, and so differ from the configuration's files.",
    "alert_on": "Whether the alert is switched on.",
    "output_waiting_events": "Events that the output has yet to deliver: the depth of its outbox.",
    "output_lost_events_total": "Events that the output will never deliver.",
    "output_lost_frames_total": "Frame records that were not written.",
    "temperature_celsius": "Temperature of each thermal zone.",
    "thermal_governed_celsius": "The hotter of CPU and GPU, to which the limits apply.",
    "thermal_limit_celsius": "Where edge slows and pauses detection, and where the hardware throttles.",
    "thermal_duty_ratio": "Share of time that the heat governor allows the engine.",
    "throttled": "Whether the kernel is cutting clocks for heat.",
    "clock_hertz": "Clock rate of each part.",
    "clock_max_hertz": "Highest clock rate that the power mode allows.",
    "load_ratio": "Share of time that the part is busy.",
    "memory_available_bytes": "Memory that CPU and GPU can still use.",
    "memory_size_bytes": "Memory of the board.",
    "fan_ratio": "The fan's setting, as a share of its highest.",
    "fan_rpm": "The fan's measured speed.",
    "power_watts": "Power that the whole board draws.",
    "rail_power_watts": "Power on each rail. The input rail includes the others.",
    "input_volts": "Voltage of the supply.",
    "supply_alarms_total": "Times since the boot that the hardware throttled for under-voltage or over-current.",
}
_HISTOGRAM = "stage_duration_seconds"

Sample = Tuple[str, Optional[float], Dict[str, str]]  # name, value and labels. One without a value is left out


class MetricsSource(NamedTuple):
    """All that one scrape reads."""

    config: Config
    status: Status
    statistics: RunStatistics
    occupancy: Mapping[str, Occupancy]


def _label_value(value: Optional[str]) -> str:
    """Escapes bytes that are no UTF-8, which a file's name may hold."""
    return (value or "").encode(errors="backslashreplace").decode()


def _ratio(percent: Optional[float]) -> Optional[float]:
    return None if percent is None else round(percent / 100, 4)


def _identity(status: Status) -> Iterator[Sample]:
    board = status["board"]
    engine = status["engine"]
    facts = {
        "device": status["device"],
        "version": status["version"],
        "board": board["model"],
        "l4t": board["l4t"],
        "power_mode": board["power"]["mode"],
        "model_sha256": engine["model_sha256"],
        "runs_on": engine["runs_on"],
    }
    yield "info", 1, {name: _label_value(fact) for name, fact in facts.items() if fact}
    yield "uptime_seconds", round(status["uptime_seconds"] + status["age"], 1), {}


def _severity(status: str) -> Optional[int]:
    return None if status == UNKNOWN else EXIT_STATUS[status]


def _health(report: HealthReport) -> Iterator[Sample]:
    yield "health_status", _severity(report["status"]), {}
    for check in report["checks"]:
        labels = {"check": check["name"], "ignored": str(check["ignored"]).lower()}
        kind, _, camera = check["name"].partition(".")
        if kind in CAMERA_CHECKS:
            labels["camera"] = camera
        yield "health_check_status", _severity(check["status"]), labels


def _cameras(status: Status) -> Iterator[Sample]:
    for name, camera in status["cameras"].items():
        labels = {"camera": name}
        if camera["state"] != "waiting":  # a camera that waits for the model has not been tried yet
            yield "camera_up", camera["state"] == "streaming" and not camera["fault"], labels
        yield "camera_reopens_total", camera["reopened"], labels
        yield "frames_captured_total", camera["frames"], labels
        yield "frames_detected_total", camera["detected"], labels
        yield "frames_dropped_total", camera["dropped"], labels
        yield "frames_skipped_total", camera["skipped"], labels
        yield "close_ups_total", camera["close_ups"], labels
        yield "saved_figures", len(status["configuration"]["saved_figures"].get(name, ())), labels


def _classifiers(status: Status) -> Iterator[Sample]:
    for name, classifier in status["classifiers"].items():
        labels = {"classifier": name}
        crop_ms = classifier["crop_ms"]
        yield "classifier_up", classifier["runs_on"] is not None, labels
        yield "classifier_crops_total", classifier["crops"], labels
        yield "classifier_undecided_alerts_total", classifier["undecided_alerts"], labels
        yield "classifier_crop_seconds", None if crop_ms is None else round(crop_ms / 1000, 6), labels
        if classifier["model_sha256"] and classifier["precision"]:
            facts = {"model_sha256": classifier["model_sha256"], "precision": classifier["precision"]}
            yield "classifier_info", 1, {**labels, **facts}


def _scenes(source: MetricsSource) -> Iterator[Sample]:
    """Yields lines and zones from 0 on, since Prometheus would miss the first step of a series that began at 1."""
    statistics = source.statistics
    for name, camera in source.config.cameras.items():
        labels = {"camera": name}
        occupancy = source.occupancy.get(name)
        boxes: Counter[str] = Counter()
        for label, count in dict(statistics.boxes.get(name, {})).items():
            boxes[_label_value(label)] += count
        for label, count in boxes.items():
            yield "detections_total", count, {**labels, "label": label}
        if occupancy:
            yield "objects", sum(occupancy.in_view.values()), labels
        for zone in camera.zones:
            yield "zone_entries_total", statistics.entries[name, zone], {**labels, "zone": zone}
            if occupancy and zone in occupancy.in_zones:
                yield "zone_objects", sum(occupancy.in_zones[zone].values()), {**labels, "zone": zone}
        for line in camera.lines:
            for direction in ("in", "out"):
                count = statistics.crossings[name, line, direction]
                yield "line_crossings_total", count, {**labels, "line": line, "direction": direction}


def _alerts(status: Status) -> Iterator[Sample]:
    for name, alert in status["alerts"].items():
        yield "alert_on", alert["on"], {"alert": name}


def _outputs(status: Status) -> Iterator[Sample]:
    for name, output in status["outputs"].items():
        yield "output_waiting_events", output["waiting"], {"output": name}
        yield "output_lost_events_total", output["lost"], {"output": name}
        yield "output_lost_frames_total", output.get("frames_lost"), {"output": name}


def _heat(source: MetricsSource) -> Iterator[Sample]:
    board = source.status["board"]
    limits = source.config.board.thermal
    for zone, celsius in board["temperatures"].items():
        yield "temperature_celsius", celsius, {"zone": _label_value(zone)}
    yield "thermal_governed_celsius", governed_temperature(board), {}
    yield "thermal_limit_celsius", limits.slow_at, {"action": "slow"}
    yield "thermal_limit_celsius", limits.pause_at, {"action": "pause"}
    yield "thermal_limit_celsius", board["throttles_at"], {"action": "throttle"}
    yield "thermal_duty_ratio", source.status["thermal"]["duty"], {}
    yield "throttled", board["throttled"], {}
    yield "fan_ratio", _ratio(board["fan"]["percent"]), {}
    yield "fan_rpm", board["fan"]["rpm"], {}


def _board(board: BoardReading) -> Iterator[Sample]:
    clocks = board["clocks"]
    yield "clock_hertz", clocks["cpu"], {"part": "cpu"}
    yield "clock_hertz", clocks["gpu"], {"part": "gpu"}
    yield "clock_hertz", clocks["memory"], {"part": "memory"}
    yield "clock_max_hertz", clocks["cpu_max"], {"part": "cpu"}
    yield "clock_max_hertz", clocks["gpu_max"], {"part": "gpu"}
    yield "load_ratio", _ratio(board["load"]["cpu"]), {"part": "cpu"}
    yield "load_ratio", _ratio(board["load"]["gpu"]), {"part": "gpu"}
    yield "memory_available_bytes", board["memory"]["available"], {}
    yield "memory_size_bytes", board["memory"]["total"], {}
    power = board["power"]
    yield "power_watts", power["total"], {}
    for rail, watts in power["rails"].items():
        yield "rail_power_watts", watts, {"rail": _label_value(rail)}
    yield "input_volts", power["input_voltage"], {}
    yield "supply_alarms_total", power["alarms"], {}


def _samples(source: MetricsSource) -> Iterator[Sample]:
    status = source.status
    yield from _identity(status)
    if status["age"] > STALE_AFTER:  # the main thread is frozen, and its last readings must not pass for new ones
        yield from _health(verdict([Check("daemon", CRITICAL, "frozen")]))
        return
    yield from _health(status["health"])
    yield from _cameras(status)
    yield from _classifiers(status)
    yield from _scenes(source)
    yield from _alerts(status)
    yield from _outputs(status)
    yield from _heat(source)
    yield from _board(status["board"])


def _empty_family(name: str) -> Metric:
    if name.endswith("_total"):
        # The library adds the suffix of a counter itself.
        return Metric(f"edge_{name[: -len('_total')]}", METRICS[name], "counter")
    return Metric(f"edge_{name}", METRICS[name], "histogram" if name == _HISTOGRAM else "gauge")


def _add_histograms(family: Metric, source: MetricsSource) -> None:
    bounds = [*map(str, BUCKET_BOUNDS), "+Inf"]
    for camera in source.config.cameras:
        for stage in STAGES:
            histogram = source.statistics.histograms.get((camera, stage))
            if histogram is None:
                continue
            labels = {"camera": camera, "stage": stage}
            totals = list(accumulate(histogram.counts.copy()))
            for bound, total in zip(bounds, totals):
                family.add_sample(f"{family.name}_bucket", {**labels, "le": bound}, total)
            family.add_sample(f"{family.name}_count", labels, totals[-1])
            family.add_sample(f"{family.name}_sum", labels, histogram.sum)


class _StatusCollector:
    def __init__(self, read_source: Callable[[], MetricsSource]) -> None:
        self._read_source = read_source

    def collect(self) -> Iterator[Metric]:
        source = self._read_source()
        source.statistics.tally()
        families = {name: _empty_family(name) for name in METRICS}
        _add_histograms(families[_HISTOGRAM], source)
        for name, value, labels in _samples(source):
            if value is not None:
                families[name].add_sample(f"edge_{name}", labels, float(value))
        return (family for family in families.values() if family.samples)


def make_registry(read_source: Callable[[], MetricsSource]) -> CollectorRegistry:
    """Returns a registry that calls `read_source` at each scrape."""
    registry = CollectorRegistry()
    collector: Any = _StatusCollector(read_source)  # the library's base class is not public in every release
    registry.register(collector)
    ProcessCollector(registry=registry)
    return registry
