"""Alerts on the moment at which an object comes into view or a zone, crosses a line or completes a route."""

import pytest

from edge.core.events import ALERT, ROUTE_COMPLETED, Event
from edge.core.picture import Picture
from edge.scene.alerts.judge import AlertJudge
from edge.scene.alerts.memory import AlertMemory
from tests.scene.alerts.rig import AlertedCamera, watching
from tests.scene.simulation import DOOR, YARD, car, person

LEFT_HALF = {"yard": {"points": [[0, 0.3], [0.5, 0.3], [0.5, 1], [0, 1]]}}


def test_a_visitor_gives_one_alert_with_the_frame_that_decided_it():
    camera = watching(zone="yard", classes="person")
    camera.move(person, 200, 450, 60, car(100))
    camera.hold(40, person(450), car(100))
    (entered,) = [event for event in camera.events if event.type == "zone_entered"]
    (alert,) = camera.alerts
    of_entry = {name: entered.fields[name] for name in ("camera", "zone", "label", "track", "box", "score", "frame")}
    assert alert.fields == {"alert": "x", "count": 1, **of_entry}
    assert (alert.time, alert.stream_time, alert.picture) == (entered.time, entered.stream_time, None)


def test_each_object_has_its_alert_and_other_classes_have_none():
    camera = watching(classes=["person"])
    camera.hold(2, person(100), car(300))
    camera.hold(2, person(100), car(300), person(500))
    assert camera.alerted("label", "count", "zone") == [("person", 1, None), ("person", 2, None)]


def test_a_step_out_of_the_zone_is_the_same_stay_but_a_return_after_a_while_is_not():
    camera = watching(zone="yard")
    camera.move(person, 250, 360, 60)
    camera.move(person, 360, 290, 60)
    camera.move(person, 290, 360, 60)
    assert len(camera.event_summary(of="zone_entered")) == 2 and len(camera.alerts) == 1
    camera.move(person, 360, 170, 60)
    camera.move(person, 170, 360, 60)
    assert len(camera.alerts) == 2


def test_one_who_comes_in_where_another_has_just_left_the_picture_is_somebody_else():
    camera = watching(zone="yard")
    camera.move(person, 500, 670, 60)
    camera.move(person, 660, 500, 60)
    assert len(camera.alerts) == 2


def test_one_who_comes_in_near_where_another_was_lost_is_somebody_else():
    camera = watching(zone="yard")
    camera.move(person, 450, 560, 60)
    camera.hold(4)
    camera.move(person, 645, 450, 100)
    assert len(camera.alerts) == 2


def test_a_walker_who_passes_behind_something_is_the_same_one():
    camera = watching()
    camera.move(person, 100, 250, 50)
    camera.hold(3)
    camera.move(person, 400, 500, 50)
    assert camera.track_count == 2 and len(camera.alerts) == 1


def test_a_parked_car_that_the_model_loses_for_minutes_does_not_arrive_again():
    camera = watching(fps=2, zone="yard")
    camera.hold(400, car(500))
    camera.hold(200)
    camera.hold(5, car(500))
    assert camera.track_count == 2 and len(camera.alerts) == 1


def test_a_car_that_drives_into_the_place_of_one_that_has_left_is_new():
    camera = watching(zone="yard")
    camera.hold(40, car(500))
    camera.move(car, 500, 720, 100)
    camera.move(car, 700, 500, 100)
    assert len(camera.alerts) == 2


def test_the_score_may_be_reached_later_in_the_stay():
    camera = watching(zone="yard", min_score=0.7)
    camera.hold(5, person(500, score=0.5))
    assert camera.alerts == []
    for score in (0.7, 0.5, 0.9):
        camera.hold(2, person(500, score=score))
    assert camera.alerted("score") == [(0.7,)]


def test_a_cyclist_is_one_object():
    camera = watching(zone="yard")
    for x in range(150, 500, 6):
        camera.show(person(x, 235), car(x, label="bicycle", width=60))
    assert camera.track_count == 2 and camera.alerted("count") == [(1,)]


def test_one_who_comes_in_the_cooldown_gives_no_alert_even_later():
    camera = watching(cooldown="10s")
    camera.hold(5, person(100))
    camera.hold(10, person(100), person(300))
    assert camera.alert_times == [1]
    camera.hold(1, person(100), person(300), person(500))
    assert camera.alert_times == [1, 16]


def test_one_who_comes_while_it_is_switched_off_gives_no_alert_and_starts_no_cooldown():
    camera = watching(cooldown="1m")
    camera.switched_off.add("x")
    camera.hold(2, person(100))
    camera.switched_off.clear()
    camera.hold(2, person(100))
    camera.hold(2, person(100), person(500))
    assert camera.alert_times == [5]


# Starts, edits and gaps.


