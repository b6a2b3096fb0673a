"""Checks a head that fits a model's shapes against its metadata, its graph, and its outputs for a blank picture.

A check raises FamilyMismatch for what rules the head out. It returns a doubt, in words, for what only speaks against
it: a user who names the family overrules that.
"""

from typing import Callable, Dict, List, Optional

import numpy as np

from edge.models.families.box_checks import check_axes, check_boxes
from edge.models.families.classifier import check_classifier
from edge.models.families.definitions import FAMILIES, Export
from edge.models.families.evidence import Evidence, FamilyMismatch, add_up_to_one, are_scores
from edge.models.layout import BoxCoding, ColumnRole, Head, PointCoding, ScoreCoding

HeadCheck = Callable[[Head, Evidence], Optional[str]]

_MOST_QUERIES = 1000  # of a DETR, which has 100 to 900
_UNLIKELY_LOGIT = -3  # a score of 0.05. On a blank picture, most cells score far lower for every class
_LEAST_LOGIT_OF_NOTHING = -1  # where each class has a sigmoid, all logits are lower, whichever of them is the highest
_LARGEST_SUM_OF_CLASSES = 1.5  # beside an objectness, the classes share a probability of about 1
# How far from its cell a point lies at most on a blank picture. A class's logit, taken for a point, lies further.
_REACH_OF_POINTS = {PointCoding.ANCHOR: 2, PointCoding.DOUBLED: 4}


def checks_of(export: Export) -> List[HeadCheck]:
    """Returns an export's checks. The later one fails, the nearer the model is to the export. The boxes' is first."""
    own_checks = [_NAMED_CHECKS[name] for name in export.checks]
    return [check_boxes, _check_metadata, _check_scores, _check_class_ids, *own_checks, check_axes, _check_points]


def doubt_from_traits(export: Export, head: Head, evidence: Evidence) -> Optional[str]:
    """Returns how the graph differs from those of the export, if it can be read."""
    traits = evidence.traits
    if traits is None:
        return None
    if evidence.sample is None and head.boxes == BoxCoding.GRID and "Exp" in traits:
        return "its graph has Exp, and so may decode its boxes"
    for trait in export.has:
        if trait not in traits:
            return f"its graph has no {trait}"
    # One table's number of classes, if the metadata confirms it, tells more than an operator.
    is_confirmed = evidence.metadata.names and len(evidence.outputs) == 1
    for trait in export.lacks:
        if trait in traits and not is_confirmed:
            return f"its graph has {trait}"
    return None


def _check_metadata(head: Head, evidence: Evidence) -> None:
    metadata = evidence.metadata
    if metadata.keypoints and head.located:
        count, columns = metadata.keypoints
        if len(head.roles) != count * columns or head.roles.count(ColumnRole.X) != count:
            raise FamilyMismatch(f"its columns do not hold the {count} keypoints that its metadata names")
    if metadata.classes not in (None, head.classes):
        raise FamilyMismatch(f"it would have {head.classes} classes, and its metadata names {metadata.classes}")


def _scores(head: Head, evidence: Evidence) -> np.ndarray:
    return evidence.part(head, lambda level: level.scores, head.score_columns(head.levels[0]))


def _objectness(head: Head, evidence: Evidence) -> np.ndarray:
    return evidence.part(head, lambda level: level.objectness, 1)


def _check_scores(head: Head, evidence: Evidence) -> Optional[str]:
    if not head.located:
        check_classifier(head, evidence)
        return None
    scores = _scores(head, evidence)
    if not len(scores) or head.scores == ScoreCoding.WRAPPED:
        return None
    if head.scores == ScoreCoding.SOFTMAX:
        share_of_last_class = (scores.argmax(axis=1) == head.classes).mean()
        means_nothing = share_of_last_class >= 0.5 and np.median(scores[:, -1]) > _LEAST_LOGIT_OF_NOTHING
        return None if means_nothing else 'its last class does not mean "nothing"'

    objectness = _objectness(head, evidence)
    lie_between_0_and_1 = are_scores(scores).all() and are_scores(objectness).all()
    if head.scores == ScoreCoding.SIGMOID:
        if lie_between_0_and_1 or (len(objectness) and are_scores(objectness).all()):
            raise FamilyMismatch("its scores are no logits")
        return _doubt_of_logits(head, scores)
    if lie_between_0_and_1:
        return None
    if head.levels[0].class_ids:
        raise FamilyMismatch("its last columns are not a score and a class number")
    raise FamilyMismatch("its scores are not all between 0 and 1")


def _doubt_of_logits(head: Head, logits: np.ndarray) -> Optional[str]:
    """Tells classes from other columns, such as landmarks. Any number may be a logit, so only their sizes can tell."""
    usual = np.median(logits, axis=0)
    if head.levels[0].objectness:
        usual_scores = (1 + np.tanh(usual / 2)) / 2  # the sigmoid, in a form that cannot overflow
        are_classes = usual_scores.sum() <= _LARGEST_SUM_OF_CLASSES
    else:
        are_classes = usual.max() < (_UNLIKELY_LOGIT if head.boxes.on_a_grid else 0)
    return None if are_classes else f"not all of its {head.classes} classes score as classes do on a blank picture"


