"""Saves of figures, with the real loader, detection loop, cameras and outputs."""

import json
import os
from contextlib import ExitStack

import pytest

from edge.config import last_good
from edge.config.figure_file import layer_file, read_layer, write_layer
from edge.config.figure_layer import FigureLayer, SavedFigure
from edge.config.figures import plain_figure
from edge.config.load import default_paths, load, parse_setting
from edge.core.commands import ChangedMeanwhileError, CommandQueue, FigureChange, SaveFigures
from edge.core.errors import EdgeError, UserError
from edge.models.download import DownloadError
from edge.service import model_loading
from edge.service.config_files import ConfigFiles
from edge.service.detector_slot import ModelState
from edge.service.figure_saves import FigureSaves
from tests.helpers import until
from tests.service.test_reconcile import Site

pytestmark = pytest.mark.full

ACROSS = {"points": [[0, 0.5], [1, 0.5]]}
UPRIGHT = {"points": [[0.5, 0], [0.5, 1]]}
SLANTED = {"points": [[0, 0], [1, 1]]}
PORCH = {"points": [[0, 0], [0.4, 0], [0.4, 0.4]]}
VISITOR = {"visitor": {"zone": "porch"}}


class EditedSite(Site):
    """Camera `a` has the line `door` and the zone `porch` in its file."""

    def __init__(self, folder, model):
        super().__init__(folder, model, ExitStack())
        self.file = folder / "edge.yaml"
        self.layer = layer_file(default_paths(self.file).state)
        self.events = []
        self.write()

    def write(self, model="first.onnx", door=ACROSS, camera=(), **sections):
        options = {"source": "clip.avi", "loop": True, "fps": 5, "lines": {"door": door}, "zones": {"porch": PORCH}}
        self.save(model, cameras={"a": {**options, **dict(camera)}}, **sections)

    def edit(self, **changes):
        self.write(**changes)
        self.notice_edits(force=True)

    def notice_edits(self, force=False):
        edited = self.files.next_edit(force)
        if edited:
            self.reconciler.apply_edit(edited)

    def stop(self):
        self._cleanup.close()

    def restart(self):
        self.stop()
        self.start()
        self.step_until(ModelState.IN_USE)

    def figure(self, key):
        return plain_figure(self.reconciler.config.cameras["a"], key)

    def draw(self, figures, before=(), camera="a"):
        """Saves figures, as someone who has seen the present ones, or else those in `before`."""
        before = dict(before)
        changes = [FigureChange(key, before.get(key, self.figure(key)), after) for key, after in figures.items()]
        commands = CommandQueue(lambda: None)
        outcome = commands.submit(SaveFigures(camera, changes, "page", "192.0.2.7"))
        FigureSaves(self.files, self.reconciler, commands, self.events.extend, lambda config: None).apply_commands()
        return outcome.result(0)

    def all_that_a_save_changes(self):
        stored = self.layer.read_bytes() if self.layer.exists() else None
        return self.reconciler.config, self.detection.setup, stored, list(self.events)


@pytest.fixture
def site(tmp_path, spot_model):
    site = EditedSite(tmp_path, spot_model)
    yield site
    site.stop()


@pytest.fixture
def running(site):
    site.restart()
    return site


def test_a_save_applies_and_is_what_a_restart_and_the_commands_load(running):
    route = {"from": "door", "to": "gate", "distance": "30ft"}
    saved = running.draw({"lines.gate": {**UPRIGHT, "classes": "red"}, "routes.r": route, "zones.porch": None})
    running.step_until(ModelState.IN_USE)
    rules = running.detection.setup.plan.cameras["a"]
    assert (set(rules.lines), rules.zones, rules.routes["r"].metres) == ({"door", "gate"}, {}, 9.144)
    (event,) = running.events
    assert (event.type, event.fields["removed"]) == ("figures_saved", ["zones.porch"])
    assert load(running.file) == saved
    running.restart()
    assert running.reconciler.config == saved


def test_a_figure_that_is_as_in_the_files_again_leaves_the_layer(running):
    running.draw({"lines.door": UPRIGHT, "lines.gate": SLANTED, "ignore": [[[0.9, 0], [1, 0], [1, 0.1]]]})
    assert running.draw({"lines.door": ACROSS, "lines.gate": None, "ignore": []}).saved_figures == {}
    assert read_layer(running.layer).figures == ()


