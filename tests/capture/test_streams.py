"""Streams from real servers on loopback, through the reader that this Python has: PyAV, or else GStreamer."""

import itertools
import re
import subprocess
import time
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import numpy as np
import pytest

from edge.capture.faults import LOGIN_REFUSED, NO_STREAM, UNTRUSTED, CaptureError
from edge.capture.readers import open_methods_for, open_source
from edge.capture.readers.base import Delivery
from edge.config.camera_source import parse_source
from edge.config.options import CameraConfig
from edge.core.colour import Colour, Matrix
from edge.core.picture import NV12
from tests.capture.clips import HEIGHT, WIDTH, colour_error, ffmpeg, number_in, write_clip
from tests.capture.http_camera import BasicLogin, DigestLogin, HttpCamera, answer, files_of, redirect
from tests.capture.servers import PASSWORD, Relay, RtspServer, hls_options, live_hls, need_elements, need_stream_reader
from tests.helpers import free_port, in_background, until
from tests.models.conftest import self_signed

full = pytest.mark.full
CODECS = ["h264", pytest.param("h265", marks=full)]
FPS = 25
FRAMES = 200  # in a clip, which then starts again
SHORT = 30  # frames in a clip that is read to its end
MAX_COLOUR_ERROR = 5  # levels. The wrong matrix or range gives 12 or more
LOGIN = {"username": "me", "password": f"{PASSWORD}:"}


@pytest.fixture(scope="module", autouse=True)
def reader_library():
    need_stream_reader()


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Returns a function that gives a clip with the options of `write_clip`."""

    @lru_cache(maxsize=None)
    def make(frames=FRAMES, **options):
        return write_clip(tmp_path_factory.mktemp("clip") / "clip.mov", frames=frames, fps=FPS, **options)

    return make


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls"), "camera")


@pytest.fixture
def server(tmp_path):
    with RtspServer(tmp_path) as server:
        yield server


def start_reading(url, count=None, on_packet=None, frames=None, **options):
    """Returns a future of `frames`, to which it adds so many frames, or all."""
    frames = [] if frames is None else frames

    def read():
        camera = CameraConfig(source=parse_source(url, Path()), **options)
        source = open_source(open_methods_for(camera, jetson=False), on_packet)
        with closing(source.reader):
            for frame in itertools.islice(itertools.chain([source.first_frame], iter(source.reader.read, None)), count):
                frames.append(frame)
        return frames

    return in_background(read)


def frames_from(url, count=None, **options):
    return start_reading(url, count, **options).result(60)


def fault_of(url, **options):
    with pytest.raises(CaptureError) as caught:
        frames_from(url, 1, **options)
    assert "hunter2" not in str(caught.value)
    return caught.value.fault


def numbers_of(frames):
    return [number_in(frame.picture.bgr()) for frame in frames]


def assert_unbroken(frames, count):
    """Checks that the frames follow one another, look right, and are timed as they were recorded."""
    assert len(frames) == count
    assert {(frame.picture.format, frame.picture.width, frame.picture.height) for frame in frames} == {
        (NV12, WIDTH, HEIGHT)
    }
    assert max(colour_error(frame.picture.bgr()) for frame in frames) <= MAX_COLOUR_ERROR
    assert list(np.diff(numbers_of(frames)) % FRAMES) == [1] * (count - 1)
    # FFmpeg has no time for the very first packet of an RTSP stream.
    steps = np.diff([frame.timestamp for frame in frames[1:]])
    assert list(steps) == pytest.approx([1 / FPS] * (count - 2), abs=0.002)


# RTSP.


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(
    "options",
    [{}, {"b_frames": 2, "key_every": 10}, {"sound": "pcm_alaw"}, pytest.param({"sound": "aac"}, marks=full)],
    ids=["plain", "B-frames", "G.711", "AAC"],
)
def test_rtsp_gives_every_frame_in_order_with_its_time(server, clip, codec, options):
    with server.publishing(clip(codec=codec, **options)):
        assert_unbroken(frames_from(f"{server.url}/cam", 20, **server.login), 20)


@pytest.mark.parametrize("codec", CODECS)
def test_a_stream_starts_at_a_key_frame_wherever_it_is_joined(server, clip, codec):
    """At frame 16, H.264's count of frames starts again. A decoder that joins there notices nothing amiss."""
    readings = []
    with server.publishing(clip(codec=codec, key_every=20)):
        for _ in range(20):
            readings.append(start_reading(f"{server.url}/cam", 3, **server.login))
            time.sleep(1 / FPS)
        for reading in readings:
            frames = reading.result(60)
            assert numbers_of(frames)[0] % 20 == 0
            assert_unbroken(frames, 3)


