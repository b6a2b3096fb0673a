"""Decides which event the webhook sends next, and when it gives one up.

Events go in order. If the first keeps failing, a few later ones are tried as probes. If the receiver accepts one of
them, the fault lies with the earlier events: one that gets a 4xx is given up, and one that gets a 5xx is deferred and
retried on the side. While the receiver takes nothing, only an event that it plainly refuses is given up.
"""

import time
from contextlib import closing
from typing import TYPE_CHECKING, Dict, NamedTuple, Optional, Sequence
from urllib.parse import urlsplit

from edge.config.options import Config
from edge.config.options.outputs import WebhookConfig
from edge.outputs.base import Destination, OutputContext, TrialAlert
from edge.outputs.webhook.reply import WebhookReply
from edge.store.outbox import WINDOW, OutgoingEvent
from edge.util.worker import WorkerError

if TYPE_CHECKING:
    from edge.outputs.webhook.client import WebhookClient

HOLD_ORDER_FOR = 30.0  # seconds of 5xx to one event, after which later events are tried too
GIVE_UP_AFTER = 600.0  # seconds of 5xx to an event that later ones have passed
_MOST_OBJECTIONS = 3  # 4xx answers to one event, after which later events are tried too
_PROBES_PER_ROUND = 9
_MOST_DEFERRED = 1000  # events


class _DeferredRetry(NamedTuple):
    """The state of a deferred event, in monotonic time."""

    due: float
    failing_since: Optional[float]  # None after an outage, which must not count against the event


class _FirstEventFailures:
    """How the first event of the queue has failed so far."""

    def __init__(self) -> None:
        self.objections = 0  # in a row
        self.has_5xx_since: Optional[float] = None
        self.probed = 0  # how many of the later events have been tried

    def note(self, reply: WebhookReply) -> None:
        self.objections = self.objections + 1 if reply.may_reject_event else 0
        if not reply.is_5xx:
            self.has_5xx_since = None
        elif self.has_5xx_since is None:
            self.has_5xx_since = time.monotonic()


