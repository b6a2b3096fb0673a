"""Captions in pictures."""

import itertools

import cv2
import numpy as np
import pytest

from edge.core.attributes import Attribute
from edge.core.picture import Picture
from edge.outputs.annotated_pictures import AnnotatedPictures
from edge.outputs.drawing import FigureOverlay, draw
from tests.helpers import until
from tests.scene.attributes.rig import classifying, worker
from tests.scene.simulation import LABELS, detections, person


@pytest.mark.parametrize("top", [0, 150])
def test_captions_do_not_overprint_each_other(top, monkeypatch):
    written = []
    put_text = cv2.putText

    def recording_put_text(canvas, text, *arguments):
        ink = np.full_like(canvas, 255)
        put_text(ink, text, *arguments)
        written.append((text, ink[:, :, 0] < 128))
        return put_text(canvas, text, *arguments)

    monkeypatch.setattr(cv2, "putText", recording_put_text)
    crowd = detections([person(300 + 8 * number, top + 70, 0.9 - number / 100) for number in range(12)])
    figures = FigureOverlay(zones=[(((0.45, top / 360), (0.9, 0.9), (0.2, 0.9)), "yard: 12 inside")])
    attributes = {2: {"helmet": Attribute("bare", 0.9)}}
    canvas = draw(Picture(np.full((360, 640, 3), 200, np.uint8)), crowd, LABELS, range(1, 13), figures, attributes)

    assert [text for text, _ in written[:3]] == ["yard: 12 inside", "person #1 0.90", "person #2 0.89 (helmet: bare)"]
    assert all(ink.any() and canvas[ink].max() < 140 for _, ink in written)  # nothing was painted over one
    assert not any((one & other).any() for (_, one), (_, other) in itertools.combinations(written, 2))


def test_the_annotated_picture_is_replaced_once_an_attribute_is_known(tmp_path, monkeypatch):
    captions = []
    monkeypatch.setattr(cv2, "putText", lambda canvas, text, *arguments: captions.append(text))
    camera = classifying("bare")
    pictures = AnnotatedPictures(tmp_path)
    pictures.start()
    try:
        for _ in range(10):
            pictures.offer(camera.show(worker(100)))
        until(lambda: "person #1 0.80 (helmet: bare)" in captions)
    finally:
        pictures.stop()
        pictures.join(30)
