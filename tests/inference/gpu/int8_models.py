"""Models for the tests of INT8."""

import numpy as np
from onnx import helper, numpy_helper

from edge.models.graph_builder import GraphBuilder
from tests import tiny_models


def spots_behind(*gains):
    """Returns the spot model behind convolutions that multiply by these gains.

    The fake gives every layer a scale of 1, which suits values from about 30 to 127.
    """
    graph = GraphBuilder()
    model = tiny_models.spot_model()
    tensor = "images"
    for number, gain in enumerate(gains):
        weights = gain * np.eye(3).reshape(3, 3, 1, 1)
        tensor = graph.op("Conv", tensor, weights, kernel_shape=[1, 1], name=f"conv{number}")
        if number != 1:  # that one feeds the next convolution directly
            tensor = graph.op("Relu", tensor, name=f"relu{number}")
    front = graph.model({}, {}).graph
    for constant in front.initializer:
        constant.name += "_"
    for number, node in enumerate(front.node):
        node.input[1:] = [f"{name}_" for name in node.input[1:]]
        model.graph.node.insert(number, node)
    model.graph.initializer.extend(front.initializer)
    model.graph.node[len(front.node)].input[0] = tensor
    return model


def quantised_spots(*gains):
    """Returns that model with INT8 scales for the input and the weights of each convolution."""
    model = spots_behind(*gains)
    graph = model.graph
    largest_input = 255.0
    for node, gain in zip([node for node in graph.node if node.op_type == "Conv"], gains):
        _round_input(graph, node, 0, largest_input)
        _round_input(graph, node, 1, gain)
        largest_input *= gain
    return model


def _round_input(graph, node, index, largest):
    """Puts a QuantizeLinear and a DequantizeLinear before one input of a node."""
    name = node.input[index]
    scale = numpy_helper.from_array(np.array(largest / 127, np.float32), f"{name}_scale")
    zero = numpy_helper.from_array(np.array(0, np.int8), f"{name}_zero")
    graph.initializer.extend([scale, zero])
    node.input[index] = f"{name}_rounded"
    quantise = helper.make_node("QuantizeLinear", [name, scale.name, zero.name], [f"{name}_bytes"])
    dequantise = helper.make_node("DequantizeLinear", [f"{name}_bytes", scale.name, zero.name], [f"{name}_rounded"])
    position = list(graph.node).index(node)
    graph.node.insert(position, dequantise)
    graph.node.insert(position, quantise)
