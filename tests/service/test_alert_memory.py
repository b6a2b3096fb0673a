"""The file that carries the alerts' memory from one run to the next."""

import json
import threading
import time

import pytest

from edge.scene.alerts.memory import AlertMemory, CameraMemory, Cooldown, Moment, RememberedObject, RememberedStay
from edge.service import alert_memory
from edge.service.alert_memory import FILE_NAME, AlertMemoryFile
from tests.helpers import until


def memory_with(label="car", alerted=("parked",), cooldown=True, alerts=1):
    stay = RememberedStay("drive", 700.0, alerted, ())
    camera = CameraMemory(Moment(0.5), (), (RememberedObject(label, (0.1, 0.2, 0.3, 0.4), 690.0, (stay,)),))
    return AlertMemory({("a", "parked"): Cooldown(Moment(0.25), 60.0)} if cooldown else {}, {"a": camera}, alerts)


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.setattr(alert_memory, "_SHORTEST_INTERVAL", 0.0)
    files = []

    def open_file(events_are_stored=lambda: True):
        files.append(AlertMemoryFile(tmp_path / "state", events_are_stored))
        return files[-1]

    yield open_file
    for file in files:
        assert file.close(file.found, timeout=30)


def offer(file, memory):
    """Offers a memory, and waits for any write."""
    file.save_if_due(memory)
    until(lambda: file.status()["waiting"] == 0)


def test_the_next_run_finds_what_was_offer(opened):
    offer(opened(), memory_with())
    assert opened().found == memory_with(alerts=0)


def test_without_alerts_there_is_no_thread_and_no_file(opened, tmp_path):
    assert opened().close(AlertMemory(), timeout=0)
    assert "alert_memory" not in [thread.name for thread in threading.enumerate()]
    assert not (tmp_path / "state").exists()


def test_it_does_not_tell_of_an_alert_before_the_store_has_that(opened):
    stored = []
    file = opened(lambda: bool(stored))
    offer(file, memory_with())
    assert file.close(memory_with(), timeout=30) and opened().found == AlertMemory()
    stored.append(True)
    offer(opened(lambda: bool(stored)), memory_with())
    assert opened().found.cooldowns


@pytest.mark.parametrize(
    "first, second, seconds, is_written",
    [
        ({}, {}, 10, False),
        ({}, {"alerts": 2}, 10, True),
        ({}, {"alerted": ()}, 10, True),  # the stay has ended, so the next one there must alert
        ({}, {}, 400, True),
        ({"cooldown": False}, {"cooldown": False}, 400, False),
        ({"cooldown": False, "label": "person"}, {"cooldown": False, "label": "person"}, 400, True),
    ],
)
def test_it_is_written_only_for_a_reason(opened, monkeypatch, tmp_path, first, second, seconds, is_written):
    file = opened()
    offer(file, memory_with(**first))
    (tmp_path / "state" / FILE_NAME).unlink()
    later = time.monotonic() + seconds
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: later)
        file.save_if_due(memory_with(**second))
    until(lambda: file.status()["waiting"] == 0)
    assert (tmp_path / "state" / FILE_NAME).exists() == is_written


def damaged_versions(content):
    """Yields the file cut short, and with each of its values in turn replaced by one that does not fit."""
    yield from (b"", b"\0" * 100, b"\xff", b"[]", b"[" * 100_000, content[:-20])
    document = json.loads(content.decode())
    containers = [document]
    for container in containers:
        for key, value in list(container.items() if isinstance(container, dict) else enumerate(container)):
            if isinstance(value, (dict, list)):
                containers.append(value)
            if key != "boot_id":
                container[key] = float("nan")
                yield json.dumps(document).encode()
                container[key] = value


def test_a_damaged_file_is_reported_and_replaced(opened, tmp_path):
    path = tmp_path / "state" / FILE_NAME
    offer(opened(), memory_with())
    versions = list(damaged_versions(path.read_bytes()))
    assert len(versions) > 30
    for content in versions:
        path.write_bytes(content)
        assert opened().found == AlertMemory(), content
    file = opened()
    offer(file, file.found)
    assert "it is damaged" in file.status()["problem"]
    file = opened()
    offer(file, file.found)
    assert file.status()["problem"] is None


def test_a_file_that_cannot_be_written_is_reported_and_soon_tried_again(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(AlertMemoryFile, "FIRST_PAUSE", 1000)  # as after many failures, which lengthen the pause
    (tmp_path / "state").write_text("in the way")
    file = opened()
    file.save_if_due(memory_with())
    assert "cannot write" in until(lambda: file.status()["problem"])
    (tmp_path / "state").unlink()
    until(lambda: file.status()["problem"] is None, 25)
    assert opened().found == memory_with(alerts=0)
