"""Chooses a model's input size, and keeps the model's resized copies in the `fitted` folder of the cache.

Each question about a graph goes to a child process once. The answers are kept in a `FitRecord` beside the copies.
"""

import hashlib
import logging
import signal
from contextlib import suppress
from pathlib import Path
from typing import List, NamedTuple, Optional, Sequence

from edge.core.errors import EdgeError, UserError
from edge.inference.adapting.adapter import FOLDER, ModelAdapter
from edge.inference.fitting.fit_record import FitRecord
from edge.inference.fitting.sizes import needed_size, rounded_up, size_text
from edge.models.families import ModelHints
from edge.models.fetch import ModelFile
from edge.models.shapes import InputSize, fixed_input, picture_inputs, picture_size
from edge.util.child_task import NoAnswer, ask_child
from edge.util.files import ensure_writable, locked, sha256_of

log = logging.getLogger(__name__)

# Part of each file's name. Raise it when the rewrite or its check changes, so that all models are tried again.
_RESIZER_VERSION = 1
_USUAL_STRIDE = 32


class ResizeRequest(NamedTuple):
    """What the child is started with."""

    model: Path
    hints: ModelHints
    size: InputSize
    exact: bool  # otherwise the size is rounded up to the model's stride, and only a model that pads is resized
    stem: Path  # of the file to write


class ResizeOutcome(NamedTuple):
    """The child's answer. With neither a hash nor a refusal, the size came out as the native one."""

    size: InputSize
    stride: Optional[int] = None  # the largest one. None unless the model pads its pictures, and runs on the CPU
    sha256: Optional[str] = None  # of the file that was written
    refusal: Optional[str] = None  # why none was


def resized_path(stem: Path, size: InputSize) -> Path:
    return stem.with_name(f"{stem.name}-{size_text(size)}.onnx")


