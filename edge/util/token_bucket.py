"""Limits how much of something may come in a given time."""

import time


class TokenBucket:
    """Allows `burst` at once, and `per_second` in the long run."""

    def __init__(self, burst: float, per_second: float) -> None:
        self._burst = burst
        self._per_second = per_second
        self._left = burst
        self._refilled_at = time.monotonic()

    def take(self, amount: float = 1.0) -> bool:
        """Uses up an amount, and returns False if there is not that much left."""
        now = time.monotonic()
        self._left = min(self._burst, self._left + (now - self._refilled_at) * self._per_second)
        self._refilled_at = now
        if amount > self._left:
            return False
        self._left -= amount
        return True
