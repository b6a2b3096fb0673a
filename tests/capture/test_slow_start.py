"""A machine that takes long to load a reader's library still gets frames, and the camera is not blamed."""

from contextlib import ExitStack, closing

import pytest

from edge.capture.cameras import Cameras
from edge.config.camera_source import parse_source
from edge.config.options import CameraConfig
from tests.helpers import until

pytestmark = pytest.mark.full


@pytest.fixture
def start_feed(tmp_path):
    def start(source):
        cameras = stack.enter_context(closing(Cameras(jetson=False)))
        cameras.configure({"a": CameraConfig(source=parse_source(source, tmp_path), stall_after=2.0)})
        return cameras.feeds["a"]

    with ExitStack() as stack:
        yield start


def test_the_time_for_loading_grows_until_it_is_enough(inherited_camera, start_feed, monkeypatch):
    monkeypatch.setattr("edge.capture.watchdog.START_SECONDS", 2.0)
    inherited_camera.behave("loads slowly")
    feed = start_feed("gst:fakesrc")
    assert until(lambda: feed.fault).cause == "its capture process did not load its libraries within 2 s"
    until(lambda: feed.stream)


def test_loading_a_second_library_does_not_count_against_the_camera(inherited_camera, start_feed):
    inherited_camera.behave("sends no JPEG")
    feed = start_feed("http://127.0.0.1:1/video")
    until(lambda: feed.stream or feed.fault)
    assert feed.stream and inherited_camera.events()[:2] == ["open", "open"]
