"""The process that adapts one model. It sends an `AdaptOutcome`, or an error."""

import hashlib

from edge.inference.adapting.adapter import AdaptOutcome, AdaptRequest
from edge.util.child_task import answer_parent
from edge.util.files import atomic_write


def _write_copy(request: AdaptRequest) -> AdaptOutcome:
    # Imported here because it needs onnx and ONNX Runtime, and the parent must hear if those cannot be imported.
    from edge.inference.adapting.steps import adapt

    content = adapt(request)
    if content is None:
        return AdaptOutcome(sha256=None)
    with atomic_write(request.copy) as file:
        file.write(content)
    return AdaptOutcome(hashlib.sha256(content).hexdigest())


if __name__ == "__main__":
    answer_parent(_write_copy, "adapting the model")
