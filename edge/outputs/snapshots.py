"""The `snapshots` output: a picture of each event, in a folder that is capped in size."""

from typing import Dict, Mapping

from edge.config.options.outputs import SnapshotsConfig
from edge.outputs.base import OutputContext
from edge.outputs.capped_folder import CappedFolder
from edge.outputs.picture_saver import PictureSaver, QueuedPicture


class SnapshotOutput(PictureSaver):
    RECORD_FIELD = "snapshot"
    PATIENCE = 2.0

    def __init__(self, name: str, settings: SnapshotsConfig, context: OutputContext) -> None:
        path = settings.folder(context.config.paths.state)
        folder = CappedFolder(path, ".jpg", settings.max_size, "outputs.snapshots.path", "outputs.snapshots.max_size")
        super().__init__(name, folder, context)
        self.event_types = self.event_types_for(settings)
        self._latest: Dict[str, bytes] = {}  # by camera; replaced, never changed

    def latest_pictures(self) -> Mapping[str, bytes]:
        return self._latest

    def _keep_in_memory(self, queued: QueuedPicture, jpeg: bytes) -> None:
        self._latest = {**self._latest, queued.camera: jpeg}
