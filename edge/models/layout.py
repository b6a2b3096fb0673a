"""A model as data: what its input expects, where boxes, scores and extras lie in its outputs, and how they are coded.

One numpy decoder and one kernel read these descriptions. The enumerations are mirrored in
edge/inference/gpu/kernels/job.cuh.
"""

import operator
from enum import Enum, IntEnum
from functools import reduce
from typing import NamedTuple, Optional, Tuple

from edge.models.head_description import HeadDescription

# Scores lie between 0 and 1, but for rounding. On aarch64, ONNX Runtime's Sigmoid gives as little as -6e-08.
LOWEST_SCORE = -1e-4
HIGHEST_SCORE = 1.01

# The factors of BoxCoding.PRIOR, which its models call variances. kernels/decode.cu has them too.
CENTRE_VARIANCE = 0.1
SIZE_VARIANCE = 0.2


class Tensor(NamedTuple):
    name: str
    shape: Tuple[int, ...]  # -1 where the file leaves a size open
    dtype: str  # numpy's name for it

    def __str__(self) -> str:
        return f"{self.name} {self.dtype}{list(self.shape)}"

    @property
    def size(self) -> int:
        """Returns how many numbers it holds."""
        return reduce(operator.mul, self.shape, 1)

    def with_batch(self, batch: int) -> "Tensor":
        return self._replace(shape=(batch, *self.shape[1:]))


class Preprocessing(NamedTuple):
    color: str  # bgr, rgb or grey
    mean: Tuple[float, ...]  # in pixel levels, in the order of `color`
    std: Tuple[float, ...]
    resize: str  # letterbox, top_left, stretch or crop
    pad: int  # the pixel level around a picture that does not fill the input
    crop: float = 1.0  # the share of the largest possible middle that `resize: crop` takes
    interpolation: str = "linear"  # or cubic

    @property
    def channels(self) -> int:
        return 1 if self.color == "grey" else 3


class InputLayout(NamedTuple):
    tensor: Tensor
    width: int
    height: int
    channels_last: bool
    preprocessing: Preprocessing
    stacked: bool = False  # the tensor is four pictures of every second pixel, as after ONNX's SpaceToDepth


class Field(NamedTuple):
    """Some columns of a table in an output tensor.

    In the flattened tensor, the value of a row and column lies at `offset + row * row_step + column * step`.
    """

    tensor: str
    offset: int
    row_step: int
    step: int = 1

    def column(self, index: int) -> "Field":
        """Returns the field that starts at this column."""
        return self._replace(offset=self.offset + index * self.step)


class BoxCoding(IntEnum):
    CORNERS = 0  # x1, y1, x2, y2
    CENTER = 1  # centre and size
    GRID = 2  # centre = (xy + cell) * stride, size = exp(wh) * stride
    NONE = 3  # a classifier: each row is a class, and stands for the whole frame
    ANCHOR = 4  # logits: centre = (2 * sigmoid(xy) - 0.5 + cell) * stride, size = (2 * sigmoid(wh))^2 * anchor
    DISTRIBUTION = 5  # for each side, logits of its distance from the cell's point being 0, 1, 2, ... cells
    DISTANCES = 6  # of the left, top, right and bottom side from the cell's point, in cells
    ANCHOR_AFTER_SIGMOID = 7  # as ANCHOR, where the graph has applied the sigmoid already
    DARKNET = 8  # logits: centre = (sigmoid(xy) + cell) * stride, size = exp(wh) * anchor
    PRIOR = 9  # centre = (cell + 0.5) * stride + 0.1 * xy * anchor, size = exp(0.2 * wh) * anchor

    @property
    def on_a_grid(self) -> bool:
        """Tells whether a row's coordinates count from its cell."""
        return self not in (BoxCoding.CORNERS, BoxCoding.CENTER, BoxCoding.NONE)

    @property
    def uses_anchors(self) -> bool:
        return self in (BoxCoding.ANCHOR, BoxCoding.ANCHOR_AFTER_SIGMOID, BoxCoding.DARKNET, BoxCoding.PRIOR)


class ScoreCoding(IntEnum):
    PLAIN = 0  # the best class's score, times the objectness if there is one
    SQUARE_ROOT = 1  # the square root of the plain score
    SOFTMAX = 2  # logits, with a last column that means "no object"
    LOGITS = 3  # a classifier's logits, so the softmax runs down the rows
    WRAPPED = 4  # plain, but a negative score is 1 too low, as from EfficientNMS in FP16 on JetPack 4
    SIGMOID = 5  # plain, but the scores and the objectness are logits


