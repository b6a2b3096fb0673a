"""What every output has in common, and what it is made from."""

from typing import Any, BinaryIO, Callable, Collection, List, Mapping, NamedTuple, Optional, Sequence

from edge.capture.cameras import Cameras
from edge.config.options import CameraConfig, Config
from edge.core.commands import CommandQueue
from edge.core.events import Event, Occupancy
from edge.core.frame import FrameResult
from edge.core.status import OutputStatus
from edge.outputs.frame_queue import FrameRecordQueue
from edge.outputs.health_reporter import DeviceHeartbeat
from edge.store.outbox import Attachment, Outbox
from edge.store.tables import LineTotals
from edge.util.worker import Worker


class LiveState(NamedTuple):
    """How things stand now, for an output that publishes states besides events."""

    cameras: Mapping[str, CameraConfig]
    occupancy: Mapping[str, Occupancy]  # of the cameras that work
    totals: Optional[LineTotals]  # None until the store is open
    pictures: Optional[Mapping[str, bytes]]  # each camera's latest snapshot; None if snapshots are off
    heartbeat: Optional[DeviceHeartbeat]
    switches: Mapping[str, bool]  # whether each alert is on


class OutputContext(NamedTuple):
    """What an output may use besides its own options. All but `config` outlive it when it is restarted."""

    config: Config
    outbox: Optional[Outbox]  # its own, if it is a Destination
    frame_queue: FrameRecordQueue
    stdout: BinaryIO
    cameras: Cameras
    commands: CommandQueue
    live_state: Callable[[], LiveState]
    publish: Callable[[Sequence[Event]], None]  # any thread may call it
    picture_of: Callable[[str], Optional[bytes]]  # gives an event's JPEG by its id, and may wait for the disk
    on_attachment_done: Callable[[], None]


class OutputInstance(NamedTuple):
    """One running copy of an output. Most have one, but each address of `notify` and each plug-in has its own."""

    name: str  # in the status
    settings: Any  # a change of these restarts it
    outbox_name: Optional[str] = None  # in the store, so it must stay the same across restarts and releases


class TrialAlert(NamedTuple):
    """What `edge alerts test` sends."""

    id: str
    record: str
    jpeg: bytes


class Output(Worker):
    """A thread that serves one line of the table. Most outputs derive from Destination.

    A subclass is made from its name, its settings and the context. That must not block, so all I/O belongs in its
    thread. The dispatcher calls the members below, so none may block either unless it says so.
    """

    fatal_error: Optional[OSError] = None  # setting it ends the daemon
    event_types: Optional[Collection[str]] = None  # that it takes. None: all
    takes_frame_records = False
    takes_frames = False
    takes_pictures = False  # whether the events that it takes need their pictures
    attaches_files = False
    extra_seconds_to_stop = 0.0  # for which the end of the daemon waits, if it is still running

    @classmethod
    def instances(cls, name: str, config: Config) -> List[OutputInstance]:
        """Returns the copies to run under a configuration, which are none while it is off. `name` is the table's."""
        settings = getattr(config.outputs, name)
        if settings is None:
            return []
        return [OutputInstance(name, settings, name if issubclass(cls, Destination) else None)]

    @classmethod
    def event_types_for(cls, settings: Any) -> Optional[Collection[str]]:
        """Returns the types of event that it takes under these settings, or None for all."""
        return getattr(settings, "events", None)

    @classmethod
    def check(cls, settings: Any, config: Config) -> None:
        """Raises UserError if new or edited settings cannot work. The edit is then refused."""

    @classmethod
    def remember_instances(cls, config: Config) -> None:
        """Saves what `instances` has to know at the next edit or start. The main thread calls it, and waits."""

    @classmethod
    def send_trial(cls, settings: Any, config: Config, trial: TrialAlert) -> Optional[str]:
        """Sends a trial from a process without a daemon, and waits for the answer, which it returns in a few words.

        Raises WorkerError if that fails. Returns None if this output takes no trials.
        """
        return None

    @property
    def settled(self) -> bool:
        """Tells whether all that can be delivered now has been."""
        raise NotImplementedError

    def take_over_from(self, predecessor: Any) -> None:
        """Takes what it needs from the output of its name that an edit replaces. It gets no event before that."""

    def takes(self, event: Event) -> bool:
        return self.event_types is None or event.type in self.event_types

    def offer_frame_record(self, line: bytes) -> None:
        """Queues a frame's record. It is called only if `takes_frame_records`."""
        raise NotImplementedError

    def offer_frame(self, result: FrameResult) -> None:
        """Shows it a frame, whose pixels are valid only during the call. It is called only if `takes_frames`."""
        raise NotImplementedError

    def attach(self, event_id: str, event: Event) -> Optional[Attachment]:
        """Starts to save a file for an event that it takes, or returns None. It is called only if `attaches_files`."""
        raise NotImplementedError

    def latest_pictures(self) -> Optional[Mapping[str, bytes]]:
        """Returns each camera's latest picture as a JPEG, if this output keeps those."""
        return None

    def picture_of(self, event_id: str) -> Optional[bytes]:
        """Returns an event's picture as a JPEG, if this output keeps it for others. It may wait for the disk."""
        return None


class Destination(Output):
    """An output that gets every event at least once and in order, through an outbox that lasts across restarts.

    A subclass writes `_serve`, which raises WorkerError when a delivery fails, and is then called again:

        while not self._stopping.is_set():
            events = self._outbox.peek(1)
            if events:
                with self._busy():
                    deliver(events[0].record)
                self._outbox.done(events)
                self._report_success()
            else:
                self._wait_for_work(1.0)
    """

    def __init__(self, name: str, context: OutputContext) -> None:
        assert context.outbox is not None
        self._outbox = context.outbox
        super().__init__(name, self._outbox.wake_up)

    @property
    def settled(self) -> bool:
        return self.problem is not None or not self._outbox.waiting

    def status(self) -> OutputStatus:
        return self._make_status(self._outbox.waiting, self._outbox.losses)
