"""One attempt to open a classifier beside the detector that works. It runs in a loader's thread."""

from functools import partial
from typing import TYPE_CHECKING, Callable, Optional

from edge.config.options import Config
from edge.core.errors import EdgeError, UserError
from edge.inference.backend import Backend
from edge.inference.classifiers import ClassifierLoader, LoadedClassifier
from edge.service.model_loading import BUILD_BY_HAND, require_room_to_build

if TYPE_CHECKING:
    from edge.inference.gpu.engine_sizes import SizeRecord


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
            self.opened = self._open_and_count_failures(loader, before_build)
        elif loader.needs_build():  # asked now, since `open` would first wait for any other build to end
            raise BuildNeeded
        else:
            self.opened = loader.open(make_room=_refuse_build)
        return self.opened.backend

    def _open_and_count_failures(self, loader: ClassifierLoader, before_build: Callable[[], bool]) -> LoadedClassifier:
        """Counts a build as failed from its start, so that one that takes the board down is not begun for ever."""
        from edge.inference.gpu.engine_sizes import SizeRecord  # only now, since it imports TensorRT

        record = SizeRecord(loader.engine_source().path_of_size_record)
        failures = record.failures(self._size)  # stays so if the build is cancelled
        try:
            opened = loader.open(partial(self._start_build, record, before_build))
            failures = 0
            return opened
        except Exception as error:
            if not isinstance(error, UserError):  # the user mends that, often with options that keep the same engine
                failures = record.failures(self._size)
            raise
        finally:
            if failures != record.failures(self._size):
                record.set_failures(self._size, failures)

    def _start_build(self, record: "SizeRecord", before_build: Callable[[], bool]) -> bool:
        from edge.inference.gpu.engine_sizes import MOST_BUILD_FAILURES

        failures = record.failures(self._size)
        if failures >= MOST_BUILD_FAILURES:
            raise BuildGivenUp(
                f"its engine has failed to build {failures} times, and is not built again; {BUILD_BY_HAND}"
            )
        require_room_to_build(self._config)
        gpu_is_busy = before_build()
        record.set_failures(self._size, failures + 1)
        return gpu_is_busy


def _refuse_build() -> bool:
    """Is called if the cached engine turns out to be damaged."""
    raise BuildNeeded
