from pathlib import Path

import pytest

from edge.errors import UserError
from edge.sources import parse_source


@pytest.mark.parametrize(
    "text, expected",
    [
        ("0", ("usb", "/dev/video0", None, None)),
        ("/dev/v4l/by-id/usb-046d_C270-video-index0", ("usb", "/dev/v4l/by-id/usb-046d_C270-video-index0", None, None)),
        ("csi://1", ("csi", "1", None, None)),
        ("my clips/a@b.mp4", ("recording", "/base/my clips/a@b.mp4", None, None)),
        ("gst: videotestsrc", ("gst", "videotestsrc", None, None)),
        ("RTSP://camera:554/a?b=1&c=2", ("rtsp", "rtsp://camera:554/a?b=1&c=2", None, None)),
        ("rtsp://me:p%40ss@[::1]:554/a", ("rtsp", "rtsp://[::1]:554/a", "me", "p@ss")),
        ("rtsp://me:p@s:s@camera/a", ("rtsp", "rtsp://camera/a", "me", "p@s:s")),
        ("rtsp://me:a/b#c?d 100%@camera/a", ("rtsp", "rtsp://camera/a", "me", "a/b#c?d 100%")),
        ("http://camera/by/me@home", ("http", "http://camera/by/me@home", None, None)),
    ],
)
def test_meaning(text, expected):
    assert tuple(parse_source(text, Path("/base"))) == expected


@pytest.mark.parametrize("text", ["rtsp://me:12/3@camera/a", "rtsp://me:pw@camera/a@b"])
def test_an_address_that_could_send_a_password_to_the_wrong_host_is_refused(text):
    with pytest.raises(UserError, match="cannot tell where the password ends"):
        parse_source(text, Path("/"))


@pytest.mark.parametrize(
    "text, shown",
    [
        ("rtsps://192.0.2.1:7441/5nPr7RCmueGTKMP7?enableSrtp", "rtsps://192.0.2.1:7441/***?enableSrtp"),
        ("http://camera/v.cgi?id=0f8fad5b-d9cb-469f-a165-70867728950e&n=1", "http://camera/v.cgi?id=***&n=1"),
        ("rtsp://h/live?streamingPassword=hunter2", "rtsp://h/live?streamingPassword=***"),
        ("rtsp://h/live?a1b2c3d4e5f6g7h8_token=abc", "rtsp://h/live?***=***"),
        ("rtsp://h/user=securityoperator_password=tlJwpbo6_channel=1", "rtsp://h/user=securityoperator_password=***"),
        ("rtsp://camera/front_door_camera_1080p_sub/LowResolutionVideo?profile=MediaProfile00000", None),
        ("rtsp://camera/axis-media/media.amp?videokeyframeinterval=30", None),
        ("http://camera/k3j9x0qpz7mw2ab4/live.mjpg?token=x", "http://camera/***/live.mjpg?token=***"),
        ("gst:rtspsrc location=rtsp://camera/5nPr7RCmueGTKMP7 ! a", "gst:rtspsrc location=rtsp://camera/*** ! a"),
        ("rtsp://averylongcameraname/h264Preview_01_main", None),
        ("rtsp://camera/cam/realmonitor?channel=1&subtype=0", None),
        ("http://camera/axis-cgi/mjpg/video.cgi?resolution=1280x720", None),
    ],
)
def test_a_key_in_an_address_is_masked_and_a_name_is_not(text, shown):
    assert str(parse_source(text, Path("/"))) == (shown or text)


def test_a_device_path_cannot_add_to_a_pipeline():
    with pytest.raises(UserError, match="no spaces or quotes"):
        parse_source('/dev/video0" ! filesink location="x', Path("/"))


def test_a_relative_link_to_a_device_starts_at_the_folder(tmp_path):
    (tmp_path / "door").symlink_to("/dev/video7")
    assert parse_source("door", tmp_path)[:2] == ("usb", str(tmp_path / "door"))
    (tmp_path / "my site").symlink_to(tmp_path)
    assert parse_source("door", tmp_path / "my site")[:2] == ("usb", "/dev/video7")
