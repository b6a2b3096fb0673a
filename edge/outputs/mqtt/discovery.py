"""Entities for Home Assistant. Their ids are public: people's dashboards and history hang on them.

The names that users choose have no capitals, so the capitalised words between them keep any two ids apart.
"""

from typing import Any, Dict, Iterator, NamedTuple, Sequence

from edge import __version__
from edge.config.options import CameraConfig
from edge.outputs.base import LiveState
from edge.outputs.mqtt.topics import AlertTopics, RetainedTopics, availability_topic, camera_prefix, json_payload

BIRTH_TOPIC = "homeassistant/status"  # where Home Assistant says that it has started
_OCCUPIED = {"device_class": "occupancy", "value_template": "{{ 'ON' if value_json['count'] else 'OFF' }}"}
_COUNT = {"state_class": "measurement", "value_template": "{{ value_json['count'] }}"}

# An event may be delivered twice, as after a crash, and must still fire once. Its id ends in a number that rises
# within a run, and the entity has the last id among its attributes. An empty result fires nothing.
_EACH_ALERT_ONCE = (
    "{% set last = this.attributes.get('id', '-0').split('-') %}"
    "{% set new = value_json['id'].split('-') %}"
    "{% if new[0] != last[0] or new[1] | int > last[1] | int %}"
    "{{ dict(value_json, event_type='alert') | tojson }}"
    "{% endif %}"
)


class _Entity(NamedTuple):
    component: str
    id: str
    settings: Dict[str, Any]


def config_topic(device: str, component: str = "+", id: str = "+") -> str:
    """Returns the topic that announces an entity, or by default a filter for all of the device's."""
    return f"homeassistant/{component}/edge_{device}/{id}/config"


def discovery_topics(base: str, device: str, state: LiveState, takes_commands: bool) -> RetainedTopics:
    topics: RetainedTopics = {}
    for entity in _device_entities(base):
        topics[config_topic(device, entity.component, entity.id)] = _announcement(device, entity, depends_on=[base])
    for name, camera in state.cameras.items():
        prefix = camera_prefix(base, name)
        for entity in _camera_entities(prefix, name, camera, has_snapshots=state.pictures is not None):
            announcement = _announcement(device, entity, depends_on=[base, prefix])
            topics[config_topic(device, entity.component, entity.id)] = announcement
    for name in state.switches:
        for entity in _alert_entities(AlertTopics(base, name), name, takes_commands):
            # An event entity that became available again would change its state, and so trigger automations.
            depends_on = [] if entity.component == "event" else [base]
            topics[config_topic(device, entity.component, entity.id)] = _announcement(device, entity, depends_on)
    return topics


def _announcement(device: str, entity: _Entity, depends_on: Sequence[str]) -> bytes:
    """Describes an entity that is available while the `availability` topics under all these prefixes say so."""
    availability = {
        "availability": [{"topic": availability_topic(prefix)} for prefix in depends_on],
        "availability_mode": "all",
    }
    return json_payload(
        {
            **entity.settings,
            "unique_id": f"edge.{device}.{entity.id}",
            **(availability if depends_on else {}),
            "device": {"identifiers": [f"edge_{device}"], "name": device, "model": "edge", "sw_version": __version__},
            "origin": {"name": "edge", "sw_version": __version__},
        }
    )


def _template_for(key: str) -> str:
    return "{{ value_json['%s'] }}" % key


def _device_entities(base: str) -> Iterator[_Entity]:
    from_heartbeat = {"state_topic": f"{base}/heartbeat", "entity_category": "diagnostic"}
    temperature = {
        "name": "Temperature",
        "value_template": _template_for("max_temperature"),
        "state_class": "measurement",
        "device_class": "temperature",
        "unit_of_measurement": "°C",
    }
    yield _Entity("sensor", "Temperature", {**temperature, **from_heartbeat})
    rate = {
        "name": "Detection rate",
        "value_template": _template_for("detect_fps"),
        "state_class": "measurement",
        "unit_of_measurement": "fps",
    }
    yield _Entity("sensor", "Fps", {**rate, **from_heartbeat})
    problem = {
        "name": "Problem",
        "device_class": "problem",
        "value_template": "{{ {'ok': 'OFF', 'unknown': 'None'}.get(value_json['health'], 'ON') }}",
        "json_attributes_topic": f"{base}/heartbeat",
        "json_attributes_template": "{{ {'faults': value_json['faults']} | tojson }}",
    }
    yield _Entity("binary_sensor", "Problem", {**problem, **from_heartbeat})


def _camera_entities(prefix: str, name: str, camera: CameraConfig, has_snapshots: bool) -> Iterator[_Entity]:
    yield from _occupancy_entities(id=name, title=name, topic=f"{prefix}/objects")
    for zone in camera.zones:
        yield from _occupancy_entities(id=f"{name}_Zone_{zone}", title=f"{name} {zone}", topic=f"{prefix}/zones/{zone}")
    for line in camera.lines:
        for direction in ("in", "out"):
            total = {
                "name": f"{name} {line} {direction}",
                "state_topic": f"{prefix}/lines/{line}",
                "state_class": "total_increasing",
                "value_template": _template_for(direction),
            }
            yield _Entity("sensor", f"{name}_Line_{line}_{direction.title()}", total)
    if has_snapshots:
        snapshot = {"name": f"{name} snapshot", "image_topic": f"{prefix}/snapshot", "content_type": "image/jpeg"}
        yield _Entity("image", f"{name}_Snapshot", snapshot)


def _alert_entities(topics: AlertTopics, name: str, takes_commands: bool) -> Iterator[_Entity]:
    switch = {"name": f"{name} alert enabled", "state_topic": topics.switch}
    if takes_commands:
        yield _Entity("switch", f"Alert_{name}_Switch", {**switch, "command_topic": topics.command, "qos": 1})
    else:
        yield _Entity("binary_sensor", f"Alert_{name}_Switch", switch)
    event = {
        "name": f"{name} alert",
        "state_topic": topics.event,
        "qos": 1,
        "event_types": ["alert"],
        "value_template": _EACH_ALERT_ONCE,
    }
    yield _Entity("event", f"Alert_{name}_Event", event)
    picture = {"name": f"{name} alert picture", "image_topic": topics.picture, "content_type": "image/jpeg"}
    yield _Entity("image", f"Alert_{name}_Picture", picture)


def _occupancy_entities(id: str, title: str, topic: str) -> Iterator[_Entity]:
    topics = {"state_topic": topic, "json_attributes_topic": topic}
    yield _Entity("binary_sensor", f"{id}_Occupancy", {"name": f"{title} occupancy", **_OCCUPIED, **topics})
    yield _Entity("sensor", f"{id}_Count", {"name": f"{title} count", **_COUNT, **topics})