class WebhookOutput(Destination):
    _client: "WebhookClient"  # made anew for each try, which reads `ca_file` again

    def __init__(self, name: str, settings: WebhookConfig, context: OutputContext) -> None:
        super().__init__(name, context)
        self.event_types = self.event_types_for(settings)
        self._settings = settings
        self._host = urlsplit(settings.url).hostname
        self._first = _FirstEventFailures()
        self._retries: Dict[str, _DeferredRetry] = {}  # by event id
        self._receiver_takes_others = False  # whether the latest event that was not deferred got a 2xx

    @classmethod
    def send_trial(cls, settings: WebhookConfig, config: Config, trial: TrialAlert) -> str:
        from edge.outputs.webhook.client import WebhookClient

        with closing(WebhookClient(settings, "webhook")) as client:
            reply = client.post(OutgoingEvent.with_record(trial.id, trial.record))
        if not reply.is_accepted:
            raise WorkerError(f"{urlsplit(settings.url).hostname} answers HTTP {reply.status}", reply.trial_remedy)
        return f"HTTP {reply.status}"

    def _serve(self) -> None:
        from edge.outputs.webhook.client import WebhookClient  # only now, since it imports `requests`

        self._client = WebhookClient(self._settings, self.name)
        with closing(self._client):
            self._send_until_stopped()

    def _send_until_stopped(self) -> None:
        while not self._stopping.is_set():
            deferred = self._next_deferred_that_is_due()
            if deferred:
                self._retry(deferred)
            events = self._outbox.peek(1)
            if events:
                self._send_first(events[0])
            elif not deferred:
                self._wait_for_work(1.0)

    def _post(self, event: OutgoingEvent) -> WebhookReply:
        with self._busy():
            return self._client.post(event)

    def _send_first(self, event: OutgoingEvent) -> None:
        """Sends the first event. If that keeps failing, later ones show whether the fault is its own."""
        self._receiver_takes_others = False
        reply = self._post(event)
        if reply.is_accepted or reply.rejects_event:
            self._settle(event, reply)
            return
        self._first.note(reply)
        error = self._error(event, reply)
        if not self._is_time_to_probe() or (reply.retry_after and not reply.is_receiver_bug):
            raise error
        if reply.retry_after:  # the probes follow the pause, or a Retry-After on each failure would block them for ever
            self._report_problem(error)
            if self._stopping.wait(reply.retry_after):
                return
        if not self._probe(self._outbox.peek(WINDOW)):
            raise error

    def _is_time_to_probe(self) -> bool:
        if self._first.has_5xx_since is None:
            return self._first.objections > _MOST_OBJECTIONS
        deferred = len(self._outbox.deferred())
        if deferred:  # the order is broken already, and a receiver that fails on one type of event must keep up
            return deferred < _MOST_DEFERRED
        return time.monotonic() - self._first.has_5xx_since >= HOLD_ORDER_FOR

    def _probe(self, events: Sequence[OutgoingEvent]) -> bool:
        """Tries a few events after the first, further on in each round. Returns whether one was accepted."""
        if self._first.probed + 1 >= len(events):
            self._first.probed = 0
        start = self._first.probed + 1
        for index, probe in enumerate(events[start : start + _PROBES_PER_ROUND], start):
            reply = self._post(probe)
            self._first.probed = index
            if reply.is_accepted:
                self._settle(probe, reply)
                for earlier in events[:index]:  # once more, as the receiver may have recovered just now
                    self._settle(earlier, self._post(earlier))
                return True
            if reply.retry_after:
                raise self._error(probe, reply)
        return False

    def _settle(self, event: OutgoingEvent, reply: WebhookReply) -> None:
        """Takes an event out of the queue: as delivered, as refused, or to be tried again on the side."""
        if reply.is_accepted:
            self._receiver_takes_others = True
            self._outbox.done([event])
        elif reply.may_reject_event:
            self._give_up(event, reply)
        elif reply.is_5xx:
            self._outbox.defer(event)
            self._schedule_retry(event, reply, failing_since=None)
        else:
            raise self._error(event, reply)
        self._first = _FirstEventFailures()
        self._note_progress()

    def _note_progress(self) -> None:
        self._failures_in_a_row = 0
        if not self._outbox.deferred():
            self._report_success()

    def _next_deferred_that_is_due(self) -> Optional[OutgoingEvent]:
        now = time.monotonic()
        deferred = self._outbox.deferred()
        due_now = _DeferredRetry(due=now, failing_since=None)  # for an event that the worker before this one deferred
        self._retries = {event.id: self._retries.get(event.id, due_now) for event in deferred}
        for event in deferred:
            if self._retries[event.id].due <= now:
                return event
        return None

    def _retry(self, event: OutgoingEvent) -> None:
        """Sends a deferred event again."""
        now = time.monotonic()
        failing_since = self._retries[event.id].failing_since
        has_expired = failing_since is not None and now - failing_since >= GIVE_UP_AFTER
        self._retries[event.id] = _DeferredRetry(now + self.LONGEST_PAUSE, None)  # in case no answer comes
        reply = self._post(event)
        if reply.is_accepted:
            self._outbox.done([event])
            self._note_progress()
        elif reply.rejects_event or (reply.blames_event and has_expired and self._receiver_takes_others):
            self._give_up(event, reply)
            self._note_progress()
        elif reply.retry_after and not reply.is_5xx:  # such as a rate limit, which holds for all events
            raise self._error(event, reply)
        else:
            self._schedule_retry(event, reply, failing_since)

    def _schedule_retry(self, event: OutgoingEvent, reply: WebhookReply, failing_since: Optional[float]) -> None:
        now = time.monotonic()
        if not reply.blames_event:
            failing_since = None
        elif failing_since is None and self._receiver_takes_others:
            failing_since = now
        due = now + self.LONGEST_PAUSE
        if failing_since is not None and now < failing_since + GIVE_UP_AFTER:
            due = min(due, failing_since + GIVE_UP_AFTER)
        self._retries[event.id] = _DeferredRetry(max(due, now + reply.retry_after), failing_since)
        self._report_problem(self._error(event, reply))

    def _give_up(self, event: OutgoingEvent, reply: WebhookReply) -> None:
        cause = f"{self._host} refused event {event.id} with HTTP {reply.status}"
        refusal = WorkerError(cause, "see in its log why; it has to accept every type of event")
        self._outbox.losses.add(1, refusal)
        self._log_error(refusal)
        self._outbox.done([event])

    def _error(self, event: OutgoingEvent, reply: WebhookReply) -> WorkerError:
        cause = f"{self._host} answers HTTP {reply.status} to event {event.id}"
        return WorkerError(cause, reply.remedy, pause=reply.retry_after)
