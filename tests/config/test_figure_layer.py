"""The figures that the page saved, as every command loads them."""

import json
import os

import pytest

from edge.config.figure_file import layer_file, read_layer, write_layer
from edge.config.figure_layer import FigureLayer, SavedFigure
from edge.config.figures import plain_figures
from edge.config.layers import merged_layers
from edge.config.load import default_paths, load, override, parse_setting
from edge.config.tree import ConfigError
from edge.config.written_figures import written_digest
from edge.core.limits import SAVED_FIGURES_BYTES
from tests.helpers import edge
from tests.unprivileged import start_python_unprivileged

ACROSS = [[0, 0.5], [1, 0.5]]
UPRIGHT = [[0.5, 0], [0.5, 1]]
CORNER = [[0, 0], [0.4, 0], [0.4, 0.4]]
FILE = """\
cameras:
  a:
    source: csi://0
    lines:
      door: {points: [[0, 0.5], [1, 0.5]], classes: [person]}
    zones:
      porch: {points: [[0, 0], [0.4, 0], [0.4, 0.4]]}
"""


class Unit:
    def __init__(self, folder):
        self.file = folder / "edge.yaml"
        self.file.write_text(FILE)
        self.layer = layer_file(default_paths(self.file).state)
        self.layer.parent.mkdir(parents=True)

    def save(self, figures, camera="a"):
        files = merged_layers(self.file, [], [])
        saved = [SavedFigure(camera, key, figures[key], (written_digest(files, camera, key),)) for key in figures]
        write_layer(FigureLayer(self.layer, tuple(saved)))

    def drop_in(self, text):
        path = self.file.with_name("edge.yaml.d") / "unit.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def load(self, *overrides, **options):
        return load(self.file, overrides, check_files=False, need_camera=True, **options)

    def figures(self, *overrides):
        return plain_figures(self.load(*overrides).cameras["a"])


@pytest.fixture
def unit(tmp_path):
    return Unit(tmp_path)


def test_saved_figures_replace_add_and_remove(unit):
    unit.save({"lines.door": {"points": UPRIGHT}, "zones.porch": None, "ignore": [CORNER], "region": [0, 0, 1, 0.9]})
    assert unit.figures() == {
        "lines": {"door": {"points": UPRIGHT}},  # without the file's classes
        "zones": {},
        "routes": {},
        "ignore": [CORNER],
        "region": [0, 0, 1, 0.9],
    }
    assert unit.load().saved_figures == {"a": ("ignore", "lines.door", "region", "zones.porch")}


@pytest.mark.parametrize(
    "old, new, is_taken_back",
    [
        ("[1, 0.5]", "[1, 0.6]", True),
        ("[person]", "[car]", True),
        ("door:", "gate:", True),
        ("[1, 0.5]", "\n        [1.0, '0.50']", False),
        ("cameras:", "# A comment\ndetection: {min_score: 0.9}\ncameras:", False),
        ("[0.4, 0.4]", "[0.4, 0.3]", False),
    ],
)
def test_only_an_edit_of_the_same_figure_takes_it_back(unit, old, new, is_taken_back):
    unit.save({"lines.door": {"points": UPRIGHT}})
    unit.file.write_text(FILE.replace(old, new))
    assert (unit.figures()["lines"].get("door") != {"points": UPRIGHT}) == is_taken_back
    assert (not unit.load().saved_figures) == is_taken_back


def test_null_in_a_drop_in_takes_back_a_figure_that_only_the_page_had(unit):
    unit.save({"lines.new": {"points": UPRIGHT}})
    unit.drop_in("cameras: {a: {lines: {new: null}}}")
    assert list(unit.figures()["lines"]) == ["door"]


def test_flags_come_after_the_layer(unit):
    unit.save({"lines.door": {"points": UPRIGHT}})
    anchor = parse_setting("cameras.a.lines.door.anchor=center")
    assert unit.figures(anchor)["lines"] == {"door": {"points": UPRIGHT, "anchor": "center"}}
    source = [override("--source", {"cameras": None}), override("--source", {"cameras": {"a": {"source": "0"}}})]
    config = unit.load(*source)
    assert (config.cameras["a"].lines, config.saved_figures) == ({}, {})


def test_the_layer_is_that_of_the_configured_state_folder(unit, tmp_path):
    unit.save({"zones.porch": None})
    elsewhere = parse_setting(f"paths.state={tmp_path / 'elsewhere'}")
    assert list(unit.figures(elsewhere)["zones"]) == ["porch"]
    unit.layer.parent.rename(tmp_path / "elsewhere")
    assert unit.figures(elsewhere)["zones"] == {}


def test_a_removed_camera_is_not_brought_back_and_keeps_its_figures(unit, caplog):
    unit.save({"lines.new": {"points": UPRIGHT}})
    unit.file.write_text(FILE.replace("  a:", "  b:"))
    assert list(unit.load().cameras) == ["b"]
    assert f"{unit.layer}: cameras.a: the page saved lines.new for this camera" in caplog.text
    unit.file.write_text(FILE)
    assert "new" in unit.figures()["lines"]


