"""Turns a network's outputs into a box, score and class for every row. It is the twin of kernels/decode.cu."""

from typing import NamedTuple, Tuple

import numpy as np

from edge.models.layout import (
    CENTRE_VARIANCE,
    HIGHEST_SCORE,
    LOWEST_SCORE,
    SIZE_VARIANCE,
    BoxCoding,
    ColumnRole,
    Field,
    Head,
    Level,
    ScoreCoding,
)
from edge.models.raw_outputs import RawOutputs, read_field

_FAR = 1e9  # pixels: beyond any frame, to which boxes are clipped


class DecodedRows(NamedTuple):
    boxes: np.ndarray  # (n, 4) corners, in the input's pixels
    scores: np.ndarray  # NaN where the row's numbers are impossible, and 0 where it is not filled
    class_ids: np.ndarray
    extras: np.ndarray  # (n, columns), with points in the input's pixels


def decode(outputs: RawOutputs, head: Head, min_score: float) -> DecodedRows:
    """Decodes all rows of one frame. A row that cannot reach `min_score` may get a score of 0."""
    with np.errstate(all="ignore"):
        levels = [_decode_level(outputs, head, level, min_score) for level in head.levels]
    return DecodedRows(*(np.concatenate(field_by_level) for field_by_level in zip(*levels)))


def objectness_floor(head: Head, min_score: float) -> np.float32:
    """Returns the objectness up to which a row cannot reach `min_score`. The kernel reads no more of such a row."""
    return np.float32(min_score**2 if head.scores == ScoreCoding.SQUARE_ROOT else min_score)


def read_scores(outputs: RawOutputs, head: Head, field: Field, rows: int, columns: int) -> np.ndarray:
    """Returns scores or an objectness, after the sigmoid if they need one."""
    values = read_field(outputs, field, rows, columns)
    return _sigmoid(values) if head.scores == ScoreCoding.SIGMOID else values


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


def _decode_level(outputs: RawOutputs, head: Head, level: Level, min_score: float) -> DecodedRows:
    scores, class_ids = _scores_and_classes(outputs, head, level, min_score)
    if not head.located:
        whole_frame = np.tile(np.array([-_FAR, -_FAR, _FAR, _FAR], np.float32), (level.rows, 1))
        return DecodedRows(whole_frame, scores, class_ids, extras=np.empty((level.rows, 0), np.float32))
    cells = np.zeros((level.rows, 2), np.float32)  # each row's x and y on the grid, if there is one
    if head.boxes.on_a_grid:
        cells[:, 1], cells[:, 0] = np.divmod(np.arange(level.rows), level.grid_width)
    scale = np.array(head.scale, np.float32) * np.float32(level.stride)
    boxes = _boxes(outputs, head, level, cells, scale)
    return DecodedRows(boxes, scores, class_ids, _extras(outputs, head, level, cells, scale))


def _boxes(outputs: RawOutputs, head: Head, level: Level, cells: np.ndarray, scale: np.ndarray) -> np.ndarray:
    coded = read_field(outputs, level.boxes, level.rows, 4 * head.bins)
    if head.boxes == BoxCoding.CORNERS:
        corner = coded[:, :2] * scale
        opposite = coded[:, 2:] * scale
    elif head.boxes in (BoxCoding.DISTANCES, BoxCoding.DISTRIBUTION):
        distances = coded
        if head.boxes == BoxCoding.DISTRIBUTION:
            distances = _expected_bins(coded.reshape(level.rows, 4, head.bins))
        points = cells + np.float32(head.cell_offset)
        corner = (points - distances[:, :2]) * scale
        opposite = (points + distances[:, 2:]) * scale
    else:
        centre, size = _centres_and_sizes(coded, head, level, cells, scale)
        corner = centre - size / 2
        opposite = centre + size / 2
    return np.hstack([np.minimum(corner, opposite), np.maximum(corner, opposite)])


