"""`edge counts --routes`, and how the store keeps trips through all that can happen to it."""

import json
import math
import os
import random
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from edge.core.events import ROUTE_COMPLETED, Event
from edge.store import schema, tables
from edge.store.counts import LineCounts, RouteCounts
from edge.store.speeds import percentile_kmh
from edge.store.watched_time import WatchedSpan
from tests.helpers import edge, until
from tests.outputs.conftest import BoardClock
from tests.outputs.rigs import DispatcherRig, query
from tests.store.killer import open_and_close
from tests.store.samples import sample_store
from tests.store.test_damage import PAGE, overwrite, reopen

START = BoardClock.wall  # 09:30 UTC
MORNING = ("--since", "2026-03-01 09:30", "--until", "2026-03-01 10:15")
LINES = {"door": {"points": [[0.5, 0], [0.5, 1]]}, "gate": {"points": [[0.8, 0], [0.8, 1]]}}
WITHOUT_ROUTE = {"front": {"source": "csi://0", "lines": LINES}}
# The route has the name of a line, which must not mix the two up.
CAMERAS = {"front": {**WITHOUT_ROUTE["front"], "routes": {"door": {"from": "door", "to": "gate", "distance": "9m"}}}}
HEADER = "start,end,camera,route,label,count,median_kmh,p85_kmh,coverage,clock_synced\n"

pytestmark = pytest.mark.usefixtures("zone")


def trip(at, speed=None, label="car", route="door"):
    fields = {"camera": "front", "route": route, "label": label, "track": 1, "seconds": 1.0}
    if speed is not None:
        fields["speed_kmh"] = speed
    return Event(ROUTE_COMPLETED, at, fields)


def rows_of(store, since=START, seconds=2700, every=900, unsaved=(), kind=RouteCounts):
    """Returns each row's values from `label` on."""
    stored = kind(since, since + seconds, every)
    stored.read_file(store)
    return [tuple(row.values())[4:] for row in stored.rows({}, unsaved, math.inf)]


def test_routes_are_counted_with_their_speeds_and_apart_from_lines(state, clock):
    with DispatcherRig(state, cameras=CAMERAS) as unit:
        unit.publish([trip(START + 100 * number, speed) for number, speed in enumerate([50, 30.04, 41.5, 72.3])])
        unit.publish([trip(START + 901, label="=bicycle")])
        unit.cross([1], at=START)
        clock.run(unit, 1800 + 225)
        until(lambda: unit.line_totals() == {("front", "door", "in"): 1})
    times = [f"2026-03-01T{time}:00+00:00" for time in ("09:30", "09:45", "10:00", "10:15")]
    assert edge("counts", "--routes", *MORNING).out == HEADER + (
        f"{times[0]},{times[1]},front,door,'=bicycle,0,,,1.0,true\n"
        f"{times[0]},{times[1]},front,door,car,4,45.8,62.3,1.0,true\n"
        f"{times[1]},{times[2]},front,door,'=bicycle,1,,,1.0,true\n"
        f"{times[1]},{times[2]},front,door,car,0,,,1.0,true\n"
        f"{times[2]},{times[3]},front,door,'=bicycle,0,,,0.25,true\n"
        f"{times[2]},{times[3]},front,door,car,0,,,0.25,true\n"
    )
    bicycles, cars = json.loads(edge("counts", "--routes", "--json", "--every", "1d", *MORNING).out)
    assert (bicycles["label"], bicycles["median_kmh"], cars["count"], cars["p85_kmh"]) == ("=bicycle", None, 4, 62.3)
    assert rows_of(unit.store, seconds=900, kind=LineCounts) == [("person", 1, 0, 1, True), (None, 0, 0, 1, True)]


