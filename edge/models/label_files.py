"""Reads the names of classes from a file, as people, spreadsheets and training tools write it."""

import csv
import json
import logging
import re
from pathlib import Path
from typing import Any, Dict, List, Match, NamedTuple, Optional, Pattern, Sequence

import yaml

from edge.core.errors import UserError
from edge.core.limits import LABELS_CHARACTERS
from edge.models.metadata import class_names_in
from edge.util.files import read_user_text
from edge.util.quoting import quoted

log = logging.getLogger(__name__)

_NUMBERED = re.compile(
    r"""["']?(?P<number>\d{1,9})(?:\.0+(?="?[,;:\t]))?["']?"""  # a spreadsheet may write 1.0
    r"(?:\s*(?:[:,;=)|]|\.(?!\d)|\s-\s|\s)\s*)"
    r"(?P<name>.*[^,;])[,;]*"
)
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")
_NUMBER_COLUMN = re.compile(r"(?i)((class|label|category)[ _]?)?(id|index|idx|number|no\.?|#)")
_NAME_COLUMN = re.compile(r"(?i)((class|label|category|display)[ _]?)?name|class|label|category")
_HEADER_WITHIN_LINES = 10


class _NumberedName(NamedTuple):
    number: int  # as it is written, so it may count from 0 or from 1
    name: str


def read_labels(path: Path) -> List[str]:
    """Returns the names in the order of their classes. Raises UserError."""
    text = read_user_text(path, LABELS_CHARACTERS)
    text = text.replace("\xa0", " ")  # text from a web page has no-break spaces, and may have Markdown's fences
    text = re.sub(r"(?m)^```\w*$", "", text)
    if path.suffix.lower() in (".yaml", ".yml", ".json") or _is_printed_collection(text):
        names = _from_document(path, text)
    else:
        lines = [line.strip() for line in text.splitlines()]
        lines = [line for line in lines if line.strip(",;") and not line.startswith("# ")]
        names = _from_table(path, lines) or _from_lines(path, lines)
    names = [" ".join(name.split()) for name in names]
    for name in names:
        if re.search(r"[\x00-\x1f\x7f]", name):
            raise UserError(f"{path}: the name {quoted(name)} has a control character; remove it")
    return names


def _is_printed_collection(text: str) -> bool:
    """Tells whether a text file holds a list or a dict as Python prints it."""
    text = text.strip()
    return bool(re.match(r"""\[\s*["']|\{\s*["'\d]""", text)) and text.endswith(("]", "}"))


def _parse_document(path: Path, text: str) -> Any:
    """Parses JSON or YAML. Errors quote no text, since a data set's YAML may hold an address with a key."""
    try:
        if path.suffix.lower() == ".json":
            return json.loads(text)
        return yaml.load(text, yaml.BaseLoader)  # to BaseLoader, `no` and `1.0` are text
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}; correct that line") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{path} is not valid YAML: {error.problem} in line {line}; correct that line") from None
    except yaml.YAMLError:
        raise UserError(f"{path} is not valid YAML: it has a control character; remove that") from None
    except RecursionError:
        return None


def _counts_from_one(names: Dict[str, Any]) -> bool:
    return set(names) == {str(number) for number in range(1, len(names) + 1)}


def _from_document(path: Path, text: str) -> Sequence[str]:
    content = _parse_document(path, text)
    if isinstance(content, dict):
        content = content.get("names", content.get("id2label", content))
    if isinstance(content, dict) and _counts_from_one(content):
        content = {int(number) - 1: name for number, name in content.items()}
    names = class_names_in(content)
    if names is None or not all(map(str.strip, names)):
        remedy = "give them as a list, or under each number from 0 or from 1, with none left out or empty"
        raise UserError(f"{path} has no `names`; {remedy}")
    return names


