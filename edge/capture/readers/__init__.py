"""Chooses the reader for a source, and opens the source with it.

A reader's module is imported only when its turn comes, so that a capture process loads no library that it does not use.
"""

import importlib
from typing import Iterable, Iterator, List, NamedTuple, Optional

from edge.capture.faults import NEEDS_PYAV_OR_PYGOBJECT, NEEDS_PYGOBJECT, NO_FRAME, NOT_JPEG, CaptureError
from edge.capture.readers.base import OpenMethod, PacketListener, Reader, StreamFrame
from edge.capture.readers.encoder import OpenEncoder
from edge.config.camera_source import CSI, HTTP, PIPELINE, RECORDING
from edge.config.options import CameraConfig

# Another method would meet the same fault, and each refused login brings a camera closer to locking its account.
_FINAL_FAULTS = ("unauthorized", "certificate", "no_stream", "absent")


class OpenSource(NamedTuple):
    """A source that works. The caller must close its reader."""

    method: OpenMethod
    reader: Reader
    first_frame: StreamFrame


def has_reader(name: str) -> bool:
    """Tells whether the library of the reader `pyav` or `gstreamer` can be used. It loads that library."""
    try:
        importlib.import_module(f"{__name__}.{name}")
    except ImportError:
        return False
    return True


def open_methods_for(camera: CameraConfig, jetson: bool) -> Iterator[OpenMethod]:
    """Yields the ways to open a source, best first. Raises CaptureError on reaching one whose library is missing."""
    kind = camera.source.kind
    if kind == HTTP:
        from edge.capture.readers.http import jpeg_reader

        for method in jpeg_reader.open_methods(camera):
            yield method._replace(passes_on=NOT_JPEG)

    only_gstreamer = jetson or kind in (CSI, PIPELINE)
    if not only_gstreamer and has_reader("pyav"):
        from edge.capture.readers import pyav

        yield from pyav.open_methods(camera)
        return

    if has_reader("gstreamer"):
        from edge.capture.readers import gstreamer

        yield from gstreamer.open_methods(camera, jetson)
    elif kind != RECORDING:
        raise CaptureError(NEEDS_PYGOBJECT if only_gstreamer else NEEDS_PYAV_OR_PYGOBJECT)

    if kind == RECORDING:
        from edge.capture.readers import opencv

        yield from opencv.open_methods(camera)


def encoders_for(jetson: bool) -> List[OpenEncoder]:
    """Returns the installed H.264 encoders, best first. It loads their library."""
    if not jetson and has_reader("pyav"):
        from edge.capture.readers.pyav import encoder as pyav_encoder

        if pyav_encoder.encoders():
            return pyav_encoder.encoders()
    if has_reader("gstreamer"):
        from edge.capture.readers.gstreamer import encoder as gstreamer_encoder

        return gstreamer_encoder.encoders(jetson)
    return []


def open_source(methods: Iterable[OpenMethod], on_packet: Optional[PacketListener] = None) -> OpenSource:
    """Opens a source with the first method that gives a frame. If none does, it raises the last one's CaptureError."""
    last_error = CaptureError(NO_FRAME)
    for method in methods:
        try:
            return _open_with(method, on_packet)
        except CaptureError as error:
            if error.fault.kind in _FINAL_FAULTS or method.passes_on not in (None, error.fault):
                raise
            last_error = error
    raise last_error


def _open_with(method: OpenMethod, on_packet: Optional[PacketListener]) -> OpenSource:
    reader = method.open(on_packet)
    try:
        first_frame = reader.read()
        if first_frame is None:
            raise CaptureError(NO_FRAME)
    except BaseException:  # SIGTERM must release the camera too
        reader.close()
        raise
    return OpenSource(method, reader, first_frame)
