import json
import os
import threading

import cv2
import numpy as np
import pytest

from edge.core.events import ALERT, Event, EventPicture
from edge.core.picture import NV12, Picture
from edge.outputs import capped_folder, jpeg, picture_saver
from edge.outputs.snapshots import SnapshotOutput
from edge.util.worker import Losses
from tests.helpers import until
from tests.outputs.rigs import DispatcherRig, file_size_limit, query, tracks

GREY = Picture(np.full((96, 128), 128, np.uint8), NV12)


def boxed(picture=GREY):
    return EventPicture(picture, (20.5, 10, 60, 50), 0.9)


def test_an_event_names_its_picture_which_is_there_when_it_arrives(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(SnapshotOutput, "PATIENCE", 30)
    seen = []

    def answer(record):
        seen.append(cv2.imread(str(tmp_path / "snapshots" / record["snapshot"])))
        return 200, {}

    receiver.start().answer = answer
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}, snapshots={"max_size": "1MB"}) as unit:
        assert unit.cross([1], picture=boxed()).pictured_types
        (picture,) = until(lambda: seen)
    assert picture.shape == (64, 128, 3) and picture[10, 40, 1] > 200 and abs(int(picture[30, 40, 1]) - 130) < 8
    assert (GREY.pixels == 128).all()


@pytest.mark.parametrize("room_for_jpegs, encodings", [(3_000_000, 2), (0, 3)])
def test_a_jpeg_replaces_the_pixels_and_serves_later_events(tmp_path, monkeypatch, room_for_jpegs, encodings):
    encoded = []
    encode = picture_saver._encode
    monkeypatch.setattr(picture_saver, "_encode", lambda picture, box: encoded.append(picture) or encode(picture, box))
    monkeypatch.setattr(picture_saver, "_MOST_KEPT_BYTES", room_for_jpegs)
    best = boxed()
    black = boxed(Picture(np.zeros((64, 128, 3), np.uint8)))
    with DispatcherRig(tmp_path, snapshots={"max_size": "1MB"}) as unit:
        unit.cross([1], picture=best).cross([2], picture=black).cross([1], picture=best)
        until(lambda: len(list(tmp_path.glob("snapshots/*.jpg"))) == 3)
    first, second, third = (path.read_bytes() for path in sorted(tmp_path.glob("snapshots/*.jpg")))
    assert len(encoded) == encodings and first == third != second
    assert (best.picture is None) == (room_for_jpegs > 0)


def test_a_jpeg_has_the_quality_and_size_of_opencvs():
    pixels = cv2.GaussianBlur(np.random.RandomState(1).randint(0, 256, (97, 131, 3), np.uint8), (5, 5), 0)
    fast = jpeg.encode_jpeg(pixels, 85)
    usual = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
    errors = [cv2.norm(cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR), pixels) for file in (fast, usual)]
    assert errors[0] == pytest.approx(errors[1], rel=0.02) and len(fast) == pytest.approx(len(usual), rel=0.02)


def test_no_picture_is_stored_unless_asked_for(tmp_path):
    with DispatcherRig(tmp_path, jsonl={"path": "out"}) as unit:
        assert not unit.cross([1], picture=boxed()).pictured_types
    assert "snapshot" not in json.loads((tmp_path / "out").read_text()) and not list(tmp_path.glob("**/*.jpg"))


