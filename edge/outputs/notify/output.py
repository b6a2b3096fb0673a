"""Decides what one address is sent next: an event's message, or one summary of a backlog.

A mistyped token and a message that a service will never take often get the same answer. So when a message keeps
failing, a notice with none of its words is tried. Only if the service takes that is the message given up.
"""

import json
import time
from typing import TYPE_CHECKING, List, Optional, Sequence

from edge.config.options import Config
from edge.config.options.notify import NotifyConfig
from edge.core.events import FRAME_EVENT_TYPES
from edge.outputs import network  # noqa: F401  # it has to be loaded before any thread loads Apprise
from edge.outputs.base import Destination, OutputContext, OutputInstance, TrialAlert
from edge.outputs.notify import messages
from edge.outputs.notify.messages import BacklogSummary, Message, Record
from edge.outputs.notify.outboxes import outbox_names, save_outbox_names
from edge.store.outbox import OutgoingEvent
from edge.util.worker import WorkerError

if TYPE_CHECKING:
    from edge.outputs.notify.client import AppriseClient
    from edge.outputs.notify.failures import SendFailure

LATE_AFTER = 30.0  # seconds
_MOST_LATE_MESSAGES = 5  # a longer backlog of late events gives a summary
_MOST_PROMPT_MESSAGES = 20  # and so does a longer one of any age
_MOST_IN_A_SUMMARY = 20_000  # events, which are in memory until it is sent
_REFILL_PATIENCE = 5.0  # seconds that the store may take to read the next part of a backlog
_SUSPECT_MESSAGE_AFTER = 3  # failures in a row


