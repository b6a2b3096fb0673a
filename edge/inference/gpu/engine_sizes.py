"""Chooses among a model's engines for different input sizes, under `input_size: auto`.

Where a size may be None, that stands for the model's native size.
"""

import json
import logging
import math
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Tuple, Type

from edge.core.errors import EdgeError
from edge.inference.fitting.fitter import ModelFitter
from edge.inference.fitting.sizes import holds, needed_size, parse_size, size_text
from edge.inference.gpu.backend import GpuBackend
from edge.inference.gpu.engine_source import EngineSource, ExportedEngine
from edge.models.shapes import InputSize
from edge.util.files import atomic_write

log = logging.getLogger(__name__)

MOST_BUILD_FAILURES = 3  # after so many, a size is built only by `edge engine build`
_NATIVE = "native"
_SLOWNESS = {"int8": 0, "fp16": 1, "fp32": 2}  # by precision


class SizeRecord:
    """What the engines' files do not tell: which size was imported last, and how often each has failed to build."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def was_imported(self, size: Optional[InputSize]) -> bool:
        return self._read().get("imported") == _name_of(size)

    def set_imported(self, size: Optional[InputSize]) -> None:
        self._write({**self._read(), "imported": _name_of(size)})

    def forget_import(self) -> None:
        if self._read().get("imported"):
            self._write({**self._read(), "imported": None})

    def failures(self, size: Optional[InputSize]) -> int:
        return self._read().get(f"failures at {_name_of(size)}", 0)

    def set_failures(self, size: Optional[InputSize], count: int) -> None:
        if count == self.failures(size):
            return
        with suppress(OSError):  # a full disk is the likely cause of the failure too
            self._write({**self._read(), f"failures at {_name_of(size)}": count})

    @contextmanager
    def counting_failure(
        self, size: Optional[InputSize], before_build: Callable[[], bool], excused: Tuple[Type[Exception], ...] = ()
    ) -> Iterator[Callable[[], bool]]:
        """Surrounds the opening of an engine, and yields what to call in place of `before_build`.

        A build counts as failed from its start, so that one that takes the whole board down is not begun for ever.
        That is undone if it is cancelled, or ends with one of the `excused` errors. A success clears the count.
        """
        earlier_failures = self.failures(size)

        def start_build() -> bool:
            gpu_is_busy = before_build()
            self.set_failures(size, earlier_failures + 1)
            return gpu_is_busy

        try:
            yield start_build
        except BaseException as error:
            was_cancelled = not isinstance(error, Exception)
            if was_cancelled or isinstance(error, excused):
                self.set_failures(size, earlier_failures)
            raise
        self.set_failures(size, 0)

    def _read(self) -> Dict[str, Any]:
        try:
            return dict(json.loads(self.path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _write(self, entries: Dict[str, Any]) -> None:
        with atomic_write(self.path) as file:
            file.write(json.dumps(entries).encode())


def _name_of(size: Optional[InputSize]) -> str:
    return size_text(size) if size else _NATIVE


def _area(size: Optional[InputSize]) -> float:
    """Returns a size's pixels, to sort by. The native size comes last."""
    return size[0] * size[1] if size else math.inf


