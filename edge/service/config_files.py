"""Reads the daemon's configuration, notices finished edits, and remembers the last one that worked."""

import logging
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import List, NamedTuple, Optional, Sequence, Tuple

from edge.config import last_good
from edge.config.drop_ins import drop_in_folder, ignored_file_warnings
from edge.config.layer_conflicts import concerns_figures, with_advice
from edge.config.layers import ConfigContents, file_layers, read_contents
from edge.config.load import included_files, load
from edge.config.tree import ConfigError, Node
from edge.config.writer_watch import WriterWatch
from edge.config.written_figures import overridden_figures
from edge.core.errors import EdgeError, UserError
from edge.service.layer_keeper import LayerKeeper
from edge.service.layered_loader import ConfigVersion, LayeredLoader
from edge.util.files import FileStamp, ensure_writable, file_stamp

log = logging.getLogger(__name__)

REPORT_WRITER_AFTER = 60.0  # seconds for which a file may stay open before health says that its edit waits
WAIT_AT_START = 30.0  # seconds for which a start waits for a writer; systemd allows a start 90


class _FilesState(NamedTuple):
    """The configuration's files at one moment, with those of its secrets and labels."""

    contents: Optional[ConfigContents]  # None if unreadable
    stamps: Tuple[FileStamp, ...]  # so that saving a rejected file again tries it again
    unfinished: Tuple[Path, ...]  # the files that a writer has not closed


def _stamp(path: Path) -> FileStamp:
    """Returns the stamp of a regular file. A pipe has none, since each read of it would look like an edit."""
    return file_stamp(path) if os.path.isfile(path) else None


def _watch_writers() -> Optional[WriterWatch]:
    try:
        return WriterWatch()
    except OSError as error:  # detection matters more than the timing of edits
        log.warning("cannot tell when an edit is complete: %s; raise fs.inotify.max_user_instances", error.strerror)
        return None


