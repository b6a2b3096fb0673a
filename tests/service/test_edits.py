"""Saving the configuration while the daemon runs."""

import json
import signal

import numpy as np
import pytest

from edge.config import last_good
from edge.models.graph_builder import GraphBuilder
from edge.util.files import locked
from tests import tiny_models
from tests.helpers import check, children_of, edge, free_port, is_running, status, until, until_check
from tests.service.conftest import sees, wait_for_reports


def builds(site):
    return [json.loads(line) for line in (site.folder / "journal").read_text().splitlines()]


def test_a_threshold_touches_no_camera_and_no_engine(site):
    with site.start(run_seconds=0) as daemon:
        sees(daemon, "red", "blue")
        children = children_of(daemon.process.pid)
        site.save(
            detection={"classes": ["red"], "max_detections": 7},
            cameras={"a": {**site.settings["cameras"]["a"], "max_fps": 10}},
        )
        sees(daemon, "red")
        site.save(model={"labels": ["b", "g", "r"]}, detection={"classes": None})
        sees(daemon, "r", "b")
        assert children_of(daemon.process.pid) == children
        assert daemon.stop().err.count("runs on") == 1


@pytest.mark.full
def test_rules_of_the_scene_keep_tracks_and_cameras_and_a_wrong_class_is_refused(site):
    def tracks():
        return {detection["label"]: detection["track"] for detection in daemon.records[-1]["detections"]}

    camera = site.settings["cameras"]["a"]
    zone = {"points": [[0, 0], [1, 0], [1, 1]], "classes": "read"}
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        children = children_of(daemon.process.pid)
        before = tracks()
        site.save(cameras={"a": {**camera, "zones": {"z": zone}}})
        until_check("configuration", "degraded", "zones.z.classes: the model has no class 'read'; did you mean red?")
        rules = {"zones": {"z": {**zone, "classes": "red"}}, "limits": {"blue": {"max_area": 0.1}}}
        site.save(cameras={"a": {**camera, **rules}})
        sees(daemon, "red")
        assert tracks() == {"red": before["red"]} and children_of(daemon.process.pid) == children
        until_check("configuration", "ok")  # or the next wait could end on the first refusal, before this is stored
        site.save(cameras={"a": {**camera, "zones": {"z": zone}}})
        until_check("configuration", "degraded")
    with site.start() as daemon:  # the class is found wrong only once the model is open
        sees(daemon, "red")


def test_only_the_camera_that_changed_restarts_and_its_count_goes_on(site):
    looping = site.settings["cameras"]["a"]
    site.save(cameras={"b": looping, "c": looping})
    with site.start() as daemon:
        until(lambda: len({record["camera"] for record in daemon.records}) == 3)
        before = set(children_of(daemon.process.pid))
        site.save(cameras={"b": {**looping, "width": 64, "height": 64}, "c": None, "d": looping})
        until(lambda: {("b", 64), ("d", 128)} <= {(record["camera"], record["width"]) for record in daemon.records})
        until(lambda: list(status()["cameras"]) == ["a", "b", "d"])
        after = set(children_of(daemon.process.pid))
        site.save(cameras={"c": {**looping, "width": 32, "height": 32}})
        until(lambda: any(record["width"] == 32 for record in daemon.records))
        frames = [(record["camera"], record["frame"]) for record in daemon.stop().records]
    assert (len(after), len(after & before)) == (3, 1) and len(frames) == len(set(frames))


def test_drop_ins_outputs_and_a_secret_on_sighup(site):
    (site.folder / "clip.name").write_text("clip.avi")
    (site.folder / "edge.yaml.d").mkdir()
    (site.folder / "edge.yaml.d/a.yaml").write_text("cameras: {a: {source: !file clip.name}}")
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        (site.folder / "edge.yaml.d/b.yaml").write_text("outputs: {jsonl: {path: moved.jsonl}}")
        until(lambda: (site.folder / "state/edge/moved.jsonl").exists())
        (site.folder / "clip.avi").rename(site.folder / "other.avi")
        (site.folder / "clip.name").write_text("other.avi")
        daemon.process.send_signal(signal.SIGHUP)
        until(lambda: status()["cameras"]["a"]["source"].endswith("other.avi"))
        assert "!file clip.name" in str(last_good.recall(site.file)) and daemon.stop()


def test_a_bad_file_changes_nothing_and_the_last_good_one_survives_a_restart(site):
    good = site.file.read_text()
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        children = children_of(daemon.process.pid)
        bad = {
            "there is no camera": "",
            "no class 'unicorn'": json.dumps(
                {**site.settings, "cameras": {"b": {"source": "clip.avi"}}, "detection": {"classes": "unicorn"}}
            ),
            f"{site.file}:9: not valid YAML": "\n".join(good.splitlines()[:9]),
        }
        for cause, text in bad.items():
            site.save(text)
            until_check("configuration", "degraded", cause)
        sees(daemon, "red", "blue")
        assert children_of(daemon.process.pid) == children
        assert f"{site.file}:9" in edge("health", "-c", site.file, expect=1).out
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        until(lambda: status()["pid"] == daemon.process.pid)
        until_check("configuration", "degraded", f"{site.file}:9")
        site.save(good)
        until_check("configuration", "ok")


def test_a_bad_file_without_a_last_good_one_is_an_error(site):
    site.save("cameras: [")
    assert f"{site.file}:1" in site.start().wait(2).err


