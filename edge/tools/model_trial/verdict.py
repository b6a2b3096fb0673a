"""Chooses the best candidate, and says how far the pictures bear that out.

The colour order and the scaling are judged first, over all resizings, which evens out chance. The resizing comes
second. A default stays in either step unless another is clearly better.
"""

from enum import Enum
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from edge.tools.evaluation.matching import agreement
from edge.tools.model_trial.trial import CandidateResult, TrialResults

_DECISIVE_LEAD = 0.6  # as a share of the better one's merit. It counts however few the pictures are
_STANDARD_ERRORS = 2.0  # by which a lesser lead must hold from picture to picture
_FEWEST_PICTURES = 4  # that a standard error can be told from, and that anything but a guess rests on
_LEAST_MERIT = 0.1  # about one box that scores 0.3 in both views
_SAME_RESULTS = 0.9  # the share of boxes that two candidates must have in common
POOR_ACCURACY = 0.8


class _Margins(NamedTuple):
    """Shares of the better candidate's merit."""

    tie: float  # within this, the commoner candidate is taken
    lead: float  # the least that makes one clearly better
    decisive_lead: Optional[float] = _DECISIVE_LEAD


_FOR_DETECTOR_FORMATS = _Margins(tie=0.03, lead=0.1)
# Many detectors find more in a stretched picture, where objects are larger, although they were trained on a letterbox.
_FOR_DETECTOR_RESIZES = _Margins(tie=0.03, lead=0.25, decisive_lead=None)
# A classifier's merit moves in steps of a whole picture, so small differences are chance.
_FOR_CHECKED_LABELS = _Margins(tie=0.1, lead=0.1)
_FOR_UNCHECKED_LABELS = _Margins(tie=0.1, lead=_DECISIVE_LEAD)


class TrialFinding(Enum):
    DEFAULT = "default"  # nothing is clearly better than what edge does now
    BETTER = "better"  # as FOUND, and the best is clearly better than what edge does now
    FOUND = "found"  # each other colour order and scaling is clearly worse, or gives the same results
    GUESS = "guess"  # the pictures do not settle it
    NOTHING = "nothing"  # no candidate has any merit


class TrialVerdict(NamedTuple):
    finding: TrialFinding
    best: CandidateResult
    rivals: List[CandidateResult]  # are not clearly worse, and give other results
    equals: List[CandidateResult]  # are not clearly worse, and give the same results

    @property
    def resize_is_guessed(self) -> bool:
        """Tells whether the pictures settle the colour order and the scaling, but allow another resizing."""
        if self.finding not in (TrialFinding.BETTER, TrialFinding.FOUND):
            return False
        resize = self.best.candidate.preprocessing.resize
        return any(each.candidate.preprocessing.resize != resize for each in (*self.rivals, *self.equals))


def judge(outcome: TrialResults) -> TrialVerdict:
    default = outcome.default
    formats = _by_pixel_format(outcome)
    if max((result.merit for results in formats for result in results), default=0) < _LEAST_MERIT:
        return TrialVerdict(TrialFinding.NOTHING, default or outcome.results[0], [], [])

    format_margins, resize_margins = _margins_for(outcome)
    format_merits = [np.mean([result.merits for result in results], axis=0) for results in formats]
    default_comes_first = any(result is default for result in formats[0])
    chosen_format = _choose(format_merits, format_margins, keep_first=default_comes_first)
    resizings = formats[chosen_format]
    best = resizings[_choose([result.merits for result in resizings], resize_margins, keep_first=True)]

    contenders = [each for each in resizings if not _is_clearly_better(best.merits, each.merits, resize_margins)]
    for results, merits in zip(formats, format_merits):
        if results is not resizings and not _is_clearly_better(format_merits[chosen_format], merits, format_margins):
            contenders.append(_nearest_to(best, results))
    rivals = [each for each in contenders if not _give_the_same(each, best, outcome)]
    equals = [each for each in contenders if each is not best and _give_the_same(each, best, outcome)]

    if best is default:
        finding = TrialFinding.DEFAULT
    elif not _is_settled(best, rivals, outcome):
        finding = TrialFinding.GUESS
    elif default:
        finding = TrialFinding.BETTER
    else:
        finding = TrialFinding.FOUND
    return TrialVerdict(finding, best, rivals, equals)


