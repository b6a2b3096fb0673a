"""A wide street and a simulated model, which finds an object only where a look shows it large enough."""

from collections import deque

import numpy as np

from edge.core.detections import Detections
from edge.core.frame import CloseUp, Frame, FrameResult
from edge.core.picture import NV12, Picture
from edge.core.region import Region
from edge.scene.camera_scenes import CameraScenes
from tests.scene.simulation import LABELS, car, plan_for

SIZE = (1280, 720)
INPUT_SIZE = (208, 128)  # so the look at the whole shrinks the frame to a sixth
GATE = {"gate": {"points": [[0.25, 0.45], [0.25, 0.25]]}}  # at x = 320, from y = 180 to 324; `in` is to the right
EXTRAS = [("keypoints", "xy")]  # the model gives each object's centre

_SMALLEST_FOUND = 16  # pixels of the input


def walker(x, y=260):
    """Returns the box of a far person, whose feet are at x, y."""
    return car(x, y, label="person", width=20, height=56)


def look_at(region, boxes, input_size=INPUT_SIZE):
    """Returns what the model finds in a region. It reports the part of an object that reaches into it."""
    zoom = max(region.width / input_size[0], region.height / input_size[1])
    rows = []
    for x1, y1, x2, y2, score, class_id in boxes:
        seen = max(x1, region.x1), max(y1, region.y1), min(x2, region.x2), min(y2, region.y2)
        sides = seen[2] - seen[0], seen[3] - seen[1]
        if min(sides) > 0 and max(sides) >= _SMALLEST_FOUND * zoom:
            rows.append((*seen, score, class_id, (x1 + x2) / 2, (y1 + y2) / 2))
    return Detections(np.array(rows, np.float32).reshape(-1, 8), EXTRAS)


class FarStreet:
    """Plays frames at 10 fps to a camera's looks and scene. The keywords are those of `plan_for`."""

    def __init__(self, **camera):
        self.scenes = CameraScenes()
        self._results_in_flight = deque()
        self.edit(**camera)
        self.results = []
        self.frames = 0

        # A test may change these.
        self.input_size = INPUT_SIZE
        self.allowed = lambda frame: 8  # close-ups that there is time for
        self.weather = lambda brightness: None  # paints what is no object
        self.in_flight = 1  # frames from planning to the result
        self.size = SIZE
        self.capture_pid = 1  # another one makes an outage

    def edit(self, **camera):
        while self._results_in_flight:  # as in the daemon
            self._track_oldest()
        self.scenes.change(plan_for(**{"tracking": True, "covered_after": None, **camera}))

    def show(self, *boxes):
        width, height = self.size
        pixels = np.full((height * 3 // 2, width), 90, np.uint8)
        self.weather(pixels[:height])
        for box in boxes:
            x1, y1, x2, y2 = (max(0, int(side)) for side in box[:4])
            pixels[y1:y2, x1:x2] = 220
        now = self.frames / 10
        frame = Frame("a", self.frames, Picture(pixels, NV12), now, now, now, self.capture_pid)
        self.frames += 1
        if not self.scenes.needs_detection(frame):
            return

        looks = self.scenes.plan_looks(self.input_size, frame, self.allowed)
        whole = look_at(looks.whole or Region(0, 0, width, height), boxes, self.input_size)
        close_ups = [CloseUp(region, look_at(region, boxes, self.input_size)) for region in looks.close_ups]
        self._results_in_flight.append(FrameResult(frame, whole, LABELS, close_ups=close_ups))
        if len(self._results_in_flight) >= self.in_flight:
            self._track_oldest()

    def _track_oldest(self):
        result = self.scenes.track(self._results_in_flight.popleft())
        self.results.append(result._replace(frame=None))

    def hold(self, seconds, *boxes):
        for _ in range(round(seconds * 10)):
            self.show(*boxes)

    def walk(self, start, end, *other_boxes, rows=(260,)):
        """Has a person on each row walk along x, at 40 pixels a second."""
        for x in range(start, end, 4 if end > start else -4):
            self.show(*(walker(x, y) for y in rows), *other_boxes)

    def close_ups(self, last_seconds=None):
        """Returns the regions of all close-ups, or of the latest."""
        results = self.results[-round(last_seconds * 10) :] if last_seconds else self.results
        return [close_up.region for result in results for close_up in result.close_ups]

    def events(self, *types):
        return [event.type for result in self.results for event in result.events if not types or event.type in types]

    def track_numbers(self):
        return {number for result in self.results for number in result.tracks}
