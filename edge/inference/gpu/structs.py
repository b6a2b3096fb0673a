"""The structs of kernels/job.cuh as numpy types, and the functions that fill them from a model's layout."""

from functools import lru_cache
from typing import Any, Mapping, NamedTuple, Optional, Tuple

import numpy as np

from edge.core.colour import Colour
from edge.core.errors import UserError
from edge.inference.backend import Selection
from edge.inference.cpu.decode import objectness_floor
from edge.inference.cpu.letterbox import Placement
from edge.inference.gpu.device import DeviceMemory, size_of
from edge.models.layout import HIGHEST_SCORE, LOWEST_SCORE, Field, ModelLayout, Tensor


def _declare(*declarations: Tuple[Any, str]) -> np.dtype:
    """Makes a C struct. As in C, each declaration is a type and the names of one or more members."""
    members = []
    for member_type, names in declarations:
        members += [(name, member_type) for name in names.split()]
    return np.dtype(members, align=True)


_POINTER = np.uint64
_INT = np.int32
_FLOAT = np.float32

_FIXED_POINT_ONE = 1 << 20

YUV_FACTORS = _declare((_INT, "black from_y blue_from_u green_from_u green_from_v red_from_v"))
LOOK = _declare(
    (_POINTER, "pixels"),
    (_INT, "nv12"),
    (YUV_FACTORS, "yuv"),
    (_INT, "frame_width frame_height region_x region_y region_width region_height left top width height"),
    (_FLOAT, "zoom_x zoom_y step_x step_y"),
)
INPUT = _declare(
    (_POINTER, "tensor"),
    (_INT, "dtype width height channels channels_last stacked rgb pad"),
    ((_FLOAT, 3), "mean std"),
)
FIELD = _declare(
    (_POINTER, "data"),
    (_INT, "dtype row_step step"),
)
EXTRA_COLUMN = _declare(
    (FIELD, "field"),
    (_FLOAT, "gain shift"),
)
LEVEL = _declare(
    (FIELD, "boxes scores objectness class_ids row_count"),
    (_INT, "first_row grid_width"),
    (_FLOAT, "scale_x scale_y anchor_width anchor_height"),
)
CANDIDATE = _declare(
    ((_FLOAT, 4), "box"),
    (_INT, "class_id"),
)
COUNTS = _declare((_INT, "kept candidates invalid unused"))
JOB = _declare(
    (_POINTER, "levels extras roles reported_as with_nms counts keys candidates kept"),
    (_INT, "level_count rows classes extra_columns bins box_coding score_coding nms top_k limit result_size"),
    (_FLOAT, "min_score objectness_floor lowest_score highest_score iou cell_offset"),
)
KEY_BYTES = 8
DTYPE_CODES = {"float32": 1, "float16": 2, "int32": 3, "int64": 4}  # the enum Dtype, in which 0 is ABSENT

Members = Tuple[Any, ...]  # the values of one struct, in its order


def _members(struct: np.dtype, **values: Any) -> Members:
    return tuple(values[name] for name in struct.names)


class DevicePixels(NamedTuple):
    """Where a frame lies on the device, and how."""

    address: int
    nv12: bool
    colour: Colour
    width: int
    height: int


@lru_cache(maxsize=None)
def _yuv_members(colour: Colour) -> Members:
    factors = colour.factors()
    values = {name: round(factor * _FIXED_POINT_ONE) for name, factor in factors._asdict().items()}
    values["black"] = factors.black
    return _members(YUV_FACTORS, **values)


def look_struct(pixels: DevicePixels, placement: Placement) -> np.ndarray:
    """Returns the Look struct for a region of a frame."""
    region = placement.region
    members = _members(
        LOOK,
        pixels=pixels.address,
        nv12=pixels.nv12,
        yuv=_yuv_members(pixels.colour),
        frame_width=pixels.width,
        frame_height=pixels.height,
        region_x=region.x1,
        region_y=region.y1,
        region_width=region.width,
        region_height=region.height,
        step_x=region.width / placement.width,
        step_y=region.height / placement.height,
        **placement._asdict(),
    )
    return np.array([members], LOOK)


