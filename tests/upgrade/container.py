"""Boots a container, and runs the tests of this folder in it. .ci/upgrade calls this with ROOT SHARE [ARGUMENT...]."""

import shlex
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.fleet.units import Unit, make_key


def main(root, share, *arguments):
    variables = ["LANG=C.UTF-8", "EDGE_TEST_UPGRADE=1", "PYTHON=/opt/python/bin/python"]
    pytest = ["python3", "-B", "-m", "pytest", "-v", "-x", "-p", "no:cacheprovider", "--durations=8", "tests/upgrade"]
    command = " ".join(map(shlex.quote, [*variables, *pytest, *arguments]))
    make_key(share)
    with closing(Unit(root, share, share.parent / "unit")) as unit:
        unit.await_boot()
        try:
            unit.run(f"cd /mnt; env {command} >&2")
        except subprocess.CalledProcessError as failure:
            sys.exit(failure.returncode)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
