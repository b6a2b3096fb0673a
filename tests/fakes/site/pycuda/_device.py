"""The fake GPU itself: contexts, memory, streams and graph capture. `driver`, `_libcuda` and `tensorrt` are its fronts.

Device memory is host memory. Work is queued, and runs as late as CUDA allows: when the host waits for it, or for
something that comes after it. So whatever is read without a wait still holds its old bytes.

What the real driver refuses raises `Error`. What it accepts, with results that depend on luck, raises `Misuse`.
"""

import atexit
import bisect
import ctypes
import enum
import itertools
import os
import threading
import time
import weakref
from typing import Callable, Collection, NamedTuple

import numpy as np

_UNWRITTEN = b"\xcd"  # fills new and freed memory. Zeros would hide a read of what nothing wrote
_LARGEST_STRUCT_BYTES = 65536  # larger uploads are pictures and tensors, and are not searched for pointers
_EXIT_STATUS = 70

_lock = threading.RLock()
_thread = threading.local()
_serials = itertools.count(1)
_queue = []  # of all streams, in the order in which it was submitted
_streams = weakref.WeakValueDictionary()  # by handle
_blocks = {}  # by address
_addresses = []  # the keys of _blocks, sorted
_misuses = []
held = {"contexts": 0, "allocations": 0, "graphs": 0}


class Status(enum.IntEnum):
    """The driver's error codes."""

    INVALID_VALUE = 1
    INVALID_CONTEXT = 201
    INVALID_HANDLE = 400
    ILLEGAL_STATE = 401
    NOT_READY = 600
    ILLEGAL_ADDRESS = 700
    STREAM_CAPTURE_UNSUPPORTED = 900
    STREAM_CAPTURE_INVALIDATED = 901
    STREAM_CAPTURE_ISOLATION = 905
    STREAM_CAPTURE_IMPLICIT = 906
    CAPTURED_EVENT = 907
    STREAM_CAPTURE_WRONG_THREAD = 908


class Error(Exception):
    """pycuda.driver.Error"""


class LogicError(Error):
    def __init__(self, status):
        super().__init__(status)
        self.status = status

    def __str__(self):
        return self.status.name.lower().replace("_", " ")


class Misuse(AssertionError):
    """A race or a dangling pointer. It is no `Error`, so that code which handles CUDA's errors does not hide it."""


def misuse(message):
    """Returns the exception to raise. The process then fails at its exit too, even if the exception is caught."""
    _misuses.append(message)
    return Misuse(f"fake CUDA: {message}")


@atexit.register
def check_at_exit():
    complaints = list(_misuses)
    if any(held.values()):
        complaints.append(f"left at exit: {held}")
    if complaints:
        os.write(2, f"fake CUDA: {'; '.join(complaints)}\n".encode())
        os._exit(_EXIT_STATUS)


def count_held(kind, change):
    with _lock:
        held[kind] += change


# Contexts


def need_context():
    if not getattr(_thread, "contexts", 0):
        raise LogicError(Status.INVALID_CONTEXT)


def push_context():
    _thread.contexts = getattr(_thread, "contexts", 0) + 1
    count_held("contexts", 1)


def pop_context():
    need_context()
    _thread.contexts -= 1
    count_held("contexts", -1)


# Memory


