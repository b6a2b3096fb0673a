"""Kinds of value that are lists: labels, channels and shapes."""

import math
from typing import Any, List, Optional, Tuple

from edge.config.locations import InputFile
from edge.config.parsing import Kind, ParseContext, Schema, all_known, unless_missing
from edge.config.scalars import DECIMAL_COMMA, Number, Text
from edge.config.tree import Node
from edge.core.errors import UserError
from edge.core.limits import POINTS, check_count
from edge.util.polygons import Rectangle
from edge.util.quoting import shortened

Shape = Tuple[Tuple[float, float], ...]  # points, in fractions of the frame

_SMALLEST_REGION = 0.02  # of the frame's width, and of its height


class ListOf(Kind):
    """A list whose items are of one kind. With `bare`, a single value may stand without brackets.

    `summary` must tell of `max_length`. A `limit` is a length far above real use, which it need not tell of.
    """

    def __init__(
        self,
        item: Kind,
        summary: str,
        min_length: int = 0,
        max_length: Optional[int] = None,
        bare: bool = False,
        limit: Optional[int] = None,
    ) -> None:
        self.summary = summary
        self._item = item
        self._min_length = min_length
        self._max_length = max_length
        self._bare = bare
        self._limit = limit

    def _item_nodes(self, node: Node) -> List[Node]:
        if self._bare and isinstance(node.value, str):
            if "," in node.value:
                remedy = DECIMAL_COMMA if isinstance(self._item, Number) else "add them"
                raise UserError(f"several values go in brackets, as in [a, b]; {remedy}")
            return [node]
        if not isinstance(node.value, list):
            raise UserError(f"expected a {self.summary}; write it in brackets")
        count = len(node.value)
        if self._limit is not None:
            check_count(count, self._limit)
        too_many = self._max_length is not None and count > self._max_length
        if too_many or count < self._min_length:
            remedy = "add or remove entries, or remove the setting"
            if isinstance(self._item, Number) and too_many:
                remedy = DECIMAL_COMMA
            elif isinstance(self._item, Number) and count:
                remedy = "give each number, with commas between them"
            raise UserError(f"found {count} entries, but expected a {self.summary}; {remedy}")
        return node.value

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        items = self._item_nodes(node)
        values = tuple(context.read(self._item, item, f"{key}[{index}]") for index, item in enumerate(items))
        return unless_missing(values, parts=values)

    def show(self, value: Tuple[Any, ...]) -> List[Any]:
        return [self._item.show(item) for item in value]

    def schema(self) -> Schema:
        schema = {"type": "array", "items": self._item.schema(), "minItems": self._min_length}
        if self._max_length is not None:
            schema["maxItems"] = self._max_length
        return {"anyOf": [schema, self._item.schema()]} if self._bare else schema


class Channels(ListOf):
    """A number for each colour channel, or one for all three."""

    def __init__(self, low: float, high: float) -> None:
        super().__init__(Number(low, high), "number, or list of three", min_length=3, max_length=3, bare=True)

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        values = super().read(node, key, context)
        if not all_known(values):
            return values
        if all(0 < value < 1 for value in values):
            raise UserError("this is in pixel levels from 0 to 255, not in fractions; multiply by 255")
        return values * 3 if len(values) == 1 else values


class Labels(Kind):
    """A tuple of names, or the path of a file of them."""

    summary = "list of names, or path"
    _names = ListOf(Text(), "list of names", min_length=1)

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        if not isinstance(node.value, str):
            return self._names.read(node, key, context)
        path = InputFile().read(node, key, context)
        context.included_files.append(path)
        return path

    def show(self, value: Any) -> Any:
        return list(value) if isinstance(value, tuple) else str(value)

    def schema(self) -> Schema:
        return {"anyOf": [self._names.schema(), {"type": "string"}]}


class _UncheckedFraction(Number):
    """A number that should be from 0 to 1. The caller checks that, since it can name the likely slip."""

    def __init__(self) -> None:
        super().__init__(0, 1)

    def parse(self, text: str) -> Any:
        try:
            return Number(-math.inf, math.inf).parse(text)
        except UserError:
            return super().parse(text)  # which fails too, and names the right range


class _Coordinate(Number):
    """A point's x or y, as a fraction of the frame's width or height."""

    def __init__(self) -> None:
        super().__init__(0, 1)

    def parse(self, text: str) -> Any:
        if _UncheckedFraction().parse(text) > 1:
            raise UserError(
                f"{shortened(text)} is outside the frame; points are fractions, so divide pixels by the frame's size"
            )
        return super().parse(text)


def _are_collinear(points: Shape) -> bool:
    first_x, first_y = points[0]
    offsets = [(x - first_x, y - first_y) for x, y in points]
    longest_x, longest_y = max(offsets, key=lambda offset: math.hypot(*offset))
    return all(abs(longest_x * y - longest_y * x) < 5e-13 for x, y in offsets)


class Points(ListOf):
    """The ends of a line, or the corners of a polygon."""

    def __init__(self, summary: str, min_length: int, max_length: int) -> None:
        point = ListOf(_Coordinate(), "point [x, y]", min_length=2, max_length=2)
        super().__init__(point, summary, min_length, max_length)

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        points = super().read(node, key, context)
        if not all_known(points):
            return points
        if len(set(points)) < self._min_length:
            raise UserError(f"some points are the same; give {self._min_length} different ones")
        if self._min_length > 2 and _are_collinear(points):
            raise UserError("these points lie in a row, and enclose nothing; move one, or make this a line")
        return points


class RegionCorners(ListOf):
    """The top left and the bottom right corner of an upright rectangle, in fractions of the frame."""

    def __init__(self) -> None:
        super().__init__(_UncheckedFraction(), "list [x1, y1, x2, y2]", min_length=4, max_length=4)

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        if isinstance(node.value, list) and any(isinstance(item.value, list) for item in node.value):
            raise UserError(
                "a region is one rectangle, not a list of points; write four numbers, as in [0.3, 0.1, 0.9, 0.6]. "
                "To leave out an area of another shape, use `ignore`"
            )
        # The range is checked afterwards, so that a region in pixels is one fault and not four.
        corners = super().read(node, key, context)
        if all_known(corners):
            _check_region(corners)
        return corners


def _check_region(corners: Rectangle) -> None:
    for value in corners:
        if not 0 <= value <= 1:
            raise UserError(
                f"{value:g} is outside the frame; a region is in fractions from 0 to 1, so divide pixels by the "
                "frame's width and height"
            )
    x1, y1, x2, y2 = corners
    for axis, side, start, end in (("x", "width", x1, x2), ("y", "height", y1, y2)):
        if end <= start:
            raise UserError(
                f"{axis}2 ({end:g}) is not above {axis}1 ({start:g}); give the top left corner and then the bottom "
                "right one, not a width and a height"
            )
        share = round(end - start, 9)
        if share < _SMALLEST_REGION:
            raise UserError(
                f"this is only {share:g} of the frame's {side}, and the least is {_SMALLEST_REGION:g}; "
                "move the corners apart"
            )


POLYGON = Points(f"list of 3 to {POINTS} points", min_length=3, max_length=POINTS)
SEGMENT = Points("list of 2 points", min_length=2, max_length=2)
