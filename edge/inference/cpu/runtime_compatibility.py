"""Rewrites an ONNX file into a form that the installed ONNX Runtime knows, which on a board is years old."""

import re
from pathlib import Path
from typing import Optional, Sequence

import onnx
import onnxruntime

from edge.models import onnx_file
from edge.models.graph_builder import GraphBuilder
from edge.models.jetpack4 import HIGHEST_OPSET, NO_OLDER_FORM, QUANTISED_FOR_CPU
from edge.models.rewrites.opsets import lower_opset

_IR_VERSION = 8  # the latest that JetPack 4's ONNX Runtime 1.10 accepts
_OLDEST_OPSET = 15  # the latest that the same release accepts
_SEARCH_LIMIT = 50  # with ALLOW_RELEASED_ONNX_OPSET_ONLY=0 in its environment, ONNX Runtime accepts any opset
_LACKING_OPERATOR = re.compile(r"(?:No Op registered for|Could not find an implementation for) (\w+)")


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


def lacking_operator(error_text: str, operators: Sequence[str]) -> Optional[str]:
    """Returns the cause and the remedy if ONNX Runtime's error is that it lacks one of a graph's operators."""
    match = _LACKING_OPERATOR.search(error_text)
    if match is None or match.group(1) not in operators:
        return None
    operator = match.group(1)
    if operator in QUANTISED_FOR_CPU:
        return f"it lacks this model's form of {operator}; use the model as it was before quantisation"
    # The error names only the first operator, and an export that avoids that one would still have this.
    if NO_OLDER_FORM in operators and _latest_known_opset() == _OLDEST_OPSET:
        return (
            f"it lacks {NO_OLDER_FORM}, as JetPack 4's TensorRT does, and no older opset has that operator; "
            "use a model without it, such as a YOLO"
        )
    return f"it lacks {operator}; export the model again, with opset {HIGHEST_OPSET}"
