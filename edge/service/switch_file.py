"""The file in the state folder that names the alerts which are switched off."""

import json
from pathlib import Path
from typing import AbstractSet, FrozenSet

from edge.util.files import atomic_write, sync_folder

FORMAT = 1


def switch_file(state: Path) -> Path:
    return state / "switches.json"


def read_switched_off(path: Path) -> FrozenSet[str]:
    """Returns the names in the file, or none if there is no file. Raises OSError, or ValueError with the cause."""
    try:
        stored = json.loads(path.read_bytes())
        file_format = stored["format"]
        names = stored.get("off")
    except (FileNotFoundError, NotADirectoryError):
        return frozenset()
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ValueError("it is damaged") from None
    if file_format != FORMAT:
        raise ValueError("it has the format of another release")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("it is damaged")
    return frozenset(names)


def write_switched_off(path: Path, names: AbstractSet[str]) -> None:
    """Replaces the file, so that it outlasts a power cut. Raises OSError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(json.dumps({"format": FORMAT, "off": sorted(names)}).encode())
    sync_folder(path.parent)