def input_structs(layout: ModelLayout, addresses: Mapping[str, int]) -> np.ndarray:
    """Returns an Input struct for each frame of the batch. `addresses` are those of the engine's tensors."""
    target = layout.input
    inputs = [
        _members(
            INPUT,
            tensor=_address_in_batch(target.tensor, addresses, frame),
            dtype=_dtype_code(target.tensor),
            width=target.width,
            height=target.height,
            channels=target.preprocessing.channels,
            channels_last=target.channels_last,
            stacked=target.stacked,
            rgb=target.preprocessing.color == "rgb",
            pad=target.preprocessing.pad,
            mean=target.preprocessing.mean,
            std=target.preprocessing.std,
        )
        for frame in range(layout.batch)
    ]
    return np.array(inputs, INPUT)


def job_structs(
    layout: ModelLayout, selection: Selection, addresses: Mapping[str, int], result_bytes: int, memory: DeviceMemory
) -> np.ndarray:
    """Returns a Job struct for each frame of the batch, and allocates in `memory` all that those point to."""
    head = layout.head
    with_nms = selection.classes_with_nms(head)
    jobs = []
    for frame in range(layout.batch):
        levels, extras = _level_and_extra_structs(layout, addresses, frame)
        job = _members(
            JOB,
            levels=memory.upload(levels),
            extras=memory.upload(extras),
            roles=memory.upload(np.array(head.roles, _INT)),
            reported_as=memory.upload(selection.reported_classes(head.classes)),
            with_nms=memory.upload(with_nms),
            counts=memory.upload(np.zeros(1, COUNTS)),
            keys=memory.allocate(head.rows * KEY_BYTES),
            candidates=memory.allocate(head.rows * CANDIDATE.itemsize),
            kept=memory.allocate(selection.limit * KEY_BYTES),
            level_count=len(levels),
            rows=head.rows,
            classes=head.classes,
            extra_columns=len(head.roles),
            bins=head.bins,
            box_coding=head.boxes,
            score_coding=head.scores,
            nms=with_nms.any(),
            top_k=selection.top_k,
            limit=selection.limit,
            result_size=result_bytes,
            min_score=selection.min_score,
            objectness_floor=objectness_floor(head, selection.min_score),
            lowest_score=LOWEST_SCORE,
            highest_score=HIGHEST_SCORE,
            iou=selection.iou,
            cell_offset=head.cell_offset,
        )
        jobs.append(job)
    return np.array(jobs, JOB)


def _level_and_extra_structs(
    layout: ModelLayout, addresses: Mapping[str, int], frame: int
) -> Tuple[np.ndarray, np.ndarray]:
    """Returns one frame's Level structs, and its ExtraColumn structs, level by level."""
    head = layout.head
    tensors = {tensor.name: tensor for tensor in layout.outputs}

    def field_members(field: Optional[Field]) -> Members:
        if field is None:
            return _members(FIELD, data=0, dtype=0, row_step=0, step=0)
        tensor = tensors[field.tensor]
        address = _address_in_batch(tensor, addresses, frame) + field.offset * np.dtype(tensor.dtype).itemsize
        return _members(FIELD, data=address, dtype=_dtype_code(tensor), row_step=field.row_step, step=field.step)

    levels = []
    extras = []
    first_row = 0
    for level in head.levels:
        anchor_width, anchor_height = level.anchor or (0, 0)
        members = _members(
            LEVEL,
            boxes=field_members(level.boxes),
            scores=field_members(level.scores),
            objectness=field_members(level.objectness),
            class_ids=field_members(level.class_ids),
            row_count=field_members(level.row_count),
            first_row=first_row,
            grid_width=level.grid_width,
            scale_x=level.stride * head.scale[0],
            scale_y=level.stride * head.scale[1],
            anchor_width=anchor_width,
            anchor_height=anchor_height,
        )
        levels.append(members)
        first_row += level.rows
        for field, extra in zip(level.extras, head.extras):
            for column, role in enumerate(extra.roles):
                column_field = field_members(field.column(column))
                gain = head.gain(level, role)
                extras.append(_members(EXTRA_COLUMN, field=column_field, gain=gain, shift=head.shift(role)))
    return np.array(levels, LEVEL), np.array(extras, EXTRA_COLUMN)


def _dtype_code(tensor: Tensor) -> int:
    if tensor.dtype not in DTYPE_CODES:
        raise UserError(f"the GPU path cannot read {tensor}; export the model with {', '.join(DTYPE_CODES)} tensors")
    return DTYPE_CODES[tensor.dtype]


def _address_in_batch(tensor: Tensor, addresses: Mapping[str, int], frame: int) -> int:
    return addresses[tensor.name] + frame * size_of(tensor)
