"""The names of a model's classes."""

import unicodedata
from pathlib import Path
from typing import Optional, Sequence, Tuple, Union

from edge.core.errors import UserError
from edge.models.catalogue import CatalogueEntry
from edge.models.label_files import read_labels
from edge.models.layout import ModelLayout
from edge.util.files import DATA_FOLDER

GivenLabels = Union[None, Path, Sequence[str]]  # the value of model.labels
_COCO_CLASSES = 80


def built_in_labels(entry: Optional[CatalogueEntry]) -> Tuple[str, ...]:
    """Returns the labels of a catalogue model, or else COCO's."""
    return labels_in_package(entry.labels if entry else "coco-80.txt")


def labels_in_package(file_name: str) -> Tuple[str, ...]:
    return tuple(read_labels(DATA_FOLDER / "models/labels" / file_name))


def choose_labels(given: GivenLabels, entry: Optional[CatalogueEntry], layout: ModelLayout) -> Tuple[str, ...]:
    """Returns a label for each class: the user's, the catalogue's, the model's own, COCO's, or else its number."""
    classes = layout.head.classes
    numbers = tuple(map(str, range(classes)))
    if given is None:
        may_be_coco = layout.head.located and classes == _COCO_CLASSES
        if entry is None and (layout.names or not may_be_coco):
            return layout.names or numbers
        given = built_in_labels(entry)
    if isinstance(given, Path):
        given = read_labels(given)
    labels = tuple(given)
    if layout.family == "ssd" and len(labels) == classes + 1 and labels[0].strip("_").lower() == "background":
        return labels[1:]
    if layout.head.class_count_unknown and labels:
        labels += numbers[len(labels) :]
    if len(labels) != classes:
        raise UserError(
            f"model.labels has {len(labels)} names, but the model has {classes} classes; give one for each class, in "
            "the model's order (in a text file: one a line, and nothing else)"
        )
    return labels


def normalise_label(name: str) -> str:
    """Returns a name without its case, and with accents in one form: macOS writes them as characters of their own."""
    return unicodedata.normalize("NFC", name.casefold())
