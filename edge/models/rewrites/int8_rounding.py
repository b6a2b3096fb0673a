"""Rewrites an ONNX graph so that its convolutions round as they do in an INT8 engine."""

from typing import Any, List, Mapping

import numpy as np
from onnx import helper, numpy_helper

from edge.models.onnx_file import GraphConstants, allow_new_constants


def int8_convolutions(graph: Any, scales: Mapping[str, float]) -> List[int]:
    """Returns the indexes of the convolutions that TensorRT may run in INT8.

    Such a node has constant weights, and a scale for both its input and its output.
    """
    constants = GraphConstants(graph)
    indexes = []
    for index, node in enumerate(graph.node):
        if node.op_type != "Conv":
            continue
        has_scales = bool(scales.get(node.input[0])) and node.output[0] in scales
        if has_scales and constants.get(node.input[1]) is not None:
            indexes.append(index)
    return indexes


def _rounded_weights(weights: np.ndarray) -> np.ndarray:
    rows = weights.reshape(len(weights), -1).astype(np.float32)
    steps = np.maximum(abs(rows).max(axis=1, keepdims=True), 1e-30) / 127  # one for each output channel
    return (np.round(rows / steps) * steps).reshape(weights.shape).astype(weights.dtype)


def round_as_int8(model: Any, scales: Mapping[str, float]) -> None:
    """Changes the model in place, so that each convolution's input and weights are rounded to INT8's steps."""
    graph = model.graph
    constants = GraphConstants(graph)
    allow_new_constants(model)
    # From the end, so that an insertion shifts no index to come.
    for index in reversed(int8_convolutions(graph, scales)):
        node = graph.node[index]
        prefix = f"{node.output[0]}/int8"
        weights = constants.get(node.input[1])
        assert weights is not None
        rounding = _rounding_nodes(graph, node.input[0], scales[node.input[0]], weights.dtype, prefix)
        node.input[0] = rounding[-1].output[0]
        node.input[1] = _add_constant(graph, f"{prefix}/weights", _rounded_weights(weights))
        for new_node in reversed(rounding):
            graph.node.insert(index, new_node)


def _rounding_nodes(graph: Any, tensor: str, scale: float, dtype: Any, prefix: str) -> List[Any]:
    """Returns a chain of nodes that round a tensor, and adds their constants to the graph.

    The nodes are plain arithmetic, which every opset has, and which ONNX Runtime does not turn into integers.
    """
    steps = [("Div", scale), ("Add", 0.5), ("Floor", None), ("Max", -128), ("Min", 127), ("Mul", scale)]
    nodes = []
    for step, (operator, operand) in enumerate(steps):
        inputs = [tensor]
        if operand is not None:
            inputs.append(_add_constant(graph, f"{prefix}/by_{step}", np.array(operand, dtype)))
        tensor = f"{prefix}/{step}"
        nodes.append(helper.make_node(operator, inputs, [tensor]))
    return nodes


def _add_constant(graph: Any, name: str, value: np.ndarray) -> str:
    graph.initializer.append(numpy_helper.from_array(value, name))
    return name
