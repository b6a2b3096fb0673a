"""What a clip holds, for each kind of source."""

import itertools

import cv2
import numpy as np
import pytest

from edge.capture.readers import encoders_for
from tests.capture.clips import HEIGHT, WIDTH, colour_error, ffmpeg, number_in, numbered_frame
from tests.capture.http_camera import HttpCamera, files_of, paced_mjpeg
from tests.capture.servers import RtspServer, live_hls
from tests.helpers import until, write_picture
from tests.outputs.clips.rig import FPS, ClipRig, completed, numbers_of, pictures_of, probe, slices_of, times_of

full = pytest.mark.full
SHORT = {"before": "0.5s", "after": "0.5s"}


def number_of(frame):
    return number_in(frame.picture.bgr())


def assert_consecutive(numbers, lap=400):
    assert set(np.diff(numbers) % lap) == {1}


def assert_surrounds(clip, frame, key_every=10, b_frames=0, lap=400):
    """Checks that a clip has every frame from the key frame before `before` to `after`, each at its time."""
    numbers = numbers_of(completed(clip))
    assert_consecutive(numbers, lap)
    frames_before = numbers.index(number_of(frame))
    frames_after = len(numbers) - frames_before - 1
    assert numbers[0] % key_every == 0
    assert FPS / 2 - 1 <= frames_before <= FPS / 2 + key_every
    assert FPS / 2 - 1 <= frames_after <= FPS / 2 + b_frames + 1
    assert times_of(clip) == pytest.approx(np.arange(len(numbers)) / FPS, abs=0.03)


def decoder_setup_of(path, codec):
    """Returns the fields before the parameter sets. Hardware decoders go by them, but FFmpeg does not."""
    box, length = {"h264": (b"avcC", 6), "h265": (b"hvcC", 22)}[codec]
    return path.read_bytes().partition(box)[2][:length]


def need_encoder():
    if not encoders_for(jetson=False):
        pytest.skip("no H.264 encoder is installed")


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_a_clip_has_the_cameras_own_packets_from_its_one_connection(tmp_path, video, codec):
    source = video(codec=codec, b_frames=2)  # FFmpeg sends an MP4's parameter sets only in the SDP
    with RtspServer(tmp_path) as server, server.publishing(source):
        with ClipRig(tmp_path, f"{server.url}/cam", SHORT, **server.login) as rig:
            frame = rig.play(1)
            clip = rig.alert(frame)
            assert_surrounds(clip, frame, b_frames=2)
            rig.until("clips", lost=0, waiting=0, problem=None)
        assert server.log.count("is reading from path") == 1
    assert b"".join(slices_of(clip, codec)) in b"".join(slices_of(source, codec) * 2)
    assert decoder_setup_of(clip, codec) == decoder_setup_of(source, codec)
    stream, frames = probe(clip)
    assert stream["codec_tag_string"] == {"h264": "avc1", "h265": "hvc1"}[codec]
    assert float(stream["duration"]) == pytest.approx(len(frames) / FPS, abs=0.1)


@full
def test_a_clip_of_a_stream_that_comes_in_bursts_is_even(tmp_path, video):
    with live_hls(tmp_path / "hls", video(b_frames=2), segment_seconds=1), HttpCamera(
        files_of(tmp_path / "hls")
    ) as web, ClipRig(tmp_path, f"{web.url}/live.m3u8", SHORT) as rig:
        frame = rig.play(1)
        assert_surrounds(rig.alert(frame), frame, b_frames=2)


def test_a_clip_starts_at_a_key_frame_that_is_long_past(tmp_path, video):
    with ClipRig(tmp_path, video(key_every=400), SHORT) as rig:
        frame = rig.play(1.5)
        assert_surrounds(rig.alert(frame), frame, key_every=400)


