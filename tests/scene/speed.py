"""What a scene costs for each frame: python -m tests.scene.speed"""

import math
import time

import numpy as np

from edge.core.attributes import ClassifiedCrop
from edge.core.frame import Frame, FrameResult
from edge.core.picture import NV12, Picture
from edge.scene.motion import MotionGate
from tests.scene.attributes.rig import HELMET, ClassifiedCamera
from tests.scene.simulation import DOOR, LABELS, YARD, SimulatedScene, detections, person

FRAMES = 2000
FPS = 25


def report(title, work, inputs, pause=0):
    times = []
    for value in inputs:
        if pause:
            time.sleep(pause)
        began = time.process_time()
        work(value)
        times.append(time.process_time() - began)
    median, p99 = np.percentile(times, [50, 99]) * 1000
    print(f"{title}: median {median:.3f} ms, p99 {p99:.3f} ms")


def crowd(frame):
    """Returns 20 people who walk to and fro, and 5 weak boxes."""
    walkers = [person(320 + 280 * math.sin(frame / 125 + number), 80 + 14 * number) for number in range(20)]
    weak = [person(100 * number + 50, 300, score=0.2) for number in range(5)]
    return detections(walkers + weak)


def report_tracking(title, picture, **rules):
    frames = [
        Frame("a", number, picture, time=0, arrived_at=number / FPS, stream_time=number / FPS)
        for number in range(FRAMES)
    ]
    results = [FrameResult(frame, crowd(frame.number), LABELS) for frame in frames]
    report(title, SimulatedScene(**rules).scene.see, results)


def report_usual_frame():
    """Pauses between frames as the daemon does, so that the CPU's caches are cold."""
    picture = Picture(np.ones((1080, 1280), np.uint8), NV12)
    results = []
    for number in range(FRAMES // 8):
        frame = Frame("a", number, picture, time=0, arrived_at=number / FPS, stream_time=number / FPS)
        walkers = [person(640 + 560 * math.sin(number / 250 + row), 150 + 60 * row) for row in range(9)]
        weak = [person(100, 700, score=0.2), person(900, 700, score=0.2)]
        results.append(FrameResult(frame, detections(walkers + weak), LABELS))
    report("9 objects and a line in 1280x720 NV12, with pauses", SimulatedScene(lines=DOOR).scene.see, results, 1 / FPS)


def report_attributes(title, picture, is_answered):
    """Times only the stage that votes and chooses crops, for two classifiers."""
    scenes = ClassifiedCamera(None, classifiers={"vest": HELMET}).scenes
    crops = []

    def tracked_results():
        for number in range(FRAMES):
            frame = Frame("a", number, picture, time=0, arrived_at=number / FPS, stream_time=number / FPS)
            scenes.plan_looks((picture.width, picture.height), frame, lambda frame: 0)
            answers = [ClassifiedCrop(crop, {"bare": 0.9, "helmet": 0.1}) for crop in crops if is_answered]
            yield scenes.track(FrameResult(frame, crowd(number), LABELS, classified=answers))

    def add_attributes(result):
        crops[:] = scenes.add_attributes(result).crops

    report(title, add_attributes, tracked_results())


def report_motion(picture):
    gate = MotionGate(())
    title = f"motion, {picture.width}x{picture.height} {picture.format}"
    report(title, lambda number: gate.admits(picture, number / FPS, force=False), range(FRAMES))


def main():
    bgr = Picture(np.ones((360, 640, 3), np.uint8))
    nv12 = Picture(np.ones((540, 640), np.uint8), NV12)
    report_tracking("20 objects", bgr)
    report_tracking("with a zone and a line", bgr, zones=YARD, lines=DOOR)
    two_lines = {**DOOR, "gate": {"points": [[0.8, 0.9], [0.8, 0.3]]}}
    routes = {"right": {"from": "door", "to": "gate"}, "left": {"from": "gate", "to": "door"}}
    report_tracking("20 objects and two lines", bgr, lines=two_lines)
    report_tracking("with a route each way", bgr, lines=two_lines, routes=routes)
    report_tracking("a zone and a line, in NV12", nv12, zones=YARD, lines=DOOR)
    report_tracking("that, with 1000 classes", nv12, zones=YARD, lines=DOOR, labels=tuple(map(str, range(1000))))
    report_attributes("two classifiers on 20 objects", bgr, is_answered=True)
    report_attributes("those, while they are not loaded", bgr, is_answered=False)
    report_usual_frame()
    report_motion(Picture(np.ones((1080, 1280), np.uint8), NV12))
    report_motion(Picture(np.ones((1080, 1920, 3), np.uint8)))


if __name__ == "__main__":
    main()
