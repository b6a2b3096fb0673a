"""The options of `outputs.clips`."""

from edge.config.options.event_types import EventTypes, events_option
from edge.config.sections import Section
from edge.core.events import ALERT, FRAME_EVENT_TYPES


class ClipsConfig(Section):
    events: EventTypes = events_option(FRAME_EVENT_TYPES, (ALERT,), "The types of event that get a clip.")
