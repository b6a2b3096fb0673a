"""Repacks H.264 and H.265 from Annex B into the form that MP4 stores, as ISO/IEC 14496-15 defines it."""

import struct
from typing import List

from edge.capture.annex_b import H264_PPS, H264_SPS, H265_SPS, ParameterSets, nal_units, type_of

_DELIMITER_TYPES = {"h264": 9, "h265": 35}
_LENGTH_BYTES = 4  # before each NAL unit of a sample
_CHROMA_444 = 3


def to_sample(codec: str, packet: bytes) -> bytes:
    """Puts each NAL unit's length in the place of its start code.

    Delimiters are left out. MP4 needs none, and they are out of place once parameter sets have been put before them.
    """
    units = [unit for unit in nal_units(packet) if type_of(codec, unit) != _DELIMITER_TYPES[codec]]
    return b"".join(len(unit).to_bytes(_LENGTH_BYTES, "big") + unit for unit in units)


def _with_lengths(units: List[bytes]) -> bytes:
    return b"".join(struct.pack(">H", len(unit)) + unit for unit in units)


def avc_configuration(sets: ParameterSets) -> bytes:
    """Returns the content of the box avcC."""
    sequence_sets = sets[H264_SPS]
    picture_sets = sets[H264_PPS]
    profile_and_level = sequence_sets[-1][1:4]
    record = b"\x01" + profile_and_level + bytes([0xFC | _LENGTH_BYTES - 1])
    record += bytes([0xE0 | len(sequence_sets)]) + _with_lengths(sequence_sets)
    record += bytes([len(picture_sets)]) + _with_lengths(picture_sets)
    return record


class _BitReader:
    """Reads the fields of a NAL unit. Raises ValueError at its end."""

    def __init__(self, unit: bytes) -> None:
        payload = unit.replace(b"\x00\x00\x03", b"\x00\x00")  # the 3 only prevents a false start code
        self._value = int.from_bytes(payload, "big")
        self._bits_left = 8 * len(payload)

    def bits(self, count: int) -> int:
        self._bits_left -= count
        return self._value >> self._bits_left & (1 << count) - 1

    def exp_golomb(self) -> int:
        zeros = 0
        while not self.bits(1):
            zeros += 1
        return (1 << zeros) - 1 + self.bits(zeros)


def _skip_sub_layers(reader: _BitReader, count: int) -> None:
    flags = [(reader.bits(1), reader.bits(1)) for _ in range(count)]
    if count:
        reader.bits(2 * (8 - count))  # padding
    for has_profile, has_level in flags:
        reader.bits(88 * has_profile + 8 * has_level)


def hevc_configuration(sets: ParameterSets) -> bytes:
    """Returns the content of the box hvcC, which repeats the first fields of the sequence parameter set."""
    reader = _BitReader(sets[H265_SPS][-1])
    reader.bits(16 + 4)  # the unit's header, and the id of its video parameter set
    further_layers = reader.bits(3)
    is_nested = reader.bits(1)
    profile_and_level = reader.bits(96).to_bytes(12, "big")
    _skip_sub_layers(reader, further_layers)
    reader.exp_golomb()  # its own id
    chroma_format = reader.exp_golomb()
    if chroma_format == _CHROMA_444:
        reader.bits(1)  # whether the planes are coded separately
    reader.exp_golomb()  # the width
    reader.exp_golomb()  # the height
    if reader.bits(1):  # the picture is cropped, and four margins follow
        for _ in range(4):
            reader.exp_golomb()
    luma_bits_above_8 = reader.exp_golomb()
    chroma_bits_above_8 = reader.exp_golomb()

    record = b"\x01" + profile_and_level
    record += b"\xf0\x00\xfc"  # promises nothing about decoding in parallel
    record += bytes([0xFC | chroma_format, 0xF8 | luma_bits_above_8, 0xF8 | chroma_bits_above_8])
    record += b"\x00\x00"  # states no frame rate
    record += bytes([(further_layers + 1) << 3 | is_nested << 2 | _LENGTH_BYTES - 1, len(sets)])
    for unit_type, units in sets.items():
        record += struct.pack(">BH", unit_type, len(units)) + _with_lengths(units)
    return record
