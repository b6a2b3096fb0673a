"""The index finds what a look at every box would."""

import random

from edge.scene.box_index import BoxIndex
from edge.scene.geometry import iou


def random_box(randomness):
    """Its sides are whole numbers, so that many boxes only touch. Now and then it is far wider than the others."""
    x = randomness.randrange(40)
    y = randomness.randrange(20)
    return x, y, x + randomness.choice([1, 2, 3, 4, 30]), y + randomness.randrange(1, 6)


def touch(one, other):
    return max(one[0], other[0]) <= min(one[2], other[2]) and max(one[1], other[1]) <= min(one[3], other[3])


def test_it_finds_the_boxes_that_touch_and_those_that_overlap():
    randomness = random.Random(1)
    for count in (0, 1, 5, 60):
        boxes = [random_box(randomness) for _ in range(count)]
        index = BoxIndex(boxes)
        for _ in range(200):
            box = random_box(randomness)
            assert index.touching(box) == [number for number, other in enumerate(boxes) if touch(box, other)]
            assert index.has_iou_above(box, 0.2) == any(iou(box, other) > 0.2 for other in boxes)
