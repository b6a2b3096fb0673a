"""An alert's options, as people type them, and the alerts that could never fire."""

import json

import pytest
import yaml

from edge.config.display import as_written, to_yaml
from edge.config.layers import merged_layers
from edge.config.reference import canonical
from edge.config.tree import ConfigError
from edge.scene.rules import make_plan
from edge.tools.alert_trial import make_trial

LABELS = ("person", "car", "truck", "dog", "cat")
SITE = """\
detection: {classes: [person, vehicle, dog], merge: {vehicle: [car, truck]}}
cameras:
  front:
    source: 0
    zones: {porch: {points: [[0, 0], [1, 0], [1, 1]], classes: [person, dog]}}
    lines:
      gate: {points: [[0.2, 0], [0.2, 1]], classes: [vehicle]}
      door: {points: [[0.8, 0], [0.8, 1]], classes: [person]}
      kerb: {points: [[0.5, 0], [0.5, 1]]}
    routes: {in: {from: gate, to: kerb}, out: {from: kerb, to: gate}}
  back: {source: 1, classes: [person]}
alerts:
"""
NAME_LINE = SITE.count("\n") + 1


def with_alert(*lines):
    return SITE + "  visitor:\n" + "".join(f"    {line}\n" for line in lines)


def labels_by_camera(config):
    cameras = make_plan(config, LABELS, located=True).cameras
    return {name: rules.alerts["visitor"].condition.labels for name, rules in cameras.items() if rules.alerts}


def shown(read, line):
    return canonical(read(with_alert(line)))["alerts"]["visitor"][line.partition(":")[0]]


@pytest.mark.parametrize(
    "typed, clean",
    [
        ('["22:00-06:00"]', ["22:00-06:00"]),
        ("22:00-06:00", ["22:00-06:00"]),
        ("[7:00-9:30, 16:00 - 18:00]", ["07:00-09:30", "16:00-18:00"]),
        ("7:00-9:30, 16:00-18:00", ["07:00-09:30", "16:00-18:00"]),
        ("22:00\u201306:00", ["22:00-06:00"]),
        ("22:00 \u2014 6:00", ["22:00-06:00"]),
        ("22.00 to 6.00", ["22:00-06:00"]),
        ("10 p.m. until 6 a.m.", ["22:00-06:00"]),
        ("22h30-6h", ["22:30-06:00"]),
        ("noon-midnight", ["12:00-24:00"]),
        ("8-12; 13-17 and 20-22,", ["08:00-12:00", "13:00-17:00", "20:00-22:00"]),
        ("22-6", ["22:00-06:00"]),
        ("2200-0600", ["22:00-06:00"]),
        ("22:00:00-06:00:00", ["22:00-06:00"]),
        ("10pm-6:30 AM", ["22:00-06:30"]),
        ("12am-12pm", ["00:00-12:00"]),
        ("11:00-05:00", ["11:00-05:00"]),
        ("12:00-11:00", ["12:00-11:00"]),
        ("18:00-24:00", ["18:00-24:00"]),
        ("18:00-00:00", ["18:00-24:00"]),
        ("24:00-06:00", ["24:00-06:00"]),
        ("00:00-00:00", ["00:00-24:00"]),
        ("8:00-8:00", ["08:00-08:00"]),
    ],
)
def test_hours(read, typed, clean):
    assert shown(read, f"hours: {typed}") == clean
    assert shown(read, f"hours: {clean}") == clean


@pytest.mark.parametrize(
    "typed, clean",
    [
        ("[mon, tue]", ["mon", "tue"]),
        ("Mon", ["mon"]),
        ("[monday, THURS, Su., Fridays]", ["mon", "thu", "sun", "fri"]),
        ("mon-fri", ["mon-fri"]),
        ("Friday \u2013 Monday", ["fri-mon"]),
        ("monday to wed, sat", ["mon-wed", "sat"]),
        ("[weekdays, weekend]", ["mon-fri", "sat-sun"]),
        ("Weekday", ["mon-fri"]),
        ("tue-tue", ["tue"]),
        ("Monday through Friday", ["mon-fri"]),
        ("Sat & Sun", ["sat", "sun"]),
        ("daily", ["mon-sun"]),
    ],
)
def test_days(read, typed, clean):
    assert shown(read, f"days: {typed}") == clean


@pytest.mark.parametrize("typed", ["1m30s", "1 min 30 sec", "90 Seconds", "1.5 minutes", "0h1m30s", "9e1s", "90"])
def test_durations(read, typed):
    assert shown(read, f"stays: {typed}") == "90s"


@pytest.mark.parametrize("typed", ["1h30", "1:30", "1m-30s", "1m30x"])
def test_a_duration_needs_a_unit_for_each_part(faults, typed):
    [(_, _, message)] = faults(with_alert(f"stays: {typed}"))
    assert "is not a duration" in message


