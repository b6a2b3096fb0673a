"""Rewrites an ONNX graph for an input of another width and height.

Convolutions take any size, but exporters write the size that they traced into shapes, grids, anchors and strides. This
changes those constants. It keeps every other tensor's name, which a calibration table relies on.
"""

from typing import Any, Dict, List, NamedTuple, Optional, Sequence

import numpy as np
from onnx import numpy_helper

from edge.models.layout import Tensor
from edge.models.onnx_file import allow_new_constants, attributes_of
from edge.models.rewrites.axes import Axis, Factor, changes, fixed_axis, new_length, old_length, resized_values
from edge.models.rewrites.following import TensorAxes, is_global_pool
from edge.models.rewrites.pruning import remove_unused, remove_where
from edge.models.rewrites.tracing import GraphTrace
from edge.models.shapes import InputSize, is_channels_last

_SHAPE_INPUT = {"Reshape": 1, "Expand": 1, "Resize": 3}  # which input of these operators is the result's shape
_CELL_BY_CELL = ("Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Sum", "Where", "Greater", "Less", "Concat")


class _NewConstant(NamedTuple):
    node: Any
    place: int  # among the node's inputs
    values: np.ndarray


def resize_input(model: Any, trace: GraphTrace, traced_input: Tensor, size: InputSize) -> None:
    """Changes the model in place to take pictures of this size. Check the result. Raises CannotResize."""
    graph = model.graph
    width, height = size
    height_dimension = 1 if is_channels_last(traced_input) else 2
    new_sides = {height_dimension: height, height_dimension + 1: width}
    input_axes = [fixed_axis(length) for length in traced_input.shape]
    for dimension, length in new_sides.items():
        input_axes[dimension] = (Factor(traced_input.shape[dimension], length),)
    axes = TensorAxes(graph, trace, input_axes)

    new_constants = []
    for node in graph.node:
        if any(axes.changes(name) for name in node.input):
            _change_attributes(node, trace, axes)
            for place, values in _constants_for(node, trace, axes).items():
                new_constants.append(_NewConstant(node, place, values))
    _replace_constants(graph, [_before_dequantising(graph, trace, new) for new in new_constants])
    allow_new_constants(model)

    _declare_shapes(graph, trace.input_name, new_sides, axes)
    remove_where(model.metadata_props, lambda entry: entry.key == "imgsz")
    model.metadata_props.add(key="imgsz", value=str([height, width]))


def _constants_for(node: Any, trace: GraphTrace, axes: TensorAxes) -> Dict[int, np.ndarray]:
    """Returns the new values of a node's constants, by their place among its inputs."""
    changed = {}
    for place, name in enumerate(node.input):
        values = trace.constant(name) if _may_depend_on_size(node, place) else None
        if values is None or not values.size:
            continue
        new_values = _new_values(node, values, axes)
        if not np.array_equal(new_values, values):
            changed[place] = new_values
    return changed


def _change_attributes(node: Any, trace: GraphTrace, axes: TensorAxes) -> None:
    for attribute in node.attribute:
        if attribute.name == "split" and node.op_type == "Split":  # up to opset 12, the lengths are no input
            attribute.ints[:] = _split_lengths(node, axes)
        elif attribute.name == "kernel_shape" and is_global_pool(node, trace):
            attribute.ints[:] = [new_length(axis) for axis in axes[node.input[0]][2:]]


def _may_depend_on_size(node: Any, place: int) -> bool:
    if node.op_type in ("Split", "ScatterND"):
        return place == 1
    return node.op_type in _CELL_BY_CELL or place == _SHAPE_INPUT.get(node.op_type)


def _new_values(node: Any, values: np.ndarray, axes: TensorAxes) -> np.ndarray:
    result = axes[node.output[0]]
    if node.op_type == "Split":
        return np.array(_split_lengths(node, axes), values.dtype)
    if node.op_type == "ScatterND":
        return _scatter_indexes(values, axes[node.input[2]])
    if node.op_type in _SHAPE_INPUT:
        return _new_shape(values, result)
    concatenated = attributes_of(node)["axis"] % len(result) if node.op_type == "Concat" else None
    return _new_table(values, result, concatenated)


