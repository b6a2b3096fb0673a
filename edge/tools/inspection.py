"""`edge model inspect`: finds out a model's tensors, family and head, and what JetPack 4 cannot parse in it."""

import logging
import textwrap
from contextlib import closing, suppress
from typing import Any, Callable, Dict, List, Optional, Sequence

from typing_extensions import TypedDict

from edge.config.options import Config
from edge.core.errors import UserError
from edge.inference.cpu.onnx_session import OnnxRuntimeFailed, OnnxSession
from edge.inference.gpu.availability import why_no_gpu
from edge.inference.loader import file_at_given_size, hints_for
from edge.models import engine_file, jetpack4, onnx_file
from edge.models.families import FAMILIES, ModelHints, PreprocessingUnknown, blank_input
from edge.models.fetch import ModelFile, fetch
from edge.models.heads.parser import parse_head
from edge.models.heads.writer import head_to_data, head_to_yaml, one_line
from edge.models.labels import choose_labels
from edge.models.layout import ModelLayout, Tensor
from edge.models.metadata import describe_adaptation
from edge.models.raw_outputs import RawOutputs
from edge.models.shapes import fixed_input, outputs_for_batch

log = logging.getLogger(__name__)


class InspectionReport(TypedDict):
    """What `edge model inspect --json` prints. A field that could not be found out is None or empty."""

    path: str
    sha256: str
    inputs: List[Dict[str, Any]]  # the fields of each Tensor
    outputs: List[Dict[str, Any]]
    opset: Optional[int]
    jetpack4: List[Dict[str, Any]]  # what TensorRT 8.0 or 8.2 cannot parse
    family: Optional[str]
    labels: Optional[Sequence[str]]
    extra: Optional[Dict[str, int]]  # how many numbers each extra output has for a box
    preprocess: Optional[Dict[str, Any]]
    head: Optional[Dict[str, Any]]  # as in the option model.head
    problem: Optional[str]  # why edge cannot run the model
    export: Optional[str]  # the command that exports the model so that JetPack 4 can parse it, if there is one
    notes: List[str]


def inspect_model(config: Config) -> InspectionReport:
    """Returns what can be found out about the configured model, even if edge cannot run it."""
    file = fetch(config.model.source, config.model.sha256, config.paths.cache)
    # The configured labels and classes may be those of another model.
    hints = hints_for(config, file)._replace(check_classes=None, labels_given=False)
    report = _empty_report(file)
    model = None if file.is_engine else onnx_file.load(file.path, weights=False)
    try:
        if model is None:
            _inspect_engine(file, hints, report)
        else:
            _add_graph(report, model)  # all that there is to show if the file cannot be adapted or resized
            regular = file_at_given_size(config, file, hints)
            graph = model if regular == file else onnx_file.load(regular.path)
            _inspect_onnx(regular, graph, hints, report)
    except UserError as error:
        report["problem"] = str(error)
    lacking = [obstacle["subject"] for obstacle in report["jetpack4"]]
    if lacking and jetpack4.NO_OLDER_FORM not in lacking:
        names_its_task = onnx_file.metadata_of(model).task is not None
        report["export"] = jetpack4.export_command(report["family"], names_its_task)
    return report


def as_configuration(report: InspectionReport) -> str:
    """Returns the YAML that reads the model as edge does now, without its family. The report must have a head."""
    lines = ["model:"]
    family = FAMILIES.get(report["family"] or "")
    if family and family.labels and report["labels"]:  # a file's own names also hold beside a head
        lines.append(f"  labels: {one_line(list(report['labels']))}")
    if report["preprocess"]:
        lines.append(f"  preprocess: {one_line(report['preprocess'])}")
    head = head_to_yaml(parse_head(report["head"]))
    return "\n".join([*lines, "  head:", textwrap.indent(head, "    ")])


def _empty_report(file: ModelFile) -> InspectionReport:
    return InspectionReport(
        path=str(file.path),
        sha256=file.sha256,
        inputs=[],
        outputs=[],
        opset=None,
        jetpack4=[],
        family=None,
        labels=None,
        extra=None,
        preprocess=None,
        head=None,
        problem=None,
        export=None,
        notes=[],
    )


