import json
import shutil

import numpy as np
import pytest

from edge.models.graph_builder import GraphBuilder
from tests import tiny_models
from tests.guides.guide import events_of, until_healthy_and_detecting
from tests.helpers import until
from tests.outputs.plugins.test_examples import GPIO
from tests.unprivileged import start_python_unprivileged


@pytest.fixture(autouse=True)
def plugin(guide, monkeypatch):
    """Saves the guide's plug-in, with a stand-in for Jetson.GPIO beside it."""
    start_python_unprivileged(guide.folder, monkeypatch)
    (guide.folder / "horn.py").write_text(guide.blocks("python")[0])
    (guide.folder / "Jetson").mkdir()
    (guide.folder / "Jetson/__init__.py").touch()
    (guide.folder / "Jetson/GPIO.py").write_text(GPIO)


@pytest.fixture(autouse=True)
def classifier(guide):
    """Saves a classifier to which blue clothes are a helmet. It needs the guide's preprocessing."""
    graph = GraphBuilder()
    blue_less_red = np.array([-1.0, 0, 1]).reshape(1, 3, 1, 1)
    blueness = graph.op("Relu", graph.op("Conv", "images", blue_less_red, np.array([-0.15])))
    mean = graph.op("Reshape", graph.op("AveragePool", blueness, kernel_shape=[32, 32]), [1, 1])
    logits = graph.op("Add", graph.op("MatMul", mean, np.array([[0.0, 500]])), [3.0, 0])
    graph.op("Softmax", logits, axis=1, name="output")
    tiny_models.save(graph.model({"images": (1, 3, 32, 32)}, {"output": (1, 2)}), guide.folder / "helmet.onnx")


def install_model(guide, path):
    shutil.copy(str(path), str(guide.folder / "workshop.onnx"))
    del guide.overrides["model.source"]


def levels(guide, folder="horn"):
    """Returns what the plug-in has written to its pin so far."""
    notes = guide.config.paths.state / "plugins" / folder / "notes"
    lines = notes.read_text().split("\n")[:-1] if notes.exists() else []
    return [level for pin, level in map(json.loads, lines) if pin == 18]


def helmets_in(command, event_type):
    """Returns the label of each event's attribute, or None where it has none."""
    return [event.get("attributes", {}).get("helmet", {}).get("label") for event in events_of(command, event_type)]


def test_the_horn_sounds_when_somebody_comes_without_a_helmet(guide):
    install_model(guide, guide.overrides["model.source"])
    guide.play(guide.walker_clip([None] * 6 + [*range(24, 105, 4), *range(104, 23, -4)] + [None] * 3), loop=True)
    assert "yolox" in guide.run_next("model inspect").out
    guide.check_configuration()
    with guide.start_daemon() as daemon:
        until_healthy_and_detecting()
        assert "outputs.plugins.horn" in guide.run_next("health").out
        until(lambda: levels(guide)[:3] == [0, 1, 0])
        daemon.stop()
    assert levels(guide)[-1] == 0
    assert events_of(guide.run_next("events"), "alert") == events_of(daemon, "alert")
    assert set(helmets_in(daemon, "alert")) == {"bare"}
    (guide.folder / "walk.mp4").symlink_to(guide.clip)
    guide.run_next("replay")
    assert levels(guide, "horn.replay") == [0, 1, 0, 0]
    assert guide.commands_left == []


@pytest.fixture
def passers_by(guide, vtest):
    """A man in black stands in the zone at first. One in a red jacket comes through it, and later one in a blue."""
    guide.play(guide.as_h264(vtest, "trim=start_frame=596:end_frame=680,setpts=PTS-STARTPTS"), loop=False)
    guide.draw("zones.saw", [[0.72, 0.6], [0.92, 0.6], [0.92, 0.85], [0.72, 0.85]])


@pytest.mark.full
def test_a_recording_of_real_people(guide, data, passers_by):
    install_model(guide, data / "models/yolox_nano.onnx")
    (guide.folder / "walk.mp4").symlink_to(guide.clip)
    del guide.commands_left[:-1]
    replay = guide.run_next("replay")
    assert helmets_in(replay, "zone_left") == ["bare", "bare", "helmet"]
    (alert,) = events_of(replay, "alert")
    assert alert["track"] == events_of(replay, "zone_entered")[1]["track"]
    assert levels(guide, "horn.replay") == [0, 1, 0, 0]


@pytest.mark.long
def test_real_people_live_with_another_detector(guide, data, passers_by):
    install_model(guide, data / "models/yolov5n_fp16.onnx")
    del guide.overrides["model.family"]
    daemon = guide.start_daemon()
    daemon.wait()
    assert helmets_in(daemon, "zone_left") == ["bare", "bare", "helmet"]
    assert levels(guide) == [0, 1, 0, 0]
