"""Each ordinary failure of a source is told in edge's own words, whichever reader this Python has."""

import errno
import os
import socket
from pathlib import Path

import pytest
from PIL import Image

from edge.capture import faults
from edge.capture.diagnosis import why_absent
from edge.capture.faults import CaptureError
from edge.capture.feed import CameraFeed, FeedEnvironment
from edge.capture.readers.http.client import CameraClient
from edge.capture.readers.opencv import OpenCvReader
from edge.capture.receiver import FrameCounts
from edge.config.camera_source import parse_source
from edge.config.options import CameraConfig
from edge.core.limits import PIXELS
from tests.capture.http_camera import HttpCamera, answer
from tests.capture.servers import RtspServer, need_stream_reader
from tests.helpers import free_port, until


def camera_at(source, **options):
    return CameraConfig(source=parse_source(str(source), Path()), **options)


def feed_that_failed(source, stall_after=60.0, **options):
    camera = camera_at(source, stall_after=stall_after, **options)
    feed = CameraFeed("gate", camera, False, FeedEnvironment(trial=True), FrameCounts())
    feed.start()
    until(lambda: feed.finished)
    feed.join(60)
    return feed


def http_fault(url):
    with pytest.raises(CaptureError) as raised:
        CameraClient(camera_at(url)).get(url)
    return raised.value.fault


def system_error(number):
    return OSError(number, os.strerror(number))


@pytest.mark.parametrize(
    "error, cause, detail",
    [
        (socket.gaierror(socket.EAI_NONAME, "Name unknown"), "its host name is not found", "Name unknown"),
        (socket.gaierror(socket.EAI_AGAIN, "Try again"), "its host name is not found", "Try again"),
        (system_error(errno.EHOSTUNREACH), "the network does not reach its address", "No route to host"),
        (system_error(errno.ENETUNREACH), "the network does not reach its address", "Network is unreachable"),
        (system_error(errno.EPERM), "the server cannot be reached", "Operation not permitted"),
    ],
)
def test_a_failure_of_the_network_keeps_the_systems_words_as_a_detail(monkeypatch, error, cause, detail):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(socket, "create_connection", fail)  # loopback cannot fail in these ways
    monkeypatch.setenv("no_proxy", "*")
    for fault in (why_absent(camera_at("rtsp://127.0.0.1/cam").source), http_fault("http://127.0.0.1/cam")):
        assert (fault.kind, fault.cause, fault.detail) == ("absent", cause, detail)


def test_a_name_that_dns_cannot_hold_is_not_found(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    for fault in (why_absent(camera_at("rtsp://gate..invalid/cam").source), http_fault("http://gate..invalid/cam")):
        assert fault.detailed_cause == "its host name is not found"


def test_a_server_that_takes_no_more_connections_does_not_answer():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.listen(0)
        source = camera_at(f"rtsp://127.0.0.1:{server.getsockname()[1]}/cam").source
        assert until(lambda: why_absent(source)).detailed_cause == "nothing answers at its address"


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_the_log_has_the_cause_before_the_systems_words(scheme):
    source = f"{scheme}://127.0.0.1:{free_port()}/cam"
    assert feed_that_failed(source).problem.endswith(
        ": nothing accepts connections at its port (Connection refused); "
        "check the port, and that the camera's stream is turned on"
    )


@pytest.mark.full
def test_an_rtsp_servers_refusals(tmp_path):
    need_stream_reader()
    with RtspServer(tmp_path) as server:
        assert feed_that_failed(f"{server.url}/cam").fault == faults.LOGIN_REFUSED
        assert feed_that_failed(f"{server.url}/cam", **server.login).fault == faults.NO_STREAM
        encrypted = f"rtsps://127.0.0.1:{server.port}/cam"
        until(lambda: feed_that_failed(encrypted, stall_after=1.0).fault == faults.NO_ENCRYPTION)


@pytest.mark.full
def test_an_answer_that_is_no_video():
    need_stream_reader()
    with HttpCamera(lambda _: [answer(b"no video " * 99, "text/plain")]) as server:
        assert feed_that_failed(f"{server.url}/cam").fault == faults.NO_FRAME


@pytest.mark.parametrize(
    "name, cause, detail",
    [
        ("absent.mp4", "there is no such file", ""),
        ("absent.jpg", "there is no such file", ""),
        ("circle.mp4", "it cannot be read", "Too many levels of symbolic links"),
        ("text.mp4", "no frame can be decoded", ""),
    ],
)
def test_a_recording_that_cannot_be_read(tmp_path, name, cause, detail):
    (tmp_path / "circle.mp4").symlink_to("circle.mp4")
    (tmp_path / "text.mp4").write_text("no video " * 99)
    fault = feed_that_failed(tmp_path / name).fault
    assert (fault.cause, fault.detail) == (cause, detail)
    with pytest.raises(CaptureError) as raised:
        OpenCvReader(str(tmp_path / name))
    assert raised.value.fault == fault


def test_a_picture_with_too_many_pixels_is_named_once(tmp_path):
    picture = tmp_path / "huge.png"
    Image.new("1", (PIXELS // 1000 + 1, 1000)).save(picture)
    problem = feed_that_failed(picture).problem
    assert problem.count("huge.png") == 1
    assert problem.endswith(f": it has more than {PIXELS:,} pixels, which is the limit; scale it down")


def test_a_device_that_is_missing():
    assert feed_that_failed("/dev/v4l/by-id/no-such-camera").fault == faults.NO_DEVICE


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(
    "error, cause, detail",
    [
        (OSError(errno.ENOMEM, "hunter2", "hunter2"), "its capture process cannot start", "Cannot allocate memory"),
        (KeyError("hunter2"), "edge met an unexpected error with it", "KeyError"),
    ],
)
def test_an_error_in_the_daemon_is_named_without_its_text(monkeypatch, error, cause, detail):
    def fail(*_):
        raise error

    monkeypatch.setattr("edge.capture.receiver.FrameReceiver.start_child", fail)
    fault = feed_that_failed("gst:fakesrc").fault
    assert (fault.cause, fault.detail) == (cause, detail)
