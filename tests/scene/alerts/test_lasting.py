"""Alerts with `stays` or `at_least`."""

import random

import pytest

from edge.core.picture import Picture
from tests.scene.alerts.rig import AlertedCamera, watching
from tests.scene.simulation import car, person


def queue(length):
    return [person(350 + 50 * place) for place in range(length)]


def test_a_stay_gives_one_alert_when_it_has_lasted():
    camera = watching(zone="yard", stays="20s")
    camera.hold(90, person(500), person(100))
    assert camera.alert_times == [21] and camera.alerted("dwell", "count") == [(20, 1)]


def test_one_who_has_gone_in_by_then_gives_none():
    camera = watching(zone="yard", stays="20s")
    camera.hold(18, person(500))
    camera.hold(60)
    assert camera.alerts == []


def test_passers_by_do_not_add_up():
    for options in ({}, {"at_least": 1}):
        camera = watching(zone="yard", stays="10s", **options)
        for _ in range(4):
            camera.move(person, 250, 670, 100)
            camera.hold(6)
        assert camera.track_count == 4 and camera.alerts == []


@pytest.mark.parametrize("options", [{"stays": "5s"}, {"at_least": 1}])
def test_what_is_there_at_a_start_or_an_edit_counts(options):
    camera = AlertedCamera(zone="yard", **options)
    camera.hold(10, car(500))
    camera.edit(alerts={"y": options})
    camera.hold(10, car(500))
    assert camera.alerted("alert") == [("x",), ("y",)]


