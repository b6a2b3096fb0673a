"""Finds the store for the commands that read it."""

import logging
from pathlib import Path

from edge.core.errors import UserError
from edge.store import file

log = logging.getLogger(__name__)


def find_store(state: Path) -> Path:
    """Returns the file to read, and warns of counts that are in others."""
    usual = state / file.NAME
    if is_missing_or_empty(usual):
        raise UserError(f"nothing is counted in {state}; run edge first, or give its configuration with -c")
    path = file.store_path(state)
    if path != usual:
        if not path.exists():
            raise UserError(f"{usual} is of a later release; upgrade edge to read it")
        log.warning("the counts in %s are of a later release, and are left out; upgrade edge", usual)
    else:
        for unmerged in file.unmerged_files(state):
            log.warning("the counts in %s are left out until edge has taken them in; restart edge", unmerged)
    for damaged in file.damaged_stores(state):
        log.warning("counts that could not be read from %s are left out; see `edge health`", damaged)
    return path


def is_missing_or_empty(path: Path) -> bool:
    try:
        with path.open("rb") as store:
            return not store.read(1)
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}; try with sudo") from None