class Block(bytearray):
    """An allocation on the device, or a pinned one on the host. Races are judged by whole blocks."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, size):
        refuse_during_capture()
        super().__init__(_UNWRITTEN * size)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self))
        self.is_freed = False
        self.pointers = {}  # the blocks that uploaded structs point to, by the pointer's own address
        self.readers = {}  # each stream's latest job that reads it
        self.writer = None  # the latest job that writes it
        with _lock:
            _blocks[self.address] = self
            bisect.insort(_addresses, self.address)
            held["allocations"] += 1

    def __int__(self):
        return self.address

    def __repr__(self):
        return f"<{len(self)} bytes at {self.address:#x}>"

    get_device_pointer = __int__

    def jobs(self):
        return [*self.readers.values(), self.writer] if self.writer else list(self.readers.values())

    def free(self):
        """The real driver may wait for the GPU here, but does not promise to."""
        refuse_during_capture()
        with _lock:
            if self.is_freed:
                raise LogicError(Status.INVALID_VALUE)
            self.is_freed = True
            del _blocks[self.address]
            _addresses.remove(self.address)
            held["allocations"] -= 1
            for job in self.jobs():
                if not job.is_done:
                    raise misuse(f"memory was freed without a wait for {job.name}, which uses it")
            ctypes.memset(self.address, _UNWRITTEN[0], len(self))


def allocated_bytes():
    refuse_during_capture()
    with _lock:
        return sum(map(len, _blocks.values()))


def find_block(address, size=1):
    """Returns the block that holds all of these bytes, or None."""
    with _lock:
        index = bisect.bisect(_addresses, address)
        block = _blocks[_addresses[index - 1]] if index else None
    if block is None or address + size > block.address + len(block):
        return None
    return block


def need_block(address, size=1):
    block = find_block(address, size)
    if block is None:
        raise LogicError(Status.ILLEGAL_ADDRESS)
    return block


def pointers_in(content):
    """Returns, by its offset, the block that each aligned 64-bit word of `content` points into."""
    with _lock:
        if len(content) > _LARGEST_STRUCT_BYTES or not _addresses:
            return {}
        lowest = _addresses[0]
        highest = _addresses[-1] + len(_blocks[_addresses[-1]])
    words = np.frombuffer(content[: len(content) // 8 * 8], np.uint64)
    candidates = np.flatnonzero((words >= lowest) & (words < highest))
    found = {8 * int(index): find_block(int(words[index])) for index in candidates}
    return {offset: block for offset, block in found.items() if block is not None}


def note_pointers(block, address, content):
    """Keeps the pointers that an upload puts in `block`, since a kernel that is given the block may follow them."""
    end = address + len(content)
    pointers = {place: target for place, target in block.pointers.items() if not address <= place < end}
    pointers.update({address + offset: target for offset, target in pointers_in(content).items()})
    block.pointers = pointers


def reachable_from(blocks):
    found = set()
    waiting = list(blocks)
    while waiting:
        block = waiting.pop()
        if block not in found:
            found.add(block)
            waiting.extend(block.pointers.values())
    return found


# Streams


class Work(NamedTuple):
    """A copy, a kernel or an engine's run. What a kernel writes is not known, so all of its memory is in `reads`."""

    name: str
    run: Callable[[], None]
    reads: Collection[Block] = ()
    writes: Collection[Block] = ()
    seconds: float = 0  # for which it keeps its stream busy
    overlaps: bool = True  # whether those seconds pass beside the work of other streams


class _Job:
    """Work on a stream's queue."""

    def __init__(self, work, stream):
        self.name = work.name
        self.run = work.run
        self.stream = stream.handle
        self.serial = next(_serials)
        self.is_done = False


class Milestone(NamedTuple):
    """A point on a stream, with everything that is certain to be done by then."""

    serials: dict  # of the last such job of each stream, by the stream's handle
    time: float  # by time.monotonic()

    def follows(self, job):
        return job.serial <= self.serials.get(job.stream, 0)

    def join(self, other):
        serials = dict(self.serials)
        for stream, serial in other.serials.items():
            serials[stream] = max(serial, serials.get(stream, 0))
        return Milestone(serials, max(self.time, other.time))


START = Milestone({}, 0)


def wait_for(milestone):
    """Blocks the host until `milestone`, and runs only the jobs that come before it."""
    refuse_during_capture()
    with _lock:
        due = [job for job in _queue if milestone.follows(job)]
        _queue[:] = [job for job in _queue if not milestone.follows(job)]
        runs = [job.run for job in due]
        for job in due:
            job.is_done = True
            job.run = None  # blocks keep their jobs, which must not keep pictures and engines alive
        for run in runs:
            run()
    remaining = milestone.time - time.monotonic()
    if remaining > 0:
        time.sleep(remaining)


def _end_of_all_work():
    end = START
    for stream in list(_streams.values()):
        end = end.join(stream.end)
    return end.join(Milestone({job.stream: job.serial for job in _queue}, 0))  # streams that are gone, too


def synchronize_context():
    need_context()
    with _lock:
        _refuse(_captures(), Status.STREAM_CAPTURE_UNSUPPORTED)
        end = _end_of_all_work()
    wait_for(end)