def test_refused_saves_name_the_cause_and_change_nothing(running):
    running.edit(alerts={**VISITOR, "red": {"line": "door", "classes": ["red"]}})
    running.draw({"lines.gate": UPRIGHT, "routes.through": {"from": "door", "to": "gate"}})
    running.step_until(ModelState.IN_USE)
    before = running.all_that_a_save_changes()
    circle = [[0.5 + index / 7e3, 0.5 + (index / 7e2) ** 2] for index in range(200)]
    refusals = [
        ({"zones.porch": None, "zones.renamed": PORCH}, "the alert visitor would be left without its zone porch"),
        ({"lines.gate": None}, "the route through would be left without its line gate"),
        ({"lines.x": {**SLANTED, "classes": ["unicorn"]}}, "unicorn"),
        ({"lines.door": {**ACROSS, "classes": ["blue"]}}, "alerts.red"),
        ({"lines.x": {"points": [[0, 0], [640, 1]]}}, "outside the frame"),
        ({"lines.x": {}}, "it is empty"),
        ({"lines.Front Door": SLANTED}, "try front-door"),
        ({"region": [0.6, 0.6, 1, 1]}, "can never count"),
        ({f"lines.l{index}": SLANTED for index in range(99)}, "101 lines, and the limit is 100"),
        ({f"zones.z{index}": {"points": circle} for index in range(60)}, "limit of 256 KiB"),
    ]
    for figures, cause in refusals:
        with pytest.raises(UserError, match=cause):
            running.draw({"lines.fine": SLANTED, **figures} if len(figures) < 9 else figures)
        assert running.all_that_a_save_changes() == before
    with pytest.raises(UserError, match="no camera 'b'"):
        running.draw({"lines.x": SLANTED}, camera="b")


def test_only_a_change_of_the_same_figure_meanwhile_is_a_conflict(running):
    running.draw({"lines.door": UPRIGHT})
    running.draw({"zones.porch": None}, before={"zones.porch": PORCH})
    for key, seen in (("lines.door", ACROSS), ("lines.door", None), ("zones.porch", PORCH)):
        with pytest.raises(ChangedMeanwhileError, match=key):
            running.draw({key: None}, before={key: seen})
    assert running.figure("lines.door") == UPRIGHT


def test_a_camera_without_tracking_takes_only_masks_and_a_region(running):
    running.edit(camera={"tracking": False, "lines": None, "zones": None})
    with pytest.raises(UserError, match="cameras.a.tracking is false"):
        running.draw({"lines.x": SLANTED})
    assert running.draw({"region": [0, 0, 0.5, 0.5]}).saved_figures == {"a": ("region",)}


def test_a_figure_that_a_flag_overrides_is_not_saved(running):
    running.files.overrides = [parse_setting("cameras.a.lines.door.anchor=center")]
    with pytest.raises(UserError, match="--set overrides lines.door"):
        running.draw({"lines.door": UPRIGHT})


def fill_disk(site):
    """Makes the next write of the layer fail."""
    site.layer.with_name("figures.json.part").symlink_to("/dev/full")


def test_a_full_disk_changes_nothing(running):
    running.draw({"lines.door": UPRIGHT})
    running.step_until(ModelState.IN_USE)
    before = running.all_that_a_save_changes()
    fill_disk(running)
    with pytest.raises(EdgeError, match="No space left on device"):
        running.draw({"lines.door": SLANTED})
    assert running.all_that_a_save_changes() == before
    running.draw({"lines.door": SLANTED})
    assert running.figure("lines.door") == SLANTED


@pytest.mark.parametrize("is_running", [True, False])
def test_an_edit_of_the_figure_takes_it_back_for_good(running, is_running):
    running.draw({"lines.door": UPRIGHT, "zones.porch": None})
    running.edit(detection={"min_score": 0.6})
    assert running.figure("lines.door") == UPRIGHT
    if is_running:
        running.edit(door=SLANTED)
    else:
        running.write(door=SLANTED)
        running.restart()
    assert running.figure("lines.door") == SLANTED
    running.edit(door=ACROSS)
    running.restart()
    assert (running.figure("lines.door"), running.figure("zones.porch")) == (ACROSS, None)


def test_a_rejected_edit_takes_nothing_back(running):
    running.draw({"lines.door": UPRIGHT})
    running.edit(door={**SLANTED, "classes": ["unicorn"]})
    running.edit(door=ACROSS)
    assert running.figure("lines.door") == UPRIGHT


def test_a_save_on_the_last_good_configuration_lasts(running):
    running.file.write_text("cameras: [")
    running.restart()
    running.draw({"lines.door": UPRIGHT})
    running.restart()
    assert running.files.problem and running.figure("lines.door") == UPRIGHT
    running.edit()
    assert not running.files.problem and running.figure("lines.door") == UPRIGHT


