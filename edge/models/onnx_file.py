"""Reads an ONNX file: its graph, its constants, and what the graph tells about the model."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional, Set

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge.core.errors import UserError
from edge.models.graph_preprocessing import graph_preprocessing
from edge.models.layout import Tensor
from edge.models.metadata import NMS_PLUGIN, ModelMetadata, parse_metadata

STANDARD_DOMAINS = ("", "ai.onnx")
_DTYPES = {"FLOAT": "float32", "DOUBLE": "float64"}  # ONNX's other names are numpy's, in upper case
# Operators that only move or pick the values of their first input.
_KEEP_VALUES = {
    *("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"),
    *("Gather", "GatherElements", "ReduceMax", "Slice", "Split", "TopK"),
}


def load(path: Path, weights: bool = True) -> Any:
    """Returns the ONNX model. With `weights=False`, weights that lie in a file of their own are left unread."""
    try:
        model = onnx.load_from_string(path.read_bytes())
    except OSError:
        raise
    except Exception:  # protobuf raises classes of its own
        model = None
    if model is None or not model.graph.node:
        raise UserError(f"{path} is not a whole ONNX file; download or export it again")
    weight_files = _weight_files(model.graph)
    if not weight_files:
        return model
    expected = path.with_name(f"{path.name}.data")
    if weight_files != {expected.name} or not expected.is_file():
        raise UserError(
            f"{path} keeps its weights in {min(weight_files)}, and edge finds them only in {expected.name} beside it; "
            "keep the two files together under their exported names, or export it as one file"
        )
    if weights:
        onnx.load_external_data_for_model(model, str(path.parent))
    return model


def _weight_files(graph: Any) -> Set[str]:
    return {item.value for tensor in graph.initializer for item in tensor.external_data if item.key == "location"}


def attributes_of(node: Any) -> Dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def producers_of(graph: Any) -> Dict[str, Any]:
    """Returns the node that computes each tensor, by the tensor's name."""
    return {name: node for node in graph.node for name in node.output}


def nodes_of(graph: Any) -> Iterator[Any]:
    """Yields every node of a graph, including those inside loops and branches."""
    for node in graph.node:
        yield from with_inner_nodes(node)


def with_inner_nodes(node: Any) -> Iterator[Any]:
    """Yields a node, and then those inside it if it is a loop or a branch."""
    yield node
    for attribute in node.attribute:
        yield from nodes_of(attribute.g)


def tensors_read_by(node: Any) -> Set[str]:
    """Returns a node's inputs. A loop or a branch may also read any tensor around it."""
    return {name for reader in with_inner_nodes(node) for name in reader.input if name}


def allow_new_constants(model: Any) -> None:
    """Raises the model's IR version to 4. Before that, every constant had to be an input as well."""
    model.ir_version = max(model.ir_version, 4)


def opset_of(model: Any) -> int:
    return max((entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS), default=0)


def tensor_of(value_info: Any) -> Tensor:
    tensor_type = value_info.type.tensor_type
    dtype = onnx.TensorProto.DataType.Name(tensor_type.elem_type)
    shape = tuple(side.dim_value if side.dim_value > 0 else -1 for side in tensor_type.shape.dim)
    return Tensor(value_info.name, shape, _DTYPES.get(dtype, dtype.lower()))


def inputs_of(model: Any) -> List[Tensor]:
    """Returns the model's real inputs. Old files list their weights as inputs too."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return [tensor_of(value_info) for value_info in model.graph.input if value_info.name not in weights]


class GraphConstants:
    """Looks up the tensors of a graph whose values are written in the file."""

    def __init__(self, graph: Any) -> None:
        self._tensors: Dict[str, Any] = {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type != "Constant":
                continue
            attribute = node.attribute[0]
            if attribute.name == "value":
                self._tensors[node.output[0]] = attribute.t
            elif attribute.name == "value_ints":
                self._tensors[node.output[0]] = numpy_helper.from_array(np.array(attribute.ints, np.int64))

    def get(self, name: str) -> Optional[np.ndarray]:
        """Returns a tensor's values, or None if they are computed when the model runs."""
        return numpy_helper.to_array(self._tensors[name]) if name in self._tensors else None


def metadata_of(model: Any) -> ModelMetadata:
    """Returns the exporter's metadata, completed with what the graph shows."""
    metadata = parse_metadata({entry.key: entry.value for entry in model.metadata_props})
    preprocessing = graph_preprocessing(model.graph, inputs_of(model), GraphConstants(model.graph).get)
    return metadata._replace(
        classes=metadata.classes or _classes_before_nms(model),
        operators=sorted({node.op_type for node in nodes_of(model.graph)}),
        output_steps=_output_steps(model.graph),
        pixel_scaling=preprocessing.scaling,
        reverses_colours=preprocessing.reverses_colours,
        resized_to=preprocessing.resized_to,
    )


def _classes_before_nms(model: Any) -> Optional[int]:
    """Returns how many classes enter the EfficientNMS plugin, if the model has one. Its outputs do not show that."""
    plugins = [node for node in model.graph.node if node.op_type == NMS_PLUGIN]
    if not plugins:
        return None
    with suppress(Exception):  # onnx does not know the plugin, and may raise classes of its own
        inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
        by_name = {value_info.name: value_info for value_info in inferred}
        scores = tensor_of(by_name[plugins[0].input[1]])
        if scores.shape[-1] > 0:
            return scores.shape[-1]
    return None


def _output_steps(graph: Any) -> Dict[str, float]:
    """Returns, for each output that is quantised throughout, the smallest value above 0 that it can hold."""
    constants = GraphConstants(graph)
    steps: Dict[str, float] = {}
    for node in graph.node:
        if node.op_type == "DequantizeLinear":
            scale = constants.get(node.input[1])
            if scale is not None:
                steps[node.output[0]] = float(abs(scale).min())
        elif node.op_type == "Concat" and all(name in steps for name in node.input):
            steps[node.output[0]] = min(steps[name] for name in node.input)
        elif node.op_type in _KEEP_VALUES and node.input[0] in steps:
            results = node.output if node.op_type == "Split" else node.output[:1]  # TopK's second output holds indexes
            steps.update(dict.fromkeys(results, steps[node.input[0]]))
    return {output.name: steps[output.name] for output in graph.output if output.name in steps}
