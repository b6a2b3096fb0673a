"""Lines and zones near the picture's edge, where boxes are cut short and then lost."""

import pytest

from tests.scene.simulation import SIZE, SimulatedScene, car

WIDTH, HEIGHT = 80, 180  # of a person near the camera


def near_person(x, y=280):
    """Returns their box in a list, as a model finds them only while over half of them is in the picture."""
    across = min(x + WIDTH / 2, SIZE[0]) - max(x - WIDTH / 2, 0)
    down = min(y, SIZE[1]) - max(y - HEIGHT, 0)
    return [car(x, y, label="person", width=WIDTH, height=HEIGHT)] if across * down > 0.55 * WIDTH * HEIGHT else []


def walk(places, fps=10, **camera):
    simulation = SimulatedScene(fps, **camera)
    simulation.hold(1)
    for x, y in places:
        simulation.show(*near_person(x, y))
    simulation.hold(4)
    return simulation


def vertical_line(x):
    return {"door": {"points": [[x, 1], [x, 0]]}}


def horizontal_line(y):
    return {"door": {"points": [[0, y], [1, y]]}}


WAYS_OUT = {
    "right": (vertical_line(0.97), [(x, 280) for x in range(400, 720, 6)], "in"),
    "very edge": (vertical_line(0.995), [(x, 280) for x in range(400, 720, 6)], "in"),
    "left": (vertical_line(0.03), [(x, 280) for x in range(240, -80, -6)], "out"),
    "bottom": (horizontal_line(0.98), [(320, y) for y in range(220, 560, 6)], "in"),
    "top": (horizontal_line(0.03), [(320, y) for y in range(330, -20, -6)], "out"),
    "slanting": (vertical_line(0.97), [(x, 100 + x / 3) for x in range(400, 720, 6)], "in"),
}


@pytest.mark.parametrize("fps, every", [(5, 5), (10, 2), (25, 1)])
@pytest.mark.parametrize("way", WAYS_OUT)
def test_one_who_leaves_or_enters_the_picture_across_a_line_counts_once(way, fps, every):
    lines, places, direction = WAYS_OUT[way]
    assert walk(places[::every], fps, lines=lines).crossings == [direction]
    opposite = "out" if direction == "in" else "in"
    assert walk(places[::-every], fps, lines=lines).crossings == [opposite]


@pytest.mark.parametrize(
    "places",
    [
        [(x, 280) for x in [*range(400, 604, 6), *range(604, 400, -6)]],  # turns back before the line
        [(x, 280) for x in range(300, 500, 6)],  # vanishes far from the edge
        [(x, 280) for x in [*range(400, 604, 6), *[604] * 40]],  # stands at the edge, and is then lost
        [(x, 280) for x in [*[604] * 40, *range(604, 400, -6)]],  # stood there, and walks into the picture
        [(604, y) for y in range(200, 330, 4)],  # walks along the edge
    ],
)
def test_being_near_the_edge_is_no_crossing(places):
    assert walk(places, lines=vertical_line(0.97)).crossings == []


def parked_at(x, **camera):
    simulation = SimulatedScene(**camera)
    simulation.hold(1)
    simulation.move(car, 100, x, 100)
    simulation.hold(3, car(x))
    return simulation


@pytest.mark.parametrize("speed", [10, 80])
@pytest.mark.parametrize("place", [560, 595, 610])
def test_a_car_that_parks_at_the_edge_and_then_drives_out_counts(place, speed):
    lines = {**vertical_line(0.97), "gate": {"points": [[0.5, 1], [0.5, 0]]}}
    simulation = parked_at(place, lines=lines, routes={"out": {"from": "gate", "to": "door"}})
    assert simulation.crossings == ["in"]
    simulation.move(car, place, 650, speed)
    simulation.hold(12)
    assert simulation.crossings == ["in", "in"]
    true_seconds = (place - 320) / 100 + 3 + (0.97 * SIZE[0] - place) / speed
    ((_, seconds),) = simulation.event_summary("seconds", of="route")
    assert seconds == pytest.approx(true_seconds, rel=0.1)


def rear_of_car(width):
    """Returns what is still seen of a car that is parked against the right edge."""
    return car(SIZE[0] - width / 2, width=width)


@pytest.mark.parametrize(
    "widths",
    [
        [*range(90, 30, -5), *[0] * 15, *[90] * 30],  # something passes in front of it
        [*range(90, 45, -5), *[45] * 30],  # something parks in front of it
        [50],  # the model's last box is a bad one
    ],
)
def test_a_car_that_is_hidden_where_it_parks_at_the_edge_has_not_driven_out(widths):
    simulation = parked_at(595, lines=vertical_line(0.97))
    for width in widths:
        simulation.show(rear_of_car(width))
    simulation.hold(12)
    assert simulation.crossings == [] and simulation.event_summary() == ["object_appeared", "object_left"]


def test_a_way_out_beyond_the_end_of_a_line_is_no_crossing():
    assert walk(WAYS_OUT["right"][1], lines={"door": {"points": [[0.97, 0.6], [0.97, 0]]}}).crossings == []


def test_one_who_is_at_the_edge_when_a_gap_begins_or_ends_has_not_crossed():
    simulation = SimulatedScene(lines=vertical_line(0.97))
    for x in [*range(604, 400, -6), *range(400, 610, 6)]:
        simulation.show(*near_person(x))
    simulation.scene.note_outage()
    simulation.hold(4)
    assert simulation.crossings == [] and simulation.event_summary("reason")[-1] == ("object_left", "unwatched")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("left", [0.8, 0.97])
def test_a_zone_along_the_edge_has_one_visit(order, left):
    zones = {"step": {"points": [[left, 0], [1, 0], [1, 1], [left, 1]]}}
    simulation = walk(WAYS_OUT["right"][1][::order], zones=zones)
    assert simulation.event_summary("occupancy", of="zone") == [("zone_entered", 1), ("zone_left", 0)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_head_at_the_top_does_not_carry_the_feet_across_a_line(order):
    to_a_door = [(320, y) for y in range(350, 170, -5)]
    assert walk(to_a_door[::order], lines=horizontal_line(0.3)).crossings == []


@pytest.mark.parametrize("last", range(598, 620, 4))
def test_a_car_that_is_last_seen_just_inside_or_outside_a_zone_has_visited_it(last):
    simulation = SimulatedScene(zones={"gate": {"points": [[0.94, 0], [1, 0], [1, 1], [0.94, 1]]}})
    simulation.with_pictures = True
    simulation.move(car, last - 320, last + 1, 80)
    simulation.hold(3)
    (entered,) = [event for event in simulation.events if event.type == "zone_entered"]
    assert entered.picture.box[2] > 620
