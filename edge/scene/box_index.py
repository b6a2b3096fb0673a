"""Finds the boxes that lie at a place without going through them all, so that a crowd costs no more per object."""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import List, Sequence

from edge.scene.geometry import Box, iou


class BoxIndex:
    """Sorts boxes from left to right. Those that can touch another box are then one range."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        self._boxes = boxes
        self._from_left = sorted(range(len(boxes)), key=boxes.__getitem__)
        self._lefts = [boxes[index][0] for index in self._from_left]
        rights = [boxes[index][2] for index in self._from_left]
        self._rightmost_so_far = list(accumulate(rights, max))

    def touching(self, box: Box) -> List[int]:
        """Returns the indexes of the boxes that overlap or touch this one, in rising order."""
        left, top, right, bottom = box
        first = bisect_left(self._rightmost_so_far, left)
        end = bisect_right(self._lefts, right)
        found = []
        for index in self._from_left[first:end]:
            _, its_top, its_right, its_bottom = self._boxes[index]
            if its_top <= bottom and its_bottom >= top and its_right >= left:
                found.append(index)
        found.sort()
        return found

    def has_iou_above(self, box: Box, least_iou: float) -> bool:
        """Tells whether any of the boxes overlaps this one by so much."""
        return any(iou(box, self._boxes[index]) > least_iou for index in self.touching(box))
