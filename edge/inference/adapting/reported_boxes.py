"""Checks boxes and scores from before a graph's selection against those that the whole graph reports.

Each exporter lays out its result in its own way. So all outputs are joined into one table, in which the columns of the
score, the box and the class are searched for.
"""

from typing import Iterator, List, Mapping, NamedTuple

import numpy as np

from edge.models.shapes import InputSize

_CENTRE_TO_CORNERS = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]])
_SWAP_X_AND_Y = np.eye(4)[[1, 0, 3, 2]]

_COMPARED_ROWS = 20
_MOST_COLUMNS = 256  # of one output. A wider one holds masks or features
_PIXEL_TOLERANCE = 1.01  # some graphs round their boxes, or clip them a pixel short of the edge
_SCORE_TOLERANCE = 0.005  # as a share of the score. It leaves room for FP16


class CandidateRows(NamedTuple):
    """All that a graph chooses from, with each row's best class."""

    boxes: np.ndarray  # (n, 4): x1, y1, x2, y2 in the input's pixels
    scores: np.ndarray
    class_ids: np.ndarray
    classes: int


def box_matrix(centred: bool, y_first: bool, scale: InputSize) -> np.ndarray:
    """Returns the matrix that turns rows of four numbers into x1, y1, x2, y2 in pixels."""
    matrix = _CENTRE_TO_CORNERS if centred else np.eye(4)
    if y_first:
        matrix = matrix @ _SWAP_X_AND_Y
    return matrix * np.tile(scale, 2)


class ReportedBoxes:
    """What a graph with an input of this size gives for one frame."""

    def __init__(self, outputs: Mapping[str, np.ndarray], size: InputSize) -> None:
        self._size = size
        self._tables = list(_tables_of([values for values in outputs.values() if values.size]))

    def has_best_score(self, score: float) -> bool:
        """Tells whether this is the highest score that the graph reports. It is a quick first test."""
        return any(_score_columns(table, score) for table in self._tables)

    def come_from(self, rows: CandidateRows, matrices: List[np.ndarray]) -> bool:
        """Tells whether the reported boxes are a choice of these rows, which includes the best of them.

        `matrices` are the ways in which the graph may have written its boxes, as from `box_matrix`.
        """
        rows = rows._replace(boxes=self._clipped(rows.boxes), scores=np.nan_to_num(rows.scores))
        for table in self._tables:
            for column in _score_columns(table, rows.scores.max()):
                best = table[np.argsort(-table[:, column], kind="stable")[:_COMPARED_ROWS]]
                best = best[best[:, column] > 0]  # the others are padding
                if any(_agree(best, column, boxes, rows) for boxes in self._possible_boxes(best, matrices)):
                    return True
        return False

    def _possible_boxes(self, table: np.ndarray, matrices: List[np.ndarray]) -> Iterator[np.ndarray]:
        for start in range(table.shape[1] - 3):
            for matrix in matrices:
                yield self._clipped(table[:, start : start + 4] @ matrix)

    def _clipped(self, boxes: np.ndarray) -> np.ndarray:
        return np.clip(boxes, 0, np.tile(self._size, 2))


def _tables_of(outputs: List[np.ndarray]) -> Iterator[np.ndarray]:
    """Yields, for each number of rows that the outputs could have, a table of all those that have so many."""
    lengths = [np.atleast_1d(values.squeeze()).shape[0] for values in outputs]
    for rows in sorted({1, *lengths}):
        parts = [values.reshape(rows, -1) for values, length in zip(outputs, lengths) if rows in (1, length)]
        narrow = [part.astype(np.float64) for part in parts if part.shape[1] <= _MOST_COLUMNS]
        if narrow:
            yield np.hstack(narrow)


def _score_columns(table: np.ndarray, best_score: float) -> List[int]:
    if not 0 < best_score <= 1 + _SCORE_TOLERANCE:
        return []
    return np.flatnonzero(abs(table.max(axis=0) - best_score) <= _SCORE_TOLERANCE * best_score).tolist()


def _agree(reported: np.ndarray, score_column: int, boxes: np.ndarray, rows: CandidateRows) -> bool:
    """Tells whether each reported box is among the rows, with that row's score and class or with a lesser class."""
    same_score = {}  # for a reported box that has its row's best score, the class of that row
    for index, (box, score) in enumerate(zip(boxes, reported[:, score_column])):
        same_box = np.flatnonzero((abs(rows.boxes - box) <= _PIXEL_TOLERANCE).all(axis=1))
        excess = rows.scores[same_box] / score - 1
        if not (excess >= -_SCORE_TOLERANCE).any():
            return False
        if abs(excess).min() <= _SCORE_TOLERANCE:
            same_score[index] = rows.class_ids[same_box[abs(excess).argmin()]]
    if 0 not in same_score:
        return False
    if rows.classes == 1:
        return True
    offsets = reported[list(same_score)] - np.array(list(same_score.values()))[:, None]
    # The graph may count from 1, behind a background. Where two classes score the same, it may take the other one.
    return any((offsets == first_class).mean(axis=0).max() > 0.5 for first_class in (0, 1))
