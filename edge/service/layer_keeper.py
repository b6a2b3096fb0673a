"""Keeps the daemon's copy of the saved figures in step with their file."""

import logging
from pathlib import Path
from typing import Optional

from edge.config.figure_file import layer_file, read_layer, write_layer
from edge.config.figure_layer import NO_LAYER, FigureLayer
from edge.config.tree import Node
from edge.core.errors import EdgeError, UserError
from edge.util.files import FileStamp, file_stamp
from edge.util.logs import RepeatingFault
from edge.util.worker import disk_remedy

log = logging.getLogger(__name__)


class LayerKeeper:
    """Holds all that is saved, whether it is in use or not. Only the main thread calls it.

    Until `open` is called, it has no file and no figures.
    """

    def __init__(self) -> None:
        self.layer = NO_LAYER
        self._stamp: FileStamp = None
        self._changed_from_outside = False
        self._unwritten: Optional[str] = None  # why the file still has figures that were taken back
        self._unwritten_log = RepeatingFault(log)

    @property
    def is_open(self) -> bool:
        return self.layer is not NO_LAYER

    @property
    def problem(self) -> Optional[str]:
        """Says why the saved figures cannot be read or written, with the remedy."""
        return self.layer.problem or self._unwritten

    def open(self, state: Path) -> None:
        """Fixes the layer's folder for this run, since only a restart moves the state folder."""
        self.layer = read_layer(layer_file(state))

    def refresh(self) -> FigureLayer:
        """Returns the layer, after reading the file again if something else has changed it."""
        if not self.is_open:
            return self.layer
        before = self.layer
        stamp = file_stamp(before.path)
        # A file without a stamp may be absent, a broken link or in a closed folder. Only reading it tells which.
        if stamp is None or stamp != self._stamp:
            self._stamp = stamp
            self._read()
        elif self._unwritten:
            self._write_without_taken_back()
        if self.layer != before:
            self._changed_from_outside = True
        return self.layer

    def take_outside_change(self) -> bool:
        """Tells whether something else, such as a reset, has changed the layer since the last call."""
        self.refresh()
        changed = self._changed_from_outside
        self._changed_from_outside = False
        return changed

    def store(self, layer: FigureLayer) -> None:
        """Makes this the layer, on the disk too. If it raises EdgeError, nothing has changed."""
        if self.layer.problem:
            raise UserError(f"nothing can be saved while {self.layer.problem}")
        try:
            write_layer(layer)
        except OSError as error:
            remedy = disk_remedy(error, "paths.state")
            raise EdgeError(f"{layer.path} cannot be written: {error.strerror}; {remedy}") from None
        self.layer = layer
        self._stamp = file_stamp(layer.path)
        self._unwritten = None

    def drop_taken_back(self, files: Node, file: Path) -> None:
        """Forgets the figures that these files have taken back, so that undoing that edit does not revive them."""
        settled = self.layer.settled_on(files, file)
        if settled == self.layer:
            return
        kept = {figure.full_key for figure in settled.figures}
        for figure in self.layer.figures:
            if figure.full_key not in kept:  # with its value, since the edit may have been a slip
                log.info("an edit of a file replaces what the page saved, which was %s", figure.as_text())
        self.layer = settled
        if not self.layer.problem:
            self._write_without_taken_back()

    def _write_without_taken_back(self) -> None:
        try:
            self.store(self.layer)
        except EdgeError as error:
            self._unwritten = f"a figure that a file has taken back is still saved, since {error}"
            self._unwritten_log.report(self._unwritten)

    def _read(self) -> None:
        found = read_layer(self.layer.path)
        if found.problem and found.problem != self.layer.problem:
            log.warning("%s", found.problem)
        # Damage is no reason to stop counting on figures that were read before it.
        self.layer = self.layer._replace(problem=found.problem) if found.problem else found
        self._unwritten = None
