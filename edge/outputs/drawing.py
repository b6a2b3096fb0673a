"""Draws detections, lines, routes, zones, masks and looks into pictures."""

import colorsys
import math
from itertools import zip_longest
from pathlib import Path
from typing import List, Mapping, NamedTuple, Optional, Sequence, Tuple

import cv2
import numpy as np

from edge.config.lists import Shape
from edge.core.attributes import Attributes, attribute_labels, attribute_words
from edge.core.detections import CLASS_COLUMN, SCORE_COLUMN, Detections
from edge.core.picture import Picture
from edge.core.region import Region
from edge.util.files import atomic_write

Colour = Tuple[int, ...]  # blue, green, red
_Pixel = Tuple[int, int]

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_TEXT_COLOUR = (0, 0, 0)
_MASK_COLOUR = (160, 160, 160)
_ZONE_COLOUR = (255, 200, 80)
_LINE_COLOUR = (0, 230, 255)
_ROUTE_COLOUR = (120, 170, 255)
_REGION_COLOUR = (255, 255, 255)
_CLOSE_UP_COLOUR = (255, 120, 255)
_UNZOOMED_SIDE = 900  # pixels. In a larger picture, text and strokes grow with it
_ARROW_LENGTH = 15  # times the stroke's thickness

# The rows that a caption tries, counted downwards from its own place. Further off, it would seem to be another box's.
_NEARBY_ROWS = (0, -1, 1, -2, 2, -3, 3)


class FigureOverlay(NamedTuple):
    """A camera's masks, and its zones, lines and routes with their captions, and where the model looked."""

    ignore: Sequence[Shape] = ()
    zones: Sequence[Tuple[Shape, str]] = ()
    lines: Sequence[Tuple[Shape, str]] = ()
    region: Optional[Region] = None
    close_ups: Sequence[Region] = ()
    routes: Sequence[Tuple[Shape, str]] = ()  # each by the line at which it ends


_NO_FIGURES = FigureOverlay()
_NO_ATTRIBUTES: Mapping[int, Attributes] = {}


class _Caption(NamedTuple):
    text: str
    left: int
    bottom: int
    colour: Colour


def draw(
    picture: Picture,
    detections: Detections,
    labels: Sequence[str],
    tracks: Sequence[int] = (),
    figures: FigureOverlay = _NO_FIGURES,
    attributes: Mapping[int, Attributes] = _NO_ATTRIBUTES,
) -> np.ndarray:
    """Returns a copy of the picture with all drawn in. A classifier's labels become a list in the corner."""
    canvas = picture.canvas()
    captions = []
    for shape, text in figures.lines:
        captions += _draw_line(canvas, shape, text)
    for shape, text in figures.routes:
        _, (x, y) = _in_pixels(canvas, shape)  # the line's own caption is at its other end
        captions.append(_Caption(text, x, y, _ROUTE_COLOUR))
    for shape, text in figures.zones:
        captions.append(_draw_polygon(canvas, shape, text, _ZONE_COLOUR))
    for shape in figures.ignore:
        captions.append(_draw_polygon(canvas, shape, "ignored", _MASK_COLOUR))
    if figures.region:
        captions.append(_draw_look(canvas, figures.region, "region", _REGION_COLOUR))
    for close_up in figures.close_ups:
        captions.append(_draw_look(canvas, close_up, "close-up", _CLOSE_UP_COLOUR))
    captions += _draw_detections(canvas, detections, labels, tracks, attributes)

    # Captions come last, so that no line runs through one. Those of figures and of the best boxes choose first.
    rows = _NEARBY_ROWS if detections.located else range(len(captions))
    _draw_captions(canvas, captions, rows)
    return canvas


def save_annotated(path: Path, picture: Picture, detections: Detections, labels: Sequence[str]) -> None:
    """Writes the picture with its detections drawn in, as a JPEG."""
    save_drawing(path, draw(picture, detections, labels))


def save_drawing(path: Path, canvas: np.ndarray) -> None:
    with atomic_write(path) as file:
        _, jpeg = cv2.imencode(".jpg", canvas)
        file.write(jpeg.tobytes())


def _class_colour(class_id: int) -> Colour:
    hue = (0.33 + class_id * 0.618) % 1  # steps of the golden ratio keep neighbouring classes far apart
    return tuple(int(255 * channel) for channel in colorsys.hsv_to_rgb(hue, 0.7, 1))


def _zoom(canvas: np.ndarray) -> float:
    return max(1.0, max(canvas.shape[:2]) / _UNZOOMED_SIDE)


def _text_thickness(canvas: np.ndarray) -> int:
    return round(_zoom(canvas))


