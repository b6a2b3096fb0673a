"""Finds out, with one run of a graph, which shape each tensor has and which values its constants have."""

import copy
import math
from typing import Any, Callable, Dict, Iterable, Mapping, Optional, Set, Tuple

import numpy as np
from onnx import helper

from edge.models.onnx_file import GraphConstants, inputs_of, tensors_read_by
from edge.models.shapes import InputSize

_STRIDES = (1, 2, 4, 8, 16, 32, 64, 128)


class GraphTrace:
    """What one run shows of a graph. `run` gets a changed copy of the model, and returns its outputs by name.

    ONNX's own shape inference would not do: it gives up at computed shapes, and on a board it is older than the files.
    """

    def __init__(self, model: Any, run: Callable[[Any], Mapping[str, np.ndarray]]) -> None:
        graph = model.graph
        (model_input,) = inputs_of(model)
        self.input_name = model_input.name
        self.from_pixels = descendants(graph, [self.input_name], through_shapes=False)
        self._variable = descendants(graph, [self.input_name])
        self._written = GraphConstants(graph)

        computed = [name for node in graph.node for name in node.output if name]
        used = {name for node in graph.node if node.output[0] in self._variable for name in node.input}
        computed_constants = [name for name in computed if name in used and name not in self._variable]
        measured = [self.input_name, *(name for name in computed if name in self._variable)]
        probe = copy.deepcopy(model)
        probe.graph.node.extend(helper.make_node("Shape", [name], [f"{name}/traced"]) for name in measured)
        set_outputs(probe.graph, [*computed_constants, *(f"{name}/traced" for name in measured)])
        results = run(probe)
        self._computed = {name: results[name] for name in computed_constants}
        self.shapes: Dict[str, Tuple[int, ...]] = {name: tuple(results[f"{name}/traced"].tolist()) for name in measured}

    def constant(self, name: str) -> Optional[np.ndarray]:
        """Returns a tensor's values, or None if they depend on the input or on its size."""
        return self._computed[name] if name in self._computed else self._written.get(name)

    def shape(self, name: str) -> Tuple[int, ...]:
        values = self.constant(name)
        return self.shapes[name] if values is None else values.shape

    def feature_maps(self, size: InputSize) -> Dict[str, int]:
        """Returns the stride of each tensor that has channels and then a grid of cells over an input of this size."""
        width, height = size
        strides: Dict[Tuple[int, ...], int] = {}  # by a grid's rows and columns
        for stride in _STRIDES:
            strides[math.ceil(height / stride), math.ceil(width / stride)] = stride
        strides.pop((1, 1), None)  # that is a mean over the whole picture
        grids = {name: shape[2:] for name, shape in self.shapes.items() if name in self.from_pixels}
        return {name: strides[grid] for name, grid in grids.items() if grid in strides}


def descendants(graph: Any, names: Iterable[str], through_shapes: bool = True) -> Set[str]:
    """Returns these tensors and all that are computed from them, or with `through_shapes` even from their shapes."""
    found = set(names)
    for node in graph.node:
        if (through_shapes or node.op_type != "Shape") and not found.isdisjoint(tensors_read_by(node)):
            found.update(node.output)
    return found


def ancestors(graph: Any, names: Iterable[str]) -> Set[str]:
    """Returns all tensors that these are computed from."""
    wanted = set(names)
    found: Set[str] = set()
    for node in reversed(graph.node):
        if any(name in wanted or name in found for name in node.output):
            found.update(tensors_read_by(node))
    return found


def set_outputs(graph: Any, names: Iterable[str]) -> None:
    """Makes these tensors the graph's outputs. ONNX Runtime works out their types."""
    outputs = [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(names)]
    del graph.output[:]
    graph.output.extend(outputs)
