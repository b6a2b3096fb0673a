"""The evidence from which a model's family is recognised.

Shapes leave much open: whether boxes are decoded, in pixels, or corners, and whether scores are logits. One run of the
model on a blank picture settles it, also for an engine, whose graph cannot be read.
"""

import math
from typing import Callable, NamedTuple, Optional, Sequence, Set, Tuple

import numpy as np

from edge.models.layout import LOWEST_SCORE, Field, Head, Level, Tensor
from edge.models.metadata import ModelMetadata
from edge.models.raw_outputs import RawOutputs, read_part


class FamilyMismatch(Exception):
    """A model has a family's shapes, but something else does not fit. The message says what."""


class Evidence(NamedTuple):
    width: int  # of the input
    height: int
    channels_last: bool
    outputs: Sequence[Tensor]  # for one frame
    metadata: ModelMetadata
    sample: Optional[RawOutputs]  # the outputs for a blank picture, or None where the model cannot be run yet

    @property
    def traits(self) -> Optional[Set[str]]:
        """Returns the graph's operators, the inputs that edge has folded into it, and where edge has cut it.

        Returns None for an engine that someone else has built, whose graph cannot be read.
        """
        if not self.metadata.operators:
            return None
        traits = set(self.metadata.operators)
        adaptation = self.metadata.adaptation
        if adaptation:
            traits.update(adaptation["inputs"])
            traits.add(f"cut_{adaptation['cut']}")
        return traits

    def grid(self, stride: int) -> Tuple[int, int]:
        """Returns how many cells of this stride the input has, across and down."""
        return math.ceil(self.width / stride), math.ceil(self.height / stride)

    def cells(self, strides: Sequence[int]) -> int:
        return sum(across * down for across, down in map(self.grid, strides))

    def part(self, head: Head, field_of: Callable[[Level], Optional[Field]], columns: int) -> np.ndarray:
        """Returns one part of a head in the sample, as `read_part` does. Without a sample, it has no rows."""
        if self.sample is None:
            return np.empty((0, columns), np.float32)
        return read_part(self.sample, head, field_of, columns)


def are_corners(boxes: np.ndarray) -> bool:
    """Tells whether nearly all boxes could be x1, y1, x2, y2."""
    return bool((boxes[:, 2:] >= boxes[:, :2]).all(axis=1).mean() > 0.95)


def are_scores(values: np.ndarray) -> np.ndarray:
    """Tells for each column whether all its values lie between 0 and 1, but for rounding."""
    return ((values >= -0.01) & (values <= 1.01)).all(axis=0)


def add_up_to_one(rows: np.ndarray) -> bool:
    """Tells whether each row could be the result of a softmax."""
    return bool(rows.min() >= LOWEST_SCORE and (abs(rows.sum(axis=1) - 1) < 0.1).all())
