"""Keeps a connection to the broker, and sends the events. `states` and `pictures` see to the retained topics."""

import json
import time
from contextlib import closing, suppress
from typing import Collection, Optional

from edge.config.options import Config
from edge.config.options.outputs import MqttConfig
from edge.core.events import ALERT
from edge.outputs import network
from edge.outputs.base import Destination, OutputContext, TrialAlert
from edge.outputs.mqtt.commands import SwitchListener
from edge.outputs.mqtt.connection import (
    IN_FLIGHT,
    NETWORK_ERRORS,
    TOO_LARGE,
    HungUpOnRefusal,
    LastWill,
    connect,
    explain_refusal,
    host_of,
)
from edge.outputs.mqtt.pictures import PictureSender
from edge.outputs.mqtt.publisher import TopicPublisher
from edge.outputs.mqtt.states import StateSender
from edge.outputs.mqtt.topics import (
    OFFLINE,
    AlertTopics,
    availability_topic,
    device_prefix,
    events_topic,
    has_alerts_among_events,
)
from edge.outputs.mqtt.trial import publish_trial
from edge.store.outbox import OutgoingEvent
from edge.util.worker import WorkerError

_IDLE_TURN = 0.2  # seconds between looks at the connection and the states
_MESSAGES_PER_TURN = 50  # that are read, so that a flood of them takes little time from detection
# The pauses between tries keep growing until a connection has lasted so many seconds. Otherwise two units with one name
# would push each other off the broker at full speed.
_STEADY_AFTER = 10.0


def _alert_of(event: OutgoingEvent) -> Optional[str]:
    """Returns the alert's name, or None for an event of another type."""
    with suppress(ValueError, LookupError, TypeError):  # a record from a damaged store must not block the others
        record = json.loads(event.record)
        if record["type"] == ALERT:
            return record["alert"]
    return None


