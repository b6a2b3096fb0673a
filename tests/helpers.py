"""What tests of several packages use."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import cv2
import pytest

from edge.health.status_file import read_status
from edge.util import child_task

ROOT = Path(__file__).resolve().parent.parent
FAKES = ROOT / "tests/fakes"
TO_STDOUT = ("--set", "outputs.jsonl={path: '-', frames: true}")
NO_HTTP = ("--set", "http.listen=null")

# Below the ports that Linux hands out by itself, so that no connection takes one before its server has started.
_TEST_PORTS = range(20000, 32000)
_port_claims = []
_commands_under_way = []
_QUOTED_LINES = 15  # of a crashed command's log


def until(condition, seconds=90):
    """Polls, and returns the first true value. It fails at once if an `edge` command has crashed meanwhile."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value:
            return value
        _fail_if_a_command_crashed()
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def _fail_if_a_command_crashed():
    for command in list(_commands_under_way):
        if command.process.poll() is None:
            continue
        _forget(command)  # so that one crash does not fail later tests too
        if command.has_crashed:
            last_lines = command.err.splitlines()[-_QUOTED_LINES:]
            raise AssertionError("\n".join([f"edge crashed with {last_lines[-1]}", *last_lines]))


def _forget(command):
    with suppress(ValueError):  # it is forgotten already
        _commands_under_way.remove(command)


def in_background(function):
    """Returns a future. A reader may block for ever, which must fail one test and not hang them all."""
    future = Future()

    def run():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def need_program(name):
    """Returns the program's path, or skips the test."""
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"{name} is not installed")
    return path


def folder_from(variable, what):
    """Returns the folder that an environment variable names, or skips the test."""
    if not os.path.isdir(os.environ.get(variable, "")):
        pytest.skip(f"{variable} does not name a folder with {what}; see docs/testing.md")
    return Path(os.environ[variable]).resolve()


def free_port():
    """Returns a loopback port that nothing listens on, and that no other test gets while this process lives."""
    for port in random.SystemRandom().sample(_TEST_PORTS, 100):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0edge-test-port-{port}")  # only one process on the machine can hold this name
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _port_claims.append(claim)
        return port
    raise OSError(f"no port is free in {_TEST_PORTS}")


def _process_stat(pid):
    """Returns the fields of /proc/PID/stat that follow the command's name: the state, the parent, and so on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def is_running(pid):
    try:
        return _process_stat(pid)[0] != "Z"
    except OSError:
        return False


def children_of(pid):
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):  # it has ended meanwhile
            if int(_process_stat(name)[1]) == pid:
                children.append(int(name))
    return children


def write_picture(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
    return path


def write_video(path, frames, fps=25):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), fps, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def has_real_gpu():
    """Asks in another process, so that this one loads neither TensorRT nor CUDA."""
    program = "from edge.inference.gpu.availability import why_no_gpu; exit(bool(why_no_gpu()))"
    return subprocess.call([sys.executable, "-c", program], cwd=str(ROOT)) == 0


def fake_gpu(**settings):
    """Returns the environment in which a process sees the fake GPU. tests/fakes/site/tensorrt.py lists the settings."""
    need_program("g++")
    return {
        "PYTHONPATH": f"{FAKES / 'site'}:{os.environ['PYTHONPATH']}",
        "PATH": f"{FAKES / 'bin'}:{os.environ['PATH']}",
        "FAKE_TENSORRT": json.dumps(settings),
    }


def found(record):
    """Returns the label and the rounded box of each detection in a frame record."""
    return [(detection["label"], [round(side) for side in detection["box"]]) for detection in record["detections"]]


class Edge:
    """A running `edge` command. Daemons run side by side, so one listens only with `http`."""

    def __init__(self, *arguments, env=(), cwd=None, http=False):
        if arguments[:1] == ("run",) and not http:
            arguments += NO_HTTP
        self._stdout = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._stderr = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._records = []
        self._parsed_bytes = 0
        self.process = subprocess.Popen(
            [sys.executable, "-m", "edge", *map(os.fspath, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            stderr=self._stderr,
            env={**os.environ, **dict(env)},
            cwd=cwd,
        )
        _commands_under_way.append(self)

    @property
    def out(self):
        return Path(self._stdout.name).read_bytes().decode()

    @property
    def err(self):
        return Path(self._stderr.name).read_bytes().decode(errors="replace")

    @property
    def status(self):
        return self.process.returncode

    @property
    def has_crashed(self):
        """Whether an exception has ended its main thread. Tests cause errors and kills on purpose, but never that."""
        return self.status == 1 and "in _run_module_as_main" in self.err

    @property
    def records(self):
        """The frame records printed so far. Tests poll this, so each line is parsed only once."""
        with open(self._stdout.name, "rb") as printed:
            printed.seek(self._parsed_bytes)
            *whole_lines, _ = printed.read().split(b"\n")
        for line in whole_lines:
            record = json.loads(line.decode())
            self._parsed_bytes += len(line) + 1
            if record["type"] == "frame":
                self._records.append(record)
        return list(self._records)

    def wait(self, expect=0, seconds=600):
        """Waits for the command to end with the exit status `expect`, and without a traceback."""
        with self:
            self.process.wait(seconds)
        assert "Traceback" not in self.err, self.err
        assert self.status == expect, self.err
        return self

    def stop(self, seconds=10):
        self.process.send_signal(signal.SIGTERM)
        return self.wait(0, seconds)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        _forget(self)
        self.process.kill()
        self.process.wait()
        if kind:
            print(self.err)


def edge(*arguments, expect=0, **options):
    """Runs a command to its end."""
    return Edge(*arguments, **options).wait(expect)


def status():
    """Returns the status of the daemon in this test's runtime folder. It is empty before there is one."""
    return read_status(Path(os.environ["XDG_RUNTIME_DIR"], "edge")) or {}


def check(name):
    """Returns the health check of this name. If there is none, its status is None."""
    for item in status().get("health", {}).get("checks", []):
        if item["name"] == name:
            return item
    return {"status": None, "message": ""}


def until_check(name, expected, saying=""):
    """Waits until a health check has the status `expected` and a message that contains `saying`, and returns it."""

    def matching_check():
        item = check(name)
        return item if item["status"] == expected and saying in item["message"] else None

    return until(matching_check)


def record_children(monkeypatch, module_name):
    """Returns a list that gets the request of each child task which runs this module from now on."""
    requests = []

    class RecordedChild(child_task.ChildProcess):
        def __init__(self, child_module, request):
            if child_module == module_name:
                requests.append(request)
            super().__init__(child_module, request)

    monkeypatch.setattr(child_task, "ChildProcess", RecordedChild)
    return requests
