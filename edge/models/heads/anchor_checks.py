"""Checks anchors against their strides, for `model.anchors` and `model.head.anchors` alike.

No shape shows these faults, yet with either of them the boxes have the wrong size.
"""

from typing import Optional, Sequence, Tuple

from edge.models.head_description import Anchors

# Training ignores objects under 2 pixels. Anchors that were divided by their strides are smaller, and all under 16.
_SMALLEST_ANCHOR = 2
_LARGEST_IN_CELLS = 16


def fault_of_anchors(anchors: Anchors, strides: Sequence[int]) -> Optional[str]:
    """Returns cause and remedy if the anchors, which have one list for each stride, cannot be right."""
    if _count_in_cells(anchors, strides):
        return "they must be in pixels, and these count in cells; multiply each list by its stride"
    areas = sorted(zip(strides, map(_mean_area, anchors)))
    for (fine, fine_area), (coarse, coarse_area) in zip(areas, areas[1:]):
        if fine_area > coarse_area:
            return (
                f"those of stride {fine} are larger than those of stride {coarse}; put their lists in the order of the "
                f"strides {', '.join(map(str, strides))}, or check the strides"
            )
    return None


def _count_in_cells(anchors: Anchors, strides: Sequence[int]) -> bool:
    sizes = [size for of_stride in anchors for anchor in of_stride for size in anchor]
    # The anchors of a model with a stride of 64 are all above 2 even in cells, but then none spans a quarter of a cell.
    are_too_small = min(sizes) < _SMALLEST_ANCHOR or max(sizes) < max(strides) / 4
    return are_too_small and max(sizes) < _LARGEST_IN_CELLS


def _mean_area(anchors: Sequence[Tuple[float, float]]) -> float:
    return sum(width * height for width, height in anchors) / len(anchors)
