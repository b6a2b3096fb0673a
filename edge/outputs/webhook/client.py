"""Posts one event to a receiver. The headers are those of Standard Webhooks.

Import it only when the webhook is on, since `requests` takes time and memory to load.
"""

import base64
import hmac
import re
import time
from email.utils import mktime_tz, parsedate_tz
from string import punctuation
from typing import Dict, Mapping, Optional
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

import requests
import urllib3

from edge.config.options.outputs import WebhookConfig, signing_key
from edge.outputs import network
from edge.outputs.webhook.reply import WebhookReply
from edge.store.outbox import OutgoingEvent
from edge.util.http import first_headers, new_session, root_cause
from edge.util.urls import escape_stray_percent_signs

_LONGEST_RETRY_AFTER = 3600.0  # seconds
# On Python 3.6 a certificate for another host is a ValueError, as is a proxy's address that cannot be used.
_NETWORK_ERRORS = (OSError, ValueError, urllib3.exceptions.HTTPError)


def signature(secret: str, id: str, sent_at: str, body: bytes) -> str:
    digest = hmac.new(signing_key(secret), f"{id}.{sent_at}.".encode() + body, "sha256").digest()
    return "v1," + base64.b64encode(digest).decode()


def retry_after(headers: Mapping[str, str]) -> float:
    """Returns the seconds that a receiver asks us to wait. A date is compared with its clock, as ours may be wrong."""
    text = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return min(float(text), _LONGEST_RETRY_AFTER)
    retry_at = _parse_http_date(text)
    if retry_at is None:
        return 0.0
    now = _parse_http_date(headers.get("Date", "")) or time.time()
    return min(max(0.0, retry_at - now), _LONGEST_RETRY_AFTER)


def _parse_http_date(text: str) -> Optional[float]:
    try:
        parts = parsedate_tz(text)
        return mktime_tz(parts) if parts else None
    except (ValueError, OverflowError, IndexError):
        return None


def _without_login(address: SplitResult) -> str:
    """Returns the address in ASCII, without its login and fragment."""
    return address._replace(
        netloc=address.netloc.rpartition("@")[2].encode("idna").decode(),
        path=quote(address.path, safe=punctuation, errors="surrogateescape"),
        query=quote(address.query, safe=punctuation, errors="surrogateescape"),
        fragment="",
    ).geturl()


class WebhookClient:
    """Raises WorkerError, whose text has no more of the address than its host."""

    def __init__(self, settings: WebhookConfig, output_name: str) -> None:
        self._secret = settings.secret
        self._extra_headers = settings.headers or {}
        self._address = urlsplit(settings.url)
        self._url = escape_stray_percent_signs(_without_login(self._address))
        self._template: Optional[requests.PreparedRequest] = None
        self._output_name = output_name
        with network.explaining_ca_file(settings.ca_file, output_name):
            self._session = new_session(settings.ca_file)

    def post(self, event: OutgoingEvent) -> WebhookReply:
        """Sends an event on a connection of its own. It follows no redirect, which would turn the POST into a GET."""
        body = event.record.encode()
        try:
            prepared = self._new_request()
            prepared.body = body
            prepared.headers.update(self._headers_of_event(event.id, body))
            # The session's own `send` would fail on a malformed Location, even of a redirect that it does not follow.
            adapter = self._session.get_adapter(self._url)
            response = adapter.send(prepared, stream=True, timeout=network.TIMEOUT)
            response.close()  # without reading its body
        except _NETWORK_ERRORS as error:
            raise network.explain(root_cause(error), self._address.hostname, self._output_name) from None
        return WebhookReply(response.status_code, retry_after(first_headers(response)))

    def _new_request(self) -> requests.PreparedRequest:
        """Returns a request with all that events have in common. It is prepared once, since a copy costs far less."""
        if self._template is None:
            request = requests.Request("POST", self._url, headers=self._common_headers())
            self._template = self._session.prepare_request(request)
            # `requests` would resolve /../ and undo escapes such as %7E, which may be signed.
            self._template.url = self._url
        return self._template.copy()

    def _common_headers(self) -> Dict[str, str]:
        headers = {**self._extra_headers, "Content-Type": "application/json", "Connection": "close"}
        if self._address.username is not None:
            # `requests` would send the login in Latin-1, where an address has it in UTF-8.
            login = unquote_to_bytes(f"{self._address.username}:{self._address.password or ''}")
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        return headers

    def _headers_of_event(self, event_id: str, body: bytes) -> Dict[str, str]:
        sent_at = str(int(time.time()))
        headers = {"Content-Length": str(len(body)), "webhook-id": event_id, "webhook-timestamp": sent_at}
        if self._secret:
            headers["webhook-signature"] = signature(self._secret, event_id, sent_at, body)
        return headers

    def close(self) -> None:
        self._session.close()
