"""Keeps passwords out of text that people see."""

import re
from typing import Iterable, List
from urllib.parse import quote, unquote

MASK = "***"
_PATTERNS = [
    # Up to the last @ of the word, since people leave @ and / in passwords unescaped.
    re.compile(r"://[^\s:/]*:(?P<secret>\S*)@"),
    re.compile(r"""://[^\s:/]*:(?P<secret>[^"'\n@/]*)@"""),  # with spaces
    # Cameras also take passwords as parameters, and GStreamer elements as properties.
    re.compile(
        r"""(?:pass(?:word|wd|phrase)?|pwd?|pas|token|secret|key|auth|sig(?:nature)?)\s*=\s*"""
        r"""(?P<secret>"(?:\\.|[^"\\])*"|'[^']*'|[^\s&"]+)""",
        re.IGNORECASE,
    ),
    # These two are for --set, on the command line that every user can read.
    re.compile(r"""[{,] *(?:password|secret|token): +(?!!file|["']?\$\{|null\b)(?P<secret>"[^"]*"|'[^']*'|[^\s,}]+)"""),
    re.compile(r"""webhook\b[^\n/]{0,80}?url[=:][ "']*https?://(?P<secret>[^\s"',}]+)"""),
]


def _looks_random(word: str) -> bool:
    """A name is made of long parts, such as MediaProfile00000. In a key, the kind of character keeps changing."""
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", word)
    longest_mean = 4 if re.search(r"[^\W_]{16}", word) else 3 if len(word) >= 24 else 0
    return sum(map(len, parts)) < longest_mean * len(parts)


def keys_in(text: str, schemes: str = "rtsps?|https?") -> List[str]:
    """Many cameras have one in their address's path or query."""
    tails = re.findall(rf"""(?i)\b(?:{schemes})://[^\s/?"']*([^\s"']*)""", text)
    return [word for tail in tails for word in re.findall(r"[\w%+~-]+", tail) if _looks_random(word)]


def secrets_in(text: str) -> List[str]:
    named = [match.group("secret").strip("\"'") for pattern in _PATTERNS for match in pattern.finditer(text)]
    return named + keys_in(text)


def mask(text: str, secrets: Iterable[str] = ()) -> str:
    """Masks what stands where a password does, and the given secrets wherever they stand, URL-encoded or not."""
    secrets = [*secrets, *keys_in(text, "rtsps?")]  # a model's https address has hashes, and is there to be copied
    spellings = {form for secret in secrets for form in (secret, quote(secret, safe=""), unquote(secret)) if form}
    # All are found in the text as it came, since masking one could hide the name that tells another.
    spans = [match.span("secret") for pattern in _PATTERNS for match in pattern.finditer(text)]
    spans += [match.span() for spelling in spellings for match in re.finditer(re.escape(spelling), text)]
    parts: List[str] = []
    shown_from = 0
    for start, end in sorted(spans):
        if start > shown_from or not parts:
            parts += [text[shown_from:start], MASK]
        shown_from = max(shown_from, end)
    return "".join([*parts, text[shown_from:]])
