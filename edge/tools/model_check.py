"""Finds out whether this release would refuse the configured model or a classifier, with no download and no build."""

import logging
import os
from contextlib import closing
from pathlib import Path
from typing import Callable, List

from edge.board.processors import read_memory
from edge.config.options import Config
from edge.core.errors import EdgeError, UserError
from edge.inference.classifiers import config_of_classifier, errors_of_classifier
from edge.inference.cpu.onnx_session import OnnxRuntimeFailed, OnnxSession
from edge.inference.gpu.availability import why_no_gpu
from edge.inference.loader import file_at_given_size, hints_for
from edge.models.catalogue import catalogue
from edge.models.families import ModelHints
from edge.models.fetch import ModelFile, fetch, stored_path
from edge.models.metadata_reader import read_outline
from edge.models.shapes import fixed_input, outputs_for_batch
from edge.util.files import sha256_of

log = logging.getLogger(__name__)

# What CUDA and TensorRT take in a further process, beside the engine. A Jetson's GPU cannot use swap.
_TENSORRT_BYTES = 1 << 30

Locate = Callable[[Path], Path]  # gives the place where a file lies now, which may not be its final one


class CannotCheck(EdgeError):
    """A model cannot be judged here and now, which says nothing against it."""


def model_refusals(config: Config, locate: Locate) -> List[str]:
    """Returns a message for each model that would be refused. One that cannot be judged is only logged."""
    refusals = []
    for name in (None, *config.classifiers):
        section = "model" if name is None else f"classifiers.{name}"
        try:
            if name is not None:
                with errors_of_classifier(name):
                    _check_model(config_of_classifier(config, name), section, locate)
            elif config.model.source not in catalogue():  # each release runs its own catalogue
                _check_model(config, section, locate)
        except UserError as error:
            refusals.append(f"{section}: {error}")
        except EdgeError as error:
            log.info("%s is not checked before the start: %s", section, error)
    return refusals


def _check_model(config: Config, section: str, locate: Locate) -> None:
    """Raises the UserError that opening `config.model` would. The user has written its options in `section`."""
    if isinstance(config.model.labels, Path):
        config = config.with_model(labels=locate(config.model.labels))
    file = _file_on_disk(config, locate)
    hints = hints_for(config, file)._replace(section=section)
    if file.is_engine:
        _check_engine(config, file, hints)
    else:
        _check_onnx(file_at_given_size(config, file, hints).path, hints)


def _file_on_disk(config: Config, locate: Locate) -> ModelFile:
    path = locate(stored_path(config.model.source, config.paths.cache))
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        raise CannotCheck("its file is not there yet, or cannot be read")
    if config.model.sha256 and sha256_of(path) != config.model.sha256:
        raise CannotCheck("the file that is there does not have its sha256")
    return fetch(str(path), None, config.paths.cache)


def _check_onnx(path: Path, hints: ModelHints) -> None:
    outline = read_outline(path)
    try:
        OnnxSession(path, outline.metadata).describe(hints)
    except OnnxRuntimeFailed:  # TensorRT may run it all the same, and a build then judges it by its shapes
        model_input = fixed_input(outline.inputs, outline.metadata, hints.size, batch=1)
        outputs = outputs_for_batch(outline.outputs, model_input.shape[0])
        if any(-1 in output.shape for output in outputs):
            raise CannotCheck("only TensorRT can tell the sizes of its outputs") from None
        hints.describe([model_input], outputs, outline.metadata)


def _check_engine(config: Config, file: ModelFile, hints: ModelHints) -> None:
    reason = why_no_gpu()
    if reason:
        raise CannotCheck(f"only TensorRT can read an engine, and it cannot be used: {reason}")
    available = read_memory(config.board.root)["available"]
    if available is not None and available < _TENSORRT_BYTES + 2 * file.path.stat().st_size:
        raise CannotCheck("there is too little free memory to load its engine beside the service")

    from edge.inference.gpu.device import Gpu
    from edge.inference.gpu.prebuilt_engine import load_prebuilt_engine

    gpu = Gpu()
    try:
        engine = load_prebuilt_engine(gpu, file.path, hints, config.model.batch)
    except UserError as error:  # TensorRT also rejects a sound engine when the GPU's memory is short
        raise CannotCheck(str(error)) from None
    with gpu, closing(engine):
        engine.describe(hints)
