"""A plug-in in a real process, under the daemon's dispatcher."""

import json
import textwrap

import numpy as np
import pytest

from edge.core.detections import Detections
from edge.core.frame import Frame, FrameResult
from edge.core.picture import Picture
from tests.helpers import until
from tests.outputs.rigs import DispatcherRig
from tests.unprivileged import start_python_unprivileged

# It takes one line, so a test's own code starts on line 2.
PRELUDE = "import os, sys, time; from notebook import note\n"
NOTEBOOK = """
import json
def note(value):
    with open("notes", "a") as file:
        file.write(json.dumps(value) + "\\n")
"""
NOTES_TRACKS = "def on_event(event): note(event['track'])"


def read_lines(path):
    *lines, _ = path.read_text().split("\n") if path.exists() else [""]
    return [json.loads(line) for line in lines]


def frame_result(number=0, camera="front", picture=None):
    picture = picture or Picture(np.full((48, 64, 3), number % 256, np.uint8))
    detections = Detections(np.array([[1, 2, 30, 40, 0.75, 0]], np.float32))
    return FrameResult(Frame(camera, number, picture, 1000.5 + number, 0.0, 0.0), detections, ["person"], tracks=[7])


class Gate:
    """The plug-in `gate`. Its code calls `note(value)` to tell the test something."""

    def __init__(self, folder):
        self.state = folder / "state"
        self.source = folder / "code" / "gate.py"
        self.source.parent.mkdir()
        self.source.with_name("notebook.py").write_text(NOTEBOOK)
        self.folder = self.state / "plugins" / "gate"
        self.unit = None

    def save(self, code):
        """Renames a new file over the old, as many editors do."""
        draft = self.source.with_name("draft")
        draft.write_text(PRELUDE + textwrap.dedent(code).strip() + "\n")
        draft.replace(self.source)

    def start(self, code=None, **settings):
        if code:
            self.save(code)
        self.unit = DispatcherRig(self.state, **self._options(settings))
        return self.unit

    def edit(self, **settings):
        self.unit.edit(**self._options(settings))

    def _options(self, settings):
        plugin = {"source": self.source, "max_age": None, **settings}
        return {"sections": {"plugins": {"gate": plugin}}, "jsonl": {"path": "records"}}

    @property
    def notes(self):
        return read_lines(self.folder / "notes")

    @property
    def returned(self):
        return [record for record in read_lines(self.state / "records") if record["type"] == "plugin"]

    @property
    def status(self):
        return self.unit.status()["plugins.gate"]

    def until(self, **expected):
        return self.unit.until("plugins.gate", **expected)

    def until_notes(self, *expected):
        """Waits for so many notes, which must be these."""
        until(lambda: len(self.notes) >= len(expected))
        assert self.notes[: len(expected)] == list(expected)


@pytest.fixture
def gate(tmp_path, monkeypatch):
    start_python_unprivileged(tmp_path, monkeypatch)
    return Gate(tmp_path)
