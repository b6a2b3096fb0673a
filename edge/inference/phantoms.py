"""Pictures that show whether a model invents objects ("phantoms"), as many do when their pixels are scaled wrongly.

A model is judged on generated pictures, and not on a camera's frames. So no real crowd can be taken for the fault, and
the fault shows even if the invented objects are of classes that the user has left out.
"""

from typing import List, Tuple

import numpy as np

from edge.core.picture import Picture
from edge.inference.selftest import SHAPE_COUNT, generated_picture

PHANTOMS_CAUSE = "the model reports many objects in a test picture that has none, so its results are wrong"
PHANTOMS_REMEDY = (
    "set model.preprocess to the mean and std that it was trained with, and check model.family or model.head"
)

_PICTURE_SIDE = 320  # pixels
_COLOURS_ACROSS = 5
_TOLERATED_IN_BLUR = 10  # a sound model may take a few patches of colour for something


def _blurred_picture() -> Picture:
    """Returns random colours that fade into each other, with no edge or texture. It is the same every time."""
    colours = np.random.RandomState(1).randint(0, 256, (3, _COLOURS_ACROSS, _COLOURS_ACROSS))
    positions = np.linspace(0, _COLOURS_ACROSS - 1, _PICTURE_SIDE)
    distances = abs(positions[:, None] - np.arange(_COLOURS_ACROSS))
    weights = np.maximum(1 - distances, 0)  # for linear interpolation between the two nearest colours
    channels = [weights @ channel @ weights.T for channel in colours]
    return Picture(np.dstack(channels).astype(np.uint8))


def pictures_without_objects() -> List[Tuple[Picture, int]]:
    """Returns each test picture, with the most boxes that a sound model reports in it.

    Some models invent objects only at edges, and others only in smooth areas, so there is a picture of each kind.
    """
    return [
        (generated_picture(_PICTURE_SIDE, _PICTURE_SIDE), SHAPE_COUNT),
        (_blurred_picture(), _TOLERATED_IN_BLUR),
    ]
