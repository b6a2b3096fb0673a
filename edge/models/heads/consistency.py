"""Checks that the keys of a head's description agree with each other. This needs no model."""

from edge.models.head_description import STRIDE_PLACEHOLDER, BoxesDescription, HeadDescription, HeadError
from edge.models.heads import words
from edge.models.heads.anchor_checks import fault_of_anchors
from edge.models.layout import BoxCoding


def check_consistent(head: HeadDescription) -> None:
    """Raises HeadError for a key that is missing, contradicts another, or could have no effect."""
    if head.boxes is None:
        _check_classifier(head)
    else:
        _check_boxes(head, head.boxes)
        _check_anchors(head, head.boxes)
        _check_scores(head)
        _check_extras(head, head.boxes)
    _check_outputs(head)


def _check_classifier(head: HeadDescription) -> None:
    detector_keys = ("objectness", "class_ids", "row_count", "extras", "strides", "anchors", "rows_per_cell", "nms")
    signs = [key for key in detector_keys if getattr(head, key)]
    if head.scores.coding not in words.CLASSIFIER_CODINGS:
        signs.append(f"{head.scores.coding} scores")
    if signs:
        raise HeadError(
            ("boxes",), f"missing, and only a detector has {signs[0]}; add it, such as `boxes: {{coding: corners}}`"
        )


def _check_boxes(head: HeadDescription, boxes: BoxesDescription) -> None:
    coding = words.BOX_CODINGS[boxes.coding]
    if coding.on_a_grid and not head.strides:
        raise HeadError(("strides",), f"missing, and {boxes.coding} boxes need them; add `strides: [8, 16, 32]` or so")
    if coding.on_a_grid and boxes.unit != "pixels":
        raise HeadError(("boxes", "unit"), f"{boxes.coding} boxes count in cells; remove it")
    if boxes.bins and coding != BoxCoding.DISTRIBUTION:
        raise HeadError(("boxes", "bins"), "only the coding distribution has bins; remove it")
    if boxes.cell_offset != 0.5 and coding not in (BoxCoding.DISTANCES, BoxCoding.DISTRIBUTION):
        raise HeadError(("boxes", "cell_offset"), "only the codings distances and distribution have one; remove it")


def _check_anchors(head: HeadDescription, boxes: BoxesDescription) -> None:
    if head.rows_per_cell and not head.strides:
        raise HeadError(("rows_per_cell",), "without strides there are no cells; add strides, or remove it")
    if not words.BOX_CODINGS[boxes.coding].uses_anchors:
        if head.anchors:
            remedy = "remove them, and give rows_per_cell if a cell has several rows"
            raise HeadError(("anchors",), f"{boxes.coding} boxes use no anchors; {remedy}")
        return
    if not head.anchors:
        remedy = "copy them from the configuration that the model was trained with"
        raise HeadError(("anchors",), f"missing, and {boxes.coding} boxes need them; {remedy}")
    if len(head.anchors) != len(head.strides):
        counts = f"there are {len(head.anchors)} lists of anchors and {len(head.strides)} strides"
        raise HeadError(("anchors",), f"{counts}; give one list for each stride")
    if head.rows_per_cell and any(len(anchors) != head.rows_per_cell for anchors in head.anchors):
        raise HeadError(("rows_per_cell",), "a cell has a row for each of its anchors; remove it")
    fault = fault_of_anchors(head.anchors, head.strides)
    if fault:
        raise HeadError(("anchors",), fault)


def _check_scores(head: HeadDescription) -> None:
    if head.class_ids and head.scores.coding == "softmax":
        raise HeadError(("scores", "coding"), "beside class_ids a row has one score, and so no softmax; choose another")
    if head.row_count and head.strides:
        raise HeadError(("row_count",), "every cell of a grid is filled; remove either row_count or strides")


def _check_extras(head: HeadDescription, boxes: BoxesDescription) -> None:
    coding = words.BOX_CODINGS[boxes.coding]
    with_points = [extra for extra in head.extras if {"x", "y"} & set(extra.roles)]
    for extra in head.extras:
        path = ("extras", extra.name, "coding")
        if extra not in with_points:
            if extra.coding != "plain":
                raise HeadError(path, "only the roles x and y have a coding; remove it")
        elif extra.coding != with_points[0].coding:
            raise HeadError(path, f"all points share one coding; make it that of {with_points[0].name}")
        elif extra.coding in ("anchor", "retinaface") and not coding.uses_anchors:
            raise HeadError(path, f"{boxes.coding} boxes have no anchors; choose another coding")
        elif extra.coding == "doubled" and not coding.on_a_grid:
            raise HeadError(path, f"{boxes.coding} boxes have no cells; choose another coding")


def _check_outputs(head: HeadDescription) -> None:
    outputs = {(*path, "output"): columns.output for path, columns in head.parts().items()}
    outputs[("output",)] = head.output
    for path, names in outputs.items():
        if len(names) > 1 and len(names) != len(head.strides):
            counts = f"there are {len(names)} outputs and {len(head.strides)} strides"
            raise HeadError(path, f"{counts}; name one output, or one for each stride")
        if len(set(names)) < len(names):
            raise HeadError(path, "an output is named twice; if it holds all strides, name it once")
        if not head.strides and any(STRIDE_PLACEHOLDER in name for name in names):
            raise HeadError(path, f"it has {STRIDE_PLACEHOLDER}, and the head has no strides; add them")
