"""Rewrites an ONNX file into a form that the installed ONNX Runtime knows, which on a board is years old."""

from pathlib import Path
from typing import Optional

import onnx
import onnxruntime

from edge.models import onnx_file
from edge.models.graph_builder import GraphBuilder
from edge.models.rewrites.opsets import lower_opset

_IR_VERSION = 8  # the latest that JetPack 4's ONNX Runtime 1.10 accepts
_OLDEST_OPSET = 15  # the latest that the same release accepts
_SEARCH_LIMIT = 50  # with ALLOW_RELEASED_ONNX_OPSET_ONLY=0 in its environment, ONNX Runtime accepts any opset


def _runtime_knows(opset: int) -> bool:
    """Tries an opset on a graph of one node, since ONNX Runtime has no call that tells which it supports."""
    graph = GraphBuilder()
    graph.op("Identity", "x", name="y")
    model = graph.model({"x": [1]}, {"y": [1]})
    model.opset_import[0].version = opset
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception:  # its exceptions have no other common base
        return False
    return True


def _latest_known_opset() -> int:
    opset = _OLDEST_OPSET
    while opset < _SEARCH_LIMIT and _runtime_knows(opset + 1):
        opset += 1
    return opset


def downgraded(path: Path, content: Optional[bytes]) -> bytes:
    """Returns the same model with an older IR version and opset and no declared shapes, or raises NeedsNewerOpset.

    The model is read from `content` if that is given, and otherwise from `path`.
    """
    model = onnx.load_from_string(content) if content else onnx_file.load(path)
    # Tools such as onnxslim stamp a file with their own IR version, and list every domain that they know.
    model.ir_version = min(model.ir_version, _IR_VERSION)
    used_domains = set(onnx_file.STANDARD_DOMAINS) | {node.domain for node in onnx_file.nodes_of(model.graph)}
    for entry in list(model.opset_import):
        if entry.domain not in used_domains:
            model.opset_import.remove(entry)
    # Tools that edit a graph leave declared shapes that are no longer true, at which ONNX Runtime may stop.
    del model.graph.value_info[:]
    for output in model.graph.output:
        if output.HasField("type"):  # clearing would give an output without a type an invalid one
            output.type.tensor_type.ClearField("shape")
    lower_opset(model, _latest_known_opset())
    return model.SerializeToString()
