"""Takes frames from the detection thread to a plug-in, without ever making that thread wait."""

import os
import tempfile
import threading
import time
from typing import Callable, Dict, Optional

import numpy as np

from edge.core.frame import FrameResult
from edge.outputs.plugins.protocol import ON_FRAME, Message
from edge.outputs.records import FrameRecordEncoder

_JITTER = 0.1  # seconds by which a camera's next frame may come early or late
_LONGEST_WAIT = 1.0  # seconds for which an overdue frame is awaited


class FrameMemory:
    """Shared memory for the pixels of one frame. It takes no room until the first is written."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(dir="/dev/shm")  # noqa: SIM115
        self._encoder = FrameRecordEncoder(run="")
        self.descriptor = self._file.fileno()

    def put(self, result: FrameResult) -> Message:
        """Copies the pixels, and returns the request that describes the frame. Raises OSError if there is no room."""
        picture = result.frame.picture
        # A write to a mapping would kill the daemon with SIGBUS if /dev/shm were full, or the file truncated.
        unwritten = np.ascontiguousarray(picture.pixels).reshape(-1).data
        offset = 0
        while offset < len(unwritten):
            offset += os.pwrite(self.descriptor, unwritten[offset:], offset)
        return {
            "call": ON_FRAME,
            "record": self._encoder.encode(result).decode("ascii"),
            "time": result.frame.time,
            "shape": picture.pixels.shape,
            "format": picture.format,
            "matrix": picture.colour.matrix.name,
            "full_range": picture.colour.full_range,
        }

    def close(self) -> None:
        self._file.close()


class _CameraRhythm:
    def __init__(self, now: float) -> None:
        self.offered_at = now
        self.interval = 0.0  # between its last two frames
        self.missed_since: Optional[float] = None  # when the first frame came that the plug-in did not get

    def is_expected(self, now: float, within: float) -> bool:
        due_at = self.offered_at + self.interval
        lateness = min(self.interval, _LONGEST_WAIT) + _JITTER
        return due_at - within - _JITTER <= now <= due_at + lateness


class FrameTurns:
    """Shares a slow plug-in among the cameras. It has no clock of its own.

    Frames are not kept, so the first to come would always win, and that may always be the same camera's. A frame is
    therefore passed over if one is about to come from a camera that has been missing out for longer.
    """

    def __init__(self) -> None:
        self._cameras: Dict[str, _CameraRhythm] = {}

    def offer(self, camera: str, now: float, is_ready: bool, call_seconds: float) -> bool:
        """Notes a frame, and tells whether the plug-in gets it. `call_seconds` is how long it takes over one."""
        rhythm = self._cameras.setdefault(camera, _CameraRhythm(now))
        rhythm.interval = now - rhythm.offered_at
        rhythm.offered_at = now
        if rhythm.missed_since is None:
            rhythm.missed_since = now
        if not is_ready:
            return False
        for other in self._cameras.values():
            has_waited_longer = other.missed_since is not None and other.missed_since < rhythm.missed_since
            if has_waited_longer and other.is_expected(now, within=call_seconds):
                return False
        rhythm.missed_since = None
        return True


class FrameHandover:
    """Holds at most one frame, which is copied only while the plug-in is waiting for one.

    The detection thread calls `offer`, and the plug-in's thread all else.
    """

    def __init__(self, memory: FrameMemory, on_frame: Callable[[], None]) -> None:
        self.call_seconds = 0.0  # that the plug-in took over its last frame
        self._memory = memory
        self._on_frame = on_frame
        self._turns = FrameTurns()
        self._lock = threading.Lock()  # the detection thread only ever tries it
        self._is_open = False
        self._request: Optional[Message] = None
        self._error: Optional[OSError] = None

    @property
    def holds_frame(self) -> bool:
        return self._request is not None

    def offer(self, result: FrameResult) -> None:
        is_wanted = self._turns.offer(result.frame.camera, time.monotonic(), self._is_open, self.call_seconds)
        if not (is_wanted and self._lock.acquire(blocking=False)):
            return
        try:
            if self._is_open:
                self._is_open = False
                self._request = self._memory.put(result)
        except OSError as error:
            self._error = error
        finally:
            self._lock.release()
        self._on_frame()

    def open(self) -> None:
        """Lets the next frame in."""
        self._is_open = True

    def close(self) -> None:
        """Lets no more frames in. It returns once a copy that is under way is whole."""
        with self._lock:
            self._is_open = False

    def take(self) -> Optional[Message]:
        """Returns the request for the frame that came in before `close`, if one did. Raises the copy's OSError."""
        if self._error:
            raise self._error
        request = self._request
        self._request = None
        return request
