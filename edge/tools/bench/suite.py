"""Runs the measurements of `edge bench`, and builds the reports that it prints."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, List, Optional, Sequence, Union, cast

import cv2

from edge.capture.recordings import files_in, frames_of
from edge.config.options import Config
from edge.core.picture import Picture
from edge.inference.backend import Backend, Selection
from edge.inference.loader import ModelLoader, bare_needs_build, needs_build, open_backend, open_bare_backend
from edge.inference.selection import selection_of
from edge.inference.selftest import generated_picture
from edge.tools.bench.classifiers import measure_classifiers, measure_memory
from edge.tools.bench.daemon import measure_daemon
from edge.tools.bench.loops import CpuProbes, detector_loop, usual_loop
from edge.util.identity import is_jetson
from edge.util.timing import time_loops

if TYPE_CHECKING:
    from edge.inference.cpu.backend import CpuBackend
    from edge.inference.gpu.backend import GpuBackend
    from edge.inference.gpu.probes import GpuProbes

log = logging.getLogger(__name__)

# The daemon's source runs at this many times the ceiling's rate. A whole number would lock the two in step.
_SOURCE_SPEED = 2.3


def picture_to_measure(path: Optional[Path], width: int, height: int) -> Picture:
    """Returns the first frame at `path`, or without a path a generated picture, in the given size."""
    if path is None:
        return generated_picture(width, height)
    first_frame = next(frames_of(files_in(path, log.warning)[0]))
    return Picture(cv2.resize(first_frame.bgr(), (width, height)))


def measure_pipeline(config: Config, picture: Picture, seconds: float, build: bool) -> Dict[str, Any]:
    """Returns the report that `edge bench --json` prints. Each figure is measured for `seconds`.

    A build takes a Jetson so long that, without `build`, it makes do with the engines that it has, if it has any.
    """
    # The bare engine and the usual loop run in one context, so a fair comparison does the same.
    may_build = build or not is_jetson(config.board.root)
    unfitted = _with_single_frames(config.with_model(contexts=1), may_build)
    config = _with_size_for(unfitted, picture, may_build)
    memory = measure_memory(config, picture) if config.classifiers else None  # first, while the heap has no holes
    with ExitStack() as resources:
        backend, labels = open_backend(config)
        resources.callback(backend.close)
        bare = None
        if may_build or not bare_needs_build(unfitted):
            bare, _ = open_bare_backend(unfitted)
            resources.callback(bare.close)
        backend.submit(picture)
        boxes = len(backend.collect())
        log.info("measuring the loops")
        figures = _measure_loops(config, backend, bare, selection_of(config.detection, labels), picture, seconds)

    log.info("measuring the daemon")
    source_fps = _SOURCE_SPEED * figures["ceiling"]["fps"]
    figures["daemon"] = measure_daemon(config, picture, source_fps, seconds)

    rows = [row for row in figures.values() if isinstance(row, dict)]
    for row in rows:
        row["share_of_ceiling"] = row["fps"] / figures["ceiling"]["fps"]
        row["times_usual"] = row["fps"] / figures["usual"]["fps"]
        row["times_bare"] = row["fps"] / figures["bare"]["fps"] if bare else None
    classifiers = measure_classifiers(config, picture, source_fps, seconds, memory) if memory else None
    return {**_report_header(backend, picture), "boxes": boxes, **figures, "classifiers": classifiers}


def measure_batches(config: Config, picture: Picture, seconds: float, batches: Sequence[int]) -> Dict[str, Any]:
    """Returns the report that `edge bench --batch ... --json` prints. Gains are relative to the first batch size."""
    rows: List[Dict[str, Any]] = []
    for batch in batches:
        backend, _ = open_backend(_with_size_for(config.with_model(batch=batch, contexts=1), picture, may_build=True))
        with closing(backend):
            loops = {
                "full": detector_loop(backend, picture, in_flight=backend.capacity),
                "lone": detector_loop(backend, picture, in_flight=1),
            }
            figures = time_loops(loops, seconds, backend.batch)
        rows.append(
            {"batch": batch, "engine_batch": backend.batch, **figures["full"], "lone_frame_ms": figures["lone"]["ms"]}
        )
    for row in rows:
        row["gain"] = row["fps"] / rows[0]["fps"] - 1
    return {**_report_header(backend, picture), "batches": rows}


def _with_single_frames(config: Config, may_build: bool) -> Config:
    """Sets a batch of 1, as the usual loop has, unless that would take a second engine that may not be built."""
    single = config.with_model(batch=1)
    if may_build or not needs_build(single) or needs_build(config):
        return single
    log.warning(
        "the cached engine takes batches of %d, which the daemon's one source cannot fill; to build one for single "
        "frames, add --build",
        config.model.batch,
    )
    return config


def _with_size_for(config: Config, picture: Picture, may_build: bool) -> Config:
    """Settles the input's size as for a camera with such frames, so that every row measures the same engine."""
    size = ModelLoader(config).size_for([(picture.width, picture.height)], prefer_cached=not may_build)
    return config.with_model(input_size=size or "native")


def _report_header(backend: Backend, picture: Picture) -> Dict[str, Any]:
    model_input = backend.layout.input
    return {
        "backend": backend.name,
        "runs_on": backend.description,
        "width": picture.width,
        "height": picture.height,
        "engine": {"input_size": f"{model_input.width}x{model_input.height}"},
    }


def _measure_loops(
    config: Config, backend: Backend, bare: Optional[Backend], selection: Selection, picture: Picture, seconds: float
) -> Dict[str, Any]:
    """Times all loops in turns. A demo runs the file as it came, so the usual loop takes the bare engine if it can."""
    figures: Dict[str, Any] = {"bare": None, "two_contexts": None, "kernels_gpu_ms": None, "cuda_graph": None}
    with ExitStack() as resources:
        probes = resources.enter_context(closing(_probes_of(backend, picture)))
        usual_probes = resources.enter_context(closing(_probes_of(bare, picture))) if bare else probes
        loops = {
            "ceiling": probes.run_engine_only,
            "usual": usual_loop(usual_probes.run_like_samples, (bare or backend).layout, selection, picture),
            "lone_frame": detector_loop(backend, picture, in_flight=1),
            "detector": detector_loop(backend, picture, in_flight=backend.capacity),
        }
        if bare:
            loops["bare"] = usual_probes.run_engine_only
        gpu_backend = cast("GpuBackend", backend) if backend.name == "tensorrt" else None
        if gpu_backend and gpu_backend.gpu.has_room_for_two_contexts:
            second_backend, _ = open_backend(config.with_model(contexts=2))
            resources.callback(second_backend.close)
            if second_backend.contexts == 2:
                loops["two_contexts"] = detector_loop(second_backend, picture, in_flight=second_backend.capacity)

        figures.update(time_loops(loops, seconds, backend.batch))
        if gpu_backend:
            figures["kernels_gpu_ms"] = cast("GpuProbes", probes).kernels_ms()
            figures["cuda_graph"] = gpu_backend.uses_graph
    return figures


def _probes_of(backend: Backend, picture: Picture) -> Union[CpuProbes, "GpuProbes"]:
    if backend.name == "tensorrt":
        from edge.inference.gpu.probes import GpuProbes

        return GpuProbes(cast("GpuBackend", backend), picture)
    return CpuProbes(cast("CpuBackend", backend), picture)
