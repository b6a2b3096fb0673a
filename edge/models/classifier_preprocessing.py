"""Refuses a classifier whose preprocessing is unknown.

Detectors of one family are trained alike, but every classifier has the same shape, however it was trained. With the
wrong colour order or scaling it still names a class for every picture, often with a high score, so nothing would show
the mistake.
"""

from typing import Any, Dict, List, Mapping

from edge.core.errors import UserError
from edge.models.metadata import ModelMetadata

_IMAGENET_CLASSES = 1000

# The options that must be given, each with its usual values. `crop`, `pad` and `interpolation` only refine `resize`.
_NEEDED_OPTIONS = {
    "color": "rgb or bgr",
    "mean": "in pixel levels: 0, or 127.5 for values from -1 to 1, or one for each channel",
    "std": "255 for values from 0 to 1, 127.5 for -1 to 1, 1 for 0 to 255, or one for each channel",
    "resize": "stretch, crop or letterbox",
}
# What release 0.2.0 took for any classifier. It is timm's preprocessing for ImageNet.
_ASSUMED = {
    "color": "rgb",
    "mean": (123.675, 116.28, 103.53),
    "std": (58.395, 57.12, 57.375),
    "resize": "crop",
}


class PreprocessingUnknown(UserError):
    """Neither a model's file nor the user says how its pictures are prepared."""


def require_preprocessing(
    given: Mapping[str, Any], metadata: ModelMetadata, classes: int, grey: bool, section: str
) -> None:
    """Raises PreprocessingUnknown unless a classifier's file, or the options `given` in `section`, tell enough."""
    if metadata.task == "classify":  # Ultralytics trains all its classifiers alike
        return
    if classes == _IMAGENET_CLASSES and not grey:
        return
    missing = [name for name in _NEEDED_OPTIONS if name not in given]
    if grey and "color" in missing:
        missing.remove("color")
    if missing:
        raise PreprocessingUnknown(_refusal(missing, grey, section))


def with_stand_ins(given: Mapping[str, Any]) -> Dict[str, Any]:
    """Fills in the options that a classifier lacks, for a caller that needs its layout and none of its results."""
    return {**_ASSUMED, **given}


def preprocess_lines(section: str, lines: List[str]) -> List[str]:
    """Returns YAML that has these lines under `preprocess` in a section such as classifiers.helmet."""
    keys = [*section.split(".", 1), "preprocess"]
    headings = ["  " * depth + f"{key}:" for depth, key in enumerate(keys)]
    return headings + ["  " * len(keys) + line for line in lines]


def _refusal(missing: List[str], grey: bool, section: str) -> str:
    blanks = [f"{name + ': ...':<14}# {_NEEDED_OPTIONS[name]}" for name in missing]
    lines = [
        "this classifier's file does not tell how its pictures are prepared, and a guess would give wrong labels; "
        f"set {', '.join(missing)} in {section}.preprocess to what it was trained with:",
        *preprocess_lines(section, blanks),
        "`edge model try MODEL PICTURES` compares the usual values on your own pictures, and prints these lines.",
    ]
    if section == "model" and not grey:  # release 0.2.0 ran no other classifier
        lines.append("If its results were right with edge 0.2.0, these lines give exactly the same:")
        lines += preprocess_lines(section, [f"{name}: {_as_yaml(_ASSUMED[name])}" for name in missing])
    return "\n".join(lines)


def _as_yaml(value: Any) -> str:
    return str(list(value)) if isinstance(value, tuple) else str(value)
