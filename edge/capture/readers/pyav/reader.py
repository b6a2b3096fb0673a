"""Decodes the video of a source that PyAV has opened."""

from contextlib import suppress
from typing import Callable, Generator, Iterator, List, Optional

import av
import numpy as np
from av.codec.context import Flags2
from av.container import InputContainer
from av.stream import Discard, Disposition

from edge.capture.faults import NOT_A_VIDEO, CameraFault, CaptureError
from edge.capture.readers.base import (
    KEY_FRAME_WAIT_SECONDS,
    Delivery,
    Packet,
    PacketListener,
    Reader,
    StreamFrame,
    decoder_threads,
)
from edge.capture.readers.files import check_end
from edge.capture.readers.pyav.containers import packets_of
from edge.capture.readers.pyav.pictures import PictureConverter
from edge.core.errors import UserError
from edge.core.limits import PIXELS, check_frame

_MAX_PIXELS_FOR_ONE_THREAD = 1280 * 720
_PACKET_CODECS = {"h264": "h264", "hevc": "h265"}  # by FFmpeg's names
_FORMATS_WITHOUT_TIMESTAMPS = ("avi", "h264", "hevc")  # they keep only the order of decoding

_BROKE_OFF = CameraFault("failed", "the stream broke off", "check the camera, and its cable or network")
_DAMAGED = CameraFault("failed", "it is damaged, and cannot be read on", "copy or record it again")
_NO_DECODER = CameraFault("failed", "its video is of a kind that cannot be decoded", "use H.264, H.265 or MJPEG")


def _video_stream(container: InputContainer) -> av.VideoStream:
    for stream in container.streams.video:
        if stream.disposition & Disposition.attached_pic:  # the cover of a sound file
            continue
        if stream.codec_context is None:
            raise CaptureError(_NO_DECODER)
        check_frame(stream.codec_context.width, stream.codec_context.height)
        return stream
    raise CaptureError(NOT_A_VIDEO)


class PyAvReader(Reader):
    """Reads a container's first video stream. A recording has a `path`. It closes the container, even if it fails."""

    def __init__(
        self,
        container: InputContainer,
        listener: Optional[PacketListener],
        path: Optional[str] = None,
        delivery: Delivery = Delivery.LIVE,
        on_close: Callable[[], None] = lambda: None,
    ) -> None:
        self.delivery = delivery
        self._container = container
        self._path = path
        self._on_close = on_close
        try:
            self._stream = _video_stream(container)
        except UserError:
            container.close()
            raise
        for stream in container.streams:
            if stream is not self._stream:
                stream.discard = Discard.all  # so that no fault in the sound can end the video
        self._decoder = self._stream.codec_context
        self._decoder.options = {"max_pixels": str(PIXELS)}
        self._decoder.thread_count = decoder_threads()
        # Each thread that decodes a frame of its own adds a frame of delay, so only large frames get them when live.
        is_small = 0 < self._decoder.width * self._decoder.height <= _MAX_PIXELS_FOR_ONE_THREAD
        self._decoder.thread_type = "SLICE" if is_small and not path else "AUTO"
        self._damaged_in_a_row = 0  # packets
        self._converter = PictureConverter()
        self._listener = listener
        self._to_annex_b: Optional[av.BitStreamFilterContext] = None
        self._has_usable_packets = (
            self._decoder.name in _PACKET_CODECS and container.format.name not in _FORMATS_WITHOUT_TIMESTAMPS
        )
        self._frames = self._decode()

    def listen(self, listener: Optional[PacketListener]) -> None:
        self._listener = listener

    def read(self, into: Optional[np.ndarray] = None) -> Optional[StreamFrame]:
        try:
            frame = next(self._frames, None)
            if frame is None:
                return None
            picture = self._converter.convert(frame, into)
        except av.FFmpegError as error:
            raise CaptureError(_DAMAGED if self._path else _BROKE_OFF) from error
        if self._has_usable_packets:
            self.packet_size = (frame.width, frame.height)
        if self.fps is None:
            self.orientation = self._converter.orientation or self.orientation
            # Of a live stream, FFmpeg has seen too little to guess.
            rate = self._stream.guessed_rate if self._path else self._decoder.framerate or self._stream.average_rate
            self.fps = float(rate) if rate else None
        # AVI stores only the order of decoding. The times of showing that FFmpeg makes up for it are out of order.
        ticks = frame.dts if self._container.format.name == "avi" else frame.pts
        return StreamFrame(picture, self._seconds(ticks))

    def close(self) -> None:
        self._frames.close()
        self._container.close()
        self._on_close()

    def _seconds(self, ticks: Optional[int]) -> Optional[float]:
        time_base = self._stream.time_base
        return None if ticks is None else ticks * time_base.numerator / time_base.denominator

    def _from_first_key_frame(self) -> Iterator[av.Packet]:
        packets = packets_of(self._container, self._stream)
        first_time = None
        for packet in packets:
            time = self._seconds(packet.dts)
            if first_time is None:
                first_time = time
            if not packet.is_keyframe:
                if time is None or first_time is None or time - first_time < KEY_FRAME_WAIT_SECONDS:
                    continue
                self._decoder.flags2 |= Flags2.show_all
                self._has_usable_packets = False
            yield packet
            yield from packets

    def _decode(self) -> Generator[av.VideoFrame, None, None]:
        for packet in self._from_first_key_frame():
            frames = self._frames_from(packet)
            if self._listener and self._decoder.name in _PACKET_CODECS:
                self._hand_over(packet, self._listener)
            yield from frames
        ends_in_damage = self._damaged_in_a_row > 1  # a recorder that is stopped may leave half a frame
        yield from self._frames_from(None)
        if self._path:
            check_end(self._path)
            if ends_in_damage:
                raise CaptureError(_DAMAGED)

    def _frames_from(self, packet: Optional[av.Packet]) -> List[av.VideoFrame]:
        """Decodes a packet, or with None what the decoder still holds. A damaged packet costs only its own frame."""
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError:
            self._damaged_in_a_row += 1
            return []
        self._damaged_in_a_row = 0
        return frames

    def _hand_over(self, packet: av.Packet, listener: PacketListener) -> None:
        """Gives a packet to the listener. The filter leaves it empty."""
        codec = _PACKET_CODECS[self._decoder.name]
        with suppress(av.FFmpegError):
            if self._to_annex_b is None:
                # The second filter is for cameras that give their parameter sets only when the stream is set up.
                filters = f"{self._decoder.name}_mp4toannexb,dump_extra=freq=keyframe"
                self._to_annex_b = av.BitStreamFilterContext(filters, self._stream)
            for whole in self._to_annex_b.filter(packet):
                listener(Packet(codec, bytes(whole), whole.is_keyframe, self._seconds(whole.pts)))
