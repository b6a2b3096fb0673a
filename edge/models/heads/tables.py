"""Reads an output tensor as a table: works out its columns, and how its rows and columns lie in memory."""

import itertools
import operator
from typing import Dict, List, NamedTuple, Sequence, Set, Tuple

from edge.core import limits
from edge.models.head_description import HeadError, KeyPath
from edge.models.heads.words import AXES
from edge.models.layout import Field, Tensor


class StrideGrid(NamedTuple):
    """The cells of one stride. A head without strides has one grid, with a cell for each row."""

    across: int
    down: int
    anchors: int  # the rows of each cell

    @property
    def cells(self) -> int:
        return self.across * self.down

    @property
    def rows(self) -> int:
        return self.cells * self.anchors


class OutputTable(NamedTuple):
    """The rows of one grid in an output."""

    tensor: Tensor
    columns: int
    fields: Tuple[Field, ...]  # for each anchor, its first column


def read_tables(tensor: Tensor, grids: Sequence[StrideGrid], order: Sequence[str], path: KeyPath) -> List[OutputTable]:
    """Returns a table for each of the grids that lie one after another in a tensor.

    It takes the order of the axes that both `order` and the tensor's shape allow. Raises HeadError unless there is one.
    """
    rows = sum(grid.rows for grid in grids)
    columns, remainder = divmod(tensor.size, rows)
    if remainder:
        raise HeadError(
            path,
            f"the output {tensor} does not divide into {_rows_in_words(grids)}; {_remedy(tensor, grids)}",
        )
    possible = [axes for axes in itertools.permutations(AXES) if _fits_shape(tensor, grids, columns, axes)]
    if not possible:
        raise HeadError(
            path,
            f"the shape of {tensor} is not that of {_rows_in_words(grids)} with {columns} columns; "
            f"{_remedy(tensor, grids)}",
        )
    readings: Dict[Tuple[OutputTable, ...], Tuple[str, ...]] = {}  # of the orders that read alike, the first
    for axes in possible:
        readings.setdefault(_tables(tensor, grids, columns, axes), axes)
    wanted = {_tables(tensor, grids, columns, axes) for axes in itertools.permutations(AXES) if _follows(axes, order)}
    chosen = [tables for tables in readings if tables in wanted]
    if len(chosen) == 1:
        return list(chosen[0])

    choices = " or ".join(_order_in_words(readings[tables], grids) for tables in chosen or readings)
    if chosen:
        raise HeadError(path, f"the shape of {tensor} does not tell how its numbers lie; add {choices}")
    raise HeadError(path, f"the shape of {tensor} does not fit the order [{', '.join(order)}]; write {choices}")


def _remedy(tensor: Tensor, grids: Sequence[StrideGrid]) -> str:
    """Returns the advice for a tensor that does not fit its grids, with the rows for each cell that would fit."""
    remedy = "check the output's name, the strides, and the anchors or rows_per_cell"
    if any(grid.anchors > 1 or grid.down == 1 for grid in grids):
        return remedy
    for count in range(2, limits.HEAD_ANCHORS + 1):
        denser = [grid._replace(anchors=count) for grid in grids]
        columns, remainder = divmod(tensor.size, sum(grid.rows for grid in denser))
        if not remainder and any(_fits_shape(tensor, denser, columns, axes) for axes in itertools.permutations(AXES)):
            return f"it fits `rows_per_cell: {count}`, or as many anchors for each stride. Otherwise {remedy}"
    return remedy


def _follows(axes: Sequence[str], order: Sequence[str]) -> bool:
    return [axis for axis in axes if axis in order] == list(order)


def _tables(tensor: Tensor, grids: Sequence[StrideGrid], columns: int, axes: Sequence[str]) -> Tuple[OutputTable, ...]:
    """Returns the grids' tables if the axes lie in this order."""
    all_cells = sum(grid.cells for grid in grids)
    all_rows = sum(grid.rows for grid in grids)
    cells_before = 0
    rows_before = 0
    tables = []
    for grid in grids:
        steps = _steps(axes, {"anchor": grid.anchors, "cell": grid.cells, "column": columns})
        if axes[0] == "column":  # each column holds the rows of all grids
            start = rows_before
            steps["column"] = all_rows
        elif axes[1:] == ("column", "cell"):  # each column of each anchor holds the cells of all grids
            start = cells_before
            steps = _steps(axes, {"anchor": grid.anchors, "cell": all_cells, "column": columns})
        else:
            start = rows_before * columns
        # The step along an axis of one item is never taken. It is set to 1, so that orders that read alike are equal.
        row_step = steps["cell"] if grid.cells > 1 else 1
        step = steps["column"] if columns > 1 else 1
        offsets = [start + anchor * steps["anchor"] for anchor in range(grid.anchors)]
        tables.append(OutputTable(tensor, columns, tuple(Field(tensor.name, at, row_step, step) for at in offsets)))
        cells_before += grid.cells
        rows_before += grid.rows
    return tuple(tables)


def _steps(axes: Sequence[str], sizes: Dict[str, int]) -> Dict[str, int]:
    """Returns for each axis how far apart its items lie."""
    steps = {}
    step = 1
    for axis in reversed(axes):
        steps[axis] = step
        step *= sizes[axis]
    return steps


def _fits_shape(tensor: Tensor, grids: Sequence[StrideGrid], columns: int, axes: Sequence[str]) -> bool:
    """Tells whether joining neighbouring axes, or splitting the columns, can give the tensor's shape."""
    sizes = {"column": [columns], "anchor": [grids[0].anchors], "cell": [grids[0].down, grids[0].across]}
    if len(grids) > 1 and axes[1] == "column":
        if any(grid.anchors != grids[0].anchors for grid in grids):
            return False
        sizes["cell"] = [sum(grid.cells for grid in grids)]
    elif len(grids) > 1:
        sizes["anchor"] = []
        sizes["cell"] = [sum(grid.rows for grid in grids)]

    # Both are sets of counts: how many items there are up to the end of each axis, or of each dimension.
    axis_ends = _running_products([size for axis in axes for size in sizes[axis]])
    dimension_ends = _running_products(tensor.shape)
    columns_start = max(_running_products([size for axis in axes[: axes.index("column")] for size in sizes[axis]]))
    columns_end = columns_start * columns
    if {columns_start, columns_end} <= dimension_ends:  # they may have dimensions of their own, such as 4 x 17 bins
        axis_ends |= {end for end in dimension_ends if columns_start < end < columns_end}
    return dimension_ends <= axis_ends


def _running_products(sizes: Sequence[int]) -> Set[int]:
    return set(itertools.accumulate([1, *sizes], operator.mul))


def _rows_in_words(grids: Sequence[StrideGrid]) -> str:
    rows = sum(grid.rows for grid in grids)
    if len(grids) == 1 and grids[0].down == grids[0].anchors == 1:
        return f"{rows} rows"
    cells = " + ".join(f"{grid.across}x{grid.down}" for grid in grids)
    return f"{rows} rows ({cells} cells, {grids[0].anchors} for each)"


def _order_in_words(axes: Sequence[str], grids: Sequence[StrideGrid]) -> str:
    has_anchors = any(grid.anchors > 1 for grid in grids)
    return f"`order: [{', '.join(axis for axis in axes if has_anchors or axis != 'anchor')}]`"