class SizedEngines:
    """The engines of one model that differ only in their input size. `source_for` gives the source of each."""

    def __init__(self, source_for: Callable[[Optional[InputSize]], EngineSource], fitter: ModelFitter) -> None:
        self._source_for = source_for
        self._fitter = fitter
        self._native = source_for(None)
        self.record = SizeRecord(self._native.path_of_size_record)

    def cached_sizes(self) -> List[Optional[InputSize]]:
        return list(self._cached_slowness())

    def _cached_slowness(self) -> Dict[Optional[InputSize], int]:
        """Ranks the cached sizes by precision. An engine that fails its self-test is built again in a slower one."""
        precisions = self._native.cached_precisions()
        return {parse_size(text) if text else None: _SLOWNESS.get(name, 0) for text, name in precisions.items()}

    def imported_sizes(self) -> List[Optional[InputSize]]:
        """Returns the size of the engine that was imported last, if that is still there. The list has one at most."""
        if not self.record.path.exists():
            return []
        return [size for size in self.cached_sizes() if self.record.was_imported(size)]

    def has_given_up(self, size: Optional[InputSize]) -> bool:
        return self.record.failures(size) >= MOST_BUILD_FAILURES and size not in self.cached_sizes()

    def size_for(self, pictures: Sequence[InputSize]) -> Optional[InputSize]:
        """Returns the size that these pictures are to be detected at, once its engine has been built."""
        imported = self.imported_sizes()
        if imported:
            return imported[0]
        size = self._fitter.size_for(pictures)
        if self.has_given_up(size) or self.is_outrun(size, pictures):
            return self.best_cached_size(pictures)
        return size

    def is_outrun(self, size: Optional[InputSize], pictures: Sequence[InputSize]) -> bool:
        """Tells whether this size's engine has a slower precision than another cached one that holds the pictures."""
        slowness = self._cached_slowness()
        if size not in slowness:
            return False
        faster = [other for other in slowness if slowness[other] < slowness[size]]
        return any(self._holds(other, pictures) for other in faster)

    def best_cached_size(self, pictures: Sequence[InputSize]) -> Optional[InputSize]:
        """Returns the fastest cached size that holds the pictures, or else the largest. With no engine, it is None."""
        imported = self.imported_sizes()
        if imported:
            return imported[0]
        slowness = self._cached_slowness()
        if len(slowness) <= 1:
            return next(iter(slowness), None)

        def cost(size: Optional[InputSize]) -> Tuple[int, float]:
            return slowness[size], _area(size)

        large_enough = [size for size in slowness if self._holds(size, pictures)]
        return min(large_enough, key=cost) if large_enough else max(slowness, key=_area)

    def _holds(self, size: Optional[InputSize], pictures: Sequence[InputSize]) -> bool:
        """Tells whether this size shows the pictures at the scale that the native size gives them."""
        if size is None:
            return True
        if not pictures:
            return False
        native = self._fitter.native_size()
        return holds(size, needed_size(native, pictures)) and holds(native, size)

    def open_backend(
        self, size: Optional[InputSize], make_room: Callable[[], bool], contexts: Optional[int]
    ) -> GpuBackend:
        """Opens the engine of this size. If a fitted one cannot be built, it opens the native one instead."""
        source = self._source_for(size)
        if size is None or source.path.exists():
            return source.open_backend(make_room, contexts)
        try:
            return source.open_backend(make_room, contexts)
        except EdgeError as error:
            if source.path.exists():  # the build has worked, so the size is not to blame
                raise
            failure = f"the engine for {size_text(size)} could not be built: {error}"
        log.info("the build for %s has failed, so the model's own size is tried", size_text(size))
        backend = self._native.open_backend(make_room, contexts)
        # Only now is it known that the size was to blame, and not the model or its options.
        log.warning("%s", failure)
        self.record.set_failures(size, MOST_BUILD_FAILURES)
        return backend

    def open_beside_another(
        self, size: Optional[InputSize], before_build: Callable[[], bool], contexts: Optional[int]
    ) -> GpuBackend:
        """Opens the engine of this size while another one works, and counts the builds that fail."""
        with self.record.counting_failure(size, before_build) as start_build:
            return self._source_for(size).open_backend(start_build, contexts)

    def import_engine(self, export: ExportedEngine, gpu_is_busy: bool) -> Path:
        """Imports an engine of whatever size, which is then used as it is. Returns its path in the cache."""
        text = export.header["key"].get("input_size")
        size = parse_size(text) if text else None
        source = self._source_for(size)
        source.import_engine(export, gpu_is_busy)
        self.record.set_imported(size)
        return source.path
