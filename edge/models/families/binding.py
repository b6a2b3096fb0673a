"""Binds an export's head to a model's outputs, by their shapes and names alone."""

import itertools
from typing import Any, Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence

from edge.core import limits
from edge.models.families.definitions import Export, OutputPattern, Strides, output_patterns
from edge.models.families.evidence import Evidence
from edge.models.head_description import STRIDE_PLACEHOLDER, Anchors, HeadDescription
from edge.models.heads import words
from edge.models.heads.parser import parse_head
from edge.models.layout import Tensor

OutputNames = Mapping[str, Sequence[str]]  # by the name that a head calls them: one output, or one for each stride

_MOST_ASSIGNMENTS = 64  # two outputs of one shape for each of five strides make 32
_AT_THE_END = "last"  # as the column of keypoints: they end the row, however many they are


class OutputBinding(NamedTuple):
    """The outputs that have an export's shapes."""

    strides: Strides
    assignments: List[OutputNames]  # several if outputs have the same shape, so that only their values can tell


class _ExpectedOutput(NamedTuple):
    """An output that an export has."""

    role: str
    pattern: OutputPattern
    counts: Mapping[str, int]  # those of its shape that the grids give


def bind_outputs(export: Export, evidence: Evidence) -> Iterator[OutputBinding]:
    """Yields each way in which the model has the export's outputs, and no others."""
    for patterns, strides in itertools.product(output_patterns(export), export.grids or [()]):
        wanted = _expected_outputs(patterns, strides, export.rows_per_cell, evidence)
        if len(wanted) != len(evidence.outputs):
            continue
        fillings = list(itertools.islice(_fill(wanted, evidence.outputs, {}), _MOST_ASSIGNMENTS))
        if fillings:
            best = max(_likeness(wanted, tensors) for tensors in fillings)
            names = [_names(wanted, tensors) for tensors in fillings if _likeness(wanted, tensors) == best]
            yield OutputBinding(strides, names)


def _expected_outputs(
    patterns: Mapping[str, OutputPattern], strides: Strides, anchors: int, evidence: Evidence
) -> List[_ExpectedOutput]:
    wanted = []
    for role, pattern in patterns.items():
        if STRIDE_PLACEHOLDER not in role:
            counts = {"rows": anchors * evidence.cells(strides)} if strides else {}
            wanted.append(_ExpectedOutput(role, pattern, counts))
            continue
        for stride in strides:
            across, down = evidence.grid(stride)
            cells = across * down
            counts = {"across": across, "down": down, "cells": cells, "anchors": anchors, "rows": anchors * cells}
            names = [name.replace(STRIDE_PLACEHOLDER, str(stride)) for name in pattern.named]
            wanted.append(_ExpectedOutput(role, pattern._replace(named=names), counts))
    return wanted


def _fill(
    wanted: Sequence[_ExpectedOutput], tensors: Sequence[Tensor], counts: Mapping[str, int]
) -> Iterator[List[Tensor]]:
    """Yields each order of the tensors in which they are the wanted outputs. `counts` are those set so far."""
    if not wanted:
        yield []
        return
    for tensor in tensors:
        new_counts = _counts_with(wanted[0], tensor, counts)
        if new_counts is not None:
            others = [other for other in tensors if other is not tensor]
            yield from ([tensor, *rest] for rest in _fill(wanted[1:], others, new_counts))


def _counts_with(expected: _ExpectedOutput, tensor: Tensor, counts: Mapping[str, int]) -> Optional[Dict[str, int]]:
    """Returns the counts with those that a tensor sets, or None if it is not the expected output."""
    pattern = expected.pattern
    if tensor.name in pattern.not_named or (pattern.named and tensor.name not in pattern.named):
        return None
    if len(pattern.shape) != len(tensor.shape) - 1:
        return None
    new_counts = dict(counts)
    for count, size in zip(pattern.shape, tensor.shape[1:]):
        if isinstance(count, str):
            count = expected.counts.get(count) or new_counts.setdefault(count, size)
        if count != size:
            return None
    return new_counts


def _likeness(wanted: Sequence[_ExpectedOutput], tensors: Sequence[Tensor]) -> int:
    """Counts the tensors whose name or type suits the output that they are taken for."""
    return sum(
        any(word in f"{tensor.name} {tensor.dtype}".lower() for word in expected.pattern.like)
        for expected, tensor in zip(wanted, tensors)
    )


def _names(wanted: Sequence[_ExpectedOutput], tensors: Sequence[Tensor]) -> OutputNames:
    names: Dict[str, List[str]] = {}
    for expected, tensor in zip(wanted, tensors):
        names.setdefault(expected.role, []).append(tensor.name)
    return names


def keypoint_placings(head: Mapping[str, Any], evidence: Evidence) -> Iterator[Mapping[str, Any]]:
    """Yields a head once, or once for each number of keypoints that may end its rows."""
    keypoints = (head.get("extras") or {}).get("keypoints")
    if not keypoints or keypoints["column"] != _AT_THE_END:
        yield head
        return
    columns_each = len(keypoints["roles"])
    counts: Sequence[int] = range(1, limits.HEAD_EXTRA_COLUMNS // columns_each + 1)
    if evidence.metadata.keypoints:
        counts = evidence.metadata.keypoints[:1]
    for count in counts:
        yield {**head, "extras": {"keypoints": {**keypoints, "column": -count * columns_each}}}


def bound_description(
    head: Mapping[str, Any], export: Export, strides: Strides, names: OutputNames, evidence: Evidence
) -> HeadDescription:
    """Returns a head with the names and counts of a model. Its anchors, if it has any, are only stand-ins."""
    description = parse_head(head, complete=False)
    if len(names) == 1:
        description = description._replace(output=tuple(names))
    description = description.with_outputs(names)
    if description.class_ids:
        description = description._replace(classes=evidence.metadata.classes)
    coding = words.BOX_CODINGS[description.boxes.coding] if description.boxes else None
    if coding is None or not coding.on_a_grid:
        return description
    description = description._replace(strides=tuple(strides))
    if coding.uses_anchors:
        return description._replace(anchors=_stand_in_anchors(strides, export.rows_per_cell))
    return description._replace(rows_per_cell=export.rows_per_cell if export.rows_per_cell > 1 else None)


def _stand_in_anchors(strides: Strides, each: int) -> Anchors:
    """Returns anchors as large as their cells, so that they pass the checks of a head."""
    return tuple(((stride, stride),) * each for stride in strides)
