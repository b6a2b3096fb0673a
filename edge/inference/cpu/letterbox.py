"""Fits a frame, or a region of it, into the network's input. It is the twin of kernels/letterbox.cu."""

from typing import NamedTuple, Optional

import numpy as np

from edge.core.picture import Picture
from edge.core.region import Region
from edge.models.layout import InputLayout


class Placement(NamedTuple):
    """Where a region of a frame lies in the network's input."""

    region: Region
    left: int  # the resized region's rectangle in the input; a crop's reaches beyond it
    top: int
    width: int
    height: int
    zoom_x: float  # frame pixels per input pixel
    zoom_y: float


def place_frame(frame_width: int, frame_height: int, target: InputLayout) -> Placement:
    """Works out the placement of a whole frame."""
    return place_region(Region(0, 0, frame_width, frame_height), target)


def place_region(region: Region, target: InputLayout) -> Placement:
    """Works out a region's placement. It rounds as each convention's training code does, so that results match."""
    resize = target.preprocessing.resize
    if resize == "stretch":
        left = top = 0
        width = target.width
        height = target.height
        zoom_x = region.width / width
        zoom_y = region.height / height
    elif resize == "crop":
        least_width = int(target.width / target.preprocessing.crop)
        least_height = int(target.height / target.preprocessing.crop)
        width = max(least_width, least_height * region.width // region.height)
        height = max(least_height, least_width * region.height // region.width)
        left = round((target.width - width) / 2)
        top = round((target.height - height) / 2)
        zoom_x = region.width / width
        zoom_y = region.height / height
    else:
        ratio = min(target.width / region.width, target.height / region.height)
        zoom_x = zoom_y = 1 / ratio
        if resize == "top_left":
            width = max(1, int(region.width * ratio))
            height = max(1, int(region.height * ratio))
            left = top = 0
        else:
            width = max(1, round(region.width * ratio))
            height = max(1, round(region.height * ratio))
            left = (target.width - width) // 2
            top = (target.height - height) // 2
    return Placement(region, left, top, width, height, zoom_x, zoom_y)


def letterbox(picture: Picture, target: InputLayout, region: Optional[Region] = None) -> np.ndarray:
    """Returns the network's input tensor for a picture or a region of it: resized, padded and normalised."""
    preprocessing = target.preprocessing
    placement = place_region(region or Region(0, 0, picture.width, picture.height), target)
    canvas = np.full((target.height, target.width, 3), preprocessing.pad, np.uint8)
    top = max(0, placement.top)
    left = max(0, placement.left)
    canvas[top : top + placement.height, left : left + placement.width] = _resized(picture, placement, target)
    if preprocessing.color == "rgb":
        canvas = canvas[..., ::-1]
    elif preprocessing.color == "grey":
        canvas = _grey(canvas)
    planes = canvas.transpose(2, 0, 1).astype(np.float32, order="C")
    if any(preprocessing.mean) or set(preprocessing.std) != {1}:
        planes -= np.array(preprocessing.mean[: len(planes)], np.float32)[:, None, None]
        planes /= np.array(preprocessing.std[: len(planes)], np.float32)[:, None, None]
    if target.stacked:
        planes = np.concatenate([planes[:, row::2, column::2] for row in (0, 1) for column in (0, 1)])
    tensor = planes.transpose(1, 2, 0) if target.channels_last else planes
    return np.ascontiguousarray(tensor[None], target.tensor.dtype)


def _grey(bgr: np.ndarray) -> np.ndarray:
    """Returns a picture of one channel."""
    import cv2

    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)[..., None]


def _resized(picture: Picture, placement: Placement, target: InputLayout) -> np.ndarray:
    """Returns the part of the resized region that shows in the input."""
    region = placement.region
    pixels = picture.bgr()[region.y1 : region.y2, region.x1 : region.x2]
    left = max(0, -placement.left)
    top = max(0, -placement.top)
    width = min(placement.width, target.width)
    height = min(placement.height, target.height)
    if target.preprocessing.interpolation == "linear":
        import cv2

        resized = cv2.resize(pixels, (placement.width, placement.height))
        return resized[top : top + height, left : left + width]
    from PIL import Image

    part_of_region = (
        left * region.width / placement.width,
        top * region.height / placement.height,
        (left + width) * region.width / placement.width,
        (top + height) * region.height / placement.height,
    )
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.BICUBIC, part_of_region))
