"""Reads a head's description from plain data. A single value may be text or, as YAML types it, a number or a flag."""

import re
from typing import Any, Callable, Collection, Dict, List, Sequence, Tuple

from edge.core import limits
from edge.core.errors import suggest
from edge.models.head_description import (
    Anchors,
    BoxesDescription,
    Columns,
    ExtraDescription,
    HeadDescription,
    HeadError,
    KeyPath,
    ScoresDescription,
)
from edge.models.heads import words
from edge.models.heads.consistency import check_consistent
from edge.util.quoting import shortened

_Reader = Callable[[Any, KeyPath], Any]

_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_DECIMAL = re.compile(r"[-+]?([0-9]{1,12}\.?[0-9]{0,20}|\.[0-9]{1,20})([eE][-+]?[0-9]{1,2})?")
_EXTRA_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_LARGEST_STRIDE = 4096
_LARGEST_ANCHOR = 100_000  # pixels


def parse_head(data: Any, complete: bool = True) -> HeadDescription:
    """Returns the description that the data gives. Raises HeadError.

    Without `complete`, the keys need not agree with each other yet: a family's anchors may come from the model's file.
    """
    values = _section(data, (), _HEAD_KEYS, example="scores: {column: 4}")
    _require(values, (), "scores", "say where the classes' scores are, such as `scores: {column: 4}`")
    values.setdefault("nms", "boxes" in values)
    description = HeadDescription(**values)
    if complete:
        check_consistent(description)
    return description


def parse_anchors(data: Any, path: KeyPath = ()) -> Anchors:
    """Reads a list for each stride, of widths and heights that stand in pairs or one after another."""
    example = "[[10,13, 16,30], [30,61, 62,45]]"
    if _has_parentheses(data):
        raise HeadError(path, f"YAML has no tuples; write [ ] for ( ), as in {example}")
    is_list_of_lists = isinstance(data, (list, tuple)) and all(isinstance(sizes, (list, tuple)) for sizes in data)
    if not is_list_of_lists:
        raise HeadError(path, f"expected lists in a list; make one list in [ ] for each stride, as in {example}")
    strides = _list(data, path, limits.HEAD_STRIDES * limits.HEAD_ANCHORS * 2, example)
    if len(strides) > limits.HEAD_STRIDES:
        raise HeadError(path, f"there are {len(strides)} lists; put all the anchors of one stride into one list")
    return tuple(_anchors_of_stride(sizes, (*path, index)) for index, sizes in enumerate(strides))


def _has_parentheses(data: Any, depth: int = 3) -> bool:
    """Looks for the text that YAML makes of Python's tuples, as deep as the lists of anchors go."""
    if isinstance(data, (list, tuple)):
        return depth > 0 and any(_has_parentheses(item, depth - 1) for item in data)
    return isinstance(data, str) and "(" in data


def _anchors_of_stride(data: Any, path: KeyPath) -> Tuple[Tuple[float, float], ...]:
    items = _list(data, path, 2 * limits.HEAD_ANCHORS, "[10,13, 16,30]")
    if all(isinstance(item, (list, tuple)) and len(item) == 2 for item in items):
        items = _list([size for pair in items for size in pair], path, 2 * limits.HEAD_ANCHORS, "[10,13, 16,30]")
    sizes = [_number(item, path, 0.01, _LARGEST_ANCHOR) for item in items]
    if len(sizes) % 2:
        raise HeadError(path, f"there are {len(sizes)} numbers; give a width and a height for each anchor")
    return tuple(zip(sizes[::2], sizes[1::2]))


def _section(data: Any, path: KeyPath, readers: Dict[str, _Reader], example: str) -> Dict[str, Any]:
    """Returns the values of a mapping's keys. A key whose value is null counts as absent."""
    if not isinstance(data, dict):
        raise HeadError(path, f"expected keys below it, such as `{example}`, with a space after each colon")
    values = {}
    for key, value in data.items():
        name = str(key)
        if ":" in name:
            raise HeadError((*path, name), "no space follows the colon; add one")
        if name not in readers:
            raise HeadError((*path, name), f"unknown key; {_remedy_for_key(name, path, readers)}")
        if value is not None:
            values[name] = readers[name](value, (*path, name))
    return values


def _remedy_for_key(name: str, path: KeyPath, known: Collection[str]) -> str:
    if name.isdigit():
        return "a comma inside { } cut a value in two. Put a list in [ ], and write a decimal with a point"
    if path and name in _HEAD_KEYS:
        return "it belongs directly below head, so check the indentation"
    if not path and (name in _BOX_KEYS or name in _COLUMN_KEYS):
        return "it belongs below a part such as boxes, so check the indentation"
    return suggest(name, known)


def _require(values: Dict[str, Any], path: KeyPath, key: str, remedy: str) -> None:
    if key not in values:
        raise HeadError((*path, key), f"missing; {remedy}")


def _text(data: Any, path: KeyPath) -> str:
    if not isinstance(data, (str, int, float)) or data == "":
        raise HeadError(path, "expected a single value; write one, in quotes if it has : [ or {")
    return str(data)


def _list(data: Any, path: KeyPath, most: int, example: str) -> List[Any]:
    if not isinstance(data, (list, tuple)) or not data:
        raise HeadError(path, f"expected a list, such as {example}")
    if len(data) > most:
        raise HeadError(path, f"the list has {len(data)} items, and the limit is {most}; remove some")
    return list(data)


def _items(data: Any, path: KeyPath, most: int, example: str) -> List[Any]:
    """Reads a list of numbers or words, which may lack its brackets."""
    if isinstance(data, (str, int, float)):
        data = str(data).replace(",", " ").split()
    return _list(data, path, most, example)


