"""Runs the plug-ins for `edge replay --plugins`."""

import json
import logging
from contextlib import ExitStack, closing, contextmanager
from typing import Dict, Iterator, List

from edge.config.options import Config
from edge.core.errors import EdgeError, UserError
from edge.core.events import PLUGIN, Event
from edge.core.frame import FrameResult
from edge.core.timestamps import parse_timestamp
from edge.outputs.plugins.plugin_log import PluginLog
from edge.outputs.plugins.process import PluginFailure, PluginProcess, plugin_event
from edge.outputs.plugins.protocol import ON_EVENT, ON_FRAME
from edge.outputs.plugins.settings import plugin_settings

log = logging.getLogger(__name__)


class ReplayPlugins:
    """Runs the same processes as the daemon does, but waits for each call, so every replay gives the same result.

    The plug-ins get every event and every frame, in the order of the configuration. Any failure raises EdgeError, with
    the traceback. It must be closed, by the thread that made it.
    """

    def __init__(self, config: Config) -> None:
        if not config.plugins:
            raise UserError("--plugins: the configuration has no `plugins`; add one, or name the file with -c")
        self._processes: Dict[str, PluginProcess] = {}  # those that have started, and have not failed
        with ExitStack() as resources:
            for name in config.plugins:
                self._start(name, config, resources)
            self._resources = resources.pop_all()

    def _start(self, name: str, config: Config, resources: ExitStack) -> None:
        settings = plugin_settings(name, config)
        # Rows from a recording must not get into the files that the plug-in writes for the live cameras.
        settings = settings._replace(folder=settings.folder.with_suffix(".replay"))
        log.info("plugins.%s: it works in %s", name, settings.folder)
        with self._failure_ends_replay(name):
            process = resources.enter_context(closing(PluginProcess(settings, PluginLog(settings, is_limited=False))))
            process.load()
            process.start()
        self._processes[name] = process

    def on_event(self, record: str) -> List[Event]:
        """Hands over an event's record, and returns the events that the plug-ins make of it, at that event's time."""
        fields = json.loads(record)
        if fields["type"] == PLUGIN or fields.get("trial"):
            return []
        events = []
        for name, process in self._having(ON_EVENT).items():
            with self._failure_ends_replay(name):
                data = process.on_event(record)
            if data is not None:
                events.append(plugin_event(name, data, parse_timestamp(fields["time"])))
        return events

    def on_frame(self, result: FrameResult) -> List[Event]:
        """Hands over a frame, and returns the events that the plug-ins make of it, at that frame's time."""
        events = []
        for name, process in self._having(ON_FRAME).items():
            with self._failure_ends_replay(name):
                data = process.on_frame(process.frame_memory.put(result))
            if data is not None:
                events.append(plugin_event(name, data, result.frame.time))
        return events

    def close(self) -> None:
        """Calls each plug-in's `stop`, and ends its process. If one fails, the others are still stopped."""
        with self._resources:
            for name in list(self._processes):
                with self._failure_ends_replay(name):
                    self._processes.pop(name).stop()

    def _having(self, function: str) -> Dict[str, PluginProcess]:
        return {name: process for name, process in self._processes.items() if function in process.functions}

    @contextmanager
    def _failure_ends_replay(self, name: str) -> Iterator[None]:
        try:
            yield
        except PluginFailure as failure:
            self._processes.pop(name, None)
            raise EdgeError(f"plugins.{name}: {failure.describe()}") from None
