"""One connection to a broker. It is never reused, so paho keeps no backlog of its own."""

import ssl
import time
from contextlib import closing, suppress
from functools import partial
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple
from urllib.parse import unquote, urlsplit

from edge.config.options.outputs import MqttConfig
from edge.outputs import network
from edge.util.worker import WorkerError

IN_FLIGHT = 20  # messages that may await their acknowledgement
QUICK_LOGIN_TIMEOUT = 2.0  # seconds
NETWORK_ERRORS = (OSError, ValueError)  # on Python 3.6, a certificate for another host is a ValueError
_KEEPALIVE = 20  # seconds; after one and a half of these in silence, the broker sends our will
_SLOWEST_LINK = 10_000  # bytes a second
_RETAINED_WITHIN = 2.0  # seconds
_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}

# Reason codes of MQTT 5.
_FIRST_FAILURE = 0x80
_UNSUPPORTED_VERSION = 0x84
_NOT_AUTHORIZED = 0x87
TOO_LARGE = 0x95


class ReceivedMessage(NamedTuple):
    topic: str
    payload: bytes
    is_retained: bool


class LastWill(NamedTuple):
    """What the broker retains when the connection ends without a logout."""

    topic: str
    payload: bytes


class _LoginAnswer(NamedTuple):
    code: Any  # 0 for success; a number or one of paho's reason codes, by its release and the version of MQTT
    properties: Any


class LoginUnanswered(WorkerError):
    """The server did not answer the login as a broker would. It may not know this version of MQTT."""


class HungUpOnRefusal(Exception):
    """The broker refused a message and then closed the connection, as some do."""

    def __init__(self, topic: str, reason_code: int) -> None:
        super().__init__(topic, reason_code)
        self.topic = topic
        self.reason_code = reason_code


def host_of(settings: MqttConfig) -> Optional[str]:
    return urlsplit(settings.url).hostname


def explain_refusal(settings: MqttConfig, base: str, what: str, reason_code: int) -> WorkerError:
    """Words the broker's refusal of a message. `base` is the start of this device's topics."""
    host = host_of(settings)
    if reason_code == _NOT_AUTHORIZED:
        topics = f"{base}/#"
        if settings.home_assistant:
            topics += " and homeassistant/#"
        cause = f"{host} denies the permission to publish to {what} (not authorized)"
        return WorkerError(cause, f"in the broker's ACL, give this account write access to {topics}")
    if reason_code == TOO_LARGE:
        return WorkerError(f"{host} refuses {what} as too large", "raise the broker's limit on a message")
    return WorkerError(f"{host} refuses {what} with reason code {reason_code:#x}", "see the broker's log")


def _new_client(client_id: str, version_5: bool, reason_codes: Dict[int, int]) -> Any:
    """Makes a client that puts the reason code of each acknowledgement into `reason_codes`, by message id."""
    from paho.mqtt import client

    paho: Any = client

    class ReasonCodeClient(paho.Client):
        # No callback will do: paho 1.6 does not pass the code on, and every release fails on mosquitto's TOO_LARGE,
        # which the standard does not list for this packet.
        def _handle_pubackcomp(self, command: str) -> Any:
            packet = self._in_packet["packet"]
            message_id = packet[:2]  # all that paho gets to see
            reason_codes[int.from_bytes(message_id, "big")] = packet[2] if len(packet) > 2 else 0
            self._in_packet.update(packet=message_id, remaining_length=len(message_id))
            return super()._handle_pubackcomp(command)

    options = {"client_id": client_id, "protocol": paho.MQTTv5 if version_5 else paho.MQTTv311}
    if hasattr(paho, "CallbackAPIVersion"):  # from paho 2.0 on
        options["callback_api_version"] = paho.CallbackAPIVersion.VERSION2
    return ReasonCodeClient(**options)


