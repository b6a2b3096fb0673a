"""Sends events to the broker, and keeps its retained topics true."""

import json
import time
from contextlib import closing, suppress
from typing import Any, Collection, Dict, List, NamedTuple, Optional
from urllib.parse import urlsplit

from edge.config.options import Config
from edge.config.options.outputs import MqttConfig
from edge.core.events import ALERT
from edge.outputs import network
from edge.outputs.base import Destination, LiveState, OutputContext, TrialAlert
from edge.outputs.health_reporter import DeviceHeartbeat
from edge.outputs.mqtt import discovery
from edge.outputs.mqtt.commands import SwitchListener
from edge.outputs.mqtt.connection import (
    IN_FLIGHT,
    TOO_LARGE,
    BrokerConnection,
    HungUpOnRefusal,
    LastWill,
    connect,
    explain_refusal,
)
from edge.outputs.mqtt.topics import (
    OFFLINE,
    ONLINE,
    AlertTopics,
    RetainedTopics,
    camera_availabilities,
    camera_states,
    device_prefix,
    events_topic,
    has_alerts_among_events,
    json_payload,
    snapshot_topics,
    switch_states,
)
from edge.outputs.mqtt.trial import publish_trial
from edge.store.outbox import OutgoingEvent
from edge.util.worker import WorkerError

HEARTBEAT_EVERY = 30.0  # seconds
RETRY_REFUSED_AFTER = 5.0  # seconds
_IDLE_TURN = 0.2  # seconds between looks at the connection and the states
_MESSAGES_PER_TURN = 50  # that are read, so that a flood of them takes little time from detection
# The pauses between tries keep growing until a connection has lasted so many seconds. Otherwise two units with one name
# would push each other off the broker at full speed.
_STEADY_AFTER = 10.0


class _TopicRefusal(NamedTuple):
    reason_code: int
    retry_at: float


