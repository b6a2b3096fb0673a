"""Finds out how well a model fits one family."""

import itertools
from typing import Any, Iterator, List, Mapping, NamedTuple, Optional, Union

from edge.core.errors import UserError
from edge.models.families.binding import OutputBinding, bind_outputs, bound_description, keypoint_placings
from edge.models.families.checks import checks_of, doubt_from_traits
from edge.models.families.definitions import Export, Family, alternatives
from edge.models.families.evidence import Evidence, FamilyMismatch
from edge.models.head_description import HeadDescription
from edge.models.heads.compiler import compile_head
from edge.models.layout import Head


class FamilyFit(NamedTuple):
    """A way to read a model as one of a family."""

    family: Family
    export: Export
    description: HeadDescription
    head: Head
    doubt: Optional[str]  # what speaks against it, such as an operator that the family's graphs lack


class NearMiss(NamedTuple):
    """A family whose shapes a model has, and why it is not of that family."""

    family: Family
    reason: str
    checks_passed: int
    overruled: Optional[FamilyFit] = None  # how it is read if the user names the family, where the reason is a weak one


FamilyMatch = Union[FamilyFit, NearMiss]


def match_family(family: Family, evidence: Evidence, is_named: bool) -> Optional[FamilyMatch]:
    """Returns the first fit without a doubt, else the first fit, else the nearest miss. None if no shapes fit."""
    doubted: List[FamilyFit] = []
    misses: List[NearMiss] = []
    for export in family.exports:
        # An export that is only read by name takes any number of rows, so it would hide the doubts of the others.
        is_last_resort = is_named and not doubted and not any(miss.overruled for miss in misses)
        if not _has_traits(export, evidence) or (export.only_if_named and not is_last_resort):
            continue
        for match in _matches(family, export, evidence):
            if isinstance(match, NearMiss):
                misses.append(match)
            elif match.doubt:
                doubted.append(match)
            else:
                return match
    if is_named:
        doubted += [miss.overruled for miss in misses if miss.overruled]
    if doubted:
        return doubted[0]
    return _nearest_miss(misses)


def _nearest_miss(misses: List[NearMiss]) -> Optional[NearMiss]:
    return max(misses, key=lambda miss: miss.checks_passed) if misses else None


def _has_traits(export: Export, evidence: Evidence) -> bool:
    traits = evidence.traits
    return traits is None or traits.issuperset(export.needs)


def _matches(family: Family, export: Export, evidence: Evidence) -> Iterator[FamilyMatch]:
    for binding, head in itertools.product(bind_outputs(export, evidence), alternatives(export.head)):
        for placing in keypoint_placings(head, evidence):
            match = _match(family, export, binding, placing, evidence)
            if match is None:  # then more keypoints fit no better
                break
            yield match
            if isinstance(match, NearMiss) and not match.checks_passed:  # keypoints do not change the boxes
                break


def _match(
    family: Family, export: Export, binding: OutputBinding, head_data: Mapping[str, Any], evidence: Evidence
) -> Optional[FamilyMatch]:
    """Tries one head on each assignment of the outputs. Returns None if their columns are too few or too many."""
    fits: List[FamilyFit] = []
    misses: List[NearMiss] = []
    for names in binding.assignments:
        try:
            description = bound_description(head_data, export, binding.strides, names, evidence)
            head = compile_head(description, evidence.width, evidence.height, evidence.outputs)
        except UserError:
            continue
        match = _checked(FamilyFit(family, export, description, head, doubt=None), evidence)
        if isinstance(match, NearMiss):
            misses.append(match)
        else:
            fits.append(match)
    if len({fit.head for fit in fits}) > 1:
        reason = "neither names nor values tell its outputs of one shape apart"
        return NearMiss(family, reason, len(checks_of(export)))
    return fits[0] if fits else _nearest_miss(misses)


def _checked(fit: FamilyFit, evidence: Evidence) -> FamilyMatch:
    weak_miss = None
    for checks_passed, check in enumerate(checks_of(fit.export)):
        try:
            doubt = check(fit.head, evidence)
        except FamilyMismatch as reason:
            return NearMiss(fit.family, str(reason), checks_passed)
        if doubt and not weak_miss:
            weak_miss = NearMiss(fit.family, doubt, checks_passed, overruled=fit._replace(doubt=doubt))
    return weak_miss or fit._replace(doubt=doubt_from_traits(fit.export, fit.head, evidence))
