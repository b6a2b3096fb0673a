"""The real daemon, from a clip to a file, a broker, a webhook and `edge counts`."""

import json
from collections import Counter
from contextlib import closing

import pytest

from tests.helpers import children_of, edge, fake_gpu, until, write_video
from tests.outputs.rigs import Broker, Receiver
from tests.service.conftest import Site
from tests.walker import save_walker, walker_at

WALK = [None] * 15 + [*range(24, 105, 2)] + [None] * 10  # to the right
UPWARDS = [[0.5, 1], [0.5, 0]]
CAMERA = {
    "source": "right.avi",
    "loop": True,
    "zones": {"yard": {"points": [[0.6, 0], [1, 0], [1, 1], [0.6, 1]]}},
    "lines": {"door": {"points": UPWARDS}},
}


def frame_at(x):
    """Adds a blue stripe that walks along. The model ignores it, but the motion gate takes a mere fade for light."""
    frame = walker_at(x)
    if x is not None:
        frame[:, x - 8 : x + 8, 0] = 255
    return frame


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    save_walker(tmp_path / "walker.onnx")
    write_video(tmp_path / "right.avi", [frame_at(x) for x in WALK])
    write_video(tmp_path / "left.avi", [frame_at(None if x is None else 128 - x) for x in WALK])
    site.save(model={"source": "walker.onnx", "labels": ["person"], "family": "yolox"}, cameras={"a": CAMERA})
    return site


def parsed(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def of_objects(records):
    return [record for record in records if "track" in record]


def crossings(records):
    return [(record["camera"], record["direction"]) for record in list(records) if record["type"] == "line_crossed"]


def test_every_output_and_the_counts_agree_across_an_edit_of_a_line(site, tmp_path, request):
    # The pause between laps outlasts a lost track, which could otherwise continue with the next lap's walker.
    write_video(tmp_path / "right.avi", [frame_at(x) for x in WALK + [None] * 25])
    receiver = Receiver().start()
    request.addfinalizer(receiver.stop)
    with closing(Broker(tmp_path).start()) as broker:
        listener = broker.listen()
        file = tmp_path / "events.jsonl"
        outputs = {"jsonl": {"path": str(file)}, "mqtt": {"url": broker.url}, "webhook": {"url": receiver.url}}
        site.save(outputs={**outputs, "snapshots": {"path": str(tmp_path / "pictures")}}, device={"name": "gate"})
        with site.start() as daemon:
            until(lambda: crossings(receiver.accepted), 60)
            listener.until("edge/gate/cameras/a/zones/yard", b'{"count":1,"labels":{"person":1}}')
            children = children_of(daemon.process.pid)
            turned = {**CAMERA, "lines": {"door": {"points": UPWARDS[::-1]}}}
            site.save(cameras={"a": turned})
            until(lambda: ("a", "out") in crossings(receiver.accepted), 60)
            assert children_of(daemon.process.pid) == children
            site.save(cameras={"a": {**turned, "loop": False}})
            daemon.wait(seconds=60)
        listener.until("edge/gate/availability", b"offline")

    events = of_objects(parsed(file.read_text()))
    ways = [direction for _, direction in crossings(receiver.accepted)]
    assert events == of_objects(listener.events) == of_objects(receiver.accepted)
    assert len({event["id"] for event in events}) == len(events) and ways == sorted(ways) and ways[0] == "in"
    first = next(event for event in events if event["type"] == "line_crossed")
    story = [event["type"] for event in events if event["track"] == first["track"]]
    assert story == ["object_appeared", "line_crossed", "zone_entered", "zone_left", "object_left"]
    assert (tmp_path / "pictures" / first["snapshot"]).read_bytes().startswith(b"\xff\xd8")
    rows = json.loads(edge("counts", "-c", site.file, "--since", "1h", "--json").out)
    assert {way: sum(row[way] for row in rows) for way in ("in", "out")} == Counter(ways)
    assert {(row["camera"], row["line"], row["label"]) for row in rows} == {("a", "door", "person")}
    replayed = parsed(edge("replay", tmp_path / "right.avi", "-c", site.file).out)
    assert [*next(event for event in replayed if "line" in event), "snapshot"] == [*first]


@pytest.mark.full
def test_batches_keep_cameras_apart_and_change_no_replay(site, tmp_path):
    site.save(cameras={"a": {**CAMERA, "motion": True}, "b": {**CAMERA, "source": "left.avi"}})
    replay = ("replay", tmp_path / "right.avi", "-c", site.file, "--camera", "a")
    on_cpu = edge(*replay).out
    site.save(model={"batch": 3})
    with site.start(run_seconds=0.02) as daemon:
        until(lambda: {camera for camera, _ in crossings(parsed(daemon.out))} == {"a", "b"}, 120)
        records = parsed(daemon.stop().out)
    assert set(crossings(records)) == {("a", "in"), ("b", "out")} and "the engine takes batches of 3" in daemon.err
    for record in daemon.records:
        x = WALK[record["frame"] % len(WALK)]
        expected = []
        if x is not None:
            expected = [x if record["camera"] == "a" else 128 - x]
        assert [item["box"][0] + 20 for item in record["detections"]] == pytest.approx(expected, abs=1.5)
    expected = parsed(on_cpu)
    assert crossings(expected) == [("a", "in")]
    for event in expected:  # the GPU rounds to FP16
        event.update(box=pytest.approx(event["box"], abs=0.5), score=pytest.approx(event["score"], abs=0.002))
    assert parsed(edge(*replay, env=fake_gpu()).out) == expected
