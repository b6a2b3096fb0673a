"""Before an upgrade, each configured model is judged as the daemon would judge it."""

import pytest
import yaml

from edge.config.load import load
from edge.tools.model_check import model_refusals
from tests import exported_models as exported
from tests import headed_models
from tests.headed_models import CLASSES, HEIGHT, STRIDES, WIDTH
from tests.tiny_models import AS_SPOTS, save, spot_classifier

ROWS = 3 * sum(HEIGHT // stride * (WIDTH // stride) for stride in STRIDES)


@pytest.fixture
def refusals(tmp_path):
    def judge(**sections):
        (tmp_path / "edge.yaml").write_text(yaml.safe_dump(sections))
        return model_refusals(load(tmp_path / "edge.yaml", check_files=False), locate=lambda path: path)

    return judge


@pytest.mark.parametrize("shape, is_refused", [([ROWS, 5 + CLASSES], False), ([7, 3], True)])
def test_a_model_that_only_tensorrt_runs_is_judged_by_its_shapes_with_a_batch_axis(
    refusals, tmp_path, shape, is_refused
):
    model = exported.declared_as(exported.without_batch_axis(), shape)
    model.graph.node[-1].op_type = "Custom_TRT"
    found = refusals(model={"source": str(save(model, tmp_path / "rows.onnx"))})
    assert bool(found) == is_refused


def test_a_classifiers_refusal_names_its_own_options(refusals, tmp_path):
    detector = {"source": str(save(headed_models.yolov8(), tmp_path / "detector.onnx"))}
    with_gain = save(exported.yolov8_with_input("gain", [1]), tmp_path / "gain.onnx")
    spots = save(spot_classifier(), tmp_path / "spots.onnx")
    classifiers = {
        "gain": {"source": str(with_gain)},
        "colour": {"source": str(spots), "labels": ["red", "other"], "preprocess": AS_SPOTS},
        "sound": {"source": str(spots), "preprocess": AS_SPOTS},
    }
    colour, gain = sorted(refusals(model=detector, classifiers=classifiers))
    assert "classifiers.colour.labels has 2 names" in colour
    assert "export it with the picture as its only input" in gain and "model.inputs" not in gain
