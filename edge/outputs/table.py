"""The list of outputs. The dispatcher, the store, the status and the health checks all follow from it.

To add one, write a subclass of Destination (see base.py) in a file of its own, declare its options in
edge/config/options/outputs.py, and give it a line here.
"""

from operator import attrgetter
from typing import Any, List, NamedTuple, Sequence

from edge.config.options import Config
from edge.outputs.base import OutputInstance
from edge.outputs.clips.output import ClipOutput
from edge.outputs.jsonl import JsonlOutput
from edge.outputs.message_pictures import MessagePictures
from edge.outputs.mqtt.output import MqttOutput
from edge.outputs.notify.output import NotifyOutput
from edge.outputs.plugins.output import PluginOutput
from edge.outputs.snapshots import SnapshotOutput
from edge.outputs.webhook.output import WebhookOutput


class OutputEntry(NamedTuple):
    # The key of its options under `outputs`. The status and the store know it by this name, so it must never change.
    name: str
    output_class: Any  # a subclass of Output
    # An edit of its own options restarts it, and so does an edit of one of these.
    also_restarted_by: Sequence[str] = ()

    def instances(self, config: Config) -> List[OutputInstance]:
        return self.output_class.instances(self.name, config)

    def made_from(self, instance: OutputInstance, config: Config) -> List[Any]:
        """Returns the values whose change restarts an instance."""
        return [instance, *(attrgetter(key)(config) for key in self.also_restarted_by)]


OUTPUTS = [
    OutputEntry("jsonl", JsonlOutput),
    OutputEntry("mqtt", MqttOutput, also_restarted_by=["device.name"]),
    OutputEntry("webhook", WebhookOutput),
    OutputEntry("notify", NotifyOutput),
    OutputEntry("snapshots", SnapshotOutput),
    OutputEntry("pictures", MessagePictures),  # has no options: it runs while another output sends pictures
    OutputEntry("clips", ClipOutput),
    OutputEntry("plugins", PluginOutput),  # its options are at the top level
]
