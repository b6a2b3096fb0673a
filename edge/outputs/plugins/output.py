"""Keeps one plug-in running, and hands it its events and frames."""

import json
import logging
import math
import time
from collections import Counter
from contextlib import closing, suppress
from typing import Any, Dict, List, NamedTuple, Optional

from edge.config.options import Config
from edge.config.plugin_sources import PLUGIN_REMEDY, why_misplaced, written_folders
from edge.core.events import PLUGIN, Event
from edge.core.frame import FrameResult
from edge.core.status import OutputStatus
from edge.outputs.base import Destination, OutputContext, OutputInstance
from edge.outputs.plugins import protocol
from edge.outputs.plugins.event_ages import EventAges
from edge.outputs.plugins.frames import FrameHandover
from edge.outputs.plugins.plugin_log import PluginLog
from edge.outputs.plugins.process import SECONDS_TO_END, CallAbandoned, PluginFailure, PluginProcess, plugin_event
from edge.outputs.plugins.settings import PluginSettings, plugin_settings
from edge.outputs.plugins.source_watch import SourceWatch
from edge.outputs.records import compact_json
from edge.store.outbox import WINDOW, OutgoingEvent
from edge.util.logs import RepeatingFault
from edge.util.token_bucket import TokenBucket
from edge.util.worker import Losses, WorkerError

log = logging.getLogger(__name__)

TRIES = 3  # after so many failures on one event, that event is given up
_TICK = 0.2  # seconds
_LAST_CALL_SECONDS = 0.5  # that a call may go on after a stop, before it is interrupted
_STEADY_AFTER = 60.0  # seconds without a failure, after which the pauses start again from the shortest
# What `on_frame` may return, in events of up to a kilobyte. More would push other events out of the store.
_BURST_EVENTS = 300
_EVENTS_PER_SECOND = 10
# Health shows the failure itself until the plug-in is saved or edited, and only then the event that it has cost.
_GIVEN_UP_REMEDY = "if the plug-in has been corrected since, wait: a lost event is reported for an hour"


class _PastFailure(NamedTuple):
    failure: PluginFailure
    at: float


