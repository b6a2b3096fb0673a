"""What the configuration says about each camera's scene, in the terms of one model."""

from typing import Dict, FrozenSet, Iterable, Mapping, NamedTuple, Optional, Set, Tuple, Union

from edge.config.class_lists import class_lists
from edge.config.class_names import Classes
from edge.config.lists import Shape
from edge.config.options import CameraConfig, Config
from edge.config.options.cameras import LineConfig, ZoneConfig
from edge.config.options.detection import LARGEST_TOP_K
from edge.config.tree import ConfigError, problem_with
from edge.core.errors import UserError
from edge.inference.backend import Selection
from edge.inference.model_classes import ModelClasses
from edge.inference.selection import labels_for_layout, selection_of
from edge.models.layout import ModelLayout
from edge.scene.alert_rules import AlertRule, alert_rules
from edge.scene.classifier_rules import ClassifierRule, classifier_rules, looking_at
from edge.scene.label_kinds import LabelKinds, kinds_of
from edge.util.polygons import Rectangle

WEAK_SHARE = 1 / 3  # of a class's min_score, above which a weak detection can continue a track
_SPARE_BOXES = 100  # beyond max_detections, for those that a camera's rules take out


class ClassLimits(NamedTuple):
    min_score: float
    min_area: float = 0.0  # as a share of the frame
    max_area: float = 1.0


class Figure(NamedTuple):
    """A zone or a line."""

    points: Shape
    labels: FrozenSet[str]  # that it counts
    anchor: str


class Route(NamedTuple):
    first_line: str
    second_line: str
    metres: Optional[float]


class SceneRules(NamedTuple):
    labels: Tuple[str, ...]  # that detections are reported under, by class id
    limits: Mapping[str, ClassLimits]  # of every label that the camera reports
    max_detections: int
    tracking: bool = False
    motion: bool = False
    featureless_is_blind: bool = True  # or else such a picture is an empty scene
    ignore: Tuple[Shape, ...] = ()
    zones: Mapping[str, Figure] = {}
    lines: Mapping[str, Figure] = {}
    routes: Mapping[str, Route] = {}
    region: Optional[Rectangle] = None  # the part of the frame that the model sees. None: all of it
    close_ups: int = 0  # the most extra looks at a frame, as configured. They are taken only with `tracking`
    groups: Mapping[str, FrozenSet[str]] = {}  # each merged label, with the model's own labels that it replaces
    kinds: LabelKinds = LabelKinds()
    classifiers: Mapping[str, ClassifierRule] = {}
    alerts: Mapping[str, AlertRule] = {}
    framing: int = 0  # with alerts, a hash of the options whose edit makes the camera show something else

    @property
    def lowest_min_score(self) -> float:
        return min(limits.min_score for limits in self.limits.values())

    def tracks_same_objects_as(self, other: "SceneRules") -> bool:
        return (
            self.tracking == other.tracking
            and self.limits == other.limits
            and self.ignore == other.ignore
            and self.region == other.region
            and self.groups == other.groups
        )

    def labels_split_since(self, old: "SceneRules") -> Set[str]:
        """Returns the merged labels that have lost a member, so that a track with one may now be something else."""
        return {label for label, members in old.groups.items() if not members <= self.groups.get(label, {label})}


class DetectionPlan(NamedTuple):
    selection: Selection  # for the backend: all that any camera needs
    cameras: Mapping[str, SceneRules]
    default_rules: SceneRules  # for a frame of a camera that was added or removed after the plan was made

    @property
    def labels(self) -> Tuple[str, ...]:
        """The labels that detections are reported under, by class id."""
        return self.default_rules.labels


def make_plan(
    config: Config,
    model_labels: Tuple[str, ...],
    located: bool,
    other_cameras: Optional[Mapping[str, CameraConfig]] = None,
) -> DetectionPlan:
    """Returns each camera's rules, and what the backend must deliver for them. `located` is false for a classifier.

    `other_cameras` are those that a replay has left out of `config`. An alert that fits only one of them is no fault.
    Raises UserError for what this model cannot do.
    """
    classes = ModelClasses(model_labels, config.detection.merge)
    classes.check_names(class_lists(config))
    selection = selection_of(config.detection, model_labels)
    limits = {classes.labels[number]: ClassLimits(selection.min_score) for number in selection.classes}
    groups = classes.groups
    defaults = SceneRules(classes.labels, limits, selection.limit, groups=groups, kinds=kinds_of(limits, groups))
    has_listeners = bool(config.outputs.turned_on() or config.plugins)
    classifiers = classifier_rules(config, classes, located)
    alerts = alert_rules(config, {**config.cameras, **(other_cameras or {})}, classes, located)

    cameras = {}
    for name, camera in config.cameras.items():
        key = f"cameras.{name}"
        if not located:
            _refuse_figures(key, camera)
        rules = _camera_rules(key, camera, classes, defaults)
        own_classifiers = looking_at(rules.limits.keys(), classifiers)
        tracks_are_used = has_listeners or bool(alerts[name] or own_classifiers)
        if located and _wants_tracking(camera, tracks_are_used):
            rules = rules._replace(tracking=True, classifiers=own_classifiers)
        if alerts[name]:
            framing = hash((camera.source, camera.width, camera.height, camera.rotate))
            rules = rules._replace(alerts=alerts[name], framing=framing)
        if config.model.preprocess.resize == "crop":  # the model would see only the middle of a close-up
            rules = rules._replace(close_ups=0)
        cameras[name] = rules
    return DetectionPlan(_selection_for(cameras, defaults, selection), cameras, defaults)


