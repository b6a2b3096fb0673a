"""Vehicles on a flat road, as a pinhole camera sees them. Lengths are in metres.

To print the errors of speeds in every case: python -m tests.scene.road
"""

import itertools
import math
import random
from typing import NamedTuple

from tests.scene.simulation import LABELS, SIZE, SimulatedScene

FOCAL_LENGTH = 560  # pixels, which makes the picture 60 degrees wide
CAR = (4.4, 1.8, 1.5)  # length, width, height
LEAST_IN_VIEW = 0.55  # of its box, for the model to find an object


class RoadView(NamedTuple):
    """A camera, and where two lines cross the road in front of it. The road runs along the axis `along`."""

    height: float
    tilt: float  # degrees downwards
    along: int  # 0: from left to right, 1: away from the camera
    lane: float  # on the other axis
    first: float
    second: float
    anchor: str = "feet"
    body: tuple = CAR

    def pixel(self, along, across, up=0.0):
        """Returns where a point is in the picture, or None if it is behind the camera."""
        right, ahead = (across, along) if self.along else (along, across)
        tilt = math.radians(self.tilt)
        depth = ahead * math.cos(tilt) + (self.height - up) * math.sin(tilt)
        down = (self.height - up) * math.cos(tilt) - ahead * math.sin(tilt)
        if depth < 0.5:
            return None
        return SIZE[0] / 2 + FOCAL_LENGTH * right / depth, SIZE[1] / 2 + FOCAL_LENGTH * down / depth

    def box(self, position):
        """Returns the box around the body's corners, or None if too little of it is in the picture."""
        length, width, height = self.body
        ends = position - length / 2, position + length / 2
        sides = self.lane - width / 2, self.lane + width / 2
        corners = [self.pixel(*corner) for corner in itertools.product(ends, sides, (0, height))]
        if None in corners:
            return None
        xs, ys = zip(*corners)
        x1, y1, x2, y2 = min(xs), min(ys), max(xs), max(ys)
        in_view = max(0, min(x2, SIZE[0]) - max(x1, 0)) * max(0, min(y2, SIZE[1]) - max(y1, 0))
        return (x1, y1, x2, y2) if in_view >= LEAST_IN_VIEW * (x2 - x1) * (y2 - y1) else None

    def options(self):
        """Returns the camera's lines, and a route each way."""
        lines = {}
        for name, position in (("a", self.first), ("b", self.second)):
            ends = [self.pixel(position, self.lane + side) for side in (-2.5, 2.5)]
            points = [[min(1, max(0, x / SIZE[0])), y / SIZE[1]] for x, y in ends]
            lines[name] = {"points": points, "anchor": self.anchor}
        distance = self.second - self.first
        routes = {
            "forth": {"from": "a", "to": "b", "distance": distance},
            "back": {"from": "b", "to": "a", "distance": distance},
        }
        return {"lines": lines, "routes": routes}


FLAT_CAR = (4.4, 1.8, 0.01)
VIEWS = {
    "along the road": RoadView(height=8, tilt=22, along=1, lane=1, first=14, second=38),
    "a line at the lower edge": RoadView(height=8, tilt=22, along=1, lane=1, first=9.8, second=33.8),
    "from the side": RoadView(height=14, tilt=24, along=0, lane=32, first=-12, second=12),
    "from above": RoadView(height=30, tilt=90, along=0, lane=0, first=-10, second=10, anchor="center", body=FLAT_CAR),
    "lines at both edges": RoadView(
        30, tilt=90, along=0, lane=0, first=-16.6, second=16.6, anchor="center", body=FLAT_CAR
    ),
}


class Flaws(NamedTuple):
    jitter: float = 0.0  # the standard deviation of each side of a box, as a share of its width or height
    dropped: float = 0.0  # the share of frames that never arrive
    missed: float = 0.0  # the share of the others in which the model finds nothing


FLAWS = {
    "clean": Flaws(),
    "jitter": Flaws(jitter=0.03),
    "dropped frames": Flaws(dropped=0.25),
    "all flaws": Flaws(jitter=0.03, dropped=0.15, missed=0.1),
}


def jittered(box, share, generator):
    x1, y1, x2, y2 = box
    sizes = (x2 - x1, y2 - y1) * 2
    return [side + generator.gauss(0, share * size) for side, size in zip(box, sizes)]


def drive(view, fps, kmh, flaws, seed):
    """Sends a car down the road, forth for an even seed and back for an odd one. Returns the simulation."""
    generator = random.Random(seed)
    simulation = SimulatedScene(fps, **view.options())
    simulation.hold(0.6)
    step = kmh / 3.6 / fps
    start = view.first - 12 - step * generator.random()
    positions = [start + step * frame for frame in range(int((view.second + 14 - start) / step))]
    for position in positions[:: -1 if seed % 2 else 1]:
        box = view.box(position)
        if generator.random() < flaws.dropped:
            simulation.now += 1 / fps
        elif box is None or generator.random() < flaws.missed:
            simulation.show()
        else:
            simulation.show((*jittered(box, flaws.jitter, generator), 0.8, LABELS.index("car")))
    simulation.hold(2)
    return simulation


def speed_errors(view, fps, kmh, flaws, seeds):
    """Returns the relative error of each car's speed. A car that the tracker loses between the lines has none."""
    errors = []
    for seed in seeds:
        simulation = drive(view, fps, kmh, flaws, seed)
        crossed_by = [track for _, track in simulation.event_summary("track", of="line")]
        was_followed = len(crossed_by) > len(set(crossed_by))
        trips = simulation.event_summary("route", "speed_kmh", of="route")
        assert [route for _, route, _ in trips] == (["back" if seed % 2 else "forth"] if was_followed else []), seed
        errors += [abs(speed / kmh - 1) for _, _, speed in trips]
    return errors


def main():
    cars = 50
    for (name, view), (flaw_name, flaws), fps in itertools.product(VIEWS.items(), FLAWS.items(), (10, 30)):
        cells = []
        for kmh in (20, 50, 90, 130):
            errors = speed_errors(view, fps, kmh, flaws, range(cars))
            cells.append(f"{kmh} km/h: {max(errors, default=math.nan):5.1%} of {len(errors):2}")
        print(f"{name:25}{flaw_name:15}{fps} fps, worst error at", ", ".join(cells), flush=True)


if __name__ == "__main__":
    main()
