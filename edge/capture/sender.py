"""The capture process's end of the shared buffers. protocol.py says how they change hands."""

import mmap
import os
import select
import time
import zlib
from multiprocessing.connection import Connection
from typing import Dict, Optional, Tuple

import numpy as np

from edge.capture.pacing import Timeline
from edge.capture.protocol import (
    ENCODINGS,
    START_PACKETS,
    STOP_PACKETS,
    CaptureRequest,
    FilledBuffer,
    Heartbeat,
    PictureSummary,
    heartbeat_interval,
)
from edge.config.camera_source import RECORDING
from edge.core.picture import NV12, Picture
from edge.util.memory import HeapTrimmer


class FrameSender:
    """Hands frames to the daemon. It also sends heartbeats while it waits, so that waiting is not taken for a stall."""

    def __init__(self, connection: Connection, request: CaptureRequest) -> None:
        self.wants_packets = request.wants_packets  # as the daemon last said
        self._connection = connection
        self._request = request
        self._is_live = request.camera.source.kind != RECORDING
        self._buffer_count = len(request.buffer_descriptors)
        self._free_buffers = set(range(self._buffer_count))
        self._arrays: Dict[int, np.ndarray] = {}  # the buffers that are mapped, by index
        self._frame_number = request.first_frame_number
        self._lap = 0
        self._timeline = Timeline(request.stream_time_lead)
        self._heartbeat_interval = heartbeat_interval(request.camera)
        self._next_heartbeat_at = 0.0
        self._next_summary_at = 0.0
        self._heap_trimmer = HeapTrimmer()

    def start_next_lap(self) -> None:
        """Notes that a recording starts again."""
        self._lap += 1

    def wait_until_detected(self) -> None:
        """Waits until the daemon has released every frame that was sent."""
        self._wait_for_free_buffers(self._buffer_count)

    def wait_until(self, due: float) -> None:
        while time.monotonic() < due:
            self._send_heartbeat_if_due()
            remaining = max(0.0, due - time.monotonic())
            time.sleep(min(self._heartbeat_interval, remaining))

    def next_buffer(self) -> Tuple[int, Optional[np.ndarray]]:
        """Waits for a free buffer. Returns its index, and its array if it has been used before."""
        self._wait_for_free_buffers(1)
        buffer = min(self._free_buffers)  # always the lowest, so that those that are not needed take no memory
        return buffer, self._arrays.get(buffer)

    def send(self, picture: Picture, buffer: int, step: Optional[float]) -> float:
        """Offers a picture to the daemon, in a buffer from `next_buffer`, and returns its stream time.

        It replaces one that has not been taken.
        `step` is the time that the stream puts between the last picture and this one, if it says.
        """
        now = time.monotonic()
        filled = FilledBuffer(
            buffer=buffer,
            frame_number=self._frame_number,
            rows=len(picture.pixels),
            columns=picture.width,
            encoding=ENCODINGS.index((NV12, picture.colour)) if picture.format == NV12 else 0,
            time=time.time(),
            arrived_at=now,
            stream_time=self._timeline.advance(step, now),
            lap=self._lap,
        )
        array = self._fill(buffer, picture.pixels)
        self._post(filled)
        self._frame_number += 1

        self._send_heartbeat_if_due()
        if self._is_live and now >= self._next_summary_at:
            self._next_summary_at = now + 2 * self._heartbeat_interval
            self._connection.send(PictureSummary(zlib.crc32(array.data), picture.is_featureless()))
        return filled.stream_time

    def _fill(self, buffer: int, pixels: np.ndarray) -> np.ndarray:
        """Copies pixels into a buffer, unless they were decoded straight into it. Returns the buffer's array."""
        array = self._arrays.get(buffer)
        if array is None or array.shape != pixels.shape:
            # The space is reserved now, because a write to a sparse file on a full disk would be a SIGBUS.
            # A buffer's file never shrinks.
            descriptor = self._request.buffer_descriptors[buffer]
            os.posix_fallocate(descriptor, 0, pixels.nbytes)
            array = np.ndarray(pixels.shape, np.uint8, mmap.mmap(descriptor, pixels.nbytes))
            self._arrays[buffer] = array
        if pixels is not array:
            np.copyto(array, pixels)
        return array

    def _post(self, filled: FilledBuffer) -> None:
        untaken = self._request.mailbox.take()
        self._request.mailbox.put(filled)
        self._free_buffers.remove(filled.buffer)
        if untaken:
            self._free_buffers.add(untaken.buffer)

    def _send_heartbeat_if_due(self) -> None:
        now = time.monotonic()
        if now >= self._next_heartbeat_at:
            self._next_heartbeat_at = now + self._heartbeat_interval
            self._connection.send(Heartbeat(self._frame_number))
            self._heap_trimmer.trim_if_due()

    def _wait_for_free_buffers(self, count: int) -> None:
        self._collect_released_buffers(timeout=0.0)
        while len(self._free_buffers) < count:
            self._send_heartbeat_if_due()
            self._collect_released_buffers(self._heartbeat_interval)

    def _collect_released_buffers(self, timeout: float) -> None:
        readable, _, _ = select.select([self._connection], [], [], timeout)
        if not readable:
            return
        received = os.read(self._connection.fileno(), self._buffer_count)
        if not received:
            raise SystemExit  # the daemon has gone
        for value in received:
            if value in (START_PACKETS, STOP_PACKETS):
                self.wants_packets = value == START_PACKETS
            else:
                self._free_buffers.add(value)
