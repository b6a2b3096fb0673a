import itertools
import json
import math
import select
import signal
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from edge.core.events import EventPicture, Occupancy
from edge.core.picture import Picture
from edge.outputs import network
from edge.outputs.mqtt import connection, publisher
from tests.helpers import need_program, until
from tests.outputs.rigs import CAMERAS, DispatcherRig, tracks

FRONT = "edge/gate/cameras/front"
CAR = Occupancy({"car": 1, "cat": 2}, {"drive": {"car": 1}})
NOBODY = Occupancy({}, {"drive": {}})


def show(unit, occupancy):
    unit.occupancy = {"front": occupancy}
    unit.note_watched(["front"], [])


def noise_picture(side=64):
    return EventPicture(
        Picture(np.random.RandomState(0).randint(0, 255, (side, side, 3), np.uint8)), (1, 2, 30, 40), 0.9
    )


def entities(listener):
    return {
        topic: json.loads(payload)
        for topic, payload in dict(listener.latest).items()
        if topic.endswith("/config") and payload
    }


def test_state_follows_the_scene_and_a_dead_camera_is_never_clear(tmp_path, broker):
    listener = broker.start().listen()
    with DispatcherRig(tmp_path, mqtt={"url": broker.url}) as unit:
        listener.until("edge/gate/availability", b"online")
        assert listener.latest[f"{FRONT}/availability"] == b"offline" and f"{FRONT}/zones/drive" not in listener.latest
        show(unit, CAR)
        unit.cross([1, 2]).cross([3], direction="out")
        listener.until(f"{FRONT}/lines/door", b'{"in":2,"out":1}')
        listener.until(f"{FRONT}/availability", b"online")
        until(lambda: {f"{FRONT}/zones/drive", f"{FRONT}/objects"} <= set(listener.latest))  # they follow the above
        assert listener.json(f"{FRONT}/zones/drive") == {"count": 1, "labels": {"car": 1}}
        assert listener.json(f"{FRONT}/objects") == {"count": 3, "labels": {"car": 1, "cat": 2}}
        until(lambda: len(listener.events) == 3)
        unit.note_watched([], [])
        unit.occupancy = {"front": NOBODY}
        listener.until(f"{FRONT}/availability", b"offline")
    listener.until("edge/gate/availability", b"offline")
    assert (
        listener.json(f"{FRONT}/zones/drive")["count"] == 1
        and tracks(listener.events) == [1, 2, 3]
        and not entities(listener)
    )


def test_events_from_an_outage_arrive_in_order_and_switch_nothing_on(tmp_path, broker):
    with DispatcherRig(tmp_path, mqtt={"url": broker.url}) as unit:
        show(unit, CAR)
        unit.cross(range(300)).until("mqtt", waiting=300, problem="cannot reach 127.0.0.1: Connection refused")
        show(unit, NOBODY)
        unit.edit()
        listener = broker.start().listen()
        unit.edit(mqtt={"url": broker.url})
        until(lambda: tracks(listener.events) == list(range(300)))
    assert {json.loads(payload)["count"] for topic, payload in listener.messages if "zones" in topic} == {0}


