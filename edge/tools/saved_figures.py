"""Reads and drops the figures that the page has saved, from outside the daemon, for `edge config figures`."""

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence

from edge.config import tree
from edge.config.figure_file import layer_file, read_layer
from edge.config.figure_layer import NO_LAYER, SavedFigure
from edge.config.figures import NAMED_KINDS
from edge.config.layers import merged_layers, read_contents
from edge.config.load import load, load_paths
from edge.config.options import CameraConfig
from edge.config.sections import NamedSections, show_optional
from edge.config.tree import ConfigError, MissingFigure, Node
from edge.config.written_figures import figure_path
from edge.core.errors import EdgeError, UserError
from edge.health.status_file import is_running, read_status
from edge.util.files import sync_folder

log = logging.getLogger(__name__)

_APPLIED_WITHIN = 30.0  # seconds. A daemon looks at the file twice a second


class SavedFigures:
    """A unit's saved figures. Only `paths` must be valid, so this also works where they conflict with the files."""

    def __init__(self, file: Optional[Path], overrides: Sequence[Node]) -> None:
        self._file = file
        self._overrides = overrides
        self._contents = read_contents(file)  # the file is read only once, as it may be a pipe
        self._paths = load_paths(file, overrides, self._contents)
        self.files = merged_layers(file, [], [], self._contents)
        self.layer = read_layer(layer_file(self._paths.state))

    def as_drop_in(self) -> Dict[str, Any]:
        """Returns the values of a file that, merged over the present ones, gives the figures that apply now."""
        values: Dict[str, Any] = {}
        for figure in self.layer.in_force(self.files).figures:
            *sections, name = figure_path(figure.camera, figure.key)
            parent = values
            for section in sections:
                parent = parent.setdefault(section, {})
            parent[name] = self._value_for_merging(figure)
        return values

    def not_in_force(self) -> List[SavedFigure]:
        """Returns the saved figures that `as_drop_in` leaves out."""
        in_force = self.layer.in_force(self.files).figures
        return [figure for figure in self.layer.figures if figure not in in_force]

    def _value_for_merging(self, figure: SavedFigure) -> Any:
        """A file's figure keeps each option that a later file does not mention, so such defaults are written out."""
        kind, _, _ = figure.key.partition(".")
        written = tree.node_at(self.files, figure_path(figure.camera, figure.key))
        if kind not in NAMED_KINDS or figure.value is None or written is None or not isinstance(written.value, dict):
            return figure.value
        value = dict(figure.value)
        for name, option in _options_of(kind).items():
            if name in written.value and name not in value:
                value[name] = show_optional(option.kind, option.default)
        return value

    def check_can_be_dropped(self) -> None:
        """Raises UserError if an alert or a route of the files names a figure that only the page has saved."""
        if not self.layer.figures:
            return
        try:
            load(self._file, self._overrides, check_files=False, contents=self._contents, page_layer=NO_LAYER)
        except ConfigError as error:
            needing = [problem.key for problem in error.problems if isinstance(problem.message, MissingFigure)]
            if needing:
                raise UserError(
                    f"nothing was dropped, since {', '.join(needing)} would be left without a figure; remove that "
                    "from the configuration first, or put what `edge config figures` prints into a file"
                ) from None

    def drop(self) -> None:
        """Deletes the file, and waits until a running daemon has gone back to the figures of the files.

        Nothing is written, so root leaves no file behind that the service could not replace.
        """
        path = self.layer.path
        try:
            path.unlink()
            sync_folder(path.parent)
        except FileNotFoundError:
            return
        except OSError as error:
            raise UserError(f"cannot delete {path}: {error.strerror}; check the disk, or try with sudo") from None
        deadline = time.monotonic() + _APPLIED_WITHIN
        while self._daemon_uses_some():
            if time.monotonic() > deadline:
                raise EdgeError(
                    f"{path} was deleted, but edge still uses saved figures; either the page has just saved again, or "
                    "`edge health` says why the configuration's files are not in use"
                )
            time.sleep(0.1)

    def _daemon_uses_some(self) -> bool:
        with suppress(OSError, ValueError):
            status = read_status(self._paths.runtime) if is_running(self._paths.runtime) else None
            return bool(status and status["configuration"].get("saved_figures"))  # release 0.2 has no such field
        return False


def _options_of(kind: str) -> Dict[str, Any]:
    figures = CameraConfig.declarations()[kind].kind
    assert isinstance(figures, NamedSections)
    return figures.entry_kind.section.declarations()
