"""Random described heads, right and spoilt, in the kernels and in numpy."""

from pathlib import Path

import numpy as np
import pytest

from edge import Detector
from edge.core.errors import UserError
from edge.core.picture import Picture
from edge.inference.backend import Selection
from edge.inference.cpu.letterbox import place_frame
from edge.inference.cpu.suppress import find_detections
from edge.inference.gpu.cache import EngineCache
from edge.inference.gpu.cubin import cached_cubin
from edge.inference.selftest import generated_picture
from edge.models.heads.compiler import compile_head
from edge.models.heads.parser import parse_head
from edge.models.layout import InputLayout, ModelLayout, Preprocessing, Tensor
from tests import headed_models
from tests.models.heads.random_heads import PLANTED_SCORE, Case, right_case, spoilt_case, tensors
from tests.models.heads.test_in_use import SPOT_HEAD
from tests.tiny_models import save

STRETCHED = Preprocessing("rgb", (0, 0, 0), (1, 1, 1), "stretch", 0)


@pytest.fixture
def in_both(gpu, shared_cache):
    """Returns what the kernels find in a case, once numpy has found the same."""
    from edge.inference.gpu.kernel_selftest import run_kernels

    cubin = cached_cubin(EngineCache(Path(shared_cache)), gpu.architecture)

    def find(case, min_score=0.3):
        head = compile_head(parse_head(case.data), case.width, case.height, tensors(case.outputs))
        tensor = Tensor("images", (1, 3, case.height, case.width), "float32")
        target = InputLayout(tensor, case.width, case.height, False, STRETCHED)
        layout = ModelLayout("", target, tensors(case.outputs), head)
        selection = Selection(min_score, iou=0.45, classes=range(head.classes), top_k=200, limit=20)
        picture = Picture(np.zeros((case.height, case.width, 3), np.uint8))
        _, found = run_kernels(gpu, cubin, layout, case.outputs, selection, picture)
        expected = find_detections(case.outputs, head, selection, place_frame(case.width, case.height, target))
        assert (len(found), found.invalid) == (len(expected), expected.invalid), case.data
        np.testing.assert_allclose(found.scores, expected.scores, atol=1e-5, err_msg=str(case.data))
        # Of scores that are equal but for rounding, either may come first.
        if len(found) < 2 or -np.diff(expected.scores).max() > 1e-5:
            np.testing.assert_allclose(found.rows(), expected.rows(), rtol=1e-4, atol=0.01, err_msg=str(case.data))
        return found

    return find


def test_a_right_description_gives_the_planted_box(in_both):
    for seed in range(200):
        case = right_case(seed)
        found = in_both(case)
        box = np.clip(case.box, 0, [case.width, case.height] * 2)
        planted = [*box, PLANTED_SCORE, case.class_id, *case.extra]
        np.testing.assert_allclose(found.rows(), [planted], atol=0.01, err_msg=str(seed))


@pytest.mark.parametrize("count", [2000, pytest.param(20_000, marks=pytest.mark.long)])
def test_a_spoilt_description_that_fits_the_shapes_is_read_alike(in_both, count):
    ran = 0
    for seed in range(count):
        try:
            in_both(spoilt_case(seed))
        except UserError:
            continue
        ran += 1
    print(f"{ran} of {count} reached the kernels")
    assert ran > count / 20


@pytest.mark.parametrize(
    "coding, numbers, scores",
    [
        ("plain", [7, 0.2, 0.7], [0.7, 0.2]),
        ("sigmoid", [7, 0, np.log(3)], [0.75, 0.5]),
        ("softmax", [7, 0, np.log(3)], [0.75, 0.25]),
    ],
)
def test_each_coding_of_a_classifier(in_both, coding, numbers, scores):
    outputs = {"out": np.array([numbers], np.float32)}
    found = in_both(Case({"scores": {"column": 1, "coding": coding}}, 32, 32, outputs, [], 0, []), min_score=0.1)
    assert (found.class_ids.tolist(), found.scores.tolist()) == ([1, 0], pytest.approx(scores))


def test_a_head_is_never_read_from_an_engine_that_was_cut_for_its_family(gpu, shared_cache, tmp_path):
    path = save(headed_models.yolox(), tmp_path / "model.onnx")
    picture = generated_picture(192, 128, variant=7).pixels
    options = {"max_detections": 8, "precision": "fp32", "family": "yolox", "cache": shared_cache}
    with Detector(path, backend="tensorrt", **options) as by_family:
        assert len(by_family._backend.layout.outputs) > 1
    for first_class in (6, 7):
        head = {**SPOT_HEAD, "scores": {"column": first_class}}
        expected = Detector(path, backend="cpu", head=head, **options)(picture)
        with Detector(path, backend="tensorrt", head=head, **options) as by_head:
            assert by_head._backend.layout.head.classes == 8 - first_class
            assert len(expected) > 0
            np.testing.assert_allclose(by_head(picture).rows(), expected.rows(), atol=0.5)
