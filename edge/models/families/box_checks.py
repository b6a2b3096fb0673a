"""Checks that the boxes in a sample are coded as a head says. Each check raises FamilyMismatch if they are not."""

from typing import Optional, Tuple

import numpy as np

from edge.models.families.evidence import Evidence, FamilyMismatch, are_corners, are_scores
from edge.models.layout import BoxCoding, Head
from edge.models.metadata import DECODED_BOXES

_LARGEST_FRACTION = 2  # a box may reach beyond the picture
_FEWEST_CELLS = 100  # to tell in which direction the rows run


def check_boxes(head: Head, evidence: Evidence) -> None:
    if not head.located:
        return
    if _is_dense_table(head) and head.rows <= 4 + head.classes:
        raise FamilyMismatch("it has too few rows for one in each cell")
    if head.levels[0].boxes.tensor == DECODED_BOXES:  # edge has checked these when it cut the graph
        return
    boxes = evidence.part(head, lambda level: level.boxes, 4 * head.bins)
    if not len(boxes) or head.boxes == BoxCoding.DISTANCES:
        return
    if head.boxes == BoxCoding.DISTRIBUTION:
        _check_distributions(head, boxes)
    elif head.boxes.on_a_grid:
        _check_offsets(head, boxes, evidence)
    elif _is_dense_table(head):
        _check_dense_table(head, boxes, evidence)
    elif boxes.any():
        _check_list(head, boxes[boxes.any(axis=1)])


def _is_dense_table(head: Head) -> bool:
    """Tells whether a head is one table with a decoded box and its scores for each cell."""
    level = head.levels[0]
    return head.nms and not (head.boxes.on_a_grid or level.class_ids) and level.boxes.tensor == level.scores.tensor


def _check_distributions(head: Head, logits: np.ndarray) -> None:
    sides_are_scores = are_scores(logits).reshape(4, head.bins).all(axis=1)
    if sides_are_scores.any():
        raise FamilyMismatch("its boxes are no distributions")


def _check_offsets(head: Head, boxes: np.ndarray, evidence: Evidence) -> None:
    if _scale_of_decoded(boxes, evidence):
        raise FamilyMismatch("its boxes are decoded")
    if head.boxes == BoxCoding.ANCHOR_AFTER_SIGMOID and not are_scores(boxes).all():
        raise FamilyMismatch("its boxes are neither decoded nor between 0 and 1")
    if head.boxes.uses_anchors:
        _check_row_order(head, boxes)


def _check_row_order(head: Head, boxes: np.ndarray) -> None:
    """Checks that one anchor's rows are not mixed with another's. On a blank picture, neighbouring cells are alike."""
    level = head.levels[0]
    anchors = sum(other.stride == level.stride for other in head.levels)
    rows = boxes[: level.rows]
    if level.rows <= anchors:
        return
    to_the_next = abs(rows[1:] - rows[:-1]).mean()
    to_the_same_anchor = abs(rows[anchors:] - rows[:-anchors]).mean()
    if to_the_same_anchor < to_the_next / 2:
        raise FamilyMismatch("its rows are in another order")


def _check_dense_table(head: Head, boxes: np.ndarray, evidence: Evidence) -> None:
    scale = _scale_of_decoded(boxes, evidence)
    if scale is None:
        raise FamilyMismatch("its boxes are not decoded")
    coding = BoxCoding.CORNERS if are_corners(boxes) else BoxCoding.CENTER
    if (coding, scale) != (head.boxes, head.scale):
        raise FamilyMismatch("its boxes are decoded in another way")


def _scale_of_decoded(boxes: np.ndarray, evidence: Evidence) -> Optional[Tuple[int, int]]:
    """Returns what turns decoded boxes, which cover the picture row by row, into pixels. Offsets give None."""
    if np.percentile(boxes[:, 0], 90) > evidence.width / 4:
        return 1, 1
    if _grows_with_the_rows(boxes[:, 1]) and np.percentile(abs(boxes), 99) < _LARGEST_FRACTION:
        return evidence.width, evidence.height
    return None


def _grows_with_the_rows(column: np.ndarray) -> bool:
    """Looks at the first fifth of the rows, which lie in the finest grid. There, y grows and x does not."""
    values = column[: max(2, len(column) // 5)]
    if len(values) < 2:
        return False
    with np.errstate(all="ignore"):
        return bool(np.corrcoef(values, np.arange(len(values)))[0, 1] > 0.7)


def _check_list(head: Head, boxes: np.ndarray) -> None:
    """Checks decoded boxes that need not cover the picture, such as the best ones, or those of queries or priors."""
    level = head.levels[0]
    size = boxes.max() if level.class_ids else boxes.mean()
    unit = "pixels" if head.scale == (1, 1) else "fractions"
    has_the_unit = (size > _LARGEST_FRACTION) == (unit == "pixels")
    if head.boxes == BoxCoding.CENTER:
        # Where the boxes have an output of their own, its name has told their coding.
        shares_a_table = level.boxes.tensor == level.scores.tensor
        if not has_the_unit or (boxes[:, 2:] < 0).any(axis=1).mean() > 0.25 or (shares_a_table and are_corners(boxes)):
            raise FamilyMismatch(f"its boxes are not centres and sizes in {unit}")
        return
    if not are_corners(boxes):
        raise FamilyMismatch("its boxes are not decoded to corners")
    if not has_the_unit:
        raise FamilyMismatch(f"its boxes are not corners in {unit}")


def check_axes(head: Head, evidence: Evidence) -> None:
    """Checks that decoded boxes beside their scores have x first, which those from TensorFlow do not."""
    level = head.levels[0]
    if head.boxes != BoxCoding.CORNERS or not head.nms or level.class_ids or level.rows < _FEWEST_CELLS:
        return
    if _is_dense_table(head) or level.boxes.tensor == DECODED_BOXES:
        return
    boxes = evidence.part(head, lambda level: level.boxes, 2)
    if _grows_with_the_rows(boxes[:, 0]) and not _grows_with_the_rows(boxes[:, 1]):
        raise FamilyMismatch("its boxes have y before x")
