"""What the configuration says about each classifier on each camera, in the terms of one detector."""

from typing import AbstractSet, Dict, FrozenSet, Mapping, NamedTuple

from edge.config.options import Config
from edge.config.tree import ConfigError, problem_with
from edge.core.errors import UserError
from edge.inference.model_classes import ModelClasses


class ClassifierRule(NamedTuple):
    labels: FrozenSet[str]  # the detector's, of the objects that it looks at
    min_score: float


def classifier_rules(config: Config, classes: ModelClasses, located: bool) -> Dict[str, ClassifierRule]:
    """Returns the rule of each classifier, by name. Raises UserError for one that could never get a crop."""
    detected = classes.labels_of("detection.classes", config.detection.classes)
    rules = {}
    for name, classifier in config.classifiers.items():
        if not located:
            raise UserError(
                f"classifiers.{name}: the model is a classifier too, which gives no objects to look at; remove this, "
                "or choose a detector as the model"
            )
        key = f"classifiers.{name}.classes"
        labels = classes.labels_of(key, classifier.classes) & detected
        if classifier.classes and not labels:
            message = "detection.classes has none of these; add them there"
            raise ConfigError([problem_with(classifier.classes[0], key, message)])
        rules[str(name)] = ClassifierRule(labels, classifier.min_score)
    return rules


def looking_at(labels: AbstractSet[str], rules: Mapping[str, ClassifierRule]) -> Dict[str, ClassifierRule]:
    """Returns the rules of the classifiers that look at any of these labels."""
    return {name: rule for name, rule in rules.items() if not rule.labels.isdisjoint(labels)}
