"""The host's side of the kernels that run around the engine: their launches and their result."""

import math
import struct
from typing import Any, Mapping

import numpy as np
import pycuda.driver as cuda

from edge.core.detections import FIXED_COLUMNS, Detections
from edge.inference.backend import Selection
from edge.inference.gpu import structs
from edge.inference.gpu.device import BLOCK, DeviceMemory, blocks_for
from edge.inference.gpu.frames import LookBatch
from edge.models.layout import Head, ModelLayout

_ROWS_PER_THREAD = 4  # as in kernels/letterbox.cu
_COUNTS = struct.Struct("4i")  # structs.COUNTS again, since `struct` reads four numbers faster than numpy does


class ResultFormat:
    """Reads what the `suppress` kernel writes for each frame: a Counts struct, and then a table of floats."""

    def __init__(self, head: Head, selection: Selection) -> None:
        self._extras = head.extras
        self._located = head.located
        self._top_k = selection.top_k
        self._columns = FIXED_COLUMNS + len(head.roles)
        self._row_bytes = self._columns * np.dtype(np.float32).itemsize
        self.bytes_per_frame = _COUNTS.size + selection.limit * self._row_bytes

    def unpack(self, results: np.ndarray, frame: int = 0) -> Detections:
        """Returns one frame's detections, from the bytes of a batch's results.

        It makes two bulk copies of just what was written, since a Nano's CPU does not cache pinned memory.
        """
        result = results.data[frame * self.bytes_per_frame :]
        kept, candidates, invalid, _ = _COUNTS.unpack(bytes(result[: _COUNTS.size]))
        rows = bytearray(result[_COUNTS.size : _COUNTS.size + kept * self._row_bytes])
        table = np.ndarray((kept, self._columns), np.float32, rows)
        truncated = max(0, candidates - self._top_k) if self._located else 0
        return Detections(table, self._extras, truncated, invalid, self._located)


class DetectorKernels:
    """Launches `letterbox` before the engine, and `decode` and `suppress` after it.

    `addresses` are those of the engine's tensors. What the kernels need besides is allocated in `memory`.
    """

    def __init__(
        self,
        cubin: bytes,
        layout: ModelLayout,
        selection: Selection,
        addresses: Mapping[str, int],
        memory: DeviceMemory,
    ) -> None:
        self.result_format = ResultFormat(layout.head, selection)
        interpolation = layout.input.preprocessing.interpolation
        self._module = cuda.module_from_buffer(cubin)
        self._letterbox = self._module.get_function(f"letterbox_{interpolation}").prepare("PP")
        self._decode = self._module.get_function("decode").prepare("PP")
        self._suppress = self._module.get_function("suppress").prepare("PPP")
        self._inputs_address = memory.upload(structs.input_structs(layout, addresses))
        jobs = structs.job_structs(layout, selection, addresses, self.result_format.bytes_per_frame, memory)
        self._jobs_address = memory.upload(jobs)
        strips = math.ceil(layout.input.height / _ROWS_PER_THREAD)
        self._pixel_grid = (blocks_for(layout.input.width * strips), layout.batch)
        self._row_grid = (blocks_for(layout.head.rows), layout.batch)
        self._frame_grid = (1, layout.batch)

    def preprocess(self, batch: LookBatch, stream: Any) -> None:
        """Queues the kernel that fills the engine's input."""
        looks = batch.structs_address
        self._letterbox.prepared_async_call(self._pixel_grid, BLOCK, stream, looks, self._inputs_address)

    def postprocess(self, batch: LookBatch, results_address: int, stream: Any) -> None:
        """Queues the kernels that turn the engine's outputs into a result for each frame."""
        looks = batch.structs_address
        self._decode.prepared_async_call(self._row_grid, BLOCK, stream, looks, self._jobs_address)
        self._suppress.prepared_async_call(self._frame_grid, BLOCK, stream, looks, self._jobs_address, results_address)

    def close(self) -> None:
        del self._letterbox, self._decode, self._suppress, self._module
