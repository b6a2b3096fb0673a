"""PyCUDA without a GPU. Device memory is host memory, and work is done when it is enqueued.

Like the real one, it refuses calls without a current context. At exit it complains of pushed contexts and leaks.
"""

import atexit
import ctypes
import itertools
import os
import struct
import tempfile
import threading
import time

import numpy as np

_stack = threading.local()
_busy_until = {}  # by stream
balance = {"contexts": 0, "allocations": 0}


class Error(Exception):
    pass


class MemoryError(Error):
    pass


class host_alloc_flags:
    DEVICEMAP = 2


class event_flags:
    BLOCKING_SYNC, DISABLE_TIMING = 1, 2


class device_attribute:
    MULTIPROCESSOR_COUNT = 16


def need_context():
    if not getattr(_stack, "depth", 0):
        raise Error("invalid device context")


@atexit.register
def _check_balance():
    if any(balance.values()):
        os.write(2, f"fake CUDA: left at exit: {balance}\n".encode())
        os._exit(70)


def _sleep_until(moment):
    need_context()
    time.sleep(max(0, moment - time.monotonic()))


def keep_busy(stream, seconds, overlaps):
    """For a slow fake engine. Unless it `overlaps`, it waits for every stream's work."""
    before = _busy_until.get(stream, 0) if overlaps else max(_busy_until.values(), default=0)
    _busy_until[stream] = max(time.monotonic(), before) + seconds


def init():
    pass


class Context:
    def push(self):
        _stack.depth = getattr(_stack, "depth", 0) + 1
        balance["contexts"] += 1

    @staticmethod
    def pop():
        need_context()
        _stack.depth -= 1
        balance["contexts"] -= 1

    @staticmethod
    def synchronize():
        _sleep_until(max(_busy_until.values(), default=0))


class Device:
    def __init__(self, number):
        pass

    def name(self):
        return os.environ.get("FAKE_GPU", "Fake Tegra X1")

    def compute_capability(self):
        return 5, 3

    def get_attribute(self, attribute):
        assert attribute == device_attribute.MULTIPROCESSOR_COUNT
        return int(os.environ.get("FAKE_MULTIPROCESSORS", "1"))

    def retain_primary_context(self):
        return Context()


class _Allocation(bytearray):
    def __init__(self, size):
        need_context()
        super().__init__(b"\xcd" * size)  # not zeros, which would hide reads of what nothing wrote
        balance["allocations"] += 1

    def __int__(self):
        return ctypes.addressof(ctypes.c_char.from_buffer(self))

    get_device_pointer = __int__

    def free(self):
        need_context()
        balance["allocations"] -= 1


mem_alloc = _Allocation


def pagelocked_empty(size, dtype, mem_flags):
    return np.ndarray(size, dtype, _Allocation(size * np.dtype(dtype).itemsize))


def memcpy_htod(address, array, stream=None):
    need_context()
    assert array.flags.c_contiguous
    ctypes.memmove(address, array.ctypes.data, array.nbytes)


def memcpy_dtoh(array, address, stream=None):
    need_context()
    ctypes.memmove(array.ctypes.data, address, array.nbytes)


memcpy_htod_async, memcpy_dtoh_async = memcpy_htod, memcpy_dtoh


class Stream:
    _handles = itertools.count(1)

    def __init__(self, flags=0):
        need_context()
        self.handle = next(self._handles)

    def wait_for_event(self, event):
        need_context()

    def synchronize(self):
        _sleep_until(_busy_until.get(self.handle, 0))


class Event:
    def __init__(self, flags=0):
        need_context()

    def record(self, stream):
        need_context()
        self._at = max(time.monotonic(), _busy_until.get(stream.handle, 0))

    def synchronize(self):
        _sleep_until(self._at)

    def time_since(self, start):
        return 1000 * (self._at - start._at)


class _Function:
    def __init__(self, library, name):
        self._library, self._function = library, getattr(library, f"run_{name}")

    def prepare(self, types):
        self._format = "".join(types)
        return self

    def prepared_async_call(self, grid, block, stream, *arguments):
        need_context()
        assert min(grid) > 0
        for row in range(grid[1]):
            self._library.launch(self._function, grid[0], row, block[0], struct.pack(self._format, *arguments))


class module_from_buffer:
    def __init__(self, cubin):
        need_context()
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(cubin)
            file.flush()
            self._library = ctypes.PyDLL(file.name)  # holds the GIL, as the emulator is not for two threads

    def get_function(self, name):
        return _Function(self._library, name)
