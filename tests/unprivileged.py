"""Lets tests that run as root start plug-ins, which never run as root."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.helpers import need_program


def start_python_unprivileged(folder, monkeypatch):
    """Makes every Python that this test starts, `edge` included, an ordinary user's.

    It runs in a user namespace, where the test's files and the interpreter belong to that user, even under /root.
    """
    if os.geteuid() != 0:
        return
    as_user = [need_program("unshare"), "--map-user=1000", "--map-group=1000"]
    if subprocess.call([*as_user, "true"]):
        pytest.skip("root cannot make a user namespace here; run the tests as another user")
    launcher = folder / "unprivileged-python"
    launcher.write_text(f'#!/bin/sh\nexec {" ".join(map(shlex.quote, [*as_user, sys.executable]))} "$@"\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
