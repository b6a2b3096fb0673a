"""The one place that checks, stores and applies a save of figures."""

import logging
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional, Sequence, Set

from edge.config import tree
from edge.config.figure_changes import check_keys, with_changes
from edge.config.figure_layer import FigureLayer, SavedFigure, is_taken_back, overriding_flag
from edge.config.figures import plain_figure
from edge.config.options import Config
from edge.config.tree import ConfigError, Node
from edge.config.written_figures import digest, has_camera, written_digest
from edge.core.commands import CommandQueue, SaveFigures, sender_of
from edge.core.errors import EdgeError, UserError, suggest
from edge.core.events import FIGURES_SAVED, Event
from edge.service.config_files import ConfigFiles
from edge.service.detector_slot import ModelState
from edge.service.reconcile import Reconciler
from edge.util.quoting import quoted

log = logging.getLogger(__name__)


class FigureSaves:
    """Only the main thread calls it. `show` makes the page show the configuration that is now in use."""

    def __init__(
        self,
        files: ConfigFiles,
        reconciler: Reconciler,
        commands: CommandQueue,
        publish: Callable[[Sequence[Event]], None],
        show: Callable[[Config], None],
    ) -> None:
        self._files = files
        self._reconciler = reconciler
        self._commands = commands
        self._publish = publish
        self._show = show

    def apply_commands(self) -> None:
        for command, outcome in self._commands.take_all(SaveFigures):
            if not outcome.set_running_or_notify_cancel():
                continue  # its sender has given up, and was told that nothing is saved
            try:
                self._save(command)
            except ConfigError as error:  # the page's user has no use for the places of the faults
                outcome.set_exception(UserError("\n".join(f"{each.key}: {each.message}" for each in error.problems)))
            except EdgeError as error:
                outcome.set_exception(error)
            else:
                outcome.set_result(self._reconciler.config)

    def _save(self, command: SaveFigures) -> None:
        """Raises EdgeError before it has changed anything, or else makes the whole save."""
        camera = command.camera
        running = self._reconciler.version
        files_in_use = self._files.loader.tree_of(running.contents)
        check_keys(command.changes)
        self._check_can_be_saved(command, files_in_use)
        layer = self._files.saved_figures.refresh()
        config = with_changes(running.config, camera, command.changes, layer.place)

        before = running.config.cameras[camera]
        values = {change.key: plain_figure(config.cameras[camera], change.key) for change in command.changes}
        values = {key: value for key, value in values.items() if value != plain_figure(before, key)}
        if not values:
            return
        file = self._files.file
        assert file is not None  # since it has the camera
        _check_replaces_nothing_unseen(layer, camera, list(values), files_in_use, file)
        layer = _with_values(layer, camera, values, self._seen_files(), file)
        config = _noting_saved(config, layer, camera, list(values))
        self._reconciler.apply_figures(config, store=partial(self._files.saved_figures.store, layer))
        self._files.note_save(running)
        self._show(config)
        log.info("camera %s: %s saved (%s)", camera, ", ".join(values), " ".join(sender_of(command).values()))
        removed = [key for key, value in values.items() if value is None]
        fields = {"camera": camera, "figures": list(values), "removed": removed, **sender_of(command)}
        self._publish([Event(FIGURES_SAVED, time.time(), fields)])

    def _seen_files(self) -> List[Node]:
        """Returns each state of the files that the daemon knows. Only another one is an edit later than a save."""
        may_roll_back = self._reconciler.detector.state is not ModelState.IN_USE
        trees = []
        for contents in self._files.seen_contents(self._reconciler.version, may_roll_back):
            with suppress(ConfigError):  # a rejected edit may not be YAML
                trees.append(self._files.loader.tree_of(contents))
        return trees

    def _check_can_be_saved(self, command: SaveFigures, files: Node) -> None:
        """Raises UserError for a save that a restart would not bring back."""
        camera = command.camera
        cameras = self._reconciler.config.cameras
        if camera not in cameras:
            raise UserError(f"there is no camera {quoted(camera)}; {suggest(camera, cameras)}")
        if not has_camera(files, camera):
            raise UserError(
                f"the camera {camera} comes from the command line, and figures are saved only for those of a "
                "configuration file; write the camera in one, and run edge with -c"
            )
        for change in command.changes:
            flag = overriding_flag(self._files.overrides, camera, change.key)
            if flag:
                raise UserError(f"{flag} overrides {change.key}, so a save would have no effect; run edge without it")


def _check_replaces_nothing_unseen(layer: FigureLayer, camera: str, keys: List[str], files: Node, file: Path) -> None:
    """Raises UserError if another configuration has saved one of these figures, and this page does not show that."""
    for figure in layer.figures:
        is_replaced = figure.camera == camera and figure.key in keys
        if is_replaced and figure.belongs_elsewhere(file) and is_taken_back(figure, files):
            raise UserError(
                f"another configuration file with the same state folder has saved its own {figure.key}, which this "
                "would replace; use another name, or give this configuration its own paths.state"
            )


def _with_values(
    layer: FigureLayer, camera: str, values: Dict[str, Any], seen_files: Sequence[Node], file: Path
) -> FigureLayer:
    """Returns the layer with these figures. It does not hold one that is just as the files have it."""
    figures = [figure for figure in layer.figures if figure.camera != camera or figure.key not in values]
    owners = {each.key: each.owner for each in layer.figures if each.camera == camera and each.belongs_elsewhere(file)}
    for key, value in values.items():
        written = tuple(dict.fromkeys(written_digest(files, camera, key) for files in seen_files))
        same_as_value: Set[Optional[str]] = {digest(tree.from_python(value, layer.place))}
        if value is None:
            same_as_value.add(None)  # the files do not mention it
        if not same_as_value.issuperset(written):
            figures.append(SavedFigure(camera, key, value, written, owners.get(key, os.path.abspath(file))))
    return layer._replace(figures=tuple(figures))


def _noting_saved(config: Config, layer: FigureLayer, camera: str, changed_keys: Sequence[str]) -> Config:
    """Returns the configuration with `saved_figures` brought up to date. The layer may hold some that are unused."""
    in_use = {(name, key) for name, keys in config.saved_figures.items() for key in keys}
    in_use.update((camera, key) for key in changed_keys)
    return config.replace(saved_figures=layer.only(lambda each: (each.camera, each.key) in in_use).keys_by_camera())
