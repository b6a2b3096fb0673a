"""PyCUDA without a GPU. `_device` has the rules by which work is queued, run and refused.

FAKE_GPU is the GPU's name, and FAKE_MULTIPROCESSORS the number of its multiprocessors.
"""

import ctypes
import os
import struct
import tempfile
import time

import numpy as np

from pycuda import _device, _libcuda
from pycuda._device import DEFAULT_STREAM, Error, LogicError, Status, Work, need_context

Stream = _device.Stream
mem_alloc = _device.Block
_libcuda.install()


class MemoryError(Error):
    pass


class host_alloc_flags:
    DEVICEMAP = 2


class event_flags:
    BLOCKING_SYNC = 1
    DISABLE_TIMING = 2


class device_attribute:
    MULTIPROCESSOR_COUNT = 16


def init():
    pass


class Context:
    push = staticmethod(_device.push_context)
    pop = staticmethod(_device.pop_context)
    synchronize = staticmethod(_device.synchronize_context)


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


def mem_get_info():
    total = 4 << 30
    return total - _device.allocated_bytes(), total


def pagelocked_empty(size, dtype, mem_flags=0):
    return np.ndarray(size, dtype, _device.Block(size * np.dtype(dtype).itemsize))


def _pinned_blocks(array):
    """Returns the block of a pinned array in a list, which is empty for an array in ordinary memory."""
    assert array.flags.c_contiguous
    block = _device.find_block(array.ctypes.data, array.nbytes)
    return [] if block is None else [block]


def memcpy_htod_async(address, array, stream=None):
    """Ordinary memory is read before this returns. Pinned memory is read when the copy runs, and must not change."""
    address = int(address)
    target = _device.need_block(address, array.nbytes)
    pinned = _pinned_blocks(array)

    def make_work():
        content = array.tobytes()
        _device.note_pointers(target, address, content)

        def copy():
            if pinned and array.tobytes() != content:
                raise _device.misuse("a pinned buffer was changed without a wait for its upload")
            ctypes.memmove(address, content, len(content))

        return Work("an upload", copy, reads=pinned, writes=[target])

    (stream or DEFAULT_STREAM).submit(make_work)


def memcpy_htod(address, array):
    """From ordinary memory, this returns once the bytes are staged. They have not reached the device by then."""
    DEFAULT_STREAM.synchronize()
    memcpy_htod_async(address, array)
    if _pinned_blocks(array):
        DEFAULT_STREAM.synchronize()


def memcpy_dtoh_async(array, address, stream=None):
    """Only a copy to pinned memory is asynchronous."""
    stream = stream or DEFAULT_STREAM
    address = int(address)
    source = _device.need_block(address, array.nbytes)
    pinned = _pinned_blocks(array)

    def copy():
        ctypes.memmove(array.ctypes.data, address, array.nbytes)

    stream.submit(lambda: Work("a download", copy, reads=[source], writes=pinned))
    if not pinned:
        stream.synchronize()


def memcpy_dtoh(array, address):
    memcpy_dtoh_async(array, address)
    DEFAULT_STREAM.synchronize()


class Event:
    """As in CUDA, a wait for an event that was never recorded returns at once."""

    def __init__(self, flags=0):
        need_context()
        self._has_timing = not flags & event_flags.DISABLE_TIMING
        self._reached_at = []  # gets the time when the latest record has run
        self.milestone = _device.START
        self.is_captured = False

    def record(self, stream=None):
        stream = stream or DEFAULT_STREAM
        reached_at = self._reached_at = []
        stream.submit(lambda: Work("an event", lambda: reached_at.append(time.monotonic())))
        self.is_captured = stream.capture is not None
        self.milestone = stream.end

    def synchronize(self):
        if self.is_captured:
            raise LogicError(Status.CAPTURED_EVENT)
        _device.wait_for(self.milestone)

    def time_since(self, start):
        """Returns milliseconds."""
        return 1000 * (self._time() - start._time())

    def _time(self):
        if not self._has_timing or self.milestone is _device.START:
            raise LogicError(Status.INVALID_HANDLE)
        if not self._reached_at:
            raise LogicError(Status.NOT_READY)
        return max(self._reached_at[0], self.milestone.time)


class _Function:
    def __init__(self, library, name):
        self._library = library
        self._name = name
        self._function = getattr(library, f"run_{name}")

    def prepare(self, types):
        self._types = list(types)
        return self

    def prepared_async_call(self, grid, block, stream, *arguments):
        assert min(grid) > 0
        for kind, argument in zip(self._types, arguments):
            if kind == "P" and argument:
                _device.need_block(argument)
        packed = struct.pack("".join(self._types), *arguments)
        given = list(_device.pointers_in(packed).values())

        def run():
            for row in range(grid[1]):
                self._library.launch(self._function, grid[0], row, block[0], packed)

        def make_work():
            return Work(f"the kernel {self._name}", run, reads=_device.reachable_from(given))

        (stream or DEFAULT_STREAM).submit(make_work)


class module_from_buffer:
    """Loads what tests/fakes/bin/nvcc has compiled, which is a shared library."""

    def __init__(self, cubin):
        _device.refuse_during_capture()
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(cubin)
            file.flush()
            self._library = ctypes.PyDLL(file.name)

    def get_function(self, name):
        return _Function(self._library, name)
