"""What installing on a Jetson relies on, as far as it shows without root. tests/vm has the service itself."""

import configparser
import os
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from tests.helpers import ROOT, TO_STDOUT, edge, found, write_picture
from tests.tiny_models import spot_picture

JETPACK_4 = {"python_version": "3.6", "platform_machine": "aarch64", "platform_release": "4.9.253-tegra"}
LATER_JETPACKS = [
    {"python_version": python, "platform_machine": "aarch64", "platform_release": f"{kernel}-tegra"}
    for python, kernel in [("3.8", "5.10.120"), ("3.10", "5.15.148"), ("3.12", "6.8.12")]
]

ON_AARCH64_WITH_A_NUMPY_THAT_DIES = """
import os, signal, sys

real = os.uname()
os.uname = lambda: os.uname_result((*real[:4], "aarch64"))


class OpenBlas:
    def find_spec(name, *_):
        if name == "numpy" and os.environ.get("OPENBLAS_CORETYPE") != "ARMV8":
            os.kill(os.getpid(), signal.SIGILL)


sys.meta_path.insert(0, OpenBlas)
"""


def requirements(machine):
    setup = configparser.ConfigParser()
    setup.read(str(ROOT / "setup.cfg"), encoding="utf-8")
    listed = map(Requirement, setup["options"]["install_requires"].strip().splitlines())
    return [each for each in listed if not each.marker or each.marker.evaluate(machine)]


@pytest.mark.skipif(sys.version_info >= (3, 7), reason="pip judges releases by the Python that it runs on")
def test_pip_finds_all_that_jetpack_4_needs(downloads):
    wanted = [f"{each.name}{each.specifier}" for each in requirements(JETPACK_4) if each.name != "paho-mqtt"]
    download = [sys.executable, "-m", "pip", "download", "-q", "--dest", str(downloads / "aarch64")]
    wheels = [*download, "--only-binary=:all:", "--platform=manylinux2014_aarch64"]
    for command in (
        [*wheels, *wanted],
        [*wheels, "--no-deps", "onnxruntime==1.10.0"],
        [*download, "--no-build-isolation", "paho-mqtt"],  # pure Python, and without a wheel
    ):
        subprocess.check_call(command)


def test_jetpack_4_gets_a_numpy_that_imports_and_no_opencv_from_pip():
    wanted = requirements(JETPACK_4)
    numpy = [each.specifier for each in wanted if each.name == "numpy"]
    assert [v for v in ("1.13.3", "1.19.4", "1.19.5") if all(v in each for each in numpy)] == ["1.19.4"]
    assert not [each for each in wanted if each.name.startswith(("opencv", "tensorrt", "onnxruntime"))]
    assert "onnxruntime" in [each.name for each in requirements({**JETPACK_4, "python_version": "3.8"})]


