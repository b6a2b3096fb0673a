"""A classifier runs only when its file or the user says how its pictures are prepared."""

import re

import numpy as np
import pytest
import yaml

from edge import Detector
from edge.core.errors import UserError
from edge.models.families import ModelHints, PreprocessingUnknown
from edge.models.layout import Tensor
from tests import grid_models
from tests.helpers import edge, write_picture
from tests.inference.gpu.board import Board
from tests.tiny_models import AS_SPOTS, constant_model, save, spot_classifier, spot_picture

RED = spot_picture(top_left="red", top_right="red")


@pytest.fixture
def load(tmp_path):
    return lambda model, **options: Detector(save(model, tmp_path / "model.onnx"), backend="cpu", **options)


def asked_for(refusal):
    return re.findall(r"^ +(\w+): \.\.\.", str(refusal.value), re.MULTILINE)


def test_it_is_refused_until_every_needed_option_is_given(load):
    given = {"interpolation": "linear"}
    for count, (name, value) in enumerate(AS_SPOTS.items()):
        with pytest.raises(UserError, match="edge model try") as refusal:
            load(spot_classifier(), preprocess=given)
        assert asked_for(refusal) == list(AS_SPOTS)[count:]
        given[name] = value
    assert load(spot_classifier(), preprocess=given)(RED).class_ids[0] == 2


def test_a_grey_classifier_is_not_asked_for_a_colour_order(load):
    with pytest.raises(UserError) as refusal:
        load(spot_classifier(channels=1))
    assert asked_for(refusal) == ["mean", "std", "resize"]
    assert "0.2.0" not in str(refusal.value)


def test_the_lines_for_an_upgrade_give_the_default_that_an_imagenet_classifier_keeps(load):
    imagenet = load(constant_model((1, 3, 32, 32), output=np.arange(1000)[None]))
    with pytest.raises(UserError) as refusal:
        load(spot_classifier())
    pasted = yaml.safe_load(str(refusal.value).partition("exactly the same:")[2])
    upgraded = load(spot_classifier(), **pasted["model"])
    expected = ("rgb", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375), "crop", 0, 0.95, "cubic")
    assert upgraded._backend.layout.input.preprocessing == imagenet._backend.layout.input.preprocessing == expected


def test_ultralytics_metadata_tells_the_preprocessing(load):
    model = spot_classifier()
    model.metadata_props.add(key="task", value="classify")
    assert load(model)._backend.layout.input.preprocessing.std == (255, 255, 255)


def test_the_lines_are_under_the_classifiers_name():
    hints = ModelHints("classifier", {"color": "bgr", "mean": (0, 0, 0)}, section="classifiers.helmet")
    with pytest.raises(PreprocessingUnknown) as refusal:
        hints.describe([Tensor("picture", (1, 3, 32, 32), "float32")], [Tensor("scores", (1, 3), "float32")])
    lines = str(refusal.value).splitlines()[1:-1]
    assert yaml.safe_load("\n".join(lines)) == {
        "classifiers": {"helmet": {"preprocess": {"std": "...", "resize": "..."}}}
    }


def test_detect_prints_the_lines_and_no_results(tmp_path):
    model = save(spot_classifier(), tmp_path / "model.onnx")
    run = edge("detect", write_picture(tmp_path / "red.png", RED), "--model", model, expect=2)
    assert re.search(r"model:\n +preprocess:\n +color: \.\.\.", run.err)
    assert not run.out


def test_inspect_still_describes_it(tmp_path):
    done = edge("model", "inspect", save(spot_classifier(), tmp_path / "model.onnx"), expect=2)
    assert re.search(r"family +classifier\nclasses +3: .*\npreprocess +it does not tell", done.out)
    assert "edge model try" in done.out


def test_a_size_that_is_given_does_not_hide_the_lines_or_outlast_them(load, tmp_path):
    options = {"input_size": "192x64", "cache": tmp_path / "cache"}
    with pytest.raises(UserError, match="^this classifier's file does not tell"):
        load(grid_models.classifier(), **options)
    assert load(grid_models.classifier(), preprocess=AS_SPOTS, **options)._backend.layout.input.width == 192


@pytest.mark.full
def test_it_is_refused_before_a_build_and_also_with_a_cached_engine(tmp_path):
    board = Board(tmp_path)
    save(spot_classifier(), board.model)
    given = ("--set", f"model.preprocess={AS_SPOTS}")
    assert "model.preprocess" in board.start().wait(2).err
    assert board.build_count() == 0
    board.start(*given).wait()
    assert "model.preprocess" in board.start().wait(2).err
    assert board.start(*given).wait().records[0]["detections"][0]["label"] == "red"
    assert board.build_count() == 1