def test_only_a_fault_that_the_layer_causes_names_it(unit):
    unit.save({"zones.porch": None})
    unit.drop_in("alerts: {visitor: {zone: porch}}\ndetection: {min_score: 7}")
    with pytest.raises(ConfigError) as refusal:
        unit.load()
    conflict, own_fault = str(refusal.value).splitlines()
    assert "alerts.visitor.zone" in conflict and str(unit.layer) in conflict and "change it on the page" in conflict
    assert "min_score" in own_fault and str(unit.layer) not in own_fault


def stored(key, figure, camera="a"):
    return json.dumps({"format": 1, "cameras": {camera: {key: {"figure": figure, "replaces": [None]}}}})


DAMAGE = {
    "empty": "",
    "cut off": stored("region", [0, 0, 1, 1])[:-5],
    "a list": "[]",
    "nested": "[" * 100_000,
    "another format": '{"format": 2}',
    "too large": stored("region", [0, 0, 1, 1]) + " " * SAVED_FIGURES_BYTES,
    "a source": stored("source", "gst:hunter2"),
    "a part of a figure": stored("lines.door.classes", ["hunter2"]),
    "another option in a figure": stored("lines.new", {"points": UPRIGHT, "source": "hunter2"}),
    "a variable": stored("lines.new", {"points": UPRIGHT, "classes": ["${SECRET}"]}),
    "a terminal's escape": stored("lines.new", {"points": UPRIGHT, "classes": ["\x1b[2J"]}),
    "a wrong point": stored("lines.new", {"points": [[0, 0], ["hunter2", 1]]}),
    "a wrong camera": stored("region", [0, 0, 1, 1], camera="a.b"),
}


@pytest.mark.parametrize("damage", [*DAMAGE, "a link", "a pipe", "a folder"])
def test_a_layer_with_anything_but_figures_is_named_and_not_used(unit, damage, caplog, monkeypatch, tmp_path):
    monkeypatch.setenv("SECRET", "hunter2")
    without_layer = unit.load()
    if damage == "a link":
        (tmp_path / "other").write_text(stored("region", [0, 0, 1, 1]))
        unit.layer.symlink_to(tmp_path / "other")
    elif damage == "a pipe":
        os.mkfifo(str(unit.layer))
    elif damage == "a folder":
        unit.layer.mkdir()
    else:
        unit.layer.write_text(DAMAGE[damage])
    assert unit.load() == without_layer
    assert f"cannot be read from {unit.layer}" in caplog.text and "hunter2" not in caplog.text


def test_a_tag_in_the_layer_is_plain_text(unit):
    unit.layer.write_text(stored("lines.new", {"points": UPRIGHT, "classes": ["!file edge.yaml"]}))
    assert unit.figures()["lines"]["new"]["classes"] == ["!file edge.yaml"]


NEEDS_SAVED_LINE = "cameras: {a: {routes: {through: {from: door, to: new}}}}\nalerts: {trip: {route: through}}"


def test_a_user_who_may_not_read_the_layer_is_told_and_can_go_on(unit, tmp_path, monkeypatch):
    unit.save({"lines.new": {"points": UPRIGHT}})
    unit.drop_in(NEEDS_SAVED_LINE)
    assert list(unit.load().alerts) == ["trip"]
    start_python_unprivileged(tmp_path, monkeypatch)
    unit.layer.parent.chmod(0)
    try:
        told = edge("config", "check", "-c", unit.file).err
    finally:
        unit.layer.parent.chmod(0o700)
    assert "Permission denied; let this user read it, or try with sudo" in told
    assert "alerts.trip.route" in told and "It is left out" in told


def test_a_portable_check_only_warns_of_a_missing_figure(unit, caplog):
    unit.drop_in(NEEDS_SAVED_LINE)
    with pytest.raises(ConfigError, match="no line 'new'"):
        unit.load()
    unit.save({"zones.porch": None})
    assert list(unit.load(portable=True).cameras["a"].zones) == ["porch"]  # this machine is not the unit
    assert "no line 'new'" in caplog.text and "only on a unit whose page has saved that figure" in caplog.text
    unit.drop_in(NEEDS_SAVED_LINE.replace("route: through", "route: through, cooldown: soon"))
    with pytest.raises(ConfigError, match="cooldown"):
        unit.load(portable=True)


@pytest.mark.parametrize(
    "lines", ["{door: {points: [[0, 0], [1, 1]]}}", "{door: {classes: [car]}}", "{door: null}", "null"]
)
def test_a_drop_in_that_overrides_a_figure_is_named_by_the_check_alone(unit, caplog, lines):
    drop_in = unit.drop_in(f"cameras: {{a: {{lines: {lines}}}}}")
    unit.load()
    assert not caplog.messages
    notes = edge("config", "check", "-c", unit.file).err
    assert notes.startswith(f"{unit.file}:5: cameras.a.lines.door: {drop_in}:1 overrides this figure")


def test_a_drop_in_that_adds_or_repeats_a_figure_is_not(unit):
    unit.drop_in(json.dumps({"cameras": {"a": {"lines": {"door": {"points": ACROSS}, "new": {"points": UPRIGHT}}}}}))
    assert list(unit.figures()["lines"]) == ["door", "new"]
    assert not edge("config", "check", "-c", unit.file).err


def test_what_is_written_is_read_again(unit):
    layer = FigureLayer(unit.layer, (SavedFigure("a", "lines.x", {"points": ACROSS, "classes": ["é"]}, ("0f",)),))
    write_layer(layer)
    assert read_layer(unit.layer) == layer
