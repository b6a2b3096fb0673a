"""Names NVIDIA's elements, and avoids those of their flaws that depend on a running video's caps."""

from typing import Callable

from edge.capture.readers.gstreamer.bindings import Gst

HARDWARE_DECODER = "nvv4l2decoder"
NVIDIA_PREFIXES = ("nv", "omx")  # of the names of NVIDIA's elements
WIDTH_MULTIPLE = 8  # nvvidconv pads the colour rows of NV12 to this, while GStreamer expects and allocates 4
# The starts of the names of H.264's profiles with 10 bits, and of H.264's and H.265's with 4:2:2 or 4:4:4.
_PROFILES_BEYOND_HARDWARE = ("high-10", "high-4:", "main-4")


def has_hardware_decoder() -> bool:
    return all(Gst.ElementFactory.find(name) for name in (HARDWARE_DECODER, "nvvidconv"))


def keep_rows_aligned(converter: Gst.Element) -> None:
    """Has an nvvidconv that does not scale give I420 where it would write NV12 askew. A capsfilter must follow it."""

    def choose_format(pad: Gst.Pad, fields: Gst.Structure) -> None:
        _, width = fields.get_int("width")
        if width % WIDTH_MULTIPLE:
            caps_filter = pad.get_parent().get_static_pad("src").get_peer().get_parent()
            caps_filter.set_property("caps", Gst.Caps.from_string("video/x-raw,format=I420"))

    _before_caps(converter, choose_format)


def refuse_hard_profiles(decoder: Gst.Element, on_refusal: Callable[[], None]) -> None:
    """Keeps from nvv4l2decoder a video that it may not decode. It would report no error, but wait for ever."""

    def check_profile(pad: Gst.Pad, fields: Gst.Structure) -> None:
        if (fields.get_string("profile") or "").startswith(_PROFILES_BEYOND_HARDWARE):
            pad.add_probe(Gst.PadProbeType.BUFFER, lambda *_: Gst.PadProbeReturn.DROP)
            on_refusal()

    _before_caps(decoder, check_profile)


def _before_caps(element: Gst.Element, handler: Callable[[Gst.Pad, Gst.Structure], None]) -> None:
    """Calls a handler with the element's input pad and that pad's new caps, before the element sees them."""

    def on_event(pad: Gst.Pad, probe: Gst.PadProbeInfo) -> Gst.PadProbeReturn:
        event = probe.get_event()
        if event.type == Gst.EventType.CAPS:
            caps = event.parse_caps()  # it owns the structure, so it needs a name while that is used
            handler(pad, caps.get_structure(0))
        return Gst.PadProbeReturn.OK

    element.get_static_pad("sink").add_probe(Gst.PadProbeType.EVENT_DOWNSTREAM, on_event)
