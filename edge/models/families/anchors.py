"""Gives an undecoded head the user's anchors, or asks for them. Training may change them, and no output shows it."""

from typing import List, Optional, Sequence

from edge.core.errors import UserError
from edge.models.families.definitions import UsualAnchors
from edge.models.families.matching import FamilyFit
from edge.models.head_description import Anchors, HeadDescription
from edge.models.heads.anchor_checks import fault_of_anchors


def with_anchors(fit: FamilyFit, given: Optional[Anchors], family_name: str) -> HeadDescription:
    """Returns the fit's description with these anchors in place of its stand-ins. Raises UserError."""
    description = fit.description
    if given is None:
        raise UserError(_request(fit, family_name))
    if [len(anchors) for anchors in given] != [len(anchors) for anchors in description.anchors]:
        raise UserError(f"model.anchors does not fit this model; give {_anchors_in_words(description)}")
    fault = fault_of_anchors(given, description.strides)
    if fault:
        raise UserError(f"model.anchors: {fault}")
    return description._replace(anchors=given)


def _anchors_in_words(description: HeadDescription) -> str:
    strides = ", ".join(map(str, description.strides))
    return f"a list of {len(description.anchors[0])} widths and heights for each of the strides {strides}"


def _request(fit: FamilyFit, family_name: str) -> str:
    description = fit.description
    lines = [
        f"this model has the undecoded outputs of {fit.family.name}, and its file does not tell its anchors, which set "
        f"the size of every box; set model.anchors to those that it was trained with: {_anchors_in_words(description)}."
    ]
    usual = [usual for usual in fit.family.usual_anchors if len(usual.anchors) == len(description.strides)]
    usual.sort(key=lambda usual: family_name not in usual.of)
    if usual:
        lines.append("Training may have fitted them to its data. If it did not, they are its authors':")
        lines += _lines_to_paste(usual)
    lines.append("Then check the boxes with `edge model try MODEL PICTURES`")
    return "\n".join(lines)


def _lines_to_paste(usual: List[UsualAnchors]) -> List[str]:
    """Returns YAML that sets the first anchors, with the others as comments."""
    lines = ["model:"]
    for number, (models, anchors) in enumerate(usual):
        lists = ", ".join(_in_pairs(sizes) for sizes in anchors)
        lines.append(f"  {'# ' if number else ''}anchors: [{lists}]    # {', '.join(models)}")
    return lines


def _in_pairs(sizes: Sequence[float]) -> str:
    return "[" + ", ".join(f"{width},{height}" for width, height in zip(sizes[::2], sizes[1::2])) + "]"
