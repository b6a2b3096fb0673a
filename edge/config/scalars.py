"""Kinds of single value: words, numbers and quantities."""

import re
from typing import Any, Dict, Optional, Sequence

from edge.config.parsing import Kind, ParseContext, Schema
from edge.config.tree import Node
from edge.core.errors import UserError, suggest
from edge.util.masking import MASK, keep_variables
from edge.util.quoting import quoted, shortened

NAME_PATTERN = "[a-z0-9_-]+"
DECIMAL_COMMA = "write a decimal with a point, as in 0.5: a comma separates values"
NO_SECRET = "it has no value; quote one that starts with # & or !, as in '#abc', or write null for none"
UNUSED_ANCHOR = "YAML takes & and the word after it for an anchor; put the whole value in single quotes"
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_VARIABLE_SCHEMA: Schema = {"type": "string", "pattern": r"\$\{"}


def check_name(name: str) -> str:
    """Returns a valid name as it is. Raises UserError, with a spelling that would do, for any other."""
    if not re.fullmatch(NAME_PATTERN, name):
        better = re.sub(r"[^a-z0-9_]+", "-", name.partition(":")[0].lower()).strip("-") or "front"
        raise UserError(f"a name may hold only a-z, 0-9, _ and -; try {shortened(better)}")
    return name


class Scalar(Kind):
    """A kind that is read from its text alone."""

    secret = False  # whether the text may come from a !file

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        return self.parse(context.text(node, self.secret).strip())

    def parse(self, text: str) -> Any:
        """Returns the value that the text stands for. Raises UserError."""
        raise NotImplementedError

    def schema(self) -> Schema:
        return {"type": ["string", "number"]}


class Text(Scalar):
    """Text that matches a pattern. With `lower`, it is turned to lower case."""

    def __init__(self, pattern: str = r".+", summary: str = "text", lower: bool = False) -> None:
        self.summary = summary
        self._pattern = pattern
        self._lower = lower

    def parse(self, text: str) -> str:
        if not re.fullmatch(self._pattern, text):
            raise UserError(f"{quoted(text)} does not fit; expected {self.summary}")
        return text.lower() if self._lower else text


class Name(Scalar):
    summary = "name"

    def parse(self, text: str) -> str:
        return check_name(text)


class Secret(Scalar):
    """A password or a token. It keeps its spaces, and is never shown."""

    summary = "secret"

    def read(self, node: Node, key: str, context: ParseContext) -> str:
        secret = context.text(node, secret=True)
        if context.last_good:
            return secret
        if not secret.strip():
            raise UserError(NO_SECRET)
        if node.unused_anchor and not node.from_file:
            raise UserError(UNUSED_ANCHOR)
        return secret

    def show(self, value: str) -> str:
        return MASK

    def show_written(self, text: str, value: str) -> str:
        return keep_variables(text)


class Choice(Scalar):
    """One of a few words or numbers, in upper or lower case. `spellings` are further words, each for a choice."""

    def __init__(self, *choices: Any, spellings: Optional[Dict[str, str]] = None) -> None:
        self._by_word = {str(choice): choice for choice in choices}
        self.summary = ", ".join(self._by_word)
        self._by_word.update(spellings or {})

    def parse(self, text: str) -> Any:
        if text.lower() not in self._by_word:
            raise UserError(f"{quoted(text)} is not a choice; {suggest(text, self._by_word)}")
        return self._by_word[text.lower()]

    def schema(self) -> Schema:
        spellings = []
        for word in self._by_word:
            spellings += [word, word.upper()]
        spellings += self._by_word.values()
        distinct = list(dict.fromkeys(spellings))
        return {"anyOf": [{"enum": distinct}, _VARIABLE_SCHEMA]}


class Flag(Scalar):
    summary = "true, false"
    _WORDS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}

    def parse(self, text: str) -> bool:
        if text.lower() not in self._WORDS:
            raise UserError(f"{quoted(text)} is neither true nor false; write one of those")
        return self._WORDS[text.lower()]

    def schema(self) -> Schema:
        return {"anyOf": [{"type": "boolean"}, {"enum": list(self._WORDS)}, _VARIABLE_SCHEMA]}


class Number(Scalar):
    """A number in a range, or one of `words`. `unit` is a pattern for what may follow the number."""

    def __init__(self, low: float, high: float, whole: bool = False, words: Sequence[str] = (), unit: str = "") -> None:
        self._low = low
        self._high = high
        self._whole = whole
        self._words = words
        self._unit = unit
        noun = "whole number" if whole else "number"
        numbers = f"{noun} from {low:g} to {high:g}"
        self.summary = ", ".join([*words, numbers])
        self._expected = ", or ".join([f"expected a {numbers}", *words])

    def parse(self, text: str) -> Any:
        if text.lower() in self._words:
            return text.lower()
        if re.search(r"[0-9],[0-9]", text):
            raise UserError(f"{quoted(text)} has a comma; write a decimal with a point, and no thousands separator")
        match = re.fullmatch(rf"({_NUMBER})\s*(?:{self._unit})?", text, re.IGNORECASE)
        if match is None:
            raise UserError(f"{quoted(text)} is not a number; {self._expected}")
        number = float(match.group(1))
        if not self._low <= number <= self._high or (self._whole and not number.is_integer()):
            raise UserError(f"{shortened(text)} does not fit; {self._expected}{self._percentage_hint(number)}")
        return int(number) if self._whole else number

    def _percentage_hint(self, number: float) -> str:
        if self._high == 1 and 1 < number <= 100:
            return f" (for {number:g} %, write {number / 100:g})"
        return ""

    def schema(self) -> Schema:
        as_number = {"type": "integer" if self._whole else "number", "minimum": self._low, "maximum": self._high}
        spellings = "|".join([f"{_NUMBER} *({self._unit})?", *self._words])
        as_text = {"type": "string", "pattern": f"^({spellings})$"}
        return {"anyOf": [as_number, as_text, _VARIABLE_SCHEMA]}


