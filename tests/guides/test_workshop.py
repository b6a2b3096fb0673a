import json
import shutil

import pytest

from tests.guides.guide import events_of, until_healthy_and_detecting
from tests.helpers import until
from tests.outputs.plugins.test_examples import GPIO
from tests.unprivileged import start_python_unprivileged


@pytest.fixture(autouse=True)
def plugin(guide, monkeypatch):
    """Saves the guide's plug-in, with a stand-in for Jetson.GPIO beside it."""
    start_python_unprivileged(guide.folder, monkeypatch)
    (guide.folder / "lamp.py").write_text(guide.blocks("python")[0])
    (guide.folder / "Jetson").mkdir()
    (guide.folder / "Jetson/__init__.py").touch()
    (guide.folder / "Jetson/GPIO.py").write_text(GPIO)


def install_model(guide, path):
    shutil.copy(str(path), str(guide.folder / "workshop.onnx"))
    del guide.overrides["model.source"]


def levels(guide, folder="lamp"):
    """Returns what the plug-in has written to its pin so far."""
    notes = guide.config.paths.state / "plugins" / folder / "notes"
    lines = notes.read_text().split("\n")[:-1] if notes.exists() else []
    return [level for pin, level in map(json.loads, lines) if pin == 18]


def test_the_lamp_is_on_while_somebody_is_in_the_zone(guide):
    install_model(guide, guide.overrides["model.source"])
    guide.play(guide.walker_clip([None] * 6 + [*range(24, 105, 4), *range(104, 23, -4)] + [None] * 3), loop=True)
    assert "yolox" in guide.run_next("model inspect").out
    guide.check_configuration()
    with guide.start_daemon() as daemon:
        until_healthy_and_detecting()
        assert "outputs.plugins.lamp" in guide.run_next("health").out
        until(lambda: levels(guide)[:3] == [0, 1, 0])
        daemon.stop()
    assert levels(guide)[-1] == 0
    assert events_of(guide.run_next("events"), "zone_entered") == events_of(daemon, "zone_entered")
    (guide.folder / "walk.mp4").symlink_to(guide.clip)
    guide.run_next("replay")
    assert levels(guide, "lamp.replay") == [0, 1, 0, 0]
    assert guide.commands_left == []


@pytest.mark.long
def test_a_real_model_and_a_real_person(guide, data, vtest):
    """By the labels, somebody is in the zone from the start of this part of the video, and nobody at its end."""
    install_model(guide, data / "models/yolov5n_fp16.onnx")
    del guide.overrides["model.family"]
    guide.play(guide.as_h264(vtest, "trim=start_frame=580:end_frame=655,setpts=PTS-STARTPTS"), loop=False)
    guide.draw("zones.saw", [[0.76, 0.58], [1, 0.58], [1, 0.85], [0.76, 0.85]])
    guide.start_daemon().wait()
    switched = levels(guide)
    changes = [level for level, before in zip(switched[1:], switched) if level != before]
    assert changes == [1, 0]
    assert switched[-2:] == [0, 0]  # by the last exit, and by the stop
