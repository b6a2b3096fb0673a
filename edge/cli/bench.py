"""`edge bench`: measures the speed of the pipeline, and of edge.nms."""

import re
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

import click

from edge.cli.config_loading import load_config
from edge.cli.flags import CommaList, common_options, json_option, model_option
from edge.cli.installed_service import force_option, refuse_beside_daemon
from edge.cli.output import emit, emit_json, emit_table
from edge.core.errors import UserError

# The title of each measurement's row, by its key in the report.
_ROW_TITLES = {
    "bare": "bare engine of the file",
    "usual": "the usual loop",
    "ceiling": "ceiling: edge's engine alone",
    "lone_frame": "detector, a frame at a time",
    "detector": "detector",
    "two_contexts": "detector, two contexts",
    "daemon": "whole daemon",
}

# The columns of the tables: each title with the format of its cells.
_PIPELINE_COLUMNS = {
    "": "{title}",
    "MS": "{ms:.3f}",
    "FPS": "{fps:.1f}",
    "X BARE": "{times_bare:.2f}",
    "OF CEILING": "{share_of_ceiling:.1%}",
    "X USUAL": "{times_usual:.2f}",
    "CPU MS": "{cpu_ms:.2f}",
}
_BATCH_COLUMNS = {
    "BATCH": "{batch}",
    "RUNS AS": "{engine_batch}",
    "MS A FRAME": "{ms:.3f}",
    "FPS": "{fps:.1f}",
    "GAIN": "{gain:+.1%}",
    "A LONE FRAME, MS": "{lone_frame_ms:.3f}",
}
# The title of each column of a classifier's figures, by its key in the report.
_CLASSIFIER_COLUMNS = {
    "crops_per_second": "CROPS A SECOND",
    "crop_ms": "MS A CROP",
    "process_mb": "PROCESS MB",
    "device_mb": "GPU MB",
}


