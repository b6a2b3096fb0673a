"""Alerts that ask for an attribute."""

import pytest

from edge.core.events import ALERT
from tests.scene.attributes.rig import HELMET, ClassifiedCamera, classifying, in_turn, worker
from tests.scene.simulation import car

BARE = {"helmet": "bare"}
PLACES = [{}, {"zone": "yard"}, {"line": "door"}]
IN_YARD = worker(450)


def labels_in_alerts(camera):
    return [attributes["helmet"]["label"] for (attributes,) in camera.alerted("attributes")]


@pytest.mark.parametrize("place", PLACES, ids=str)
@pytest.mark.parametrize(("answer", "alerts"), [("Bare", ["Bare"]), ("cap", ["cap"]), ("helmet", []), (None, [])])
def test_only_an_object_with_one_of_the_labels_gives_an_alert(place, answer, alerts):
    camera = classifying(answer, attributes={"helmet": ["bare", "cap"]}, **place)
    camera.move(worker, 100, 660, 150)
    camera.hold(3)
    assert labels_in_alerts(camera) == alerts


@pytest.mark.parametrize(("vest", "alerts"), [("none", 1), ("orange", 0), (None, 0)])
def test_all_attributes_must_match(vest, alerts):
    answers = {"helmet": "bare", "vest": vest}
    wanted = {**BARE, "vest": "none"}
    camera = classifying(lambda crop: answers[crop.classifier], classifiers={"vest": HELMET}, attributes=wanted)
    camera.hold(3, IN_YARD)
    assert len(camera.alerts) == alerts


def test_an_alert_that_asks_for_none_does_not_wait_and_has_what_is_known():
    camera = classifying("bare", classes=["person"])
    camera.edit(alerts={"at-door": {"line": "door"}})
    camera.move(worker, 100, 400, 150)
    assert camera.alerted("alert", "attributes") == [
        ("x", None),
        ("at-door", {"helmet": {"label": "bare", "score": 0.9}}),
    ]


@pytest.mark.parametrize("place", PLACES, ids=str)
def test_one_wrong_answer_fires_nothing(place):
    camera = classifying(in_turn({"bare": 1.0}, "helmet"), attributes=BARE, **place)
    camera.move(worker, 300, 660, 150)
    camera.hold(3)
    assert camera.crossings == ["in"] and not camera.alerts


@pytest.mark.parametrize(("answer", "alerts"), [("bare", 1), ("helmet", 0)])
def test_a_crossing_waits_through_an_edit_and_keeps_its_data_and_its_picture(answer, alerts):
    camera = classifying(None, line="door", attributes=BARE)
    camera.sink.pictured_types = frozenset({ALERT})
    camera.move(worker, 250, 450, 150)
    camera.edit(cooldown=1, alerts={"other": {"classes": ["car"]}})
    camera.hold(40, IN_YARD)
    camera.answer = answer
    camera.hold(1, IN_YARD)
    camera.answer = "bare"  # what it has later says nothing about the crossing
    camera.hold(6, IN_YARD)
    assert len(camera.alerts) == alerts
    (crossing,) = [event for event in camera.events if event.type == "line_crossed"]
    for alert in camera.alerts:
        assert (alert.fields["box"], alert.fields["direction"]) == (crossing.fields["box"], "in")
        assert alert.waited_since == crossing.stream_time
        x1, y1, x2, y2 = map(int, alert.picture.box)
        assert x1 < 350 and (alert.picture.picture.bgr()[y1 + 1 : y2, x1 + 1 : x2] > 190).all()


def test_a_route_waits_and_keeps_its_time():
    lines = {"first": {"points": [[0.3, 0.9], [0.3, 0.3]]}, "second": {"points": [[0.6, 0.9], [0.6, 0.3]]}}
    figures = {"lines": lines, "routes": {"way": {"from": "first", "to": "second"}}}
    camera = classifying(None, camera=figures, route="way", attributes=BARE)
    camera.move(worker, 100, 450, 96)
    camera.answer = "bare"
    camera.hold(1, IN_YARD)
    assert camera.alerted("seconds") == [(pytest.approx(2, abs=0.1),)]


def test_somebody_who_lingers_at_the_line_gives_one_alert():
    camera = classifying(None, line="door", attributes=BARE)
    camera.move(worker, 250, 400, 100)
    camera.move(worker, 400, 250, 100)
    camera.answer = "bare"
    camera.move(worker, 250, 400, 100)
    assert camera.crossings == ["in", "out", "in"] and camera.alerted("direction") == [("in",)]


