"""`hours` and `days` go by local time."""

import calendar
import time

import pytest

from tests.scene.alerts.rig import watching
from tests.scene.simulation import car, person

pytestmark = pytest.mark.usefixtures("berlin")


def utc(text):
    return calendar.timegm(time.strptime(text, "%Y-%m-%d %H:%M"))


def alerts_at(moment, synced=True, **schedule):
    camera = watching(**schedule)
    camera.sink.clock_is_synced = synced
    camera.set_wall_clock(utc(moment))
    camera.hold(1, person(500))
    return bool(camera.alerts)


@pytest.mark.parametrize(
    "moment, expected",
    [
        ("2026-03-28 20:59", False),  # Saturday, 21:59
        ("2026-03-28 21:00", True),
        ("2026-03-29 03:59", True),  # 05:59, since the clocks have gone forward
        ("2026-03-29 04:00", False),
        ("2026-03-29 20:30", False),  # Sunday night
        ("2026-03-28 02:00", False),  # Saturday's early hours belong to Friday
        ("2026-10-24 20:00", True),  # Saturday, 22:00
        ("2026-10-25 04:59", True),  # 05:59, since the clocks have gone back
        ("2026-10-25 05:00", False),
    ],
)
def test_a_night_belongs_to_the_day_of_its_start(moment, expected):
    assert alerts_at(moment, hours="22:00-06:00", days="sat") == expected


@pytest.mark.parametrize(
    "schedule, inside, outside",
    [
        ({"hours": "02:00-03:00"}, ["2026-10-25 00:30", "2026-10-25 01:30"], ["2026-10-25 02:00", "2026-03-29 01:00"]),
        ({"days": "mon-fri"}, ["2026-01-04 23:00", "2026-01-09 22:59"], ["2026-01-04 22:59", "2026-01-09 23:00"]),
        ({"hours": "8:00-8:00", "days": "sun"}, ["2026-01-05 06:59"], ["2026-01-04 06:59", "2026-01-05 07:00"]),
        ({"hours": "18:00-24:00"}, ["2026-01-05 22:59"], ["2026-01-05 23:00"]),
        ({"hours": ["7-9", "16-18"]}, ["2026-01-05 06:00", "2026-01-05 16:00"], ["2026-01-05 12:00"]),
    ],
)
def test_other_schedules(schedule, inside, outside):
    assert [moment for moment in inside + outside if alerts_at(moment, **schedule)] == inside


def test_all_hours_and_days_are_met_while_the_clock_is_not_synchronised():
    assert alerts_at("2026-01-05 12:00", synced=False, hours="22:00-06:00", days="sat")


@pytest.mark.parametrize("options, alerts", [({}, 0), ({"stays": "2s"}, 1), ({"at_least": 1}, 1)])
def test_when_the_hours_begin_only_a_lasting_alert_fires_for_what_is_there(options, alerts):
    camera = watching(hours="22:00-06:00", **options)
    camera.set_wall_clock(utc("2026-01-05 21:00") - 10)
    camera.hold(9, car(500))
    assert camera.alerts == []
    camera.hold(9, car(500))
    assert len(camera.alerts) == alerts
