"""Recordings as people have them, through whichever reader this Python has."""

import os
import shlex
import struct
import subprocess
import threading
from contextlib import closing

import numpy as np
import pytest

from edge.capture.readers import has_reader
from edge.capture.recordings import Video, files_in, frames_of, is_picture
from edge.core.errors import UserError
from tests.helpers import in_background, need_program, write_picture

FRAMES = 24
WIDTH = 96
HEIGHT = 64
SOUND = "-f lavfi -i sine=d={seconds}"
H264 = "-c:v libx264 -g 8 -bf 2 -x264-params b-adapt=0:scenecut=0"
H265 = "-c:v libx265 -g 8 -x265-params log-level=none:pools=none"
NTSC = 30000 / 1001

# By file name: the frames a second, and ffmpeg's options.
WHOLE = {
    "h264.mp4": (25, H264),
    "h264 ntsc.mp4": (NTSC, H264),
    "h264 late start.mp4": (25, f"{H264} -output_ts_offset 7.3"),
    "h264 fragmented.mp4": (25, f"{H264} -movflags frag_keyframe+empty_moov"),
    "h264 timecode.mov": (25, f"{H264} -timecode 01:00:00:00"),
    "h264 ntsc.mkv": (NTSC, H264),
    "h264 unfinished.mkv": (25, f"{H264} -live 1"),
    "h264 ntsc.ts": (NTSC, H264),
    "h264 wrapping clock.ts": (25, f"{H264} -output_ts_offset 95441.9"),
    "h264 interlaced.MTS": (25, f"{SOUND.format(seconds=1)} {H264} -flags +ildct+ilme -f mpegts -mpegts_m2ts_mode 1"),
    "h264.avi": (25, H264),
    "h264 ntsc.flv": (NTSC, H264),
    "h264 time-lapse.mp4": (0.5, H264),
    "h264 422 10 bits.mov": (25, f"{H264} -pix_fmt yuv422p10le"),
    "h264 short sound.mp4": (25, f"{SOUND.format(seconds=0.2)} {H264}"),
    "h264 long sound.mkv": (25, f"{SOUND.format(seconds=5)} {H264} -c:a pcm_alaw"),
    "h264 sound first.ts": (25, f"{SOUND.format(seconds=0.2)} -map 1 -map 0 {H264}"),
    "raw.h264": (10, H264),
    "raw.h265": (10, f"{H265} -f hevc"),
    "h265.mp4": (25, f"{H265} -tag:v hvc1"),
    "h265 10 bits.mkv": (25, f"{H265} -pix_fmt yuv420p10le"),
    "h265.ts": (25, H265),
    "mjpeg.avi": (25, "-c:v mjpeg -pix_fmt yuvj422p"),
    "raw.mjpeg": (25, "-c:v mjpeg -pix_fmt yuvj420p"),
    "vp9.webm": (NTSC, "-c:v libvpx-vp9 -deadline realtime"),
    "mpeg4.avi": (25, "-c:v mpeg4 -bf 2 -q:v 2"),
    "mpeg2 interlaced.mpg": (25, "-c:v mpeg2video -flags +ildct+ilme -q:v 2"),
    "uncompressed.y4m": (25, ""),
    "rgb.mov": (25, "-c:v png -pix_fmt rgb24"),
}
CUT_OFF = {
    "index first.mp4": f"{H264} -movflags faststart",
    "index last.mp4": H264,
    "fragmented.mp4": f"{H264} -movflags frag_keyframe+empty_moov",
    "a.mkv": H264,
    "a.ts": H264,
    "a.MTS": f"{H264} -f mpegts -mpegts_m2ts_mode 1",
    "a.flv": H264,
    "a.avi": "-c:v mjpeg -pix_fmt yuvj420p",
}


def ffmpeg(options, path, **run_options):
    command = [need_program("ffmpeg"), "-v", "error", *shlex.split(options), f"file:{path}"]
    subprocess.run(command, cwd=str(path.parent), check=True, **run_options)
    return path


def scene(number):
    """Has a red top left corner, and a bar along the bottom whose length gives the frame's number."""
    pixels = np.full((HEIGHT, WIDTH, 3), 40, np.uint8)
    pixels[:24, :24] = (0, 0, 255)
    pixels[-16:, : 4 * number] = 220
    return pixels


def number_of(picture):
    return int(round((picture.bgr()[-8, :, 1] > 130).sum() / 4))


def record(path, options, fps=25):
    """Encodes the scenes. `options` may start with a second input."""
    video = f"-f rawvideo -pix_fmt bgr24 -s {WIDTH}x{HEIGHT} -r {'30000/1001' if fps == NTSC else fps} -i -"
    pixel_format = "" if "-pix_fmt" in options else "-pix_fmt yuv420p"
    scenes = b"".join(scene(number).tobytes() for number in range(FRAMES))
    return ffmpeg(f"{video} {options} {pixel_format}", path, input=scenes)


