"""Cuts a graph before it selects its best boxes, with NMS or with a DETR's TopK.

Nothing is taken from names or from the look of the graph. Each tensor before the selection is tried, and a cut counts
only if the boxes, scores and classes that the whole graph reports are found again in what is left.
"""

import copy
from typing import Any, Dict, Iterator, List, Optional, Sequence, Set, Tuple

import numpy as np

from edge.core.errors import UserError
from edge.inference.adapting import decoded_tables
from edge.inference.adapting.decoded_tables import BoxTable, ScoreTable, TableView
from edge.inference.adapting.mask_outputs import drop_coefficients
from edge.inference.adapting.reported_boxes import CandidateRows, ReportedBoxes, box_matrix
from edge.inference.adapting.trial import Arrays, GraphTrial, ending_at
from edge.inference.cpu.decode import decode
from edge.models.families import ModelHints
from edge.models.metadata import CLASS_SCORES, DECODED_BOXES, NMS_OPERATOR
from edge.models.onnx_file import attributes_of
from edge.models.raw_outputs import frame_outputs
from edge.models.rewrites.appending import GraphEnd
from edge.models.rewrites.post_processing import PostProcessing, remove_thresholds

# Any preprocessing serves to recognise a family. With none, a model whose family does not tell it would be refused.
_ANY_PREPROCESSING = {"color": "rgb", "mean": (0, 0, 0), "std": (255, 255, 255), "resize": "stretch"}
_FAMILY_OF_ANY_BOXES = "decoded"  # it tells nothing, and would take a background for a class
_BOX_COLUMNS = 4


