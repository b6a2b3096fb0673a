"""The work of `edge engine build`, `export`, `import` and `prune`, on the engines that the daemon would use."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Callable, Iterator, List, Mapping, Optional, Tuple, TypeVar, Union

from edge.config.options import Config
from edge.core.errors import EdgeError, UserError
from edge.inference.classifiers import errors_of_classifier
from edge.inference.loader import require_gpu, require_onnx
from edge.tools import engine_bundle
from edge.tools.classifier_engine import ClassifierEngine
from edge.tools.detector_engine import DetectorEngine

if TYPE_CHECKING:
    from edge.inference.gpu.engine_source import ExportedEngine

log = logging.getLogger(__name__)

_Engine = Union[DetectorEngine, ClassifierEngine]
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

        def import_one(section: str, engine: _Engine) -> Optional[Path]:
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

    def _on_each(self, work: Callable[[str, _Engine], _Result]) -> Iterator[Tuple[str, _Result]]:
        """Yields the section of each model that has an ONNX file, with what `work` returns for it."""
        errors: List[EdgeError] = []
        try:
            detector = DetectorEngine(self._config)
            if not self._config.classifiers:
                require_onnx(detector.file)
            if _is_buildable(engine_bundle.DETECTOR, detector):
                yield engine_bundle.DETECTOR, work(engine_bundle.DETECTOR, detector)
        except EdgeError as error:
            errors.append(error)

        for name in self._config.classifiers:
            section = f"classifiers.{name}"
            try:
                with errors_of_classifier(name):
                    classifier = ClassifierEngine(self._config, name)
                    if _is_buildable(section, classifier):
                        yield section, work(section, classifier)
            except EdgeError as error:
                errors.append(_error_like([error], f"{section}: {error}"))

        if len(errors) == 1:
            raise errors[0]
        if errors:
            raise _error_like(errors, "\n".join(map(str, errors)))


def _is_buildable(section: str, engine: _Engine) -> bool:
    if engine.file.is_engine:
        log.info("%s is a finished engine, and is left out", section)
    return not engine.file.is_engine


def _export_for(section: str, engine: _Engine, exports: Mapping[str, "ExportedEngine"]) -> Optional["ExportedEngine"]:
    """Returns the export of the same model, under whatever name, or else that of the same section."""
    of_same_model = {
        name: export
        for name, export in exports.items()
        if export.header["key"].get("model_sha256") == engine.file.sha256
    }
    if of_same_model and section not in of_same_model:
        return next(iter(of_same_model.values()))
    return exports.get(section)


def _error_like(causes: List[EdgeError], message: str) -> EdgeError:
    """Returns a UserError if all causes are, so that the exit status stays theirs."""
    if all(isinstance(cause, UserError) for cause in causes):
        return UserError(message)
    return EdgeError(message)
