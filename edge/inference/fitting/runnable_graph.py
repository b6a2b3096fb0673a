"""Runs a graph on the CPU, whole or cut at its feature maps."""

import copy
from pathlib import Path
from typing import Any, Dict, Mapping, Sequence

import numpy as np
from onnx import numpy_helper

from edge.core.picture import Picture
from edge.inference.cpu.decode import DecodedRows, decode
from edge.inference.cpu.letterbox import letterbox
from edge.inference.cpu.onnx_session import OnnxSession
from edge.models import onnx_file
from edge.models.families import ModelHints, blank_input
from edge.models.raw_outputs import frame_outputs
from edge.models.rewrites.pruning import remove_unused
from edge.models.rewrites.tracing import GraphTrace, set_outputs

FeatureMaps = Mapping[str, np.ndarray]  # by the tensor's name


class RunnableGraph:
    """A model that stems from the file at `path`, with its layout. Raises UserError if it does not run."""

    def __init__(self, path: Path, model: Any, hints: ModelHints) -> None:
        self.model = model
        self._path = path
        self._metadata = onnx_file.metadata_of(model)
        self.layout = self._open(model).describe(hints)
        self.input = self.layout.input.tensor.with_batch(self.layout.batch)
        self.size = (self.layout.input.width, self.layout.input.height)
        self.trace = GraphTrace(model, self._run_on_blank)
        self.strides = self.trace.feature_maps(self.size)

    def run_body(self, picture: Picture, names: Sequence[str]) -> FeatureMaps:
        """Returns these feature maps for a picture that lies, unscaled, in the top left corner of the input."""
        target = self.layout.input
        canvas = np.full((target.height, target.width, 3), target.preprocessing.pad, np.uint8)
        canvas[: picture.height, : picture.width] = picture.pixels
        tensor = letterbox(Picture(canvas), target)
        body = copy.deepcopy(self.model)
        set_outputs(body.graph, names)
        return self._open(body).run(np.resize(tensor, self.input.shape))

    def run_tail(self, maps: FeatureMaps) -> DecodedRows:
        """Returns the boxes that the graph makes of these feature maps, in place of its own."""
        tail = copy.deepcopy(self.model)
        graph = tail.graph
        for node in graph.node:
            node.output[:] = [f"{name}/replaced" if name in maps else name for name in node.output]
        graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in maps.items())
        onnx_file.allow_new_constants(tail)
        del graph.value_info[:]
        remove_unused(graph)
        return decode(frame_outputs(self._open(tail).run(blank_input(self.input)), 0), self.layout.head, min_score=0)

    def _open(self, model: Any) -> OnnxSession:
        return OnnxSession(self._path, self._metadata, model.SerializeToString())

    def _run_on_blank(self, model: Any) -> Dict[str, np.ndarray]:
        return self._open(model).run_as_it_is({self.input.name: blank_input(self.input)})
