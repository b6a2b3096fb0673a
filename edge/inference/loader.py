"""Opens the model that a configuration names, on the GPU or the CPU.

The backends are imported only when they are opened, since each loads a large library that may not be installed.
"""

import json
import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Dict, NamedTuple, Optional, Sequence, Tuple

from edge.config.options import Config
from edge.core.errors import UserError
from edge.inference.adapting.adapter import ModelAdapter
from edge.inference.backend import Backend
from edge.inference.fitting.fitter import ModelFitter
from edge.inference.gpu.availability import why_no_gpu
from edge.inference.gpu.cache import BuildOptions
from edge.inference.phantoms import PHANTOMS_CAUSE, PHANTOMS_REMEDY, pictures_without_objects
from edge.inference.selection import check_classes, labels_for_layout, selection_of
from edge.models.calibration_table import NO_TABLE_MESSAGE, cached_table_path, read_table
from edge.models.families import ModelHints
from edge.models.fetch import ModelFile, fetch
from edge.models.layout import ModelLayout
from edge.models.shapes import InputSize
from edge.util.identity import is_jetson

if TYPE_CHECKING:
    from edge.inference.gpu.engine_sizes import SizedEngines
    from edge.inference.gpu.engine_source import EngineSource

log = logging.getLogger(__name__)


class PreparedModel(NamedTuple):
    """A model that is on the disk, with what the configuration says about it."""

    file: ModelFile
    hints: ModelHints
    options: BuildOptions


def open_backend(
    config: Config,
    make_room: Callable[[], bool] = lambda: False,
    save_memory: bool = False,
    pictures: Sequence[InputSize] = (),
    prefer_cached: bool = False,
    check_layout: Optional[Callable[[ModelLayout], None]] = None,
) -> Tuple[Backend, Tuple[str, ...]]:
    """Returns a backend that is ready for frames, and its labels. Downloads the model and builds its engine if need be.

    `pictures` are the sizes of what the model is to see. `input_size: auto` fits the input to them, and is `native`
    without any. With `prefer_cached`, it takes a cached engine of another size rather than build one. `ModelLoader`
    describes the other arguments.
    """
    loader = ModelLoader(config, save_memory, check_layout=check_layout)
    return loader.open(loader.size_for(pictures, prefer_cached), make_room)


def open_bare_backend(config: Config) -> Tuple[Backend, Tuple[str, ...]]:
    """Opens the file as it came, at its own size and with no rewrite for speed, to measure against."""
    loader = ModelLoader(config, speed_rewrites=False)
    return loader.open(loader.bare_size())


def needs_build(config: Config) -> bool:
    """Tells whether `open_backend` would have to build an engine even with `prefer_cached`."""
    loader = ModelLoader(config)
    return not loader.has_any_engine() and loader.needs_build(loader.given_size)


def bare_needs_build(config: Config) -> bool:
    """Tells whether `open_bare_backend` would have to build an engine."""
    loader = ModelLoader(config, speed_rewrites=False)
    return loader.needs_build(loader.bare_size())


class ModelLoader:
    """Opens the configured model at any input size. Where a size may be None, that stands for the native one.

    `save_memory` is for a process that runs long: the start takes a little longer, and leaves less in memory.
    `check_layout` replaces the check of `detection`'s classes that precedes a build, and must be fit to pickle.
    `section` is where the user has written the model's options, for messages.
    A method's `make_room` is called before a build. It may free the GPU, and returns whether the GPU stays busy.
    """

    def __init__(
        self,
        config: Config,
        save_memory: bool = False,
        speed_rewrites: bool = True,
        check_layout: Optional[Callable[[ModelLayout], None]] = None,
        section: str = "model",
    ) -> None:
        self._config = config
        self._save_memory = save_memory
        self._on_gpu = uses_gpu(config)
        self._contexts = None if config.model.contexts == "auto" else int(config.model.contexts)
        file, hints, options = prepare_model(config)
        hints = hints._replace(check_classes=check_layout or hints.check_classes, section=section)
        self.model = PreparedModel(file, hints, options._replace(speed_rewrites=speed_rewrites))
        self.given_size = hints.size
        self.fitter = _fitter_for(config, file, hints, save_memory or self._on_gpu)
        self.fits = config.model.input_size == "auto" and not file.is_engine
        self.engines: Optional["SizedEngines"] = None  # only where there is a choice among engines
        if self.fits and self._on_gpu and speed_rewrites:
            from edge.inference.gpu.engine_sizes import SizedEngines

            self.engines = SizedEngines(self.engine_source, self.fitter)

    def size_for(self, pictures: Sequence[InputSize], prefer_cached: bool = False) -> Optional[InputSize]:
        """Returns the input size for pictures of these sizes. `prefer_cached` is as for `open_backend`."""
        if not self.fits:
            return self.given_size
        if self.engines and prefer_cached and self.has_any_engine():
            return self.engines.best_cached_size(pictures)
        if self.engines and pictures:
            return self.engines.size_for(pictures)
        return self.fitter.size_for(pictures)

    def bare_size(self) -> Optional[InputSize]:
        """Returns the configured size if the file takes that without being resized."""
        size = self.given_size
        if size is None or self.model.file.is_engine or self.fitter.takes_as_it_is(size):
            return size
        return None

    def has_any_engine(self) -> bool:
        """Tells whether `input_size: auto` has a cached engine to choose."""
        return bool(self.engines and self.engines.cached_sizes())

    def needs_build(self, size: Optional[InputSize]) -> bool:
        return self._on_gpu and not self.model.file.is_engine and not self.engine_source(size).path.exists()

    def engine_source(self, size: Optional[InputSize]) -> "EngineSource":
        from edge.inference.gpu.engine_source import EngineSource

        file, hints, options = self.model
        return EngineSource(file, hints._replace(size=size), options, self._config.paths.cache, self.fitter)

    def open(
        self, size: Optional[InputSize], make_room: Callable[[], bool] = lambda: False
    ) -> Tuple[Backend, Tuple[str, ...]]:
        """Returns a backend that is ready for frames, and its labels."""
        if not self._on_gpu:
            return self._made_ready(self._open_on_cpu(size))
        if self.engines:
            return self._made_ready(self.engines.open_backend(size, make_room, self._contexts))
        if not self.model.file.is_engine:
            return self._made_ready(self.engine_source(size).open_backend(make_room, self._contexts))
        from edge.inference.gpu.prebuilt_engine import open_prebuilt_engine

        _, hints, options = self.model
        file = self.fitter.file_for(None)  # this raises for options that only an ONNX file can follow
        cache = self._config.paths.cache
        return self._made_ready(open_prebuilt_engine(file, hints, options.batch, self._contexts or 1, cache))

    def open_beside_another(self, size: Optional[InputSize], make_room: Callable[[], bool]) -> Backend:
        """Opens the model while it works at another size. Unlike `open`, it never settles for the native size."""
        if self.engines is None:
            backend = self._open_on_cpu(size)
        else:
            backend = self.engines.open_beside_another(size, make_room, self._contexts)
        backend, _ = self._made_ready(backend)
        return backend

    def _open_on_cpu(self, size: Optional[InputSize]) -> Backend:
        from edge.inference.cpu.backend import CpuBackend

        file, hints, options = self.model
        backend = CpuBackend(self.fitter.file_for(size), hints._replace(size=size), self._save_memory)
        if options.precision == "int8" and not (options.table or backend.metadata.quantised):
            # The CPU needs no table, but a trial on a laptop should fail as the board would.
            raise UserError(NO_TABLE_MESSAGE)
        return backend

    def _made_ready(self, backend: Backend) -> Tuple[Backend, Tuple[str, ...]]:
        try:
            labels = labels_for_layout(self._config, backend.layout)
            selection = selection_of(self._config.detection, labels)
            backend.check_for_phantoms(pictures_without_objects())
            backend.select(selection)
        except BaseException:
            backend.close()
            raise
        layout = backend.layout
        facts = f"{layout.family}, {layout.input.width}x{layout.input.height}, {len(labels)} classes"
        log.info("%s (%s) runs on %s", self.model.file.name, facts, backend.description)
        if backend.sees_phantoms:
            log.warning("%s; %s", PHANTOMS_CAUSE, PHANTOMS_REMEDY)
        return backend, labels


