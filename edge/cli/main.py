"""The `edge` command, and how its failures become messages and exit statuses."""

import importlib
import io
import logging
import signal
import sys
from typing import List, Optional, Sequence

import click

from edge import __version__
from edge.cli.flags import common_options
from edge.core.errors import EdgeError, import_failure
from edge.health.systemd import journal_handler
from edge.util.logs import RateLimit
from edge.util.masking import mask, mask_argument

log = logging.getLogger("edge")

# The module that defines each command, as a function of the command's name.
_COMMAND_MODULES = {
    "alerts": "edge.cli.alerts",
    "bench": "edge.cli.bench",
    "board": "edge.cli.board",
    "calibrate": "edge.cli.calibrate",
    "config": "edge.cli.config",
    "counts": "edge.cli.counts",
    "detect": "edge.cli.recordings",
    "doctor": "edge.cli.doctor",
    "engine": "edge.cli.engine",
    "eval": "edge.cli.eval",
    "events": "edge.cli.events",
    "health": "edge.cli.health",
    "model": "edge.cli.model",
    "replay": "edge.cli.recordings",
    "report": "edge.cli.doctor",
    "run": "edge.cli.run",
    "status": "edge.cli.health",
}


class _LazyGroup(click.Group):
    """Imports only the command that runs, which keeps `edge health` quick."""

    def list_commands(self, context: click.Context) -> List[str]:
        return sorted(_COMMAND_MODULES)

    def get_command(self, context: click.Context, name: str) -> Optional[click.Command]:
        if name not in _COMMAND_MODULES:
            return None
        return getattr(importlib.import_module(_COMMAND_MODULES[name]), name)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="edge", message="%(prog)s %(version)s")
@common_options
def edge() -> None:
    """Always-on object detection for NVIDIA Jetson."""


def run(arguments: Sequence[str]) -> int:
    """Runs a command line, and returns its exit status."""
    _set_up_logging()
    # Exiting through an exception ends child processes and removes half-written files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        return edge.main(list(arguments), prog_name="edge", standalone_mode=False) or 0
    except click.ClickException as error:
        sys.stderr.write(_usage_without_secrets(error, arguments))
        return error.exit_code
    except click.Abort:
        return 128 + signal.SIGINT
    except EdgeError as error:
        log.error("%s", str(error).replace("\n", "\n       "))  # further lines are indented by the width of "error: "
        return error.exit_status
    except ImportError as error:
        log.error("%s", import_failure(error), exc_info=log.isEnabledFor(logging.DEBUG))
        return 1
    except OSError as error:
        log.error(
            "%s; check the disk, its permissions and free memory", error, exc_info=log.isEnabledFor(logging.DEBUG)
        )
        return 1


class _LevelPrefixFormatter(logging.Formatter):
    """Starts a message with its level, as in "warning: ", unless it is plain information."""

    def format(self, record: logging.LogRecord) -> str:
        prefix = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        return prefix + super().format(record)


def _set_up_logging() -> None:
    handler = journal_handler()
    if handler:
        handler.addFilter(RateLimit())
    else:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_LevelPrefixFormatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)


def _usage_without_secrets(error: click.ClickException, arguments: Sequence[str]) -> str:
    """Returns click's message, which may quote an argument that holds a password, with secrets masked."""
    shown = io.StringIO()
    error.show(shown)
    message = shown.getvalue()
    for argument in arguments:
        message = message.replace(argument, mask_argument(argument))
    return mask(message)
