"""Decides who is served. It wraps all routes, so that a new one is guarded too."""

import base64
import hashlib
import hmac
import logging
import re
from typing import Any, Callable, Dict, Iterable, List, Optional, Tuple

from bottle import HTTPResponse

from edge.config.options import HttpConfig, is_loopback
from edge.util.logs import RepeatingFault
from edge.web.responses import PAGE_FILES, page_file_response, text_response
from edge.web.view import DaemonView

log = logging.getLogger(__name__)
Environ = Dict[str, Any]

_SIGNED_IN_FOR = 30 * 86400  # seconds, by the browser's clock


def _inline_hash(tag: bytes) -> str:
    """Returns the policy's term that allows the sign-in form's own style or script. The form can fetch no file."""
    html = PAGE_FILES["sign-in.html"].read_bytes()
    after_start_tag = html.split(b"<%s>" % tag)[1]
    content = after_start_tag.split(b"</%s>" % tag)[0]
    digest = base64.b64encode(hashlib.sha256(content).digest()).decode()
    return f"'sha256-{digest}'"


_CONTENT_POLICY = [
    "default-src 'none'",
    f"script-src 'self' {_inline_hash(b'script')}",
    f"style-src 'self' {_inline_hash(b'style')}",
    "img-src 'self' blob: data:",
    "media-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
]
_SECURITY_HEADERS = [
    ("Content-Security-Policy", "; ".join(_CONTENT_POLICY)),
    ("Cross-Origin-Resource-Policy", "same-site"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    ("Cache-Control", "no-store"),
]


def _header(environ: Environ, name: str) -> bytes:
    return environ.get(f"HTTP_{name}", "").encode("latin-1")


def _cookie_name(environ: Environ) -> str:
    """Returns a name that depends on the host and port.

    A browser shares cookies among a host's ports, and tunnels to several units differ only in those.
    """
    return f"edge-{hashlib.sha256(_header(environ, 'HOST')).hexdigest()[:8]}"


def _cookie_response(environ: Environ, value: str, seconds: int) -> HTTPResponse:
    cookie = f"{_cookie_name(environ)}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax"
    return text_response("Done.", 200, {"Set-Cookie": cookie})


def _unauthorised_response(path: str) -> HTTPResponse:
    if re.fullmatch(r"/|/events/[^/]+", path):  # the form then shows the page that was asked for
        refusal = page_file_response("sign-in.html", 401)
    else:
        message = "The token is missing or wrong; send http.token as `Authorization: Bearer <token>`."
        refusal = text_response(message, 401)
    refusal.set_header("WWW-Authenticate", 'Bearer realm="edge"')
    return refusal


def _check_host(environ: Environ) -> Optional[HTTPResponse]:
    """Returns a refusal unless the request names a loopback host.

    Any site can point its own name at 127.0.0.1, and could then read this server through the user's browser.
    """
    host = re.fullmatch(r"(\[.*\]|[^:]*)(?::[0-9]*)?", environ.get("HTTP_HOST", "localhost"))
    if host and is_loopback(host.group(1)):
        return None
    return text_response("Without a token, only localhost and 127.0.0.1 are served; use those, or set http.token.", 403)


class Guard:
    """A WSGI application around the routes. It checks each request, adds security headers, and reports failures."""

    def __init__(self, app: Callable[..., Iterable[bytes]], http: HttpConfig, view: DaemonView) -> None:
        self._app = app
        self._view = view
        self._token = (http.token or "").strip().encode(errors="surrogateescape")
        self._failures = RepeatingFault(log)

    def __call__(self, environ: Environ, start_response: Callable[..., Any]) -> Iterable[bytes]:
        def start_with_security_headers(status: str, headers: List[Tuple[str, str]], *error: Any) -> Any:
            return start_response(status, [*headers, *_SECURITY_HEADERS], *error)

        own_response = self._check_token(environ) if self._token else _check_host(environ)
        if own_response is None:
            try:
                return self._app(environ, start_with_security_headers)
            except Exception as error:
                log.debug("a request failed", exc_info=True)
                self._failures.report(f"a request failed with {error!r}; `edge run -v` shows where")
                own_response = text_response("This failed; the log of edge says why.", 500)
        start_with_security_headers(own_response.status_line, own_response.headerlist)
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [own_response.body]

    def _check_token(self, environ: Environ) -> Optional[HTTPResponse]:
        """Returns a refusal, or the answer to signing in or out. Returns None if the request goes on to the routes."""
        method = environ["REQUEST_METHOD"]
        path = environ["PATH_INFO"]
        if path == "/healthz":
            return None
        if not self._is_authorised(environ):
            return _unauthorised_response(path)
        if method == "POST" and path == "/page/sign-in":
            return _cookie_response(environ, self._cookie_value(), _SIGNED_IN_FOR)
        if method == "POST" and path == "/page/sign-out":
            return _cookie_response(environ, "", seconds=0)
        return None

    def _is_authorised(self, environ: Environ) -> bool:
        scheme, _, given_token = _header(environ, "AUTHORIZATION").partition(b" ")
        if scheme.lower() == b"bearer":
            return hmac.compare_digest(given_token.strip(), self._token)
        expected = f"{_cookie_name(environ)}={self._cookie_value()}".encode()
        cookies = _header(environ, "COOKIE").split(b";")
        return any(hmac.compare_digest(cookie.strip(), expected) for cookie in cookies)

    def _cookie_value(self) -> str:
        """Returns what a browser keeps. It outlasts a restart, but opens no other unit, even with the same token."""
        return hmac.new(self._token, f"page of {self._view.config.device.name}".encode(), "sha256").hexdigest()
