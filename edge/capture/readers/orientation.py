"""Turns pixels upright, as a picture's EXIF data or a video's display matrix asks."""

from typing import NamedTuple, Sequence, Tuple

import numpy as np


class Orientation(NamedTuple):
    """The steps that put a picture upright. They are taken in this order."""

    transpose: bool = False
    flip_vertically: bool = False
    flip_horizontally: bool = False

    @classmethod
    def from_exif(cls, value: object) -> "Orientation":
        return cls(value in (5, 6, 7, 8), value in (3, 4, 7, 8), value in (2, 3, 6, 7))

    @classmethod
    def from_display_matrix(cls, matrix: Sequence[int]) -> "Orientation":
        """Returns the nearest orientation to a 3x3 matrix, which shows the pixel (x, y) at (ax + cy, bx + dy)."""
        a, b, _, c, d = matrix[:5]
        if abs(b) > abs(a):
            return cls(transpose=True, flip_vertically=b < 0, flip_horizontally=c < 0)
        return cls(transpose=False, flip_vertically=d < 0, flip_horizontally=a < 0)

    def display_matrix(self, degrees: int) -> Tuple[int, int, int, int]:
        """Returns a, b, c and d of the matrix that takes these steps, and then turns by `degrees` clockwise."""
        x_sign = -1 if self.flip_horizontally else 1
        y_sign = -1 if self.flip_vertically else 1
        a, b, c, d = (0, y_sign, x_sign, 0) if self.transpose else (x_sign, 0, 0, y_sign)
        for _ in range(degrees // 90):
            a, b, c, d = -b, a, -d, c
        return a, b, c, d

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        """Returns an upright view of the pixels."""
        if self.transpose:
            pixels = pixels.swapaxes(0, 1)
        if self.flip_vertically:
            pixels = pixels[::-1]
        if self.flip_horizontally:
            pixels = pixels[:, ::-1]
        return pixels
