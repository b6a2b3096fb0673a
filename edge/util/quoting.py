"""Puts a value that a user gave into a message. It may be of any length, and may hold a secret."""

from edge.util.masking import mask

_LONGEST_QUOTE = 100  # characters


def shortened(text: str) -> str:
    """Returns the text without secrets, and only its start if it is long."""
    text = mask(text)  # before the cut, since half an address would no longer be recognised
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def quoted(text: str) -> str:
    """Returns the shortened text in quotes, with any control characters escaped."""
    return repr(shortened(text))
