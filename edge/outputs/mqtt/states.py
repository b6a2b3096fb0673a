"""Keeps the retained states true, and sends them in an order in which no subscriber takes an old one for current."""

import time
from typing import Any, Collection, List, Optional

from edge.config.options.outputs import MqttConfig
from edge.outputs.base import LiveState
from edge.outputs.health_reporter import DeviceHeartbeat
from edge.outputs.mqtt import discovery
from edge.outputs.mqtt.connection import ReceivedMessage
from edge.outputs.mqtt.publisher import TopicPublisher
from edge.outputs.mqtt.topics import (
    OFFLINE,
    ONLINE,
    AlertTopics,
    RetainedTopics,
    availability_topic,
    camera_availabilities,
    camera_states,
    device_prefix,
    events_topic,
    json_payload,
    switch_states,
)

HEARTBEAT_EVERY = 30.0  # seconds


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


class StateSender:
    """Serves one connection."""

    def __init__(self, publisher: TopicPublisher, settings: MqttConfig, device: str) -> None:
        self._publisher = publisher
        self._settings = settings
        self._device = device
        self._base = device_prefix(settings, device)
        self._heartbeat = _HeartbeatPacer()
        self._last_live: Optional[LiveState] = None  # that the broker is in line with
        self._entities: RetainedTopics = {}
        self._entities_made_from: Any = None

    def subscribe(self) -> None:
        """Asks the broker what it has retained, and for word of Home Assistant's restarts."""
        connection = self._publisher.connection
        any_alert = AlertTopics(self._base, "+")
        connection.fetch_retained([f"{self._base}/cameras/#", any_alert.switch, any_alert.picture])
        if self._settings.home_assistant:
            connection.fetch_retained([discovery.config_topic(self._device)])
            connection.subscribe(discovery.BIRTH_TOPIC)

    def take(self, message: ReceivedMessage) -> None:
        """Takes in a message that `subscribe` has asked for."""
        self._last_live = None
        if message.topic == discovery.BIRTH_TOPIC:
            if message.payload == ONLINE and not message.is_retained:  # Home Assistant has restarted
                self._publisher.mark_as_due(self._publisher.sent)
        elif message.is_retained:
            # It is cleared unless it is still wanted: its zone may have been removed while we were away.
            self._publisher.note_retained(message.topic, message.payload)

    def send(self, live: LiveState, picture_topics: Collection[str]) -> None:
        """Sends what has changed, and clears every topic that is neither a state's nor among `picture_topics`.

        Each availability goes before the states that depend on it, which a subscriber would ignore otherwise.
        """
        publisher = self._publisher
        if live == self._last_live and not publisher.refused:
            return
        entities = self._discovery_topics(live)
        states = camera_states(self._base, live)
        availabilities = camera_availabilities(self._base, live)
        switches = switch_states(self._base, live)
        self._correct_old_switches(switches)
        self._prepare_going_online(entities, availabilities, states)

        heartbeat_topic = f"{self._base}/heartbeat"
        heartbeat = self._heartbeat.payload(live.heartbeat, renew=heartbeat_topic not in publisher.sent)
        current = {**availabilities, **states, **switches, heartbeat_topic: heartbeat}
        wanted = {availability_topic(self._base), *entities, *current, *picture_topics}
        cleared = {topic: b"" for topic in publisher.sent if topic not in wanted}
        publisher.publish_changed({**current, **cleared})
        for topic in publisher.refused.keys() - {*wanted, *cleared, events_topic(self._base)}:
            publisher.forget_refusal(topic)
        self._last_live = live

    def _correct_old_switches(self, switches: RetainedTopics) -> None:
        """Overwrites the switches that changed while we were away, before `online` makes the old ones valid."""
        found = self._publisher.found_retained
        outdated = {topic: state for topic, state in switches.items() if found.get(topic, state) != state}
        self._publisher.publish_changed(outdated)
        self._publisher.mark_as_due(outdated)  # they are due again after the availability

    def _prepare_going_online(
        self, entities: RetainedTopics, availabilities: RetainedTopics, states: RetainedTopics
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
                on_broker = self._publisher.sent.get(topic) or self._publisher.found_retained.get(topic, state)
                if on_broker != state:
                    offline[availability] = OFFLINE
                    outdated[topic] = state
        self._publisher.publish_changed({**entities, **offline, availability_topic(self._base): ONLINE, **outdated})
        self._publisher.mark_as_due(due_again)

    def _going_online(self, availabilities: RetainedTopics) -> List[str]:
        """Returns the availability topics that are about to say `online`."""
        return [
            topic
            for topic, payload in availabilities.items()
            if payload == ONLINE and self._publisher.sent.get(topic) != ONLINE and topic not in self._publisher.refused
        ]

    def _discovery_topics(self, live: LiveState) -> RetainedTopics:
        made_from = (live.cameras, live.pictures is None, list(live.switches))
        if self._settings.home_assistant and made_from != self._entities_made_from:
            self._entities = discovery.discovery_topics(self._base, self._device, live, self._settings.commands)
            self._entities_made_from = made_from
        return self._entities
