"""Runs the one task of a short-lived child process, which sends its parent the result or the error."""

from typing import Any, Callable

from edge.core.errors import EdgeError, import_failure
from edge.util.child_process import join_parent
from edge.util.memory import be_killed_first


def answer_parent(task: Callable[[Any], object], activity: str) -> None:
    """Runs the task on the parent's request. `activity` names it in errors, as in "resizing the model"."""
    parent, request = join_parent()
    be_killed_first()
    try:
        answer = task(request)
    except EdgeError as error:
        answer = error
    except (OSError, MemoryError) as error:
        answer = EdgeError(f"{activity} failed with {error!r}; check disk and memory")
    except ImportError as error:
        answer = import_failure(error)
    parent.send(answer)