def test_a_crossing_with_a_helmet_does_not_excuse_the_next_without():
    camera = classifying("helmet", line="door", attributes=BARE)
    camera.move(worker, 200, 450, 100)
    camera.answer = "bare"
    camera.hold(5, IN_YARD)
    camera.move(worker, 450, 250, 100)
    assert camera.alerted("direction") == [("out",)]


def test_a_visit_to_the_zone_gives_its_alert_after_it_is_over():
    camera = classifying(None, zone="yard", attributes=BARE)
    camera.move(worker, 250, 380, 100)
    camera.move(worker, 380, 200, 100)
    camera.hold(5, worker(200))
    camera.answer = "bare"
    camera.hold(5, worker(200))
    ((zone, box),) = camera.alerted("zone", "box")
    assert zone == "yard" and box[0] > 300


@pytest.mark.parametrize("place", PLACES, ids=str)
@pytest.mark.parametrize(
    ("answers", "alerts"), [(["bare", "bare"], ["bare"]), (["bare"], []), (["bare", "helmet"], [])]
)
def test_an_object_that_leaves_early_is_judged_by_the_answers_that_it_had(place, answers, alerts):
    camera = classifying(None, attributes=BARE, **place)
    camera.move(worker, 200, 560, 300)
    camera.answer = in_turn(*answers, None)
    camera.move(worker, 560, 660, 300)
    assert not camera.alerts
    camera.hold(0.5)
    assert "object_left" in camera.event_summary()
    assert labels_in_alerts(camera) == alerts
    assert camera.stages.undecided_alerts == ({} if alerts else {"helmet": 1})


