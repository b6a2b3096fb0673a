"""Takes the masks out of a segmentation model, so that an engine does not compute them."""

from typing import Any, List, Optional

from edge.inference.adapting.trial import GraphTrial
from edge.models.layout import Tensor
from edge.models.masks import MaskOutputs, find_masks
from edge.models.metadata import NMS_OPERATOR
from edge.models.onnx_file import attributes_of, metadata_of, producers_of
from edge.models.rewrites.appending import GraphEnd
from edge.models.rewrites.pruning import remove_unused, remove_where

_LIST_COLUMNS = 6  # a box, a score and a class


def drop_masks(model: Any, trial: GraphTrial) -> MaskOutputs:
    """Changes the model in place, and returns what it had. Before an NMS, the coefficients are left to its cut."""
    metadata = metadata_of(model)
    masks = find_masks(_outputs_of(model, trial), metadata)
    if not masks.names:
        return masks
    remove_where(model.graph.output, lambda output: output.name in masks.names)
    remove_unused(model.graph)
    for entry in model.metadata_props:
        if entry.key == "task":
            entry.value = "detect"
    if masks.coefficients and NMS_OPERATOR not in metadata.operators:
        drop_coefficients(model, trial, masks.coefficients)
    return masks


def drop_coefficients(model: Any, trial: GraphTrial, count: int) -> None:
    """Removes the last columns from the model's only output."""
    (table,) = _outputs_of(model, trial)
    is_a_list = table.shape[2] == _LIST_COLUMNS + count  # any other table has more rows than columns
    axis = 2 if is_a_list or table.shape[2] < table.shape[1] else 1
    end = GraphEnd(model)
    other_parts = _parts_before_last(model, trial, table.name, axis, count)
    if other_parts:  # which also removes the layers that compute the coefficients
        kept = end.op("Concat", *other_parts, axis=axis)
    else:
        kept = end.slice(table.name, axis, 0, table.shape[axis] - count)
    end.set_outputs({table.name: kept}, {table.name: table.dtype})


def _parts_before_last(model: Any, trial: GraphTrial, table: str, axis: int, count: int) -> Optional[List[str]]:
    """Returns the other parts of a table, if it is joined from several of which the last has `count` columns."""
    producers = producers_of(model.graph)
    node = producers[table]
    while node.op_type == "Identity":
        node = producers[node.input[0]]
    if node.op_type != "Concat" or attributes_of(node)["axis"] % 3 != axis:
        return None
    *others, last = node.input
    return others if trial.shapes(model, [last])[last][axis] == count else None


def _outputs_of(model: Any, trial: GraphTrial) -> List[Tensor]:
    return [Tensor(name, values.shape, values.dtype.name) for name, values in trial.outputs(model).items()]
