"""Rates a candidate's results, as a number for each picture. More is better, and 0 is no better than nothing.

Scores alone would mislead: wrongly scaled pixels give many a detector hundreds of confident boxes, and make many a
classifier sure of one class. So each picture is also shown shifted. What is really there is then found again.
"""

from typing import NamedTuple, Sequence

import numpy as np

from edge.core.detections import Detections
from edge.core.region import Region
from edge.tools.evaluation.matching import overlaps_of

# The part of a picture that is its shifted view. A flip would not do: it changes what letters, arrows and hands mean.
SHIFTED_VIEW = (0.07, 0.05, 1.0, 1.0)
_SAME_OBJECT_IOU = 0.5
_WEIGHT_OF_LOST_SCORE = 0.25  # a sound model's scores also waver a little


class TwoViews(NamedTuple):
    """What one candidate found in one picture."""

    whole: Detections
    shifted: Detections
    shifted_region: Region


def merit_of_boxes(views: TwoViews) -> float:
    """Adds up the squared scores that boxes keep in the shifted view, less a part of those that they lose."""
    region = views.shifted_region
    boxes = np.clip(views.whole.boxes, [region.x1, region.y1] * 2, [region.x2, region.y2] * 2)
    scores_again = matching_scores(boxes, views.whole.class_ids, views.shifted)
    kept = np.minimum(views.whole.scores, scores_again)
    lost = views.whole.scores - kept
    return float((kept**2 - _WEIGHT_OF_LOST_SCORE * lost**2).sum())


def matching_scores(boxes: np.ndarray, class_ids: np.ndarray, found: Detections) -> np.ndarray:
    """Returns, for each box, the best score with which `found` has that object in that class, or 0."""
    overlaps = overlaps_of(boxes, found.boxes, is_crowd=np.zeros(len(found), bool))
    is_same = (overlaps >= _SAME_OBJECT_IOU) & (class_ids[:, None] == found.class_ids)
    return (is_same * found.scores).max(axis=1, initial=0)


def merit_of_true_label(views: TwoViews, true_classes: Sequence[int]) -> float:
    """Returns the mean score that the two views give a picture's true class."""
    scores = [found.scores[np.isin(found.class_ids, true_classes)].sum() for found in (views.whole, views.shifted)]
    return float(np.mean(scores))


def merits_of_unchecked_labels(results: Sequence[TwoViews], classes: int) -> np.ndarray:
    """Returns how much more each picture's label agrees with its own shifted view than with those of all pictures.

    A classifier that says the same of everything thus gets 0, however sure it is.
    """
    whole = np.array([_class_scores(views.whole, classes) for views in results])
    shifted = np.array([_class_scores(views.shifted, classes) for views in results])
    return (whole * (shifted - shifted.mean(axis=0))).sum(axis=1)


def _class_scores(found: Detections, classes: int) -> np.ndarray:
    scores = np.zeros(classes)
    scores[found.class_ids] = found.scores
    return scores
