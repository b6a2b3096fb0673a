"""The process that resizes one model. It sends a `ResizeOutcome`, or an error that says nothing about the size."""

import hashlib

from edge.inference.fitting.fitter import ResizeOutcome, ResizeRequest, resized_path
from edge.inference.fitting.sizes import pads_pictures, rounded_up
from edge.util.child_task import answer_parent
from edge.util.files import atomic_write


def _resize(request: ResizeRequest) -> ResizeOutcome:
    # Imported here because they need onnx and ONNX Runtime, and the parent must hear if those cannot be imported.
    from edge.inference.fitting.resizer import ModelResizer
    from edge.models.rewrites.axes import CannotResize

    outcome = ResizeOutcome(request.size)
    try:
        resizer = ModelResizer(request.model, request.hints)
        if pads_pictures(resizer.original.layout):
            outcome = outcome._replace(stride=resizer.largest_stride)
        if not request.exact:
            if outcome.stride is None:
                return outcome._replace(refusal="its input has no padding")
            outcome = outcome._replace(size=rounded_up(request.size, outcome.stride, resizer.original.size))
            if outcome.size == resizer.original.size:
                return outcome
        content = resizer.resized(outcome.size)
    except CannotResize as reason:
        return outcome._replace(refusal=str(reason))
    with atomic_write(resized_path(request.stem, outcome.size)) as file:
        file.write(content)
    return outcome._replace(sha256=hashlib.sha256(content).hexdigest())


if __name__ == "__main__":
    answer_parent(_resize, "resizing the model")
