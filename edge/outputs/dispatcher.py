"""The daemon's one way to the store and the outputs."""

import itertools
import logging
import threading
import time
from functools import partial
from typing import BinaryIO, Callable, Collection, Dict, List, Mapping, Optional, Sequence

from edge.capture.cameras import Cameras
from edge.config.options import Config
from edge.config.reference import config_sha256
from edge.core.commands import CommandQueue
from edge.core.events import Event, Occupancy
from edge.core.frame import FrameResult
from edge.core.status import CoverageSpan, OutputStatus, Status
from edge.outputs.base import LiveState, OutputContext, OutputInstance
from edge.outputs.frame_queue import FrameRecordQueue
from edge.outputs.health_reporter import HealthReporter
from edge.outputs.records import FrameRecordEncoder, event_record, new_run
from edge.outputs.running import OutputRunner
from edge.outputs.sink import RecordSink
from edge.store.clock import WallClock
from edge.store.commit import PendingEvent
from edge.store.coverage import watched_with
from edge.store.outbox import OutgoingEvent
from edge.store.tables import LineTotals
from edge.store.writer import StoreWriter

log = logging.getLogger(__name__)

# `close` waits for deliveries until the first share of its time has passed, and for the outputs' threads until the
# second. The store gets the rest.
_SHARE_FOR_DELIVERIES = 0.5
_SHARE_FOR_OUTPUTS = 0.7


