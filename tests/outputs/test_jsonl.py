import json
import os
import subprocess
import threading
from contextlib import closing

import numpy as np
import pytest

from edge.config.load import load, override
from edge.core.detections import Detections
from edge.core.errors import UserError
from edge.core.frame import Frame, FrameResult
from edge.core.picture import Picture
from edge.health.status_file import StatusWriter
from edge.models.layout import ColumnRole, Extra
from edge.outputs import frame_queue, jsonl
from edge.outputs.base import TrialAlert
from edge.outputs.line_writers import RotatingFileWriter
from edge.outputs.records import FrameRecordEncoder
from edge.util.worker import WorkerError
from tests.helpers import in_background, need_program, until
from tests.outputs.rigs import DispatcherRig, file_size_limit, tracks

LINES = [b"%099d\n" % number for number in range(100)]
FRAME = Frame("front", 41, Picture(np.zeros((720, 1280, 3), np.uint8)), 1772357400.1209, 0.0, 0.0)


def test_a_record_has_its_fields_and_text_stays_text():
    label = 'a"b\\\n%s \u732b'
    table = np.array([[10, 20.5, 80, 200, 0.91, 1, 3.25, np.nan]], np.float32)
    found = Detections(table, [Extra("nose", (ColumnRole.X, ColumnRole.Y))], truncated=5, invalid=2)
    encoder = FrameRecordEncoder("abc")
    line = encoder.encode(FrameResult(FRAME, found, ["other", label]), label)
    assert line.count(b"\n") == 1
    assert json.loads(line) == {
        "type": "frame",
        "run": encoder.run,
        "camera": "front",
        "frame": 41,
        "time": "2026-03-01T09:30:00.120Z",
        "width": 1280,
        "height": 720,
        "detections": [
            {"label": label, "class_id": 1, "score": 0.91, "box": [10, 20.5, 80, 200], "extra": {"nose": [3.25, None]}}
        ],
        "truncated": 5,
        "invalid": 2,
        "file": label,
    }


def test_rotation_keeps_the_newest_lines_under_the_cap_across_restarts(tmp_path):
    for part in (LINES[:55], LINES[55:]):
        output = RotatingFileWriter(tmp_path / "new/out", 1000, keep=2)
        for line in part:
            output.write([line])
        output.close()
    files = sorted((tmp_path / "new").iterdir(), reverse=True)
    assert [file.read_bytes() for file in files] == [b"".join(LINES[start : start + 10]) for start in (70, 80, 90)]


def test_lines_that_are_written_together_are_split_at_the_cap(tmp_path):
    output = RotatingFileWriter(tmp_path / "out", 1050, keep=2)
    assert [output.write(LINES[start:25]) for start in (0, 10, 20)] == [10, 10, 5]
    output.close()
    files = [(tmp_path / name).read_bytes() for name in ("out.2", "out.1", "out")]
    assert files == [b"".join(LINES[:10]), b"".join(LINES[10:20]), b"".join(LINES[20:25])]


def test_frame_records_gather_for_a_file_until_an_event_or_a_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonl, "_GATHER_FOR_DISK", 600)
    with DispatcherRig(tmp_path, jsonl={"path": "out", "frames": True}) as unit:

        def written():
            return (tmp_path / "out").read_bytes().splitlines(keepends=True)

        unit.offer_frame_record(LINES[0])
        until(lambda: written() == LINES[:1])
        unit.offer_frame_record(LINES[1])
        unit.cross([1])
        until(lambda: len(written()) == 3)
        assert written()[:2] == LINES[:2]
        unit.offer_frame_record(LINES[2])
        unit.edit()
        until(lambda: LINES[2] in written())


def test_frame_records_do_not_gather_for_the_reader_of_standard_output(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonl, "_GATHER_FOR_DISK", 600)
    reader, writer = os.pipe()
    to_pipe = {"path": "-", "frames": True}
    with open(reader, "rb") as source, open(writer, "wb") as pipe, DispatcherRig(tmp_path, pipe, jsonl=to_pipe) as unit:
        for line in LINES[:3]:
            unit.offer_frame_record(line)
            unit.until("jsonl", frames_waiting=0)
            assert source.readline() == line


def test_a_line_torn_by_a_power_cut_spoils_no_other_and_a_deleted_file_comes_back(tmp_path):
    (tmp_path / "out").write_bytes(b'{"torn')
    output = RotatingFileWriter(tmp_path / "out", 1000, keep=1)
    output.write(LINES[:1])
    assert (tmp_path / "out").read_bytes() == b'{"torn\n' + LINES[0]
    (tmp_path / "out").unlink()
    output.write(LINES[1:2])
    assert (tmp_path / "out").read_bytes() == LINES[1]


