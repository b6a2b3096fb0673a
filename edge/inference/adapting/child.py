"""The process that adapts one model. It sends an `AdaptOutcome`, or an error."""

import hashlib
from typing import Union

from edge.core.errors import EdgeError, import_failure
from edge.inference.adapting.adapter import AdaptOutcome, AdaptRequest
from edge.util.child_process import join_parent
from edge.util.files import atomic_write
from edge.util.memory import be_killed_first


def _write_copy(request: AdaptRequest) -> AdaptOutcome:
    # Imported here because it needs onnx and ONNX Runtime, and the parent must hear if those cannot be imported.
    from edge.inference.adapting.steps import adapt

    content = adapt(request)
    if content is None:
        return AdaptOutcome(sha256=None)
    with atomic_write(request.copy) as file:
        file.write(content)
    return AdaptOutcome(hashlib.sha256(content).hexdigest())


def main() -> None:
    parent, request = join_parent()
    be_killed_first()
    answer: Union[AdaptOutcome, EdgeError]
    try:
        answer = _write_copy(request)
    except EdgeError as error:
        answer = error
    except (OSError, MemoryError) as error:
        answer = EdgeError(f"adapting the model failed with {error!r}; check disk and memory")
    except ImportError as error:
        answer = import_failure(error)
    parent.send(answer)


if __name__ == "__main__":
    main()
