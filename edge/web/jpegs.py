"""Makes JPEGs, each once for all of its viewers. One thread does it, which bounds its share of cores and memory."""

import textwrap
from concurrent.futures import ThreadPoolExecutor
from typing import Optional

import cv2
import numpy as np

from edge.core.region import Region
from edge.outputs.drawing import FigureOverlay, draw
from edge.outputs.jpeg import encode_jpeg
from edge.web.live_frames import LiveFrame
from edge.web.view import CameraFigures

LIVE_SIDE = 1280  # pixels of the longer side at most, in streams and on the page
_THUMBNAIL_SIDE = 192  # pixels
_FULL_SIZE_QUALITY = 85
_REDUCED_QUALITY = 70

_encoder_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="jpegs")


def of_frame(frame: LiveFrame, max_side: Optional[int], figures: Optional[CameraFigures] = None) -> bytes:
    """Returns the frame as a JPEG. With `figures`, those and the detections are drawn in."""
    key = max_side, figures is not None

    def encode_once() -> bytes:
        if key not in frame.jpegs:  # another viewer may have asked for it just before
            canvas = _annotate(frame, figures) if figures else frame.picture.bgr()
            frame.jpegs[key] = _encode(canvas, max_side)
        return frame.jpegs[key]

    return frame.jpegs.get(key) or _encoder_thread.submit(encode_once).result()


def thumbnail(jpeg: bytes) -> Optional[bytes]:
    """Returns a small version of a JPEG, or None if that is damaged."""
    if not jpeg:
        return None

    def shrink() -> Optional[bytes]:
        canvas = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_REDUCED_COLOR_4)
        return None if canvas is None else _encode(canvas, _THUMBNAIL_SIDE)

    return _encoder_thread.submit(shrink).result()


def of_message(text: str) -> bytes:
    """Returns a JPEG with light text on dark grey, which a stream shows in place of a frame."""
    canvas = np.full((360, 640, 3), 40, np.uint8)
    for row, line in enumerate(textwrap.wrap(text, width=48, max_lines=6)):
        origin = 30, 150 + 30 * row
        cv2.putText(canvas, line, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.65, (230, 230, 230), 1, cv2.LINE_AA)
    return _encode(canvas, max_side=None)


def _encode(canvas: np.ndarray, max_side: Optional[int]) -> bytes:
    height, width = canvas.shape[:2]
    if max_side and max(width, height) > max_side:
        scale = max_side / max(width, height)
        size = max(1, round(width * scale)), max(1, round(height * scale))
        canvas = cv2.resize(canvas, size, interpolation=cv2.INTER_LINEAR if scale > 0.5 else cv2.INTER_AREA)
    quality = _REDUCED_QUALITY if max_side else _FULL_SIZE_QUALITY
    return encode_jpeg(canvas, quality)


def _annotate(frame: LiveFrame, figures: CameraFigures) -> np.ndarray:
    region = Region.of(figures.region, frame.picture.width, frame.picture.height) if figures.region else None
    overlay = FigureOverlay(figures.ignore, figures.zones, figures.lines, region)
    return draw(frame.picture, frame.detections, frame.labels, frame.tracks, overlay, frame.attributes)
