"""Sends the daemon compressed video for its clips: the camera's own packets, or else the frames encoded as H.264."""

from multiprocessing.connection import Connection
from typing import Optional

from edge.capture.encoding import BackgroundEncoder
from edge.capture.packet_times import PacketTimer
from edge.capture.protocol import CaptureRequest, TimedPacket, VideoFormat
from edge.capture.readers.base import Reader, StreamFrame
from edge.core.picture import Picture


class PacketSender:
    """Exists in a capture process only while clips are on. Only that process's main thread uses the connection."""

    def __init__(self, connection: Connection, request: CaptureRequest) -> None:
        self._connection = connection
        self._request = request
        self._encoder: Optional[BackgroundEncoder] = None
        self.timer = PacketTimer()  # the reader gives its packets to this

    def send_packets_of(self, reader: Reader, frame: StreamFrame, stream_time: float) -> None:
        """Sends the camera's own packets, as far as they are known to come before a frame that was just sent."""
        matrix = reader.orientation.display_matrix(self._request.camera.rotate)
        for packet, time in self.timer.note_frame(frame.timestamp, stream_time):
            assert reader.packet_size is not None
            video_format = VideoFormat(packet.codec, reader.packet_size, matrix)
            self._connection.send(TimedPacket(video_format, packet.data, packet.is_key_frame, time))

    def encode(self, picture: Picture, stream_time: float, fps: Optional[float]) -> None:
        """Offers the encoder a picture, and sends what it has made of earlier ones."""
        if self._encoder is None:
            self.timer.discard()
            self._encoder = BackgroundEncoder(self._request.jetson, fps)
        self._encoder.offer(picture, stream_time)
        self._send_encoded(self._encoder)

    def finish(self) -> None:
        """Sends the pictures that the encoder still holds, and ends it."""
        if self._encoder:
            self._encoder.stop()
            self._encoder.join()
            self._send_encoded(self._encoder)

    def abandon(self) -> None:
        """Ends the encoder without waiting for it."""
        if self._encoder:
            self._encoder.stop()

    def _send_encoded(self, encoder: BackgroundEncoder) -> None:
        while encoder.messages:
            self._connection.send(encoder.messages.popleft())
