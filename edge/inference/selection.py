"""Turns the configuration's class names and thresholds into what a backend selects by."""

from typing import Optional, Tuple

from edge.config.options import Config, DetectionConfig
from edge.inference.backend import Selection
from edge.inference.model_classes import ModelClasses
from edge.models.catalogue import CatalogueEntry, catalogue
from edge.models.labels import GivenLabels, choose_labels
from edge.models.layout import ModelLayout


def labels_for_layout(config: Config, layout: ModelLayout) -> Tuple[str, ...]:
    """Returns the model's own names of its classes. Results go by `reported_labels`."""
    return choose_labels(config.model.labels, catalogue().get(config.model.source), layout)


def reported_labels(detection: DetectionConfig, model_labels: Tuple[str, ...]) -> Tuple[str, ...]:
    """Returns the label of each class in results: that of its group in `detection.merge`, or else the model's."""
    return ModelClasses(model_labels, detection.merge).labels


def selection_of(detection: DetectionConfig, model_labels: Tuple[str, ...]) -> Selection:
    """Turns the `detection` options into a backend's selection. Raises ConfigError for a class that the model lacks."""
    classes = ModelClasses(model_labels, detection.merge)
    return Selection(
        min_score=detection.min_score,
        iou=detection.nms_iou,
        classes=classes.numbers_of("detection.classes", detection.classes),
        top_k=detection.top_k,
        limit=detection.max_detections,
        merged=classes.merged,
    )


def check_classes(
    labels: GivenLabels, entry: Optional[CatalogueEntry], detection: DetectionConfig, layout: ModelLayout
) -> None:
    """Raises UserError if the labels, or the classes that `detection` names, do not fit the model."""
    selection_of(detection, choose_labels(labels, entry, layout))
