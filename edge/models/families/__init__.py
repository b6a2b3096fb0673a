"""The families of model, and the choice among them.

To add a family, write a function that recognises its head, list it in FAMILIES, and add its name to the choices of
`model.family` in edge/config/options/model.py.
"""

from typing import Any, Callable, Dict, Mapping, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from edge.core.errors import UserError
from edge.models.classifier_preprocessing import require_preprocessing
from edge.models.families import box_lists, classifier, raw_heads, split_outputs, yolo
from edge.models.families.evidence import Evidence, FamilyMismatch
from edge.models.layout import HIGHEST_SCORE, Head, InputLayout, ModelLayout, Preprocessing, ScoreCoding, Tensor
from edge.models.metadata import ModelMetadata, RawHeads
from edge.models.raw_outputs import RawOutputs, frame_outputs
from edge.models.shapes import InputSize, channel_count, describe_tensors, fixed_input, is_channels_last, picture_size


class Family(NamedTuple):
    preprocessing: Preprocessing
    expected_outputs: str  # in words, for messages
    recognise: Callable[[Evidence], Optional[Head]]  # gives None if the shapes do not fit; may raise FamilyMismatch
    class_names: Optional[Sequence[str]] = None


_YOLO = Preprocessing("rgb", mean=(0, 0, 0), std=(255, 255, 255), resize="letterbox", pad=114)
_RAW = Preprocessing("bgr", mean=(0, 0, 0), std=(1, 1, 1), resize="top_left", pad=114)
_IMAGENET = Preprocessing("rgb", mean=(123.675, 116.28, 103.53), std=(58.395, 57.12, 57.375), resize="stretch", pad=0)
_CROPPED = _IMAGENET._replace(resize="crop", crop=0.95, interpolation="cubic")
_SSD = Preprocessing("rgb", mean=(127, 127, 127), std=(128, 128, 128), resize="stretch", pad=0)

FAMILIES: Dict[str, Family] = {
    "yolox": Family(_RAW, "[1, cells, 5 + classes]", yolo.yolox),
    "yolov5": Family(_YOLO, "[1, 3 x cells, 5 + classes]", yolo.yolov5),
    "yolov8": Family(_YOLO, "[1, 4 + classes + keypoints, cells]", yolo.yolov8),
    "end2end": Family(_YOLO, "[1, boxes, 6]", box_lists.end2end),
    "efficient_nms": Family(_YOLO, "a count, boxes, scores and classes", box_lists.efficient_nms),
    "ssd": Family(_SSD, "scores [1, priors, 1 + classes] and boxes [1, priors, 4]", split_outputs.ssd),
    "detr": Family(_IMAGENET, "logits [1, queries, classes + 1] and pred_boxes [1, queries, 4]", box_lists.detr),
    "yunet": Family(_RAW._replace(pad=0), "cls_, obj_, bbox_ and kps_ for 8, 16 and 32", split_outputs.yunet, ["face"]),
    "classifier": Family(_CROPPED, "[1, classes]", classifier.classifier),
}
_NO_METADATA = ModelMetadata()


def blank_input(tensor: Tensor) -> np.ndarray:
    """Returns the input to take a sample with. It is a plain picture whichever way the model scales its pixels."""
    return np.full(tensor.shape, 0.5, tensor.dtype)


