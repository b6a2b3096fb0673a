"""A restart or an edit neither repeats an alert nor forgets a cooldown."""

import pytest

from tests.scene.alerts.rig import AlertedCamera, watching
from tests.scene.simulation import car, person

LASTING = [{"stays": "10s"}, {"at_least": 1}, {"at_least": 1, "stays": "10s"}]


def visit(camera):
    """Has somebody walk through the picture, and returns whether that gave an alert."""
    before = len(camera.alerts)
    camera.hold(1)
    camera.move(person, 500, 670, 100)
    return len(camera.alerts) > before


@pytest.mark.parametrize("options", LASTING)
@pytest.mark.parametrize("seconds, reboot", [(5, False), (5, True), (86400, True)])
def test_a_parked_car_does_not_alert_again(options, seconds, reboot):
    camera = watching(fps=5, zone="yard", **options)
    for _ in range(3):
        camera.hold(15, car(500))
        camera.restart(seconds, reboot)
    assert len(camera.alerts) == 1


@pytest.mark.parametrize("options", LASTING)
@pytest.mark.parametrize(
    "edit",
    [
        {"camera": {"lines": None}},
        {"camera": {"zones": {"yard": {"points": [[0.6, 0.3], [1, 0.3], [1, 1], [0.6, 1]]}}}},
        {"alerts": {"y": {"line": "door"}}},
        {"cooldown": "1s", "classes": "car", "stays": "5s"},
        {"new_model": True},
    ],
)
def test_nor_does_it_after_an_edit(options, edit):
    camera = watching(fps=5, zone="yard", **options)
    camera.hold(15, car(500))
    camera.edit(**edit)
    camera.hold(15, car(500))
    assert len(camera.alerts) == 1


@pytest.mark.parametrize("options", [{}, *LASTING])
def test_nor_when_the_new_run_begins_in_the_dark(options):
    camera = watching(fps=5, zone="yard", **options)
    camera.hold(15, car(500))
    for _ in range(2):
        camera.restart()
        camera.dark(400)
    camera.hold(15, car(500))
    assert len(camera.alerts) == 1


def test_a_car_that_was_there_at_the_first_start_has_not_arrived_after_a_restart_in_the_dark():
    camera = AlertedCamera(zone="yard")
    camera.hold(5, car(560))
    camera.restart()
    camera.dark(10)
    camera.hold(5, car(560), person(380))
    assert camera.alerted("label") == [("person",)]


def test_another_car_in_another_place_alerts():
    camera = watching(zone="yard", stays="10s")
    camera.hold(15, car(560))
    camera.restart()
    camera.hold(15, car(400))
    assert len(camera.alerts) == 2


def test_the_time_that_a_car_has_stood_is_not_lost():
    camera = watching(zone="yard", stays="30s")
    camera.hold(20, car(500))
    camera.restart(5)
    camera.hold(20, car(500))
    assert camera.alert_times == [31]


@pytest.mark.parametrize("seconds, alerts", [(20, 1), (700, 2)])
def test_a_loiterer_who_walks_about_is_the_same_one_after_a_short_restart(seconds, alerts):
    camera = watching(zone="yard", stays="5s")
    camera.move(person, 350, 600, 30)
    camera.restart(seconds)
    camera.move(person, 350, 600, 30)
    assert len(camera.alerts) == alerts


@pytest.mark.parametrize("seconds, alerts", [(20, 1), (700, 2)])
def test_a_queue_that_has_moved_up_is_the_same_one_after_a_short_restart(seconds, alerts):
    camera = watching(zone="yard", at_least=2)
    camera.hold(5, person(350), person(400))
    camera.restart(seconds)
    camera.hold(20, person(500), person(550))
    assert len(camera.alerts) == alerts


@pytest.mark.parametrize("step", [0, -86400, 86400])
@pytest.mark.parametrize("change", ["restart", "edit", "remove"])
def test_a_cooldown_lasts_its_time_whatever_the_wall_clock_does(change, step):
    camera = watching(cooldown="1h")
    assert visit(camera)
    camera.clock_error += step
    if change == "restart":
        camera.restart()
    elif change == "edit":
        camera.edit(zone="yard")
    else:
        camera.edit(alerts={"x": None, "y": {"line": "door"}})
        camera.hold(2)
        camera.edit(alerts={"x": {"cooldown": "1h"}})
    camera.outage(3500)
    assert not visit(camera)
    camera.outage(100)
    assert visit(camera)


@pytest.mark.parametrize("off_for, is_over", [(60, False), (3600, True)])
def test_the_time_that_the_board_was_off_counts_once_the_clock_is_synchronised(off_for, is_over):
    camera = watching(cooldown="1h")
    assert visit(camera)
    camera.restart(off_for, reboot=True)
    camera.sink.clock_is_synced = False
    camera.clock_error += 1e7
    assert not visit(camera)
    camera.sink.clock_is_synced = True
    camera.clock_error -= 1e7
    assert visit(camera) == is_over


def test_without_a_right_clock_a_cooldown_goes_on_from_where_it_was():
    camera = watching(cooldown="1h")
    camera.sink.clock_is_synced = False
    assert visit(camera)
    camera.outage(3000)
    camera.hold(1)
    camera.restart(reboot=True)
    camera.clock_error -= 1e8
    camera.outage(500)
    assert not visit(camera)
    camera.outage(100)
    assert visit(camera)


def test_an_edit_of_the_cooldown_applies_to_the_one_that_is_running():
    camera = watching(cooldown="10s")
    assert visit(camera)
    camera.edit(cooldown="1h")
    camera.hold(20)
    assert not visit(camera)
    camera.edit(cooldown="10s")
    assert visit(camera)
