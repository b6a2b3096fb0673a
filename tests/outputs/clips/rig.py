"""A real camera feed with the outputs behind it, and FFmpeg to say what a clip holds."""

import json
import re
import subprocess
import time

import numpy as np

from edge.core.events import ALERT, Event
from edge.outputs.clips import mp4
from tests.capture.clips import HEIGHT, WIDTH, number_in
from tests.helpers import need_program, until
from tests.outputs.rigs import DispatcherRig, query

FPS = 50


class ClipRig(DispatcherRig):
    """Stands in for detection: the test takes the frames of camera `front`, and says which of them give an alert."""

    def __init__(self, state, source, clips, **camera):
        self.folder = state / "clips"
        self._camera = {"source": str(source), "frozen_after": None, **camera}
        super().__init__(state, clips=clips)

    def edit(self, camera=(), **outputs):
        self._camera.update(camera)
        super().edit({"front": self._camera}, **outputs)
        clips = self._outputs.active.by_name.get("clips")
        until(lambda: clips is None or clips._folder.has_been_read or clips.problem)
        self.cameras.configure(self._config.cameras)

    @property
    def feed(self):
        return self.cameras.feeds["front"]

    def next_frame(self):
        """Returns a frame that has been released, with a copy of its picture."""
        frame = until(self.feed.receiver.take)
        copy = frame._replace(picture=frame.picture.copy())
        frame.release()
        return copy

    def play(self, seconds):
        """Lets so much of the stream pass, and returns the last frame."""
        frame = first = self.next_frame()
        while frame.stream_time < first.stream_time + seconds:
            frame = self.next_frame()
        return frame

    def alert(self, frame, waited_since=None):
        """Publishes an alert, and returns the path of the clip that its record names, or None."""
        marker = repr(time.monotonic())
        fields = {"camera": "front", "alert": marker}
        self.publish([Event(ALERT, frame.time, fields, None, frame.stream_time, waited_since)])
        until(lambda: self.line_totals() is not None)
        ((record,),) = until(lambda: query(self.store, f"SELECT record FROM events WHERE instr(record, '{marker}')"))
        name = json.loads(record).get("clip")
        return self.folder / name if name else None

    def __exit__(self, *error):
        self.cameras.close()
        super().__exit__(*error)


def is_complete(path):
    return path.exists() and mp4.states_duration(path.read_bytes()[: mp4.DURATION_WITHIN])


def completed(path):
    until(lambda: is_complete(path))
    return path


def _run(program, *arguments):
    """Returns what FFmpeg prints. It must have no complaint."""
    command = [need_program(program), "-v", "error", *map(str, arguments)]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr.decode()) == (0, "")
    return result.stdout


def probe(path):
    """Returns the stream and the frames, as ffprobe decodes them."""
    entries = "stream:frame=pts_time,width,height,key_frame"
    found = json.loads(_run("ffprobe", "-of", "json", "-show_entries", entries, path).decode())
    return found["streams"][0], found["frames"]


def times_of(path):
    times = np.array([float(frame["pts_time"]) for frame in probe(path)[1]])
    return times - times[0]


def pictures_of(path, width=WIDTH, height=HEIGHT):
    """Returns each frame as a player shows it, scaled to one size."""
    options = f"-vsync passthrough -enc_time_base -1 -s {width}x{height} -pix_fmt bgr24 -f rawvideo -"
    return np.frombuffer(_run("ffmpeg", "-i", path, *options.split()), np.uint8).reshape(-1, height, width, 3)


def numbers_of(path):
    return [number_in(picture) for picture in pictures_of(path)]


def slices_of(path, codec):
    """Returns the coded pictures of a video, without parameter sets and other headers."""
    name = {"h264": "h264", "h265": "hevc"}[codec]
    stream = _run("ffmpeg", "-i", path, "-c", "copy", "-bsf:v", f"{name}_mp4toannexb", "-f", name, "-")
    units = [unit.rstrip(b"\0") for unit in re.split(b"\0\0\1", stream)[1:]]
    return [unit for unit in units if (unit[0] & 31 <= 5 if codec == "h264" else unit[0] >> 1 < 32)]
