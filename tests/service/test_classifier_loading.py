"""Classifiers in a real daemon, on the CPU and on the fake GPU: loading, edits, failures and what is reported."""

import json
import signal
from contextlib import ExitStack

import pytest

from edge.util.files import locked, sha256_of
from tests import tiny_models
from tests.health.test_metrics import scrape_when
from tests.helpers import check, edge, is_running, status, until, until_check
from tests.models.servers import FileServer
from tests.service.classifier_site import (
    CLASSIFIER_SIDE,
    COLOUR,
    DETECTOR_SIDE,
    ClassifierSite,
    classifier_status,
    save_classifier,
    until_red_is,
    until_state,
)
from tests.service.conftest import sees, wait_for_reports
from tests.service.test_fitting import WIDE, WideSite

HOT = {"hot": {"attributes": {"colour": "warm"}}}


@pytest.fixture
def site(tmp_path):
    return ClassifierSite(tmp_path)


def test_a_classifier_is_added_reported_and_removed_while_the_detector_runs_on(site):
    site.save(http={"listen": "127.0.0.1:0"})
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        assert until(status)["classifiers"] == {}
        site.set_colour()
        until_red_is(daemon, "warm")
        until_check("classifiers.colour", "ok", "runs on the CPU")
        until(lambda: classifier_status()["crops"])
        section = classifier_status()
        assert (section["state"], section["labels"], section["problem"]) == ("ready", COLOUR["labels"], None)
        assert section["model_sha256"] == sha256_of(site.folder / "colour.onnx") and section["crop_ms"] > 0
        assert "Classifier colour: ready; " in edge("status", "-c", site.file).out

        scrape = scrape_when(lambda it: it("classifier_crops_total", classifier="colour"))
        assert scrape("classifier_up") == scrape("classifier_info", model_sha256=section["model_sha256"]) == 1
        assert 0 < scrape("classifier_crop_seconds") < 10
        assert scrape("classifier_undecided_alerts_total") == section["undecided_alerts"] == 0

        site.save(classifiers={"colour": None})
        until(lambda: status()["classifiers"] == {})
        until_red_is(daemon, None)
        assert (check("classifiers.colour")["status"], status()["cameras"]["a"]["reopened"]) == (None, 0)
        daemon.stop()
    assert daemon.err.count("spots (yolox") == 1


def test_a_classifier_that_cannot_work_blocks_neither_the_start_nor_an_edit_and_is_taken_up_once_mended(site):
    file = site.folder / "later.onnx"
    site.save(alerts=HOT)
    site.set_colour(source=file.name)
    assert "classifiers.colour.source" in edge("config", "check", "-c", site.file, expect=2).err
    with site.start() as daemon:
        missing = until_check("classifiers.colour", "degraded", "No such file")
        assert missing["message"].startswith("these alerts are silent: hot; ")
        assert "correct classifiers.colour.source" in missing["message"]
        sees(daemon, "red", "blue")
        assert status()["health"]["status"] == "degraded"

        site.save(device={"name": "renamed"}, health={"ignore": ["classifiers.colour"]})
        until(lambda: status()["device"] == "renamed" and check("classifiers.colour")["ignored"])
        assert check("configuration")["status"] == "ok"

        file.write_text("not a model")
        until(lambda: "not a whole ONNX file" in str(classifier_status()["problem"]))
        save_classifier(file)
        until_red_is(daemon, "warm")
        assert until_state("ready")["silent_alerts"] == []

        site.set_colour(source=file.name, preprocess=None)
        refused = until_check("classifiers.colour", "degraded", "in classifiers.colour.preprocess")
        assert refused["message"].startswith("the classifier before goes on; ")
        until_red_is(daemon, "warm")
        daemon.stop()
    assert "classifiers.colour: cannot read the model" in daemon.err


def test_a_recording_waits_for_its_classifiers_but_not_for_a_broken_one(site):
    with FileServer() as server:
        server.body = (site.folder / "colour.onnx").read_bytes()
        classifiers = {"absent": {"source": "absent.onnx"}, "colour": {**COLOUR, "source": f"{server.url}/colour.onnx"}}
        site.save(cameras={"a": {"source": "clip.avi"}}, classifiers=classifiers)
        models = site.folder / "cache/edge/models"
        models.mkdir(parents=True)
        with ExitStack() as download_held_up:
            download_held_up.enter_context(locked(models))
            with site.start() as daemon:
                until_state("loading")
                until_check("engine", "ok")
                wait_for_reports(1)
                assert status()["cameras"]["a"]["state"] == "waiting"
                download_held_up.close()
                last_record = daemon.wait().records[-1]
    assert sorted(found["attributes"]["colour"]["label"] for found in last_record["detections"]) == ["cold", "warm"]


def test_detection_goes_on_beside_builds_which_take_turns_and_end_with_the_daemon(site):
    site.command("engine", "build")
    save_classifier(site.folder / "shade.onnx", "another")
    site.save(alerts=HOT, classifiers={"colour": COLOUR, "shade": {**COLOUR, "source": "shade.onnx"}})
    site.hold.touch()
    with site.start_on_gpu() as daemon:
        until(lambda: len(site.builds()) == 2)
        until_state("queued", "shade")
        building = until_check("classifiers.colour", "degraded", "building the fp16 engine of colour")
        assert "silent: hot" in building["message"] and check("engine")["status"] == "ok"
        sees(daemon, "red", "blue")
        daemon.stop()
    assert site.built_sides() == [DETECTOR_SIDE, CLASSIFIER_SIDE]
    assert not is_running(site.builds()[-1]["pid"])
    (record,) = (site.folder / "cache/edge/engines").glob("*.sizes")
    assert set(json.loads(record.read_text()).values()) == {0}  # a stop is no failed build

    site.hold.unlink()
    with site.start_on_gpu() as daemon:
        until_red_is(daemon, "warm")
        until_red_is(daemon, "warm", "shade")
        assert until_state("ready")["precision"] == "fp16"
        daemon.stop()  # the fake fails this if anything is left on the GPU


