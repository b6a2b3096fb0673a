"""The capture process. It reads one source until that fails or ends; the daemon does all recovery."""

import errno
import faulthandler
import signal
import sys
import time
import traceback
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Iterable, Iterator, Optional, Tuple, Union

import numpy as np

from edge.capture.faults import CRASH_REMEDY, CameraFault, CaptureError, file_fault, general_remedy, system_words
from edge.capture.fitting import fit_to_camera
from edge.capture.pacing import LivePacer, RecordingPacer
from edge.capture.protocol import CaptureRequest, Ended, Failed, FileSkipped, Loading, Opening, Streaming
from edge.capture.readers import open_methods_for, open_source
from edge.capture.readers.base import Delivery, OpenMethod, PacketListener, Reader, StreamFrame
from edge.capture.sender import FrameSender
from edge.config.camera_source import RECORDING
from edge.core.errors import UserError
from edge.core.picture import Picture
from edge.util.child_process import join_parent
from edge.util.memory import share_arenas

if TYPE_CHECKING:
    from edge.capture.packet_sender import PacketSender

_OUT_OF_ROOM = (errno.ENOMEM, errno.ENOSPC, errno.EFBIG, errno.EMFILE, errno.ENFILE)  # for the shared buffers


class SourcePlayer:
    """Reads a camera or a recording, and sends its frames to the daemon when they are due."""

    def __init__(self, connection: Connection, request: CaptureRequest) -> None:
        self._connection = connection
        self._request = request
        self._camera = request.camera
        self._sender = FrameSender(connection, request)
        self._recording_pacer = RecordingPacer(self._camera.fps)
        self._method = "files"  # by which the source is read, for the log
        self._is_streaming = False
        self._packets: Optional["PacketSender"] = None  # while clips are on

    def run(self) -> None:
        """Returns at the end of a recording. The end of a live source is a failure, and raises CaptureError."""
        try:
            if self._camera.source.kind != RECORDING:
                self._play_video()
                raise CaptureError(CameraFault("failed", "the stream ended", general_remedy(self._camera.source)))
            self._play_recording(Path(self._camera.source.location))
        except UserError:
            self._finish_packets()
            raise
        self._finish_packets()

    def _finish_packets(self) -> None:
        if self._packets:
            self._packets.finish()

    def _switch_packets(self, reader: Optional[Reader] = None) -> None:
        """Starts or stops sending packets, if clips have been turned on or off. `reader` is the one that is open."""
        if self._sender.wants_packets == bool(self._packets):
            return
        if self._packets:
            self._packets.abandon()
            self._packets = None
        else:
            from edge.capture.packet_sender import PacketSender  # only now, so that it costs nothing without clips

            self._packets = PacketSender(self._connection, self._request)
        if reader and reader.packet_size:
            reader.listen(self._packet_listener())

    def _packet_listener(self) -> Optional[PacketListener]:
        return self._packets.timer.add if self._packets else None

    def _open_methods(self) -> Iterator[OpenMethod]:
        """Yields the methods from the requested one on, and tells the daemon of each, which times the opening."""
        methods: Iterable[Tuple[int, OpenMethod]] = enumerate(open_methods_for(self._camera, self._request.jetson))
        first = self._request.first_method
        if first:
            methods = sorted(methods, key=lambda numbered: numbered[0] < first)
        for number, method in methods:
            self._connection.send(Opening(number))
            if self._packets:
                self._packets.timer.discard()  # what is left of a failed method, or of a recording's last lap
            yield method
            self._connection.send(Loading())

    def _play_video(self) -> None:
        """Opens a camera or a video file, and sends its frames until they end."""
        frame: Optional[StreamFrame]
        self._switch_packets()
        method, reader, frame = open_source(self._open_methods(), self._packet_listener())
        with closing(reader):
            if not reader.packet_size:
                reader.listen(None)
            self._method = method.description + (f", decoded by {reader.decoder}" if reader.decoder else "")
            pacer = self._pacer_for(reader)
            buffer, _ = self._sender.next_buffer()
            while frame:
                picture = frame.picture if reader.fitted else fit_to_camera(frame.picture, self._camera)
                pace = pacer.pace(frame.timestamp, time.monotonic())
                self._sender.wait_until(pace.due_at)
                stream_time = self._send(picture, buffer, pace.step)
                if self._packets and reader.packet_size:
                    self._packets.send_packets_of(reader, frame, stream_time)
                elif self._packets:
                    self._packets.encode(picture, stream_time, self._camera.fps or reader.fps)
                buffer, array = self._sender.next_buffer()
                self._switch_packets(reader)
                frame = self._read(reader, array)

    def _pacer_for(self, reader: Reader) -> Union[RecordingPacer, LivePacer]:
        if self._camera.source.kind == RECORDING or reader.delivery is Delivery.ON_DEMAND:
            self._recording_pacer.start_file(reader.fps)
            return self._recording_pacer
        return LivePacer(reader.fps, in_segments=reader.delivery is Delivery.SEGMENTS)

    def _read(self, reader: Reader, into: Optional[np.ndarray]) -> Optional[StreamFrame]:
        try:
            return reader.read(into)
        except CaptureError as error:
            if not self._camera.loop or self._camera.source.kind != RECORDING:
                raise
            self._connection.send(FileSkipped(f"{self._camera.source}: {error}", is_broken=True))
            return None  # a video that loops starts again where it breaks off

    def _send(self, picture: Picture, buffer: int, step: Optional[float]) -> float:
        if not self._is_streaming:
            self._is_streaming = True
            description = f"{picture.width}x{picture.height} {picture.format.upper()} ({self._method})"
            self._connection.send(Streaming((picture.width, picture.height), description))
        return self._sender.send(picture, buffer, step)

    def _play_recording(self, path: Path) -> None:
        from edge.capture import recordings  # only now, so that a camera's process does without OpenCV

        while True:
            if path.is_dir() or recordings.is_picture(path):
                self._play_files(path)
            else:
                self._play_video()
            if not self._camera.loop:
                return
            self._sender.start_next_lap()

    def _play_files(self, path: Path) -> None:
        """Sends one picture, or all that a folder holds. A broken file in a folder is skipped."""
        from edge.capture import recordings

        self._connection.send(Opening(method_number=0))
        sent_any = False
        for file in recordings.files_in(path, self._report_left_out):
            try:
                for picture in recordings.frames_of(file):
                    self._send_from_file(picture)
                    sent_any = True
            except UserError as error:
                if file == path:
                    raise
                self._connection.send(FileSkipped(str(error), is_broken=True))
        if not sent_any:
            raise CaptureError(CameraFault("failed", "none of its files can be read", "check them with `edge detect`"))

    def _report_left_out(self, message: str) -> None:
        if not self._is_streaming:  # so a folder that loops names them once
            self._connection.send(FileSkipped(message, is_broken=False))

    def _send_from_file(self, picture: Picture) -> None:
        step = None
        if self._camera.fps:
            due_at, step = self._recording_pacer.pace(None, time.monotonic())
            self._sender.wait_until(due_at)
        else:  # pictures have no pace of their own, so each waits for the one before it, and none is dropped
            self._sender.wait_until_detected()
        buffer, _ = self._sender.next_buffer()
        picture = fit_to_camera(picture, self._camera)
        stream_time = self._send(picture, buffer, step)
        self._switch_packets()
        if self._packets:
            self._packets.encode(picture, stream_time, self._camera.fps)


