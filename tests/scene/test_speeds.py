"""Speeds are within 5 % on generated motion."""

import json
import math

import numpy as np
import pytest

from tests.far_square import square_model_options
from tests.helpers import edge, write_video
from tests.scene.road import FLAWS, VIEWS, RoadView, speed_errors
from tests.scene.simulation import SimulatedScene, car

TOLERANCE = 0.05


@pytest.mark.parametrize("fps", [10, 30])
@pytest.mark.parametrize("flaws", FLAWS)
@pytest.mark.parametrize("view", VIEWS)
def test_cars_in_perspective(view, flaws, fps):
    errors = []
    for kmh in (30, 80, 130):
        errors += speed_errors(VIEWS[view], fps, kmh, FLAWS[flaws], seeds=range(kmh, kmh + 4))
    assert len(errors) >= 8 and max(errors) < TOLERANCE


@pytest.mark.parametrize("kmh, seed", [(50, 47), (90, 4)])
def test_a_cut_box_that_is_the_only_one_near_a_line(kmh, seed):
    """With these seeds, two or three frames are dropped next to the one in which the car is at the lower edge."""
    (error,) = speed_errors(VIEWS["a line at the lower edge"], 10, kmh, FLAWS["dropped frames"], [seed])
    assert error < TOLERANCE


@pytest.mark.parametrize("fps", [10, 30])
def test_people_on_a_short_way(fps):
    corridor = RoadView(height=4, tilt=25, along=1, lane=0, first=6, second=12, body=(0.4, 0.5, 1.75))
    errors = speed_errors(corridor, fps, 5, FLAWS["all flaws"], seeds=range(6))
    assert len(errors) == 6 and max(errors) < TOLERANCE


@pytest.mark.parametrize("fps", [10, 30])
def test_a_car_that_pulls_away_has_its_mean_speed(fps):
    lines = {"a": {"points": [[0.25, 1], [0.25, 0]]}, "b": {"points": [[0.75, 1], [0.75, 0]]}}
    simulation = SimulatedScene(fps, lines=lines, routes={"east": {"from": "a", "to": "b"}})
    simulation.hold(5, car(140))
    for frame in range(5 * fps):
        simulation.show(car(140 + 25 * (frame / fps) ** 2))
    ((_, seconds),) = simulation.event_summary("seconds", of="route")
    assert seconds == pytest.approx(math.sqrt(340 / 25) - math.sqrt(20 / 25), rel=0.01)


@pytest.mark.parametrize("fps", [10, 30])
def test_standing_just_before_a_line_does_not_shift_the_crossing(fps):
    lines = {"a": {"points": [[0.25, 1], [0.25, 0]]}, "b": {"points": [[0.5, 1], [0.5, 0]]}}
    simulation = SimulatedScene(fps, lines=lines, routes={"east": {"from": "a", "to": "b"}})
    simulation.hold(1, car(125))
    simulation.move(car, 125, 500, 150)
    assert simulation.event_summary("seconds", of="route") == [("route_completed", pytest.approx(160 / 150, rel=0.01))]


@pytest.mark.parametrize("fps", [10, 30])
def test_a_replay_of_a_video(fps, tmp_path):
    """A square goes right at 110 pixels a second, and left at 260. The lines are 256 pixels and 25.6 m apart."""
    rightwards = np.arange(20, 410, 110 / fps)
    leftwards = np.arange(410, 20, -260 / fps)
    frames = []
    for left in map(int, [*rightwards, *[410] * fps, *leftwards]):
        frame = np.full((512, 512, 3), 60, np.uint8)
        frame[:100] = 100
        frame[240:328, left : left + 88] = 255
        frames.append(frame)
    video = write_video(tmp_path / "square.avi", frames, fps)
    camera = {
        "source": "0",
        "close_ups": 0,
        "lines": {"west": {"points": [[0.25, 0.9], [0.25, 0.1]]}, "east": {"points": [[0.75, 0.9], [0.75, 0.1]]}},
        "routes": {
            "right": {"from": "west", "to": "east", "distance": "25.6m"},
            "left": {"from": "east", "to": "west", "distance": "84ft"},
        },
    }
    model = {**square_model_options(tmp_path / "square.onnx"), "backend": "cpu"}
    settings = ("--set", f"model={json.dumps(model)}", "--set", f"cameras.a={json.dumps(camera)}")
    done = edge("replay", video, *settings, "--frames", "--annotate", tmp_path / "seen.avi")

    trips = [record for record in map(json.loads, done.out.splitlines()) if record["type"] == "route_completed"]
    assert [(trip["route"], trip["speed_kmh"]) for trip in trips] == [
        ("right", pytest.approx(39.6, rel=TOLERANCE)),
        ("left", pytest.approx(93.6, rel=TOLERANCE)),
    ]
    for trip in trips:
        (detection,) = done.records[trip["frame"]]["detections"]
        assert all(trip[field] == detection[field] for field in ("label", "track", "box", "score"))
