"""The classes of classifiers, and the attributes that alerts ask for, as people type them."""

import json

import pytest

from edge.config.attribute_checks import check_alert_labels, classifier_warnings
from edge.config.reference import canonical
from edge.config.tree import ConfigError
from edge.core.errors import UserError
from edge.scene.rules import make_plan
from edge.tools.alert_trial import make_trial

LABELS = ("person", "car", "truck", "dog", "cat")
SITE = """\
detection: {classes: [person, vehicle, dog], merge: {vehicle: [car, truck]}}
cameras:
  front: {source: 0, zones: {kennel: {points: [[0, 0], [1, 0], [1, 1]], classes: [dog]}}}
classifiers:
  helmet: {source: "https://example.org/helmet.onnx", classes: [person]}
  colour: {source: "https://example.org/colour.onnx", classes: [vehicle], labels: [red, Blue]}
alerts:
  wanted:
"""
FIRST_LINE = SITE.count("\n") + 1


def with_alert(*lines):
    return SITE + "".join(f"    {line}\n" for line in lines)


def plan_fault(config):
    with pytest.raises(ConfigError) as raised:
        make_plan(config, LABELS, located=True)
    (problem,) = raised.value.problems
    return problem.place.line, problem.key, problem.message


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        ("bare", ["bare"]),
        ("[bare, no helmet]", ["bare", "no helmet"]),
        ("no", ["no"]),
        ("[true, Off, 1, 01, 1.0]", ["true", "Off", "1", "01", "1.0"]),
        ("'null'", ["null"]),
    ],
)
def test_labels_stay_text(read, typed, labels):
    config = read(with_alert("attributes:", f"  helmet: {typed}"))
    assert canonical(config)["alerts"]["wanted"]["attributes"] == {"helmet": labels}
    check_alert_labels(config, "helmet", [label.upper() for label in labels])


@pytest.mark.parametrize(
    ("line", "key", "saying"),
    [
        ("attributes: {helmut: bare}", "attributes", "did you mean helmet?"),
        ("attributes: bare", "attributes", "such as `helmet: bare`"),
        ("attributes: [helmet]", "attributes", "such as `helmet: bare`"),
        ("attributes: {helmet: }", "attributes.helmet", "it has no label"),
        ("attributes: {helmet: bare, cap}", "attributes.cap", "in brackets"),
        ("attributes: {helmet: []}", "attributes.helmet", "found 0 entries"),
        ("attributes: {colour: [blue, gren]}", "attributes.colour", "has no label 'gren'"),
        ("{classes: [person, dog], attributes: {helmet: bare}}", "classes", "classifiers.helmet.classes lacks it"),
    ],
)
def test_a_fault_has_its_line_and_a_remedy(faults, line, key, saying):
    ((found_line, found_key, message),) = faults(with_alert(line))
    assert (found_line, found_key) == (FIRST_LINE, f"alerts.wanted.{key}") and saying in message


def test_a_label_that_the_loaded_classifier_lacks_has_its_line(read):
    config = read(with_alert("attributes:", "  colour: red", "  helmet:", "  - bare", "  - bear"))
    with pytest.raises(ConfigError) as raised:
        check_alert_labels(config, "helmet", ("bare", "helmet"))
    (problem,) = raised.value.problems
    assert (problem.place.line, problem.key) == (FIRST_LINE + 4, "alerts.wanted.attributes.helmet")
    assert "no label 'bear'" in problem.message and "bare" in problem.message


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("{zone: kennel, attributes: {helmet: bare}}", "attributes"),
        ("{attributes: {helmet: bare, colour: red}}", "attributes"),
        ("{classes: [3], attributes: {helmet: bare}}", "classes"),
    ],
)
def test_an_alert_whose_objects_the_classifier_never_sees_is_refused(read, line, key):
    found_line, found_key, message = plan_fault(read(with_alert(line)))
    assert (found_line, found_key) == (FIRST_LINE, f"alerts.wanted.{key}") and "classifiers.helmet.classes" in message


@pytest.mark.parametrize(("name", "saying"), [("persn", "did you mean person?"), ("cat", "detection.classes has none")])
def test_a_classifiers_classes_are_checked_against_the_detector(read, name, saying):
    text = with_alert("cooldown: 1s").replace("classes: [person]}", f"classes: [{name}]}}")
    line, key, message = plan_fault(read(text))
    assert (line, key) == (5, "classifiers.helmet.classes") and saying in message


@pytest.mark.parametrize("name", ["vehicle", "Truck", "1"])
def test_a_merged_label_or_a_member_selects_the_group(read, name):
    plan = make_plan(read(with_alert("attributes: {colour: red}").replace("[vehicle]", f"[{name}]")), LABELS, True)
    rules = plan.cameras["front"]
    assert rules.classifiers["colour"].labels == rules.alerts["wanted"].condition.labels == {"vehicle"}


def test_a_trial_has_a_class_and_attributes_that_would_fire(read):
    record = json.loads(make_trial(read(with_alert("attributes: {colour: [red, blue]}")), "wanted").record)
    assert (record["label"], record["attributes"]) == ("vehicle", {"colour": {"label": "red", "score": 1.0}})


def test_a_classifier_needs_a_detector(read):
    with pytest.raises(UserError, match=r"classifiers\.helmet: the model is a classifier too"):
        make_plan(read(with_alert("cooldown: 1s")), LABELS, located=False)


@pytest.mark.parametrize(("tracking", "warnings"), [("false", 2), ("null", 0)])
def test_classifiers_that_no_camera_tracks_for_are_warned_of(read, tracking, warnings):
    config = read(SITE, "alerts=null", "cameras.front.zones=null", f"cameras.front.tracking={tracking}")
    assert len(list(classifier_warnings(config))) == warnings