def uses_gpu(config: Config) -> bool:
    """Tells whether the model runs on the GPU. Raises where it should and cannot: a Jetson never falls back unasked."""
    if config.model.backend == "cpu":
        return False
    reason = why_no_gpu()
    if not reason:
        return True
    if config.model.backend == "tensorrt" or is_jetson(config.board.root):
        raise UserError(
            f"TensorRT cannot be used: {reason}. To run on the CPU, far more slowly, set model.backend: cpu"
        )
    log.debug("not using the GPU: %s", reason)
    return False


def prepare_model(config: Config) -> PreparedModel:
    """Downloads the model if need be, and reads its calibration table if it is to run in INT8."""
    model = config.model
    file = fetch(model.source, model.sha256, config.paths.cache)
    path = calibration_table_path(config, file)
    table = None
    if model.precision == "int8" and (model.calibration or path.exists()):
        table = read_table(path)
    inputs = json.dumps(model.inputs, sort_keys=True) if model.inputs else None
    options = BuildOptions(model.precision, model.io_precision, model.batch, table, inputs=inputs)
    return PreparedModel(file, hints_for(config, file), options)


def hints_for(config: Config, file: ModelFile) -> ModelHints:
    """Returns what the configuration and the catalogue say about a model, beyond what its file tells."""
    model = config.model
    return ModelHints(
        file.entry.family if file.entry and model.family == "auto" else model.family,
        _preprocess_overrides(config),
        None if isinstance(model.input_size, str) else model.input_size,
        check_classes=partial(check_classes, model.labels, file.entry, config.detection),
        labels_given=model.labels is not None,
        head=model.head,
        anchors=model.anchors,
    )


def calibration_table_path(config: Config, file: ModelFile) -> Path:
    """Returns where the model's INT8 calibration table is, or would be."""
    return config.model.calibration or cached_table_path(config.paths.cache, file, _preprocess_overrides(config))


def _preprocess_overrides(config: Config) -> Dict[str, Any]:
    return {name: value for name, value in vars(config.model.preprocess).items() if value is not None}


def file_at_given_size(config: Config, file: ModelFile, hints: ModelHints) -> ModelFile:
    """Returns the model in its regular form, at the size that the hints give, if any. Raises UserError."""
    return _fitter_for(config, file, hints, save_memory=False).file_for(hints.size)


def _fitter_for(config: Config, file: ModelFile, hints: ModelHints, save_memory: bool) -> ModelFitter:
    adapter = ModelAdapter(file, config.model.inputs, config.paths.cache, hints.section, save_memory)
    return ModelFitter(adapter, hints, config.paths.cache)


def require_gpu() -> None:
    """Raises unless TensorRT works. It is for commands that need TensorRT whatever `model.backend` says."""
    reason = why_no_gpu()
    if reason:
        raise UserError(f"TensorRT cannot be used: {reason}")


def require_onnx(file: ModelFile) -> None:
    """Raises if the model is a finished engine."""
    if file.is_engine:
        raise UserError(f"{file.path} is a finished engine, and this needs an ONNX file; name that with --model")