@pytest.mark.parametrize("how", ["create", "nocreate", "copytruncate"])
def test_records_go_to_the_new_file_after_logrotate(tmp_path, how):
    rules = tmp_path / "rules"
    rules.write_text(f"{tmp_path}/out {{\n rotate 1\n {how}\n}}\n")
    rules.chmod(0o644)
    with DispatcherRig(tmp_path, jsonl={"path": "out"}) as unit:
        unit.cross([1])
        until(lambda: unit.settled)
        subprocess.check_call([need_program("logrotate"), "--force", "--state", str(tmp_path / "rotated"), str(rules)])
        unit.cross([2])
        until(lambda: unit.settled)
    assert [json.loads((tmp_path / name).read_text())["track"] for name in ("out.1", "out")] == [1, 2]


def test_a_full_disk_tears_no_line_and_a_short_one_costs_none(tmp_path):
    with DispatcherRig(tmp_path, jsonl={"path": "out", "frames": True}) as unit:
        with file_size_limit(250):
            for line in LINES[:5]:
                unit.offer_frame_record(line)
            unit.until("jsonl", problem="cannot write", frames_waiting=3)
            assert (tmp_path / "out").read_bytes().startswith(LINES[0] + LINES[1])
        unit.until("jsonl", problem=None, frames_waiting=0, frames_lost=0)
    assert (tmp_path / "out").read_bytes() == b"".join(LINES[:5])


def test_a_blocked_reader_costs_counted_frames_but_no_event_and_tears_no_line(tmp_path, monkeypatch):
    monkeypatch.setattr(frame_queue, "MOST_QUEUED_BYTES", 1_000_000)
    reader, writer = os.pipe()
    read = []
    with open(reader, "rb") as source:
        thread = threading.Thread(target=lambda: read.extend(map(json.loads, source)))
        with open(writer, "wb") as pipe, DispatcherRig(tmp_path, pipe, jsonl={"path": "-", "frames": True}) as unit:
            for number in range(100):
                unit.offer_frame_record(b'{"frame":%d,"padding":"%s"}\n' % (number, b"x" * 100_000))
                unit.cross([number])
            lost = unit.until("jsonl", problem="faster than they are written")["frames_lost"]
            thread.start()
            until(lambda: unit.settled)
        thread.join()
    assert [record["frame"] for record in read if "padding" in record] == list(range(100 - lost)) and lost == 91
    assert tracks(record for record in read if "id" in record) == list(range(100))


def test_a_path_that_cannot_work_is_an_error_at_once_and_changes_nothing(tmp_path):
    with DispatcherRig(tmp_path, jsonl={"path": "out"}) as unit:
        with pytest.raises(UserError, match="change outputs.jsonl.path"):
            unit.edit(jsonl={"path": "."})
        unit.cross([1]).write_frame(FrameResult(FRAME, Detections(np.zeros((0, 6), np.float32)), []))
    assert json.loads((tmp_path / "out").read_text())["track"] == 1  # and frame records stayed off


TRIAL = TrialAlert("abc-1", '{"trial":true}', b"")
TRIAL_LINE = b'{"trial":true}\n'


def trial_sender(path):
    config = load(None, [override("test", {"outputs": {"jsonl": {"path": str(path)}}})])
    return lambda: jsonl.JsonlOutput.send_trial(config.outputs.jsonl, config, TRIAL)


def test_trials_land_between_the_lines_of_a_daemon(tmp_path):
    send = trial_sender(tmp_path / "out")
    long_line = b"x" * 20_000 + b"\n"
    output = RotatingFileWriter(tmp_path / "out", 1e9, keep=1)
    with closing(StatusWriter(tmp_path / "runtime/edge")), closing(output):
        output.open()
        trials = in_background(lambda: [send() for _ in range(30)])
        for _ in range(300):
            output.write([long_line])
        trials.result(60)
    assert sorted((tmp_path / "out").read_bytes().splitlines(keepends=True)) == [long_line] * 300 + [TRIAL_LINE] * 30


def test_a_trial_neither_joins_a_torn_line_nor_leaves_one(tmp_path):
    send = trial_sender(tmp_path / "out")
    (tmp_path / "out").write_bytes(b'{"torn')
    send()
    with file_size_limit(25), pytest.raises(WorkerError, match="No space left"):
        send()
    assert (tmp_path / "out").read_bytes() == b'{"torn\n' + TRIAL_LINE


def test_a_pipe_takes_no_trial(tmp_path):
    os.mkfifo(str(tmp_path / "pipe"))
    assert trial_sender(tmp_path / "pipe")() is None


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root")
def test_a_trial_by_root_leaves_no_file_that_the_daemon_could_not_write(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    os.chown(str(home), 54321, 54322)
    trial_sender(home / "state/edge/out")()
    assert [(path.stat().st_uid, path.stat().st_gid) for path in home.rglob("*")] == [(54321, 54322)] * 3

    shared = tmp_path / "shared"
    shared.mkdir()
    shared.chmod(0o1777)
    with pytest.raises(WorkerError, match="start edge once"):
        trial_sender(shared / "out")()
    assert not list(shared.iterdir())