def test_entities_keep_their_ids_and_go_with_their_zone(tmp_path, broker):
    listener = broker.start().listen()
    outputs = {"mqtt": {"url": broker.url, "home_assistant": True}}
    with DispatcherRig(tmp_path, **outputs, snapshots={"max_size": "1MB"}) as unit:
        show(unit, CAR)
        unit.cross([1], picture=noise_picture())
        assert until(lambda: listener.latest.get(f"{FRONT}/snapshot")).startswith(b"\xff\xd8")
        ids = {
            "sensor": "Temperature Fps front_Count front_Zone_drive_Count front_Line_door_In front_Line_door_Out",
            "binary_sensor": "Problem front_Occupancy front_Zone_drive_Occupancy",
            "image": "front_Snapshot",
        }
        assert {topic: entity["unique_id"] for topic, entity in entities(listener).items()} == {
            f"homeassistant/{component}/edge_gate/{id}/config": f"edge.gate.{id}"
            for component in ids
            for id in ids[component].split()
        }
        zone = entities(listener)["homeassistant/binary_sensor/edge_gate/front_Zone_drive_Occupancy/config"]
        assert zone["availability"] == [{"topic": "edge/gate/availability"}, {"topic": f"{FRONT}/availability"}]
        assert (zone["availability_mode"], zone["state_topic"]) == ("all", f"{FRONT}/zones/drive")
        unit.edit({"front": {**CAMERAS["front"], "zones": None}}, **outputs)
        until(lambda: len(entities(listener)) == 7)
        listener.until(f"{FRONT}/zones/drive", b"")
        listener.until(f"{FRONT}/snapshot", b"")
        assert ("edge/gate/availability", b"offline") not in listener.messages  # it needed no new connection
        unit.edit()
        listener.until("edge/gate/availability", b"offline")
        unit.edit({"back": {"source": "csi://0"}}, **outputs)
        until(lambda: not any(payload for topic, payload in dict(listener.latest).items() if "front" in topic))
        assert len(entities(listener)) == 5


def test_a_picture_over_the_brokers_limit_blocks_no_event(tmp_path, broker):
    listener = broker.start("max_packet_size 5000").listen()
    with DispatcherRig(tmp_path, mqtt={"url": broker.url}, snapshots={"max_size": "1MB"}) as unit:
        unit.cross([0], picture=noise_picture(300)).until("mqtt", last_error="was lost", problem=None)
        unit.cross([1])
        until(lambda: tracks(listener.events) == [0, 1])
    assert (tmp_path / "broker.log").read_text().count("oversize") == 1


def test_a_picture_that_the_broker_refuses_is_named_until_it_takes_one(tmp_path, broker, monkeypatch):
    monkeypatch.setattr(publisher, "RETRY_REFUSED_AFTER", 0.1)
    listener = broker.start("message_size_limit 5000", "max_queued_messages 1000").listen()
    with DispatcherRig(tmp_path, mqtt={"url": broker.url}, snapshots={"max_size": "1MB"}) as unit:
        unit.cross([0], picture=noise_picture(300)).until("mqtt", waiting=0, problem=f"{FRONT}/snapshot as too large")
        unit.cross([1], picture=noise_picture(32)).until("mqtt", waiting=0, problem=None)
        until(lambda: tracks(listener.events) == [0, 1] and listener.latest.get(f"{FRONT}/snapshot"))


def test_a_corrected_password_keeps_the_backlog(tmp_path, broker, caplog):
    login = ("me", "p@ss /\u00e9#")
    command = [need_program("mosquitto_passwd"), "-c", "-b", str(tmp_path / "users")]
    subprocess.check_call([*command, *(part.encode() for part in login)])
    listener = broker.start(f"password_file {tmp_path / 'users'}").listen(login=login)
    with DispatcherRig(tmp_path, mqtt={"url": broker.url.replace("//", "//me:hunter2@")}) as unit:
        unit.cross(range(3)).until("mqtt", waiting=3, problem="refused the connection", remedy="password")
        assert "hunter2" not in json.dumps(unit.status()) + caplog.text
        unit.edit(mqtt={"url": broker.url, "username": "me", "password": login[1], "topic": "site/t\u00fcr 1/"})
        until(lambda: tracks(listener.events) == [0, 1, 2])
        assert "site/t\u00fcr 1/gate/events" in listener.latest


