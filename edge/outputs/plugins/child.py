"""The process of one plug-in. This is the only place where a plug-in's file is imported."""

import faulthandler
import inspect
import json
import os
import signal
import socket
import sys
import traceback
import types
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Callable, Dict, List, NamedTuple, Optional

from edge.outputs.plugins import protocol
from edge.outputs.plugins.keeper import KEEPER_SIGNALS, SHOW_STACK, PluginKeeper
from edge.outputs.plugins.protocol import Message, encode_message
from edge.outputs.plugins.returned_data import PluginMistake, event_data
from edge.util.child_process import adopt_orphans, parent_connection, signal_at_death_of_parent
from edge.util.memory import be_killed_first

_NICENESS = 5  # on a busy processor, detection goes first
_MODULE_NAME = "edge_plugin"
_MOST_WATCHED_FILES = 50
_MOST_TRACEBACK_LINES = 60
_PARAMETERS: Dict[str, List[str]] = {
    protocol.START: ["options"],
    protocol.ON_EVENT: ["event"],
    protocol.ON_FRAME: ["frame"],
    protocol.STOP: [],
}
_ROOT_REMEDY = "run edge as another user, as the service does; in a container, use --user"


class PluginFrame(NamedTuple):
    """What `on_frame` is given. All of it is the plug-in's own, to change or to keep."""

    camera: str
    number: int
    time: float  # seconds since 1970
    pixels: Any  # a numpy array of BGR
    detections: List[Dict[str, Any]]


class _AskedToEnd(BaseException):
    """Unwinds whatever the plug-in is doing, so that its `finally` blocks run, and then its `stop`."""


def _raise_asked_to_end(*_: object) -> None:
    _ignore_further_requests_to_end()
    raise _AskedToEnd


def _ignore_further_requests_to_end() -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # programs that `stop` runs would inherit SIG_IGN


def _read_frame(request: Message, memory: BinaryIO) -> PluginFrame:
    import numpy as np  # only now, so that a plug-in without `on_frame` stays small

    from edge.core.colour import Colour, Matrix
    from edge.core.picture import Picture

    pixels = np.empty(request["shape"], np.uint8)
    memory.seek(0)
    memory.readinto(pixels)  # type: ignore[attr-defined]
    picture = Picture(pixels, request["format"], Colour(Matrix[request["matrix"]], request["full_range"]))
    record = json.loads(request["record"])
    return PluginFrame(record["camera"], record["frame"], request["time"], picture.bgr(), record["detections"])


def _modules_in(folder: Path) -> List[str]:
    """Returns the files of the modules and packages that were imported from a folder."""
    files = []
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        package = folder / name.partition(".")[0]
        if isinstance(file, str) and file.startswith((f"{package}.py", f"{package}/")):
            files.append(file)
    return sorted(files)[:_MOST_WATCHED_FILES]


def _short_enough(line: str) -> str:
    """Replaces the text of a very long line. Cutting it could leave half a secret, which cannot be masked."""
    if len(line) <= protocol.LONGEST_LINE:
        return line
    error_name = line.partition(":")[0]
    return f"{error_name}: (too long to show)" if error_name.isidentifier() else "(too long to show)"


def _describe_exception(error: BaseException, source: Path) -> Message:
    own_frames = error.__traceback__
    while own_frames and own_frames.tb_frame.f_code.co_filename == __file__:
        own_frames = own_frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, own_frames))
    lines = [_short_enough(line) for line in text.splitlines()]

    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(own_frames)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 1))
        summary = f"{type(error).__name__}: {error.msg}"
    else:
        summary = traceback.format_exception_only(type(error), error)[0].splitlines()[0]
    own_places = [f"{Path(file).name}:{line}" for file, line in places if source.parent in Path(file).parents]
    return {
        "cause": f"raised {_short_enough(summary)}",
        "where": own_places[-1] if own_places else None,
        "traceback": "\n".join(lines[-_MOST_TRACEBACK_LINES:]),
    }


