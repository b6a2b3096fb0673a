"""Keeps the last configuration that worked, as the text of its files: variables and !file secrets stay unresolved.

The copy lies in the default state folder, because a broken configuration file cannot name another folder.
"""

import hashlib
import json
import logging
import os
from pathlib import Path
from typing import Optional

from edge.config.layers import ConfigContents
from edge.config.load import default_paths
from edge.util.files import atomic_write

log = logging.getLogger(__name__)
FORMAT = 1


def _copy_path(file: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.abspath(file))).hexdigest()[:12]
    return default_paths(file).state / f"last-good-{name}.json"


def recall(file: Optional[Path]) -> Optional[ConfigContents]:
    """Returns the last good contents of a configuration file and its drop-ins, or None if there are none."""
    if file is None:
        return None
    try:
        stored = json.loads(_copy_path(file).read_bytes())
        return tuple((item["path"], item["text"].encode("utf-8", "surrogateescape")) for item in stored["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def remember(file: Optional[Path], contents: ConfigContents) -> None:
    """Stores the contents as the last good ones. A failure is logged, and not raised."""
    if file is None or not file.is_file() or recall(file) == contents:
        return
    files = [{"path": path, "text": content.decode("utf-8", "surrogateescape")} for path, content in contents]
    copy = _copy_path(file)
    try:
        copy.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(copy) as stored:
            os.fchmod(stored.fileno(), 0o600)  # a password may stand in the file itself
            stored.write(json.dumps({"format": FORMAT, "files": files}).encode())
    except OSError as error:
        log.warning("cannot keep this configuration as the last good one: %s; check the disk", error)
