"""What a receiver's HTTP status says about an event."""

from typing import NamedTuple

_REFUSALS = (400, 409, 413, 422)
_NEVER_ABOUT_THE_EVENT = (401, 407, 408, 425, 429)
_OUTAGES = (502, 503, 504)  # the receiver itself may never have seen the event


class WebhookReply(NamedTuple):
    status: int
    retry_after: float  # seconds, or 0

    @property
    def is_accepted(self) -> bool:
        return 200 <= self.status < 300

    @property
    def rejects_event(self) -> bool:
        """Tells whether this is surely about the event. Any other failure may be about the address or the receiver."""
        return self.status in _REFUSALS

    @property
    def may_reject_event(self) -> bool:
        """Tells whether this is a 4xx that may be about the event."""
        return 400 <= self.status < 500 and self.status not in _NEVER_ABOUT_THE_EVENT

    @property
    def is_5xx(self) -> bool:
        return self.status >= 500

    @property
    def is_receiver_bug(self) -> bool:
        """Tells a failure of the receiver's own code from an outage."""
        return self.is_5xx and self.status not in _OUTAGES

    @property
    def blames_event(self) -> bool:
        """Tells whether this counts against the event, provided that the receiver takes others."""
        return self.may_reject_event or self.is_receiver_bug

    @property
    def trial_remedy(self) -> str:
        """Returns the remedy for a trial, which is sent only once."""
        if self.is_5xx or self.rejects_event or self.status in (408, 429):
            return "see the receiver's log"
        return self.remedy

    @property
    def remedy(self) -> str:
        if self.status in (401, 403):
            return "check the login in outputs.webhook.url, outputs.webhook.secret, its headers and the board's date"
        if self.is_5xx or self.status in (408, 429):
            return "see the receiver's log; edge tries again"
        return "give outputs.webhook.url the address that takes the POST itself"