class NotifyOutput(Destination):
    """Serves one address. Its settings are those of `notify`, with that address alone."""

    # After an edit, the successor would repeat a message that is still on its way. An address may allow a long silence.
    HANDOVER_TIMEOUT = 120.0

    _client: "AppriseClient"

    def __init__(self, name: str, settings: NotifyConfig, context: OutputContext) -> None:
        super().__init__(name, context)
        self.event_types = self.event_types_for(settings)
        self._settings = settings
        self._picture_of = context.picture_of
        self._started_at = time.time()
        self._summary: Optional[BacklogSummary] = None
        self._summarised: List[OutgoingEvent] = []  # the events that the summary has counted
        self._suspicious_failures = 0  # in a row, which the message may have caused

    @classmethod
    def instances(cls, name: str, config: Config) -> List[OutputInstance]:
        settings = config.outputs.notify
        if settings is None:
            return []
        outboxes = outbox_names(config.paths.state, settings.url)
        return [
            OutputInstance(f"{name}.{place}", settings.replace(url=(address,)), outbox)
            for place, (address, outbox) in enumerate(zip(settings.url, outboxes), 1)
        ]

    @classmethod
    def remember_instances(cls, config: Config) -> None:
        if config.outputs.notify:
            save_outbox_names(config.paths.state, config.outputs.notify.url)

    @classmethod
    def send_trial(cls, settings: NotifyConfig, config: Config, trial: TrialAlert) -> str:
        from edge.outputs.notify.client import AppriseClient

        client = AppriseClient(settings.url[0])
        message = messages.trial_message(json.loads(trial.record), settings.link)
        outcome = client.deliver(message, trial.jpeg, suspect_picture=True)
        if outcome.failure:
            raise client.error_for(outcome.failure)
        if outcome.picture_failure:
            return f"sent, but only without the picture: {outcome.picture_failure.cause}"
        return "sent with the picture" if client.takes_pictures else "sent; this service takes no pictures"

    def _serve(self) -> None:
        from edge.outputs.notify.client import AppriseClient  # before the first event, which must not wait for that

        self._client = AppriseClient(self._settings.url[0])
        while not self._stopping.is_set():
            events = self._outbox.peek(1)
            if self._outbox.deferred() or (events and self._needs_summary(events[0])):
                self._send_summary()
            elif events:
                self._send_event(events[0])
            else:
                self._wait_for_work(1.0)

    def _is_late(self, record: Record) -> bool:
        """Tells whether a message has to say when it happened. It also does if the clock has been set since."""
        happened_at = messages.time_of(record)
        now = time.time()
        if not record["clock_synced"] and happened_at < int(self._started_at):
            return True  # such a clock may have stood still for hours while the board was off
        return not now - LATE_AFTER <= happened_at <= now + 1

    def _needs_summary(self, oldest: OutgoingEvent) -> bool:
        is_late = self._is_late(json.loads(oldest.record))
        return self._outbox.waiting > (_MOST_LATE_MESSAGES if is_late else _MOST_PROMPT_MESSAGES)

    def _send_event(self, event: OutgoingEvent) -> None:
        record = json.loads(event.record)
        message = messages.event_message(record, self._is_late(record), self._settings.link)
        self._send([event], message, self._picture_for(record))

    def _send_summary(self) -> None:
        events = self._gather_backlog()
        if self._stopping.is_set():
            return
        if len(events) == 1:  # the store's cap has dropped the others
            self._send_event(events[0])
        elif events:
            summary = self._summarise(events)
            self._send(events, summary.message(self._settings.link), self._picture_for(summary.last_with_picture))

    def _gather_backlog(self) -> List[OutgoingEvent]:
        """Returns all that waits. Each event is deferred, so that the store reads on, and still lists it as owed."""
        gathered = len(self._outbox.deferred())
        wanted = min(self._outbox.waiting, _MOST_IN_A_SUMMARY)  # as of now, or a steady flow would never let it end
        deadline = time.monotonic() + _REFILL_PATIENCE
        while gathered < wanted:
            if self._stopping.is_set() or time.monotonic() > deadline:
                break
            events = self._outbox.peek(wanted - gathered)
            for event in events:
                self._outbox.defer(event)
            gathered += len(events)
            if events:
                deadline = time.monotonic() + _REFILL_PATIENCE
            else:
                self._wait_for_work(0.1)
        return self._outbox.deferred()

    def _summarise(self, events: List[OutgoingEvent]) -> BacklogSummary:
        """Counts the events that the last attempt did not have. It starts anew if the store has dropped any."""
        if self._summary is None or events[: len(self._summarised)] != self._summarised:
            self._summary = BacklogSummary(json.loads(events[0].record))
        for event in events[self._summary.count :]:
            self._summary.add(json.loads(event.record))
        self._summarised = events
        return self._summary

    def _picture_for(self, record: Optional[Record]) -> Optional[bytes]:
        if record and record["type"] in FRAME_EVENT_TYPES and self._client.takes_pictures:
            return self._picture_of(record["id"])
        return None

    def _send(self, events: Sequence[OutgoingEvent], message: Message, jpeg: Optional[bytes]) -> None:
        """Sends the message of these events, and takes them out of the outbox. Raises WorkerError to try again."""
        is_suspect = self._suspicious_failures >= _SUSPECT_MESSAGE_AFTER
        with self._busy():
            outcome = self._client.deliver(message, jpeg, suspect_picture=is_suspect)
        failure = outcome.failure
        if failure is None:
            if outcome.picture_failure:
                self._log_error(self._client.error_for(outcome.picture_failure, "cannot send pictures"))
        elif failure.reached_some and (failure.is_refusal or is_suspect):
            # Each further try would repeat the message to those who have it.
            self._count_loss(events, self._client.error_for(failure, "cannot send all of a message"))
        elif is_suspect and failure.may_blame_text and self._takes_notice_about(events):
            self._send_last_time(events, message)
        else:
            self._note_failure(failure)
            raise self._client.error_for(failure)
        self._outbox.done(events)
        self._summary = None
        self._summarised = []
        self._suspicious_failures = 0
        self._report_success()

    def _note_failure(self, failure: "SendFailure") -> None:
        if failure.is_outage and not failure.reached_some:
            self._suspicious_failures = 0
        else:
            self._suspicious_failures += 1

    def _takes_notice_about(self, events: Sequence[OutgoingEvent]) -> bool:
        notice = messages.refusal_notice(json.loads(events[-1].record), len(events))
        with self._busy():
            return self._client.deliver(notice, None, suspect_picture=False).failure is None

    def _send_last_time(self, events: Sequence[OutgoingEvent], message: Message) -> None:
        """Tries a message once more, as the service may have recovered just before it took the notice."""
        with self._busy():
            failure = self._client.deliver(message, None, suspect_picture=False).failure
        if failure and not failure.may_blame_text:
            self._note_failure(failure)
            raise self._client.error_for(failure)
        if failure:
            self._count_loss(events, self._client.error_for(failure, f"gave up the message of {events[-1].id}"))

    def _count_loss(self, events: Sequence[OutgoingEvent], reason: WorkerError) -> None:
        self._outbox.losses.add(len(events), reason)
        self._log_error(reason)
