"""Turns a model's inputs other than the picture into constants, such that its boxes come in the input's pixels."""

from typing import Any, Dict, List, Optional, Sequence, Tuple, Union

import numpy as np
from onnx import numpy_helper

from edge.config.input_values import GivenInputs
from edge.core.errors import UserError
from edge.inference.adapting.trial import Arrays, GraphTrial
from edge.models.layout import Tensor
from edge.models.metadata import NMS_OPERATOR
from edge.models.onnx_file import allow_new_constants, inputs_of, nodes_of
from edge.models.rewrites.pruning import remove_unused, remove_where
from edge.models.rewrites.tracing import descendants

Values = Tuple[Union[float, str], ...]

_KNOWN_INPUTS: Dict[str, Values] = {
    "orig_target_sizes": ("width", "height"),  # RT-DETR, D-FINE and DEIM
    "im_shape": ("height", "width"),  # PaddleDetection
    "scale_factor": (1,),  # PaddleDetection, which divides its boxes by it
    "pixel_mask": (1,),  # Hugging Face's DETRs, where 0 marks padding
}
# For NonMaxSuppression's settings, by their place among its inputs. They serve only to check the cut before it.
_NMS_SETTINGS: Dict[int, Values] = {2: (100,), 3: (0.5,), 4: (0,)}


def fold_further_inputs(model: Any, trial: GraphTrial, given: GivenInputs, section: str) -> List[str]:
    """Changes the model in place, so that the picture is its only input. Returns the names of those that are gone."""
    further = [tensor for tensor in inputs_of(model) if tensor.name != trial.input.name]
    chosen = {**_KNOWN_INPUTS, **_nms_settings(model.graph), **given}
    _check_names(further, chosen, given, section)
    if not further:
        return []
    arrays = {tensor.name: _filled(tensor, chosen[tensor.name], trial, section) for tensor in further}
    for name, array in list(arrays.items()):
        is_a_size = name not in given and set(chosen[name]) == {"width", "height"}
        if is_a_size and _is_the_wrong_way_round(model, trial, arrays, name, chosen[name]):
            arrays[name] = array[..., ::-1].copy()
    _fold(model, trial, arrays)
    return list(arrays)


def _nms_settings(graph: Any) -> Dict[str, Values]:
    settings = {}
    for node in nodes_of(graph):
        if node.op_type == NMS_OPERATOR:
            settings.update({name: _NMS_SETTINGS[place] for place, name in enumerate(node.input) if place >= 2})
    return settings


def _check_names(further: Sequence[Tensor], chosen: GivenInputs, given: GivenInputs, section: str) -> None:
    """Raises UserError if an input has no value, or the user has given a value for no input."""
    names = [tensor.name for tensor in further]
    for name in given:
        if name not in names:
            others = f"Beside the picture, it has {', '.join(names)}" if names else "The picture is its only input"
            raise UserError(f"the model has no further input named {name}. {others}; correct model.inputs")
    unknown = [tensor for tensor in further if tensor.name not in chosen]
    if not unknown:
        return
    cause = f"edge does not know what to give this model as {' and '.join(map(str, unknown))}"
    if section != "model":
        raise UserError(f"{cause}; export it with the picture as its only input")
    examples = [f"{tensor.name}: {'[height, width]' if tensor.shape[-1:] == (2,) else 1}" for tensor in unknown]
    raise UserError(
        f"{cause}. Give the values that its authors use in model.inputs, as in `inputs: {{{', '.join(examples)}}}`. "
        "They may be numbers, or `width` and `height` for the size of the model's input"
    )


def _filled(tensor: Tensor, values: Values, trial: GraphTrial, section: str) -> np.ndarray:
    """Returns an input's array. One value fills all of it, and several are repeated for each frame of a batch."""
    width, height = trial.size
    sizes: Dict[Union[float, str], float] = {"width": width, "height": height}
    numbers = np.array([sizes.get(value, value) for value in values], np.float64)
    batch = trial.input.shape[0]
    if len(tensor.shape) > 2:  # a map over the picture
        usual_shape = (batch, *[1] * (len(tensor.shape) - 3), height, width)
    else:
        usual_shape = (batch, len(values))[2 - len(tensor.shape) :]
    shape = [side if side > 0 else usual for side, usual in zip(tensor.shape, usual_shape)]
    count = int(np.prod(shape))
    if len(values) > 1 and count not in (len(values), batch * len(values)):
        raise UserError(f"the model's input {tensor} does not take {len(values)} values; correct {section}.inputs")
    array = np.resize(numbers, shape).astype(tensor.dtype)
    if array.dtype.kind != "f" and (array != np.resize(numbers, shape)).any():
        raise UserError(f"the model's input {tensor} cannot hold {numbers.tolist()}; correct {section}.inputs")
    return array


def _is_the_wrong_way_round(model: Any, trial: GraphTrial, arrays: Arrays, name: str, order: Values) -> bool:
    """Tells whether the graph takes a size in the other order than its authors do, as some forks have it.

    The first number is doubled, to see whether that moves the boxes across or down.
    """
    width, height = trial.size
    if width == height:
        return False
    doubled = arrays[name].copy()
    doubled[..., 0] *= 2
    side = _side_that_moved(trial.outputs(model, arrays), trial.outputs(model, {**arrays, name: doubled}))
    return side is not None and side != order[0]


def _side_that_moved(before: Arrays, after: Arrays) -> Optional[str]:
    """Returns `width` if only the x of the boxes differs, `height` if only their y does, and else None."""
    for name, values in before.items():
        # A row is a box, or else PaddleDetection's class, score and box.
        if values.shape[-1:] not in ((4,), (6,)) or values.shape != after[name].shape:
            continue
        differs = (values != after[name]).reshape(-1, values.shape[-1]).any(axis=0).tolist()
        if any(differs[:-4]):
            continue
        if differs[-4:] == [True, False, True, False]:
            return "width"
        if differs[-4:] == [False, True, False, True]:
            return "height"
    return None


def _fold(model: Any, trial: GraphTrial, arrays: Arrays) -> None:
    """Replaces the inputs, and all that is computed from them without the picture, by constants.

    That also removes their arithmetic in int64, which TensorRT 8 does not have.
    """
    graph = model.graph
    from_picture = descendants(graph, [trial.input.name])
    fixed = descendants(graph, arrays) - from_picture
    read = {name for node in nodes_of(graph) if fixed.isdisjoint(node.output) for name in node.input}
    computed = sorted(fixed & read - set(arrays))
    constants = {**arrays, **(trial.tensors(model, computed, arrays) if computed else {})}
    remove_where(graph.node, lambda node: not fixed.isdisjoint(node.output))
    remove_where(graph.input, lambda declared: declared.name in arrays)
    remove_where(graph.output, lambda declared: declared.name in fixed)
    graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in constants.items())
    allow_new_constants(model)
    remove_unused(graph)
