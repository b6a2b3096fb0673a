"""The `snapshots` output: a picture of each event, in a folder that is capped in size."""

from collections import deque
from contextlib import contextmanager
from typing import Deque, Dict, Iterator, Mapping, NamedTuple, Optional, Tuple
from weakref import WeakSet

from edge.config.options.outputs import SnapshotsConfig
from edge.core.events import Event, EventPicture
from edge.core.picture import Picture
from edge.core.status import OutputStatus
from edge.outputs.base import Output, OutputContext
from edge.outputs.capped_folder import CappedFolder
from edge.store.outbox import Attachment
from edge.util.worker import Losses, WorkerError, disk_remedy

_MOST_QUEUED = 100  # pictures
_MOST_QUEUED_BYTES = 64_000_000  # of pixels
_MOST_KEPT_BYTES = 3_000_000  # of JPEG
_PATIENCE = 2.0  # seconds that an event is held back for its picture
_RETRY_FOLDER_AFTER = 10.0  # seconds
_JPEG_QUALITY = 85
_BOX_COLOUR = (80, 255, 80)


class _QueuedPicture(NamedTuple):
    event_id: str
    camera: str
    event_picture: EventPicture
    attachment: Attachment


class SnapshotOutput(Output):
    takes_pictures = True
    attaches_files = True

    def __init__(self, name: str, settings: SnapshotsConfig, context: OutputContext) -> None:
        super().__init__(name)
        self.event_types = settings.events
        path = settings.folder(context.config.paths.state)
        self._folder = CappedFolder(path, ".jpg", settings.max_size, "outputs.snapshots.max_size")
        self._on_attachment_done = context.on_attachment_done
        self._queue: Deque[_QueuedPicture] = deque()
        self._latest: Dict[str, bytes] = {}  # by camera; replaced, never changed
        self._losses = Losses()
        self._with_jpeg: "WeakSet[EventPicture]" = WeakSet()

    def attach(self, event_id: str, event: Event) -> Optional[Attachment]:
        picture = event.picture
        if picture is None:
            return None
        if not self._has_room_for(picture):
            self._losses.add(1, WorkerError("pictures came faster than they were saved", "check the disk"))
            return None
        attachment = Attachment("snapshot", _PATIENCE, self._on_attachment_done)
        self._queue.append(_QueuedPicture(event_id, event.fields["camera"], picture, attachment))
        self._wake_up.set()
        return attachment

    def _has_room_for(self, new: EventPicture) -> bool:
        if not self._queue:
            return True
        pictures = [queued.event_picture.picture for queued in self._queue.copy()]
        pictures.append(new.picture)
        if len(pictures) > _MOST_QUEUED:
            return False
        sizes = {id(picture): picture.pixels.nbytes for picture in pictures if picture}  # events may share a frame
        return len(sizes) <= 1 or sum(sizes.values()) <= _MOST_QUEUED_BYTES

    def latest_pictures(self) -> Mapping[str, bytes]:
        return self._latest

    @property
    def settled(self) -> bool:
        return not self._queue

    def status(self) -> OutputStatus:
        return self._make_status(len(self._queue), self._losses)

    def _serve(self) -> None:
        # These are loaded now, as a board takes longer for that than an event is held back.
        import cv2  # noqa: F401

        import edge.outputs.jpeg  # noqa: F401

        self._apply_cap()
        while self._queue or not self._stopping.is_set():
            if self._queue:
                self._save_oldest()
                continue
            self._wait_for_work(_RETRY_FOLDER_AFTER)
            if self.problem and not self._folder.has_been_read:
                self._apply_cap()

    def _apply_cap(self) -> None:
        with self._reporting_errors():
            self._folder.make_room(0)

    def _save_oldest(self) -> None:
        queued = self._queue[0]
        file_name = None
        try:
            jpeg = self._jpeg(queued.event_picture)
            self._latest = {**self._latest, queued.camera: jpeg}
            with self._reporting_errors():
                file_name = self._folder.save(queued.event_id, jpeg)
        finally:
            if file_name is None:
                self._losses.add_quietly(1)
            self._queue.popleft()
            queued.attachment.finish(file_name)

    def _jpeg(self, shown: EventPicture) -> bytes:
        """Encodes a picture, unless that was done before: an object's arrival and departure often have the same one."""
        picture = shown.picture
        if picture is None:
            assert shown.jpeg is not None
            return shown.jpeg
        jpeg = _encode(picture, shown.box)
        if sum(len(other.jpeg or b"") for other in self._with_jpeg) < _MOST_KEPT_BYTES:
            shown.replace_with_jpeg(jpeg)
            self._with_jpeg.add(shown)
        return jpeg

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        """Reports a failure on the disk, and goes on without the usual pause, since events wait for their pictures."""
        try:
            with self._busy():
                yield
        except OSError as error:
            cause = f"cannot write in {self._folder.path}: {error.strerror}"
            self._report_problem(WorkerError(cause, disk_remedy(error, "outputs.snapshots.path")))
        except WorkerError as error:
            self._report_problem(error)
        else:
            self._report_success()


def _encode(picture: Picture, box: Optional[Tuple[float, float, float, float]]) -> bytes:
    """Returns the picture as a JPEG, with the object's box drawn in."""
    import cv2

    from edge.outputs.jpeg import encode_jpeg

    canvas = picture.canvas()
    if box:
        left, top, right, bottom = map(int, box)
        thickness = max(2, canvas.shape[1] // 640)
        cv2.rectangle(canvas, (left, top), (right, bottom), _BOX_COLOUR, thickness)
    return encode_jpeg(canvas, _JPEG_QUALITY)
