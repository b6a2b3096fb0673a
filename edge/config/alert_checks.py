"""Checks each alert against the rest of the configuration. The checks that need a model are in scene/alert_rules.py."""

from typing import Any, Iterator, Mapping

from edge.config.options import CameraConfig, Config
from edge.config.options.alerts import LINE, ROUTE, ZONE, AlertConfig, AlertPlace
from edge.config.parsing import all_known
from edge.config.tree import Problem, problem_with
from edge.core.errors import suggest
from edge.util.masking import mask


def alert_problems(config: Config) -> Iterator[Problem]:
    """Yields the faults that would keep an alert from ever firing. Values that could not be read are passed over."""
    if not (all_known(config.alerts, config.cameras) and config.cameras):
        return
    for name, alert in config.alerts.items():
        if not (all_known(alert) and all_known(alert.camera)):
            continue
        if alert.camera is not None and alert.camera not in config.cameras:
            message = f"there is no camera {mask(alert.camera)!r}; {suggest(alert.camera, config.cameras)}"
            yield problem_with(alert.camera, f"alerts.{name}.camera", message)
            continue
        cameras = {key: camera for key, camera in config.cameras.items() if alert.watches(key) and all_known(camera)}
        yield from camera_problems(name, alert, cameras)
        if all_known(config.detection):
            yield from _unreachable_count(name, alert, config.detection.max_detections)


def camera_problems(name: str, alert: AlertConfig, cameras: Mapping[str, CameraConfig]) -> Iterator[Problem]:
    """Yields the faults of an alert on the cameras that it watches."""
    for camera_name, camera in cameras.items():
        if camera.tracking is False:
            remedy = "remove that" if alert.camera else "remove that, or give the alert another `camera`"
            message = f"an alert needs tracking, and cameras.{camera_name}.tracking is false; {remedy}"
            yield problem_with(name, f"alerts.{name}", message)
    place = alert.place
    if place and all_known(place.name):
        yield from _missing_place(f"alerts.{name}.{place.kind}", place, cameras)


def alert_warnings(config: Config) -> Iterator[Problem]:
    """Yields the warnings about a valid configuration whose class options are known."""
    for name, alert in config.alerts.items():
        if alert.min_score is None:
            continue
        limits = [limit for camera in config.cameras.values() for limit in camera.limits.values()]
        thresholds = [config.detection.min_score, *(limit.min_score for limit in limits)]
        if all(threshold is None or alert.min_score < threshold for threshold in thresholds):
            message = (
                f"it has no effect, as detection.min_score ({config.detection.min_score:g}) drops weaker boxes first; "
                "lower that, or remove this"
            )
            yield problem_with(name, f"alerts.{name}.min_score", message)


def _places_of(camera: CameraConfig, kind: str) -> Mapping[str, Any]:
    places: Mapping[str, Mapping[str, Any]] = {ZONE: camera.zones, LINE: camera.lines, ROUTE: camera.routes}
    return places[kind]


def _missing_place(key: str, place: AlertPlace, cameras: Mapping[str, CameraConfig]) -> Iterator[Problem]:
    if not all(all_known(camera.zones, camera.lines, camera.routes) for camera in cameras.values()):
        return
    having = [name for name, camera in cameras.items() if place.name in _places_of(camera, place.kind)]
    lacking = [name for name in cameras if name not in having]
    if not lacking:
        return
    if having:
        remedy = f"an alert without `camera` watches every camera, so add `camera: {having[0]}`"
    else:
        remedy = _suggest_place(place, cameras)
    owner = f"camera {lacking[0]} has no" if having or len(cameras) == 1 else "no camera has a"
    yield problem_with(place.name, key, f"{owner} {place.kind} {mask(place.name)!r}; {remedy}")


def _suggest_place(place: AlertPlace, cameras: Mapping[str, CameraConfig]) -> str:
    for kind in (ZONE, LINE, ROUTE):
        if any(place.name in _places_of(camera, kind) for camera in cameras.values()):
            return f"that is a {kind}, so write `{kind}: {place.name}`"
    names = dict.fromkeys(name for camera in cameras.values() for name in _places_of(camera, place.kind))
    if not names:
        return f"add it under the camera's `{place.kind}s`"
    return suggest(place.name, names)


def _unreachable_count(name: str, alert: AlertConfig, max_detections: int) -> Iterator[Problem]:
    if alert.at_least is not None and all_known(alert.at_least, max_detections) and alert.at_least > max_detections:
        message = f"no frame has more than detection.max_detections ({max_detections}); raise that, or lower this"
        yield problem_with(name, f"alerts.{name}.at_least", message)
