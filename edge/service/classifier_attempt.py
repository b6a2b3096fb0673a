"""One attempt to open a classifier beside the detector that works. It runs in a loader's thread."""

from typing import Callable, Optional

from edge.config.options import Config
from edge.core.errors import EdgeError, UserError
from edge.inference.backend import Backend
from edge.inference.classifiers import ClassifierLoader, LoadedClassifier
from edge.service.model_loading import BUILD_BY_HAND, require_room_to_build


class BuildNeeded(Exception):
    """The classifier has no engine that loads, and it is not its turn to build one."""


class BuildGivenUp(EdgeError):
    """The classifier's engine has failed to build so often that only `edge engine build` tries again."""


class ClassifierAttempt:
    """Opens the classifier `name` of `config`. Without `may_build`, it raises BuildNeeded in place of a build."""

    def __init__(self, config: Config, name: str, may_build: bool) -> None:
        self.opened: Optional[LoadedClassifier] = None
        self._config = config
        self._name = name
        self._may_build = may_build
        input_size = config.classifiers[name].input_size
        self._size = None if isinstance(input_size, str) else input_size

    def open(self, before_build: Callable[[], bool]) -> Backend:
        loader = ClassifierLoader(self._config, self._name, save_memory=True)
        if self._may_build:
            self.opened = self._open_or_build(loader, before_build)
        elif loader.needs_build():  # asked now, since `open` would first wait for any other build to end
            raise BuildNeeded
        else:
            self.opened = loader.open(make_room=_refuse_build)
        return self.opened.backend

    def _open_or_build(self, loader: ClassifierLoader, before_build: Callable[[], bool]) -> LoadedClassifier:
        from edge.inference.gpu.engine_sizes import MOST_BUILD_FAILURES, SizeRecord  # only now: it imports TensorRT

        record = SizeRecord(loader.engine_source().path_of_size_record)
        failures = record.failures(self._size)

        def check_may_build() -> bool:
            if failures >= MOST_BUILD_FAILURES:
                raise BuildGivenUp(
                    f"its engine has failed to build {failures} times, and is not built again; {BUILD_BY_HAND}"
                )
            require_room_to_build(self._config)
            return before_build()

        # The user mends a UserError, often with options that keep the same engine.
        with record.counting_failure(self._size, check_may_build, excused=(UserError,)) as start_build:
            return loader.open(start_build)


def _refuse_build() -> bool:
    """Is called if the cached engine turns out to be damaged."""
    raise BuildNeeded