@pytest.mark.parametrize("fps", [0.5, 10])
@pytest.mark.parametrize("place", [{}, {"zone": "yard"}])
def test_what_is_there_at_the_start_has_not_arrived(place, fps):
    camera = AlertedCamera(fps, **place)
    camera.hold(10, car(500))
    camera.hold(10, car(500), person(380))
    assert camera.alerted("label") == [("person",)]


def test_a_car_that_is_only_glimpsed_at_the_start_has_not_arrived():
    camera = AlertedCamera()
    camera.show(car(500))
    camera.hold(3)
    camera.hold(3, car(500))
    assert camera.event_summary("reason", of="object") == [("object_appeared", "moved")] and camera.alerts == []


def test_one_who_is_in_view_at_the_start_can_still_arrive_in_the_zone():
    camera = AlertedCamera(zone="yard")
    camera.move(person, 200, 400, 60)
    assert len(camera.alerts) == 1


@pytest.mark.parametrize(
    "before, edit",
    [
        ({"zone": "yard", "camera": {"zones": LEFT_HALF}}, {"camera": {"zones": YARD}}),
        ({"zone": "yard", "camera": {"classes": "person"}}, {"camera": {"classes": None}}),
        ({"camera": {"zones": None, "ignore": [[[0.7, 0], [1, 0], [1, 1], [0.7, 1]]]}}, {"camera": {"ignore": None}}),
        ({"line": "door"}, {"alerts": {"y": {"zone": "yard"}}}),
        ({"zone": "yard"}, {"zone": None}),
        ({"classes": "person"}, {"classes": ["car", "person"]}),
        ({"min_score": 0.9}, {"min_score": 0.5}),
    ],
)
def test_what_an_edit_finds_has_not_arrived(before, edit):
    camera = watching(**before)
    camera.hold(3, car(500))
    camera.events.clear()
    camera.edit(**edit)
    camera.hold(3, car(500))
    assert camera.alerts == []
    camera.hold(3, car(500), person(380))
    assert set(camera.alerted("label")) == {("person",)}


def test_the_first_alert_turns_tracking_on_and_finds_what_is_there():
    camera = AlertedCamera(camera={"zones": None, "lines": None})
    camera.edit(alerts={"x": None})
    camera.hold(2, car(500))
    assert camera.events == []
    camera.edit(alerts={"x": {"cooldown": 0}})
    camera.hold(2, car(500))
    camera.hold(2, car(500), person(100))
    assert camera.alerted("label") == [("person",)]


def test_an_edit_does_not_hide_one_who_arrives_with_it():
    camera = watching(zone="yard")
    camera.edit(cooldown="5s", camera={"lines": None})
    camera.hold(1, person(500))
    assert len(camera.alerts) == 1


def test_what_another_model_finds_has_not_arrived():
    camera = watching()
    camera.edit(new_model=True)
    camera.hold(2, car(500))
    assert camera.track_count == 1 and camera.alerts == []


def test_what_a_camera_shows_once_it_is_turned_has_not_arrived():
    camera = watching()
    camera.edit(camera={"rotate": 180})
    camera.hold(1)  # the old capture process gives some more frames
    camera.outage(3)
    camera.hold(2, car(100))
    assert camera.track_count == 1 and camera.alerts == []


@pytest.mark.parametrize("motion", [False, True])
@pytest.mark.parametrize("gap", ["dark", "outage"])
def test_what_is_first_seen_after_a_gap_has_arrived_unless_it_continues_a_track(gap, motion):
    camera = AlertedCamera(zone="yard", camera={"motion": motion})
    camera.hold(5, car(560))
    getattr(camera, gap)(700)
    camera.hold(3, car(560), person(380))
    assert camera.alerted("label") == [("person",)]


def test_a_daemon_that_starts_in_the_dark_alerts_when_the_light_comes_on():
    camera = AlertedCamera(zone="yard")
    camera.dark(5)
    camera.hold(1, person(500))
    assert len(camera.alerts) == 1


def test_a_camera_whose_first_frames_are_black_is_still_starting():
    camera = AlertedCamera(zone="yard")
    for _ in range(3):
        camera.show(picture=Picture(camera.paint([]).pixels * 0))
    camera.hold(2, car(500))
    assert camera.track_count == 1 and camera.alerts == []


def test_an_alert_that_is_added_in_the_dark_fires_when_the_light_comes_on():
    camera = AlertedCamera(camera={"zones": None, "lines": None})
    camera.edit(alerts={"x": None})
    camera.hold(1)
    camera.dark(2)
    camera.edit(alerts={"x": {"zone": "yard"}}, camera={"zones": YARD})
    camera.dark(5)
    camera.hold(1, person(500))
    assert len(camera.alerts) == 1


