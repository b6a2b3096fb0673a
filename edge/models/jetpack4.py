"""Finds what in a model JetPack 4's TensorRT cannot parse. The facts are from onnx-tensorrt's tables and source."""

from typing import Any, Iterator, List, NamedTuple, Optional, Sequence, Set

import onnx

from edge.models import quantisation
from edge.models.metadata import NMS_PLUGIN
from edge.models.onnx_file import GraphConstants, attributes_of, inputs_of, nodes_of, opset_of
from edge.models.rewrites.remainders import index_remainders

HIGHEST_OPSET = 13
NO_OLDER_FORM = "GridSample"  # RT-DETR and its successors sample with it, and PyTorch cannot export it for opset 13
# JetPack 4 comes with one of two releases of TensorRT.
_BOTH_RELEASES = ("8.0", "8.2")
_ONLY_8_0 = ("8.0",)
QUANTISED_FOR_CPU = {"ConvInteger", "DynamicQuantizeLinear", "MatMulInteger", "QLinearConv", "QLinearMatMul"}
_NOT_IN_8_2 = """
    BitShift Compress ConcatFromSequence Det Hardmax IsInf MaxRoiPool MaxUnpool MeanVarianceNormalization Mod
    Multinomial NegativeLogLikelihoodLoss NonZero OneHot RandomNormal RandomNormalLike RoiAlign SequenceAt
    SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength Shrink SoftmaxCrossEntropyLoss
    SplitToSequence StringNormalizer TfIdfVectorizer Unique Xor
"""
_NEW_IN_8_2 = """
    Einsum GatherND IsNaN Round Scatter ScatterElements ScatterND Sign
"""
_BEYOND_THE_STANDARD = ("ImageScaler", "ParametricSoftplus", "ScaledTanh")  # which the parser has all the same
# Inputs that must be written in the file, and not computed: each one's place and name, and the releases that say so.
_CONSTANT_INPUTS = {
    "Conv": (2, "bias", _BOTH_RELEASES),
    "Pad": (1, "pads", _ONLY_8_0),
    "Resize": (2, "scales", _BOTH_RELEASES),
    "Split": (1, "lengths", _ONLY_8_0),
    "TopK": (1, "K", _BOTH_RELEASES),
    "Upsample": (1, "scales", _BOTH_RELEASES),
}

_ULTRALYTICS_EXPORT = "yolo export model=MODEL.pt format=onnx opset=12 simplify=True"
_EXPORTS = {
    "yolox": "python3 tools/export_onnx.py -f EXP.py -c MODEL.pth --opset 11",
    "yolov5": "python3 export.py --weights MODEL.pt --include onnx --opset 12 --simplify",
    "yolov8": _ULTRALYTICS_EXPORT,
    "end2end": f"{_ULTRALYTICS_EXPORT} end2end=False nms=False",
}
_PYTORCH_EXPORT = (
    'torch.onnx.export(model, torch.zeros(1, 3, HEIGHT, WIDTH), "MODEL.onnx", opset_version=13, dynamo=False)'
)


class Obstacle(NamedTuple):
    subject: str  # an operator, or the opset
    tensorrt: Sequence[str]  # the releases that it stops
    message: str


def _is_in_highest_opset(operator: str) -> bool:
    try:
        onnx.defs.get_schema(operator, HIGHEST_OPSET, "")
    except Exception:  # its class differs between onnx's releases
        return False
    return True


def _lacking_operator(node: Any) -> Iterator[Obstacle]:
    operator = node.op_type
    if operator == NMS_PLUGIN:
        yield Obstacle(operator, _ONLY_8_0, "this plugin is reported not to work; export the raw head")
    elif operator in QUANTISED_FOR_CPU:
        yield Obstacle(operator, _BOTH_RELEASES, "this is quantised for the CPU; use the model as it was before that")
    elif operator == NO_OLDER_FORM:
        message = "the parser lacks this operator, and no older opset has it; use a model without it, such as a YOLO"
        yield Obstacle(operator, _BOTH_RELEASES, message)
    elif operator in _NOT_IN_8_2.split():
        yield Obstacle(operator, _BOTH_RELEASES, "the parser lacks this operator")
    elif operator in _NEW_IN_8_2.split():
        yield Obstacle(operator, _ONLY_8_0, "the parser lacks this operator")
    elif not (_is_in_highest_opset(operator) or operator in _BEYOND_THE_STANDARD or operator.endswith("_TRT")):
        yield Obstacle(
            operator, _BOTH_RELEASES, f"the parser lacks this operator, which is not in opset {HIGHEST_OPSET}"
        )


