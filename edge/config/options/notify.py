"""The options of `outputs.notify`."""

from edge.config.options.event_types import EventTypes, events_option
from edge.config.sections import Section
from edge.core.events import ALERT, EVENT_TYPES


class NotifyConfig(Section):
    events: EventTypes = events_option(EVENT_TYPES, (ALERT,), "The types of event that give a message.")
