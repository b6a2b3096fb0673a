"""Words the errors on a GStreamer pipeline's bus, by their domains and codes."""

import os
from typing import Any, List

from edge.capture.faults import (
    DEVICE_BUSY,
    DEVICE_FORBIDDEN,
    LOGIN_REFUSED,
    NO_DEVICE,
    NO_FRAME,
    NO_STREAM,
    NO_USB_MODE,
    NOT_A_VIDEO,
    UNREACHABLE,
    UNTRUSTED,
    CameraFault,
    general_remedy,
)
from edge.capture.readers.gstreamer.bindings import Gst, factory_name
from edge.capture.readers.gstreamer.pipeline import PLUGIN_REMEDY, CameraPipeline
from edge.config.camera_source import RECORDING, USB, Source

_NETWORK_SOURCES = ("rtspsrc", "souphttpsrc")
_NO_PLUGIN = CameraFault("plugin", "GStreamer lacks a plugin for its container or codec", PLUGIN_REMEDY)


def is_resource_error(message: Gst.Message) -> bool:
    """Tells whether an error is about the camera, the server or the file, and not about what they gave."""
    error, _ = message.parse_error()
    is_source = message.src.flags & Gst.ElementFlags.SOURCE
    return bool(is_source) and error.matches(Gst.ResourceError.quark(), error.code)


def fault_of(messages: List[Gst.Message], pipeline: CameraPipeline, source: Source) -> CameraFault:
    """Returns the most telling fault. One failure often causes several errors, in any order."""
    errors = [message.parse_error()[0] for message in messages]

    def any_is(*codes: Any) -> bool:
        return any(error.matches(type(code).quark(), code) for error in errors for code in codes)

    is_from_network = any(factory_name(message.src) in _NETWORK_SOURCES for message in messages)
    if pipeline.http_feed and pipeline.http_feed.fault:
        return pipeline.http_feed.fault
    if pipeline.rtsp and pipeline.rtsp.refused_certificate:
        return UNTRUSTED
    if is_from_network and any_is(Gst.ResourceError.NOT_AUTHORIZED):
        return LOGIN_REFUSED
    if is_from_network and any_is(Gst.ResourceError.NOT_FOUND):
        return NO_STREAM
    if is_from_network and any_is(Gst.ResourceError.OPEN_READ_WRITE):
        return UNREACHABLE
    if pipeline.fault:
        return pipeline.fault
    if any_is(Gst.CoreError.MISSING_PLUGIN):
        return _NO_PLUGIN
    if any_is(Gst.ResourceError.BUSY):
        return DEVICE_BUSY
    if source.kind == USB and not os.path.exists(source.location):
        return NO_DEVICE
    if source.kind == USB and not os.access(source.location, os.R_OK | os.W_OK):
        return DEVICE_FORBIDDEN
    if source.kind == USB and any_is(Gst.ResourceError.SETTINGS):
        return NO_USB_MODE
    if source.kind == RECORDING:
        return NOT_A_VIDEO
    if any_is(Gst.StreamError.TYPE_NOT_FOUND, Gst.StreamError.WRONG_TYPE) or not errors:
        return NO_FRAME
    return CameraFault("failed", "it cannot be opened, or has broken off", general_remedy(source))
