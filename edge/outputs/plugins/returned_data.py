"""Turns what a plug-in's function returns into the `data` of an event. It runs in the plug-in's process."""

import datetime
import json
import math
import os
from typing import Any, Dict, Optional

from edge.core.limits import PLUGIN_DATA_BYTES, PLUGIN_DATA_LEVELS


class PluginMistake(Exception):
    """Says what a plug-in has done wrong, where no traceback would. `cause` can follow a function's name."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy


def _too_large() -> PluginMistake:
    cause = f"returned a dict of more than {PLUGIN_DATA_BYTES:,} bytes as JSON, which is the limit"
    return PluginMistake(cause, "write large data to a file, and return the file's name")


class _PlainCopier:
    """Copies values into the types that JSON has, and gives up early on what is far too large."""

    def __init__(self) -> None:
        self._bytes_left = PLUGIN_DATA_BYTES

    def copy(self, value: Any, depth: int = 0) -> Any:
        if depth > PLUGIN_DATA_LEVELS:
            cause = f"returned a dict that holds itself, or has more than {PLUGIN_DATA_LEVELS} levels"
            raise PluginMistake(cause, "return a flatter one")
        if hasattr(value, "dtype") and hasattr(value, "tolist"):  # an array or a number of numpy's
            if value.reshape(-1).shape[0] > self._bytes_left:
                raise _too_large()
            value = value.tolist()
        self._bytes_left -= len(value) if isinstance(value, str) else 1
        if self._bytes_left < 0:
            raise _too_large()

        if isinstance(value, dict):
            return {self._key(key): self.copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self.copy(item, depth + 1) for item in value]
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if value is None or isinstance(value, (str, int)):
            return value
        if isinstance(value, (datetime.date, datetime.time)):
            return value.isoformat()
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        cause = f"returned a dict with a value of type {type(value).__name__}, which JSON cannot hold"
        raise PluginMistake(cause, "convert it to text, a number, a list or a dict")

    def _key(self, key: Any) -> Any:
        plain = self.copy(key)
        if isinstance(plain, (list, dict)):
            raise PluginMistake(f"returned a dict with a key of type {type(key).__name__}", "make each key text")
        return plain


def event_data(returned: Any) -> Optional[Dict[str, Any]]:
    """Returns a dict that is valid as JSON, or None for no event. Raises PluginMistake."""
    if returned is None:
        return None
    if not isinstance(returned, dict):
        cause = f"returned a value of type {type(returned).__name__}"
        raise PluginMistake(cause, 'return nothing, or a dict such as {"open": True} to make an event')
    data = _PlainCopier().copy(returned)
    if len(json.dumps(data, separators=(",", ":"))) > PLUGIN_DATA_BYTES:
        raise _too_large()
    return data
