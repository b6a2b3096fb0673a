"""An old event is never handed over and a new one always is, whatever the wall clock does."""

import pytest

from edge.outputs.plugins import event_ages
from tests.outputs.plugins.conftest import NOTES_TRACKS

CANNOT_START = "raise OSError"


def test_events_that_have_waited_too_long_are_counted_and_not_handed_over(gate, clock):
    with gate.start(CANNOT_START, max_age="10s") as unit:
        unit.cross([1], at=clock.wall)
        clock.advance(2)
        unit.cross([2], at=clock.wall)
        clock.advance(9)
        gate.save(NOTES_TRACKS)
        gate.until(waiting=0, too_old=1, lost=0, problem=None)
    assert gate.notes == [2]


@pytest.mark.parametrize("step", [-86400, -11, -1.5, 1.5, 86400])
def test_a_step_of_the_clock_changes_no_age_even_across_a_restart(gate, clock, step):
    clock.synced = False
    with gate.start(CANNOT_START, max_age="10s") as unit:
        unit.cross([1], at=clock.wall)
        clock.advance(1)
        unit.cross([2], at=clock.wall)
        clock.wall += step
        unit.cross([3], at=clock.wall)
    clock.advance(9.5)
    clock.wall += step
    with gate.start(NOTES_TRACKS, max_age="10s") as unit:
        unit.cross([4], at=clock.wall)
        gate.until_notes(2, 3, 4)
        gate.until(too_old=1)


def test_a_step_between_a_frame_and_its_event_does_not_age_the_event(gate, clock):
    with gate.start(NOTES_TRACKS, max_age="10s") as unit:
        frame_time = clock.wall
        clock.wall += 3600
        unit.cross([1], at=frame_time)
        unit.cross([2], at=clock.wall)
        gate.until_notes(1, 2)


@pytest.mark.parametrize(
    "synced_before, synced_after, seconds_later, handed_over",
    [(True, True, 50, [1]), (True, True, 70, []), (True, False, 5, []), (False, True, 5, [])],
)
def test_after_a_reboot_only_a_synchronised_clock_tells_an_age(
    gate, clock, monkeypatch, synced_before, synced_after, seconds_later, handed_over
):
    clock.synced = synced_before
    with gate.start(CANNOT_START, max_age="1m") as unit:
        unit.cross([1], at=clock.wall)
    monkeypatch.setattr(event_ages, "boot_id", lambda: "the next boot")
    clock.wall += seconds_later
    clock.synced = synced_after
    with gate.start(NOTES_TRACKS, max_age="1m") as unit:
        unit.cross([2], at=clock.wall)
        gate.until_notes(*handed_over, 2)
