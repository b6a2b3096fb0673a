"""Opens files, RTSP streams, video over HTTP and USB cameras with PyAV, which brings its own FFmpeg."""

import errno
import os
import re
from fractions import Fraction
from functools import partial
from typing import Dict, List, Optional
from urllib.parse import quote, urlsplit

import av
from av.container import InputContainer

from edge.capture.faults import (
    DEVICE_BUSY,
    DEVICE_FORBIDDEN,
    LOGIN_REFUSED,
    NO_DEVICE,
    NO_STREAM,
    NO_USB_MODE,
    NOT_A_VIDEO,
    UNREACHABLE,
    UNTRUSTED,
    CameraFault,
    CaptureError,
)
from edge.capture.readers.base import OpenMethod, PacketListener, Reader
from edge.capture.readers.files import check_end, open_file
from edge.capture.readers.pyav.containers import open_container
from edge.capture.readers.pyav.reader import PyAvReader
from edge.config.camera_source import HTTP, RTSP, RTSPS_PORT, USB
from edge.config.options import CameraConfig

_ON_CPU = "FFmpeg, decoded by the CPU"
# By default FFmpeg studies a stream for seconds. The decoder learns all that it needs from the first key frame.
_START_AT_ONCE = {"probesize": "32", "fpsprobesize": "0"}
_MAX_LOGIN_BYTES = 127  # FFmpeg's RTSP client cuts a longer one short
_RAW_FORMATS = {".264": "h264", ".h264": "h264", ".265": "hevc", ".h265": "hevc"}

_NO_RTSP_STREAM = CameraFault("failed", "it sends no video", "check the address, and that this is an RTSP port")
_NO_TRANSPORT = CameraFault("failed", "it sends no video over TCP", "allow that in its settings, and try a player")
_LONG_LOGIN = CameraFault("unauthorized", "the user and password are too long", "choose a shorter password")
_RTSP_FAULTS = {
    av.error.HTTPUnauthorizedError: LOGIN_REFUSED,
    av.error.HTTPForbiddenError: LOGIN_REFUSED,
    av.error.HTTPNotFoundError: NO_STREAM,
    av.error.HTTPBadRequestError: NO_STREAM,
    av.error.HTTPServerError: CameraFault(
        "failed", "the server reports an error", "close other viewers, or restart it"
    ),
    av.error.ConnectionRefusedError: UNREACHABLE,
}
_USB_FAULTS = {
    errno.ENOENT: NO_DEVICE,
    errno.EACCES: DEVICE_FORBIDDEN,
    errno.EBUSY: DEVICE_BUSY,
    errno.ENOSPC: CameraFault("failed", "its USB bus is full", "use MJPEG, a smaller size, or another port"),
}


def open_methods(camera: CameraConfig) -> List[OpenMethod]:
    kind = camera.source.kind
    if kind == RTSP:
        return _rtsp_methods(camera)
    if kind == USB:
        return _usb_methods(camera)
    if kind == HTTP:
        return [OpenMethod(_ON_CPU, partial(_open_http, camera))]
    return _recording_methods(camera.source.location)


def _recording_methods(path: str) -> List[OpenMethod]:
    methods = [OpenMethod(_ON_CPU, partial(_open_recording, path, None))]
    raw_format = _RAW_FORMATS.get(os.path.splitext(path)[1].lower())
    if raw_format:  # recorders put headers of their own between the frames, so only the suffix tells the format
        methods.append(OpenMethod(_ON_CPU, partial(_open_recording, path, raw_format)))
    return methods


def _open_recording(path: str, format: Optional[str], listener: Optional[PacketListener]) -> Reader:
    # FFmpeg gets a descriptor, so it goes by the content, takes no name for a pattern, and can open nothing else.
    with open_file(path) as file:
        try:
            container = open_container("fd:", {"fd": str(file.fileno()), "protocol_whitelist": "fd"}, format)
        except av.FFmpegError as error:
            check_end(path)  # an MP4 has its index at the end, and cannot be opened without it
            raise CaptureError(NOT_A_VIDEO) from error
    return PyAvReader(container, listener, path)


def _open_http(camera: CameraConfig, listener: Optional[PacketListener]) -> Reader:
    from edge.capture.readers.pyav.http_video import open_http  # imported late, because HTTP and TLS take memory

    return open_http(camera, listener)


# RTSP


