"""Measures what the configured classifiers cost: the daemon's rate with and without them, and their memory."""

import logging
import os
from contextlib import ExitStack
from typing import Any, Dict, NamedTuple, Optional

from edge.config.options import Config
from edge.core.picture import Picture
from edge.inference.backend import Backend
from edge.inference.classifiers import ClassifierLoader, errors_of_classifier, naming_classifier, open_classifier
from edge.inference.loader import open_backend
from edge.tools.bench.daemon import measure_daemon
from edge.util.memory import allocated_memory, release_free_memory

log = logging.getLogger(__name__)

MemoryFigures = Dict[str, Dict[str, Optional[float]]]  # by classifier


class _MemoryInUse(NamedTuple):
    process: int  # bytes
    device: Optional[int]  # by all programs. None on the CPU


def measure_memory(config: Config, picture: Picture) -> MemoryFigures:
    """Returns the megabytes that each classifier adds to the detector and the classifiers before it."""
    _build_engines(config)
    figures: MemoryFigures = {}
    with ExitStack() as resources:
        detector, _ = open_backend(config, save_memory=True)
        resources.callback(detector.close)
        frame = detector.upload(picture)
        resources.callback(frame.release)
        detector.look(frame)
        detector.collect()
        before = _memory_in_use(detector)
        for name in config.classifiers:
            with naming_classifier(name):
                backend = open_classifier(config, name, save_memory=True).backend
                resources.callback(backend.close)
                backend.look(frame)  # some memory is taken only in the first run
                backend.collect()
            after = _memory_in_use(detector)
            figures[name] = _megabytes_added(before, after)
            before = after
    return figures


def measure_classifiers(
    config: Config, picture: Picture, source_fps: float, seconds: float, memory: MemoryFigures
) -> Dict[str, Any]:
    """Returns the report's section on classifiers. The daemon tracks in both runs, so they differ in nothing else."""
    log.info("measuring the daemon with tracks")
    without = measure_daemon(config.replace(classifiers={}), picture, source_fps, seconds, tracking=True)
    log.info("measuring the daemon with tracks and classifiers")
    with_them = measure_daemon(config, picture, source_fps, seconds, tracking=True)
    crops = with_them.pop("classifiers")
    del without["classifiers"]
    return {
        "without": without,
        "with": with_them,
        "rate_kept": with_them["fps"] / without["fps"],
        "objects": with_them["objects"],
        "crops_per_second": sum(figures["crops_per_second"] for figures in crops.values()),
        "each": {name: {**crops[name], **memory[name]} for name in config.classifiers},
    }


def _build_engines(config: Config) -> None:
    """Builds first, so that no build's traces pass for an engine's memory, and so that each has the GPU to itself."""
    for name in config.classifiers:
        with naming_classifier(name), errors_of_classifier(name):
            loader = ClassifierLoader(config, name)
            if loader.needs_build():
                loader.engine_source().ensure(make_room=lambda: False)


def _memory_in_use(detector: Backend) -> _MemoryInUse:
    release_free_memory()
    process = allocated_memory(os.getpid())
    if detector.name != "tensorrt":
        return _MemoryInUse(process, None)
    from edge.inference.gpu.probes import device_memory_in_use

    return _MemoryInUse(process, device_memory_in_use())


def _megabytes_added(before: _MemoryInUse, after: _MemoryInUse) -> Dict[str, Optional[float]]:
    device_mb = None
    if before.device is not None and after.device is not None:
        device_mb = (after.device - before.device) / 1e6
    return {"process_mb": (after.process - before.process) / 1e6, "device_mb": device_mb}
