"""Runs an engine build in a child process, and tries again in the ways that can help."""

import logging
import signal
from pathlib import Path
from typing import Any, Iterator, List, NamedTuple, Optional, Sequence

from edge.core.errors import EdgeError
from edge.inference.gpu.build.builder import BuildAttempt, BuildFailed, MeasuredTimings, SerializedEngine
from edge.inference.gpu.cache import BuildOptions
from edge.inference.selftest import SelfTestFailed
from edge.models.families import ModelHints
from edge.models.fetch import ModelFile
from edge.models.metadata import ModelMetadata
from edge.util.child_process import ChildGone, ChildProcess, describe_exit
from edge.util.progress import progress

log = logging.getLogger(__name__)

CHILD_MODULE = "edge.inference.gpu.build.child"
WORKSPACES_MIB = (512, 256, 64)  # tried in turn while memory runs out
REWRITING_STEP = "rewriting the graph"
_PROGRESS_SECONDS = 0.5  # how often progress is reported while the child is silent


class BuildRequest(NamedTuple):
    """What a child that builds an engine is started with."""

    model: Path
    hints: ModelHints
    options: BuildOptions
    attempt: BuildAttempt
    timings: List[bytes]
    try_two_contexts: bool
    plan: Optional[SerializedEngine] = None  # if given, nothing is built, and this is only tested


class BuildResult(NamedTuple):
    """An engine that has passed its self-test."""

    plan: SerializedEngine
    difference: Optional[float]  # from ONNX Runtime's outputs; None if there were none to compare with
    metadata: ModelMetadata
    second_context_gain: Optional[float]  # None if it was not measured, or a second context does not work


class GraphWasRewritten:
    """A child's message that the rewrites for speed have changed the graph that it builds."""


class TimingCaches:
    """The tactic timings that each attempt starts from. A failed attempt may have taken half an hour to add to them."""

    def __init__(self, sources: Sequence[bytes] = ()) -> None:
        self.sources = list(sources)
        self.measured: Optional[bytes] = None  # from the latest attempt that got so far

    def update(self, timings: MeasuredTimings) -> None:
        self.measured = timings.content
        self.sources = [timings.content]


class _OutOfMemory(EdgeError):
    """The build ran out of memory, and may succeed with a smaller workspace."""


class _RewritesSuspected(EdgeError):
    """The rewrites for speed have failed, or the build of their graph has. The file's own graph may still work."""


def build(
    model: ModelFile, hints: ModelHints, options: BuildOptions, timings: TimingCaches, try_two_contexts: bool
) -> BuildResult:
    """Builds and tests an engine. After a failure it tries again with safer settings, while there are any.

    Each kind of failure changes one setting that never changes back, so there are seven attempts at most.
    """
    attempt = BuildAttempt(options.precision, options.io_precision, WORKSPACES_MIB[0], use_libraries=False)
    notes: List[str] = []
    while True:
        request = BuildRequest(model.path, hints, options, attempt, timings.sources, try_two_contexts)
        try:
            result = _run_child(request, f"building the {attempt.precision} engine of {model.name}", timings)
            return result._replace(plan=result.plan._replace(notes=notes + result.plan.notes))
        except _RewritesSuspected as error:
            log.warning("trying again without the rewrites for speed, after this: %s", error)
            options = options._replace(speed_rewrites=False)
        except _OutOfMemory as error:
            attempt = _with_smaller_workspace(attempt, error)
        except BuildFailed as error:
            attempt = _with_libraries(attempt, error)
        except SelfTestFailed as error:
            failure = f"the {error.precision} engine of {model.name} failed its self-test: {error}"
            attempt = _with_wider_precision(attempt, error.precision, failure, hints.section)
            notes.append(f"{failure}; so it was built again in {attempt.precision}, which is slower")


