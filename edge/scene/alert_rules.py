"""What the configuration says about each alert on one camera, in the terms of one model."""

from typing import AbstractSet, Dict, FrozenSet, Iterator, Mapping, NamedTuple, Optional, Tuple

from edge.config.alert_checks import camera_problems
from edge.config.options import CameraConfig, Config
from edge.config.options.alerts import LINE, ZONE, AlertConfig, AlertPlace
from edge.config.schedule import MINUTES_PER_DAY, DailyPeriod
from edge.config.tree import ConfigError, problem_with
from edge.inference.model_classes import ModelClasses

_ALL_DAY = (DailyPeriod(0, MINUTES_PER_DAY),)
_ALL_WEEK = frozenset(range(7))


class Schedule(NamedTuple):
    periods: Tuple[DailyPeriod, ...] = _ALL_DAY
    days: FrozenSet[int] = _ALL_WEEK  # on which a period may start. Monday is 0

    def includes(self, weekday: int, minute: int) -> bool:
        """Tells whether this minute after midnight, as a clock on the wall shows it, is in one of the periods."""
        for days_ago in (0, 1):
            if (weekday - days_ago) % 7 not in self.days:
                continue
            since_that_midnight = minute + days_ago * MINUTES_PER_DAY
            if any(0 <= since_that_midnight - period.start < period.length for period in self.periods):
                return True
        return False


class AlertCondition(NamedTuple):
    """What must happen in the picture for an alert to be due."""

    place: Optional[AlertPlace]  # None: anywhere in view
    direction: Optional[str]
    labels: FrozenSet[str]
    min_score: float
    stays: Optional[float]
    at_least: Optional[int]

    @property
    def is_passage(self) -> bool:
        """Whether it is about a line or a route."""
        return self.place is not None and self.place.kind != ZONE

    @property
    def is_lasting(self) -> bool:
        """Whether it is about a state that lasts, as a queue does, and not about the moment of an arrival."""
        return self.stays is not None or self.at_least is not None

    @property
    def may_follow_loss(self) -> bool:
        """Whether it may be met by an object that is counted only after it has gone out of sight."""
        return self.place is not None and not self.is_lasting

    @property
    def zone(self) -> Optional[str]:
        return self.place.name if self.place and self.place.kind == ZONE else None


class AlertRule(NamedTuple):
    condition: AlertCondition
    schedule: Schedule
    cooldown: float


def alert_rules(config: Config, camera_name: str, classes: ModelClasses, located: bool) -> Dict[str, AlertRule]:
    """Returns the alerts that watch a camera, by name. Raises ConfigError for one that could never fire on it."""
    camera = config.cameras[camera_name]
    rules = {}
    for name, alert in config.alerts.items():
        if not alert.watches(camera_name):
            continue
        if not located:
            message = "the model is a classifier, which gives no objects to follow; remove this, or choose a detector"
            raise ConfigError([problem_with(name, f"alerts.{name}", message)])
        # `edge replay` makes up a camera if there is none, and no alert has been checked against that one.
        problems = list(camera_problems(name, alert, {camera_name: camera}))
        if problems:
            raise ConfigError(problems)

        class_keys = {"detection.classes": config.detection.classes}
        class_keys.update((f"cameras.{camera_name}.{key}", names) for key, names in _class_lists(camera, alert.place))
        wider_lists = {key: classes.labels_of(key, names) for key, names in class_keys.items()}
        labels = _labels_of(name, alert, classes, wider_lists)
        condition = AlertCondition(
            alert.place, alert.direction, labels, alert.min_score or 0.0, alert.stays, alert.at_least
        )
        rules[str(name)] = AlertRule(condition, _schedule_of(alert), alert.cooldown)
    return rules


def _class_lists(camera: CameraConfig, place: Optional[AlertPlace]) -> Iterator[Tuple[str, Optional[Tuple[str, ...]]]]:
    """Yields the key and the value of each option of the camera that narrows the classes which reach the place."""
    yield "classes", camera.classes
    if place is None:
        return
    if place.kind == ZONE:
        yield f"zones.{place.name}.classes", camera.zones[place.name].classes
        return
    if place.kind == LINE:
        lines = [place.name]
    else:
        route = camera.routes[place.name]
        lines = [getattr(route, "from"), route.to]
    for line in lines:
        yield f"lines.{line}.classes", camera.lines[line].classes


def _labels_of(
    name: str, alert: AlertConfig, classes: ModelClasses, wider_lists: Mapping[str, AbstractSet[str]]
) -> FrozenSet[str]:
    """Returns the labels that the alert is about. Raises ConfigError if a wider list keeps one of its classes away."""
    key = f"alerts.{name}.classes"
    problems = []
    for class_name in alert.classes or ():
        own_labels = classes.labels_of(key, (class_name,))
        lacking = [wider_key for wider_key, labels in wider_lists.items() if own_labels.isdisjoint(labels)]
        if lacking:
            message = f"{class_name} never gets here, as {lacking[0]} lacks it; add it there, or remove it here"
            problems.append(problem_with(class_name, key, message))
    if problems:
        raise ConfigError(problems)

    labels = classes.labels_of(key, alert.classes)
    for wider_key, wider_labels in wider_lists.items():
        labels = labels.intersection(wider_labels)
        if not labels:
            message = f"it can never fire, as {wider_key} has no class that gets that far; add one there"
            raise ConfigError([problem_with(name, f"alerts.{name}", message)])
    return labels


def _schedule_of(alert: AlertConfig) -> Schedule:
    days = frozenset(day for day_range in alert.days or () for day in day_range)
    return Schedule(alert.hours or _ALL_DAY, days or _ALL_WEEK)
