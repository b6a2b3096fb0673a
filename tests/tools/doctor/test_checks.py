"""Doctor names each fault of an installation with its remedy when it is there, and only then."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import NO_HTTP, TO_STDOUT, write_picture
from tests.tiny_models import spot_picture
from tests.tools.doctor.conftest import OPENCV, PLUGINS, PYGOBJECT, faults_of

OWN_PYTHON = "python{}.{}".format(*sys.version_info)
SIGILL = "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.kill(os.getpid(), 4)"
COMPILER = shutil.which("g++")


def assert_named(faults, **expected):
    """Asserts that exactly these checks failed, each with these words. In a name, `__` stands for a dot."""
    assert set(faults) == {name.replace("__", ".") for name in expected}, faults
    for name, words in expected.items():
        assert all(word in faults[name.replace("__", ".")] for word in words), faults


def test_a_sound_jetson_has_no_fault_and_is_left_as_it_was(machine):
    printed = machine.edge("doctor").stdout
    assert printed.startswith("OK\n") and "Fake Tegra X1, sm_53" in printed and "->" not in printed
    assert not (machine.folder / "cache").exists() and not (machine.folder / "state").exists()


def test_a_numpy_that_crashes_is_survived(machine):
    machine.library("numpy", SIGILL)
    machine.configure("cameras: {front: {source: spots.onnx}}")
    checks = machine.doctor(expect=1)
    assert_named(faults_of(checks), numpy=["SIGILL", "1.19.5", "OPENBLAS_CORETYPE=ARMV8"])
    assert {check["name"] for check in checks if check["status"] == "unknown"} >= {"opencv", "camera.front"}


@pytest.mark.skipif(sys.version_info >= (3, 7), reason="only Python 3.6 is stuck with numpy 1.19.5")
def test_the_remedy_for_onnx_runtime_brings_no_numpy(machine):
    machine.remove("onnxruntime")
    assert "--no-deps onnxruntime==1.10.0" in machine.faults()["onnxruntime"]


def test_an_onnx_runtime_that_aborts_when_cores_are_offline(machine):
    machine.version("onnxruntime", "1.19.2")
    assert_named(machine.faults(), onnxruntime=["turn cores off", "onnxruntime<1.19"])


def test_old_releases(machine):
    machine.version("numpy", "1.13.3")
    machine.version("tensorrt", "7.1.3.0")
    machine.version("pip", "9.0.1")
    machine.library("pycuda", "import sys; VERSION_TEXT = '2019.1.2'; sys.modules['pycuda.driver'] = sys")
    machine.library("cv2", OPENCV + "import numpy; numpy.ndarray = object")
    machine.unit("active", ExecStart="edge run -c /dev/null")
    assert_named(
        machine.faults(),
        numpy=["1.13.3 is too old"],
        tensorrt=["JetPack 4.6"],
        pycuda=["primary context", "python3-dev", "/usr/local/cuda/bin"],
        pip=["manylinux2014"],
    )


def test_what_is_a_fault_on_a_jetson_is_none_on_a_laptop(machine, monkeypatch):
    machine.library("sitecustomize", "import numpy; numpy.__version__ = '1.19.5'")
    machine.remove("gi")
    machine.remove("tensorrt")
    machine.remove("pycuda")
    machine.version("pip", "9.0.1")
    monkeypatch.setenv("DISPLAY", "localhost:10.0")
    for name in ("dev/nvmap", "usr/bin/jetson_clocks"):
        (machine.root / name).unlink()
    assert_named(
        machine.faults(),
        numpy=["1.19.5", "pip install"],
        pygobject=["No module named gi", "apt install python3-gi"],
        tensorrt=["apt install python3-libnvinfer"],
        pycuda=["--no-build-isolation pycuda==2022.1" if sys.version_info < (3, 7) else "--upgrade pycuda"],
        pip=["9.0.1"],
        display=["unset DISPLAY"],
        devices=["--runtime nvidia"],
        board__clocks=["jetson_clocks is missing"],
    )
    (machine.root / "etc/nv_tegra_release").unlink()
    assert machine.faults() == {}
    assert set(machine.faults("model.backend=tensorrt")) == {"tensorrt", "pycuda"}


def test_libraries_that_the_venv_cannot_see(machine):
    machine.remove("tensorrt")
    machine.remove("cv2")
    machine.write(f"board/usr/lib/{OWN_PYTHON}/dist-packages/tensorrt/__init__.py")
    machine.write("board/usr/lib/python3.5/dist-packages/cv2/__init__.py")
    assert_named(machine.faults(), tensorrt=["venv hides it"], opencv=["for python3.5 only"])
    assert set(machine.faults("model.backend=cpu")) == {"opencv"}


def test_imports_that_fail_or_crash_do_not_hide_each_other(machine):
    machine.library("cv2", "raise ImportError('numpy.core.multiarray failed to import')")
    machine.library("tensorrt", SIGILL)
    machine.library("pycuda", "raise ModuleNotFoundError(\"No module named 'pytools'\", name='pytools')")
    machine.library("onnx", "raise ImportError('/lib/libgomp.so.1: cannot allocate memory in static TLS block')")
    assert_named(
        machine.faults(),
        opencv=["another numpy"],
        tensorrt=["SIGILL", "--reinstall python3-libnvinfer"],
        pycuda=["pip install pytools"],
        onnx=["LD_PRELOAD=/lib/libgomp.so.1"],
    )


@pytest.mark.parametrize(
    "source, remedy",
    [
        ("gst:videotestsrc", "run `sudo apt install python3-gi"),
        ("rtsp://127.0.0.1:1/main", "Python 3.10 or later"),
        pytest.param("http://127.0.0.1:1/live.m3u8", "Python 3.10 or later", marks=pytest.mark.full),
        pytest.param("http://127.0.0.1:1/snapshot.jpg", None, marks=pytest.mark.full),
        ("spots.onnx", None),
    ],
)
def test_only_the_library_that_a_source_needs_is_asked_for(machine, source, remedy):
    machine.configure(f"cameras: {{front: {{source: '{source}'}}}}", root="laptop")
    machine.unit("active", ExecStart="edge run -c /dev/null")  # so that no camera is opened
    machine.remove("gi")
    machine.remove("av")
    assert_named(machine.faults(), **({"pygobject": [remedy]} if remedy else {}))


def test_a_missing_element_is_named_with_its_package(machine):
    machine.configure("cameras: {front: {source: 'rtsp://127.0.0.1:1/main'}}", root="laptop")
    machine.unit("active", ExecStart="edge run -c /dev/null")
    machine.remove("av")
    assert machine.faults() == {}
    machine.library("gi", PYGOBJECT + "repository.Gst.ElementFactory.find = lambda name: name != 'h264parse'")
    assert_named(machine.faults(), gstreamer=["it lacks h264parse ->", "`sudo apt install gstreamer1.0-plugins-bad`"])


@pytest.mark.skipif(not COMPILER, reason="g++ is not installed")
def test_a_plugin_that_finds_no_static_tls_is_fixed_by_the_remedy(machine):
    """The real loader refuses a real library, as it does NVIDIA's once other libraries have taken the spare room."""
    sources = {
        "nvvidconv": "",
        "nvarguscamerasrc": '__thread char room[8192] __attribute__((tls_model("initial-exec")));'
        "char *use() { return room; }",
    }
    for name, source in sources.items():
        plugin = machine.write(f"board/{PLUGINS}/libgst{name}.so")
        command = [COMPILER, "-xc", "-shared", "-fPIC", "-nostdlib", "-o", str(plugin), "-"]
        subprocess.run(command, input=source.encode(), env={"PATH": os.defpath}, check=True)
    machine.configure("cameras: {front: {source: 'csi://0'}}")
    machine.unit("active")
    # The service sees nothing of the shell's environment, so neither must doctor.
    faults = faults_of(machine.doctor(expect=1, env={"LD_PRELOAD": str(plugin)}))
    assert_named(faults, gstreamer__nvarguscamerasrc=["installed, but", "static TLS", f"LD_PRELOAD={plugin}"])
    machine.write("environment", f"LD_PRELOAD={plugin}\n")
    assert faults_of(machine.doctor()) == {}