class MqttOutput(Destination):
    LONGEST_PAUSE = 30.0

    def __init__(self, name: str, settings: MqttConfig, context: OutputContext) -> None:
        super().__init__(name, context)
        self.event_types = self.event_types_for(settings)
        self._settings = settings
        self._device = context.config.device.name
        self._live_state = context.live_state
        self._picture_of = context.picture_of
        self._base = device_prefix(settings, self._device)
        self._events_topic = events_topic(self._base)
        self._pictures = PictureSender(self._base, with_alerts=settings.home_assistant)
        self._pictured_event: Optional[str] = None  # the id of the last alert whose picture was tried
        self._hung_up_on_refusal = False  # whether that ended the last connection
        self._switch_listener: Optional[SwitchListener] = None
        if settings.commands:
            self._switch_listener = SwitchListener(self._base, context.commands, on_switched=self._wake_up.set)

    @classmethod
    def event_types_for(cls, settings: MqttConfig) -> Optional[Collection[str]]:
        """Home Assistant's entities get the alerts, even where `events` keeps them off the `events` topic."""
        if settings.events and settings.home_assistant:
            return {*settings.events, ALERT}
        return settings.events

    @classmethod
    def send_trial(cls, settings: MqttConfig, config: Config, trial: TrialAlert) -> str:
        return publish_trial(settings, config.device.name, trial)

    def _serve(self) -> None:
        if self._stopping.is_set():
            return
        will = LastWill(availability_topic(self._base), OFFLINE)
        try:
            with closing(connect(self._settings, f"edge-{self._device}", will)) as connection:
                self._publish_until_stopped(TopicPublisher(connection))
                connection.publish([will], retain=True)
                connection.leave()
        except HungUpOnRefusal as refusal:
            self._hung_up_on_refusal = True
            raise self._explain(refusal.topic, refusal.reason_code) from None
        except NETWORK_ERRORS as error:
            raise network.explain(error, host_of(self._settings), self.name) from None

    def _publish_until_stopped(self, publisher: TopicPublisher) -> None:
        steady_at = time.monotonic() + _STEADY_AFTER
        if self._hung_up_on_refusal:  # a refused state may end this connection too, so the events go first
            self._hung_up_on_refusal = False
            self._send_backlog(publisher)
        states = StateSender(publisher, self._settings, self._device)
        states.subscribe()
        if self._switch_listener:
            publisher.connection.subscribe_to_commands(self._switch_listener.topic_filter)

        while True:
            is_stopping = self._stopping.is_set()
            self._take_messages(publisher, states)
            live = self._live_state()
            states.send(live, self._pictures.topics(live))
            if is_stopping:
                return
            self._send_events(publisher)
            if publisher.refused:
                self._report_refusal(publisher)
            elif time.monotonic() > steady_at:
                self._report_success()
            else:
                self.problem = None
            self._pictures.send(publisher, self._pictures.topics(live))
            if self._events_topic in publisher.refused or not self._outbox.peek(1):
                self._wait_for_work(_IDLE_TURN)

    def _take_messages(self, publisher: TopicPublisher, states: StateSender) -> None:
        for message in publisher.connection.receive(_MESSAGES_PER_TURN):
            if self._switch_listener and self._switch_listener.is_for(message.topic):
                self._switch_listener.take(message)
            else:
                states.take(message)

    def _send_backlog(self, publisher: TopicPublisher) -> None:
        while self._outbox.peek(1) and not (publisher.refused or self._stopping.is_set()):
            self._send_events(publisher)

    def _send_events(self, publisher: TopicPublisher) -> None:
        """Publishes the next events. One that the broker refuses stays first in the outbox."""
        # After a refusal only one goes, or the permission might come in mid-batch and let later ones pass.
        one_at_a_time = publisher.refusal_of(self._events_topic) not in (None, TOO_LARGE)
        events = self._outbox.peek(1 if one_at_a_time else IN_FLIGHT)
        if not events or not publisher.may_try(self._events_topic):
            return
        listed = [event for event in events if has_alerts_among_events(self._settings) or not _alert_of(event)]
        messages = [(self._events_topic, event.record.encode()) for event in listed]
        refusals = publisher.connection.publish(messages, retain=False)
        for event in events:
            refusal = refusals.pop(0) if event in listed else None
            if refusal == TOO_LARGE and None in refusals:  # the broker takes later ones, but never this one
                self._outbox.losses.add(1, self._explain(f"event {event.id}", refusal))
            elif refusal:
                publisher.note_answer(self._events_topic, refusal)
                return
            if self._settings.home_assistant:
                self._fire_alert_entities(publisher, event)
            self._outbox.done([event])
        publisher.forget_refusal(self._events_topic)

    def _fire_alert_entities(self, publisher: TopicPublisher, event: OutgoingEvent) -> None:
        """Publishes an alert for Home Assistant. The picture goes first, so that an automation finds the right one."""
        name = _alert_of(event)
        if name is None or name not in self._live_state().switches:
            return
        topics = AlertTopics(self._base, name)
        if event.id != self._pictured_event:  # a picture that makes the broker hang up must not block its alert
            self._pictured_event = event.id
            self._pictures.replace_alert_picture(publisher, topics.picture, self._picture_of(event.id))
        if self._pictures.is_oversized(topics.picture):
            self._log_error(self._explain(topics.picture, TOO_LARGE))
            self._pictures.replace_alert_picture(publisher, topics.picture, None)
        (refusal,) = publisher.connection.publish([(topics.event, event.record.encode())], retain=False)
        if refusal:
            self._outbox.losses.add(1, self._explain(topics.event, refusal))

    def _report_refusal(self, publisher: TopicPublisher) -> None:
        refused = publisher.refused
        topic = self._events_topic if self._events_topic in refused else next(iter(refused))
        others = len(refused) - 1
        what = f"{topic} and {others} other topics" if others else topic
        error = self._explain(what, refused[topic].reason_code)
        if not self.problem or self.problem.cause != error.cause:
            self._report_problem(error)

    def _explain(self, what: str, reason_code: int) -> WorkerError:
        return explain_refusal(self._settings, self._base, what, reason_code)
