"""Builds, exports and imports a classifier's engine."""

from pathlib import Path
from typing import TYPE_CHECKING, Callable, List, Optional

from edge.config.options import Config
from edge.inference.classifiers import ClassifierLoader, config_of_classifier
from edge.inference.loader import ModelLoader

if TYPE_CHECKING:
    from edge.inference.gpu.engine_source import ExportedEngine


class ClassifierEngine:
    """Has the methods of DetectorEngine. It is simpler, since a classifier has only one input size."""

    def __init__(self, config: Config, name: str) -> None:
        self._config = config
        self._name = name
        self._loader = ClassifierLoader(config, name)
        self.file = self._loader.file
        self.precision = config.classifiers[name].precision

    def build(self, gpu_is_busy: bool, timing_cache: Optional[bytes], rebuild: bool) -> Path:
        source = self._loader.engine_source()
        source.ensure(lambda: gpu_is_busy, timing_cache, rebuild)
        return source.path

    def export(self, before_build: Callable[[], bool]) -> bytes:
        source = self._loader.engine_source()
        source.ensure(before_build)
        return source.path.read_bytes()

    def import_engine(self, export: "ExportedEngine", gpu_is_busy: bool) -> Path:
        source = self._loader.engine_source()
        source.import_engine(export, gpu_is_busy)
        return source.path

    def files_in_use(self) -> List[Path]:
        source = self._loader.engine_source()
        loader = ModelLoader(config_of_classifier(self._config, self._name))
        return [source.path, source.path_of_size_record, *loader.fitter.files_in_use([loader.given_size])]