class ConfigFiles:
    """The configuration file, its drop-ins and the files that they name. `overrides` come from the command line.

    With `check_files` off, a recording or model that is absent at the start is no error, and is waited for. A
    classifier's file always is, so that it holds up neither a start nor an edit.
    """

    def __init__(self, file: Optional[Path], overrides: Sequence[Node], check_files: bool) -> None:
        self.file = file  # None if the configuration comes from the command line alone
        self.overrides = overrides
        self._check_files = check_files
        self._editable = file is not None and not file.is_fifo() and not file.is_char_device()
        self._writers = _watch_writers() if self._editable else None
        self._state = _FilesState((), (), ())
        self._tried: Optional[_FilesState] = None  # the state that was last loaded or rejected
        self._included: List[Path] = []  # the files of secrets and labels
        self._ignored_file_warnings: List[str] = []
        self._rejection: Optional[str] = None
        self._waiting_since = 0.0
        self._latest_contents: Optional[ConfigContents] = None  # the last that were loaded or rejected
        self._save_may_help = False  # whether a save of figures could end the rejection
        self.saved_figures = LayerKeeper()
        self.loader = LayeredLoader(file, overrides, check_files, self.saved_figures)

    @property
    def problem(self) -> Optional[str]:
        """Says why what is on the disk is not in use."""
        if self._state.unfinished and time.monotonic() - self._waiting_since >= REPORT_WRITER_AFTER:
            return f"{self._state.unfinished[0]} is still open for writing; let its writer finish, or end it"
        return self._rejection

    def _read_state(self) -> _FilesState:
        try:
            contents = read_contents(self.file)
        except ConfigError:
            return _FilesState(None, (), ())
        if contents != self._state.contents:
            with suppress(ConfigError):  # while it is not YAML, the files that it named before stay watched
                self._included = included_files(self.file, self.overrides, contents)
        files = [Path(path) for path, _ in contents] + self._included
        stamps = tuple(map(_stamp, files))
        if not (self.file and self._writers):
            return _FilesState(contents, stamps, ())
        return _FilesState(contents, stamps, tuple(self._writers.unfinished(files, [drop_in_folder(self.file)])))

    def _refresh(self) -> bool:
        """Reads the files' state again, and returns whether it is unchanged."""
        before = self._state
        self._state = self._read_state()
        if self._state.unfinished and not before.unfinished:
            self._waiting_since = time.monotonic()
            log.info("%s is being written, and is applied when its writer has closed it", self._state.unfinished[0])
        return self._state == before

    def _name_ignored_files(self) -> None:
        before = self._ignored_file_warnings
        self._ignored_file_warnings = ignored_file_warnings(self.file)
        for warning in self._ignored_file_warnings:
            if warning not in before:
                log.warning("%s", warning)

    def _load_from_disk(self, check_files: bool) -> ConfigVersion:
        contents = self._state.contents
        if contents is None:
            contents = read_contents(self.file)  # this time its error is let through, and says why
        self._latest_contents = contents
        version = self.loader.load(contents, check_files, is_last_good=False)
        self._warn_of_overridden_edits(contents)
        return version

    def _warn_of_overridden_edits(self, contents: ConfigContents) -> None:
        """Warns of each figure that was edited since the last good version, in a file that a later one overrides."""
        before = last_good.recall(self.file)
        if not before or before == contents or len(contents) == 1:
            return
        with suppress(ConfigError):  # the last good copy may be damaged
            for warning in overridden_figures(file_layers(self.file, [], contents), file_layers(self.file, [], before)):
                log.warning("%s", warning)

    def _wait_for_writers(self) -> None:
        deadline = time.monotonic() + WAIT_AT_START
        while self._state.unfinished and time.monotonic() < deadline:
            time.sleep(0.1)
            self._refresh()
        self._refresh()  # the last refresh read the files before it learnt that they were closed

    def _stand_in_for_unfinished_files(self) -> Optional[ConfigVersion]:
        """Returns the last good version while a file is being written. Where that is no help, it waits first."""
        if not self._state.unfinished:
            return None
        stand_in = self.last_good()
        # The last good version reads its secrets and labels from the same files as today's.
        if stand_in and set(self._state.unfinished).isdisjoint(self._included):
            return stand_in
        self._wait_for_writers()
        return self.last_good() if self._state.unfinished else None

    def first(self) -> ConfigVersion:
        """Returns the version to start on. Raises UserError if neither the file nor a last good one can be used."""
        version = self._choose_first()
        if version.contents:
            self.saved_figures.open(version.config.paths.state)
        return version

    def _choose_first(self) -> ConfigVersion:
        self._name_ignored_files()
        self._refresh()
        stand_in = self._stand_in_for_unfinished_files()
        self._tried = self._state
        if stand_in:
            return stand_in
        try:
            version = self._load_from_disk(self._check_files)
            ensure_writable(version.config.paths.runtime, "paths.runtime")
            return version._replace(may_become_last_good=not self._state.unfinished)
        except UserError as error:
            fallback = self.last_good()
            if fallback:
                self.reject(error)
                return fallback
            fallback = self.loader.load_around_conflict(self._state.contents or (), error, is_last_good=False)
            if fallback is None:
                raise
            return fallback

    def last_good(self) -> Optional[ConfigVersion]:
        """Returns the last good files, under the figures that are saved now."""
        contents = last_good.recall(self.file)
        if not contents:
            return None
        try:
            return self.loader.load(contents, self._check_files, is_last_good=True)
        except ConfigError as error:
            return self.loader.load_around_conflict(contents, error, is_last_good=True)

    def next_edit(self, force: bool) -> Optional[ConfigVersion]:
        """Returns a new valid version, once every writer has closed its file. `force` reloads unchanged files too.

        Unless forced, two calls in a row must see the same, since a program may save in several steps.
        """
        if not self._editable:
            return None
        if self.saved_figures.take_outside_change() or force:
            self._tried = None
        self._name_ignored_files()
        unchanged = self._refresh()
        if self._state.unfinished:
            return None
        if self._state == self._tried:
            return None  # it has been applied or rejected already
        if not unchanged and not force:
            return None  # the save may have further steps
        # A writer may begin or finish while the files are read, so the outcome counts only if they stay the same.
        try:
            # Files are always checked, since whoever has just saved an edit can be told of a wrong path.
            version = self._load_from_disk(check_files=True)
        except ConfigError as error:
            if self._refresh():
                self._tried = self._state
                self.reject(error)
            return None
        if not self._refresh():
            return None
        self._tried = self._state
        self._rejection = None
        return version

    def reject(self, error: EdgeError) -> None:
        """Records why the files on the disk are not in use, for the log and for health."""
        layer = self.saved_figures.refresh()
        self._rejection = with_advice(error, layer)
        self._save_may_help = concerns_figures(error, layer)
        log.error("using the last good configuration, because of this:\n%s", self._rejection)

    def remember_as_good(self, version: ConfigVersion) -> None:
        """Saves a version as the last good one, once its model runs.

        Only now are the saved figures that it takes back forgotten, since until now it could be rolled back.
        """
        if not (self.file and version.contents and version.may_become_last_good):
            return
        is_on_the_disk = not (version.is_last_good or self._rejection)
        if is_on_the_disk and self.saved_figures.refresh().figures:
            self.saved_figures.drop_taken_back(self.loader.tree_of(version.contents), self.file)
        if self.overrides and last_good.recall(self.file):
            # A run with --source must not replace a good version with files that are valid only with that option.
            try:
                load(self.file, portable=True, need_camera=True, contents=version.contents)
            except ConfigError:
                return
        last_good.remember(self.file, version.contents)

    def seen_contents(self, in_use: ConfigVersion, may_roll_back: bool) -> List[ConfigContents]:
        """Returns the files in use, those of a rejected edit, and those that a failing model would bring back."""
        fallback = last_good.recall(self.file) if may_roll_back else None
        return [contents for contents in (in_use.contents, self._latest_contents, fallback) if contents]

    def note_save(self, in_use: ConfigVersion) -> None:
        """Has the files loaded again, if a save of figures may have ended a conflict with them."""
        if in_use.figures_problem or (self._rejection and self._save_may_help):
            self._tried = None
