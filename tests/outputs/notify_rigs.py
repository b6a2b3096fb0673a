"""Receivers of messages on loopback: an HTTP server that Apprise takes for a service, and a mail server."""

import base64
import email
import email.policy
import json
import ssl
import time
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from edge.core.events import ALERT, Event, EventPicture
from edge.core.picture import Picture
from tests.helpers import free_port, until
from tests.outputs.rigs import LoopbackReceiver, QuietHandler


def picture(shade=128):
    return EventPicture(Picture(np.full((64, 128, 3), shade, np.uint8)), (20, 10, 60, 50), 0.9)


def alert(name="visitor", at=None, shown=None, **fields):
    usual = {"alert": name, "camera": "front", "zone": "porch", "label": "person", "track": 1, "count": 1}
    return Event(ALERT, time.time() if at is None else at, {**usual, **fields}, shown)


def server_context(certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*map(str, certificate))
    return context


def _read_message(request, body):
    """Understands what Apprise sends for json://, gotify:// and ntfy://."""
    query = dict(parse_qsl(urlsplit(request.path).query))
    if "filename" in query:
        fields, jpeg = query, body
    else:
        fields = json.loads(body.decode())
        files = [base64.b64decode(file["base64"]) for file in fields.get("attachments", ())]
        jpeg = files[0] if files else None
    return SimpleNamespace(
        title=fields.get("title"), text=fields["message"], jpeg=jpeg, path=request.path, fields=fields, at=time.time()
    )


class Phone(LoopbackReceiver):
    """Takes messages over HTTP. `answer` is given each one, and returns a status."""

    def __init__(self):
        super().__init__()
        self.url = f"json://127.0.0.1:{self.port}/s3cr3t-path"
        self.attempts = []
        self.messages = []
        self.answer = lambda message: 200

    def start(self, certificate=None):
        phone = self

        class Handler(QuietHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if len(body) < int(self.headers["Content-Length"]):
                    return  # the sender was killed
                message = _read_message(self, body)
                phone.attempts.append(message)
                status = phone.answer(message)
                if status == 200:
                    phone.messages.append(message)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(b"{}")

        self._serve(Handler, certificate)
        return self

    @property
    def titles(self):
        return [message.title for message in list(self.messages)]

    def until(self, count):
        until(lambda: len(self.messages) >= count)
        return list(self.messages)


class MailServer:
    def __init__(self):
        self.port = free_port()
        self.url = f"mailto://127.0.0.1:{self.port}?smtp=127.0.0.1&from=edge@example.org&to=owner@example.org"
        self.mails = []
        self.passwords = []
        self.unknown_recipients = set()
        self._controller = None

    def start(self, **options):
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=60, **options)
        self._controller.start()
        return self

    def start_with_tls(self, certificate, mode):
        """Takes any login. `mode` is Apprise's: "starttls" or "ssl"."""
        tls = {"ssl_context" if mode == "ssl" else "tls_context": server_context(certificate)}
        return self.start(authenticator=self._log_in, auth_require_tls=False, **tls)

    def _log_in(self, server, session, envelope, mechanism, login):
        self.passwords.append(login.password.decode())
        return AuthResult(success=True)

    def stop(self):
        if self._controller:
            self._controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown_recipients:
            return f"550 {address} is unknown"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
