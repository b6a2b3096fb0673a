"""The retained topics, as a function of how things stand now. Events play no part, so a late one switches nothing."""

from typing import Any, Dict, Mapping, Optional

from edge.config.options.outputs import MqttConfig
from edge.core.events import ALERT
from edge.outputs.base import LiveState
from edge.outputs.records import compact_json
from edge.store.tables import LineTotals

ONLINE = b"online"
OFFLINE = b"offline"
ON = b"ON"
OFF = b"OFF"
RetainedTopics = Dict[str, Optional[bytes]]  # payloads in the order of sending; None leaves what the broker has


class AlertTopics:
    """The topics of one alert. With the name "+", they are filters for those of every alert."""

    def __init__(self, base: str, name: str) -> None:
        self.switch = f"{base}/alerts/{name}"
        self.command = f"{self.switch}/set"
        self.event = f"{self.switch}/event"
        self.picture = f"{self.switch}/picture"


def json_payload(value: Any) -> bytes:
    return compact_json(value).encode()


def device_prefix(settings: MqttConfig, device: str) -> str:
    return f"{settings.topic.rstrip('/')}/{device}"


def availability_topic(prefix: str) -> str:
    """Returns the topic that says whether the device or the camera with this prefix is online."""
    return f"{prefix}/availability"


def events_topic(base: str) -> str:
    return f"{base}/events"


def has_alerts_among_events(settings: MqttConfig) -> bool:
    """Tells whether alerts go to the `events` topic."""
    return settings.events is None or ALERT in settings.events


def camera_prefix(base: str, camera: str) -> str:
    """Returns the start of a camera's topics. `base` is the start of all of this device's."""
    return f"{base}/cameras/{camera}"


def camera_availabilities(base: str, state: LiveState) -> RetainedTopics:
    return {
        availability_topic(camera_prefix(base, name)): ONLINE if name in state.occupancy else OFFLINE
        for name in state.cameras
    }


def camera_states(base: str, state: LiveState) -> RetainedTopics:
    """Returns what each camera and zone has in it, and each line's totals."""
    topics: RetainedTopics = {}
    for name, camera in state.cameras.items():
        prefix = camera_prefix(base, name)
        occupancy = state.occupancy.get(name)
        topics[f"{prefix}/objects"] = _objects_payload(occupancy.in_view if occupancy else None)
        for zone in camera.zones:
            topics[f"{prefix}/zones/{zone}"] = _objects_payload(occupancy.in_zones.get(zone) if occupancy else None)
        for line in camera.lines:
            topics[f"{prefix}/lines/{line}"] = _line_payload(state.totals, name, line)
    return topics


def _objects_payload(by_label: Optional[Mapping[str, int]]) -> Optional[bytes]:
    if by_label is None:
        return None
    return json_payload({"count": sum(by_label.values()), "labels": dict(sorted(by_label.items()))})


def _line_payload(totals: Optional[LineTotals], camera: str, line: str) -> Optional[bytes]:
    if totals is None:
        return None
    return json_payload({direction: totals.get((camera, line, direction), 0) for direction in ("in", "out")})


def switch_states(base: str, state: LiveState) -> RetainedTopics:
    return {AlertTopics(base, name).switch: ON if is_on else OFF for name, is_on in state.switches.items()}


def snapshot_topics(base: str, state: LiveState) -> RetainedTopics:
    if state.pictures is None:
        return {}
    return {f"{camera_prefix(base, name)}/snapshot": state.pictures.get(name) for name in state.cameras}