def _rtsp_methods(camera: CameraConfig) -> List[OpenMethod]:
    methods = [OpenMethod(_ON_CPU, partial(_open_rtsp, camera, "tcp"))]
    if not camera.source.is_encrypted:  # over UDP, the video would travel outside of TLS
        methods.append(OpenMethod("FFmpeg over UDP, decoded by the CPU", partial(_open_rtsp, camera, "udp")))
    return methods


def _open_rtsp(camera: CameraConfig, transport: str, listener: Optional[PacketListener]) -> Reader:
    options = {"rtsp_transport": transport, "allowed_media_types": "video", **_START_AT_ONCE}
    if camera.source.is_encrypted:
        options.update(_tls_options(camera))
    try:
        container = open_container(_rtsp_url(camera), options, "rtsp")
    except av.FFmpegError as error:
        raise CaptureError(_rtsp_fault(camera, error)) from error
    return PyAvReader(container, listener)


def _rtsp_url(camera: CameraConfig) -> str:
    """Returns the address with its login. Escapes count towards FFmpeg's limit, so it has as few as can be."""
    source = camera.source_with_login()
    if source.username is None:
        return source.location
    login = f"{source.username}:{source.password or ''}"
    login = re.sub(r"[%/?#@+]", lambda match: quote(match.group(), safe=""), login)
    if len(login.encode()) > _MAX_LOGIN_BYTES:
        raise CaptureError(_LONG_LOGIN)
    return source.location.replace("://", f"://{login}@", 1)


def _tls_options(camera: CameraConfig) -> Dict[str, str]:
    if not camera.verify_certificate:
        return {"tls_verify": "0"}
    import ssl  # imported late, because it takes memory

    # The TLS library in PyAV's wheel does not know where this system keeps its authorities.
    paths = ssl.get_default_verify_paths()
    system_file = paths.cafile or os.path.join(paths.capath or "/etc/ssl/certs", "ca-certificates.crt")
    return {"tls_verify": "1", "ca_file": str(camera.ca_file or system_file)}


def _rtsp_fault(camera: CameraConfig, error: av.FFmpegError) -> CameraFault:
    if error.errno == errno.EPROTONOSUPPORT:
        return _NO_TRANSPORT
    # FFmpeg has this one number for every failure of TLS.
    if error.errno == errno.EIO and camera.source.is_encrypted and camera.verify_certificate and _speaks_tls(camera):
        return UNTRUSTED
    return _RTSP_FAULTS.get(type(error), _NO_RTSP_STREAM)


def _speaks_tls(camera: CameraConfig) -> bool:
    import ssl

    address = urlsplit(camera.source.location)
    try:
        return bool(ssl.get_server_certificate((address.hostname or "", address.port or RTSPS_PORT)))
    except OSError:
        return False


# USB


def _usb_methods(camera: CameraConfig) -> List[OpenMethod]:
    methods = []
    if camera.format != "yuyv":
        methods.append(OpenMethod("MJPEG, decoded by the CPU", partial(_open_usb, camera, "mjpeg")))
    if camera.format != "mjpeg":
        methods.append(OpenMethod("YUYV", partial(_open_usb, camera, "yuyv422")))
    if camera.format == "auto":
        methods.append(OpenMethod("the camera's own format", partial(_open_usb, camera, None)))
    return methods


def _open_usb(camera: CameraConfig, input_format: Optional[str], listener: Optional[PacketListener]) -> Reader:
    """Asks for a format, a size and a rate. The driver takes the nearest size and rate that it has."""
    options = dict(_START_AT_ONCE)
    if input_format:
        options["input_format"] = input_format
    if camera.width:
        options["video_size"] = f"{camera.width}x{camera.height}"
    if camera.fps:
        options["framerate"] = str(Fraction(camera.fps).limit_denominator(1001))
    try:
        container = open_container(camera.source.location, options, "v4l2")
    except av.FFmpegError as error:
        raise CaptureError(_USB_FAULTS.get(error.errno or 0, NO_USB_MODE)) from error
    # Where a camera lacks an uncompressed format, FFmpeg takes any other.
    if input_format == "yuyv422" and _pixel_format(container) != input_format:
        container.close()
        raise CaptureError(NO_USB_MODE)
    return PyAvReader(container, listener)


def _pixel_format(container: InputContainer) -> Optional[str]:
    """Returns the format of a camera's pixels, if it is known. PyAV 17's own `pix_fmt` crashes if it is not."""
    decoder = container.streams.video[0].codec_context
    return decoder.format.name if decoder and decoder.format else None