class _HeartbeatPacer:
    """Renews the heartbeat's payload at intervals, and at once when something in it matters."""

    def __init__(self) -> None:
        self._payload: Optional[bytes] = None
        self._essentials: List[Any] = []
        self._due_at = 0.0

    def payload(self, heartbeat: Optional[DeviceHeartbeat], renew: bool) -> Optional[bytes]:
        if heartbeat is None:
            return self._payload
        is_detecting = heartbeat["detect_fps"] > 0
        essentials = [
            heartbeat["health"],
            heartbeat["faults"],
            heartbeat["config_sha256"],
            heartbeat["model_sha256"],
            # A classifier's state is left out, since it changes with each attempt to load a broken one.
            {name: classifier["model_sha256"] for name, classifier in heartbeat["classifiers"].items()},
            is_detecting,
        ]
        if renew or essentials != self._essentials or time.monotonic() >= self._due_at:
            self._payload = json_payload(heartbeat)
            self._essentials = essentials
            self._due_at = time.monotonic() + HEARTBEAT_EVERY
        return self._payload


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
        self._host = urlsplit(settings.url).hostname
        self._base = device_prefix(settings, self._device)
        self._availability_topic = f"{self._base}/availability"
        self._events_topic = events_topic(self._base)
        self._heartbeat_topic = f"{self._base}/heartbeat"
        self._sent: RetainedTopics = {}  # on this connection; None for a topic that has to be sent or cleared
        self._last_live: Optional[LiveState] = None  # that `_sent` is in line with
        self._found_retained: Dict[str, bytes] = {}  # what the broker had retained, until it is replaced
        self._refused: Dict[str, _TopicRefusal] = {}  # by topic
        self._entities: RetainedTopics = {}
        self._entities_made_from: Any = None
        self._heartbeat = _HeartbeatPacer()
        self._oversized: Dict[str, bytes] = {}  # by topic, the last picture that was too large for the broker
        self._hung_up_on_refusal = False
        self._alert_pictures: RetainedTopics = {}  # of each alert's latest event
        self._pictured_event: Optional[str] = None  # the id of the last alert whose picture was tried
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
        try:
            connection = connect(self._settings, f"edge-{self._device}", LastWill(self._availability_topic, OFFLINE))
            with closing(connection):
                self._publish_until_stopped(connection)
                connection.publish([(self._availability_topic, OFFLINE)], retain=True)
                connection.leave()
        except HungUpOnRefusal as refusal:
            self._hung_up_on_refusal = True
            raise self._explain(refusal.topic, refusal.reason_code) from None
        except (OSError, ValueError) as error:  # on Python 3.6, a certificate for another host is a ValueError
            raise network.explain(error, self._host, self.name) from None

    def _publish_until_stopped(self, connection: BrokerConnection) -> None:
        steady_at = time.monotonic() + _STEADY_AFTER
        self._begin_connection(connection)
        while True:
            is_stopping = self._stopping.is_set()
            self._take_messages(connection)
            live = self._live_state()
            if live != self._last_live or self._refused:
                self._send_states(connection, live)
                self._last_live = live
            if is_stopping:
                return
            self._send_events(connection)
            if self._refused:
                self._report_refusal()
            elif time.monotonic() > steady_at:
                self._report_success()
            else:
                self.problem = None
            self._send_pictures(connection, self._picture_topics(live))
            if self._events_topic in self._refused or not self._outbox.peek(1):
                self._wait_for_work(_IDLE_TURN)

    def _begin_connection(self, connection: BrokerConnection) -> None:
        """Forgets what the last connection sent, and asks the broker what it has retained."""
        self._sent = {}
        self._last_live = None
        self._found_retained = {}
        self._refused = {}
        if self._hung_up_on_refusal:  # a refused state may end this connection too, so the events go first
            self._hung_up_on_refusal = False
            while self._outbox.peek(1) and not (self._refused or self._stopping.is_set()):
                self._send_events(connection)
        any_alert = AlertTopics(self._base, "+")
        connection.fetch_retained([f"{self._base}/cameras/#", any_alert.switch, any_alert.picture])
        if self._settings.home_assistant:
            connection.fetch_retained([discovery.config_topic(self._device)])
            connection.subscribe(discovery.BIRTH_TOPIC)
        if self._switch_listener:
            connection.subscribe_to_commands(self._switch_listener.topic_filter)

    def _take_messages(self, connection: BrokerConnection) -> None:
        for message in connection.receive(_MESSAGES_PER_TURN):
            if self._switch_listener and self._switch_listener.is_for(message.topic):
                self._switch_listener.take(message)
                continue
            self._last_live = None
            if message.topic == discovery.BIRTH_TOPIC:
                if message.payload == ONLINE and not message.is_retained:  # Home Assistant has restarted
                    self._sent = dict.fromkeys(self._sent)
            elif message.is_retained and message.topic not in self._sent:
                # It is cleared unless it is still wanted: its zone may have been removed while we were away.
                self._sent[message.topic] = None
                self._found_retained[message.topic] = message.payload

    def _send_states(self, connection: BrokerConnection, live: LiveState) -> None:
        """Sends each availability before the state that depends on it, which a subscriber would ignore otherwise."""
        entities = self._discovery_topics(live)
        states = camera_states(self._base, live)
        availabilities = camera_availabilities(self._base, live)
        switches = switch_states(self._base, live)
        self._correct_old_switches(connection, switches)
        self._prepare_going_online(connection, entities, availabilities, states)

        heartbeat = self._heartbeat.payload(live.heartbeat, renew=self._heartbeat_topic not in self._sent)
        current = {**availabilities, **states, **switches, self._heartbeat_topic: heartbeat}
        wanted = {self._availability_topic, *entities, *current, *self._picture_topics(live)}
        cleared = {topic: b"" for topic in self._sent if topic not in wanted}
        self._publish_changed(connection, {**current, **cleared})
        for topic in self._refused.keys() - {*wanted, *cleared, self._events_topic}:
            del self._refused[topic]

    def _correct_old_switches(self, connection: BrokerConnection, switches: RetainedTopics) -> None:
        """Overwrites the switches that changed while we were away, before `online` makes the old ones valid."""
        outdated = {topic: now for topic, now in switches.items() if self._found_retained.get(topic, now) != now}
        self._publish_changed(connection, outdated)
        self._sent.update(dict.fromkeys(outdated))  # they are due again after the availability

    def _prepare_going_online(
        self,
        connection: BrokerConnection,
        entities: RetainedTopics,
        availabilities: RetainedTopics,
        states: RetainedTopics,
    ) -> None:
        """Sends all that must come before a camera's `online`, and has its states sent again after that.

        An old state would pass for the present for a moment, so its camera stays offline until it is overwritten.
        """
        offline: RetainedTopics = {topic: OFFLINE for topic, payload in availabilities.items() if payload == OFFLINE}
        outdated: RetainedTopics = {}
        due_again: List[str] = []
        for availability in self._going_online(availabilities):
            prefix = availability.rpartition("/")[0] + "/"
            for topic, state in states.items():
                if not topic.startswith(prefix):
                    continue
                due_again.append(topic)
                on_broker = self._sent.get(topic) or self._found_retained.get(topic, state)
                if on_broker != state:
                    offline[availability] = OFFLINE
                    outdated[topic] = state
        self._publish_changed(connection, {**entities, **offline, self._availability_topic: ONLINE, **outdated})
        self._sent.update(dict.fromkeys(due_again))

    def _going_online(self, availabilities: RetainedTopics) -> List[str]:
        """Returns the availability topics that are about to say `online`."""
        return [
            topic
            for topic, payload in availabilities.items()
            if payload == ONLINE and self._sent.get(topic) != ONLINE and topic not in self._refused
        ]

    def _discovery_topics(self, live: LiveState) -> RetainedTopics:
        made_from = (live.cameras, live.pictures is None, list(live.switches))
        if self._settings.home_assistant and made_from != self._entities_made_from:
            self._entities = discovery.discovery_topics(self._base, self._device, live, self._settings.commands)
            self._entities_made_from = made_from
        return self._entities

    def _picture_topics(self, live: LiveState) -> RetainedTopics:
        """Returns the pictures to retain, and forgets those of alerts that were removed."""
        if self._settings.home_assistant:
            topics = [AlertTopics(self._base, name).picture for name in live.switches]
            self._alert_pictures = {topic: self._alert_pictures.get(topic) for topic in topics}
        return {**snapshot_topics(self._base, live), **self._alert_pictures}

    def _publish_changed(self, connection: BrokerConnection, topics: RetainedTopics) -> None:
        """Publishes, as retained, the topics that have changed. An empty payload removes a topic."""
        changed = [
            (topic, payload)
            for topic, payload in topics.items()
            if payload is not None and payload != self._sent.get(topic) and self._may_try(topic)
        ]
        for (topic, payload), refusal in zip(changed, connection.publish(changed, retain=True)):
            self._note_answer(topic, refusal)
            if refusal:
                continue
            self._found_retained.pop(topic, None)
            self._sent[topic] = payload
            if not payload:
                del self._sent[topic]

    def _send_events(self, connection: BrokerConnection) -> None:
        """Publishes the next events. One that the broker refuses stays first in the outbox."""
        # After a refusal only one goes, or the permission might come in mid-batch and let later ones pass.
        refused = self._refused.get(self._events_topic)
        one_at_a_time = refused is not None and refused.reason_code != TOO_LARGE
        events = self._outbox.peek(1 if one_at_a_time else IN_FLIGHT)
        if not events or not self._may_try(self._events_topic):
            return
        listed = [event for event in events if has_alerts_among_events(self._settings) or not _alert_of(event)]
        messages = [(self._events_topic, event.record.encode()) for event in listed]
        refusals = connection.publish(messages, retain=False)
        for event in events:
            refusal = refusals.pop(0) if event in listed else None
            if refusal == TOO_LARGE and None in refusals:  # the broker takes later ones, but never this one
                self._outbox.losses.add(1, self._explain(f"event {event.id}", refusal))
            elif refusal:
                self._note_answer(self._events_topic, refusal)
                return
            if self._settings.home_assistant:
                self._fire_alert_entities(connection, event)
            self._outbox.done([event])
        self._note_answer(self._events_topic, None)

    def _fire_alert_entities(self, connection: BrokerConnection, event: OutgoingEvent) -> None:
        """Publishes an alert for Home Assistant. The picture goes first, so that an automation finds the right one."""
        name = _alert_of(event)
        if name is None or name not in self._live_state().switches:
            return
        topics = AlertTopics(self._base, name)
        if event.id != self._pictured_event:  # a picture that makes the broker hang up must not block its alert
            self._pictured_event = event.id
            self._replace_alert_picture(connection, topics.picture, self._picture_of(event.id))
        if topics.picture in self._oversized:
            self._log_error(self._explain(topics.picture, TOO_LARGE))
            self._replace_alert_picture(connection, topics.picture, None)
        (refusal,) = connection.publish([(topics.event, event.record.encode())], retain=False)
        if refusal:
            self._outbox.losses.add(1, self._explain(topics.event, refusal))

    def _replace_alert_picture(self, connection: BrokerConnection, topic: str, jpeg: Optional[bytes]) -> None:
        """Publishes an alert's picture. Without one it clears the topic, or the last alert's would pass for it."""
        self._alert_pictures[topic] = jpeg
        self._oversized.pop(topic, None)
        self._refused.pop(topic, None)
        if jpeg:
            self._send_pictures(connection, {topic: jpeg})
        else:
            self._publish_changed(connection, {topic: b""})

    def _send_pictures(self, connection: BrokerConnection, pictures: RetainedTopics) -> None:
        """Publishes new pictures. One that the broker hangs up on, or calls too large, is not sent again."""
        for topic, jpeg in pictures.items():
            if not jpeg or jpeg is self._oversized.get(topic):
                continue
            if jpeg == self._sent.get(topic) or not self._may_try(topic):
                continue
            self._oversized[topic] = jpeg  # in case the broker hangs up now
            self._publish_changed(connection, {topic: jpeg})
            refusal = self._refused.get(topic)
            if refusal is None or refusal.reason_code != TOO_LARGE:
                del self._oversized[topic]

    def _may_try(self, topic: str) -> bool:
        return topic not in self._refused or time.monotonic() >= self._refused[topic].retry_at

    def _note_answer(self, topic: str, refusal: Optional[int]) -> None:
        if refusal:
            self._refused[topic] = _TopicRefusal(refusal, time.monotonic() + RETRY_REFUSED_AFTER)
        else:
            self._refused.pop(topic, None)

    def _report_refusal(self) -> None:
        topic = self._events_topic if self._events_topic in self._refused else list(self._refused)[0]
        others = len(self._refused) - 1
        what = f"{topic} and {others} other topics" if others else topic
        error = self._explain(what, self._refused[topic].reason_code)
        if not self.problem or self.problem.cause != error.cause:
            self._report_problem(error)

    def _explain(self, what: str, reason_code: int) -> WorkerError:
        return explain_refusal(self._settings, self._base, what, reason_code)
