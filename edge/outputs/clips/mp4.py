"""Lays out a fragmented MP4 with one video track, as ISO/IEC 14496-12 defines it. Nothing here touches a file.

The file is a header, and then fragments that each describe their own frames. So it plays wherever it was cut off.
No library does this for us: FFmpeg and GStreamer must stay out of the daemon, and neither is on every machine.
"""

import struct
from typing import List, Optional, Sequence

from edge.capture.annex_b import parameter_sets
from edge.capture.protocol import TimedPacket
from edge.core.colour import Colour, Matrix
from edge.outputs.clips import bitstream

BOX_HEADER_BYTES = 8  # its length and its name
DURATION_WITHIN = 256  # bytes from a file's start, which `states_duration` needs

_TICKS_PER_SECOND = 90_000
_ONE_FRAME_TICKS = _TICKS_PER_SECOND // 25  # for the only frame of a clip
_LONGEST_LAST_FRAME_TICKS = _TICKS_PER_SECOND // 2  # it is shown as long as the one before, unless that spans an outage
_TRACK = 1
_ONE = 1 << 16  # in fixed point
_H273_MATRICES = {Matrix.BT601: 6, Matrix.BT709: 1, Matrix.BT2020: 9}
_H273_BT709 = 1  # as primaries, and as a transfer function
_UNDETERMINED_LANGUAGE = 0x55C4

# The flags of boxes and samples.
_TRACK_IS_ENABLED_AND_SHOWN = 0x3
_DATA_IS_IN_THIS_FILE = 0x1
_OFFSETS_START_AT_FRAGMENT = 0x20000
_RUN_HAS_OFFSET_AND_ALL_SAMPLE_FIELDS = 0xF01
_KEY_SAMPLE = 0x2000000
_DEPENDENT_SAMPLE = 0x1010000


def _box(name: bytes, *content: bytes) -> bytes:
    return b"".join([struct.pack(">I4s", BOX_HEADER_BYTES + sum(map(len, content)), name), *content])


def _full_box(name: bytes, *content: bytes, version: int = 0, flags: int = 0) -> bytes:
    return _box(name, struct.pack(">I", version << 24 | flags), *content)


def _matrix(a: int, b: int, c: int, d: int, width: int = 0, height: int = 0) -> bytes:
    """Returns a display matrix that also moves the turned picture back to the origin."""
    x = -min(0, a * width + c * height)
    y = -min(0, b * width + d * height)
    return struct.pack(">9i", a * _ONE, b * _ONE, 0, c * _ONE, d * _ONE, 0, x * _ONE, y * _ONE, 1 << 30)


def _colour_box(colour: Optional[Colour]) -> bytes:
    if colour is None:
        return b""
    matrix = _H273_MATRICES[colour.matrix]
    return _box(b"colr", b"nclx", struct.pack(">HHHB", _H273_BT709, _H273_BT709, matrix, colour.full_range << 7))


def states_duration(start_of_file: bytes) -> bool:
    """Tells whether a file's header has the duration, which it gets only with the last fragment."""
    _, _, content = start_of_file.partition(b"mehd")
    return any(content[4:8])


def hide_fragment(fragment: bytes) -> bytes:
    """Renames a fragment's first box, so that players pass over all of it."""
    return fragment.replace(b"moof", b"free", 1)


