"""Picks the boxes to report, by threshold, top-K and NMS. It is the twin of kernels/suppress.cu."""

import numpy as np

from edge.core.detections import Detections
from edge.inference.backend import Selection
from edge.inference.cpu.decode import DecodedRows, decode
from edge.inference.cpu.greedy import greedy_nms
from edge.inference.cpu.letterbox import Placement
from edge.models.layout import ColumnRole, Head
from edge.models.raw_outputs import RawOutputs


def find_detections(outputs: RawOutputs, head: Head, selection: Selection, placement: Placement) -> Detections:
    """Turns one look's raw outputs into detections, in the frame's pixels."""
    rows = decode(outputs, head, selection.min_score)
    rows = rows._replace(class_ids=selection.reported_classes(head.classes)[rows.class_ids])
    region = placement.region
    # Each is x, y, x, y, like a box.
    origin = np.array([placement.left, placement.top] * 2, np.float32)
    zoom = np.array([placement.zoom_x, placement.zoom_y] * 2, np.float32)
    region_corner = np.array([region.x1, region.y1] * 2, np.float32)
    region_size = np.array([region.width, region.height] * 2, np.float32)

    with np.errstate(all="ignore"):
        candidates = np.flatnonzero(rows.scores > np.float32(selection.min_score))
        candidates = candidates[rows.class_ids[candidates] >= 0]
        is_finite = np.isfinite(rows.boxes[candidates]).all(axis=1)
        invalid = int(np.isnan(rows.scores).sum() + (~is_finite).sum())
        # Only what is reported is clipped. NMS sees whole boxes, as it did when the model was evaluated.
        clipped = np.clip((rows.boxes[candidates] - origin) * zoom, 0, region_size) + region_corner
        is_visible = is_finite & (clipped[:, 2:] > clipped[:, :2]).all(axis=1)
        candidates = candidates[is_visible]
        clipped = clipped[is_visible]
        best = _best_of(candidates, rows, head, selection)

    kept = candidates[best]
    extras = rows.extras[kept]
    for column, role in enumerate(head.roles):
        if role in (ColumnRole.X, ColumnRole.Y):
            axis = role - ColumnRole.X
            extras[:, column] = (extras[:, column] - origin[axis]) * zoom[axis] + region_corner[axis]
    table = np.column_stack([clipped[best], rows.scores[kept], rows.class_ids[kept].astype(np.float32), extras])
    truncated = max(0, len(candidates) - selection.top_k) if head.located else 0
    return Detections(table, head.extras, truncated, invalid, head.located)


def _best_of(candidates: np.ndarray, rows: DecodedRows, head: Head, selection: Selection) -> np.ndarray:
    """Returns the indexes into `candidates` that top-K, NMS and the limit leave, best first."""
    order = np.argsort(-rows.scores[candidates], kind="stable")[: selection.top_k]
    with_nms = selection.classes_with_nms(head)
    if with_nms.any():
        ranked = candidates[order]
        class_ids = rows.class_ids[ranked]
        groups = np.where(with_nms[class_ids], class_ids, -1 - order)  # a box in a group of its own always stays
        order = order[greedy_nms(rows.boxes[ranked], groups, selection.iou, selection.limit)]
    return order[: selection.limit]
