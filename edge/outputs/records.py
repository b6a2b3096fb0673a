"""Frame records and event records, as docs/records.md describes them.

Frame records are filled into templates, which costs less than building objects for the json module. All text goes
through json.dumps.
"""

import json
import math
import os
from functools import lru_cache
from itertools import repeat
from typing import Any, Dict, List, Mapping, Optional, Sequence

from edge.core.attributes import attribute_fields
from edge.core.detections import Detections
from edge.core.events import Event
from edge.core.frame import FrameResult
from edge.core.timestamps import timestamp

_FRAME = '{"type":"frame","run":"%s","camera":%s,"frame":%d,"time":"%s","width":%d,"height":%d,"detections":[%s]%s}\n'
_CLASS = '"label":%s,"class_id":%d'
_DETECTION = '{%s,"score":%.4f,"box":[%.2f,%.2f,%.2f,%.2f]%s%s}'
_DETECTION_WITHOUT_BOX = '{%s,"score":%.4f,"box":null%s%s}'
# Fields that are not listed have 0.
_FIELD_ORDER = {"camera": -1, "label": 1, "track": 2, "box": 3, "score": 4, "attributes": 5, "frame": 6}

compact_json = json.JSONEncoder(separators=(",", ":")).encode  # as it is stored and sent: in ASCII, without spaces
_quoted = lru_cache()(json.dumps)  # for the few names that come with every frame


def new_run() -> str:
    """Returns the id of a run. It does not come from the clock, which these boards often have wrong."""
    return os.urandom(8).hex()


def event_record(event: Event, run: str, id: str, device: str, synced: bool, files: Mapping[str, str]) -> str:
    """Returns the record as JSON, without a line break. `files` names its snapshot and its clip, by their fields."""
    record: Dict[str, Any] = {"type": event.type, "run": run, "id": id, "device": device}
    for name in sorted(event.fields, key=lambda name: _FIELD_ORDER.get(name, 0)):
        record[name] = event.fields[name]
    record["time"] = timestamp(event.time)
    record["clock_synced"] = synced
    record.update(files)
    return compact_json(record)


class FrameRecordEncoder:
    """Makes the frame records of one run."""

    def __init__(self, run: str) -> None:
        self.run = run
        self._labels: Sequence[str] = ()
        self._class_fields: Sequence[str] = ()  # by class id

    def encode(self, result: FrameResult, file: str = "") -> bytes:
        """Returns the record as a whole line. `file` is the name of the picture's file, if it came from one."""
        frame = result.frame
        record = _FRAME % (
            self.run,
            _quoted(frame.camera),
            frame.number,
            timestamp(frame.time),
            frame.picture.width,
            frame.picture.height,
            self._encode_detections(result),
            _optional_fields(result.detections, file),
        )
        return record.encode("ascii")

    def _encode_detections(self, result: FrameResult) -> str:
        if result.labels is not self._labels:
            self._labels = result.labels
            self._class_fields = [_CLASS % (json.dumps(label), number) for number, label in enumerate(result.labels)]
        detections = result.detections
        extra_fields = _extra_fields(detections) or repeat("")
        track_fields = _track_fields(result) or repeat("")
        encoded = []
        for row, extra, track in zip(detections.rows(), extra_fields, track_fields):
            left, top, right, bottom, score, class_id = row[:6]
            class_fields = self._class_fields[int(class_id)]
            if detections.located:
                encoded.append(_DETECTION % (class_fields, score, left, top, right, bottom, extra, track))
            else:
                encoded.append(_DETECTION_WITHOUT_BOX % (class_fields, score, extra, track))
        return ",".join(encoded)


def _track_fields(result: FrameResult) -> List[str]:
    """Returns each detection's `track` and `attributes`, with a comma before each. It is empty without tracking."""
    fields = [',"track":%d' % track for track in result.tracks]
    if result.attributes:
        for row, track in enumerate(result.tracks):
            for name, value in attribute_fields(result.attributes.get(track, {})).items():
                fields[row] += f',"{name}":{compact_json(value)}'
    return fields


def _extra_fields(detections: Detections) -> List[str]:
    """Returns each detection's field `extra`, with a comma before it. The list is empty if the model gives none."""
    columns = detections.extra
    if not columns:
        return []
    fields = []
    for row in range(len(detections)):
        extra = {name: _rounded(values[row].tolist()) for name, values in columns.items()}
        fields.append(',"extra":' + compact_json(extra))
    return fields


def _rounded(values: Sequence[float]) -> List[Optional[float]]:
    return [round(value, 4) if math.isfinite(value) else None for value in values]


def _optional_fields(detections: Detections, file: str) -> str:
    """Returns the fields that a record has only where they apply, each with a comma before it."""
    if not (detections.truncated or detections.invalid or file):
        return ""
    values = {"truncated": detections.truncated, "invalid": detections.invalid, "file": file}
    return "".join(f',"{key}":{json.dumps(value)}' for key, value in values.items() if value)
