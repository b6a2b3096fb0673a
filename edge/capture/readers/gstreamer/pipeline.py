"""Builds the GStreamer pipeline for each kind of source.

Addresses, paths and logins are set as properties. They never enter a pipeline's text, where they could add elements.
"""

import re
import threading
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Callable, NamedTuple, Optional

from edge.capture.faults import NOT_A_VIDEO, CameraFault, CaptureError
from edge.capture.readers.base import decoder_threads
from edge.capture.readers.files import open_file
from edge.capture.readers.gstreamer import nvidia
from edge.capture.readers.gstreamer.bindings import GLib, Gst, elements_in, factory_name, media_type, set_properties
from edge.capture.readers.gstreamer.nvidia import HARDWARE_DECODER, NVIDIA_PREFIXES
from edge.capture.readers.gstreamer.rtsp import RtspDialogue, RtspSetup
from edge.capture.readers.gstreamer.usb import nearest_mode
from edge.config.camera_source import CSI, CSI_SIZE, HTTP, PIPELINE, RECORDING, RTSP, USB
from edge.config.options import CameraConfig

if TYPE_CHECKING:
    from edge.capture.readers.gstreamer.http_feed import HttpFeed

CODECS = {"video/x-h264": "h264", "video/x-h265": "h265"}
PLUGIN_REMEDY = (
    "install its package (most are in gstreamer1.0-plugins-good, -plugins-bad and -libav), "
    "and check the element with gst-inspect-1.0"
)

_USB_SIZE = (640, 480)
_USB_SIZE_IN_HARDWARE = (1280, 720)
_DEFAULT_FPS = 30
_FLIP_METHODS = {0: 0, 90: 3, 180: 2, 270: 1}  # by degrees clockwise. nvvidconv counts anticlockwise
_BILINEAR = 1  # by default, nvvidconv scales by the nearest neighbour
# It holds 15 s, which is more than any burst that the capture process paces.
_BACKLOG_QUEUE = "queue max-size-buffers=1000 max-size-bytes=32000000 max-size-time=15000000000"
_ON_DEMAND_SOURCES = ("filesrc", "multifilesrc", "splitfilesrc", "videotestsrc")
_TRY_ELEMENT = 0  # the answers to decodebin's autoplug-select
_SKIP_ELEMENT = 2
_HARD_PROFILE = CameraFault("failed", "the hardware cannot decode its new profile", "set the camera to Main or High")


class PipelineRoute(NamedTuple):
    """What a pipeline is built with, beside the camera's options."""

    hardware: bool = False  # a Jetson's decoder and converter
    rtsp: RtspSetup = RtspSetup()
    usb_format: str = ""  # caps


def _round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


