"""The pictures that messages carry."""

import threading

import pytest

from edge.outputs import capped_folder, message_pictures, picture_saver
from edge.outputs.message_pictures import FOLDER, find_message_picture
from tests.helpers import until
from tests.outputs.notify_rigs import Phone, alert, picture
from tests.outputs.rigs import DispatcherRig, query


@pytest.fixture
def phone():
    receiver = Phone()
    yield receiver
    receiver.stop()


@pytest.fixture
def disk_answers():
    answers = threading.Event()
    yield answers
    answers.set()


def test_only_the_events_of_messages_are_kept_and_no_record_names_the_file(tmp_path, phone):
    with DispatcherRig(tmp_path, notify={"url": phone.start().url}) as unit:
        assert unit.pictured_types == {"alert"}
        unit.cross([1], picture=picture()).publish([alert(shown=picture())])
        (message,) = phone.until(1)
    assert find_message_picture(unit._config, f"{unit.run}-2").read_bytes() == message.jpeg
    for other in (f"{unit.run}-1", "2", "*", "../events.db", "", "\0"):
        assert find_message_picture(unit._config, other) is None
    assert not any("jpg" in record for (record,) in query(unit.store, "SELECT record FROM events"))


def test_it_runs_only_while_something_sends_pictures(tmp_path, broker, phone):
    alerts = {"alerts": {"visitor": {"camera": "front"}}}
    mqtt = {"url": broker.url, "home_assistant": True}
    with DispatcherRig(tmp_path, mqtt=mqtt, notify={"url": phone.url, "events": "health_changed"}) as unit:
        assert "pictures" not in unit.status()
        unit.edit(sections=alerts, mqtt={"url": broker.url})
        assert "pictures" not in unit.status() and not (tmp_path / FOLDER).exists()
        unit.edit(sections=alerts, mqtt=mqtt)
        assert "pictures" in unit.status() and unit.pictured_types == {"alert"}


@pytest.mark.parametrize("room_for_jpegs", [3_000_000, 0])
def test_a_snapshot_and_two_messages_share_one_encoding(tmp_path, phone, monkeypatch, room_for_jpegs):
    encoded = []
    encode = picture_saver._encode
    monkeypatch.setattr(picture_saver, "_encode", lambda *arguments: encoded.append(1) or encode(*arguments))
    monkeypatch.setattr(picture_saver, "_MOST_KEPT_BYTES", room_for_jpegs)
    addresses = [phone.start().url, phone.url + "2"]
    with DispatcherRig(tmp_path, notify={"url": addresses}, snapshots={"max_size": "1MB"}) as unit:
        unit.publish([alert(shown=picture())])
        messages = phone.until(2)
    (snapshot,) = tmp_path.glob("snapshots/*.jpg")
    assert [message.jpeg for message in messages] == [snapshot.read_bytes()] * 2 and len(encoded) == 1


def test_the_folder_and_the_memory_are_capped(tmp_path, phone, monkeypatch):
    monkeypatch.setattr(message_pictures, "_MOST_BYTES_ON_DISK", 5 * 4096)
    monkeypatch.setattr(message_pictures, "_MOST_BYTES_IN_MEMORY", 1)
    with DispatcherRig(tmp_path, notify={"url": phone.url}) as unit:
        unit.publish([alert(shown=picture()) for _ in range(8)])
        unit.until("pictures", waiting=0, lost=0)
        assert [number for number in range(1, 9) if unit._picture_of(f"{unit.run}-{number}")] == [4, 5, 6, 7, 8]


def test_with_a_full_disk_the_picture_comes_from_memory(tmp_path, phone, monkeypatch):
    monkeypatch.setattr(capped_folder, "_LEAVE_FREE_BYTES", 1e18)
    with DispatcherRig(tmp_path, notify={"url": phone.url}) as unit:
        unit.publish([alert(shown=picture())])
        unit.until("pictures", waiting=0, lost=1, problem="nearly full")
        assert phone.start().until(1)[0].jpeg and not list(tmp_path.glob(f"{FOLDER}/*"))


def test_with_a_hung_disk_each_message_goes_with_its_picture(tmp_path, phone, monkeypatch, disk_answers):
    monkeypatch.setattr(capped_folder.CappedFolder, "_write", lambda *_: disk_answers.wait(90))
    with DispatcherRig(tmp_path, notify={"url": phone.start().url}) as unit:
        unit.publish([alert(shown=picture(50)), alert(shown=picture(200))])
        first, second = phone.until(2)
        unit.until("pictures", waiting=2)
        disk_answers.set()
    assert first.jpeg and second.jpeg and first.jpeg != second.jpeg


def test_a_picture_that_cannot_be_read_in_time_does_not_hold_up_its_message(tmp_path, phone, monkeypatch, disk_answers):
    with DispatcherRig(tmp_path, notify={"url": phone.url}) as unit:
        unit.publish([alert(shown=picture()), alert(shown=picture())])
        unit.until("pictures", waiting=0)
    reads = []
    monkeypatch.setattr(message_pictures, "_READ_PATIENCE", 0.05)
    monkeypatch.setattr(message_pictures, "_find", lambda *_: reads.append(1) or (disk_answers.wait(90) and None))
    with DispatcherRig(tmp_path, notify={"url": phone.start().url}):
        assert [message.jpeg for message in phone.until(2)] == [None, None]
        assert until(lambda: reads) == [1]
