"""Recognises the outputs of a segmentation model that hold masks, of which edge has no use."""

import re
from typing import List, NamedTuple, Sequence

from edge.models.layout import Tensor
from edge.models.metadata import ModelMetadata

_USUAL_PROTOTYPES = 32
_MASK_NAME = re.compile(r"(?<![a-z])(masks?|protos?|seg)(?![a-z])", re.IGNORECASE)


class MaskOutputs(NamedTuple):
    names: List[str]
    coefficients: int = 0  # how many columns at the end of each row only weigh the prototypes of the masks


def find_masks(outputs: Sequence[Tensor], metadata: ModelMetadata) -> MaskOutputs:
    """Returns the outputs to drop. There are none unless a table of boxes is left."""
    maps = [tensor for tensor in outputs if len(tensor.shape) == 4]
    tables = [tensor for tensor in outputs if len(tensor.shape) == 3]
    if not tables:
        return MaskOutputs([])
    if len(maps) == 1 and len(outputs) == 2:  # as YOLO's segmentation models have it
        prototypes = maps[0].shape[1]
        is_wide_enough = all(side == -1 or side > prototypes + 4 for side in tables[0].shape[1:])
        if metadata.task == "segment" or (prototypes == _USUAL_PROTOTYPES and is_wide_enough):
            return MaskOutputs([maps[0].name], prototypes)
    return MaskOutputs([tensor.name for tensor in maps if _MASK_NAME.search(tensor.name)])
