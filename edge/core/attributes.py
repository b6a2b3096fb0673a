"""What classifiers are asked about objects, and what they answer."""

from typing import Mapping, NamedTuple

from edge.core.region import Region


class Crop(NamedTuple):
    """The part of a frame that shows one tracked object, for one classifier to look at."""

    classifier: str
    track: int
    region: Region


class ClassifiedCrop(NamedTuple):
    crop: Crop
    scores: Mapping[str, float]  # of the classifier's best few labels


class Attribute(NamedTuple):
    """What one classifier has concluded from an object's crops."""

    label: str
    score: float


Attributes = Mapping[str, Attribute]  # of one object, by the classifier's name