def test_percentiles_are_those_of_all_speeds_whatever_the_interval(state, clock):
    randomness = random.Random(1)
    start = START + 1800
    trips = [(randomness.uniform(0, 7200), round(randomness.lognormvariate(3.7, 0.4), 1)) for _ in range(1500)]
    with DispatcherRig(state) as unit:
        unit.publish([trip(start + seconds, speed) for seconds, speed in trips])
    for every in (60, 900, 7200):
        rows = rows_of(unit.store, start, 7200, every)
        assert len(rows) == 7200 // every
        for number, (_, count, median, p85, _, _) in enumerate(rows):
            speeds = [speed for seconds, speed in trips if seconds // every == number]
            assert count == len(speeds)
            assert [median, p85] == pytest.approx(np.percentile(speeds, [50, 85]), abs=0.0501)


def test_a_half_is_rounded_up_and_one_speed_is_every_percentile():
    assert [percentile_kmh([tenths, tenths + 1], 50) for tenths in (402, 403)] == [40.3, 40.4]
    assert (percentile_kmh([0], 85), percentile_kmh([], 85)) == (0, None)


def test_a_trip_without_a_usable_speed_is_only_counted(state, clock):
    with DispatcherRig(state) as unit:
        unit.publish([trip(START, speed) for speed in (None, math.inf, math.nan, 20)])
    assert rows_of(unit.store, seconds=900) == [("car", 4, 20, 20, 0, True)]


def test_the_time_before_a_route_was_configured_is_not_covered(state, clock):
    with DispatcherRig(state, cameras=WITHOUT_ROUTE) as unit:
        until(lambda: unit.line_totals() is not None)
        clock.run(unit, 900 + 450)
        unit.edit(cameras=CAMERAS)
        clock.run(unit, 450 + 90)
        unsaved = [WatchedSpan(*span) for span in unit.unsaved_coverage()]
        assert [row[-2] for row in rows_of(unit.store, unsaved=unsaved)] == [0, 0.5, 0.1]
        assert [row[-2] for row in rows_of(unit.store, unsaved=unsaved, kind=LineCounts)] == [1, 1, 1, 1, 0.1, 0.1]


def test_trips_move_to_their_place_when_the_clock_is_set(state, clock):
    clock.wall = 1577836800.0
    clock.synced = False
    with DispatcherRig(state, cameras=CAMERAS) as unit:
        unit.publish([trip(clock.wall + 10, 30), trip(clock.wall + 870, 40)])
        clock.run(unit, 890)
        unit.until("store", waiting=0)
        assert rows_of(unit.store, 1577836800, 900)[0][:4] == ("car", 2, 35, 38.5)
        assert rows_of(unit.store, 1577836800, 900)[0][-1] is False
        assert "2 completed routes outside this period" in edge("counts", "--routes", *MORNING).err
        clock.wall = START + 890
        clock.synced = True
        unit.publish([trip(clock.wall, 80)])
        clock.run(unit, 10)
    assert rows_of(unit.store, seconds=900) == [("car", 3, 40, 68, 1, True)]
    assert rows_of(unit.store, 1577836800, 900) == []


def test_an_interval_joins_the_trips_of_every_clock(state):
    with closing(sqlite3.connect(str(state / "events.db"), isolation_level=None)) as db:
        schema.migrate(db)
        for clock_id, seconds, speed in [(0, 60, 10), (0, 960, 50), (2, 0, 20), (1, 120, 60), (1, 1860, 70)]:
            tables.count_event(db, trip(START + seconds, speed), clock_id)
    assert rows_of(state / "events.db") == [
        ("car", 3, 20, 48, 0, False),
        ("car", 1, 50, 50, 0, True),
        ("car", 1, 70, 70, 0, False),
    ]


def test_trips_outlive_their_events_and_then_go_with_their_coverage(state, clock):
    with DispatcherRig(state, cameras=CAMERAS, store={"max_size": "200kB"}) as unit:
        clock.run(unit, 900)
        unit.publish([trip(START + number % 900, 30 + number % 3) for number in range(3000)])
        unit.until("store", waiting=0, lost=0)
        assert query(unit.store, "SELECT count(*) FROM events")[0][0] < 1000
        assert rows_of(unit.store, seconds=900) == [("car", 3000, 31, 32, 1, True)]
        unit.publish([trip(START + 60 * minute, 50) for minute in range(8000)])
        lost = unit.until("store", waiting=0, problem="oldest counts")["lost"]
    assert unit.store.stat().st_size <= 200_000
    assert query(unit.store, "SELECT sum(count) FROM route_counts") == [(11000 - lost,)]
    assert rows_of(unit.store) == []


def test_a_busy_day_takes_few_bytes_for_each_trip(state):
    with closing(sqlite3.connect(str(state / "events.db"), isolation_level=None)) as db:
        schema.migrate(db)
        empty_size = (state / "events.db").stat().st_size
        with schema.transaction(db):
            for number in range(10_000):
                tables.count_event(db, trip(START + 8.64 * number, 30 + number % 400 / 10, route="ab"[number % 2]), 0)
    assert (state / "events.db").stat().st_size - empty_size < 100_000


@pytest.fixture
def counted(state, clock):
    """A store with trips on two routes in each of 30 minutes."""
    with DispatcherRig(state) as unit:
        unit.publish([trip(START + 15 * number, 20 + number / 10, route="ab"[number % 2]) for number in range(120)])
    return unit.store


@pytest.mark.parametrize(
    "lost", [["route_totals"], ["route_counts"], ["route_totals", "sqlite_autoindex_route_totals_1"]]
)
def test_lost_trips_and_totals_are_restored_from_what_is_left(counted, lost):
    rows = rows_of(counted, every=60)
    roots = dict(query(counted, "SELECT name, rootpage FROM sqlite_master"))
    for table in lost:
        overwrite(counted, (roots[table] - 1) * PAGE, bytes(PAGE))
    assert "set aside" in reopen(counted.parent)["problem"]
    assert rows_of(counted, every=60) == rows
    assert query(counted, "SELECT route, count FROM route_totals ORDER BY 1") == [("a", 60), ("b", 60)]


@pytest.mark.parametrize("garbage", [b"x", b"\0", b"\xff"])
def test_garbled_speeds_are_named_and_repaired(counted, garbage):
    rows = rows_of(counted)
    overwrite(counted, counted.read_bytes().index(b"204 206 ") + 1, garbage)
    assert "is damaged" in edge("counts", "--routes", *MORNING, expect=1).err
    assert "1 of its rows" in reopen(counted.parent)["problem"]
    assert rows_of(counted) == rows


def test_trips_that_were_stored_after_a_rollback_are_taken_in(counted, tmp_path, clock):
    with DispatcherRig(tmp_path / "other", cameras=CAMERAS) as other:
        other.publish([trip(START, 99, route="b")])
        clock.run(other, 450)
        clock.synced = False
        other.publish([trip(START + 900, 10)])
    shutil.copy(str(other.store), str(counted.with_name(f"events-format{schema.FORMAT}.db")))
    assert open_and_close(counted.parent) == []
    rows = rows_of(counted, seconds=1800)
    assert [row[1] for row in rows] == [30, 31, 0, 30, 30, 1]
    assert (rows[1], rows[2][-2], rows[5]) == (("car", 31, 23.1, 25.2, 0, True), 0.5, ("car", 1, 10, 10, 0, False))
    assert query(counted, "SELECT route, count FROM route_totals ORDER BY 1") == [("a", 60), ("b", 61), ("door", 1)]


def test_the_ledger_says_how_many_trips_a_deleted_store_had(counted):
    counted.unlink()
    (notice,) = open_and_close(counted.parent)
    assert "0 crossings and 120 completed routes" in notice.cause


@pytest.mark.parametrize("earlier_format", [1, 2])
def test_an_earlier_store_is_read_as_it_is_and_then_migrated_whole(state, clock, earlier_format):
    store = sample_store(state)
    with closing(sqlite3.connect(str(store), isolation_level=None)) as db:
        schema.migrate(db, earlier_format)
    content = store.read_bytes()
    lines = rows_of(store, kind=LineCounts)
    out = edge("counts", "--routes", "--every", "1d", *MORNING, "--set", f"cameras={json.dumps(CAMERAS)}").out
    assert out == HEADER + "2026-03-01T00:00:00+00:00,2026-03-02T00:00:00+00:00,front,door,,0,,,0.0,true\n"
    assert store.read_bytes() == content and os.listdir(state) == ["events.db"]

    held = {"file_name": "events.db", "last_event": 2, "rows": {"events": 2}, "crossings": 2, "waiting": {}}
    ledger = {"contents": held, "unsaved": None, "last_salvage": None, "notices": []}
    (state / "store.json").write_text(json.dumps(ledger))
    with DispatcherRig(state) as unit:
        unit.publish([trip(START, 30)])
        unit.until("store", waiting=0, problem=None)
    assert rows_of(store, kind=LineCounts) == lines and rows_of(store)[0] == ("car", 1, 30, 30, 0, True)
