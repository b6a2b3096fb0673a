"""/metrics of a running daemon."""

import gzip
import os
import re

import numpy as np
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from edge.config.load import load
from edge.core.detections import Detections
from edge.core.frame import Frame, FrameResult
from edge.health.check import Check, verdict
from edge.health.metrics import METRICS, MetricsSource, make_registry
from edge.health.statistics import RunStatistics
from edge.health.status_file import read_status
from tests.board import trees
from tests.helpers import ROOT, free_port, status, until
from tests.web.conftest import http_request, http_site

AWKWARD = 'a "red" \\ {x} é'


class Scrape:
    def __init__(self, text=None):
        self.text = http_request("/metrics").read().decode() if text is None else text
        self.families = list(text_string_to_metric_families(self.text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def all(self, name, **labels):
        return [it for it in self.samples if it.name == f"edge_{name}" and labels.items() <= it.labels.items()]

    def __call__(self, name, **labels):
        """The one value, or None."""
        (value,) = [sample.value for sample in self.all(name, **labels)] or [None]
        return value

    def counters(self):
        counting = [family for family in self.families if family.type in ("counter", "histogram")]
        return {(it.name, *sorted(it.labels.items())): it.value for family in counting for it in family.samples}


def scrape_when(condition):
    return until(lambda: next(filter(condition, [Scrape()]), None))


def detecting(scrape, frames=5):
    return (scrape("frames_detected_total", camera="a") or 0) >= frames


@pytest.fixture
def site(tmp_path):
    return http_site(tmp_path)


def test_a_nano_shows_in_base_units_and_what_cannot_be_read_goes(site):
    trees.build(site.folder / "board", "nano")
    site.save(model={"labels": ["blue", "green", AWKWARD]}, device={"name": "gate-3"})
    with site.start():
        scrape = scrape_when(detecting)
        assert scrape("info", device="gate-3", board="Jetson Nano", power_mode="MAXN") == 1
        assert (scrape("temperature_celsius", zone="GPU-therm"), scrape("thermal_governed_celsius")) == (43.5, 45)
        assert scrape("temperature_celsius", zone="PMIC-Die") is None
        assert [scrape("clock_hertz", part=part) for part in ("cpu", "gpu", "memory")] == [204e6, 76.8e6, None]
        assert (scrape("power_watts"), scrape("input_volts"), scrape("load_ratio", part="gpu")) == (6, 5.08, 0.9)
        assert (scrape("memory_available_bytes"), scrape("throttled"), scrape("camera_up")) == (1024e6, 0, 1)
        assert scrape("health_check_status", check="clocks") == scrape("health_status") == 1  # they are not pinned
        assert scrape("health_check_status", check="camera.a", camera="a", ignored="false") == 0
        assert scrape("detections_total", camera="a", label=AWKWARD) >= 5

        site.put("sys/class/thermal/thermal_zone2/temp", "-256000")
        site.put(f"{trees.NANO_RAILS}/in_power1_input", "")
        scrape = scrape_when(lambda it: it("power_watts") is None)
        assert scrape("temperature_celsius", zone="GPU-therm") is None
        assert scrape("rail_power_watts", rail="POM_5V_GPU") == 2


def test_a_machine_without_sensors_has_no_such_series_and_edits_leave_counters_counting(site):
    lines = {"door": {"points": [[0.5, 0], [0.5, 1]]}}
    site.save(cameras={"a": {"source": "clip.avi", "loop": True, "lines": lines}})
    with site.start():
        before = scrape_when(detecting)
        assert not re.search("edge_(temperature|throttled|clock|power|fan|memory|load|input|supply)", before.text)
        assert before("health_check_status", check="heat") is None
        assert [before("line_crossings_total", line="door", direction=way) for way in ("in", "out")] == [0, 0]

        # Another capture process, another engine, another output, and one more camera.
        cameras = {
            "a": {"source": "clip.avi", "loop": True, "lines": lines, "rotate": 180},
            "b": {"source": f"rtsp://127.0.0.1:{free_port()}/"},
        }
        site.save(cameras=cameras, model={"batch": 2}, outputs={"jsonl": {"path": "out.jsonl"}})

        def goes_on(scrape):
            nonlocal before
            now, then, before = scrape.counters(), before.counters(), scrape
            assert {key: count for key, count in then.items() if now[key] < count} == {}
            return scrape

        until(lambda: goes_on(Scrape()) and status()["engine"]["progress"] is None and "b" in status()["cameras"])
        frames = before("frames_detected_total", camera="a")
        after = scrape_when(lambda it: detecting(goes_on(it), frames + 30))
        assert (after("camera_up", camera="b"), after("objects", camera="b")) == (0, None)

        site.save(cameras={"b": None})
        scrape_when(lambda it: 'camera="b"' not in it.text)


def test_the_token_guards_it_and_it_is_compressed_on_request(site):
    site.save(http={"token": "sesame"})
    with site.start():
        assert [http_request("/metrics", token=token).status for token in (None, "wrong")] == [401, 401]
        answer = http_request("/metrics", token="sesame", **{"Accept-Encoding": "gzip"})
        assert answer.getheader("Content-Type").startswith("text/plain; version=")
        assert Scrape(gzip.decompress(answer.read()).decode())("uptime_seconds") is not None


@pytest.fixture(scope="module")
def last_status(tmp_path_factory):
    """Of a real daemon, to be shown with other statistics."""
    site = http_site(tmp_path_factory.mktemp("site"))
    site.save(paths={name: str(site.folder / name) for name in ("state", "cache", "runtime")})
    with site.start(env={"XDG_STATE_HOME": str(site.folder), "PYTHONPATH": str(ROOT)}):
        return load(site.file, []), until(lambda: read_status(site.folder / "runtime"))


def show(last_status, statistics, age=0.0):
    config, recorded = last_status
    state = MetricsSource(config, {**recorded, "age": age}, statistics, {})
    return Scrape(generate_latest(make_registry(lambda: state)).decode())


FRAME = Frame("a", 0, None, 0.0, 0.0, 0.0)


def one_box(class_id):
    return Detections(np.array([[0, 0, 9, 9, 0.9, class_id]], np.float32))


def test_a_histogram_counts_every_frame_and_outlasts_a_new_model(last_status):
    statistics = RunStatistics()
    for seconds in (0.0005, 0.05, 0.051, 30):
        statistics.count(FrameResult(FRAME, one_box(0), ["cat"], {"inference": seconds}), 0)
        statistics.forget_times()
    scrape, name = show(last_status, statistics), "stage_duration_seconds"
    assert [scrape(f"{name}_bucket", stage="inference", le=le) for le in ("0.001", "0.05", "0.075", "2.5", "+Inf")] == [
        1,
        2,
        3,
        3,
        4,
    ]
    assert scrape(f"{name}_count", camera="a", stage="inference") == 4
    assert scrape(f"{name}_sum", stage="inference") == pytest.approx(30.1015)


def test_a_thousand_classes_make_a_bounded_number_of_series_and_lose_no_box(last_status):
    statistics, labels = RunStatistics(), [os.fsdecode(b"caf\xe9"), *map(str, range(1, 1000))]
    for class_id in [*range(1000), 5]:
        statistics.count(FrameResult(FRAME, one_box(class_id), labels), 0)
    scrape = show(last_status, statistics)
    assert len(scrape.all("detections_total")) == 101
    assert (scrape("detections_total", label="5"), scrape("detections_total", label="other")) == (2, 900)


def test_each_alert_shows_its_switch(last_status):
    config, recorded = last_status
    alerts = {"visitor": {"on": True}, "queue": {"on": False}}
    scrape = show((config, {**recorded, "alerts": alerts}), RunStatistics())
    assert [scrape("alert_on", alert=name) for name in alerts] == [1, 0]


def test_each_check_of_a_camera_has_its_label(last_status):
    config, recorded = last_status
    health = verdict([Check(name, "degraded", "") for name in ("camera.a", "picture.a", "counting.a", "outputs.a")])
    scrape = show((config, {**recorded, "health": health}), RunStatistics())
    labelled = [sample.labels["check"] for sample in scrape.all("health_check_status", camera="a")]
    assert labelled == ["camera.a", "picture.a", "counting.a"]


def test_a_frozen_supervisor_is_critical_and_shows_no_old_readings(last_status):
    scrape = show(last_status, RunStatistics(), age=11)
    assert scrape("health_status") == scrape("health_check_status", check="daemon") == 2
    assert not scrape.all("frames_captured_total") and not scrape.all("thermal_duty_ratio")


def test_the_manual_lists_every_metric_and_no_other():
    manual = (ROOT / "docs/monitoring.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`edge_(\w+)`", manual)) == set(METRICS)
