"""Watches the compressed frames that go into a GStreamer pipeline's decoder. It runs on GStreamer's threads."""

import threading
import time
from typing import List, Optional, Tuple

from edge.capture.annex_b import ParameterSets, parameter_sets, with_parameter_sets
from edge.capture.readers.base import KEY_FRAME_WAIT_SECONDS, Packet, PacketListener
from edge.capture.readers.gstreamer.bindings import (
    Gst,
    factory_name,
    is_key_frame,
    mapped,
    media_type,
    seconds,
    set_properties,
)
from edge.capture.readers.gstreamer.nvidia import HARDWARE_DECODER, NVIDIA_PREFIXES
from edge.capture.readers.gstreamer.pipeline import CODECS

_PROFILES_WITHOUT_B_FRAMES = ("baseline", "constrained-baseline")
_WHOLE_FRAMES_IN_ANNEX_B = {"stream-format": "byte-stream", "alignment": "au"}


def _codec_of(caps: Gst.Caps) -> Optional[str]:
    """Returns h264 or h265, if each buffer is one whole frame of that in Annex B."""
    fields = caps.get_structure(0)
    is_annex_b = all(fields.get_string(name) == value for name, value in _WHOLE_FRAMES_IN_ANNEX_B.items())
    return CODECS.get(media_type(caps)) if is_annex_b else None


class DecoderInput:
    """Keeps from a decoder all that comes before the first key frame, and shows the rest to a listener."""

    def __init__(self, listener: Optional[PacketListener]) -> None:
        self.caps: Optional[Gst.Caps] = None
        self.is_hardware = False
        self.has_true_times = True
        self._is_avi = False
        self._listener = listener
        self._has_started = False
        self._start_by: Optional[float] = None
        self._false_key_frame: Optional[int] = None  # its timestamp
        self._began_with_timed_key_frame = False
        self._coded_size: Optional[Tuple[int, int]] = None
        self._parameter_sets: ParameterSets = {}  # the latest that were seen
        self._decoder_pads: List[Gst.Pad] = []
        self._sees_frames = True  # without a listener, the probe is removed after the first key frame
        self._probe_lock = threading.Lock()

    @property
    def packet_size(self) -> Optional[Tuple[int, int]]:
        """Returns the video's size if a clip can be made of its packets. A user's pipeline may mix several videos."""
        is_usable = self._began_with_timed_key_frame and not self._is_avi and len(self._decoder_pads) == 1
        return self._coded_size if is_usable else None

    def listen(self, listener: Optional[PacketListener]) -> None:
        with self._probe_lock:
            self._listener = listener
            needs_probe = listener is not None and not self._sees_frames
            self._sees_frames = self._sees_frames or needs_probe
        if needs_probe:
            self._decoder_pads[0].add_probe(Gst.PadProbeType.BUFFER, self._on_frame)

    def close(self) -> None:
        """Lets go of the pads, whose probes refer to this object. Python cannot collect a cycle that runs through C."""
        self._decoder_pads = []

    def watch(self, element: Gst.Element) -> None:
        """Is called with each element of the pipeline, and watches those that are parsers or decoders of video."""
        classes = set((element.get_metadata("klass") or "").split("/"))
        pad = element.get_static_pad("sink")
        # AVI stores only the order of decoding. The times that MPEG-4's parser makes up repeat around B-frames.
        self._is_avi = self._is_avi or factory_name(element) == "avidemux"
        if self._is_avi and factory_name(element) == "mpeg4videoparse":
            self.has_true_times = False
        if factory_name(element) in ("h264parse", "h265parse"):
            # With -1, every IDR frame gets the parameter sets. An old h265parse can add them only once a second.
            takes_negative = element.find_property("config-interval").minimum < 0
            element.set_property("config-interval", -1 if takes_negative else 1)
            pad.add_probe(Gst.PadProbeType.BUFFER, self._note_false_key_frame)
        elif pad and "Decoder" in classes and classes & {"Video", "Image"} and pad not in self._decoder_pads:
            self._decoder_pads.append(pad)
            pad.add_probe(Gst.PadProbeType.EVENT_DOWNSTREAM, self._on_event)
            pad.add_probe(Gst.PadProbeType.BUFFER, self._on_frame)

    def _on_event(self, pad: Gst.Pad, probe: Gst.PadProbeInfo) -> Gst.PadProbeReturn:
        event = probe.get_event()
        if event.type == Gst.EventType.CAPS:
            self.caps = event.parse_caps().copy()
            has_size, width = self.caps.get_structure(0).get_int("width")  # which only a parser states
            _, height = self.caps.get_structure(0).get_int("height")
            coded_size = (width, height) if has_size and _codec_of(self.caps) else None
            if coded_size != self._coded_size:
                self._parameter_sets = {}
            self._coded_size = coded_size
            decoder = pad.get_parent()
            self.is_hardware = self.is_hardware or factory_name(decoder).startswith(NVIDIA_PREFIXES)
            profile = self.caps.get_structure(0).get_string("profile")
            if factory_name(decoder) == HARDWARE_DECODER and profile in _PROFILES_WITHOUT_B_FRAMES:
                set_properties(decoder, {"disable-dpb": True})  # it then holds no frames back to reorder them
        return Gst.PadProbeReturn.OK

    def _note_false_key_frame(self, _pad: Gst.Pad, probe: Gst.PadProbeInfo) -> Gst.PadProbeReturn:
        """A parser adds the parameter sets to its first frame, and then marks that as a key frame whatever it is."""
        buffer = probe.get_buffer()
        if not is_key_frame(buffer) and buffer.pts != Gst.CLOCK_TIME_NONE:
            self._false_key_frame = buffer.pts
        return Gst.PadProbeReturn.REMOVE

    def _on_frame(self, pad: Gst.Pad, probe: Gst.PadProbeInfo) -> Gst.PadProbeReturn:
        buffer = probe.get_buffer()
        self._has_started = self._has_started or self._may_start_with(buffer)
        if not self._has_started:
            return Gst.PadProbeReturn.DROP
        with self._probe_lock:
            listener = self._listener
            self._sees_frames = listener is not None
        packet = self._packet_of(buffer, pad.get_current_caps())  # also for nobody, to note the first parameter sets
        if listener is None:
            return Gst.PadProbeReturn.REMOVE
        if packet:
            listener(packet)
        return Gst.PadProbeReturn.OK

    def _may_start_with(self, buffer: Gst.Buffer) -> bool:
        if self._start_by is None:
            self._start_by = time.monotonic() + KEY_FRAME_WAIT_SECONDS
        is_true_key_frame = is_key_frame(buffer) and buffer.pts != self._false_key_frame
        self._began_with_timed_key_frame = is_true_key_frame and buffer.pts != Gst.CLOCK_TIME_NONE
        return is_true_key_frame or time.monotonic() > self._start_by

    def _packet_of(self, buffer: Gst.Buffer, caps: Optional[Gst.Caps]) -> Optional[Packet]:
        codec = None if caps is None else _codec_of(caps)
        if codec is None:
            return None
        with mapped(buffer) as view:
            data = view.tobytes()
        if is_key_frame(buffer):
            own_sets = parameter_sets(codec, data)
            if own_sets:
                self._parameter_sets = own_sets
            else:  # a parser adds none to a key frame that is no IDR frame
                data = with_parameter_sets(self._parameter_sets, data)
        return Packet(codec, data, is_key_frame(buffer), seconds(buffer.pts))
