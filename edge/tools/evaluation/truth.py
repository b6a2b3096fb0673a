"""Ground truth to score a model against: a file in COCO's format, or a folder for each class."""

import json
import logging
import os
import re
from pathlib import Path, PureWindowsPath
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

import numpy as np

from edge.capture.recordings import is_picture
from edge.core.detections import Detections
from edge.core.errors import UserError, suggest
from edge.core.limits import TRUTH_CHARACTERS
from edge.inference.model_classes import ModelClasses
from edge.models.labels import normalise_label
from edge.tools.evaluation.matching import ScoredPicture, TrueObjects, mean_average_precision
from edge.tools.evaluation.table import AccuracyScores
from edge.util.files import read_user_text

log = logging.getLogger(__name__)

_WRONG_FOLDER = "--truth takes a folder only if that has a classifier's classes; convert boxes to COCO's JSON format"
_NO_CATEGORY = -1


class FileDetections(NamedTuple):
    """What the model found in one frame of a file."""

    file: Path
    detections: Detections


class GroundTruth:
    files: List[Path]  # the input files that it has labels for

    def match_classes(self, classes: ModelClasses, located: bool, wanted: Sequence[int]) -> None:
        """Relates the model's classes to the labelled ones, which `score` needs. Raises UserError if they do not fit.

        `located` tells a detector from a classifier, and `wanted` holds the numbers of the classes to score. Classes
        that are merged count as one on both sides.
        """
        raise NotImplementedError

    def check_size(self, file: Path, width: int, height: int) -> None:
        """Warns if a picture was labelled at another size. Only labels with boxes can tell."""

    def score(self, results: Sequence[FileDetections]) -> AccuracyScores:
        raise NotImplementedError


def open_ground_truth(path: Optional[Path], files: Sequence[Path], in_class_folders: bool) -> Optional[GroundTruth]:
    """Returns the labels that --truth names, or else those of the files' folders, or None if there are none."""
    if path and not os.path.isdir(path):
        return CocoTruth(path, files)
    if in_class_folders:
        return ClassFolderTruth(files, named_by_flag=path is not None)
    if path:
        raise UserError(_WRONG_FOLDER)
    return None


def class_folders(path: Path) -> List[Path]:
    """Lists the folders in `path`. The list is empty if `path` is no folder, or has pictures of its own."""
    if not os.path.isdir(path):
        return []
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    if any(map(is_picture, entries)):
        return []
    return [entry for entry in entries if entry.is_dir()]


class CocoTruth(GroundTruth):
    """Boxes in COCO's JSON format. Pictures are matched by their file names, and categories by their names."""

    def __init__(self, path: Path, files: Sequence[Path]) -> None:
        self._path = path
        self._category_names: List[str] = []
        self._category_numbers: Dict[str, int] = {}  # categories with one name share the number of the first
        self._objects: Dict[str, TrueObjects] = {}  # by file name
        self._sizes: Dict[str, Tuple[int, int]] = {}  # by file name; 0 for a side that is not given
        self._category_of_class = np.zeros(0, int)  # for each of the model's classes
        try:
            self._parse(json.loads(read_user_text(path, TRUTH_CHARACTERS)))
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            cause = f"an entry has no {error}" if isinstance(error, KeyError) else error
            raise UserError(f"{path} is not in COCO's JSON format: {cause}; export the labels in that format") from None

        self.files = [file for file in files if is_picture(file) and file.name in self._objects]
        if not self.files:
            raise UserError(f"{path} has none of these pictures; it names {', '.join(list(self._objects)[:3])}")
        if len(self.files) < len(files):
            log.warning("%d of the files are not in %s, and are left out", len(files) - len(self.files), path)

    def _parse(self, content: Any) -> None:
        self._category_names = [str(category["name"]) for category in content["categories"]]
        for number, name in enumerate(self._category_names):
            self._category_numbers.setdefault(name, number)

        rows_by_image = self._parse_annotations(content)
        for image in content["images"]:
            file_name = PureWindowsPath(image["file_name"]).name  # this class splits at both kinds of slash
            table = np.array(rows_by_image[image["id"]]).reshape(-1, 6)
            if file_name in self._objects:
                raise UserError(f"{self._path} has two pictures named {file_name}; give each picture a name of its own")
            self._objects[file_name] = TrueObjects(
                boxes=table[:, :4], classes=table[:, 4].astype(int), is_crowd=table[:, 5] > 0
            )
            self._sizes[file_name] = int(image.get("width") or 0), int(image.get("height") or 0)

    def _parse_annotations(self, content: Any) -> Dict[Any, List[List[float]]]:
        """Returns the rows of each image's id. A row has a box's corners, its category's number and its crowd flag."""
        numbers_by_id = {
            category["id"]: self._category_numbers[str(category["name"])] for category in content["categories"]
        }
        rows_by_image: Dict[Any, List[List[float]]] = {image["id"]: [] for image in content["images"]}
        for annotation in content["annotations"]:
            if annotation["image_id"] not in rows_by_image or annotation["category_id"] not in numbers_by_id:
                continue
            x, y, width, height = map(float, annotation["bbox"])
            if not np.isfinite([x, y, width, height]).all():
                raise ValueError(f"a bbox is {annotation['bbox']}")
            category = numbers_by_id[annotation["category_id"]]
            is_crowd = int(annotation.get("iscrowd") or 0)
            rows_by_image[annotation["image_id"]].append([x, y, x + width, y + height, category, is_crowd])
        return rows_by_image

    def check_size(self, file: Path, width: int, height: int) -> None:
        labelled_size = self._sizes.get(file.name, (0, 0))
        if all(labelled_size) and labelled_size != (width, height):
            log.warning(
                "%s is %dx%d, and was labelled at %dx%d, so its boxes will not match; use the pictures as they were",
                file,
                width,
                height,
                *labelled_size,
            )
            self._sizes.clear()  # one warning is enough

    def match_classes(self, classes: ModelClasses, located: bool, wanted: Sequence[int]) -> None:
        if not located:
            raise UserError("a classifier has no boxes to score; give it a folder for each class, and no --truth")
        numbers = {_normalised(name): self._category_numbers[name] for name in self._category_names}
        labels = classes.labels
        for label, members in classes.groups.items():
            names = {_normalised(name) for name in (label, *members)}
            categories = sorted(numbers[name] for name in names if name in numbers)
            if categories:
                numbers[_normalised(label)] = categories[0]
                self._join(categories)
        self._category_of_class = np.array([numbers.get(_normalised(label), _NO_CATEGORY) for label in labels])
        if len(wanted) < len(labels):  # detection.classes chooses what is scored
            self._keep_only(self._category_of_class[list(wanted)])
        self._check_categories_are_known(labels)

    def _join(self, categories: List[int]) -> None:
        """Gives the objects of all these categories the first of them."""
        for objects in self._objects.values():
            objects.classes[np.isin(objects.classes, categories)] = categories[0]

    def _keep_only(self, categories: np.ndarray) -> None:
        for file_name, objects in self._objects.items():
            kept = np.isin(objects.classes, categories)
            self._objects[file_name] = TrueObjects(objects.boxes[kept], objects.classes[kept], objects.is_crowd[kept])

    def _check_categories_are_known(self, labels: Sequence[str]) -> None:
        """Warns of labelled objects for which the model has no class, and raises UserError if that is all of them."""
        present: Set[int] = set()
        for file in self.files:
            objects = self._objects[file.name]
            present.update(objects.classes[~objects.is_crowd].tolist())
        unknown = present.difference(self._category_of_class.tolist())
        if unknown == present:
            raise UserError(
                f"these pictures have no labelled object of the model's classes ({', '.join(labels[:3])}, ...); set "
                f"model.labels to the names in {self._path} ({', '.join(self._category_names[:3])}, ...)"
            )
        if unknown:
            names = sorted(self._category_names[number] for number in unknown)
            log.warning("the model has no class named %s, so those count as missed", ", ".join(names))

    def score(self, results: Sequence[FileDetections]) -> AccuracyScores:
        pictures = [
            ScoredPicture(detections, self._category_of_class[detections.class_ids], self._objects[file.name])
            for file, detections in results
        ]
        over_all_ious, at_half = mean_average_precision(pictures)
        return AccuracyScores(map=over_all_ious, map50=at_half)


