"""`edge board`: shows the sensors, changes the board as root, and runs the steps of edge-board.service."""

import logging
import os
import time
from pathlib import Path
from typing import List, Optional, Sequence

import click

from edge.cli.flags import common_options, given_config_file, given_settings, json_option
from edge.cli.output import emit, emit_json
from edge.config.layers import merged_layers, only_sections
from edge.config.load import SYSTEM_FILE, parse_setting
from edge.config.options import BoardConfig, Config
from edge.config.parsing import ParseContext
from edge.config.sections import SectionOf
from edge.config.tree import ConfigError, Node, Problem
from edge.core.errors import UserError
from edge.util.identity import is_jetson

log = logging.getLogger(__name__)

_CPU_LOAD_SECONDS = 0.1  # between the two readings that the CPU's load takes
_PUBLISH_SECONDS = 2.0


def load_board_section(file: Optional[Path], overrides: Sequence[Node]) -> BoardConfig:
    """Loads the `board` section. Nothing else in the file is interpreted, so root reads no secret.

    Raises UserError for a fault under `board`, or for a file that is not YAML at all.
    """
    all_problems: List[Problem] = []
    board_tree = only_sections(merged_layers(file, overrides, all_problems), "board")
    context = ParseContext()
    context.problems.extend(problem for problem in all_problems if problem.key.split(".")[0] == "board")
    config = context.read(SectionOf(Config), board_tree, "") or Config()
    if context.problems:
        raise ConfigError(context.problems)
    return config.board


def _overrides() -> List[Node]:
    return [parse_setting(setting) for setting in given_settings()]


def _settings() -> BoardConfig:
    return load_board_section(given_config_file(), _overrides())


def _root_from_flags() -> Path:
    """Returns board.root from --set alone, so that the file cannot redirect the service, nor stop it if broken."""
    return load_board_section(None, _overrides()).root


def _exit_unless_jetson(root: Path) -> None:
    if not is_jetson(root):
        log.info("this is not a Jetson, so there is nothing to do")
        raise click.exceptions.Exit(0)


def _service_root() -> Path:
    """Returns board.root for a step of the service, or ends the command on a machine that is no Jetson."""
    root = _root_from_flags()
    _exit_unless_jetson(root)
    return root


@click.group()
@common_options
def board() -> None:
    """Read the Jetson's sensors; set its power mode, clocks and fan."""


@board.command()
@json_option
@common_options
def show(as_json: bool) -> None:
    """Show temperatures, clocks, load, memory, fan and power."""
    from edge.board.report import describe_board
    from edge.board.sensors import BoardReader

    file_takes_root = given_config_file() == SYSTEM_FILE and not os.access(SYSTEM_FILE, os.R_OK)
    reader = BoardReader(_root_from_flags() if file_takes_root else _settings().root)
    reader.read()
    time.sleep(_CPU_LOAD_SECONDS)
    reading = reader.read()
    if as_json:
        emit_json(reading)
    else:
        emit("\n".join(describe_board(reading)))


@board.command()
@common_options
def apply() -> int:
    """Set the power mode, the clocks and the fan as configured. Takes root."""
    from edge.board.control import controlling

    settings = _settings()
    _exit_unless_jetson(settings.root)
    with controlling(settings.root) as control:
        if control.state.low_power:
            log.warning("power is held low after power losses; mend the supply, then run `sudo edge board restore`")
        control.apply(settings)
    return 1 if control.state.faults else 0


@board.command()
@common_options
def restore() -> int:
    """Undo `apply`, and end the low power that follows power losses. Takes root."""
    from edge.board.control import controlling

    try:
        root = _settings().root
    except UserError as error:
        log.warning("%s", error)
        root = _root_from_flags()
    _exit_unless_jetson(root)
    with controlling(root) as control:
        control.state.forget_power_losses()
        control.restore()
    return 1 if control.state.faults else 0


@board.command(hidden=True)
@common_options
def start() -> None:
    """The first step of edge-board.service."""
    from edge.board.control import controlling

    with controlling(_service_root()) as control:
        control.start_run(_settings)


@board.command(hidden=True)
@common_options
def watch() -> None:
    """The main process of edge-board.service."""
    from edge.board.jetson_stats import JetsonStats
    from edge.board.service import BoardService

    service = BoardService(_service_root(), started_at=time.monotonic())
    jtop = JetsonStats()
    while True:
        service.step(time.monotonic(), jtop.read())
        time.sleep(_PUBLISH_SECONDS)


@board.command(hidden=True)
@common_options
def stop() -> None:
    """The last step of edge-board.service."""
    from edge.board.control import controlling

    with controlling(_service_root()) as control:
        control.stop_run()