def test_a_range_of_days_may_cross_the_weekend(read):
    plan = make_plan(read(with_alert("days: fri-mon")), LABELS, located=True)
    assert plan.cameras["back"].alerts["visitor"].schedule.days == {4, 5, 6, 0}


def test_what_config_show_prints_reads_back_the_same(read, tmp_path):
    config = read(with_alert("camera: front", "zone: porch", "hours: [22-6]", "days: [mon-wed, sat]", "stays: 90s"))
    text = to_yaml(as_written(config, merged_layers(tmp_path / "edge.yaml", [], [])))
    assert yaml.safe_load(text)["alerts"]["visitor"]["days"] == ["mon-wed", "sat"]
    assert read(text).alerts == config.alerts


@pytest.mark.parametrize(
    "lines, key, saying",
    [
        (["camera: frnt"], "camera", "there is no camera 'frnt'; did you mean front?"),
        (["camera: Front"], "camera", "did you mean front?"),
        (["camera: front", "zone: proch"], "zone", "camera front has no zone 'proch'; did you mean porch?"),
        (["zone: proch"], "zone", "no camera has a zone 'proch'; did you mean porch?"),
        (["camera: back", "zone: porch"], "zone", "add it under the camera's `zones`"),
        (["camera: front", "zone: door"], "zone", "that is a line, so write `line: door`"),
        (["camera: front", "line: dor"], "line", "did you mean door?"),
        (["camera: front", "route: north"], "route", "choose from in, out"),
        (["camera: front", "zone: porch", "line: door"], "line", "one place"),
        (["camera: front", "line: door", "stays: 5s"], "stays", "use a zone"),
        (["camera: front", "route: in", "at_least: 2"], "at_least", "use a zone"),
        (["direction: in"], "direction", "only a line has a direction"),
        (["min_score: 60"], "min_score", "write 0.6"),
        (["min_score: 1"], "min_score", "would not fire"),
        (["at_least: 0"], "at_least", "from 1"),
        (["attributes: {helmet: bare}"], "attributes", "there is no classifier"),
        (["hours: []"], "hours", "found 0 entries"),
        (["hours: 22:00"], "hours[0]", "give its start and its end"),
        (["hours: 22:00-25:00"], "hours[0]", "there is no time 25:00"),
        (["hours: 9:60-10:00"], "hours[0]", "there is no time 9:60"),
        (["hours: 9-5"], "hours[0]", "which times are after noon"),
        (["hours: 1-5pm"], "hours[0]", "which times are after noon"),
        (["days: mon wed"], "days[0]", "put commas between days"),
        (["hours: sunset-sunrise"], "hours[0]", "'sunset' is not a time of day"),
        (["days: [mon, tusday]"], "days[1]", "did you mean tuesday?"),
        (["days: [1]"], "days[0]", "choose from monday"),
        (["days: mon-wed-fri"], "days[0]", "not a range of days"),
    ],
)
def test_a_fault_has_its_line_and_a_remedy(faults, lines, key, saying):
    ((line, found_key, message),) = faults(with_alert(*lines))
    assert found_key == f"alerts.visitor.{key}" and saying in message
    assert line == NAME_LINE + len(lines)


def test_more_objects_than_a_frame_can_have_are_refused(faults):
    ((line, key, message),) = faults(with_alert("at_least: 101"))
    assert (line, key) == (NAME_LINE, "alerts.visitor.at_least") and "detection.max_detections (100)" in message


@pytest.mark.parametrize("text", ["  visitor: {}\n", "  visitor:\n", "  visitor: {zone: null}\n"])
def test_an_empty_alert_is_a_fault(faults, text):
    ((line, key, message),) = faults(SITE + text)
    assert (line, key) == (NAME_LINE, "alerts.visitor") and "empty" in message


def test_a_later_layer_can_remove_an_alert(read):
    assert read(with_alert("camera: front"), "alerts.visitor=null").alerts == {}


def test_a_camera_without_tracking_has_no_alerts(read, faults):
    ((line, _, message),) = faults(with_alert("camera: back"), "cameras.back.tracking=false")
    assert line == NAME_LINE and "cameras.back.tracking is false" in message
    assert list(labels_by_camera(read(with_alert("classes: person"), "cameras.back.tracking=false"))) == ["front"]


