"""Chooses a model's input size, and keeps the model's resized copies in the `fitted` folder of the cache.

Each question about a graph goes to a child process once. The answers are kept in a JSON file beside the copies.
"""

import hashlib
import json
import logging
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from edge.core.errors import EdgeError, UserError
from edge.inference.adapting.adapter import FOLDER, ModelAdapter
from edge.inference.fitting.sizes import needed_size, rounded_up, size_text
from edge.models.families import ModelHints
from edge.models.fetch import ModelFile
from edge.models.metadata_reader import read_outline_in_child
from edge.models.shapes import InputSize, fixed_input, picture_inputs, picture_size
from edge.util.child_process import ChildGone, ChildProcess
from edge.util.files import atomic_write, ensure_writable, locked, sha256_of

log = logging.getLogger(__name__)

# Part of each file's name. Raise it when the rewrite or its check changes, so that all models are tried again.
_RESIZER_VERSION = 1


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
        self._known_path = self._stem.with_suffix(".json")
        # Its keys are "native" and "stride", and sizes as text. Each is absent until it is known.
        self._known: Dict[str, Any] = {}
        self._recall()

    def native_size(self) -> InputSize:
        """Returns the size that the file or its metadata gives. Raises UserError if they leave it open."""
        if "native" not in self._known:
            outline = read_outline_in_child(self._model.path)
            self._known["native"] = picture_size(fixed_input(picture_inputs(outline.inputs), outline.metadata, None, 1))
        width, height = self._known["native"]
        return width, height

    def size_for(self, pictures: Sequence[InputSize]) -> Optional[InputSize]:
        """Returns the smallest size that holds these pictures, and that the graph allows."""
        if not pictures:
            return None
        needed = needed_size(self.native_size(), pictures)
        if needed == self.native_size():
            return None
        size = self.rounded_size_for(pictures)
        if not self._has_tried(size):
            try:
                self._resize(needed, exact=False)
            except EdgeError as error:
                log.warning("%s keeps its input size for now: %s", self._model.name, error)
                return None
        size = self.rounded_size_for(pictures)
        return size if size and "sha256" in self._known.get(size_text(size), {}) else None

    def rounded_size_for(self, pictures: Sequence[InputSize]) -> Optional[InputSize]:
        """Returns the size that `size_for` would try, from what is known. It reads no file, and starts no process."""
        if not (pictures and self._known.get("stride")):
            return None
        native = self.native_size()
        size = rounded_up(needed_size(native, pictures), self._known["stride"], native)
        return None if size == native else size

    def file_for(self, size: Optional[InputSize]) -> ModelFile:
        """Returns a regular file that takes this size, under the original's name and hash. Raises UserError."""
        if size is None or self._model.is_engine:
            return self._adapter.regular_file()
        path = resized_path(self._stem, size)
        if not self._is_settled(size):
            if self.takes_as_it_is(size):
                return self._adapter.regular_file(size)
            self._resize(size, exact=True)
        refusal = self._known[size_text(size)].get("refusal")
        if refusal:
            multiple = self._known.get("stride") or 32
            raise UserError(
                f"model.input_size does not fit: {self._model.name} cannot be resized to {size_text(size)}, as "
                f"{refusal}\nSet it to auto, try multiples of {multiple}, or export the model for that size"
            )
        return self._model._replace(path=path)

    def takes_as_it_is(self, size: InputSize) -> bool:
        """Tells whether the original has this size, or leaves it open."""
        outline = read_outline_in_child(self._model.path)
        with suppress(UserError):
            fixed_input(picture_inputs(outline.inputs), outline.metadata, size, batch=1)
            return True
        self.native_size()  # this raises for an input that is unusable at any size
        return False

    def files_in_use(self, sizes: Sequence[Optional[InputSize]]) -> List[Path]:
        """Returns the paths in the cache that these sizes need."""
        adapted = [path for size in {None, *sizes} for path in self._adapter.files_in_use(size)]
        return [self._known_path, *adapted, *(resized_path(self._stem, size) for size in sizes if size)]

    def _has_tried(self, rounded_size: Optional[InputSize]) -> bool:
        return "stride" in self._known and (rounded_size is None or self._is_settled(rounded_size))

    def _is_settled(self, size: InputSize) -> bool:
        """Tells whether this size has been refused, or its file is there and whole."""
        outcome = self._known.get(size_text(size), {})
        path = resized_path(self._stem, size)
        return "refusal" in outcome or (path.exists() and sha256_of(path) == outcome.get("sha256"))

    def _resize(self, size: InputSize, exact: bool) -> None:
        """Has a child try a size, and keeps its answer. Raises EdgeError for a failure that may pass."""
        folder = self._stem.parent
        ensure_writable(folder, "paths.cache")
        regular = self._adapter.regular_file()  # this takes the same lock
        with locked(folder):
            outcome = self._ask_child(ResizeRequest(regular.path, self._hints, size, exact, self._stem))
            self._recall()  # another process may have added to it
            if outcome.stride or not (exact or self._known.get("stride")):
                self._known["stride"] = outcome.stride
            if outcome.sha256:
                self._known[size_text(outcome.size)] = {"sha256": outcome.sha256}
            elif outcome.refusal and (exact or self._known["stride"]):
                tried = outcome.size if exact else rounded_up(size, self._known["stride"], self.native_size())
                self._known[size_text(tried)] = {"refusal": outcome.refusal}
            with suppress(OSError), atomic_write(self._known_path) as file:
                file.write(json.dumps(self._known).encode())
        if outcome.refusal and not exact:
            log.info("%s keeps its input size, as %s", self._model.name, outcome.refusal)

    def _ask_child(self, request: ResizeRequest) -> ResizeOutcome:
        child = ChildProcess("edge.inference.fitting.child", request)
        try:
            answer = child.wait_for_message(f"resizing {self._model.name}")
        except ChildGone:
            status = child.end()
            cause = f"the process that resizes it {child.describe_end()}"
            if status in (-signal.SIGKILL, -signal.SIGTERM):
                raise EdgeError(f"{cause}; check free memory") from None
            return ResizeOutcome(request.size, refusal=cause)  # ONNX Runtime crashes on some invalid graphs
        finally:
            child.end()
        if isinstance(answer, EdgeError):
            raise answer
        return answer

    def _recall(self) -> None:
        with suppress(OSError, ValueError, TypeError):  # what is lost is found out again
            self._known.update(json.loads(self._known_path.read_bytes()))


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
