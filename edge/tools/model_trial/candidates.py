"""The ways to run a model that a trial compares."""

import logging
from typing import Callable, Dict, List, NamedTuple, Optional, Tuple

from edge.core.errors import UserError
from edge.models.families import ModelHints, PreprocessingUnknown, SeveralFamiliesFit
from edge.models.layout import ModelLayout, Preprocessing

log = logging.getLogger(__name__)

Describe = Callable[[ModelHints], ModelLayout]
_Scaling = Tuple[Tuple[float, ...], Tuple[float, ...]]  # a mean and a deviation, each for red, green and blue

# By the values that the model gets. The commonest come first, since that order breaks ties.
_SCALINGS: Dict[str, _Scaling] = {
    "0..1": ((0, 0, 0), (255, 255, 255)),
    "ImageNet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "-1..1": ((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    "0..255": ((0, 0, 0), (1, 1, 1)),
    "Caffe": ((123, 117, 104), (1, 1, 1)),
}
_ONLY_WITH_COLORS = {"ImageNet": ("rgb", "bgr"), "Caffe": ("bgr",)}
_DETECTOR_RESIZES = ("letterbox", "top_left", "stretch")
_CLASSIFIER_RESIZES = ("stretch", "crop")
_SAME_SCALING = 0.01  # as a share of the deviation. (x - 127) / 128 counts as -1..1


class TrialCandidate(NamedTuple):
    layout: ModelLayout
    scaling: str  # in words, such as 0..1
    is_default: bool  # edge runs the model this way with the options as they are
    needs_family: bool = False  # other families fit too, so the options must name this one

    @property
    def preprocessing(self) -> Preprocessing:
        return self.layout.input.preprocessing

    @property
    def pixel_format(self) -> Tuple[str, str, str]:
        """Returns all that sets a candidate apart but its resizing."""
        return self.layout.family, self.preprocessing.color, self.scaling


def plausible_candidates(describe: Describe, hints: ModelHints) -> List[TrialCandidate]:
    """Returns the candidates of each family that fits, the likeliest first. Raises UserError for an unusable model."""
    try:
        return _variants(describe, hints)
    except SeveralFamiliesFit as refusal:
        by_family = []
        for name in refusal.names:
            try:
                by_family.append(_variants(describe, hints._replace(family=name)))
            except UserError as error:  # it may need anchors, for example
                log.warning("the model is not tried as %s: %s", name, error)
        if not by_family:
            raise
    # Each family's own preprocessing comes before any variant, but none is the default.
    ordered = [variants[0] for variants in by_family] + [each for variants in by_family for each in variants[1:]]
    return [candidate._replace(is_default=False, needs_family=True) for candidate in ordered]


def _variants(describe: Describe, hints: ModelHints) -> List[TrialCandidate]:
    """Returns a candidate for each colour order, scaling and resizing. A known preprocessing comes first."""
    try:
        layout = describe(hints)
        is_known = True
    except PreprocessingUnknown:
        layout = describe(hints.with_any_preprocessing())
        is_known = False

    own = layout.input.preprocessing
    colors = ["grey"] if own.color == "grey" else ["rgb", "bgr"]
    resizes = list(_DETECTOR_RESIZES if layout.head.located else _CLASSIFIER_RESIZES)
    scalings = dict(_SCALINGS)
    own_name = None
    if is_known:
        colors = _with_first(own.color, colors)
        resizes = _with_first(own.resize, resizes)
        own_scaling = _in_order_of(own.color, (own.mean, own.std))
        own_name = _name_of(own_scaling) or "its own"
        scalings.pop(own_name, None)
        scalings = {own_name: own_scaling, **scalings}

    candidates = []
    for name, scaling in scalings.items():
        for color in colors:
            if name != own_name and color not in _ONLY_WITH_COLORS.get(name, colors):
                continue
            mean, std = _in_order_of(color, scaling)
            for resize in resizes:
                preprocessing = own._replace(color=color, mean=mean, std=std, resize=resize)
                if resize == "stretch" and not layout.head.located and not (is_known and own.resize == resize):
                    preprocessing = preprocessing._replace(interpolation="linear")  # cubic belongs with timm's crop
                variant = layout._replace(input=layout.input._replace(preprocessing=preprocessing))
                candidates.append(TrialCandidate(variant, name, is_default=is_known and preprocessing == own))
    return candidates


def _with_first(first: str, choices: List[str]) -> List[str]:
    return [first, *(choice for choice in choices if choice != first)]


def _in_order_of(color: str, scaling: _Scaling) -> _Scaling:
    """Turns a scaling for RGB into one for this colour order, or back."""
    mean, std = scaling
    return (mean[::-1], std[::-1]) if color == "bgr" else (mean, std)


def _name_of(scaling: _Scaling) -> Optional[str]:
    mean, std = scaling
    for name, (usual_mean, usual_std) in _SCALINGS.items():
        differences = [abs(ours - usual) for ours, usual in zip((*mean, *std), (*usual_mean, *usual_std))]
        if max(differences) <= _SAME_SCALING * usual_std[0]:
            return name
    return None