class CameraPipeline:
    """A source's pipeline, which ends in an appsink. It grows as it runs if the source's codec is not known before."""

    def __init__(self, camera: CameraConfig, route: PipelineRoute, on_element: Callable[[Gst.Element], None]) -> None:
        """`on_element` is called with every element, before data reaches that."""
        self.bin = Gst.Pipeline()
        self.sink: Gst.Element = None
        self.video_input: Optional[Gst.Pad] = None  # once a demuxer has found video
        self.fitted = False
        self.in_hardware = False
        self.fault: Optional[CameraFault] = None  # found on one of GStreamer's threads
        self.rtsp: Optional[RtspDialogue] = None
        self.http_feed: Optional["HttpFeed"] = None
        self._named_pipe: Optional[BinaryIO] = None
        self._camera = camera
        self._route = route
        self._on_element = on_element

    def build(self) -> None:
        builders = {
            CSI: self._build_csi,
            USB: self._build_usb,
            RTSP: self._build_rtsp,
            HTTP: self._build_http,
            RECORDING: self._build_file,
            PIPELINE: self._build_users_own,
        }
        builders[self._camera.source.kind]()
        self.sink.set_property("enable-last-sample", False)
        if self.sink.get_property("caps") is None:
            self.sink.set_property("caps", Gst.Caps.from_string(self._sink_caps()))
        self.bin.connect("deep-element-added", lambda _bin, _parent, element: self._on_element_added(element))
        for element in elements_in(self.bin):
            self._on_element_added(element)

    def reads_on_demand(self) -> bool:
        """Tells whether a source gives data as fast as it is read. Not being live is no proof: tcpclientsrc is not."""
        return any(factory_name(element) in _ON_DEMAND_SOURCES for element in elements_in(self.bin))

    def close(self) -> None:
        if self.http_feed:  # a read from a silent server cannot be interrupted, so it is left to a thread
            self.http_feed.close()
            threading.Thread(target=self.bin.set_state, args=(Gst.State.NULL,), daemon=True).start()
        else:
            self.bin.set_state(Gst.State.NULL)
        if self._named_pipe:
            self._named_pipe.close()
        # The elements' signal handlers refer to this object. Python cannot collect a cycle that runs through C.
        self.bin = self.sink = self.video_input = None

    # Each kind of source.

    def _build_csi(self) -> None:
        width = self._camera.width or CSI_SIZE[0]
        height = self._camera.height or CSI_SIZE[1]
        self._camera = self._camera.replace(width=width, height=height)
        rate = self._wanted_rate()
        caps = f"video/x-raw(memory:NVMM),format=NV12,width={width},height={height}"
        caps += f",framerate={rate.numerator}/{rate.denominator}"
        source = self._launch(f"nvarguscamerasrc name=source ! {caps} ! {self._hardware_converter()}")
        source.set_property("sensor-id", int(self._camera.source.location))

    def _build_usb(self) -> None:
        decoder = "jpegdec" if self._route.usb_format == "image/jpeg" else "identity"
        if self._route.hardware:
            decoder = f"{HARDWARE_DECODER} name=decoder ! {self._hardware_converter()}"
        source = self._launch(f"v4l2src name=source ! capsfilter name=mode ! {decoder}")
        source.set_property("device", self._camera.source.location)
        if self._route.hardware:
            set_properties(source, {"io-mode": 2})  # mmap, as NVIDIA's examples have it
            set_properties(self.bin.get_by_name("decoder"), {"mjpeg": True, "disable-dpb": True})
        if source.set_state(Gst.State.READY) != Gst.StateChangeReturn.FAILURE:  # if it failed, the bus says why
            offered = source.get_static_pad("src").query_caps(Gst.Caps.from_string(self._route.usb_format))
            width, height = _USB_SIZE_IN_HARDWARE if self._route.hardware else _USB_SIZE
            mode = nearest_mode(
                offered, self._camera.width or width, self._camera.height or height, self._wanted_rate()
            )
            self.bin.get_by_name("mode").set_property("caps", mode)

    def _wanted_rate(self) -> Fraction:
        return Fraction(self._camera.fps or _DEFAULT_FPS).limit_denominator(1001)

    def _build_rtsp(self) -> None:
        # With buffer-mode=none the timestamps follow the camera's RTP clock, and not the packets' arrival.
        transport = "udp+udp-mcast" if self._route.rtsp.udp else "tcp"
        source = self._launch_demuxed(f"rtspsrc name=source latency=200 buffer-mode=none protocols={transport}")
        self.rtsp = RtspDialogue(self._camera, self._route.rtsp, source)

    def _build_http(self) -> None:
        from edge.capture.readers.gstreamer.http_feed import HttpFeed  # imported late, because HTTP and TLS take memory

        self.http_feed = HttpFeed(self._camera, self._launch_demuxed("appsrc name=source"))

    def _build_file(self) -> None:
        path = Path(self._camera.source.location)
        if path.is_fifo():  # filesrc would open and close it on trial, which ends the program that writes into it
            self._named_pipe = open_file(path)
            self._launch_demuxed("fdsrc name=source").set_property("fd", self._named_pipe.fileno())
        else:
            self._launch_demuxed("filesrc name=source").set_property("location", str(path))

    def _build_users_own(self) -> None:
        text = self._camera.source.location
        if not re.search(r"!\s*appsink\b", text):
            self._launch(f"{text} ! {self._hardware_converter()}" if self._route.hardware else text)
            return
        self.bin = self._parse(text)
        sinks = [element for element in reversed(elements_in(self.bin)) if factory_name(element) == "appsink"]
        if not sinks:
            raise CaptureError(self._pipeline_fault())
        named_for_us = [sink for sink in sinks if re.search("appsink|opencvsink", sink.get_name())]
        self.sink = (named_for_us or sinks)[0]

    # The parts that pipelines share.

    def _parse(self, text: str) -> Gst.Element:
        context = Gst.ParseContext.new()
        try:
            return Gst.parse_launch_full(text, context, Gst.ParseFlags.FATAL_ERRORS)
        except GLib.Error as error:
            missing = ", ".join(filter(self._is_missing_element, context.get_missing_elements() or []))
            lacks_element = CameraFault("plugin", f"GStreamer lacks the element {missing}", PLUGIN_REMEDY)
            raise CaptureError(lacks_element if missing else self._pipeline_fault()) from error

    def _is_missing_element(self, name: str) -> bool:
        """In a user's pipeline, GStreamer may take the second word of a password for an element."""
        may_be_shown = self._camera.source.kind != PIPELINE or name in str(self._camera.source)
        return may_be_shown and not Gst.ElementFactory.find(name)

    def _pipeline_fault(self) -> CameraFault:
        if self._camera.source.kind == PIPELINE:
            cause = "the pipeline has a mistake in its syntax, a property or a link"
            return CameraFault("failed", cause, "try it with gst-launch-1.0")
        return CameraFault("plugin", "GStreamer's elements do not fit together", PLUGIN_REMEDY)

    def _launch(self, text: str) -> Gst.Element:
        """Makes the pipeline from a text, adds the sink, and returns the element called `source`."""
        self.bin = self._parse(f"{text} ! appsink name=edge_sink sync=false")
        self.sink = self.bin.get_by_name("edge_sink")
        return self.bin.get_by_name("source")

    def _sink_caps(self) -> str:
        """Returns any raw video in the CPU's memory, but first what is cheapest for us."""
        caps = "video/x-raw,format={NV12,I420}; video/x-raw,format=BGR; video/x-raw"
        if self._camera.source.kind == PIPELINE and self._camera.width:
            return f"video/x-raw,format={{NV12,I420}},width={self._camera.width},height={self._camera.height}; {caps}"
        return caps

    def _hardware_converter(self) -> str:
        """Returns the elements that fetch frames from the hardware's memory, and scale and rotate them."""
        self.in_hardware = True
        width = self._camera.width
        height = self._camera.height
        if not width or not height:
            return "nvvidconv name=edge_converter ! video/x-raw,format=NV12"
        turned_width, turned_height = (height, width) if self._camera.rotate % 180 else (width, height)
        is_exact = turned_width % nvidia.WIDTH_MULTIPLE == 0 and turned_height % 2 == 0
        # A file may ask for a rotation of its own, which has to come first.
        self.fitted = is_exact and self._camera.source.kind != RECORDING
        if self.fitted:
            size = f"width={turned_width},height={turned_height}"
        else:
            size = f"width={_round_up(width, nvidia.WIDTH_MULTIPLE)},height={_round_up(height, 2)}"
        return f"nvvidconv name=edge_converter ! video/x-raw,format=NV12,{size}"

    def _on_element_added(self, element: Gst.Element) -> None:
        if element.get_name() == "edge_converter":
            flip_method = _FLIP_METHODS[self._camera.rotate if self.fitted else 0]
            set_properties(element, {"interpolation-method": _BILINEAR, "flip-method": flip_method})
            if not self._camera.width:
                nvidia.keep_rows_aligned(element)
        # A user's own pipeline keeps the decoder that it names.
        if factory_name(element) == HARDWARE_DECODER and self._camera.source.kind != PIPELINE:
            nvidia.refuse_hard_profiles(element, self._note_hard_profile)
        self._on_element(element)

    def _note_hard_profile(self) -> None:
        self.fault = _HARD_PROFILE  # before the first frame, the CPU takes over without a word

    # Sources with streams that are known only once they run.

    def _launch_demuxed(self, source_text: str) -> Gst.Element:
        self.bin = self._parse(f"{source_text} ! decodebin name=demuxer  appsink name=edge_sink sync=false")
        self.sink = self.bin.get_by_name("edge_sink")
        demuxer = self.bin.get_by_name("demuxer")
        demuxer.connect("autoplug-continue", self._needs_decodebin)
        demuxer.connect("autoplug-select", self._select_element)
        demuxer.connect("pad-added", self._on_stream)
        demuxer.connect("no-more-pads", self._check_for_video)
        return self.bin.get_by_name("source")

    def _needs_decodebin(self, _demuxer: Gst.Element, _pad: Gst.Pad, caps: Gst.Caps) -> bool:
        """Leaves sound undecoded, and H.264 and H.265 to `_decoder_for`."""
        return not (media_type(caps).startswith("audio/") or media_type(caps) in CODECS)

    def _select_element(self, _demuxer: Gst.Element, _pad: Gst.Pad, caps: Gst.Caps, factory: Gst.ElementFactory) -> int:
        name = factory.get_name()
        classes = factory.get_metadata("klass")
        if "Adaptive" in classes or name == "sdpdemux":  # these fetch whatever their input names
            return _SKIP_ELEMENT
        if name == HARDWARE_DECODER and self._route.hardware and media_type(caps) != "image/jpeg":
            return _TRY_ELEMENT
        is_hardware = name.startswith(NVIDIA_PREFIXES) or "Hardware" in classes
        return _SKIP_ELEMENT if is_hardware else _TRY_ELEMENT

    def _on_stream(self, _demuxer: Gst.Element, pad: Gst.Pad) -> None:
        """Links the first video stream, and discards all others. A demuxer may replace its streams midway."""
        if self.bin is None:  # it is being closed
            return
        caps = pad.get_current_caps() or pad.query_caps(None)
        is_video = media_type(caps) in (*CODECS, "video/x-raw")
        if is_video and self.video_input is None:
            try:
                self.video_input = self._add_video_branch(caps)
            except CaptureError as error:
                self.fault = error.fault
        if is_video and self.video_input is not None and not self.video_input.is_linked():
            pad.link(self.video_input)
        else:
            pad.add_probe(Gst.PadProbeType.BUFFER, lambda *_: Gst.PadProbeReturn.DROP)

    def _check_for_video(self, _demuxer: Gst.Element) -> None:
        if self.video_input is None and self.fault is None:
            self.fault = NOT_A_VIDEO

    def _add_video_branch(self, caps: Gst.Caps) -> Gst.Pad:
        first = _BACKLOG_QUEUE if self._camera.source.kind == RTSP else "identity"
        branch = self._parse(f"( {first} name=first ! {self._decoder_for(caps)} ! identity name=last )")
        if self._camera.source.kind == RTSP:
            self._skip_long_backlog(branch.get_by_name("first"))
        branch.add_pad(Gst.GhostPad.new("sink", branch.get_by_name("first").get_static_pad("sink")))
        branch.add_pad(Gst.GhostPad.new("src", branch.get_by_name("last").get_static_pad("src")))
        self.bin.add(branch)
        branch.link(self.sink)
        if not branch.sync_state_with_parent():
            raise CaptureError(CameraFault("failed", "its decoder cannot be started", "run `edge doctor`"))
        return branch.get_static_pad("sink")

    def _skip_long_backlog(self, queue: Gst.Element) -> None:
        """Lets a burst wait undecoded. Once the queue is full, frames are dropped after decoding until it is empty."""
        sink = self.sink
        queue.connect("overrun", lambda _: sink.set_property("drop", True))
        queue.connect("underrun", lambda _: sink.set_property("drop", False))

    def _decoder_for(self, caps: Gst.Caps) -> str:
        codec = CODECS.get(media_type(caps))
        if codec is None:  # decodebin has decoded it
            return self._hardware_converter() if caps.get_features(0).contains("memory:NVMM") else "identity"
        parser = f"{codec}parse ! video/x-{codec},stream-format=byte-stream,alignment=au"
        if self._route.hardware:
            return f"{parser} ! {HARDWARE_DECODER} ! {self._hardware_converter()}"
        return f"{parser} ! avdec_{codec} max-threads={decoder_threads()}"