ENDINGS = {
    "stop": lambda camera: camera.restart(),
    "edit": lambda camera: camera.edit(min_score=0.1),
    "renaming": lambda camera: camera.edit(alerts={"x": None, "y": {"classes": ["car"]}}),
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("place", PLACES, ids=str)
@pytest.mark.parametrize(("answers", "alerts"), [(["bare", "bare"], ["bare"]), (["bare"], []), (["cap", "cap"], [])])
def test_a_wait_that_is_cut_short_is_judged_by_the_answers_so_far(ending, place, answers, alerts):
    camera = classifying(None, attributes=BARE, cooldown=60, **place)
    camera.sink.pictured_types = frozenset({ALERT})
    camera.move(worker, 200, 450, 300)
    camera.answer = in_turn(*answers, None)
    camera.hold(0.6, IN_YARD)
    assert not camera.alerts
    ENDINGS[ending](camera)
    assert labels_in_alerts(camera) == alerts
    assert len(camera.stages.alert_memory.cooldowns) == len(alerts)
    for alert in camera.alerts:
        assert alert.picture.box and alert.fields.items() >= place.items()
    camera.hold(3, IN_YARD)
    assert labels_in_alerts(camera) == alerts


def test_only_the_newest_waits_hold_pictures():
    crowd = []
    camera = classifying(None, line="door", attributes=BARE)
    camera.sink.pictured_types = frozenset({ALERT})
    for end in range(600, 360, -40):
        camera.move(worker, 280, 350, 150, *crowd)
        camera.move(worker, 355, end, 150, *crowd)
        crowd.append(worker(end))
        camera.hold(1, *crowd)
    camera.answer = "bare"
    camera.hold(1, *crowd)
    alerts = sorted(camera.alerts, key=lambda alert: alert.fields["track"])
    assert [alert.picture.box is not None for alert in alerts] == [False] * 2 + [True] * 4


def test_a_rider_is_judged_where_the_line_counts_the_vehicle():
    camera = classifying("bare", line="door", attributes=BARE)
    for x in range(100, 500, 15):
        camera.show(worker(x, 235), car(x, label="motorcycle", width=70, height=50))
    assert camera.event_summary("label", of="line") == [("line_crossed", "motorcycle")]
    assert camera.alerted("label") == [("person",)] and labels_in_alerts(camera) == ["bare"]


@pytest.mark.parametrize("was_there", [False, True])
def test_coming_to_match_gives_one_alert_in_a_stay(was_there):
    camera = ClassifiedCamera("helmet", zone="yard", attributes=BARE)
    if not was_there:
        camera.hold(1)
    for answer in ("helmet", "bare", "helmet", "bare"):
        camera.answer = answer
        camera.hold(6, IN_YARD)
        assert camera.label() == answer
    assert len(camera.alerts) == 1 and 6 <= camera.alert_times[0] < 13


@pytest.mark.parametrize(("options", "tracks"), [({}, [2]), ({"stays": "5s"}, [1, 2])], ids=str)
def test_a_classifier_that_loads_late_tells_what_was_there_from_what_has_arrived(options, tracks):
    camera = ClassifiedCamera(None, fps=5, zone="yard", attributes=BARE, **options)
    camera.hold(60, IN_YARD)
    camera.hold(60, IN_YARD, worker(550, score=0.7))
    camera.answer = "bare"
    camera.hold(3, IN_YARD, worker(550, score=0.7))
    assert [track for (track,) in camera.alerted("track")] == tracks


def test_a_new_alert_passes_over_who_matches_already_but_not_who_comes_to():
    answers = {1: "bare", 2: "helmet"}
    both = IN_YARD, worker(550, score=0.7)
    camera = classifying(lambda crop: answers[crop.track], classes=["car"])
    camera.hold(2, *both)
    camera.edit(classes=["person"], attributes=BARE)
    camera.hold(5, *both)
    answers[2] = "bare"
    camera.hold(5, *both)
    assert camera.alerted("track") == [(2,)]


def test_another_classifiers_opinion_is_no_change_in_the_object():
    camera = classifying("helmet", zone="yard", attributes=BARE)
    camera.hold(2, IN_YARD)
    camera.scenes.note_new_classifier("helmet")
    camera.answer = "bare"
    camera.hold(2, IN_YARD)
    assert camera.label() == "bare" and not camera.alerts


@pytest.mark.parametrize(("first", "second_of_alert"), [(None, 21), ("bare", 21), ("helmet", 32)])
def test_a_stay_counts_from_when_the_object_last_had_another_label(first, second_of_alert):
    camera = classifying(first, zone="yard", attributes=BARE, stays="20s")
    camera.hold(9, IN_YARD)
    camera.answer = "bare"
    camera.hold(30, IN_YARD)
    assert camera.alert_times == [pytest.approx(second_of_alert, abs=1)]
    assert camera.alerted("dwell") == [(pytest.approx(20, abs=0.11),)]


def test_only_matching_objects_add_up_to_at_least():
    answers = {1: "bare", 2: "helmet", 3: "helmet"}
    group = [worker(400), worker(480, score=0.7), worker(560, score=0.6)]
    camera = classifying(lambda crop: answers[crop.track], zone="yard", attributes=BARE, at_least=2)
    camera.hold(5, *group)
    assert not camera.alerts
    answers[3] = "bare"
    camera.hold(5, *group)
    assert camera.alerted("count") == [(2,)]


@pytest.mark.parametrize("options", [{}, {"stays": "2s"}, {"at_least": 2}], ids=str)
def test_a_restart_with_a_slow_classifier_repeats_no_alert(options):
    pair = IN_YARD, worker(550, score=0.7)
    camera = classifying("bare", fps=5, zone="yard", attributes=BARE, **options)
    camera.hold(5, *pair)
    before = len(camera.alerts)
    camera.restart()
    camera.answer = None
    camera.hold(90, *pair)
    camera.answer = "bare"
    camera.hold(5, *pair)
    assert camera.label() == "bare" and len(camera.alerts) == before > 0


def ride(camera, start, end):
    for x in range(start, end, 15):
        camera.show(worker(x, 235), car(x, label="motorcycle", width=70, height=50))


def watching_riders(**keywords):
    """Returns a camera whose classifier looks at riders and at their vehicles, and gives no answer yet."""
    return classifying(None, classifiers={"helmet": {**HELMET, "classes": None}}, attributes=BARE, **keywords)


def test_a_rider_and_their_vehicle_give_one_alert_after_their_visit_is_over():
    strip = {"points": [[0.3, 0.1], [0.5, 0.1], [0.5, 0.9], [0.3, 0.9]]}
    camera = watching_riders(camera={"zones": {"strip": strip}}, zone="strip")
    ride(camera, 100, 450)
    parked = worker(450, 235), car(450, label="motorcycle", width=70, height=50)
    camera.hold(4, *parked)
    camera.answer = "bare"
    camera.hold(2, *parked)
    assert len(camera.alerts) == 1


def test_a_rider_and_their_vehicle_give_one_alert_if_their_attributes_are_known_only_as_they_leave():
    camera = watching_riders()
    ride(camera, 100, 560)
    camera.answer = "bare"
    ride(camera, 565, 670)
    camera.hold(3)
    assert len(camera.alerts) == 1


def test_a_group_that_crosses_together_keeps_its_one_picture():
    camera = classifying(None, line="door", attributes=BARE)
    camera.sink.pictured_types = frozenset({ALERT})
    for x in range(250, 450, 10):
        group = [worker(x, y, height=30) for y in range(140, 320, 32)]
        camera.show(*group)
    camera.answer = "bare"
    camera.hold(3, *group)
    assert len(camera.alerts) == len(group)
    assert all(alert.picture.box and alert.picture.box[0] < 350 for alert in camera.alerts)
