"""The routes for recent events and their thumbnails, which are read from the disk."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from bottle import HTTPResponse, request

from edge.store.file import open_to_read
from edge.web.file_routes import SNAPSHOT_IS_GONE, snapshot_path
from edge.web.request_limits import PICTURE_REQUESTS
from edge.web.responses import bytes_response, json_response, text_response
from edge.web.view import DaemonView

# Types have no index, so the search for a rare one is kept from reading the whole store.
_RECENT_EVENTS = """
    SELECT record FROM events
    WHERE number > (SELECT max(number) FROM events) - 2000 AND instr(type, ?) = 1
    ORDER BY number DESC LIMIT 30
"""


def recent_events(view: DaemonView) -> HTTPResponse:
    """Returns the latest events whose type starts with the parameter `kind`, newest first."""
    type_prefix = request.query.getunicode("kind", "")
    store_path = Path(view.status["outputs"]["store"]["path"])
    with PICTURE_REQUESTS.slot():  # a read may wait for the disk as long as one of a picture
        try:
            with closing(open_to_read(store_path)) as db:
                rows = db.execute(_RECENT_EVENTS, (type_prefix,))
                return json_response([json.loads(record) for (record,) in rows])
        except (sqlite3.Error, ValueError) as error:
            return text_response(f"The store cannot be read ({error}); see the check outputs.store.", 500)


def thumbnail(view: DaemonView, name: str) -> HTTPResponse:
    """Returns a small version of the file that an event names in its `snapshot` field."""
    path = snapshot_path(view.config, name)
    if path is None:
        return text_response(SNAPSHOT_IS_GONE, 404)
    with PICTURE_REQUESTS.slot():
        try:
            jpeg = path.read_bytes()
        except OSError:
            return text_response(SNAPSHOT_IS_GONE, 404)
        from edge.web import jpegs  # only now, since it loads OpenCV

        small = jpegs.thumbnail(jpeg)
    return bytes_response(small, "image/jpeg") if small else text_response(SNAPSHOT_IS_GONE, 404)
