"""Runs a model, and changed copies of it, on the CPU."""

import copy
from pathlib import Path
from typing import Any, Dict, Iterable, Mapping, Optional, Sequence, Tuple

import numpy as np
from onnx import helper

from edge.inference.cpu.onnx_session import OnnxSession
from edge.inference.selftest import generated_picture
from edge.models import onnx_file
from edge.models.families import blank_input
from edge.models.layout import Tensor
from edge.models.rewrites.pruning import remove_unused
from edge.models.rewrites.tracing import set_outputs
from edge.models.shapes import channel_count, is_channels_last, picture_size

Arrays = Dict[str, np.ndarray]  # by the tensor's name
Shapes = Dict[str, Tuple[int, ...]]


class GraphTrial:
    """Runs models that stem from the file at `path`, and have this input. Its methods raise OnnxRuntimeFailed."""

    def __init__(self, path: Path, picture_input: Tensor) -> None:
        self._path = path
        self.input = picture_input
        self.size = picture_size(picture_input)
        self.blank = blank_input(picture_input)
        self.picture = _generated_input(picture_input)

    def open(self, model: Any) -> OnnxSession:
        return OnnxSession(self._path, onnx_file.metadata_of(model), model.SerializeToString())

    def outputs(self, model: Any, further: Optional[Mapping[str, np.ndarray]] = None) -> Arrays:
        """Returns a model's outputs for the generated picture. `further` has the values of its other inputs."""
        return self.open(model).run_as_it_is({self.input.name: self.picture, **(further or {})})

    def tensors(self, model: Any, names: Iterable[str], further: Optional[Mapping[str, np.ndarray]] = None) -> Arrays:
        """Returns any of a model's tensors for the generated picture."""
        return self.outputs(ending_at(model, names), further)

    def shapes(self, model: Any, names: Sequence[str]) -> Shapes:
        """Returns the shapes of any of a model's tensors, without the memory that their values would take."""
        probe = copy.deepcopy(model)
        probe.graph.node.extend(helper.make_node("Shape", [name], [f"{name}/shape"]) for name in set(names))
        shapes = self.tensors(probe, [f"{name}/shape" for name in names])
        return {name: tuple(shapes[f"{name}/shape"].tolist()) for name in names}


def ending_at(model: Any, names: Iterable[str]) -> Any:
    """Returns a copy of the model that has these tensors as its outputs, with no types."""
    probe = copy.deepcopy(model)
    set_outputs(probe.graph, names)
    remove_unused(probe.graph)
    return probe


def _generated_input(tensor: Tensor) -> np.ndarray:
    """Returns a generated picture with values from 0 to 1, which no model finds too large."""
    pixels = generated_picture(*picture_size(tensor)).pixels[..., : channel_count(tensor)] / 255
    frame = pixels if is_channels_last(tensor) else pixels.transpose(2, 0, 1)
    return np.resize(frame, tensor.shape).astype(tensor.dtype)
