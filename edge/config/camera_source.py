"""Parses a camera's `source`, and keeps its secrets out of messages."""

import os
import re
from pathlib import Path
from typing import NamedTuple, Optional

from edge.core.errors import UserError
from edge.util.masking import mask, passwords_in, path_parts_in, pipeline_values, show_pipeline
from edge.util.urls import Address, parse_address

# The kinds of source.
CSI = "csi"
USB = "usb"
RTSP = "rtsp"
HTTP = "http"
PIPELINE = "gst"
RECORDING = "recording"  # a video, a picture or a folder

PIPELINE_PREFIX = "gst:"
CSI_SIZE = (1280, 720)  # what a CSI camera is asked for, unless its options give a size
RTSP_PORT = 554
RTSPS_PORT = 322
_NETWORK_SCHEMES = {"rtsp": RTSP, "rtsps": RTSP, "http": HTTP, "https": HTTP}


class Source(NamedTuple):
    kind: str
    location: str  # a sensor number, a path, a pipeline, or a URL without its credentials
    username: Optional[str] = None
    password: Optional[str] = None

    @property
    def _address(self) -> Address:
        return Address(self.location, self.username, self.password)

    @property
    def is_hls(self) -> bool:
        return self.kind == HTTP and ".m3u8" in self.location.lower()

    @property
    def is_encrypted(self) -> bool:
        return self.kind in (RTSP, HTTP) and self.location.lower().startswith(("rtsps:", "https:"))

    def mask(self, text: str) -> str:
        """Removes this source's secrets from what a library or a server said about it."""
        if self.kind in (RTSP, HTTP):
            return self._address.mask(text)
        if self.kind != PIPELINE:
            return mask(text)
        passwords = [self.password or "", *passwords_in(self._address.with_login())]
        return mask(text, passwords, path_parts_in(self.location) + pipeline_values(self.location))

    def __str__(self) -> str:
        """Returns the form that may be shown, without secrets."""
        if self.kind == PIPELINE:
            return PIPELINE_PREFIX + show_pipeline(self.location)
        if self.kind == CSI:
            return f"csi://{self.location}"
        if self.kind in (RTSP, HTTP):
            return str(self._address)
        return self.location

    def __repr__(self) -> str:
        return str(self)


def is_mistyped_address(path: str, folder: Path) -> bool:
    """Tells whether a path is really an address. Messages quote a path whole, which would reveal an address's key."""
    if re.search(r"(?i)://|^(rtsps?|https?)(:|//)", path):
        return True
    host = re.match(r"([0-9]+(\.[0-9]+){3}|[\w.-]+:[0-9]+)(?=[/?])", path)
    return host is not None and not os.path.lexists(folder / host.group())


def parse_source(text: str, folder: Path) -> Source:
    """Returns the source that a text names. A relative path starts at `folder`. Raises UserError."""
    if text.startswith(PIPELINE_PREFIX):
        return _parse_pipeline(text)
    if re.fullmatch(r"[0-9]{1,9}", text):
        return Source(USB, f"/dev/video{int(text)}")
    path = os.path.join(folder, text)
    if re.match(r"/dev/(video|v4l/)", text) or os.path.realpath(path).startswith("/dev/video"):
        return _parse_device(path)
    if re.match(r"[a-zA-Z][\w+]*://", text):
        return _parse_url(text)
    return _parse_recording(text, folder)


def _parse_pipeline(text: str) -> Source:
    pipeline = text[len(PIPELINE_PREFIX) :].strip()
    if not pipeline:
        raise UserError("the pipeline is empty; write it after gst:")
    return Source(PIPELINE, pipeline)


def _parse_device(path: str) -> Source:
    """Returns a USB source whose path is safe to put into a pipeline. A link is followed only if its own is not."""
    for candidate in (path, os.path.realpath(path)):
        if re.fullmatch(r"[\w/.:+=@#-]+", candidate):
            return Source(USB, candidate)
    raise UserError("a camera's device path has no spaces or quotes; see `ls /dev/v4l/by-id`")


def _parse_url(text: str) -> Source:
    scheme, _, rest = text.partition("://")
    scheme = scheme.lower()
    if scheme == "csi":
        if not re.fullmatch(r"[0-9]{1,9}", rest):
            raise UserError("csi:// is followed by the sensor's number; write csi://0")
        return Source(CSI, str(int(rest)))
    if scheme not in _NETWORK_SCHEMES:
        raise UserError(
            f"{scheme}:// is not a kind of source; use csi://0, /dev/video0, rtsp://, http://, a path or gst:<pipeline>"
        )
    address = parse_address(text)
    return Source(_NETWORK_SCHEMES[scheme], address.location, address.username, address.password)


def _parse_recording(text: str, folder: Path) -> Source:
    has_broken_scheme = re.match(r"(?i)(rtsps?|https?|csi)[:/\\]", text)
    starts_with_login = re.match(r"[^\s/]+:\S*@", text)
    if has_broken_scheme or starts_with_login or is_mistyped_address(text, folder):
        raise UserError(
            "this looks like an address with a broken start; begin it with rtsp://, http:// or csi://, "
            "or a pipeline with gst:"
        )
    return Source(RECORDING, os.path.abspath(folder / os.path.expanduser(text)))
