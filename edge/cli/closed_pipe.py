"""Lets a command that prints much end quietly when its reader has had enough, as `head` has."""

import os
from contextlib import contextmanager
from typing import Iterator

from edge.cli.output import result_stream


@contextmanager
def quiet_if_pipe_closes() -> Iterator[None]:
    """Discards what is still buffered after a BrokenPipeError, which click then turns into exit status 1."""
    try:
        yield
    except BrokenPipeError:
        # Python flushes the stream once more as it exits, and would complain of the pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), result_stream().fileno())
        raise
