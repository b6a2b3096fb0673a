"""Checks that a head reads only within its tensors. The kernels check nothing, so every head must pass here first."""

from typing import Iterator, NamedTuple, Sequence

from edge.core import limits
from edge.core.errors import UserError
from edge.models.layout import Field, Head, Level, Tensor

_FLOATS = ("float32", "float16", "float64")
_INTEGERS = ("int32", "int64", "int16", "int8", "uint8", "uint16", "uint32", "uint64")
_LARGEST_INT = 2**31 - 1  # the kernels count a tensor's numbers in an int


class _Read(NamedTuple):
    """What the decoders read of one field."""

    part: str
    field: Field
    rows: int
    columns: int
    dtypes: Sequence[str] = _FLOATS + _INTEGERS


def check_bounds(head: Head, outputs: Sequence[Tensor]) -> None:
    """Raises UserError if decoding would read beyond one frame's outputs, misread a type, or pass the limits."""
    _check_limits(head)
    tensors = {tensor.name: tensor for tensor in outputs}
    for level in head.levels:
        _check_level(head, level)
        for read in _reads(head, level):
            if read.field.tensor not in tensors:
                raise _does_not_fit(f"the model has no output {read.field.tensor} for its {read.part}")
            _check_read(read, tensors[read.field.tensor])


def _does_not_fit(cause: str) -> UserError:
    return UserError(f"the head does not fit this model: {cause}; check the model's file, and its family or head")


def _check_limits(head: Head) -> None:
    counts = (
        ("levels", len(head.levels), limits.HEAD_STRIDES * limits.HEAD_ANCHORS),
        ("rows", head.rows, limits.HEAD_ROWS),
        ("classes", head.classes, limits.HEAD_COLUMNS),
        ("bins", head.bins, limits.HEAD_BINS),
    )
    for what, count, most in counts:
        if not 1 <= count <= most:
            raise _does_not_fit(f"it would have {count:,} {what}, and edge reads 1 to {most:,}")
    if len(head.roles) > limits.HEAD_EXTRA_COLUMNS:
        raise _does_not_fit(
            f"its extras have {len(head.roles):,} columns, and the limit is {limits.HEAD_EXTRA_COLUMNS}"
        )
    if not head.located and (len(head.levels) > 1 or head.rows != head.classes or head.extras):
        raise _does_not_fit("a classifier has one row for each class, and nothing else")


def _check_level(head: Head, level: Level) -> None:
    if min(level.rows, level.grid_width, level.stride) < 1 or level.rows % level.grid_width:
        raise _does_not_fit(f"{level.rows} rows are no grid that is {level.grid_width} cells wide")
    if len(level.extras) != len(head.extras):
        raise _does_not_fit("not every level has all extras")
    if head.boxes.uses_anchors and level.anchor is None:
        raise _does_not_fit("its boxes need anchors")


def _reads(head: Head, level: Level) -> Iterator[_Read]:
    yield _Read("scores", level.scores, level.rows, head.score_columns(level), _FLOATS)
    yield _Read("boxes", level.boxes, level.rows, 4 * head.bins if head.located else 1)
    if level.objectness:
        yield _Read("objectness", level.objectness, level.rows, 1, _FLOATS)
    if level.class_ids:
        yield _Read("class_ids", level.class_ids, level.rows, 1)
    if level.row_count:
        yield _Read("row_count", level.row_count, 1, 1)
    for field, extra in zip(level.extras, head.extras):
        yield _Read(extra.name, field, level.rows, len(extra.roles))


def _check_read(read: _Read, tensor: Tensor) -> None:
    field = read.field
    if tensor.dtype not in read.dtypes:
        raise _does_not_fit(f"its {read.part} cannot be {tensor.dtype}, as in the output {tensor.name}")
    if min(tensor.shape, default=1) < 1 or tensor.size > _LARGEST_INT:
        raise _does_not_fit(f"the output {tensor} needs a fixed size of at most {_LARGEST_INT:,} numbers")
    steps_are_sound = all(0 <= number <= tensor.size for number in (field.offset, field.row_step, field.step))
    last = field.offset + (read.rows - 1) * field.row_step + (read.columns - 1) * field.step
    if not steps_are_sound or last >= tensor.size or read.rows * read.columns > tensor.size:
        raise _does_not_fit(f"its {read.part}, {read.rows} rows of {read.columns}, reach beyond the output {tensor}")
