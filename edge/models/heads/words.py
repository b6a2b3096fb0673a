"""The words of a head's description, and what each stands for in a layout."""

from edge.models.layout import BoxCoding, ColumnRole, PointCoding, ScoreCoding

BOX_CODINGS = {
    "corners": BoxCoding.CORNERS,
    "center": BoxCoding.CENTER,
    "yolox": BoxCoding.GRID,
    "yolov5": BoxCoding.ANCHOR,
    "yolov5_after_sigmoid": BoxCoding.ANCHOR_AFTER_SIGMOID,
    "darknet": BoxCoding.DARKNET,
    "retinaface": BoxCoding.PRIOR,
    "distances": BoxCoding.DISTANCES,
    "distribution": BoxCoding.DISTRIBUTION,
}
SCORE_CODINGS = {
    "plain": ScoreCoding.PLAIN,
    "sigmoid": ScoreCoding.SIGMOID,
    "softmax": ScoreCoding.SOFTMAX,
    "square_root": ScoreCoding.SQUARE_ROOT,
    "wrapped": ScoreCoding.WRAPPED,
}
CLASSIFIER_CODINGS = {"plain": ScoreCoding.PLAIN, "sigmoid": ScoreCoding.SIGMOID, "softmax": ScoreCoding.LOGITS}
POINT_CODINGS = {coding.value: coding for coding in PointCoding}
ROLES = {"x": ColumnRole.X, "y": ColumnRole.Y, "value": ColumnRole.VALUE, "sigmoid": ColumnRole.LOGIT}
UNITS = ("pixels", "fractions")
AXES = ("anchor", "cell", "column")

# Other words that mean just one of the above.
SYNONYMS = {
    "xyxy": "corners",
    "centre": "center",
    "cxcywh": "center",
    "ltrb": "distances",
    "dfl": "distribution",
    "normalized": "fractions",
    "normalised": "fractions",
    "anchors": "anchor",
    "cells": "cell",
    "row": "cell",
    "rows": "cell",
    "columns": "column",
}
