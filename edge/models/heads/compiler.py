"""Turns a head's description into the layout that the decoders read, for one size of input and its outputs."""

import math
from typing import Dict, List, Optional, Sequence, Tuple

from edge.core.errors import suggest
from edge.models.head_description import (
    STRIDE_PLACEHOLDER,
    BoxesDescription,
    Columns,
    ExtraDescription,
    HeadDescription,
    HeadError,
    KeyPath,
    dotted,
)
from edge.models.heads import words
from edge.models.heads.bounds import check_bounds
from edge.models.heads.consistency import check_consistent
from edge.models.heads.tables import OutputTable, StrideGrid, read_tables
from edge.models.layout import BoxCoding, Extra, Field, Head, Level, PointCoding, Tensor

_MOST_CLASSES = 1000  # assumed for a model with class_ids that does not tell how many classes it has

_BOXES = ("boxes",)
_SCORES = ("scores",)
_ROW_COUNT = ("row_count",)
_SIDES = 4


def compile_head(description: HeadDescription, width: int, height: int, outputs: Sequence[Tensor]) -> Head:
    """Returns the head for an input of this size and one frame's outputs. Raises UserError if they do not fit."""
    check_consistent(description)
    if description.boxes is None:
        head = _classifier_head(description, outputs)
    else:
        head = _DetectorCompiler(description, description.boxes, width, height, outputs).head()
    check_bounds(head, outputs)
    return head


def _tensors_of(description: HeadDescription, path: KeyPath, outputs: Sequence[Tensor]) -> List[Tensor]:
    """Returns the one output that a part lies in, or its output for each stride."""
    own_names = description.parts()[path].output
    key = (*path, "output") if own_names or not description.output else ("output",)
    names = own_names or description.output
    by_name = {tensor.name: tensor for tensor in outputs}
    if not names:
        if len(outputs) != 1:
            raise HeadError(key, f"missing, and the model has {len(outputs)} outputs; choose from {', '.join(by_name)}")
        names = (outputs[0].name,)
    if len(names) == 1 and STRIDE_PLACEHOLDER in names[0]:
        names = tuple(names[0].replace(STRIDE_PLACEHOLDER, str(stride)) for stride in description.strides)
    for name in names:
        if name not in by_name:
            raise HeadError(key, f"the model has no output {name}; {suggest(name, by_name)}")
        if min(by_name[name].shape, default=1) < 1:
            raise HeadError(key, f"the size of {by_name[name]} is not fixed; choose an output of a fixed size")
    return [by_name[name] for name in names]


def _first_column(path: KeyPath, at: Columns, tensor: Tensor, columns: int) -> int:
    if not -columns <= at.column < columns:
        raise HeadError(
            (*path, "column"), f"{tensor} has {columns} columns, so there is no column {at.column}; count from 0"
        )
    return at.column % columns


def _classifier_head(description: HeadDescription, outputs: Sequence[Tensor]) -> Head:
    (tensor,) = _tensors_of(description, _SCORES, outputs)
    if sum(size > 1 for size in tensor.shape) > 1:
        raise HeadError(
            _BOXES, f"missing, and {tensor} is not a classifier's one score for each class; add where the boxes are"
        )
    first = _first_column(_SCORES, description.scores.at, tensor, tensor.size)
    room = tensor.size - first
    classes = description.classes or room
    if classes > room:
        raise HeadError(("classes",), f"{tensor} has only {room} scores from column {first} on; lower it")
    if classes == 1 and description.scores.coding == "softmax":
        raise HeadError((*_SCORES, "coding"), "the softmax of one class is always 1; choose sigmoid or plain")
    column = Field(tensor.name, offset=first, row_step=1)
    coding = words.CLASSIFIER_CODINGS[description.scores.coding]
    return Head((Level(classes, boxes=column, scores=column),), classes, BoxCoding.NONE, coding, nms=False)