def _stroke_thickness(canvas: np.ndarray) -> int:
    return 2 * _text_thickness(canvas)


def _in_pixels(canvas: np.ndarray, shape: Shape) -> List[_Pixel]:
    height, width = canvas.shape[:2]
    return [(round(x * (width - 1)), round(y * (height - 1))) for x, y in shape]


def _draw_line(canvas: np.ndarray, shape: Shape, text: str) -> List[_Caption]:
    """Draws a line with an arrow to its right-hand side, which is `in`. Returns the captions of the two."""
    thickness = _stroke_thickness(canvas)
    start, end = _in_pixels(canvas, shape)
    dx = end[0] - start[0]
    dy = end[1] - start[1]
    length = max(1.0, math.hypot(dx, dy))
    middle_x = (start[0] + end[0]) / 2
    middle_y = (start[1] + end[1]) / 2
    tip_x = round(middle_x - dy * _ARROW_LENGTH * thickness / length)
    tip_y = round(middle_y + dx * _ARROW_LENGTH * thickness / length)
    middle = round(middle_x), round(middle_y)

    cv2.line(canvas, start, end, _LINE_COLOUR, thickness, cv2.LINE_AA)
    cv2.arrowedLine(canvas, middle, (tip_x, tip_y), _LINE_COLOUR, thickness, cv2.LINE_AA, tipLength=0.3)
    return [
        _Caption("in", tip_x, tip_y - 3 * thickness, _LINE_COLOUR),
        _Caption(text, start[0], start[1], _LINE_COLOUR),
    ]


def _draw_polygon(canvas: np.ndarray, shape: Shape, text: str, colour: Colour) -> _Caption:
    """Draws the outline of a zone or a mask, and returns its caption."""
    corners = _in_pixels(canvas, shape)
    cv2.polylines(canvas, [np.array(corners, np.int32)], True, colour, _stroke_thickness(canvas), cv2.LINE_AA)
    x, y = corners[0]
    return _Caption(text, x, y, colour)


def _draw_look(canvas: np.ndarray, region: Region, text: str, colour: Colour) -> _Caption:
    """Draws the outline of a look, thinner than a box, and returns its caption."""
    cv2.rectangle(canvas, (region.x1, region.y1), (region.x2 - 1, region.y2 - 1), colour, _text_thickness(canvas))
    return _Caption(text, region.x1, region.y2, colour)


def _draw_detections(
    canvas: np.ndarray,
    detections: Detections,
    labels: Sequence[str],
    tracks: Sequence[int],
    attributes: Mapping[int, Attributes],
) -> List[_Caption]:
    """Draws the boxes, and returns their captions."""
    captions = []
    for row, track in zip_longest(detections.rows(), tracks):
        score = row[SCORE_COLUMN]
        class_id = int(row[CLASS_COLUMN])
        colour = _class_colour(class_id)
        name = labels[class_id] if track is None else f"{labels[class_id]} #{track}"
        text = f"{name} {score:.2f}"
        if track in attributes:
            text += f" ({attribute_words(attribute_labels(attributes[track]))})"
        if detections.located:
            left, top, right, bottom = map(int, row[:4])
            cv2.rectangle(canvas, (left, top), (right, bottom), colour, _stroke_thickness(canvas))
            captions.append(_Caption(text, left, top, colour))
        else:
            captions.append(_Caption(text, 0, 0, colour))
    return captions


def _draw_captions(canvas: np.ndarray, captions: Sequence[_Caption], rows: Sequence[int]) -> None:
    """Draws each caption in the first of `rows` that is free and inside the picture, or leaves it out."""
    canvas_height, canvas_width = canvas.shape[:2]
    scale = 0.4 * _zoom(canvas)
    thickness = _text_thickness(canvas)
    taken = np.zeros((canvas_height, canvas_width), bool)
    for caption in captions:
        (width, ascent), descent = cv2.getTextSize(caption.text, _FONT, scale, thickness)
        height = ascent + descent + 3
        left = max(0, min(caption.left, canvas_width - width))
        own_top = max(0, min(caption.bottom, canvas_height) - height)
        for row in rows:
            top = own_top + row * height
            area = slice(top, top + height), slice(left, left + width)
            is_inside = row == 0 or 0 <= top <= canvas_height - height
            if is_inside and not taken[area].any():
                taken[area] = True
                canvas[area] = caption.colour
                origin = left, top + ascent + 2
                cv2.putText(canvas, caption.text, origin, _FONT, scale, _TEXT_COLOUR, thickness, cv2.LINE_AA)
                break