class ClassFolderTruth(GroundTruth):
    """A classifier's labels: each picture's class is the name of its folder.

    A detector may also be given such folders, unless --truth named them. It then gets no scores.
    """

    def __init__(self, files: Sequence[Path], named_by_flag: bool) -> None:
        self.files = list(files)
        self._named_by_flag = named_by_flag
        self._classes_of_folder: Dict[Path, List[int]] = {}

    def match_classes(self, classes: ModelClasses, located: bool, wanted: Sequence[int]) -> None:
        if not located:
            folders = {file.parent for file in self.files}
            self._classes_of_folder = {folder: _reported_classes_of(folder, classes) for folder in folders}
        elif self._named_by_flag:
            raise UserError(_WRONG_FOLDER)

    def score(self, results: Sequence[FileDetections]) -> AccuracyScores:
        if results[0].detections.located:
            return AccuracyScores()
        return AccuracyScores(top1=self._top_k_accuracy(results, 1), top5=self._top_k_accuracy(results, 5))

    def _top_k_accuracy(self, results: Sequence[FileDetections], top_k: int) -> float:
        hits = [
            np.isin(detections.class_ids[:top_k], self._classes_of_folder[file.parent]).any()
            for file, detections in results
        ]
        return float(np.mean(hits))


def _reported_classes_of(folder: Path, classes: ModelClasses) -> List[int]:
    """Returns the numbers under which a folder's class is reported. The folder may be named as a merged label."""
    is_group = _normalised(folder.name) in map(_normalised, classes.groups)
    numbers = classes_named_by(folder, classes.labels if is_group else classes.model_labels)
    return [classes.merged.get(number, number) for number in numbers]


def classes_named_by(folder: Path, labels: Sequence[str]) -> List[int]:
    """Returns the classes that a folder stands for. There are several only if the model repeats a label.

    A folder's name is a label, a word that one label starts with (such as n01440764), or a class number.
    """
    name = _normalised(folder.name)
    normalised_labels = [_normalised(label) for label in labels]
    equal = [number for number, label in enumerate(normalised_labels) if label == name]
    if equal:
        return equal
    starting = [number for number, label in enumerate(normalised_labels) if label.startswith((f"{name} ", f"{name},"))]
    if len(starting) == 1:
        return starting
    if name.isdecimal() and int(name) < len(labels):
        return [int(name)]
    raise UserError(f"the model has no class named as the folder {folder}; {suggest(folder.name, labels)}")


def _normalised(name: str) -> str:
    """Returns a class name in a form in which "Traffic_light" equals "traffic light"."""
    return normalise_label(re.sub(r"[\s_-]+", " ", name).strip())
