"""The `clips` output. It names each event's clip at once, and its thread writes the files."""

import struct
import threading
import time
from typing import List, Optional, Set

from edge.config.options.clips import ClipsConfig, clips_folder
from edge.core.events import Event
from edge.core.status import OutputStatus
from edge.outputs.base import Output, OutputContext
from edge.outputs.capped_folder import CappedFolder
from edge.outputs.clips.clip import Clip, ClipState, EventSpan, fell_behind
from edge.store.outbox import Attachment
from edge.util.worker import Losses, WorkerError

_SPARE_SECONDS = 10.0  # that a ring keeps beyond `before`, for slow detection, late alerts and a disk that pauses
_WRITE_EVERY = 0.5  # seconds
_CHECK_FOLDER_EVERY = 2.0  # seconds, while no clip is open
_HUNG_AFTER = 5.0  # seconds in one write, after which the end of a recording no longer waits for its clip
_MOST_CLIPS_PER_CAMERA = 8  # that are open at once. Only a hung disk leads to so many


class ClipOutput(Output):
    attaches_files = True

    def __init__(self, name: str, settings: ClipsConfig, context: OutputContext) -> None:
        super().__init__(name)
        self.event_types = self.event_types_for(settings)
        self._settings = settings
        self._cameras = context.cameras
        path = clips_folder(context.config.paths.state)
        self._folder = CappedFolder(path, ".mp4", settings.max_size, "paths.state", "outputs.clips.max_size")
        self._clips: List[Clip] = []  # the open ones, the oldest first
        self._clips_lock = threading.Lock()
        self._losses = Losses()
        self._cameras.packet_demand.set(self, settings.before + _SPARE_SECONDS)

    def take_over_from(self, predecessor: "ClipOutput") -> None:
        """Lets it name clips at once. Its own thread reads the folder only when the predecessor's has ended."""
        if not predecessor.problem:
            self._folder.continue_numbering(predecessor._folder)

    def attach(self, event_id: str, event: Event) -> Optional[Attachment]:
        if event.stream_time is None:
            return None
        # An alert that has waited for attributes tells of an earlier moment, and the ring reaches back only so far.
        began_at = event.stream_time if event.waited_since is None else event.waited_since
        span = EventSpan(max(began_at, event.stream_time - _SPARE_SECONDS), event.stream_time)
        with self._clips_lock:
            clip = self._clip_for(event_id, event.fields["camera"], span)
        if clip is None:
            return None
        self._wake_up.set()
        attachment = Attachment("clip", patience=0.0, on_done=lambda: None)
        attachment.finish(clip.name)
        return attachment

    def _clip_for(self, event_id: str, camera: str, span: EventSpan) -> Optional[Clip]:
        """Returns the clip that an event shares, or a new one. If there can be none, that is counted."""
        feed = self._cameras.feeds.get(camera)
        if feed is None or self._stopping.is_set():
            return None
        clips = [clip for clip in self._clips if clip.ring is feed.ring]
        if clips and clips[-1].share_with(span):
            return clips[-1]
        obstacle = self.problem or feed.ring.encoder_fault
        if obstacle:
            self._losses.add(1, WorkerError(f"a clip was lost: {obstacle.cause}", obstacle.remedy))
            return None
        if not self._folder.can_reserve_names:
            self._losses.add(1, WorkerError("a clip was lost: its folder had not been read yet", "check the disk"))
            return None
        if len(clips) >= _MOST_CLIPS_PER_CAMERA:
            self._losses.add(1, fell_behind())
            return None
        clip = Clip(self._folder.reserve_name(event_id), camera, span, feed.ring, self._settings, self._folder)
        self._clips.append(clip)
        return clip

    @property
    def settled(self) -> bool:
        return not self._clips or self._busy_seconds() > _HUNG_AFTER

    def status(self) -> OutputStatus:
        unfinished = [clip for clip in self._open_clips() if clip.state is not ClipState.COMPLETE]
        return self._make_status(len(unfinished), self._losses, self._encoder_problem())

    def _encoder_problem(self) -> Optional[WorkerError]:
        for name, feed in self._cameras.feeds.items():
            fault = feed.ring.encoder_fault
            if fault:
                return WorkerError(f"camera {name}: {fault.cause}", fault.remedy)
        return None

    def _open_clips(self) -> List[Clip]:
        with self._clips_lock:
            return list(self._clips)

    def _serve(self) -> None:
        while not self._stopping.is_set():
            self._check_folder()
            self._wait_for_work(_WRITE_EVERY if self._clips else _CHECK_FOLDER_EVERY)
            self._advance_clips()
        while self._clips:
            self._advance_clips()

    def _finish(self) -> None:
        self._cameras.packet_demand.set(self, 0.0)

    def _check_folder(self) -> None:
        """Applies the cap, and finds out whether a clip could be written, so that no record names one in vain."""
        try:
            with self._busy():
                self._folder.make_room(0)
                self._folder.check_room_to_grow()
        except OSError as error:
            self._report_problem(self._folder.explain(error))
        except WorkerError as error:
            self._report_problem(error)
        else:
            if self.problem:
                self._report_success()

    def _advance_clips(self) -> None:
        clips = self._open_clips()
        growing = {clip.name for clip in clips}
        for clip in clips:
            with self._busy():
                self._advance(clip, growing)

    def _advance(self, clip: Clip, growing: Set[str]) -> None:
        """Writes what is due of a clip. A failure ends that clip, and no other."""
        loss: Optional[WorkerError] = None
        try:
            clip.advance(self._more_may_come(clip), growing)
            if clip.state is not ClipState.CLOSED:
                return
        except OSError as error:
            loss = self._folder.explain(error)
        except WorkerError as error:
            loss = WorkerError(error.cause, error.remedy)  # without the traceback, which holds packets
        except (ValueError, struct.error):
            loss = WorkerError(f"the video of camera {clip.camera} has damaged parameter sets", "restart the camera")
        clip.close()
        growing.discard(clip.name)
        if loss:
            self._losses.add(1, loss)
            self._log_error(loss)
        elif clip.shortfall:
            self._losses.add(0, clip.shortfall)
            self._log_error(clip.shortfall)
        with self._clips_lock:
            self._clips.remove(clip)

    def _more_may_come(self, clip: Clip) -> bool:
        """Tells whether to wait for further packets. A camera that is away is waited for until the clip's end."""
        feed = self._cameras.feeds.get(clip.camera)
        if self._stopping.is_set() or feed is None or feed.ring is not clip.ring or feed.finished:
            return False
        is_silent = time.monotonic() - clip.ring.added_at > self._cameras.longest_gap(clip.camera)
        return not (is_silent and clip.is_overdue)
