"""Takes a model through the steps that make it regular. It loads onnx, so the daemon leaves it to a child."""

import json
from typing import Any, Optional, Tuple

from edge.core.errors import UserError
from edge.inference.adapting.adapter import AdaptRequest
from edge.inference.adapting.further_inputs import fold_further_inputs
from edge.inference.adapting.mask_outputs import drop_masks
from edge.inference.adapting.selection_cut import SelectionCut
from edge.inference.adapting.trial import GraphTrial
from edge.models import onnx_file
from edge.models.metadata import ADAPTATION_KEY, Adaptation
from edge.models.rewrites.fixed_shape import declare_input_shape
from edge.models.rewrites.post_processing import PostProcessing
from edge.models.shapes import fixed_input, picture_inputs


def adapt(request: AdaptRequest) -> Optional[bytes]:
    """Returns the regular ONNX file, or None if the model needs no change. Raises UserError."""
    model = onnx_file.load(request.model)
    declared = picture_inputs(onnx_file.inputs_of(model))
    picture = fixed_input(declared, onnx_file.metadata_of(model), request.size, batch=1)
    trial = GraphTrial(request.model, picture)

    folded = fold_further_inputs(model, trial, request.inputs, request.section)
    masks = drop_masks(model, trial)
    model, cut = _without_selection(model, trial, masks.coefficients, had_further_inputs=bool(folded))
    if not (folded or masks.names or cut):
        return None
    if folded or len(model.graph.output) > 1:  # constants may now hold the size, so it must not stay open
        declare_input_shape(model.graph, picture.name, picture.with_batch(declared[0].shape[0]).shape)
    adaptation = Adaptation(cut=cut, inputs=folded, masks=bool(masks.names))
    model.metadata_props.add(key=ADAPTATION_KEY, value=json.dumps(adaptation))
    return model.SerializeToString()


def _without_selection(
    model: Any, trial: GraphTrial, coefficients: int, had_further_inputs: bool
) -> Tuple[Any, Optional[str]]:
    """Returns the model, and what was cut off it."""
    tail = PostProcessing(model.graph, trial.input.name)
    if tail.has_nms_between_layers:
        raise UserError(
            "this model has NMS between its layers, as Faster R-CNN and other two-stage detectors do, so its tensors "
            "have no fixed size; use a one-stage detector, such as a YOLO"
        )
    if tail.has_nms:
        cut = SelectionCut(model, trial, tail).before_nms(coefficients)
        if cut is None and _ends_in_a_fixed_list(model):
            return model, None
        if cut is None:
            raise UserError(
                "edge runs its own NMS in place of this model's, but has found no tensors before that which give the "
                "model's boxes and scores; export it without NMS in the graph"
            )
        return cut, "nms"
    # A DETR's list can be read as it is. But it hides the number of classes, and TensorRT 8.2 lacks its Mod.
    if had_further_inputs and tail.find("TopK"):
        cut = SelectionCut(model, trial, tail).before_top_k()
        if cut is not None:
            return cut, "top_k"
    return model, None


def _ends_in_a_fixed_list(model: Any) -> bool:
    """Tells whether the model pads its boxes to [batch, boxes, 6], which `end2end` reads with the NMS left in."""
    shapes = [onnx_file.tensor_of(output).shape for output in model.graph.output]
    return len(shapes) == 1 and len(shapes[0]) == 3 and shapes[0][1] > 0 and shapes[0][2] == 6
