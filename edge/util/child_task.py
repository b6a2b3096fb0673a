"""Runs one task in a short-lived child process, which sends its parent the result or the error."""

from typing import Any, Callable, Optional

from edge.core.errors import EdgeError, import_failure
from edge.util.child_process import ChildGone, ChildProcess, join_parent
from edge.util.memory import be_killed_first


class NoAnswer(Exception):
    """The child has ended without an answer. The message says how, in words that can follow the process's name."""

    def __init__(self, how: str, exit_status: int) -> None:
        super().__init__(how)
        self.exit_status = exit_status  # negative for a signal


def ask_child(module: str, request: Any, progress: Optional[str] = None) -> Any:
    """Starts a module that calls `answer_parent`, and returns its answer. Raises its EdgeError, or NoAnswer.

    The observer is told `progress` meanwhile.
    """
    child = ChildProcess(module, request)
    try:
        answer = child.wait_for_message(progress)
    except ChildGone:
        raise NoAnswer(child.describe_end(), child.end()) from None
    finally:
        child.end()
    if isinstance(answer, EdgeError):
        raise answer
    return answer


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
