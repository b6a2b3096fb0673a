"""The small commands, and how mistakes on the command line are answered."""

import json

import pytest
import yaml

import edge as package
from tests.helpers import ROOT, Edge, edge

EXAMPLE = ROOT / "config/edge.yaml"


def test_config_commands(tmp_path):
    assert edge("config", "example").out == EXAMPLE.read_text(encoding="utf-8")
    assert "front" in edge("config", "check", env={"EDGE_CONFIG": str(EXAMPLE)}).out
    shown = yaml.safe_load(edge("-c", EXAMPLE, "config", "show", "--set", "cameras.front.stall_after=90").out)
    assert shown["cameras"]["front"]["stall_after"] == "90s"
    assert shown["paths"]["state"] == f"{tmp_path}/state/edge"
    assert "cameras" in json.loads(edge("config", "schema").out)["properties"]
    failed = json.loads(edge("config", "check", "--json", "--set", "model.batch=x", expect=2).out)
    assert failed["valid"] is False
    assert failed["errors"][0]["key"] == "model.batch"


def test_config_check_reports_a_setting_that_is_not_yaml_as_json():
    failed = json.loads(edge("config", "check", "--json", "--set", "detection.classes=[car", expect=2).out)
    assert failed["valid"] is False
    assert [error["key"] for error in failed["errors"]] == ["detection.classes"]


def test_config_check_checks_class_names_or_says_that_it_cannot(spot_model):
    check = ("config", "check", "-c", EXAMPLE, "--portable", "--set", "cameras.front.zones.z.classes=people")
    check += ("--set", "cameras.front.zones.z.points=[[0, 0], [1, 0], [1, 1]]")
    (fault,) = json.loads(edge(*check, "--json", expect=2).out)["errors"]
    assert fault["key"] == "cameras.front.zones.z.classes" and "choose from person," in fault["message"]
    for unknown in (f"model.source={spot_model}", "model.source=${NOT_SET}", "detection.min_score=${NOT_SET}"):
        assert "class names are not checked" in edge(*check, "--set", unknown).err


def test_the_help_of_a_bare_command_is_not_masked():
    done = Edge()
    done.process.wait(60)  # its status and its stream depend on click's release
    assert "--set OPTION=VALUE" in done.out + done.err


def test_model_commands(spot_model):
    listed = json.loads(edge("model", "list", "--json").out)
    assert [model["name"] for model in listed] == ["yolox-nano", "yolox-tiny", "yolox-s", "detr-resnet-50"]
    assert "Too heavy for a Nano" in edge("model", "list").out
    assert edge("model", "get", spot_model).out == f"{spot_model}\n"


@pytest.mark.parametrize(
    "arguments, remedy",
    [
        (["config", "check"], "there is no camera"),
        (["config", "check", "-c", EXAMPLE, "--set", "detection.classes=cars"], "did you mean car?"),
        (["config", "show", "-c", "gone.yaml"], "check the path"),
        (["config", "show", "--set", "oops"], "key.path=value"),
        (["config", "show", "--set", "detection.classes=[a"], "brackets"),
        (["run", "--source", "gone.mp4", "--model", EXAMPLE], "does not exist"),
        (["detect", EXAMPLE, "--model", EXAMPLE, "--set", "model.backend=cpu"], "whole ONNX file"),
        (["detect", EXAMPLE, "--model", "gone.onnx"], "correct model.source"),
        (["detect", EXAMPLE, "--model", "best.pt"], "export it to ONNX"),
        (["model", "get", "yolox"], "did you mean"),
        (["model", "get", "http://[bad/x.onnx"], "not a model's address"),
        (["detect", ROOT / "models/labels/coco-80.txt", "--set", "model.precision=half"], "fp16, fp32, int8"),
        (["bench", "--size", "big"], "1280x720"),
        (["run", "rtsp://me:hunter2@127.0.0.1/live"], "(rtsp://127.0.0.1)"),
    ],
)
def test_a_mistake_gets_a_remedy_and_status_2(arguments, remedy):
    done = edge(*arguments, expect=2)
    assert remedy in done.err and done.out == ""


def test_the_version_is_the_packages():
    assert f"version = {package.__version__}\n" in (ROOT / "setup.cfg").read_text()
    assert edge("--version").out == f"edge {package.__version__}\n"