class Dispatcher(RecordSink):
    """Hands records to the store and to the outputs that are on.

    Any thread may publish, and the main thread does all else. Only `configure` and `close` ever wait.
    `configure` has to come first.
    """

    _config: Config
    _config_sha256: str
    _store: StoreWriter
    _health: HealthReporter

    def __init__(
        self,
        stdout: BinaryIO,
        cameras: Cameras,
        commands: CommandQueue,
        occupancy: Callable[[], Mapping[str, Occupancy]],
        is_alert_on: Callable[[str], bool],
    ) -> None:
        self.run = new_run()
        self._stdout = stdout
        self._cameras = cameras
        self._commands = commands
        self._occupancy = occupancy
        self._is_alert_on = is_alert_on
        self._clock = WallClock()
        self._publishing = threading.Lock()  # the store and each outbox must get the events in one order
        self._outputs = OutputRunner(self._publishing)
        self._frame_queue = FrameRecordQueue()
        self._encoder = FrameRecordEncoder(self.run)
        self._event_numbers = itertools.count(1)
        self._watched_cameras: Collection[str] = ()
        self._has_store = False

    def configure(self, config: Config, wait_for_files: bool) -> None:
        """Starts, restarts and stops outputs to match the configuration. If it raises UserError, nothing has changed.

        `wait_for_files` accepts a file that cannot be opened yet.
        """
        if not wait_for_files:
            self._outputs.check(config)
        self._config = config
        self._config_sha256 = config_sha256(config)
        if not self._has_store:
            self._start_store(config)
        self._store.set_max_size(config.outputs.store.max_size)
        self._outputs.apply(config, self._context_for)
        self.pictured_types = self._outputs.active.pictured_types

    def _start_store(self, config: Config) -> None:
        self._store = StoreWriter(config.paths.state, config.outputs.store.max_size, self._clock)
        self._health = HealthReporter(self._store)
        self._store.start()
        self._has_store = True

    def _context_for(self, instance: OutputInstance) -> OutputContext:
        return OutputContext(
            config=self._config,
            outbox=self._store.outbox(instance.outbox_name) if instance.outbox_name else None,
            frame_queue=self._frame_queue,
            stdout=self._stdout,
            cameras=self._cameras,
            commands=self._commands,
            live_state=self._live_state,
            publish=self.publish,
            picture_of=self._picture_of,
            on_attachment_done=self._store.note_attachment_done,
        )

    # Records.

    @property
    def clock_is_synced(self) -> bool:
        _, setting = self._clock.now()
        return setting.synced

    def write_frame(self, result: FrameResult) -> None:
        outputs = self._outputs.active
        if outputs.record_takers:
            line = self._encoder.encode(result)
            for output in outputs.record_takers:
                output.offer_frame_record(line)
        for output in outputs.frame_takers:
            output.offer_frame(result)

    def publish(self, events: Sequence[Event]) -> None:
        """Queues events for the store and the destinations. It does no I/O and waits for none."""
        with self._publishing:
            for event in events:
                self._store.offer(self._prepare(event))

    def _prepare(self, event: Event) -> PendingEvent:
        """Gives an event its id, and has its picture and its clip saved."""
        outputs = self._outputs.active
        event_id = f"{self.run}-{next(self._event_numbers)}"
        clock_setting = self._clock.setting_at(event.time)
        offered = [output.attach(event_id, event) for output in outputs.attachers if output.takes(event)]
        attachments = [attachment for attachment in offered if attachment]
        destinations = [name for name, output in outputs.destinations.items() if output.takes(event)]
        event = event._replace(picture=None)  # as the store may hold it for long
        make_record = partial(event_record, event, self.run, event_id, self._config.device.name, clock_setting.synced)
        return PendingEvent(event, OutgoingEvent(event_id, make_record, attachments), clock_setting, destinations)

    def _picture_of(self, event_id: str) -> Optional[bytes]:
        pictures = (output.picture_of(event_id) for output in self._outputs.active.attachers)
        return next(filter(None, pictures), None)

    # What the main thread tells it each second.

    def note_watched(self, cameras: Collection[str], counting: Collection[str]) -> None:
        """Records coverage. `cameras` would see an object now, and `counting` get enough frames to count crossings."""
        self._watched_cameras = cameras
        covered = [name for name in cameras if name in counting]
        self._store.note_watched([line for name in covered for line in watched_with(name, self._config.cameras[name])])

    def note_status(self, status: Status) -> None:
        """Renews the heartbeat, and publishes an event if the health has changed."""
        event = self._health.update(status, self._config_sha256)
        if event:
            self.publish([event])

    # How things stand.

    def _live_state(self) -> LiveState:
        occupancy = self._occupancy()
        pictures = (output.latest_pictures() for output in self._outputs.active.attachers)
        return LiveState(
            cameras=self._config.cameras,
            occupancy={name: objects for name, objects in occupancy.items() if name in self._watched_cameras},
            totals=self._store.totals,
            pictures=next((latest for latest in pictures if latest is not None), None),
            heartbeat=self._health.heartbeat,
            switches={name: self._is_alert_on(name) for name in self._config.alerts},
        )

    def status(self) -> Dict[str, OutputStatus]:
        if not self._has_store:
            return {}
        return {worker.name: worker.status() for worker in (self._store, *self._outputs.active.by_name.values())}

    def unsaved_coverage(self) -> List[CoverageSpan]:
        return self._store.unsaved_coverage()

    def line_totals(self) -> Optional[LineTotals]:
        """Returns each line's crossings since the store was made, or None until the store is open."""
        return self._store.totals

    def events_are_stored(self) -> bool:
        """Tells whether the store has saved every event that was published."""
        return self._store.status()["waiting"] == 0

    @property
    def has_destinations(self) -> bool:
        """Tells whether any output takes records."""
        return bool(self._outputs.active.destinations)

    @property
    def fatal_error(self) -> Optional[OSError]:
        for output in self._outputs.active.by_name.values():
            if output.fatal_error:
                return output.fatal_error
        return None

    @property
    def settled(self) -> bool:
        """Tells whether all that can be delivered now has been."""
        if not self._has_store:
            return True
        return self._store.settled and all(output.settled for output in self._outputs.active.by_name.values())

    def close(self, within: float = 1.5) -> bool:
        """Stops every thread, and returns whether all have ended in time. Undelivered events stay in the store."""
        if not self._has_store:
            return True
        began = time.monotonic()

        def seconds_left(share: float) -> float:
            return began + share * within - time.monotonic()

        while not self.settled and seconds_left(_SHARE_FOR_DELIVERIES) > 0:
            time.sleep(0.01)
        outputs = self._outputs.stop_all()
        stopped_at = time.monotonic()
        for output in outputs:
            output.join(stopped_at + output.extra_seconds_to_stop - time.monotonic())
        began += time.monotonic() - stopped_at  # that wait takes nothing from the others' time
        ended = [output.join(seconds_left(_SHARE_FOR_OUTPUTS)) for output in outputs]
        self._store.stop()  # last, so that it saves what the others have delivered
        unwritten = self._frame_queue.lost + self._frame_queue.waiting
        if unwritten:
            log.warning("%d frame records were not written; check the disk, or the program that reads them", unwritten)
        if not self._store.join(seconds_left(1.0)):
            self._store.abandon()
            return False
        return all(ended)