def _in_order(rows: Sequence[_NumberedName]) -> Optional[List[str]]:
    """Returns the names by their numbers, if those count from 0 or 1 without a gap."""
    rows = sorted(rows)
    numbers = [row.number for row in rows]
    if numbers in (list(range(len(rows))), list(range(1, len(rows) + 1))):
        return [row.name for row in rows]
    return None


def _find_column(header: Sequence[str], title: Pattern[str]) -> Optional[int]:
    for index, cell in enumerate(header):
        if title.fullmatch(cell.strip()):
            return index
    return None


def _from_table(path: Path, lines: Sequence[str]) -> Optional[List[str]]:
    """Reads a table whose header has a column for numbers and one for names. Returns None without such a header."""
    for start, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for delimiter in ",;\t":
            header = [cell.strip(' "') for cell in line.split(delimiter)]
            number_column = _find_column(header, _NUMBER_COLUMN)
            name_column = _find_column(header, _NAME_COLUMN)
            if number_column is not None and name_column is not None:
                return _read_rows(path, lines[start + 1 :], delimiter, number_column, name_column)
    return None


def _read_rows(path: Path, lines: Sequence[str], delimiter: str, number_column: int, name_column: int) -> List[str]:
    rows = []
    try:
        for cells in csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True):
            is_complete = len(cells) > max(number_column, name_column) and bool(cells[name_column].strip())
            number = re.fullmatch(r"(\d{1,9})(\.0+)?", cells[number_column].strip()) if is_complete else None
            if number is None:
                raise UserError(f"{path}: the row {quoted(delimiter.join(cells))} lacks a number or a name; correct it")
            rows.append(_NumberedName(int(number.group(1)), cells[name_column]))
    except csv.Error as error:
        raise UserError(f"{path} is not valid CSV: {error}; check its quotes") from None
    names = _in_order(rows)
    if not names:
        raise UserError(f"{path}: its rows do not count from 0 or 1; give each class one row, and leave none out")
    return names


def _unquoted(name: str) -> str:
    """Removes the quotes around a name, and the comma after it that a spreadsheet or source code leaves."""
    name = name.rstrip(",; ") or name
    if len(name) > 2 and name[0] + name[-1] in _QUOTES:
        return name[1:-1].replace('""', '"')
    return name


def _are_quantities(lines: Sequence[str], rows: Sequence[_NumberedName]) -> bool:
    """Tells whether the numbers belong to names that would repeat without them, as in "2 stars" and "3 stars"."""
    like_prose = all(re.match(r"[1-9]\d*( |,\d)", line) for line in lines)
    return like_prose and len({row.name for row in rows}) <= len(rows) * 2 / 3


def _from_lines(path: Path, lines: Sequence[str]) -> List[str]:
    """Reads a name from each line. Numbers before the names are removed only if they count the classes."""
    matches = [_NUMBERED.fullmatch(line) for line in lines]
    rows = [_NumberedName(int(match["number"]), _unquoted(match["name"])) for match in matches if match]
    whole_lines = [_unquoted(line) for line in lines]
    if len(rows) <= len(lines) / 2 or _are_quantities(lines, rows):
        return whole_lines
    names = _in_order(rows)
    unnumbered = len(lines) - len(rows)
    # Lines without a number are titles if they all stand above class 0. Above "1,person", such a line may be class 0.
    are_titles = not any(matches[:unnumbered]) and min(rows).number == 0
    if names and (unnumbered == 0 or are_titles):
        return names
    if rows[0].number in (0, 1):
        _warn_of_broken_numbering(path, lines, matches, first_number=rows[0].number)
    return whole_lines


def _warn_of_broken_numbering(
    path: Path, lines: Sequence[str], matches: Sequence[Optional[Match[str]]], first_number: int
) -> None:
    for number, (line, match) in enumerate(zip(lines, matches), first_number):
        if match is None or int(match["number"]) != number:
            odd = f"{quoted(line)} is not number {number} and a name"
            log.warning("%s: most lines are numbered, but %s, so the numbers stay in the labels; correct it", path, odd)
            return
