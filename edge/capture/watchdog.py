"""Listens to a capture process, and tells when it has failed, died or been silent for too long."""

import threading
import time
from typing import Iterator, Optional

from edge.capture.faults import CRASH_REMEDY, CameraFault, CaptureError, general_remedy
from edge.capture.protocol import Ended, Failed, Loading, Opening, Streaming, heartbeat_interval, longest_silence
from edge.config.camera_source import HTTP, RTSP
from edge.config.options import CameraConfig
from edge.util.child_process import ChildFrozen, ChildGone, ChildProcess, describe_exit

START_SECONDS = 30.0  # for a capture process to import its library from a cold SD card
_LONGEST_START_SECONDS = 240.0
STOP_POLL_SECONDS = 0.5  # between two looks at whether to stop listening

_FROZE = CameraFault("failed", "its capture process froze", CRASH_REMEDY)
_CRASHED = CameraFault("failed", "its capture process ended unexpectedly", CRASH_REMEDY)


class CaptureWatchdog:
    """Watches one camera's capture processes, one after another. Where one ran out of time, the next gets more."""

    def __init__(self, camera: CameraConfig, stopping: threading.Event) -> None:
        self.first_method = 0  # the open method with which the next capture process should start
        self._camera = camera
        self._stopping = stopping
        self._stall_timeout = longest_silence(camera) + heartbeat_interval(camera)
        self._load_timeout = max(self._stall_timeout, START_SECONDS)
        self._open_timeout = self._stall_timeout

    def messages_of(self, child: ChildProcess) -> Iterator[object]:
        """Yields a new process's messages until its source ends or `stopping` is set. Raises CaptureError."""
        self.first_method = 0
        deadline = time.monotonic() + self._load_timeout
        opening: Optional[Opening] = None  # None while it loads a library
        is_streaming = False
        while not self._stopping.is_set():
            message = self._receive(child)
            now = time.monotonic()
            if message is None:
                if now < deadline:
                    continue
                if opening is None:
                    raise CaptureError(self._give_up_loading())
                if not is_streaming:
                    self._note_that_opening_hung(opening)
                raise CaptureError(self._stall())

            if isinstance(message, Ended):
                return
            if isinstance(message, Failed):
                raise CaptureError(message.fault)
            if isinstance(message, Loading):
                opening = None
                deadline = now + self._load_timeout
            elif isinstance(message, Opening):
                opening = message
                deadline = now + self._open_timeout
            else:
                is_streaming = is_streaming or isinstance(message, Streaming)
                deadline = now + self._stall_timeout
                yield message

    def _receive(self, child: ChildProcess) -> Optional[object]:
        try:
            return child.receive(min(STOP_POLL_SECONDS, self._stall_timeout))
        except ChildFrozen:
            raise CaptureError(_FROZE) from None
        except ChildGone:
            raise CaptureError(_CRASHED._replace(detail=f"it {describe_exit(child.end())}")) from None

    def _stall(self) -> CameraFault:
        cause = f"no frame for {longest_silence(self._camera):g} s"
        return CameraFault("stalled", cause, general_remedy(self._camera.source))

    def _give_up_loading(self) -> CameraFault:
        """Returns the fault, which is not the camera's, and gives the next attempt more time.

        GStreamer saves the list of its plugins only once that is whole, so attempts of one length would all fail.
        """
        cause = f"its capture process did not load its libraries within {self._load_timeout:.0f} s"
        self._load_timeout = self._doubled(self._load_timeout, up_to=_LONGEST_START_SECONDS)
        return CameraFault("failed", cause, "check the processor's load, free memory and the SD card")

    def _note_that_opening_hung(self, opening: Opening) -> None:
        # A working camera can take longer to open than `stall_after`, so the next attempt gets more time.
        self._open_timeout = self._doubled(self._open_timeout, up_to=START_SECONDS)
        # An open method that hangs must not hide the ones after it. A server that hangs does so for all.
        self.first_method = 0 if self._camera.source.kind in (RTSP, HTTP) else opening.method_number + 1

    def _doubled(self, timeout: float, up_to: float) -> float:
        """Returns the timeout for the next attempt, which is never less than that of a stall."""
        doubled_timeout = min(2 * timeout, up_to)
        return max(self._stall_timeout, doubled_timeout)
