"""Finds motion that no track explains, and learns to pass over motion in which close-ups find nothing."""

import math
from typing import Iterable, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from edge.config.lists import Shape
from edge.core.picture import Picture
from edge.scene.geometry import Box
from edge.scene.looks.scales import LookScales
from edge.scene.motion_cells import CellGrid

_SAMPLE_STEP = 1.5  # pixels of the model's input, in the look at the whole
_CELL = 2  # samples each way. An object that moves within one cell does not change it, so they must be small
_PLACE = 8  # cells each way

_MOVING_SHARE = 0.2  # of a box's cells that must have changed for it to show a moving object
_MARKED_CHANGE = 100  # of a cell that `moving_places` is told to count as moving. A walker's change is about as much

# A place's usual motion is that in which close-ups have found nothing, as in a tree.
_ABOVE_USUAL = 2.0  # times that, from which motion is new
_LEARNING_SHARE = 0.25  # of its motion that each fruitless close-up adds, so that the third ends them
_USUAL_HALF_LIFE = 300.0  # seconds

_Slices = Tuple[slice, slice]  # rows and columns


class MovingPlace(NamedTuple):
    row: int
    column: int
    box: Box  # around its cells that moved
    strength: float  # the sum of its cells' changes
    usual_strength: float
    looked_at: float  # when a close-up was last taken for it

    @property
    def is_new(self) -> bool:
        """Whether this is more than the place's usual motion."""
        return self.strength > _ABOVE_USUAL * self.usual_strength

    @property
    def size(self) -> float:
        """The size of what moves. It goes by the height, since moving sideways makes a wide trail."""
        return self.box[3] - self.box[1]


class FarMotion:
    """Watches one view in pictures like `picture`."""

    def __init__(self, picture: Picture, scales: LookScales, masks: Sequence[Shape]) -> None:
        self._view = scales.view
        self._grid = CellGrid(picture, scales.view, max(1, round(_SAMPLE_STEP * scales.zoom)), _CELL, masks)
        self._sums: Optional[np.ndarray] = None
        self._sampled_at = -math.inf
        self._changes: Optional[np.ndarray] = None  # of the cells at the last sample, if any moved

        places = math.ceil(self._grid.rows / _PLACE), math.ceil(self._grid.columns / _PLACE)
        self._usual = np.zeros(places)
        self._looked_at = np.full(places, -math.inf)
        self._moved_before: Optional[np.ndarray] = None  # the places at or beside which the sample before had motion

    def sample(self, picture: Picture, now: float) -> None:
        """Compares the picture with the one that was sampled before."""
        sums = self._grid.sums(picture)
        if self._sums is not None:
            self._changes = self._grid.motion(self._sums, sums)
            self._usual *= 0.5 ** ((now - self._sampled_at) / _USUAL_HALF_LIFE)
        self._sums = sums
        self._sampled_at = now

    def has_moved(self, box: Box) -> bool:
        """Tells whether the last sample found motion on a box."""
        return self._changes is not None and bool(self._changes[self._cells_of(box)].any())

    def is_moving(self, box: Box) -> bool:
        """Tells whether the last sample found motion on so much of a box that what it shows is moving."""
        if self._changes is None:
            return False
        cells = self._changes[self._cells_of(box)]
        return bool(np.count_nonzero(cells) > _MOVING_SHARE * cells.size)

    def moving_places(self, explained: Iterable[Box], marked: Sequence[Box]) -> List[MovingPlace]:
        """Returns where this sample and the one before found motion outside `explained`. Call it once for each sample.

        The boxes in `marked` count as moving, whether or not they do.
        """
        changes = self._unexplained_changes(explained, marked)
        moved_before = self._moved_before
        if changes is None:
            self._moved_before = None
            return []
        place_rows, place_columns = self._usual.shape
        by_place = changes.reshape(place_rows, _PLACE, place_columns, _PLACE)
        strengths = by_place.sum(axis=1, dtype=np.int16).sum(axis=2)
        moved = strengths > 0
        self._moved_before = _with_neighbours(moved)
        if moved_before is None:
            return []

        # A raindrop or a change of light is over by the next sample, and a near object has a track by then.
        rows, columns = np.nonzero(moved & moved_before)
        boxes = self._boxes_around(by_place[rows, :, columns] > 0, rows, columns)
        strengths = strengths[rows, columns]
        usual = self._usual[rows, columns]
        looked_at = self._looked_at[rows, columns]
        places = zip(rows.tolist(), columns.tolist(), boxes, strengths.tolist(), usual.tolist(), looked_at.tolist())
        return [MovingPlace(*fields) for fields in places]

    def note_close_up(self, place: MovingPlace, now: float) -> None:
        """Notes that a close-up shows a place. That counts as fruitless until `note_object` says otherwise."""
        index = place.row, place.column
        self._usual[index] += _LEARNING_SHARE * place.strength
        self._looked_at[index] = now

    def note_object(self, box: Box) -> None:
        """Notes that close-ups see an object move in a box, so that any motion there is worth a look again."""
        self._usual[self._cells_of(box, cells_per_step=_PLACE)] = 0

    def _unexplained_changes(self, explained: Iterable[Box], marked: Sequence[Box]) -> Optional[np.ndarray]:
        """Returns the cells' changes, padded to whole places, or None if none is left."""
        if self._changes is None and not marked:
            return None
        place_rows, place_columns = self._usual.shape
        changes = np.zeros((place_rows * _PLACE, place_columns * _PLACE), np.int16)
        if self._changes is not None:
            changes[: self._grid.rows, : self._grid.columns] = self._changes
            for box in explained:
                changes[self._cells_of(box)] = 0
        for box in marked:
            changes[self._cells_of(box)] = _MARKED_CHANGE
        return changes if changes.any() else None

    def _cells_of(self, box: Box, cells_per_step: int = 1) -> _Slices:
        """Returns the cells that a box touches, or with `cells_per_step` the places."""
        width = self._grid.cell_width * cells_per_step
        height = self._grid.cell_height * cells_per_step
        left = self._view.x1
        top = self._view.y1
        rows = slice(max(0, int((box[1] - top) / height)), max(0, math.ceil((box[3] - top) / height)))
        columns = slice(max(0, int((box[0] - left) / width)), max(0, math.ceil((box[2] - left) / width)))
        return rows, columns

    def _boxes_around(self, moved: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> List[Box]:
        """Returns the box around the moving cells of each place. `moved` is (places, cell rows, cell columns)."""
        lefts, rights = _extents(moved.any(axis=1), columns) * self._grid.cell_width + self._view.x1
        tops, bottoms = _extents(moved.any(axis=2), rows) * self._grid.cell_height + self._view.y1
        return list(zip(lefts.tolist(), tops.tolist(), rights.tolist(), bottoms.tolist()))


def _extents(moved: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Returns, along one axis, each place's first cell that moved, and the cell after its last."""
    first = moved.argmax(axis=1)
    end = _PLACE - moved[:, ::-1].argmax(axis=1)
    return np.array([first, end]) + places * _PLACE


def _with_neighbours(places: np.ndarray) -> np.ndarray:
    """Returns True for each place that is True or touches one that is."""
    taller = places.copy()
    taller[1:] |= places[:-1]
    taller[:-1] |= places[1:]
    wider = taller.copy()
    wider[:, 1:] |= taller[:, :-1]
    wider[:, :-1] |= taller[:, 1:]
    return wider
