"""Plays video files one after another as the frames of one camera, and gives each frame its time."""

import logging
from contextlib import closing, suppress
from pathlib import Path
from typing import Callable, Generator, Iterator, NamedTuple, Optional, Sequence, Union

from edge.capture.fitting import fit_to_camera
from edge.capture.recordings import Video
from edge.config.options import CameraConfig
from edge.core.errors import UserError
from edge.core.frame import Frame
from edge.core.timestamps import ROUNDING_ERROR
from edge.tools.replay.files import ReplayFile
from edge.tools.replay.name_dates import NamePattern

log = logging.getLogger(__name__)

# Names have whole seconds, so two files that abut can seem a second apart, or seem to overlap by one.
_ABUTS_WITHIN = 1.1

Dating = Union[float, NamePattern, None]  # the time of the first frame, or how each file's name tells its own


class _FrameTime(NamedTuple):
    """A moment by both of a frame's clocks."""

    time: float
    stream_time: float


class ReplayTimeline:
    """Joins files that abut, and marks each gap and each broken file as an outage, with a new `Frame.capture_pid`.

    Without dating, the first frame is at the start of 1970. `on_broken` is told of each file that cannot be read whole.
    """

    def __init__(
        self,
        files: Sequence[ReplayFile],
        camera_name: str,
        camera: CameraConfig,
        dating: Dating,
        on_broken: Callable[[ReplayFile, UserError], None],
    ) -> None:
        self.files = files
        self._camera_name = camera_name
        self._camera = camera
        self._on_broken = on_broken
        self._name_resolution = dating.resolution if isinstance(dating, NamePattern) else 0
        first_time = (files[0].named_start if isinstance(dating, NamePattern) else dating) or 0.0

        self.file = files[0]  # that is being played
        self.frames_of_file = 0  # that have been read from it
        self.has_true_time = dating is not None  # as of the current frame. False once a file's length was guessed
        self.first_time = first_time
        self.last_time = first_time  # the latest that a frame has had, or that a file has started at
        self._end = _FrameTime(first_time, 0.0)  # of what has been played: the moment at which the next frame is due
        self._frame_number = 0
        self._outages = 0
        self._usual_seconds: Optional[float] = None  # the length of the last whole file

    def frames(self) -> Generator[Frame, None, None]:
        for index, file in enumerate(self.files):
            self.file = file
            self.frames_of_file = 0
            start = self._place(file)
            self.last_time = max(self.last_time, start.time)
            error = file.error
            if error is None:
                try:
                    yield from self._frames_from(file, start)
                except UserError as reading_error:
                    error = reading_error
            if error is None:
                self._usual_seconds = self._end.time - start.time
                continue
            self._outages += 1
            self._on_broken(file, error)
            if file.named_start is None and index + 1 < len(self.files):
                self._leave_room_for(file, start, self.files[index + 1 :])

    def _place(self, file: ReplayFile) -> _FrameTime:
        """Returns the moment of a file's first frame. It is before the end of the last file if the two overlap."""
        if file.named_start is None:
            return self._end
        gap = file.named_start - self._end.time
        if abs(gap) <= _ABUTS_WITHIN:  # the time follows the name, so that no error adds up over many files
            return _FrameTime(file.named_start, self._end.stream_time)
        if gap > 0:
            self._outages += 1
        elif -gap < self._name_resolution:  # a name without seconds is that much too early
            return self._end
        else:
            log.warning("%s: its first %.1f s are left out, as earlier files have that time too", file.path, -gap)
        return _FrameTime(file.named_start, self._end.stream_time + gap)

    def _frames_from(self, file: ReplayFile, start: _FrameTime) -> Iterator[Frame]:
        interval = 1 / file.fps
        seconds_seen_before = self._end.stream_time - start.stream_time
        with closing(Video(file.path)) as video:
            for seconds, picture in video.frames():
                self.frames_of_file += 1
                if seconds < seconds_seen_before - ROUNDING_ERROR:
                    continue
                moment = self._after(start, seconds)
                frame = Frame(
                    self._camera_name,
                    self._frame_number,
                    fit_to_camera(picture, self._camera),
                    moment.time + ROUNDING_ERROR,
                    arrived_at=moment.stream_time,
                    stream_time=moment.stream_time,
                    capture_pid=self._outages,
                )
                self._frame_number += 1
                self._end = self._after(moment, interval)
                self.last_time = max(self.last_time, frame.time)
                yield frame

    def _after(self, moment: _FrameTime, seconds: float) -> _FrameTime:
        """Returns a later moment in the current file.

        It keeps rounding errors from adding up, so that a video gives the same events however it is cut into files.
        """
        stream_time = moment.stream_time + seconds
        at_whole_frame = round(stream_time * self.file.fps) / self.file.fps
        if abs(at_whole_frame - stream_time) < ROUNDING_ERROR:
            stream_time = at_whole_frame
        if self.file.named_start is None:
            return _FrameTime(self.first_time + stream_time, stream_time)
        return _FrameTime(moment.time + seconds, stream_time)

    def _leave_room_for(self, broken: ReplayFile, start: _FrameTime, later_files: Sequence[ReplayFile]) -> None:
        """Moves on to where a broken file has most likely ended. A recorder cuts its files to one length."""
        if self._usual_seconds is None:
            self._usual_seconds = _length_of_first_whole(later_files)
        seconds = max(self._usual_seconds, self._end.time - start.time)
        self._end = self._after(start, seconds)
        self.has_true_time = False
        log.warning(
            "%s is taken to last %.1f s, going by the other files, so later times may be off and have clock_synced "
            "false; --start-from-name dates each file by itself",
            broken.path,
            seconds,
        )


def _length_of_first_whole(files: Sequence[ReplayFile]) -> float:
    """Returns the seconds of the first file that can be read to its end, or 0."""
    for file in files:
        with suppress(UserError):
            return _length_of(file.path)
    return 0.0


def _length_of(path: Path) -> float:
    with closing(Video(path)) as video:
        return max(seconds for seconds, _ in video.frames()) + 1 / video.fps