@pytest.mark.parametrize("count, cap", [(400, 200_000), pytest.param(10_000, 5_000_000, marks=pytest.mark.long)])
def test_the_cap_holds_across_restarts_whatever_the_dates_and_spares_other_files(tmp_path, count, cap):
    folder = tmp_path / "snapshots"
    folder.mkdir()
    (folder / "0000000001-mine.jpg").touch()
    for _ in range(2):
        with DispatcherRig(tmp_path, snapshots={"max_size": cap}) as unit:
            for _ in range(count // 100):
                unit.cross(range(50), picture=boxed()).until("snapshots", waiting=0, lost=0)
                assert sum(path.stat().st_blocks * 512 for path in folder.iterdir()) <= cap
        for path in folder.iterdir():
            os.utime(str(path), (4e9 - int(path.name[:10]),) * 2)
    kept = sorted(int(path.name[:10]) for path in folder.iterdir())
    assert kept == [1, *range(count - cap // 4096 + 1, count + 1)]


def test_a_flood_spares_the_pictures_of_alerts_up_to_half_of_the_cap_also_after_a_restart(tmp_path):
    def kept(folder="snapshots"):
        return sorted(int(path.name[:10]) for path in tmp_path.glob(f"{folder}/*.jpg"))

    def save(alerts, others):
        with DispatcherRig(tmp_path, snapshots={"max_size": 50 * 4096}) as unit:  # room for 50
            unit.publish([Event(ALERT, 0, {"camera": "front"}, boxed()) for _ in range(alerts)])
            unit.until("snapshots", waiting=0, lost=0)
            unit.cross(range(others), picture=boxed()).until("snapshots", waiting=0, lost=0)

    save(alerts=2, others=60)
    assert kept() == [1, 2, *range(15, 63)]
    save(alerts=0, others=60)
    assert kept() == [1, 2, *range(75, 123)]
    save(alerts=60, others=60)
    assert kept() == [*range(158, 183), *range(218, 243)]
    assert kept("snapshots/.favoured") == list(range(158, 183))


def test_a_full_disk_costs_pictures_but_no_event(tmp_path, monkeypatch):
    with DispatcherRig(tmp_path, snapshots={"max_size": "1MB"}, jsonl={"path": "out"}) as unit:
        with file_size_limit(100):
            unit.cross([1], picture=boxed()).until("snapshots", lost=1, problem="cannot write")
        with monkeypatch.context() as patch:
            patch.setattr(capped_folder, "_LEAVE_FREE_BYTES", 1e18)
            unit.cross([2], picture=boxed()).until("snapshots", lost=2, problem="nearly full")
        unit.cross([3], picture=boxed()).until("snapshots", waiting=0, lost=2, problem="a picture was lost: ")
        monkeypatch.setattr(Losses, "REPORT_FOR", 0)  # as if an hour had passed
        unit.until("snapshots", lost=2, problem=None)
        until(lambda: (tmp_path / "out").read_text().count("\n") == 3)
    assert os.listdir(tmp_path / "snapshots") == [f"0000000001-{unit.run}-3.jpg"]


@pytest.fixture
def disk_answers(monkeypatch):
    """Makes each write of a snapshot hang until this is set."""
    answers = threading.Event()
    write = capped_folder.CappedFolder._write

    def hanging_write(*arguments):
        answers.wait(90)
        write(*arguments)

    monkeypatch.setattr(capped_folder.CappedFolder, "_write", hanging_write)
    yield answers
    answers.set()


def stored_records(unit):
    return [json.loads(record) for (record,) in query(unit.store, "SELECT record FROM events ORDER BY number")]


def test_the_store_goes_on_while_a_snapshot_hangs(tmp_path, receiver, clock, disk_answers, monkeypatch):
    monkeypatch.setattr(SnapshotOutput, "PATIENCE", 600)
    with DispatcherRig(tmp_path, webhook={"url": receiver.start().url}, snapshots={"max_size": "1MB"}) as unit:
        unit.cross([0]).cross([1], picture=boxed()).cross([2])
        until(lambda: tracks(receiver.accepted) == [0])
        clock.run(unit, 5)
        until(lambda: query(unit.store, "SELECT * FROM coverage") and not query(unit.store, "SELECT * FROM outbox"))
        unit.until("store", waiting=2, busy_seconds=0, problem=None)
        assert tracks(stored_records(unit)) == [0]
        disk_answers.set()
        until(lambda: tracks(receiver.accepted) == [0, 1, 2])
    assert receiver.accepted == stored_records(unit)
    assert [receiver.accepted[1]["snapshot"]] == os.listdir(tmp_path / "snapshots")


def test_an_event_goes_on_without_a_snapshot_that_is_late(tmp_path, receiver, disk_answers, monkeypatch):
    monkeypatch.setattr(SnapshotOutput, "PATIENCE", 0.1)
    with DispatcherRig(tmp_path, webhook={"url": receiver.start().url}, snapshots={"max_size": "1MB"}) as unit:
        unit.cross([0, 1], picture=boxed()).cross([2])
        until(lambda: tracks(receiver.accepted) == [0, 1, 2])
        disk_answers.set()
    assert receiver.accepted == stored_records(unit)
    assert not any("snapshot" in record for record in receiver.accepted)


def test_a_stop_during_a_hanging_snapshot_loses_no_event(tmp_path, receiver, disk_answers, monkeypatch):
    monkeypatch.setattr(SnapshotOutput, "PATIENCE", 600)
    webhook = {"url": receiver.start().url}
    with DispatcherRig(tmp_path, webhook=webhook, snapshots={"max_size": "1MB"}) as unit:
        until(lambda: unit.line_totals() is not None)
        unit.cross([0], picture=boxed()).cross([1])
        assert not unit.close(within=0.4)
    with DispatcherRig(tmp_path, webhook=webhook) as unit:
        until(lambda: tracks(receiver.accepted) == [0, 1])
        unit.until("store", lost=0, problem=None)
    assert "snapshot" not in receiver.accepted[0]


def test_an_event_is_held_back_for_its_snapshot_while_the_store_fails(tmp_path, receiver, disk_answers, monkeypatch):
    monkeypatch.setattr(SnapshotOutput, "PATIENCE", 600)
    with DispatcherRig(tmp_path) as holder_of_the_lock:
        until(lambda: holder_of_the_lock.line_totals() is not None)
        with DispatcherRig(tmp_path, webhook={"url": receiver.start().url}, snapshots={"max_size": "1MB"}) as unit:
            unit.cross([0]).cross([1], picture=boxed()).cross([2])
            until(lambda: tracks(receiver.accepted) == [0])
            disk_answers.set()
            until(lambda: tracks(receiver.accepted) == [0, 1, 2])
    assert [receiver.accepted[1]["snapshot"]] == os.listdir(tmp_path / "snapshots")


def test_an_edit_in_the_middle_of_an_event_leaves_it_its_picture(tmp_path, monkeypatch):
    attach = SnapshotOutput.attach

    def attach_as_an_edit_comes(old_output, *arguments):
        edit.start()
        old_output.join(0.5)  # it would end now, if the edit did not wait
        return attach(old_output, *arguments)

    with DispatcherRig(tmp_path, snapshots={"max_size": "1MB"}) as unit:
        edit = threading.Thread(target=lambda: unit.edit(snapshots={"max_size": "2MB"}))
        monkeypatch.setattr(SnapshotOutput, "attach", attach_as_an_edit_comes)
        unit.cross([1], picture=boxed())
        edit.join()
        until(lambda: list(tmp_path.glob("snapshots/*.jpg")))


def test_an_event_in_the_middle_of_an_edit_gets_its_picture(tmp_path, monkeypatch):
    make_output = SnapshotOutput.__init__

    def make_output_as_an_event_comes(*arguments):
        assert not old_output.join(0.2)
        unit.cross([1], picture=boxed())
        make_output(*arguments)

    with DispatcherRig(tmp_path, snapshots={"max_size": "1MB"}) as unit:
        old_output = unit._outputs.active.by_name["snapshots"]
        monkeypatch.setattr(SnapshotOutput, "__init__", make_output_as_an_event_comes)
        unit.edit(snapshots={"max_size": "2MB"})
        until(lambda: list(tmp_path.glob("snapshots/*.jpg")))