def _with_smaller_workspace(attempt: BuildAttempt, error: _OutOfMemory) -> BuildAttempt:
    smaller = [size for size in WORKSPACES_MIB if size < attempt.workspace_mib]
    if not smaller:
        raise EdgeError(
            f"{error}, even with a workspace of {attempt.workspace_mib} MiB. Swap does not help the GPU: stop "
            "the desktop (`sudo systemctl isolate multi-user.target`), or use a smaller model"
        ) from None
    log.warning("%s; trying again with a workspace of %d MiB", error, smaller[0])
    return attempt._replace(workspace_mib=smaller[0])


def _with_libraries(attempt: BuildAttempt, error: BuildFailed) -> BuildAttempt:
    if attempt.use_libraries:
        raise EdgeError(f"{error}\nExport the model with opset 13 and fixed shapes, or try another") from None
    log.warning("%s; trying again with cuDNN and cuBLAS", error)
    return attempt._replace(use_libraries=True)


def _with_wider_precision(attempt: BuildAttempt, built_as: str, failure: str, section: str) -> BuildAttempt:
    if attempt.precision == attempt.io_precision == "fp32":
        options = "model.family and model.preprocess" if section == "model" else f"{section}.preprocess"
        raise EdgeError(f"{failure}. Check {options}, or export it again") from None
    if attempt.precision == built_as == "int8":
        wider = attempt._replace(precision="fp16")
    else:
        wider = attempt._replace(precision="fp32", io_precision="fp32")
    log.warning("%s; building it in %s", failure, wider.precision)
    return wider


def check_plan(
    model: ModelFile, hints: ModelHints, options: BuildOptions, plan: SerializedEngine, try_two_contexts: bool
) -> BuildResult:
    """Runs only the self-test, on an engine from another board. A plan that crashes TensorRT takes only the child."""
    attempt = BuildAttempt(plan.precision, options.io_precision, workspace_mib=0, use_libraries=False)
    request = BuildRequest(
        model.path, hints, options, attempt, timings=[], try_two_contexts=try_two_contexts, plan=plan
    )
    return _run_child(request, f"testing the engine of {model.name}", TimingCaches())


def _run_child(request: BuildRequest, title: str, timings: TimingCaches) -> BuildResult:
    child = ChildProcess(CHILD_MODULE, request)
    messages = messages_from(child)
    step = "starting"
    is_rewritten = False
    try:
        with progress(title) as report:
            while True:
                report(0, step)
                message = next(messages)
                if isinstance(message, BuildResult):
                    return message
                if isinstance(message, MeasuredTimings):
                    timings.update(message)
                elif isinstance(message, GraphWasRewritten):
                    is_rewritten = True
                elif message:
                    step = message
    except EdgeError as error:
        # TensorRT needs no more memory for a rewritten graph, but the rewriting itself holds several copies of it.
        is_suspect = step == REWRITING_STEP or (is_rewritten and not isinstance(error, _OutOfMemory))
        if is_suspect and request.plan is None:
            raise _RewritesSuspected(str(error).splitlines()[0]) from None
        raise
    finally:
        child.end()


def messages_from(child: ChildProcess) -> Iterator[Any]:
    """Yields a build child's messages, and None now and then while it is silent. Raises its errors, and for its end."""
    try:
        while True:
            message = child.receive(_PROGRESS_SECONDS)
            if isinstance(message, BuildFailed) and _blames_memory(message):
                raise _OutOfMemory(str(message))
            if isinstance(message, EdgeError):
                raise message
            yield message
    except ChildGone:
        status = child.end()
        if status == -signal.SIGKILL:
            raise _OutOfMemory("the engine builder was killed, most likely for lack of memory") from None
        last_lines = " | ".join(child.printed_lines()[-5:])
        raise BuildFailed(f"the engine builder {describe_exit(status)}: {last_lines}") from None


def _blames_memory(error: BuildFailed) -> bool:
    """Tells whether TensorRT's message says "out of memory" or "OutOfMemory"."""
    return "outofmemory" in str(error).lower().replace(" ", "")
