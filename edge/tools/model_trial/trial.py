"""Runs each candidate on the user's pictures, on the CPU."""

import logging
import time
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from edge.config.options import Config
from edge.core.detections import Detections
from edge.core.errors import UserError
from edge.core.picture import Picture
from edge.core.region import Region
from edge.inference.backend import PHANTOM_SCORE, Selection
from edge.inference.cpu.letterbox import letterbox, place_region
from edge.inference.cpu.onnx_session import OnnxSession
from edge.inference.cpu.suppress import find_detections
from edge.inference.loader import file_at_given_size, hints_for
from edge.inference.phantoms import pictures_without_objects
from edge.models.families import ModelHints
from edge.models.fetch import ModelFile, fetch
from edge.models.labels import choose_labels
from edge.models.layout import ModelLayout
from edge.models.metadata_reader import read_metadata
from edge.tools.evaluation.truth import classes_named_by
from edge.tools.model_trial import merit
from edge.tools.model_trial.candidates import TrialCandidate, plausible_candidates
from edge.tools.model_trial.merit import TwoViews
from edge.tools.model_trial.samples import SamplePictures
from edge.tools.model_trial.thumbnails import Thumbnail, thumbnail_of
from edge.util.progress import progress_bar

log = logging.getLogger(__name__)

_MOST_PICTURES_FOR_DETECTOR = 40
_MOST_PICTURES_FOR_CLASSIFIER = 200
_MOST_BOXES = 100
_MOST_CLASSES = 10
_LOWEST_BOX_SCORE = 0.1  # below the usual min_score, so that a box whose score wavers there is not taken for lost
_CERTAIN = 0.99999  # a score that takes logits far beyond those of a sound classifier's training

PHANTOMS = "invents objects"
SATURATED = "sure of anything"


class CandidateResult(NamedTuple):
    candidate: TrialCandidate
    labels: Tuple[str, ...]
    found: List[Detections]  # for each picture
    merits: np.ndarray  # for each picture
    fault: Optional[str]  # PHANTOMS or SATURATED, where the generated pictures show that its results mean nothing

    @property
    def merit(self) -> float:
        return float(self.merits.sum())


class TrialResults(NamedTuple):
    model_name: str
    pictures: List[Thumbnail]
    results: List[CandidateResult]  # the likeliest candidates first
    true_classes: Optional[List[List[int]]]  # of each picture, where folders name them
    min_score: float  # of the boxes that are shown

    @property
    def located(self) -> bool:
        return self.results[0].candidate.layout.head.located

    @property
    def is_unchecked(self) -> bool:
        """Tells a classifier whose true labels are unknown. Its labels may be sure and steady, and all wrong."""
        return not (self.located or self.true_classes)

    @property
    def default(self) -> Optional[CandidateResult]:
        """Returns the candidate that edge uses now, or None if it refuses the model."""
        return next((result for result in self.results if result.candidate.is_default), None)

    def accuracy_of(self, result: CandidateResult) -> Optional[float]:
        """Returns the share of a classifier's labels that are right, or None if the true ones are unknown."""
        if not self.true_classes:
            return None
        hits = [np.isin(found.class_ids[:1], true).any() for found, true in zip(result.found, self.true_classes)]
        return float(np.mean(hits))


