"""The daemon's side of a plug-in's process. Nothing that the plug-in does can make a method here wait for long."""

import json
import os
import re
import select
import signal
import socket
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional

from edge.core.events import PLUGIN, Event
from edge.outputs.plugins import protocol
from edge.outputs.plugins.frames import FrameMemory
from edge.outputs.plugins.plugin_log import PluginLog
from edge.outputs.plugins.protocol import STOP_SECONDS, Message, encode_message
from edge.outputs.plugins.settings import PluginSettings
from edge.util.child_process import describe_exit, start_module
from edge.util.worker import WorkerError, disk_remedy

SECONDS_TO_END = STOP_SECONDS + 1  # from asking the keeper to end a plug-in, to killing both
_START_FACTOR = 6  # of the timeout. A board takes long to import a large library from its card
_TICK = 0.1  # seconds
_CHUNK_BYTES = 65536
_LONGEST_REPLY = 2_000_000  # bytes
_CHILD_MODULE = "edge.outputs.plugins.child"
_STACK_ENTRY = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)  # as faulthandler writes it
_CORRECT_IT = "correct the plug-in, and save it"


class PluginFailure(WorkerError):
    """The end of a plug-in's process, through its own fault. No text of it holds a secret.

    `has_returned` says that the function ran to its end, so that calling it again would repeat its work.
    """

    def __init__(self, cause: str, remedy: str, traceback: Optional[str] = None, has_returned: bool = False) -> None:
        super().__init__(cause, remedy)
        self.traceback = traceback
        self.has_returned = has_returned

    def describe(self) -> str:
        return f"{self}\n{self.traceback}" if self.traceback else str(self)


class CallAbandoned(Exception):
    """The caller did not want to wait for the plug-in any longer."""


def plugin_event(name: str, data: Dict[str, Any], at: float) -> Event:
    return Event(PLUGIN, at, {"plugin": name, "data": data})


def _step_name(call: Optional[str]) -> str:
    """Returns the subject of a sentence about a failure."""
    if call is None:
        return "it"
    return "loading" if call == protocol.LOAD else call


def _environment(settings: PluginSettings) -> Dict[str, str]:
    defaults = {"LANG": "C.UTF-8", "PATH": os.defpath}
    # Its home is a folder that it writes in, so no code may be imported from there.
    home = {"HOME": str(settings.folder), "PYTHONNOUSERSITE": "1"}
    printing = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}
    return {**defaults, **settings.variables, **home, **printing}


