"""An upgrade stops at a model that the new release would refuse. tests/vm has that with a running service."""

import hashlib
import pickle
import subprocess
import sys

import pytest
import yaml

from edge.models.fetch import stored_path
from tests.helpers import ROOT, fake_gpu
from tests.models.servers import FileServer
from tests.tiny_models import AS_SPOTS, save, spot_classifier, spot_model

STEPS = """
    set -euo pipefail
    source "$1/venv.sh"; source <(sed -n '/^check_models()/,/^}/p' "$1/install")
    venv=$2/venv config=$2/etc/edge.yaml models=$2/var/edge/models
    check_models "$3"
"""


class Machine:
    """The folders of an installation, on which the installer's own function runs."""

    def __init__(self, folder):
        self.folder = folder
        self.models = folder / "var/edge/models"
        self.models.mkdir(parents=True)
        python = folder / "venv/bin/python"
        python.parent.mkdir(parents=True)
        python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        python.chmod(0o755)

    def configure(self, folder="etc", **sections):
        (self.folder / folder).mkdir(exist_ok=True)
        sections["cameras"] = {"front": {"source": "${NOT_SET_HERE}"}}
        (self.folder / folder / "edge.yaml").write_text(yaml.safe_dump(sections))
        return self.folder / folder

    def check(self, expect, old_model_fails=""):
        command = ["bash", "-c", STEPS, "-", str(ROOT / "scripts"), str(self.folder), old_model_fails]
        done = subprocess.run(command, stderr=subprocess.PIPE, universal_newlines=True)
        assert done.returncode == expect, done.stderr
        return done.stderr


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "machine")


def test_it_stops_with_lines_that_let_the_next_try_pass(machine):
    etc = machine.configure(model={"source": "${MODEL}"})
    save(spot_classifier(), etc / "colour.onnx")
    (etc / "environment").write_text("MODEL=colour.onnx\n")
    printed = machine.check(expect=1)
    lines = printed.partition("exactly the same:\n")[2].partition("\n\n")[0]
    assert lines.startswith("model:\n  preprocess:\n    color: rgb\n")

    machine.configure(model={"source": "${MODEL}", **yaml.safe_load(lines)["model"]})
    assert machine.check(expect=0) == ""


def test_it_goes_on_where_the_old_release_has_no_working_model_either(machine):
    save(spot_classifier(), machine.configure(model={"source": "colour.onnx"}) / "colour.onnx")
    assert "model.preprocess" in machine.check(expect=0, old_model_fails="yes")


def test_it_names_each_refused_classifier_and_reads_the_download_cache(machine):
    address = "https://127.0.0.1:1/colour.onnx"
    cached = save(spot_classifier(), stored_path(address, machine.models.parent))
    detector = str(save(spot_model(), machine.models / "spots.onnx"))
    classifiers = {
        "cached": {"source": address},
        "sound": {"source": str(cached), "preprocess": AS_SPOTS},
        "detector": {"source": detector},
    }
    machine.configure(model={"source": detector}, classifiers=classifiers)
    printed = machine.check(expect=1)
    assert "classifiers:\n  cached:\n    preprocess:\n      color: ..." in printed
    assert "classifiers.detector: " in printed
    assert "sound" not in printed and "model: " not in printed


def test_a_model_that_is_not_there_yet_is_neither_downloaded_nor_held_against_the_upgrade(machine):
    outdated = str(save(spot_classifier(), machine.models / "old.onnx"))
    with FileServer() as server:
        classifiers = {
            "absent": {"source": "later.onnx"},
            "outdated": {"source": outdated, "sha256": hashlib.sha256(b"its successor").hexdigest()},
        }
        machine.configure(model={"source": f"{server.url}/model.onnx"}, classifiers=classifiers)
        assert machine.check(expect=0).count("is not checked") == 3
        assert not server.requests


def test_it_judges_the_staged_configuration_and_models_instead_of_those_in_service(machine):
    source = str(save(spot_model(), machine.models / "own.onnx"))
    etc = machine.configure(model={"source": source})
    classifiers = {"colour": {"source": str(etc / "colour.onnx")}}
    staged = machine.configure("etc.next", model={"source": source}, classifiers=classifiers)
    save(spot_classifier(), staged / "colour.onnx")
    machine.models.with_name("models.next").mkdir()
    save(spot_classifier(), machine.models.with_name("models.next") / "own.onnx")
    printed = machine.check(expect=1)
    assert "set color, mean, std, resize in model.preprocess" in printed
    assert "in classifiers.colour.preprocess" in printed


def test_a_check_that_cannot_run_does_not_stop_the_upgrade(machine):
    machine.configure(model={"source": "${NOT_SET_HERE}"})
    assert "could not be checked" in machine.check(expect=0)


def test_a_ready_made_engine_is_judged_where_tensorrt_can_load_it(machine, monkeypatch):
    tensors = [("images", [1, 3, 32, 32], "FLOAT", True), ("output", [1, 3], "FLOAT", False)]
    plan = (0, "8.2.1.8", "fp16", tensors, spot_classifier().SerializeToString(), None)  # the fake's form of a plan
    meminfo = machine.folder / "proc/meminfo"
    meminfo.parent.mkdir()
    etc = machine.configure(model={"source": "colour.engine"}, board={"root": str(machine.folder)})
    (etc / "colour.engine").write_bytes(pickle.dumps(plan))
    for name, value in fake_gpu(version="8.2.1.8").items():
        monkeypatch.setenv(name, value)

    meminfo.write_text("MemAvailable: 3000000 kB\n")
    assert "model.preprocess" in machine.check(expect=1)
    meminfo.write_text("MemAvailable: 300000 kB\n")
    assert "too little free memory" in machine.check(expect=0)
