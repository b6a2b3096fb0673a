"""The routes that tell how the daemon is doing: its health, its metrics, and the state that the page shows."""

from typing import Any, Callable, Dict, Iterable, List

from bottle import HTTPResponse, request
from prometheus_client import make_wsgi_app

from edge.health.check import CRITICAL
from edge.health.metrics import MetricsSource, make_registry
from edge.health.status_file import STALE_AFTER
from edge.web.figure_routes import editable_figures
from edge.web.guard import current_access
from edge.web.responses import json_response
from edge.web.view import DaemonView

_WsgiApp = Callable[..., Iterable[bytes]]


def healthz(view: DaemonView) -> HTTPResponse:
    """Returns the health in one word and nothing more, because this route needs no token."""
    status = view.status
    verdict = CRITICAL if status["age"] > STALE_AFTER else status["health"]["status"]
    return json_response({"status": verdict}, 503 if verdict == CRITICAL else 200)


def metrics_exporter(view: DaemonView) -> _WsgiApp:
    registry = make_registry(lambda: MetricsSource(view.config, view.status, view.statistics, view.occupancy()))
    return make_wsgi_app(registry)


def metrics(exporter: _WsgiApp) -> HTTPResponse:
    """Returns the response of prometheus_client's WSGI application, which chooses the format and the compression."""
    status_and_headers: List[Any] = []

    def start_response(status: str, headers: Any) -> None:
        status_and_headers.extend([status, headers])

    environ = {**request.environ, "REQUEST_METHOD": "GET"}  # the exporter may refuse HEAD, which Bottle handles
    body = b"".join(exporter(environ, start_response))
    status, headers = status_and_headers
    return HTTPResponse(body, status, headers)


def page_state(view: DaemonView) -> HTTPResponse:
    """Returns all that the page asks for each second."""
    status = view.status
    config = view.config
    model = view.model()
    access = current_access()
    cameras: List[Dict[str, object]] = []
    for name in config.cameras:
        labels = model.camera_labels.get(name, model.labels) if model else []
        camera = {
            "name": name,
            "labels": labels,
            "no_picture": view.why_no_picture(name),
            "tracking": config.cameras[name].tracking,
            "inside": {zone: view.count_in_zone(name, zone) for zone in config.cameras[name].zones},
        }
        cameras.append({**camera, **editable_figures(config, name)})
    return json_response(
        {
            "status": status,
            "frozen": status["age"] > STALE_AFTER,
            "signed_in": access.session is not None,
            "editing_on": access.editing_on,
            "can_edit": access.can_edit,
            "labels": model.labels if model else [],
            "located": model is None or model.located,
            "cameras": cameras,
        }
    )