def _split_lengths(node: Any, axes: TensorAxes) -> List[int]:
    along = attributes_of(node).get("axis", 0)
    return [new_length(axes[name][along]) for name in node.output]


def _new_shape(shape: np.ndarray, result: Sequence[Axis]) -> np.ndarray:
    """Changes the lengths that a shape spells out. Those that it leaves to the runtime, as with -1, stay."""
    new_shape = shape.copy()
    for place in range(-len(shape), 0):
        if shape[place] == old_length(result[place]):
            new_shape[place] = new_length(result[place])
    return new_shape


def _new_table(values: np.ndarray, result: Sequence[Axis], but_not: Optional[int] = None) -> np.ndarray:
    """Resizes a constant along each axis in which it has a value for every cell of the result."""
    missing = len(result) - values.ndim  # broadcasting adds axes in front
    for dimension, axis in enumerate(result[missing:]):
        if changes(axis) and values.shape[dimension] == old_length(axis) and dimension + missing != but_not:
            values = resized_values(values, dimension, axis)
    return values


def _scatter_indexes(indexes: np.ndarray, updates: Sequence[Axis]) -> np.ndarray:
    """Renumbers the indexes of an assignment such as `y[..., :2] = xy`, which lists every cell."""
    axes = updates[: indexes.ndim - 1]
    new_indexes = indexes
    for dimension, axis in enumerate(axes):
        if changes(axis) and dimension < indexes.shape[-1]:
            cells = np.arange(new_length(axis))
            new_indexes = new_indexes.take(np.zeros_like(cells), dimension)
            np.moveaxis(new_indexes[..., dimension], dimension, -1)[...] = cells
    return new_indexes


def _before_dequantising(graph: Any, trace: GraphTrace, new: _NewConstant) -> _NewConstant:
    """Moves the change of a quantised constant to its integers, so that the graph stays quantised throughout."""
    name = new.node.input[new.place]
    source = next((node for node in graph.node if node.op_type == "DequantizeLinear" and name in node.output), None)
    if source is None:
        return new
    integers, scale, *zero_point = (trace.constant(operand) for operand in source.input)
    if integers is None or scale is None or scale.size != 1:
        return new
    steps = np.round(new.values / scale) + (zero_point[0] if zero_point else 0)
    limits = np.iinfo(integers.dtype)
    return _NewConstant(source, 0, steps.clip(limits.min, limits.max).astype(integers.dtype))


def _replace_constants(graph: Any, new_constants: Sequence[_NewConstant]) -> None:
    """Gives each node its new constant. That keeps its name, unless another node still needs the old values."""
    old_names = [new.node.input[new.place] for new in new_constants]
    for new in new_constants:
        new.node.input[new.place] = ""
    taken = {name for node in graph.node for name in node.input}
    added: Dict[str, np.ndarray] = {}
    for name, new in zip(old_names, new_constants):
        while name in taken or not np.array_equal(added.get(name, new.values), new.values):
            name += "/resized"
        added[name] = new.values
        new.node.input[new.place] = name
    remove_where(graph.node, lambda node: node.output[0] in added)
    remove_where(graph.initializer, lambda tensor: tensor.name in added)
    remove_where(graph.input, lambda value_info: value_info.name in added)
    graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in added.items())
    remove_unused(graph)


def _declare_shapes(graph: Any, input_name: str, new_sides: Dict[int, int], axes: TensorAxes) -> None:
    """Sets the shapes of the input and the outputs, and removes those that were derived from the old ones."""
    (declared,) = (value_info for value_info in graph.input if value_info.name == input_name)
    for dimension, length in new_sides.items():
        declared.type.tensor_type.shape.dim[dimension].dim_value = length
    del graph.value_info[:]
    for output in graph.output:
        if axes.changes(output.name):
            for side, axis in zip(output.type.tensor_type.shape.dim, axes[output.name]):
                if side.dim_value and changes(axis):
                    side.dim_value = new_length(axis)
