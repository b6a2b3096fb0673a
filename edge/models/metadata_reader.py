"""Reads an ONNX file's metadata, in this process or in a short-lived child.

The daemon uses the child, because the onnx library keeps its memory for good once it is imported.
"""

from functools import lru_cache
from pathlib import Path
from typing import List, NamedTuple, Tuple, Union

from edge.core.errors import EdgeError, import_failure
from edge.models.layout import Tensor
from edge.models.metadata import ModelMetadata
from edge.util.child_process import ChildGone, ChildProcess, join_parent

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
    return _read_outline(path, _stamp_of(path))


def read_outline_in_child(path: Path) -> ModelOutline:
    """Starts a child, unless this file was read lately, and has not changed since."""
    return _ask_child(path, _stamp_of(path))


def _stamp_of(path: Path) -> Tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_ctime_ns, status.st_size


@lru_cache(maxsize=_FILES_REMEMBERED)
def _read_outline(path: Path, file_stamp: Tuple[int, ...]) -> ModelOutline:
    from edge.models import onnx_file

    model = onnx_file.load(path, weights=False)
    outputs = [onnx_file.tensor_of(output) for output in model.graph.output]
    return ModelOutline(onnx_file.metadata_of(model), onnx_file.inputs_of(model), outputs)


@lru_cache(maxsize=_FILES_REMEMBERED)
def _ask_child(path: Path, file_stamp: Tuple[int, ...]) -> ModelOutline:
    child = ChildProcess("edge.models.metadata_reader", path)
    try:
        answer = child.wait_for_message()
    except ChildGone:
        cause = child.describe_end()
        raise EdgeError(f"the process that reads {path} {cause}; check free memory, and run `edge doctor`") from None
    finally:
        child.end()
    if isinstance(answer, Exception):
        raise answer
    return ModelOutline(*answer)


def main() -> None:
    """Runs in the child, and sends the parent the outline or the error."""
    connection, path = join_parent()
    answer: Union[Tuple[object, ...], Exception]
    try:
        answer = tuple(read_outline(path))  # the parent could not unpickle a class of __main__
    except (EdgeError, OSError) as error:
        answer = error
    except ImportError as error:
        answer = import_failure(error)
    connection.send(answer)


if __name__ == "__main__":
    main()