def _number(data: Any, path: KeyPath, lowest: float, highest: float) -> float:
    text = _text(data, path).strip()
    if not (_DECIMAL.fullmatch(text) and lowest <= float(text) <= highest):
        raise HeadError(path, f"expected a number from {lowest} to {highest}, not {shortened(text)}")
    return float(text)


def _whole_number(lowest: int, highest: int) -> _Reader:
    def read(data: Any, path: KeyPath) -> int:
        number = _number(data, path, lowest, highest)
        if not number.is_integer():
            raise HeadError(path, f"expected a whole number, not {number}")
        return int(number)

    return read


def _word(choices: Collection[str]) -> _Reader:
    def read(data: Any, path: KeyPath) -> str:
        written = _text(data, path).strip().lower().replace("-", "_")
        word = written if written in choices else words.SYNONYMS.get(written)
        if word is None or word not in choices:
            raise HeadError(path, f"{shortened(written)} is not known here; choose from {', '.join(choices)}")
        return word

    return read


def _flag(data: Any, path: KeyPath) -> bool:
    flag = _FLAGS.get(_text(data, path).lower())
    if flag is None:
        raise HeadError(path, "expected true or false")
    return flag


def _each(read: _Reader, items: Sequence[Any], path: KeyPath) -> Tuple[Any, ...]:
    return tuple(read(item, (*path, index)) for index, item in enumerate(items))


def _output(data: Any, path: KeyPath) -> Tuple[str, ...]:
    if isinstance(data, (list, tuple)):
        return _each(_text, _list(data, path, limits.HEAD_STRIDES, "[small, medium, large]"), path)
    return (_text(data, path),)


def _order(data: Any, path: KeyPath) -> Tuple[str, ...]:
    order = _each(_word(words.AXES), _items(data, path, len(words.AXES), "[anchor, cell, column]"), path)
    if len(set(order)) < len(order) or not {"cell", "column"} <= set(order):
        raise HeadError(path, "name cell and column once each, and anchor if a cell has several rows")
    return order


def _strides(data: Any, path: KeyPath) -> Tuple[int, ...]:
    strides = _each(_whole_number(1, _LARGEST_STRIDE), _items(data, path, limits.HEAD_STRIDES, "[8, 16, 32]"), path)
    if len(set(strides)) < len(strides):
        raise HeadError(path, "a stride is there twice; name it once, and give its anchors or rows_per_cell")
    return strides


def _roles(data: Any, path: KeyPath) -> Tuple[str, ...]:
    return _each(_word(words.ROLES), _items(data, path, limits.HEAD_EXTRA_COLUMNS, "[x, y]"), path)


def _part(data: Any, path: KeyPath, readers: Dict[str, _Reader]) -> Dict[str, Any]:
    """Returns the values of a part's own keys, and under `at` where the part lies."""
    values = _section(data, path, {**_COLUMN_KEYS, **readers}, example="{output: NAME, column: 0}")
    at = Columns(**{key: values.pop(key) for key in _COLUMN_KEYS if key in values})
    return {"at": at, **values}


def _columns(data: Any, path: KeyPath) -> Columns:
    return _part(data, path, {})["at"]


def _boxes(data: Any, path: KeyPath) -> BoxesDescription:
    values = _part(data, path, _BOX_KEYS)
    _require(values, path, "coding", f"say what a box's numbers mean: {', '.join(words.BOX_CODINGS)}")
    return BoxesDescription(**values)


def _scores(data: Any, path: KeyPath) -> ScoresDescription:
    return ScoresDescription(**_part(data, path, {"coding": _word(words.SCORE_CODINGS)}))


def _extras(data: Any, path: KeyPath) -> Tuple[ExtraDescription, ...]:
    if not isinstance(data, dict):
        raise HeadError(path, "expected a name for each extra, such as `landmarks: {column: 5, roles: [x, y]}`")
    if len(data) > limits.HEAD_EXTRAS:
        raise HeadError(path, f"there are {len(data)}, and the limit is {limits.HEAD_EXTRAS}; remove some")
    return tuple(_extra(str(name), value, (*path, str(name))) for name, value in data.items() if value is not None)


def _extra(name: str, data: Any, path: KeyPath) -> ExtraDescription:
    if not _EXTRA_NAME.fullmatch(name):
        raise HeadError(path, "a name starts with a letter and has up to 64 letters, digits and _; rename it")
    values = _part(data, path, _EXTRA_KEYS)
    _require(values, path, "roles", "say what the columns of one item are, such as `roles: [x, y]`")
    return ExtraDescription(name, items=values.pop("count", None), **values)


_COLUMN_KEYS: Dict[str, _Reader] = {
    "output": _output,
    "column": _whole_number(-limits.HEAD_COLUMNS, limits.HEAD_COLUMNS),
    "order": _order,
}
_BOX_KEYS: Dict[str, _Reader] = {
    "coding": _word(words.BOX_CODINGS),
    "unit": _word(words.UNITS),
    "bins": _whole_number(2, limits.HEAD_BINS),
    "cell_offset": lambda data, path: _number(data, path, 0, 1),
}
_EXTRA_KEYS: Dict[str, _Reader] = {
    "roles": _roles,
    "count": _whole_number(1, limits.HEAD_EXTRA_COLUMNS),
    "coding": _word(words.POINT_CODINGS),
}
_HEAD_KEYS: Dict[str, _Reader] = {
    "output": _output,
    "strides": _strides,
    "anchors": parse_anchors,
    "rows_per_cell": _whole_number(1, limits.HEAD_ANCHORS),
    "order": _order,
    "classes": _whole_number(1, limits.HEAD_COLUMNS),
    "boxes": _boxes,
    "objectness": _columns,
    "scores": _scores,
    "class_ids": _columns,
    "row_count": _columns,
    "extras": _extras,
    "nms": _flag,
}
