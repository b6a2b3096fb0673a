"""The result of detection."""

from typing import Dict, List, Sequence, Sized, Tuple

import numpy as np

# The columns of a result table are x1, y1, x2, y2, the score and the class id. Those of the extras follow.
SCORE_COLUMN = 4
CLASS_COLUMN = 5
FIXED_COLUMNS = 6
IMPOSSIBLE_OUTPUT = (
    "the model gave NaN, or scores outside 0 to 1, so boxes may be missing; check model.family and model.preprocess, "
    "or set model.precision: fp32"
)


class Detections:
    """What was found in one frame, best score first. Its length is the number of boxes, n, which may be 0."""

    def __init__(
        self,
        table: np.ndarray,
        extras: Sequence[Tuple[str, Sized]] = (),
        truncated: int = 0,
        invalid: int = 0,
        located: bool = True,
    ) -> None:
        self._table = table
        self._extras = extras  # the name of each further feature, and an item for each of its columns
        self.located = located  # False for a classifier, each of whose boxes is the whole frame
        self.truncated = truncated  # candidates that top_k kept out of NMS
        self.invalid = invalid  # rows of the model's output that held impossible numbers

    @property
    def boxes(self) -> np.ndarray:
        """(n, 4) float32: x1, y1, x2, y2 in the frame's pixels, clipped to it."""
        return self._table[:, :4]

    @property
    def scores(self) -> np.ndarray:
        """(n,) float32, from 0 to 1."""
        return self._table[:, SCORE_COLUMN]

    @property
    def class_ids(self) -> np.ndarray:
        """(n,) int32: indexes into the detector's labels."""
        return self._table[:, CLASS_COLUMN].astype(np.int32)

    @property
    def extra(self) -> Dict[str, np.ndarray]:
        """Additional per-box features by name, each (n, columns) float32, with points in the frame's pixels."""
        extra = {}
        column = FIXED_COLUMNS
        for name, roles in self._extras:
            extra[name] = self._table[:, column : column + len(roles)]
            column += len(roles)
        return extra

    @property
    def columns(self) -> int:
        """The length of each of `rows`."""
        return self._table.shape[1]

    def rows(self) -> List[List[float]]:
        """Returns the table as lists. For a few boxes, plain Python costs less than numpy's operations."""
        return self._table.tolist()

    def only(self, rows: List[int], truncated: int) -> "Detections":
        """Returns the detections in these rows."""
        return Detections(self._table.take(rows, axis=0), self._extras, truncated, self.invalid, self.located)

    def with_table(self, table: np.ndarray, truncated: int, invalid: int) -> "Detections":
        """Returns other detections of the same model. The table has the columns of `rows`."""
        return Detections(table, self._extras, truncated, invalid, self.located)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"<Detections: {len(self)} boxes>"
