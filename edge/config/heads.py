"""The kinds of `model.head` and `model.anchors`. Their language is that of edge/models/heads/."""

from typing import Any, Callable, Collection, Dict

from edge.config.parsing import FAILED, UNKNOWN, Kind, ParseContext, Schema
from edge.config.scalars import Choice, Flag
from edge.config.tree import Node, Place, Problem
from edge.models.head_description import Anchors, HeadDescription, HeadError, KeyPath, KeyPlaces, dotted
from edge.models.heads import words
from edge.models.heads.parser import parse_anchors, parse_head
from edge.models.heads.writer import anchors_to_data, head_to_data

_NUMBER_OR_TEXT = {"type": ["number", "string"]}


class _AnyText(Kind):
    def read(self, node: Node, key: str, context: ParseContext) -> str:
        return context.text(node)


class _PlainData:
    """A tree as plain lists, mappings and text, with the place of each value."""

    def __init__(self, node: Node, key: str, context: ParseContext) -> None:
        self._key = key
        self._context = context
        self._missing: Any = None  # FAILED or UNKNOWN, once a value could not be read
        self.places: Dict[KeyPath, Place] = {}
        self._data = self._convert(node, ())

    def _convert(self, node: Node, path: KeyPath) -> Any:
        self.places[path] = node.place
        if isinstance(node.value, dict):
            return {name: self._convert(entry, (*path, name)) for name, entry in node.value.items()}
        if isinstance(node.value, list):
            return [self._convert(item, (*path, index)) for index, item in enumerate(node.value)]
        if node.value is None:
            return None
        text = self._context.read(_AnyText(), node, dotted((self._key, *path)))
        if text is FAILED or text is UNKNOWN:
            self._missing = text
        return text

    def parsed(self, parse: Callable[[Any], Any]) -> Any:
        """Returns what `parse` makes of the data, or FAILED or UNKNOWN. A fault is noted at its own line."""
        if self._missing:
            return self._missing
        try:
            return parse(self._data)
        except HeadError as error:
            written = error.path
            while written not in self.places:
                written = written[:-1]
            self._context.problems.append(Problem(self.places[written], dotted((self._key, *error.path)), error.reason))
            return FAILED


class HeadKind(Kind):
    summary = "see [heads](heads.md)"

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        data = _PlainData(node, key, context)
        places = KeyPlaces({path: str(place) for path, place in data.places.items()})
        return data.parsed(lambda values: parse_head(values)._replace(places=places))

    def show(self, value: HeadDescription) -> Dict[str, Any]:
        return head_to_data(value)

    def schema(self) -> Schema:
        # Nothing is required, because a file may be completed by those in its .d folder.
        output = {"type": ["string", "number", "array"], "items": _NUMBER_OR_TEXT}
        order = _list_schema(_word_schema(words.AXES))
        columns: Schema = {"output": output, "column": _NUMBER_OR_TEXT, "order": order}
        boxes = _section_schema(
            coding=_word_schema(words.BOX_CODINGS),
            unit=_word_schema(words.UNITS),
            bins=_NUMBER_OR_TEXT,
            cell_offset=_NUMBER_OR_TEXT,
            **columns,
        )
        extra = _section_schema(
            roles=_list_schema(_word_schema(words.ROLES)),
            count=_NUMBER_OR_TEXT,
            coding=_word_schema(words.POINT_CODINGS),
            **columns,
        )
        return _section_schema(
            output=output,
            strides=_list_schema(_NUMBER_OR_TEXT),
            anchors=AnchorLists().schema(),
            rows_per_cell=_NUMBER_OR_TEXT,
            order=order,
            classes=_NUMBER_OR_TEXT,
            boxes=boxes,
            objectness=_section_schema(**columns),
            scores=_section_schema(coding=_word_schema(words.SCORE_CODINGS), **columns),
            class_ids=_section_schema(**columns),
            row_count=_section_schema(**columns),
            extras={"type": "object", "additionalProperties": _or_null(extra)},
            nms=Flag().schema(),
        )


class AnchorLists(Kind):
    summary = "list of lists of numbers"

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        return _PlainData(node, key, context).parsed(parse_anchors)

    def show(self, value: Anchors) -> Any:
        return anchors_to_data(value)

    def schema(self) -> Schema:
        pair = {"type": "array", "items": _NUMBER_OR_TEXT, "minItems": 2, "maxItems": 2}
        return {"type": "array", "items": {"type": "array", "items": {"anyOf": [_NUMBER_OR_TEXT, pair]}}}


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def _section_schema(**keys: Schema) -> Schema:
    properties = {key: _or_null(schema) for key, schema in keys.items()}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _list_schema(item: Schema) -> Schema:
    """Returns the schema of a list, which may also be written without its brackets."""
    return {"type": ["array", "string", "number"], "items": item}


def _word_schema(choices: Collection[str]) -> Schema:
    synonyms = [synonym for synonym, word in words.SYNONYMS.items() if word in choices]
    return Choice(*choices, *synonyms).schema()
