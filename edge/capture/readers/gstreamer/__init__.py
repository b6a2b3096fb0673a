"""Reads cameras, streams and video files with GStreamer, and with a Jetson's hardware where it can."""

import math
import re
import time
from functools import partial
from pathlib import Path
from typing import List, Optional

import numpy as np

from edge.capture.faults import CaptureError
from edge.capture.readers.base import Delivery, OpenMethod, PacketListener, Reader, StreamFrame
from edge.capture.readers.files import check_end, open_file, orientation_of
from edge.capture.readers.gstreamer.bindings import Gst, pull_sample, seconds
from edge.capture.readers.gstreamer.faults import fault_of, is_resource_error
from edge.capture.readers.gstreamer.nvidia import has_hardware_decoder
from edge.capture.readers.gstreamer.packets import DecoderInput
from edge.capture.readers.gstreamer.pictures import picture_of
from edge.capture.readers.gstreamer.pipeline import CameraPipeline, PipelineRoute
from edge.config.camera_source import CSI, PIPELINE, RECORDING, RTSP, USB
from edge.config.options import CameraConfig

_POLL_NANOSECONDS = 100_000_000  # Python handles signals only between calls into GStreamer
# decodebin can lose an error that a demuxer reports at once, and then waits for ever.
_SECONDS_TO_FIND_VIDEO_IN_A_FILE = 10
_QUEUED_FRAMES = 4  # of a live source, so that frames which arrive together are not lost


def open_methods(camera: CameraConfig, jetson: bool) -> List[OpenMethod]:
    """Returns the ways to open a source, best first. Each falls back from the hardware to the CPU by itself."""
    hardware = jetson and has_hardware_decoder()
    kind = camera.source.kind
    if kind == CSI:
        routes = {"Argus": PipelineRoute()}
    elif kind == PIPELINE:
        # Only nvvidconv reads the hardware's memory, and it reads little else.
        may_use_its_memory = re.search(r"(^|!)\s*nv|decodebin|NVMM", camera.source.location) is not None
        routes = {"the given pipeline": PipelineRoute(hardware and may_use_its_memory)}
    elif kind == USB:
        routes = {}
        if camera.format != "yuyv":
            routes["GStreamer, MJPEG"] = PipelineRoute(hardware, usb_format="image/jpeg")
        if camera.format != "mjpeg":
            routes["GStreamer, YUYV"] = PipelineRoute(usb_format="video/x-raw,format=YUY2")
        if camera.format == "auto":
            routes["GStreamer, the camera's own format"] = PipelineRoute(usb_format="video/x-raw")
    else:
        routes = {"GStreamer": PipelineRoute(hardware)}
    return [OpenMethod(description, partial(_open, camera, route)) for description, route in routes.items()]


def _open(camera: CameraConfig, route: PipelineRoute, listener: Optional[PacketListener]) -> Reader:
    """Opens a source, and waits for its first frame. Another route is tried only if this one is to blame."""
    reader = GStreamerReader(camera, route, listener)
    try:
        reader.start()
        return reader
    except CaptureError:
        fallback = reader.fallback_route()
        reader.close()
        if fallback is None:
            raise
    except BaseException:  # SIGTERM, for one. A CSI camera that is not released leaves Argus stuck
        reader.close()
        raise
    return _open(camera, fallback, listener)