def _centres_and_sizes(
    coded: np.ndarray, head: Head, level: Level, cells: np.ndarray, scale: np.ndarray
) -> Tuple[np.ndarray, np.ndarray]:
    if head.boxes == BoxCoding.PRIOR:
        anchor = np.array(level.anchor, np.float32)
        centre = (cells + np.float32(0.5)) * scale + np.float32(CENTRE_VARIANCE) * coded[:, :2] * anchor
        return centre, np.exp(np.float32(SIZE_VARIANCE) * coded[:, 2:]) * anchor
    if head.boxes == BoxCoding.DARKNET:
        return (_sigmoid(coded[:, :2]) + cells) * scale, np.exp(coded[:, 2:]) * np.array(level.anchor, np.float32)
    if head.boxes in (BoxCoding.ANCHOR, BoxCoding.ANCHOR_AFTER_SIGMOID):
        doubled = 2 * (_sigmoid(coded) if head.boxes == BoxCoding.ANCHOR else coded)
        return (doubled[:, :2] - 0.5 + cells) * scale, doubled[:, 2:] ** 2 * np.array(level.anchor, np.float32)
    size = np.exp(coded[:, 2:]) if head.boxes == BoxCoding.GRID else coded[:, 2:]
    return (coded[:, :2] + cells) * scale, size * scale


def _expected_bins(logits: np.ndarray) -> np.ndarray:
    """Returns the mean of each distribution along the last axis."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights @ np.arange(logits.shape[-1], dtype=np.float32) / weights.sum(axis=-1)


def _extras(outputs: RawOutputs, head: Head, level: Level, cells: np.ndarray, scale: np.ndarray) -> np.ndarray:
    parts = [np.empty((level.rows, 0), np.float32)]
    for field, extra in zip(level.extras, head.extras):
        gains = np.array([head.gain(level, role) for role in extra.roles], np.float32)
        shifts = np.array([head.shift(role) for role in extra.roles], np.float32)
        parts.append(read_field(outputs, field, level.rows, len(extra.roles)) * gains + shifts)
    extras = np.hstack(parts)
    for column, role in enumerate(head.roles):
        if role == ColumnRole.LOGIT:
            extras[:, column] = _sigmoid(extras[:, column])
        elif role != ColumnRole.VALUE:
            axis = role - ColumnRole.X
            extras[:, column] = (extras[:, column] + cells[:, axis]) * scale[axis]
    return extras


def _best_classes(outputs: RawOutputs, head: Head, level: Level) -> Tuple[np.ndarray, np.ndarray]:
    """Returns each row's highest score as a probability, and the column that it is in."""
    table = read_field(outputs, level.scores, level.rows, head.score_columns(level))
    columns = table[:, : head.classes].argmax(axis=1)  # a NaN wins, and so marks its row
    scores = table[np.arange(level.rows), columns]
    if head.scores == ScoreCoding.SOFTMAX:
        scores = 1 / np.exp(table - scores[:, None]).sum(axis=1)
    elif head.scores == ScoreCoding.LOGITS:
        scores = np.exp(scores - scores.max())
        scores /= scores.sum()
    elif head.scores == ScoreCoding.SIGMOID:
        scores = _sigmoid(scores)
    elif head.scores == ScoreCoding.WRAPPED:
        scores[scores < np.float32(LOWEST_SCORE)] += 1
    return scores, columns


def _scores_and_classes(
    outputs: RawOutputs, head: Head, level: Level, min_score: float
) -> Tuple[np.ndarray, np.ndarray]:
    scores, class_ids = _best_classes(outputs, head, level)
    if not head.located:  # a classifier has a row for each class
        class_ids = np.arange(level.rows)
    if level.class_ids:
        given_ids = read_field(outputs, level.class_ids, level.rows, 1)[:, 0]
        class_exists = (given_ids >= 0) & (given_ids < head.classes)
        is_empty = scores <= np.float32(min_score)  # such a row may have any class
        scores[~class_exists & ~is_empty] = np.nan
        class_ids = np.where(class_exists, given_ids, 0)
    scores[_are_impossible(scores)] = np.nan
    scores = np.maximum(scores, np.float32(0))
    if level.objectness:
        objectness = read_scores(outputs, head, level.objectness, level.rows, 1)[:, 0]
        scores = np.where(objectness <= objectness_floor(head, min_score), np.float32(0), scores * objectness)
        scores[_are_impossible(objectness)] = np.nan
    if head.scores == ScoreCoding.SQUARE_ROOT:
        scores = np.sqrt(scores)
    if level.row_count:
        filled_rows = read_field(outputs, level.row_count, 1, 1)[0, 0]
        scores[np.arange(level.rows) >= filled_rows] = 0
    return np.minimum(scores, np.float32(1)), class_ids.astype(np.int32)


def _are_impossible(scores: np.ndarray) -> np.ndarray:
    return (scores < np.float32(LOWEST_SCORE)) | (scores > np.float32(HIGHEST_SCORE))
