"""Turns the messages at the alerts' `set` topics into commands."""

import logging
from concurrent.futures import Future
from typing import Callable, List

from edge.core.commands import CommandQueue, SwitchAlerts
from edge.core.errors import UserError
from edge.outputs.mqtt.connection import ReceivedMessage
from edge.outputs.mqtt.topics import OFF, ON, AlertTopics
from edge.util.logs import RepeatingFault

log = logging.getLogger(__name__)


class SwitchListener:
    """Submits each valid command, and calls `on_switched` once the daemon has dealt with it."""

    def __init__(self, base: str, commands: CommandQueue, on_switched: Callable[[], None]) -> None:
        self.topic_filter = AlertTopics(base, "+").command
        self._prefix, _, self._suffix = self.topic_filter.rpartition("+")
        self._commands = commands
        self._on_switched = on_switched
        self._ignored_log = RepeatingFault(log)

    def is_for(self, topic: str) -> bool:
        """Tells whether a topic matches `topic_filter`."""
        return topic.startswith(self._prefix) and topic[len(self._prefix) :].endswith(self._suffix)

    def take(self, message: ReceivedMessage) -> None:
        if not message.payload:
            return  # someone has removed a retained command
        word = message.payload.strip().upper()
        if message.is_retained:  # it would come again at each connection, and undo every later switch
            self._ignore("it is retained; publish it without the retain flag")
        elif word not in (ON, OFF):
            self._ignore("it is neither ON nor OFF; send one of those")
        else:
            name = message.topic[len(self._prefix) : -len(self._suffix)]
            outcome = self._commands.submit(SwitchAlerts(name, on=word == ON, origin="mqtt"))
            outcome.add_done_callback(self._note_outcome)

    def _note_outcome(self, outcome: "Future[List[str]]") -> None:
        error = outcome.exception()
        if isinstance(error, UserError):
            self._ignore(str(error))
        else:
            self._on_switched()

    def _ignore(self, reason: str) -> None:
        self._ignored_log.report(f"mqtt: a command at {self.topic_filter} is ignored: {reason}")
