"""A trial's outcome as plain values, for `--json` and for the text."""

from typing import Any, Dict, List, Optional, Sequence

import numpy as np
from typing_extensions import TypedDict

from edge.core.detections import CLASS_COLUMN, SCORE_COLUMN, Detections
from edge.tools.model_trial.trial import CandidateResult, TrialResults
from edge.tools.model_trial.verdict import TrialVerdict, ranked

_CLASSES_SHOWN = 3


class CandidateReport(TypedDict):
    family: str
    preprocess: Dict[str, Any]
    default: bool
    merit: float
    fault: Optional[str]
    accuracy: Optional[float]  # the share of right labels, where folders name them
    detections: List[List[Dict[str, Any]]]  # for each picture


class TrialReport(TypedDict):
    """What `edge model try --json` prints. Candidates are referred to by their index, and the best is the first."""

    model: str
    pictures: List[str]
    candidates: List[CandidateReport]
    finding: str
    rivals: List[int]
    equals: List[int]
    yaml: Dict[str, str]  # for `model`, and with a classifier also for `classifiers`
    sheet: str


def in_order_shown(outcome: TrialResults, verdict: TrialVerdict) -> List[CandidateResult]:
    """Returns the best, and then the others by their merit."""
    return [verdict.best, *(result for result in ranked(outcome.results) if result is not verdict.best)]


def shown(found: Detections, outcome: TrialResults) -> Detections:
    """Returns the boxes that the daemon would report, or a classifier's first few classes."""
    if found.located:
        return found.only(np.flatnonzero(found.scores > outcome.min_score).tolist(), 0)
    return found.only(list(range(min(len(found), _CLASSES_SHOWN))), 0)


def trial_report(outcome: TrialResults, verdict: TrialVerdict, yaml: Dict[str, str], sheet: str) -> TrialReport:
    results = in_order_shown(outcome, verdict)
    index_of = {id(result): index for index, result in enumerate(results)}
    return TrialReport(
        model=outcome.model_name,
        pictures=[picture.name for picture in outcome.pictures],
        candidates=[_candidate_report(result, outcome) for result in results],
        finding=verdict.finding.value,
        rivals=sorted(index_of[id(result)] for result in verdict.rivals),
        equals=sorted(index_of[id(result)] for result in verdict.equals),
        yaml=yaml,
        sheet=sheet,
    )


def _candidate_report(result: CandidateResult, outcome: TrialResults) -> CandidateReport:
    return CandidateReport(
        family=result.candidate.layout.family,
        preprocess=result.candidate.preprocessing._asdict(),
        default=result.candidate.is_default,
        merit=round(result.merit, 3),
        fault=result.fault,
        accuracy=outcome.accuracy_of(result),
        detections=[_plain_rows(shown(found, outcome), result.labels) for found in result.found],
    )


def _plain_rows(found: Detections, labels: Sequence[str]) -> List[Dict[str, Any]]:
    return [
        {
            "label": labels[int(row[CLASS_COLUMN])],
            "score": round(row[SCORE_COLUMN], 3),
            "box": [round(value, 1) for value in row[:4]] if found.located else None,
        }
        for row in found.rows()
    ]
