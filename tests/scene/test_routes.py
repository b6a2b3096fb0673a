"""Which objects complete a route, what else crosses a line, and whose box an event has."""

import random

import numpy as np
import pytest

from edge.config.tree import ConfigError
from edge.core.events import ROUTE_COMPLETED, Event
from edge.core.picture import Picture
from edge.outputs.drawing import FigureOverlay, draw
from edge.scene.totals import EventTotals, describe_uncounted
from tests.scene.road import VIEWS
from tests.scene.simulation import DOOR, LABELS, YARD, SimulatedScene, background, car, detections, person, plan_for
from tests.scene.test_counting_once import bicycle, cyclist, only, play

BOTH_WAYS = {"east": {"from": "a", "to": "b", "distance": 32}, "west": {"from": "b", "to": "a", "distance": 32}}


def street(a=160, b=480, routes=BOTH_WAYS, classes=(None, None)):
    """Returns a camera's options, with two upright lines at these columns. A pixel is 10 cm between the usual ones."""
    lines = {
        name: {"points": [[x / 640, 0.9], [x / 640, 0.3]], "classes": names}
        for name, x, names in zip("ab", (a, b), classes)
    }
    return {"lines": lines, "routes": routes}


def way(*stops, step=10):
    """Returns the columns of a walk from stop to stop. At 10 fps, a step of 10 is 36 km/h."""
    columns = []
    for start, end in zip(stops, stops[1:]):
        columns += range(start, end, step if end > start else -step)
    return columns


def trips(simulation, *fields):
    return [summary[1:] for summary in simulation.event_summary("route", *fields, of="route")]


def about(value):
    return pytest.approx(value, rel=0.01)


def test_a_trip_has_its_time_its_speed_and_its_object():
    routes = {"timed": {"from": "a", "to": "b"}, **BOTH_WAYS}
    simulation = play(([car(x)] for x in way(63, 600, step=7)), **street(routes=routes))
    crossing, timed, east = simulation.events[2:5]
    shared = {key: crossing.fields[key] for key in ("camera", "label", "track", "box", "score", "frame")}
    assert timed.fields == {**shared, "route": "timed", "seconds": 4.571}
    assert east.fields == {**shared, "route": "east", "seconds": 4.571, "speed_kmh": 25.2}
    assert len(trips(simulation)) == 2


@pytest.mark.parametrize(
    "stops, expected",
    [
        ((60, 580), ["east"]),
        ((580, 60), ["west"]),
        ((60, 400, 60), []),  # turns between the lines
        ((300, 580, 300), []),
        ((60, 580, 60), ["east", "west"]),  # turns beyond the second
        ((60, 580, 60, 580), ["east", "west", "east"]),
        ((60, 300, 60, 580), ["east"]),  # timed from its last start
        ((300, 60, 580), ["east"]),
        ((60, 560, 400, 560, 400, 560), ["east"]),  # to and fro over the second
    ],
)
def test_each_passage_counts_once(stops, expected):
    simulation = play(([person(x)] for x in way(*stops, step=5)), **street())
    assert trips(simulation, "speed_kmh") == [(route, about(18)) for route in expected]


def test_the_way_in_which_the_lines_were_drawn_does_not_matter():
    options = street()
    options["lines"]["b"]["points"].reverse()
    simulation = play(([car(x)] for x in way(60, 580)), **options)
    assert simulation.crossings == ["in", "out"] and trips(simulation, "speed_kmh") == [("east", about(36))]


def test_routes_in_a_row_share_a_line():
    options = street(routes={"first": {"from": "a", "to": "door"}, "second": {"from": "door", "to": "b"}})
    options["lines"].update(DOOR)
    simulation = play(([car(x)] for x in way(60, 580)), **options)
    assert trips(simulation, "seconds") == [("first", about(1.6)), ("second", about(1.6))]