@pytest.mark.parametrize("burst_seconds", [0.3, pytest.param(1.5, marks=full)])
def test_timestamps_stay_even_when_frames_come_in_bursts(server, clip, burst_seconds):
    count = round(3 * burst_seconds * FPS)
    with server.publishing(clip()), Relay(server.port, burst_seconds) as relay:
        assert_unbroken(frames_from(f"rtsp://127.0.0.1:{relay.port}/cam", count, **server.login), count)


@pytest.mark.parametrize(
    "codec, matrix, levels, colour",
    [
        ("h264", None, "tv", Colour(Matrix.BT601, full_range=False)),
        ("h264", "bt709", "tv", Colour(Matrix.BT709, full_range=False)),
        ("h264", "smpte170m", "pc", Colour(Matrix.BT601, full_range=True)),
        pytest.param("h264", "bt709", "pc", Colour(Matrix.BT709, full_range=True), marks=full),
        pytest.param("h265", "bt709", "pc", Colour(Matrix.BT709, full_range=True), marks=full),
    ],
)
def test_colours_are_those_that_the_stream_states(server, clip, codec, matrix, levels, colour):
    with server.publishing(clip(SHORT, codec=codec, matrix=matrix, levels=levels)):
        (frame,) = frames_from(f"{server.url}/cam", 1, **server.login)
    assert colour_error(frame.picture.bgr()) <= MAX_COLOUR_ERROR
    assert frame.picture.colour == colour


def decoded_numbers(codec, packets):
    command = ["ffmpeg", "-v", "error", "-f", codec.replace("h265", "hevc"), "-i", "-"]
    command += ["-vsync", "passthrough", "-f", "rawvideo", "-pix_fmt", "bgr24", "-"]
    pixels = subprocess.check_output(command, input=b"".join(packet.data for packet in packets))
    return [number_in(frame) for frame in np.frombuffer(pixels, np.uint8).reshape(-1, HEIGHT, WIDTH, 3)]


def assert_packets_match(packets, frames, codec):
    """Checks that the packets from the second key frame to the third decode alone, to the frames of their times."""
    assert {packet.codec for packet in packets} == {codec}
    first, second, third, *_ = [index for index, packet in enumerate(packets) if packet.is_key_frame]
    assert first == 0
    group = packets[second:third]
    number_at = {round(frame.timestamp, 3): number for frame, number in zip(frames[1:], numbers_of(frames[1:]))}
    assert decoded_numbers(codec, group) == sorted(number_at[round(packet.timestamp, 3)] for packet in group)
    assert len(group) == 10


@pytest.mark.parametrize("codec", CODECS)
def test_the_packets_of_rtsp_play_from_any_key_frame(server, clip, codec):
    packets = []
    with server.publishing(clip(codec=codec, b_frames=2, key_every=10)):
        frames = frames_from(f"{server.url}/cam", 25, on_packet=packets.append, **server.login)
    assert_packets_match(packets, frames, codec)


def test_a_server_that_refuses_tcp_is_read_over_udp(tmp_path, clip):
    with RtspServer(tmp_path, transport="udp") as server, server.publishing(clip()):
        assert_unbroken(frames_from(f"{server.url}/cam", 10, **server.login), 10)


@pytest.mark.parametrize("target", ["/cam/realmonitor?channel=1&subtype=0", "/cam?user=a&pwd=50%x&b=%2f+[1]"])
@pytest.mark.parametrize("digest", [False, True], ids=["Basic", "Digest"])
def test_an_rtsp_login_works_and_the_query_arrives_as_typed(tmp_path, clip, digest, target):
    path = target[1:].partition("?")[0]
    with RtspServer(tmp_path, digest=digest) as server, server.publishing(clip(), path), Relay(server.port) as relay:
        url = f"rtsp://127.0.0.1:{relay.port}{target}"
        assert_unbroken(frames_from(url, 3, **server.login), 3)
    assert set(re.findall(rb"DESCRIBE (\S+)", relay.sent)) == {url.encode()}
    assert set(re.findall(rb"Authorization: (\w+)", relay.sent)) == {b"Digest" if digest else b"Basic"}