class ModelHints(NamedTuple):
    """What the user says about a model, beyond what its file tells."""

    family: str  # or auto
    preprocess: Mapping[str, Any]  # overrides of the family's preprocessing
    size: Optional[InputSize] = None  # of the input
    check_classes: Optional[Callable[[ModelLayout], None]] = None  # so that wrong labels show before a build, not after
    labels_given: bool = False  # the user has given the names of the classes
    section: str = "model"  # where the model's options are, such as classifiers.helmet, for messages
    head: Optional[Any] = None  # the description in `model.head`, which replaces the family's
    anchors: Optional[Sequence[Sequence[float]]] = None  # for each grid, finest first: width, height, width, ...

    def describe(
        self,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        metadata: ModelMetadata = _NO_METADATA,
        sample: Optional[RawOutputs] = None,
    ) -> ModelLayout:
        """Recognises a model's family, and returns its layout. Raises UserError for a model that edge cannot use.

        `sample` is the outputs for `blank_input`. Without one the result is a guess, good only for refusing a model.
        """
        picture = fixed_input(inputs, metadata, self.size, batch=1)
        batch = picture.shape[0]
        tensors_text = describe_tensors([picture], outputs)
        if metadata.task in ("segment", "obb"):
            raise UserError(f"this model's task is {metadata.task}; edge needs one for detect, pose or classify")
        if not outputs or not all(_is_fixed(tensor, batch) for tensor in outputs):
            raise UserError(
                f"edge needs outputs of a fixed size, with the batch first. {tensors_text}; "
                "export it without NMS in the graph"
            )

        width, height = picture_size(picture)
        channels_last = is_channels_last(picture)
        output_tensors = tuple(tensor.with_batch(1) for tensor in outputs)
        evidence = Evidence(
            width=width,
            height=height,
            channels_last=channels_last,
            outputs=output_tensors,
            metadata=metadata,
            sample=_usable_sample(sample),
            family_given=self.family != "auto",
        )
        if metadata.raw_heads:
            name, head = self._family_of_cut_graph(evidence, metadata.raw_heads)
        else:
            name, head = self._choose_family(evidence, tensors_text)
        _refuse_coarse_scores(head, metadata)
        if not (head.located or self.labels_given or evidence.family_given or metadata.classes):
            classifier.refuse_embedding(head, evidence)
        if not head.located:
            require_preprocessing(self.preprocess, metadata, head.classes, channel_count(picture) == 1, self.section)

        preprocessing = self._preprocessing(FAMILIES[name], metadata)
        if channel_count(picture) == 1:
            preprocessing = preprocessing._replace(color="grey")
        tensor = inputs[0] if metadata.stacked_input else picture
        layout = ModelLayout(
            family=name,
            input=InputLayout(
                tensor.with_batch(1), width, height, channels_last, preprocessing, metadata.stacked_input
            ),
            outputs=output_tensors,
            head=head,
            names=_class_names(FAMILIES[name], metadata, head),
            batch=batch,
        )
        if self.check_classes and sample:
            self.check_classes(layout)
        return layout

    def _choose_family(self, evidence: Evidence, tensors_text: str) -> Tuple[str, Head]:
        """Returns the name and head of the one family that fits. Raises UserError if none does, or several do."""
        candidates = {name: family for name, family in FAMILIES.items() if self.family in ("auto", name)}
        heads = {}
        near_misses = ""
        for name, family in candidates.items():
            try:
                head = family.recognise(evidence)
            except FamilyMismatch as reason:
                near_misses += f" It looks like {name}, but {reason}."
                continue
            if head:
                heads[name] = head
        if len(heads) > 1:
            choices = " or ".join(f"{name} ({head.classes} classes)" for name, head in heads.items())
            raise UserError(f"this model could be {choices}. {tensors_text}; say which with model.family")
        if not heads:
            expected = "; ".join(f"{name} has {family.expected_outputs}" for name, family in candidates.items())
            raise UserError(
                f"cannot read this model's outputs. {tensors_text}.{near_misses}\n"
                f"Of the families, {expected}; check model.source and model.family"
            )
        return heads.popitem()

    def _family_of_cut_graph(self, evidence: Evidence, cut: RawHeads) -> Tuple[str, Head]:
        """Returns the name and head of an engine whose family was recognised before its graph was cut."""
        built_as = cut["families"][0]
        if self.family not in ("auto", *cut["families"]):
            raise UserError(
                f"this model was built as {built_as}, and cannot be read as {self.family}; check model.family"
            )
        head = raw_heads.describe_raw_heads(evidence.outputs, evidence.width, cut["anchors"])
        if head is None:
            raise UserError(
                "the engine does not have the outputs that it was built for; run `edge engine build --rebuild`"
            )
        return built_as if self.family == "auto" else self.family, head

    def _preprocessing(self, family: Family, metadata: ModelMetadata) -> Preprocessing:
        preprocessing = family.preprocessing
        if metadata.task == "classify":  # Ultralytics' classifiers scale pixels as its detectors do
            preprocessing = preprocessing._replace(mean=_YOLO.mean, std=_YOLO.std, crop=1.0)
        return preprocessing._replace(**self.preprocess)


def _is_fixed(output: Tensor, batch: int) -> bool:
    """Tells whether an output has the batch first, and no size that is left open."""
    return min(output.shape, default=0) >= 1 and output.shape[0] == batch


def _usable_sample(sample: Optional[RawOutputs]) -> Optional[RawOutputs]:
    """Returns a sample's first frame, or None if that is all zeros or not finite.

    Such outputs come from a broken engine, which is for the self-test to report.
    """
    if not sample:
        return None
    frame = frame_outputs(sample, 0)
    is_finite = all(np.isfinite(values).all() for values in frame.values())
    is_all_zeros = not any(values.any() for values in frame.values())
    return frame if is_finite and not is_all_zeros else None


def _class_names(family: Family, metadata: ModelMetadata, head: Head) -> Optional[Tuple[str, ...]]:
    names = metadata.names or family.class_names
    if names and len(names) == head.classes:
        return tuple(names)
    return None


def _refuse_coarse_scores(head: Head, metadata: ModelMetadata) -> None:
    """Raises UserError if quantisation leaves no score between 0 and 1.

    The graph decides this, and not a sample: a sound quantised model also scores exactly 0 on an empty picture.
    """
    if head.scores in (ScoreCoding.LOGITS, ScoreCoding.SOFTMAX):  # logits may be of any size
        return
    steps = metadata.output_steps or {}
    for level in head.levels:
        step = steps.get(level.scores.tensor, 0)
        if step > HIGHEST_SCORE:
            raise UserError(
                f"this model can never detect anything: its output {level.scores.tensor} is quantised in steps of "
                f"{step:.2f}, so it holds no score between 0 and 1. That happens when scores and boxes share one INT8 "
                "scale; use the model as it was before quantisation, or quantise it again without its last layers"
            )
