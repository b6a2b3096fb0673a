"""Finds out whether a graph normalises its pixels itself."""

from typing import Any, Callable, List, Optional, Sequence

import numpy as np

from edge.models.layout import Tensor

_KEEP_PIXELS = ("Cast", "Identity", "Transpose")
_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
_COMMUTATIVE = ("Add", "Mul")
_MOST_STEPS = 8  # a cast, a transpose and the arithmetic take fewer


def pixel_scaling(
    graph: Any, inputs: Sequence[Tensor], constant: Callable[[str], Optional[np.ndarray]]
) -> Optional[List[float]]:
    """Returns the gain and the offset that a graph applies to its picture before all else, or None if it applies none.

    Both are means over the colours. `constant` gives a tensor's values, or None if they are computed.
    """
    zero_and_one = np.array([0.0, 1.0])
    tensor = next((tensor.name for tensor in inputs if len(tensor.shape) == 4), None)
    for _ in range(_MOST_STEPS):
        readers = [node for node in graph.node if tensor in node.input and node.op_type != "Shape"]
        if len(readers) != 1:
            break
        (node,) = readers
        if node.op_type in _ARITHMETIC:
            comes_first = node.input[0] == tensor
            operand = constant(node.input[1] if comes_first else node.input[0])
            if operand is None or operand.size not in (1, 3) or not (comes_first or node.op_type in _COMMUTATIVE):
                break
            with np.errstate(all="ignore"):
                zero_and_one = _ARITHMETIC[node.op_type](zero_and_one, float(operand.mean()))
        elif node.op_type not in _KEEP_PIXELS:
            break
        tensor = node.output[0]
    offset, one = zero_and_one.tolist()
    if (offset, one) == (0, 1) or not np.isfinite(zero_and_one).all():
        return None
    return [one - offset, offset]
