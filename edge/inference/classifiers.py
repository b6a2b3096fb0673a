"""Opens the second models, which look at the crops of tracked objects."""

from typing import NamedTuple, Tuple

from edge.inference.backend import Backend


class LoadedClassifier(NamedTuple):
    """A classifier that is ready for crops."""

    backend: Backend
    labels: Tuple[str, ...]
