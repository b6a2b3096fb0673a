"""What follows from an output's line in the table."""

import json

from edge.config.options.outputs import OutputsConfig
from edge.config.scalars import Flag
from edge.config.sections import Section, option, section
from edge.health.daemon_checks import output_checks
from edge.outputs import running
from edge.outputs.base import Destination
from edge.outputs.table import OUTPUTS, OutputEntry
from edge.util.worker import WorkerError
from tests.helpers import until
from tests.outputs.rigs import DispatcherRig, tracks


class LampConfig(Section):
    works = option(Flag(), True, "Whether it takes events.")


def test_the_table_and_the_options_name_the_same_outputs():
    assert {entry.name for entry in OUTPUTS} - {"pictures", "plugins"} == set(OutputsConfig.declarations()) - {"store"}


def test_a_new_destination_needs_only_its_class_its_options_and_its_line(tmp_path, monkeypatch):
    delivered = []

    class Lamp(Destination):
        def __init__(self, name, settings, context):
            super().__init__(name, context)
            self._works = settings.works

        def _serve(self):
            if not self._works:
                raise WorkerError("the lamp is broken", "mend it")
            while not self._stopping.is_set():
                events = self._outbox.peek(1)
                delivered.extend(json.loads(event.record) for event in events)
                self._outbox.done(events)
                if not events:
                    self._wait_for_work(1.0)

    monkeypatch.setattr(OutputsConfig, "lamp", section(LampConfig, "A lamp.", off=True), raising=False)
    monkeypatch.setattr(running, "OUTPUTS", [*OUTPUTS, OutputEntry("lamp", Lamp)])
    with DispatcherRig(tmp_path, lamp={"works": False}) as unit:
        unit.cross([1, 2]).until("lamp", waiting=2, problem="broken")
        checks = {check.name: check.status for check in output_checks({"outputs": unit.status()})}
        assert checks == {"outputs.store": "ok", "outputs.lamp": "degraded"} and unit.has_destinations
    with DispatcherRig(tmp_path, lamp={"works": False}) as unit:
        unit.until("lamp", waiting=2)
        unit.edit(lamp={"works": True})
        until(lambda: tracks(delivered) == [1, 2])


def test_an_edit_restarts_only_the_outputs_that_it_concerns(tmp_path, broker):
    listener = broker.start().listen()
    outputs = {"mqtt": {"url": broker.url}, "jsonl": {"path": "out"}}
    with DispatcherRig(tmp_path, **outputs) as unit:
        before = unit._outputs.active.by_name
        unit.edit(device="door", **outputs)
        listener.until("edge/door/availability", b"online")
        after = unit._outputs.active.by_name
        assert after["jsonl"] is before["jsonl"] and after["mqtt"] is not before["mqtt"]