@pytest.mark.parametrize("suffix", [".mp4", pytest.param(".ts", marks=full), pytest.param(".mkv", marks=full)])
def test_a_clip_spans_the_laps_of_a_looping_file(tmp_path, video, suffix):
    with ClipRig(tmp_path, video(suffix, frames=20, b_frames=2), SHORT, loop=True) as rig:
        numbers = numbers_of(completed(rig.alert(rig.play(1))))
    assert_consecutive(numbers, lap=20)
    assert FPS - 2 <= len(numbers) <= FPS + 14


def test_the_end_of_a_recording_finishes_its_clip_with_the_last_frame(tmp_path, video):
    with ClipRig(tmp_path, video(frames=60, b_frames=2), {"after": "5m"}) as rig:
        clip = rig.alert(rig.next_frame())
        until(lambda: rig.feed.finished and rig.settled)
        assert numbers_of(completed(clip)) == list(range(60))


def test_a_clip_plays_as_fast_as_its_camera(tmp_path, video):
    with ClipRig(tmp_path, video(frames=30, b_frames=2), {"after": "5m"}, fps=FPS / 2) as rig:
        clip = completed(rig.alert(rig.next_frame()))
    assert times_of(clip) == pytest.approx(np.arange(30) * 2 / FPS, abs=0.01)


@pytest.mark.parametrize(
    "in_file, rotate", [(0, 90), pytest.param(0, 180, marks=full), pytest.param(90, 0, marks=full), (90, 270)]
)
def test_a_clip_is_turned_like_the_frames(tmp_path, video, in_file, rotate):
    source = tmp_path / "phone.mp4"
    ffmpeg("-i", video(frames=30), "-c", "copy", "-metadata:s:v", f"rotate={in_file}", source)
    with ClipRig(tmp_path, source, SHORT, rotate=rotate) as rig:
        frame = rig.next_frame()
        clip = completed(rig.alert(frame))
    shown = pictures_of(clip, frame.picture.width, frame.picture.height)[frame.number]
    assert np.abs(shown.astype(int) - frame.picture.bgr()).mean() < 3
    assert slices_of(clip, "h264")[0] == slices_of(source, "h264")[0]


@full
def test_a_clip_goes_on_after_an_outage_also_at_another_size(tmp_path, video):
    smaller = tmp_path / "smaller.mp4"
    ffmpeg("-i", video(frames=60), "-s", "160x96", "-g", 10, smaller)
    with RtspServer(tmp_path) as server, ClipRig(tmp_path, f"{server.url}/cam", {"after": "5m"}, **server.login) as rig:
        with server.publishing(video()):
            clip = rig.alert(rig.play(0.5))
        with server.publishing(smaller):
            until(lambda: rig.next_frame().picture.width == 160)
            rig.play(0.5)
    stream, frames = probe(completed(clip))
    assert [width for width, _ in itertools.groupby(frame["width"] for frame in frames)] == [WIDTH, 160]
    assert stream["codec_tag_string"] == "avc3" and (np.diff(times_of(clip)) > 0).all()


@full
def test_another_codec_ends_a_clip_and_starts_the_next(tmp_path, video):
    with RtspServer(tmp_path) as server, ClipRig(tmp_path, f"{server.url}/cam", {"after": "5m"}, **server.login) as rig:
        with server.publishing(video()):
            frame = rig.play(0.3)
            first = rig.alert(frame)
        with server.publishing(video(codec="h265", b_frames=2)):
            until(lambda: rig.next_frame().capture_pid != frame.capture_pid)
            second = rig.alert(rig.play(0.3))
            completed(first)
    assert [probe(completed(clip))[0]["codec_name"] for clip in (first, second)] == ["h264", "hevc"]


@full
def test_a_camera_that_stays_away_ends_its_clip(tmp_path, video):
    server = RtspServer(tmp_path)
    with server, ClipRig(tmp_path, f"{server.url}/cam", {"after": "1s"}, stall_after="3s", **server.login) as rig:
        with server.publishing(video()):
            frame = rig.play(0.3)
            clip = rig.alert(frame)
            rig.play(0.1)
        assert number_of(frame) in numbers_of(completed(clip))


