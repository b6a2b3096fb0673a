"""What the configuration says about each alert on each camera, in the terms of one model."""

import enum
from typing import Dict, FrozenSet, Iterator, Mapping, NamedTuple, Optional, Tuple

from edge.config.class_lists import attribute_class_lists, class_lists_before
from edge.config.class_names import Classes
from edge.config.options import CameraConfig, Config
from edge.config.options.alerts import ZONE, AlertConfig, AlertPlace
from edge.config.schedule import MINUTES_PER_DAY, DailyPeriod
from edge.config.tree import ConfigError, Problem, problem_with
from edge.core.attributes import Attributes
from edge.inference.model_classes import ModelClasses
from edge.models.labels import normalise_label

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


class AttributeMatch(enum.Enum):
    """How an object's attributes compare with those that an alert asks for."""

    WANTED = enum.auto()  # it has them all, as any object has if the alert asks for none
    UNKNOWN = enum.auto()  # it may turn out to have them
    OTHER = enum.auto()


class AlertCondition(NamedTuple):
    """What must happen in the picture for an alert to be due."""

    place: Optional[AlertPlace]  # None: anywhere in view
    direction: Optional[str]
    labels: FrozenSet[str]
    min_score: float
    stays: Optional[float]
    at_least: Optional[int]
    attributes: Mapping[str, FrozenSet[str]]  # by classifier, the normalised labels of which an object must have one

    def match(self, attributes: Attributes) -> AttributeMatch:
        match = AttributeMatch.WANTED
        for classifier, labels in self.attributes.items():
            if classifier not in attributes:
                match = AttributeMatch.UNKNOWN
            elif normalise_label(attributes[classifier].label) not in labels:
                return AttributeMatch.OTHER
        return match

    @property
    def is_passage(self) -> bool:
        """Whether it is about a line or a route."""
        return self.place is not None and self.place.kind != ZONE

    @property
    def is_lasting(self) -> bool:
        """Whether it is about a state that lasts, as a queue does, and not about the moment of an arrival."""
        return self.stays is not None or self.at_least is not None

    @property
    def is_arrival(self) -> bool:
        """Whether it is about the moment at which a stay begins."""
        return not (self.is_passage or self.is_lasting)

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


_LabelLists = Mapping[str, FrozenSet[str]]  # the labels that each list of classes lets through, by the list's key


def alert_rules(
    config: Config, cameras: Mapping[str, CameraConfig], classes: ModelClasses, located: bool
) -> Dict[str, Dict[str, AlertRule]]:
    """Returns the alerts of each camera, by name. Raises ConfigError for a class that no camera gives to its alert."""
    rules: Dict[str, Dict[str, AlertRule]] = {camera_name: {} for camera_name in cameras}
    for name, alert in config.alerts.items():
        if not located:
            message = "the model is a classifier, which gives no objects to follow; remove this, or choose a detector"
            raise ConfigError([problem_with(name, f"alerts.{name}", message)])
        lists_by_camera = {
            camera_name: _label_lists(config, alert, camera_name, camera, classes)
            for camera_name, camera in cameras.items()
            if alert.watches(camera_name, camera)
        }
        key = f"alerts.{name}.classes"
        problems = list(_unreached_classes(key, alert.classes, classes, lists_by_camera))
        if problems:
            raise ConfigError(problems)

        own_labels = classes.labels_of(key, alert.classes)
        for camera_name, label_lists in lists_by_camera.items():
            labels = own_labels.intersection(*label_lists.values())
            if labels:
                rule = AlertRule(_condition_of(alert, labels), _schedule_of(alert), alert.cooldown)
                rules[camera_name][str(name)] = rule
        if alert.attributes and lists_by_camera and not any(name in alerts for alerts in rules.values()):
            raise ConfigError([_no_classified_class(name, alert)])
    return rules


def _condition_of(alert: AlertConfig, labels: FrozenSet[str]) -> AlertCondition:
    attributes = {str(name): frozenset(map(normalise_label, wanted)) for name, wanted in alert.attributes.items()}
    return AlertCondition(
        alert.place, alert.direction, labels, alert.min_score or 0.0, alert.stays, alert.at_least, attributes
    )


def _no_classified_class(name: str, alert: AlertConfig) -> Problem:
    lists = " and ".join(f"classifiers.{classifier}.classes" for classifier in alert.attributes)
    message = f"no class that gets to this alert is in {lists}, so it can never fire; add one there"
    return problem_with(next(iter(alert.attributes)), f"alerts.{name}.attributes", message)


def _label_lists(
    config: Config, alert: AlertConfig, camera_name: str, camera: CameraConfig, classes: ModelClasses
) -> _LabelLists:
    lists = {
        "detection.classes": config.detection.classes,
        **class_lists_before(alert.place, camera_name, camera),
        **attribute_class_lists(config, alert),
    }
    return {key: classes.labels_of(key, names) for key, names in lists.items()}


def _unreached_classes(
    key: str, names: Classes, classes: ModelClasses, lists_by_camera: Mapping[str, _LabelLists]
) -> Iterator[Problem]:
    """Yields a fault for each of an alert's classes that gets to it on none of the cameras that it watches."""
    for name in names or ():
        labels = classes.labels_of(key, (name,))
        obstacles = [_list_that_stops(labels, label_lists) for label_lists in lists_by_camera.values()]
        if obstacles and all(obstacles):
            message = f"{name} never gets here, as {obstacles[0]} lacks it; add it there, or remove it here"
            yield problem_with(name, key, message)


def _list_that_stops(labels: FrozenSet[str], label_lists: _LabelLists) -> Optional[str]:
    for key, let_through in label_lists.items():
        labels &= let_through
        if not labels:
            return key
    return None


def _schedule_of(alert: AlertConfig) -> Schedule:
    days = frozenset(day for day_range in alert.days or () for day in day_range)
    return Schedule(alert.hours or _ALL_DAY, days or _ALL_WEEK)
