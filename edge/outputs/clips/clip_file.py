"""Writes a clip's file so that it plays at every moment."""

from typing import BinaryIO, Collection, List, Optional

from edge.capture.protocol import TimedPacket
from edge.outputs.capped_folder import CappedFolder
from edge.outputs.clips.mp4 import BOX_HEADER_BYTES, FragmentedMp4, hide_fragment


class ClipFile:
    """A growing MP4 in the capped folder. It is made with its first fragment, so that it is never without a frame."""

    def __init__(self, folder: CappedFolder, name: str, first: TimedPacket) -> None:
        self.first = first
        self._folder = folder
        self._name = name
        self._mp4 = FragmentedMp4(first)
        self._header = self._mp4.header(is_complete=False)  # as it is in the file
        self._file: Optional[BinaryIO] = None
        self._size = 0  # of all that was written whole

    def append(
        self, packets: List[TimedPacket], next_frame_at: Optional[float], is_complete: bool, growing: Collection[str]
    ) -> None:
        # B-frames that are shown before the first key frame need frames that the clip lacks.
        packets = [packet for packet in packets if packet.stream_time >= self.first.stream_time]
        if packets:
            self._append_fragment(self._mp4.fragment(packets, next_frame_at), growing)
        header = self._mp4.header(is_complete)
        if self._file and header != self._header:
            _write_at(self._file, 0, header)
            self._header = header

    def _append_fragment(self, fragment: bytes, growing: Collection[str]) -> None:
        """Hides the fragment from players until it is whole, since half a frame makes them fail."""
        offset = self._size or len(self._header)
        self._folder.make_room_to_grow(self._name, offset + len(fragment), growing)
        if self._file is None:
            self._file = (self._folder.path / self._name).open("wb", buffering=0)
            _write_at(self._file, 0, self._header)
        _write_at(self._file, offset, hide_fragment(fragment))
        _write_at(self._file, offset, fragment[:BOX_HEADER_BYTES])
        self._size = offset + len(fragment)

    def close(self) -> None:
        """Removes what a failed write has left of a fragment, or of the whole file."""
        if self._file:
            with self._file:
                self._file.truncate(self._size)
        if not self._size:
            self._folder.delete(self._name)


def _write_at(file: BinaryIO, offset: int, content: bytes) -> None:
    file.seek(offset)
    remaining = memoryview(content)
    while remaining:
        remaining = remaining[file.write(remaining) :]
