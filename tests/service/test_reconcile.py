"""The states that a model goes through, with the real loader, detection loop, cameras and outputs."""

import io
import json
import shutil
import subprocess
from contextlib import ExitStack, closing

import pytest

from edge.capture.cameras import Cameras
from edge.core.commands import CommandQueue
from edge.core.errors import UserError
from edge.health.statistics import RunStatistics
from edge.models.download import DownloadError
from edge.outputs.dispatcher import Dispatcher
from edge.scene.camera_scenes import CameraScenes
from edge.service import model_loading
from edge.service.camera_watch import CameraWatch
from edge.service.config_files import ConfigFiles
from edge.service.detection_loop import DetectionLoop
from edge.service.detector_slot import ModelState
from edge.service.reconcile import Reconciler
from edge.service.stages import FrameStages
from tests.helpers import until, write_video
from tests.tiny_models import SPOT_LABELS, spot_picture


class Site:
    """A configuration file, and the parts of a daemon that apply it."""

    def __init__(self, folder, model, cleanup):
        self.folder = folder
        self._cleanup = cleanup
        self._clip = write_video(folder / "clip.avi", [spot_picture(top_left="red")] * 3)
        for name in ("first.onnx", "second.onnx"):
            shutil.copy(str(model), str(folder / name))
        (folder / "broken.onnx").write_text("not a model")

    def save(self, model, **sections):
        camera = {"source": str(self._clip), "loop": True, "fps": 5}
        model = {"source": str(self.folder / model), "labels": list(SPOT_LABELS), "backend": "cpu"}
        self.write_file(json.dumps({"cameras": {"a": camera}, "model": model, **sections}))

    def write_file(self, text, name="edge.yaml"):
        """Has another process write it. A capture process that we fork would hold our open file until its exec."""
        command = ["tee", str(self.folder / name)]
        subprocess.run(command, input=text.encode(), stdout=subprocess.DEVNULL, check=True)

    def start(self):
        self.files = ConfigFiles(self.folder / "edge.yaml", [], check_files=False)
        first = self.files.first()
        cameras = self._cleanup.enter_context(closing(Cameras(jetson=False)))
        scenes = CameraScenes(cameras.longest_gap)
        watch = CameraWatch(cameras, scenes, duty=lambda: 1)
        dispatcher = Dispatcher(io.BytesIO(), cameras, CommandQueue(lambda: None), watch.occupancy, lambda name: True)
        self._cleanup.callback(dispatcher.close)
        stages = FrameStages(scenes, dispatcher)
        self.detection = DetectionLoop(cameras, scenes, watch, stages, RunStatistics(), lambda: 1, lambda: None)
        self.detection.start()
        self._cleanup.callback(self.detection.join, 10)
        self._cleanup.callback(self.detection.stop)
        self.reconciler = Reconciler(self.files, first, cameras, self.detection, dispatcher, False, lambda: None)
        self.reconciler.start()
        return self.reconciler

    def edit(self, model, **sections):
        self.save(model, **sections)
        self.reconciler.apply_edit(self.files.next_edit(force=True))

    def step_until(self, state):
        def reached():
            self.reconciler.step()
            return self.reconciler.detector.state is state and self.detection.changes_applied

        until(reached)

    @property
    def backend(self):
        return self.detection.setup and self.detection.setup.backend


@pytest.fixture
def site(tmp_path, spot_model):
    with ExitStack() as cleanup:
        yield Site(tmp_path, spot_model, cleanup)


@pytest.fixture
def running(site):
    site.save("first.onnx")
    site.start()
    site.step_until(ModelState.IN_USE)
    return site


def test_the_old_model_detects_until_the_new_one_is_open(running):
    old_backend = running.backend
    running.edit("second.onnx")
    assert running.reconciler.detector.state is ModelState.DUE
    running.reconciler.step()
    assert (running.reconciler.detector.state, running.backend) == (ModelState.OPENING, old_backend)
    running.step_until(ModelState.IN_USE)
    assert running.backend not in (None, old_backend)


