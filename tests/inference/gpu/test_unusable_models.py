"""Models that would run and never give a true result are refused on both backends, and their sound twins are not."""

import hashlib

import numpy as np
import pytest
from onnx import helper, numpy_helper

from edge import Detector, UserError
from edge.inference.gpu import sealed
from edge.inference.gpu.cache import EngineCache, EngineKey
from tests import family_models
from tests.models.test_recognition import scaling_its_pixels
from tests.tiny_models import AS_IMAGENET, constant_model, save, spot_picture


@pytest.fixture(params=["cpu", "tensorrt"])
def load(request, gpu, shared_cache, tmp_path):
    def load(model, **options):
        return Detector(save(model, tmp_path / "model.onnx"), backend=request.param, cache=shared_cache, **options)

    return load


def quantised_yolov8(score_step):
    """Returns a model whose boxes are rounded to steps of 2 pixels, and its scores to `score_step`."""
    model = family_models.yolov8()
    graph = model.graph
    graph.node[-1].output[0] = "exact"
    constants = {"parts": np.array([4, 3]), "zero": np.int8(0), "boxes_step": np.float32(2)}
    constants["scores_step"] = np.float32(score_step)
    graph.initializer.extend(numpy_helper.from_array(np.array(value), name) for name, value in constants.items())
    graph.node.append(helper.make_node("Split", ["exact", "parts"], ["boxes", "scores"], axis=1))
    for part in ("boxes", "scores"):
        scale = [f"{part}_step", "zero"]
        graph.node.append(helper.make_node("QuantizeLinear", [part, *scale], [f"{part}_int8"]))
        graph.node.append(helper.make_node("DequantizeLinear", [f"{part}_int8", *scale], [f"{part}_rounded"]))
    graph.node.append(helper.make_node("Concat", ["boxes_rounded", "scores_rounded"], ["output0"], axis=1))
    return model


def test_scores_on_the_scale_of_the_boxes_are_refused(load):
    with pytest.raises(UserError, match="can never detect anything: its output output0 is quantised in steps of 2.00"):
        load(quantised_yolov8(score_step=2))


def test_scores_on_a_scale_of_their_own_work_although_an_empty_picture_gives_only_zeros(tmp_path):
    model = save(quantised_yolov8(score_step=1 / 127), tmp_path / "model.onnx")
    detector = Detector(model, backend="cpu", min_score=0)
    assert len(detector(np.zeros((64, 128, 3), np.uint8))) == 0
    found = detector(spot_picture(256, 128, top_left="red"))
    assert (found.class_ids[0], found.boxes[0].tolist()) == (2, [0, 0, 128, 64]) and found.scores[0] > 0.85


@pytest.mark.full
def test_an_engine_that_release_0_2_built_of_such_a_model_is_refused_without_a_build(board):
    save(quantised_yolov8(score_step=1 / 127), board.model)
    board.start("engine", "build", fast_int8=True).wait()
    path = board.engine_path()
    header, plan = sealed.read(path)
    del header["clues"]["output_steps"]
    sealed.write(path, header, plan)
    board.start(fast_int8=True).wait()

    save(quantised_yolov8(score_step=2), board.model)
    key = EngineKey(**{**header["key"], "model_sha256": hashlib.sha256(board.model.read_bytes()).hexdigest()})
    sealed.write(EngineCache(board.engines.parent).engine_path(key), {**header, "key": key._asdict()}, plan)
    assert "can never detect anything" in board.start(fast_int8=True).wait(2).err
    assert board.build_count() == 1


@pytest.mark.full
def test_an_engine_that_release_0_2_built_of_a_graph_that_scales_its_pixels_gets_them_unscaled(gpu, tmp_path):
    model = save(scaling_its_pixels(family_models.yolov8(), ("Div", 255)), tmp_path / "model.onnx")
    Detector(model, backend="tensorrt", cache=tmp_path).close()
    (path,) = (tmp_path / "engines").glob("*.engine")
    header, plan = sealed.read(path)
    for field in ("pixel_scaling", "reverses_colours", "resized_to", "adaptation"):
        del header["clues"][field]
    sealed.write(path, header, plan)
    stored = path.read_bytes()

    with Detector(model, backend="tensorrt", cache=tmp_path) as detector:
        family_models.assert_right(detector(spot_picture(256, 128, top_left="red")), top_left="red")
    assert path.read_bytes() == stored


def vector_model(size, name="output", change=lambda values: values):
    values = np.random.RandomState(0).normal(0, 2, (1, size))
    return constant_model((1, 3, 64, 32), **{name: change(values)})


@pytest.mark.parametrize(
    "model, sign",
    [
        (vector_model(512, change=lambda values: np.maximum(values, 0)), "has the size of one"),
        (vector_model(100, change=lambda values: values / np.linalg.norm(values)), "is normalised like one"),
        (vector_model(100, "embeddings"), "is named like one"),
    ],
    ids=["size", "norm", "name"],
)
def test_an_embedding_is_refused(load, model, sign):
    with pytest.raises(UserError, match=f"gives an embedding.*{sign}"):
        load(model)


@pytest.mark.parametrize(
    "model, options",
    [
        (vector_model(1000), {}),
        (vector_model(256, change=lambda values: np.exp(values) / np.exp(values).sum()), {}),
        (vector_model(256), {"family": "classifier"}),
        (vector_model(256), {"labels": [f"bird {number}" for number in range(256)]}),
    ],
    ids=["logits", "softmax", "family", "labels"],
)
def test_a_classifier_is_not_taken_for_an_embedding(load, model, options):
    with load(model, min_score=0, max_detections=5, preprocess=AS_IMAGENET, **options) as detector:
        assert len(detector(spot_picture())) == 5
