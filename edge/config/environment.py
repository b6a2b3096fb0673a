"""Reads variables as systemd does from an EnvironmentFile, and chooses those that a plug-in may see."""

import os
import re
from pathlib import Path
from typing import Dict, Set

_QUOTED = re.compile(r"""(?P<quote>["'])(?P<text>.*)(?P=quote)""")
_ASSIGNMENT = re.compile(r"^[ \t]*(\w+)[ \t]*=(.*)", re.MULTILINE)
# These say where programs and libraries are, and how they work. A proxy's address is left out: it may hold a login.
_HARMLESS_NAME = re.compile(
    r"PATH|LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR|USER|LOGNAME|LD_LIBRARY_PATH|LD_PRELOAD|PYTHON(PATH|HOME|NOUSERSITE)"
    r"|OPENBLAS_(CORETYPE|NUM_THREADS)|OMP_NUM_THREADS|CUDA_VISIBLE_DEVICES|SSL_CERT_(FILE|DIR)|JETSON_MODEL_NAME"
)

# Like the environment, this lasts as long as the process: a secret stays one when an edit stops referring to it.
_used_by_configuration: Set[str] = set()


def unquote_value(text: str) -> str:
    """Removes a value's quotes and backslash escapes. Within single quotes, a backslash is an ordinary character."""
    quoted = _QUOTED.fullmatch(text)
    if quoted:
        text = quoted["text"]
        if quoted["quote"] == "'":
            return text
    return re.sub(r"\\(.)", r"\1", text.replace(r"\x20", " "))


def read_environment(path: Path) -> Dict[str, str]:
    """Returns the variables of a file, or none if it does not exist. Raises OSError if it cannot be read."""
    try:
        text = path.read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return {}
    return {name: unquote_value(value.strip()) for name, value in _ASSIGNMENT.findall(text)}


def use_variable(name: str) -> str:
    """Returns a variable that the configuration refers to. It may be a secret, so no plug-in sees it from now on."""
    _used_by_configuration.add(name)
    return os.environ[name]


def harmless_variables() -> Dict[str, str]:
    """Returns the variables of this process that hold no secret."""
    allowed = [name for name in os.environ if _HARMLESS_NAME.fullmatch(name)]
    return {name: os.environ[name] for name in allowed if name not in _used_by_configuration}