def _fault_of(error: Union[UserError, OSError], path: str) -> CameraFault:
    if isinstance(error, CaptureError):
        return error.fault
    if isinstance(error, OSError):
        if str(error.filename).startswith(path):  # even asking whether it is a folder fails, if a parent is private
            return file_fault(error)
        if error.errno not in _OUT_OF_ROOM:
            return _fault_of_a_bug(error)
        return CameraFault("failed", "its frames cannot be stored", "free memory and /dev/shm", system_words(error))
    # What is left is a frame or a picture that is beyond the limits. The daemon names the source itself.
    cause, _, remedy = str(error).replace(f"{path} has ", "it has ", 1).rpartition("; ")
    return CameraFault("failed", cause, remedy)


def _fault_of_a_bug(error: Exception) -> CameraFault:
    """Says where it happened. The error's own text may quote a secret."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    detail = f"{system_words(error)} in {Path(place.filename).name}:{place.lineno}"
    return CameraFault("failed", "its capture process met an unexpected error", CRASH_REMEDY, detail)


def main() -> None:
    connection, request = join_parent()
    faulthandler.enable(all_threads=False)  # the debug log then shows in which call a library crashed
    share_arenas()
    # Leaving by an exception releases the camera. A CSI camera that is not released leaves Argus stuck.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    outcome: Union[Ended, Failed] = Ended()
    try:
        SourcePlayer(connection, request).run()
    except (UserError, OSError) as error:
        outcome = Failed(_fault_of(error, request.camera.source.location))
        if error.__cause__:  # a library's own words reach only the debug log, masked
            print(error.__cause__, file=sys.stderr, flush=True)
    except Exception as error:
        outcome = Failed(_fault_of_a_bug(error))
        traceback.print_exc()
    finally:
        # The daemon answers the outcome with SIGTERM. Raised during Python's exit, that would print a traceback.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    connection.send(outcome)


if __name__ == "__main__":
    main()
