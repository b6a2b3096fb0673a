import csv
import io
import json
import os

import pytest

from edge.core.errors import UserError
from edge.store import schema, tables
from edge.store.intervals import intervals, local_time, parse_every, parse_moment
from tests.helpers import edge
from tests.outputs.rigs import DispatcherRig, query
from tests.store.samples import sample_store

MORNING = ("--since", "2026-03-01 09:30", "--until", "2026-03-01 10:15")


def counts(*arguments):
    rows = json.loads(edge("counts", "--json", *arguments).out)
    return [(row["start"][11:16], row["in"], row["out"], row["coverage"], row["clock_synced"]) for row in rows]


def test_nobody_came_differs_from_the_camera_was_down(state, clock, zone):
    with DispatcherRig(state) as unit:
        unit.cross(range(3), at=clock.wall).cross([4], at=clock.wall + 899.9, direction="out")
        clock.run(unit, 1800 + 225)
        clock.run(unit, 675, cameras=[])
    assert counts(*MORNING) == [("09:30", 3, 1, 1, True), ("09:45", 0, 0, 1, True), ("10:00", 0, 0, 0.25, True)]
    zone("Asia/Kolkata")
    assert edge("counts", "--every", "1h", "--since", "2026-03-01T09:40Z", "--until", "2026-03-01 16:00").out == (
        "start,end,camera,line,label,in,out,coverage,clock_synced\n"
        "2026-03-01T15:00:00+05:30,2026-03-01T16:00:00+05:30,front,door,person,3,1,0.562,true\n"
    )
    assert sorted(os.listdir(state)) == ["events.db", "events.lock", "store.json"]


def test_a_few_seconds_of_a_day_do_not_pass_for_not_watched(state, clock, zone):
    with DispatcherRig(state) as unit:
        clock.run(unit, 5)
    days = counts("--every", "1d", "--since", "2026-02-28", "--until", "2026-03-02")
    assert [coverage for _, _, _, coverage, _ in days] == [0, 0.001]


def test_a_few_seconds_missing_from_an_hour_do_not_pass_for_watched_throughout(state, clock, zone):
    with DispatcherRig(state) as unit:
        clock.run(unit, 1800 + 3600 + 1000)
        clock.advance(1)
        unit.note_watched([], [])
        clock.run(unit, 3000)
    hours = counts("--every", "1h", "--since", "2026-03-01 10:00", "--until", "2026-03-01 12:00")
    assert [coverage for _, _, _, coverage, _ in hours] == [1, 0.999]


def test_a_frozen_daemon_covers_nothing(state, clock, zone):
    with DispatcherRig(state) as unit:
        clock.run(unit, 90)
        clock.advance(720)
        clock.run(unit, 90)
    assert counts(*MORNING)[0] == ("09:30", 0, 0, 0.2, True)


def test_counts_move_to_their_place_when_the_clock_is_set(state, clock, zone, receiver):
    """It starts in 2020, is stepped to an hour ahead, and is then synchronised."""
    right = clock.wall
    clock.wall = 1577836800.0
    clock.synced = False
    with DispatcherRig(state, webhook={"url": receiver.url}) as unit:
        unit.cross([1], at=clock.wall + 10)
        clock.run(unit, 900)
        captured = clock.wall + 1
        clock.wall = right + 900 + 3600
        unit.cross([2], at=captured).cross([3], at=clock.wall + 5)
        clock.run(unit, 900)
        captured = clock.wall - 1
        clock.wall = right + 1800
        clock.synced = True
        unit.cross([4], at=captured).cross([5], at=clock.wall)
        clock.run(unit, 900)
        unit.until("webhook", waiting=5)
        receiver.start()
        unit.until("webhook", waiting=0, lost=0)
    assert [record["clock_synced"] for record in receiver.accepted] == [False] * 4 + [True]
    assert counts(*MORNING) == [("09:30", 1, 0, 1, True), ("09:45", 3, 0, 1, True), ("10:00", 1, 0, 1, True)]


def test_counts_of_a_boot_that_never_had_the_time_are_marked(state, zone, clock, monkeypatch):
    sample_store(state)
    monkeypatch.setattr(tables, "boot_id", lambda: "a later one")
    with DispatcherRig(state) as unit:
        clock.run(unit, 1, cameras=[])
    done = edge("counts", *MORNING)
    assert "1 crossings outside this period" in done.err and ",person,1,0,0.5,true\n" in done.out
    assert counts("--since", "2020-01-01", "--until", "2020-01-01 00:10") == [("00:00", 0, 1, 0.967, False)]


def test_labels_stay_text(state, zone, clock):
    labels = ["=1+1", "+1", "-1", "@a", "\t=1", "007", 'a,"b"\nc', "\u732b"]
    with DispatcherRig(state) as unit:
        for label in labels:
            unit.cross([1], at=clock.wall, label=label)
    rows = csv.DictReader(io.StringIO(edge("counts", "--every", "1d", *MORNING).out))
    assert {row["label"] for row in rows} == {*("'" + label for label in labels[:6]), *labels[6:]}


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
def test_root_leaves_no_file_of_its_own(state):
    with DispatcherRig(state) as unit:
        unit.cross([1]).until("store", waiting=0)
        copy = state.with_name("copy")
        copy.mkdir()
        for name in ("events.db", "events.db-wal"):  # as a power cut leaves them
            (copy / name).write_bytes((state / name).read_bytes())
            os.chown(copy / name, 1234, 1234)
    assert sum(row[1] for row in counts("--set", f"paths.state={copy}")) == 1
    assert {path.stat().st_uid for path in copy.iterdir()} == {1234}