def test_what_needs_a_restart_is_said(site):
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        site.save(board={"fan": "max", "thermal": {"slow_at": 70}})
        assert "restart" in until_check("configuration", "degraded", "change of board")["remedy"]


def test_the_old_model_detects_while_a_new_one_builds(site):
    tiny_models.save(tiny_models.spot_model(gain=1.2), site.folder / "new.onnx")
    hold = site.folder / "hold"
    hold.touch()
    with site.start(builds_held_by=str(hold)) as daemon:
        until_check("engine", "degraded", "building the fp16 engine of spots")
        hold.unlink()
        sees(daemon, "red", "blue")
        hold.touch()
        (timings,) = (site.folder / "cache/edge/engines").glob("*.timing")
        before = timings.read_bytes()
        site.save(model={"source": "new.onnx", "labels": ["x", "y", "z"]})
        until_check("engine", "ok", "meanwhile building")
        sees(daemon, "red", "blue")
        site.save(detection={"classes": [2]})
        sees(daemon, "red")
        hold.unlink()
        sees(daemon, "z")
        assert len({record["run"] for record in daemon.stop().records}) == 1
    assert timings.read_bytes() == before  # timings taken beside running detection are not kept


@pytest.mark.full
def test_with_little_memory_the_old_model_goes_first_and_returns_if_the_new_one_is_bad(site):
    site.put("proc/meminfo", "MemAvailable:  900000 kB\n")
    unparsable = tiny_models.constant_model((1, 3, 64, 64), "Mod", output=np.zeros((1, 84, 8)))
    tiny_models.save(unparsable, site.folder / "new.onnx")
    with site.start(run_seconds=0) as daemon:
        sees(daemon, "red", "blue")
        site.save(model={"source": "new.onnx"})
        until_check("configuration", "degraded", "operator Mod")
        sees(daemon, "red", "blue")
        assert "detection stops until" in daemon.stop().err and daemon.err.count("runs on") == 2
    with site.start(run_seconds=0) as daemon:  # and after a reboot
        sees(daemon, "red", "blue")
        until_check("configuration", "degraded", "operator Mod")


@pytest.mark.full
def test_a_model_that_cannot_be_used_leaves_the_old_one_running(site):
    (site.folder / "new.onnx").write_text("not a model")
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        site.save(model={"source": "new.onnx"})
        until_check("configuration", "degraded", "whole ONNX file")
        assert check("engine")["status"] == "ok" and daemon.stop().err.count("runs on") == 1


def test_a_stop_ends_a_build(site):
    (site.folder / "journal").touch()
    with site.start(build_seconds=2400, journal=str(site.folder / "journal")) as daemon:
        (build,) = until(lambda: builds(site))
        daemon.stop()
    assert not is_running(build["pid"])


@pytest.mark.full
def test_folders_that_were_never_tried_do_not_become_the_last_good_ones(site):
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        site.save(paths={"runtime": "/proc/edge"})
        until_check("configuration", "degraded", "change of paths")
        assert "camera.a" in edge("health", "-c", site.file, expect=1).out
    with site.start() as daemon:
        until_check("configuration", "degraded", "cannot write in /proc/edge")
        sees(daemon, "red", "blue")


@pytest.mark.full
def test_a_model_that_loads_but_cannot_run_is_refused_and_saving_again_tries_again(site):
    graph = GraphBuilder()
    shape = graph.op("Cast", graph.op("Add", graph.op("ReduceMin", "images", keepdims=0), [1.0, 84, 8]), to=7)
    graph.op("Reshape", "images", shape, name="output")
    tiny_models.save(graph.model({"images": (1, 3, 64, 64)}, {"output": (1, 84, 8)}), site.folder / "new.onnx")
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        site.save(model={"source": "new.onnx", "labels": ["x", "y", "z"]})
        until_check("configuration", "degraded", "cannot run the model")
        tiny_models.save(tiny_models.spot_model(), site.folder / "new.onnx")
        site.save()
        sees(daemon, "x", "z")


@pytest.mark.full
def test_the_last_good_model_stands_in_for_one_that_cannot_be_downloaded_yet(site):
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        until(lambda: last_good.recall(site.file))
    site.save(
        model={"source": f"http://127.0.0.1:{free_port()}/new.onnx"}, cameras={"b": site.settings["cameras"]["a"]}
    )
    with site.start() as daemon:
        until(lambda: any(record["camera"] == "b" for record in daemon.records))
        until_check("engine", "degraded", "the model before goes on")


@pytest.mark.full
@pytest.mark.parametrize(
    "first, then, labels",
    [
        ({"source": "new.onnx"}, {"source": "spots.onnx"}, ["red", "blue"]),
        ({"source": "new.onnx", "labels": ["too few"]}, {"labels": ["x", "y", "z"]}, ["x", "z"]),
    ],
    ids=["taken back", "corrected"],
)
def test_an_edit_that_is_taken_back_or_corrected_while_its_model_loads(site, first, then, labels):
    site.put("proc/meminfo", "MemAvailable:  900000 kB\n")
    tiny_models.save(tiny_models.spot_model(gain=1.2), site.folder / "new.onnx")
    with site.start(run_seconds=0) as daemon:
        sees(daemon, "red", "blue")
        with locked(site.folder / "cache/edge/engines"):
            site.save(model=first)
            until(lambda: "waiting for another process" in daemon.err)
            site.save(model=then)
            until(lambda: daemon.err.count("was reloaded") == 2)
        wait_for_reports(2)  # time for the abandoned model to finish loading, and to do harm
        sees(daemon, *labels)
        until_check("configuration", "ok")
