"""Knows the size of each camera's frames before the camera runs: from its options, from earlier runs, or by a probe."""

import json
import os
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Dict, Iterable, List, Optional, Tuple

from edge.capture.cameras import Cameras
from edge.capture.feed import FeedEnvironment
from edge.capture.source_hashes import file_stem_for, tag_of_secret
from edge.capture.watchdog import START_SECONDS
from edge.config.camera_source import CSI, CSI_SIZE, RECORDING, USB
from edge.config.options import CameraConfig
from edge.util.files import atomic_write
from edge.util.progress import tell_observer

FrameSize = Tuple[int, int]  # width, height

FIRST_FRAME_SECONDS = 10.0  # how long a camera is waited for, before the model's size is chosen without it
_POLL_SECONDS = 0.02


class FrameSizes:
    """Keeps the narrowest and the widest frame that each source has given. Any thread may call it.

    A shape is never forgotten, so a camera that changes back and forth cannot cause one engine build after another.
    Those of live cameras are kept in the `cameras` folder of the cache. A recording is simply read again.
    """

    def __init__(self, cache: Path, jetson: bool) -> None:
        self._folder = cache / "cameras"
        self._jetson = jetson
        self._trial = FeedEnvironment(cache_folder=cache, trial=True)
        self._seen: Dict[str, List[FrameSize]] = {}  # by the source's key
        self._probing = threading.Lock()

    def of(self, camera: CameraConfig) -> List[FrameSize]:
        """Returns the sizes that a camera's frames are known to have, after rotation. It is empty if none is."""
        configured = _configured_size(camera)
        if configured:
            return [configured]
        key = _key_of(camera)
        if key not in self._seen:
            self._seen[key] = self._recall(key)
        return self._seen[key]

    def note(self, camera: CameraConfig, size: FrameSize) -> None:
        """Takes note of a frame that this camera has given."""
        known = self.of(camera)
        by_shape = sorted([*known, size], key=lambda it: it[0] / it[1])
        extremes = sorted({by_shape[0], by_shape[-1]})
        if _configured_size(camera) or extremes == known:
            return
        key = _key_of(camera)
        self._seen[key] = extremes
        if camera.source.kind != RECORDING:
            with suppress(OSError):  # it is then learnt again after a restart
                self._folder.mkdir(parents=True, exist_ok=True)
                with atomic_write(self._folder / f"{key}.json") as file:
                    file.write(json.dumps(extremes).encode())

    def unknown(self, cameras: Iterable[CameraConfig]) -> List[CameraConfig]:
        return [camera for camera in cameras if not self.of(camera)]

    def probe(self, cameras: Iterable[CameraConfig], live_too: bool) -> None:
        """Reads one frame from each source whose size is unknown, all at once. One that gives none stays unknown.

        Pass `live_too` only while nothing else has the cameras open. When this returns, no probe has them open either.
        """
        with self._probing, closing(Cameras(self._jetson, self._trial)) as trials:
            wanted = {_key_of(camera): camera for camera in self.unknown(cameras) if _may_be_probed(camera, live_too)}
            trials.configure({key: camera.replace(stall_after=FIRST_FRAME_SECONDS) for key, camera in wanted.items()})
            deadline = time.monotonic() + START_SECONDS + FIRST_FRAME_SECONDS
            while not all(feed.finished for feed in trials.feeds.values()) and time.monotonic() < deadline:
                tell_observer("finding the size of the cameras' pictures")
                time.sleep(_POLL_SECONDS)
            for feed in trials.feeds.values():
                if feed.stream:
                    self.note(feed.camera, feed.stream.size)

    def _recall(self, key: str) -> List[FrameSize]:
        try:
            stored = json.loads((self._folder / f"{key}.json").read_bytes())
            return [(int(width), int(height)) for width, height in stored if min(width, height) >= 1]
        except (OSError, ValueError, TypeError):
            return []


def _configured_size(camera: CameraConfig) -> Optional[FrameSize]:
    if camera.width and camera.height:
        width, height = camera.width, camera.height
    elif camera.source.kind == CSI:
        width, height = CSI_SIZE
    else:
        return None
    return (height, width) if camera.rotate % 180 else (width, height)


def _may_be_probed(camera: CameraConfig, live_too: bool) -> bool:
    path = camera.source.location
    if camera.source.kind == RECORDING:
        return os.path.isfile(path) or os.path.isdir(path)  # a probe would use up the first frames of a named pipe
    if camera.source.kind == USB:
        return live_too and os.path.exists(path)
    return live_too


def _key_of(camera: CameraConfig) -> str:
    """Returns a name for all that decides the size of a source's frames, from which no secret can be guessed."""
    # The address's secret part tells a recorder's channels apart. Two that share a tag pool their shapes.
    channel = tag_of_secret(camera.source.location)
    return file_stem_for([str(camera.source), channel, camera.format, camera.rotate])
