"""Sends messages to one Apprise address. Import it only when `notify` is on, since Apprise takes time and memory."""

import tempfile
from typing import Any, NamedTuple, Optional

import apprise
from apprise.attachment.file import AttachFile

from edge.config.notify_addresses import scheme_of
from edge.outputs import network
from edge.outputs.notify import services
from edge.outputs.notify.certificates import checking_certificates
from edge.outputs.notify.failures import FailureKind, SendFailure, gathering_evidence
from edge.outputs.notify.messages import Message
from edge.util.apprise_library import parse_service
from edge.util.worker import WorkerError

_NO_ROOM_FOR_PICTURE = SendFailure(FailureKind.REFUSAL, "/dev/shm takes no file", "check free memory and /dev/shm")


class MessageOutcome(NamedTuple):
    """How a message has fared."""

    failure: Optional[SendFailure] = None  # of the text
    picture_failure: Optional[SendFailure] = None  # why the text went alone


class AppriseClient:
    """No text that it returns or raises has more of the address than its scheme."""

    def __init__(self, address: str) -> None:
        self._scheme = scheme_of(address)
        service = parse_service(address)
        if service is None:
            raise WorkerError(f"Apprise does not accept this {self._scheme}:// address", "run `edge config check`")
        self._service: Any = service
        # Apprise would put up to 5.5 s between two messages, and far more after the clock was set back. Summaries
        # keep messages few, and a service that finds them too many answers 429, after which the worker pauses.
        service.throttle = lambda last_io=None, wait=None: None
        # Apprise waits for 4 s, and a message whose answer comes later would be sent again and again.
        if "cto=" not in address:
            service.socket_connect_timeout = max(service.socket_connect_timeout, network.TIMEOUT)
        if "rto=" not in address:
            service.socket_read_timeout = max(service.socket_read_timeout, network.TIMEOUT)
        services.adjust(service)

    @property
    def takes_pictures(self) -> bool:
        return services.takes_pictures(self._service)

    def deliver(self, message: Message, jpeg: Optional[bytes], suspect_picture: bool) -> MessageOutcome:
        """Sends a message, and sees to it that its text arrives if the service refuses the picture.

        With `suspect_picture`, it does so after any failure that the picture may have caused.
        """
        if not (jpeg and self.takes_pictures):
            return MessageOutcome(self._send(message))
        failure = self._send_with_picture(message, jpeg)
        if failure is None or not (failure.is_refusal or suspect_picture):
            return MessageOutcome(failure)
        if failure.reached_some:
            if len(self._service) > 1:  # another try would repeat the message to the recipients who have it
                return MessageOutcome(failure)
            if services.sends_text_first(self._service):
                return MessageOutcome(picture_failure=failure)
        elif failure.is_outage:
            return MessageOutcome(failure)
        return MessageOutcome(self._send(message), picture_failure=failure)

    def error_for(self, failure: SendFailure, what: str = "cannot send") -> WorkerError:
        return WorkerError(f"{what} to the {self._scheme}:// address: {failure.cause}", failure.remedy)

    def _send_with_picture(self, message: Message, jpeg: bytes) -> Optional[SendFailure]:
        """Puts the picture in a file, since many services take none from memory. It needs no disk, and has no name."""
        try:
            with tempfile.TemporaryFile(dir="/dev/shm") as file:
                file.write(jpeg)
                file.flush()
                picture = AttachFile(f"/proc/self/fd/{file.fileno()}", name="picture.jpg", mimetype="image/jpeg")
                return self._send(message, apprise.AppriseAttachment(picture))
        except OSError:
            return _NO_ROOM_FOR_PICTURE

    def _send(self, message: Message, attachment: Any = None) -> Optional[SendFailure]:
        body = services.body_for(self._service, message)
        is_sent = False
        with gathering_evidence() as evidence, checking_certificates(self._service):
            # Apprise.notify would use a pool of threads that all addresses share, and that holds up the exit.
            is_sent = self._service.notify(
                title=message.title, body=body.text, attach=attachment, body_format=body.format
            )
        return None if is_sent else evidence.failure()
