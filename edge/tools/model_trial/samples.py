"""Chooses the pictures of a trial from the user's files."""

import itertools
import math
import re
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Sequence

from edge.capture.recordings import is_picture
from edge.core.errors import UserError
from edge.core.picture import Picture
from edge.tools.evaluation.truth import class_folders
from edge.tools.input_files import InputFiles

_EARLIER_SHEET = re.compile(r"model-try(-\d+)?\.jpg")
_FRAME_STEP = 25  # frames of a video that are nearer to each other show much the same
_GOLDEN_RATIO = 0.618034


class SamplePicture(NamedTuple):
    file: Path
    name: str  # for tables
    picture: Picture


class SamplePictures:
    """The pictures, folders and videos that a trial is given. A folder that holds only folders stands for those."""

    def __init__(self, inputs: Sequence[str]) -> None:
        folders_by_input = {text: class_folders(Path(text)) for text in inputs}
        self.in_class_folders = all(folders_by_input.values())
        expanded: List[str] = []
        for text, folders in folders_by_input.items():
            expanded += [str(folder) for folder in folders] or [text]
        self.files = InputFiles(expanded)
        self.paths = [path for path in self.files.paths if not _EARLIER_SHEET.fullmatch(path.name)]
        if not self.paths:
            raise UserError("there is nothing to try the model on; name pictures, folders or videos")

    def read(self, limit: int) -> Iterator[SamplePicture]:
        """Yields at most `limit` pictures, one at a time. However few are taken, they are spread over the files."""
        return itertools.islice(self._read(frames_per_video=math.ceil(limit / len(self.paths))), limit)

    def _read(self, frames_per_video: int) -> Iterator[SamplePicture]:
        for file in _spread(self.paths):
            name = f"{file.parent.name}/{file.name}" if self.in_class_folders else file.name
            is_still = is_picture(file)
            last_frame = (frames_per_video - 1) * _FRAME_STEP
            frames = itertools.islice(self.files.frames(file), 0, last_frame + 1, _FRAME_STEP)
            for count, picture in enumerate(frames):
                yield SamplePicture(file, name if is_still else f"{name} #{count * _FRAME_STEP}", picture)


def _spread(files: Sequence[Path]) -> List[Path]:
    """Orders files so that the folders take turns, and neighbours in a folder lie far apart."""
    by_folder: Dict[Path, List[Path]] = {}
    for file in files:
        by_folder.setdefault(file.parent, []).append(file)
    queues = []
    for members in by_folder.values():
        order = sorted(range(len(members)), key=lambda index: index * _GOLDEN_RATIO % 1)
        queues.append([members[index] for index in order])
    return [file for turn in itertools.zip_longest(*queues) for file in turn if file is not None]