def test_availability_goes_before_state_and_an_old_state_never_shows(tmp_path, broker):
    listener = broker.start().listen()
    zone = f"{FRONT}/zones/drive"
    with DispatcherRig(tmp_path) as unit:
        show(unit, CAR)
        unit.edit(mqtt={"url": broker.url})
        until(lambda: zone in listener.latest)
        assert listener.messages[:2] == [("edge/gate/availability", b"online"), (f"{FRONT}/availability", b"online")]
        unit.edit()
        listener.until("edge/gate/availability", b"offline")
        listener.messages.clear()
        show(unit, NOBODY)
        unit.edit(mqtt={"url": broker.url})
        nobody = b'{"count":0,"labels":{}}'
        until(lambda: listener.messages.count((zone, nobody)) == 2)
        assert [message for message in listener.messages if message[0].endswith(("availability", "drive"))] == [
            (f"{FRONT}/availability", b"offline"),
            ("edge/gate/availability", b"online"),
            (zone, nobody),
            (f"{FRONT}/availability", b"online"),
            (zone, nobody),
        ]


def test_every_state_follows_a_camera_that_goes_online(tmp_path, broker):
    listener = broker.start().listen()
    with DispatcherRig(tmp_path, mqtt={"url": broker.url}) as unit:
        until(lambda: f"{FRONT}/lines/door" in listener.latest)
        for _ in range(2):  # at the start, and after a gap in which nothing has changed
            listener.until(f"{FRONT}/availability", b"offline")
            listener.messages.clear()
            show(unit, CAR)
            listener.until(f"{FRONT}/availability", b"online")
            unit.note_watched([], [])
            listener.until(f"{FRONT}/availability", b"offline")
            topics = [topic[len(FRONT) + 1 :] for topic, _ in listener.messages]
            assert topics == ["availability", "objects", "zones/drive", "lines/door", "availability"]


# Without a limit on its queues, mosquitto 2.0.11 also hangs up after each refusal.
@pytest.fixture(params=["max_queued_messages 1000", "max_queued_messages 0"], ids=["stays", "hangs up"])
def grant(tmp_path, broker, monkeypatch, request):
    """Starts the broker with an ACL for anonymous clients, or has it read a new one. The user `all` may read all."""
    monkeypatch.setattr(publisher, "RETRY_REFUSED_AFTER", 0.1)

    def grant(rule):
        (tmp_path / "acl").write_text(f"topic {rule}\nuser all\ntopic read #\n")
        if broker.process:
            broker.process.send_signal(signal.SIGHUP)
        else:
            broker.start(f"acl_file {tmp_path / 'acl'}", request.param)

    return grant


def test_events_that_the_broker_denies_wait_for_the_permission(tmp_path, broker, grant):
    grant("readwrite other/#")
    listener = broker.listen(login=("all",))
    with DispatcherRig(tmp_path, mqtt={"url": broker.url}) as unit:
        unit.until("mqtt", problem="permission to publish to edge/gate/", remedy="write access to edge/gate/#")
        unit.cross(range(50)).until("mqtt", waiting=50, problem="edge/gate/events")
        grant("write edge/#")  # it may only publish
        unit.until("mqtt", waiting=0, lost=0, problem=None)
        listener.until("edge/gate/availability", b"online")
        until(lambda: [event["track"] for event in listener.events] == list(range(50)))


def test_a_denied_state_topic_is_named_and_blocks_no_event(tmp_path, broker, grant):
    grant("readwrite edge/#")
    listener = broker.listen(login=("all",))
    with DispatcherRig(tmp_path, mqtt={"url": broker.url, "home_assistant": True}) as unit:
        unit.cross([1]).until("mqtt", waiting=0, problem="homeassistant/sensor/edge_gate/")
        until(lambda: tracks(listener.events) == [1])


def test_an_event_over_the_brokers_limit_is_counted_and_blocks_no_other(tmp_path, broker, monkeypatch):
    monkeypatch.setattr(publisher, "RETRY_REFUSED_AFTER", 0.1)
    listener = broker.start("message_size_limit 1000", "max_queued_messages 1000").listen()
    with DispatcherRig(tmp_path, mqtt={"url": broker.url}) as unit:
        unit.cross([0], label="x" * 1000).until("mqtt", waiting=1, lost=0, problem="too large")
        unit.cross([1]).until("mqtt", waiting=0, lost=1, problem=f"event {unit.run}-1 as too large")
        until(lambda: tracks(listener.events) == [1])


