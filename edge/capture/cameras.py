"""Keeps a feed for each configured camera."""

import math
import select
import time
from typing import Dict, List, Mapping, Optional, Sequence

from edge.capture.feed import STOP_SECONDS, CameraFeed, FeedEnvironment
from edge.capture.packet_ring import PacketDemand, PacketRing
from edge.capture.protocol import longest_silence
from edge.capture.receiver import FrameCounts
from edge.config.options import CameraConfig

_SHORTEST_OUTAGE_SECONDS = 2.0


def _has_frame(feeds: Sequence[CameraFeed]) -> bool:
    """Tells whether one of the feeds has a frame to take."""
    mailboxes = [feed.receiver.mailbox.read_end for feed in feeds]
    readable, _, _ = select.select(mailboxes, [], [], 0)
    return bool(readable)


def _longest_gap(camera: CameraConfig) -> float:
    rates = [rate for rate in (camera.fps, camera.max_fps) if rate]
    frame_interval = 1 / min(rates) if rates else 0.0
    return max(longest_silence(camera), _SHORTEST_OUTAGE_SECONDS) + frame_interval


class Cameras:
    """All cameras. One thread may take frames from `feeds` while another calls `configure`.

    That needs no lock: `feeds` is replaced and never changed, and a feed's mailbox is closed only with its last
    reference.
    """

    def __init__(self, jetson: bool, environment: Optional[FeedEnvironment] = None) -> None:
        self.feeds: Dict[str, CameraFeed] = {}
        self.packet_demand = PacketDemand()  # any thread may set it
        self._jetson = jetson
        self._environment = environment or FeedEnvironment()
        self._stopping: List[CameraFeed] = []
        self._counts: Dict[str, FrameCounts] = {}
        self._longest_gaps: Dict[str, float] = {}

    def close(self) -> None:
        feeds = [*self.feeds.values(), *self._stopping]
        for feed in feeds:
            feed.ask_to_stop()
        deadline = time.monotonic() + STOP_SECONDS
        for feed in feeds:
            feed.join(deadline - time.monotonic())

    def configure(self, cameras: Mapping[str, CameraConfig]) -> None:
        """Starts, stops and replaces the feeds that differ from `cameras`, without waiting for any of them."""
        self._stopping = [feed for feed in self._stopping if not feed.finished]
        kept = {}
        for name, feed in self.feeds.items():
            if name in cameras and feed.camera.same_capture(cameras[name]):
                feed.reconfigure(cameras[name])
                kept[name] = feed
            else:
                feed.ask_to_stop()
                self._stopping.append(feed)

        feeds = {}
        for name, camera in cameras.items():
            feeds[name] = kept[name] if name in kept else self._start_feed(name, camera)
        self._longest_gaps = {name: _longest_gap(camera) for name, camera in cameras.items()}
        self.feeds = feeds

    def _start_feed(self, name: str, camera: CameraConfig) -> CameraFeed:
        counts = self._counts.setdefault(name, FrameCounts())
        ring = self.feeds[name].ring if name in self.feeds else PacketRing(self.packet_demand)
        feed = CameraFeed(name, camera, self._jetson, self._environment, counts, self._stopping, ring)
        if self.feeds:  # so this is an edit, and not the start
            feed.login_pause.lift()
        feed.start()
        return feed

    def retry_logins(self) -> None:
        """Has each camera that refused its login tried now."""
        for feed in self.feeds.values():
            feed.login_pause.lift()

    @property
    def finished(self) -> bool:
        """Tells whether every source has ended, and its last frame has been taken."""
        feeds = list(self.feeds.values())
        return bool(feeds) and all(feed.finished for feed in feeds) and not _has_frame(feeds)

    def longest_gap(self, name: str) -> float:
        """Returns the seconds without a frame from this camera that are not yet an outage."""
        return self._longest_gaps.get(name, -math.inf)  # it has none if it has just been removed