@pytest.mark.parametrize("seconds, alerts", [(60, 1), (700, 2)])
def test_a_person_at_the_same_light_switch_much_later_is_somebody_else(seconds, alerts):
    camera = watching(zone="yard")
    camera.hold(3, person(500))
    camera.dark(seconds)
    camera.hold(3, person(500))
    assert camera.track_count == 1 and len(camera.alerts) == alerts


# Lines and routes.


@pytest.mark.parametrize("direction, expected", [("in", ["in"]), ("out", ["out"]), (None, ["in", "out"])])
def test_a_line_alerts_on_its_direction(direction, expected):
    camera = watching(line="door", direction=direction)
    camera.move(car, 200, 450, 100)
    camera.hold(40, car(450))
    camera.move(car, 450, 200, 100)
    assert camera.alerted("line", "direction", "count") == [("door", way, 1) for way in expected]


def test_one_who_lingers_at_a_line_gives_one_alert():
    camera = watching(line="door")
    for _ in range(3):
        camera.move(person, 270, 370, 60)
        camera.move(person, 370, 270, 60)
    assert len(camera.crossings) == 6 and len(camera.alerts) == 1


@pytest.mark.parametrize("options, alerts", [({"classes": "car"}, 0), ({"min_score": 0.9}, 0), ({"min_score": 0.8}, 1)])
def test_a_line_goes_by_class_and_best_score(options, alerts):
    camera = watching(line="door", **options)
    camera.move(person, 200, 260, 60)
    camera.move(lambda x: person(x, score=0.5), 260, 400, 60)
    assert camera.crossings == ["in"] and len(camera.alerts) == alerts


def test_a_rider_is_a_person_though_the_line_counts_the_bicycle():
    camera = watching(line="door", classes="person")
    for x in range(150, 500, 6):
        camera.show(person(x, 235), car(x, label="bicycle", width=60))
    assert camera.event_summary("label", of="line") == [("line_crossed", "bicycle")]
    assert camera.alerted("label") == [("person",)]


def test_a_route_alert_has_the_speed():
    lines = {**DOOR, "gate": {"points": [[0.8, 0.9], [0.8, 0.3]]}}
    routes = {"east": {"from": "door", "to": "gate"}, "west": {"from": "gate", "to": "door"}}
    camera = watching(route="east", camera={"lines": lines, "routes": routes})
    result = camera.show()
    fields = {"label": "car", "track": 7, "box": [1, 2, 3, 4], "score": 0.8, "seconds": 2.0, "speed_kmh": 43.2}
    events = [Event(ROUTE_COMPLETED, 0, {"camera": "a", "route": route, **fields}) for route in routes]
    judge = AlertJudge(camera.scenes, lambda name: True, lambda: True, AlertMemory())
    *_, alert = judged = judge.judge(result._replace(events=events), with_pictures=False).events
    assert len(judged) == 3
    assert alert.fields == {"camera": "a", "alert": "x", "route": "east", "count": 1, "frame": 10, **fields}


# Pictures.


def shows_object(picture):
    x1, y1, x2, y2 = map(int, picture.box)
    return picture.picture.bgr()[y1:y2, x1:x2].mean() > 180


def test_only_the_frame_of_an_alert_is_copied(monkeypatch):
    copies = []
    compact_copy = Picture.compact_copy
    monkeypatch.setattr(Picture, "compact_copy", lambda picture: copies.append(1) or compact_copy(picture))
    camera = watching(zone="yard", stays="2s")
    camera.sink.pictured_types = {ALERT}
    camera.move(person, 200, 560, 60, car(100))
    assert [event.type for event in camera.events if event.picture] == [ALERT]
    assert len(copies) == 1 and shows_object(camera.alerts[0].picture)


@pytest.mark.parametrize("place", ["line", "zone"])
def test_an_object_that_is_counted_after_it_has_vanished_is_in_the_picture(place):
    lines = {"edge": {"points": [[0.98, 0.9], [0.98, 0.3]]}}
    zones = {"edge": {"points": [[0.98, 0], [1, 0], [1, 1], [0.98, 1]]}}
    camera = watching(camera={"lines": lines, "zones": zones}, **{place: "edge"})
    camera.sink.pictured_types = {ALERT}
    camera.move(car, 300, 610, 150)
    assert camera.alerts == []
    camera.hold(2)
    (alert,) = camera.alerts
    assert shows_object(alert.picture)


@pytest.mark.parametrize("away, alerts", [(5, 1), (15, 2)])
def test_a_car_that_drives_out_from_the_edge_and_returns_has_come_again_unless_it_was_only_hidden(away, alerts):
    camera = watching(zone="yard")
    camera.move(car, 400, 595, 100)
    camera.hold(10, car(595))
    camera.move(car, 595, 650, 50)
    camera.hold(away)
    camera.move(car, 650, 595, 50)
    camera.hold(3, car(595))
    assert len(camera.alerts) == alerts