class PluginRunner:
    """Answers the daemon's requests by calling the plug-in's functions. `setup` is the first request."""

    def __init__(self, setup: Message, connection: socket.socket, requests: BinaryIO) -> None:
        self._setup = setup
        self._connection = connection
        self._requests = requests
        self._source = Path(os.path.realpath(setup["source"]))
        self._frame_memory = open(setup["frame_descriptor"], "rb", buffering=0)  # noqa: SIM115
        self._functions: Dict[str, Callable[..., Any]] = {}
        self._needs_stop = False

    def run(self) -> None:
        """Serves until the plug-in fails or has to end. Whatever the reason, `stop` is then called."""
        with suppress(_AskedToEnd, OSError):  # OSError: the daemon has gone
            request: Optional[Message] = self._setup
            while request:
                reply = self._answer(request)
                self._connection.sendall(encode_message(reply))
                if reply["kind"] == protocol.FAILED or request["call"] == protocol.STOP:
                    break
                request = _next_request(self._requests)
        with suppress(_AskedToEnd):
            _ignore_further_requests_to_end()
        try:
            self._stop()
        except Exception as error:
            print(_describe_exception(error, self._source)["traceback"], file=sys.stderr)

    def _answer(self, request: Message) -> Message:
        try:
            return {"kind": protocol.DONE, "result": self._carry_out(request)}
        except _AskedToEnd:
            raise
        except PluginMistake as mistake:
            failure = {"cause": mistake.cause, "remedy": mistake.remedy, "has_returned": True}
        except BaseException as error:  # sys.exit too
            failure = _describe_exception(error, self._source)
        _ignore_further_requests_to_end()
        return {"kind": protocol.FAILED, **failure}

    def _carry_out(self, request: Message) -> Any:
        call = request["call"]
        if call == protocol.LOAD:
            return self._load()
        if call == protocol.START:
            return self._start(request["options"])
        if call == protocol.ON_EVENT:
            return event_data(self._functions[call](json.loads(request["record"])))
        if call == protocol.ON_FRAME:
            return event_data(self._functions[call](_read_frame(request, self._frame_memory)))
        return self._stop()

    def _load(self) -> List[str]:
        """Imports the plug-in, and returns the names of the functions that it has."""
        if 0 in os.getresuid():
            raise PluginMistake("was refused, because plug-ins never run as root", _ROOT_REMEDY)
        try:
            code = self._source.read_bytes()
        except OSError as error:
            cause = f"failed: {self._source} cannot be read: {error.strerror}"
            raise PluginMistake(cause, "put the file there, and let this user read it") from None

        # The plug-in's folder comes last, so that one named csv.py can still import Python's csv.
        sys.path[:] = [os.path.abspath(folder) for folder in sys.path] + [str(self._source.parent)]
        sys.argv[:] = [str(self._source)]
        sys.dont_write_bytecode = True  # a cached module would hide a second save within the same second
        os.chdir(self._setup["folder"])
        module = types.ModuleType(_MODULE_NAME)
        module.__file__ = str(self._source)
        sys.modules[_MODULE_NAME] = module
        exec(compile(code, str(self._source), "exec"), vars(module))

        self._functions = {name: vars(module)[name] for name in protocol.FUNCTIONS if name in vars(module)}
        self._check_functions()
        return list(self._functions)

    def _check_functions(self) -> None:
        if not self._functions:
            names = ", ".join(protocol.FUNCTIONS)
            raise PluginMistake(f"found none of the functions {names}", "define one; see docs/plugins.md")
        for name, function in self._functions.items():
            if not callable(function) or inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
                remedy = "define it with `def`, without `async` or `yield`, or give it another name"
                raise PluginMistake(f"found that `{name}` is no plain function", remedy)
            # A mistake that showed only at the first call would have each event given up.
            parameters = _PARAMETERS[name]
            try:
                inspect.signature(function).bind(*parameters)
            except TypeError:
                remedy = f"write `def {name}({', '.join(parameters)}):`"
                raise PluginMistake(f"found that `{name}` has the wrong parameters", remedy) from None
            except ValueError:  # a built-in function may have no signature
                continue

    def _start(self, options: Dict[str, Any]) -> List[str]:
        """Calls `start`, and returns the files beside the plug-in that it has imported by now."""
        self._needs_stop = True  # even if `start` fails, it may have claimed something
        if protocol.START in self._functions:
            self._functions[protocol.START](options)
        return _modules_in(self._source.parent)

    def _stop(self) -> None:
        if self._needs_stop and protocol.STOP in self._functions:
            self._needs_stop = False
            self._functions[protocol.STOP]()


def _next_request(requests: BinaryIO) -> Optional[Message]:
    """Returns None once the daemon has gone."""
    line = requests.readline()
    return json.loads(line) if line.endswith(b"\n") else None


def _run_plugin(setup: Message, connection: socket.socket, requests: BinaryIO) -> None:
    signal_at_death_of_parent(signal.SIGKILL)
    be_killed_first()
    os.nice(_NICENESS)
    stack_descriptor = setup["stack_descriptor"]
    for descriptor in (connection.fileno(), stack_descriptor, setup["frame_descriptor"]):
        os.set_inheritable(descriptor, False)
    signal.signal(SHOW_STACK, signal.SIG_IGN)  # faulthandler goes back to this when Python exits
    # Unlike a handler written in Python, these also work while the plug-in is inside a native library.
    faulthandler.enable(stack_descriptor, all_threads=False)
    faulthandler.register(SHOW_STACK, stack_descriptor, all_threads=False)
    signal.siginterrupt(SHOW_STACK, True)  # or a blocking call would resume, and hide the SIGTERM that follows
    signal.signal(signal.SIGTERM, _raise_asked_to_end)
    with suppress(_AskedToEnd):
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        PluginRunner(setup, connection, requests).run()
    # Python drops its handlers as it exits. The keeper's SIGTERM would then kill it before open files are flushed.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def main() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, {*KEEPER_SIGNALS, SHOW_STACK})
    signal_at_death_of_parent(signal.SIGTERM)
    connection = socket.socket(socket.AF_UNIX, fileno=parent_connection())
    requests = connection.makefile("rb")
    setup = _next_request(requests)
    if setup is None:
        return
    adopt_orphans()
    pid = os.fork()
    if pid == 0:
        _run_plugin(setup, connection, requests)
        return
    last_message = PluginKeeper(pid, setup["max_memory"]).run()
    with suppress(OSError):
        connection.sendall(b"\n" + encode_message(last_message))  # the plug-in may have been killed within a line


if __name__ == "__main__":
    main()
