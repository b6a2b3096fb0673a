"""`edge health` and `edge status`. They work for any user, and import neither numpy nor OpenCV."""

import json
import textwrap
import time
from pathlib import Path
from typing import Any, List, Optional, Sequence

import click

from edge.cli.config_loading import folders_of_daemon
from edge.cli.flags import common_options, json_option
from edge.cli.output import emit, emit_health_report, emit_json, emit_table, result_stream
from edge.core.errors import UserError
from edge.core.status import ClassifierStatus, Status
from edge.health.check import EXIT_STATUS, UNKNOWN, Check, verdict
from edge.tools.daemon_status import StatusUnavailable, current_status

_WATCH_INTERVAL = 1.0  # seconds
_CLEAR_SCREEN = "\033[H\033[J"


class _HealthUnknown(UserError):
    """A failure of `edge health` itself. The usual exit statuses, 1 and 2, would mean degraded and critical."""

    exit_status = EXIT_STATUS[UNKNOWN]


class _HealthCommand(click.Command):
    """Exits with "unknown" for a mistake on the command line."""

    def parse_args(self, context: click.Context, arguments: List[str]) -> List[str]:
        try:
            return super().parse_args(context, arguments)
        except click.UsageError as error:
            raise _HealthUnknown(error.format_message()) from None


@click.command(cls=_HealthCommand)
@json_option
@common_options
def health(as_json: bool) -> None:
    """Show the running daemon's health checks.

    The exit status is 0 for ok, 1 for degraded, 2 for critical or not running, and 3 if the health is unknown.
    """
    try:
        report = current_status(folders_of_daemon())["health"]
    except StatusUnavailable as error:
        report = verdict([error.check])
    except (UserError, OSError) as error:
        if as_json:
            emit_json(verdict([Check("daemon", UNKNOWN, str(error))]))
        raise _HealthUnknown(str(error)) from None
    emit_health_report(report, as_json)
    if not as_json:
        for check in report["checks"]:
            _print_traceback(check.get("traceback"), heading=f"\n{check['name']}:")
    click.get_current_context().exit(EXIT_STATUS[report["status"]])


def _print_traceback(traceback: Optional[str], heading: Optional[str] = None) -> None:
    if not traceback:
        return
    if heading:
        emit(heading)
    emit(textwrap.indent(traceback, "  "))


@click.command()
@click.option("--watch", is_flag=True, help="Repeat every second. With --json, print one object per line.")
@json_option
@common_options
def status(watch: bool, as_json: bool) -> None:
    """Show throughput, stage times, outputs and the board."""
    folders = folders_of_daemon()
    if watch:
        print_once = _print_status_line if as_json else _redraw_status
        while True:
            print_once(folders)
            time.sleep(_WATCH_INTERVAL)
    elif as_json:
        emit_json(current_status(folders))
    else:
        _print_status(current_status(folders))


def _print_status_line(folders: Sequence[Path]) -> None:
    try:
        emit(json.dumps(current_status(folders)))
    except StatusUnavailable as error:
        emit(json.dumps({"health": verdict([error.check])}))


def _redraw_status(folders: Sequence[Path]) -> None:
    if result_stream().isatty():
        emit(_CLEAR_SCREEN)
    try:
        _print_status(current_status(folders))
    except StatusUnavailable as error:
        emit(str(error))


def _print_status(status: Status) -> None:
    from edge.board.report import describe_board

    overall = status["health"]["status"]
    emit(f"{status['device']}: {overall}, {status['detect_fps']:.1f} fps, up for {status['uptime_seconds']:.0f} s\n")
    _print_cameras(status)
    emit("")
    _print_stage_times(status)

    engine = status["engine"]
    details = [engine["model"], engine.get("input_size"), engine["runs_on"], *engine["notes"]]
    details += [engine.get("fitting"), engine["progress"], engine["problem"]]
    emit(f"\nEngine: {'; '.join(detail for detail in details if detail)}")
    for name, classifier in status.get("classifiers", {}).items():  # a daemon of release 0.2 has no such section
        emit(f"Classifier {name}: {_describe_classifier(classifier)}")
    thermal = status["thermal"]
    emit(f"Heat governor: {thermal['duty']:.0%} of full rate; slowed for {thermal['slowed_seconds']:.0f} s so far")
    for name, output in status["outputs"].items():
        emit(f"Output {name}: {output['problem'] or 'working'}; {output['waiting']} waiting, {output['lost']} lost")
        _print_traceback(output.get("traceback"))
    for name, keys in status["configuration"].get("saved_figures", {}).items():  # release 0.2 has no such field
        emit(f"Changed on the page, camera {name}: {', '.join(keys)}")
    emit("\n".join(["", *describe_board(status["board"])]))


def _describe_classifier(classifier: ClassifierStatus) -> str:
    crops = f"{classifier['crops']} crops"
    if classifier["crop_ms"] is not None:
        crops += f", {classifier['crop_ms']:.2f} ms each"
    details = [classifier["state"], classifier["source"], classifier["runs_on"], *classifier["notes"], crops]
    if classifier["silent_alerts"]:
        details.append(f"silent alerts: {', '.join(classifier['silent_alerts'])}")
    if classifier["undecided_alerts"]:
        details.append(f"undecided alerts: {classifier['undecided_alerts']}")
    details += [classifier["progress"], classifier["missing_labels"], classifier["problem"]]
    return "; ".join(detail for detail in details if detail)


def _print_cameras(status: Status) -> None:
    rows: List[Sequence[Any]] = [
        ("CAMERA", "STATE", "CAPTURE_FPS", "DETECT_FPS", "FRAMES", "DROPPED", "REOPENED", "LOOKS_PER_FRAME")
    ]
    for name, camera in status["cameras"].items():
        rates = (camera["capture_fps"], camera["detect_fps"])
        counts = (camera["frames"], camera["dropped"], camera["reopened"])
        rows.append((name, camera["state"], *rates, *counts, camera.get("looks_per_frame") or "-"))
    emit_table(rows)


def _print_stage_times(status: Status) -> None:
    rows = [("STAGE", "P50 MS", "P99 MS")]
    for stage, times_ms in status["stages"].items():
        if times_ms:
            rows.append((stage, f"{times_ms['p50']:.2f}", f"{times_ms['p99']:.2f}"))
    emit_table(rows)
