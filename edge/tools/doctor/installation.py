"""The installation that is being checked, as far as its configuration can be read."""

import os
from contextlib import suppress
from pathlib import Path
from typing import List, NamedTuple, Optional, Sequence, Set, Tuple

from edge.config import tree
from edge.config.drop_ins import drop_ins
from edge.config.layers import read_up_to_limit
from edge.config.load import load, parse_setting
from edge.config.options import Config
from edge.config.tree import Node, Place
from edge.core.errors import UserError
from edge.health.check import CRITICAL, OK, Check
from edge.tools.daemon_status import any_daemon_runs
from edge.tools.doctor.systemd_unit import SystemdUnit
from edge.util.identity import is_jetson

_OPTIONS_THAT_SELECT_CHECKS = (("board", "root"), ("model", "backend"))


class Installation(NamedTuple):
    config: Config
    config_is_valid: bool  # if not, `config` has only the defaults and the options that select checks
    why_devices_busy: Optional[str]  # why neither a camera nor the GPU may be opened; None if they may

    @property
    def root(self) -> Path:
        return self.config.board.root

    @property
    def is_jetson(self) -> bool:
        return is_jetson(self.root)

    @property
    def needs_gpu(self) -> bool:
        backend = self.config.model.backend
        return backend == "tensorrt" or (backend == "auto" and self.is_jetson)

    @property
    def source_kinds(self) -> Set[str]:
        return {camera.source.kind for camera in self.config.cameras.values()}


def read_installation(
    file: Optional[Path], settings: Sequence[str], unit: Optional[SystemdUnit]
) -> Tuple[Installation, Check]:
    """Returns the installation, and the check of its configuration."""
    check = _check_configuration(file, settings, need_camera=unit is not None and unit.runs(file))
    try:
        # A missing model or recording fails the check above, but must not keep the other checks from running.
        config = load(file, list(map(parse_setting, settings)), check_files=False)
        config_is_valid = True
    except UserError:
        config = _salvage_config(parsable_layers(file, settings))
        config_is_valid = False
    return Installation(config, config_is_valid, _why_devices_busy(config, config_is_valid, unit)), check


def config_files(file: Optional[Path]) -> List[Path]:
    """Lists the configuration file, and its drop-ins if their folder can be read."""
    if file is None:
        return []
    try:
        return [file, *drop_ins(file)]
    except OSError:
        return [file]


def parsable_layers(file: Optional[Path], settings: Sequence[str]) -> List[Node]:
    """Returns the files and --set flags that parse as YAML, whether or not their options are valid."""
    layers = []
    if file is not None:
        for path in config_files(file):
            with suppress(OSError, UserError):
                layers.append(tree.parse(read_up_to_limit(path), Place(str(path), 1, file.absolute().parent), []))
    for setting in settings:
        with suppress(UserError):
            layers.append(parse_setting(setting))
    return layers


def _check_configuration(file: Optional[Path], settings: Sequence[str], need_camera: bool) -> Check:
    try:
        load(file, list(map(parse_setting, settings)), need_camera=need_camera)
    except UserError as error:
        remedy = "correct what is named"
        if file and os.path.lexists(file) and not os.access(file, os.R_OK):
            remedy = "run doctor with sudo; the file is root:edge, 0640"
        return Check("configuration", CRITICAL, " | ".join(str(error).splitlines()), remedy)
    return Check("configuration", OK, f"{file or 'the built-in defaults'}: valid")


def _salvage_config(layers: List[Node]) -> Config:
    """Returns the defaults, with any valid values that the layers give to the options that select checks."""
    valid_layers: List[Node] = []
    for layer in layers:
        for section, option in _OPTIONS_THAT_SELECT_CHECKS:
            with suppress(KeyError, TypeError, UserError):
                node = layer.value[section].value[option]
                option_alone = layer._replace(value={section: node._replace(value={option: node})})
                load(None, [option_alone])  # raises UserError for an invalid value
                valid_layers.append(option_alone)
    return load(None, valid_layers)


def _why_devices_busy(config: Config, config_is_valid: bool, unit: Optional[SystemdUnit]) -> Optional[str]:
    if unit and unit.is_up:
        return "the service is running"
    if not config_is_valid:
        return "without a valid configuration, a running daemon cannot be ruled out"
    try:
        if any_daemon_runs(config):
            return "edge is running"
    except OSError as error:
        return f"cannot tell whether edge is running ({error})"
    return None
