"""`edge alerts`: lists, switches and tests alerts."""

import logging
from contextlib import suppress
from typing import Optional

import click

from edge.cli.config_loading import folders_of_daemon, load_config
from edge.cli.flags import common_options, given_config_file, json_option
from edge.cli.output import emit, emit_json, emit_table
from edge.config.alert_checks import check_alert_name
from edge.config.options import Config
from edge.core.errors import EdgeError, UserError
from edge.tools.alert_switches import live_switches, running_daemon, stored_switches, switch_alerts

log = logging.getLogger(__name__)


def _alert_name(text: str) -> str:
    """Returns what was typed in the spelling of a name, which has neither capitals nor spaces."""
    return text.strip().lower()


def _position(on: bool) -> str:
    return "on" if on else "off"


@click.group()
@common_options
def alerts() -> None:
    """List, switch and test alerts."""


@alerts.command("list")
@json_option
@common_options
def list_alerts(as_json: bool) -> None:
    """Show each alert, and whether it is on."""
    runtime = running_daemon(folders_of_daemon())
    if runtime:
        switches = live_switches(runtime)
    else:
        switches = stored_switches(load_config(check_files=False))
        log.info("edge is not running; it will start with these switches")
    if as_json:
        emit_json([{"name": name, "on": on} for name, on in switches.items()])
    elif switches:
        emit_table([("ALERT", "SWITCH"), *((name, _position(on)) for name, on in switches.items())])
    else:
        log.info("there are no alerts; add one under `alerts` in the configuration")


@alerts.command("on")
@click.argument("name", required=False, type=_alert_name)
@common_options
def switch_on(name: Optional[str]) -> None:
    """Switch the alert NAME on, or every alert."""
    _switch(name, on=True)


@alerts.command("off")
@click.argument("name", required=False, type=_alert_name)
@common_options
def switch_off(name: Optional[str]) -> None:
    """Switch the alert NAME off, or every alert. It stays off across restarts."""
    _switch(name, on=False)


def _switch(name: Optional[str], on: bool) -> None:
    for switched in switch_alerts(folders_of_daemon(), given_config_file(), name, on):
        emit(f"{switched} is {_position(on)}")


@alerts.command("test")
@click.argument("name", type=_alert_name)
@json_option
@common_options
def send_trial(name: str, as_json: bool) -> None:
    """Send a trial of the alert NAME to the outputs, and show what each answers."""
    from edge.tools.alert_trial import TrialOutcome, make_trial, send_to_outputs

    config = load_config(writes=True, check_files=False, need_camera=True)
    check_alert_name(name, config.alerts)
    _warn_if_switched_off(config, name)
    results = send_to_outputs(config, make_trial(config, name))
    rows = [(result.output, result.outcome.value, result.message) for result in results]
    if as_json:
        emit_json([dict(zip(("output", "result", "message"), row)) for row in rows])
    elif rows:
        emit_table([("OUTPUT", "RESULT", "MESSAGE"), *rows])

    failed = [result.output for result in results if result.outcome is TrialOutcome.FAILED]
    if failed:
        raise EdgeError(f"the trial did not reach {', '.join(failed)}")
    if not any(result.outcome is TrialOutcome.SENT for result in results):
        raise UserError("no output took the trial; turn on notify, mqtt, webhook or a jsonl file under `outputs`")


def _warn_if_switched_off(config: Config, name: str) -> None:
    with suppress(EdgeError, OSError):  # the trial does not depend on the switch
        runtime = running_daemon([config.paths.runtime])
        switches = live_switches(runtime) if runtime else stored_switches(config)
        if not switches.get(name, True):
            log.warning("%s is switched off, so only its trials are sent; see `edge alerts on`", name)
