"""Tells the page of one event what to show: its record, its picture and how its clip stands."""

import json
import os
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any, Dict, Optional

from bottle import HTTPResponse

from edge.config.options import Config
from edge.outputs.clips import mp4
from edge.outputs.message_pictures import find_message_picture
from edge.outputs.records import timestamp
from edge.store.file import open_to_read
from edge.web.file_routes import EVENT_ID, clip_path, snapshot_path
from edge.web.request_limits import EVENT_SEARCHES
from edge.web.responses import json_response, text_response
from edge.web.view import DaemonView

# Ids have no index. The search starts at the newest event, since links are mostly followed soon.
_EVENTS_THAT_MENTION = (
    "SELECT number, record FROM events WHERE number < ? AND instr(record, ?) ORDER BY number DESC LIMIT 1"
)
_ABOVE_ALL_NUMBERS = 2**63 - 1
_LONGEST_SEARCH_SECONDS = 20.0
_STEPS_BETWEEN_TIME_CHECKS = 100_000  # of SQLite's virtual machine
_DETECTED_WITHIN_SECONDS = 5.0  # from a frame's time to its event
_NO_SUCH_EVENT = "This unit has no such event. It was a trial, or the store has dropped it to stay below its max_size."


def describe_event(view: DaemonView, event_id: str) -> HTTPResponse:
    """Returns the event's record, the address of its picture below the root, and the state of its clip."""
    if not re.fullmatch(EVENT_ID, event_id):
        return text_response(_NO_SUCH_EVENT, 404)
    with EVENT_SEARCHES.slot():
        try:
            record = _find_record(Path(view.status["outputs"]["store"]["path"]), event_id)
        except (sqlite3.Error, ValueError) as error:
            return text_response(f"The store cannot be read ({error}); see the check outputs.store.", 500)
        if record is None:
            return text_response(_NO_SUCH_EVENT, 404)
        return json_response(
            {"event": record, "picture": _picture_address(view.config, record), "clip": _clip_state(view, record)}
        )


def _find_record(store: Path, event_id: str) -> Optional[Dict[str, Any]]:
    deadline = time.monotonic() + _LONGEST_SEARCH_SECONDS
    with closing(open_to_read(store)) as db:
        db.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_TIME_CHECKS)
        # Python's cursor looks one row ahead, which would read the whole store. So each query gives only one.
        below = _ABOVE_ALL_NUMBERS
        while True:
            row = db.execute(_EVENTS_THAT_MENTION, (below, f'"id":"{event_id}"')).fetchone()
            if row is None:
                return None
            below, text = row
            record = json.loads(text)
            if record["id"] == event_id:  # a plug-in's data may quote another event
                return record


def _picture_address(config: Config, record: Dict[str, Any]) -> Optional[str]:
    snapshot = snapshot_path(config, record.get("snapshot", ""))
    if snapshot and os.path.isfile(snapshot):
        return f"snapshots/{snapshot.name}"
    return f"page/message-pictures/{record['id']}" if find_message_picture(config, record["id"]) else None


def _clip_state(view: DaemonView, record: Dict[str, Any]) -> Optional[str]:
    """Returns `coming`, `recording`, `complete`, `cut` or `gone`, or None for an event that had no clip."""
    path = clip_path(view.config, record.get("clip", ""))
    if path is None:
        return None
    may_grow = _may_grow(view, record)
    try:
        with path.open("rb") as file:
            has_duration = mp4.states_duration(file.read(mp4.DURATION_WITHIN))
    except OSError:
        return "coming" if may_grow else "gone"
    if has_duration:
        return "complete"
    return "recording" if may_grow else "cut"


def _may_grow(view: DaemonView, record: Dict[str, Any]) -> bool:
    """Tells whether an event's clip may be among those that are being written."""
    status = view.status
    clips = status["outputs"].get("clips")
    if clips is None or record["run"] != status["run"]:
        return False
    status_made_at = time.time() - status["age"]
    is_newer_than_status = record["time"] > timestamp(status_made_at - _DETECTED_WITHIN_SECONDS)
    return is_newer_than_status or clips["waiting"] > 0
