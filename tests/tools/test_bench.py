"""`edge bench`."""

import json
import re

import pytest

from tests import grid_models
from tests.classifier_rig import colour_classifier, fails_on_green
from tests.helpers import edge, fake_gpu, write_picture
from tests.tiny_models import save, spot_picture

BACKENDS = ["cpu", pytest.param("tensorrt", marks=pytest.mark.full)]


def bench(model, backend, *arguments, expect=0):
    quick = ("--size", "64x64", "--seconds", "0.3")
    return edge(
        "bench",
        "--model",
        model,
        "--set",
        f"model.backend={backend}",
        *quick,
        *arguments,
        env=fake_gpu(),
        expect=expect,
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_report_has_every_figure(spot_model, backend):
    report = json.loads(bench(spot_model, backend, "--json").out)
    assert report["detector"]["share_of_ceiling"] == pytest.approx(report["ceiling"]["ms"] / report["detector"]["ms"])
    assert (report["kernels_gpu_ms"] is None) == (backend == "cpu")
    daemon = report["daemon"]
    assert daemon["total_cpu_ms"] >= daemon["cpu_ms"] > 0
    assert daemon["age_ms"]["p99"] >= daemon["wait_ms"]["p50"]
    assert report["classifiers"] is None


@pytest.fixture
def with_classifier(tmp_path):
    """Returns a function that gives the arguments for a classifier, and a picture with two spots."""

    def arguments(**changes):
        picture = write_picture(tmp_path / "a.png", spot_picture(top_left="red", bottom_right="green"))
        classifiers = {"colour": {**colour_classifier(tmp_path), **changes}}
        (tmp_path / "edge.yaml").write_text(json.dumps({"classifiers": classifiers}))
        return "--input", picture, "-c", tmp_path / "edge.yaml"

    return arguments


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_report_has_the_cost_of_classifiers(spot_model, backend, with_classifier):
    figures = json.loads(bench(spot_model, backend, *with_classifier(), "--seconds", "1", "--json").out)["classifiers"]
    assert figures["rate_kept"] == pytest.approx(figures["with"]["fps"] / figures["without"]["fps"])
    assert figures["objects"] == 2
    colour = figures["each"]["colour"]
    assert figures["crops_per_second"] == colour["crops_per_second"] > 0
    assert colour["crop_ms"] > 0
    assert colour["device_mb"] > 32 * 32 * 3 * 2 / 1e6 if backend == "tensorrt" else colour["device_mb"] is None


@pytest.mark.full
def test_the_table_says_if_a_classifier_had_nothing_to_look_at(spot_model, with_classifier):
    done = bench(spot_model, "cpu", *with_classifier(classes=["0"]))
    assert re.search(r"colour +0.00 +- ", done.out) and "got no crops" in done.out


@pytest.mark.full
def test_a_classifier_that_fails_gives_no_figures(spot_model, with_classifier, tmp_path):
    done = bench(spot_model, "cpu", *with_classifier(source=fails_on_green(tmp_path)), expect=1)
    assert "could not be measured: classifiers.colour: it gave NaN" in done.err and not done.out


@pytest.mark.full
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_table_is_printed_with_the_pixel_format_that_the_daemon_got(spot_model, backend):
    done = bench(spot_model, backend)
    assert "the usual loop" in done.out
    (pixel_format,) = re.findall("64x64 (NV12|BGR)", done.err)
    assert f"The daemon, {pixel_format}:" in done.out


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_detector_is_fitted_to_the_frame_and_compared_with_the_file_as_it_came(tmp_path, backend):
    model = save(grid_models.yolox(), tmp_path / "model.onnx")
    done = bench(model, backend, "--json", "--size", "256x128")
    report = json.loads(done.out)
    assert report["engine"] == {"input_size": "128x64"}
    assert "(yolox, 128x128," in done.err
    assert report["detector"]["times_bare"] == pytest.approx(report["bare"]["ms"] / report["detector"]["ms"])


@pytest.mark.full
def test_a_file_that_leaves_its_size_open_is_bare_at_its_own_size(tmp_path):
    model = save(grid_models.yolox(open_size=True), tmp_path / "model.onnx")
    log = bench(model, "cpu", "--size", "256x128").err
    assert "(yolox, 128x64," in log and "(yolox, 128x128," in log


@pytest.fixture
def jetson(tmp_path):
    """Returns the arguments that make a command take this machine for a Nano."""
    (tmp_path / "proc/device-tree").mkdir(parents=True)
    (tmp_path / "proc/device-tree/compatible").write_bytes(b"nvidia,jetson-nano\0nvidia,tegra210\0")
    return "--set", f"board.root={tmp_path}"


@pytest.mark.full
def test_a_jetson_makes_do_with_an_engine_for_batches(spot_model, jetson):
    batches = ("--set", "model.batch=2")
    edge("engine", "build", "--model", spot_model, *batches, env=fake_gpu())
    log = bench(spot_model, "tensorrt", *jetson, *batches).err
    assert "takes batches of 2" in log and "needs an engine" not in log


@pytest.mark.full
def test_a_jetson_builds_a_second_engine_only_when_asked(tmp_path, jetson):
    model = save(grid_models.yolox(), tmp_path / "model.onnx")
    unasked = bench(model, "tensorrt", *jetson)
    assert unasked.err.count("needs an engine") == 1
    wide = bench(model, "tensorrt", *jetson, "--size", "256x128")
    assert "needs an engine" not in wide.err and "an input of 128x128" in wide.out
    assert "add --build" in unasked.out and "X BARE" not in unasked.out
    asked = bench(model, "tensorrt", *jetson, "--build")
    assert asked.err.count("needs an engine") == 1
    assert "X BARE" in asked.out
