"""Refuses a head that fits the shapes, but that one run of the model on a blank picture shows to be wrong."""

import numpy as np

from edge.models.head_description import HeadDescription, HeadError, KeyPath
from edge.models.layout import HIGHEST_SCORE, LOWEST_SCORE, BoxCoding, Head, Level, ScoreCoding
from edge.models.raw_outputs import RawOutputs, read_field, read_part
from edge.models.shapes import InputSize

_FEWEST_TO_JUDGE = 16  # numbers. Fewer logits may all lie between 0 and 1 by chance
_MOST_ROWS_OF_A_LIST = 1000  # a head with more has a row for each place in the picture
_LARGEST_FRACTION = 2  # a box may reach beyond the picture
_LARGEST_USUAL_OFFSET = 8  # from a cell, in cells or as a logit
# The middle half of the centres spans about half of the picture. On a blank one, offsets from cells are nearly alike.
_LEAST_SPREAD_OF_CENTRES = 1 / 8


def check_sample(description: HeadDescription, head: Head, sample: RawOutputs, size: InputSize) -> None:
    """Raises HeadError if one frame's outputs, for an input of this size, cannot be what the description says."""
    _check_row_count(sample, head.levels[0])  # a head with a row count has only one level
    scores = read_part(sample, head, lambda level: level.scores, head.score_columns(head.levels[0]))
    objectness = read_part(sample, head, lambda level: level.objectness, 1)
    if not head.located:
        _check_classifier(description, scores)
        return
    if head.scores not in (ScoreCoding.SIGMOID, ScoreCoding.SOFTMAX):
        lowest = -1 if head.scores == ScoreCoding.WRAPPED else LOWEST_SCORE
        _check_probabilities(("objectness",), objectness, LOWEST_SCORE)
        _check_probabilities(("scores",), scores, lowest)
    else:
        # Beside an objectness, nothing keeps the logits of the classes low on a blank picture.
        _check_logits(description, objectness if objectness.size else scores)
    if description.class_ids:
        _check_class_ids(description, read_part(sample, head, lambda level: level.class_ids, 1), scores)

    boxes = read_part(sample, head, lambda level: level.boxes, 4 * head.bins)
    boxes = boxes[boxes.any(axis=1) & (boxes != -1).any(axis=1)]  # lists fill their empty rows with 0 or -1
    if boxes.size < _FEWEST_TO_JUDGE:
        return
    if head.boxes.on_a_grid:
        _check_offsets(head, boxes)
    else:
        _check_decoded_boxes(description, head, boxes)
        _check_cover(description, head, boxes, size)


def _check_row_count(sample: RawOutputs, level: Level) -> None:
    if level.row_count is None:
        return
    count = float(read_field(sample, level.row_count, 1, 1)[0, 0])
    if not (count.is_integer() and 0 <= count <= level.rows):
        raise HeadError(("row_count",), f"it is {count:g}, which is no count of {level.rows} rows; check its output")


def _range_in_words(values: np.ndarray) -> str:
    return f"on a blank picture its numbers run from {values.min():.3g} to {values.max():.3g}"


def _lie_between_0_and_1(values: np.ndarray) -> bool:
    return bool(values.min() >= LOWEST_SCORE and values.max() <= HIGHEST_SCORE)


def _check_probabilities(path: KeyPath, values: np.ndarray, lowest: float) -> None:
    if values.size and (values.min() < lowest or values.max() > HIGHEST_SCORE):
        raise HeadError(
            path,
            f"{_range_in_words(values)}, and a score lies between 0 and 1. If they are logits, give scores "
            "`coding: sigmoid` or `softmax`; otherwise check the column, the order and the number of classes",
        )


def _check_classifier(description: HeadDescription, scores: np.ndarray) -> None:
    if description.scores.coding == "plain":
        _check_probabilities(("scores",), scores, LOWEST_SCORE)
    elif scores.size > 1 and _lie_between_0_and_1(scores) and abs(scores.sum() - 1) < 0.002:
        raise HeadError(("scores", "coding"), "the model's scores add up to 1, so they are no logits; choose plain")


