"""Checks each alert against the rest of the configuration. The checks that need a model are in scene/alert_rules.py."""

from typing import Collection, Iterator, List, Mapping, Optional, Tuple

from edge.config.options import CameraConfig, Config
from edge.config.options.alerts import LINE, ROUTE, ZONE, AlertConfig, AlertPlace, places_of
from edge.config.parsing import all_known
from edge.config.tree import MissingFigure, Problem, problem_with
from edge.core.errors import UserError, suggest
from edge.util.quoting import quoted


def alert_problems(config: Config) -> Iterator[Problem]:
    """Yields the faults that would keep an alert from ever firing. Values that could not be read are passed over."""
    if not (all_known(config.alerts, config.cameras) and config.cameras):
        return
    for name, alert in config.alerts.items():
        if not all_known(alert):
            continue
        yield from _why_it_fits_no_camera(name, alert, config.cameras)
        if all_known(config.detection):
            yield from _unreachable_count(name, alert, config.detection.max_detections)


def check_alert_name(name: Optional[str], alerts: Collection[str]) -> None:
    """Raises UserError unless a command's name is one of the alerts. None stands for all, so there must be some."""
    if not alerts:
        raise UserError("there are no alerts; add one under `alerts` in the configuration")
    if name is not None and name not in alerts:
        raise UserError(f"there is no alert {quoted(name)}; {suggest(name, alerts)}")


def without_unfitting_alerts(config: Config) -> Tuple[Config, List[Problem]]:
    """Leaves out the alerts that do not fit the camera of --source. Also returns a warning of each."""
    if not all_known(config.alerts, config.cameras):
        return config, []
    kept = {}
    warnings = []
    for name, alert in config.alerts.items():
        if all_known(alert) and any(_why_it_fits_no_camera(name, alert, config.cameras)):
            message = (
                "it is left out, as it does not fit the camera of --source; to try it on another source, use "
                f"--set cameras.{alert.camera or 'NAME'}.source=S instead"
            )
            warnings.append(problem_with(name, f"alerts.{name}", message))
        else:
            kept[name] = alert
    return config.replace(alerts=kept), warnings


def _why_it_fits_no_camera(name: str, alert: AlertConfig, cameras: Mapping[str, CameraConfig]) -> Iterator[Problem]:
    """Yields nothing if the alert watches a camera, or if that depends on a value that could not be read."""
    if not all_known(alert.camera):
        return
    if alert.camera is not None:
        if alert.camera not in cameras:
            message = f"there is no camera {quoted(alert.camera)}; {suggest(alert.camera, cameras)}"
            yield problem_with(alert.camera, f"alerts.{name}.camera", message)
            return
        cameras = {alert.camera: cameras[alert.camera]}
    if not all_known(*cameras.values()):
        return

    place = alert.place
    if place:
        if not all(all_known(place.name, each.zones, each.lines, each.routes) for each in cameras.values()):
            return
        having = {key: camera for key, camera in cameras.items() if place.name in places_of(camera, place.kind)}
        if not having:
            yield problem_with(place.name, f"alerts.{name}.{place.kind}", _missing_place(place, cameras))
            return
        cameras = having
    if all(camera.tracking is False for camera in cameras.values()):
        message = f"an alert needs tracking, and cameras.{next(iter(cameras))}.tracking is false; remove that"
        yield problem_with(name, f"alerts.{name}", message)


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


def _missing_place(place: AlertPlace, cameras: Mapping[str, CameraConfig]) -> str:
    owner = f"camera {next(iter(cameras))} has no" if len(cameras) == 1 else "no camera has a"
    return MissingFigure(f"{owner} {place.kind} {quoted(place.name)}; {_suggest_place(place, cameras)}")


def _suggest_place(place: AlertPlace, cameras: Mapping[str, CameraConfig]) -> str:
    for kind in (ZONE, LINE, ROUTE):
        if any(place.name in places_of(camera, kind) for camera in cameras.values()):
            return f"that is a {kind}, so write `{kind}: {place.name}`"
    names = dict.fromkeys(name for camera in cameras.values() for name in places_of(camera, place.kind))
    if not names:
        return f"add it under the camera's `{place.kind}s`"
    return suggest(place.name, names)


def _unreachable_count(name: str, alert: AlertConfig, max_detections: int) -> Iterator[Problem]:
    if alert.at_least is not None and all_known(alert.at_least, max_detections) and alert.at_least > max_detections:
        message = f"no frame has more than detection.max_detections ({max_detections}); raise that, or lower this"
        yield problem_with(name, f"alerts.{name}.at_least", message)
