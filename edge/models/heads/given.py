"""Reads a model by the head that the user has written."""

from typing import Optional, Sequence

from edge.core.errors import UserError
from edge.models.head_description import HeadDescription, HeadError, dotted
from edge.models.heads.compiler import compile_head
from edge.models.heads.sample_check import check_sample
from edge.models.layout import Head, Tensor
from edge.models.raw_outputs import RawOutputs


def read_given_head(
    description: HeadDescription, width: int, height: int, outputs: Sequence[Tensor], sample: Optional[RawOutputs]
) -> Head:
    """Returns the head for an input of this size. Raises UserError with the file, line and key at fault.

    `sample` is one frame's finite outputs for a blank picture, or None where the model cannot be run yet.
    """
    try:
        head = compile_head(description, width, height, outputs)
        if sample is not None:
            check_sample(description, head, sample, (width, height))
    except UserError as error:
        fault = error if isinstance(error, HeadError) else HeadError((), str(error))
        pieces = (description.places.of(fault.path), dotted(("model", "head", *fault.path)), fault.reason)
        raise UserError(": ".join(piece for piece in pieces if piece)) from None
    return head
