"""Draws a trial's contact sheet: a row for each candidate that is shown, and a column for each picture."""

from typing import Sequence

import cv2
import numpy as np

from edge.core.detections import FIXED_COLUMNS, Detections
from edge.core.picture import Picture
from edge.outputs import drawing
from edge.tools.model_trial.report import shown
from edge.tools.model_trial.text import TrialText
from edge.tools.model_trial.thumbnails import THUMBNAIL_WIDTH, Thumbnail
from edge.tools.model_trial.trial import TrialResults

_BACKGROUND = 32
_GAP = 6  # pixels
_HEADING_HEIGHT = 28
_LEAST_WIDTH = 2 * THUMBNAIL_WIDTH  # for the headings


def contact_sheet(outcome: TrialResults, text: TrialText, suffix: str) -> bytes:
    """Returns the sheet as the content of a file with this suffix, .jpg or .png."""
    pictures = [outcome.pictures[index] for index in text.pictures_shown]
    column_width = THUMBNAIL_WIDTH + _GAP
    width = max(_LEAST_WIDTH, column_width * len(pictures) + _GAP)
    tile_height = max(_HEADING_HEIGHT * 3, *(len(picture.pixels) for picture in pictures))

    names = _strip(width, _HEADING_HEIGHT)
    for column, picture in enumerate(pictures):
        _write(names[:, column * column_width : (column + 1) * column_width], picture.name)
    strips = [names]
    for result in text.results_shown:
        heading = _strip(width, _HEADING_HEIGHT)
        _write(heading, f"{text.name_of(result)}   merit {result.merit:.2f}   {text.remarks_on(result)}")
        row = _strip(width, tile_height + _GAP)
        for column, index in enumerate(text.pictures_shown):
            left = _GAP + column * column_width
            tile = _tile(outcome.pictures[index], shown(result.found[index], outcome), result.labels, tile_height)
            row[:tile_height, left : left + THUMBNAIL_WIDTH] = tile
        strips += [heading, row]
    _, content = cv2.imencode(suffix, np.vstack(strips))
    return bytes(content.tobytes())


def _strip(width: int, height: int) -> np.ndarray:
    return np.full((height, width, 3), _BACKGROUND, np.uint8)


def _write(strip: np.ndarray, words: str) -> None:
    in_ascii = words.encode("ascii", "replace").decode()
    cv2.putText(strip, in_ascii, (_GAP, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)


def _tile(picture: Thumbnail, found: Detections, labels: Sequence[str], height: int) -> np.ndarray:
    """Returns a thumbnail in the corner of a tile, with its detections drawn in."""
    canvas = _strip(THUMBNAIL_WIDTH, height)
    rows, columns = picture.pixels.shape[:2]
    canvas[:rows, :columns] = picture.pixels
    table = np.array(found.rows(), np.float32).reshape(len(found), found.columns)[:, :FIXED_COLUMNS]
    table[:, :4] *= picture.scale
    return drawing.draw(Picture(canvas), Detections(table, located=found.located), labels)