class GStreamerReader(Reader):
    """Pulls frames from one pipeline."""

    def __init__(self, camera: CameraConfig, route: PipelineRoute, listener: Optional[PacketListener]) -> None:
        self._source = camera.source
        self._route = route
        self._input = DecoderInput(listener)
        self._pipeline = CameraPipeline(camera, route, self._input.watch)
        self._is_open = True
        self._first_sample: Optional[Gst.Sample] = None
        self._find_video_by = math.inf
        self._errors: List[Gst.Message] = []

    def listen(self, listener: Optional[PacketListener]) -> None:
        self._input.listen(listener)

    def start(self) -> None:
        pipeline = self._pipeline
        if self._source.kind == RECORDING and not Path(self._source.location).is_fifo():
            self._find_video_by = time.monotonic() + _SECONDS_TO_FIND_VIDEO_IN_A_FILE
            with open_file(self._source.location) as file:
                self.orientation = orientation_of(file)
        pipeline.build()
        pipeline.sink.set_property("max-buffers", 1)
        result = pipeline.bin.set_state(Gst.State.PAUSED)
        # A live source that had to wait would build up delay. RTSP's pipeline has its own remedy for that.
        if result == Gst.StateChangeReturn.NO_PREROLL and self._source.kind != RTSP:
            pipeline.sink.set_property("max-buffers", _QUEUED_FRAMES)
            pipeline.sink.set_property("drop", True)
        elif pipeline.reads_on_demand():
            self.delivery = Delivery.ON_DEMAND
            pipeline.sink.set_property("drop", False)  # a user's own sink would let the whole file rush by
        if result != Gst.StateChangeReturn.FAILURE:
            pipeline.bin.set_state(Gst.State.PLAYING)
        self._first_sample = self._next_sample()
        if self._first_sample is None:
            raise self._error()
        _, numerator, denominator = self._first_sample.get_caps().get_structure(0).get_fraction("framerate")
        self.fps = numerator / denominator if numerator else None
        self.fitted = pipeline.fitted
        if pipeline.http_feed:
            self.delivery = pipeline.http_feed.delivery
        if self._input.caps is not None:
            self.decoder = "the hardware decoder" if self._input.is_hardware else "the CPU"

    def read(self, into: Optional[np.ndarray] = None) -> Optional[StreamFrame]:
        sample = self._first_sample or self._next_sample()
        self._first_sample = None
        if sample is None:
            if self._source.kind == RECORDING:
                check_end(self._source.location)
            return None
        self.packet_size = self._input.packet_size
        picture = picture_of(sample, self._input.caps, self.orientation, into)
        return StreamFrame(picture, seconds(sample.get_buffer().pts) if self._input.has_true_times else None)

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._first_sample = None
            self._errors.clear()
            self._pipeline.close()
            self._input.close()

    def _next_sample(self) -> Optional[Gst.Sample]:
        """Waits for a frame. A fault is raised only after the frames that came before it."""
        sink = self._pipeline.sink
        bus = self._pipeline.bin.get_bus()
        while True:
            had_failed = bool(self._errors or self._pipeline.fault)
            sample = pull_sample(sink, _POLL_NANOSECONDS)
            has_ended = sample is None and sink.get_property("eos")
            self._errors += iter(partial(bus.pop_filtered, Gst.MessageType.ERROR), None)
            if sample is not None:
                return sample
            if has_ended and self._has_feed_failed():
                raise self._error()
            if has_ended and not (self._errors or self._pipeline.fault):
                return None
            found_no_video = self._pipeline.video_input is None and time.monotonic() > self._find_video_by
            if had_failed or found_no_video:
                raise self._error()

    def _error(self) -> CaptureError:
        if self._source.kind == RECORDING:
            check_end(self._source.location)
        error = CaptureError(fault_of(self._errors, self._pipeline, self._source))
        if self._errors:  # GStreamer's own words are for the debug log
            error.__cause__ = RuntimeError(self._errors[0].parse_error()[1])
        return error

    def fallback_route(self) -> Optional[PipelineRoute]:
        """Returns the route to try after this one has failed, if the failure is the route's own."""
        pipeline = self._pipeline
        # A camera that is only away must not be left on the CPU when it comes back.
        is_away = any(map(is_resource_error, self._errors)) or self._has_feed_failed()
        could_not_link = pipeline.sink is None  # as when a user's pipeline ends in BGR, which nvvidconv does not take
        has_failed = self._errors or pipeline.fault or could_not_link
        if self._route.hardware and pipeline.in_hardware and has_failed and not is_away:
            return self._route._replace(hardware=False)
        next_setup = pipeline.rtsp.next_setup() if pipeline.rtsp else None
        return self._route._replace(rtsp=next_setup) if next_setup else None

    def _has_feed_failed(self) -> bool:
        return bool(self._pipeline.http_feed and self._pipeline.http_feed.fault)