def test_an_edit_that_keeps_the_model_does_not_open_it_again(running):
    backend = running.backend
    running.edit("first.onnx", detection={"min_score": 0.9})
    assert (running.reconciler.detector.state, running.reconciler.detector.loading) == (ModelState.IN_USE, None)
    running.step_until(ModelState.IN_USE)
    assert (running.backend, running.detection.setup.plan.selection.min_score) == (backend, 0.9)


def test_an_edit_that_the_model_cannot_serve_changes_nothing(running):
    before = running.reconciler.config
    running.edit("first.onnx", detection={"classes": ["unicorn"]}, outputs={"jsonl": {}})
    assert (running.reconciler.detector.state, running.reconciler.config) == (ModelState.IN_USE, before)
    assert "unicorn" in running.files.problem


def test_a_broken_model_takes_its_whole_edit_back(running):
    before = running.reconciler.config
    backend = running.backend
    running.edit("broken.onnx", device={"name": "renamed"})
    assert running.reconciler.config.device.name == "renamed"
    running.step_until(ModelState.IN_USE)
    assert (running.reconciler.config, running.backend) == (before, backend)
    assert "broken.onnx" in running.files.problem


def test_a_change_that_needs_a_restart_still_does_after_a_rollback(running):
    running.edit("first.onnx", board={"fan": "max"})
    running.edit("broken.onnx", board={"fan": "max"})
    running.step_until(ModelState.IN_USE)
    running.edit("first.onnx", board={"fan": "max"})
    assert (running.reconciler.needs_restart, running.reconciler.config.board.fan) == (["board"], "keep")


def test_a_reload_opens_a_model_whose_new_file_has_the_same_date_and_size(running):
    shutil.copy2(str(running.folder / "first.onnx"), str(running.folder / "upload"))
    (running.folder / "upload").replace(running.folder / "first.onnx")
    running.edit("first.onnx")
    assert running.reconciler.detector.state is ModelState.DUE


def test_an_overridden_figure_is_named_only_when_it_is_edited_in_vain(running, caplog):
    def edit_door(height, **sections):
        caplog.clear()
        lines = {"door": {"points": [[0, height], [1, height]]}}
        running.edit("first.onnx", cameras={"a": {"source": "clip.avi", "loop": True, "lines": lines}}, **sections)
        return [message for message in caplog.messages if "overrides" in message]

    edit_door(0.5)
    drop_in = running.folder / "edge.yaml.d/90-page.yaml"
    drop_in.parent.mkdir()
    running.write_file("cameras: {a: {lines: {door: {points: [[0, 0], [1, 1]]}}}}", drop_in)
    assert edit_door(0.5) == []
    (warning,) = edit_door(0.6)
    assert f"edge.yaml:1: cameras.a.lines.door: {drop_in}:1 overrides this figure" in warning
    assert edit_door(0.6, detection={"min_score": 0.9}) == []


def test_a_failure_that_may_pass_is_tried_again_after_a_pause(running, monkeypatch):
    def network_is_down(*_, **__):
        raise DownloadError("no network")

    old_backend = running.backend
    with monkeypatch.context() as outage:
        outage.setattr(model_loading, "open_backend", network_is_down)
        outage.setattr(model_loading, "_DOWNLOAD_RETRY", (0.2, 0.2))
        running.edit("second.onnx")
        running.step_until(ModelState.WAITING)
        assert (running.reconciler.detector.problem, running.backend) == ("no network", old_backend)
    running.step_until(ModelState.IN_USE)
    assert running.reconciler.detector.problem is None
    assert running.backend is not old_backend


def test_a_first_model_that_is_broken_ends_a_daemon_that_someone_is_watching(site):
    site.save("broken.onnx")
    site.start()
    with pytest.raises(UserError, match="broken.onnx"):
        site.step_until(ModelState.IN_USE)
