"""A camera's region: its border is the picture's edge, and an edit of it is no movement."""

import pytest

from tests.scene.simulation import DOOR, SIZE, YARD, SimulatedScene, car, person
from tests.scene.test_edges import WAYS_OUT, near_person, walk

LARGE = (3 * SIZE[0], 3 * SIZE[1])
MIDDLE = [1 / 3, 1 / 3, 2 / 3, 2 / 3]  # of a large frame, which is as large as the usual one
LEFT_PART = [0, 0, 0.55, 1]  # up to x = 352


def in_the_middle(figures):
    return {
        name: {"points": [[(1 + x) / 3, (1 + y) / 3] for x, y in figure["points"]]} for name, figure in figures.items()
    }


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("way", WAYS_OUT)
def test_a_region_gives_the_events_that_a_camera_which_saw_only_that_would(way, order):
    lines, places, _ = WAYS_OUT[way]
    places = places[:: 2 * order]
    zones = {"step": {"points": [[0.97, 0], [1, 0], [1, 1], [0.97, 1]]}}
    simulation = SimulatedScene(region=MIDDLE, lines=in_the_middle(lines), zones=in_the_middle(zones))
    simulation.size = LARGE
    simulation.hold(1)
    for x, y in places:
        boxes = near_person(x, y)
        simulation.show(*((x1 + 640, y1 + 360, x2 + 640, y2 + 360, *rest) for x1, y1, x2, y2, *rest in boxes))
    simulation.hold(4)
    assert len(simulation.crossings) == 1
    for event in simulation.events:
        x1, y1, x2, y2 = event.fields["box"]
        event.fields["box"] = pytest.approx([x1 - 640, y1 - 360, x2 - 640, y2 - 360], abs=0.011)
    assert simulation.events == walk(places, lines=lines, zones=zones).events


def test_an_edit_reports_what_it_puts_in_or_out_and_other_tracks_continue():
    simulation = SimulatedScene(zones=YARD)
    boxes = person(100), person(500)
    simulation.hold(2, *boxes)
    simulation.events.clear()
    simulation.edit(zones=YARD, region=LEFT_PART)
    simulation.hold(3, *boxes)
    simulation.edit(zones=YARD)
    simulation.hold(3, *boxes)
    assert simulation.event_summary("track", "reason") == [
        ("zone_left", 2, "edited"),
        ("object_left", 2, "edited"),
        ("object_appeared", 3, "edited"),
        ("zone_entered", 3, "edited"),
    ]


def test_a_box_that_an_edit_cuts_or_frees_has_not_moved():
    figures = {"lines": DOOR, "zones": YARD}
    lorry = car(340, width=200, height=120)
    simulation = SimulatedScene(**figures)
    simulation.hold(1, lorry)
    simulation.events.clear()
    for region in (LEFT_PART, None):
        simulation.edit(region=region, **figures)
        simulation.hold(5, lorry)
    assert simulation.crossings == []
    assert {reason for _, reason in simulation.event_summary("reason")} == {"edited"}
    assert simulation.scene.occupancy == ({"car": 1}, {"yard": {"car": 1}})


def test_a_crossing_that_is_under_way_outlasts_an_edit():
    simulation = SimulatedScene(lines=DOOR)
    simulation.move(person, 200, 322, 55)
    simulation.edit(lines=DOOR, region=[0.1, 0.1, 0.9, 0.95])
    simulation.move(person, 326, 400, 55)
    assert simulation.event_summary("track") == [("object_appeared", 1), ("line_crossed", 1)]
