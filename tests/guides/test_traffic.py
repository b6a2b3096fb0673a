import json

import pytest

from tests.guides.guide import events_of, rows_of, until_healthy_and_detecting
from tests.helpers import until


def replay_as_printed(guide):
    """Runs the guide's two replays on the camera's video, and returns the summary and the rows of the week."""
    guide.check_configuration()
    (guide.folder / "sample.mp4").symlink_to(guide.clip)
    summary = guide.run_next("replay sample.mp4").err
    assert (guide.folder / "seen.mp4").stat().st_size
    (guide.folder / "recordings").mkdir()
    for day in ("01", "02"):
        (guide.folder / f"recordings/street_202603{day}_093000.mp4").symlink_to(guide.clip)
    week = guide.run_next("replay recordings")
    assert week.out.splitlines()[0] in guide.text
    return summary, [row for row in rows_of(week) if row["count"] != "0"]


def test_a_generated_car_is_counted_with_its_speed_from_files_and_live(guide):
    labels = ["car", "truck", "bus", "bicycle", "motorcycle", "person"]
    guide.overrides["model.labels"] = json.dumps(labels + [f"other{number}" for number in range(74)])
    # At 40 pixels a second, the 32 between the lines take 0.8 s, which makes 12 m 54 km/h.
    guide.draw("lines.south", [[0.375, 0], [0.375, 1]])
    guide.draw("lines.north", [[0.625, 0], [0.625, 1]])
    guide.play(guide.as_h264(guide.clip), loop=True)
    summary, rows = replay_as_printed(guide)
    assert "northbound: 1" in summary
    assert [(row["start"][:13], row["route"], row["label"], row["count"]) for row in rows] == [
        ("2026-03-01T09", "northbound", "car", "1"),
        ("2026-03-02T09", "northbound", "car", "1"),
    ]
    assert float(rows[0]["median_kmh"]) == pytest.approx(54, rel=0.05)

    with guide.start_daemon() as daemon:
        until_healthy_and_detecting()
        assert guide.run_next("health").out.startswith("OK")
        until(lambda: events_of(daemon, "route_completed"))
        trips = events_of(daemon.stop(), "route_completed")
    guide.commands_left[0] += " --since 1d"  # in case midnight has passed
    assert sum(int(row["count"]) for row in rows_of(guide.run_next("counts --routes"))) == len(trips)
    assert guide.commands_left == []


@pytest.mark.long
def test_a_real_junction(guide, real_model, data):
    guide.play(data / "traffic/junction.mp4", loop=False)
    summary, rows = replay_as_printed(guide)
    live = events_of(guide.start_daemon().wait(), "route_completed")
    print(summary, *rows, sep="\n")
    # Five vehicles drive across both lines. That count is model-labelled.
    assert {row["route"] for row in rows} == {"northbound"}
    assert sum(int(row["count"]) for row in rows) == 2 * 5
    assert len(live) == 5
