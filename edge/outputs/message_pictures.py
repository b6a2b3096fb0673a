"""Keeps the pictures that messages and Home Assistant's alerts carry, whether or not `snapshots` is on."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Dict, List, Optional, Sequence

from edge.config.options import Config
from edge.core.events import ALERT, FRAME_EVENT_TYPES
from edge.outputs.base import OutputContext, OutputInstance
from edge.outputs.capped_folder import CappedFolder
from edge.outputs.picture_saver import PictureSaver, QueuedPicture

FOLDER = "message-pictures"  # in paths.state
_MOST_BYTES_ON_DISK = 20_000_000
_MOST_BYTES_IN_MEMORY = 2_000_000  # the latest picture is kept whatever its size
_READ_PATIENCE = 2.0  # seconds


def find_message_picture(config: Config, event_id: str) -> Optional[Path]:
    """Returns the file of an event's picture, if that is still kept. `event_id` may be any text."""
    return _find(config.paths.state / FOLDER, event_id)


def _find(folder: Path, event_id: str) -> Optional[Path]:
    with suppress(OSError):
        for name in os.listdir(folder):
            _, _, without_number = name.partition("-")
            if without_number == f"{event_id}.jpg":
                return folder / name
    return None


class MessagePictures(PictureSaver):
    """Its settings are the types of event whose pictures it keeps."""

    RECORD_FIELD = None
    PATIENCE = 0.5  # the file matters only after a restart, so a slow disk must not hold the message up for long

    def __init__(self, name: str, event_types: Sequence[str], context: OutputContext) -> None:
        path = context.config.paths.state / FOLDER
        folder = CappedFolder(path, ".jpg", _MOST_BYTES_ON_DISK, "paths.state", "the max_size of an output")
        super().__init__(name, folder, context)
        self.event_types = event_types
        self._recent: Dict[str, bytes] = {}  # by event id, the oldest first; replaced, never changed
        self._reading = threading.Lock()

    @classmethod
    def instances(cls, name: str, config: Config) -> List[OutputInstance]:
        outputs = config.outputs
        wanted = set(outputs.notify.events or ()) if outputs.notify else set()
        if outputs.mqtt and outputs.mqtt.home_assistant and config.alerts:
            wanted.add(ALERT)
        event_types = [event_type for event_type in FRAME_EVENT_TYPES if event_type in wanted]
        return [OutputInstance(name, event_types)] if event_types else []

    def picture_of(self, event_id: str) -> Optional[bytes]:
        # A picture moves from the queue to memory and then to the disk, so a search in that order cannot miss it.
        for queued in self._queue.copy():
            if queued.event_id == event_id:
                return queued.jpeg()
        return self._recent.get(event_id) or self._read_in_time(event_id)

    def _keep_in_memory(self, queued: QueuedPicture, jpeg: bytes) -> None:
        recent = {**self._recent, queued.event_id: jpeg}
        while len(recent) > 1 and sum(map(len, recent.values())) > _MOST_BYTES_IN_MEMORY:
            del recent[next(iter(recent))]
        self._recent = recent

    def _read_in_time(self, event_id: str) -> Optional[bytes]:
        """Reads a picture on another thread, so that a hung disk costs the picture and not the message."""
        found: List[bytes] = []

        def read() -> None:
            try:
                path = _find(self._folder.path, event_id)
                if path:
                    with suppress(OSError):  # the cap may have deleted it just now
                        found.append(path.read_bytes())
            finally:
                self._reading.release()

        if not self._reading.acquire(timeout=_READ_PATIENCE):  # so that at most one thread hangs
            return None
        reader = threading.Thread(target=read, name=f"{self.name}-reader", daemon=True)
        reader.start()
        reader.join(_READ_PATIENCE)
        return found[0] if found and found[0] else None  # a power cut may leave an empty file