def test_a_read_only_store_of_format_1_is_read_as_it_is(state, zone):
    store = sample_store(state)
    store.chmod(0o444)
    content = store.read_bytes()
    assert counts(*MORNING)[0] == ("09:30", 1, 0, 0.5, True)
    assert store.read_bytes() == content and os.listdir(state) == ["events.db"]


def test_counts_of_a_rollback_are_said_to_be_left_out_until_they_are_taken_in(state, zone):
    with DispatcherRig(state):
        sample = sample_store(state.parent)
    sample.rename(state / "events-format1.db")
    assert "events-format1.db are left out" in edge("counts", *MORNING).err
    with DispatcherRig(state):
        pass
    assert "left out" not in edge("counts", *MORNING).err
    assert counts(*MORNING)[0] == ("09:30", 1, 0, 0.5, True)


def test_a_store_that_cannot_be_read_is_named(state):
    assert "nothing is counted" in edge("counts", expect=2).err
    query(sample_store(state), f"PRAGMA user_version = {schema.FORMAT + 1}")
    assert "upgrade edge" in edge("counts", expect=2).err
    (state / "events.db").write_text("not a store" * 100)
    assert "is damaged" in edge("counts", expect=1).err


@pytest.mark.parametrize(
    "name, day, every, minutes",
    [
        ("Europe/Berlin", "2026-03-29", "1d", [23 * 60]),
        ("Europe/Berlin", "2026-10-25", "1d", [25 * 60]),
        ("Europe/Berlin", "2026-03-29", "1h", [60] * 23),
        ("Europe/Berlin", "2026-10-25", "1h", [60] * 25),
        ("Europe/Berlin", "2026-10-25", "20m", [20] * 75),
        ("Europe/Berlin", "2026-10-25", "6h", [420, 360, 360, 360]),
        ("Asia/Kathmandu", "2026-03-29", "1h", [60] * 24),
        ("Australia/Lord_Howe", "2026-04-05", "1h", [60, 60, 30] + [60] * 22),
        ("America/Sao_Paulo", "2018-11-04", "1d", [23 * 60]),  # it had no midnight
        ("America/Havana", "2025-11-02", "1d", [25 * 60]),  # it had two
    ],
)
def test_intervals_follow_the_local_clock(zone, name, day, every, minutes):
    zone(name)
    found = list(intervals(parse_moment(day, 0), parse_moment(f"{day} 23:59", 0), parse_every(every)))
    assert [(end - start) // 60 for start, end in found] == minutes
    assert local_time(found[0][0]).startswith(day) and local_time(found[-1][1])[11:16] == "00:00"


@pytest.mark.parametrize(
    "text, expected",
    [
        ("today", "03-01T00:00"),
        ("Yesterday", "02-28T00:00"),
        ("90m", "03-01T09:00"),
        ("1h30m", "03-01T09:00"),
        ("1 day 2 hours", "02-28T08:30"),
        ("2 d", "02-27T10:30"),
        ("2026-3-1 9:05", "03-01T09:05"),
        ("2026-03-01T09:30:00.120Z", "03-01T10:30"),
        ("2026-03-01T09:30-03:30", "03-01T14:00"),
    ],
)
def test_ways_to_give_a_time(zone, text, expected):
    zone("Europe/Berlin")
    assert local_time(parse_moment(text, 1772357400)) == f"2026-{expected}:00+01:00"


@pytest.mark.parametrize(
    "name, text, expected",
    [
        ("CET-1CEST,M3.5.0,M10.5.0/3", "2026-10-25 02:30", "2026-10-25T02:30:00+02:00"),  # it occurs twice
        ("CET-1CEST,M3.5.0,M10.5.0/3", "2026-03-29 02:30", "2026-03-29T03:30:00+02:00"),  # it is skipped
        ("UTC-3", "2026-03-01T09:30Z", "2026-03-01T12:30:00+03:00"),
        ("Europe/Moscow", "2012-07-01 12:00", "2012-07-01T12:00:00+04:00"),  # its offset has changed since
    ],
)
def test_times_in_awkward_zones(zone, name, text, expected):
    zone(name)
    assert local_time(parse_moment(text, 0)) == expected


def test_what_is_ambiguous_or_impossible_is_refused():
    for text in (
        "01/02/2026",
        "2026",
        "2026-02-30",
        "09:30",
        "1 month",
        "",
        "2026-13-01",
        "0001-01-01",
        "2026-03-01T09:30+99",
    ):
        with pytest.raises(UserError, match="write "):
            parse_moment(text, 0)
    for text in ("7m", "90s", "15", "2d", "0m"):
        with pytest.raises(UserError):
            parse_every(text)
