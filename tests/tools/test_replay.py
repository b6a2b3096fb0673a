"""`edge replay`."""

import io
import json

import cv2
import pytest

from edge.config.load import load, override
from edge.core.detections import Detections
from edge.core.errors import UserError
from edge.core.frame import Frame, FrameResult
from edge.core.picture import Picture
from edge.outputs.drawing import draw
from edge.outputs.records import FrameRecordEncoder
from edge.tools.replay.run import replay_video
from tests.capture.test_opencv import GIVES_NO_TIMESTAMPS
from tests.capture.test_recordings import H264, has_only_opencv, record
from tests.helpers import edge, write_picture, write_video
from tests.scene.simulation import LABELS, detections
from tests.tiny_models import spot_picture
from tests.walker import walker_at

EMPTY = spot_picture()
LEFT = spot_picture(top_left="red")
GATE = {
    "source": "rtsp://127.0.0.1/unused",
    "zones": {"right": {"points": [[0.55, 0], [1, 0], [1, 1], [0.55, 1]]}},
    "lines": {"middle": {"points": [[0.5, 1], [0.5, 0]]}},
}


def cameras(**each):
    return "--set", f"cameras={json.dumps(each)}"


def records_of(done):
    return [json.loads(line) for line in done.out.splitlines()]


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """At 5 fps, a person comes on the left, walks to the right and vanishes."""
    frames = [walker_at(x) for x in [None] * 5 + [*range(24, 110, 10)] + [None] * 16]
    return write_video(tmp_path_factory.mktemp("visit") / "visit.avi", frames, fps=5)


def test_events_follow_the_videos_clock_and_are_the_same_each_time(visit, walker, tmp_path):
    command = ("replay", visit, *walker, *cameras(gate=GATE, other={"source": "0"}), "--camera", "gate")
    command += ("--set", "outputs.jsonl.frames=true", "--set", "device.name=unit")
    done = edge(*command, "--annotate", tmp_path / "seen/visit.mp4")
    assert edge(*command).out == done.out and not (tmp_path / "state").exists()
    events = records_of(done)
    kinds = ["object_appeared", "line_crossed", "zone_entered", "zone_left", "object_left"]
    assert [event["type"] for event in events] == kinds and len({event["id"] for event in events}) == 5
    assert list(events[1].items())[3:] == [
        ("device", "unit"),
        ("camera", "gate"),
        ("line", "middle"),
        ("direction", "in"),
        ("label", "person"),
        ("track", 1),
        ("box", [64, 0, 104, 120]),
        ("score", pytest.approx(200 / 255, abs=0.01)),
        ("frame", 11),
        ("time", "1970-01-01T00:00:02.200Z"),
        ("clock_synced", False),
    ]
    assert events[3]["dwell"] == 0.6 and "middle: 1 in, 0 out" in done.err
    annotated = cv2.VideoCapture(str(tmp_path / "seen/visit.mp4"))
    blue, green, red = annotated.read()[1][100, 63]
    assert (annotated.get(cv2.CAP_PROP_FRAME_COUNT), annotated.get(cv2.CAP_PROP_FPS)) == (30, 5)
    assert min(red, green) > blue + 30  # the yellow line, whose colour some encoders blur more than others


def test_rotation_rate_and_gating_apply(spots, tmp_path):
    video = write_video(tmp_path / "still.avi", [LEFT] * 300)
    done = edge("replay", video, *spots, *cameras(a={**GATE, "rotate": 90, "max_fps": 5, "motion": True}), "--frames")
    frames = [record for record in records_of(done) if record["type"] == "frame"]
    assert [record["frame"] for record in frames] == [*range(0, 41, 5), 165, 290]
    assert [(box["box"], box["track"]) for box in frames[-1]["detections"]] == [([64, 0, 128, 64], 1)]


@pytest.mark.full
def test_a_variable_rate_gives_true_times_in_the_records_and_the_annotated_video(spots, tmp_path):
    # The last four frames come 0.4 s late, and the very last after a minute.
    late = "-vf 'setpts=N+10*gte(N\\,20)+1500*gte(N\\,23)' -vsync passthrough"
    video = record(tmp_path / "a.mkv", f"{late} {H264} -bf 0")  # with B-frames, OpenCV 4.6 loses the last timestamps
    done = edge("replay", video, *spots, "--frames", "--annotate", tmp_path / "seen.avi")
    if has_only_opencv() and GIVES_NO_TIMESTAMPS:
        assert "gives no timestamps" in done.err and "install PyAV" in done.err
        return
    times = [record["time"][14:-1] for record in records_of(done) if record["type"] == "frame"]
    assert times[19:] == ["00:00.760", "00:01.200", "00:01.240", "00:01.280", "01:01.320"]
    assert cv2.VideoCapture(str(tmp_path / "seen.avi")).get(cv2.CAP_PROP_FRAME_COUNT) == 24 + 10 + 2 * 25


def test_a_video_that_is_cut_off_gives_its_totals_and_then_fails(visit, walker, tmp_path):
    (tmp_path / "cut.avi").write_bytes(visit.read_bytes()[: visit.stat().st_size * 9 // 10])
    done = edge("replay", tmp_path / "cut.avi", *walker, *cameras(gate=GATE), expect=2)
    assert "middle: 1 in, 0 out" in done.err and "cut.avi: it breaks off before its end" in done.err


def test_mistakes_are_named(visit, spot_model, tmp_path):
    (tmp_path / "bad.mp4").write_text("not a video")
    config = load(None, [override("test", {"cameras": {"gate": GATE, "b": GATE}, "model": {"source": spot_model}})])
    mistakes = {
        "name one with --camera: gate, b": (visit, None, None),
        "did you mean gate?": (visit, "gat", None),
        "no frame can be decoded": (tmp_path / "bad.mp4", "b", None),
        "use `edge detect`": (write_picture(tmp_path / "a.png", LEFT), "b", None),
        "would overwrite the recording": (visit, "b", visit),
        "end it in .mp4 or .avi": (visit, "b", tmp_path),
    }
    for message, (video, camera, annotate) in mistakes.items():
        with pytest.raises(UserError, match=message):
            replay_video(config, [str(video)], camera, io.BytesIO(), with_frames=False, annotate=annotate)


def test_a_classifiers_labels_have_no_box_and_are_drawn_as_a_list():
    table = detections([(0, 0, 128, 128, 0.6, 1), (0, 0, 128, 128, 0.4, 2)])._table
    found = Detections(table, located=False)
    picture = Picture(EMPTY)
    result = FrameResult(Frame("a", 0, picture, 0, 0, 0), found, LABELS)
    record = json.loads(FrameRecordEncoder("run").encode(result).decode())
    assert [(item["label"], item["box"]) for item in record["detections"]] == [("car", None), ("truck", None)]
    drawn = (draw(picture, found, LABELS) != EMPTY).any(axis=2)
    assert drawn[:26, 1].all() and not drawn[40:].any()
