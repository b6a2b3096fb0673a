"""A camera that misbehaves in ways that no real one will on demand. The file FAKE_CAMERA says how, at each open."""

import ctypes
import os
import signal
import struct
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from edge.capture.faults import NOT_JPEG, CameraFault, CaptureError
from edge.capture.readers.base import OpenMethod, Reader, StreamFrame
from edge.core.picture import Picture
from edge.util.child_process import parent_connection

LEAKED = []
BEHAVIOUR_FILE = Path(os.environ["FAKE_CAMERA"])


def note(event):
    """Appends a word to the log beside the behaviour's file."""
    with BEHAVIOUR_FILE.with_suffix(".log").open("a") as log:
        print(event, file=log)


def block():
    """Blocks for ever on a mutex that it already holds. It keeps the GIL, so no handler of SIGTERM can run."""
    note("blocked")
    mutex = ctypes.create_string_buffer(64)
    for _ in range(2):
        ctypes.PyDLL("libpthread.so.0").pthread_mutex_lock(mutex)


def linger():
    """Holds up the interpreter's exit, then leaves a line in the C library's buffer."""
    threading.main_thread().join()
    note("exiting")
    time.sleep(0.3)
    ctypes.CDLL(None).puts(b"(Argus) Error EndOfFile")


class FakeReader(Reader):
    def __init__(self, on_packet):
        self._behaviour = BEHAVIOUR_FILE.read_text()
        self._frames = 0
        note("open")
        if self._behaviour == "sends no JPEG":
            BEHAVIOUR_FILE.write_text("loads slowly")
            raise CaptureError(NOT_JPEG)
        if self._behaviour == "exits slowly":
            threading.Thread(target=linger).start()
        if self._behaviour == "no sensor":
            os.write(2, b"Error generated. gstnvarguscamerasrc.cpp, execute:751 No cameras available\n")
        if self._behaviour == "is cut short":
            os.write(1, b"(Argus) Error Timeout\nretrying rtsp://me:hunt")
        if self._behaviour in ("open blocks", "is cut short"):
            block()

    def read(self, into=None):
        if self._behaviour in ("absent", "no sensor", "exits slowly"):
            raise CaptureError(CameraFault("failed", "it cannot be opened", "plug it in")) from OSError(
                "ioctl of rtsp://me:hunter2@fake"
            )
        self._frames += 1
        time.sleep(0.02)
        if self._frames > 3:
            if self._behaviour == "read blocks":
                block()
            if self._behaviour == "freezes within a message":
                os.write(parent_connection(), struct.pack("!i", 1_000_000) + b"the start of a large packet")
                block()
            if self._behaviour == "crashes":
                os.kill(os.getpid(), signal.SIGKILL)
            if self._behaviour == "segfaults":
                ctypes.string_at(0)
            if self._behaviour == "has a bug":
                raise KeyError("rtsp://me:" + "hunter2@fake")
            if self._behaviour == "floods":
                os.write(1, b"(Argus) Error Timeout: at rtsp://me:hunter2@camera, with hunter2\n" * 100_000)
            if self._behaviour in ("floods", "close blocks"):
                return None
        if self._behaviour == "leaks":
            LEAKED.append(b"x" * 5_000_000)
        frame = np.full((128, 128, 3), (0, 0, 254), np.uint8)
        if self._behaviour != "covered":
            frame[:8] = 90
        if self._behaviour != "frozen":
            frame += np.random.randint(0, 2, frame.shape).astype(np.uint8)  # a still scene, with one level of noise
        return StreamFrame(Picture(frame), timestamp=None)

    def close(self):
        if self._behaviour == "close blocks":
            block()
        note("release")


def load(methods):
    """Takes as long as a library would on a slow machine, if the camera is to behave so."""
    if BEHAVIOUR_FILE.read_text() == "loads slowly":
        time.sleep(3)
    return methods


def replace_readers():
    from edge.capture import readers
    from edge.capture.readers import http

    for package, name in ((readers, "gstreamer"), (http, "jpeg_reader"), (readers, "opencv"), (readers, "pyav")):
        methods = [OpenMethod(f"in place of {name}", FakeReader)]
        module = SimpleNamespace(open_methods=lambda *_, methods=methods: load(methods))
        module.encoder = SimpleNamespace(encoders=lambda *_: [])
        sys.modules[f"{package.__name__}.{name}"] = module
        setattr(package, name, module)
