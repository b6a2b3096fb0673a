"""Finds out why Apprise could not send a message, without a word of the address or of the service's answer.

Apprise returns only False. It logs the cause, though, so that is read from its log and from the exception that it is
handling as it logs.
"""

import enum
import logging
import os
import re
import smtplib
import socket
import ssl
import sys
import threading
from contextlib import contextmanager
from typing import Iterator, NamedTuple, Optional

import requests

from edge.util.http import root_cause
from edge.util.tls import is_untrusted_certificate

_HTTP_STATUS = re.compile(r"error=([1-5][0-9]{2})")  # ntfy adds two digits of its own
_MATRIX_429 = "requested we throttle back"  # that entry has no status
_HTTP_OUTAGES = (408, 425, 429, 502, 503, 504)
_CHECK_ADDRESS = "check the address, the network, and that the service runs"
_CHECK_LOGIN = "check the login or token in the address"
_CHECK_RECIPIENT = "check the address, with its token and its recipient"
_WAIT = "wait, or see the service's own log"


class FailureKind(enum.Enum):
    OUTAGE = enum.auto()  # no other message would have fared better
    NO_ANSWER = enum.auto()  # which may also come of a picture that is too large for the line or the server
    REFUSAL = enum.auto()  # of the message or of the address: services answer both in the same way
    UNCLEAR = enum.auto()


class SendFailure(NamedTuple):
    kind: FailureKind
    cause: str
    remedy: str
    reached_some: bool = False  # an address may name several recipients

    @property
    def is_outage(self) -> bool:
        return self.kind is FailureKind.OUTAGE

    @property
    def is_refusal(self) -> bool:
        return self.kind is FailureKind.REFUSAL

    @property
    def may_blame_text(self) -> bool:
        return self.kind in (FailureKind.REFUSAL, FailureKind.UNCLEAR)


class SendEvidence:
    """What Apprise has let slip during one attempt."""

    def __init__(self) -> None:
        self.error: Optional[BaseException] = None
        self.http_status: Optional[int] = None
        self.reached_some = False

    def note(self, record: logging.LogRecord) -> None:
        _, error, _ = sys.exc_info()
        if isinstance(error, OSError):  # as those of `requests` and smtplib are, too
            self.error = self.error or error
        if record.levelno == logging.INFO and str(record.msg).startswith("Sent "):
            self.reached_some = True
        if record.levelno >= logging.WARNING:
            text = _formatted(record)
            statuses = _HTTP_STATUS.findall(text)
            if statuses:
                self.http_status = int(statuses[-1])
            elif _MATRIX_429 in text:
                self.http_status = 429

    def failure(self) -> SendFailure:
        if self.error:
            failure = _explain_error(self.error)
        elif self.http_status:
            failure = _explain_http_status(self.http_status)
        else:
            failure = SendFailure(FailureKind.UNCLEAR, "Apprise gives no reason that can be shown", _CHECK_RECIPIENT)
        return failure._replace(reached_some=self.reached_some)


def _formatted(record: logging.LogRecord) -> str:
    try:
        return record.getMessage()
    except (TypeError, ValueError):  # some of Apprise's entries have arguments that do not fit their text
        return ""


class _EvidenceHandler(logging.Handler):
    """Gives each of Apprise's log entries to the attempt of the thread that made it."""

    def __init__(self) -> None:
        super().__init__()
        self.of_thread = threading.local()

    def emit(self, record: logging.LogRecord) -> None:
        evidence = getattr(self.of_thread, "evidence", None)
        if evidence:
            evidence.note(record)


_handler = _EvidenceHandler()
logging.getLogger("apprise").addHandler(_handler)
logging.getLogger("apprise").setLevel(logging.DEBUG)  # for some errors, there is only an entry of that level


@contextmanager
def gathering_evidence() -> Iterator[SendEvidence]:
    """Yields what Apprise lets slip on this thread. Any exception ends there too, since its text may be a secret."""
    evidence = SendEvidence()
    _handler.of_thread.evidence = evidence
    try:
        yield evidence
    except Exception as error:
        evidence.error = evidence.error or error
    finally:
        _handler.of_thread.evidence = None


def _explain_http_status(status: int) -> SendFailure:
    cause = f"the service answers HTTP {status}"
    if status in (401, 407):
        return SendFailure(FailureKind.OUTAGE, cause, _CHECK_LOGIN)
    if status in _HTTP_OUTAGES:
        return SendFailure(FailureKind.OUTAGE, cause, _WAIT)
    if status >= 500:
        return SendFailure(FailureKind.UNCLEAR, cause, _WAIT)
    return SendFailure(FailureKind.REFUSAL, cause, _CHECK_RECIPIENT)


def _explain_smtp_code(code: int, is_about_message: bool) -> SendFailure:
    cause = f"the mail server answers {code}"
    if code in (530, 534, 535):
        return SendFailure(FailureKind.OUTAGE, cause, _CHECK_LOGIN)
    if code < 500:
        return SendFailure(FailureKind.OUTAGE, cause, _WAIT)
    kind = FailureKind.REFUSAL if is_about_message else FailureKind.OUTAGE
    return SendFailure(kind, cause, "check the sender and the recipient in the address")


def _explain_error(wrapped: BaseException) -> SendFailure:
    if isinstance(wrapped, smtplib.SMTPRecipientsRefused):
        codes = [code for code, _ in wrapped.recipients.values()]
        return _explain_smtp_code(min(codes, default=550), is_about_message=True)
    if isinstance(wrapped, smtplib.SMTPResponseException):
        # A mail that is too large is refused along with its sender.
        is_about_message = isinstance(wrapped, (smtplib.SMTPDataError, smtplib.SMTPSenderRefused))
        return _explain_smtp_code(wrapped.smtp_code, is_about_message)
    if isinstance(wrapped, smtplib.SMTPNotSupportedError):
        return SendFailure(FailureKind.OUTAGE, "the mail server lacks STARTTLS or logins", "check its port and mode")
    if isinstance(wrapped, requests.ConnectTimeout):
        return SendFailure(FailureKind.OUTAGE, "connecting timed out", _CHECK_ADDRESS)
    if isinstance(wrapped, smtplib.SMTPServerDisconnected):
        return _explain_network_error(wrapped.__context__ or ConnectionResetError())
    return _explain_network_error(root_cause(wrapped))


def _explain_network_error(error: BaseException) -> SendFailure:
    if is_untrusted_certificate(error):
        remedy = "check the board's date and the host's name, or add its authority to the system's"
        return SendFailure(FailureKind.OUTAGE, "the service's certificate is not trusted", remedy)
    if isinstance(error, ssl.SSLError):
        return SendFailure(FailureKind.NO_ANSWER, f"TLS failed ({error.reason})", "check the scheme and the port")
    if isinstance(error, socket.timeout):
        return SendFailure(FailureKind.NO_ANSWER, "timed out without an answer", _CHECK_ADDRESS)
    if isinstance(error, (ConnectionResetError, BrokenPipeError)):
        return SendFailure(FailureKind.NO_ANSWER, "the connection was closed without an answer", _CHECK_ADDRESS)
    if isinstance(error, socket.gaierror):
        return SendFailure(FailureKind.OUTAGE, "its host's name is not found", _CHECK_ADDRESS)
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return SendFailure(FailureKind.OUTAGE, os.strerror(error.errno).lower(), _CHECK_ADDRESS)
    return SendFailure(FailureKind.UNCLEAR, f"it failed with {type(error).__name__}", _CHECK_ADDRESS)
