"""Finds the videos that `edge replay` is given, puts them in order, and reports those that are broken.

Each is tried before a model is opened.
"""

import logging
import os
import re
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import List, NamedTuple, Optional, Sequence, Tuple, Union

from edge.capture.fitting import fit_to_camera
from edge.capture.recordings import Video, is_picture, may_hold_frames
from edge.capture.stream_clock import DEFAULT_FPS
from edge.config.options import CameraConfig
from edge.core.errors import UserError
from edge.core.limits import REPLAY_FILES
from edge.scene.geometry import FrameSize
from edge.store.intervals import local_time
from edge.tools.replay.name_dates import NamePattern
from edge.util.progress import progress_bar

log = logging.getLogger(__name__)

_PREVIEW_SUFFIXES = (".lrv", ".lrf")  # of the small copies that action cameras and drones save beside each video
_MOST_NAMED = 5  # files in one message


class ReplayFile(NamedTuple):
    """A video, with what its name and its first frame tell."""

    path: Path
    named_start: Optional[float]  # the time in its name, if there is a pattern
    error: Optional[UserError] = None  # why it gives no frame. The other fields then have their defaults
    bytes: int = 0
    fps: float = DEFAULT_FPS
    frame_size: FrameSize = (0, 0)  # after the camera's size and rotation
    has_timestamps: bool = True


class BrokenFiles:
    """Names each broken file when it is met, and all of them at the end. A lone file is named only once."""

    def __init__(self, file_count: int) -> None:
        self._file_count = file_count
        self._paths: List[Path] = []
        self._last_message = ""

    def add(self, file: ReplayFile, error: UserError) -> None:
        self._paths.append(file.path)
        self._last_message = str(error)
        if self._file_count > 1:
            log.error("%s", error)

    def raise_if_any(self) -> None:
        if not self._paths:
            return
        if self._file_count == 1:
            raise UserError(self._last_message)
        raise UserError(
            f"{len(self._paths)} of {self._file_count} files could not be read whole, and all else was counted: "
            f"{name_some(self._paths)}; copy them again"
        )


def find_videos(inputs: Sequence[str], pattern: Optional[NamePattern], camera: CameraConfig) -> List[ReplayFile]:
    """Returns the videos in the order of playing, broken ones included. Raises UserError for a mistake in a name."""
    paths = _list_videos(inputs)
    starts: Sequence[Tuple[Optional[float], Path]]
    if pattern:
        starts = _in_order_of_dates(paths, pattern)
    else:
        _warn_if_sorted_by_the_shell(inputs)
        starts = [(None, path) for path in paths]
    files: List[ReplayFile] = []
    with progress_bar("checking files", len(starts)) as show_progress:
        for start, path in starts:
            files.append(_try_first_frame(path, start, camera))
            show_progress(len(files), "")
    return files


def readable_files(files: Sequence[ReplayFile]) -> List[ReplayFile]:
    """Returns the files that give a frame. Raises UserError if none does, so that no model is opened in vain."""
    readable = [file for file in files if not file.error]
    if not readable:
        raise UserError("\n".join(str(file.error) for file in files))
    return readable


def name_some(paths: Sequence[Path]) -> str:
    """Lists files for a message, which stays short however many there are."""
    listed = ", ".join(map(str, paths[:_MOST_NAMED]))
    return f"{listed} and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else listed


def _list_videos(inputs: Sequence[str]) -> List[Path]:
    paths: List[Path] = []
    for text in inputs:
        paths += _files_named_by(text)
        if len(paths) > REPLAY_FILES:
            raise UserError(f"there are more than {REPLAY_FILES:,} files, which is the limit; replay fewer at a time")
    if len(inputs) == 1 and os.path.isfile(inputs[0]) and not is_picture(paths[0]):
        return paths  # a file that is named alone is no sidecar, so the reason why it cannot be read is wanted

    videos = {path for path in paths if _is_video(path)}
    # A file that gives no frame is a broken video rather than a sidecar if it has the videos' suffix.
    suffixes = {path.suffix for path in videos if path.suffix}
    videos.update(path for path in paths if path.suffix in suffixes)
    if not videos:
        where = name_some([Path(text) for text in inputs])
        raise UserError(
            f"{where}: there is no video here; name the videos or their own folder, or for pictures use `edge detect`"
        )
    sidecars = [path for path in paths if path not in videos]
    if sidecars:
        log.info("left out, as they are no videos or only previews: %s", name_some(sidecars))
    return [path for path in paths if path in videos]


def _files_named_by(text: str) -> List[Path]:
    if "://" in text:
        raise UserError("`edge replay` reads a file, not an address; record the stream first")
    if not os.path.exists(text):
        raise UserError(f"{text}: there is no such file; check the name")
    if os.path.isfile(text):
        return [Path(text)]
    if not os.path.isdir(text):
        raise UserError(f"{text} is not a video file; record the stream first")
    try:
        visible = (entry for entry in Path(text).iterdir() if not entry.name.startswith(".") and not entry.is_dir())
        entries = list(islice(visible, REPLAY_FILES + 1))
    except OSError as error:
        raise UserError(f"{text}: {error.strerror}; make the folder readable for this user") from None
    return sorted(entries, key=lambda entry: _natural_key(entry.name))


def _is_video(path: Path) -> bool:
    return path.suffix.lower() not in _PREVIEW_SUFFIXES and not is_picture(path) and may_hold_frames(path)


def _natural_key(name: str) -> Tuple[List[Union[str, int]], str]:
    """Sorts clip2 before clip10, and clip before clip-2, whatever the case of the letters."""
    stem, _ = os.path.splitext(name)
    parts = re.split("([0-9]+)", stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _warn_if_sorted_by_the_shell(inputs: Sequence[str]) -> None:
    """Warns where `*.mp4` has put clip10 before clip2. The order of the arguments still holds."""
    if list(inputs) == sorted(inputs) != sorted(inputs, key=_natural_key):
        log.warning("the files are played as given, which is not by their numbers; for that, name their folder")


def _in_order_of_dates(paths: Sequence[Path], pattern: NamePattern) -> List[Tuple[float, Path]]:
    starts = sorted((pattern.start_of(path), path) for path in paths)
    for (start, path), (next_start, next_path) in zip(starts, starts[1:]):
        if start == next_start:
            raise UserError(
                f"{path} and {next_path} both start at {local_time(start)}; give the files of one camera, once each, "
                "and a pattern with the time of day"
            )
    return starts


def _try_first_frame(path: Path, named_start: Optional[float], camera: CameraConfig) -> ReplayFile:
    """Closes the decoder again, as an engine's build needs the memory."""
    try:
        with closing(Video(path)) as video:
            picture = fit_to_camera(video.first_frame.picture, camera)
    except UserError as error:
        return ReplayFile(path, named_start, UserError(str(error)))  # a copy, whose traceback holds on to no decoder
    return ReplayFile(
        path,
        named_start,
        bytes=path.stat().st_size,
        fps=video.fps,
        frame_size=(picture.width, picture.height),
        has_timestamps=video.first_frame.timestamp is not None,
    )
