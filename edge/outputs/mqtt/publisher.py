"""Remembers what the broker has taken and refused on one connection."""

import time
from typing import Dict, Iterable, NamedTuple, Optional

from edge.outputs.mqtt.connection import BrokerConnection
from edge.outputs.mqtt.topics import RetainedTopics

RETRY_REFUSED_AFTER = 5.0  # seconds


class TopicRefusal(NamedTuple):
    reason_code: int
    retry_at: float


class TopicPublisher:
    """Publishes a retained topic only when it changes, and leaves a refused topic alone for a while."""

    def __init__(self, connection: BrokerConnection) -> None:
        self.connection = connection
        self.sent: RetainedTopics = {}  # None for a topic that has to be sent or cleared
        self.found_retained: Dict[str, bytes] = {}  # what the broker had from before, until it is replaced
        self.refused: Dict[str, TopicRefusal] = {}  # by topic

    def publish_changed(self, topics: RetainedTopics) -> None:
        """Publishes, as retained, the topics that have changed. An empty payload removes a topic."""
        changed = [
            (topic, payload)
            for topic, payload in topics.items()
            if payload is not None and payload != self.sent.get(topic) and self.may_try(topic)
        ]
        for (topic, payload), refusal in zip(changed, self.connection.publish(changed, retain=True)):
            self.note_answer(topic, refusal)
            if refusal:
                continue
            self.found_retained.pop(topic, None)
            if payload:
                self.sent[topic] = payload
            else:
                self.sent.pop(topic, None)

    def mark_as_due(self, topics: Iterable[str]) -> None:
        """Has these topics published again, changed or not."""
        self.sent.update(dict.fromkeys(topics))

    def note_retained(self, topic: str, payload: bytes) -> None:
        """Notes a topic that the broker had from before this connection."""
        if topic not in self.sent:
            self.sent[topic] = None
            self.found_retained[topic] = payload

    def may_try(self, topic: str) -> bool:
        return topic not in self.refused or time.monotonic() >= self.refused[topic].retry_at

    def refusal_of(self, topic: str) -> Optional[int]:
        """Returns the reason code with which the broker has last refused a topic, if it has taken none since."""
        return self.refused[topic].reason_code if topic in self.refused else None

    def note_answer(self, topic: str, refusal: Optional[int]) -> None:
        if refusal:
            self.refused[topic] = TopicRefusal(refusal, time.monotonic() + RETRY_REFUSED_AFTER)
        else:
            self.forget_refusal(topic)

    def forget_refusal(self, topic: str) -> None:
        self.refused.pop(topic, None)
