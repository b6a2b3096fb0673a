"""`edge engine` with classifiers, on the fake GPU."""

import shutil
import zipfile
from pathlib import Path

import pytest

from tests.service.classifier_site import CLASSIFIER_SIDE, COLOUR, DETECTOR_SIDE, ClassifierSite, save_classifier


@pytest.fixture
def site(tmp_path):
    site = ClassifierSite(tmp_path)
    site.set_colour()
    return site


def printed_paths(command):
    return [Path(line) for line in command.out.splitlines()]


def test_one_export_spares_another_board_every_build(site):
    export = site.folder / "nano.engine"
    site.command("engine", "export", export)
    assert site.built_sides() == [DETECTOR_SIDE, CLASSIFIER_SIDE]

    shutil.rmtree(str(site.folder / "cache/edge/engines"))
    save_classifier(site.folder / "own.onnx", "only this board has it")
    site.save(classifiers={"colour": None, "hue": COLOUR, "own": {**COLOUR, "source": "own.onnx"}})
    imported = site.command("engine", "import", export)
    assert len(printed_paths(imported)) == 2 and "no engine for classifiers.own" in imported.err

    site.save(classifiers={"own": None})
    assert printed_paths(site.command("engine", "build")) == printed_paths(imported)
    assert len(site.builds()) == 2


@pytest.mark.full
def test_a_broken_classifier_stops_no_other_build_and_no_engine_in_use_is_pruned(site):
    unprepared = {"source": "unprepared.onnx"}
    save_classifier(site.folder / "unprepared.onnx", "another")
    site.save(classifiers={"colour": None, "absent": {"source": "absent.onnx"}, "raw": unprepared, "last": COLOUR})
    built = site.command("engine", "build", expect=2)
    detector, classifier = printed_paths(built)
    assert "correct classifiers.absent.source" in built.err and "in classifiers.raw.preprocess" in built.err

    site.command("engine", "export", site.folder / "out.engine", expect=2)
    assert not (site.folder / "out.engine").exists()

    site.save(classifiers={"absent": None, "raw": None})
    site.command("engine", "prune")
    assert detector.exists() and classifier.exists()
    site.save(classifiers={"last": None})
    site.command("engine", "prune")
    assert detector.exists() and not classifier.exists()


@pytest.mark.full
def test_a_bundle_is_always_the_same_and_a_damaged_or_unsuitable_one_is_refused(site):
    export = site.folder / "nano.engine"
    site.command("engine", "export", export)
    content = export.read_bytes()
    site.command("engine", "export", export)
    assert export.read_bytes() == content

    site.set_colour(precision="fp32")
    partly = site.command("engine", "import", export, expect=2)
    assert len(printed_paths(partly)) == 1 and "its precision is fp16, not fp32" in partly.err

    export.write_bytes(content[: len(content) // 2])
    assert "is damaged" in site.command("engine", "import", export, expect=2).err
    with zipfile.ZipFile(str(export), "w") as archive:
        archive.writestr("weights/data.pkl", "something else")
    assert "not from `edge engine export`" in site.command("engine", "import", export, expect=2).err


@pytest.mark.full
def test_each_classifier_of_one_file_imports_the_engine_of_its_own_precision(site):
    export = site.folder / "nano.engine"
    site.save(classifiers={"exact": {**COLOUR, "precision": "fp32"}})
    site.command("engine", "export", export)
    shutil.rmtree(str(site.folder / "cache/edge/engines"))
    site.save(classifiers={"colour": {**COLOUR, "precision": "fp32"}, "exact": None, "quick": COLOUR})
    assert len(set(printed_paths(site.command("engine", "import", export)))) == 3


@pytest.mark.full
def test_finished_engines_are_left_out_and_an_export_of_nothing_is_refused(site):
    export = site.folder / "out.engine"
    for name in ("detector.engine", "colour.engine"):
        (site.folder / name).write_text("never opened")
    site.save(model={"source": "detector.engine"})
    assert len(printed_paths(site.command("engine", "build"))) == 1
    site.set_colour(source="colour.engine")
    assert "is a finished engine" in site.command("engine", "export", export, expect=2).err
    assert not export.exists()
