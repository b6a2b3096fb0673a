"""Tells the kernel the names of Python's threads, as Python itself does only from 3.14 on."""

import ctypes
import threading

_PR_SET_NAME = 15
_bootstrap = threading.Thread._bootstrap


def _named(thread):
    ctypes.CDLL(None).prctl(_PR_SET_NAME, thread.name.encode())
    _bootstrap(thread)


threading.Thread._bootstrap = _named
