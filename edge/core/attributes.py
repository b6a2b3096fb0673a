"""What classifiers are asked about objects, and what they answer."""

from typing import Any, Dict, Mapping, NamedTuple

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


def attribute_labels(attributes: Attributes) -> Dict[str, str]:
    return {classifier: attribute.label for classifier, attribute in attributes.items()}


def attribute_words(labels: Mapping[str, str]) -> str:
    """Returns an object's labels, which come by classifier, as in `helmet: bare, vest: red`."""
    return ", ".join(f"{classifier}: {label}" for classifier, label in labels.items())


def attribute_fields(attributes: Attributes) -> Dict[str, Any]:
    """Returns the field `attributes` of a detection or an event, or no field for an object that has none."""
    if not attributes:
        return {}
    by_name = {name: {"label": label, "score": round(score, 4)} for name, (label, score) in attributes.items()}
    return {"attributes": by_name}