class PluginProcess:
    """Runs a plug-in, one call at a time. It dies with the thread that made it, and must be closed.

    A method that raises PluginFailure has ended the process. `keep_waiting` is asked ten times a second during a call,
    and a no raises CallAbandoned.
    """

    def __init__(
        self, settings: PluginSettings, plugin_log: PluginLog, keep_waiting: Callable[[], bool] = lambda: True
    ) -> None:
        self.functions: List[str] = []  # that the plug-in has, once it is loaded
        self._settings = settings
        self._log = plugin_log
        self._keep_waiting = keep_waiting
        self._call: Optional[str] = None  # the step that is under way
        self._has_had_frame = False
        self._unsent = b""
        self._received = b""
        self._stack_dump = b""
        self._reply: Optional[Message] = None
        self._ending: Optional[Message] = None  # what the keeper said last of all
        self._is_flooding = False
        try:
            settings.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"cannot make its working folder {settings.folder}: {error.strerror}"
            raise PluginFailure(cause, disk_remedy(error, "paths.state")) from None
        try:
            self._spawn()
        except OSError as error:
            raise PluginFailure(f"cannot start its process: {error.strerror}", "check the free memory") from None

    def _spawn(self) -> None:
        with ExitStack() as ours, ExitStack() as childs:
            self.frame_memory = ours.enter_context(closing(FrameMemory()))
            self._connection, child_end = socket.socketpair()
            ours.enter_context(self._connection)
            childs.enter_context(child_end)
            self._stack_pipe, self._childs_stack_pipe = os.pipe()
            ours.callback(os.close, self._stack_pipe)
            childs.callback(os.close, self._childs_stack_pipe)
            inherited = [self._childs_stack_pipe, self.frame_memory.descriptor]
            self._keeper = start_module(_CHILD_MODULE, child_end.fileno(), inherited, _environment(self._settings))
            assert self._keeper.stdout is not None
            printed = ours.enter_context(self._keeper.stdout)
            self._resources = ours.pop_all()
        self._connection.setblocking(False)
        # What to do with the bytes of each descriptor that is still open.
        self._readers: Dict[int, Callable[[bytes], None]] = {
            printed.fileno(): self._take_printed,
            self._stack_pipe: self._take_stack_dump,
            self._connection.fileno(): self._take_messages,
        }

    # Calls.

    def load(self) -> None:
        """Has the plug-in's file imported."""
        setup = {
            "call": protocol.LOAD,
            "source": str(self._settings.config.source),
            "folder": str(self._settings.folder),
            "max_memory": self._settings.config.max_memory,
            "stack_descriptor": self._childs_stack_pipe,
            "frame_descriptor": self.frame_memory.descriptor,
        }
        self.functions = self._request(setup, self._start_timeout)

    def start(self) -> List[Path]:
        """Calls `start`, and returns the files beside the plug-in that it has imported."""
        request = {"call": protocol.START, "options": json.loads(self._settings.options_json)}
        return [Path(file) for file in self._request(request, self._start_timeout)]

    def on_event(self, record: str) -> Optional[Dict[str, Any]]:
        return self._request({"call": protocol.ON_EVENT, "record": record}, self._settings.config.timeout)

    def on_frame(self, request: Message) -> Optional[Dict[str, Any]]:
        """Takes what `frame_memory.put` has returned. The first call has longer, since it imports numpy and OpenCV."""
        timeout = self._settings.config.timeout if self._has_had_frame else self._start_timeout
        self._has_had_frame = True
        return self._request(request, timeout)

    def stop(self) -> None:
        if self._call is None:
            self._request({"call": protocol.STOP}, STOP_SECONDS)
        else:  # the caller was interrupted, as by Ctrl-C, and the plug-in is still in that call
            self._end()

    def check(self) -> None:
        """Logs what the plug-in has printed between calls, and raises PluginFailure if it has failed meanwhile."""
        self._exchange(0)
        self._raise_if_failed()

    @property
    def _start_timeout(self) -> float:
        return _START_FACTOR * self._settings.config.timeout

    def _request(self, request: Message, timeout: float) -> Any:
        self._call = request["call"]
        self._unsent = encode_message(request)
        deadline = time.monotonic() + timeout
        while True:
            is_overdue = time.monotonic() > deadline  # judged first, so that a reply which is waiting still counts
            self._exchange(0 if is_overdue else _TICK)
            if self._reply:
                return self._result_of_reply()
            self._raise_if_failed()
            if is_overdue:
                raise self._failure_by_timeout(timeout)
            if self._call != protocol.STOP and not self._keep_waiting():
                raise CallAbandoned

    def _result_of_reply(self) -> Any:
        reply = self._reply
        self._reply = None
        assert reply is not None
        if reply["kind"] == protocol.FAILED:
            raise self._reported_failure(reply)
        self._call = None
        return reply["result"]

    # Failures.

    def _raise_if_failed(self) -> None:
        if self._is_flooding:
            raise self._failure_with_stack("printed without end", "print less, or write to a file")
        if self._ending is None and self._connection.fileno() in self._readers:
            return
        self._end()
        ending = self._ending or {"status": self._keeper.returncode, "over_memory": False}
        if ending["over_memory"]:
            cause = f"took more than {self._settings.config.max_memory / 1e6:g} MB of memory"
            raise self._failure_with_stack(cause, f"keep less from call to call, or raise {self._key('max_memory')}")
        raise self._failure_with_stack(describe_exit(ending["status"]), _CORRECT_IT)

    def _failure_by_timeout(self, timeout: float) -> PluginFailure:
        remedy = f"give what it waits for a time limit, or raise {self._key('timeout')}"
        if self._call == protocol.STOP:
            remedy = "make it return sooner"
        return self._failure_with_stack(f"hung for {timeout:g} s", remedy)

    def _key(self, option_name: str) -> str:
        return f"plugins.{self._settings.name}.{option_name}"

    def _reported_failure(self, reply: Message) -> PluginFailure:
        self._end()
        masker = self._log.masker
        if reply.get("has_returned"):  # the words are ours, and quote no value
            return PluginFailure(f"{_step_name(self._call)} {reply['cause']}", reply["remedy"], has_returned=True)
        where = f" ({reply['where']})" if reply["where"] else ""
        cause = f"{_step_name(self._call)} {masker.mask_line(reply['cause'])}{where}"
        return PluginFailure(cause, _CORRECT_IT, masker.mask_traceback(reply["traceback"]))

    def _failure_with_stack(self, what_happened: str, remedy: str) -> PluginFailure:
        """Ends the process, which makes it write where it is, unless it has crashed and done so already."""
        self._end()
        cause = f"{_step_name(self._call)} {what_happened}"
        lines: List[str] = []
        where = ""
        source_folder = Path(os.path.realpath(self._settings.config.source)).parent
        for file, line, function in _STACK_ENTRY.findall(self._stack_dump.decode("unicode_escape", "replace")):
            if Path(file).match("edge/outputs/plugins/child.py"):
                break  # the innermost call comes first, so the rest is ours
            if file.startswith("<frozen importlib"):
                continue
            lines.insert(0, f'  File "{file}", line {line}, in {function}')
            if not where and source_folder in Path(file).parents:
                where = f" ({Path(file).name}:{line})"
        if not where:  # none of the plug-in's code was running
            return PluginFailure(cause, remedy)
        return PluginFailure(cause + where, remedy, "\n".join(["Traceback (most recent call last):", *lines]))

    # Bytes in and out.

    def _exchange(self, timeout: float) -> None:
        """Sends and reads what can be without blocking, after waiting for either to be possible."""
        if self._unsent:
            with suppress(OSError):  # it has no room yet, or the process has ended, which reading shows
                self._unsent = self._unsent[self._connection.send(self._unsent) :]
        watched = select.poll()
        for descriptor in self._readers:
            wants_to_send = self._unsent and descriptor == self._connection.fileno()
            watched.register(descriptor, select.POLLIN | (select.POLLOUT if wants_to_send else 0))
        for descriptor, events in watched.poll(1000 * timeout):
            if events != select.POLLOUT:
                self._read(descriptor)

    def _read(self, descriptor: int) -> None:
        try:
            chunk = os.read(descriptor, _CHUNK_BYTES)
        except ConnectionResetError:
            chunk = b""
        if chunk:
            self._readers[descriptor](chunk)
        else:
            del self._readers[descriptor]

    def _take_printed(self, chunk: bytes) -> None:
        if not self._log.add(chunk):
            self._is_flooding = True
            time.sleep(0.01)  # reading at full speed until it has ended would take time from detection

    def _take_stack_dump(self, chunk: bytes) -> None:
        self._stack_dump = (self._stack_dump + chunk)[:_CHUNK_BYTES]

    def _take_messages(self, chunk: bytes) -> None:
        *lines, rest = (self._received + chunk).split(b"\n")
        self._received = rest[:_LONGEST_REPLY]
        for line in lines:
            with suppress(ValueError):  # a kill has cut the line short
                message = json.loads(line)
                if message["kind"] == protocol.ENDED:
                    self._ending = message
                else:
                    self._reply = message

    # The end.

    def _end(self) -> None:
        """Ends the plug-in and all that it has started. It is interrupted first, and gets the time to run `stop`."""
        if self._keeper.returncode is not None:
            return
        self._unsent = b""
        os.kill(self._keeper.pid, signal.SIGTERM)
        deadline = time.monotonic() + SECONDS_TO_END
        while self._readers and time.monotonic() < deadline:
            self._exchange(_TICK)
        with suppress(ProcessLookupError):
            os.killpg(self._keeper.pid, signal.SIGKILL)  # in case the keeper is stuck, or was killed itself
        self._keeper.wait()
        self._log.note_end_of_process(was_killed=self._ending is None or self._ending["status"] < 0)

    def close(self) -> None:
        self._end()
        self._resources.close()