def _check_class_ids(head: Head, evidence: Evidence) -> None:
    class_ids = evidence.part(head, lambda level: level.class_ids, 1)
    if (class_ids != class_ids.round()).any():
        raise FamilyMismatch("its last columns are not a score and a class number")


def _check_points(head: Head, evidence: Evidence) -> Optional[str]:
    """Tells points from classes and mask coefficients, where neither the metadata nor an own output does."""
    level = head.levels[0]
    if not head.extras or evidence.metadata.keypoints or level.extras[0].tensor != level.scores.tensor:
        return None
    values = evidence.part(head, lambda level: level.extras[0], len(head.roles))
    if not len(values):
        return None
    roles = np.array(head.roles)
    usual = np.median(values, axis=0)
    coordinates = usual[(roles == ColumnRole.X) | (roles == ColumnRole.Y)]
    if head.boxes.on_a_grid:
        if abs(coordinates).max() > _REACH_OF_POINTS[head.points]:
            raise FamilyMismatch("its further columns are no points near their cells")
        if head.points == PointCoding.DOUBLED and ColumnRole.LOGIT not in head.roles:
            raise FamilyMismatch("its metadata does not say that its last columns are keypoints")
        return None
    are_pixels = coordinates.min() > min(evidence.width, evidence.height) / 16
    if not (are_pixels and are_scores(values[:, roles == ColumnRole.VALUE]).all()):
        raise FamilyMismatch("its further columns are neither scores nor points")
    return None


def _boxes_are_no_distances(head: Head, evidence: Evidence) -> Optional[str]:
    """YOLOv6's raw head has YOLOX's shape, with an objectness that is always 1."""
    boxes = evidence.part(head, lambda level: level.boxes, 4)
    if len(boxes) and (_objectness(head, evidence) == 1).all() and np.median(boxes, axis=0).min() > 1:
        return "its boxes look like distances from their cells"
    return None


def _first_score_is_no_objectness(head: Head, evidence: Evidence) -> Optional[str]:
    """YOLOv6's decoded table has an objectness that is always 1."""
    first_class = evidence.part(head, lambda level: level.scores, 1)
    return "its first class always scores 1" if len(first_class) and (first_class == 1).all() else None


def _a_single_class_is_certain(head: Head, evidence: Evidence) -> Optional[str]:
    """With one class, YOLOv5 leaves the deciding to the objectness. A lower score is one of several classes."""
    logits = _scores(head, evidence)
    if head.classes == 1 and len(logits) and np.median(logits) < 0:
        return "its only class scores low"
    return None


def _rows_are_no_cells(head: Head, evidence: Evidence) -> Optional[str]:
    """A YOLOX or YOLOv5 may have as many columns as a list of the best boxes, but a row for each cell or anchor."""
    cell_counts = [evidence.cells(strides) for strides in FAMILIES["yolov5"].exports[0].grids]
    has_row_per_cell = head.rows in cell_counts or head.rows / 3 in cell_counts
    if has_row_per_cell and "TopK" not in evidence.metadata.operators:
        return "it has a row for each cell, and picks no best boxes"
    return None


def _rows_are_queries(head: Head, evidence: Evidence) -> None:
    if head.rows > _MOST_QUERIES:
        raise FamilyMismatch(f"it would have {head.rows} queries")


def _metadata_has_keypoints(head: Head, evidence: Evidence) -> None:
    if not evidence.metadata.keypoints:
        raise FamilyMismatch("it has more than six columns, and its metadata names no keypoints")


def _scores_add_up_with_background(head: Head, evidence: Evidence) -> None:
    scores = evidence.part(head, lambda level: level.scores.column(-1), head.classes + 1)
    if len(scores) and not add_up_to_one(scores):
        raise FamilyMismatch("the scores of a row do not add up to 1, so the first is no background")


def _is_not_from_tensorflow(head: Head, evidence: Evidence) -> None:
    if evidence.channels_last and head.levels[0].boxes.tensor == "detection_boxes":
        raise FamilyMismatch("it is from TensorFlow's detection API, whose boxes have y before x")


# The checks that a family's file can ask for.
_NAMED_CHECKS: Dict[str, HeadCheck] = {
    "a_single_class_is_certain": _a_single_class_is_certain,
    "boxes_are_no_distances": _boxes_are_no_distances,
    "first_score_is_no_objectness": _first_score_is_no_objectness,
    "is_not_from_tensorflow": _is_not_from_tensorflow,
    "metadata_has_keypoints": _metadata_has_keypoints,
    "rows_are_no_cells": _rows_are_no_cells,
    "rows_are_queries": _rows_are_queries,
    "scores_add_up_with_background": _scores_add_up_with_background,
}
