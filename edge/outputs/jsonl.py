"""The `jsonl` output. One thread writes both frames and events, so that no line tears another."""

import errno
import os
import stat
import threading
from contextlib import closing
from pathlib import Path
from typing import List, Optional

from edge.config.options import Config
from edge.config.options.outputs import JsonlConfig
from edge.core.errors import UserError
from edge.core.status import OutputStatus
from edge.health.status_file import is_running
from edge.outputs.base import Destination, OutputContext, TrialAlert
from edge.outputs.line_writers import LineWriter, RotatingFileWriter, StreamLineWriter, append_line
from edge.util.worker import WorkerError, disk_remedy

# Seconds for which frame records gather before they are written. Waking for each would take time from detection.
_GATHER_FOR_DISK = 0.2
_GATHER_FOR_READER = 0.01
_CHECK_TIMEOUT = 1.0  # seconds
_EVENTS_PER_SYNC = 100
_PASSING_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO)
_TOO_SLOW = WorkerError(
    "frame records come faster than they are written", "check the disk, or the program that reads them"
)


def _file_path(settings: JsonlConfig, config: Config) -> Optional[Path]:
    """Returns the file to write, or None for standard output."""
    if settings.path in ("-", "/dev/stdout"):
        return None
    return config.paths.state / os.path.expanduser(settings.path)


def _check_path(settings: JsonlConfig, config: Config) -> None:
    """Raises UserError for a path that cannot work. A disk that is full, or gives no answer, may recover."""
    path = _file_path(settings, config)
    if path is None:
        return
    writer = RotatingFileWriter(path, settings.max_size, settings.keep)
    errors: List[OSError] = []

    def try_opening() -> None:
        try:
            with closing(writer):
                writer.open()
        except OSError as error:
            errors.append(error)

    thread = threading.Thread(target=try_opening, daemon=True)  # in case the disk hangs
    thread.start()
    thread.join(_CHECK_TIMEOUT)
    if errors and errors[0].errno not in _PASSING_ERRORS:
        raise UserError(f"cannot write {path}: {errors[0].strerror}; change outputs.jsonl.path or paths.state")


def _create_for_daemon(path: Path) -> None:
    """Makes a file and its missing folders. Root gives them to the owner of the folder above, who runs the daemon."""
    missing_folders = [folder for folder in reversed(path.parents) if not folder.exists()]
    above = (missing_folders or [path])[0].parent.stat()
    is_root = os.geteuid() == 0
    if is_root and above.st_uid == 0 and above.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        cause = f"{path} does not exist yet, and its folder does not tell which user should own it"
        raise WorkerError(cause, "start edge once, or run this command as edge's user")
    for folder in missing_folders:
        folder.mkdir()
    path.touch(exist_ok=False)
    if is_root:
        for made in (path, *reversed(missing_folders)):
            os.lchown(made, above.st_uid, above.st_gid)


class JsonlOutput(Destination):
    LONGEST_PAUSE = 2.0
    HANDOVER_TIMEOUT = 2.0

    def __init__(self, name: str, settings: JsonlConfig, context: OutputContext) -> None:
        super().__init__(name, context)
        self.event_types = self.event_types_for(settings)
        self.takes_frame_records = settings.frames
        self._frames = context.frame_queue
        self._is_gathering = False  # whether the thread is about to look for frame records, without being woken
        self._path = _file_path(settings, context.config)
        self._writer: LineWriter
        if self._path:
            self._writer = RotatingFileWriter(self._path, settings.max_size, settings.keep)
        else:
            self._writer = StreamLineWriter(context.stdout)

    @classmethod
    def check(cls, settings: JsonlConfig, config: Config) -> None:
        _check_path(settings, config)

    @classmethod
    def send_trial(cls, settings: JsonlConfig, config: Config, trial: TrialAlert) -> Optional[str]:
        """Appends the record, and leaves rotation to the daemon. A stream takes none, since lines could mix there."""
        path = _file_path(settings, config)
        if path is None:
            return None
        try:
            if not path.exists():
                _create_for_daemon(path)
            if not (path.is_file() or path.is_dir()):
                return None
            append_line(path, trial.record.encode() + b"\n", has_other_writer=is_running(config.paths.runtime))
        except PermissionError as error:
            raise WorkerError(f"cannot write {path}: {error.strerror}", "run this command with sudo") from None
        except OSError as error:
            cause = f"cannot write {path}: {error.strerror}"
            raise WorkerError(cause, disk_remedy(error, "outputs.jsonl.path")) from None
        return f"written to {path}"

    def offer_frame_record(self, line: bytes) -> None:
        self._frames.add(line)
        if not self._is_gathering:
            self._wake_up.set()

    @property
    def settled(self) -> bool:
        return self.problem is not None or not (self._outbox.waiting or self._frames.waiting)

    def status(self) -> OutputStatus:
        overflow = _TOO_SLOW if self._frames.is_overflowing else None
        status = self._make_status(self._outbox.waiting, self._outbox.losses, overflow)
        status["frames_waiting"] = self._frames.waiting
        status["frames_lost"] = self._frames.lost
        return status

    def _serve(self) -> None:
        try:
            self._write_until_stopped()
        except OSError as error:
            self._writer.close()
            if isinstance(error, BrokenPipeError) and self._path is None:
                self.fatal_error = error  # the reader has left, which ends any program in a pipe
                self.stop()
                return
            cause = f"cannot write {self._path or 'standard output'}: {error.strerror}"
            raise WorkerError(cause, disk_remedy(error, "outputs.jsonl.path")) from None

    def _write_until_stopped(self) -> None:
        with self._busy():
            self._writer.open()
        while not self._stopping.is_set():
            self._is_gathering = self._frames.waiting > 0
            self._write_frames()
            self._write_events()
            self._report_success()
            if not self._outbox.peek(1):
                self._wait_for_records()
        if self._writer.is_on_disk:
            self._write_frames()  # or those that have gathered would miss this file

    def _wait_for_records(self) -> None:
        """Waits for an event, or until it is time to write frame records. The first one after a pause goes at once."""
        if self._is_gathering:
            self._wait_for_work(_GATHER_FOR_DISK if self._writer.is_on_disk else _GATHER_FOR_READER)
        elif not self._frames.waiting:
            self._wait_for_work(1.0)

    def _write_frames(self) -> None:
        """Writes the frame records that are waiting now. Later ones wait, or events might never get their turn."""
        remaining = self._frames.waiting
        while remaining > 0 and self._frames.waiting:
            with self._busy():
                remaining -= self._frames.write_oldest(self._writer.write)
            if self._stopping.is_set():
                break

    def _write_events(self) -> None:
        """Writes the next events. They count as delivered only once they are on the disk."""
        events = self._outbox.peek(_EVENTS_PER_SYNC)
        lines = [event.record.encode() + b"\n" for event in events]
        written = 0
        try:
            while written < len(lines):
                with self._busy():
                    written += self._writer.write(lines[written:])
        finally:
            if written:
                with self._busy():
                    self._writer.sync()
                self._outbox.done(events[:written])

    def _finish(self) -> None:
        self._writer.close()
