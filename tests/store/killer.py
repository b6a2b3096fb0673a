"""Opens copies of a state folder, and kills each opening at another step: python -m tests.store.killer STATE STRIDE

A step is an SQL statement on a file, a rename or a deletion. The copies lie beside the folder, as killed-<step>.
"""

import itertools
import os
import shutil
import signal
import sqlite3
import sys
from pathlib import Path

from edge.store.ledger import Ledger
from edge.store.opener import StoreOpener
from edge.util.worker import Losses


def open_and_close(state):
    """Does all that the daemon does to a folder before it stores its first event. Returns the problems it reports."""
    ledger = Ledger(state, lambda name: Losses())
    opener = StoreOpener(state, ledger)
    opener.open().db.close()
    ledger.save()
    opener.close()
    return list(filter(None, [opener.folder_problem(), *ledger.notices]))


def die_before_step(fatal_step):
    steps = itertools.count()

    def step(*_):
        if next(steps) == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def as_step(function):
        def stepping(*args, **options):
            step()
            return function(*args, **options)

        return stepping

    def traced_connect(path, connect=sqlite3.connect, **options):
        db = connect(path, **options)
        if path != ":memory:":
            db.set_trace_callback(step)
        return db

    sqlite3.connect = traced_connect
    for name in ("rename", "replace", "unlink"):
        setattr(Path, name, as_step(getattr(Path, name)))


def kill_at_each_step(state, stride):
    for fatal_step in itertools.count(0, stride):
        copy = state.with_name(f"killed-{fatal_step:04d}")
        shutil.copytree(str(state), str(copy))
        if os.fork() == 0:
            die_before_step(fatal_step)
            open_and_close(copy)
            os._exit(0)
        _, status = os.wait()
        if not os.WIFSIGNALED(status):
            sys.exit(os.WEXITSTATUS(status))


if __name__ == "__main__":
    kill_at_each_step(Path(sys.argv[1]), int(sys.argv[2]))
