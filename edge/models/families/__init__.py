"""Works out how to feed a model and read it, from its family or from the head that the user has written.

A family is a file in models/families, and docs/families.md says how to add one. To recognise a model, binding.py finds
the exports whose shapes it has, checks.py tests each against the evidence, and recognition.py chooses among families.
"""

from typing import Any, Callable, Mapping, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from edge.core.errors import UserError
from edge.models.families.anchors import with_anchors
from edge.models.families.classifier import refuse_embedding
from edge.models.families.definitions import FAMILIES, Family, families_called
from edge.models.families.evidence import Evidence
from edge.models.families.preprocessing import PreprocessingUnknown, choose_preprocessing, with_stand_ins
from edge.models.families.raw_heads import describe_raw_heads
from edge.models.families.recognition import (
    NoFamilyFits,
    SeveralFamiliesFit,
    likely_fit,
    names_the_cut_off_list,
    recognise,
)
from edge.models.head_description import Anchors, HeadDescription
from edge.models.heads.bounds import check_bounds
from edge.models.heads.compiler import compile_head
from edge.models.heads.given import read_given_head
from edge.models.labels import labels_in_package
from edge.models.layout import HIGHEST_SCORE, Head, InputLayout, ModelLayout, ScoreCoding, Tensor
from edge.models.metadata import NMS_OPERATOR, ModelMetadata, RawHeads, note_on_outputs
from edge.models.raw_outputs import RawOutputs, frame_outputs
from edge.models.shapes import InputSize, channel_count, describe_tensors, fixed_input, is_channels_last, picture_size

__all__ = ["FAMILIES", "ModelHints", "PreprocessingUnknown", "SeveralFamiliesFit", "blank_input"]

_NO_METADATA = ModelMetadata()
_NO_FAMILY = Family(names=["custom"], outputs="", preprocessing=None, exports=())  # of a head that the user has written


def blank_input(tensor: Tensor) -> np.ndarray:
    """Returns the input to take a sample with. It is a plain picture whichever way the model scales its pixels."""
    return np.full(tensor.shape, 0.5, tensor.dtype)


class _HeadReading(NamedTuple):
    """How a model's outputs are read."""

    family: Family
    head: Head
    description: Optional[HeadDescription]  # None for an engine whose graph was cut at its last convolutions


