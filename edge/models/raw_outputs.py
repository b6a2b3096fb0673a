"""Reads from a network's output tensors, before any decoding."""

from typing import Callable, Mapping, Optional

import numpy as np

from edge.models.layout import Field, Head, Level

RawOutputs = Mapping[str, np.ndarray]  # by the tensor's name


def read_field(outputs: RawOutputs, field: Field, rows: int, columns: int) -> np.ndarray:
    """Returns a field as an array of (rows, columns). It is float32, as the area of a large box overflows float16."""
    flat = np.ascontiguousarray(outputs[field.tensor]).reshape(-1)
    strides = (field.row_step * flat.itemsize, field.step * flat.itemsize)
    return np.ndarray((rows, columns), flat.dtype, flat, field.offset * flat.itemsize, strides).astype(np.float32)


def read_part(
    outputs: RawOutputs, head: Head, field_of: Callable[[Level], Optional[Field]], columns: int
) -> np.ndarray:
    """Returns one part of a head, such as its boxes, for all filled rows. It has no rows if the head lacks the part."""
    tables = [np.empty((0, columns), np.float32)]
    for level in head.levels:
        field = field_of(level)
        if field:
            tables.append(read_field(outputs, field, _filled_rows(outputs, level), columns))
    return np.concatenate(tables)


def _filled_rows(outputs: RawOutputs, level: Level) -> int:
    if level.row_count is None:
        return level.rows
    count = read_field(outputs, level.row_count, 1, 1)[0, 0]
    return int(count) if 0 <= count <= level.rows else 0


def frame_outputs(outputs: RawOutputs, index: int) -> RawOutputs:
    """Returns one frame's part of a batch."""
    return {name: values[index : index + 1] for name, values in outputs.items()}
