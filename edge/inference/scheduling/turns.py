"""Decides which camera's frame is taken next."""

import math
import select
import time
from typing import Callable, Dict, List, Mapping, Optional

from edge.capture.cameras import Cameras
from edge.capture.feed import CameraFeed
from edge.core.frame import Frame
from edge.inference.scheduling.rate_cap import RateCap


class CameraTurns:
    """Serves the camera that has waited longest, among those with a frame that `max_fps` does not hold back."""

    def __init__(self, cameras: Cameras) -> None:
        self.rate_caps: Dict[str, RateCap] = {}  # of the cameras that have a max_fps
        self._cameras = cameras
        self._feeds: Mapping[str, CameraFeed] = {}
        self._feeds_by_mailbox: Dict[int, CameraFeed] = {}
        self._mailboxes: List[int] = []  # to read from, that of the camera which has waited longest first

    def take(self, timeout: float, wanted: Callable[[Frame], bool] = lambda frame: True) -> Optional[Frame]:
        """Returns the newest frame of the camera whose turn it is, or None after `timeout` seconds.

        A frame that is not `wanted` is released and counted as skipped.
        """
        if self._cameras.feeds is not self._feeds:
            self._follow_edit()
        deadline = time.monotonic() + timeout
        while True:
            for mailbox in self._wait_for_frames(timeout):
                feed = self._feeds_by_mailbox[mailbox]
                frame = feed.receiver.take()
                if frame is None:
                    continue  # the capture process is just replacing it with a newer one
                self._mailboxes.remove(mailbox)
                self._mailboxes.append(mailbox)
                if feed.name in self.rate_caps:
                    self.rate_caps[feed.name].note_turn(time.monotonic())
                if wanted(frame):
                    return frame
                feed.receiver.skip(frame)
            timeout = deadline - time.monotonic()
            if timeout <= 0:
                return None

    def has_frame(self) -> bool:
        """Tells whether a frame is waiting for its turn."""
        if self._cameras.feeds is not self._feeds:
            self._follow_edit()
        return bool(self._wait_for_frames(0))

    def _wait_for_frames(self, timeout: float) -> List[int]:
        """Returns the mailboxes that have a frame to take, in turn. It returns early when a camera becomes due."""
        mailboxes = self._mailboxes
        if self.rate_caps:
            now = time.monotonic()
            waits = [self._due_at(mailbox) - now for mailbox in mailboxes]
            mailboxes = [mailbox for mailbox, wait in zip(mailboxes, waits) if wait <= 0]
            timeout = min([timeout, *(wait for wait in waits if wait > 0)])
        readable, _, _ = select.select(mailboxes, (), (), timeout)
        return sorted(readable, key=mailboxes.index) if len(readable) > 1 else readable

    def _due_at(self, mailbox: int) -> float:
        rate_cap = self.rate_caps.get(self._feeds_by_mailbox[mailbox].name)
        return rate_cap.due_at if rate_cap else -math.inf

    def _follow_edit(self) -> None:
        """Takes over the present feeds. `Cameras` replaces that mapping whenever it is configured."""
        self._feeds = self._cameras.feeds
        self._feeds_by_mailbox = {feed.receiver.mailbox.read_end: feed for feed in self._feeds.values()}
        self._mailboxes = list(self._feeds_by_mailbox)
        self.rate_caps = {
            name: RateCap(feed.camera.max_fps) for name, feed in self._feeds.items() if feed.camera.max_fps
        }
