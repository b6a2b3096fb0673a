"""Runs an ONNX model with ONNX Runtime, on the CPU."""

from pathlib import Path
from typing import Any, Dict, Mapping, Optional, Sequence

import numpy as np
import onnxruntime

from edge.core.errors import UserError
from edge.models.families import ModelHints, blank_input
from edge.models.layout import ModelLayout, Tensor
from edge.models.metadata import ModelMetadata
from edge.models.shapes import fixed_input, with_batch_axis

_DTYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}


class OnnxRuntimeFailed(UserError):
    """ONNX Runtime cannot load or run a model. TensorRT may still be able to."""


def _open(path: Path, content: Optional[bytes]) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # fatal only, since errors also come as exceptions
    options.enable_mem_pattern = False  # the pattern's one large block would add to what the first run took
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads sleep
    try:
        return onnxruntime.InferenceSession(content or str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # its exceptions have no other common base
        raise OnnxRuntimeFailed(
            f"ONNX Runtime {onnxruntime.__version__} cannot load {path}: {str(error).strip()}\n"
            "Check that this is a whole ONNX file. One that is too new must be exported again, with opset 13"
        ) from None


def _open_downgraded(
    path: Path, content: Optional[bytes], operators: Sequence[str], first_error: OnnxRuntimeFailed
) -> Any:
    """Tries again with an older IR version and opset.

    If that fails too, the error names the operator that ONNX Runtime lacks, or else is the first one.
    """
    # Imported only now, since onnx and the rewritten copy of the model both stay in memory.
    from edge.inference.cpu.runtime_compatibility import downgraded, lacking_operator
    from edge.models.rewrites.opsets import NeedsNewerOpset

    try:
        return _open(path, downgraded(path, content))
    except (OnnxRuntimeFailed, NeedsNewerOpset) as error:
        cause_and_remedy = lacking_operator(str(error), operators)
    if cause_and_remedy is None:
        raise first_error from None
    raise OnnxRuntimeFailed(f"ONNX Runtime {onnxruntime.__version__} cannot load {path}: {cause_and_remedy}") from None


def _tensor_of(node_arg: Any) -> Tensor:
    """Converts ONNX Runtime's description of an input, in which an open side is a name or None."""
    shape = tuple(side if isinstance(side, int) else -1 for side in node_arg.shape)
    dtype = _DTYPES.get(node_arg.type, node_arg.type[len("tensor(") : -1])
    return Tensor(node_arg.name, shape, dtype)


class OnnxSession:
    """A model that ONNX Runtime has loaded: from `content` if that is given, and otherwise from `path`."""

    def __init__(self, path: Path, metadata: ModelMetadata, content: Optional[bytes] = None) -> None:
        if metadata.plugins:
            raise OnnxRuntimeFailed(
                f"{path} uses {metadata.plugins[0]}, a plugin of TensorRT's that the CPU path cannot run; run it on a "
                "GPU, or export the raw head"
            )
        try:
            self._session = _open(path, content)
        except OnnxRuntimeFailed as error:
            self._session = _open_downgraded(path, content, metadata.operators, error)
        self._metadata = metadata
        self._output_names = [output.name for output in self._session.get_outputs()]
        self.inputs = [_tensor_of(node_arg) for node_arg in self._session.get_inputs()]
        self.lacks_batch_axis = False  # whether a run has shown an output without one, to which it was added

    def describe(self, hints: ModelHints) -> ModelLayout:
        """Works out the model's layout from a run on a blank input."""
        model_input = fixed_input(self.inputs, self._metadata, hints.size, 1)
        sample = self._run(blank_input(model_input))
        outputs = [Tensor(name, values.shape, values.dtype.name) for name, values in sample.items()]
        return hints.describe([model_input], outputs, self._metadata, sample)

    def run(self, tensor: np.ndarray) -> Dict[str, np.ndarray]:
        """Returns the outputs for a batch. If the file's own batch is larger, the frames are repeated to fill it."""
        batch = self.inputs[0].shape[0]
        if batch <= len(tensor):
            return self._run(tensor)
        outputs = self._run(np.resize(tensor, (batch, *tensor.shape[1:])))
        return {name: values[: len(tensor)] for name, values in outputs.items()}

    def run_frame(self, tensor: np.ndarray, layout: ModelLayout) -> Dict[str, np.ndarray]:
        """Returns the outputs for one frame. Raises UserError unless they have the shapes that the layout expects."""
        outputs = self.run(tensor)
        if any(outputs[expected.name].shape != expected.shape for expected in layout.outputs):
            raise UserError(
                "the size of this model's outputs depends on the picture; "
                "export it without the step that filters its boxes by score"
            )
        return outputs

    def _run(self, tensor: np.ndarray) -> Dict[str, np.ndarray]:
        model_input = self.inputs[0]
        outputs = self.run_as_it_is({model_input.name: tensor.astype(model_input.dtype, copy=False)})
        for name, values in outputs.items():
            shape = with_batch_axis(Tensor(name, values.shape, ""), len(tensor)).shape
            if shape != values.shape:
                outputs[name] = values.reshape(shape)
                self.lacks_batch_axis = True
        return outputs

    def run_as_it_is(self, inputs: Mapping[str, np.ndarray]) -> Dict[str, np.ndarray]:
        """Returns the outputs in the graph's own shapes, for arrays of all its inputs."""
        try:
            results = self._session.run(None, dict(inputs))
        except Exception as error:
            if len(self.inputs) > 1:
                remedy = "Check model.inputs and model.input_size"
            elif -1 in self.inputs[0].shape[1:]:
                remedy = "Check model.input_size, which most models need as a multiple of 32"
            else:
                remedy = "Export it again"
            raise OnnxRuntimeFailed(f"ONNX Runtime cannot run the model: {str(error).strip()}\n{remedy}") from None
        return {name: np.asarray(result) for name, result in zip(self._output_names, results)}