def test_missing_plugins_and_argus(machine):
    (machine.root / "tmp/argus_socket").unlink()
    machine.unit("active", ExecStart="edge run -c /dev/null")
    assert_named(
        machine.faults("cameras.front.source=csi://0"),
        gstreamer__nvarguscamerasrc=["apt install nvidia-l4t-gstreamer"],
        gstreamer__nvvidconv=["is missing"],
        argus=["restart nvargus-daemon"],
    )


def test_no_access_to_the_gpu_or_the_folders(machine):
    (machine.root / "dev/nvmap").chmod(0)
    (machine.folder / "cache").mkdir(0o555)
    machine.write("site/driver.py", "def init(): print('NvRmMemInitNvmap failed', flush=True); raise SystemExit(1)")
    machine.library("pycuda", f"__path__ = [{str(machine.folder / 'site')!r}]")
    assert_named(
        faults_of(machine.doctor(expect=1)),
        devices=["nvmap", "usermod -aG video"],
        gpu=["NvRmMemInitNvmap", "group `video`"],
        folder__cache=["cannot write", "paths.cache"],
    )


@pytest.mark.parametrize("program, words", [("nvcc", ["/usr/local/cuda/bin"]), ("g++", ["apt install g++"])])
def test_a_missing_compiler(machine, program, words, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, path=None: which(name))  # hides a real /usr/local/cuda
    (machine.folder / "bin" / program).unlink()
    assert_named(machine.faults(), nvcc=words)


