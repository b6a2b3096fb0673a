"""Engines that take several frames at once."""

import json

import pytest

from edge.models.graph_builder import GraphBuilder
from tests.helpers import found, until, write_video
from tests.service.conftest import Site
from tests.tiny_models import AS_SPOTS, save, spot_picture


def test_cameras_share_a_batch_and_none_waits_for_a_slow_one(tmp_path):
    site = Site(tmp_path)
    write_video(tmp_path / "green.avi", [spot_picture(64, 64, bottom_right="green")] * 25)
    write_video(tmp_path / "slow.avi", [spot_picture(bottom_left="red")] * 5)
    cameras = {
        "b": {"source": "green.avi", "loop": True},
        "slow": {"source": "slow.avi", "max_fps": 0.01, "loop": True},
    }
    site.save(cameras=cameras, model={"batch": 3})
    expected = {
        "a": [("red", [0, 0, 64, 64]), ("blue", [64, 0, 128, 64])],
        "b": [("green", [32, 32, 64, 64])],
        "slow": [("red", [0, 64, 64, 128])],
    }

    def frames_of(camera):
        return sum(record["camera"] == camera for record in daemon.records)

    with site.start(run_seconds=0.05) as daemon:
        until(lambda: frames_of("slow") and min(frames_of("a"), frames_of("b")) > 20, 60)
        daemon.stop()
    assert frames_of("slow") == 1
    assert all(sorted(found(record)) == sorted(expected[record["camera"]]) for record in daemon.records)


@pytest.mark.full
def test_a_batch_that_the_cameras_cannot_fill_is_pointed_out(tmp_path):
    site = Site(tmp_path)
    site.save(model={"batch": 2})
    with site.start(run_seconds=0) as daemon:
        until(lambda: daemon.records)
        assert "batches of 2, which 1 camera" in daemon.stop().err


def test_a_graph_that_mixes_the_frames_of_a_batch_is_refused(board):
    graph = GraphBuilder()
    means = graph.op("ReduceMean", "images", axes=[2, 3], keepdims=0)
    graph.op("Sub", means, graph.op("ReduceMean", means, keepdims=0), name="centred")
    graph.op("Softmax", graph.op("Mul", "centred", 9.0), axis=0, name="scores")
    save(graph.model({"images": (1, 3, 64, 64)}, {"scores": (1, 3)}), board.model)
    preprocess = ("--set", f"model.preprocess={json.dumps(AS_SPOTS)}")
    assert "tied to its batch size" in board.start("--set", "model.batch=2", *preprocess).wait(2).err
    assert board.build_count() == 0


@pytest.mark.full
def test_the_benchmark_compares_batches(board):
    arguments = ("bench", "--batch", "1,3", "--size", "64x64", "--seconds", "0.1", "--json")
    rows = json.loads(board.start(*arguments).wait().out)["batches"]
    assert [row["engine_batch"] for row in rows] == [shape[0] for shape in board.builds("shape")] == [1, 3]
    assert rows[1]["gain"] == rows[1]["fps"] / rows[0]["fps"] - 1
