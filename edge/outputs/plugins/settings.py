"""All that a plug-in's process is made from."""

import json
from pathlib import Path
from typing import Dict, NamedTuple

from edge.config.environment import harmless_variables
from edge.config.options import Config
from edge.config.options.plugins import PluginConfig


class PluginSettings(NamedTuple):
    name: str
    config: PluginConfig
    options_json: str  # unlike dicts, these differ when an edit turns 1 into 1.0 or true
    folder: Path  # that it works in
    variables: Dict[str, str]  # of the daemon's environment, that it may see


def plugin_settings(name: str, config: Config) -> PluginSettings:
    plugin = config.plugins[name]
    folder = config.paths.state / "plugins" / name
    return PluginSettings(name, plugin, json.dumps(plugin.options or {}), folder, harmless_variables())