@click.group(invoke_without_command=True)
@model_option
@click.option(
    "--input",
    "input_path",
    metavar="FILE",
    type=Path,
    help="Measure on the first frame of this picture or video. Default: a generated picture.",
)
@click.option("--size", default="1280x720", show_default=True, help="Scale the frame to this size.")
@click.option("--batch", "batches", type=CommaList(click.IntRange(1, 64)), help="Compare these batch sizes instead.")
@click.option(
    "--seconds",
    type=click.FloatRange(0.1, 3600),
    default=5,
    show_default=True,
    help="Run each measurement for this long.",
)
@click.option("--build", is_flag=True, help="On a Jetson, also build the engines that are not cached.")
@force_option
@json_option
@common_options
def bench(
    model: Optional[str],
    input_path: Optional[Path],
    size: str,
    batches: Optional[Sequence[int]],
    seconds: float,
    build: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Compare the pipeline's speed with the file's bare engine, and with a typical demo's loop."""
    if click.get_current_context().invoked_subcommand:
        return
    width, height = _parse_size(size)
    config = load_config(model, writes=True, check_files=False)
    refuse_beside_daemon(config, force)

    from edge.tools.bench.suite import measure_batches, measure_pipeline, picture_to_measure

    picture = picture_to_measure(input_path, width, height)
    if batches:
        _emit_report(measure_batches(config, picture, seconds, batches), _print_batches, as_json)
    else:
        _emit_report(measure_pipeline(config, picture, seconds, build), _print_pipeline, as_json)


@bench.command()
@click.option(
    "--boxes",
    type=CommaList(click.IntRange(1, 10**6)),
    default="64,1024,4500,67500",
    show_default=True,
    help="Measure with these numbers of boxes.",
)
@click.option(
    "--baseline-python",
    metavar="PATH",
    type=Path,
    help="Compare with torchvision, which this Python must have. Default: compare with numpy.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0.01, 3600),
    default=0.5,
    show_default=True,
    help="Run each measurement for this long.",
)
@force_option
@json_option
@common_options
def nms(boxes: Sequence[int], baseline_python: Optional[Path], seconds: float, force: bool, as_json: bool) -> None:
    """Compare the speed of edge.nms with torchvision or numpy."""
    group = click.get_current_context().parent
    assert group is not None
    # These two flags may also stand before `nms`.
    force = force or group.params["force"]
    as_json = as_json or group.params["as_json"]
    refuse_beside_daemon(load_config(check_files=False), force)

    from edge.tools.bench.nms import measure_nms

    _emit_report(measure_nms(boxes, baseline_python, seconds), _print_nms, as_json)


def _parse_size(text: str) -> Tuple[int, int]:
    even_number = "([1-9][0-9]{0,2}[02468])"
    match = re.fullmatch(f"{even_number}[xX]{even_number}", text)
    if match is None:
        raise UserError("--size takes an even width and height; write it like 1280x720")
    return int(match.group(1)), int(match.group(2))


def _emit_report(report: Dict[str, Any], print_as_text: Callable[[Dict[str, Any]], None], as_json: bool) -> None:
    if as_json:
        emit_json(report)
    else:
        print_as_text(report)


def _print_columns(columns: Dict[str, str], rows: List[Dict[str, Any]]) -> None:
    table = [list(columns)]
    for row in rows:
        table.append([cell.format(**row) for cell in columns.values()])
    emit_table(table)


def _print_pipeline(report: Dict[str, Any]) -> None:
    emit(
        "{width}x{height} frames with {boxes} boxes each, in an input of {engine[input_size]}, on {runs_on}\n".format(
            **report
        )
    )
    rows = [{"title": title, **report[key]} for key, title in _ROW_TITLES.items() if report[key]]
    columns = dict(_PIPELINE_COLUMNS)
    if not report["bare"]:
        del columns["X BARE"]
    _print_columns(columns, rows)
    emit("")
    if not report["bare"]:
        emit("The file's bare engine is not cached, so the usual loop ran edge's. To build it, add --build.")
    if report["kernels_gpu_ms"] is not None:
        emit(f"Our kernels take {report['kernels_gpu_ms']:.3f} ms of the GPU a frame.")
    if report["cuda_graph"] is False:
        emit("Graph capture failed, so the ceiling and the detector both ran without one.")
    _print_daemon(report["daemon"], report["ceiling"]["fps"])
    if report["classifiers"]:
        _print_classifiers(report["classifiers"])


def _print_daemon(figures: Dict[str, Any], ceiling_fps: float) -> None:
    source = f"a source of {figures['source_fps']:.0f} fps"
    if figures["source_fps"] < ceiling_fps:
        source += " (its limit)"
    cpu = f"{figures['total_cpu_ms']:.2f} ms of CPU a frame with capture"
    age = "age at the result p50 {p50:.1f} ms, p99 {p99:.1f} ms".format(**figures["age_ms"])
    emit(f"The daemon, {figures['format'].upper()}: {source}; {cpu}; {age}.")


def _print_classifiers(figures: Dict[str, Any]) -> None:
    emit(
        "\nWith {objects:.0f} tracked objects that are always new, the daemon does {without[fps]:.1f} fps without "
        "classifiers, and {with[fps]:.1f} with them.\n"
        "That is {rate_kept:.1%} of its rate, beside {crops_per_second:.1f} crops a second.\n".format(**figures)
    )
    table = [["CLASSIFIER", *_CLASSIFIER_COLUMNS.values()]]
    for name, row in figures["each"].items():
        table.append([name, *("-" if row[key] is None else f"{row[key]:.2f}" for key in _CLASSIFIER_COLUMNS)])
    emit_table(table)
    if any(row["crop_ms"] is None for row in figures["each"].values()):
        emit("\nA classifier got no crops, so its cost is not in the rate. Name a picture of its objects with --input.")


def _print_batches(report: Dict[str, Any]) -> None:
    emit("{width}x{height} frames, on {runs_on}\n".format(**report))
    _print_columns(_BATCH_COLUMNS, report["batches"])


def _print_nms(report: Dict[str, Any]) -> None:
    emit(f"edge.nms on {report['runs_on']}; the baseline is {report['baseline'] or 'that itself'}\n")
    columns = {"BOXES": "{boxes}", "KEPT": "{kept}", "MS": "{ms:.3f}"}
    if report["baseline"]:
        columns["BASELINE MS"] = "{baseline_ms:.3f}"
        columns["X BASELINE"] = "{times_baseline:.1f}"
        columns["SAME"] = "{same_rows}"
    columns[f"TOP {report['top_k']}, {report['limit']} KEPT, MS"] = "{capped_ms:.3f}"
    columns[f"{report['features']} MORE FEATURES"] = "{features_cost:+.1%}"
    _print_columns(columns, report["results"])
