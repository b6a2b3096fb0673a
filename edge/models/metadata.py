"""What a model's file tells beyond its tensors."""

import ast
import json
from contextlib import suppress
from typing import Any, List, Mapping, NamedTuple, Optional, Sequence

from typing_extensions import TypedDict

NMS_OPERATOR = "NonMaxSuppression"
NMS_PLUGIN = "EfficientNMS_TRT"
ADAPTATION_KEY = "edge.adaptation"  # in the metadata of an adapted copy
# The outputs of a graph that was cut before it selects its boxes, where no family's own outputs were found.
DECODED_BOXES = "decoded_boxes"  # [batch, rows, 4]: x1, y1, x2, y2 in the input's pixels
CLASS_SCORES = "class_scores"  # [batch, rows, classes]: from 0 to 1, with no background
_SELECTIONS = {"nms": "NMS", "top_k": "choice of the best boxes"}  # in words, by `Adaptation.cut`


class Adaptation(TypedDict):
    """How a file was changed to have one picture as its input, and outputs of a fixed size."""

    cut: Optional[str]  # the selection of boxes that was cut off: nms or top_k
    inputs: Sequence[str]  # the names of those that are now constants
    masks: bool  # whether it gave masks


class RawHeads(TypedDict):
    """What it takes to read an engine whose graph was cut at its last convolutions."""

    families: Sequence[str]  # that the uncut graph can be read as. The first is what the engine was built as
    anchors: Sequence[Sequence[float]]  # each a width and a height, or none for a model without anchors


class Rewrites(TypedDict):
    """How the rewrites for speed have changed an engine's input and outputs."""

    stacked_input: bool
    raw_heads: Optional[RawHeads]


class ModelMetadata(NamedTuple):
    """Holds only plain values, since they are stored as JSON, under these names, with a cached engine."""

    names: Optional[Sequence[str]] = None  # of the classes
    classes: Optional[int] = None
    task: Optional[str] = None  # Ultralytics' word: detect, pose, classify, segment, obb
    size: Optional[Sequence[int]] = None  # the width and height that it was exported for
    keypoints: Optional[Sequence[int]] = None  # how many there are, and the columns of each
    operators: Sequence[str] = ()  # those in the graph. Empty for an engine that someone else has built
    output_steps: Optional[Mapping[str, float]] = None  # of quantised outputs: the smallest value above 0
    rewrites: Optional[Rewrites] = None  # of an engine that edge has built
    pixel_scaling: Optional[Sequence[float]] = None  # the gain and the offset that the graph applies to its input
    reverses_colours: bool = False  # the graph turns BGR into RGB, or back, before its first layer
    resized_to: Optional[Sequence[int]] = None  # the width and height to which the graph resizes its input
    adaptation: Optional[Adaptation] = None

    @property
    def stacked_input(self) -> bool:
        return self.rewrites is not None and self.rewrites["stacked_input"]

    @property
    def raw_heads(self) -> Optional[RawHeads]:
        return self.rewrites["raw_heads"] if self.rewrites else None

    @property
    def is_cut_before_selection(self) -> bool:
        return self.adaptation is not None and self.adaptation["cut"] is not None

    @property
    def plugins(self) -> Sequence[str]:
        """Returns the operators that only TensorRT has."""
        return [operator for operator in self.operators if operator.endswith("_TRT")]

    @property
    def quantised(self) -> bool:
        """Tells whether the graph has INT8 scales of its own."""
        return "QuantizeLinear" in self.operators


def parse_metadata(entries: Mapping[str, Any]) -> ModelMetadata:
    """Reads the entries that Ultralytics' exporter writes. One that is absent or malformed gives None."""
    names = class_names_in(_value(entries, "names"))
    task = _value(entries, "task")
    height_and_width = _positive_pair(_value(entries, "imgsz"))
    return ModelMetadata(
        names=names,
        classes=len(names) if names else None,
        task=None if task is None else str(task),
        size=height_and_width[::-1] if height_and_width else None,
        keypoints=_positive_pair(_value(entries, "kpt_shape")),
        adaptation=_adaptation_in(entries),
    )


def _adaptation_in(entries: Mapping[str, Any]) -> Optional[Adaptation]:
    with suppress(KeyError, ValueError, TypeError):
        stored = json.loads(entries[ADAPTATION_KEY])
        return Adaptation(cut=stored["cut"], inputs=list(stored["inputs"]), masks=stored["masks"])
    return None


def describe_adaptation(adaptation: Optional[Adaptation]) -> List[str]:
    """Returns a sentence for each change."""
    if adaptation is None:
        return []
    sentences = []
    if adaptation["inputs"]:
        sentences.append(f"edge gives it constants for {' and '.join(adaptation['inputs'])}.")
    if adaptation["masks"]:
        sentences.append("edge leaves out its masks.")
    if adaptation["cut"]:
        sentences.append(
            f"edge cuts off its {_SELECTIONS[adaptation['cut']]}, so the `detection` options apply instead."
        )
    return sentences


def note_on_outputs(adaptation: Optional[Adaptation]) -> str:
    """Returns a sentence to follow a message that names outputs, if those are not the file's own. Else returns ""."""
    removed = []
    if adaptation and adaptation["cut"]:
        removed.append(_SELECTIONS[adaptation["cut"]])
    if adaptation and adaptation["masks"]:
        removed.append("masks")
    if not removed:
        return ""
    return f". Its outputs are those that remain once edge has cut off its {' and its '.join(removed)}"


def class_names_in(value: Any) -> Optional[Sequence[str]]:
    """Returns the names in a list, or in a map of every class number to its name. Anything else gives None."""
    if isinstance(value, dict):
        by_number = {str(number): name for number, name in value.items()}
        value = [by_number.get(str(number)) for number in range(len(value))]
    if isinstance(value, (list, tuple)) and value and all(isinstance(name, (str, int)) for name in value):
        return [str(name) for name in value]
    return None


def _value(entries: Mapping[str, Any], key: str) -> Any:
    """Returns an entry's value. An ONNX file holds it as a Python literal, and an engine as JSON, already parsed."""
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return ast.literal_eval(entries.get(key, ""))
    return entries.get(key)


def _positive_pair(value: Any) -> Optional[Sequence[int]]:
    is_pair = isinstance(value, (list, tuple)) and len(value) == 2
    if is_pair and all(isinstance(number, int) and number > 0 for number in value):
        return list(value)
    return None
