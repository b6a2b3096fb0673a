"""Tells whether a classifier gives logits or scores, and tells it from a model that gives an embedding."""

import re

import numpy as np

from edge.core.errors import UserError
from edge.models.families.evidence import Evidence, FamilyMismatch, add_up_to_one, are_scores
from edge.models.layout import Head, ScoreCoding

_EMBEDDING_SIZES = range(128, 4096 + 1, 32)  # the widths that people give a layer; class counts are rarely so round
_EMBEDDING_NAME = re.compile("embed|feat|reid", re.IGNORECASE)


def check_classifier(head: Head, evidence: Evidence) -> None:
    """Raises FamilyMismatch unless the model's output is coded as the head says."""
    if head.classes < 2:
        raise FamilyMismatch("it gives one number, where it needs a score for each of two classes or more")
    if head.scores != _score_coding(evidence, _values(head, evidence)):
        raise FamilyMismatch("its scores are coded in another way")


def _values(head: Head, evidence: Evidence) -> np.ndarray:
    return evidence.part(head, lambda level: level.scores, 1)


def _has_softmax(evidence: Evidence, values: np.ndarray) -> bool:
    if not len(values):
        return "Softmax" in evidence.metadata.operators
    return add_up_to_one(values.T)


def _score_coding(evidence: Evidence, values: np.ndarray) -> ScoreCoding:
    if _has_softmax(evidence, values):
        return ScoreCoding.PLAIN
    if len(values) and are_scores(values).all():
        operators = evidence.metadata.operators
        if "Sigmoid" in operators:  # each class has a score of its own
            return ScoreCoding.PLAIN
        if not operators:  # an engine, whose graph cannot be read
            raise FamilyMismatch("its outputs may be logits or scores; export it with a softmax")
    return ScoreCoding.LOGITS


def refuse_embedding(head: Head, evidence: Evidence, section: str) -> None:
    """Raises UserError if a classifier's output looks like a feature vector. Call it only if no class has a name."""
    tensor = head.levels[0].scores.tensor
    values = _values(head, evidence)
    if _has_softmax(evidence, values):
        return
    if _EMBEDDING_NAME.search(tensor):
        sign = "is named like one"
    elif head.classes in _EMBEDDING_SIZES:
        sign = "has the size of one"
    elif len(values) >= 16 and abs(np.linalg.norm(values) - 1) < 0.002:
        sign = "is normalised like one"
    else:
        return
    remedy = f"If it is a classifier, name its classes in {section}.labels"
    if section == "model":
        remedy = f"Use a detector or a classifier. {remedy}, or set model.family: classifier"
    raise UserError(
        f"this model gives an embedding, as for re-identification, and no class scores: its output {tensor}, "
        f"of {head.classes} numbers, {sign}. {remedy}"
    )
