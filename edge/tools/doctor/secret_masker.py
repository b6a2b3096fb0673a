"""Finds the secrets of a configuration, valid or not, so that they can be masked in any text."""

import json
import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, List, Match, Optional, Sequence, Set

from edge.config import last_good, tree
from edge.config.drop_ins import drop_in_folder
from edge.config.options import is_loopback
from edge.config.scalars import NAME_PATTERN
from edge.config.tree import Node, Place
from edge.core.errors import UserError
from edge.tools.doctor import secret_options
from edge.tools.doctor.installation import config_files, parsable_layers
from edge.tools.doctor.systemd_unit import SystemdUnit
from edge.util.masking import (
    MASK,
    MIN_GUESSED_SECRET_LENGTH,
    addresses_in,
    has_public_host,
    mask,
    passwords_in,
    path_parts_in,
    paths_in,
)

_MAX_FILE_CHARACTERS = 1 << 20

_SECRET_NAME = r"\w*(?:pas+w?o?r?d|pass|pwd|token|secret|key)"  # also matches misspellings of "password"
_VARIABLE = r"\$\{(\w+)\}"
_FILE_TAG = r"""!file\s+(?:["']([^"'\n]+)|((?:\$\{\w+\}|[^\s,}])+))"""  # the path, with quotes or without
_WEBHOOK_ADDRESS = r"""(?s)webhook.{0,200}?(https?://[^\s"']+)"""
# Captures the rest of the line after `password:`, `password=` or `password: >`, or after `password ` at a line's start.
_AFTER_SECRET_NAME = (
    rf"(?im)(?:\b{_SECRET_NAME}[\"']?[ \t]*[:=]\s*(?:[|>][-+]?\s+)?|^[ \t]*{_SECRET_NAME}[ \t]+)(?=(.+))"
)
_COMMENT_OR_NEXT_KEY = r"\s+#.*|,\s+\w+:\s.*"
_NOT_A_LITERAL = r"""["']?\$\{|!file\s|null\b"""
_HARMLESS_VALUE = r"(?i).{0,3}|[a-z]{4,5}|-?[0-9]{1,3}\.[0-9]{1,3}|[0-9]{1,3}[a-z]{1,2}|/dev/[\w/.-]+"
_PLAIN_VALUE = r"(?i)[a-z]{6,7}|[0-9]{4,5}"  # more likely a setting or a port than a key
_KEYS_OF_NAMES = r"\.(?:cameras|classifiers|alerts|plugins|cameras\.[^.]+\.(?:zones|lines|routes))"
_LONG_SECRET_CHARACTERS = 8