def assert_is_encoded_in_time(clip, frame, fps, tolerance):
    """Checks a clip from an encoder, which leaves frames out on a busy machine."""
    stream, _ = probe(completed(clip))
    assert (stream["codec_name"], stream["width"], stream["height"]) == ("h264", WIDTH, HEIGHT)
    pictures = pictures_of(clip)
    numbers = np.array([number_in(picture) for picture in pictures])
    assert (np.diff(numbers) > 0).all() and numbers[0] <= number_of(frame) <= numbers[-1]
    assert times_of(clip) == pytest.approx((numbers - numbers[0]) / fps, abs=tolerance)
    assert colour_error(pictures[-1]) < 10


def play_until_encoded(rig):
    until(lambda: rig.next_frame() and rig.feed.ring.read()[1])
    return rig.play(0.3)


def test_mjpeg_is_encoded(tmp_path):
    need_encoder()
    odd = (cv2.copyMakeBorder(numbered_frame(number), 0, 1, 0, 1, cv2.BORDER_REPLICATE) for number in range(1000))
    jpegs = (cv2.imencode(".jpg", pixels)[1].tobytes() for pixels in odd)
    with HttpCamera(lambda _: paced_mjpeg(jpegs, 20)) as camera, ClipRig(tmp_path, camera.url, SHORT) as rig:
        frame = play_until_encoded(rig)
        assert_is_encoded_in_time(rig.alert(frame), frame, 20, tolerance=1)  # such frames go by their arrival


@pytest.mark.parametrize(
    "name, options",
    [
        ("full-range.mov", "-c:v mjpeg -q:v 2"),
        pytest.param("no-times.avi", "-c copy -bsf:v h264_mp4toannexb", marks=full),
        pytest.param("no-times.h264", "-c copy", marks=full),
    ],
)
def test_video_that_cannot_be_copied_is_encoded(tmp_path, video, name, options):
    need_encoder()
    ffmpeg("-i", video(b_frames=2), *options.split(), tmp_path / name)
    with ClipRig(tmp_path, tmp_path / name, SHORT, fps=20) as rig:
        frame = play_until_encoded(rig)
        assert_is_encoded_in_time(rig.alert(frame), frame, 20, tolerance=0.02)


def test_a_folder_of_pictures_of_several_sizes_is_encoded(tmp_path):
    need_encoder()
    for number in range(8):
        size = (WIDTH, HEIGHT) if number < 4 else (162, 96)
        write_picture(tmp_path / f"in/{number}.png", cv2.resize(numbered_frame(number), size))
    with ClipRig(tmp_path, tmp_path / "in", {"before": "0s", "after": "2s"}, fps=10, loop=True) as rig:
        clip = completed(rig.alert(play_until_encoded(rig)))
    shown = {(number, frame["width"]) for number, frame in zip(numbers_of(clip), probe(clip)[1])}
    assert {width for _, width in shown} == {WIDTH, 162}
    assert all((number < 4) == (width == WIDTH) for number, width in shown)


@full
@pytest.mark.parametrize(
    "encoder",
    [
        "libx264 -x264-params open-gop=1:bframes=5:b-pyramid=normal:b-adapt=0:keyint=16:scenecut=0",
        "libx265 -pix_fmt yuv420p10le -x265-params open-gop=1:bframes=5:b-adapt=0:keyint=16:log-level=none",
    ],
    ids=["h264", "h265"],
)
def test_b_frames_that_need_frames_from_before_the_clip_are_left_out(tmp_path, video, encoder):
    ffmpeg("-i", video(frames=200), "-c:v", *encoder.split(), tmp_path / "open.mp4")
    with ClipRig(tmp_path, tmp_path / "open.mp4", SHORT) as rig:
        frame = rig.play(1)
        assert_surrounds(rig.alert(frame), frame, key_every=16, b_frames=5)