class ModelFitter:
    """Fits one ONNX model. Where a size may be None, that stands for the model's native size."""

    def __init__(self, adapter: ModelAdapter, hints: ModelHints, cache: Path) -> None:
        model = adapter.original
        self._adapter = adapter
        self._model = model
        self._hints = hints._replace(size=None, check_classes=None)
        given = [part for part in (hints.head, hints.anchors, sorted(adapter.inputs.items())) if part]
        reading = repr([_RESIZER_VERSION, hints.family, sorted(hints.preprocess.items()), *given])
        self._stem = cache / FOLDER / f"{model.sha256[:12]}-{hashlib.sha256(reading.encode()).hexdigest()[:6]}"
        self._record = FitRecord(self._stem.with_suffix(".json"))

    def native_size(self) -> InputSize:
        """Returns the size that the file or its metadata gives. Raises UserError if they leave it open."""
        if self._record.native_size:
            return self._record.native_size
        size = self._settled_size(None)
        self._record.native_size = size
        with suppress(UserError):  # with a cache that cannot be written, each start reads the file
            self._record.save()
        return size

    def size_for(self, pictures: Sequence[InputSize]) -> Optional[InputSize]:
        """Returns the smallest size that holds these pictures, and that the graph allows."""
        if not pictures:
            return None
        needed = needed_size(self.native_size(), pictures)
        if needed == self.native_size():
            return None
        if not self._has_tried(self.rounded_size_for(pictures)):
            try:
                self._resize(needed, exact=False)
            except EdgeError as error:
                log.warning("%s keeps its input size for now: %s", self._model.name, error)
                return None
        size = self.rounded_size_for(pictures)
        return size if size and size_text(size) in self._record.hashes else None

    def rounded_size_for(self, pictures: Sequence[InputSize]) -> Optional[InputSize]:
        """Returns the size that `size_for` would try, from what is known. It reads no file, and starts no process."""
        stride = self._record.stride
        if not (pictures and stride):
            return None
        native = self.native_size()
        size = rounded_up(needed_size(native, pictures), stride, native)
        return None if size == native else size

    def file_for(self, size: Optional[InputSize]) -> ModelFile:
        """Returns a regular file that takes this size, under the original's name and hash. Raises UserError."""
        if size is None or self._model.is_engine:
            return self._adapter.regular_file()
        if not self._is_settled(size):
            if self.takes_as_it_is(size):
                return self._adapter.regular_file(size)
            self._resize(size, exact=True)
        refusal = self._record.refusals.get(size_text(size))
        if refusal:
            multiple = self._record.stride or _USUAL_STRIDE
            raise UserError(
                f"model.input_size does not fit: {self._model.name} cannot be resized to {size_text(size)}, as "
                f"{refusal}\nSet it to auto, try multiples of {multiple}, or export the model for that size"
            )
        return self._model._replace(path=resized_path(self._stem, size))

    def takes_as_it_is(self, size: InputSize) -> bool:
        """Tells whether the original has this size, or leaves it open."""
        with suppress(UserError):
            self._settled_size(size)
            return True
        self.native_size()  # this raises for an input that is unusable at any size
        return False

    def files_in_use(self, sizes: Sequence[Optional[InputSize]]) -> List[Path]:
        """Returns the paths in the cache that these sizes need."""
        adapted = [path for size in {None, *sizes} for path in self._adapter.files_in_use(size)]
        return [self._record.path, *adapted, *(resized_path(self._stem, size) for size in sizes if size)]

    def _settled_size(self, wanted: Optional[InputSize]) -> InputSize:
        """Returns the size of the original's input. Raises UserError if that is open, or is not the wanted one."""
        outline = self._adapter.outline()
        return picture_size(fixed_input(picture_inputs(outline.inputs), outline.metadata, wanted, batch=1))

    def _has_tried(self, rounded_size: Optional[InputSize]) -> bool:
        if self._record.stride is None:
            return self._record.has_no_stride
        return rounded_size is None or self._is_settled(rounded_size)

    def _is_settled(self, size: InputSize) -> bool:
        """Tells whether this size has been refused, or its file is there and whole."""
        if size_text(size) in self._record.refusals:
            return True
        path = resized_path(self._stem, size)
        return path.exists() and sha256_of(path) == self._record.hashes.get(size_text(size))

    def _resize(self, size: InputSize, exact: bool) -> None:
        """Has a child try a size, and keeps its answer. Raises EdgeError for a failure that may pass."""
        # Both of these may take the lock that `changing` takes.
        native = self.native_size()
        regular = self._adapter.regular_file()
        with self._record.changing():
            request = ResizeRequest(regular.path, self._hints, size, exact, self._stem)
            outcome = self._ask_child(request)
            self._note(request, outcome, native)
        if outcome.refusal and not exact:
            log.info("%s keeps its input size, as %s", self._model.name, outcome.refusal)

    def _ask_child(self, request: ResizeRequest) -> ResizeOutcome:
        try:
            return ask_child("edge.inference.fitting.child", request, f"resizing {self._model.name}")
        except NoAnswer as end:
            cause = f"the process that resizes it {end}"
            if end.exit_status in (-signal.SIGKILL, -signal.SIGTERM):
                raise EdgeError(f"{cause}; check free memory") from None
            return ResizeOutcome(request.size, refusal=cause)  # ONNX Runtime crashes on some invalid graphs

    def _note(self, request: ResizeRequest, outcome: ResizeOutcome, native: InputSize) -> None:
        record = self._record
        record.stride = outcome.stride or record.stride
        if request.exact:
            size = request.size
        elif record.stride:
            size = rounded_up(request.size, record.stride, native)
        else:
            record.has_no_stride = True
            return
        if outcome.sha256:
            record.refusals.pop(size_text(size), None)  # by an earlier child that crashed
            record.hashes[size_text(size)] = outcome.sha256
        elif outcome.refusal:
            record.hashes.pop(size_text(size), None)  # of an earlier copy that is no longer whole
            record.refusals[size_text(size)] = outcome.refusal


def prune_fitted(cache: Path, kept: Sequence[Path]) -> List[Path]:
    """Removes all resized and adapted models but `kept`, with what is known of them, and returns those paths."""
    folder = cache / FOLDER
    if not folder.is_dir():
        return []
    ensure_writable(folder, "paths.cache")
    with locked(folder):
        removed = [path for path in sorted(folder.iterdir()) if path not in kept]
        for path in removed:
            path.unlink()
    return removed
