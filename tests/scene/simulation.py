"""A scene that is given boxes instead of a model's results, on a simulated clock.

A box here is a row of a detections table: x1, y1, x2, y2, score and class id.
"""

import functools
import itertools
from collections import deque

import numpy as np

from edge.config.load import load, override
from edge.core.detections import Detections
from edge.core.events import OBJECT_EVENT_TYPES
from edge.core.frame import Frame, FrameResult
from edge.core.picture import Picture
from edge.scene.geometry import FieldOfView
from edge.scene.rules import make_plan
from edge.scene.scene import Scene

LABELS = ("person", "car", "truck", "traffic light", "bicycle", "motorcycle")
SIZE = (640, 360)
DOOR = {"door": {"points": [[0.5, 0.9], [0.5, 0.3]]}}  # at x = 320; `in` is to the right
YARD = {"yard": {"points": [[0.5, 0.3], [1, 0.3], [1, 1], [0.5, 1]]}}  # to the right of the door

_SMALLEST_SIDE = 4  # pixels. The simulated model finds nothing this small


def car(x, y=250, score=0.8, label="car", width=90, height=40):
    """Returns a box whose feet are at x, y."""
    return x - width / 2, y - height, x + width / 2, y, score, LABELS.index(label)


def person(x, y=250, score=0.8):
    return car(x, y, score, "person", width=24, height=70)


@functools.lru_cache()
def background(size):
    """Returns the pixels of an empty scene: a darker sky over grey ground."""
    width, height = size
    pixels = np.full((height, width, 3), 90, np.uint8)
    pixels[: height // 10] = 60
    return pixels


def plan_for(detection=None, located=True, outputs=None, labels=LABELS, **camera):
    """Returns the plan for one camera, named `a`."""
    values = {"cameras": {"a": {"source": "0", **camera}}, "detection": detection, "outputs": outputs}
    return make_plan(load(None, [override("test", values)]), labels, located)


def detections(boxes, truncated=0):
    table = np.array(sorted(boxes, key=lambda box: -box[4]), np.float32).reshape(-1, 6)
    return Detections(table, truncated=truncated)


def _tracking_rules(camera):
    return plan_for(**{"tracking": True, **camera}).cameras["a"]


class SimulatedScene:
    """Plays frames to a scene, and collects its events. The keywords are those of `plan_for`."""

    def __init__(self, fps=10, **camera):
        self.scene = Scene("a", _tracking_rules(camera), itertools.count(1))
        self.events = []
        self.frames = 0
        self.detected_frames = 0

        # A test may change these.
        self.fps = fps
        self.size = SIZE
        self.with_pictures = False  # whether events get pictures
        self.in_flight = 1  # frames from the motion gate to the result, as on a GPU
        self.overlooked = set()  # the numbers of the tracks that no look can see
        self.now = 0.0
        self.clock_error = 0.0  # of the wall clock, in seconds

        self._results_in_flight = deque()

    def edit(self, **camera):
        self.scene.change(_tracking_rules(camera))

    def paint(self, boxes):
        """Returns a picture in which the boxes are light grey."""
        pixels = background(self.size).copy()
        for x1, y1, x2, y2, *_ in boxes:
            pixels[int(y1) : int(y2), max(0, int(x1)) : max(0, int(x2))] = 200
        return Picture(pixels)

    def show(self, *boxes, picture=None, truncated=0):
        """Plays one frame. Returns the result that comes out of the scene meanwhile, if there is one."""
        boxes = self._clipped(boxes)
        if picture is None:
            pixels_matter = self.scene.rules.motion or self.with_pictures
            picture = self.paint(boxes) if pixels_matter else Picture(background(self.size))
        frame = Frame(
            "a", self.frames, picture, time=1e9 + self.now + self.clock_error, arrived_at=self.now, stream_time=self.now
        )
        self.frames += 1
        self.now += 1 / self.fps

        waiting = self._results_in_flight
        if self.scene.needs_detection(frame):
            waiting.append(FrameResult(frame, detections(boxes, truncated), LABELS, overlooked=self.overlooked))
        if not waiting or waiting[0].frame.number + self.in_flight > self.frames:
            return None
        self.detected_frames += 1
        pictured_types = set(OBJECT_EVENT_TYPES) if self.with_pictures else set()
        result = self.scene.see(waiting.popleft(), pictured_types)
        self.events += result.events
        return result

    def hold(self, seconds, *boxes):
        """Plays the same boxes for a while."""
        picture = self.paint(boxes)
        for _ in range(round(seconds * self.fps)):
            self.show(*boxes, picture=picture)

    def move(self, make_box, start, end, speed, *other_boxes):
        """Moves a box along x, at `speed` pixels a second."""
        for x in np.arange(start, end, np.sign(end - start) * speed / self.fps):
            self.show(make_box(x), *other_boxes)

    def event_summary(self, *keys, of=""):
        """Returns the types, starting with `of`, of the events so far. `keys` makes each a tuple with those fields."""
        events = [event for event in self.events if event.type.startswith(of)]
        if not keys:
            return [event.type for event in events]
        return [(event.type, *map(event.fields.get, keys)) for event in events]

    @property
    def crossings(self):
        return [direction for _, direction in self.event_summary("direction", of="line")]

    def _clipped(self, boxes):
        left, top, right, bottom = FieldOfView.of(self.size, self.scene.rules.region).region
        clipped = []
        for x1, y1, x2, y2, score, class_id in boxes:
            x1, x2 = max(left, x1), min(right, x2)
            y1, y2 = max(top, y1), min(bottom, y2)
            if x2 - x1 > _SMALLEST_SIDE and y2 - y1 > _SMALLEST_SIDE:
                clipped.append((x1, y1, x2, y2, score, class_id))
        return clipped