@pytest.mark.parametrize(
    "lines, labels, trial",
    [
        (["classes: person"], {"side": {"person"}, "front": {"person"}, "back": {"person"}}, ("side", "person")),
        (["zone: porch"], {"front": {"person", "dog"}}, ("front", "person")),
        (["line: gate"], {"front": {"vehicle"}}, ("front", "vehicle")),
        (["route: in"], {"front": {"vehicle"}}, ("front", "vehicle")),
        (["classes: dog"], {"front": {"dog"}}, ("front", "dog")),
        (["classes: [dog, car]"], {"side": {"vehicle"}, "front": {"dog", "vehicle"}}, ("side", "car")),
    ],
)
def test_an_alert_without_a_camera_watches_those_that_it_fits(read, lines, labels, trial):
    text = with_alert(*lines).replace("cameras:\n", "cameras:\n  side: {source: 2, classes: [person, truck]}\n")
    config = read(text)
    assert labels_by_camera(config) == labels
    record = json.loads(make_trial(config, "visitor").record)
    assert (record["camera"], record["label"]) == trial


def test_a_trial_has_the_fields_of_a_real_alert(read):
    on_route = read(with_alert("route: in"), "cameras.front.routes.in.distance=20m")
    record = json.loads(make_trial(on_route, "visitor").record)
    assert (record["route"], record["seconds"], record["speed_kmh"]) == ("in", 2, 36)
    assert json.loads(make_trial(read(with_alert("stays: 20s")), "visitor").record)["dwell"] == 20


def test_other_faults_and_unknown_values_do_not_hide_or_invent_any(read, faults):
    found = faults(with_alert("camera: front", "zone: proch"), "cameras.back=7", "detection.max_detections=x")
    assert {key for _, key, _ in found} == {"alerts.visitor.zone", "cameras.back", "detection.max_detections"}
    assert len(faults(with_alert("camera: front", "zone: porch"), "cameras.front.zones=7")) == 1
    for lines in (["camera: ${UNSET}", "zone: porch"], ["zone: ${UNSET}"], ["at_least: ${UNSET}", "min_score: ${NO}"]):
        assert read(with_alert(*lines), portable=True, need_camera=True).alerts


def test_a_min_score_below_that_of_detection_gets_a_warning(read, caplog):
    read(with_alert("min_score: 0.2"), "cameras.back.limits.person.min_score=0.1", need_camera=True)
    assert caplog.text == ""
    read(with_alert("min_score: 0.2"), need_camera=True)
    assert "alerts.visitor.min_score: it has no effect" in caplog.text


@pytest.mark.parametrize(
    "lines, saying",
    [
        (["classes: [persn]"], "the model has no class 'persn'; did you mean person?"),
        (["classes: [vehicel]"], "did you mean vehicle?"),
        (["classes: [cat]"], "cat never gets here, as detection.classes lacks it"),
        (["camera: back", "classes: [person, dog]"], "dog never gets here, as cameras.back.classes lacks it"),
        (["camera: front", "zone: porch", "classes: [car]"], "cameras.front.zones.porch.classes lacks it"),
        (["line: door", "classes: [dog]"], "cameras.front.lines.door.classes lacks it"),
        (["camera: front", "route: in", "classes: [person]"], "cameras.front.lines.gate.classes lacks it"),
    ],
)
def test_a_class_that_cannot_get_to_the_alert_is_refused(read, lines, saying):
    with pytest.raises(ConfigError) as caught:
        make_plan(read(with_alert(*lines)), LABELS, located=True)
    ((place, key, message),) = caught.value.problems
    assert (place.line, key) == (NAME_LINE + len(lines), "alerts.visitor.classes") and saying in message


def test_a_route_that_no_class_can_complete_is_refused(read):
    config = read(with_alert("route: in"), "cameras.front.routes.in.to=door")
    with pytest.raises(ConfigError, match="cameras.front.routes.in: its two lines have no class in common"):
        make_plan(config, LABELS, located=True)


def test_a_classifier_has_no_alerts(read):
    config = read("cameras: {a: {source: 0}}\nalerts: {visitor: {classes: dog}}")
    with pytest.raises(ConfigError, match=r"edge\.yaml:2: alerts\.visitor: the model is a classifier"):
        make_plan(config, LABELS, located=False)


@pytest.mark.parametrize("name", ["vehicle", "Truck", "1"])
def test_a_merged_class_goes_by_its_label_or_a_member(read, name):
    plan = make_plan(read(with_alert("camera: front", f"classes: {name}")), LABELS, located=True)
    assert plan.cameras["front"].alerts["visitor"].condition.labels == {"vehicle"}


@pytest.mark.parametrize(
    "text, tracked",
    [
        ("", []),
        ("alerts: {visitor: {camera: b}}", ["b"]),
        ("alerts: {visitor: {classes: person}}", ["a", "b"]),
        ("plugins: {gate: {source: gate.py}}", ["a", "b"]),
    ],
)
def test_alerts_and_plugins_turn_tracking_on(read, text, tracked):
    config = read("cameras: {a: {source: 0}, b: {source: 1}}\n" + text, check_files=False)
    assert [name for name, rules in make_plan(config, LABELS, True).cameras.items() if rules.tracking] == tracked
