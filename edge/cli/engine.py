"""`edge engine`: manages the cache of TensorRT engines."""

from pathlib import Path
from typing import Any, BinaryIO, Dict, List, Mapping, Optional

import click

from edge.cli.config_loading import load_config
from edge.cli.flags import common_options, json_option, model_option
from edge.cli.installed_service import force_option, refuse_beside_daemon
from edge.cli.output import emit, emit_json, emit_table, output_file
from edge.inference.gpu.cache import EngineCache


@click.group()
@common_options
def engine() -> None:
    """Manage the cache of TensorRT engines."""


@engine.command()
@model_option
@click.option(
    "--timing-cache",
    type=click.File("rb"),
    metavar="FILE",
    help="Start from this TensorRT timing cache, which shortens the build.",
)
@click.option("--rebuild", is_flag=True, help="Build even if the engines are cached.")
@force_option
@common_options
def build(model: Optional[str], timing_cache: Optional[BinaryIO], rebuild: bool, force: bool) -> None:
    """Build the engines of the model and the classifiers, unless they are cached, and print their paths."""
    from edge.tools.engines import EngineCommands

    config = load_config(model, writes=True, check_files=False)
    gpu_is_busy = refuse_beside_daemon(config, force)
    timings = timing_cache.read() if timing_cache else None
    for path in EngineCommands(config).build(gpu_is_busy, timings, rebuild):
        emit(str(path))


@engine.command()
@click.argument("path", metavar="FILE", type=Path)
@model_option
@force_option
@common_options
def export(path: Path, model: Optional[str], force: bool) -> None:
    """Write the engines of the model and the classifiers to FILE, for boards of the same kind. Build any missing."""
    from edge.tools.engines import EngineCommands

    with output_file(path) as write:
        config = load_config(model, writes=True, check_files=False)
        # Only a build competes with a daemon.
        write(EngineCommands(config).export(before_build=lambda: refuse_beside_daemon(config, force)))
    emit(str(path))


@engine.command("import")
@click.argument("file", type=click.File("rb"))
@model_option
@force_option
@common_options
def import_engine(file: BinaryIO, model: Optional[str], force: bool) -> None:
    """Check and test exported engines, put them in the cache, and print their paths."""
    from edge.tools.engines import EngineCommands

    config = load_config(model, writes=True, check_files=False)
    gpu_is_busy = refuse_beside_daemon(config, force)
    for path in EngineCommands(config).import_engines(file, gpu_is_busy):
        emit(str(path))


@engine.command("list")
@json_option
@common_options
def list_engines(as_json: bool) -> None:
    """Show the cached engines."""
    engines = EngineCache(load_config(check_files=False).paths.cache).engines()
    if as_json:
        emit_json([_engine_as_json(path, metadata) for path, metadata in engines])
    else:
        header = ("MODEL", "INPUT", "PRECISION", "BATCH", "TENSORRT", "GPU", "SELF-TEST", "SIZE", "FILE")
        emit_table([header, *(_engine_as_row(path, metadata) for path, metadata in engines)])


def _engine_as_json(path: Path, metadata: Optional[Mapping[str, Any]]) -> Dict[str, Any]:
    return {"path": str(path), "size": path.stat().st_size, "damaged": not metadata, **(metadata or {})}


def _engine_as_row(path: Path, metadata: Optional[Mapping[str, Any]]) -> List[Any]:
    size = f"{path.stat().st_size / 1e6:.1f} MB"
    if not metadata:
        return ["?", "?", "?", "?", "?", "?", "damaged", size, path.name]
    key = metadata["key"]
    return [
        metadata["model"],
        key["input_size"] or "native",
        metadata["precision"],
        key["batch"],
        key["tensorrt"],
        key["gpu"],
        metadata["self_test"],
        size,
        path.name,
    ]


@engine.command()
@model_option
@click.option("--all", "everything", is_flag=True, help="Remove the engines of the configured models too.")
@common_options
def prune(model: Optional[str], everything: bool) -> None:
    """Remove all engines and resized models but those that the daemon uses, and print their paths."""
    from edge.inference.fitting.fitter import prune_fitted
    from edge.tools.engines import EngineCommands

    config = load_config(model, writes=True, check_files=False)
    kept = [] if everything else EngineCommands(config).files_in_use()
    for path in [*EngineCache(config.paths.cache).prune(kept), *prune_fitted(config.paths.cache, kept)]:
        emit(str(path))
