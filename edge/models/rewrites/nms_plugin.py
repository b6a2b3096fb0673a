"""Takes TensorRT's NMS plugin out of a graph, and puts it back, so that ONNX Runtime can run the rest meanwhile."""

import copy
from typing import Any, Optional

import numpy as np
from onnx import helper, numpy_helper

from edge.models.metadata import NMS_PLUGIN
from edge.models.rewrites.pruning import remove_unused, remove_where
from edge.models.rewrites.tracing import set_outputs


class DetachedPlugin:
    """Changes a model in place, so that its one output is a table with each candidate's box and then its scores."""

    def __init__(self, model: Any, node: Any) -> None:
        graph = model.graph
        self._node = copy.deepcopy(node)
        self._outputs = [copy.deepcopy(output) for output in graph.output]
        boxes, scores = node.input
        remove_where(graph.node, lambda other: other.op_type == NMS_PLUGIN)
        graph.initializer.append(numpy_helper.from_array(np.array([0, -1, 4], np.int64), f"{boxes}/shape"))
        graph.node.append(helper.make_node("Reshape", [boxes, f"{boxes}/shape"], [f"{boxes}/rows"]))
        graph.node.append(helper.make_node("Concat", [f"{boxes}/rows", scores], [f"{boxes}/table"], axis=2))
        set_outputs(graph, [f"{boxes}/table"])

    def attach_to(self, model: Any) -> None:
        """Puts the plugin into a copy of the model that it was taken from."""
        model.graph.node.append(self._node)
        del model.graph.output[:]
        model.graph.output.extend(self._outputs)
        remove_unused(model.graph)


def detach_plugin(model: Any) -> Optional[DetachedPlugin]:
    """Takes out the plugin if the model has one whose inputs are decoded boxes and their scores."""
    plugins = [node for node in model.graph.node if node.op_type == NMS_PLUGIN]
    if len(plugins) != 1 or len(plugins[0].input) != 2:
        return None
    return DetachedPlugin(model, plugins[0])
