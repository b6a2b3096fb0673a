"""An alert that still waits for an attribute when the daemon stops, or when its condition is edited."""

import json
import os

import pytest

from tests.helpers import edge, until, write_video
from tests.service.classifier_site import ClassifierSite, classifier_status
from tests.tiny_models import spot_picture

# A real wait is over after three votes, which is too soon for a test to stop or edit the daemon during it.
VOTES_NEVER_SUFFICE = """
import math
from edge.scene.attributes import ballot
ballot._CLEAR_VOTES = math.inf
ballot._PATIENCE = math.inf
"""
FPS = 10
WARM = {"attributes": {"colour": "warm"}}


@pytest.fixture
def site(tmp_path):
    """A site on which a red square arrives after three seconds, and stays for three minutes."""
    site = ClassifierSite(tmp_path)
    empty = [spot_picture()] * 3 * FPS
    occupied = [spot_picture(top_left="red")] * 180 * FPS
    write_video(tmp_path / "clip.avi", empty + occupied)
    site.set_colour()
    site.save(cameras={"a": {"source": "clip.avi", "fps": FPS}}, alerts={"warm": WARM})
    return site


@pytest.fixture
def waiting_daemon(site):
    """A daemon whose alert waits, though the square has the two agreeing votes that decide a wait which ends early."""
    (site.folder / "sitecustomize.py").write_text(VOTES_NEVER_SUFFICE)
    with site.start({"PYTHONPATH": f"{site.folder}:{os.environ['PYTHONPATH']}"}) as daemon:
        until(lambda: classifier_status().get("crops", 0) >= 3)  # a crop's vote is counted before the next is taken
        assert not has_printed_an_alert(daemon)
        yield daemon


def has_printed_an_alert(daemon):
    whole_lines = daemon.out.split("\n")[:-1]
    return any(json.loads(line)["type"] == "alert" for line in whole_lines)


def stored_alerts(site):
    lines = edge("events", "-c", site.file, "--type", "alert").out.splitlines()
    alerts = map(json.loads, lines)
    return [(alert["alert"], alert["label"], alert["attributes"]["colour"]["label"]) for alert in alerts]


def test_a_waiting_alert_is_stored_at_a_stop(site, waiting_daemon):
    waiting_daemon.stop()
    assert stored_alerts(site) == [("warm", "red", "warm")]


def test_a_waiting_alert_is_stored_at_an_edit_of_its_condition(site, waiting_daemon):
    site.save(alerts={"warm": {**WARM, "classes": ["blue"]}})
    until(lambda: has_printed_an_alert(waiting_daemon))
    waiting_daemon.process.kill()  # so that no stop can be what stores it
    waiting_daemon.process.wait()
    assert stored_alerts(site) == [("warm", "red", "warm")]