def _check_logits(description: HeadDescription, values: np.ndarray) -> None:
    if values.size >= _FEWEST_TO_JUDGE and values.any() and _lie_between_0_and_1(values):
        raise HeadError(
            ("scores", "coding"),
            f"{_range_in_words(values)}, so they are no logits, and a {description.scores.coding} would find objects "
            "everywhere; choose plain",
        )


def _check_class_ids(description: HeadDescription, class_ids: np.ndarray, scores: np.ndarray) -> None:
    if (class_ids != class_ids.round()).any():
        raise HeadError(("class_ids",), f"{_range_in_words(class_ids)}, and not all are whole; check the column")
    in_use = class_ids[scores > 0]
    if description.classes and in_use.size and in_use.max() >= description.classes:
        raise HeadError(("classes",), f"the model gives the class number {in_use.max():g}, counted from 0; raise it")


def _check_offsets(head: Head, boxes: np.ndarray) -> None:
    path = ("boxes", "coding")
    if head.boxes in (BoxCoding.DISTANCES, BoxCoding.DISTRIBUTION):
        grid_side = max(max(level.grid_width, level.rows // level.grid_width) for level in head.levels)
        too_far = head.boxes == BoxCoding.DISTANCES and np.median(boxes) > max(grid_side, _LARGEST_USUAL_OFFSET)
    else:
        too_far = np.median(abs(boxes[:, :2])) > _LARGEST_USUAL_OFFSET
    if too_far:
        raise HeadError(path, f"{_range_in_words(boxes)}, so they do not count in cells; choose center or corners")
    if head.boxes == BoxCoding.ANCHOR and _lie_between_0_and_1(boxes):
        raise HeadError(path, f"{_range_in_words(boxes)}, so they are no logits; choose yolov5_after_sigmoid")
    if head.boxes == BoxCoding.ANCHOR_AFTER_SIGMOID and not _lie_between_0_and_1(boxes):
        raise HeadError(path, f"{_range_in_words(boxes)}, which no sigmoid gives; choose yolov5")


def _check_decoded_boxes(description: HeadDescription, head: Head, boxes: np.ndarray) -> None:
    assert description.boxes is not None
    path = ("boxes", "coding")
    share_of_corners = (boxes[:, 2:] >= boxes[:, :2]).all(axis=1).mean()
    if head.boxes == BoxCoding.CORNERS and share_of_corners < 0.5:
        raise HeadError(path, "on a blank picture most boxes would end before they start; choose center, or another")
    if head.boxes == BoxCoding.CENTER and (boxes[:, 2:] < 0).any(axis=1).mean() > 0.25:
        raise HeadError(path, "on a blank picture many boxes would have a negative size; choose yolox, or another")
    if head.boxes == BoxCoding.CENTER and len(boxes) > _MOST_ROWS_OF_A_LIST and share_of_corners > 0.99:
        raise HeadError(path, "on a blank picture all boxes would be wider than their x; choose corners")

    path = ("boxes", "unit")
    if description.boxes.unit == "pixels" and np.percentile(abs(boxes), 99) < _LARGEST_FRACTION:
        raise HeadError(path, f"{_range_in_words(boxes)}, so they are no pixels; write `unit: fractions`")
    if description.boxes.unit == "fractions" and np.median(abs(boxes)) > _LARGEST_FRACTION:
        raise HeadError(path, f"{_range_in_words(boxes)}, so they are no fractions; write `unit: pixels`")


def _check_cover(description: HeadDescription, head: Head, boxes: np.ndarray, size: InputSize) -> None:
    """Checks that decoded boxes with a row for each place lie all over the picture."""
    is_long_table = len(boxes) > _MOST_ROWS_OF_A_LIST and not description.class_ids
    if not (description.strides or is_long_table):
        return
    centres = boxes[:, :2] if head.boxes == BoxCoding.CENTER else (boxes[:, :2] + boxes[:, 2:]) / 2
    low, high = np.percentile(centres * head.scale / size, [25, 75], axis=0)
    if (high - low < _LEAST_SPREAD_OF_CENTRES).all():
        remedy = "choose yolox or yolov5, or another coding that counts from a cell"
        if not description.strides:
            remedy += ", and add strides"
        raise HeadError(
            ("boxes", "coding"),
            f"on a blank picture its boxes would all lie in one place, so they are not decoded; {remedy}",
        )
