"""Loads the configuration that the running command's flags name."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, List, Optional, Tuple

from edge.cli.flags import config_flag, given_config_file, given_settings
from edge.cli.installed_service import become_service_user
from edge.cli.output import result_stream
from edge.config.environment import read_environment
from edge.config.load import SYSTEM_FILE, is_system_file, load, override, parse_setting
from edge.config.options import Config
from edge.config.tree import Node
from edge.tools.daemon_status import runtime_folders


def load_config(model: Optional[str] = None, writes: bool = False, **load_options: Any) -> Config:
    """Loads the running command's configuration. `model` is the value of --model, and `load_options` go to `load`.

    A command that writes in the cache or the state folder passes `writes`. If it runs as root, it then switches to
    the service's user.
    """
    file, overrides = prepare_config(model)
    config = load(file, overrides, **load_options)
    if writes:
        become_service_user(file)
    return config


def prepare_config(model: Optional[str] = None, source: Optional[str] = None) -> Tuple[Optional[Path], List[Node]]:
    """Returns the configuration file, and the layers that --source, --model and --set lay over it.

    It also reserves standard output for results, and gives this process the service's variables where those apply.
    """
    result_stream()  # its first call reserves standard output
    overrides: List[Node] = []
    if source is not None:
        overrides.append(override("--source", {"cameras": None}))  # those of the file
        overrides.append(override("--source", {"cameras": {"camera": {"source": source}}}))
    if model is not None:
        # A hash in the file is that of another model.
        overrides.append(override("--model", {"model": {"source": model, "sha256": None}}))
    overrides += map(parse_setting, given_settings())

    file = given_config_file()
    adopt_service_variables(file)
    return file, overrides


def folders_of_daemon() -> List[Path]:
    """Lists the runtime folders in which the running command looks for a daemon."""
    file, overrides = prepare_config()
    return runtime_folders(file, overrides, file_was_named=bool(config_flag() or os.environ.get("EDGE_CONFIG")))


def adopt_service_variables(file: Optional[Path]) -> None:
    """Gives this process the service's variables, if `file` is the system's configuration and this user may."""
    if is_system_file(file):
        with suppress(OSError):
            for name, value in read_environment(SYSTEM_FILE.with_name("environment")).items():
                os.environ.setdefault(name, value)
