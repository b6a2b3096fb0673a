"""The kind of `model.inputs`: the values of a model's inputs other than the picture."""

from typing import Any, Dict, Mapping, Tuple, Union

from edge.config.lists import ListOf
from edge.config.parsing import Kind, ParseContext, Schema, unless_missing
from edge.config.scalars import Number
from edge.config.sections import entries_of
from edge.config.tree import Node
from edge.core.limits import MODEL_INPUTS, check_count

GivenInputs = Mapping[str, Tuple[Union[float, str], ...]]  # by the input's name: numbers, `width` or `height`

_VALUES = ListOf(
    Number(-1e9, 1e9, words=("width", "height")), "list of numbers, width and height", 1, max_length=64, bare=True
)


class InputValues(Kind):
    summary = "lists of numbers, width and height, by input"

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        entries = entries_of(node, "image_size: [height, width]")
        entries = {name: entry for name, entry in entries.items() if entry.value is not None}  # null removes one
        check_count(len(entries), MODEL_INPUTS)
        values = {name: context.read(_VALUES, entry, f"{key}.{name}") for name, entry in entries.items()}
        return unless_missing(values, parts=values.values())

    def show(self, value: GivenInputs) -> Dict[str, Any]:
        return {name: _VALUES.show(values) for name, values in value.items()}

    def schema(self) -> Schema:
        return {"type": "object", "additionalProperties": {"anyOf": [_VALUES.schema(), {"type": "null"}]}}
