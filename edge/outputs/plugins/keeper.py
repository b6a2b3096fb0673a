"""The parent of a plug-in's process, which runs none of the plug-in's code.

It limits the plug-in's memory, and ends all that the plug-in has started, even when the daemon was killed.
"""

import os
import signal
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Dict, List, Optional

from edge.outputs.plugins.protocol import ENDED, STOP_SECONDS, Message
from edge.util.memory import allocated_memory

KEEPER_SIGNALS = {signal.SIGTERM, signal.SIGCHLD}  # they must be blocked before the plug-in's process is forked
SHOW_STACK = signal.SIGUSR2  # makes the plug-in's process write where it is

_MEASURE_EVERY = 0.25  # seconds
_LIST_PROCESSES_EVERY = 3.0  # seconds. This reads a file for each process of the machine


def _descendants() -> List[int]:
    children: Dict[int, List[int]] = defaultdict(list)
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError, IndexError):  # it has ended meanwhile
            fields_after_name = Path(f"/proc/{name}/stat").read_bytes().rpartition(b")")[2].split()
            children[int(fields_after_name[1])].append(int(name))
    found = children.pop(os.getpid(), [])
    for pid in found:  # the list grows as it is walked
        found += children.pop(pid, [])
    return found


class PluginKeeper:
    """Watches the process `pid`, which is its child. SIGTERM makes it end that process."""

    def __init__(self, pid: int, max_memory: float) -> None:
        self._pid = pid
        self._max_memory = max_memory
        self._status: Optional[int] = None  # once the plug-in's process has ended; negative for a signal
        self._is_over_memory = False

    def run(self) -> Message:
        """Returns the last message for the daemon, once nothing of the plug-in is left."""
        self._watch()
        if self._status is None:
            self._ask_to_end()
        while self._reap():
            for pid in _descendants():
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            signal.sigtimedwait({signal.SIGCHLD}, _MEASURE_EVERY)
        return {"kind": ENDED, "status": self._status, "over_memory": self._is_over_memory}

    def _watch(self) -> None:
        """Returns when the plug-in's process has ended, or has to."""
        processes = [self._pid]
        listed_at = time.monotonic()
        while self._status is None and not self._is_over_memory:
            received = signal.sigtimedwait(KEEPER_SIGNALS, _MEASURE_EVERY)
            if received and received.si_signo == signal.SIGTERM:
                return
            self._reap()
            if time.monotonic() - listed_at >= _LIST_PROCESSES_EVERY:
                processes = _descendants()
                listed_at = time.monotonic()
            self._is_over_memory = sum(map(allocated_memory, processes)) > self._max_memory

    def _ask_to_end(self) -> None:
        """Interrupts the plug-in, and gives it time for `stop`."""
        os.kill(self._pid, SHOW_STACK)
        deadline = time.monotonic() + STOP_SECONDS
        while self._status is None and time.monotonic() < deadline:
            # It is repeated because Python overlooks a signal that comes just as a blocking call begins or resumes.
            os.kill(self._pid, signal.SIGTERM)
            signal.sigtimedwait({signal.SIGCHLD}, _MEASURE_EVERY)
            self._reap()

    def _reap(self) -> bool:
        """Collects the children that have ended, and returns whether any is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self._pid:
                self._status = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
