"""The options of an alert."""

from typing import Optional

from edge.config.scalars import Name, duration
from edge.config.sections import Section, option


class AlertConfig(Section):
    camera: Optional[str] = option(Name(), None, "The camera to watch. Default: every camera.")
    cooldown: float = option(duration("0s"), 60.0, "No further alert of this name and camera for so long.")
