"""What a configuration asks of a model, and how an open model runs under it."""

from typing import Dict, Set, Tuple

from edge.config.class_lists import camera_class_lists, class_lists, classifier_class_lists
from edge.config.options import Config
from edge.core.errors import UserError
from edge.inference.backend import Backend
from edge.inference.selection import labels_for_layout
from edge.scene.rules import make_plan
from edge.service.detection_loop import ModelSetup


def make_setup(backend: Backend, config: Config) -> ModelSetup:
    """Raises UserError if the configuration asks for classes or figures that this model cannot give."""
    labels = labels_for_layout(config, backend.layout)
    return ModelSetup(backend, labels, make_plan(config, labels, backend.layout.head.located))


def same_detector(one: Config, other: Config) -> bool:
    """Tells whether two configurations agree in all that can make the opening of a model fail."""
    return (
        one.model == other.model
        and one.detection == other.detection
        and dict(camera_class_lists(one)) == dict(camera_class_lists(other))
        and _alert_demands(one) == _alert_demands(other)
        and dict(classifier_class_lists(one)) == dict(classifier_class_lists(other))
    )


def _alert_demands(config: Config) -> Dict[str, Tuple[object, ...]]:
    """Returns the options of each alert that a model may be unable to serve."""
    return {name: (alert.camera, alert.place, alert.classes, alert.attributes) for name, alert in config.alerts.items()}


def with_plan_of(config: Config, setup: ModelSetup) -> ModelSetup:
    """Puts a model under a configuration that names another model. Raises UserError if it cannot serve that."""
    return setup._replace(plan=make_plan(config, setup.labels, setup.backend.layout.head.located))


def can_serve(setup: ModelSetup, config: Config) -> bool:
    try:
        with_plan_of(config, setup)
    except UserError:
        return False
    return True


def class_names(config: Config) -> Set[str]:
    return {str(name) for _, names in class_lists(config) for name in names}
