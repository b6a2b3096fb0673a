"""Runs parts of the GPU backend on their own, for `edge bench`."""

from functools import partial
from typing import Dict

import numpy as np
import pycuda.driver as cuda

from edge.core.picture import Picture
from edge.inference.gpu import device
from edge.inference.gpu.backend import GpuBackend
from edge.inference.gpu.cuda_graph import CudaGraph
from edge.inference.gpu.frames import FramePool, LookBatch

_REPEATS_IN_GRAPH = 10  # of our kernels, since alone they take less time than a graph's launch
_TIMED_LAUNCHES = 20


class GpuProbes:
    """Runs the engine or our kernels alone. It uses the backend's own engine and tensors: no frame may be in flight."""

    def __init__(self, backend: GpuBackend, picture: Picture) -> None:
        self._gpu = backend.gpu
        self._batch_size = backend.batch
        self._engine = backend.lanes[0].engine
        self._kernels = backend.lanes[0].kernels
        self._memory = device.DeviceMemory()
        self._frames = FramePool()
        with self._gpu:
            self._stream = device.new_stream()
            self._host_tensors = {}
            for tensor in self._engine.inputs + self._engine.outputs:
                pinned = self._memory.pinned(device.size_of(tensor))
                self._host_tensors[tensor.name] = pinned.view(tensor.dtype).reshape(tensor.shape)
            self._batch = LookBatch(backend.layout, self._memory)
            frame = self._frames.upload(picture, self._stream)
            for place in range(backend.batch):
                self._batch.aim(place, frame, frame.whole, self._stream)
            results = self._memory.pinned(self._kernels.result_format.bytes_per_frame * backend.batch)
            self._results_address = device.address_of(results)
            self._kernels.preprocess(self._batch, self._stream)
            self._engine_graph = CudaGraph(partial(self._engine.enqueue, self._stream), self._stream)
            self._kernels_graph = CudaGraph(self._enqueue_kernels, self._stream)

    def _enqueue_kernels(self) -> None:
        for _ in range(_REPEATS_IN_GRAPH):
            self._kernels.preprocess(self._batch, self._stream)
            self._kernels.postprocess(self._batch, self._results_address, self._stream)

    def _launch_and_wait(self, graph: CudaGraph, times: int) -> None:
        with self._gpu:
            for _ in range(times):
                graph.launch()
            self._stream.synchronize()

    def run_engine_only(self, frames: int) -> None:
        """Runs the engine alone as a CUDA graph, launched back to back. No detector on this engine can be faster."""
        self._launch_and_wait(self._engine_graph, frames // self._batch_size)

    def kernels_ms(self) -> float:
        """Measures the GPU time of our three kernels for one frame, in a row, on the engine's latest outputs."""
        with self._gpu:
            start = cuda.Event()
            end = cuda.Event()
            start.record(self._stream)
            self._launch_and_wait(self._kernels_graph, _TIMED_LAUNCHES)
            end.record(self._stream)
            end.synchronize()
            milliseconds = end.time_since(start)
            del start, end  # while the context is current
        return milliseconds / _TIMED_LAUNCHES / _REPEATS_IN_GRAPH / self._batch_size

    def run_like_samples(self, tensor: np.ndarray) -> Dict[str, np.ndarray]:
        """Runs the engine as TensorRT's samples do: through pinned buffers, and with the default way to wait."""
        engine = self._engine
        stream = self._stream
        with self._gpu:
            name = engine.inputs[0].name
            np.copyto(self._host_tensors[name], tensor)
            cuda.memcpy_htod_async(engine.addresses[name], self._host_tensors[name], stream)
            engine.enqueue(stream)
            for output in engine.outputs:
                cuda.memcpy_dtoh_async(self._host_tensors[output.name], engine.addresses[output.name], stream)
            stream.synchronize()
        return self._host_tensors

    def close(self) -> None:
        with self._gpu:
            self._engine_graph.close()
            self._kernels_graph.close()
            self._frames.close()
            self._memory.free()
            self.__dict__.clear()  # PyCUDA frees the stream with its last reference, and needs the context then


def device_memory_in_use() -> int:
    """Returns the bytes of the GPU's memory that all programs use. On a Jetson, that is the board's one memory."""
    with device.Gpu():
        free, total = cuda.mem_get_info()
    return int(total - free)
