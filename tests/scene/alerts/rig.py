"""A camera with alerts, which is given boxes instead of a model's results and runs the real stages."""

from edge.config.load import load, override
from edge.core.events import ALERT
from edge.core.frame import Frame, FrameResult
from edge.core.picture import Picture
from edge.outputs.sink import RecordSink
from edge.scene.camera_scenes import CameraScenes
from edge.scene.rules import make_plan
from edge.service.alert_memory_format import BoardClocks, decode_memory, encode_memory
from edge.service.stages import FrameStages
from tests.scene.simulation import DOOR, LABELS, YARD, SimulatedScene, background, detections
from tests.scene.test_blindness import covered

DARK = covered()


class _Sink(RecordSink):
    clock_is_synced = True

    def __init__(self, events):
        self._events = events

    def write_frame(self, result):
        pass

    def publish(self, events):
        self._events += events


class AlertedCamera(SimulatedScene):
    """The camera `a` with the zone `yard` and the line `door`, and the alert `x`, whose options are the keywords.

    The alert has no cooldown unless it is given one, so that no repeat goes unnoticed.
    """

    def __init__(self, fps=10, camera=(), **alert):
        super().__init__(fps)  # its own scene stays unused
        self.sink = _Sink(self.events)
        self.switched_off = set()
        self.capture_pid = 1
        self._boot = 0
        self._camera = {"source": "0", "zones": YARD, "lines": DOOR, **dict(camera)}
        self._alerts = {"x": {"cooldown": 0, **alert}}
        self._start(memory=None)

    def _start(self, memory):
        self.scenes = CameraScenes(lambda camera: 3 / self.fps + 1)
        self.stages = FrameStages(self.scenes, self.sink, (), lambda name: name not in self.switched_off, memory)
        self.edit()

    def edit(self, camera=(), alerts=(), new_model=False, **alert):
        """Changes options of the camera or of the alert `x`. `alerts` adds others, or removes one with None."""
        self._camera.update(camera)
        self._alerts.update(alerts)
        if alert:
            self._alerts["x"] = {**self._alerts["x"], **alert}
        config = load(None, [override("test", self._settings())])
        plan = make_plan(config, LABELS, located=True)
        self.stages.end_waits(plan)
        self.scenes.change(plan, new_model)

    def _settings(self):
        return {"cameras": {"a": self._camera}, "alerts": self._alerts}

    def restart(self, seconds=5, reboot=False):
        """Goes on in a new run, which has only what the file of the memory would hold."""
        self.stages.end_waits()
        saved = encode_memory(self.stages.alert_memory, self._clocks())
        self.now += seconds
        if reboot:
            self._boot += 1
            self.clock_error += self.now - 1
            self.now = 1.0
        self._start(decode_memory(saved, self._clocks()))

    def _clocks(self):
        wall_time = 1e9 + self.now + self.clock_error
        return BoardClocks(str(self._boot), self.now, wall_time if self.sink.clock_is_synced else None)

    def set_wall_clock(self, time):
        self.clock_error = time - 1e9 - self.now

    def outage(self, seconds):
        self.now += seconds
        self.capture_pid += 1

    def dark(self, seconds):
        """Plays a featureless picture, at one frame a second to save time."""
        for _ in range(seconds):
            self.show(picture=DARK)
            self.now += 1 - 1 / self.fps

    def show(self, *boxes, picture=None):
        boxes = self._clipped(boxes)
        if picture is None:
            picture = self.paint(boxes) if boxes else Picture(background(self.size))
        wall_time = 1e9 + self.now + self.clock_error
        frame = Frame("a", self.frames, picture, wall_time, self.now, self.now, self.capture_pid)
        self.frames += 1
        self.now += 1 / self.fps
        if not self.scenes.needs_detection(frame):
            return None
        self.detected_frames += 1
        self.scenes.plan_looks(self.size, frame, lambda frame: 0)
        return self._run_stages(FrameResult(frame, detections(boxes), LABELS))

    def _run_stages(self, result):
        return self.stages.run(result)

    @property
    def alerts(self):
        return [event for event in self.events if event.type == ALERT]

    def alerted(self, *keys):
        """Returns these fields of each alert so far."""
        return [tuple(map(alert.fields.get, keys)) for alert in self.alerts]

    @property
    def alert_times(self):
        """The second of each alert so far, rounded down."""
        return [int(round(alert.stream_time, 3)) for alert in self.alerts]

    @property
    def track_count(self):
        return len(self.event_summary(of="object_appeared"))


def watching(fps=10, camera=(), **alert):
    """Returns a camera that has watched an empty scene for one second."""
    alerted = AlertedCamera(fps, camera, **alert)
    alerted.hold(1)
    return alerted
