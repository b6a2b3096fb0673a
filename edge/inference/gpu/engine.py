"""A loaded TensorRT engine, with one execution context and a device buffer for each tensor."""

import copy
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Dict, List, Optional

import numpy as np
import tensorrt as trt

from edge.core.errors import EdgeError, UserError
from edge.inference.gpu import device, tensor_api
from edge.inference.gpu.trt_log import LOGGER
from edge.models.families import ModelHints, blank_input
from edge.models.layout import ModelLayout, Tensor
from edge.models.metadata import ModelMetadata
from edge.models.shapes import InputSize, describe_tensors, fixed_input, is_channels_last, with_batch_axis


class EngineRejected(EdgeError):
    """TensorRT cannot load this plan."""


class Engine:
    """Loads a plan, and runs it. `size` and `batch` apply where the plan leaves the input's shape open."""

    inputs: List[Tensor]
    outputs: List[Tensor]
    addresses: Dict[str, int]
    memory_bytes: int  # on the GPU, for weights, activations and tensors
    _runtime: Any
    _engine: Any
    _context: Any
    _api: Any

    def __init__(self, plan: bytes, metadata: ModelMetadata, size: Optional[InputSize] = None, batch: int = 1) -> None:
        self.plan_bytes = len(plan)
        self._metadata = metadata
        self._memory = device.DeviceMemory()
        try:
            self._deserialize(plan)
            self._create_context()
            self._fix_input_shape(size, batch)
            self._allocate_tensors()
        except BaseException:
            self.close()
            raise

    def _deserialize(self, plan: bytes) -> None:
        self._runtime = trt.Runtime(LOGGER)
        LOGGER.reset()
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            errors = LOGGER.take_errors()
            if "memory" in errors.lower():  # the engine is fine, and building another needs even more
                raise EdgeError(f"too little memory to load the engine ({errors}); stop other programs")
            raise EngineRejected(f"TensorRT cannot load the engine: {errors}")
        self.from_another_device = LOGGER.saw_another_device

    def _create_context(self) -> None:
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise EdgeError(f"TensorRT cannot start the engine ({LOGGER.take_errors()}); free some memory")
        self._api = tensor_api.choose_api(self._engine, self._context)
        self.inputs = self._api.tensors(inputs=True)
        self._has_open_shapes = -1 in self.inputs[0].shape

    def _fix_input_shape(self, size: Optional[InputSize], batch: int) -> None:
        if len(self.inputs) > 1:
            raise UserError(
                f"edge gives an engine only a picture. {describe_tensors(self.inputs)}; name its ONNX file instead, "
                "in which edge turns further inputs into constants"
            )
        declared = self.inputs[0]
        if not self._has_open_shapes or len(declared.shape) != 4:
            fixed_input(
                self.inputs, self._metadata, size, batch
            )  # only for its errors, as for a size that does not fit
            return
        smallest, optimal, largest = (list(shape) for shape in self._api.profile(declared.name))
        height, width = optimal[1:3] if is_channels_last(declared) else optimal[2:]
        metadata = self._metadata._replace(size=self._metadata.size or [width, height])
        batch = min(max(batch, smallest[0]), largest[0])
        fixed = fixed_input(self.inputs, metadata, size, batch)
        if not all(low <= side <= high for low, side, high in zip(smallest, fixed.shape, largest)):
            raise UserError(f"the engine takes {smallest} to {largest}, not {fixed}; change model.input_size")
        self.inputs = [fixed]
        self._api.set_shape(fixed)

    def _allocate_tensors(self) -> None:
        outputs = [with_batch_axis(tensor, self.inputs[0].shape[0]) for tensor in self._api.tensors(inputs=False)]
        self.outputs = [tensor for tensor in outputs if not tensor.name.startswith(tensor_api.UNREAD_PREFIX)]
        tensors = self.inputs + outputs
        if any(-1 in tensor.shape or self._api.format(tensor.name) != "LINEAR" for tensor in tensors):
            raise UserError(
                "edge needs tensors of a fixed size, in TensorRT's linear format. "
                f"{describe_tensors(self.inputs, self.outputs)}; {self._remedy_for_tensors()}"
            )
        self.addresses = {tensor.name: self._memory.allocate(device.size_of(tensor)) for tensor in tensors}
        self._api.bind(self.addresses)
        activations = getattr(self._engine, "device_memory_size_v2", None)
        if activations is None:
            activations = self._engine.device_memory_size
        self.memory_bytes = self.plan_bytes + activations + sum(map(device.size_of, tensors))

    def _remedy_for_tensors(self) -> str:
        if self._metadata.operators:  # edge has built it, so any NMS was cut off
            return "export it with fixed shapes, and without the step that filters its boxes by score"
        return "name its ONNX file instead, which edge adapts"

    def with_new_context(self) -> "Engine":
        """Returns an engine with the same weights, and its own context and tensors, so that both can run at once."""
        if self._has_open_shapes:  # before 8.6, each context would need an optimisation profile of its own
            raise EdgeError("the engine has open shapes")
        engine = copy.copy(self)
        engine._replace_context_and_tensors()
        return engine

    def _replace_context_and_tensors(self) -> None:
        self._memory = device.DeviceMemory()
        try:
            self._create_context()
            self._allocate_tensors()
        except BaseException:
            self.close()
            raise

    def describe(self, hints: ModelHints) -> ModelLayout:
        """Works out the model's layout from a run on a blank input."""
        sample = self.run(blank_input(self.inputs[0]))
        return hints.describe(self.inputs, self.outputs, self._metadata, sample)

    def enqueue(self, stream: Any) -> None:
        """Queues a run on what lies in the input's buffer."""
        if not self._api.enqueue(stream.handle):
            raise EdgeError(f"TensorRT failed to run the engine ({LOGGER.take_errors()}); start edge again")

    def run(self, tensor: np.ndarray) -> Dict[str, np.ndarray]:
        """Returns the raw outputs for one batch. It is for checks, and is not fast."""
        device.write(self.addresses[self.inputs[0].name], tensor.astype(self.inputs[0].dtype))
        stream = device.new_stream()
        self.enqueue(stream)
        stream.synchronize()
        return {
            output.name: device.read(self.addresses[output.name], output.shape, output.dtype) for output in self.outputs
        }

    def close(self) -> None:
        # TensorRT frees an object with its last reference, and needs them to go in this order.
        self._api = None
        self._context = None
        self._engine = None
        self._runtime = None
        self._memory.free()


def load_engine(gpu: device.Gpu, plan: bytes, metadata: ModelMetadata, size: Optional[InputSize], batch: int) -> Engine:
    """Loads a plan in a thread of its own.

    Python runs signal handlers only in the main thread. There, a Ctrl-C would raise an exception inside TensorRT's
    logger, at which TensorRT 8.2 aborts the process.
    """

    def load() -> Engine:
        with gpu:
            return Engine(plan, metadata, size, batch)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(load).result()
