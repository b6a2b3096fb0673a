"""The names of a model's classes."""

import json
import logging
import re
import unicodedata
from pathlib import Path
from typing import Dict, List, Optional, Sequence, Tuple, Union

import yaml

from edge.errors import OptionError, UserError, suggest
from edge.files import DATA, read_users_text
from edge.limits import LABELS_CHARACTERS
from edge.models.catalogue import Entry
from edge.models.clues import names_in
from edge.models.layout import Layout

log = logging.getLogger(__name__)

Given = Union[None, Path, Sequence[str]]
_NUMBERED = re.compile(
    r'"?(?P<number>[0-9]+)(?:\.0+(?="?[,;:\t]))?"?(?P<gap>\s*[:,;\s]\s*)("?)(?P<name>.*[^,;])\3[,;]*'
)


def _from_document(path: Path, text: str) -> Sequence[str]:
    kind = "JSON" if path.suffix.lower() == ".json" else "YAML"
    try:  # to BaseLoader, `no` and `1.0` are text
        content = json.loads(text) if kind == "JSON" else yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} is not valid {kind}: {' '.join(str(error).split())}; correct that line") from None
    except RecursionError:
        content = None
    if isinstance(content, dict):
        content = content.get("names", content.get("id2label", content))
    names = names_in(content)
    if names is None or not all(map(str.strip, names)):
        raise UserError(f"{path} has no `names`; give them as a list, or under each number from 0, once each")
    return names


def _from_lines(path: Path, text: str) -> Sequence[str]:
    """Numbered ones may be a spreadsheet's, with its quotes and empty cells."""
    names = [line.strip() for line in text.splitlines() if line.strip().strip(",;")]
    matches = enumerate(map(_NUMBERED.fullmatch, names))
    numbered = {number: match for number, match in matches if match and match.group("number") == str(number)}
    if len(numbered) == len(names):
        return [match.group("name") for match in numbered.values()]
    if sum(bool(match.group("gap").strip()) for match in numbered.values()) > len(names) / 2:
        number = next(number for number in range(len(names)) if number not in numbered)
        odd = f"{names[number]!r} is not number {number} and a name"
        log.warning("%s: most lines are numbered, but %s, so the numbers stay in the labels; correct it", path, odd)
    return names


def _from_file(path: Path) -> Sequence[str]:
    text = read_users_text(path, LABELS_CHARACTERS)
    names = _from_document(path, text) if path.suffix.lower() in (".yaml", ".yml", ".json") else _from_lines(path, text)
    return [" ".join(name.split()) for name in names]  # or no typed name would match one with a no-break space


def built_in_labels(entry: Optional[Entry]) -> Tuple[str, ...]:
    """A catalogue model's, or else COCO's."""
    return tuple(_from_file(DATA / "models/labels" / (entry.labels if entry else "coco-80.txt")))


def choose_labels(given: Given, entry: Optional[Entry], layout: Layout) -> Tuple[str, ...]:
    classes = layout.head.classes
    numbers = tuple(map(str, range(classes)))
    if given is None:
        if entry is None and (layout.names or classes != 80):
            return layout.names or numbers
        given = built_in_labels(entry)
    if isinstance(given, Path):
        given = _from_file(given)
    labels = tuple(given)
    if layout.family == "ssd" and len(labels) == classes + 1 and labels[0].strip("_").lower() == "background":
        return labels[1:]
    if layout.head.open_ended and labels:
        labels += numbers[len(labels) :]
    if len(labels) != classes:
        raise UserError(
            f"model.labels has {len(labels)} names, but the model has {classes} classes; give one for each class, in "
            "the model's order (in a text file: one a line, and nothing else)"
        )
    return labels


def comparable(name: str) -> str:
    """Without its case, and with accents in one form: macOS writes them as characters of their own."""
    return unicodedata.normalize("NFC", name.casefold())


def class_numbers(
    wanted: Optional[Sequence[str]], labels: Sequence[str], key: str = "detection.classes"
) -> Sequence[int]:
    """The classes that the option `key` selects. A label wins over a class number that is spelled the same."""
    if wanted is None:
        return range(len(labels))
    by_name: Dict[str, List[int]] = {}
    for number, label in enumerate(labels):
        by_name.setdefault(comparable(label), []).append(number)
    numbers = []
    for name in wanted:
        named = by_name.get(comparable(name))
        if not named and not (name.isdecimal() and int(name) < len(labels)):
            raise OptionError(key, f"the model has no class {name!r}; {suggest(name, labels)}")
        numbers += named or [int(name)]
    return numbers


def check_classes(labels: Given, entry: Optional[Entry], wanted: Optional[Sequence[str]], layout: Layout) -> None:
    class_numbers(wanted, choose_labels(labels, entry, layout))