class ModelTrial:
    """Opens the configured model, even one that edge refuses for lack of its preprocessing or of its family."""

    def __init__(self, config: Config) -> None:
        self._detection = config.detection
        file = fetch(config.model.source, config.model.sha256, config.paths.cache)
        if file.is_engine:
            raise UserError(f"{file.path} is a TensorRT engine, and a trial runs on the CPU; name its ONNX file")
        self._model_name = file.name
        hints = hints_for(config, file)._replace(check_classes=None)
        path = _file_to_run(config, file, hints).path
        self._session = OnnxSession(path, read_metadata(path))
        candidates = plausible_candidates(self._session.describe, hints)
        self._labels = _labels_by_family(config, file, candidates)
        self._candidates = [candidate for candidate in candidates if candidate.layout.family in self._labels]
        self._located = self._candidates[0].layout.head.located

    def run(self, samples: SamplePictures, seconds: float) -> TrialResults:
        """Runs every candidate on one picture after another, and takes no further picture after `seconds`."""
        deadline = time.monotonic() + seconds
        classes_of_folder = self._classes_of_folders(samples)
        limit = _MOST_PICTURES_FOR_DETECTOR if self._located else _MOST_PICTURES_FOR_CLASSIFIER
        log.info("trying %d ways to run %s, for about %.0f s at most", len(self._candidates), self._model_name, seconds)
        thumbnails: List[Thumbnail] = []
        views_by_picture: List[List[TwoViews]] = []
        with progress_bar("trying", limit) as show_progress:
            faults = self._faults_by_pixel_format()
            for sample in samples.read(limit):
                thumbnails.append(thumbnail_of(sample))
                views_by_picture.append([self._two_views(each.layout, sample.picture) for each in self._candidates])
                show_progress(len(thumbnails), "")
                if time.monotonic() > deadline:
                    log.info("the time is up; a larger --seconds would try more pictures")
                    break
        if not thumbnails:
            raise UserError("none of the pictures could be read; name others")

        true_classes = [classes_of_folder[each.file.parent] for each in thumbnails] if classes_of_folder else None
        results = []
        for candidate, views in zip(self._candidates, zip(*views_by_picture)):
            fault = faults[candidate.pixel_format]
            merits = self._merits(candidate.layout, views, true_classes)
            labels = self._labels[candidate.layout.family]
            results.append(CandidateResult(candidate, labels, [each.whole for each in views], merits, fault))
        return TrialResults(self._model_name, thumbnails, results, true_classes, self._detection.min_score)

    def _classes_of_folders(self, samples: SamplePictures) -> Dict[Path, List[int]]:
        """Returns the classes that each folder is named after, or nothing if the folders do not tell the truth."""
        if self._located:
            return {}
        (labels,) = self._labels.values()
        folders = sorted({path.parent for path in samples.paths})
        try:
            classes_of_folder = {folder: classes_named_by(folder, labels) for folder in folders}
        except UserError as error:
            if samples.in_class_folders:
                raise UserError(f"{error}\n--labels gives the classes their names, in the model's order") from None
            return {}
        # With one class, a candidate that says this of everything would win.
        return classes_of_folder if len(folders) > 1 else {}

    def _merits(
        self, layout: ModelLayout, views: Sequence[TwoViews], true_classes: Optional[List[List[int]]]
    ) -> np.ndarray:
        if self._located:
            return np.array([merit.merit_of_boxes(each) for each in views])
        if true_classes:
            return np.array([merit.merit_of_true_label(each, true) for each, true in zip(views, true_classes)])
        return merit.merits_of_unchecked_labels(views, layout.head.classes)

    def _faults_by_pixel_format(self) -> Dict[Tuple[str, ...], Optional[str]]:
        faults: Dict[Tuple[str, ...], Optional[str]] = {}
        for candidate in self._candidates:
            if candidate.pixel_format not in faults:
                faults[candidate.pixel_format] = self._fault_of(candidate.layout)
        return faults

    def _fault_of(self, layout: ModelLayout) -> Optional[str]:
        """Shows a candidate the generated pictures, in which there is nothing to be sure of."""
        results = [(self._find(layout, picture), tolerated) for picture, tolerated in pictures_without_objects()]
        if self._located:
            sees_phantoms = any((found.scores > PHANTOM_SCORE).sum() > tolerated for found, tolerated in results)
            return PHANTOMS if sees_phantoms else None
        return SATURATED if all((found.scores > _CERTAIN).any() for found, _ in results) else None

    def _two_views(self, layout: ModelLayout, picture: Picture) -> TwoViews:
        region = Region.of(merit.SHIFTED_VIEW, picture.width, picture.height)
        return TwoViews(self._find(layout, picture), self._find(layout, picture, region), region)

    def _find(self, layout: ModelLayout, picture: Picture, region: Optional[Region] = None) -> Detections:
        region = region or Region(0, 0, picture.width, picture.height)
        outputs = self._session.run_frame(letterbox(picture, layout.input, region), layout)
        selection = Selection(
            min_score=min(_LOWEST_BOX_SCORE, self._detection.min_score) if self._located else 0,
            iou=self._detection.nms_iou,
            classes=range(layout.head.classes),
            top_k=self._detection.top_k,
            limit=_MOST_BOXES if self._located else _MOST_CLASSES,
        )
        return find_detections(outputs, layout.head, selection, place_region(region, layout.input))


def _labels_by_family(
    config: Config, file: ModelFile, candidates: Sequence[TrialCandidate]
) -> Dict[str, Tuple[str, ...]]:
    """Leaves out the families whose number of classes the user's labels rule out. Raises UserError if that is all."""
    layouts = {candidate.layout.family: candidate.layout for candidate in candidates}
    labels = {}
    refusals = []
    for family, layout in layouts.items():
        try:
            labels[family] = choose_labels(config.model.labels, file.entry, layout)
        except UserError as error:
            refusals.append(error)
    if not labels:
        raise refusals[0]
    return labels


def _file_to_run(config: Config, file: ModelFile, hints: ModelHints) -> ModelFile:
    """Returns the model at the size that the options give. Raises UserError."""
    try:
        return file_at_given_size(config, file, hints)
    except UserError:
        if hints.size is None:
            raise
    # A resized graph is checked on pictures, which takes a preprocessing. Any will do for that.
    return file_at_given_size(config, file, hints.with_any_preprocessing())
