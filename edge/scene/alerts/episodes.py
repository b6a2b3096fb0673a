"""Tells when a time with many objects begins and ends, so that a count which wavers gives one alert."""

from typing import Optional

# The seconds for which the count may be too low without ending an episode.
_LONGEST_DIP_BEFORE_ALERT = 5.0  # short, so that people who only pass now and then do not add up to a queue
_LONGEST_DIP = 10.0
_LONGEST_DIP_BY_ONE = 60.0  # a queue gets one shorter each time that somebody is served


class Episode:
    """`since` is a stream time. The other times are of a clock that stands still while the camera is not watched."""

    def __init__(self, since: float, has_fired: bool = False) -> None:
        self.since = since
        self.has_fired = has_fired
        self._too_few_since: Optional[float] = None
        self._far_too_few_since: Optional[float] = None

    def note_count(self, count: int, at_least: int, watched: float) -> None:
        if count >= at_least:
            self._too_few_since = None
        elif self._too_few_since is None:
            self._too_few_since = watched

        if count >= max(1, at_least - 1):
            self._far_too_few_since = None
        elif self._far_too_few_since is None:
            self._far_too_few_since = watched

    def has_ended(self, watched: float) -> bool:
        if self._too_few_since is None:
            return False
        if not self.has_fired:
            return watched - self._too_few_since >= _LONGEST_DIP_BEFORE_ALERT
        if self._far_too_few_since is not None and watched - self._far_too_few_since >= _LONGEST_DIP:
            return True
        return watched - self._too_few_since >= _LONGEST_DIP_BY_ONE
