"""Runs child processes that can always be ended, and never outlive their parent.

They start by exec, because a CUDA context does not survive fork. Their request travels over a socket, so that no
password shows in a process list.
"""

import ctypes
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, List, Mapping, Optional, Sequence, Tuple

from edge.util.progress import tell_observer

KILL_AFTER_SECONDS = 2.0  # from SIGTERM to SIGKILL
_EXIT_SECONDS = 1.0  # for a child to exit once it has closed its connection
_PROGRESS_SECONDS = 0.25  # between two reports while a child works
_MESSAGE_SECONDS = 10  # for the rest of a message whose start has come
_CHUNK_BYTES = 4096  # what a child prints is read in chunks of this size at most
_CHUNKS_IN_A_PIPE = 16
_PRINTED_BYTES_KEPT = 65536
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
# Its arguments are the module, the descriptor of the connection, and the folders of the module path.
# Unlike -m, this finds the same modules as the parent did, whatever lies in the working directory.
_START_SCRIPT = "import runpy, sys; sys.path[:] = sys.argv[3:]; runpy.run_module(sys.argv[1], run_name='__main__')"


class ChildGone(Exception):
    """The child has exited or was killed."""


class ChildFrozen(ChildGone):
    """The child has stopped in the middle of a message, so that no further one can be read."""


def _module_path() -> List[str]:
    """Returns sys.path without OpenCV's own folder.

    That folder is on the path while another thread imports OpenCV, and its `typing` would hide Python's.
    """
    return [folder for folder in list(sys.path) if os.path.basename(folder) != "cv2"]


def _limit_each_read(connection: Connection, seconds: int) -> None:
    """Makes a read that gets nothing for so long raise BlockingIOError."""
    with socket.fromfd(connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as duplicate:
        duplicate.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", seconds, 0))


def start_module(
    module: str, connection: int, descriptors: Sequence[int], environment: Mapping[str, str]
) -> "subprocess.Popen[bytes]":
    """Starts a module in a session of its own. All that it prints comes out of the result's `stdout`.

    It inherits only `descriptors` and `connection`, whose number it gets from `parent_connection`.
    """
    return subprocess.Popen(
        [sys.executable, "-c", _START_SCRIPT, module, str(connection), *_module_path()],
        pass_fds=[connection, *descriptors],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        start_new_session=True,  # Ctrl-C is for the parent, which ends its children in good order
    )


class ChildProcess:
    """Runs a module as a child process, and talks to it. The child dies with the thread that started it.

    The module gets `request` from `join_parent`, and inherits `descriptors`.
    """

    def __init__(self, module: str, request: Any, descriptors: Sequence[int] = ()) -> None:
        self._connection, child_end = Pipe()
        # A child that freezes in the middle of a large message must not hold up the thread that would end it.
        _limit_each_read(self._connection, _MESSAGE_SECONDS)
        # With a stale or forwarded display, NVIDIA's video elements can fail.
        environment = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
        with child_end:
            self._process = start_module(module, child_end.fileno(), descriptors, environment)
        assert self._process.stdout is not None
        self._output = self._process.stdout
        self._watched = select.poll()
        self._watched.register(self._connection, select.POLLIN)
        self._watched.register(self._output, select.POLLIN)
        self._printed = b""
        self._send_lock = threading.Lock()
        self.pid = self._process.pid
        self.send(request)

    def send_byte(self, value: int) -> None:
        """Sends one raw byte, from any thread. It does nothing once the child has gone, which `receive` reports."""
        with self._send_lock:
            try:
                os.write(self._connection.fileno(), bytes([value]))
            except OSError:
                return

    def send(self, message: Any) -> None:
        """Sends a message, from any thread. It does nothing once the child has gone, which `receive` reports."""
        with self._send_lock, suppress(OSError):
            self._connection.send(message)

    def receive(self, timeout: float) -> Optional[Any]:
        """Returns the next message, or None if there is none yet. Raises ChildGone if none can come any more."""
        ready = self._wait_until_readable(timeout)
        if self._output.fileno() in ready:
            self._read_output()
        if self._connection.fileno() not in ready:
            return None
        try:
            return self._connection.recv()
        except BlockingIOError:
            raise ChildFrozen from None
        except (EOFError, OSError):
            # Without this wait, `end` could kill the child, and report that signal in place of the real status.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_SECONDS)
            raise ChildGone from None

    def wait_for_message(self, progress: Optional[str] = None) -> Any:
        """Returns the next message, and tells the observer `progress` meanwhile. Raises ChildGone."""
        message = None
        while message is None:
            if progress:
                tell_observer(progress)
            message = self.receive(_PROGRESS_SECONDS)
        return message

    def _wait_until_readable(self, timeout: float) -> List[int]:
        """Returns the descriptors that have something to read, or have been closed by the child."""
        return [descriptor for descriptor, _ in self._watched.poll(1000 * max(0.0, timeout))]

    def printed_lines(self) -> List[str]:
        """Returns the last whole lines that the child and its native libraries printed. Nothing else shows them."""
        # A part of a line could hold half a password, which cannot be masked. A kill may have cut the last line short.
        whole_lines, _, _ = self._printed.rpartition(b"\n")
        lines = whole_lines.decode("utf-8", "replace").splitlines()
        if len(self._printed) == _PRINTED_BYTES_KEPT:
            lines = lines[1:]  # its start may have been discarded
        return [line.strip() for line in lines if line.strip()]

    def describe_end(self) -> str:
        """Ends the child, and returns how it ended, with the last line that it printed."""
        return ": ".join([describe_exit(self.end()), *self.printed_lines()[-1:]])

    def _read_output(self) -> None:
        chunk = os.read(self._output.fileno(), _CHUNK_BYTES)
        if chunk:
            self._printed = (self._printed + chunk)[-_PRINTED_BYTES_KEPT:]
        else:
            self._watched.unregister(self._output)

    def end(self) -> int:
        """Ends the child, however stuck it is, and returns its exit status: negative for a signal."""
        if not self._connection.closed:
            self._terminate()
            self._read_remaining_output()
            self._output.close()
            with self._send_lock:
                self._connection.close()
        return self._process.returncode

    def _terminate(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(KILL_AFTER_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _read_remaining_output(self) -> None:
        for _ in range(_CHUNKS_IN_A_PIPE):
            if self._output.fileno() in self._wait_until_readable(0):
                self._read_output()


def describe_exit(status: int) -> str:
    """Puts the result of `ChildProcess.end` into words that can follow the process's name."""
    if status < 0:
        return f"was killed by {signal.Signals(-status).name}"
    return f"exited with status {status}"


def signal_at_death_of_parent(number: int) -> None:
    """Has Linux send this process a signal when the thread that started it ends."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number)


def adopt_orphans() -> None:
    """Makes this process the parent of each of its descendants whose own parent ends."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)


def parent_connection() -> int:
    """Returns, in a child, the descriptor of its connection to the parent."""
    return int(sys.argv[2])


def join_parent() -> Tuple[Connection, Any]:
    """Ties a child's life to its parent's, and returns its connection and its request. A child calls this first."""
    signal_at_death_of_parent(signal.SIGKILL)
    connection = Connection(parent_connection())
    return connection, connection.recv()
