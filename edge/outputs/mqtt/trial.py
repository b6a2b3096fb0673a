"""Publishes the trial of `edge alerts test`, beside a daemon that may be connected as the same device."""

import json
from contextlib import closing
from typing import List, Tuple

from edge.config.options.outputs import MqttConfig
from edge.outputs import network
from edge.outputs.base import TrialAlert
from edge.outputs.mqtt.connection import NETWORK_ERRORS, HungUpOnRefusal, connect, explain_refusal, host_of
from edge.outputs.mqtt.topics import AlertTopics, device_prefix, events_topic, has_alerts_among_events


def publish_trial(settings: MqttConfig, device: str, trial: TrialAlert) -> str:
    """Returns what the broker answered. Raises WorkerError.

    The daemon's session and states stay as they are, since this has its own client id and no will, and retains nothing.
    """
    host = host_of(settings)
    base = device_prefix(settings, device)
    messages = _messages(settings, base, trial)
    try:
        with closing(connect(settings, f"edge-{device}-trial-{trial.id[:8]}", will=None)) as connection:
            for topic, payload in messages:
                (refusal,) = connection.publish([(topic, payload)], retain=False)
                if refusal:
                    raise explain_refusal(settings, base, topic, refusal)
            connection.leave()
    except HungUpOnRefusal as hang_up:
        raise explain_refusal(settings, base, hang_up.topic, hang_up.reason_code) from None
    except NETWORK_ERRORS as error:
        raise network.explain(error, host, "mqtt") from None
    return f"{host} took it at {', '.join(topic for topic, _ in messages)}"


def _messages(settings: MqttConfig, base: str, trial: TrialAlert) -> List[Tuple[str, bytes]]:
    record = trial.record.encode()
    messages = []
    if has_alerts_among_events(settings):
        messages.append((events_topic(base), record))
    if settings.home_assistant:
        topics = AlertTopics(base, json.loads(record)["alert"])
        messages += [(topics.picture, trial.jpeg), (topics.event, record)]
    return messages
