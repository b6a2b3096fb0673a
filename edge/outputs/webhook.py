"""The `webhook` output. Its headers are those of Standard Webhooks."""

import base64
import hmac
import re
import ssl
import time
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException
from string import punctuation
from typing import Dict, Optional, Sequence, Tuple
from urllib import request
from urllib.error import URLError
from urllib.parse import quote, unquote_to_bytes, urlsplit

from edge import __version__
from edge.config.options.outputs import Webhook, signing_key
from edge.outputs import network
from edge.outputs.outbox import Destination, Outbox, Stored
from edge.outputs.worker import Trouble

_REFUSALS = (400, 409, 413, 422)  # these are about the event; any other may be about the address or the receiver
_PATIENCE = 3  # tries, after which later events are tried too
_FURTHEST = 10  # events in such a round
_LONGEST_WAIT = 3600.0


def signature(secret: str, id: str, sent: str, body: bytes) -> str:
    digest = hmac.new(signing_key(secret), f"{id}.{sent}.".encode() + body, "sha256").digest()
    return "v1," + base64.b64encode(digest).decode()


def _date(text: str) -> Optional[float]:
    try:
        parts = parsedate_tz(text)
        return mktime_tz(parts) if parts else None
    except (ValueError, OverflowError, IndexError):
        return None


def retry_after(headers: Message) -> float:
    """In seconds. A date is compared with the receiver's own clock, as ours may be wrong."""
    text = str(headers.get("Retry-After", "")).strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return min(float(text), _LONGEST_WAIT)
    then, now = _date(text), _date(str(headers.get("Date", ""))) or time.time()
    return min(max(0.0, then - now), _LONGEST_WAIT) if then else 0.0


def _accepts(status: int) -> bool:
    return 200 <= status < 300


def _objects(status: int) -> bool:
    """Whether the answer may be about the event."""
    return 400 <= status < 500 and status not in (401, 407, 408, 425, 429)


class WebhookOutput(Destination):
    def __init__(self, settings: Webhook, outbox: Outbox) -> None:
        super().__init__("webhook", outbox)
        self._settings, self._address = settings, urlsplit(settings.url)
        self._tries = 0  # in a row, of the first event, with an answer that may be about it

    def _serve(self) -> None:
        opener = request.OpenerDirector()  # without the handler for redirects, which would turn a POST into a GET
        tls = network.tls_context(self._settings.ca_file, self.name) if self._address.scheme == "https" else None
        for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler(context=tls)):
            opener.add_handler(handler)
        while not self._stopping.is_set():
            events = self._outbox.peek(_FURTHEST)
            if events:
                self._send(opener, events)
            else:
                self._rest(1.0)

    def _send(self, opener: request.OpenerDirector, events: Sequence[Stored]) -> None:
        """The first event, which is given up if it keeps being refused while the receiver takes a later one."""
        status, pause = self._post(opener, events[0])
        self._tries = self._tries + 1 if _objects(status) else 0
        if _accepts(status) or status in _REFUSALS:
            return self._settle(events[0], status)
        if not pause and self._tries > _PATIENCE:
            for index, later in enumerate(events[1:], 1):
                if _accepts(self._post(opener, later)[0]):
                    for doubted in events[:index]:  # once more, as the receiver may have recovered just now
                        self._settle(doubted, self._post(opener, doubted)[0])
                    return self._outbox.done([later])
        raise self._trouble(events[0], status, pause)

    def _trouble(self, event: Stored, status: int, pause: float = 0.0) -> Trouble:
        return Trouble(f"{self._address.hostname} answers HTTP {status} to event {event.id}", _remedy(status), pause)

    def _settle(self, event: Stored, status: int) -> None:
        if not (_accepts(status) or _objects(status)):
            raise self._trouble(event, status)
        if _accepts(status):
            self._worked()
        else:
            cause = f"{self._address.hostname} refused event {event.id} with HTTP {status}"
            refusal = Trouble(cause, "see in its log why; it has to accept every type of event")
            self._outbox.losses.add(1, refusal)
            self._note(refusal)
            self.trouble, self._failures = None, 0
        self._tries = 0
        self._outbox.done([event])

    def _post(self, opener: request.OpenerDirector, event: Stored) -> Tuple[int, float]:
        address, body = self._address, event.record.encode()
        path, query = (
            quote(part, safe=punctuation, errors="surrogateescape") for part in (address.path, address.query)
        )
        host = address.netloc.rpartition("@")[2].encode("idna").decode()
        url = address._replace(netloc=host, path=path, query=query, fragment="").geturl()
        try:
            headers = self._headers(event.id, body)
            with self._busy(), opener.open(request.Request(url, body, headers), timeout=network.TIMEOUT) as response:
                return response.status, retry_after(response.headers)
        except (OSError, HTTPException, ssl.CertificateError) as error:  # on Python 3.6, the last is no OSError
            cause = error.reason if isinstance(error, URLError) and isinstance(error.reason, Exception) else error
            raise network.explain(cause, address.hostname, self.name) from None

    def _headers(self, id: str, body: bytes) -> Dict[str, str]:
        sent = str(int(time.time()))
        headers = {"Content-Type": "application/json", "User-Agent": f"edge/{__version__}"}
        headers.update({"webhook-id": id, "webhook-timestamp": sent})
        if self._settings.secret:
            headers["webhook-signature"] = signature(self._settings.secret, id, sent, body)
        if self._address.username is not None:
            login = unquote_to_bytes(f"{self._address.username}:{self._address.password or ''}")
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        return headers


def _remedy(status: int) -> str:
    if status in (401, 403):
        return "check the login in outputs.webhook.url, outputs.webhook.secret and the board's date"
    if status >= 500:  # an outage cannot be told from a fault with one event, except by sending another out of turn
        return "see the receiver's log; edge tries again, and later events wait until it takes this one or answers 422"
    if status in (408, 429):
        return "see the receiver's log; edge tries again"
    return "give outputs.webhook.url the address that takes the POST itself"