def read(path):
    """Returns the times and the numbers of a video's frames."""
    with closing(Video(path)) as video:
        frames = [(seconds, number_of(picture)) for seconds, picture in video.frames()]
    return [seconds for seconds, _ in frames], [number for _, number in frames]


def has_only_opencv():
    return not has_reader("pyav") and not has_reader("gstreamer")


def quick_and_full(names, *quick):
    return [name if name in quick else pytest.param(name, marks=pytest.mark.full) for name in names]


@pytest.mark.parametrize("name", quick_and_full(WHOLE, "h264 ntsc.mkv", "h264.avi", "raw.h265"))
def test_every_frame_comes_in_order_and_at_its_number_divided_by_the_rate(tmp_path, name, caplog):
    fps, options = WHOLE[name]
    path = record(tmp_path / name, options, fps)
    times, numbers = read(path)
    assert numbers == list(range(len(numbers)))
    if has_only_opencv():  # it misjudges some rates, of which `edge replay` warns, and may lose the last frames
        assert len(numbers) == FRAMES or f"OpenCV gave {len(numbers)} of" in caplog.text
    else:
        assert times == [number / fps for number in range(FRAMES)]
    blue, green, red = next(frames_of(path)).bgr()[8, 8]
    assert red > 235 and max(blue, green) < 20


@pytest.mark.parametrize("name", quick_and_full(["a.mp4", "a.mkv", "a.ts", "a.flv"], "a.mp4"))
def test_a_variable_rate_gives_the_true_times(tmp_path, name):
    if has_only_opencv():
        pytest.skip("test_opencv.py has this for the releases that give timestamps")
    if name in ("a.ts", "a.flv") and not has_reader("pyav"):
        pytest.skip("GStreamer's demuxers take a pause of seconds in these for a jump of the clock")
    # After twelve frames the rate falls to a third, and before the last four comes a pause of five seconds.
    path = record(tmp_path / name, f"-vf 'setpts=N+2*max(0\\,N-12)+125*gte(N\\,20)' -vsync passthrough {H264}")
    times, numbers = read(path)
    assert numbers == list(range(FRAMES))
    assert times == pytest.approx([(n + 2 * max(0, n - 12) + 125 * (n >= 20)) / 25 for n in numbers], abs=0.002)


@pytest.mark.parametrize("name", quick_and_full(CUT_OFF, "a.mkv"))
def test_a_file_that_is_cut_off_gives_what_it_has_and_then_says_so(tmp_path, name):
    path = record(tmp_path / name, f"-vf noise=alls=20:allf=t {CUT_OFF[name]}")
    os.truncate(str(path), path.stat().st_size * 3 // 4 | 1)
    numbers = []
    with pytest.raises(UserError, match=f"{name}: it breaks off before its end"):
        for picture in frames_of(path):
            numbers.append(number_of(picture))
    assert numbers[:8] == ([] if name == "index last.mp4" else list(range(8)))


def test_a_trimmed_file_starts_where_it_was_trimmed_and_is_whole(tmp_path):
    record(tmp_path / "a.mp4", H264)
    times, numbers = read(ffmpeg("-ss 0.48 -i a.mp4 -c copy", tmp_path / "trimmed.mp4"))
    assert numbers == list(range(12, FRAMES))
    assert times == [number / 25 for number in range(12)]


@pytest.mark.full
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_broken_sound_costs_no_frame(tmp_path, name):
    path = record(tmp_path / name, f"{SOUND.format(seconds=1)} {H264} -c:a aac -bsf:a noise=1")
    assert read(path)[1] == list(range(FRAMES))


@pytest.mark.parametrize("codec", [H264, f"{H265}:open-gop=0:scenecut=0"], ids=["h264", "h265"])
def test_a_file_that_starts_between_key_frames_starts_at_the_next(tmp_path, codec):
    if has_only_opencv():
        pytest.skip("OpenCV does not tell key frames")
    record(tmp_path / "a.ts", codec)
    path = ffmpeg("-i a.ts -c copy -bsf:v 'noise=drop=lt(n\\,3)'", tmp_path / "late.ts")
    assert read(path)[1] == list(range(8, FRAMES))


# The first two rows of a display matrix, with what they do to the picture.
TURNS = {
    "right": ((0, 1, -1, 0), lambda pixels: np.rot90(pixels, -1)),
    "upside down": ((-1, 0, 0, -1), lambda pixels: np.rot90(pixels, 2)),
    "left": ((0, -1, 1, 0), np.rot90),
    "mirrored": ((-1, 0, 0, 1), np.fliplr),
    "flipped": ((1, 0, 0, -1), np.flipud),
    "transposed": ((0, 1, 1, 0), lambda pixels: pixels.swapaxes(0, 1)),
    "transverse": ((0, -1, -1, 0), lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1)),
}


