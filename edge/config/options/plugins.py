"""The options of a plug-in."""

from pathlib import Path

from edge.config.locations import InputFile
from edge.config.sections import REQUIRED, Section, option


class PluginConfig(Section):
    source: Path = option(InputFile(), REQUIRED, "The Python file.")