def _inspect_onnx(file: ModelFile, model: Any, hints: ModelHints, report: InspectionReport) -> None:
    """Adds the graph that edge would run to the report. What it has added stays there if it raises UserError."""
    metadata = onnx_file.metadata_of(model)
    _add_graph(report, model)
    report["notes"] += describe_adaptation(metadata.adaptation)
    if metadata.quantised:
        report["notes"].append("It is quantised, which TensorRT cannot run on a TX1, Nano or TX2.")
    model_input = fixed_input(onnx_file.inputs_of(model), metadata, hints.size, 1)
    sample: Optional[RawOutputs]
    try:
        sample = OnnxSession(file.path, metadata).run(blank_input(model_input))
    except OnnxRuntimeFailed as error:
        # Only a newer operator or a TensorRT plugin explains why a sound model would not run here.
        if not (report["jetpack4"] or metadata.plugins):
            raise
        log.debug("%s", error)
        report["notes"].append(
            "This ONNX Runtime cannot run it (-v says why), so its family is judged without a trial."
        )
        sample = None
        outputs = outputs_for_batch(_declared_outputs(model), model_input.shape[0])
    else:
        # A head is written for the real shapes. Those that a file declares are often open, or no longer true.
        outputs = [Tensor(name, values.shape, values.dtype.name) for name, values in sample.items()]
        report["outputs"] = [tensor._asdict() for tensor in outputs]
    _recognise(report, file, hints, lambda hints: hints.describe([model_input], outputs, metadata, sample))


def _inspect_engine(file: ModelFile, hints: ModelHints, report: InspectionReport) -> None:
    """Adds a TensorRT engine's tensors and layout to the report."""
    reason = why_no_gpu()
    if reason:
        engine_file.read(file.path)  # if the file is no engine, this raises the more useful error
        raise UserError(f"only TensorRT can read an engine's tensors, and it cannot be used: {reason}")

    from edge.inference.gpu.device import Gpu
    from edge.inference.gpu.prebuilt_engine import load_prebuilt_engine

    gpu = Gpu()
    engine = load_prebuilt_engine(gpu, file.path, hints, 1)
    with gpu, closing(engine):
        _add_tensors(report, engine.inputs, engine.outputs)
        _recognise(report, file, hints, engine.describe)


def _recognise(
    report: InspectionReport, file: ModelFile, hints: ModelHints, describe: Callable[[ModelHints], ModelLayout]
) -> None:
    """Adds the model's layout to the report, even if it then raises because the preprocessing is unknown."""
    try:
        _add_layout(report, file, describe(hints))
    except PreprocessingUnknown:
        _add_layout(report, file, describe(hints.with_any_preprocessing()))
        report["preprocess"] = None
        raise


def _declared_outputs(model: Any) -> List[Tensor]:
    return [onnx_file.tensor_of(value) for value in model.graph.output]


def _add_graph(report: InspectionReport, model: Any) -> None:
    _add_tensors(report, onnx_file.inputs_of(model), _declared_outputs(model))
    report["opset"] = onnx_file.opset_of(model)
    report["jetpack4"] = [obstacle._asdict() for obstacle in jetpack4.obstacles(model)]


def _add_tensors(report: InspectionReport, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    report["inputs"] = [tensor._asdict() for tensor in inputs]
    report["outputs"] = [tensor._asdict() for tensor in outputs]


def _add_layout(report: InspectionReport, file: ModelFile, layout: ModelLayout) -> None:
    report["family"] = layout.family
    report["preprocess"] = dict(layout.input.preprocessing._asdict())  # YAML cannot write Python 3.6's OrderedDict
    report["head"] = head_to_data(layout.description) if layout.description else None
    report["extra"] = {extra.name: len(extra.roles) for extra in layout.head.extras}
    if not layout.head.class_count_unknown:
        with suppress(UserError):
            report["labels"] = choose_labels(None, file.entry, layout)
