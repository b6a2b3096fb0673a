"""The work of `edge engine build`, `export`, `import` and `prune`, on the engines that the daemon would use."""

import logging
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Callable, Dict, Iterator, List, Mapping, Optional, Tuple, TypeVar

from edge.config.options import Config
from edge.core.errors import EdgeError, UserError
from edge.inference.classifiers import config_of_classifier, errors_of_classifier, naming_classifier
from edge.inference.loader import require_gpu, require_onnx
from edge.models.fetch import ModelFile
from edge.tools import engine_bundle
from edge.tools.model_engine import ModelEngine

if TYPE_CHECKING:
    from edge.inference.gpu.engine_source import ExportedEngine

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")


class EngineCommands:
    """Making one raises UserError without TensorRT, whatever `model.backend` says.

    Each method works on the detector's engine and then on the classifiers'. One that fails does not stop the others,
    and its error is raised at the end.
    """

    def __init__(self, config: Config) -> None:
        require_gpu()
        self._config = config.with_model(backend="tensorrt")

    def build(self, gpu_is_busy: bool, timing_cache: Optional[bytes], rebuild: bool) -> Iterator[Path]:
        """Yields each engine's path. Unlike the daemon, it also tries a build that has failed before."""
        for _, path in self._on_each(lambda _, engine: engine.build(gpu_is_busy, timing_cache, rebuild)):
            yield path

    def export(self, before_build: Callable[[], bool]) -> bytes:
        """Returns one file with all engines. `before_build` may refuse a build, and returns whether a daemon runs."""
        return engine_bundle.pack(dict(self._on_each(lambda _, engine: engine.export(before_build))))

    def import_engines(self, file: BinaryIO, gpu_is_busy: bool) -> Iterator[Path]:
        """Checks and tests the exported engines that this configuration uses, and yields their paths in the cache."""
        exports = engine_bundle.unpack(file)

        def import_one(section: str, engine: ModelEngine) -> Optional[Path]:
            export = _export_for(section, engine, exports)
            if export is None:
                log.warning("%s has no engine for %s, so this board builds its own", file.name, section)
                return None
            return engine.import_engine(export, gpu_is_busy)

        has_imported = False
        for _, path in self._on_each(import_one):
            if path:
                has_imported = True
                yield path
        if not has_imported:
            raise UserError(f"{file.name} has no engine for this configuration; export it from a board with the same")

    def files_in_use(self) -> List[Path]:
        """Returns the files in the cache that the daemon needs."""
        return [path for _, paths in self._on_each(lambda _, engine: engine.files_in_use()) for path in paths]

    def _on_each(self, work: Callable[[str, ModelEngine], _Result]) -> Iterator[Tuple[str, _Result]]:
        """Yields the section of each model that has an ONNX file, with what `work` returns for it."""
        errors: List[EdgeError] = []
        finished: Dict[str, ModelFile] = {}
        for name in (None, *self._config.classifiers):
            section = engine_bundle.DETECTOR if name is None else f"classifiers.{name}"
            try:
                with self._engine_of(name) as engine:
                    if engine.file.is_engine:
                        finished[section] = engine.file
                    else:
                        yield section, work(section, engine)
            except EdgeError as error:
                errors.append(error)

        if len(finished) > len(self._config.classifiers):  # no model has an ONNX file
            require_onnx(finished[engine_bundle.DETECTOR])
        for section in finished:
            log.info("%s is a finished engine, and is left out", section)
        if errors:
            raise _joined(errors)

    @contextmanager
    def _engine_of(self, classifier: Optional[str]) -> Iterator[ModelEngine]:
        """Gives the engine of a classifier, whose name the block's errors then have, or for None of the detector."""
        if classifier is None:
            yield ModelEngine(self._config)
        else:
            with naming_classifier(classifier), errors_of_classifier(classifier):
                yield ModelEngine(config_of_classifier(self._config, classifier), f"classifiers.{classifier}")


def _export_for(
    section: str, engine: ModelEngine, exports: Mapping[str, "ExportedEngine"]
) -> Optional["ExportedEngine"]:
    """Returns the export of the same model and precision, under whatever name, or else that of the same section."""
    keys = {name: export.header["key"] for name, export in exports.items()}
    of_same_model = [name for name, key in keys.items() if key.get("model_sha256") == engine.file.sha256]
    if not of_same_model:
        return exports.get(section)
    suitable = [name for name in of_same_model if keys[name].get("precision") == engine.precision] or of_same_model
    return exports[section if section in suitable else suitable[0]]


def _joined(errors: List[EdgeError]) -> EdgeError:
    """Returns one error for all. It is a UserError if they all are, so that the exit status stays theirs."""
    if len(errors) == 1:
        return errors[0]
    message = "\n".join(map(str, errors))
    if all(isinstance(error, UserError) for error in errors):
        return UserError(message)
    return EdgeError(message)
