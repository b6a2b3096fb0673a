"""Brings what a plug-in prints into the log, and keeps the values of its options out of all that is shown."""

import json
import logging
import re
from typing import Any, Set
from urllib.parse import unquote, unquote_plus

from edge.config.free_form import single_values
from edge.outputs.plugins.protocol import LONGEST_LINE
from edge.outputs.plugins.settings import PluginSettings
from edge.util.masking import MIN_GUESSED_SECRET_LENGTH, mask, passwords_in, path_parts_in
from edge.util.token_bucket import TokenBucket

log = logging.getLogger(__name__)

_BURST_LINES = 100
_LINES_PER_SECOND = 1
_BURST_BYTES = 1_000_000  # a plug-in that prints more than these two allow is flooding
_BYTES_PER_SECOND = 100_000
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]")
_PLACE_IN_TRACEBACK = re.compile(r'  File "[^"]*", line \d+(, in [\w<>]+)?')


def _spellings(text: str) -> Set[str]:
    """Returns the forms in which a text or a part of it may be printed."""
    as_bytes = repr(text.encode("utf-8", "replace"))[2:-1]
    lines = [line.strip() for line in text.splitlines()]
    return {*lines, repr(text)[1:-1], as_bytes, json.dumps(text)[1:-1], *passwords_in(text), *path_parts_in(text)}


class OptionMasker:
    """Masks the texts and numbers among a plug-in's options. Short ones and numbers must stand as whole words."""

    def __init__(self, options: Any) -> None:
        self._secrets: Set[str] = set()
        self._words: Set[str] = set()
        for value in single_values(options):
            if isinstance(value, str):
                for spelling in _spellings(value) - {""}:
                    is_short = len(spelling) < MIN_GUESSED_SECRET_LENGTH
                    (self._words if is_short else self._secrets).add(spelling)
            elif value is not None and not isinstance(value, bool):
                self._words.add(str(value))

    def mask_line(self, line: str) -> str:
        # Masking compiles a pattern for each secret, so it is given only those that occur.
        readings = "\n".join([line, unquote(line), unquote_plus(line)])
        secrets = [secret for secret in self._secrets if secret in readings or unquote(secret) in readings]
        words = [word for word in self._words if word in readings]
        return _CONTROL_CHARACTER.sub("?", mask(line, secrets, words))

    def mask_traceback(self, traceback: str) -> str:
        """Leaves the files and line numbers, which `pin: 18` would otherwise hide on line 18."""
        lines = traceback.splitlines()
        return "\n".join(line if _PLACE_IN_TRACEBACK.fullmatch(line) else self.mask_line(line) for line in lines)


class PluginLog:
    """Logs a plug-in's printed lines under its name. It outlives the plug-in's processes, and so do its limits."""

    def __init__(self, settings: PluginSettings, is_limited: bool) -> None:
        self.masker = OptionMasker(settings.config.options)
        self._name = settings.name
        self._is_limited = is_limited
        self._lines_allowed = TokenBucket(_BURST_LINES, _LINES_PER_SECOND)
        self._bytes_allowed = TokenBucket(_BURST_BYTES, _BYTES_PER_SECOND)
        self._unfinished_line = b""
        self._left_out = 0

    def add(self, printed: bytes) -> bool:
        """Logs the lines that are now whole. Returns False if the plug-in is flooding."""
        *lines, rest = (self._unfinished_line + printed).split(b"\n")
        self._unfinished_line = rest[: LONGEST_LINE + 1]
        for index, line in enumerate(lines):
            if self._is_limited and not self._lines_allowed.take():
                self._left_out += len(lines) - index
                break
            self._log_line(line)
        return not self._is_limited or self._bytes_allowed.take(len(printed))

    def note_end_of_process(self, was_killed: bool) -> None:
        """Logs what is left. A kill may have cut the last line within a secret, which cannot be masked then."""
        if self._unfinished_line and not was_killed:
            self.add(b"\n")
        self._unfinished_line = b""

    def _log_line(self, line: bytes) -> None:
        if len(line) > LONGEST_LINE:  # cutting it could leave half a secret
            text = f"(a line of more than {LONGEST_LINE} bytes)"
        else:
            text = self.masker.mask_traceback(line.decode("utf-8", "replace").replace("\r", " ").rstrip())
        if not text:
            return
        count = f" ({self._left_out} lines before this were not logged)" if self._left_out else ""
        self._left_out = 0
        log.info("plugins.%s: %s%s", self._name, text.replace("\n", " "), count, extra={"PLUGIN": self._name})