@pytest.mark.parametrize("turn", quick_and_full(TURNS, "right"))
def test_a_phones_video_is_turned_upright(tmp_path, turn):
    def matrix(a, b, c, d):
        return struct.pack(">5i", *(65536 * value for value in (a, b, 0, c, d)))

    values, expected = TURNS[turn]
    path = record(tmp_path / "a.mov", f"{SOUND.format(seconds=1)} -map 1 -map 0 {H264}")
    before, _, after = path.read_bytes().rpartition(matrix(1, 0, 0, 1))
    path.write_bytes(before + matrix(*values) + after)
    pictures = list(frames_of(path))
    assert abs(pictures[10].bgr().astype(int) - expected(scene(10))).mean() < 4


def test_a_title_that_is_not_utf8_is_no_obstacle(tmp_path):
    path = record(tmp_path / "a.mkv", f"{H264} -metadata title=Cafe")
    path.write_bytes(path.read_bytes().replace(b"Cafe", b"Caf\xe9"))
    assert read(path)[1] == list(range(FRAMES))


def test_a_logarithmic_transfer_function_is_no_obstacle(tmp_path):
    path = record(tmp_path / "a.mkv", f"{H264} -pix_fmt yuv422p -color_trc log100")
    assert read(path)[1] == list(range(FRAMES))


def test_an_odd_size_is_kept(tmp_path):
    path = record(tmp_path / "a.mkv", f"-vf crop=91:61:0:0 {H264} -pix_fmt yuv444p")
    assert abs(list(frames_of(path))[10].bgr().astype(int) - scene(10)[:61, :91]).mean() < 4


@pytest.mark.full
@pytest.mark.parametrize("name", ["concat:a.mp4", "100%d.jpg.bin", "a?b#c d'\"!.dat", "\u5199\u771f", "labels.txt"])
def test_a_name_is_only_a_name(tmp_path, name):
    path = record(tmp_path / name, f"{H264} -f matroska")
    assert files_in(tmp_path, pytest.fail) == [path]
    assert read(path)[1] == list(range(FRAMES))


@pytest.mark.parametrize(
    "name, text",
    [
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{other}\n#EXT-X-ENDLIST\n"),
        ("list.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("notes.txt", "FFmpeg would show this as a terminal's screen.\n" * 200),
        ("empty.mp4", ""),
    ],
    ids=["playlist", "script", "text", "empty"],
)
def test_text_is_no_video_and_opens_no_other_file(tmp_path, name, text):
    other = record(tmp_path / "other.ts", H264)
    (tmp_path / name).write_text(text.format(other=other))
    with pytest.raises(UserError, match=f"{name}: no frame can be decoded"):
        next(frames_of(tmp_path / name))


def test_a_folder_gives_all_that_can_be_decoded_and_names_the_rest(tmp_path):
    record(tmp_path / "a.dav", f"{H264} -f mpegts")
    record(tmp_path / "b", "-c:v mjpeg -pix_fmt yuvj420p -f mjpeg")
    write_picture(tmp_path / "c.png", scene(1)).rename(tmp_path / "c.download")
    write_picture(tmp_path / ".cover.jpg", scene(1))
    ffmpeg(f"{SOUND.format(seconds=1)} -i .cover.jpg -map 0 -map 1 -c:v copy", tmp_path / "song.mp3")
    (tmp_path / "Thumbs.db").write_bytes(bytes(range(256)))
    (tmp_path / ".DS_Store").write_bytes(bytes(100))
    os.mkfifo(str(tmp_path / "pipe"))
    for number in range(10, 22):
        (tmp_path / f"{number}.txt").write_text("0 0.5 0.5 0.1 0.1\n")

    messages = []
    files = files_in(tmp_path, messages.append)
    assert [(file.name, is_picture(file)) for file in files] == [("a.dav", False), ("b", False), ("c.download", True)]
    assert [len(list(frames_of(file))) for file in files] == [FRAMES, FRAMES, 1]
    labels = ", ".join(f"{number}.txt" for number in range(10, 20)) + " and 2 more of that kind"
    named = [labels, "Thumbs.db", "pipe", "song.mp3"]
    assert messages == [f"{tmp_path}: no picture or video can be read from {names}; left out" for names in named]


@pytest.mark.parametrize("options", [f"{H264} -f mpegts", f"{H264} -f matroska", "-f yuv4mpegpipe"])
def test_a_named_pipe_is_opened_only_once(tmp_path, options):
    content = record(tmp_path / "video", options).read_bytes()
    pipe = tmp_path / "pipe"
    os.mkfifo(str(pipe))
    for _ in range(5):  # a second opening loses a race with the writer only now and then
        threading.Thread(target=pipe.write_bytes, args=(content,), daemon=True).start()
        numbers = in_background(lambda: [number_of(picture) for picture in frames_of(pipe)])
        assert numbers.result(60) == list(range(FRAMES))
