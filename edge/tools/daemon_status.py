"""Finds the running daemon, and reads its status, for `edge health` and `edge status`.

This works for any user, even one who may not read the configuration, and imports neither numpy nor OpenCV.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import List, Optional, Sequence

from edge.config import last_good
from edge.config.load import SYSTEM_FILE, default_paths, is_system_file, load_paths
from edge.config.options import Config
from edge.config.tree import ConfigError, Node
from edge.core.errors import EdgeError
from edge.core.status import Status
from edge.health.check import CRITICAL, UNKNOWN, Check
from edge.health.status_file import STALE_AFTER, is_running, read_status


class StatusUnavailable(EdgeError):
    """The daemon has no current status. `check` says why, in the form of a health check."""

    def __init__(self, severity: str, message: str, remedy: str) -> None:
        super().__init__(f"{message}; {remedy}")
        self.check = Check("daemon", severity, message, remedy)


def runtime_folders(file: Optional[Path], overrides: Sequence[Node], file_was_named: bool) -> List[Path]:
    """Lists the folders in which the daemon's status may be.

    Unless the user names a configuration file or a runtime folder, those are the service's and then the user's own.
    """
    if file is not None and is_system_file(file) and not os.access(file, os.R_OK):
        file = None
        file_was_named = False

    # The daemon runs on the last good configuration if the file is invalid, or names new folders.
    last_good_contents = last_good.recall(file)
    configured = []
    try:
        configured.append(load_paths(file, overrides).runtime)
    except ConfigError:
        if file_was_named and not last_good_contents:
            raise
    if last_good_contents:
        with suppress(ConfigError):
            configured.append(load_paths(file, overrides, last_good_contents).runtime)

    defaults = [default_paths(SYSTEM_FILE).runtime, default_paths(None).runtime]
    is_specific = file_was_named or any(folder not in defaults for folder in configured)
    folders = configured if configured and is_specific else defaults
    return list(dict.fromkeys(folders))


def current_status(folders: Sequence[Path]) -> Status:
    """Returns the status of the first daemon that runs in one of the folders. Raises StatusUnavailable."""
    try:
        runtime = next((folder for folder in folders if is_running(folder)), None)
        status = read_status(runtime) if runtime else None
    except (OSError, ValueError) as error:
        raise StatusUnavailable(UNKNOWN, f"the status cannot be read: {error}", "try as root, or with -c") from None
    if runtime is None:
        message = f"edge is not running (in {' or '.join(map(str, folders))})"
        raise StatusUnavailable(CRITICAL, message, "start it, and see `systemctl status edge`")
    if status is None:
        raise StatusUnavailable(CRITICAL, "edge is starting, and has no status yet", "try again in a moment")
    if status["age"] > STALE_AFTER:
        message = f"edge is frozen: its status is {status['age']:.0f} s old"
        raise StatusUnavailable(CRITICAL, message, "the watchdog restarts it; or `sudo systemctl restart edge`")
    return status


def any_daemon_runs(config: Config) -> bool:
    """Tells whether a daemon has this configuration's runtime folder, or the service's. Raises OSError."""
    return is_running(config.paths.runtime) or is_running(default_paths(SYSTEM_FILE).runtime)
