"""The table of routes. The guard has let a request in before it comes here."""

import time
from typing import Any, Callable, Dict

from bottle import Bottle, HTTPError, HTTPResponse

from edge.web import (
    camera_routes,
    count_page,
    count_routes,
    event_page,
    event_routes,
    figure_routes,
    file_routes,
    status_routes,
    switch_routes,
)
from edge.web.page_files import document_response, page_file_routes
from edge.web.responses import json_response, text_response
from edge.web.view import DaemonView


class _PlainTextErrorsApp(Bottle):
    def default_error_handler(self, error: HTTPError) -> HTTPResponse:
        headers = {"Allow": error.get_header("Allow")} if error.status_code == 405 else None
        return text_response(f"{error.status_line}; docs/page.md lists the routes.", error.status_code, headers)


def make_app(view: DaemonView) -> Bottle:
    app = _PlainTextErrorsApp()
    app.config["catchall"] = False  # the guard reports a failure
    exporter = status_routes.metrics_exporter(view)

    # Bottle passes each <name> in a path as a keyword argument.
    routes: Dict[str, Callable[..., Any]] = {
        "/healthz": lambda: status_routes.healthz(view),
        "/status": lambda: json_response(view.status),
        "/metrics": lambda: status_routes.metrics(exporter),
        "/counts": lambda: count_routes.counts(view),
        "/events": lambda: event_routes.list_events(view),
        "/cameras/<name>/snapshot.jpg": lambda name: camera_routes.snapshot(view, name),
        "/cameras/<name>/stream": lambda name: camera_routes.stream(view, name),
        "/snapshots/<name>": lambda name: file_routes.snapshot(view, name),
        "/clips/<name>": lambda name: file_routes.clip(view, name),
        "/events/<name>": lambda name: document_response("event.html"),
        "/": lambda: document_response("index.html"),
        # Whatever is under /page/ is the page's own, and changes with it.
        "/page/state": lambda: status_routes.page_state(view),
        "/page/readings": lambda: json_response(view.readings.read(time.monotonic())),
        "/page/counts/today": lambda: count_page.today(view),
        "/page/counts/summary": lambda: count_page.summary(view),
        "/page/counts/chart": lambda: count_page.chart(view),
        "/page/frames/<name>": lambda name: camera_routes.next_frame(view, name),
        "/page/events": lambda: event_routes.list_events_for_page(view),
        "/page/thumbnails/<name>": lambda name: file_routes.thumbnail(view, name),
        "/page/event/<name>": lambda name: event_page.describe_event(view, name),
        "/page/message-pictures/<name>": lambda name: file_routes.message_picture(view, name),
    }
    routes.update(page_file_routes())
    for path, callback in routes.items():
        app.route(path, "GET", callback)
    app.route("/page/figures", "POST", lambda: figure_routes.save(view))
    app.route("/page/switch", "POST", lambda: switch_routes.switch_alert(view))
    return app