@pytest.mark.parametrize("digest", [False, pytest.param(True, marks=full)], ids=["Basic", "Digest"])
def test_a_wrong_rtsp_password_is_sent_once(tmp_path, clip, digest):
    with RtspServer(tmp_path, digest=digest) as server, server.publishing(clip()), Relay(server.port) as relay:
        url = f"rtsp://127.0.0.1:{relay.port}/cam"
        assert fault_of(url) == LOGIN_REFUSED
        assert fault_of(url, username="me", password="hunter2") == LOGIN_REFUSED
    assert relay.sent.count(b"Authorization:") == 1


def test_a_wrong_path_and_a_wrong_port_are_named(server):
    assert fault_of(f"{server.url}/hunter2", **server.login) == NO_STREAM
    assert fault_of(f"rtsp://127.0.0.1:{free_port()}/hunter2").kind == "absent"


def test_a_stream_ends_when_its_server_is_killed(server, clip):
    frames = []
    with server.publishing(clip()):
        reading = start_reading(f"{server.url}/cam", frames=frames, **server.login)
        until(lambda: len(frames) > 3)
        server.process.kill()
        assert isinstance(reading.exception(30), (CaptureError, type(None)))
    assert_unbroken(frames, len(frames))


def test_rtsps_needs_a_trusted_certificate_for_its_host(tmp_path, clip, certificate):
    with RtspServer(tmp_path, certificate=certificate) as server, server.publishing(clip()):
        url = f"{server.url}/cam"
        assert fault_of(url, **server.login) == UNTRUSTED
        assert fault_of(url, ca_file=self_signed(tmp_path, "other").path, **server.login) == UNTRUSTED
        assert fault_of(url.replace("127.0.0.1", "localhost"), ca_file=certificate.path, **server.login) == UNTRUSTED
        assert_unbroken(frames_from(url, 3, ca_file=certificate.path, **server.login), 3)
        assert_unbroken(frames_from(url, 3, verify_certificate=False, **server.login), 3)


def test_a_trusted_certificate_for_a_name_is_refused_at_an_ip_address(tmp_path, clip, hls):
    certificate = self_signed(tmp_path, "elsewhere", "DNS:camera.example")
    with RtspServer(tmp_path, certificate=certificate) as server, server.publishing(clip()):
        assert fault_of(f"{server.url}/cam", ca_file=certificate.path, **server.login) == UNTRUSTED
    with HttpCamera(files_of(hls()), certificate=certificate) as camera:
        assert fault_of(f"{camera.url}/live.m3u8", ca_file=certificate.path) == UNTRUSTED


@pytest.mark.parametrize("verify", [True, False])
def test_rtsps_never_falls_back_to_plain(verify):
    with HttpCamera(lambda _: []) as plain, Relay(plain.server_port) as relay:
        fault = fault_of(f"rtsps://127.0.0.1:{relay.port}/cam", verify_certificate=verify, **LOGIN)
    assert fault != UNTRUSTED  # no option about certificates would help
    assert relay.sent
    assert b"RTSP/" not in relay.sent


# HLS, and other video over HTTP.


@pytest.fixture
def hls(tmp_path, clip):
    """Returns a function that cuts a short clip into segments, and gives their folder."""

    def cut(segment_type="mpegts", **options):
        folder = tmp_path / "hls"
        *muxer, playlist = hls_options(folder, segment_type, 0.4)
        ffmpeg("-i", clip(SHORT, **options), "-map", "0", "-c", "copy", *muxer, "-hls_list_size", "0", playlist)
        return folder

    return cut


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("segment_type", ["mpegts", "fmp4"])
def test_hls_gives_every_frame_and_packet(hls, segment_type, codec):
    packets = []
    with HttpCamera(files_of(hls(segment_type, codec=codec, b_frames=2, key_every=10, sound="aac"))) as camera:
        frames = frames_from(f"{camera.url}/live.m3u8", SHORT, on_packet=packets.append)
    assert_unbroken(frames, SHORT)
    assert_packets_match(packets, frames, codec)