class PluginOutput(Destination):
    """Its thread waits for each of the plug-in's calls, so no other thread does."""

    takes_frames = True  # a save may add `on_frame` at any time
    attaches_files = True  # it attaches none, but `attach` is where an event's id is told
    extra_seconds_to_stop = _LAST_CALL_SECONDS + protocol.STOP_SECONDS + SECONDS_TO_END

    @classmethod
    def instances(cls, name: str, config: Config) -> List[OutputInstance]:
        return [
            OutputInstance(f"{name}.{plugin}", plugin_settings(plugin, config), outbox_name=f"{name}.{plugin}")
            for plugin in config.plugins
        ]

    def __init__(self, name: str, settings: PluginSettings, context: OutputContext) -> None:
        super().__init__(name, context)
        self._settings = settings
        self._publish = context.publish
        self._written_folders = written_folders(context.config.paths, context.config.outputs)
        self._log = PluginLog(settings, is_limited=True)
        self._ages = EventAges(settings.folder.with_suffix(".clock.json"))
        self._files: Optional[SourceWatch] = None  # until the thread runs
        self._frames: Optional[FrameHandover] = None  # while a process that has `on_frame` runs
        self._frame_call_began: Optional[float] = None
        self._events_allowed = TokenBucket(_BURST_EVENTS, _EVENTS_PER_SECOND)
        self._failures_by_event: Dict[str, int] = Counter()  # of the event that is next, by its id
        self._has_failed_on_event = False  # and handled none since
        self._last_failure: Optional[_PastFailure] = None  # since the plug-in was last saved
        self._restarts = 0
        self._too_old = 0
        self._too_old_log = RepeatingFault(log, CHECK=f"outputs.{name}")
        self._stopped_at = math.inf

    # For other threads.

    def takes(self, event: Event) -> bool:
        return event.type != PLUGIN and not event.fields.get("trial")

    def attach(self, event_id: str, event: Event) -> None:
        self._ages.note(event_id, event.time)

    def offer_frame(self, result: FrameResult) -> None:
        frames = self._frames
        if frames:
            frames.offer(result)

    def stop(self) -> None:
        self._stopped_at = min(self._stopped_at, time.monotonic())
        super().stop()

    @property
    def settled(self) -> bool:
        frames = self._frames
        is_on_frame = bool(frames and frames.holds_frame) or self._frame_call_began is not None
        return super().settled and not is_on_frame

    def status(self) -> OutputStatus:
        problem = self.problem
        past = self._last_failure
        if problem is None and past and time.monotonic() - past.at < Losses.REPORT_FOR:
            failure = past.failure
            problem = PluginFailure(f"it was restarted after this: {failure.cause}", failure.remedy, failure.traceback)
        problem = problem or self._outbox.losses.recent_reason
        status = self._make_status(self._outbox.waiting, self._outbox.losses, problem)
        status["restarts"] = self._restarts
        status["too_old"] = self._too_old
        status["traceback"] = problem.traceback if isinstance(problem, PluginFailure) else None
        return status

    # The life of a process.

    def _serve(self) -> None:
        files = self._watch_files()
        while not self._stopping.is_set():
            if self._wait_for_writers(files):
                self._run_process(files)

    def _watch_files(self) -> SourceWatch:
        if self._files is None:
            self._ages.load()
            try:
                self._files = SourceWatch(self._settings.config.source)
            except OSError as error:
                cause = f"cannot watch its file: {error.strerror}"
                raise WorkerError(cause, "raise fs.inotify.max_user_instances") from None
        return self._files

    def _wait_for_writers(self, files: SourceWatch) -> bool:
        """Returns True if the files are whole, or else False after a moment. Half a file may well be valid Python."""
        unfinished = files.unfinished()
        if unfinished:
            cause = f"{unfinished[0]} is still open for writing"
            self._report_problem(WorkerError(cause, "let its writer finish, or end it"))
            self._idle()
        return not unfinished

    def _run_process(self, files: SourceWatch) -> None:
        """Runs the plug-in until it is saved or stopped. Raises PluginFailure."""
        if self._last_failure and files.has_changed():  # it was saved after the last look
            self._note_saved(files)
        files.note_loading()
        misplaced = why_misplaced(self._settings.config.source, self._written_folders)  # a link may have changed
        if misplaced:
            raise PluginFailure(misplaced, PLUGIN_REMEDY)
        with closing(PluginProcess(self._settings, self._log, self._keep_waiting)) as process, suppress(CallAbandoned):
            process.load()
            if files.has_changed():  # it may have read half a file
                self._idle()
                return
            files.add(process.start())
            self.problem = None
            log.info("%s: it runs, with %s", self.name, ", ".join(process.functions))  # a misspelt one is missing here
            self._hand_over_until_saved(process, files)
            try:
                process.stop()
            except PluginFailure as failure:  # that is no reason to hold up the new version
                self._note_failure(failure)

    def _keep_waiting(self) -> bool:
        self._ages.save_if_changed()
        return time.monotonic() < self._stopped_at + _LAST_CALL_SECONDS

    def _hand_over_until_saved(self, process: PluginProcess, files: SourceWatch) -> None:
        steady_at = time.monotonic() + _STEADY_AFTER
        if protocol.ON_FRAME in process.functions:
            self._frames = FrameHandover(process.frame_memory, self._wake_up.set)
        try:
            while not self._stopping.is_set():
                if files.was_saved():
                    self._note_saved(files)
                    return
                if time.monotonic() >= steady_at:
                    self._failures_in_a_row = 0
                process.check()
                self._hand_over_next(process)
        finally:
            self._frames = None

    def _hand_over_next(self, process: PluginProcess) -> None:
        """Hands over the next event. If there is none, it waits a moment for an event or a frame."""
        self._ages.save_if_changed()
        if protocol.ON_EVENT not in process.functions:
            self._discard_events()
        events = self._outbox.peek(1)
        if events:
            self._hand_over_event(process, events[0])
        elif self._frames:
            self._hand_over_next_frame(process, self._frames)
        else:
            self._wait_for_work(_TICK)

    def _idle(self) -> None:
        self._ages.save_if_changed()
        self._stopping.wait(_TICK)

    def _pause(self, seconds: float) -> None:
        """Waits before a restart. A save ends the pause, since it may be the cure."""
        deadline = time.monotonic() + seconds
        while not self._stopping.is_set() and time.monotonic() < deadline:
            self._idle()
            if self._files and self._files.was_saved():
                self._note_saved(self._files)
                return
        self._restarts += 1

    def _note_saved(self, files: SourceWatch) -> None:
        """Gives the new version a clean record."""
        log.info("%s: it was saved, and is loaded again", self.name)
        files.note_loading()
        self._last_failure = None
        self._failures_in_a_row = 0
        self._failures_by_event.clear()
        self._error_log = RepeatingFault(log, CHECK=f"outputs.{self.name}")

    def _report_problem(self, error: WorkerError) -> None:
        if isinstance(error, PluginFailure):
            self.problem = error
            self._note_failure(error)
        else:
            super()._report_problem(error)

    def _note_failure(self, failure: PluginFailure) -> None:
        self._last_failure = _PastFailure(failure, time.monotonic())
        self._last_error = failure
        self._error_log.report(f"{self.name}: {failure.describe()}")

    def _finish(self) -> None:
        self._ages.save_if_changed()
        if self._files:
            self._files.close()

    # Events.

    def _discard_events(self) -> None:
        events = self._outbox.peek(WINDOW)
        while events:
            self._outbox.done(events)
            events = self._outbox.peek(WINDOW)

    def _hand_over_event(self, process: PluginProcess, event: OutgoingEvent) -> None:
        if self._is_too_old(event):
            self._skip_old_event(event)
            return
        try:
            data = process.on_event(event.record)
        except PluginFailure as failure:
            self._note_failure_on_event(event, failure)
            raise
        self._publish_data(data)
        self._finish_event(event)
        if self._has_failed_on_event:  # one kind of event that it cannot handle must not slow down all others
            self._has_failed_on_event = False
            self._failures_in_a_row = 0

    def _is_too_old(self, event: OutgoingEvent) -> bool:
        max_age = self._settings.config.max_age
        if max_age is None:
            return False
        age = self._ages.age_of(json.loads(event.record))
        return age is None or age > max_age

    def _skip_old_event(self, event: OutgoingEvent) -> None:
        if event.id in self._failures_by_event and self._last_failure:
            self._give_up(event, self._last_failure.failure)
            return
        self._too_old += 1
        self._too_old_log.report(f"{self.name}: an event was not handed over, since it is older than max_age")
        self._finish_event(event)

    def _note_failure_on_event(self, event: OutgoingEvent, failure: PluginFailure) -> None:
        self._has_failed_on_event = True
        self._failures_by_event[event.id] += 1
        if failure.has_returned:
            self._finish_event(event)
        elif self._failures_by_event[event.id] >= TRIES:
            self._give_up(event, failure)

    def _give_up(self, event: OutgoingEvent, failure: PluginFailure) -> None:
        cause = f"the event {event.id} was given up, because {failure.cause}"
        log.warning("%s: %s", self.name, cause, extra={"CHECK": f"outputs.{self.name}"})
        self._outbox.losses.add(1, WorkerError(cause, _GIVEN_UP_REMEDY))
        self._finish_event(event)

    def _finish_event(self, event: OutgoingEvent) -> None:
        self._failures_by_event.clear()
        self._outbox.done([event])

    def _publish_data(self, data: Optional[Dict[str, Any]]) -> None:
        if data is not None:
            self._publish([plugin_event(self._settings.name, data, time.time())])

    # Frames.

    def _hand_over_next_frame(self, process: PluginProcess, frames: FrameHandover) -> None:
        frames.open()
        self._wait_for_work(_TICK)
        frames.close()
        try:
            request = frames.take()
        except OSError as error:
            raise PluginFailure(f"a frame could not be copied: {error.strerror}", "make room in /dev/shm") from None
        if request is None:
            return
        self._frame_call_began = time.monotonic()
        try:
            data = process.on_frame(request)
            frames.call_seconds = time.monotonic() - self._frame_call_began
            self._check_rate(data)
            self._publish_data(data)
        finally:
            self._frame_call_began = None

    def _check_rate(self, data: Optional[Dict[str, Any]]) -> None:
        if data is not None and not self._events_allowed.take(math.ceil(len(compact_json(data)) / 1000)):
            cause = f"on_frame kept returning more than {_EVENTS_PER_SECOND} events or kilobytes a second"
            raise PluginFailure(cause, "return a dict only when something has changed")
