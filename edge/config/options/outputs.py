"""The options of the outputs. Each section but `store` has a line in edge/outputs/table.py, under the same name."""

import base64
import os
from pathlib import Path
from typing import Dict, Optional
from urllib.parse import urlsplit

from edge.config.http_headers import HttpHeaders
from edge.config.locations import InputFile, Url
from edge.config.options.clips import ClipsConfig
from edge.config.options.event_types import EventTypes, events_option
from edge.config.options.notify import NotifyConfig
from edge.config.parsing import all_known
from edge.config.scalars import Flag, Number, Secret, Text, size
from edge.config.sections import REQUIRED, Conflicts, Section, option, section
from edge.core.events import EVENT_TYPES, FRAME_EVENT_TYPES

_CA_FILE = "A PEM file with the authority that signed its certificate. Default: the system's."
_BASE64_KEY_PREFIX = "whsec_"
_TOPIC = r"(?!\$)[^#+\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,200}"


def signing_key(secret: str) -> bytes:
    """Returns the key that a webhook's secret stands for. Raises ValueError."""
    if secret.startswith(_BASE64_KEY_PREFIX):
        encoded = secret[len(_BASE64_KEY_PREFIX) :]
        padding = "=" * (-len(encoded) % 4)
        return base64.b64decode(encoded + padding, validate=True)
    return os.fsencode(secret)


def _needs_tls(url: str, ca_file: Optional[Path], scheme: str) -> Conflicts:
    if ca_file and all_known(url) and urlsplit(url).scheme != scheme:
        yield "ca_file", f"this address is not encrypted; start it with {scheme}://, or remove ca_file"


class JsonlConfig(Section):
    path: str = option(Text(summary="path"), "detections.jsonl", 'Starts at paths.state. "-" is standard output.')
    frames: bool = option(Flag(), False, "Write a record for every detected frame, besides the events.")
    max_size: float = option(size("1kB"), 50e6, "At this size the file becomes <path>.1 and a new one starts.")
    keep: int = option(Number(1, 1000, whole=True), 1, "How many of those older files to keep.")
    events: EventTypes = events_option(EVENT_TYPES, None, "The types of event to write. Default: all.")


class MqttConfig(Section):
    url: str = option(Url("mqtt", "mqtts"), REQUIRED, "The broker. The port is 1883, or 8883 for mqtts, unless given.")
    username: Optional[str] = option(Text(), None, "Instead of the one in the address.")
    password: Optional[str] = option(Secret(), None, "Unlike in an address, it needs no escapes.")
    ca_file: Optional[Path] = option(InputFile(), None, _CA_FILE)
    topic: str = option(
        Text(_TOPIC, "topic without #, + or a leading $"), "edge", "Every topic starts with <topic>/<device.name>."
    )
    home_assistant: bool = option(Flag(), False, "Announce entities to Home Assistant.")
    commands: bool = option(Flag(), False, "Let whoever may publish on the broker switch alerts on and off.")
    events: EventTypes = events_option(EVENT_TYPES, None, "The types of event on the `events` topic. Default: all.")

    def conflicts(self) -> Conflicts:
        yield from _needs_tls(self.url, self.ca_file, "mqtts")
        if not all_known(self.url):
            return
        address = urlsplit(self.url)
        has_password = self.password or address.password
        has_user = self.username or address.username
        if has_password and not has_user:
            key = "password" if self.password else "url"
            yield key, "a password needs a user; add `username`"


class WebhookConfig(Section):
    url: str = option(Url("https", "http", with_path=True), REQUIRED, "Where events are posted.")
    secret: Optional[str] = option(Secret(), None, "Signs each request: whsec_ and a key in base64, or any text.")
    headers: Optional[Dict[str, str]] = option(HttpHeaders(), None, "Further headers of each request, such as a key.")
    ca_file: Optional[Path] = option(InputFile(), None, _CA_FILE)
    events: EventTypes = events_option(EVENT_TYPES, None, "The types of event to post. Default: all.")

    def conflicts(self) -> Conflicts:
        yield from _needs_tls(self.url, self.ca_file, "https")
        has_login = all_known(self.url) and urlsplit(self.url).username is not None
        if has_login and isinstance(self.headers, dict) and "authorization" in map(str.lower, self.headers):
            yield "headers", "the login in the address is sent as Authorization; remove that login, or this header"
        if isinstance(self.secret, str):
            try:
                key = signing_key(self.secret)
            except ValueError:
                key = b""
            if not key:
                yield "secret", "it is empty, or what follows whsec_ is not base64; copy the whole secret again"


class SnapshotsConfig(Section):
    path: str = option(Text(summary="path"), "snapshots", "A folder. Starts at paths.state.")
    max_size: float = option(size("1kB"), 200e6, "The most that the pictures may take. The oldest go first.")
    events: EventTypes = events_option(FRAME_EVENT_TYPES, None, "The types of event that get a picture. Default: all.")

    def folder(self, state: Path) -> Path:
        return state / os.path.expanduser(self.path)


class StoreConfig(Section):
    max_size: float = option(size("200kB"), 50e6, "The oldest events go first, and counts last.")


class OutputsConfig(Section):
    jsonl: Optional[JsonlConfig] = section(JsonlConfig, "A file with a JSON record a line.", off=True)
    mqtt: Optional[MqttConfig] = section(MqttConfig, "An MQTT broker.", off=True)
    webhook: Optional[WebhookConfig] = section(WebhookConfig, "An HTTP receiver.", off=True)
    notify: Optional[NotifyConfig] = section(NotifyConfig, "Messages to a phone, a chat or a mailbox.", off=True)
    snapshots: Optional[SnapshotsConfig] = section(SnapshotsConfig, "Pictures of events.", off=True)
    clips: Optional[ClipsConfig] = section(ClipsConfig, "Videos of the moments around events.", off=True)
    store: StoreConfig = section(StoreConfig, "Holds events and counts, in paths.state. It is always on.")

    def turned_on(self) -> Dict[str, Section]:
        """Returns, by name, the sections that are off by default and have been turned on."""
        optional = [name for name, declared in self.declarations().items() if declared.default is None]
        return {name: getattr(self, name) for name in optional if getattr(self, name)}