@full
@pytest.mark.parametrize("segment_type", ["mpegts", "fmp4"])
def test_live_hls_is_followed_beyond_its_first_playlist(tmp_path, clip, segment_type):
    with live_hls(tmp_path / "hls", clip(), segment_type, 1), HttpCamera(files_of(tmp_path / "hls")) as camera:
        assert_unbroken(frames_from(f"{camera.url}/live.m3u8", 4 * FPS), 4 * FPS)


@full
@pytest.mark.parametrize("variant", ["mpegts", "lowLatency"])
def test_the_hls_of_mediamtx_is_read_with_its_login(tmp_path, clip, variant):
    address = f"127.0.0.1:{free_port()}"
    with RtspServer(tmp_path, hls=True, hlsAddress=address, hlsVariant=variant) as server, server.publishing(clip()):
        assert_unbroken(frames_from(f"http://{address}/cam/index.m3u8", 2 * FPS, **server.login), 2 * FPS)


@pytest.mark.parametrize("make_login", [BasicLogin, DigestLogin])
def test_hls_takes_a_login_and_sends_a_wrong_one_once(hls, make_login):
    with HttpCamera(files_of(hls()), make_login(**LOGIN)) as camera:
        url = f"{camera.url}/live.m3u8"
        assert_unbroken(frames_from(url, SHORT, **LOGIN), SHORT)
        assert camera.refused_logins == 0
        assert fault_of(url, username="me", password="hunter2") == LOGIN_REFUSED
        assert camera.refused_logins == 1
        assert fault_of(f"{camera.url}/hunter2.m3u8", **LOGIN) == NO_STREAM


