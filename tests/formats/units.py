"""What the writer of a sample unit and its tests agree on."""

import json
import os

from edge.config.load import load, override
from tests.helpers import edge, fake_gpu

# Where a sample is written. The name of the last good configuration depends on that.
WRITTEN_IN = "/tmp/edge-sample"
EDIT_TOKEN = "may-edit-figures"
BOARD_STATE = "var/lib/edge-board/state.json"


def live_camera():
    """Returns a camera that is never opened. The cache keeps its frames' size, and that it refused its login."""
    camera = {"source": "rtsp://camera.example/main", "username": "viewer", "password": "secret"}
    return load(None, [override("test", {"cameras": {"live": camera}})]).cameras["live"]


class SampleUnit:
    """Runs commands on a folder with `edge.yaml`, `state/edge` and `cache/edge`, on the fake GPU."""

    def __init__(self, folder, receiver_port, monkeypatch):
        self.folder = folder
        self.file = folder / "edge.yaml"
        self.state = folder / "state/edge"
        self.cache = folder / "cache/edge"
        self.builds = folder / "builds"  # the fake GPU adds a line for each
        variables = {
            **fake_gpu(journal=str(self.builds)),
            "XDG_STATE_HOME": self.state.parent,
            "XDG_CACHE_HOME": self.cache.parent,
            "EDGE_CONFIG": self.file,
            "RECEIVER": f"127.0.0.1:{receiver_port}",
            "TZ": "UTC",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, os.fspath(value))

    def counts(self, since, until, *flags):
        return json.loads(edge("counts", "--json", "--every", "1m", "--since", since, "--until", until, *flags).out)
