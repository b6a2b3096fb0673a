"""Opens the second models, which look at the crops of tracked objects.

A classifier is opened as a detector is, from a configuration in which it stands in the detector's place. So it gets the
same backend, engine cache and self-test.
"""

import re
from contextlib import contextmanager
from typing import TYPE_CHECKING, Callable, Hashable, Iterator, NamedTuple, Tuple

from edge.config.options import Config, DetectionConfig, ModelConfig
from edge.core.errors import EdgeError, UserError
from edge.inference.backend import Backend
from edge.inference.loader import ModelLoader

if TYPE_CHECKING:
    from edge.inference.gpu.engine_source import EngineSource

_BEST_LABELS = 5  # of each crop, that are reported
_SHARED_OPTIONS = ("source", "sha256", "labels", "preprocess", "input_size", "precision")  # `model` has them too
_SHARED_OPTION_OF_MODEL = re.compile(rf"(?<![\w./-])model\.(?=(?:{'|'.join(_SHARED_OPTIONS)})\b)")


class LoadedClassifier(NamedTuple):
    """A classifier that is ready for crops."""

    backend: Backend
    labels: Tuple[str, ...]
    needs_surroundings: bool = False  # its default preprocessing would cut off parts of an object

    @property
    def identity(self) -> Hashable:
        """Is equal for two classifiers that give the same answers."""
        return self.backend.model_sha256, self.backend.layout.input, self.labels, self.needs_surroundings


class ClassifierLoader:
    """Opens one of the configured classifiers. The constructor downloads it if need be.

    `save_memory` and `make_room` are as for `ModelLoader`.
    """

    def __init__(self, config: Config, name: str, save_memory: bool = False) -> None:
        self._name = name
        self._options = config.classifiers[name]
        with errors_of_classifier(name):
            self._loader = ModelLoader(config_of_classifier(config, name), save_memory, section=f"classifiers.{name}")

    def needs_build(self) -> bool:
        return self._loader.needs_build(self._loader.given_size)

    def engine_source(self) -> "EngineSource":
        """Returns what finds, builds or imports its engine. Use that inside `errors_of_classifier`."""
        return self._loader.engine_source(self._loader.given_size)

    def open(self, make_room: Callable[[], bool] = lambda: False) -> LoadedClassifier:
        """Returns the classifier. Builds its engine if need be."""
        with errors_of_classifier(self._name):
            backend, labels = self._loader.open(self._loader.given_size, make_room)
        cuts_objects = backend.layout.input.preprocessing.resize == "crop"
        return LoadedClassifier(backend, labels, cuts_objects and self._options.preprocess.resize is None)


def open_classifier(
    config: Config, name: str, make_room: Callable[[], bool] = lambda: False, save_memory: bool = False
) -> LoadedClassifier:
    """Returns a classifier that is ready for crops. Downloads it and builds its engine if need be."""
    return ClassifierLoader(config, name, save_memory).open(make_room)


def config_of_classifier(config: Config, name: str) -> Config:
    """Returns a configuration whose model is this classifier. Of the detector's options, it keeps only the backend."""
    options = config.classifiers[name]
    model = ModelConfig(
        **{option: getattr(options, option) for option in _SHARED_OPTIONS},
        family="classifier",
        backend=config.model.backend,
        contexts=1,  # crops run one at a time
    )
    if model.input_size == "auto":  # crops come in any shape, so there is nothing to fit the input to
        model = model.replace(input_size="native")
    if model.preprocess.resize not in (None, "crop") and model.preprocess.interpolation is None:
        # The default, cubic, belongs to ImageNet's centre crop. Whoever stretches or pads mostly does so with OpenCV.
        model = model.replace(preprocess=model.preprocess.replace(interpolation="linear"))
    detection = DetectionConfig(min_score=0.0, top_k=_BEST_LABELS, max_detections=_BEST_LABELS)
    return config.replace(model=model, detection=detection)


@contextmanager
def errors_of_classifier(name: str) -> Iterator[None]:
    """Makes the errors of a block name this classifier's options, where they name the same ones of `model`."""
    try:
        yield
    except EdgeError as error:
        message = _SHARED_OPTION_OF_MODEL.sub(f"classifiers.{name}.", str(error))
        if message == str(error):
            raise
        raise _with_message(error, message) from None


@contextmanager
def naming_classifier(name: str) -> Iterator[None]:
    """Puts the classifier's name before the errors of a block, for a command that opens several models."""
    try:
        yield
    except EdgeError as error:
        raise _with_message(error, f"classifiers.{name}: {error}") from None


def _with_message(error: EdgeError, message: str) -> EdgeError:
    """Returns an error that gives the same exit status."""
    return UserError(message) if isinstance(error, UserError) else EdgeError(message)
