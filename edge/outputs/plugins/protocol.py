"""Defines what the daemon and a plug-in's process say to each other.

A message is a line of JSON, since unpickling would let a plug-in run code in the daemon. The daemon sends one request,
whose `call` names a step, and waits for the reply. A reply's `kind` is one of these:

- "done", with what the step gave as `result`;
- "failed", with `cause`, `remedy`, `where`, `traceback` and `has_returned`. The process then ends;
- "ended", with `status` and `over_memory`. The keeper sends this last of all.
"""

import json
from typing import Any, Dict

Message = Dict[str, Any]

# The steps. All but the first are also the names of a plug-in's functions.
LOAD = "load"
START = "start"
ON_EVENT = "on_event"
ON_FRAME = "on_frame"
STOP = "stop"
FUNCTIONS = (START, ON_EVENT, ON_FRAME, STOP)

DONE = "done"
FAILED = "failed"
ENDED = "ended"

STOP_SECONDS = 2.0  # that a plug-in has for `stop`
LONGEST_LINE = 2000  # characters of a printed line, or of one in a traceback


def encode_message(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode("ascii") + b"\n"