def test_two_objects_that_cross_one_line_each_complete_nothing():
    assert trips(play(([car(x), car(x + 330, 180)] for x in way(60, 250)), **street())) == []


@pytest.mark.parametrize("motion", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_time_on_the_first_line_is_not_part_of_the_trip(seed, motion):
    generator = random.Random(seed)
    waiting = [160 + generator.gauss(0, 2) for _ in range(200)]
    simulation = play(([car(x)] for x in [*way(60, 160), *waiting, *way(160, 580)]), motion=motion, **street())
    assert trips(simulation, "seconds") == [("east", pytest.approx(3.2, abs=0.3))]  # after 20 s on the line


@pytest.mark.parametrize("motion", [False, True])
def test_a_stop_between_the_lines_is_part_of_the_trip(motion):
    simulation = play(([car(x)] for x in [*way(60, 300), *[300] * 200, *way(300, 580)]), motion=motion, **street())
    assert trips(simulation, "seconds") == [("east", about(23.2))]


@pytest.mark.parametrize("order", [1, -1])
def test_both_lines_between_two_frames(order):
    routes = {name: {**route, "distance": 2} for name, route in BOTH_WAYS.items()}
    simulation = play(([car(x)] for x in way(50, 600, step=50)[::order]), **street(310, 330, routes))
    assert trips(simulation, "speed_kmh") == [("east" if order == 1 else "west", about(180))]


@pytest.mark.parametrize("fps", [10, 30])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("a, b", [(4, 636), (4, 24), (30, 320)])
def test_lines_at_the_edge(a, b, order, fps):
    """The car is found only while its middle is 10 pixels or more inside, and its box is cut up to 45."""
    routes = {name: {**route, "distance": (b - a) / 10} for name, route in BOTH_WAYS.items()}
    columns = way(10, 631, step=120 // fps)[::order]
    simulation = play(([car(x)] for x in columns), fps=fps, **street(a, b, routes))
    assert trips(simulation, "speed_kmh") == [("east" if order == 1 else "west", about(43.2))]


def test_a_wait_at_the_edge_before_the_second_line_is_part_of_the_trip():
    columns = [*way(60, 595, step=5), *[595] * 8, *way(595, 680, step=5)]
    simulation = play(([car(x)] for x in columns), **street(b=605))
    assert trips(simulation, "seconds") == [("east", pytest.approx(9.7, abs=0.2))]


def test_an_object_that_is_hidden_at_a_line_is_timed_all_the_same():
    simulation = play(([] if 130 < x < 200 or 450 < x < 520 else [car(x)] for x in way(50, 600)), **street())
    assert trips(simulation, "speed_kmh") == [("east", about(36))]


@pytest.mark.parametrize(
    "before, after, classes, expected",
    [
        ("car", "truck", (None, None), ["truck"]),
        ("car", "truck", (["car"], ["car"]), ["car"]),
        ("truck", "car", (["car"], ["car"]), ["car"]),
        ("truck", "truck", (["car"], ["car"]), []),
        ("truck", "truck", (["car", "truck"], ["car"]), []),
        ("truck", "truck", (["car"], None), []),
    ],
)
def test_it_is_enough_to_be_of_the_routes_classes_at_one_line(before, after, classes, expected):
    frames = ([car(x, label=before if x < 200 else after)] for x in way(100, 580))
    assert [label for _, label in trips(play(frames, **street(classes=classes)), "label")] == expected


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("a, b", [(160, 480), (318, 322)])
@pytest.mark.parametrize(
    "classes, label",
    [((None, None), "bicycle"), ((["person"], None), "person"), ((["bicycle"], None), "bicycle")],
)
def test_a_cyclist_is_one_object(a, b, classes, label, order):
    simulation = play((cyclist(x) for x in way(60, 580, step=4)[::order]), **street(a, b, classes=classes))
    assert trips(simulation, "label", "seconds") == [("east" if order == 1 else "west", label, about((b - a) / 40))]


@pytest.mark.parametrize("first_part", [0, 1])
def test_a_cyclist_of_whom_each_line_sees_one_part_counts(first_part):
    def boxes(x):
        if 220 < x < 300:
            return cyclist(x)
        return [cyclist(x)[first_part if x < 250 else 1 - first_part]]

    simulation = play((boxes(x) for x in way(60, 580, step=5)), **street())
    assert trips(simulation, "speed_kmh") == [("east", pytest.approx(18, rel=0.03))]


@pytest.mark.parametrize("seed", range(10))
def test_a_cyclist_counts_once_each_way_when_the_model_wavers(seed):
    chance = random.Random(seed).random
    frames = ([box for box in cyclist(x) if chance() < 0.8] for x in way(60, 580, 60, step=4))
    assert trips(play(frames, **street())) == [("east",), ("west",)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_cyclist_in_perspective_is_timed_by_the_wheels(order):
    wheels = VIEWS["along the road"]._replace(body=(1.8, 0.7, 1.1))
    rider = wheels._replace(height=wheels.height - 0.5, body=(0.6, 0.5, 1.4))  # half a metre above the road
    frames = []
    for position in np.arange(11, 46, 0.5)[::order]:
        parts = ((wheels.box(position), "bicycle"), (rider.box(position), "person"))
        frames.append([(*box, 0.8, LABELS.index(label)) for box, label in parts if box])
    (trip,) = trips(play(frames, **wheels.options()), "label", "speed_kmh")
    assert trip[1:] == ("bicycle", about(18))


def note_outage(simulation):
    simulation.now += 1
    simulation.scene.note_outage()


def pause(simulation):
    simulation.now += 3


INTERRUPTIONS = {
    "an outage": note_outage,
    "a pause": pause,
    "a loop": lambda simulation: simulation.scene.note_jump(),
    "the first line moves": lambda simulation: simulation.edit(**street(a=120)),
    "the second line moves": lambda simulation: simulation.edit(**street(b=520)),
    "the region changes": lambda simulation: simulation.edit(region=[0, 0.1, 1, 1], **street()),
    "the route is removed and put back": lambda simulation: (
        simulation.edit(**street(routes={})),
        simulation.show(car(300)),
        simulation.edit(**street()),
    ),
}


@pytest.mark.parametrize("interruption", INTERRUPTIONS)
def test_a_trip_across_a_gap_or_an_edit_is_given_up_and_the_next_one_counts(interruption):
    simulation = SimulatedScene(**street())
    simulation.move(car, 60, 300, 50)
    INTERRUPTIONS[interruption](simulation)
    simulation.move(car, 300, 590, 50)
    assert simulation.event_summary("track", of="line") == [("line_crossed", 1)] * 2
    assert trips(simulation) == []
    simulation.move(car, 590, 60, 50)
    assert trips(simulation) == [("west",)]


def test_a_trip_outlasts_other_edits_and_takes_the_new_distance():
    simulation = SimulatedScene(**street())
    simulation.move(car, 60, 300, 100)
    simulation.edit(zones=YARD, **street(routes={"east": {"from": "a", "to": "b", "distance": 16}}))
    simulation.move(car, 300, 580, 100)
    assert trips(simulation, "speed_kmh") == [("east", about(18))]


def test_setting_the_clock_does_not_change_a_speed():
    simulation = SimulatedScene(**street())
    simulation.move(car, 60, 300, 100)
    simulation.clock_error = -3600
    simulation.move(car, 300, 580, 100)
    assert trips(simulation, "speed_kmh") == [("east", about(36))]


def test_lines_with_no_class_in_common_are_refused():
    with pytest.raises(ConfigError, match=r"cameras\.a\.routes\.east: its two lines have no class in common"):
        plan_for(**street(classes=(["car"], ["truck"])))
    assert plan_for(detection={"merge": {"vehicle": ["car", "truck"]}}, **street(classes=(["car"], ["truck"])))
    assert plan_for(**street(classes=(["car"], ["1"])))


@pytest.mark.parametrize(
    "boxes, classes, uncounted",
    [
        (lambda x: [car(x), person(x, 150)], ["truck"], {"door": {"car": 1, "person": 1}}),
        (lambda x: [car(x), car(x, 355)], ["truck"], {"door": {"car": 1}}),  # one passes the line's end
        (lambda x: [car(x)], ["car"], {}),
        (cyclist, ["bicycle"], {}),
        (cyclist, ["person"], {}),
        (cyclist, ["car"], {"door": {"bicycle": 1}}),
    ],
)
def test_what_crosses_without_being_of_a_lines_classes_is_noted(boxes, classes, uncounted):
    simulation = play((boxes(x) for x in way(200, 440)), lines=only(DOOR, *classes))
    assert simulation.scene.uncounted_crossings == uncounted


def test_uncounted_crossings_outlast_a_gap_but_not_their_line():
    simulation = play(([car(x)] for x in way(200, 440)), lines=only(DOOR, "truck"))
    simulation.scene.note_outage()
    simulation.edit(lines=only(DOOR, "truck"), zones=YARD)
    simulation.move(car, 200, 440, 100)
    assert simulation.scene.uncounted_crossings == {"door": {"car": 2}}
    simulation.edit(lines=DOOR)
    simulation.show()
    assert simulation.scene.uncounted_crossings == {}


def test_the_events_of_a_cyclist_have_the_box_and_score_that_go_with_their_label():
    """The rider leans forward, so is the first at each figure."""
    frames = [[bicycle(x), car(x + 24, 232, 0.8, "person", 28, 62)] for x in way(60, 580, step=4)]
    zones = {"middle": {"points": [[0.4, 0], [0.6, 0], [0.6, 1], [0.4, 1]]}}
    simulation = play(frames, zones=zones, **street())
    events = [event for event in simulation.events if not event.type.startswith("object")]
    assert len(events) == 5
    for event in events:
        *box, score, _ = frames[event.fields["frame"] - 10][0]
        assert (event.fields["label"], event.fields["box"], event.fields["score"]) == ("bicycle", box, score)


def test_a_vehicle_that_was_lost_long_ago_gives_way_to_its_riders_box():
    zones = {"middle": {"points": [[0.2, 0], [0.8, 0], [0.8, 1], [0.2, 1]]}}
    simulation = play((cyclist(x)[x > 200 :] for x in way(60, 580)), zones=zones)
    ((_, box),) = simulation.event_summary("box", of="zone_left")
    assert box[0] > 500


def test_totals_in_words():
    totals = EventTotals()
    speeds = [{"route": "east", "speed_kmh": speed} for speed in (90, 30, 41, 50)]
    totals.add([Event(ROUTE_COMPLETED, 0, fields) for fields in (*speeds, {"route": "turn"})])
    assert totals.of_route("east") == "east: 4 completed, median 45.5 km/h"
    assert [totals.of_route(name) for name in ("turn", "west")] == ["turn: 1 completed", "west: 0 completed"]
    by_label = {"kite": 2, "cell phone": 14, **dict.fromkeys("abcde", 1)}
    assert "classes: 14 cell phone, 2 kite, 1 a, 1 b, 1 c, 2 with other labels." in describe_uncounted("road", by_label)


def test_a_routes_total_is_drawn_at_the_end_of_its_second_line():
    pixels = background((640, 360))
    overlay = FigureOverlay(routes=[(((0.1, 0.1), (0.5, 0.8)), "east: 4 completed")])
    rows, columns = np.nonzero((draw(Picture(pixels), detections([]), LABELS, figures=overlay) != pixels).any(axis=2))
    assert (columns.min(), rows.max()) == pytest.approx((320, 287), abs=2)
