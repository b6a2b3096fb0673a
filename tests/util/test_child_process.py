"""What a child printed is kept, in whatever pieces it arrives."""

import contextlib

import pytest

from edge.util.child_process import ChildGone, ChildProcess

PRINTER = """
import os
from edge.util.child_process import join_parent

connection, pieces = join_parent()
for piece in pieces:
    os.write(1, piece)
    connection.send("printed")
    connection.recv()
"""


@pytest.fixture
def lines_kept_of(tmp_path, monkeypatch):
    """Gives a function that has a child print some pieces, each of which the parent reads before the next comes."""
    (tmp_path / "printer.py").write_text(PRINTER)
    monkeypatch.syspath_prepend(str(tmp_path))

    def run(pieces):
        child = ChildProcess("printer", pieces)
        with contextlib.suppress(ChildGone):
            while True:
                child.wait_for_message()
                child.send("go on")
        assert child.end() == 0
        return child.printed_lines()

    return run


def test_a_stack_that_is_printed_a_byte_at_a_time_is_kept_whole(lines_kept_of):
    # Python's faulthandler writes the stack of a crash in such small pieces.
    lines = [f'File "reader.py", line {number} in read' for number in range(40)]
    printed = "".join(line + "\n" for line in lines).encode()
    assert lines_kept_of([bytes([byte]) for byte in printed]) == lines


def test_of_a_flood_only_the_last_whole_lines_are_kept(lines_kept_of):
    lines = [f"{number:04} " + "x" * 995 for number in range(1000)]
    kept = lines_kept_of([line.encode() + b"\n" for line in lines])
    assert 50 < len(kept) < 100
    assert kept == lines[-len(kept) :]
