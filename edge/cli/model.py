"""`edge model`: lists, downloads, inspects and tries models."""

from typing import TYPE_CHECKING, Any, Dict, List, Optional, Sequence, Tuple

import click

from edge.cli.config_loading import load_config
from edge.cli.flags import common_options, json_option
from edge.cli.model_trial import try_model
from edge.cli.output import emit, emit_json, emit_table
from edge.core.errors import UserError
from edge.models.catalogue import catalogue
from edge.models.layout import Tensor

if TYPE_CHECKING:
    from edge.tools.inspection import InspectionReport

_LABELS_SHOWN = 5


@click.group()
@common_options
def model() -> None:
    """List, download, inspect and try models."""


model.add_command(try_model)


@model.command("list")
@json_option
@common_options
def list_models(as_json: bool) -> None:
    """Show the catalogue: the models that can be named without a file or an address."""
    from edge.models.fetch import cached_path

    cache = load_config(check_files=False).paths.cache
    models = [
        {
            "name": name,
            "family": entry.family,
            "licence": entry.licence,
            "size": entry.size,
            "summary": entry.summary,
            "url": entry.url,
            "sha256": entry.sha256,
            "downloaded": cached_path(name, cache).exists(),
        }
        for name, entry in catalogue().items()
    ]
    if as_json:
        emit_json(models)
    else:
        _print_models(models)


def _print_models(models: List[Dict[str, Any]]) -> None:
    rows = [("NAME", "SIZE", "DOWNLOADED", "LICENCE", "")]
    for entry in models:
        downloaded = "yes" if entry["downloaded"] else "no"
        rows.append((entry["name"], f"{entry['size'] / 1e6:.0f} MB", downloaded, entry["licence"], entry["summary"]))
    emit_table(rows)


@model.command()
@click.argument("name")
@common_options
def get(name: str) -> None:
    """Download and verify a model, and print its path."""
    from edge.models.fetch import fetch

    config = load_config(name, writes=True, check_files=False)
    file = fetch(config.model.source, config.model.sha256, config.paths.cache)
    emit(str(file.path))


@model.command()
@click.argument("name", metavar="M")
@json_option
@common_options
def inspect(name: str, as_json: bool) -> None:
    """Show a model's tensors, family and head, and what JetPack 4's TensorRT cannot parse."""
    from edge.tools.inspection import inspect_model

    report = inspect_model(load_config(name, writes=True, check_files=False))
    if as_json:
        emit_json(report)
    else:
        _print_inspection(report)
    if report["problem"]:
        click.get_current_context().exit(UserError.exit_status)


def _print_inspection(report: "InspectionReport") -> None:
    from edge.tools.inspection import as_configuration

    emit_table(_inspection_rows(report))
    for note in report["notes"]:
        emit(f"\n{note}")
    if report["head"]:
        emit("\nIn the terms of docs/heads.md, edge reads it like this:")
        emit(as_configuration(report))
    if report["problem"]:
        emit(f"\nedge cannot run it: {report['problem']}")
    if report["jetpack4"]:
        emit("\nOn JetPack 4:")
        for obstacle in report["jetpack4"]:
            releases = " and ".join(obstacle["tensorrt"])
            emit(f"  warning: {obstacle['subject']} (TensorRT {releases}): {obstacle['message']}")
        if report["export"]:
            emit(f"Export it again with:\n  {report['export']}")
    elif report["opset"] is not None:
        emit("\nTensorRT 8.0 and 8.2 have its opset and all its operators.")


def _inspection_rows(report: "InspectionReport") -> List[Tuple[str, Any]]:
    rows: List[Tuple[str, Any]] = [("file", report["path"])]
    if report["opset"] is not None:
        rows.append(("opset", report["opset"]))
    rows += [("input", Tensor(**tensor)) for tensor in report["inputs"]]
    rows += [("output", Tensor(**tensor)) for tensor in report["outputs"]]
    if report["family"]:
        assert report["extra"] is not None
        rows.append(("family", report["family"]))
        rows.append(("classes", _summarise_labels(report["labels"])))
        rows.append(("preprocess", _summarise_preprocessing(report["preprocess"])))
        rows += [("extra", f"{name}, {columns} numbers") for name, columns in report["extra"].items()]
    return rows


def _summarise_preprocessing(preprocess: Optional[Dict[str, Any]]) -> str:
    if preprocess is None:
        return "it does not tell"
    return ", ".join(f"{name} {value}" for name, value in preprocess.items())


def _summarise_labels(labels: Optional[Sequence[str]]) -> str:
    if not labels:
        return "it does not tell"
    shown = list(labels[:_LABELS_SHOWN])
    if len(labels) > _LABELS_SHOWN:
        shown.append("...")
    return f"{len(labels)}: {', '.join(shown)}"