@pytest.mark.parametrize("kept, other", [(ACROSS, SLANTED), (SLANTED, ACROSS)], ids=["undone", "corrected"])
def test_a_save_outlasts_an_edit_that_was_rejected_before_it(running, kept, other):
    running.edit(door=SLANTED, detection={"min_score": 7})
    running.draw({"lines.door": UPRIGHT})
    running.edit(door=kept)
    assert running.figure("lines.door") == UPRIGHT
    running.edit(door=other)
    assert running.figure("lines.door") == other


def test_a_figure_is_taken_back_once_the_disk_has_room(running):
    running.draw({"lines.door": UPRIGHT})
    fill_disk(running)
    running.edit(door=SLANTED)
    assert running.figure("lines.door") == SLANTED and "No space left" in running.files.saved_figures.problem
    running.notice_edits()
    assert (running.files.saved_figures.problem, read_layer(running.layer).figures) == (None, ())


def test_a_save_before_the_first_model_is_open(site):
    site.start()
    site.reconciler.step()
    with pytest.raises(UserError, match="until the model is ready"):
        site.draw({"lines.gate": {**UPRIGHT, "classes": ["unicorn"]}})
    site.draw({"lines.gate": UPRIGHT})
    site.step_until(ModelState.IN_USE)
    assert "gate" in site.detection.setup.plan.cameras["a"].lines


def test_a_save_applies_while_the_last_good_model_stands_in(running, monkeypatch):
    open_backend = model_loading.open_backend

    def second_cannot_be_fetched(config, *arguments, **options):
        if config.model.source.endswith("second.onnx"):
            raise DownloadError("no network")
        return open_backend(config, *arguments, **options)

    def lines_in_use():
        running.reconciler.step()
        return running.detection.setup and set(running.detection.setup.plan.cameras["a"].lines)

    running.stop()
    running.write(model="second.onnx")
    with monkeypatch.context() as outage:
        outage.setattr(model_loading, "open_backend", second_cannot_be_fetched)
        outage.setattr(model_loading, "_DOWNLOAD_RETRY", (0.2, 0.2))
        running.start()
        until(lambda: lines_in_use() == {"door"})
        running.draw({"lines.gate": {**UPRIGHT, "classes": ["red"]}})
        until(lambda: lines_in_use() == {"door", "gate"})
    running.step_until(ModelState.IN_USE)
    assert running.reconciler.config.model.source.endswith("second.onnx") and lines_in_use() == {"door", "gate"}


def test_a_save_outlasts_the_roll_back_of_a_model_that_was_loading(running):
    running.edit(model="broken.onnx", door=SLANTED)
    running.reconciler.step()
    running.draw({"lines.door": {**UPRIGHT, "classes": ["red"]}})
    running.step_until(ModelState.IN_USE)
    assert running.reconciler.config.model.source.endswith("first.onnx")
    assert running.figure("lines.door") == {**UPRIGHT, "classes": ["red"]}
    running.edit()  # undoing the failed edit is no later edit of the figure
    assert running.figure("lines.door") == {**UPRIGHT, "classes": ["red"]}


@pytest.mark.parametrize("is_running", [True, False])
def test_an_edit_that_is_rolled_back_for_its_model_takes_nothing_back(running, is_running):
    running.draw({"lines.door": UPRIGHT})
    running.write(model="broken.onnx", door=SLANTED)
    if is_running:
        running.notice_edits(force=True)
        running.step_until(ModelState.IN_USE)
    else:
        running.restart()
    assert running.files.problem and running.figure("lines.door") == UPRIGHT
    running.edit()
    assert not running.files.problem and running.figure("lines.door") == UPRIGHT


def test_a_copy_of_the_file_with_the_same_state_folder_loses_no_figure(running):
    running.draw({"lines.door": UPRIGHT, "lines.gate": SLANTED})
    original = running.file
    running.write(door=SLANTED)
    copy = original.with_name("copy.yaml")
    copy.write_text(original.read_text())
    running.write()

    trial = ConfigFiles(copy, [], check_files=True)
    version = trial.first()
    trial.remember_as_good(version)
    for tried in (version, trial.last_good()):
        assert tried.config.saved_figures == {"a": ("lines.gate",)}
    running.restart()
    assert (running.figure("lines.door"), running.figure("lines.gate")) == (UPRIGHT, SLANTED)