def check_plan(config: Config, layout: ModelLayout, other_cameras: Optional[Mapping[str, CameraConfig]] = None) -> None:
    """Raises what `make_plan` would for this model. It needs no backend, so it can run before an engine is built."""
    make_plan(config, labels_for_layout(config, layout), layout.head.located, other_cameras)


def _selection_for(cameras: Mapping[str, SceneRules], defaults: SceneRules, selection: Selection) -> Selection:
    """Adapts the selection of the `detection` options to what the cameras need."""
    needed = {label for rules in cameras.values() for label in rules.limits}
    if needed and needed != set(defaults.limits):
        numbers = [number for number in selection.classes if defaults.labels[number] in needed]
        selection = selection._replace(classes=numbers)
    if any(rules.tracking or rules.ignore or rules.limits != defaults.limits for rules in cameras.values()):
        # The scenes apply their own thresholds and limit, so the backend must let more through.
        min_score = min(_lowest_useful_score(rules) for rules in (defaults, *cameras.values()))
        selection = selection._replace(min_score=min_score, limit=min(selection.limit + _SPARE_BOXES, LARGEST_TOP_K))
    return selection


def _wants_tracking(camera: CameraConfig, tracks_are_used: bool) -> bool:
    if camera.tracking is not None:
        return camera.tracking
    return tracks_are_used or bool(camera.zones or camera.lines or camera.routes)


def _lowest_useful_score(rules: SceneRules) -> float:
    lowest = rules.lowest_min_score
    return lowest * WEAK_SHARE if rules.tracking else lowest


def _refuse_figures(key: str, camera: CameraConfig) -> None:
    for option, figures in (("zones", camera.zones), ("lines", camera.lines)):
        if figures:
            raise UserError(
                f"{key}.{option}: the model is a classifier, which does not say where things are; remove the {option}, "
                "or choose a detector"
            )


def _camera_rules(key: str, camera: CameraConfig, classes: ModelClasses, defaults: SceneRules) -> SceneRules:
    limits = _class_limits(f"{key}.limits", camera, classes, defaults)
    reported = classes.labels_of(f"{key}.classes", camera.classes).intersection(limits)
    _require_one_of(key, camera.classes, classes, {"detection.classes": limits.keys()})
    wider_lists = {"detection.classes": limits.keys(), f"{key}.classes": reported}

    def figure(figure_key: str, given: Union[ZoneConfig, LineConfig]) -> Figure:
        _require_one_of(figure_key, given.classes, classes, wider_lists)
        return Figure(given.points, classes.labels_of(f"{figure_key}.classes", given.classes), given.anchor)

    _require_common_classes(key, camera, classes, reported)
    return defaults._replace(
        limits={label: limit for label, limit in limits.items() if label in reported},
        motion=camera.motion,
        featureless_is_blind=camera.covered_after is not None,
        region=camera.region,
        close_ups=camera.close_ups,
        ignore=camera.ignore,
        zones={name: figure(f"{key}.zones.{name}", zone) for name, zone in camera.zones.items()},
        lines={name: figure(f"{key}.lines.{name}", line) for name, line in camera.lines.items()},
        routes={name: Route(route.from_, route.to, route.distance) for name, route in camera.routes.items()},
    )


def _require_one_of(key: str, names: Classes, classes: ModelClasses, wider_lists: Mapping[str, Iterable[str]]) -> None:
    """Raises ConfigError if a list that the section's `classes` narrow, given by its key, has none of those."""
    if names is None:
        return
    labels = classes.labels_of(f"{key}.classes", names)
    for wider_key, wider_labels in wider_lists.items():
        if labels.isdisjoint(wider_labels):
            message = f"{wider_key} has none of these; add them there"
            raise ConfigError([problem_with(names[0], f"{key}.classes", message)])


def _require_common_classes(key: str, camera: CameraConfig, classes: ModelClasses, reported: FrozenSet[str]) -> None:
    """Raises ConfigError for a route whose two lines count none of the same labels."""
    for name, route in camera.routes.items():
        first = camera.lines[route.from_].classes
        second = camera.lines[route.to].classes
        if first and second and reported.isdisjoint(classes.labels_of(key, first) & classes.labels_of(key, second)):
            message = "its two lines have no class in common, so it can never count; give both the same classes"
            raise ConfigError([problem_with(second[0], f"{key}.routes.{name}", message)])


def _class_limits(
    key: str, camera: CameraConfig, classes: ModelClasses, defaults: SceneRules
) -> Dict[str, ClassLimits]:
    """Returns the limits of every label in `detection.classes`."""
    limits = dict(defaults.limits)
    given_as: Dict[str, str] = {}  # for each label, the name that its limits stand under
    for name, given in camera.limits.items():
        for label in classes.labels_of(key, (name,)).intersection(defaults.limits):
            first_name = given_as.setdefault(label, name)
            if label in defaults.groups and given != camera.limits[first_name]:
                message = f"{first_name} and {name} are both {label}, but their limits differ; keep one of them"
                raise ConfigError([problem_with(name, key, message)])
            min_score = defaults.limits[label].min_score if given.min_score is None else given.min_score
            limits[label] = ClassLimits(min_score, given.min_area, given.max_area)
    return limits