def has_too_few_pictures(result: CandidateResult) -> bool:
    """Tells whether a candidate's merit comes from so few pictures that it may be chance."""
    return int((result.merits >= _LEAST_MERIT).sum()) < _FEWEST_PICTURES


def _is_settled(best: CandidateResult, rivals: Sequence[CandidateResult], outcome: TrialResults) -> bool:
    """Tells whether the pictures bear out the colour order and the scaling of the best."""
    if outcome.is_unchecked or has_too_few_pictures(best):
        return False
    accuracy = outcome.accuracy_of(best)
    if accuracy is not None and accuracy < POOR_ACCURACY:  # the right preprocessing may not be among those tried
        return False
    return all(each.candidate.pixel_format == best.candidate.pixel_format for each in rivals)


def _margins_for(outcome: TrialResults) -> Tuple[_Margins, _Margins]:
    """Returns the margins between pixel formats, and those between resizings."""
    if outcome.located:
        return _FOR_DETECTOR_FORMATS, _FOR_DETECTOR_RESIZES
    margins = _FOR_UNCHECKED_LABELS if outcome.is_unchecked else _FOR_CHECKED_LABELS
    return margins, margins


def highlights(outcome: TrialResults, verdict: TrialVerdict, limit: int) -> List[CandidateResult]:
    """Returns the candidates most worth a look: the best, the default, the best's rivals, and one of each format.

    Of the others, those that found nothing at all are left out.
    """
    by_merit = [result for result in ranked(outcome.results) if any(map(len, result.found))]
    resize = verdict.best.candidate.preprocessing.resize
    wanted = [
        verdict.best,
        *(result for result in outcome.results if result.candidate.is_default),
        *ranked(verdict.rivals),
        *(result for result in by_merit if result.candidate.preprocessing.resize == resize),
        *by_merit,
    ]
    return list({id(result): result for result in wanted}.values())[:limit]


def ranked(results: Sequence[CandidateResult]) -> List[CandidateResult]:
    return sorted(results, key=lambda result: (result.fault is not None, -result.merit))


def _by_pixel_format(outcome: TrialResults) -> List[List[CandidateResult]]:
    """Groups the candidates in their order, without those that a fault rules out.

    A sound classifier may be very sure, too. So that fault does not outweigh the truth, or the user's options.
    """
    excused = [each.candidate.pixel_format for each in outcome.results if each.candidate.is_default]
    groups: Dict[Tuple[str, ...], List[CandidateResult]] = {}
    for result in outcome.results:
        is_excused = not outcome.located and (outcome.true_classes or result.candidate.pixel_format in excused)
        if is_excused or not result.fault:
            groups.setdefault(result.candidate.pixel_format, []).append(result)
    return list(groups.values())


def _choose(merits: Sequence[np.ndarray], margins: _Margins, keep_first: bool) -> int:
    """Returns the index of the first that ties with the highest. With `keep_first`, it must clearly beat index 0."""
    totals = [float(each.sum()) for each in merits]
    highest = max(totals)
    if keep_first and not _is_clearly_better(merits[totals.index(highest)], merits[0], margins):
        return 0
    return next(index for index, total in enumerate(totals) if total >= highest - margins.tie * abs(highest))


def _is_clearly_better(ours: np.ndarray, theirs: np.ndarray, margins: _Margins) -> bool:
    gains = ours - theirs
    if gains.sum() < max(margins.lead * ours.sum(), _LEAST_MERIT):
        return False
    if margins.decisive_lead and gains.sum() >= margins.decisive_lead * ours.sum():
        return True
    if len(gains) < _FEWEST_PICTURES:
        return False
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > _STANDARD_ERRORS * standard_error)


def _nearest_to(best: CandidateResult, results: Sequence[CandidateResult]) -> CandidateResult:
    """Returns the one of a pixel format's candidates that resizes as `best` does, or else the first."""
    resize = best.candidate.preprocessing.resize
    return next((each for each in results if each.candidate.preprocessing.resize == resize), results[0])


def _give_the_same(one: CandidateResult, other: CandidateResult, outcome: TrialResults) -> bool:
    matched, total = agreement(one.found, other.found, outcome.min_score)
    return matched >= (_SAME_RESULTS if outcome.located else 1) * total
