"""Keeps the retained pictures up to date: each camera's latest snapshot, and each alert's latest picture."""

from typing import Dict, Optional

from edge.outputs.base import LiveState
from edge.outputs.mqtt.connection import TOO_LARGE
from edge.outputs.mqtt.publisher import TopicPublisher
from edge.outputs.mqtt.topics import AlertTopics, RetainedTopics, snapshot_topics


class PictureSender:
    """It outlives the connections, since a broker may hang up on a picture that it finds too large."""

    def __init__(self, base: str, with_alerts: bool) -> None:
        self._base = base
        self._with_alerts = with_alerts
        self._of_alerts: RetainedTopics = {}
        self._oversized: Dict[str, bytes] = {}  # by topic, the last picture that was too large for the broker

    def topics(self, live: LiveState) -> RetainedTopics:
        """Returns the pictures to retain, and forgets those of alerts that were removed."""
        if self._with_alerts:
            topics = [AlertTopics(self._base, name).picture for name in live.switches]
            self._of_alerts = {topic: self._of_alerts.get(topic) for topic in topics}
        return {**snapshot_topics(self._base, live), **self._of_alerts}

    def is_oversized(self, topic: str) -> bool:
        return topic in self._oversized

    def replace_alert_picture(self, publisher: TopicPublisher, topic: str, jpeg: Optional[bytes]) -> None:
        """Publishes an alert's picture. Without one it clears the topic, or the last alert's would pass for it."""
        self._of_alerts[topic] = jpeg
        self._oversized.pop(topic, None)
        publisher.forget_refusal(topic)
        if jpeg:
            self.send(publisher, {topic: jpeg})
        else:
            publisher.publish_changed({topic: b""})

    def send(self, publisher: TopicPublisher, pictures: RetainedTopics) -> None:
        """Publishes new pictures. One that the broker hangs up on, or calls too large, is not sent again."""
        for topic, jpeg in pictures.items():
            if not jpeg or jpeg is self._oversized.get(topic):
                continue
            if jpeg == publisher.sent.get(topic) or not publisher.may_try(topic):
                continue
            self._oversized[topic] = jpeg  # in case the broker hangs up now
            publisher.publish_changed({topic: jpeg})
            if publisher.refusal_of(topic) != TOO_LARGE:
                del self._oversized[topic]
