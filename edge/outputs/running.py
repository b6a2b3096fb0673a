"""Starts, restarts and stops the outputs of the table, as the configuration says."""

import threading
from typing import Any, Callable, Dict, FrozenSet, List, NamedTuple, Set, Tuple

from edge.config.options import Config
from edge.core.events import FRAME_EVENT_TYPES
from edge.outputs.base import Output, OutputContext, OutputInstance
from edge.outputs.table import OUTPUTS, OutputEntry


class ActiveOutputs(NamedTuple):
    """The outputs that are on, sorted by what they take. It is replaced at an edit, so any thread may read it."""

    by_name: Dict[str, Output]
    destinations: Dict[str, Output]  # those with an outbox, by its name
    record_takers: List[Output]
    frame_takers: List[Output]
    attachers: List[Output]
    pictured_types: FrozenSet[str]  # of the events whose picture any of them needs


class _StartedOutput(NamedTuple):
    instance: OutputInstance
    made_from: List[Any]
    output: Output

    @property
    def slot(self) -> str:
        """Names what it works on. A successor in the same slot waits for it to end."""
        return self.instance.outbox_name or self.instance.name


class OutputRunner:
    """Keeps the outputs in line with the configuration. Only the main thread calls it.

    Whoever hands an event to the active outputs holds `publishing`, so that none of them stops meanwhile.
    """

    def __init__(self, publishing: threading.Lock) -> None:
        self._publishing = publishing
        self.active = _sort_by_role([])
        self._running: Dict[str, _StartedOutput] = {}  # by name
        self._retired: List[_StartedOutput] = []  # stopped, but perhaps still finishing

    def check(self, config: Config) -> None:
        """Raises UserError if an output that is new or edited cannot work."""
        for entry, instance in turned_on(config):
            if not self._is_up_to_date(entry, instance, config):
                entry.output_class.check(instance.settings, config)

    def apply(self, config: Config, context_for: Callable[[OutputInstance], OutputContext]) -> None:
        """Stops the outputs that were edited or turned off, and starts the new ones. It waits for none."""
        wanted = turned_on(config)
        for entry in OUTPUTS:
            entry.output_class.remember_instances(config)
        kept = {instance.name for entry, instance in wanted if self._is_up_to_date(entry, instance, config)}

        running = {}
        for entry, instance in wanted:
            if instance.name in kept:
                running[instance.name] = self._running[instance.name]
            else:
                output = entry.output_class(instance.name, instance.settings, context_for(instance))
                if instance.name in self._running:
                    output.take_over_from(self._running[instance.name].output)
                running[instance.name] = _StartedOutput(instance, entry.made_from(instance, config), output)
        # The old ones stop only now, or an event in between would get no picture or clip from either.
        with self._publishing:
            self.active = _sort_by_role(list(running.values()))
        self._retire_all_but(kept)
        self._running = running

        predecessors = {retired.slot: retired.output for retired in self._retired}
        for name, started in running.items():
            if name not in kept:
                started.output.start(after=predecessors.get(started.slot))

    def stop_all(self) -> List[Output]:
        """Asks every output to end, and returns those that may still be running."""
        outputs = [started.output for started in (*self._running.values(), *self._retired)]
        for output in outputs:
            output.stop()
        return outputs

    def _retire_all_but(self, kept: Set[str]) -> None:
        self._retired = [retired for retired in self._retired if not retired.output.join(0)]
        for name, started in self._running.items():
            if name not in kept:
                started.output.stop()
                self._retired.append(started)

    def _is_up_to_date(self, entry: OutputEntry, instance: OutputInstance, config: Config) -> bool:
        started = self._running.get(instance.name)
        return started is not None and started.made_from == entry.made_from(instance, config)


def turned_on(config: Config) -> List[Tuple[OutputEntry, OutputInstance]]:
    """Returns each instance that a configuration calls for, with its line of the table."""
    return [(entry, instance) for entry in OUTPUTS for instance in entry.instances(config)]


def _sort_by_role(running: List[_StartedOutput]) -> ActiveOutputs:
    outputs = [started.output for started in running]
    pictured_types: Set[str] = set()
    for output in outputs:
        if output.takes_pictures:
            pictured_types.update(output.event_types or FRAME_EVENT_TYPES)
    return ActiveOutputs(
        by_name={output.name: output for output in outputs},
        destinations={instance.outbox_name: output for instance, _, output in running if instance.outbox_name},
        record_takers=[output for output in outputs if output.takes_frame_records],
        frame_takers=[output for output in outputs if output.takes_frames],
        attachers=[output for output in outputs if output.attaches_files],
        pictured_types=frozenset(pictured_types),
    )