class Stream:
    """pycuda.driver.Stream"""

    _NON_BLOCKING = 1
    _handles = itertools.chain([0], itertools.count(0x1000))  # CUDA reserves 0, 1 and 2 for its default streams

    def __init__(self, flags=0):
        self.handle = next(self._handles)
        if self.handle:  # the first is the default stream, which is there before any context
            need_context()
        self.is_blocking = not flags & self._NON_BLOCKING
        self.end = START  # of what has been submitted
        self.capture = None
        with _lock:
            _streams[self.handle] = self

    def submit(self, make_work):
        """Queues the Work that `make_work` returns. A capture keeps the function, to call it at each launch."""
        need_context()
        with _lock:
            if self.capture:
                self.capture.add(make_work)
                return
            self._follow_default_stream_rules()
            work = make_work()
            self._check_for_races(work)
            job = _Job(work, self)
            _queue.append(job)
            for block in work.reads:
                block.readers[self.handle] = job
            for block in work.writes:
                block.readers.clear()
                block.writer = job
            before = self.end if work.overlaps else _end_of_all_work()
            finish = max(time.monotonic(), before.time) + work.seconds
            self.end = self.end.join(Milestone({self.handle: job.serial}, finish))

    def _follow_default_stream_rules(self):
        """The default stream and the blocking streams wait for each other. Non-blocking streams take no part."""
        if self is DEFAULT_STREAM:
            blocking = [stream for stream in _streams.values() if stream.is_blocking]
            _refuse([stream.capture for stream in blocking if stream.capture], Status.STREAM_CAPTURE_IMPLICIT)
            for stream in blocking:
                self.follow(stream.end)
        elif self.is_blocking:
            self.follow(DEFAULT_STREAM.end)

    def _check_for_races(self, work):
        earlier = [block.writer for block in work.reads if block.writer]
        earlier += [job for block in work.writes for job in block.jobs()]
        for job in earlier:
            if not job.is_done and not self.end.follows(job):
                raise misuse(f"{work.name} does not wait for {job.name}, which uses its memory on another stream")
        if any(block.is_freed for block in (*work.reads, *work.writes)):
            raise misuse(f"{work.name} uses memory that was freed")

    def follow(self, milestone):
        with _lock:
            self.end = self.end.join(milestone)

    def refuse_if_capturing(self, status=Status.STREAM_CAPTURE_UNSUPPORTED):
        if self.capture:
            _refuse([self.capture], status)

    def wait_for_event(self, event):
        need_context()
        if event.is_captured:
            raise NotImplementedError("the fake captures one stream at a time")
        self.refuse_if_capturing(Status.STREAM_CAPTURE_ISOLATION)
        self.follow(event.milestone)

    def synchronize(self):
        need_context()
        with _lock:
            self.refuse_if_capturing()
            if self is DEFAULT_STREAM:
                self._follow_default_stream_rules()
        wait_for(self.end)

    def begin_capture(self, mode):
        if self is DEFAULT_STREAM:
            raise LogicError(Status.STREAM_CAPTURE_UNSUPPORTED)
        with _lock:
            if self.capture:
                raise LogicError(Status.ILLEGAL_STATE)
            self.capture = _Capture(mode)

    def end_capture(self):
        """Returns the functions that `submit` was given since `begin_capture`."""
        with _lock:
            capture = self.capture
            self.capture = None
        if capture is None:
            raise LogicError(Status.ILLEGAL_STATE)
        if capture.mode != CaptureMode.RELAXED and capture.thread != threading.get_ident():
            raise LogicError(Status.STREAM_CAPTURE_WRONG_THREAD)
        if not capture.is_valid:
            raise LogicError(Status.STREAM_CAPTURE_INVALIDATED)
        return capture.nodes


DEFAULT_STREAM = Stream()


def stream_of(handle):
    need_context()
    stream = _streams.get(handle or 0)
    if stream is None:
        raise LogicError(Status.INVALID_HANDLE)
    return stream


# Graph capture


class CaptureMode(enum.IntEnum):
    """Which threads may not allocate, free or wait during a capture: all, the capturing one, or none."""

    GLOBAL = 0
    THREAD_LOCAL = 1
    RELAXED = 2


class _Capture:
    def __init__(self, mode):
        self.mode = CaptureMode(mode)
        self.thread = threading.get_ident()
        self.is_valid = True
        self.nodes = []

    def add(self, make_work):
        if not self.is_valid:
            raise LogicError(Status.STREAM_CAPTURE_INVALIDATED)
        self.nodes.append(make_work)

    def restricts_this_thread(self):
        if self.mode == CaptureMode.THREAD_LOCAL:
            return self.thread == threading.get_ident()
        return self.mode == CaptureMode.GLOBAL


def _captures():
    return [stream.capture for stream in _streams.values() if stream.capture]


def _refuse(captures, status):
    """Fails the current call if there are any such captures. As in CUDA, that also spoils them."""
    for capture in captures:
        capture.is_valid = False
    if captures:
        raise LogicError(status)


def refuse_during_capture():
    """Guards a call that a graph cannot replay."""
    need_context()
    with _lock:
        restricting = [capture for capture in _captures() if capture.restricts_this_thread()]
        _refuse(restricting, Status.STREAM_CAPTURE_UNSUPPORTED)
