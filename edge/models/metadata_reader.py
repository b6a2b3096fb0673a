"""Reads an ONNX file's metadata, in this process or in a short-lived child.

The daemon uses the child, because the onnx library keeps its memory for good once it is imported.
"""

from functools import lru_cache
from pathlib import Path
from typing import Any, Dict, List, NamedTuple

from edge.core.errors import EdgeError
from edge.models.layout import Tensor
from edge.models.metadata import ModelMetadata
from edge.util.child_task import NoAnswer, answer_parent, ask_child
from edge.util.files import FileStamp, file_stamp

_FILES_REMEMBERED = 8  # a detector, its copies and some classifiers


class ModelOutline(NamedTuple):
    """What an ONNX file tells without being run."""

    metadata: ModelMetadata
    inputs: List[Tensor]
    outputs: List[Tensor]  # as they are declared, which may be wrong


def read_metadata(path: Path) -> ModelMetadata:
    return read_outline(path).metadata


def read_metadata_in_child(path: Path) -> ModelMetadata:
    return read_outline_in_child(path).metadata


def read_outline(path: Path) -> ModelOutline:
    return _read_outline(path, file_stamp(path))


def read_outline_in_child(path: Path) -> ModelOutline:
    """Starts a child, unless this file was read lately, and has not changed since."""
    return _read_outline_in_child(path, file_stamp(path))


@lru_cache(maxsize=_FILES_REMEMBERED)
def _read_outline(path: Path, stamp: FileStamp) -> ModelOutline:
    from edge.models import onnx_file

    model = onnx_file.load(path, weights=False)
    outputs = [onnx_file.tensor_of(output) for output in model.graph.output]
    return ModelOutline(onnx_file.metadata_of(model), onnx_file.inputs_of(model), outputs)


@lru_cache(maxsize=_FILES_REMEMBERED)
def _read_outline_in_child(path: Path, stamp: FileStamp) -> ModelOutline:
    try:
        return ModelOutline(**ask_child("edge.models.metadata_reader", path))
    except NoAnswer as end:
        raise EdgeError(f"the process that reads {path} {end}; check free memory, and run `edge doctor`") from None


def _outline_as_dict(path: Path) -> Dict[str, Any]:
    """The parent could not unpickle a ModelOutline, which in the child is a class of __main__."""
    return read_outline(path)._asdict()


if __name__ == "__main__":
    answer_parent(_outline_as_dict, "reading the model")
