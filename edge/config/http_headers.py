"""The kind of the webhook's `headers`."""

import re
from typing import Any, Dict

from edge.config.parsing import Kind, ParseContext, Schema, unless_missing
from edge.config.scalars import NO_SECRET, Secret
from edge.config.sections import entries_of
from edge.config.tree import Node, Problem, join_keys
from edge.core.errors import UserError
from edge.core.limits import WEBHOOK_HEADERS, check_count
from edge.util.masking import MASK

_NAME = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"
_SET_BY_EDGE = (
    "accept-encoding",
    "connection",
    "content-length",
    "content-type",
    "host",
    "user-agent",
    "webhook-id",
    "webhook-signature",
    "webhook-timestamp",
)
_ABOUT_THE_TRANSFER = ("content-encoding", "expect", "te", "trailer", "transfer-encoding", "upgrade")


class _HeaderValue(Secret):
    def read(self, node: Node, key: str, context: ParseContext) -> str:
        if node.blank_at or node.value == {}:
            raise UserError(NO_SECRET)
        value = super().read(node, key, context).strip()
        if re.search(r"(?:^|\s)!file\s", value):
            raise UserError('!file stands only for a whole value, without quotes; put "Bearer" or the like in the file')
        if not re.fullmatch(r"[\t -~]*", value):
            raise UserError("a header takes only printable ASCII on one line; remove line breaks and other characters")
        return value


def _check_name(name: str, entry: Node) -> None:
    """Raises UserError. It quotes only names that it knows, since any other may be a piece of a value."""
    if not re.fullmatch(_NAME, name):
        raise UserError("this is no header's name; write `X-Api-Key: value`, with a space after the colon")
    if entry.bare_in_braces:
        raise UserError("a header has no value, or a comma inside { } cut a value in two; put that value in quotes")
    if name.lower() in _SET_BY_EDGE:
        raise UserError(f"edge sets {name} itself; remove it")
    if name.lower() in _ABOUT_THE_TRANSFER:
        raise UserError(f"{name} would change how the receiver reads the request; remove it")


class HttpHeaders(Kind):
    """Further headers of a request. Their values are secrets."""

    summary = "names with secret values"
    holds_secrets = True

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        headers: Dict[str, Any] = {}
        entries = entries_of(node, "X-Api-Key: ...")
        check_count(sum(entry.value is not None for entry in entries.values()), WEBHOOK_HEADERS)
        for name, entry in entries.items():
            if entry.value is None and not entry.blank_at:  # null takes back the header of an earlier layer
                continue
            try:
                _check_name(name, entry)
                if name.lower() in map(str.lower, headers):
                    raise UserError(f"{name} is given twice, in upper and lower case; keep one")
            except UserError as error:
                context.problems.append(Problem(entry.place, key, str(error)))
            else:
                headers[name] = context.read(_HeaderValue(), entry, join_keys(key, name))
        return unless_missing(headers or None, parts=headers.values())

    def show(self, value: Dict[str, str]) -> Dict[str, str]:
        return dict.fromkeys(value, MASK)

    def schema(self) -> Schema:
        value = {"type": ["string", "number", "boolean", "null"]}
        return {"type": "object", "patternProperties": {f"^{_NAME}$": value}, "additionalProperties": False}
