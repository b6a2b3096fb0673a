"""Checks a new engine's raw outputs, since FP16 can go wrong without any error."""

from typing import Dict, Optional

import numpy as np

from edge.core.errors import EdgeError
from edge.core.picture import Picture
from edge.inference.cpu.decode import decode, read_scores
from edge.models.layout import Head
from edge.models.raw_outputs import RawOutputs, read_field

# The most that a part of the outputs may differ from the reference, as a share of the reference's size. A broken
# engine is off by 1 or more. FP32 gets the room of FP16, since GPUs from Orin on multiply it with as short a mantissa.
_TOLERANCE = {"cpu": 0.05, "fp32": 0.25, "fp16": 0.25, "native": 0.25, "int8": 0.75}
_NEGLIGIBLE_SCORE = 1e-3  # FP16 cannot tell much smaller scores apart, and no threshold is that low
SHAPE_COUNT = 40  # in a generated picture


class SelfTestFailed(EdgeError):
    """An engine's outputs are wrong. `precision` is what the engine really has, which may not be what was asked for."""

    def __init__(self, reason: str, precision: str) -> None:
        super().__init__(reason, precision)  # both, so that a child process can send it
        self.reason = reason
        self.precision = precision

    def __str__(self) -> str:
        return self.reason


def generated_picture(width: int, height: int, variant: int = 0) -> Picture:
    """Returns shapes of many sizes and colours on a gradient, with some noise. A variant is the same every time."""
    random = np.random.RandomState(1 + variant)
    y, x = np.mgrid[0:height, 0:width].astype(np.float32) / np.array([height, width], np.float32)[:, None, None]
    pixels = np.stack([200 - 120 * y, 90 + 80 * x, 70 + 100 * x * y], axis=-1)
    for number in range(SHAPE_COUNT):
        centre = random.uniform(0, 1, 2)
        radius = random.uniform(0.02, 0.2, 2)
        across = abs(x - centre[0]) / radius[0]
        down = abs(y - centre[1]) / radius[1]
        is_ellipse = number % 2 == 1  # the others are rectangles
        distance = np.hypot(across, down) if is_ellipse else np.maximum(across, down)
        pixels[distance < 1] = random.uniform(0, 255, 3)
    noise = random.normal(0, 4, pixels.shape)
    return Picture(np.clip(pixels + noise, 0, 255).astype(np.uint8))


def check_outputs(outputs: RawOutputs, reference: Optional[RawOutputs], head: Head, precision: str) -> Optional[float]:
    """Raises SelfTestFailed unless one frame's outputs are plausible, and close to the reference if there is one.

    Returns the largest relative difference from the reference, or None without one.
    """
    parts = split_outputs(outputs, head)
    for name, part in parts.items():
        if not np.isfinite(part).all():
            raise SelfTestFailed(f"its {name} hold NaN or infinity", precision)
    # Some models give a finished list of their best boxes. That may be empty, and rounding changes its order.
    is_finished_list = head.levels[0].class_ids is not None
    if not is_finished_list and not any(tensor.any() for tensor in outputs.values()):
        raise SelfTestFailed("its outputs are all zero", precision)
    if np.isnan(decode(outputs, head, min_score=0).scores).any():
        raise SelfTestFailed("it gives scores outside 0 to 1", precision)
    if reference is None:
        return None

    differences = []
    for name, expected in split_outputs(reference, head).items():
        if is_finished_list and name == "boxes":
            continue
        difference = float(np.linalg.norm(parts[name] - expected) / max(np.linalg.norm(expected), _NEGLIGIBLE_SCORE))
        # INT8 is calibrated for other pictures than the test's, whose faint scores it need not keep.
        must_agree = precision != "int8" or name == "boxes"
        if must_agree and not difference <= _TOLERANCE[precision]:  # written so that NaN fails too
            raise SelfTestFailed(f"its {name} differ from the reference by {difference:.0%}", precision)
        differences.append(difference)
    return max(differences)


def split_outputs(outputs: RawOutputs, head: Head) -> Dict[str, np.ndarray]:
    """Separates boxes, scores and objectness. Beside the far larger coordinates, wrong scores would go unnoticed."""
    levels = head.levels
    parts = {}
    if head.located:
        parts["boxes"] = np.vstack([read_field(outputs, level.boxes, level.rows, 4 * head.bins) for level in levels])
    scores = [read_scores(outputs, head, level.scores, level.rows, head.score_columns(level)) for level in levels]
    parts["scores"] = np.vstack(scores)
    objectness = [read_scores(outputs, head, level.objectness, level.rows, 1) for level in levels if level.objectness]
    if objectness:
        parts["objectness"] = np.vstack(objectness)
    return parts