def connect(settings: MqttConfig, client_id: str, will: Optional[LastWill]) -> "BrokerConnection":
    """Logs in with MQTT 5, in which a broker says when it drops a message, or else with 3.1.1.

    A broker without version 5 may just stay silent or hang up, as does any broker that is slow or restarting. So
    version 5 gets a second try once the broker is known to be up, with time enough for one that is slow.
    """
    log_in = partial(BrokerConnection, settings, client_id, will)
    with suppress(LoginUnanswered):
        return log_in(version_5=True, timeout=QUICK_LOGIN_TIMEOUT)
    began = time.monotonic()
    with closing(log_in(version_5=False, timeout=network.TIMEOUT)) as probe:
        probe.leave()
    login_took = time.monotonic() - began
    with suppress(LoginUnanswered):
        return log_in(version_5=True, timeout=QUICK_LOGIN_TIMEOUT + 2 * login_took)
    return log_in(version_5=False, timeout=network.TIMEOUT)


class BrokerConnection:
    """Belongs to one thread, which has to call `turn` often. Raises WorkerError, HungUpOnRefusal or OSError."""

    def __init__(
        self, settings: MqttConfig, client_id: str, will: Optional[LastWill], version_5: bool, timeout: float
    ) -> None:
        self._address = urlsplit(settings.url)
        self._is_version_5 = version_5
        self._received: List[ReceivedMessage] = []
        self._login_answers: List[_LoginAnswer] = []
        self._unsubscribed: List[int] = []  # the ids of the requests that the broker has confirmed
        self._reason_codes: Dict[int, int] = {}
        self._accepted_topics: Set[str] = set()
        self._last_refusal: Optional[Tuple[str, int]] = None  # a topic and a reason code, until a message is accepted
        self._client = _new_client(client_id, version_5, self._reason_codes)
        self._set_callbacks()
        if will:
            self._client.will_set(will.topic, will.payload, qos=1, retain=True)
        try:
            self._log_in(settings, timeout)
        except BaseException:
            self.close()
            raise
        self._in_flight = min(IN_FLIGHT, getattr(self._login_answers[0].properties, "ReceiveMaximum", IN_FLIGHT))

    def _set_callbacks(self) -> None:
        # The callbacks hold these lists and not `self`, so that the client and its sockets are freed at once.
        received = self._received
        login_answers = self._login_answers
        unsubscribed = self._unsubscribed

        def on_connect(client: Any, userdata: Any, flags: Any, code: Any, properties: Any = None) -> None:
            login_answers.append(_LoginAnswer(code, properties))

        def on_unsubscribe(client: Any, userdata: Any, message_id: int, *details: Any) -> None:
            unsubscribed.append(message_id)

        def on_message(client: Any, userdata: Any, message: Any) -> None:
            received.append(ReceivedMessage(message.topic, message.payload, message.retain))

        self._client.on_connect = on_connect
        self._client.on_unsubscribe = on_unsubscribe
        self._client.on_message = on_message

    def _log_in(self, settings: MqttConfig, timeout: float) -> None:
        address = self._address
        client = self._client
        username = settings.username or unquote(address.username or "")
        if username:
            password = settings.password or unquote(address.password or "")
            client.username_pw_set(username, password or None)
        if address.scheme == "mqtts":
            with network.explaining_ca_file(settings.ca_file, "mqtt"):
                tls = ssl.create_default_context(cafile=str(settings.ca_file) if settings.ca_file else None)
            client.tls_set_context(tls)
        client.connect(address.hostname, address.port or _DEFAULT_PORTS[address.scheme], _KEEPALIVE)
        try:
            answered = self._turn_until(lambda: bool(self._login_answers), timeout)
        except (AssertionError, LookupError, ValueError):  # paho's errors for a code that is not of this version
            answered = False
        if not answered:
            raise LoginUnanswered(f"{address.hostname} does not answer", "check the broker and the network")

    def turn(self, timeout: float = 0.0) -> None:
        """Sends and receives whatever is due, and waits up to `timeout` for it."""
        has_failed = self._client.loop(timeout)
        if self._login_answers and self._login_answers[0].code != 0:
            raise self._explain_refused_login(self._login_answers[0].code)
        if not has_failed:
            return
        host = self._address.hostname
        if not self._login_answers:
            raise LoginUnanswered(f"{host} hung up at once", "check the port, and whether it wants mqtt:// or mqtts://")
        if self._last_refusal:
            raise HungUpOnRefusal(*self._last_refusal)
        raise WorkerError(
            f"the connection to {host} was lost", "check the broker, and that no other unit has this device.name"
        )

    def receive(self, most: int) -> List[ReceivedMessage]:
        """Returns the messages that have arrived, without waiting. It stops reading once there are `most`."""
        while True:
            before = len(self._received)
            self.turn()  # this reads one packet
            if not before < len(self._received) < most:
                break
        messages = self._received.copy()
        self._received.clear()
        return messages

    def _explain_refused_login(self, answer: Any) -> WorkerError:
        from paho.mqtt.client import connack_string

        host = self._address.hostname
        if getattr(answer, "value", answer) == _UNSUPPORTED_VERSION:
            return LoginUnanswered(f"{host} speaks neither MQTT 5 nor 3.1.1", "upgrade the broker")
        reason = str(answer)
        if isinstance(answer, int):
            reason = connack_string(answer).split(": ")[-1].rstrip(".")  # from "Connection Refused: the reason."
        cause = f"{host} refused the connection ({reason})"
        return WorkerError(cause, "check outputs.mqtt.username and password, and the broker's log")

    def _turn_until(self, condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                return False
            self.turn(0.1)
        return True

    def publish(self, messages: Sequence[Tuple[str, bytes]], retain: bool) -> List[Optional[int]]:
        """Publishes topics with their payloads. Returns for each None, or the reason code of the broker's refusal."""
        codes: List[int] = []
        while len(codes) < len(messages):
            batch = messages[len(codes) : len(codes) + self._in_flight]
            if any(topic not in self._accepted_topics for topic, _ in batch):
                batch = batch[:1]  # if the broker hangs up on a refusal, writing more would hide its reason
            for (topic, _), code in zip(batch, self._publish_at_once(batch, retain)):
                if code >= _FIRST_FAILURE:
                    self._last_refusal = topic, code
                    self._accepted_topics.discard(topic)
                else:
                    self._last_refusal = None
                    self._accepted_topics.add(topic)
                codes.append(code)
        return [code if code >= _FIRST_FAILURE else None for code in codes]

    def _publish_at_once(self, messages: Sequence[Tuple[str, bytes]], retain: bool) -> List[int]:
        self._reason_codes.clear()
        ids = [self._client.publish(topic, payload, qos=1, retain=retain).mid for topic, payload in messages]
        size = sum(len(payload) for _, payload in messages)
        timeout = network.TIMEOUT + size / _SLOWEST_LINK
        if not self._turn_until(lambda: self._reason_codes.keys() >= set(ids), timeout):
            raise WorkerError(f"{self._address.hostname} does not answer", "check the broker and the network")
        return [self._reason_codes[id] for id in ids]

    def subscribe(self, topic: str) -> None:
        self._client.subscribe(topic)

    def subscribe_to_commands(self, topic: str) -> None:
        """Subscribes so that a message keeps its retain flag. In MQTT 3.1.1, only one from before has that flag."""
        from paho.mqtt.subscribeoptions import SubscribeOptions

        if self._is_version_5:
            self._client.subscribe(topic, options=SubscribeOptions(qos=1, retainAsPublished=True))
        else:
            self._client.subscribe(topic, qos=1)

    def fetch_retained(self, topics: List[str]) -> None:
        """Has the topics' retained messages come with the next `receive`, if this account may read them."""
        for topic in topics:
            self._client.subscribe(topic)
        _, message_id = self._client.unsubscribe(topics)  # or all that we publish would come back
        self._turn_until(lambda: message_id in self._unsubscribed, _RETAINED_WITHIN)

    def leave(self) -> None:
        """Logs out, so that the broker discards the will."""
        self._client.disconnect()

    def close(self) -> None:
        with suppress(OSError):
            if self._client.socket():
                self._client.socket().close()
