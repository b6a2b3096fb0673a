"""Lists the names of the built-in families. Every command needs them for the configuration, so this reads little."""

from pathlib import Path
from typing import List, Tuple

from edge.util.files import DATA_FOLDER


def family_files() -> List[Path]:
    return sorted((DATA_FOLDER / "models/families").glob("*.yaml"), key=lambda path: path.stem)


def family_names() -> Tuple[str, ...]:
    """Returns every name that users know a family by. A family's file starts with `names: [one, another]`."""
    names = set()
    for path in family_files():
        with path.open(encoding="utf-8") as file:
            first_line = file.readline()
        names.update(first_line.partition("[")[2].rstrip("]\n").split(", "))
    return tuple(sorted(names))
