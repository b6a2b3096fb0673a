"""What is particular to the PyAV reader. The suites of recordings and of streams have the rest."""

import re
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edge.capture.faults import CaptureError
from edge.capture.readers import open_source
from edge.capture.recordings import frames_of
from edge.config.camera_source import parse_source
from edge.config.options import CameraConfig
from edge.core.colour import Colour, Matrix
from edge.core.picture import BGR, NV12
from tests.capture.http_camera import HttpCamera, answer, files_of, redirect
from tests.capture.test_recordings import FRAMES, H264, H265, HEIGHT, WIDTH, ffmpeg, number_of, record, scene

pytest.importorskip("av")
pyav = pytest.importorskip("edge.capture.readers.pyav")


def methods(source, **options):
    return pyav.open_methods(CameraConfig(source=parse_source(str(source), Path.cwd()), **options))


def pictures_of(source, listener=None):
    with closing(methods(source)[0].open(listener)) as reader:
        return [frame.picture for frame in iter(reader.read, None)]


def numbers_of(source):
    return [number_of(picture) for picture in pictures_of(source)]


@pytest.mark.full
@pytest.mark.parametrize(
    "pixel_format, matrix, levels, colour",
    [
        ("yuv420p", "bt709", "tv", Colour(Matrix.BT709)),
        ("yuvj420p", "bt709", "pc", Colour(Matrix.BT709, full_range=True)),
        ("yuvj422p", "smpte170m", "pc", Colour(full_range=True)),
        ("yuv420p10le", "bt2020nc", "tv", Colour(Matrix.BT2020)),
        ("yuv444p10le", "bt709", "pc", Colour(Matrix.BT709, full_range=True)),
        ("yuv444p", "bt709", "pc", None),
        ("yuv444p", "bt2020nc", "tv", None),
    ],
)
def test_colours_come_out_as_they_went_in(tmp_path, pixel_format, matrix, levels, colour):
    width = 94 if colour else 93  # either pads the rows, and an odd one makes it BGR
    filters = f"crop={width}:{HEIGHT}:0:0,lutrgb=g=val/2+60,scale=out_color_matrix={matrix[:6]}:out_range={levels}"
    options = f"-vf {filters} {H264} -qp 1 -pix_fmt {pixel_format} -colorspace {matrix} -color_range {levels}"
    picture = pictures_of(record(tmp_path / "a.mkv", options))[10]
    expected = scene(10)[:, :width]
    expected[..., 1] = expected[..., 1] // 2 + 60
    assert (picture.format, picture.colour) == ((NV12, colour) if colour else (BGR, Colour()))
    for place in [(8, 8), (8, width - 1), (HEIGHT - 1, 8)]:
        assert picture.bgr()[place].tolist() == pytest.approx(expected[place].tolist(), abs=4)


