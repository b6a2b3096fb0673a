"""The ways in which a source fails, each with its cause and its remedy."""

import errno
import os
import socket
from pathlib import Path
from typing import NamedTuple, Optional

from edge.config.camera_source import CSI, PIPELINE, RECORDING, USB, Source
from edge.core.errors import UserError


class CameraFault(NamedTuple):
    """The cause and the remedy are always in edge's own words, since they are shown in place of the picture."""

    kind: str  # one word, for programs. docs/cameras.md lists them
    cause: str
    remedy: str
    detail: str = ""  # for health and the log, such as the system's words. Never a library's, which may quote a secret

    @property
    def detailed_cause(self) -> str:
        return f"{self.cause} ({self.detail})" if self.detail else self.cause


class CaptureError(UserError):
    """A source cannot be read, or not to its end. With a `path`, the message starts with that."""

    def __init__(self, fault: CameraFault, path: Optional[Path] = None) -> None:
        super().__init__(fault, path)
        self.fault = fault
        self._path = path

    def __str__(self) -> str:
        message = f"{self.fault.detailed_cause}; {self.fault.remedy}"
        return f"{self._path}: {message}" if self._path else message


LOGIN_REFUSED = CameraFault("unauthorized", "it refuses the user or password", "correct them")
NO_STREAM = CameraFault("no_stream", "the server has no stream at this path", "check the path, and its publisher")
UNTRUSTED = CameraFault(
    "certificate",
    "its certificate is not trusted, or is not for this address",
    "name it or its authority in ca_file, or set verify_certificate: false",
    "edge checks that since release 0.3",
)
NO_ENCRYPTION = CameraFault(
    "failed", "no encrypted connection can be agreed on", "check that this is the camera's port for encrypted video"
)
BAD_CA_FILE = CameraFault("certificate", "its ca_file cannot be read, or holds no PEM certificate", "correct that")
NO_DEVICE = CameraFault("absent", "the device is absent", "plug it in; a /dev/v4l/by-id/ path survives renumbering")
DEVICE_BUSY = CameraFault("failed", "another program has it", "stop that program")
DEVICE_FORBIDDEN = CameraFault("failed", "this user may not open it", "add the user to the group `video`")
NO_USB_MODE = CameraFault("failed", "it gives no video in this format", "see `v4l2-ctl --list-formats-ext`")
NO_FRAME = CameraFault("failed", "it gives no frame", "check that it is a video, and that a player can show it")
NOT_JPEG = CameraFault("failed", "it sends neither MJPEG nor a JPEG", "check the address")

_INSTALL_PYGOBJECT = (
    "run `sudo apt install python3-gi gir1.2-gst-plugins-base-1.0 gstreamer1.0-plugins-good gstreamer1.0-plugins-bad "
    "gstreamer1.0-libav`, and let edge's virtual environment use the system's packages (see docs/install.md)"
)
NEEDS_PYGOBJECT = CameraFault(
    "plugin", "it is read with GStreamer through PyGObject, which this Python lacks", _INSTALL_PYGOBJECT
)
NEEDS_PYAV_OR_PYGOBJECT = CameraFault(
    "plugin",
    "cameras are read with PyAV or PyGObject, and this Python has neither",
    f"install edge on Python 3.10 or later, which brings PyAV; or {_INSTALL_PYGOBJECT}",
)
CUT_OFF = CameraFault("failed", "it breaks off before its end", "copy or record it again")
NOT_A_VIDEO = CameraFault("failed", "no frame can be decoded", "check that it is a whole video or picture")

UNREACHABLE = CameraFault("absent", "the server cannot be reached", "check its power, its address and the network")
_UNKNOWN_HOST = CameraFault("absent", "its host name is not found", "check the name and DNS, or give its IP address")
_REFUSED = CameraFault(
    "absent", "nothing accepts connections at its port", "check the port, and that the camera's stream is turned on"
)
_NO_ROUTE = CameraFault(
    "absent", "the network does not reach its address", "check its power, its address, and the cable or Wi-Fi"
)
_NO_ANSWER = CameraFault("absent", "nothing answers at its address", "check its power, its address and any firewall")
_CONNECTION_FAULTS = {
    errno.ECONNREFUSED: _REFUSED,
    errno.EHOSTUNREACH: _NO_ROUTE,
    errno.EHOSTDOWN: _NO_ROUTE,
    errno.ENETUNREACH: _NO_ROUTE,
    errno.ENETDOWN: _NO_ROUTE,
    errno.ETIMEDOUT: _NO_ANSWER,
}

_NO_FILE = CameraFault("failed", "there is no such file", "check the name")
_FILE_FORBIDDEN = CameraFault("failed", "this user may not read it", "make it readable for this user")
_FILE_UNREADABLE = CameraFault("failed", "it cannot be read", "check the name and the disk")
_FILE_FAULTS = {
    errno.ENOENT: _NO_FILE,
    errno.ENOTDIR: _NO_FILE,
    errno.EACCES: _FILE_FORBIDDEN,
    errno.EPERM: _FILE_FORBIDDEN,
}

CRASH_REMEDY = "check free memory; if it happens again, report it with what `edge run -v` logs"

_GENERAL_REMEDIES = {
    CSI: "check the ribbon cable and that no other program has the camera, then restart nvargus-daemon",
    USB: "check that it is plugged in, that no other program has it, and that this user is in the group `video`",
    PIPELINE: "try the pipeline with gst-launch-1.0",
    RECORDING: "check that it is a whole video or picture",
}


def system_words(error: BaseException) -> str:
    """Returns the system's text for an error's number, which holds no address or path, or else the error's type."""
    if isinstance(error, socket.gaierror):
        return error.strerror or ""
    if isinstance(error, OSError) and error.errno and error.errno in errno.errorcode:
        return os.strerror(error.errno)
    return type(error).__name__


def connection_fault(error: BaseException) -> CameraFault:
    """Returns the fault of a server that could not be connected to."""
    if isinstance(error, UnicodeError):  # a name that DNS cannot hold, such as `gate..local`
        return _UNKNOWN_HOST
    if isinstance(error, socket.timeout):
        return _NO_ANSWER
    if isinstance(error, socket.gaierror):
        fault = _UNKNOWN_HOST
    else:
        fault = _CONNECTION_FAULTS.get(getattr(error, "errno", 0), UNREACHABLE)
    return fault._replace(detail=system_words(error))


def file_fault(error: OSError) -> CameraFault:
    """Returns the fault of a recording, or a folder of them, that could not be opened or read."""
    return _FILE_FAULTS.get(error.errno or 0) or _FILE_UNREADABLE._replace(detail=system_words(error))


def general_remedy(source: Source) -> str:
    """Returns what the user can try when the cause of a fault is unknown."""
    return _GENERAL_REMEDIES.get(source.kind, "check the address, the camera and the network")
