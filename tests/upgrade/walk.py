"""Saves a model that can be resized, and a wide video in which it sees one object walk to the right.

Run as `python -m tests.upgrade.walk FOLDER`. The colour of the picture's top left cell says where the object is.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from edge.models.graph_builder import GraphBuilder
from tests import tiny_models
from tests.grid_models import CELLS, SIDE, STRIDES

WIDTH, HEIGHT = 256, 144
CELL = 64  # pixels of the video, which become one cell of the model's coarsest grid


def walk_model():
    """Returns a YOLOX of one class. A cell's green is its score, and its red moves its box to the right."""
    graph = GraphBuilder()
    levels = []
    for stride in STRIDES:
        weights = np.zeros((6, 3))  # from blue, green and red to x, y, width, height, objectness and score
        if stride == STRIDES[-1]:
            weights[0, 2] = 1 / 64
            weights[5] = (-1 / 16, 1 / 16, 0)
        means = graph.op("AveragePool", "images", kernel_shape=[stride] * 2, strides=[stride] * 2)
        boxes = graph.op("Conv", means, weights[:4, :, None, None], [0, 1.1, 0, 0.4], kernel_shape=[1, 1])
        objectness = graph.op("Conv", means, weights[4:5, :, None, None], [9.0], kernel_shape=[1, 1])
        score = graph.op("Conv", means, weights[5:, :, None, None], [-7.0], kernel_shape=[1, 1])
        level = graph.op("Concat", boxes, graph.op("Sigmoid", objectness), graph.op("Sigmoid", score), axis=1)
        levels.append(graph.op("Reshape", level, [1, 6, -1]))
    graph.op("Transpose", graph.op("Concat", *levels, axis=2), perm=[0, 2, 1], name="output")
    return graph.model({"images": [1, 3, SIDE, SIDE]}, {"output": [1, sum(CELLS), 6]})


def frame_at(x):
    """Returns a frame in which the model sees a box around this column, or none for None."""
    frame = np.full((HEIGHT, WIDTH, 3), 90, np.uint8)
    frame[-16:] = 30  # an empty scene is not a featureless one
    if x is not None:
        frame[:CELL, :CELL] = (0, 220, x)
        frame[-32:, x - 8 : x + 8] = 255  # for the motion gate
    return frame


def save_model(folder):
    tiny_models.save(walk_model(), folder / "walk.onnx")


def save_video(folder):
    video = cv2.VideoWriter(str(folder / "walk.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (WIDTH, HEIGHT))
    for x in [None] * 5 + list(range(40, 217, 8)) + [None] * 5:
        video.write(frame_at(x))
    video.release()


if __name__ == "__main__":
    save_model(Path(sys.argv[1]))
    save_video(Path(sys.argv[1]))