def test_frames_go_into_the_offered_array_until_their_size_changes(tmp_path):
    parts = [record(tmp_path / "a.h264", H264), record(tmp_path / "b.h264", f"-s 48x32 {H264} -pix_fmt yuv422p")]
    (tmp_path / "both.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    offered = np.zeros((HEIGHT * 3 // 2, WIDTH), np.uint8)
    with closing(methods(tmp_path / "both.h264")[0].open(None)) as reader:
        pictures = [frame.picture for frame in iter(lambda: reader.read(offered), None)]
    seen = [(picture.width, picture.pixels is offered) for picture in pictures]
    assert seen == [(WIDTH, True)] * FRAMES + [(48, False)] * FRAMES
    assert number_of(pictures[0]) == FRAMES - 1


@pytest.mark.full
@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
@pytest.mark.parametrize("codec, options", [("h264", H264), ("h265", f"{H265}:open-gop=0")], ids=["h264", "h265"])
def test_packets_play_from_any_key_frame(tmp_path, name, codec, options):
    packets = []
    pictures_of(record(tmp_path / name, options), packets.append)
    assert [packet.codec for packet in packets] == [codec] * FRAMES
    last_key = max(number for number, packet in enumerate(packets) if packet.is_key_frame)
    (tmp_path / "tail").write_bytes(b"".join(packet.data for packet in packets[last_key:]))
    assert last_key > 0 and numbers_of(tmp_path / "tail") == list(range(last_key, FRAMES))


@pytest.mark.parametrize(
    "options",
    ["-c:v libx264 -g 4 -bf 0 -intra-refresh 1", f"{H265}:intra-refresh=1:bframes=0:keyint=4"],
    ids=["h264", "h265"],
)
def test_a_stream_that_refreshes_strip_by_strip_is_read_without_its_only_key_frame(tmp_path, options):
    record(tmp_path / "a.mkv", options, fps=1)
    path = ffmpeg("-i a.mkv -c copy -copyinkf -bsf:v 'noise=drop=lt(n\\,2)'", tmp_path / "late.mkv")
    assert numbers_of(path)[-1] == FRAMES - 1


@pytest.mark.parametrize("orientation, quarter_turns", [(1, 0), (8, 1), (3, 2), (6, 3)])
def test_mjpeg_with_exif_data_is_read_upright(tmp_path, orientation, quarter_turns):
    exif = Image.Exif()
    exif[0x10F] = "a maker"
    exif[0x112] = orientation
    with (tmp_path / "a.mjpeg").open("wb") as file:
        for number in range(FRAMES):
            Image.fromarray(scene(number)[:, :, ::-1]).save(file, "JPEG", exif=exif, quality=95)
    pictures = pictures_of(tmp_path / "a.mjpeg")
    assert abs(pictures[10].bgr().astype(int) - np.rot90(scene(10), quarter_turns)).mean() < 4


def test_a_damaged_frame_costs_only_itself(tmp_path):
    path = record(tmp_path / "a.avi", "-c:v mjpeg -pix_fmt yuvj420p")
    content = bytearray(path.read_bytes())
    start, end = list(re.finditer(rb"\xff\xd8.*?\xff\xd9", content, re.DOTALL))[5].span()
    content[start:end] = bytes(end - start)
    path.write_bytes(content)
    assert numbers_of(path) == [number for number in range(FRAMES) if number != 5]


def test_a_download_whose_end_was_never_filled_in_says_so(tmp_path):
    path = record(tmp_path / "a.mp4", f"-vf noise=alls=20:allf=t {H264} -movflags faststart")
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(CaptureError, match="it is damaged"):
        pictures_of(path)


def test_a_recorders_raw_stream_is_read_in_spite_of_its_own_headers(tmp_path):
    path = record(tmp_path / "a.264", f"{H264} -f h264")
    path.write_bytes(b"\0\0\1\xfc a header" + path.read_bytes())
    assert [number_of(picture) for picture in frames_of(path)] == list(range(FRAMES))


@contextmanager
def ranged_server(folder):
    """Yields the address of a server that sends any part of a folder's files."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = (folder / self.path[1:]).read_bytes()
            start = int(re.search(r"\d+", self.headers.get("Range", "0")).group())
            self.wfile.write(answer(content[start:], "video/mp4", 206 if start else 200, "Accept-Ranges: bytes"))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "name, options",
    [
        ("index_last.mp4", f"-f lavfi -i sine=d=5 {H264} -c:a pcm_s16le -f mov"),
        ("one_file.m3u8", f"{H264} -hls_time 0.3 -hls_flags single_file -hls_segment_filename all.ts"),
    ],
    ids=["mp4", "hls"],
)
def test_parts_of_a_file_are_fetched_over_http(tmp_path, name, options):
    record(tmp_path / name, options)
    with ranged_server(tmp_path) as url:
        assert numbers_of(f"{url}/{name}") == list(range(FRAMES))


def test_streams_that_appear_midway_cost_no_frame(tmp_path):
    video = record(tmp_path / "video.ts", H264, fps=2)
    sound = ffmpeg(f"-f lavfi -i sine=d=1 {'-map 0 ' * 6} -mpegts_start_pid 300 -tables_version 1", tmp_path / "b.ts")
    (tmp_path / "a.ts").write_bytes(video.read_bytes() + sound.read_bytes())
    with HttpCamera(files_of(tmp_path)) as server:
        assert numbers_of(f"{server.url}/a.ts") == list(range(FRAMES))


def test_a_playlist_is_followed_after_a_redirect_and_past_a_deleted_segment(tmp_path):
    (tmp_path / "moved").mkdir()
    record(tmp_path / "moved/list.m3u8", f"{H264} -hls_time 0.3 -hls_segment_filename part%d")
    (tmp_path / "moved/part1").unlink()
    serve = files_of(tmp_path)
    with HttpCamera(lambda target: [redirect("/moved/list.m3u8")] if target == "/live" else serve(target)) as server:
        assert numbers_of(f"{server.url}/live") == [*range(8), *range(16, FRAMES)]


@pytest.mark.parametrize("lines", ["#EXTINF:1,\nfile:{path}", '#EXT-X-KEY:METHOD=AES-128,URI="key"\n#EXTINF:1,\na.ts'])
def test_a_playlist_with_a_local_file_or_a_key_is_refused(tmp_path, lines):
    lines = lines.format(path=record(tmp_path / "a.ts", H264))
    (tmp_path / "key").write_bytes(bytes(16))
    (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{lines}\n#EXT-X-ENDLIST\n")
    with HttpCamera(files_of(tmp_path)) as server, pytest.raises(CaptureError, match="local file, or encrypted"):
        pictures_of(f"{server.url}/a.m3u8")


def test_a_login_that_ffmpeg_would_cut_short_is_never_sent():
    with HttpCamera(lambda _target: []) as server, pytest.raises(CaptureError, match="too long"):
        open_source(methods(server.url.replace("http", "rtsp"), username="me", password="#" * 50))


def test_the_formats_that_are_asked_of_a_usb_camera():
    def descriptions(format):
        return [method.description.split(",")[0] for method in methods("/dev/video0", format=format)]

    assert descriptions("auto") == ["MJPEG", "YUYV", "the camera's own format"]
    assert (descriptions("mjpeg"), descriptions("yuyv")) == (["MJPEG"], ["YUYV"])
