"""The flags that several commands share."""

import logging
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, List, Optional

import click

from edge.config.load import find_file
from edge.core.errors import UserError

model_option = click.option(
    "--model", metavar="M", help="Use this model: a catalogue name, an .onnx or .engine file, or an address."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def common_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds -c, --set and -v. They may stand before or after the command's name, so every group and command has them."""
    verbose = click.option(
        "-v", "--verbose", is_flag=True, expose_value=False, callback=_log_details, help="Log details."
    )
    settings = click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="OPTION=VALUE",
        expose_value=False,
        callback=_store_in_context,
        help="Override an option of the configuration. May be repeated.",
    )
    config = click.option(
        "-c",
        "--config",
        metavar="FILE",
        expose_value=False,
        callback=_store_in_context,
        help="Read this configuration file. Default: $EDGE_CONFIG, or /etc/edge/edge.yaml.",
    )
    return config(settings(verbose(command)))


def _log_details(context: click.Context, parameter: click.Parameter, value: bool) -> None:
    if value:
        logging.getLogger("edge").setLevel(logging.DEBUG)


def _store_in_context(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    """Appends a flag's values to a list in `context.meta`, which a command shares with the groups above it."""
    if value:
        values = value if parameter.multiple else [value]
        context.meta.setdefault(str(parameter.name), []).extend(values)


def config_flag() -> Optional[str]:
    """Returns the value of the last -c, if there was one."""
    values = click.get_current_context().meta.get("config")
    return values[-1] if values else None


def given_config_file() -> Optional[Path]:
    """Returns the configuration file that the command uses, or None for the built-in defaults."""
    return find_file(config_flag())


def given_settings() -> List[str]:
    """Returns the text of each --set."""
    return click.get_current_context().meta.get("settings", [])


class CommaList(click.ParamType):
    """A flag's value that is a list with commas. Repeated items count once."""

    name = "a,b,..."

    def __init__(self, item_type: click.ParamType) -> None:
        self._item_type = item_type

    def convert(self, value: Any, param: Optional[click.Parameter], ctx: Optional[click.Context]) -> List[Any]:
        items = [self._item_type.convert(part.strip(), param, ctx) for part in value.split(",")]
        return list(dict.fromkeys(items))


@contextmanager
def naming_flag(flag: str) -> Iterator[None]:
    """Puts the flag's name before the message of a UserError."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{flag}: {error}") from None
