from types import SimpleNamespace

import pytest

from edge.inference.scheduling import crop_runner, look_queue, scheduler, turns
from tests.inference.scheduling.simulation import Clock


@pytest.fixture
def clock(monkeypatch):
    """Puts the scheduler on a simulated clock."""
    clock = Clock()
    for module in (crop_runner, look_queue, scheduler, turns):
        monkeypatch.setattr(module, "time", clock)

    def select(mailboxes, _writing, _failing, timeout):
        clock.sleep(min([timeout, *(feed.next_at - clock.now for feed in mailboxes)]))
        return [feed for feed in mailboxes if feed.next_at <= clock.now + 1e-12], [], []

    monkeypatch.setattr(turns, "select", SimpleNamespace(select=select))
    return clock
