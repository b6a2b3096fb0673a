"""Rewrites a graph so that its engine is faster. A step is kept only if the CPU finds the same boxes with it."""

import copy
from functools import partial
from typing import Any, Callable, List, NamedTuple, Optional, Sequence

import numpy as np

from edge.core.errors import UserError
from edge.inference.cpu.decode import decode
from edge.inference.selftest import split_outputs
from edge.models.families import FAMILIES, ModelHints
from edge.models.families.raw_heads import Anchor, describe_raw_heads
from edge.models.layout import Head, ModelLayout, Tensor
from edge.models.metadata import ModelMetadata, RawHeads, Rewrites
from edge.models.onnx_file import inputs_of
from edge.models.raw_outputs import RawOutputs, frame_outputs
from edge.models.rewrites import tail
from edge.models.rewrites.stem import fuse_sliced_stem, stack_input
from edge.models.rewrites.upsampling import convolve_before_upsampling

# What rounding may change, by the type of the file's outputs: as a share of a score, and of the input's longer side.
_SCORE_TOLERANCE = {"float32": 0.002, "float16": 0.02}
_BOX_TOLERANCE = {"float32": 0.0002, "float16": 0.002}
_NEGLIGIBLE_SCORE = 2e-6  # ONNX Runtime's Sigmoid is an approximation, whose smallest results are noise

# Gives a model's outputs for the test pictures, fed as the layout says, or None if it does not run.
RunOnCpu = Callable[[Any, ModelLayout], Optional[RawOutputs]]


class CheckedGraph(NamedTuple):
    """An ONNX model, with how it is fed and read, and what it gives for the test pictures."""

    model: Any
    layout: ModelLayout
    outputs: RawOutputs
    raw_heads: Optional[RawHeads] = None  # if its tail was cut off

    @property
    def rewrites(self) -> Rewrites:
        return Rewrites(stacked_input=self.layout.input.stacked, raw_heads=self.raw_heads)


def rewrite_for_speed(
    original: CheckedGraph, metadata: ModelMetadata, run: RunOnCpu, cut_tail: bool = True
) -> CheckedGraph:
    """Returns the graph with every rewrite that applies to it. The original stays as it is.

    Without `cut_tail`, the outputs stay those that the user's options describe.
    """
    steps: List[Callable[[CheckedGraph, RunOnCpu], Optional[CheckedGraph]]] = [
        partial(_edited_inside, edit=lambda model: fuse_sliced_stem(model.graph)),
        partial(_edited_inside, edit=convolve_before_upsampling),
        _with_stacked_input,
    ]
    if cut_tail:
        steps.insert(0, partial(_without_tail, metadata=metadata))
    graph = original
    for step in steps:
        candidate = step(graph, run)
        if candidate and _finds_the_same(candidate, original):
            graph = candidate
    return graph


def _edited_inside(graph: CheckedGraph, run: RunOnCpu, edit: Callable[[Any], bool]) -> Optional[CheckedGraph]:
    """Applies an edit that changes neither the input nor the outputs."""
    model = copy.deepcopy(graph.model)
    return _run_again(graph._replace(model=model), run) if edit(model) else None


def _with_stacked_input(graph: CheckedGraph, run: RunOnCpu) -> Optional[CheckedGraph]:
    model = copy.deepcopy(graph.model)
    if not stack_input(model.graph):
        return None
    (tensor,) = inputs_of(model)
    stacked = graph.layout.input._replace(tensor=tensor.with_batch(1), stacked=True)
    return _run_again(graph._replace(model=model, layout=graph.layout._replace(input=stacked)), run)


def _run_again(graph: CheckedGraph, run: RunOnCpu) -> Optional[CheckedGraph]:
    """Returns an edited graph with its new outputs, or None unless those have the old shapes."""
    outputs = run(graph.model, graph.layout)
    if outputs is None or any(outputs[name].shape != values.shape for name, values in graph.outputs.items()):
        return None
    return graph._replace(outputs=outputs)


