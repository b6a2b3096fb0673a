"""Finds the values of the options that hold only secrets: notify's addresses, `headers`, and a plug-in's `options`."""

import re
from typing import Iterator, List
from urllib.parse import unquote

from edge.util.masking import addresses_in

# These two match a key as ".outputs.notify.url" spells it, also where a wrong indentation has moved it.
NOTIFY_KEY = re.compile(r"^(?:\.outputs(?:\.\w+)?)?\.notify(?!\.(?:events|link)$)(?:\.|$)")
FREE_FORM_KEY = re.compile(r"\.(?:headers|options)(?:\.|$)")

_ITEM_START = r"""^[\s#]*(?:- +)*(?:["']?[\w.-]+["']? *[:=](?!//)\s*)?"""  # comment marks, dashes and a key
_REFERENCE = r"!file\s|\$\{\w+\}$"


def notify_addresses_in(text: str) -> List[str]:
    """Finds the addresses below `notify` in raw text, which may not be YAML, and in its comments."""
    addresses = []
    for block in _blocks_below("notify", text):
        addresses += addresses_in(re.sub(r"""\blink["']?\s*[:=]\s*\S+""", "", block))
    return [address.rstrip(",]}") for address in addresses]


def address_pieces(address: str) -> List[str]:
    """Returns the parts of an Apprise address, any of which may be a key, without the names of its parameters."""
    after_scheme = address.split("://", 1)[-1]
    location, _, query = after_scheme.partition("?")
    values = [parameter.split("=", 1)[-1] for parameter in query.split("&")]
    pieces = [after_scheme, *location.split("/"), *re.split("[/@:,]", location), *values]
    return [unquote(piece) for piece in pieces]


def free_form_values_in(text: str) -> List[str]:
    """Finds the values below `headers` and `options` in raw text, which may not be YAML, and in its comments."""
    values = []
    for block in _blocks_below("headers|options", text):
        for line in block.splitlines():
            for item in (line, *re.split(r"[,{}\[\]]|\s#", line)):
                value = re.sub(_ITEM_START, "", item).strip().strip("\"'")
                if not re.match(_REFERENCE, value):
                    values.append(value)
    return values


def key_like_words(value: str) -> List[str]:
    """Returns the words of a value that a program may quote alone, such as the token after "Bearer"."""
    words = re.split(r"""[\s,;="']+""", value)
    mixed = [word for word in words if re.search("[0-9]", word) and re.search("[A-Za-z]", word)]
    return mixed + words[1:] if len(words) == 2 else mixed


def _blocks_below(key_pattern: str, text: str) -> Iterator[str]:
    """Yields the text that belongs to each of these keys."""
    for match in re.finditer(rf"""\b(?:{key_pattern})(?:\.[\w.-]+(?==))?["']?[ \t]*[:=]""", text):
        start_of_line = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        rest_of_line, *later_lines = text[match.end() :].split("\n")
        block = "\n".join([rest_of_line, *_lines_below(start_of_line, rest_of_line, later_lines)])
        yield _up_to_closing_brace(block) if block.lstrip().startswith("{") else block


def _lines_below(start_of_line: str, rest_of_line: str, lines: List[str]) -> List[str]:
    """Returns the lines that are indented below a key, or else those that follow it without their indentation."""
    is_commented_out = "#" in start_of_line
    has_value = rest_of_line.partition("#")[0].strip() != ""
    key_depth = _depth(start_of_line)
    below: List[str] = []
    least_depth = None
    for line in lines:
        is_comment = line.lstrip().startswith("#")
        if not line.strip() or (is_comment and not is_commented_out):  # neither ends a block
            below.append(line)
            continue
        if least_depth is None:
            least_depth = key_depth if _depth(line) == key_depth and not has_value else key_depth + 1
        if _depth(line) < least_depth or is_comment != is_commented_out:
            break
        below.append(line)
    return below


def _depth(line: str) -> int:
    expanded = line.expandtabs()
    return len(expanded) - len(expanded.lstrip(" #\xa0"))


def _up_to_closing_brace(block: str) -> str:
    depth = 0
    for token in re.finditer(r""""[^"\n]*"|'[^'\n]*'|[{}]""", block):
        depth += {"{": 1, "}": -1}.get(token.group(), 0)
        if depth == 0:
            return block[: token.end()]
    return block
