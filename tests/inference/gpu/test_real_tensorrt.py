"""The whole GPU path, on a real GPU only."""

import json
import os

import numpy as np
import pytest

from edge import Detector, UserError
from edge.inference.gpu import sealed
from tests import coco, rewritten_models
from tests.helpers import TO_STDOUT, edge
from tests.inference.gpu.board import check_spots
from tests.service.conftest import Site, sees
from tests.tiny_models import save

pytestmark = pytest.mark.usefixtures("real_gpu")


@pytest.fixture
def yolox(data, shared_cache):
    settings = ("--set", f"paths.cache={shared_cache}", "--set", "model.backend=tensorrt")
    return ("--model", data / "models/yolox_nano.onnx", *settings)


@pytest.mark.parametrize("io_precision, contexts", [("fp32", 1), ("fp16", 1), ("fp32", 2)])
@pytest.mark.parametrize("style, needs", [("Bindings", "num_bindings"), ("NamedTensors", "num_io_tensors")])
def test_each_call_style_runs_as_a_graph(open_spots, monkeypatch, style, needs, io_precision, contexts):
    import tensorrt

    from edge.inference.gpu import tensor_api

    if not hasattr(tensorrt.ICudaEngine, needs):
        pytest.skip(f"TensorRT {tensorrt.__version__} has no {style}")
    monkeypatch.setattr(tensor_api, "choose_api", getattr(tensor_api, style))
    with open_spots(io_precision=io_precision, contexts=contexts) as detector:
        assert detector._backend.uses_graph and detector._backend.contexts == contexts
        assert detector._backend.layout.outputs[0].dtype == f"float{io_precision[2:]}"
        check_spots(detector)


def test_it_runs_without_a_graph_when_capture_fails(open_spots, monkeypatch, caplog):
    from edge.inference.gpu.engine import Engine

    def enqueue_and_wait(engine, stream, enqueue=Engine.enqueue):
        enqueue(engine, stream)
        stream.synchronize()  # as some layers do; it is forbidden during a capture

    monkeypatch.setattr(Engine, "enqueue", enqueue_and_wait)
    with open_spots() as detector:
        assert "without a CUDA graph" in caplog.text
        check_spots(detector)


@pytest.mark.parametrize("make_model", [rewritten_models.pooling_model, rewritten_models.opset_18_model])
def test_a_rewritten_graph_builds_passes_its_self_test_and_leaves_timings(make_model, tmp_path):
    model = save(make_model(), tmp_path / "model.onnx")
    with Detector(model, labels=["blue", "green", "red"], backend="tensorrt", cache=tmp_path) as detector:
        check_spots(detector)
    (engine,) = tmp_path.glob("engines/*.engine")
    header = sealed.read(engine)[0]
    assert header["self_test"] == "verified" and not [note for note in header["notes"] if "self-test" in note]
    (timings,) = tmp_path.glob("engines/*.timing")
    assert sealed.read(timings)[1]


def test_a_ready_made_engine_and_an_exported_one(spot_model, shared_cache, tmp_path):
    file = tmp_path / "exported.engine"
    options = {"labels": ["blue", "green", "red"], "backend": "tensorrt"}
    edge("engine", "export", file, "--model", spot_model, "--set", f"paths.cache={shared_cache}")
    edge("engine", "import", file, "--model", spot_model, "--set", f"paths.cache={tmp_path}")
    with Detector(spot_model, cache=tmp_path, **options) as detector:
        check_spots(detector)
    assert [sealed.read(path)[1] for path in tmp_path.glob("engines/*.engine")] == [sealed.read(file)[1]]

    _, plan = sealed.read(file)
    prefix = json.dumps({"task": "detect"}).encode()
    for content in (plan, len(prefix).to_bytes(4, "little") + prefix + plan):
        file.write_bytes(content)
        with Detector(file, cache=shared_cache, family="yolox", contexts=2, **options) as detector:
            check_spots(detector)
    file.write_bytes(plan[:8] + bytes(8) + plan[16:])  # where a plan has the version of its format
    with pytest.raises(UserError, match="built by another TensorRT"):
        Detector(file, cache=shared_cache, **options)


@pytest.mark.long
@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_each_precision_keeps_the_references_accuracy(data, yolox, precision):
    settings = (*coco.MAP_SETTINGS, "--set", f"model.precision={precision}")
    records = edge("detect", data / "coco/images", *yolox, *settings).records
    assert coco.mean_average_precision(data, records) == pytest.approx(coco.YOLOX_NANO_MAP, abs=0.005)


@pytest.mark.long
def test_the_daemon_finds_the_people_in_a_real_video_and_builds_only_once(yolox):
    video = os.environ.get("EDGE_TEST_VIDEO") or pytest.skip("EDGE_TEST_VIDEO does not name vtest.avi")
    edge("engine", "build", *yolox)
    done = edge("run", "--source", video, *yolox, *TO_STDOUT, "--set", "cameras.camera.fps=60")
    people = [sum(found["label"] == "person" for found in record["detections"]) for record in done.records]
    assert len(people) > 300 and 4 < np.mean(people) < 8
    assert "building" not in done.err and "compiling" not in done.err


@pytest.mark.long
def test_thresholds_and_the_model_change_while_the_daemon_runs(data, shared_cache, tmp_path):
    site = Site(tmp_path)
    site.save(paths={"cache": shared_cache}, model={"backend": "tensorrt"})
    spots = site.settings["model"]
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        site.save(detection={"classes": ["red"]})
        sees(daemon, "red")
        site.save(
            model={"source": str(data / "models/yolox_nano.onnx"), "labels": None}, detection={"classes": ["dog"]}
        )
        sees(daemon)
        site.save(model=spots, detection={"classes": None})
        sees(daemon, "red", "blue")
        assert "without a CUDA graph" not in daemon.stop().err and daemon.err.count("runs on") == 3


@pytest.mark.long
def test_the_benchmark_measures_a_graph(yolox):
    report = json.loads(edge("bench", *yolox, "--json").out)
    assert report["cuda_graph"] and 0 < report["kernels_gpu_ms"] < report["detector"]["ms"]
    assert "two execution contexts" not in report["runs_on"]