class SecretMasker:
    """Masks the secrets of a configuration, of its --set flags, and of our environment and the service's."""

    def __init__(self, file: Optional[Path], settings: Sequence[str], unit: Optional[SystemdUnit]) -> None:
        self.unreadable_files: List[str] = []  # they may hold further secrets, which then cannot be masked
        self._secrets: Set[str] = set()
        self._url_paths: Set[str] = set()  # an address may have a key in its path
        self._url_path_parts: Set[str] = set()  # the same paths, and their pieces
        self._camera_names: Set[str] = set()  # they stay readable even where they are part of a path
        # What notify's addresses, `headers` and `options` hold, and its pieces. Many are only settings.
        self._possible_keys: Set[str] = set()
        self._public_words: Set[str] = set()  # names and classes, which the report shows in any case

        self._environments: List[Dict[str, str]] = [dict(os.environ)]
        if unit:
            try:
                self._environments.append(unit.environment())
            except OSError as error:
                self.unreadable_files.append(error.filename)

        self._scan_environments()
        for setting in settings:
            self._scan_text(setting, Path())
        self.add_config(file, settings)

    def add_config(self, file: Optional[Path], settings: Sequence[str] = ()) -> None:
        """Collects the secrets of a configuration file, its drop-ins and its last good version."""
        if file is not None:
            folder = drop_in_folder(file)
            if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK):
                self.unreadable_files.append(str(folder))
            for path in config_files(file):
                self._scan_text(self._read(path), file.parent)
            # A daemon runs on the last good configuration while the file is broken.
            for name, content in last_good.recall(file) or ():
                with suppress(UserError):
                    self._scan_tree(tree.parse(content, Place(name, 1, file.parent), []), key="")
        for layer in parsable_layers(file, settings):
            self._scan_tree(layer, key="")

    # Masking.

    def mask(self, text: str) -> str:
        spellings = {spelling for secret in self._secrets for spelling in _spellings(secret)}
        # A short secret is masked only as a whole word: the gap in "read***le" would spell it out.
        short = {spelling for spelling in spellings if len(spelling) < MIN_GUESSED_SECRET_LENGTH}
        words = short | (self._url_paths - self._camera_names)
        keys = {key for key in self._keys() if not re.fullmatch(_PLAIN_VALUE, key)}
        long_keys = {spelling for key in keys if len(key) >= _LONG_SECRET_CHARACTERS for spelling in _spellings(key)}
        text = mask(text, secrets=(spellings - short) | long_keys, words=words | (keys - long_keys))
        return re.sub(r"(?i)(authorization: *\w+ +)[^\s\"']+", rf"\1{MASK}", text)

    def mask_journal(self, text: str) -> str:
        """Masks each piece of an address's path as well, since other programs and older releases log those."""
        plain_keys = {key for key in self._keys() if re.fullmatch(_PLAIN_VALUE, key)}  # a plug-in may print them
        return mask(self.mask(text), words=(self._url_path_parts - self._camera_names) | plain_keys)

    def _keys(self) -> Set[str]:
        """Returns the possible keys, without those that would only make the report unreadable."""
        keys = self._possible_keys - self._public_words
        return {key for key in keys if not (re.fullmatch(_HARMLESS_VALUE, key) or _is_this_machine(key))}

    def mask_json(self, value: Any) -> Any:
        """Returns a copy of a JSON value in which every string but the keys is masked."""
        if isinstance(value, dict):
            return {key: self.mask_json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.mask_json(item) for item in value]
        return self.mask(value) if isinstance(value, str) else value

    # Where secrets are looked for.

    def _scan_environments(self) -> None:
        for environment in self._environments:
            for name, value in environment.items():
                if re.fullmatch(_SECRET_NAME, name, re.IGNORECASE) and name not in ("PWD", "OLDPWD"):
                    self._add_guesses(value)

    def _scan_tree(self, node: Node, key: str) -> None:
        """Collects the secrets in parsed YAML. `key` leads to the node, as ".cameras.front" does."""
        if isinstance(node.value, dict):
            if key == ".cameras":
                self._camera_names.update(name for name in node.value if re.fullmatch(NAME_PATTERN, name))
            if re.fullmatch(_KEYS_OF_NAMES, key):
                self._public_words.update(name for name in node.value if re.fullmatch(NAME_PATTERN, name))
            for name, child in node.value.items():
                self._scan_tree(child, f"{key}.{name}")
        elif isinstance(node.value, list):
            for child in node.value:
                self._scan_tree(child, key)
        elif node.value is not None:
            for value in self._follow_references(node.value, node.place.folder, from_file=node.from_file):
                if secret_options.NOTIFY_KEY.search(key):
                    self._add_notify_address(value)
                    continue
                self._add_from_addresses(value)
                if re.search(rf"(?i)\.{_SECRET_NAME}$", key):
                    self._secrets.add(value)
                    self._secrets.update(line for line in value.splitlines() if line.strip())
                if secret_options.FREE_FORM_KEY.search(key):
                    self._add_free_form_value(value)
                elif key.endswith((".classes", ".events")):
                    self._public_words.add(value)
                elif "webhook" in key:
                    self._add_private_value(value)

    def _scan_text(self, text: str, folder: Path) -> None:
        """Collects the secrets in raw text, comments included.

        Parsing is not enough: the text may not be YAML, or YAML may cut an unquoted password into pieces.
        """
        self._add_guesses(*(password for password in passwords_in(text) if "${" not in password))
        self._add_url_paths(text)
        self._follow_references(text, folder, from_file=False)
        for quoted_path, bare_path in re.findall(_FILE_TAG, text):
            self._follow_references(quoted_path or bare_path, folder, from_file=True)
        for address in re.findall(_WEBHOOK_ADDRESS, text):
            self._add_private_value(address.rstrip(",}"))
        for address in secret_options.notify_addresses_in(text):
            self._add_notify_address(address)
        for value in secret_options.free_form_values_in(text):
            self._add_free_form_value(value)
        for rest_of_line in re.findall(_AFTER_SECRET_NAME, text):
            value = re.sub(_COMMENT_OR_NEXT_KEY, "", rest_of_line)
            if not re.match(_NOT_A_LITERAL, value):
                self._add_guesses(value, *re.split(r"""[,{}"']""", value))

    def _follow_references(self, text: str, folder: Path, from_file: bool) -> List[str]:
        """Collects the secrets behind ${NAME} and !file. Returns what the text stands for in each environment."""
        values = []
        for environment in self._environments:
            for name in re.findall(_VARIABLE, text):
                self._add_private_value(environment.get(name, ""))
            value = _expand_variables(text, environment)
            if from_file:
                value = self._read(folder / os.path.expanduser(value)).rstrip("\n")
                self._add_private_value(value)
            if not re.fullmatch(_VARIABLE, value):
                values.append(value)
        return values

    def _read(self, path: Path) -> str:
        try:
            # The service can write the last good configuration, and could name a pipe or a device there.
            if not stat.S_ISREG(path.stat().st_mode):
                return ""
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_MAX_FILE_CHARACTERS)
        except PermissionError:
            self.unreadable_files.append(str(path))
        except (OSError, ValueError):
            pass  # a file that does not exist has no secret
        return ""

    # What counts as a secret.

    def _add_guesses(self, *values: str) -> None:
        """Adds values that may be secrets, unless they are so short that they would match ordinary text."""
        self._secrets.update(value.strip() for value in values if len(value.strip()) >= MIN_GUESSED_SECRET_LENGTH)

    def _add_from_addresses(self, text: str) -> None:
        """Adds the passwords and paths of the addresses and pipelines in the text."""
        self._secrets.update(password for password in passwords_in(text) if not re.fullmatch(_VARIABLE, password))
        self._add_url_paths(text)

    def _add_url_paths(self, text: str) -> None:
        for address in addresses_in(text):
            if not has_public_host(address):
                self._add_notify_address(address.rstrip(",]}"))
                text = text.replace(address, "")  # its parameters are mostly plain words, which must stay readable
        self._url_paths.update(path for path in paths_in(text) if "${" not in path)
        self._url_path_parts.update(path_parts_in(text))

    def _add_notify_address(self, address: str) -> None:
        self._add_guesses(*(password for password in passwords_in(address) if "${" not in password))
        self._possible_keys.update(piece for piece in secret_options.address_pieces(address) if "${" not in piece)

    def _add_free_form_value(self, value: str) -> None:
        for line in value.splitlines():
            self._possible_keys.update([line.strip(), *secret_options.key_like_words(line)])

    def _add_private_value(self, text: str) -> None:
        """Adds a value that is secret as a whole: a webhook's option, or what a variable or a !file holds."""
        self._add_from_addresses(text)
        self._add_guesses(text, *text.splitlines())
        for line in text.splitlines():  # in a broken file, it is unknown which option the value belongs to
            self._possible_keys.update(secret_options.key_like_words(line))
        self._url_paths.update(path[1:] for path in paths_in(text) if len(path) > MIN_GUESSED_SECRET_LENGTH)


def _is_this_machine(host: str) -> bool:
    return is_loopback(re.sub(r":[0-9]+$", "", host))


def _expand_variables(text: str, environment: Dict[str, str]) -> str:
    """Replaces each ${NAME} that is set, and turns the escape $${ into ${."""

    def replace(match: Match[str]) -> str:
        escaped, name = match.groups()
        return escaped or environment.get(name, match.group())

    return re.sub(rf"\$(\$\{{)|{_VARIABLE}", replace, text)


def _spellings(secret: str) -> List[str]:
    """Returns the secret as it is, and as JSON and Python's messages escape it."""
    quoted = (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret))
    return [secret, *(text[1:-1] for text in quoted)]