def test_locale_power_mode_model_and_jtop(machine, monkeypatch):
    machine.write("board/etc/nvpmodel.conf", "< POWER_MODEL ID=0 NAME=MAXN >")
    machine.write("board/run/jtop.sock")
    machine.write("board/usr/local/lib/python3.6/dist-packages/jetson_stats-4.3.2.dist-info/METADATA")
    machine.version("jtop", "4.2.12")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "getfilesystemencoding", lambda: "ascii")
        assert_named(
            machine.faults("board.power_mode=15W", f"model.sha256={'0' * 64}"),
            locale=["LANG=C.UTF-8"],
            board__power_mode=["nvpmodel is missing"],
            board__modes=["no power mode 15W", "MAXN"],
            model=["correct model.sha256"],
            jtop=["4.2.12", "jetson-stats==4.3.2"],
        )
    machine.version("jtop", "4.3.1")
    machine.write("board/usr/sbin/nvpmodel")
    machine.write("board/tmp/.X11-unix/X0")
    monkeypatch.setenv("DISPLAY", ":0")
    assert machine.faults("board.power_mode=maxn") == {}


def test_a_classifiers_file_is_checked_as_the_models_is(machine):
    machine.write("helmet.onnx", "some bytes")
    assert machine.faults(f"classifiers.helmet.source={machine.folder}/helmet.onnx") == {}
    machine.configure(
        f"classifiers: {{helmet: {{source: helmet.onnx, sha256: '{'0' * 64}'}}, cap: {{source: a.onnx}}}}"
    )
    assert_named(
        machine.faults(),
        configuration=["classifiers.cap.source", "does not exist"],
        classifiers__helmet=["correct classifiers.helmet.sha256"],
        classifiers__cap=["correct classifiers.cap.source"],
    )


def test_a_broken_configuration_is_one_check_among_the_others(machine):
    machine.configure("detection: {min_scor: 1}")
    machine.remove("tensorrt")
    faults = faults_of(machine.doctor(expect=1))
    assert_named(faults, configuration=["edge.yaml:3", "did you mean min_score"], tensorrt=["python3-libnvinfer"])


def test_edge_starts_with_a_numpy_that_mistakes_the_processor(machine, spots, tmp_path):
    machine.library(
        "sitecustomize",
        "import os, sys\n"
        "real = os.uname()\n"
        "os.uname = lambda: type(real)((*real[:4], 'aarch64'))\n"
        "class Numpy:\n"
        "    def find_spec(self, name, *_):\n"
        f"        if name == 'numpy' and os.environ.get('OPENBLAS_CORETYPE') != 'ARMV8': exec({SIGILL!r})\n"
        "sys.meta_path.insert(0, Numpy())\n",
    )
    assert subprocess.call([sys.executable, "-c", "import numpy"]) == -4
    assert "not running" in json.loads(machine.edge("health", "--json", expect=2).stdout)["checks"][0]["message"]
    if sys.version_info < (3, 7):  # the only Python whose last numpy is 1.19.5
        for name in ("cv2", "onnx", "onnxruntime"):
            (tmp_path / f"site/{name}.py").unlink()
        picture = write_picture(tmp_path / "spot.png", spot_picture(top_left="red"))
        assert '"red"' in machine.edge("run", "--source", picture, *spots, *TO_STDOUT, *NO_HTTP).stdout