def test_a_figure_of_another_file_is_not_replaced_unseen_until_that_file_is_gone(running):
    other = running.folder / "other.yaml"
    other.write_text("")
    write_layer(FigureLayer(running.layer, (SavedFigure("a", "lines.door", SLANTED, (None,), str(other)),)))
    running.notice_edits()
    with pytest.raises(UserError, match="its own paths.state"):
        running.draw({"lines.door": UPRIGHT})
    other.unlink()
    running.draw({"lines.door": UPRIGHT})
    assert [figure.owner for figure in read_layer(running.layer).figures] == [str(running.file)]


def test_an_edit_that_conflicts_with_the_layer_waits_for_a_save_that_resolves_it(running):
    running.draw({"zones.porch": None})
    running.edit(alerts=VISITOR)
    running.restart()
    assert str(running.layer) in running.files.problem and not running.reconciler.config.alerts
    running.draw({"zones.porch": PORCH})
    running.notice_edits()
    assert (running.files.problem, list(running.reconciler.config.alerts)) == (None, ["visitor"])


def forget_last_good(site):
    for copy in site.layer.parent.glob("last-good-*.json"):
        copy.unlink()
    assert last_good.recall(site.file) is None


def test_without_a_last_good_configuration_a_conflict_leaves_out_only_its_figure(running):
    running.draw({"zones.porch": None, "lines.gate": UPRIGHT})
    running.write(alerts=VISITOR)
    forget_last_good(running)
    running.restart()
    assert (running.figure("zones.porch"), running.figure("lines.gate")) == (PORCH, UPRIGHT)
    problem = running.reconciler.version.figures_problem
    assert "cameras.a.zones.porch is not in use" in problem and str(running.layer) in problem
    assert len(read_layer(running.layer).figures) == 2


def test_a_class_that_is_gone_names_the_layer_and_does_not_keep_the_daemon_from_starting(running):
    running.draw({"lines.gate": {**UPRIGHT, "classes": ["red"]}, "lines.door": SLANTED})
    running.edit(detection={"classes": ["blue"]})
    assert str(running.layer) in running.files.problem and "change it on the page" in running.files.problem
    forget_last_good(running)
    running.restart()
    assert (running.figure("lines.gate"), running.figure("lines.door")) == (None, SLANTED)
    assert "cameras.a.lines.gate is not in use" in running.reconciler.version.figures_problem
    running.draw({"lines.gate": UPRIGHT})
    running.notice_edits()
    assert (running.figure("lines.gate"), running.reconciler.version.figures_problem) == (UPRIGHT, None)


def test_the_removal_of_a_broken_link_is_noticed(running):
    running.layer.symlink_to("nowhere")
    running.notice_edits()
    assert "not a regular file" in running.files.saved_figures.problem
    running.layer.unlink()
    running.notice_edits()
    assert running.files.saved_figures.problem is None


def test_a_damaged_layer_is_kept_until_it_is_repaired_or_deleted(running):
    running.draw({"zones.yard": PORCH})
    running.edit(alerts={"visitor": {"zone": "yard"}})
    intact = running.layer.read_bytes()
    running.layer.write_bytes(intact[:-9])
    running.notice_edits()
    assert "damaged" in running.files.saved_figures.problem and running.figure("zones.yard") == PORCH

    running.restart()
    assert "damaged" in running.files.saved_figures.problem and not running.reconciler.config.alerts
    with pytest.raises(UserError, match="damaged"):
        running.draw({"lines.door": UPRIGHT})
    assert running.layer.read_bytes() == intact[:-9]

    running.layer.write_bytes(intact)
    running.notice_edits()
    assert (running.files.saved_figures.problem, list(running.reconciler.config.alerts)) == (None, ["visitor"])
    running.edit()
    running.layer.unlink()
    running.notice_edits()
    assert running.figure("zones.yard") is None


def test_the_layer_stays_in_the_state_folder_that_is_in_use(running, caplog):
    moved = running.folder / "moved"
    running.draw({"lines.door": UPRIGHT})
    running.edit(paths={"state": str(moved)})
    running.draw({"lines.gate": SLANTED})
    assert set(json.loads(running.layer.read_text())["cameras"]["a"]) == {"lines.door", "lines.gate"}
    assert f"figures stay in {running.layer}" in caplog.text
    running.stop()
    os.rename(str(running.layer.parent), str(moved))
    running.restart()
    assert (running.figure("lines.door"), running.figure("lines.gate")) == (UPRIGHT, SLANTED)