class _DetectorCompiler:
    """Finds the parts of a detector's head in its outputs."""

    def __init__(
        self, description: HeadDescription, boxes: BoxesDescription, width: int, height: int, outputs: Sequence[Tensor]
    ) -> None:
        self._description = description
        self._boxes = boxes
        self._size = (width, height)
        self._outputs = outputs
        self._parts = {path: at for path, at in description.parts().items() if path != _ROW_COUNT}
        self._grids = self._grids_of_strides() or [StrideGrid(self._rows_of_list(), down=1, anchors=1)]
        self._tables = {path: self._tables_of(path) for path in self._parts}  # each has a table for each grid
        self._check_one_reading()

    def head(self) -> Head:
        description = self._description
        bins = self._bins()
        for path in (("objectness",), ("class_ids",)):
            if path in self._parts:
                self._need(path, 1)
        classes = self._classes()
        point_codings = {extra.coding for extra in description.extras} - {"plain"}
        return Head(
            levels=self._levels(),
            classes=classes or _MOST_CLASSES,
            boxes=words.BOX_CODINGS[self._boxes.coding],
            scores=words.SCORE_CODINGS[description.scores.coding],
            scale=self._size if self._boxes.unit == "fractions" else (1.0, 1.0),
            nms=description.nms,
            extras=tuple(map(self._extra, description.extras)),
            class_count_unknown=classes is None,
            bins=bins,
            cell_offset=self._boxes.cell_offset,
            points=words.POINT_CODINGS[point_codings.pop()] if point_codings else PointCoding.PLAIN,
        )

    def _grids_of_strides(self) -> List[StrideGrid]:
        description = self._description
        width, height = self._size
        grids = []
        for index, stride in enumerate(description.strides):
            anchors = len(description.anchors[index]) if description.anchors else description.rows_per_cell or 1
            grids.append(StrideGrid(math.ceil(width / stride), math.ceil(height / stride), anchors))
        return grids

    def _rows_of_list(self) -> int:
        """Returns how many rows a head without strides has, which the shape of its boxes' output tells."""
        (tensor,) = _tensors_of(self._description, _BOXES, self._outputs)
        order = [axis for axis in self._boxes.at.order or self._description.order if axis != "anchor"]
        sizes = [size for size in tensor.shape if size > 1]
        if len(sizes) < 2:
            return 1
        if len(sizes) > 2:
            raise HeadError(("strides",), f"missing, and {tensor} is no plain table of rows and columns; add them")
        if not order and sizes[0] < sizes[1]:
            raise HeadError(
                ("order",),
                f"missing; write [column, row] if {tensor} has {sizes[1]} boxes, or [row, column] if it has {sizes[0]}",
            )
        return sizes[1] if order[:1] == ["column"] else sizes[0]

    def _tables_of(self, path: KeyPath) -> List[OutputTable]:
        tensors = _tensors_of(self._description, path, self._outputs)
        order = self._parts[path].order or self._description.order
        if len(tensors) == 1:
            return read_tables(tensors[0], self._grids, order, path)
        tables = [read_tables(tensor, [grid], order, path)[0] for tensor, grid in zip(tensors, self._grids)]
        for table in tables:
            if table.columns != tables[0].columns:
                raise HeadError(
                    path,
                    f"{tables[0].tensor} would have {tables[0].columns} columns, and {table.tensor} {table.columns}; "
                    "name the outputs in the order of the strides",
                )
        return tables

    def _check_one_reading(self) -> None:
        """Raises HeadError if two parts read the same output as different tables."""
        readings: Dict[str, Tuple[KeyPath, List[Tuple[int, OutputTable]]]] = {}
        for path, tables in self._tables.items():
            for name in {table.tensor.name for table in tables}:
                reading = [(grid, table) for grid, table in enumerate(tables) if table.tensor.name == name]
                other, other_reading = readings.setdefault(name, (path, reading))
                if reading != other_reading:
                    raise HeadError(
                        path, f"it reads {name} in another way than {dotted(other)}; give both one output and order"
                    )

    def _start(self, path: KeyPath) -> int:
        table = self._tables[path][0]
        return _first_column(path, self._parts[path], table.tensor, table.columns)

    def _room(self, path: KeyPath) -> Tuple[int, str]:
        """Returns how many columns a part has up to the next part or the row's end, and that end in words."""
        tables = self._tables[path]
        start = self._start(path)
        end = tables[0].columns
        what_follows = f"the last of the {end} columns of {tables[0].tensor}"
        for other, other_tables in self._tables.items():
            shares_an_output = any(mine == theirs for mine, theirs in zip(tables, other_tables))
            if other != path and shares_an_output and start <= self._start(other) < end:
                end = self._start(other)
                what_follows = f"{dotted(other)} at column {end}"
        return end - start, what_follows

    def _need(self, path: KeyPath, columns: int) -> None:
        room, what_follows = self._room(path)
        if columns > room:
            raise HeadError(
                path,
                f"it takes {columns} from column {self._start(path)} on, and there is room for {room} up to "
                f"{what_follows}; check each part's output and column",
            )

    def _how_many_fit(self, path: KeyPath, columns_each: int, key: str) -> int:
        """Returns how many items fill a part's room exactly. `key` is the one by which the user can say it."""
        self._need(path, columns_each)
        room, what_follows = self._room(path)
        if room % columns_each:
            raise HeadError(
                path,
                f"its {room} columns up to {what_follows} are no multiple of {columns_each}; "
                f"check each part's column, or give {key}",
            )
        return room // columns_each

    def _bins(self) -> int:
        if words.BOX_CODINGS[self._boxes.coding] != BoxCoding.DISTRIBUTION:
            self._need(_BOXES, _SIDES)
            return 1
        bins = self._boxes.bins or self._how_many_fit(_BOXES, _SIDES, "bins")
        if bins == 1:
            raise HeadError((*_BOXES, "coding"), "one column for each side is no distribution; choose distances")
        self._need(_BOXES, _SIDES * bins)
        return bins

    def _classes(self) -> Optional[int]:
        """Returns the number of classes, or None if nothing tells it."""
        description = self._description
        if description.class_ids:
            self._need(_SCORES, 1)
            return description.classes
        no_object_columns = 1 if description.scores.coding == "softmax" else 0
        self._need(_SCORES, (description.classes or 1) + no_object_columns)
        room, _ = self._room(_SCORES)
        return description.classes or room - no_object_columns

    def _extra(self, extra: ExtraDescription) -> Extra:
        path = ("extras", extra.name)
        items = extra.items or self._how_many_fit(path, len(extra.roles), "count")
        self._need(path, items * len(extra.roles))
        return Extra(extra.name, tuple(words.ROLES[role] for role in extra.roles) * items)

    def _levels(self) -> Tuple[Level, ...]:
        """Returns a level for each anchor of each grid."""
        description = self._description
        row_count = self._row_count()
        levels = []
        for index, grid in enumerate(self._grids):
            for anchor in range(grid.anchors):
                fields = {
                    path: tables[index].fields[anchor].column(self._start(path))
                    for path, tables in self._tables.items()
                }
                level = Level(
                    rows=grid.cells,
                    boxes=fields[_BOXES],
                    scores=fields[_SCORES],
                    objectness=fields.get(("objectness",)),
                    class_ids=fields.get(("class_ids",)),
                    row_count=row_count,
                    extras=tuple(fields[("extras", extra.name)] for extra in description.extras),
                    anchor=description.anchors[index][anchor] if description.anchors else None,
                )
                if words.BOX_CODINGS[self._boxes.coding].on_a_grid:
                    level = level._replace(grid_width=grid.across, stride=description.strides[index])
                levels.append(level)
        return tuple(levels)

    def _row_count(self) -> Optional[Field]:
        at = self._description.row_count
        if at is None:
            return None
        (tensor,) = _tensors_of(self._description, _ROW_COUNT, self._outputs)
        if tensor.size != 1:
            raise HeadError(
                (*_ROW_COUNT, "output"), f"{tensor} is not one number; name the output that counts the rows"
            )
        return Field(tensor.name, offset=_first_column(_ROW_COUNT, at, tensor, 1), row_step=0)
