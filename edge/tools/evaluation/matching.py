"""Pairs detected boxes with true ones by COCO's rules, to compute mAP and the agreement of two runs."""

from collections import defaultdict
from typing import DefaultDict, List, NamedTuple, Sequence, Tuple

import numpy as np

from edge.core.detections import Detections

_IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_RECALL_LEVELS = np.linspace(0, 1, 101)
_MAX_BOXES = 100  # that are scored for one class in one picture

# The outcomes of a detected box.
_TRUE_POSITIVE = 1
_FALSE_POSITIVE = 0
_IGNORED = -1  # it lies in a crowd


class TrueObjects(NamedTuple):
    """The labelled objects of one picture. Each array has a row for each object."""

    boxes: np.ndarray
    classes: np.ndarray
    is_crowd: np.ndarray  # a crowd is an area in which detected boxes are neither right nor wrong


class ScoredPicture(NamedTuple):
    detections: Detections
    detected_classes: np.ndarray  # the class of each detection, numbered as the labels number them
    truth: TrueObjects


def mean_average_precision(pictures: Sequence[ScoredPicture]) -> Tuple[float, float]:
    """Returns the mAP over the IoUs from 0.5 to 0.95, and the mAP at 0.5."""
    # Each of these is by class.
    scores: DefaultDict[int, List[np.ndarray]] = defaultdict(list)
    outcomes: DefaultDict[int, List[np.ndarray]] = defaultdict(list)
    object_counts: DefaultDict[int, int] = defaultdict(int)
    for detections, detected_classes, truth in pictures:
        for class_id in {*detected_classes.tolist(), *truth.classes.tolist()}:
            detected = np.flatnonzero(detected_classes == class_id)[:_MAX_BOXES]
            labelled = truth.classes == class_id
            scores[class_id].append(detections.scores[detected])
            outcomes[class_id].append(
                _match(detections.boxes[detected], truth.boxes[labelled], truth.is_crowd[labelled], _IOU_THRESHOLDS)
            )
            object_counts[class_id] += int((labelled & ~truth.is_crowd).sum())

    precisions = []  # a row for each class that has objects, and a column for each threshold
    for class_id, object_count in object_counts.items():
        if object_count:
            best_first = np.argsort(-np.concatenate(scores[class_id]), kind="stable")
            by_threshold = np.hstack(outcomes[class_id])
            precisions.append([_average_precision(row[best_first], object_count) for row in by_threshold])
    return float(np.mean(precisions)), float(np.mean(precisions, axis=0)[0])


def agreement(results: Sequence[Detections], reference: Sequence[Detections], min_score: float) -> Tuple[int, int]:
    """Compares two runs on the same frames. Returns how many results have a match, and how many there are.

    For a detector, the results are the boxes of both runs that score above `min_score`. A classifier has one result
    for each picture: its best class.
    """
    matched = 0
    total = 0
    for ours, theirs in zip(results, reference):
        if ours.located:
            matched += 2 * _count_pairs(ours, theirs, min_score)
            total += int((ours.scores > min_score).sum() + (theirs.scores > min_score).sum())
        else:
            if ours.class_ids[:1].tolist() == theirs.class_ids[:1].tolist():
                matched += 1
            total += 1
    return matched, total


def _count_pairs(ours: Detections, theirs: Detections, min_score: float) -> int:
    """Counts the pairs of boxes, one from each side, that have the same class and an IoU of 0.5 or more."""
    our_rows = ours.scores > min_score
    their_rows = theirs.scores > min_score
    pairs = 0
    for class_id in set(ours.class_ids[our_rows].tolist()):
        our_boxes = ours.boxes[our_rows & (ours.class_ids == class_id)]
        their_boxes = theirs.boxes[their_rows & (theirs.class_ids == class_id)]
        no_crowds = np.zeros(len(their_boxes), bool)
        outcomes = _match(our_boxes, their_boxes, no_crowds, _IOU_THRESHOLDS[:1])
        pairs += int((outcomes == _TRUE_POSITIVE).sum())
    return pairs


def _match(boxes: np.ndarray, true_boxes: np.ndarray, is_crowd: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Returns each box's outcome, with a row for each IoU threshold. `boxes` must be sorted by falling score.

    Each box in turn takes the true box that it overlaps most, among those that are not taken yet.
    """
    overlaps = overlaps_of(boxes.astype(np.float64), true_boxes.astype(np.float64), is_crowd)
    outcomes = np.full((len(thresholds), len(boxes)), _FALSE_POSITIVE, np.int8)
    untaken = np.tile(~is_crowd, (len(thresholds), 1))
    last_true_box = len(true_boxes) - 1
    for number in np.flatnonzero((overlaps >= thresholds[0]).any(axis=1)):
        overlaps_enough = overlaps[number] >= thresholds[:, None]
        candidates = overlaps_enough & untaken
        has_match = candidates.any(axis=1)
        # The search runs backwards, because of equal overlaps COCO takes the last.
        best = last_true_box - np.where(candidates, overlaps[number], 0)[:, ::-1].argmax(axis=1)
        untaken[has_match, best[has_match]] = False
        outcomes[(overlaps_enough & is_crowd).any(axis=1), number] = _IGNORED
        outcomes[has_match, number] = _TRUE_POSITIVE
    return outcomes


def overlaps_of(boxes: np.ndarray, true_boxes: np.ndarray, is_crowd: np.ndarray) -> np.ndarray:
    """Returns the IoU of each box with each true box. With a crowd, it is the share of the box that lies inside."""
    top_left = np.maximum(boxes[:, None, :2], true_boxes[:, :2])
    bottom_right = np.minimum(boxes[:, None, 2:], true_boxes[:, 2:])
    intersection = np.maximum(bottom_right - top_left, 0).prod(axis=2)
    union = _areas(boxes)[:, None] + np.where(is_crowd, 0, _areas(true_boxes) - intersection)
    return intersection / np.maximum(union, 1e-12)


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def _average_precision(outcomes: np.ndarray, object_count: int) -> float:
    """Returns COCO's 101-point average precision of outcomes that are sorted by falling score."""
    true_positives = np.cumsum(outcomes[outcomes != _IGNORED] == _TRUE_POSITIVE, dtype=np.float64)
    recall = true_positives / object_count
    precision = true_positives / np.arange(1, len(true_positives) + 1)
    best_from_here_on = np.maximum.accumulate(precision[::-1])[::-1]
    best_from_here_on = np.append(best_from_here_on, 0)  # for the levels of recall that are never reached
    return float(best_from_here_on[np.searchsorted(recall, _RECALL_LEVELS)].mean())
