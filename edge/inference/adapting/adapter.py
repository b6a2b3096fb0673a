"""Gives the regular form of a model: the file itself, or else a copy that a child process has adapted and checked.

The copy lies beside the resized ones in the cache, with a JSON file that holds its hash.
"""

import hashlib
import json
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import List, NamedTuple, Optional

from edge.config.input_values import GivenInputs
from edge.core.errors import EdgeError, UserError
from edge.models.fetch import ModelFile
from edge.models.masks import find_masks
from edge.models.metadata import NMS_OPERATOR
from edge.models.metadata_reader import ModelOutline, read_outline, read_outline_in_child
from edge.models.shapes import InputSize, picture_inputs, picture_size
from edge.util.child_task import NoAnswer, ask_child
from edge.util.files import atomic_write, ensure_writable, locked, sha256_of

FOLDER = "fitted"
# Part of each file's name. Raise it when a step or its check changes, so that all models are adapted again.
_ADAPTER_VERSION = 2


class AdaptRequest(NamedTuple):
    """What the child is started with."""

    model: Path
    size: Optional[InputSize]  # of the input, if the file leaves that open
    inputs: GivenInputs
    section: str  # where the model's options are
    copy: Path  # the file to write


class AdaptOutcome(NamedTuple):
    sha256: Optional[str]  # of the copy. None if the model has turned out to need none


class ModelAdapter:
    """Adapts one model. With `save_memory`, even a first look at the file is left to a child process."""

    def __init__(
        self, model: ModelFile, inputs: GivenInputs, cache: Path, section: str = "model", save_memory: bool = False
    ) -> None:
        self.original = model
        self.inputs = inputs
        self._folder = cache / FOLDER
        self._section = section
        self._save_memory = save_memory

    def outline(self) -> ModelOutline:
        """Returns what the original tells without being run."""
        return read_outline_in_child(self.original.path) if self._save_memory else read_outline(self.original.path)

    def regular_file(self, size: Optional[InputSize] = None) -> ModelFile:
        """Returns the regular form, under the original's name and hash. Raises UserError if the model can have none.

        `size` applies where the file leaves the size of its input open.
        """
        if not self._may_be_irregular():
            return self.original
        name = self._name_of_copy(size)
        copy = self._folder / name
        outcome = _recall(copy)
        if outcome is None:
            copy = self._writable_folder() / name
            with locked(copy.parent):
                outcome = _recall(copy) or self._adapt(size, copy)  # the lock's last holder may have made it
        return self.original._replace(path=copy) if outcome.sha256 else self.original

    def files_in_use(self, size: Optional[InputSize]) -> List[Path]:
        """Returns the paths in the cache that `regular_file` needs."""
        if not self._may_be_irregular():
            return []
        copy = self._folder / self._name_of_copy(size)
        return [copy, copy.with_suffix(".json")]

    def _may_be_irregular(self) -> bool:
        if self.original.is_engine:
            if self.inputs:
                raise UserError("model.inputs cannot change a ready-made engine; remove it, or name the ONNX file")
            return False
        if self.inputs:
            return True
        if self.original.entry:
            return False
        metadata, inputs, outputs = self.outline()
        has_masks = metadata.task == "segment" or bool(find_masks(outputs, metadata).names)
        return len(inputs) > 1 or NMS_OPERATOR in metadata.operators or has_masks

    def _name_of_copy(self, size: Optional[InputSize]) -> str:
        pictures = picture_inputs(self.outline().inputs)
        size_is_open = any(len(tensor.shape) == 4 and -1 in picture_size(tensor) for tensor in pictures)
        choices = repr([_ADAPTER_VERSION, size if size_is_open else None, sorted(self.inputs.items())])
        return f"{self.original.sha256[:12]}-adapted-{hashlib.sha256(choices.encode()).hexdigest()[:6]}.onnx"

    def _writable_folder(self) -> Path:
        try:
            ensure_writable(self._folder, "paths.cache")
        except UserError:
            return Path(_temporary_folder().name)
        return self._folder

    def _adapt(self, size: Optional[InputSize], copy: Path) -> AdaptOutcome:
        request = AdaptRequest(self.original.path, size, self.inputs, self._section, copy)
        try:
            outcome = ask_child("edge.inference.adapting.child", request, f"adapting {self.original.name}")
        except NoAnswer as end:
            raise EdgeError(
                f"the process that adapts {self.original.name} {end}; check free memory, or export the model with "
                "the picture as its only input and no post-processing"
            ) from None
        with suppress(OSError), atomic_write(copy.with_suffix(".json")) as file:
            file.write(json.dumps(outcome._asdict()).encode())
        return outcome


def _recall(copy: Path) -> Optional[AdaptOutcome]:
    """Returns an earlier outcome, or None if there is none or its copy is no longer whole."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        sha256 = json.loads(copy.with_suffix(".json").read_bytes())["sha256"]
        if sha256 is None or sha256 == sha256_of(copy):
            return AdaptOutcome(sha256)
    return None


@lru_cache(maxsize=1)
def _temporary_folder() -> "tempfile.TemporaryDirectory[str]":
    """Returns a folder for use in place of the cache. It is removed when the process ends."""
    return tempfile.TemporaryDirectory(prefix="edge-")