class ModelHints(NamedTuple):
    """What the user says about a model, beyond what its file tells."""

    family: str  # or auto
    preprocess: Mapping[str, Any]  # overrides of the family's preprocessing
    size: Optional[InputSize] = None  # of the input
    check_classes: Optional[Callable[[ModelLayout], None]] = None  # so that wrong labels show before a build, not after
    labels_given: bool = False  # the user has given the names of the classes
    section: str = "model"  # where the model's options are, such as classifiers.helmet, for messages
    head: Optional[HeadDescription] = None  # replaces the family's, which then only gives the preprocessing
    anchors: Optional[Anchors] = None  # for a family that has anchors, if the graph does not apply them

    def with_any_preprocessing(self) -> "ModelHints":
        """Returns hints with which no model is refused for its preprocessing. Its results may then be wrong."""
        return self._replace(preprocess=with_stand_ins(self.preprocess))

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
        tensors_text = describe_tensors([picture], outputs) + note_on_outputs(metadata.adaptation)
        self._refuse_unreadable(outputs, batch, metadata, tensors_text)

        width, height = picture_size(picture)
        channels_last = is_channels_last(picture)
        output_tensors = tuple(tensor.with_batch(1) for tensor in outputs)
        evidence = Evidence(width, height, channels_last, output_tensors, metadata, _usable_sample(sample))
        if self.head:
            family, head, description = self._read_as_given(self.head, evidence)
        elif metadata.raw_heads:
            family, head, description = self._read_cut_graph(metadata.raw_heads, evidence)
        else:
            family, head, description = self._read_by_family(evidence, tensors_text)
        check_bounds(head, output_tensors)
        _refuse_coarse_scores(head, metadata)

        grey = channel_count(picture) == 1
        preprocessing = choose_preprocessing(family.preprocessing, self.preprocess, metadata, grey, head, self.section)
        tensor = inputs[0] if metadata.stacked_input else picture
        layout = ModelLayout(
            family=family.name,
            input=InputLayout(
                tensor.with_batch(1), width, height, channels_last, preprocessing, metadata.stacked_input
            ),
            outputs=output_tensors,
            head=head,
            names=_class_names(family, metadata, head),
            batch=batch,
            description=description,
        )
        if self.check_classes and sample:
            self.check_classes(layout)
        return layout

    @property
    def _is_for_crops(self) -> bool:
        """Tells whether the model is one of `classifiers`, which have no options for a family or a head."""
        return self.section != "model"

    def _not_a_classifier(self, tensors_text: str, near_misses: str = "") -> UserError:
        return UserError(
            "this model is not a classifier, which gives one score for each class, as [1, classes]. "
            f"{tensors_text}.{near_misses} Correct {self.section}.source; a detector belongs under `model`"
        )

    def _refuse_unreadable(
        self, outputs: Sequence[Tensor], batch: int, metadata: ModelMetadata, tensors_text: str
    ) -> None:
        """Raises UserError for a model that no family can read, whatever its values."""
        are_fixed = bool(outputs) and all(_is_fixed(tensor, batch) for tensor in outputs)
        if self._is_for_crops and (not are_fixed or metadata.raw_heads or metadata.task in ("segment", "obb")):
            raise self._not_a_classifier(tensors_text)
        if not are_fixed:
            how = "without NMS in the graph" if NMS_OPERATOR in metadata.operators else "with fixed shapes"
            raise UserError(
                f"edge needs outputs of a fixed size, with the batch first. {tensors_text}; export it {how}"
            )
        if self.head:
            return
        if metadata.task == "obb":
            raise UserError("this model's task is obb, and edge has no oriented boxes; export one for detect")
        if metadata.task == "segment":
            raise UserError(
                "this model's task is segment, and edge could not drop its masks, as it does from an ONNX file that "
                "ONNX Runtime can run; name such a file, or describe its boxes and scores in model.head"
            )

    def _read_as_given(self, description: HeadDescription, evidence: Evidence) -> _HeadReading:
        if description.class_ids and not description.classes:
            description = description._replace(classes=evidence.metadata.classes)
        try:
            head = read_given_head(description, evidence.width, evidence.height, evidence.outputs, evidence.sample)
        except UserError as error:
            raise UserError(f"{error}{note_on_outputs(evidence.metadata.adaptation)}") from None
        if self.family != "auto":
            named = FAMILIES.get(self.family) or families_called(self.family)[0]
            return _HeadReading(named._replace(labels=None), head, description)
        # A head that `edge model inspect` has printed needs no more options than the model did without it.
        fit = likely_fit(evidence)
        preprocessing = fit.family.preprocessing if fit and fit.head == head else None
        return _HeadReading(_NO_FAMILY._replace(preprocessing=preprocessing), head, description)

    def _read_by_family(self, evidence: Evidence, tensors_text: str) -> _HeadReading:
        try:
            fit = recognise(self.family, evidence, tensors_text)
        except NoFamilyFits as error:
            if self._is_for_crops:
                raise self._not_a_classifier(tensors_text, error.near_misses) from None
            raise
        if fit.head.boxes.uses_anchors:
            description = with_anchors(fit, self.anchors, self.family)
            head = compile_head(description, evidence.width, evidence.height, evidence.outputs)
            return _HeadReading(fit.family, head, description)
        # Without a sample, decoded boxes are only a guess for a family whose other exports have anchors.
        may_need_anchors = evidence.sample is None and fit.family.usual_anchors
        if self.anchors and not may_need_anchors:
            raise UserError("this model uses no anchors; remove model.anchors")
        is_called_a_classifier = self.family != "auto" and not self._is_for_crops
        if not (fit.head.located or self.labels_given or is_called_a_classifier or evidence.metadata.classes):
            refuse_embedding(fit.head, evidence, self.section)
        return _HeadReading(fit.family, fit.head, fit.description)

    def _read_cut_graph(self, cut: RawHeads, evidence: Evidence) -> _HeadReading:
        """Reads an engine whose family was recognised before its graph was cut."""
        asked_for = "auto" if names_the_cut_off_list(self.family, evidence) else self.family
        called = [family.name for family in families_called(asked_for)]
        names = [name for name in cut["families"] if name in called]
        if not names:
            raise UserError(
                f"this model was built as {cut['families'][0]}, and cannot be read as {self.family}; check model.family"
            )
        head = describe_raw_heads(evidence.outputs, evidence.width, cut["anchors"])
        if head is None:
            raise UserError(
                "the engine does not have the outputs that it was built for; run `edge engine build --rebuild`"
            )
        return _HeadReading(FAMILIES[asked_for if asked_for in names else names[0]], head, description=None)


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
    names = metadata.names or family.labels
    if isinstance(names, str):
        names = labels_in_package(names)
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
