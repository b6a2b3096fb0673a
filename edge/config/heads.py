"""The kinds of `model.head` and `model.anchors`. Their language is that of edge/models/heads/."""

from typing import Any, Callable, Dict

from edge.config.parsing import FAILED, UNKNOWN, Kind, ParseContext, Schema
from edge.config.tree import Node, Place, Problem
from edge.models.head_description import Anchors, HeadDescription, HeadError, KeyPath, KeyPlaces, dotted
from edge.models.heads.parser import parse_anchors, parse_head
from edge.models.heads.writer import anchors_to_data, head_to_data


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
        return {"type": "object"}


class AnchorLists(Kind):
    summary = "list of lists of numbers"

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        return _PlainData(node, key, context).parsed(parse_anchors)

    def show(self, value: Anchors) -> Any:
        return anchors_to_data(value)

    def schema(self) -> Schema:
        return {"type": "array"}
