"""Settles a model's preprocessing from its family, its graph and the user's options, or asks for it."""

from typing import Any, Mapping, Optional, Sequence

from edge.core.errors import UserError
from edge.models.classifier_preprocessing import PreprocessingUnknown, preprocess_lines
from edge.models.layout import Preprocessing
from edge.models.metadata import ModelMetadata

_NO_MEAN = (0, 0, 0)
_LEVELS = {"mean": _NO_MEAN, "std": (1, 1, 1)}  # pixels from 0 to 255
_FRACTIONS = {"mean": _NO_MEAN, "std": (255, 255, 255)}  # from 0 to 1
_YOLO_PAD = 114
_USUAL_VALUES = {
    "color": "rgb or bgr",
    "mean": "in pixel levels: 0, or one for each channel",
    "std": "255 for values from 0 to 1, 1 for 0 to 255, or one for each channel",
    "resize": "letterbox, top_left or stretch",
}


def choose_preprocessing(
    usual: Optional[Preprocessing],
    given: Mapping[str, Any],
    metadata: ModelMetadata,
    grey: bool,
    is_detector: bool,
    section: str,
) -> Preprocessing:
    """Returns the preprocessing. `usual` is the family's, if there is one. Raises UserError."""
    if given.get("color") == "grey" and not grey:
        raise UserError(f"this model takes three colours, and not grey; set {section}.preprocess.color to rgb or bgr")
    values = dict(usual._asdict()) if usual else {}
    if usual and metadata.task == "classify":  # Ultralytics' classifiers scale pixels as its detectors do
        values.update(_FRACTIONS, crop=1.0)
    # A classifier's reversal tells nothing, since classifiers are trained in either order.
    if usual and metadata.reverses_colours and is_detector:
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
    missing = [name for name in _USUAL_VALUES if name not in values]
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
    blanks = [f"{name + ': ...':<14}# {_USUAL_VALUES[name]}" for name in missing]
    lines = [
        f"{cause}, and a guess would give wrong boxes; set {', '.join(missing)} in {section}.preprocess to what it "
        "was trained with:",
        *preprocess_lines(section, blanks),
    ]
    if not has_family:
        lines.append(f"If it was trained as a family is, such as yolox or rtdetr, set {section}.family instead.")
    lines.append(
        "`edge model try MODEL PICTURES` compares the usual values on your own pictures, and prints these lines"
    )
    return "\n".join(lines)
