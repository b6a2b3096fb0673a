"""Fetches a camera's addresses over HTTP, and words what goes wrong."""

import os
import socket
import ssl
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from typing import Iterator, Mapping, Optional
from urllib.error import URLError

from edge.capture.faults import (
    BAD_CA_FILE,
    LOGIN_REFUSED,
    NO_ENCRYPTION,
    NO_STREAM,
    UNTRUSTED,
    CameraFault,
    CaptureError,
    connection_fault,
)
from edge.capture.readers.base import Delivery
from edge.config.options import CameraConfig
from edge.util.http_device import DeviceClient, ProxyError, RedirectError
from edge.util.tls import is_untrusted_certificate
from edge.util.urls import Address

_PARTIAL_CONTENT = 206
_STATUS_FAULTS = {401: LOGIN_REFUSED, 403: LOGIN_REFUSED, 404: NO_STREAM, 410: NO_STREAM}
_NO_RANGES = CameraFault("failed", "its server does not send the parts of a file that are asked for", "download it")
_NO_PROXY = CameraFault("absent", "the proxy in http_proxy does not reach it", "add its host to no_proxy")


class CameraClient:
    def __init__(self, camera: CameraConfig) -> None:
        source = camera.source_with_login()
        address = Address(source.location, source.username, source.password)
        try:
            self._client = DeviceClient(address, camera.ca_file, camera.verify_certificate)
        except OSError:
            raise CaptureError(BAD_CA_FILE) from None

    def get(
        self, url: str, headers: Optional[Mapping[str, str]] = None, timeout: Optional[float] = None
    ) -> HTTPResponse:
        """Returns a successful answer, or raises CaptureError. Read its body within `typed_faults`, and close it."""
        with typed_faults():
            response = self._client.get(url, headers or {}, timeout)
        status = response.status
        if 200 <= status < 300:
            return response
        response.close()
        other = CameraFault("failed", f"it answers with status {status}", "check the address, and close other viewers")
        raise CaptureError(_STATUS_FAULTS.get(status, other))


class HttpFile:
    """The body of an answer, with the methods of a file that the readers call."""

    def __init__(self, client: CameraClient, url: str, offset: int = 0) -> None:
        self.url = url
        self._client = client
        self._request(offset)
        self.url = self._response.geturl()  # after any redirect
        length = self._response.headers.get("Content-Length", "")
        takes_ranges = self._response.headers.get("Accept-Ranges") == "bytes" and length.isdigit()
        self._size = offset + int(length) if takes_ranges else None
        # A length alone proves nothing, since some cameras state a huge one for a live stream.
        is_file = takes_ranges or (length.isdigit() and "Last-Modified" in self._response.headers)
        self.delivery = Delivery.ON_DEMAND if is_file else Delivery.LIVE

    def _request(self, offset: int) -> None:
        self._response = self._client.get(self.url, {"Range": f"bytes={offset}-"} if offset else {})
        if offset and self._response.status != _PARTIAL_CONTENT:
            self.close()
            raise CaptureError(_NO_RANGES)
        self._unread = b""
        self._received_to = offset
        self._position = offset

    def starts_with(self, start: bytes) -> bool:
        with typed_faults():
            self._unread = self._response.read(len(start))
        return self._unread == start

    def read(self, size: int) -> bytes:
        if self._size is not None and self._position >= self._size:
            return b""
        if self._position != self._received_to:
            self.close()
            self._request(self._position)
        with typed_faults():
            data = self._unread or self._response.read1(size)
        self._unread = b""
        self._position += len(data)
        self._received_to = self._position
        return data

    def seekable(self) -> bool:
        """An MP4 may have its index at the end."""
        return self._size is not None

    def seek(self, offset: int, whence: int) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size or 0}
        self._position = origins[whence] + offset
        return self._position

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        self._response.close()


@contextmanager
def typed_faults() -> Iterator[None]:
    """Turns the libraries' errors, whose texts quote the address, into CaptureError."""
    try:
        yield
    except RedirectError as error:
        raise CaptureError(CameraFault("failed", str(error), "give the stream's own address")) from None
    except ProxyError:
        raise CaptureError(_NO_PROXY) from None
    except (OSError, HTTPException, ValueError) as error:
        raise CaptureError(_network_fault(error)) from None


def _network_fault(error: Exception) -> CameraFault:
    cause = error.reason if isinstance(error, URLError) else error
    if is_untrusted_certificate(cause):
        return UNTRUSTED
    if isinstance(error, URLError) and isinstance(cause, ssl.SSLError):
        return NO_ENCRYPTION
    if isinstance(cause, socket.timeout):
        return CameraFault("stalled", "it does not answer in time", "restart the camera, or raise stall_after")
    if isinstance(cause, UnicodeError) and "idna" in str(cause):  # from encoding the host's name
        return connection_fault(cause)
    has_broken_off = isinstance(cause, (ConnectionResetError, ssl.SSLError))
    if isinstance(cause, OSError) and cause.errno is not None and not has_broken_off:
        return connection_fault(cause)
    return CameraFault("failed", "its answer breaks off, or is not HTTP", "check the port, and close other viewers")