@pytest.mark.skipif(sys.version_info >= (3, 7), reason="only Python 3.6 is stuck with numpy 1.19.5")
def test_the_daemon_and_health_start_where_numpy_dies_of_an_illegal_instruction(spots, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(ON_AARCH64_WITH_A_NUMPY_THAT_DIES)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("OPENBLAS_CORETYPE", raising=False)
    assert subprocess.call([sys.executable, "-c", "import numpy"], cwd=str(tmp_path)) == -4

    picture = write_picture(tmp_path / "a.png", spot_picture(top_left="red"))
    assert found(edge("run", "--source", picture, *spots, *TO_STDOUT).records[0]) == [("red", [0, 0, 64, 64])]
    assert edge("health", expect=2).out.startswith("CRITICAL")


@pytest.mark.parametrize("machine", LATER_JETPACKS, ids=lambda machine: machine["python_version"])
def test_later_jetpacks_get_an_onnx_runtime_that_survives_offline_cores(machine):
    def allowed(name, versions):
        limits = [each.specifier for each in requirements(machine) if each.name == name]
        return [version for version in versions if all(version in limit for limit in limits)]

    assert allowed("onnxruntime", ["1.18.1", "1.19.0", "1.23.0"]) == ["1.18.1"]
    assert allowed("numpy", ["1.24.4", "2.0.0"]) == ["1.24.4"]


@pytest.mark.skipif(sys.version_info < (3, 8), reason="the setuptools for this Python has its own packaging")
def test_the_venv_builds_edge_although_it_sees_jetpack_6s_old_packaging(downloads, tmp_path):
    venv, system = tmp_path / "venv", tmp_path / "system"
    env = {**os.environ, "EDGE_VENV": str(venv), "PYTHON": sys.executable, "PYTHONPATH": ""}
    subprocess.check_call([sys.executable, "-m", "venv", str(venv)], env=env)
    subprocess.check_call([str(venv / "bin/pip"), "install", "-q", "--target", str(system), "packaging==21.3"], env=env)
    (packages,) = venv.glob("lib/python3*/site-packages")
    (packages / "system.pth").write_text(str(system))  # behind the venv's own, as with --system-site-packages

    steps = 'source "$1"; empty_venv; copy_source "$venv/source"; venv_pip wheel --no-deps -w "$venv" "$venv/source"'
    subprocess.check_call(["bash", "-ec", steps, "-", str(ROOT / "scripts/venv.sh")], env=env)
    assert list(venv.glob("edge-*.whl"))


def installed_with_apt(jetson):
    """Runs the installer's own function for this Python, on a system that has no package yet."""
    steps = """
        source "$1/venv.sh"; source "$1/debs.sh"; source <(sed -n '/^install_system_packages()/,/^}/p' "$1/install")
        jetson=$2; is_jetson() { $jetson; }; say() { :; }; dpkg-query() { :; }; apt-get() { echo "$@" >&2; }
        python=$3; unset PYTHON
        install_system_packages
    """
    command = ["bash", "-c", steps, "-", str(ROOT / "scripts"), str(jetson).lower(), sys.executable]
    return set(subprocess.run(command, stderr=subprocess.PIPE, check=True).stderr.decode().split())


def test_a_jetson_gets_what_the_installer_of_jetson_stats_needs():
    assert {"python3-pip", "python3-setuptools"} <= installed_with_apt(jetson=True)


def test_a_jetson_gets_an_encoder_for_clips_as_some_have_none_in_hardware():
    assert "gstreamer1.0-plugins-ugly" in installed_with_apt(jetson=True)


@pytest.mark.parametrize("jetson", [False, True])
def test_a_machine_gets_either_pyav_or_gstreamer(jetson):
    gets_pyav = "av" in [each.name for each in requirements({"platform_release": "5.15-tegra" if jetson else "6.1"})]
    assert gets_pyav == (sys.version_info >= (3, 10) and not jetson)
    gstreamer = {"python3-gi", "gir1.2-gst-plugins-base-1.0", "gstreamer1.0-libav", "glib-networking"}
    assert installed_with_apt(jetson) & gstreamer == (set() if gets_pyav else gstreamer)


def test_a_bundle_never_replaces_a_folder(tmp_path):
    (tmp_path / "mine").write_text("kept")
    done = subprocess.run([str(ROOT / "scripts/bundle"), str(tmp_path)], stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"exists already" in done.stderr
    assert (tmp_path / "mine").read_text() == "kept"


def test_a_venv_is_made_again_when_the_constraints_change_under_the_same_name(tmp_path):
    venv, constraints = tmp_path / "venv", tmp_path / "constraints.txt"
    (venv / "bin").mkdir(parents=True)
    (venv / "bin/python").symlink_to(sys.executable)
    # The checkout is replaced by an empty one, so that `make_venv` removes no build folder from the real one.
    steps = """
        source "$1"; root=$2; source_hash() { :; }; empty_venv() { :; }; add_pycuda() { :; }; venv_pip() { echo "$@"; }
        make_venv
    """
    command = ["bash", "-ec", steps, "-", str(ROOT / "scripts/venv.sh"), str(tmp_path)]
    env = {**os.environ, "EDGE_VENV": str(venv), "PIP_CONSTRAINT": str(constraints)}

    def installs_with(constraint):
        constraints.write_text(constraint)
        return b"install" in subprocess.check_output(command, env=env)

    assert installs_with("numpy<2")
    assert not installs_with("numpy<2")
    assert installs_with("numpy<3")
