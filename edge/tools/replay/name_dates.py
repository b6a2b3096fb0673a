"""Reads the time at which a recording starts from the name of its file."""

import os
import re
from datetime import datetime
from pathlib import Path
from typing import List, Mapping, Optional

from edge.core.errors import UserError
from edge.core.limits import NAME_PATTERN_CHARACTERS
from edge.store.intervals import DAY, YEARS, local_time
from edge.util.quoting import quoted

_EXAMPLE = "'front_%Y%m%d_%H%M%S'"
_TWO_DIGITS = "ymdHIMS"
# What the other directives match, by their letter.
_VALUES = {
    "Y": r"\d{4}",
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "s": r"\d{9,10}",
    "z": r"z|utc|[-+]\d\d:?\d\d",
    **dict.fromkeys("aAbB", "[a-z]+"),
    "p": "[ap]m",
}
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S"}
_UTC_MARK = re.compile(r"(%[MSf][ _-]?)(Z|UTC)(?![A-Za-z])")
_TOKEN = re.compile(r"%.?|.", re.DOTALL)  # a directive, or one character
_RESOLUTIONS = (("sS", 1), ("M", 60), ("HI", 3600))  # the seconds that these directives step by


class NamePattern:
    """A `strptime` pattern, in which * stands for any text. Raises UserError if it cannot give a date.

    A regular expression finds the values, and only then does `strptime` read them. By itself it knows no *, and it
    would take 0930 for 09:03:00 rather than say that the seconds are missing.
    """

    def __init__(self, pattern: str) -> None:
        if len(pattern) > NAME_PATTERN_CHARACTERS:
            raise UserError(
                f"it has more than {NAME_PATTERN_CHARACTERS} characters, which is the limit; * skips any text"
            )
        self._pattern = pattern
        spelled_out = "".join(_SHORTHANDS.get(token, token) for token in _TOKEN.findall(pattern))
        spelled_out = re.sub(r"\*+", "*", spelled_out)  # a name that does not fit would be tried against each in turn
        tokens = _TOKEN.findall(_UTC_MARK.sub(r"\1%z", spelled_out))
        self._letters = [token[1:] for token in tokens if _is_directive(token)]
        self._check_directives()
        self._expression = re.compile(_expression_for(tokens), re.ASCII | re.IGNORECASE | re.DOTALL)
        # By how many seconds a file may start later than its name says.
        self.resolution = next((seconds for letters, seconds in _RESOLUTIONS if self._has_any(letters)), DAY)

    def _has_any(self, letters: str) -> bool:
        return not set(letters).isdisjoint(self._letters)

    def _check_directives(self) -> None:
        known = [*_TWO_DIGITS, *_VALUES]
        for letter in self._letters:
            if letter not in known:
                raise UserError(f"%{letter} is not known; choose from {' '.join('%' + it for it in sorted(known))}")
            if self._letters.count(letter) > 1:
                raise UserError(f"%{letter} comes twice; %m is the month and %M the minute, and * skips any text")
        has_day = self._has_any("j") or (self._has_any("mbB") and self._has_any("d"))
        if not (self._has_any("s") or (self._has_any("Yy") and has_day)):
            raise UserError(f"{quoted(self._pattern)} lacks the year, the month or the day; write it like {_EXAMPLE}")
        if self._has_any("I") != self._has_any("p"):
            raise UserError("%I and %p only go together; for a 24-hour clock, write %H")
        if self._has_any("M") and not self._has_any("HI"):
            raise UserError(f"{quoted(self._pattern)} has the minute but no hour; write it like {_EXAMPLE}")

    def start_of(self, path: Path) -> float:
        """Returns the time in a file's name. Raises UserError unless that stands for exactly one moment."""
        values = self._values_in(path)
        if values is None:
            raise UserError(
                f"{path} does not fit {quoted(self._pattern)}; match the whole name, with * for any text, as in "
                "'*_%Y%m%d_%H%M%S*', or leave the file out"
            )
        if "s" in values:
            return float(f"{values['s']}.{values.get('f', 0)}")
        try:
            written = _parse(values)
        except ValueError:
            raise UserError(
                f"{path}: by {quoted(self._pattern)}, this is no date; check the order of its parts"
            ) from None
        if written.year not in YEARS:
            raise UserError(
                f"{path}: by {quoted(self._pattern)}, its year is {written.year}; check the order of its parts"
            )
        return written.timestamp() if written.tzinfo else _local_moment(path, written)

    def _values_in(self, path: Path) -> Optional[Mapping[str, str]]:
        """Returns the text of each directive by its letter. A pattern with slashes takes in as many folders."""
        parts = Path(os.path.abspath(path)).parts[-1 - self._pattern.count("/") :]
        name = "/".join(parts)
        without_extension, _ = os.path.splitext(name)
        match = self._expression.fullmatch(without_extension) or self._expression.fullmatch(name)
        return match.groupdict() if match else None


def _is_directive(token: str) -> bool:
    return token.startswith("%") and token != "%%"


def _expression_for(tokens: List[str]) -> str:
    parts = []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""]):
        if token == "*":
            parts.append("[^/]*?")
        elif not _is_directive(token):
            parts.append(re.escape(token[-1]))
        elif token[1] in _VALUES:
            parts.append(f"(?P<{token[1]}>{_VALUES[token[1]]})")
        elif any(_is_directive(neighbour) or neighbour == "*" for neighbour in (before, after)):
            parts.append(rf"(?P<{token[1]}>\d\d)")
        else:  # the text on both sides shows where the number ends, so it may lack its leading zero
            parts.append(rf"(?P<{token[1]}>\d\d?)")
    return "".join(parts)


def _parse(values: Mapping[str, str]) -> datetime:
    if "z" in values:  # Python 3.6 reads only offsets such as +0100
        offset = "+0000" if values["z"].isalpha() else values["z"].replace(":", "")
        values = {**values, "z": offset}
    return datetime.strptime(" ".join(values.values()), " ".join(f"%{letter}" for letter in values))


def _local_moment(path: Path, written: datetime) -> float:
    """Returns the moment at which the local clock showed this. Raises UserError if it never did, or did twice."""
    first = written.timestamp()
    second = written.replace(fold=1).timestamp()
    if first == second:
        return first
    if first > second:
        raise UserError(
            f"{path}: the local clock skipped {written} for daylight saving, so the recorder keeps another time; "
            "give its zone in $TZ, as in TZ=UTC"
        )
    raise UserError(
        f"{path}: the local clock showed {written} twice, as daylight saving ended; replay the files of that hour "
        f"by themselves, with --start {local_time(first)} or {local_time(second)}"
    )
