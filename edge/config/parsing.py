"""The state of one pass over a configuration, and the interface of a kind of value."""

import os
import re
from pathlib import Path
from typing import Any, Collection, Dict, List, Match

from edge.config.environment import use_variable
from edge.config.tree import Node, Problem
from edge.core.errors import UserError
from edge.core.limits import SECRET_CHARACTERS
from edge.util.files import read_user_text
from edge.util.masking import mask

Schema = Dict[str, Any]

_VARIABLE = re.compile(r"\$\$\{|\$\{(?:(?P<name>[A-Za-z_]\w*)\})?")  # also matches $${ and a ${ without a name
_IN_CURLY_QUOTES = re.compile("[\u201c\u2018].*[\u201d\u2019]")
# A NUL or a lone surrogate. Those from DC80 to DCFF are allowed: they stand for the bytes of a path that is not UTF-8.
_BROKEN_CHARACTER = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


class _MissingValue:
    """Takes the place of a value that could not be read, so that the pass can go on."""


FAILED = _MissingValue()  # the value is wrong, and the reason is among the problems
UNKNOWN = _MissingValue()  # the value is in a variable or secret file that only the board has


def all_known(*values: Any) -> bool:
    """Tells whether all of these are real values, and none is FAILED or UNKNOWN."""
    return not any(isinstance(value, _MissingValue) for value in values)


def unless_missing(whole: Any, parts: Collection[Any]) -> Any:
    """Returns `whole` if all its parts are known. Otherwise it is FAILED if any part is, and else UNKNOWN."""
    if all_known(*parts):
        return whole
    return FAILED if FAILED in parts else UNKNOWN


class Kind:
    """Says how one kind of value is read, shown and described. Each option's declaration names its kind."""

    summary = ""  # a few words for the reference's "Values" column
    holds_secrets = False  # whether the items of such a list or mapping are secrets

    def read(self, node: Node, key: str, context: "ParseContext") -> Any:
        """Returns the value of a node. Raises UserError with the cause and the remedy."""
        raise NotImplementedError

    def show(self, value: Any) -> Any:
        """Returns the canonical form of a value, without secrets, in types that YAML and JSON can hold."""
        return value

    def show_written(self, text: str, value: Any) -> str:
        """Returns the text of a value that holds a ${NAME}, without the secrets that stand beside the variable."""
        return mask(text)

    def fingerprint(self, value: Any) -> Any:
        """Returns what tells two values apart, passwords aside. It is only for hashing."""
        return self.show(value)

    def schema(self) -> Schema:
        """Returns the JSON Schema of the ways to write such a value."""
        raise NotImplementedError


class _OnlyOnTheBoard(Exception):
    """A portable check has met a variable or a secret file that it must do without."""


class ParseContext:
    """Holds the settings and findings of one pass over a configuration.

    `portable` does without the board's variables, secrets and files, and `check_files=False` only without its files.
    `check_classifier_files=False` is for the daemon, which detects without a classifier until its files are there.
    `check_addresses=False` does without Apprise, which alone can judge notify's addresses but takes long to load.
    `last_good` accepts what an older release may have stored as the last good configuration, such as a blank secret.
    """

    def __init__(
        self,
        portable: bool = False,
        check_files: bool = True,
        last_good: bool = False,
        check_addresses: bool = True,
        check_classifier_files: bool = True,
    ) -> None:
        self.portable = portable
        self.check_files = check_files and not portable
        self.check_classifier_files = check_classifier_files
        self.check_addresses = check_addresses
        self.last_good = last_good
        self.problems: List[Problem] = []
        self.warnings: List[Problem] = []  # about settings that were given and have no effect
        self.included_files: List[Path] = []  # secrets and labels, whose content is a part of the configuration

    def read(self, kind: Kind, node: Node, key: str) -> Any:
        """Returns a node's value, or FAILED or UNKNOWN. A fault is noted and not raised, so one pass finds them all."""
        try:
            return kind.read(node, key, self)
        except UserError as error:
            self.problems.append(Problem(node.place, key, str(error)))
            return FAILED
        except _OnlyOnTheBoard:
            return UNKNOWN

    def text(self, node: Node, secret: bool = False) -> str:
        """Returns a scalar's text, with each ${NAME} replaced. Only a secret may come from a !file."""
        if not isinstance(node.value, str):
            found = _describe_non_scalar(node)
            raise UserError(f"expected a single value, not {found}; write one, in quotes if it has : [ or {{")
        if _IN_CURLY_QUOTES.fullmatch(node.value):
            raise UserError('the value is in curly quotes, as a word processor makes them; use plain " quotes')
        text = _VARIABLE.sub(self._expand_variable, node.value)
        if _BROKEN_CHARACTER.search(text):
            raise UserError("the value holds a NUL or half a character; remove it")
        if not node.from_file:
            return text
        if not secret:
            raise UserError("!file is only for passwords, tokens and addresses; write the value itself")
        if "://" in text:  # the message for a missing file would quote it
            raise UserError("!file takes the path of a file, and this is an address; remove !file, or give the path")
        return self._read_secret(node.place.folder / os.path.expanduser(text))

    def _expand_variable(self, match: Match[str]) -> str:
        if match.group() == "$${":
            return "${"
        name = match["name"]
        if name is None:
            raise UserError("${ starts a variable; write ${NAME}, or $${ for the characters themselves")
        if name in os.environ:
            return use_variable(name)
        if self.portable:
            raise _OnlyOnTheBoard
        raise UserError(f"the environment variable {name} is not set; set it, or check with --portable")

    def _read_secret(self, path: Path) -> str:
        self.included_files.append(path)
        if self.portable:
            raise _OnlyOnTheBoard
        secret = read_user_text(path, SECRET_CHARACTERS).strip()
        if not secret:
            raise UserError(f"{path} is empty; put the secret alone in it")
        if "\n" in secret:
            raise UserError(f"{path} has several lines; put the secret alone in it")
        return secret


def _describe_non_scalar(node: Node) -> str:
    if node.value is None:
        return "null"
    return "a list" if isinstance(node.value, list) else "a section"