class ColumnRole(IntEnum):
    """What a column of an extra is. An x or y is mapped to the frame."""

    VALUE = 0
    X = 1
    Y = 2
    LOGIT = 3  # a value that is reported after a sigmoid


class PointCoding(Enum):
    """The unit of an extra's x and y. On a grid, they count from the top left corner of the row's cell."""

    PLAIN = "plain"  # that of the boxes: a cell on a grid
    DOUBLED = "doubled"  # two cells, as in the raw head of a YOLOv8 pose model
    ANCHOR = "anchor"  # the anchor's width and height, as in YOLOv5-face
    PRIOR = "retinaface"  # a tenth of those, and counted from the cell's middle instead


class Extra(NamedTuple):
    """An additional per-box feature, such as landmarks."""

    name: str
    roles: Tuple[ColumnRole, ...]  # one for each column


class Level(NamedTuple):
    """Consecutive rows that share a grid, such as one level of a feature pyramid. Each row is a candidate box."""

    rows: int
    boxes: Field
    scores: Field  # a column for each class, or a single one beside `class_ids`
    objectness: Optional[Field] = None
    class_ids: Optional[Field] = None
    row_count: Optional[Field] = None  # how many of the rows are filled
    extras: Tuple[Field, ...] = ()  # one for each of the head's extras
    grid_width: int = 1  # in cells
    stride: int = 1  # pixels of the input per cell
    anchor: Optional[Tuple[float, float]] = None  # a width and a height in pixels, for the codings that scale one


class Head(NamedTuple):
    """Says how to decode a model's outputs."""

    levels: Tuple[Level, ...]
    classes: int
    boxes: BoxCoding
    scores: ScoreCoding = ScoreCoding.PLAIN
    scale: Tuple[float, float] = (1.0, 1.0)  # from decoded coordinates to the input's pixels
    nms: bool = True  # False where the network removes its own duplicates
    extras: Tuple[Extra, ...] = ()
    class_count_unknown: bool = False  # the model does not tell how many classes it has, and `classes` is only a bound
    bins: int = 1  # the columns for each side of a box, which only BoxCoding.DISTRIBUTION has several of
    cell_offset: float = 0.5  # where in its cell the point lies that a box's distances count from, in cells
    points: PointCoding = PointCoding.PLAIN

    @property
    def located(self) -> bool:
        """Tells whether the model gives boxes, which a classifier does not."""
        return self.boxes != BoxCoding.NONE

    @property
    def rows(self) -> int:
        return sum(level.rows for level in self.levels)

    @property
    def roles(self) -> Tuple[ColumnRole, ...]:
        """Returns the roles of all extra columns, in order."""
        return tuple(role for extra in self.extras for role in extra.roles)

    def score_columns(self, level: Level) -> int:
        """Returns how many scores each row of a level has."""
        if level.class_ids or not self.located:
            return 1
        if self.scores == ScoreCoding.SOFTMAX:
            return self.classes + 1  # the last one means "no object"
        return self.classes

    def gain(self, level: Level, role: ColumnRole) -> float:
        """Returns the factor that turns a column of an extra into the boxes' unit."""
        if role not in (ColumnRole.X, ColumnRole.Y) or self.points == PointCoding.PLAIN:
            return 1.0
        if self.points == PointCoding.DOUBLED:
            return 2.0
        assert level.anchor is not None
        anchor_in_cells = level.anchor[role - ColumnRole.X] / level.stride
        return CENTRE_VARIANCE * anchor_in_cells if self.points == PointCoding.PRIOR else anchor_in_cells

    def shift(self, role: ColumnRole) -> float:
        """Returns what is added to a column of an extra after its gain, so that it counts from the cell's corner."""
        return 0.5 if role in (ColumnRole.X, ColumnRole.Y) and self.points == PointCoding.PRIOR else 0.0


class ModelLayout(NamedTuple):
    """Says how to feed a model and read it. Its tensors are one frame's; in a batch, the next frame's follow."""

    family: str
    input: InputLayout
    outputs: Tuple[Tensor, ...]
    head: Head
    names: Optional[Tuple[str, ...]] = None  # of the classes, if the model tells them
    batch: int = 1
    description: Optional[HeadDescription] = None  # what `head` was compiled from