def _lacking_form(node: Any, constants: GraphConstants) -> Iterator[Obstacle]:
    """Yields what the parser refuses or misreads in an operator that it has."""
    operator = node.op_type
    if operator == "Resize" and attributes_of(node).get("mode") == b"cubic":
        yield Obstacle(operator, _BOTH_RELEASES, "it cannot be cubic")
    elif operator == "Pad" and attributes_of(node).get("mode", b"constant") != b"constant":
        yield Obstacle(operator, _ONLY_8_0, "it can only pad with zeros")
    elif operator == "TopK" and attributes_of(node).get("largest") == 0:
        yield Obstacle(operator, _BOTH_RELEASES, "the parser takes the largest values, where this asks for the least")
    elif operator == "Clip":
        limits = map(constants.get, node.input[1:])
        if any(limit is not None and limit.dtype == "float16" for limit in limits):
            yield Obstacle(operator, _BOTH_RELEASES, "the parser misreads float16 limits; export the model as float32")


def _computed_input(node: Any, computed: Set[str]) -> Iterator[Obstacle]:
    if node.op_type not in _CONSTANT_INPUTS:
        return
    place, name, releases = _CONSTANT_INPUTS[node.op_type]
    if node.op_type == "Resize":
        if any(node.input[3:]):  # it has sizes in place of scales, and those may be computed
            return
        place = min(place, len(node.input) - 1)  # in opset 10, the scales are the second of two inputs
    if place < len(node.input) and node.input[place] in computed:
        yield Obstacle(node.op_type, releases, f"its {name} must be a constant; simplify the model, with fixed shapes")


def obstacles(model: Any) -> List[Obstacle]:
    """Returns each reason, once, why JetPack 4 could not build an engine from this ONNX model."""
    constants = GraphConstants(model.graph)
    spelled_out = [model.graph.node[place] for place in index_remainders(model.graph)]  # before each build
    nodes = [node for node in nodes_of(model.graph) if node.op_type != "Mod" or node not in spelled_out]
    # A dequantised bias is computed too, but has another remedy, which comes below.
    computed = {name for node in nodes if node.op_type not in ("Constant", "DequantizeLinear") for name in node.output}
    computed.discard("")  # which stands for an input or output that is left out
    in_nodes: Set[Obstacle] = set()
    for node in nodes:
        in_nodes.update(_lacking_operator(node), _lacking_form(node, constants), _computed_input(node, computed))
    found = sorted(in_nodes)
    fault = quantisation.quantisation_fault(model.graph)
    if fault:
        found.append(Obstacle("QuantizeLinear", _BOTH_RELEASES, f"{fault}; {quantisation.REMEDY}"))
    if opset_of(model) > HIGHEST_OPSET:
        message = f"the parser knows opsets up to {HIGHEST_OPSET}, and fails at any operator that has changed since"
        found.insert(0, Obstacle(f"opset {opset_of(model)}", _BOTH_RELEASES, message))
    if any(tensor.dtype == "uint8" for tensor in inputs_of(model)):
        found.append(Obstacle("uint8", _BOTH_RELEASES, "the input must be a float"))
    return found


def export_command(family: Optional[str], from_ultralytics: bool) -> str:
    """Returns the command that exports such a model in a form that JetPack 4 can parse."""
    if family is not None and family in _EXPORTS:
        return _EXPORTS[family]
    return _ULTRALYTICS_EXPORT if from_ultralytics else _PYTORCH_EXPORT
