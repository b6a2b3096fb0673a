"""Settles the shape of a model's input, which its file may leave open."""

from typing import List, Optional, Sequence, Tuple

from edge.core.errors import UserError
from edge.models.layout import Tensor
from edge.models.metadata import ModelMetadata

InputSize = Tuple[int, int]  # width, height

_CHANNEL_COUNTS = (1, 3)  # of a grey picture, and of one in colour


def describe_tensors(inputs: Sequence[Tensor], outputs: Sequence[Tensor] = ()) -> str:
    """Returns a sentence, without its full stop, that lists a model's tensors for a message."""
    sentence = f"The model has inputs {', '.join(map(str, inputs))}"
    if outputs:
        sentence += f" and outputs {', '.join(map(str, outputs))}"
    return sentence


def is_channels_last(tensor: Tensor) -> bool:
    return tensor.shape[1] not in _CHANNEL_COUNTS and tensor.shape[3] in _CHANNEL_COUNTS


def channel_count(tensor: Tensor) -> int:
    """Returns 1 for an input that takes a grey picture, and else 3."""
    channels = tensor.shape[3] if is_channels_last(tensor) else tensor.shape[1]
    return 1 if channels == 1 else 3


def picture_size(tensor: Tensor) -> InputSize:
    """Returns the width and height of an input. A side that the file leaves open is -1."""
    height, width = tensor.shape[1:3] if is_channels_last(tensor) else tensor.shape[2:]
    return width, height


def unstacked(tensor: Tensor) -> Tensor:
    """Returns the picture that an input of four stacked quarters stands for."""
    batch, channels, height, width = tensor.shape
    return tensor._replace(shape=(batch, channels // 4, height * 2, width * 2))


def _is_picture(tensor: Tensor) -> bool:
    return len(tensor.shape) == 4 and (tensor.shape[1] in (*_CHANNEL_COUNTS, -1) or is_channels_last(tensor))


def picture_inputs(inputs: Sequence[Tensor]) -> List[Tensor]:
    """Returns the one input that is a picture, in a list. If that cannot be told, it returns all for a message."""
    pictures = [tensor for tensor in inputs if _is_picture(tensor) and "mask" not in tensor.name]
    return pictures if len(pictures) == 1 else list(inputs)


def with_batch_axis(output: Tensor, batch: int) -> Tensor:
    """Returns an output with the batch first. Some models for single frames have no such axis, as in [6300, 85]."""
    if batch == 1 and output.shape[:1] not in ((1,), (-1,)):
        return output._replace(shape=(1, *output.shape))
    return output


def outputs_for_batch(declared: Sequence[Tensor], batch: int) -> List[Tensor]:
    """Returns the outputs that a file declares, as a run of this batch would give them."""
    return [with_batch_axis(output, batch).with_batch(batch) for output in declared]


def fixed_input(inputs: Sequence[Tensor], metadata: ModelMetadata, size: Optional[InputSize], batch: int) -> Tensor:
    """Returns the model's one input, with every size settled. Raises UserError.

    `size`, else the metadata's size, and `batch` apply only where the file leaves them open.
    """
    if metadata.stacked_input:
        inputs = [unstacked(tensor) for tensor in inputs]
    inputs_text = describe_tensors(inputs)
    if len(inputs) != 1 or not _is_picture(inputs[0]):
        raise UserError(
            f"edge needs one input that is a picture, such as [1, 3, height, width]. {inputs_text}; export it that way"
        )
    tensor = inputs[0]
    if tensor.dtype not in ("float32", "float16"):
        raise UserError(f"edge needs an input of float32 or float16. {inputs_text}; export it that way")

    own_size = picture_size(tensor)
    if metadata.resized_to and -1 in own_size:  # it takes any size, but its boxes are in pixels of this one
        own_size = metadata.resized_to[0], metadata.resized_to[1]
    if size and any(own > 0 and own != wanted for own, wanted in zip(own_size, size)):
        raise UserError(f"model.input_size does not fit. {inputs_text}; remove it, or export the model for that size")
    wanted_size = size or metadata.size or own_size
    width, height = (own if own > 0 else wanted for own, wanted in zip(own_size, wanted_size))
    if min(width, height) < 1:
        raise UserError(f"the size of the picture is left open. {inputs_text}; set model.input_size, as in 640x384")

    if tensor.shape[0] > 0:
        batch = tensor.shape[0]
    channels = channel_count(tensor)
    shape = (batch, height, width, channels) if is_channels_last(tensor) else (batch, channels, height, width)
    return tensor._replace(shape=shape)
