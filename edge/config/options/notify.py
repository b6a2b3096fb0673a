"""The options of `outputs.notify`."""

from typing import Optional, Tuple

from edge.config.notify_addresses import AppriseAddresses, PageAddress
from edge.config.options.event_types import EventTypes, events_option
from edge.config.sections import REQUIRED, Section, option
from edge.core.events import ALERT, EVENT_TYPES


class NotifyConfig(Section):
    url: Tuple[str, ...] = option(AppriseAddresses(), REQUIRED, "Where messages go, such as ntfys://host/topic.")
    link: Optional[str] = option(
        PageAddress(), None, "The page's address, as the phone reaches it. Messages then link to their events."
    )
    events: EventTypes = events_option(EVENT_TYPES, (ALERT,), "The types of event that give a message.")
