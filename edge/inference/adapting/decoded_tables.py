"""Reads tensors from before a graph's selection as decoded boxes, or as the scores of those boxes."""

from typing import Iterator, List, NamedTuple, Optional, Tuple

import numpy as np

from edge.inference.adapting.reported_boxes import box_matrix
from edge.models.families.evidence import add_up_to_one, are_corners
from edge.models.rewrites.appending import GraphEnd
from edge.models.shapes import InputSize


class TableView(NamedTuple):
    """Reads a tensor as a table with a row for each candidate box."""

    tensor: str
    rows: int
    columns: int
    transposed: bool  # the tensor has the rows along its last axis
    has_batch_axis: bool

    def read(self, values: np.ndarray) -> np.ndarray:
        """Returns the first frame's table."""
        frame = values.reshape(-1)[: self.rows * self.columns].astype(np.float64)
        if self.transposed:
            return frame.reshape(self.columns, self.rows).T
        return frame.reshape(self.rows, self.columns)

    def append_to(self, end: GraphEnd) -> str:
        """Returns a tensor of [batch, rows, columns]."""
        batch = 0 if self.has_batch_axis else 1  # to Reshape, 0 means "as it is"
        if self.transposed:
            return end.op("Transpose", end.reshape(self.tensor, batch, self.columns, -1), perm=[0, 2, 1])
        return end.reshape(self.tensor, batch, -1, self.columns)


def table_views(tensor: str, shape: Tuple[int, ...], batch: int) -> Iterator[TableView]:
    """Yields the ways to read a tensor as a table. There are none if it has more than two sides beside the batch."""
    has_batch_axis = len(shape) > 1 and shape[0] == batch
    if batch > 1 and not has_batch_axis:
        return
    sides = [side for side in shape[has_batch_axis:] if side != 1]
    if len(sides) == 1:
        yield TableView(tensor, sides[0], 1, transposed=False, has_batch_axis=has_batch_axis)
    if len(sides) == 2:
        yield TableView(tensor, sides[0], sides[1], transposed=False, has_batch_axis=has_batch_axis)
        yield TableView(tensor, sides[1], sides[0], transposed=True, has_batch_axis=has_batch_axis)


class BoxTable(NamedTuple):
    view: TableView
    centred: bool
    matrix: np.ndarray  # turns its rows into x1, y1, x2, y2 in pixels

    def append_to(self, end: GraphEnd, dtype: np.dtype) -> str:
        table = self.view.append_to(end)
        if np.array_equal(self.matrix, np.eye(4)):
            return table
        return end.op("MatMul", table, self.matrix.astype(dtype))


class ScoreTable(NamedTuple):
    view: TableView
    classes: range  # its columns without that of the background

    def read(self, values: np.ndarray) -> np.ndarray:
        return self.view.read(values)[:, self.classes.start : self.classes.stop]

    def append_to(self, end: GraphEnd) -> str:
        table = self.view.append_to(end)
        if len(self.classes) == self.view.columns:
            return table
        return end.slice(table, 2, self.classes.start, self.classes.stop)


def score_tables(view: TableView, values: np.ndarray) -> List[ScoreTable]:
    """Returns the ways to read a tensor as scores, the likeliest first. A background comes first or last."""
    whole = ScoreTable(view, range(view.columns))
    if view.columns == 1:
        return [whole]
    table = view.read(values)
    without_background = [ScoreTable(view, range(1, view.columns)), ScoreTable(view, range(view.columns - 1))]
    if table[:, -1].mean() > table[:, 0].mean():  # most rows hold no object
        without_background.reverse()
    # A softmax always has a background. Taken as a class, that could pass the check beside one very sure box.
    return without_background if add_up_to_one(table) else [whole, *without_background]


def boxes_of_queries(view: TableView, blank: np.ndarray, size: InputSize) -> BoxTable:
    """Reads a DETR's boxes, which lie in no order. Those models have x first."""
    return _box_table(view, view.read(blank), size, y_first=False)


def boxes_on_a_grid(view: TableView, blank: np.ndarray, size: InputSize) -> Optional[BoxTable]:
    """Reads boxes that cover the picture line by line, from their values for a blank one. Returns None for others.

    NMS works the same with x and y swapped, so only the order of the rows can tell which comes first.
    """
    values = view.read(blank)
    if not np.isfinite(values).all():
        return None
    first, second = _returns_to_start(_centres(values, centred=not are_corners(values)))
    if max(first, second) <= 2 * min(first, second):
        return None
    table = _box_table(view, values, size, y_first=second > first)
    reach = np.percentile(_centres(values @ table.matrix, centred=False), 95, axis=0) / size
    return table if ((reach > 0.6) & (reach < 1.3)).all() else None


def _box_table(view: TableView, values: np.ndarray, size: InputSize, y_first: bool) -> BoxTable:
    centred = not are_corners(values)
    in_fractions = np.percentile(abs(values), 90) < 2
    return BoxTable(view, centred, box_matrix(centred, y_first, size if in_fractions else (1, 1)))


def _centres(boxes: np.ndarray, centred: bool) -> np.ndarray:
    return boxes[:, :2] if centred else (boxes[:, :2] + boxes[:, 2:]) / 2


def _returns_to_start(centres: np.ndarray) -> np.ndarray:
    """Counts how often each coordinate jumps far back. x does so after each line of a grid, and y after each grid."""
    extent = centres.max(axis=0) - centres.min(axis=0)
    return (np.diff(centres, axis=0) < -extent / 3).sum(axis=0)
