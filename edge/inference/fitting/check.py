"""Checks a resized graph against the original, on the CPU.

The two cannot give the same numbers: padding influences the cells far around it, and only one of them sees any. So both
are cut at their last feature maps, and the check has two parts:

- The bodies get the same picture. Away from the border that has moved, their feature maps must be much alike.
- The tails, which hold the grids, anchors and strides, get the same feature maps. They must give the same boxes.
"""

from typing import Any, List, Tuple

import numpy as np

from edge.inference.cpu.decode import DecodedRows
from edge.inference.fitting.runnable_graph import FeatureMaps, RunnableGraph
from edge.inference.selftest import generated_picture
from edge.models.layout import ColumnRole, Head, ModelLayout
from edge.models.rewrites.axes import CannotResize
from edge.models.rewrites.tracing import ancestors

_LEAST_CORRELATION = 0.6  # on average. Real models reach 0.7 to 1, and cells that are out of order give about 0
_LEAST_CELLS = 4  # along each side of a feature map. In a smaller one, every cell lies at the border
_PIXEL_TOLERANCE = 1.0  # FP16 has steps of 0.5 from 512 on
_SCORE_TOLERANCE = 0.01  # as a share of the score
_LEAST_SHARE_OF_A_LIST = 0.9  # at the end of a list of the best boxes, those with equal scores can change places


def check_resized(original: RunnableGraph, resized: RunnableGraph) -> None:
    """Raises CannotResize unless the resized graph does what the original does."""
    if _reading_of(resized.layout) != _reading_of(original.layout):
        raise CannotResize("the resized graph's outputs would be read in another way")
    names = _last_feature_maps(original, resized)
    shared_width, shared_height = np.minimum(resized.size, original.size).tolist()
    picture = generated_picture(shared_width, shared_height)
    original_maps = original.run_body(picture, names)
    resized_maps = resized.run_body(picture, names)
    shared_maps = {}
    for name in names:
        rows, columns = np.minimum(original_maps[name].shape[2:], resized_maps[name].shape[2:])
        shared_maps[name] = resized_maps[name][..., :rows, :columns]
    _check_bodies(shared_maps, original_maps)

    head = resized.layout.head
    shared_area = shared_width * shared_height / (resized.size[0] * resized.size[1])
    has_new_cells = shared_area < 1
    # The original says nothing of new cells, unless its own are moved to where those lie.
    for at_far_corner in (False, True) if has_new_cells else (False,):
        found = resized.run_tail(_placed(shared_maps, resized_maps, at_far_corner, head))
        expected = original.run_tail(_placed(shared_maps, original_maps, at_far_corner, head))
        if at_far_corner and head.located:
            expected = _moved(expected, head, np.subtract(resized.size, original.size))
        if _count_matches(found, expected) < round(_share_that_must_match(head, shared_area) * len(found.scores)):
            raise CannotResize("the resized graph gives other boxes or scores than the original")


def _reading_of(layout: ModelLayout) -> Tuple[Any, ...]:
    head = layout.head
    return layout.family, head.classes, head.boxes, head.scores, head.extras, len(head.levels)


def _last_feature_maps(original: RunnableGraph, resized: RunnableGraph) -> List[str]:
    """Returns the feature maps from which no other is computed. A tensor must look like one at both sizes."""
    in_both = [name for name, stride in original.strides.items() if resized.strides.get(name) == stride]
    earlier = ancestors(resized.model.graph, in_both)
    last = [name for name in in_both if name not in earlier and name != original.input.name]
    if not last:
        raise CannotResize("it has no feature maps by which to check a resized graph")
    return last


def _check_bodies(shared: FeatureMaps, original: FeatureMaps) -> None:
    large_enough = [name for name, values in shared.items() if min(values.shape[2:]) >= _LEAST_CELLS]
    correlations = [_correlation(shared[name], original[name]) for name in large_enough]
    if correlations and not np.mean(correlations) >= _LEAST_CORRELATION:  # written so that NaN fails too
        raise CannotResize("the resized graph sees other features in a picture than the original")


def _correlation(shared: np.ndarray, original: np.ndarray) -> float:
    """Compares the top left of two feature maps, which is furthest from the border that has moved."""
    rows, columns = (length * 3 // 4 for length in shared.shape[2:])
    found = shared[0, :, :rows, :columns].astype(np.float64)
    expected = original[0, :, :rows, :columns].astype(np.float64)
    if np.allclose(found, expected):
        return 1.0
    found -= found.mean(axis=(1, 2), keepdims=True)  # or the channels' biases would make any two maps alike
    expected -= expected.mean(axis=(1, 2), keepdims=True)
    return float((found * expected).sum() / max(np.linalg.norm(found) * np.linalg.norm(expected), 1e-30))


def _placed(shared: FeatureMaps, like: FeatureMaps, at_far_corner: bool, head: Head) -> FeatureMaps:
    """Returns maps of the shapes in `like`, with the shared cells in one corner and the lowest scores elsewhere."""
    placed = {}
    for name, values in shared.items():
        maps = np.full_like(like[name], values.min())
        rows, columns = values.shape[2:]
        if not head.located:  # a classifier averages over all cells, so they must be the same
            maps[...] = values[..., :1, :1]
        elif at_far_corner:
            maps[..., -rows:, -columns:] = values
        else:
            maps[..., :rows, :columns] = values
        placed[name] = maps
    return placed


def _moved(rows: DecodedRows, head: Head, offset: np.ndarray) -> DecodedRows:
    by_role = {ColumnRole.X: offset[0], ColumnRole.Y: offset[1]}
    extras = rows.extras + [by_role.get(role, 0) for role in head.roles]
    return rows._replace(boxes=rows.boxes + np.tile(offset, 2), extras=extras)


def _share_that_must_match(head: Head, shared_area: float) -> float:
    if head.levels[0].class_ids is not None:
        return _LEAST_SHARE_OF_A_LIST
    return shared_area if head.located else 1.0


def _count_matches(found: DecodedRows, expected: DecodedRows) -> int:
    """Returns how many of the rows found are among those expected, in any order."""
    table = _as_table(found)
    candidates = _as_table(expected)
    candidates = candidates[candidates[:, 0].argsort()]
    starts = np.searchsorted(candidates[:, 0], table[:, 0] - _PIXEL_TOLERANCE, "left")
    stops = np.searchsorted(candidates[:, 0], table[:, 0] + _PIXEL_TOLERANCE, "right")
    tolerances = np.full_like(table, _PIXEL_TOLERANCE)
    tolerances[:, -2] = _SCORE_TOLERANCE * table[:, -2]
    tolerances[:, -1] = 0
    matches = 0
    for row, tolerance, start, stop in zip(table, tolerances, starts, stops):
        is_close = abs(candidates[start:stop] - row) <= tolerance
        matches += bool(is_close.all(axis=1).any())
    return matches


def _as_table(rows: DecodedRows) -> np.ndarray:
    return np.column_stack([rows.boxes, rows.extras, rows.scores, rows.class_ids]).astype(np.float64)