def _without_tail(graph: CheckedGraph, run: RunOnCpu, metadata: ModelMetadata) -> Optional[CheckedGraph]:
    old_head = graph.layout.head
    if old_head.extras or not (old_head.located and old_head.nms):
        return None
    model = copy.deepcopy(graph.model)
    outputs = run(model, graph.layout) if tail.cut_tail(model.graph) else None
    if outputs is None:
        return None
    tensors = tuple(Tensor(name, values.shape, values.dtype.name).with_batch(1) for name, values in outputs.items())
    anchors = _work_out_anchors(graph, tensors, outputs)
    head = describe_raw_heads(tensors, graph.layout.input.width, anchors)
    if head is None or (head.rows, head.classes) != (old_head.rows, old_head.classes):
        return None
    raw_heads = RawHeads(families=_families_that_read_alike(graph, metadata), anchors=anchors)
    return CheckedGraph(model, graph.layout._replace(outputs=tensors, head=head), outputs, raw_heads)


def _work_out_anchors(uncut: CheckedGraph, tensors: Sequence[Tensor], outputs: RawOutputs) -> List[Anchor]:
    """Returns the anchors, as the ratio of the uncut graph's box sizes to those that anchors of one pixel give.

    Exporters write anchors into a graph in many ways, and this finds them in all.
    """
    cells = sum(int(np.prod(tensor.shape[2:])) for tensor in tensors)
    count = uncut.layout.head.rows // cells * len(tensors)
    head = describe_raw_heads(tensors, uncut.layout.input.width, [(1, 1)] * count)
    if head is None or head.rows != uncut.layout.head.rows or not head.levels[0].anchor:
        return []
    with np.errstate(all="ignore"):
        ratios = _box_sizes(uncut.outputs, uncut.layout.head) / _box_sizes(outputs, head)
    level_ends = np.cumsum([level.rows for level in head.levels])
    return [np.median(level_ratios, axis=0).tolist() for level_ratios in np.split(ratios, level_ends[:-1])]


def _box_sizes(outputs: RawOutputs, head: Head) -> np.ndarray:
    boxes = decode(frame_outputs(outputs, 0), head, min_score=0).boxes
    return boxes[:, 2:] - boxes[:, :2]


def _families_that_read_alike(graph: CheckedGraph, metadata: ModelMetadata) -> List[str]:
    """Returns the graph's family, and then those that differ from it only in their preprocessing."""
    layout = graph.layout
    sample = frame_outputs(graph.outputs, 0)
    families = [layout.family]
    for family in sorted(FAMILIES.keys() - {layout.family}):
        try:
            other = ModelHints(family, {}).describe([layout.input.tensor], layout.outputs, metadata, sample)
        except UserError:
            continue
        if other.family == family and other.head == layout.head:
            families.append(family)
    return families


def _finds_the_same(candidate: CheckedGraph, original: CheckedGraph) -> bool:
    """Compares every box and every score of every row, however low, for each test picture."""
    layout = original.layout
    dtype = "float16" if "float16" in (layout.input.tensor.dtype, layout.outputs[0].dtype) else "float32"
    box_share = _BOX_TOLERANCE[dtype]
    box_pixels = box_share * max(layout.input.width, layout.input.height)
    for frame in range(len(original.outputs[layout.outputs[0].name])):
        found = frame_outputs(candidate.outputs, frame)
        expected = frame_outputs(original.outputs, frame)
        found_boxes = decode(found, candidate.layout.head, min_score=0).boxes
        if not np.allclose(found_boxes, decode(expected, layout.head, min_score=0).boxes, box_share, box_pixels):
            return False

        found_parts = split_outputs(found, candidate.layout.head)
        expected_parts = split_outputs(expected, layout.head)
        if found_parts.keys() != expected_parts.keys():
            return False
        for name in found_parts.keys() - {"boxes"}:
            if not np.allclose(found_parts[name], expected_parts[name], _SCORE_TOLERANCE[dtype], _NEGLIGIBLE_SCORE):
                return False
    return True
