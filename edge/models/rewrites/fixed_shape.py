"""Fits an ONNX graph to one input shape, so that TensorRT builds a plain engine from it."""

from typing import Any, Optional, Sequence

import numpy as np
from onnx import numpy_helper

from edge.models.layout import Tensor
from edge.models.onnx_file import GraphConstants, allow_new_constants, inputs_of
from edge.models.rewrites.appending import GraphEnd

_SHAPE_INPUT = {"Reshape": 1, "Resize": 3}  # the operators that take a shape, and which of their inputs it is


def fit_input_shape(model: Any, wanted: Tensor) -> None:
    """Changes the model in place to take an input of this shape. After a change of batch, check the result."""
    (own,) = inputs_of(model)
    if own.shape != wanted.shape:
        declare_input_shape(model.graph, own.name, wanted.shape)
        own_batch = own.shape[0]
        if own_batch > 0 and own_batch != wanted.shape[0]:
            _rebatch(model.graph, own.name, own_batch, wanted.shape[0])
            allow_new_constants(model)


def add_batch_axes(model: Any, outputs: Sequence[Tensor], batch: int) -> None:
    """Changes the model in place, so that its outputs start with the batch. `outputs` are one frame's, with that axis.

    This takes the frames to follow each other in an output, so check the result.
    """
    end = GraphEnd(model)
    tensors = {output.name: end.reshape(output.name, *output.with_batch(batch).shape) for output in outputs}
    end.set_outputs(tensors, {output.name: output.dtype for output in outputs})


def declare_input_shape(graph: Any, name: str, shape: Sequence[int]) -> None:
    """Sets the input's shape, but for sides of -1, and removes the shapes that were derived from the old one."""
    (declared,) = (value_info for value_info in graph.input if value_info.name == name)
    for side, length in zip(declared.type.tensor_type.shape.dim, shape):
        if length > 0:
            side.dim_value = length
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")


def _rebatch(graph: Any, input_name: str, old_batch: int, new_batch: int) -> None:
    """Changes the batch size in the constants that exporters write it into. Only the usual ones are covered."""
    constants = GraphConstants(graph)
    batched = {input_name}  # the tensors whose values depend on the input
    for node in graph.node:
        if node.op_type == "Shape" or batched.isdisjoint(node.input):
            continue
        batched.update(node.output)
        joins_within_frames = node.op_type == "Concat" and node.attribute[0].i != 0
        for index, name in enumerate(node.input):
            if joins_within_frames:
                value = _rebatch_values(constants.get(name), old_batch, new_batch)
            elif index == _SHAPE_INPUT.get(node.op_type):
                value = _rebatch_shape(constants.get(name), old_batch, new_batch)
            else:
                continue
            if value is not None:
                node.input[index] = f"{node.output[0]}/batched_{index}"  # other nodes may share the old constant
                graph.initializer.append(numpy_helper.from_array(value, node.input[index]))


def _rebatch_values(values: Optional[np.ndarray], old_batch: int, new_batch: int) -> Optional[np.ndarray]:
    """Repeats a constant for each frame of the new batch. Returns None unless it has a part for each of the old."""
    if values is None or not values.size or values.ndim < 2 or len(values) != old_batch:
        return None
    return np.repeat(values[:1], new_batch, axis=0)


def _rebatch_shape(shape: Optional[np.ndarray], old_batch: int, new_batch: int) -> Optional[np.ndarray]:
    """Puts the new batch at the start of a shape. Returns None unless the shape starts with the old one."""
    if shape is None or not shape.size or len(shape) < 2 or shape[0] != old_batch:
        return None
    return np.array([new_batch, *shape[1:]], shape.dtype)
