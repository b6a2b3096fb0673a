"""Divides a detector's graph into its learned layers, the decoding behind them, and the selection of boxes.

The selection starts at the first node that compares or sorts scores. From there on, the size or the order of a tensor
depends on the picture.
"""

from typing import Any, Iterable, List, Set

import numpy as np
from onnx import numpy_helper

from edge.models.metadata import NMS_OPERATOR
from edge.models.onnx_file import GraphConstants, allow_new_constants, nodes_of, with_inner_nodes
from edge.models.rewrites.tracing import ancestors, descendants

_CONVOLUTIONS = {"Conv", "ConvInteger", "ConvTranspose", "QLinearConv"}
_PRODUCTS = {"Gemm", "MatMul", "MatMulInteger", "QLinearMatMul"}
_COMPARISONS = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
_SELECTING = {*_COMPARISONS, NMS_OPERATOR, "ArgMax", "Compress", "NonZero", "ReduceMax", "TopK"}
_ARITHMETIC = {"Add", "Div", "Mul", "Sub"}
_BOX_MATRIX_SIZE = 16  # a product with four by four numbers converts boxes, and is not learned
_SCORE_THRESHOLD_INPUT = 4  # of NonMaxSuppression


class PostProcessing:
    """What follows the learned layers of a graph whose only input is `input_name`."""

    def __init__(self, graph: Any, input_name: str) -> None:
        self._graph = graph
        self._constants = GraphConstants(graph)
        self._from_pixels = descendants(graph, [input_name], through_shapes=False)
        on_pixels = [node for node in graph.node if node.output[0] in self._from_pixels]
        learned = [node.output[0] for node in on_pixels if self._is_learned(node)]
        body = ancestors(graph, learned)
        self._last_layers = set(learned) - body
        self.nodes = [node for node in on_pixels if body.isdisjoint(node.output)]
        self.has_nms = any(_holds(node, {NMS_OPERATOR}) for node in self.nodes)
        self.has_nms_between_layers = any(_holds(node, {NMS_OPERATOR}) for node in on_pixels if node.output[0] in body)

        selecting = [node for node in self.nodes if _holds(node, _SELECTING)]
        selected = descendants(graph, [name for node in selecting for name in node.output])
        # The tensors at which the graph could be cut, in the order in which they are computed.
        self.decoding = [name for node in self.nodes for name in node.output if name and name not in selected]
        self.layers_before_selection = self.layers_behind(node.output[0] for node in selecting)

        # Only what enters a first layer counts. A dynamically quantised graph also computes scales from its pixels.
        behind_layers = descendants(graph, learned)
        first_layers = [node for node in on_pixels if self._is_learned(node) and behind_layers.isdisjoint(node.input)]
        pixel_path = ancestors(graph, [node.output[0] for node in first_layers])
        self.scales_its_pixels = any(node.op_type in _ARITHMETIC for node in on_pixels if node.output[0] in pixel_path)

    def find(self, operator: str) -> List[Any]:
        return [node for node in self.nodes if node.op_type == operator]

    def layers_behind(self, names: Iterable[str]) -> Set[str]:
        """Returns the outputs of the last learned layers from which these tensors are computed."""
        wanted = set(names)
        return self._last_layers & (wanted | ancestors(self._graph, wanted))

    def _is_learned(self, node: Any) -> bool:
        if node.op_type not in _PRODUCTS:
            return node.op_type in _CONVOLUTIONS
        weights = [self._constants.get(name) for name in node.input if name not in self._from_pixels]
        return any(values is None or (values.ndim > 1 and values.size > _BOX_MATRIX_SIZE) for values in weights)


def _holds(node: Any, operators: Set[str]) -> bool:
    """Tells whether a node is one of these operators, or is a loop or a branch with one inside."""
    return any(each.op_type in operators for each in with_inner_nodes(node))


def remove_thresholds(model: Any, input_name: str) -> None:
    """Changes a model in place, so that it reports its best boxes however low they score."""
    graph = model.graph
    constants = GraphConstants(graph)
    allow_new_constants(model)
    for node in nodes_of(graph):
        if node.op_type == NMS_OPERATOR:
            del node.input[_SCORE_THRESHOLD_INPUT:]
    for node in PostProcessing(graph, input_name).nodes:
        if node.op_type not in _COMPARISONS:
            continue
        for index, name in enumerate(node.input):
            threshold = constants.get(name)
            if threshold is not None and ((threshold > 0) & (threshold < 1)).all():
                node.input[index] = f"{node.output[0]}/no_threshold"
                graph.initializer.append(numpy_helper.from_array(np.zeros_like(threshold), node.input[index]))
