import re

import pytest

from edge.config.load import load, override
from tests.guides.guide import totals_of, until_healthy_and_detecting
from tests.helpers import check, status, until, until_check


@pytest.mark.full
def test_counts_outlast_heat_and_a_lost_link(guide, broker):
    guide.check_configuration()
    zone = guide.folder / "board/sys/class/thermal/thermal_zone0"
    zone.mkdir(parents=True)
    (zone / "type").write_text("CPU-therm\n")

    def set_temperature(celsius):
        (zone / "draft").write_text(f"{celsius * 1000:.0f}\n")
        (zone / "draft").replace(zone / "temp")

    set_temperature(60)
    broker.open()
    with guide.start_daemon() as daemon:
        until_healthy_and_detecting()
        assert guide.run_next("health").out.startswith("OK")
        assert "60.0 C" in guide.run_next("board show").out
        every_check = [item["name"] for item in status()["health"]["checks"]]
        ignoring_all = load(None, [override("test", {"health": {"ignore": every_check}})])
        assert list(ignoring_all.health.ignore) == every_check

        # The link goes down, someone crosses, and then the box overheats.
        broker.stop()
        crossings_before = daemon.out.count("line_crossed")
        until(lambda: daemon.out.count("line_crossed") > crossings_before, 60)
        until_check("outputs.mqtt", "degraded")
        set_temperature(guide.config.board.thermal.pause_at + 1)
        until_check("heat", "critical", "paused")
        assert re.search(r"slowed for .*[1-9]\d* waiting, 0 lost", guide.run_next("status").out, re.DOTALL)
        total_in, total_out = totals_of(guide.run_next("counts"))
        assert total_in > crossings_before
        assert total_out == 0

        # The link returns.
        listener = broker.open()
        line_topic = re.search("`(edge/.*/lines/.*)`", guide.text).group(1)
        until(lambda: listener.json(line_topic) == {"in": total_in, "out": total_out}, 60)
        until(lambda: check("outputs.mqtt")["message"] == "0 waiting, 0 lost")
    assert guide.commands_left == []
