"""What edits and failures do to classifiers, with the real loader and detection loop in this process."""

import threading
from contextlib import ExitStack

import pytest

from edge.models.graph_builder import GraphBuilder
from edge.service import classifier_slot, model_loading
from edge.service.classifier_slot import ClassifierState
from edge.service.classifier_status import classifier_section
from edge.service.detector_slot import ModelState
from tests import tiny_models
from tests.helpers import edge, until
from tests.models.servers import FileServer
from tests.service.classifier_site import COLOUR, save_classifier
from tests.service.test_reconcile import Site


class ColourSite(Site):
    def edit_colour(self, model="first.onnx", wanted=None, **options):
        """Edits the classifier's options. With `wanted`, an alert asks it for that label."""
        alerts = {"hot": {"attributes": {"colour": wanted}}} if wanted else None
        self.edit(model, classifiers={"colour": {**COLOUR, **options}}, alerts=alerts)

    @property
    def slot(self):
        return self.reconciler.classifiers.slots["colour"]

    @property
    def section(self):
        return classifier_section(self.reconciler.config, self.slot, undecided_alerts=0)

    @property
    def classifier_backend(self):
        running = self.detection.classifiers.get("colour")
        return running and running.loaded.backend

    def until_classifier(self, state):
        def reached():
            self.reconciler.step()
            return self.slot.state is state and self.detection.changes_applied

        until(reached)


@pytest.fixture
def site(tmp_path, spot_model):
    """A site whose detector runs, with no classifier yet."""
    save_classifier(tmp_path / "colour.onnx")
    with ExitStack() as cleanup:
        site = ColourSite(tmp_path, spot_model, cleanup)
        site.save("first.onnx")
        site.start()
        site.step_until(ModelState.IN_USE)
        yield site


def test_an_edit_opens_only_what_it_must(site):
    detector = site.backend
    site.edit_colour()
    site.until_classifier(ClassifierState.READY)
    first = site.classifier_backend

    site.edit_colour(classes=["red"], min_score=0.5)
    site.reconciler.step()
    assert (site.slot.state, site.reconciler.classifiers.loadings) == (ClassifierState.READY, [])
    assert site.backend is detector

    site.edit_colour("second.onnx")
    site.step_until(ModelState.IN_USE)
    assert site.backend is not detector and site.classifier_backend is first


def test_a_broken_replacement_leaves_the_old_one_working_and_the_rest_of_the_edit_in_force(site):
    site.edit_colour()
    site.until_classifier(ClassifierState.READY)
    first = site.classifier_backend

    site.edit("first.onnx", classifiers={"colour": {**COLOUR, "source": "broken.onnx"}}, device={"name": "renamed"})
    site.until_classifier(ClassifierState.FAILED)
    assert "broken.onnx" in site.slot.problem and site.classifier_backend is first
    assert site.files.problem is None and site.files.last_good().config.device.name == "renamed"

    site.edit_colour()
    assert (site.slot.state, site.slot.problem) == (ClassifierState.READY, None)
    assert site.classifier_backend is first


def test_a_broken_detector_takes_back_the_classifier_of_its_edit(site):
    site.edit_colour("broken.onnx")
    site.step_until(ModelState.IN_USE)
    assert site.reconciler.classifiers.slots == {} and not site.detection.classifiers
    until(lambda: "loader" not in [thread.name for thread in threading.enumerate()])


def test_a_label_that_the_classifier_lacks_refuses_an_edit_or_else_silences_the_alert(site, caplog):
    labels = site.folder / "labels.txt"
    labels.write_text("cold\ngreen\nwarm\n")
    site.edit_colour(labels=labels.name, wanted="purple")
    assert "not checked until it is opened" in edge("config", "check", "-c", site.folder / "edge.yaml").err
    assert site.section["silent_alerts"] == ["hot"] and site.section["missing_labels"] is None
    site.until_classifier(ClassifierState.READY)
    assert site.section["silent_alerts"] == ["hot"] and "cold, green, warm" in site.section["missing_labels"]
    assert "has no label 'purple'" in caplog.text

    site.edit_colour(labels=labels.name, wanted="purple", min_score=0.5)  # the old fault blocks no other change
    assert site.files.problem is None and site.reconciler.config.classifiers["colour"].min_score == 0.5

    before = site.reconciler.config
    site.edit_colour(labels=labels.name, wanted="orange")
    assert site.reconciler.config == before
    assert "edge.yaml:1" in site.files.problem and "cold, green, warm" in site.files.problem

    labels.write_text("cold\ngreen\norange\n")
    site.edit_colour(labels=labels.name, wanted="orange")
    site.until_classifier(ClassifierState.READY)
    assert (site.files.problem, site.section["silent_alerts"], site.section["missing_labels"]) == (None, [], None)


def test_a_download_is_tried_again_and_its_address_is_never_shown(site, monkeypatch, caplog):
    monkeypatch.setattr(model_loading, "_DOWNLOAD_RETRY", (0.1, 0.1))
    with FileServer() as server:
        server.status = 503
        server.body = (site.folder / "colour.onnx").read_bytes()
        site.edit_colour(source=f"{server.url}/hunter2/colour.onnx?token=hunter2")
        site.until_classifier(ClassifierState.RETRYING)
        assert "503" in site.section["problem"] and "hunter2" not in str(site.section)
        server.status = 200
        site.until_classifier(ClassifierState.READY)
    assert site.section["problem"] is None and "hunter2" not in f"{site.section}{caplog.text}"


def test_a_classifier_that_fails_on_a_crop_is_opened_again_after_a_pause(site, monkeypatch):
    graph = GraphBuilder()
    means = graph.op("Reshape", graph.op("AveragePool", "images", kernel_shape=[32, 32]), [1, 3])
    graph.op("Softmax", graph.op("Sqrt", graph.op("Sub", 0.8, means)), axis=1, name="output")  # NaN for a pure colour
    tiny_models.save(graph.model({"images": (1, 3, 32, 32)}, {"output": (1, 3)}), site.folder / "fragile.onnx")
    monkeypatch.setattr(classifier_slot, "_PAUSE_AFTER_FAILED_CROP", 0.5)
    site.edit_colour(source="fragile.onnx", wanted="warm")
    site.until_classifier(ClassifierState.RETRYING)
    assert "NaN" in site.section["problem"]
    assert (site.section["runs_on"], site.section["silent_alerts"], site.detection.error) == (None, ["hot"], None)
    site.until_classifier(ClassifierState.READY)