@pytest.mark.full
def test_the_old_classifier_works_during_a_build_and_that_gives_way_to_the_detector(site):
    site.set_colour()
    with site.start_on_gpu() as daemon:
        until_red_is(daemon, "warm")
        assert site.built_sides() == [DETECTOR_SIDE, CLASSIFIER_SIDE]
        site.hold.touch()
        save_classifier(site.folder / "second.onnx", "second")
        site.set_colour(source="second.onnx", labels=["sea", "grass", "fire"])
        until(lambda: len(site.builds()) == 3)
        until_check("classifiers.colour", "degraded", "the classifier before goes on")
        until_red_is(daemon, "warm")

        tiny_models.save(tiny_models.spot_model(gain=2), site.folder / "sharper.onnx")
        site.save(model={"source": "sharper.onnx"})
        until(lambda: len(site.builds()) == 4)
        until_state("queued")
        assert not is_running(site.builds()[2]["pid"])
        site.hold.unlink()
        until_red_is(daemon, "fire")
        assert site.built_sides()[2:] == [CLASSIFIER_SIDE, DETECTOR_SIDE, CLASSIFIER_SIDE]

        site.save(model={"backend": "cpu"})
        until_check("classifiers.colour", "ok", "runs on the CPU")
        until_red_is(daemon, "fire")
        daemon.stop()


@pytest.mark.full
def test_a_build_needs_room_beside_the_detector_and_is_given_up_after_three_failures(site):
    site.command("engine", "build")
    site.set_colour()
    site.put("proc/meminfo", "MemAvailable:  900000 kB\n")
    with site.start_on_gpu(killed_above_mib=1) as daemon:
        assert "edge engine build" in until_check("classifiers.colour", "degraded", "MB are free")["message"]
        sees(daemon, "red", "blue")
        assert site.built_sides() == [DETECTOR_SIDE]

        site.put("proc/meminfo", "MemAvailable: 3000000 kB\n")
        for failures in (1, 2, 3):
            daemon.process.send_signal(signal.SIGHUP)
            until(lambda failures=failures: len(site.builds()) == 1 + 3 * failures)  # each tries three workspaces
            wait_for_reports(1)
            until_state("retrying")
        daemon.stop()

    with site.start_on_gpu() as daemon:
        until_check("classifiers.colour", "degraded", "has failed to build 3 times")
        assert len(site.builds()) == 10
        site.command("engine", "build", "--force")
        daemon.process.send_signal(signal.SIGHUP)
        until_red_is(daemon, "warm")


@pytest.mark.full
def test_health_tells_of_a_build_and_not_of_the_fault_that_kept_it_from_starting(site):
    site.command("engine", "build")
    site.set_colour(source="later.onnx")
    site.hold.touch()
    with site.start_on_gpu() as daemon:
        until_state("failed")
        save_classifier(site.folder / "later.onnx")
        until_check("classifiers.colour", "degraded", "it is not ready yet: building")
        assert classifier_status()["problem"] is None

        site.put("proc/meminfo", "MemAvailable:  900000 kB\n")
        site.set_colour()
        until_state("retrying")
        site.put("proc/meminfo", "MemAvailable: 3000000 kB\n")
        daemon.process.send_signal(signal.SIGHUP)
        building = until_check("classifiers.colour", "degraded", "the try before has failed")
        assert building["remedy"].startswith("wait")
        daemon.stop()


@pytest.mark.full
def test_edits_during_a_build_count_as_no_failures_and_those_of_labels_do_not_restart_it(site):
    site.command("engine", "build")
    site.hold.touch()
    site.set_colour()
    sha256 = sha256_of(site.folder / "colour.onnx")
    with site.start_on_gpu() as daemon:
        for edits in range(4):
            until(lambda edits=edits: len(site.builds()) == 2 + edits)
            site.set_colour(sha256=None if edits % 2 else sha256)
        until(lambda: len(site.builds()) == 6)
        (record,) = (site.folder / "cache/edge/engines").glob("*.sizes")
        assert set(json.loads(record.read_text()).values()) == {1}  # the one that is under way

        site.set_colour(labels=["sea", "grass", "fire"], preprocess={**tiny_models.AS_SPOTS, "color": "rgb"})
        until(lambda: daemon.err.count("the configuration was reloaded") == 5)
        site.hold.unlink()
        until_red_is(daemon, "sea")
        daemon.stop()
    assert len(site.builds()) == 6


@pytest.mark.full
def test_the_fitted_engine_is_built_before_a_classifiers(tmp_path):
    site = WideSite(tmp_path)
    site.build_as_release_0_2()
    save_classifier(tmp_path / "colour.onnx")
    site.save(classifiers={"colour": COLOUR})
    site.hold.touch()
    with site.run() as daemon:
        until(lambda: WIDE in site.built_sizes())
        until_state("queued")
        site.hold.unlink()
        until_state("ready")
        daemon.stop()
    assert site.built_sizes()[-2:] == [WIDE, "32x32"]
