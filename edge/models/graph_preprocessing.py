"""Finds out what a graph does to its picture before its first layer: resizing, reversing the colours, normalising."""

from typing import Any, Callable, List, NamedTuple, Optional, Sequence

import numpy as np

from edge.models.layout import Tensor

ConstantLookup = Callable[[str], Optional[np.ndarray]]  # gives a tensor's values, or None if they are computed

_KEEP_PIXELS = ("Cast", "Identity", "Resize", "Transpose")
_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
_COMMUTATIVE = ("Add", "Mul")
_MOST_STEPS = 12  # all of those together take fewer
_REVERSED_COLOURS = [2, 1, 0]


class GraphPreprocessing(NamedTuple):
    scaling: Optional[List[float]]  # the gain and the offset that it applies, as means over the colours
    reverses_colours: bool
    resized_to: Optional[List[int]]  # the width and height to which it resizes any picture


def graph_preprocessing(graph: Any, inputs: Sequence[Tensor], constant: ConstantLookup) -> GraphPreprocessing:
    """Follows the picture from the graph's input for as long as the steps are those of a preprocessing."""
    zero_and_one = np.array([0.0, 1.0])
    reverses_colours = False
    resized_to = None
    tensor = next((tensor.name for tensor in inputs if len(tensor.shape) == 4), None)
    for _ in range(_MOST_STEPS):
        readers = [node for node in graph.node if tensor in node.input and node.op_type != "Shape"]
        reversal = _colour_reversal(graph, readers, constant)
        if reversal is not None:
            reverses_colours = not reverses_colours
            tensor = reversal.output[0]
            continue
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
        if node.op_type == "Resize":
            resized_to = _size_after(node, constant)
        tensor = node.output[0]
    return GraphPreprocessing(_gain_and_offset(zero_and_one), reverses_colours, resized_to)


def _gain_and_offset(zero_and_one: np.ndarray) -> Optional[List[float]]:
    offset, one = zero_and_one.tolist()
    if (offset, one) == (0, 1) or not np.isfinite(zero_and_one).all():
        return None
    return [one - offset, offset]


def _constant_input(node: Any, place: int, constant: ConstantLookup) -> List[int]:
    """Returns the numbers of a node's input, or none if it lacks that input or they are computed."""
    values = constant(node.input[place]) if place < len(node.input) else None
    return [] if values is None else values.ravel().tolist()


def _size_after(resize: Any, constant: ConstantLookup) -> Optional[List[int]]:
    shape = _constant_input(resize, 3, constant)
    if len(shape) != 4:
        return None
    height, width = shape[2:] if shape[1] in (1, 3) else shape[1:3]
    return [width, height]


def _colour_reversal(graph: Any, readers: Sequence[Any], constant: ConstantLookup) -> Optional[Any]:
    """Returns the node that gives the picture with its colours reversed, if that is what the picture's readers do."""
    operators = [node.op_type for node in readers]
    if operators == ["Gather"] and _constant_input(readers[0], 1, constant) == _REVERSED_COLOURS:
        return readers[0]
    if operators == ["Slice"] and _constant_input(readers[0], 4, constant) == [-1]:  # its step
        return readers[0]
    if operators == ["Split"] and len(readers[0].output) == 3:
        planes = list(readers[0].output)
    elif operators == ["Slice"] * 3:
        by_start = sorted(readers, key=lambda node: _constant_input(node, 1, constant))
        planes = [node.output[0] for node in by_start]
    else:
        return None
    return next((node for node in graph.node if node.op_type == "Concat" and list(node.input) == planes[::-1]), None)
