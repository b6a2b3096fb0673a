"""Cameras and an engine that run on a simulated clock."""

import math
from collections import Counter, deque
from types import SimpleNamespace

from edge.core.frame import Frame
from edge.inference.backend import Backend


class Clock:
    now = 1.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(0, seconds)


class Feed:
    """A camera with a mailbox that holds its newest frame."""

    def __init__(self, clock, name, fps, max_fps=None):
        self.name = name
        self.camera = SimpleNamespace(max_fps=max_fps)
        self.receiver = self
        self.mailbox = SimpleNamespace(read_end=self)
        self.next_at = clock.now
        self._clock = clock
        self._fps = fps

    def take(self):
        number = math.floor(self._clock.now * self._fps + 1e-9)
        self.next_at = (number + 1) / self._fps
        return Frame(self.name, number, (self.name, number), 0, number / self._fps, 0)

    def skip(self, frame):
        pass


class Engine(Backend):
    """Gives each look's picture and region as its result."""

    name = "simulated"

    def __init__(self, clock, run_seconds, capacity=2, batch=1, contexts=1, upload_seconds=0):
        self.capacity = capacity
        self.batch = batch
        self.contexts = contexts
        self.uploads = Counter()
        self.held = set()
        self.runs = 0
        self.longest_uncollected = 0
        self._clock = clock
        self._run_seconds = run_seconds
        self._upload_seconds = upload_seconds
        self._ends = deque([0] * contexts, contexts)
        self._filling = []
        self._running = deque()

    @property
    def is_idle(self):
        return not self._running

    def upload(self, picture):
        self._clock.sleep(self._upload_seconds)
        self.uploads[picture] += 1
        self.held.add(picture)
        return SimpleNamespace(picture=picture, whole=None, release=lambda: self.held.remove(picture))

    def look(self, frame, region=None):
        assert frame.picture in self.held
        self._filling.append((frame.picture, region))
        if len(self._filling) == self.batch:
            self.flush()

    def flush(self):
        self._ends.append(max(self._clock.now, self._ends[0]) + self._run_seconds)
        self._running += [(self._ends[-1], self.runs, look) for look in self._filling]
        self._filling = []
        self.runs += 1
        assert len({run for _, run, _ in self._running}) * self.batch <= self.capacity

    def collect(self):
        end, _, look = self._running.popleft()
        self.longest_uncollected = max(self.longest_uncollected, self._clock.now - end)
        self._clock.sleep(end - self._clock.now)
        return look