def test_hls_over_https_needs_a_trusted_certificate_for_its_host(hls, certificate, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    with HttpCamera(files_of(hls()), BasicLogin(**LOGIN), certificate) as camera:
        url = f"{camera.url}/live.m3u8"
        assert fault_of(url, **LOGIN) == UNTRUSTED
        assert fault_of(url.replace("127.0.0.1", "localhost"), ca_file=certificate.path, **LOGIN) == UNTRUSTED
        assert camera.targets == []
        assert_unbroken(frames_from(url, SHORT, ca_file=certificate.path, **LOGIN), SHORT)
        assert_unbroken(frames_from(url, SHORT, verify_certificate=False, **LOGIN), SHORT)


def with_segments_at(folder, url):
    """Returns a `respond` with the folder's playlist, which names its segments on another server."""
    playlist = re.sub(r"(?m)^live", f"{url}/live", (folder / "live.m3u8").read_text())
    return lambda _: [answer(playlist.encode(), "application/vnd.apple.mpegurl")]


def test_segments_on_another_server_get_no_login(hls):
    folder = hls()
    other = HttpCamera(files_of(folder), BasicLogin(**LOGIN))
    with other, HttpCamera(with_segments_at(folder, other.url), BasicLogin(**LOGIN)) as camera:
        fault_of(f"{camera.url}/live.m3u8", **LOGIN)
    assert other.targets
    assert other.logins == []


@pytest.mark.parametrize("tag", ["#EXTINF:1,", "#EXT-X-STREAM-INF:BANDWIDTH=800"])
def test_a_playlist_with_a_broken_address_says_so(tag):
    playlist = f"#EXTM3U\n{tag}\nhttp://[::1/live0.ts\n"
    with HttpCamera(lambda _: [answer(playlist.encode(), "application/vnd.apple.mpegurl")]) as camera:
        assert fault_of(f"{camera.url}/live.m3u8").cause == "its playlist has an address that is not valid"


@pytest.mark.parametrize("elsewhere", ["untrusted", "plain", "redirected to plain"])
def test_an_encrypted_playlist_leads_to_nothing_less_safe(tmp_path, hls, certificate, elsewhere):
    folder = hls()
    other_certificate = self_signed(tmp_path, "other") if elsewhere == "untrusted" else None
    with HttpCamera(files_of(folder), certificate=other_certificate) as other:
        camera = HttpCamera(with_segments_at(folder, other.url), certificate=certificate)
        if elsewhere == "redirected to plain":
            camera.respond = lambda target: [redirect(other.url + target)]
        with camera:
            fault_of(f"{camera.url}/live.m3u8", ca_file=certificate.path)
    assert camera.targets
    assert other.targets == []


@pytest.mark.parametrize("name", ["live.m3u8", "playlist"])
def test_the_query_of_a_playlist_arrives_as_typed(hls, name):
    folder = hls()
    (folder / "live.m3u8").rename(folder / name)
    target = f"/{name}?user=a&pwd=50%x&b=%2f+[1]"
    with HttpCamera(files_of(folder)) as camera:
        assert_unbroken(frames_from(camera.url + target, SHORT), SHORT)
    assert {seen for seen in camera.targets if name in seen} == {target}


@pytest.mark.parametrize(
    "muxer", ["mpegts", "flv", "matroska", "mp4 -movflags frag_keyframe+empty_moov", "mp4 -movflags faststart"]
)
def test_other_video_is_read_at_an_address_that_does_not_name_its_kind(tmp_path, clip, muxer):
    ffmpeg("-i", clip(SHORT), "-c", "copy", "-f", *muxer.split(), tmp_path / "video")
    with HttpCamera(files_of(tmp_path), DigestLogin(**LOGIN)) as camera:
        assert_unbroken(frames_from(f"{camera.url}/video", SHORT, **LOGIN), SHORT)


@pytest.mark.parametrize("codec", ["mpeg4", "mjpeg -pix_fmt yuvj420p"])
def test_an_avi_that_arrives_in_one_piece_gives_every_frame(tmp_path, clip, codec):
    ffmpeg("-i", clip(SHORT), "-frames", 5, "-c:v", *codec.split(), tmp_path / "a.avi")
    with HttpCamera(files_of(tmp_path)) as camera:
        assert numbers_of(frames_from(f"{camera.url}/a.avi")) == list(range(5))


def delivery_of(url):
    source = open_source(open_methods_for(CameraConfig(source=parse_source(url, Path())), jetson=False))
    with closing(source.reader):
        return source.reader.delivery


@pytest.mark.parametrize(
    "header, delivery",
    [("Server: camera", Delivery.LIVE), ("Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT", Delivery.ON_DEMAND)],
)
def test_a_file_over_http_is_told_from_a_live_stream(tmp_path, clip, header, delivery):
    ffmpeg("-i", clip(SHORT), "-c", "copy", tmp_path / "a.ts")
    with HttpCamera(lambda _: [answer((tmp_path / "a.ts").read_bytes(), "video/mp2t", header=header)]) as camera:
        assert delivery_of(f"{camera.url}/a.ts") is delivery


def test_a_finished_playlist_is_a_recording_and_a_live_one_is_joined_at_its_newest_segment(tmp_path, clip):
    *muxer, playlist = hls_options(tmp_path / "hls", "mpegts", 2)
    ffmpeg("-i", clip(), "-c", "copy", *muxer, playlist)
    with HttpCamera(files_of(playlist.parent)) as camera:
        url = f"{camera.url}/live.m3u8"
        assert delivery_of(url) is Delivery.ON_DEMAND
        playlist.write_text(playlist.read_text().replace("#EXT-X-ENDLIST", ""))
        assert in_background(lambda: delivery_of(url)).result(60) is Delivery.SEGMENTS
        assert numbers_of(frames_from(url, 1)) == [FRAMES - 2 * FPS]


@pytest.mark.gstreamer
@pytest.mark.parametrize("is_live, delivery", [("true", Delivery.LIVE), ("false", Delivery.ON_DEMAND)])
def test_a_pipeline_that_is_not_live_is_a_recording(is_live, delivery):
    assert delivery_of(f"gst:videotestsrc is-live={is_live}") is delivery


@pytest.mark.gstreamer
def test_a_file_loses_no_frames_to_a_users_sink_that_drops(clip):
    need_elements("avdec_h264")
    pipeline = f"gst:filesrc location={clip(SHORT)} ! decodebin ! appsink drop=true sync=false"
    source = open_source(open_methods_for(CameraConfig(source=parse_source(pipeline, Path())), jetson=False))
    with closing(source.reader):
        time.sleep(0.5)  # in which the sink would drop all but the last
        assert numbers_of([source.first_frame, *iter(source.reader.read, None)]) == list(range(SHORT))


def test_an_answer_that_is_no_video_is_a_fault():
    with HttpCamera(lambda _: [answer(b'{"error": "hunter2"}', "application/json")]) as camera:
        assert fault_of(f"{camera.url}/hunter2").kind == "failed"