class FragmentedMp4:
    """Makes the parts of one file. `first` is a key frame with its parameter sets."""

    def __init__(self, first: TimedPacket) -> None:
        self._format = first.format
        self._starts_at = first.stream_time
        self._parameter_sets = parameter_sets(first.format.codec, first.data)
        self._parameter_sets_change = False
        self._fragments = 0
        self._ticks = 0  # the duration so far
        self._last_frame_ticks = _ONE_FRAME_TICKS

    def header(self, is_complete: bool) -> bytes:
        """Returns the start of the file. Its length never changes, so it can be written over an earlier one."""
        movie_header = _full_box(
            b"mvhd",
            struct.pack(">8xI4xIH10x", _TICKS_PER_SECOND, _ONE, 0x100),  # at the normal speed and volume
            _matrix(1, 0, 0, 1),
            struct.pack(">24xI", _TRACK + 1),
        )
        duration = _full_box(b"mehd", struct.pack(">I", self._ticks if is_complete else 0))
        fragment_defaults = _full_box(b"trex", struct.pack(">II12x", _TRACK, 1))
        file_type = _box(b"ftyp", b"isom", bytes(4), b"isom", b"iso5", b"iso6", b"mp41")
        return file_type + _box(b"moov", movie_header, _box(b"mvex", duration, fragment_defaults), self._track())

    def _track(self) -> bytes:
        width, height = self._format.size
        track_header = _full_box(
            b"tkhd",
            struct.pack(">8xI24x", _TRACK),
            _matrix(*self._format.matrix, width, height),
            struct.pack(">II", width * _ONE, height * _ONE),
            flags=_TRACK_IS_ENABLED_AND_SHOWN,
        )
        # The tables of samples are empty, since the fragments list them.
        sample_tables = _box(
            b"stbl",
            _full_box(b"stsd", struct.pack(">I", 1), self._sample_entry()),
            _full_box(b"stts", bytes(4)),
            _full_box(b"stsc", bytes(4)),
            _full_box(b"stsz", bytes(8)),
            _full_box(b"stco", bytes(4)),
        )
        location = _full_box(b"dref", struct.pack(">I", 1), _full_box(b"url ", flags=_DATA_IS_IN_THIS_FILE))
        media = _box(
            b"mdia",
            _full_box(b"mdhd", struct.pack(">8xI4xH2x", _TICKS_PER_SECOND, _UNDETERMINED_LANGUAGE)),
            _full_box(b"hdlr", struct.pack(">4x4s13x", b"vide")),
            _box(b"minf", _full_box(b"vmhd", bytes(8), flags=1), _box(b"dinf", location), sample_tables),
        )
        return _box(b"trak", track_header, media)

    def _sample_entry(self) -> bytes:
        """Describes the codec. The names avc3 and hev1 allow parameter sets to change, but fewer players know them."""
        if self._format.codec == "h264":
            name = b"avc3" if self._parameter_sets_change else b"avc1"
            configuration = _box(b"avcC", bitstream.avc_configuration(self._parameter_sets))
        else:
            name = b"hev1" if self._parameter_sets_change else b"hvc1"
            configuration = _box(b"hvcC", bitstream.hevc_configuration(self._parameter_sets))
        width, height = self._format.size
        # The standard fixes all else: 72 dots an inch, one frame in a sample, 24 bits of colour and no palette.
        fields = struct.pack(">6xH16xHHII4xH32xHh", 1, width, height, 72 * _ONE, 72 * _ONE, 1, 24, -1)
        return _box(name, fields, configuration, _colour_box(self._format.colour))

    def fragment(self, packets: Sequence[TimedPacket], next_frame_at: Optional[float]) -> bytes:
        """Returns the next fragment. `next_frame_at` is the stream time of the frame after it, if that is known."""
        self._note_parameter_sets(packets)
        self._fragments += 1
        starts_at = self._ticks
        samples = [bitstream.to_sample(self._format.codec, packet.data) for packet in packets]
        entries = []
        for packet, sample, duration in zip(packets, samples, self._durations(packets, next_frame_at)):
            flags = _KEY_SAMPLE if packet.is_key_frame else _DEPENDENT_SAMPLE
            shown_after = self._ticks_at(packet.stream_time) - self._ticks  # its decoding. A B-frame's is negative
            entries.append(struct.pack(">IIIi", duration, len(sample), flags, shown_after))
            self._ticks += duration

        # The description states where the samples start, which is behind itself and the header of their box.
        samples_offset = len(self._describe_fragment(starts_at, entries, 0)) + BOX_HEADER_BYTES
        return self._describe_fragment(starts_at, entries, samples_offset) + _box(b"mdat", *samples)

    def _describe_fragment(self, starts_at: int, entries: List[bytes], samples_offset: int) -> bytes:
        run = struct.pack(">Ii", len(entries), samples_offset)
        track = _box(
            b"traf",
            _full_box(b"tfhd", struct.pack(">I", _TRACK), flags=_OFFSETS_START_AT_FRAGMENT),
            _full_box(b"tfdt", struct.pack(">Q", starts_at), version=1),
            _full_box(b"trun", run, *entries, version=1, flags=_RUN_HAS_OFFSET_AND_ALL_SAMPLE_FIELDS),
        )
        return _box(b"moof", _full_box(b"mfhd", struct.pack(">I", self._fragments)), track)

    def _ticks_at(self, stream_time: float) -> int:
        return round((stream_time - self._starts_at) * _TICKS_PER_SECOND)

    def _durations(self, packets: Sequence[TimedPacket], next_frame_at: Optional[float]) -> List[int]:
        """Returns the ticks from each frame's decoding to the next. RTSP states none, so they follow the showing."""
        later_frames = sorted(packet.stream_time for packet in packets)[1:]
        ticks = self._ticks
        durations = []
        for shown_at in [*later_frames, next_frame_at]:
            if shown_at is None:
                self._last_frame_ticks = min(self._last_frame_ticks, _LONGEST_LAST_FRAME_TICKS)
            else:
                self._last_frame_ticks = max(1, self._ticks_at(shown_at) - ticks)
            durations.append(self._last_frame_ticks)
            ticks += self._last_frame_ticks
        return durations

    def _note_parameter_sets(self, packets: Sequence[TimedPacket]) -> None:
        for packet in packets:
            sets = parameter_sets(self._format.codec, packet.data) if packet.is_key_frame else None
            if sets and sets != self._parameter_sets:
                self._parameter_sets_change = True
