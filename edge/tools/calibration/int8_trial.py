"""Simulates INT8 on the CPU, and takes out of a calibration table the layers that INT8 would spoil.

The first layers have few channels and wide ranges, and every later layer inherits their error, so those are the ones
taken out. TensorRT runs a layer that has no scales in FP16.
"""

import logging
from typing import Any, Iterable, Iterator, List, NamedTuple

import numpy as np

from edge.config.options import Config
from edge.core.detections import Detections
from edge.core.errors import EdgeError
from edge.core.picture import Picture
from edge.inference.cpu.backend import CpuBackend
from edge.inference.cpu.letterbox import Placement, letterbox, place_frame
from edge.inference.cpu.onnx_session import OnnxSession
from edge.inference.cpu.suppress import find_detections
from edge.inference.loader import hints_for
from edge.inference.selection import labels_for_layout, selection_of
from edge.models import onnx_file
from edge.models.calibration_table import scales_of, without_tensors
from edge.models.fetch import ModelFile
from edge.models.rewrites.int8_rounding import int8_convolutions, round_as_int8
from edge.tools.calibration.frames import evenly_spread
from edge.tools.evaluation.matching import agreement
from edge.util.progress import progress

log = logging.getLogger(__name__)

_SAMPLE_COUNT = 32  # frames that the simulation runs on
_MIN_RESULTS = 10  # boxes, or a classifier's answers, that the samples must give for a comparison to mean anything


class _TrialSample(NamedTuple):
    tensor: np.ndarray
    placement: Placement


class Int8Trial:
    """Tries tables on a sample of the calibration frames. Raises OnnxRuntimeFailed if the model needs TensorRT."""

    def __init__(self, config: Config, file: ModelFile) -> None:
        self._path = file.path
        self._backend = CpuBackend(file, hints_for(config, file))
        self._selection = selection_of(config.detection, labels_for_layout(config, self._backend.layout))
        self._samples: List[_TrialSample] = []

    def keep_samples(self, pictures: Iterable[Picture], count: int) -> Iterator[Picture]:
        """Passes on the pictures, of which `count` are expected, and keeps an even sample of them."""
        chosen = evenly_spread(_SAMPLE_COUNT, count)
        model_input = self._backend.layout.input
        for number, picture in enumerate(pictures):
            if number in chosen:
                placement = place_frame(picture.width, picture.height, model_input)
                self._samples.append(_TrialSample(letterbox(picture, model_input), placement))
            yield picture

    def drop_layers_until_accurate(self, table: bytes, min_agreement: float) -> bytes:
        """Returns a table whose results agree with FP32's by `min_agreement`, or raises EdgeError if there is none.

        The first try has the whole table. Later tries leave out the first 1, 2, 4, 8, ... convolutions.
        """
        graph = onnx_file.load(self._path).graph
        int8_nodes = int8_convolutions(graph, scales_of(table))  # indexes into graph.node
        if not int8_nodes:
            return table
        reference = self._detect(self._backend.session)
        if sum(map(len, reference)) < _MIN_RESULTS:
            log.warning("the table cannot be tried, as these frames show too few objects; check with `edge eval`")
            return table

        dropped = 0
        with progress("trying the table on the CPU") as report:
            while dropped < len(int8_nodes):
                first_node = int8_nodes[dropped] if dropped else 0
                candidate = _without_layers_before(table, graph, first_node)
                share = self._agreement_with(reference, candidate)
                remaining = len(int8_convolutions(graph, scales_of(candidate)))
                outcome = f"{remaining} of {len(int8_nodes)} convolutions in INT8 agree with FP32 by {share:.0%}"
                report(0, outcome)
                if share >= min_agreement:
                    log.info("%s, in a simulation on %d frames", outcome, len(reference))
                    return candidate
                dropped = max(1, 2 * dropped)
        raise EdgeError(f"INT8 does not suit this model: even {outcome}. Use fp16, or lower --agreement")

    def _detect(self, session: OnnxSession) -> List[Detections]:
        head = self._backend.layout.head
        return [
            find_detections(session.run(sample.tensor), head, self._selection, sample.placement)
            for sample in self._samples
        ]

    def _agreement_with(self, reference: List[Detections], table: bytes) -> float:
        """Returns the share of results in which the model, rounded as the table says, agrees with the reference."""
        model = onnx_file.load(self._path)
        round_as_int8(model, scales_of(table))
        simulated = self._detect(OnnxSession(self._path, self._backend.metadata, model.SerializeToString()))
        matched, total = agreement(simulated, reference, self._selection.min_score)
        return matched / total


def _without_layers_before(table: bytes, graph: Any, first_node: int) -> bytes:
    """Removes the scales of what earlier nodes produce, but for the input that `first_node` needs to run in INT8."""
    tensors = {name for node in graph.node[:first_node] for name in node.output}
    return without_tensors(table, tensors - set(graph.node[first_node].input[:1]))
