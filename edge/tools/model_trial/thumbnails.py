"""Small copies of a trial's pictures, so that its memory does not grow with their size."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edge.tools.model_trial.samples import SamplePicture

THUMBNAIL_WIDTH = 360
THUMBNAIL_HEIGHT = 240


class Thumbnail(NamedTuple):
    file: Path
    name: str
    pixels: np.ndarray  # BGR
    scale: float  # its pixels for one of the picture's


def thumbnail_of(sample: SamplePicture) -> Thumbnail:
    picture = sample.picture
    scale = min(THUMBNAIL_WIDTH / picture.width, THUMBNAIL_HEIGHT / picture.height)
    size = max(1, int(picture.width * scale)), max(1, int(picture.height * scale))
    return Thumbnail(sample.file, sample.name, cv2.resize(picture.bgr(), size, interpolation=cv2.INTER_AREA), scale)
