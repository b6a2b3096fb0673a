"""Removes what a rewrite has cut off from a graph."""

from typing import Any, Callable

from edge.models.onnx_file import tensors_read_by


def remove_unused(graph: Any) -> None:
    """Removes the nodes and constants on which no output depends."""
    needed = {output.name for output in graph.output}
    for node in reversed(graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(tensors_read_by(node))

    unused_constants = {tensor.name for tensor in graph.initializer} - needed
    remove_where(graph.node, lambda node: needed.isdisjoint(node.output))
    remove_where(graph.initializer, lambda tensor: tensor.name in unused_constants)
    remove_where(graph.input, lambda declared: declared.name in unused_constants)  # old files list constants as inputs
    remove_where(graph.value_info, lambda declared: declared.name not in needed)


def remove_where(items: Any, is_unused: Callable[[Any], bool]) -> None:
    """Removes entries from one of a graph's lists."""
    for index in reversed(range(len(items))):
        if is_unused(items[index]):
            del items[index]
