"""Adds nodes to the end of a graph, and gives it new outputs."""

from typing import Any, Mapping

import numpy as np
from onnx import helper, numpy_helper

from edge.models.onnx_file import allow_new_constants, opset_of
from edge.models.rewrites.pruning import remove_unused

_SLICE_INPUTS_OPSET = 10  # before it, Slice took its range as attributes


class GraphEnd:
    """Changes a model in place. Its methods take and return the names of tensors."""

    def __init__(self, model: Any) -> None:
        self._graph = model.graph
        self._opset = opset_of(model)
        self._taken = {name for node in model.graph.node for name in node.output}
        self._taken.update(tensor.name for tensor in model.graph.initializer)
        allow_new_constants(model)

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node and returns its output. An input is a tensor's name, or else an array that becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = self._new_name(operator)
        self._graph.node.append(helper.make_node(operator, names, [output], name=output, **attributes))
        return output

    def reshape(self, tensor: str, *shape: int) -> str:
        return self.op("Reshape", tensor, np.array(shape, np.int64))

    def slice(self, tensor: str, axis: int, start: int, stop: int) -> str:
        if self._opset < _SLICE_INPUTS_OPSET:
            return self.op("Slice", tensor, starts=[start], ends=[stop], axes=[axis])
        return self.op("Slice", tensor, *(np.array([number], np.int64) for number in (start, stop, axis)))

    def set_outputs(self, tensors: Mapping[str, str], dtypes: Mapping[str, Any]) -> None:
        """Makes these tensors the only outputs, and removes all that they do not need. Both maps go by output name."""
        del self._graph.output[:]
        for name, tensor in tensors.items():
            if name != tensor:
                self._rename(name, self._new_name("replaced"))
                self._graph.node.append(helper.make_node("Identity", [tensor], [name], name=self._new_name("output")))
            element_type = numpy_helper.from_array(np.empty(0, dtypes[name])).data_type
            self._graph.output.append(helper.make_tensor_value_info(name, element_type, None))
        del self._graph.value_info[:]
        remove_unused(self._graph)

    def _rename(self, old: str, new: str) -> None:
        for node in self._graph.node:
            for names in (node.input, node.output):
                if old in names:
                    names[:] = [new if name == old else name for name in names]

    def _constant(self, values: np.ndarray) -> str:
        name = self._new_name("constant")
        self._graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def _new_name(self, word: str) -> str:
        number = len(self._taken)
        while f"edge/{word}_{number}" in self._taken:
            number += 1
        name = f"edge/{word}_{number}"
        self._taken.add(name)
        return name