@contextmanager
def without_version_5(broker, answer, logins=math.inf):
    """A port that leads to the broker, but answers the first logins of MQTT 5 itself. None leaves them unanswered."""
    attempts = itertools.count()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            login = self.request.recv(4096)
            if b"MQTT\x05" in login and next(attempts) < logins:
                if answer is None:
                    self.request.recv(1)  # until the client gives up
                else:
                    self.request.sendall(answer)
                return
            with suppress(OSError), socket.create_connection(("127.0.0.1", broker.port)) as upstream:
                other = {self.request: upstream, upstream: self.request}
                source, data = self.request, login
                while data:
                    other[source].sendall(data)
                    source = select.select(list(other), [], [])[0][0]
                    data = source.recv(4096)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"mqtt://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@pytest.mark.parametrize(
    "answer", [b"\x20\x02\x00\x01", b"", b"\x20\x02\x00\x02"], ids=["says so", "hangs up", "misreads"]
)
def test_a_broker_without_version_5_works(tmp_path, broker, answer):
    listener = broker.start().listen()
    with without_version_5(broker, answer) as url, DispatcherRig(tmp_path, mqtt={"url": url}) as unit:
        unit.cross(range(30)).until("mqtt", waiting=0, last_error=None)
        until(lambda: tracks(listener.events) == list(range(30)))


def test_a_broker_that_ignores_version_5_is_not_given_the_whole_timeout(tmp_path, broker, monkeypatch):
    monkeypatch.setattr(network, "TIMEOUT", 600)
    monkeypatch.setattr(connection, "QUICK_LOGIN_TIMEOUT", 0.2)
    broker.start()
    with without_version_5(broker, None) as url, DispatcherRig(tmp_path, mqtt={"url": url}) as unit:
        unit.cross([1]).until("mqtt", waiting=0, last_error=None)


def test_a_login_that_fails_by_chance_does_not_hide_refusals(tmp_path, broker):
    (tmp_path / "acl").write_text("topic readwrite other/#\n")
    broker.start(f"acl_file {tmp_path / 'acl'}", "max_queued_messages 1000")
    with without_version_5(broker, b"", logins=1) as url, DispatcherRig(tmp_path, mqtt={"url": url}) as unit:
        unit.cross([1])
        until(lambda: unit.status()["mqtt"]["problem"] or not unit.status()["mqtt"]["waiting"])
        assert "not authorized" in (unit.status()["mqtt"]["problem"] or "")
        assert unit.status()["mqtt"]["waiting"] == 1


def test_a_broker_that_takes_few_messages_at_once_gets_them_all(tmp_path, broker):
    listener = broker.start("max_inflight_messages 2").listen()
    with DispatcherRig(tmp_path, mqtt={"url": broker.url}) as unit:
        unit.cross(range(30)).until("mqtt", waiting=0, last_error=None)
        until(lambda: tracks(listener.events) == list(range(30)))


def test_tls(tmp_path, broker, certificate):
    broker.start(f"certfile {certificate[0]}", f"keyfile {certificate[1]}")
    url = f"mqtts://localhost:{broker.port}"
    with DispatcherRig(tmp_path, mqtt={"url": broker.url}) as unit:
        unit.cross([0]).until("mqtt", remedy="mqtts://")
        unit.edit(mqtt={"url": url})
        unit.until("mqtt", waiting=1, problem="certificate of localhost")
        unit.edit(mqtt={"url": url.replace("localhost", "127.0.0.1"), "ca_file": certificate[0]})
        unit.until("mqtt", waiting=1, problem="certificate of 127.0.0.1")
        unit.edit(mqtt={"url": url, "ca_file": certificate[0]})
        unit.until("mqtt", waiting=0, problem=None)