class SelectionCut:
    """Finds where to cut one model, whose only input is the picture. The model stays as it is."""

    def __init__(self, model: Any, trial: GraphTrial, tail: PostProcessing) -> None:
        self._model = model
        self._trial = trial
        self._tail = tail
        self._reported = self._run_without_thresholds()
        searched = [node.input[0] for node in tail.find("ArgMax")]
        self._shapes = trial.shapes(model, [*tail.decoding, *tail.layers_before_selection, *searched])
        batch = trial.input.shape[0]
        whole = [name for name in tail.decoding if self._has_every_grid(name)]
        self._values: Arrays = {}  # of the tables that are being tried, for the generated picture
        self._views = [view for name in whole for view in decoded_tables.table_views(name, self._shapes[name], batch)]

    def before_nms(self, coefficients: int) -> Optional[Any]:
        """Returns the cut model, or None if no cut passes the check. `coefficients` is as in MaskOutputs.

        Outputs that a family recognises are preferred, since the family also tells how to prepare a picture.
        """
        family_tells_preprocessing = not self._tail.scales_its_pixels
        if family_tells_preprocessing:
            for model in self._cuts_at_one_table(coefficients):
                if self._a_family_reads(model, may_have_points=not coefficients):
                    return model
        found = self._find_boxes_and_scores(on_a_grid=True)
        if found is None:
            return None
        boxes, scores = found
        if family_tells_preprocessing and scores.classes.start == 1:  # an SSD has its background first
            with_background = scores._replace(classes=range(scores.view.columns))
            model = self._ending_in(boxes, with_background, "boxes", "scores")
            if self._a_family_reads(model):
                return model
        return self._checked(self._ending_in(boxes, scores, DECODED_BOXES, CLASS_SCORES))

    def before_top_k(self) -> Optional[Any]:
        """Returns a DETR that gives the box and the scores of each query, or None if no cut passes the check."""
        found = self._find_boxes_and_scores(on_a_grid=False)
        return self._checked(self._ending_in(*found, DECODED_BOXES, CLASS_SCORES)) if found else None

    def _run_without_thresholds(self) -> ReportedBoxes:
        """Returns what the whole graph reports. With its thresholds, that would be nothing for a generated picture."""
        model = copy.deepcopy(self._model)
        remove_thresholds(model, self._trial.input.name)
        batch = self._trial.input.shape[0]
        outputs = self._trial.outputs(model)
        if batch > 1:
            outputs = {name: values[0] if values.shape[:1] == (batch,) else values for name, values in outputs.items()}
        return ReportedBoxes(outputs, self._trial.size)

    def _has_every_grid(self, tensor: str) -> bool:
        """Tells whether a tensor stems from each level of the feature pyramid. One level could pass by luck."""
        return self._grids(self._tail.layers_before_selection) <= self._grids(self._tail.layers_behind([tensor]))

    def _grids(self, layers: Set[str]) -> Set[Tuple[int, ...]]:
        shapes = [self._shapes.get(name, ()) for name in layers]
        return {shape[2:] for shape in shapes if len(shape) == 4}

    def _cuts_at_one_table(self, coefficients: int) -> Iterator[Any]:
        """Yields the model cut at each table that is wide enough for a box and a score, the earliest first."""
        for view in self._views:
            is_a_table = view.has_batch_axis and len(self._shapes[view.tensor]) == 3
            if not (is_a_table and view.rows > view.columns > _BOX_COLUMNS):
                continue
            model = ending_at(self._model, [view.tensor])
            dtypes = {view.tensor: self._trial.outputs(model)[view.tensor].dtype}
            GraphEnd(model).set_outputs({view.tensor: view.tensor}, dtypes)
            yield model
            if 0 < coefficients < view.columns - _BOX_COLUMNS:
                model = copy.deepcopy(model)
                drop_coefficients(model, self._trial, coefficients)
                yield model
            elif self._tail.find("Sqrt"):
                yield _with_roots_of_scores(model, view, dtypes)

    def _a_family_reads(self, model: Any, may_have_points: bool = True) -> bool:
        """Tells whether a family recognises the model, and finds in it what the whole graph reports."""
        try:
            session = self._trial.open(model)
            layout = session.describe(ModelHints("auto", _ANY_PREPROCESSING, self._trial.size))
        except UserError:
            return False
        if layout.family == _FAMILY_OF_ANY_BOXES:
            return False
        head = layout.head
        if head.extras and not may_have_points:  # the coefficients of masks look like keypoints
            return False
        rows = decode(frame_outputs(session.run(self._trial.picture), 0), head, min_score=0)
        return self._gives_the_reported(CandidateRows(rows.boxes, rows.scores, rows.class_ids, head.classes))

    def _find_boxes_and_scores(self, on_a_grid: bool) -> Optional[Tuple[BoxTable, ScoreTable]]:
        """Returns the earliest tables that pass the check. Later boxes may be shifted by their class, for the NMS."""
        box_tables = self._box_tables(on_a_grid)
        score_views = [view for view in self._views if any(view.rows == boxes.view.rows for boxes in box_tables)]
        if not score_views:
            return None
        self._values = self._trial.tensors(self._model, [view.tensor for view in score_views])
        for view in score_views:
            for scores in decoded_tables.score_tables(view, self._values[view.tensor]):
                boxes = self._boxes_that_go_with(scores, box_tables)
                if boxes:
                    return boxes, scores
        return None

    def _box_tables(self, on_a_grid: bool) -> List[BoxTable]:
        views = [view for view in self._views if view.columns == _BOX_COLUMNS]
        if not views:
            return []
        session = self._trial.open(ending_at(self._model, [view.tensor for view in views]))
        blank = session.run_as_it_is({self._trial.input.name: self._trial.blank})
        read = decoded_tables.boxes_on_a_grid if on_a_grid else decoded_tables.boxes_of_queries
        tables = [read(view, blank[view.tensor], self._trial.size) for view in views]
        return [table for table in tables if table]

    def _boxes_that_go_with(self, scores: ScoreTable, box_tables: Sequence[BoxTable]) -> Optional[BoxTable]:
        values = scores.read(self._values[scores.view.tensor])
        if not (values.min() >= -0.01 and self._reported.has_best_score(values.max())):
            return None
        for boxes in box_tables:
            if boxes.view.rows == scores.view.rows:
                corners = boxes.view.read(self._values[boxes.view.tensor]) @ boxes.matrix
                if self._gives_the_reported(_candidate_rows(corners, values), boxes.centred):
                    return boxes
        return None

    def _gives_the_reported(self, rows: CandidateRows, read_as_centres: bool = False) -> bool:
        if rows.classes == 1 and self._chooses_among_classes():  # then these scores are only the objectness
            return False
        if not self._tail.has_nms:  # a DETR, whose further inputs were chosen to give just this form
            return self._reported.come_from(rows, [np.eye(4)])
        # A corner and a size look like a centre and a size. So the graph must convert them, or its NMS say so.
        nms_nodes = self._tail.find(NMS_OPERATOR)
        nms_takes_centres = any(attributes_of(node).get("center_point_box") for node in nms_nodes)
        forms = (False, True) if nms_takes_centres or not read_as_centres else (False,)
        matrices = [
            box_matrix(centred, y_first, scale)
            for centred in forms
            for y_first in (False, True)
            for scale in ((1, 1), self._trial.size)
        ]
        return self._reported.come_from(rows, matrices)

    def _chooses_among_classes(self) -> bool:
        nodes = self._tail.find("ArgMax")
        return any(self._shapes[node.input[0]][attributes_of(node).get("axis", 0)] > 1 for node in nodes)

    def _ending_in(self, boxes: BoxTable, scores: ScoreTable, boxes_name: str, scores_name: str) -> Any:
        model = copy.deepcopy(self._model)
        end = GraphEnd(model)
        dtypes = {
            boxes_name: self._values[boxes.view.tensor].dtype,
            scores_name: self._values[scores.view.tensor].dtype,
        }
        tensors = {boxes_name: boxes.append_to(end, dtypes[boxes_name]), scores_name: scores.append_to(end)}
        end.set_outputs(tensors, dtypes)
        return model

    def _checked(self, model: Any) -> Optional[Any]:
        """Returns a model with decoded boxes and their scores, if it passes the check as it is now written."""
        outputs = self._trial.outputs(model)
        rows = _candidate_rows(outputs[DECODED_BOXES][0], outputs[CLASS_SCORES][0])
        return model if self._gives_the_reported(rows) else None


def _candidate_rows(boxes: np.ndarray, scores: np.ndarray) -> CandidateRows:
    return CandidateRows(boxes, scores.max(axis=1), scores.argmax(axis=1), classes=scores.shape[1])


def _with_roots_of_scores(cut: Any, view: TableView, dtypes: Dict[str, Any]) -> Any:
    """Returns a model whose scores are the square roots of the table's, as some post-processing of YOLOX has them."""
    model = copy.deepcopy(cut)
    end = GraphEnd(model)
    axis = 1 if view.transposed else 2
    boxes = end.slice(view.tensor, axis, 0, _BOX_COLUMNS)
    scores = end.slice(view.tensor, axis, _BOX_COLUMNS, view.columns)
    roots = end.op("Sqrt", end.op("Relu", scores))  # on aarch64, ONNX Runtime's Sigmoid can give less than 0
    end.set_outputs({view.tensor: end.op("Concat", boxes, roots, axis=axis)}, dtypes)
    return model
