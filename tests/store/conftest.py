import os
import time

import pytest

from tests.outputs.conftest import clock, short_pauses  # noqa: F401


@pytest.fixture
def state(tmp_path):
    (tmp_path / "state/edge").mkdir(parents=True)
    return tmp_path / "state/edge"


@pytest.fixture
def zone(monkeypatch):
    def choose(name):
        is_place = "/" in name and "," not in name  # a rule in POSIX form may have a slash too, and needs no file
        if is_place and not os.path.exists(f"/usr/share/zoneinfo/{name}"):
            pytest.skip("tzdata is not installed")
        monkeypatch.setenv("TZ", name)
        time.tzset()

    choose("UTC")
    yield choose
    monkeypatch.undo()
    time.tzset()
