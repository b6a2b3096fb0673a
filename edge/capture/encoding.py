"""Encodes the frames of a source that has no H.264 or H.265 of its own, on a thread of the capture process."""

import os
import queue
import threading
import traceback
from collections import deque
from contextlib import closing
from typing import Deque, Dict, Iterator, List, NamedTuple, Optional, Union

from edge.capture.protocol import CannotEncode, TimedPacket, VideoFormat
from edge.capture.readers import encoders_for
from edge.capture.readers.encoder import EncodedFrame, Encoder, EncoderError, EncoderSetup
from edge.capture.stream_clock import plausible_fps
from edge.core.picture import NV12, Picture

_MOST_QUEUED = 3  # pictures
_NICENESS = 10
_FINISH_SECONDS = 1.0
_INSTALL_ENCODER = (
    "run `sudo apt install python3-gi gir1.2-gst-plugins-base-1.0 gstreamer1.0-plugins-ugly` and restart edge, "
    "or set the camera to H.264"
)


class _QueuedFrame(NamedTuple):
    picture: Picture
    stream_time: float


def _copy_with_even_sides(picture: Picture) -> Picture:
    """Returns a copy that H.264 can hold. The sides of NV12 are always even."""
    if picture.format == NV12:
        return picture.copy()
    return Picture(picture.pixels[: picture.height // 2 * 2, : picture.width // 2 * 2].copy())


class BackgroundEncoder:
    """Takes pictures without waiting, and leaves out those that it has no time for."""

    def __init__(self, jetson: bool, fps: Optional[float]) -> None:
        self.messages: Deque[Union[TimedPacket, CannotEncode]] = deque()  # for the daemon
        self._jetson = jetson
        self._fps = max(1, round(plausible_fps(fps)))
        self._queue: "queue.Queue[Optional[_QueuedFrame]]" = queue.Queue()  # None ends the thread
        self._next: Optional[_QueuedFrame] = None  # taken from the queue, and not yet encoded
        self._thread = threading.Thread(target=self._run, name="encoder", daemon=True)
        self._thread.start()

    def offer(self, picture: Picture, stream_time: float) -> None:
        if self._queue.qsize() < _MOST_QUEUED:
            self._queue.put(_QueuedFrame(_copy_with_even_sides(picture), stream_time))

    def stop(self) -> None:
        """Has the thread end after the pictures that it was given."""
        self._queue.put(None)

    def join(self) -> None:
        self._thread.join(_FINISH_SECONDS)

    def _run(self) -> None:
        encoders = encoders_for(self._jetson)
        # On Linux this lowers only this thread, and those that it starts. Decoding and detection then go first.
        os.nice(_NICENESS)
        self._next = self._queue.get()
        while self._next:
            setup = self._setup_for(self._next.picture)
            for open_encoder in encoders:
                try:
                    with closing(open_encoder(setup)) as encoder:
                        self._encode_all(encoder, setup)
                    break
                except Exception:  # whatever it is, health must say that this camera gets no clips
                    traceback.print_exc()  # for the debug log
            else:
                self._skip_all(setup, has_encoder=bool(encoders))

    def _setup_for(self, picture: Picture) -> EncoderSetup:
        return EncoderSetup(picture.width, picture.height, picture.format, picture.colour, self._fps)

    def _frames_of(self, setup: EncoderSetup) -> Iterator[_QueuedFrame]:
        """Yields the queued frames, until one has another size or format."""
        while self._next and self._setup_for(self._next.picture) == setup:
            yield self._next
            self._next = self._queue.get()

    def _encode_all(self, encoder: Encoder, setup: EncoderSetup) -> None:
        video_format = VideoFormat("h264", (setup.width, setup.height), colour=setup.colour)
        stream_times: Dict[int, float] = {}  # of the frames in the encoder, by their numbers

        def pass_on(frames: List[EncodedFrame]) -> None:
            for number, data, is_key_frame in frames:
                if number not in stream_times:
                    raise EncoderError("the encoder has changed the timestamps")
                self.messages.append(TimedPacket(video_format, data, is_key_frame, stream_times.pop(number)))

        for number, frame in enumerate(self._frames_of(setup)):
            stream_times[number] = frame.stream_time
            pass_on(encoder.encode(frame.picture, number))
        pass_on(encoder.drain())

    def _skip_all(self, setup: EncoderSetup, has_encoder: bool) -> None:
        if has_encoder:
            cause = f"no H.264 encoder works for its pictures of {setup.width}x{setup.height}"
        else:
            cause = "its pictures need an H.264 encoder, and none is installed"
        self.messages.append(CannotEncode(cause, _INSTALL_ENCODER))
        for _ in self._frames_of(setup):
            pass
