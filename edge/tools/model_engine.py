"""Builds, exports and imports one model's engine, at the input size that the daemon would use."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Callable, List, Optional

from edge.capture.frame_sizes import FrameSizes
from edge.config.options import Config
from edge.core.errors import UserError
from edge.inference.fitting.sizes import seen_sizes
from edge.inference.loader import ModelLoader
from edge.models.shapes import InputSize
from edge.service.model_loading import memory_is_short
from edge.tools.daemon_status import any_daemon_runs
from edge.util.identity import is_jetson

if TYPE_CHECKING:
    from edge.inference.gpu.engine_source import ExportedEngine

log = logging.getLogger(__name__)


class _NoBuildNow(Exception):
    """An engine cannot be built beside the daemon, which has another one."""


class ModelEngine:
    """The engine of `config.model`. For a classifier, give its `config_of_classifier` and its section."""

    def __init__(self, config: Config, section: str = "model") -> None:
        self._config = config
        self._loader = ModelLoader(config, section=section)
        self.file = self._loader.model.file
        self.precision = config.model.precision

    def build(self, gpu_is_busy: bool, timing_cache: Optional[bytes], rebuild: bool) -> Path:
        """Returns the engine's path. Unlike the daemon, it also tries a size that has failed before."""
        engines = self._loader.engines
        imported = engines.imported_sizes() if engines and not rebuild else []
        pictures = [] if imported else self._pictures()
        if imported:
            size = imported[0]
        elif engines:
            size = self._loader.fitter.size_for(pictures)
        else:
            size = self._loader.given_size
        source = self._loader.engine_source(size)
        source.ensure(lambda: gpu_is_busy, timing_cache, rebuild)
        if engines and rebuild:
            engines.record.forget_import()
        if engines and pictures and engines.is_outrun(size, pictures):
            log.warning("%s has a slower precision than another engine, so the daemon uses that other one", source.path)
            return self._loader.engine_source(engines.size_for(pictures)).path
        return source.path

    def export(self, before_build: Callable[[], bool]) -> bytes:
        """Returns the engine's file. `before_build` may refuse a build, and returns whether a daemon is running."""
        size = self._size_to_export(before_build) if self._loader.engines else self._loader.given_size
        source = self._loader.engine_source(size)
        source.ensure(before_build)
        return source.path.read_bytes()

    def _size_to_export(self, before_build: Callable[[], bool]) -> Optional[InputSize]:
        """Builds the engine that fits the cameras, and returns the best size that there then is.

        A daemon may still be working with an engine of another size. If no build can be made beside it, that is taken.
        """
        pictures = self._pictures()
        source = self._loader.engine_source(self._loader.size_for(pictures, prefer_cached=not pictures))
        has_other_engine = self._loader.has_any_engine()

        def check_room() -> bool:
            try:
                daemon_runs = before_build()
            except UserError:
                if has_other_engine:
                    raise _NoBuildNow from None
                raise
            if daemon_runs and has_other_engine and memory_is_short(self._config):
                raise _NoBuildNow
            return daemon_runs

        try:
            source.ensure(check_room)
        except _NoBuildNow:
            log.warning("the engine that fits the cameras is not built yet, so this is the one that the daemon uses")
            return self._loader.size_for(pictures, prefer_cached=True)
        return self._loader.size_for(pictures, prefer_cached=not pictures)  # the new engine may be a slower one

    def import_engine(self, export: "ExportedEngine", gpu_is_busy: bool) -> Path:
        """Checks and tests an exported engine, and returns its path in the cache."""
        if self._loader.engines:
            return self._loader.engines.import_engine(export, gpu_is_busy)
        source = self._loader.engine_source(self._loader.given_size)
        source.import_engine(export, gpu_is_busy)
        return source.path

    def files_in_use(self) -> List[Path]:
        """Returns the files in the cache that the daemon would start on, and those that it would then move to."""
        pictures = self._pictures()
        sizes = [self._loader.size_for(pictures, prefer_cached=True)]
        if pictures:
            sizes.append(self._loader.size_for(pictures))
        engines = self._loader.engines
        fitted = self._loader.fitter.rounded_size_for(pictures)
        if engines and pictures and engines.is_outrun(fitted, pictures):
            sizes.append(fitted)  # without it, the daemon would build it again
        files = self._loader.fitter.files_in_use(sizes)
        for source in map(self._loader.engine_source, sizes):
            files += [source.path, source.path_of_size_record]
        return files

    def _pictures(self) -> List[InputSize]:
        """Returns the sizes that the daemon sees. One that runs has the cameras open, and has noted their sizes."""
        if not self._loader.fits:
            return []
        config = self._config
        sizes = FrameSizes(config.paths.cache, is_jetson(config.board.root))
        sizes.probe(config.cameras.values(), live_too=not any_daemon_runs(config))
        return seen_sizes(config.cameras.values(), sizes.of)
