"""Loads GStreamer through PyGObject, and raises ImportError if a part is missing.

The reader uses only what PyGObject 3.26 offers for GStreamer 1.14, without gst-python's overrides.
"""

import ctypes
from contextlib import contextmanager
from typing import Any, Dict, Iterator, List, Optional

import gi

from edge.capture.faults import CameraFault, CaptureError

# GStreamer links libunwind, which has functions of the same names as GCC's runtime. Unless that runtime is loaded
# first, C++ ends up with some of each, and the next exception in ONNX Runtime or TensorRT aborts the process.
ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)

try:
    gi.require_version("Gst", "1.0")
    gi.require_version("GstApp", "1.0")
    gi.require_version("GstRtsp", "1.0")
    gi.require_version("GstSdp", "1.0")
    gi.require_version("GstVideo", "1.0")
    from gi.repository import Gio, GLib, Gst, GstApp, GstRtsp, GstSdp, GstVideo
except ValueError as error:
    raise ImportError(str(error)) from None

__all__ = ["GLib", "Gio", "Gst", "GstRtsp", "GstSdp", "GstVideo"]  # so that they can be imported from here

Gst.init(None)
_library = ctypes.CDLL("libgstreamer-1.0.so.0")
_memory_view = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)
_READ_ONLY = 0x100  # Python's PyBUF_READ


class _MapInfo(ctypes.Structure):
    """GstMapInfo, as gstmemory.h declares it."""

    _fields_ = (
        ("memory", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("data", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("maxsize", ctypes.c_size_t),
        ("user_data", ctypes.c_void_p * 4),
        ("reserved", ctypes.c_void_p * 4),
    )


def seconds(time: int) -> Optional[float]:
    return None if time == Gst.CLOCK_TIME_NONE else time / Gst.SECOND


def is_key_frame(buffer: Gst.Buffer) -> bool:
    return not buffer.mini_object.flags & Gst.BufferFlags.DELTA_UNIT


def factory_name(element: Gst.Object) -> str:
    factory = element.get_factory() if isinstance(element, Gst.Element) else None
    return factory.get_name() if factory else ""


def media_type(caps: Gst.Caps) -> str:
    return caps.get_structure(0).get_name()


def set_properties(element: Gst.Element, properties: Dict[str, Any]) -> None:
    """Sets those properties that the element has. They differ between releases, of NVIDIA's elements above all."""
    for name, value in properties.items():
        if element.find_property(name):
            element.set_property(name, value)


def elements_in(pipeline: Gst.Bin) -> List[Gst.Element]:
    """Returns all elements of a pipeline, the last that was added first."""
    elements: List[Gst.Element] = []
    pipeline.iterate_recurse().foreach(elements.append)
    return elements


def pull_sample(sink: Gst.Element, nanoseconds: int) -> Optional[Gst.Sample]:
    """Waits so long for an appsink's next sample.

    PyGObject 3.26 holds Python's lock while it emits a signal. Waiting in the signal `try-pull-sample` would therefore
    stop every probe and handler on GStreamer's threads, and with them the frame that is waited for.
    """
    return GstApp.AppSink.try_pull_sample(sink, nanoseconds)


@contextmanager
def mapped(buffer: Gst.Buffer) -> Iterator[memoryview]:
    """Gives a buffer's bytes, which are valid only inside the `with`. PyGObject's own `map` would copy them."""
    address = ctypes.c_void_p(hash(buffer))  # PyGObject hashes a C structure as its address
    info = _MapInfo()
    if not _library.gst_buffer_map(address, ctypes.byref(info), int(Gst.MapFlags.READ)):
        raise CaptureError(CameraFault("failed", "the CPU cannot read its frames", "convert them to video/x-raw"))
    try:
        yield _memory_view(info.data, info.size, _READ_ONLY) if info.size else memoryview(b"")
    finally:
        _library.gst_buffer_unmap(address, ctypes.byref(info))
