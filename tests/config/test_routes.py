"""The options of a route."""

import pytest

STREET = """\
cameras:
  street:
    source: csi://0
    lines:
      north: {points: [[0, 0.3], [1, 0.3]]}
      south: {points: [[0, 0.7], [1, 0.7]]}
    routes:
      up:
        from: south
        to: north
        distance: 24m
"""
KEY = "cameras.street.routes.up"


@pytest.mark.parametrize(
    "text, metres",
    [
        ("24", 24),
        ("24 m", 24),
        ("24M", 24),
        ("24 metres", 24),
        ("24.5m", 24.5),
        ("24,5m", 24.5),
        ("24,25", 24.25),
        ("80ft", 24.384),
        ("80 feet", 24.384),
        ("10 yd", 9.144),
        ("0.2km", 200),
        ("1mi", 1609.344),
        ("150cm", 1.5),
    ],
)
def test_a_distance_as_people_type_it(read, text, metres):
    assert read(STREET.replace("24m", text)).cameras["street"].routes["up"].distance == metres


@pytest.mark.parametrize(
    "old, new, line, option, saying",
    [
        ("from: south", "from: suoth", 9, "from", "no line 'suoth'; did you mean south?"),
        ("to: north", "to: gate", 10, "to", "no line 'gate'; choose from north, south"),
        ("to: north", "to: North", 10, "to", "try north"),
        ("to: north", "to: south", 10, "to", "name a second line"),
        ("to: north", "to: [north]", 10, "to", "expected a single value"),
        ("to: north", "", 8, "to", "missing"),
        ("24m", "1,200m", 11, "distance", "no thousands separator"),
        ("24m", "24 km/h", 11, "distance", "one of cm, m, km, ft, yd, mi"),
        ("24m", "0", 11, "distance", "at least 0.1m"),
        ("24m", "-24m", 11, "distance", "at least 0.1m"),
        ("24m", "1e9", 11, "distance", "at most 100km"),
        ("0.7]]}", "0.7]], anchor: center}", 11, "distance", "give both one anchor"),
    ],
)
def test_a_fault_is_named_with_its_line(faults, old, new, line, option, saying):
    ((found_line, key, message),) = faults(STREET.replace(old, new))
    assert (found_line, key) == (line, f"{KEY}.{option}") and saying in message


def test_a_decimal_comma_in_braces_is_explained(faults):
    ((_, _, message),) = faults(STREET + "      down: {from: north, to: south, distance: 24,5m}\n")
    assert "decimal with a point" in message


def test_removing_the_lines_of_a_route_is_an_error(faults):
    found = faults(STREET, "cameras.street.lines=null")
    assert [line for line, _, _ in found] == [9, 10] and "add it under the camera's `lines`" in found[0][2]


def test_a_faulty_line_is_not_blamed_on_its_route(faults):
    for broken in ("north: 5", "north: {points: 5}", "north: {points: [[0, 0], [1, 1]], anchor: toes}"):
        found = faults(STREET.replace("north: {points: [[0, 0.3], [1, 0.3]]}", broken))
        assert [line for line, _, _ in found] == [5]


def test_a_portable_check_leaves_a_variable_alone(read):
    assert read(STREET.replace("to: north", "to: ${EDGE_NO_SUCH_LINE}"), portable=True).cameras["street"].routes
