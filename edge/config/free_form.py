"""The kind of a mapping whose keys and values the user chooses, as a plug-in's `options`."""

import re
from typing import Any, Dict, Iterator

from edge.config.parsing import Kind, ParseContext, Schema
from edge.config.scalars import NO_SECRET, UNUSED_ANCHOR
from edge.config.sections import entries_of
from edge.config.tree import Node, Problem, join_keys
from edge.core.errors import UserError
from edge.util.masking import MASK

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# With a leading zero or a colon it stays text. YAML would make 83 of the code 0123, and 1350 of the time 22:30.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99}|0x[0-9a-fA-F]{1,99}|0b[01]{1,99})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)\.?|(0|[1-9][0-9]*)?\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_LONGEST_DECIMAL = 100  # characters


def _typed(text: str) -> Any:
    """Returns the flag or number that a value without quotes stands for, or else its text."""
    if text.lower() in _FLAGS:
        return _FLAGS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if len(text) <= _LONGEST_DECIMAL and _DECIMAL.fullmatch(text):
        return float(text)
    return text


def single_values(value: Any) -> Iterator[Any]:
    """Yields all that is neither a list nor a mapping, at any depth."""
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from single_values(item)
    else:
        yield value


class _FreeFormValue(Kind):
    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        if node.value is None:
            return None
        if isinstance(node.value, list):
            return [context.read(self, item, f"{key}[{index}]") for index, item in enumerate(node.value)]
        if isinstance(node.value, dict):
            return self._read_mapping(node, key, context)
        if node.unused_anchor and not node.from_file:
            raise UserError(UNUSED_ANCHOR)
        text = context.text(node, secret=True)
        is_as_written = text == node.value and not node.from_file  # a password from elsewhere may look like a number
        return _typed(text) if is_as_written and not node.is_text else text

    def _read_mapping(self, node: Node, key: str, context: ParseContext) -> Dict[str, Any]:
        if node.is_blank and not node.value:
            raise UserError(NO_SECRET)
        values = {}
        for name, entry in node.value.items():
            if entry.bare_in_braces:  # its key is not quoted, since that may be a piece of a password
                message = (
                    "a key inside { } has no value; put a space after each colon, and a value with a comma in quotes"
                )
                context.problems.append(Problem(entry.place, key, message))
            else:
                values[name] = context.read(self, entry, join_keys(key, name))
        return values

    def show(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.show(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.show(item) for item in value]
        return None if value is None else MASK


class FreeFormMapping(_FreeFormValue):
    """Text, numbers, flags, null, lists and mappings, under keys that are text. Every value counts as a secret."""

    summary = "mapping"
    holds_secrets = True

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        entries_of(node, "pin: 18")
        return _FreeFormValue().read(node, key, context)

    def schema(self) -> Schema:
        return {"type": "object"}
