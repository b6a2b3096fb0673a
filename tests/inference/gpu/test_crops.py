"""Classifiers on the GPU, which cut their crops from the frame that the detector has uploaded."""

from contextlib import closing

import numpy as np
import pytest

from edge.core.picture import Picture
from edge.core.region import Region
from edge.inference.classifiers import ClassifierLoader
from edge.inference.loader import open_backend
from edge.inference.selection import selection_of
from edge.inference.selftest import generated_picture
from tests.classifier_rig import ClassifierRig, colour_classifier, config_with, fails_on_green
from tests.tiny_models import AS_SPOTS, SPOT_LABELS, spot_picture

# Upright, wide, smaller than the input, one pixel in the last corner, and the whole frame.
REGIONS = [Region(41, 13, 98, 187), Region(100, 120, 320, 171), Region(7, 9, 20, 30), Region(319, 199, 320, 200)]
REGIONS.append(Region(0, 0, 320, 200))
TOP_LEFT = Region(0, 0, 64, 64)


@pytest.fixture
def configure(gpu, spot_model, shared_cache):
    return lambda backend, **classifiers: config_with(
        spot_model, classifiers, model={"backend": backend}, paths={"cache": shared_cache}
    )


def table(answers):
    return np.array([[scores[label] for label in SPOT_LABELS] for scores in answers])


@pytest.mark.parametrize(
    "preprocess",
    [{}, {"resize": "letterbox", "color": "rgb"}, {"resize": "crop", "interpolation": "cubic"}],
    ids=["stretch", "letterbox", "crop"],
)
def test_the_scores_of_crops_agree_with_the_cpus(configure, tmp_path, preprocess):
    colour = {**colour_classifier(tmp_path), "preprocess": {**AS_SPOTS, **preprocess}}
    pictures = [generated_picture(320, 200), generated_picture(320, 200, variant=1).compact_copy()]  # BGR and NV12
    found = {}
    for backend in ("cpu", "tensorrt"):
        with closing(ClassifierRig(configure(backend, colour=colour))) as rig:
            found[backend] = np.vstack([table(rig.scores(picture, "colour", REGIONS)) for picture in pictures])
    assert found["cpu"].shape == (10, 3) and np.ptp(found["cpu"], axis=0).min() > 0.2
    np.testing.assert_allclose(found["tensorrt"], found["cpu"], atol=0.02)


def test_a_frame_is_uploaded_once_and_its_buffer_is_used_again(configure, tmp_path, monkeypatch):
    import pycuda.driver as cuda

    config = configure("tensorrt", colour=colour_classifier(tmp_path))
    picture = generated_picture(320, 200)
    uploads = []
    copy = cuda.memcpy_htod_async

    def noting_copy(address, array, stream):
        if array.nbytes > 1000:  # more than a struct
            uploads.append(address)
        copy(address, array, stream)

    with closing(ClassifierRig(config)) as rig:
        monkeypatch.setattr(cuda, "memcpy_htod_async", noting_copy)
        for _ in range(3):
            assert len(rig.scores(picture, "colour", REGIONS)) == len(REGIONS)
        assert rig.runner.classifiers["colour"].loaded.backend.contexts == 1
    assert len(uploads) == 3 and len(set(uploads)) == 1
    assert not ClassifierLoader(config, "colour").needs_build()


def test_a_classifier_outlasts_the_detectors_frames_and_the_detector(configure, tmp_path):
    config = configure("tensorrt", colour=colour_classifier(tmp_path))

    def colour_of(colour, side):
        (scores,) = rig.scores(spot_picture(side, side, top_left=colour), "colour", [TOP_LEFT])
        return max(scores, key=scores.get)

    with closing(ClassifierRig(config)) as rig:
        assert colour_of("red", 128) == "red"
        assert colour_of("blue", 400) == "blue"  # in a larger buffer
        rig.detector.select(selection_of(config.detection.replace(min_score=0.5), SPOT_LABELS))
        assert colour_of("green", 400) == "green"
        rig.detector.close()
        rig.detector, _ = open_backend(config)
        assert colour_of("red", 400) == "red"
        rig.detector.close()
        rig.detector, _ = open_backend(config.with_model(backend="cpu"))
        assert rig.scores(spot_picture(), "colour", [TOP_LEFT]) == []
        assert rig.runner.classifiers["colour"].failure is None


def test_nan_takes_a_classifier_out_and_leaves_the_detector_its_frames(configure, tmp_path):
    brittle = {**colour_classifier(tmp_path), "source": fails_on_green(tmp_path)}
    green = spot_picture(top_left="green")
    with closing(ClassifierRig(configure("tensorrt", brittle=brittle))) as rig:
        assert rig.scores(green, "brittle", [TOP_LEFT]) == []
        assert "NaN" in str(rig.runner.classifiers["brittle"].failure)
        rig.detector.submit(Picture(green))
        assert rig.detector.collect().class_ids.tolist() == [1]
