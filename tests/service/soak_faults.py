"""The parts around a daemon that the soak breaks and mends at random."""

import os
import random
import shutil
import time
from contextlib import suppress
from itertools import cycle

import cv2
import numpy as np

from tests.capture.http_camera import MULTIPART, HttpCamera, part

FPS = 10
PLUGIN_FAULTS = ["raises", "crashes", "hangs", "leaks"]
# While a fault lasts, `start` fails too. So events wait, and none fails often enough to be given up.
PLUGIN = """
import os, signal, time

def start(options):
    global folder
    folder = options["folder"]
    fail_if_told()

def fail_if_told():
    fault = os.readlink(folder + "/plugin-fault")
    if fault == "raises":
        raise RuntimeError("as told")
    if fault == "crashes":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "hangs":
        time.sleep(3600)
    leaked = []
    while fault == "leaks":
        leaked.append(b"x" * 10_000_000)
        time.sleep(0.1)

def on_event(event):
    fail_if_told()
    with open(folder + "/plugin-ids", "a") as file:
        print(event["id"], file=file)
    if event["type"] == "alert":
        return {"for": event["id"]}

def on_frame(frame):
    fail_if_told()
"""


class Part:
    """Something that fails at random. `set_broken` breaks and mends it.

    Health has `seconds_to_notice` to report a fault, and `seconds_to_recover` to report its end.
    """

    def __init__(self, name, set_broken, seconds_to_notice, seconds_to_recover):
        self.broken = False
        self.faults = 0
        self._set_broken = set_broken
        self._seconds_to_notice = seconds_to_notice
        self._seconds_to_recover = seconds_to_recover
        self._chance = random.Random(name)
        self._settles_at = time.monotonic()
        self._due_at = time.monotonic() + self._chance.uniform(10, 90)

    def change_if_due(self, may_break):
        if time.monotonic() < self._due_at or not (self.broken or may_break):
            return
        self.broken = not self.broken
        self._set_broken(self.broken)
        if self.broken:
            self.faults += 1
            self._settles_at = time.monotonic() + self._seconds_to_notice
            self._due_at = self._settles_at + self._chance.uniform(5, 30)
        else:
            self._settles_at = time.monotonic() + self._seconds_to_recover
            self._due_at = self._settles_at + self._chance.uniform(5, 90)

    @property
    def settled(self):
        """Whether health has had its time to report the latest change."""
        return time.monotonic() > self._settles_at

    @property
    def sound(self):
        return self.settled and not self.broken


class SquareCamera(HttpCamera):
    """An MJPEG camera, across which a white square moves again and again. It can hang up or fall silent."""

    def __init__(self, square_side):
        self.fault = None
        self._jpegs = [_jpeg_with_square(left, square_side) for left in range(-square_side - 100, 612, 10)]
        super().__init__(self._stream)

    def _stream(self, target):
        yield MULTIPART
        for jpeg in cycle(self._jpegs):
            while self.fault == "silent":
                time.sleep(0.1)
            if self.fault == "hangs up":
                return
            yield part(jpeg)
            time.sleep(1 / FPS)


def _jpeg_with_square(left, side):
    frame = np.full((512, 512, 3), 60, np.uint8)
    frame[:100] = 100
    frame[280 : 280 + side, max(0, left) : max(0, left + side)] = 255
    return cv2.imencode(".jpg", frame)[1].tobytes()


def set_disk_full(disk, full):
    """Quicker than writing: it only reserves the room."""
    with (disk / "filler").open("wb") as file:
        while full and shutil.disk_usage(str(disk)).free:
            with suppress(OSError):  # the daemon has taken some of that room meanwhile
                os.posix_fallocate(file.fileno(), file.seek(0, os.SEEK_END), shutil.disk_usage(str(disk)).free)


def set_link(path, text):
    """Leaves a word for another process, which reads the old one or the new, and never half of it."""
    draft = path.with_name("draft-link")
    draft.symlink_to(text)
    draft.replace(path)
