"""Checks classifiers, and the attributes that alerts ask for, against the rest of the configuration."""

from typing import Iterator, List, Sequence

from edge.config.class_lists import surely_lacks
from edge.config.options import Config
from edge.config.options.alerts import AlertConfig
from edge.config.parsing import all_known
from edge.config.tree import ConfigError, Problem, problem_with
from edge.core.errors import suggest
from edge.models.labels import normalise_label
from edge.util.quoting import quoted


def attribute_problems(config: Config) -> Iterator[Problem]:
    """Yields the faults that show without any model. Values that could not be read are passed over."""
    if not all_known(config.alerts, config.classifiers):
        return
    for name, alert in config.alerts.items():
        if all_known(alert) and all_known(alert.attributes):
            for classifier in alert.attributes:
                yield from _why_it_never_comes(config, name, alert, classifier)


def check_alert_labels(config: Config, classifier: str, labels: Sequence[str]) -> None:
    """Raises ConfigError if an alert asks this classifier for a label that is not among its `labels`."""
    problems: List[Problem] = []
    for name, alert in config.alerts.items():
        problems += _unknown_labels(name, alert, classifier, labels)
    if problems:
        raise ConfigError(problems)


def classifier_warnings(config: Config) -> Iterator[Problem]:
    """Yields the warnings about a valid configuration whose class options are known."""
    if not all(camera.tracking is False for camera in config.cameras.values()):
        return
    for name in config.classifiers:
        message = "it has no effect, as it needs tracks, and every camera has `tracking: false`; remove that"
        yield problem_with(name, f"classifiers.{name}", message)


def _why_it_never_comes(config: Config, name: str, alert: AlertConfig, classifier_name: str) -> Iterator[Problem]:
    classifier = config.classifiers.get(classifier_name)
    if classifier is None:
        remedy = suggest(classifier_name, config.classifiers) if config.classifiers else "add it under `classifiers`"
        message = f"there is no classifier {quoted(classifier_name)}; {remedy}"
        yield problem_with(classifier_name, f"alerts.{name}.attributes", message)
        return
    if not all_known(classifier, config.detection):
        return
    if isinstance(classifier.labels, tuple):
        yield from _unknown_labels(name, alert, classifier_name, classifier.labels)
    if all_known(classifier.classes, alert.classes, config.detection.merge):
        for class_name in alert.classes or ():
            if surely_lacks(classifier.classes, class_name, config.detection.merge):
                message = (
                    f"{class_name} never has the attribute {classifier_name}, as classifiers.{classifier_name}.classes "
                    "lacks it; add it there, or remove it here"
                )
                yield problem_with(class_name, f"alerts.{name}.classes", message)


def _unknown_labels(name: str, alert: AlertConfig, classifier: str, labels: Sequence[str]) -> Iterator[Problem]:
    known = set(map(normalise_label, labels))
    for label in alert.attributes.get(classifier, ()):
        if normalise_label(label) not in known:
            message = f"the classifier {classifier} has no label {quoted(label)}; {suggest(label, labels)}"
            yield problem_with(label, f"alerts.{name}.attributes.{classifier}", message)
