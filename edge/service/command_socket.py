"""Takes commands from the command line, through a Unix socket in the runtime folder.

A client connects, and sends one packet: `{"name": "visitor", "on": false}`. It gets one back, which is either
`{"alerts": ["visitor"]}` or `{"error": "...", "refused": true}`. Any user may connect, but only one who may read the
configuration is obeyed. A client proves that with a descriptor of the configuration file, which it sends along.
"""

import array
import fcntl
import json
import logging
import os
import selectors
import socket
import stat
import struct
import threading
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional

from edge.core.commands import CommandQueue, SwitchAlerts
from edge.core.errors import UserError
from edge.util.files import is_same_file

log = logging.getLogger(__name__)

SOCKET_NAME = "commands.sock"
MOST_SILENT_CLIENTS = 16
O_PATH = 0o10000000  # of Linux on ARM and x86. Some builds of Python 3.6 have no name for it
_LONGEST_REQUEST = 4096  # bytes
_PAUSE_AFTER_FAILURE = 0.5  # seconds
_PEER_CREDENTIALS = struct.Struct("iII")  # pid, uid and gid
_DESCRIPTOR_BYTES = array.array("i").itemsize


@contextmanager
def socket_address(runtime: Path) -> Iterator[str]:
    """Yields a short path to the socket. An address holds only 107 bytes, and the folder's own path may be longer."""
    folder = os.open(str(runtime), O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)


class CommandSocket:
    """Listens on a thread of its own, which waits for no single client."""

    def __init__(self, runtime: Path, config_file: Optional[Path], commands: CommandQueue) -> None:
        self._runtime = runtime
        self._config_file = config_file
        self._commands = commands
        self._was_started = False
        self._listener: Optional[socket.socket] = None
        self._closing = threading.Event()

    def start(self) -> None:
        """Begins to listen, at its first call. The daemon must hold the runtime folder by then."""
        if self._was_started:
            return
        self._was_started = True
        try:
            self._listener = _listen(self._runtime)
        except OSError as error:  # detection matters more than the switches
            path = self._runtime / SOCKET_NAME
            log.warning("`edge alerts` cannot switch, since %s cannot be made: %s; check paths.runtime", path, error)
            return
        threading.Thread(target=self._serve, args=[self._listener], name="commands", daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        if self._listener:
            with suppress(OSError):
                (self._runtime / SOCKET_NAME).unlink()
            with suppress(OSError):
                self._listener.shutdown(socket.SHUT_RDWR)  # this wakes the thread

    def _serve(self, listener: socket.socket) -> None:
        silent: List[socket.socket] = []  # the clients that have sent nothing yet, oldest first
        with listener:
            while not self._closing.is_set():
                ready = _wait_for_any([listener, *silent])
                for client in ready:
                    if client is not listener:
                        silent.remove(client)
                        self._take_request(client)
                if listener in ready:
                    self._accept(listener, silent)
        for client in silent:
            client.close()

    def _accept(self, listener: socket.socket, silent: List[socket.socket]) -> None:
        try:
            client, _ = listener.accept()
        except OSError:  # as when no descriptor is free, which would otherwise make this loop spin
            self._closing.wait(_PAUSE_AFTER_FAILURE)
            return
        client.setblocking(False)
        silent.append(client)
        if len(silent) > MOST_SILENT_CLIENTS:
            silent.pop(0).close()

    def _take_request(self, client: socket.socket) -> None:
        try:
            command = _parse(self._read_if_permitted(client))
        except UserError as error:
            _answer(client, {"error": str(error), "refused": True})
        except OSError:
            client.close()
        else:
            self._commands.submit(command).add_done_callback(partial(_answer_with_outcome, client))

    def _read_if_permitted(self, client: socket.socket) -> bytes:
        """Returns a client's packet. Raises UserError if that client may not switch."""
        room = socket.CMSG_LEN(_DESCRIPTOR_BYTES)  # the kernel discards any descriptors after the first
        request, ancillary, _, _ = client.recvmsg(_LONGEST_REQUEST, room, socket.MSG_CMSG_CLOEXEC)
        descriptors = array.array("i")
        for level, kind, data in ancillary:
            if (level, kind) == (socket.SOL_SOCKET, socket.SCM_RIGHTS):
                descriptors.frombytes(data)
        try:
            if _peer_uid(client) in (0, os.geteuid()) or any(map(self._reads_configuration, descriptors)):
                return request
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        if self._config_file is None or not self._config_file.is_file():
            raise UserError("edge runs without a configuration file, so only its own user may switch alerts; use sudo")
        file = os.path.abspath(self._config_file)
        raise UserError(f"only a user who may read {file} can switch alerts; use sudo, or name that file with -c")

    def _reads_configuration(self, descriptor: int) -> bool:
        """Tells whether a descriptor is the configuration file, opened in a way that takes the right to read it."""
        flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
        if flags & O_PATH or flags & os.O_ACCMODE not in (os.O_RDONLY, os.O_RDWR):
            return False
        opened = os.fstat(descriptor)
        if self._config_file is None or not stat.S_ISREG(opened.st_mode):  # anyone can open /dev/null
            return False
        return is_same_file(self._config_file, opened)


def _listen(runtime: Path) -> socket.socket:
    with ExitStack() as on_failure, socket_address(runtime) as address:
        listener = on_failure.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        with suppress(FileNotFoundError):
            os.unlink(address)  # a daemon that was killed has left it
        listener.bind(address)
        os.chmod(address, 0o666)
        listener.listen()
        listener.setblocking(False)
        on_failure.pop_all()
    return listener


def _wait_for_any(sockets: List[socket.socket]) -> List[socket.socket]:
    """Waits until some of the sockets can be read, and returns those."""
    with selectors.PollSelector() as selector:
        for candidate in sockets:
            selector.register(candidate, selectors.EVENT_READ, data=candidate)
        return [key.data for key, _ in selector.select()]


def _peer_uid(client: socket.socket) -> int:
    credentials = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
    _, uid, _ = _PEER_CREDENTIALS.unpack(credentials)
    return uid


def _parse(request: bytes) -> SwitchAlerts:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        fields = json.loads(request)
        name = fields["name"]
        if isinstance(fields["on"], bool) and (name is None or isinstance(name, str)):
            return SwitchAlerts(name, fields["on"], origin="cli")
    raise UserError("edge does not understand the command; check the alert's name, and restart edge after an upgrade")


def _answer_with_outcome(client: socket.socket, outcome: "Future[List[str]]") -> None:
    error = outcome.exception()
    if error:
        _answer(client, {"error": str(error), "refused": isinstance(error, UserError)})
    else:
        _answer(client, {"alerts": outcome.result()})


def _answer(client: socket.socket, answer: Dict[str, Any]) -> None:
    """Sends the answer, and hangs up. It never waits, so the main thread may call it."""
    with client, suppress(OSError):
        client.send(json.dumps(answer).encode(), socket.MSG_NOSIGNAL)
