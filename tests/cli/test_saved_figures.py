"""What commands, the status and the installer do with the figures that the page has saved."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from edge.config.figure_file import layer_file, read_layer, write_layer
from edge.config.figure_layer import FigureLayer, SavedFigure
from edge.config.figures import plain_figures
from edge.config.layers import merged_layers
from edge.config.load import load
from edge.config.written_figures import written_digest
from tests.helpers import edge, status, until
from tests.tools.doctor.test_report import archive_parts
from tests.vm.guest import save_zone, zones_on_page
from tests.web.access import EDIT_TOKEN
from tests.web.conftest import http_request, http_site, url

FILES = """
paths: {state: state}
cameras:
  gate:
    source: csi://0
    zones:
      yard: {points: [[0, 0], [1, 0], [1, 1]], classes: [car], anchor: center}
    lines:
      near: {points: [[0.2, 0], [0.2, 1]]}
      far: {points: [[0.8, 0], [0.8, 1]]}
      old: {points: [[0.5, 0], [0.5, 1]]}
    routes:
      drive: {from: near, to: far, distance: 10m}
    region: [0, 0, 0.9, 1]
  side: {source: csi://1}
"""
TRIANGLE = [[0.1, 0.1], [0.6, 0.1], [0.6, 0.7]]
SAVED = {
    "zones.yard": {"points": TRIANGLE},  # without the options that the file has
    "zones.no": {"points": TRIANGLE, "classes": ["traffic light"]},  # YAML would take this name for `false`
    "lines.old": None,
    "routes.drive": {"from": "far", "to": "near"},
    "ignore": [[[0, 0], [0.1, 0], [0, 0.1]]],
    "region": None,
}


class Unit:
    def __init__(self, folder):
        self.file = folder / "edge.yaml"
        self.file.write_text(FILES)
        self.layer_file = layer_file(folder / "state")

    def save(self, figures, camera="gate"):
        """Replaces the layer with one that the page would have saved over the present files."""
        files = merged_layers(self.file, [], [])
        saved = [SavedFigure(camera, key, figures[key], (written_digest(files, camera, key),)) for key in figures]
        write_layer(FigureLayer(self.layer_file, tuple(saved)))

    def saved(self):
        return {figure.key: figure.value for figure in read_layer(self.layer_file).figures}

    def drop_in(self, text):
        path = Path(f"{self.file}.d", "90-page.yaml")
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def config(self, *arguments, **options):
        return edge("config", *arguments, "-c", self.file, **options)

    def back_up(self, action):
        subprocess.check_call([sys.executable, "-m", "edge.cli.figure_backup", action, str(self.file)])


@pytest.fixture
def unit(tmp_path):
    unit = Unit(tmp_path)
    unit.save(SAVED)
    return unit


def test_show_names_the_layer_of_each_saved_figure_and_of_no_other(unit):
    shown = unit.config("show").out
    assert [line.strip() for line in shown.splitlines() if "#" in line] == [
        f"{start} on the page, in {unit.layer_file}"
        for start in (
            "region: null  # region removed",
            "ignore:  # saved",
            "yard:  # saved",
            "'no':  # saved",
            "lines:  # old removed",
            "drive:  # saved",
        )
    ]
    assert yaml.safe_load(shown) == json.loads(unit.config("show", "--json").out)


def test_the_printed_yaml_takes_every_figure_back_unchanged(unit):
    before = load(unit.file)
    assert set(before.saved_figures["gate"]) == set(SAVED)
    printed = unit.config("figures").out
    assert "points: [[0.1, 0.1], [0.6, 0.1], [0.6, 0.7]]" in printed
    unit.drop_in(printed)
    after = load(unit.file)
    assert not after.saved_figures
    assert plain_figures(after.cameras["gate"]) == plain_figures(before.cameras["gate"])
    assert unit.config("figures").out == ""


@pytest.mark.parametrize("flags", [[], ["--reset"]])
def test_figures_of_a_camera_that_is_gone_are_shown_beside_the_yaml(unit, flags):
    unit.save({"zones.porch": {"points": TRIANGLE}}, camera="gone")
    result = unit.config("figures", *flags)
    assert result.out == "" and f'cameras.gone.zones.porch: {{"points": {TRIANGLE}}}' in result.err


def test_a_reset_prints_what_it_drops_and_leaves_no_file(unit):
    printed = unit.config("figures").out
    assert unit.config("figures", "--reset").out == printed
    assert list(unit.layer_file.parent.iterdir()) == []
    assert "no figures" in unit.config("figures", "--reset").err


def test_a_reset_that_would_leave_an_alert_without_its_figure_is_refused(unit):
    unit.drop_in("alerts: {visitor: {zone: 'no'}}")
    assert "alerts.visitor.zone would be left without" in unit.config("figures", "--reset", expect=2).err
    assert unit.saved() == SAVED


def test_a_damaged_layer_is_an_error_that_a_reset_ends(unit):
    unit.layer_file.write_text("{")
    assert "it is damaged" in unit.config("figures", expect=2).err
    unit.config("figures", "--reset")
    assert not unit.layer_file.exists()


def test_the_installers_check_ignores_the_layer_and_accepts_an_alert_on_a_saved_figure(unit):
    unit.drop_in("alerts: {visitor: {zone: 'no'}}")
    assert "alerts.visitor" not in unit.config("check").err
    assert "alerts.visitor.zone" in unit.config("check", "--portable").err


def test_an_install_that_is_taken_back_brings_back_the_figures_that_it_replaced(unit):
    unit.back_up("keep")
    edit = unit.drop_in("cameras: {gate: {zones: {yard: {anchor: feet}}}}")
    drawn_meanwhile = {"zones.no": {"points": TRIANGLE}, "zones.porch": {"points": TRIANGLE}}
    unit.save(drawn_meanwhile)  # and without those that the daemon has forgotten
    edit.unlink()
    unit.back_up("restore")
    assert unit.saved() == {**SAVED, **drawn_meanwhile}
    assert "zones.yard" in load(unit.file).saved_figures["gate"]


def test_an_earlier_installs_backup_is_not_restored(unit):
    unit.back_up("keep")
    unit.layer_file.unlink()
    unit.back_up("keep")
    unit.back_up("restore")
    assert unit.saved() == {}


def test_an_install_over_a_damaged_layer_leaves_the_earlier_backup(unit):
    unit.back_up("keep")
    unit.layer_file.write_text("{")
    with pytest.raises(subprocess.CalledProcessError):
        unit.back_up("keep")
    assert len(read_layer(unit.layer_file.with_name("figures-before-install.json")).figures) == len(SAVED)


@pytest.mark.full
def test_a_running_daemon_shows_that_it_differs_until_a_reset(tmp_path):
    def metrics():
        return http_request("/metrics").read().decode()

    site = http_site(tmp_path)
    site.save(http={"edit_token": EDIT_TOKEN})
    with site.start() as daemon:
        assert 'edge_saved_figures{camera="a"} 0.0' in metrics()
        save_zone(url().rstrip("/"), EDIT_TOKEN, "a", "porch")
        daemon.stop()
    with site.start():
        until(lambda: zones_on_page(url().rstrip("/")) == ["porch"])
        assert status()["configuration"]["saved_figures"] == {"a": ["zones.porch"]}
        assert "Changed on the page, camera a: zones.porch" in edge("status").out
        assert 'edge_saved_figures{camera="a"} 1.0' in metrics()
        edge("report", tmp_path / "report.tgz", "-c", site.file)
        reported = json.loads(archive_parts(tmp_path / "report.tgz")["figures.json"])
        assert list(reported["cameras"]["a"]["zones"]) == ["porch"]

        edge("config", "figures", "--reset", "-c", site.file)
        assert status()["configuration"]["saved_figures"] == {}
        until(lambda: zones_on_page(url().rstrip("/")) == [])
        save_zone(url().rstrip("/"), EDIT_TOKEN, "a", "porch")
