"""Chooses the one family that a model is of, or says what keeps edge from choosing."""

from typing import Iterable, List, Optional, Sequence

from edge.core.errors import UserError
from edge.models.families.definitions import FAMILIES, Family, families_called
from edge.models.families.evidence import Evidence
from edge.models.families.matching import FamilyFit, FamilyMatch, NearMiss, match_family

_DESCRIBE_THE_HEAD = "describe its outputs in model.head, if they have one of the codings in docs/heads.md"
_MOST_NEAR_MISSES = 3
# Without a sample, nothing tells the families of one shape apart. These are the most common.
_FIRST_GUESSES = ("yolox", "yolov5", "yolov8", "end2end", "ssd", "detr")


class SeveralFamiliesFit(UserError):
    """A model's file does not tell which of these families it is of, if any."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = tuple(names)


class NoFamilyFits(UserError):
    """No family can read a model. `near_misses` is a sentence, with a space before it, for each that comes close."""

    def __init__(self, message: str, near_misses: str = "") -> None:
        super().__init__(message)
        self.near_misses = near_misses


def recognise(name: str, evidence: Evidence, tensors_text: str) -> FamilyFit:
    """Returns how to read a model, as a family of this name or, for auto, as any. Raises UserError."""
    if names_the_cut_off_list(name, evidence):
        return _fit_before_the_list(evidence, tensors_text)
    matches = _matches(families_called(name), evidence, is_named=name != "auto")
    fits = [match for match in matches if isinstance(match, FamilyFit)]
    if not fits and name != "auto":
        fits = _with_preprocessing_of(name, evidence)
    if not fits:
        raise _no_family_fits(name, matches, evidence, tensors_text)
    if name != "auto" and len(fits) == 1:
        return fits[0]

    likely = _likeliest(fits)
    if len(likely) == 1 and not likely[0].export.unless_named:
        return likely[0]
    for fit in likely or fits:
        if fit.family.name == name:
            return fit
    if evidence.sample is None and likely:
        return min(likely, key=_rank_as_a_guess)
    raise _several_families_fit(likely if len(likely) > 1 else fits, tensors_text)


def names_the_cut_off_list(name: str, evidence: Evidence) -> bool:
    """Tells whether a family's name describes the list of boxes that the file ends in, and that edge has cut off."""
    return name in FAMILIES["end2end"].names and evidence.metadata.is_cut_before_selection


def _fit_before_the_list(evidence: Evidence, tensors_text: str) -> FamilyFit:
    """Reads a cut graph as any family that fits. The preprocessing stays end2end's, as the user has named that."""
    fit = likely_fit(evidence)
    if fit and fit.family.preprocessing:
        return fit._replace(family=fit.family._replace(preprocessing=FAMILIES["end2end"].preprocessing))
    decoded = _with_preprocessing_of("end2end", evidence)
    return decoded[0] if decoded else recognise("auto", evidence, tensors_text)


def _matches(families: Iterable[Family], evidence: Evidence, is_named: bool) -> List[FamilyMatch]:
    matches = (match_family(family, evidence, is_named) for family in families)
    return [match for match in matches if match]


def _with_preprocessing_of(name: str, evidence: Evidence) -> List[FamilyFit]:
    """Reads decoded boxes and scores as those of a named detector: cut before its NMS, any of them may give these."""
    if name == "classifier":
        return []
    family = FAMILIES.get(name) or families_called(name)[0]
    match = match_family(FAMILIES["decoded"], evidence, is_named=True)
    return [match._replace(family=family)] if isinstance(match, FamilyFit) else []


def _likeliest(fits: Sequence[FamilyFit]) -> List[FamilyFit]:
    """Returns the fits without a doubt. A family that tells the preprocessing comes before one that does not."""
    undoubted = [fit for fit in fits if not fit.doubt]
    return [fit for fit in undoubted if fit.family.preprocessing] or undoubted


def _rank_as_a_guess(fit: FamilyFit) -> int:
    name = fit.family.name
    return _FIRST_GUESSES.index(name) if name in _FIRST_GUESSES else len(_FIRST_GUESSES)


def _several_families_fit(fits: Sequence[FamilyFit], tensors_text: str) -> SeveralFamiliesFit:
    names = [fit.family.name for fit in fits]
    choices = " or ".join(_with_classes(fit) for fit in fits)
    doubts = "".join(f" For {fit.family.name}, {fit.doubt}." for fit in fits if fit.doubt)
    lookalikes = [fit.export.unless_named for fit in fits if fit.export.unless_named]
    if lookalikes:
        doubts += f" Note that {lookalikes[0]}."
    remedy = "Say which" if len(fits) > 1 else "If it is, say so"
    lines = [
        f"this model could be {choices}, and its file does not tell.{doubts} {tensors_text}. {remedy} in model.family:",
        "model:",
        f"  family: {names[0]}" + "".join(f"    # or {name}" for name in names[1:]),
        f"Otherwise {_DESCRIBE_THE_HEAD}. `edge model try MODEL PICTURES` compares them",
    ]
    return SeveralFamiliesFit("\n".join(lines), names)


def _with_classes(fit: FamilyFit) -> str:
    if fit.head.class_count_unknown:
        return fit.family.name
    return f"{fit.family.name} ({fit.head.classes} {'class' if fit.head.classes == 1 else 'classes'})"


def _no_family_fits(name: str, matches: Sequence[FamilyMatch], evidence: Evidence, tensors_text: str) -> NoFamilyFits:
    misses = [match for match in matches if isinstance(match, NearMiss)]
    near_misses = "".join(f" It looks like {miss.family.name}, but {miss.reason}." for miss in _nearest(misses))
    if name == "auto":
        cause = near_misses or " No family has such outputs."
        remedy = f"Check model.source, or {_DESCRIBE_THE_HEAD}"
        if any(miss.overruled for miss in _nearest(misses)):
            remedy += ". If you are sure of its family, name that in model.family"
    else:
        shapes = " ".join(f"{family.name} has {family.outputs}." for family in families_called(name))
        cause = near_misses or f" Of the families, {shapes}"
        remedy = _remedy_for_wrong_family(evidence)
    return NoFamilyFits(f"cannot read this model's outputs. {tensors_text}.{cause}\n{remedy}", near_misses)


def _nearest(misses: Sequence[NearMiss]) -> List[NearMiss]:
    """Returns the misses that got furthest. Those whose boxes fit hide those whose boxes do not."""
    near = [miss for miss in misses if miss.checks_passed] or list(misses)
    near = [miss for miss in near if miss.family.preprocessing] or near
    near.sort(key=lambda miss: (-miss.checks_passed, miss.family.name not in _FIRST_GUESSES))
    return near[:_MOST_NEAR_MISSES]


def _remedy_for_wrong_family(evidence: Evidence) -> str:
    other = likely_fit(evidence)
    if other:
        return f"It fits {other.family.name}; check model.source and model.family"
    return f"Check model.source and model.family, or {_DESCRIBE_THE_HEAD}"


def likely_fit(evidence: Evidence) -> Optional[FamilyFit]:
    """Returns how `family: auto` reads a model, or None if it would refuse it."""
    try:
        return recognise("auto", evidence, tensors_text="")
    except UserError:
        return None