class Quantity(Scalar):
    """A number with a unit. A bare number is in the unit whose factor is 1.

    `units` gives the factor of each unit, smallest first. `aliases` are further units that are read but never shown.
    """

    def __init__(
        self, summary: str, units: Dict[str, float], aliases: Dict[str, float], minimum: str, maximum: Optional[str]
    ) -> None:
        self.summary = summary
        self._units = units
        self._minimum = minimum
        self._maximum = maximum
        self._factors = {unit.lower(): factor for unit, factor in {"": 1.0, **units, **aliases}.items()}

    def _amount(self, text: str) -> float:
        match = re.fullmatch(rf"(?P<number>{_NUMBER})\s*(?P<unit>[a-z]*)", text.lower())
        if match is None or match["unit"] not in self._factors:
            raise UserError(f"{quoted(text)} is not a {self.summary}; {self._remedy(text)}")
        return round(float(match["number"]) * self._factors[match["unit"]], 6)

    def _remedy(self, text: str) -> str:
        return DECIMAL_COMMA if "," in text else f"write a number and one of {', '.join(self._units)}"

    def parse(self, text: str) -> float:
        amount = self._amount(text)
        if amount < self._amount(self._minimum):
            raise UserError(f"{shortened(text)} is too little; give at least {self._minimum}, with its unit")
        if self._maximum is not None and amount > self._amount(self._maximum):
            raise UserError(f"{shortened(text)} is too much; give at most {self._maximum}")
        return amount

    def show(self, value: float) -> str:
        """Returns the value in the largest unit that makes it a whole number, or else in the smallest unit."""
        exact_units = [unit for unit, factor in self._units.items() if round(value / factor, 6).is_integer()]
        unit = exact_units[-1] if exact_units else list(self._units)[0]
        return f"{value / self._units[unit]:.12g}{unit}"


class _Duration(Quantity):
    """A length of time, which may have several parts, as 1m30s has."""

    _ALIASES: Dict[str, float] = {
        **dict.fromkeys(("sec", "secs", "second", "seconds"), 1),
        **dict.fromkeys(("min", "mins", "minute", "minutes"), 60),
        **dict.fromkeys(("hr", "hrs", "hour", "hours"), 3600),
        **dict.fromkeys(("day", "days"), 86400),
    }
    _PART = r"[0-9]+\s*[a-z]+"

    def __init__(self, minimum: str, maximum: Optional[str]) -> None:
        units = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
        super().__init__("duration", units, self._ALIASES, minimum, maximum)

    def _amount(self, text: str) -> float:
        has_parts = re.fullmatch(rf"(?:{self._PART}\s*){{2,5}}", text.lower())
        if not has_parts or re.match(r"[0-9]+[eE][0-9]", text):  # the e of 1e3s is no unit
            return super()._amount(text)
        return sum(map(super()._amount, re.findall(self._PART, text.lower())))


def duration(minimum: str, maximum: Optional[str] = None) -> Quantity:
    """Returns the kind of a length of time, whose values are in seconds."""
    return _Duration(minimum, maximum)


class Length(Quantity):
    """The kind of a distance, whose values are in metres."""

    _ALIASES = {
        **dict.fromkeys(("metre", "metres", "meter", "meters"), 1.0),
        **dict.fromkeys(("kilometre", "kilometres", "kilometer", "kilometers"), 1000.0),
        **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
        **dict.fromkeys(("yd", "yard", "yards"), 0.9144),
        **dict.fromkeys(("mi", "mile", "miles"), 1609.344),
        "cm": 0.01,
    }

    def __init__(self, minimum: str, maximum: str) -> None:
        super().__init__("distance", {"m": 1, "km": 1000}, self._ALIASES, minimum, maximum)

    def parse(self, text: str) -> float:
        # A comma before one or two digits can only be a decimal one. Before three, it may separate thousands.
        return super().parse(re.sub(r"^([0-9]+),([0-9]{1,2}\s*[a-zA-Z]*)$", r"\1.\2", text))

    def _remedy(self, text: str) -> str:
        if "," in text:
            return "write a decimal with a point, and no thousands separator"
        return "write a number and one of cm, m, km, ft, yd, mi"


def size(minimum: str, maximum: Optional[str] = None) -> Quantity:
    """Returns the kind of an amount of data, whose values are in bytes."""
    units = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}
    aliases = {"k": 1e3, "M": 1e6, "G": 1e9, "TB": 1e12, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
    return Quantity("size", units, aliases, minimum, maximum)
