"""Tells whether a file is still being written.

The service may neither look into other users' processes nor take a lease on their files. inotify reports their
writes and their closing to anyone who may read the file.
"""

import logging
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Dict, Iterable, List, NamedTuple, Optional, Sequence, Set

from inotify_simple import INotify, flags

log = logging.getLogger(__name__)

_FINISHED = flags.CLOSE_WRITE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
_WATCHED = flags.CREATE | flags.MODIFY | _FINISHED | flags.EXCL_UNLINK


class _WatchedFile(NamedTuple):
    """A file as inotify names it: by its folder's watch and its name, or by a watch of its own and no name."""

    watch: Optional[int]
    name: str = ""


class WriterWatch:
    """Follows files from a write until their closing. Raises OSError if the kernel has no inotify instance left.

    A folder's watch sees a new file from its first byte. A file's own watch also sees writes through another path,
    as into a file that is mounted in a container.
    """

    def __init__(self) -> None:
        self._inotify = INotify()
        self._watches: Set[int] = set()
        self._written: Set[_WatchedFile] = set()  # written to, and not closed since
        self._created: Set[_WatchedFile] = set()  # created, and not closed since
        self._rename_cookie: Optional[int] = None  # of the last rename of a file that was being written
        self._warned_about: Set[Path] = set()

    def unfinished(self, files: Sequence[Path], folders: Sequence[Path] = ()) -> List[Path]:
        """Returns the files that a writer has not closed yet. `folders` are where further files may appear."""
        targets = {file: Path(os.path.realpath(file)) for file in files}
        parents = [path.parent for path in (*targets, *targets.values())]
        watches = self._watch({*folders, *parents, *targets.values()})
        new_watches = set(watches.values()) - self._watches
        self._keep_only(set(watches.values()))
        closed_watches = self._take_events()

        # No event tells of a writer that came before the watch, nor of one that goes on after another has closed the
        # file. In those two cases, /proc is searched for writers.
        doubtful_watches = new_watches | closed_watches
        doubtful_files = [target for target in targets.values() if watches.get(target) in doubtful_watches]
        for target in _open_for_writing(doubtful_files):
            self._written.add(_WatchedFile(watches[target]))
        return [file for file, target in targets.items() if self._is_unfinished(target, watches)]

    def close(self) -> None:
        self._inotify.close()

    def _keep_only(self, watches: Set[int]) -> None:
        for watch in self._watches - watches:
            with suppress(OSError):  # the kernel has dropped the watch of a deleted file
                self._inotify.rm_watch(watch)
        self._watches = watches

    def _watch(self, paths: Iterable[Path]) -> Dict[Path, int]:
        """Returns a watch for each path that exists: the same one as before, unless the file was replaced."""
        watches = {}
        for path in paths:
            try:
                if path.is_file() or path.is_dir():
                    watches[path] = self._inotify.add_watch(path, _WATCHED)
            except (FileNotFoundError, PermissionError):
                continue  # where that matters, reading the file reports it
            except OSError as error:
                if path not in self._warned_about:
                    log.warning("cannot watch %s: %s; raise fs.inotify.max_user_watches", path, error.strerror)
                self._warned_about.add(path)
        return watches

    def _take_events(self) -> Set[int]:
        """Notes the events since the last call, and returns the watches of the files that a writer has closed."""
        closed = set()
        for event in self._inotify.read(timeout=0):
            file = _WatchedFile(event.wd, event.name)
            if event.mask & flags.CLOSE_WRITE:
                closed.add(event.wd)
            if event.mask & flags.Q_OVERFLOW:  # a closing may be among the lost events
                self._written.clear()
                self._created.clear()
            elif event.mask & flags.MODIFY:
                self._written.add(file)
            elif event.mask & flags.CREATE:
                self._created.add(file)
            elif event.mask & flags.MOVED_TO and event.cookie == self._rename_cookie:
                self._written.add(file)
            elif event.mask & _FINISHED:
                if event.mask & flags.MOVED_FROM and file in self._written:
                    self._rename_cookie = event.cookie
                self._written.discard(file)
                self._created.discard(file)
        self._written = {file for file in self._written if file.watch in self._watches}
        self._created = {file for file in self._created if file.watch in self._watches}
        return closed

    def _is_unfinished(self, target: Path, watches: Dict[Path, int]) -> bool:
        in_folder = _WatchedFile(watches.get(target.parent), target.name)
        by_own_watch = _WatchedFile(watches.get(target))
        if in_folder in self._written or by_own_watch in self._written:
            return True
        # A hard link is created too, and is never closed. Unlike a file that awaits its first byte, it has content.
        with suppress(OSError):
            return in_folder in self._created and target.stat().st_size == 0
        return False


def _open_for_writing(files: Sequence[Path]) -> Set[Path]:
    """Returns the files that are open for writing in a process that this user may look into."""
    if not files:
        return set()
    names = set(map(str, files))
    found = set()
    for process in filter(str.isdecimal, os.listdir("/proc")):
        for link in _descriptors(process):
            with suppress(OSError):  # the descriptor has been closed meanwhile
                name = os.readlink(link)
                if name in names and os.lstat(link).st_mode & stat.S_IWUSR:
                    found.add(Path(name))
    return found


def _descriptors(process: str) -> List[str]:
    try:
        return [f"/proc/{process}/fd/{number}" for number in os.listdir(f"/proc/{process}/fd")]
    except OSError:
        return []