def pace(camera, seconds):
    for _ in range(seconds // 4):
        camera.move(person, 440, 500, 30)
        camera.move(person, 500, 440, 30)


@pytest.mark.parametrize("at_least", [None, 1])
@pytest.mark.parametrize("interruption", ["hold", "outage", "dark"])
def test_a_loiterer_is_the_same_one_under_a_new_track_number(interruption, at_least):
    camera = watching(zone="yard", stays="20s", at_least=at_least)
    for _ in range(4):
        pace(camera, 8)
        camera.move(person, 440, 410, 30)
        getattr(camera, interruption)(4)
        camera.move(person, 500, 440, 60)
    assert camera.track_count == 5 and camera.alert_times == [21]


def test_a_loiterer_is_the_same_one_when_the_first_track_is_found_again():
    camera = watching(zone="yard", stays="5s")
    for seconds, x in ((25, 500), (6, 440), (10, 500)):
        camera.hold(seconds, person(x))
        camera.hold(2)
    assert camera.track_count == 2 and camera.alert_times == [6]


def test_a_stay_that_comes_due_behind_an_obstacle_alerts_when_it_is_seen_again():
    camera = watching(zone="yard", stays="10s")
    camera.hold(8, person(500))
    camera.hold(5)
    camera.hold(5, person(500))
    assert camera.alert_times == [14]


@pytest.mark.parametrize("pause", [0, 3, 20])
def test_one_who_arrives_later_elsewhere_begins_a_new_stay(pause):
    camera = watching(zone="yard", stays="10s")
    camera.hold(8, person(560))
    camera.hold(pause)
    camera.hold(15, person(380))
    assert camera.alert_times == [19 + pause]


def test_one_in_other_clothes_nearby_begins_a_new_stay():
    camera = watching(zone="yard", stays="10s")
    camera.hold(8, person(500))
    camera.hold(3)
    pixels = camera.paint([]).pixels
    pixels[180:250, 438:462] = (20, 20, 200)
    for _ in range(150):
        camera.show(person(450), picture=Picture(pixels))
    assert camera.alert_times == [22]


def test_the_time_counts_from_the_arrival_though_the_score_is_reached_later():
    camera = watching(zone="yard", stays="5s", min_score=0.7)
    camera.hold(9, person(500, score=0.5))
    camera.hold(9, person(500, score=0.8))
    assert camera.alert_times == [10]


@pytest.mark.parametrize("at_least", [None, 1])
def test_the_motion_gate_does_not_delay_it(at_least):
    camera = watching(zone="yard", stays="33s", at_least=at_least, camera={"motion": True})
    camera.hold(100, car(500))
    assert camera.alerted("dwell") == [(33,)] and camera.detected_frames < camera.frames / 10


@pytest.mark.parametrize("options", [{"stays": "5s"}, {"at_least": 1}])
def test_it_waits_for_its_switch_if_the_state_lasts(options):
    camera = watching(zone="yard", **options)
    camera.switched_off.add("x")
    camera.hold(20, person(500))
    camera.switched_off.clear()
    camera.hold(20, person(500))
    assert camera.alert_times == [21]


def test_a_group_gives_one_alert_and_a_later_loiterer_waits_for_the_cooldown():
    camera = watching(zone="yard", stays="5s", cooldown="30s")
    camera.hold(2, *queue(1))
    camera.hold(10, *queue(3))
    camera.hold(90, *queue(4))
    assert camera.alert_times == [6, 36] and camera.alerted("count") == [(3,), (4,)]


def test_without_a_cooldown_each_of_a_group_has_an_alert():
    camera = watching(zone="yard", stays="5s")
    camera.hold(20, *queue(3))
    assert len(set(camera.alerted("track"))) == len(camera.alerts) == 3


def test_a_count_that_wavers_is_one_episode_and_the_next_queue_is_another():
    camera = watching(fps=5, zone="yard", at_least=3)
    camera.hold(5, *queue(2))
    for _ in range(4):
        camera.hold(3, *queue(3))
        camera.hold(30, *queue(2))
    camera.hold(5, *queue(5))
    assert camera.alert_times == [6] and camera.alerted("count") == [(3,)]
    camera.hold(45, *queue(1))
    camera.hold(5, *queue(4))
    assert camera.alerted("count") == [(3,), (4,)]


def test_a_queue_must_last_for_stays_though_its_people_change_and_are_missed():
    camera = watching(zone="yard", at_least=3, stays="30s")
    generator = random.Random(1)
    camera.hold(1, *queue(3))
    for served in range(6):
        waiting = [person(350 + 50 * ((served + place) % 6)) for place in range(3)]
        for _ in range(80):
            camera.show(*[box for box in waiting if generator.random() < 0.85])
    assert camera.track_count >= 8 and camera.alert_times == [31]


def test_a_new_track_number_is_not_one_more_object():
    camera = watching(zone="yard", at_least=3)
    camera.hold(20, person(400), person(560))
    camera.hold(20, person(400), person(500))
    assert camera.track_count == 3 and camera.alerts == []


@pytest.mark.parametrize("seconds, alerts", [(30, 1), (700, 2)])
def test_an_episode_outlasts_only_a_short_outage(seconds, alerts):
    camera = watching(zone="yard", at_least=2)
    camera.hold(5, *queue(2))
    camera.outage(seconds)
    camera.hold(20, person(520, 340), person(600, 340))
    assert len(camera.alerts) == alerts


def test_parked_cars_that_the_model_loses_for_minutes_are_the_same_episode():
    camera = watching(fps=2, zone="yard", at_least=2)
    camera.hold(300, car(400), car(550))
    camera.hold(200)
    camera.hold(10, car(400), car(550))
    assert camera.track_count == 4 and len(camera.alerts) == 1


def test_what_is_kept_stays_bounded():
    camera = watching(fps=5, stays="1s", cooldown="1s")
    for number in range(60):
        camera.edit(alerts={f"n{number - 1}": None, f"n{number}": {"stays": "1s", "cooldown": "2s"}})
        camera.hold(4, person(50 + 170 * (number % 4), 100 + 120 * (number % 3)))
    memory = camera.stages.alert_memory
    assert len(camera.alerts) > 100 and len(memory.cooldowns) <= 2 and len(memory.cameras["a"].objects) <= 5
    camera.hold(45)
    assert camera.stages.alert_memory[:2] == ({}, {})
