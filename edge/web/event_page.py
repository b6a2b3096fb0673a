"""Tells the page what to show of one event: its record, its picture and how its clip stands."""

import os
import re
import time
from typing import Any, Dict, Optional

from bottle import HTTPResponse

from edge.config.options import Config
from edge.core.timestamps import timestamp
from edge.outputs.clips import mp4
from edge.outputs.message_pictures import find_message_picture
from edge.store.event_filter import EventFilter
from edge.store.event_search import EventSearch
from edge.web.event_routes import run_search, with_local_time
from edge.web.file_routes import EVENT_ID, clip_path, snapshot_path
from edge.web.request_limits import EVENT_SEARCHES
from edge.web.responses import json_response, retry_response, text_response
from edge.web.view import DaemonView

_LONGEST_SEARCH_SECONDS = 20.0
_DETECTED_WITHIN_SECONDS = 5.0  # from a frame's time to its event
_NO_SUCH_EVENT = "This unit has no such event. It was a trial, or the store has dropped it to stay below its max_size."


def describe_event(view: DaemonView, event_id: str) -> HTTPResponse:
    """Returns the event's record, the address of its picture below the root, and the state of its clip."""
    if not re.fullmatch(EVENT_ID, event_id):
        return text_response(_NO_SUCH_EVENT, 404)
    # The search starts at the newest event, since links are mostly followed soon.
    search = EventSearch(EventFilter(event_id=event_id), limit=1, newest_first=True)
    with EVENT_SEARCHES.slot():
        run_search(view, search, _LONGEST_SEARCH_SECONDS)
        if not search.is_done:
            return retry_response("The search for this event takes long, as the disk is slow; try again.")
        if not search.found:
            return text_response(_NO_SUCH_EVENT, 404)
        record = search.found[0]
        picture = _picture_address(view.config, record)
        return json_response({"event": with_local_time(record), "picture": picture, "clip": _clip_state(view, record)})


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
