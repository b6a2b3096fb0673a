"""Settles a model's preprocessing from its family, its graph and the user's options, or asks for it.

Detectors of one family are trained alike, but every classifier has the same shape, however it was trained. With the
wrong colour order or scaling it still names a class for every picture, often with a high score, so nothing would show
the mistake. So most classifiers are refused until the user gives their preprocessing.
"""

from typing import Any, Dict, List, Mapping, Optional, Sequence

from edge.core.errors import UserError
from edge.models.layout import Head, Preprocessing
from edge.models.metadata import ModelMetadata

_NO_MEAN = (0, 0, 0)
_LEVELS = {"mean": _NO_MEAN, "std": (1, 1, 1)}  # pixels from 0 to 255
_FRACTIONS = {"mean": _NO_MEAN, "std": (255, 255, 255)}  # from 0 to 1
_YOLO_PAD = 114
_IMAGENET_CLASSES = 1000
# timm's preprocessing for ImageNet, which release 0.2.0 took for any classifier.
_IMAGENET = {"color": "rgb", "mean": (123.675, 116.28, 103.53), "std": (58.395, 57.12, 57.375), "resize": "crop"}

# The options that must be known, each with its usual values. `crop`, `pad` and `interpolation` only refine `resize`.
_DETECTOR_OPTIONS = {
    "color": "rgb or bgr",
    "mean": "in pixel levels: 0, or one for each channel",
    "std": "255 for values from 0 to 1, 1 for 0 to 255, or one for each channel",
    "resize": "letterbox, top_left or stretch",
}
_CLASSIFIER_OPTIONS = {
    "color": "rgb or bgr",
    "mean": "in pixel levels: 0, or 127.5 for values from -1 to 1, or one for each channel",
    "std": "255 for values from 0 to 1, 127.5 for -1 to 1, 1 for 0 to 255, or one for each channel",
    "resize": "stretch, crop or letterbox",
}
_TRY_THE_USUAL = (
    "`edge model try MODEL PICTURES` compares the usual values on your own pictures, and prints these lines"
)


class PreprocessingUnknown(UserError):
    """Neither a model's file nor the user says how its pictures are prepared."""


def with_stand_ins(given: Mapping[str, Any]) -> Dict[str, Any]:
    """Fills in the options that are not given, for a caller that needs a model's layout and none of its results."""
    return {**_IMAGENET, **given}


def choose_preprocessing(
    usual: Optional[Preprocessing],
    given: Mapping[str, Any],
    metadata: ModelMetadata,
    grey: bool,
    head: Head,
    section: str,
) -> Preprocessing:
    """Returns the preprocessing. `usual` is the family's, if there is one. Raises UserError."""
    if not head.located:
        _require_classifier_options(given, metadata, head.classes, grey, section)
    if given.get("color") == "grey" and not grey:
        raise UserError(f"this model takes three colours, and not grey; set {section}.preprocess.color to rgb or bgr")
    values = dict(usual._asdict()) if usual else {}
    if usual and metadata.task == "classify":  # Ultralytics' classifiers scale pixels as its detectors do
        values.update(_FRACTIONS, crop=1.0)
    # A classifier's reversal tells nothing, since classifiers are trained in either order.
    if usual and metadata.reverses_colours and head.located:
        values["color"] = "bgr" if usual.color == "rgb" else "rgb"
    cause = "this model's outputs do not tell how its pictures are prepared"
    if metadata.pixel_scaling and not {"mean", "std"} & set(given):
        gain, offset = metadata.pixel_scaling
        expected = _pixels_for_scaling(gain, offset)
        values.update(expected)
        if expected and not offset and usual and any(usual.mean):
            cause = "this model scales its pixels itself, but subtracts no mean, as others of its family need"
            del values["mean"], values["std"]
    values.update(given)
    if grey:
        values["color"] = "grey"
    missing = [name for name in _DETECTOR_OPTIONS if name not in values]
    if missing:
        raise PreprocessingUnknown(_request(cause, missing, section, has_family=usual is not None))
    values.setdefault("pad", _YOLO_PAD if set(values["std"]) <= {1, 255} else 0)
    return Preprocessing(**values)


def _pixels_for_scaling(gain: float, offset: float) -> Mapping[str, Any]:
    """Returns the mean and std for a graph that normalises its pixels itself, or nothing for any other arithmetic.

    Networks take values that span 1 to 6, or 255. So a graph's gain shows which span it expects to be given.
    """
    subtracts_a_mean = abs(gain - 1) < 0.01 and offset < -50
    if 0.9 < gain * 255 < 6 or subtracts_a_mean:
        return _LEVELS
    if (1.5 < gain < 6 and offset < 0) or abs(gain - 255) < 2:
        return _FRACTIONS
    return {}


def _request(cause: str, missing: Sequence[str], section: str, has_family: bool) -> str:
    lines = [
        f"{cause}, and a guess would give wrong boxes; set {', '.join(missing)} in {section}.preprocess to what it "
        "was trained with:",
        *_lines_to_fill_in(section, missing, _DETECTOR_OPTIONS),
    ]
    if not has_family:
        lines.append(f"If it was trained as a family is, such as yolox or rtdetr, set {section}.family instead.")
    return "\n".join([*lines, _TRY_THE_USUAL])


def _require_classifier_options(
    given: Mapping[str, Any], metadata: ModelMetadata, classes: int, grey: bool, section: str
) -> None:
    """Raises PreprocessingUnknown unless a classifier's file, or the options `given` in `section`, tell enough."""
    if metadata.task == "classify":  # Ultralytics trains all its classifiers alike
        return
    if classes == _IMAGENET_CLASSES and not grey:
        return
    missing = [name for name in _CLASSIFIER_OPTIONS if name not in given]
    if grey and "color" in missing:
        missing.remove("color")
    if not missing:
        return
    lines = [
        "this classifier's file does not tell how its pictures are prepared, and a guess would give wrong labels; "
        f"set {', '.join(missing)} in {section}.preprocess to what it was trained with:",
        *_lines_to_fill_in(section, missing, _CLASSIFIER_OPTIONS),
        f"{_TRY_THE_USUAL}.",
    ]
    if section == "model" and not grey:  # release 0.2.0 ran no other classifier
        lines.append("If its results were right with edge 0.2.0, these lines give exactly the same:")
        lines += _under_preprocess(section, [f"{name}: {_as_yaml(_IMAGENET[name])}" for name in missing])
    raise PreprocessingUnknown("\n".join(lines))


def _lines_to_fill_in(section: str, missing: Sequence[str], usual_values: Mapping[str, str]) -> List[str]:
    return _under_preprocess(section, [f"{name + ': ...':<14}# {usual_values[name]}" for name in missing])


def _under_preprocess(section: str, lines: List[str]) -> List[str]:
    """Returns YAML that has these lines under `preprocess` in a section such as classifiers.helmet."""
    keys = [*section.split(".", 1), "preprocess"]
    headings = ["  " * depth + f"{key}:" for depth, key in enumerate(keys)]
    return headings + ["  " * len(keys) + line for line in lines]


def _as_yaml(value: Any) -> str:
    return str(list(value)) if isinstance(value, tuple) else str(value)
