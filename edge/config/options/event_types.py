"""The option `events`, which narrows what an output takes."""

from typing import Any, Optional, Sequence, Tuple

from edge.config.lists import ListOf
from edge.config.scalars import Choice
from edge.config.sections import option

EventTypes = Optional[Tuple[str, ...]]  # None: all that the output can take


def events_option(choices: Sequence[str], default: EventTypes, doc: str) -> Any:
    return option(ListOf(Choice(*choices), "list of event types", min_length=1, bare=True), default, doc)
