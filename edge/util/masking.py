"""Keeps secrets out of text that people see.

Any part of an address may be a key, and nothing tells a key from a name. So an address is shown as its origin: the
scheme, the host and the port. For a messaging service even the host may be the key, so that is masked too.
"""

import re
from typing import Iterable, List, Match, NamedTuple, Tuple
from urllib.parse import unquote

MASK = "***"
VARIABLE_PATTERN = r"(?<!\$)\$\{\w+\}"  # ${NAME}, unless it is escaped as $${NAME}
MIN_GUESSED_SECRET_LENGTH = 4  # characters. Shorter text is masked only if it is known to be a secret

# csi://, hf:// and file:// name a sensor, a public repository's file and a local file, so they hold no login or key.
_SCHEME = r"(?<![a-z0-9])(?!(?:csi|hf|file)://)[a-z][a-z0-9+]{0,15}://"
# An address ends at its closing quote, or else at a space. People also leave spaces in passwords unescaped.
_ADDRESS = re.compile(
    rf"""(?<="){_SCHEME}(?:\\.|[^"\\\n])+(?=")
       | (?<='){_SCHEME}[^'\n]+(?='(?!\w))
       | {_SCHEME}(?:[^\s:/]*:[^"'\n@/]*@)?\S*[^\s.,:;)"'`]""",
    re.IGNORECASE | re.VERBOSE,
)
# The schemes of cameras, servers and brokers, whose hosts are only names.
_SCHEME_WITH_PUBLIC_HOST = re.compile(
    r"https?|rtsp\w*|rtmp\w*|rtp|srt|udp|tcp|mqtts?|wss?|s?ftp|socks\w*", re.IGNORECASE
)
# In a --set flag, the start of an option whose values are all secrets, as a dotted key or inside a YAML mapping.
_SECRET_OPTION = re.compile(
    r"""(?:\bnotify(?:\.url)?|\.headers(?:\.[^=]*)?|\bplugins\.[\w-]+\.options(?:\.[^=]*)?)\s*=
      | [{,]\s*["']?(?:notify|headers|options)["']?\s*:\s*""",
    re.VERBOSE,
)
_HOST = rf"(?:[\w.%-]|{VARIABLE_PATTERN})+|\[[\w:.%]+\]"
_HOST_AND_PORT = re.compile(rf"(?:{_HOST})(?::(?:[0-9]|{VARIABLE_PATTERN})+)?")
_NAMED_SECRETS = [
    # GStreamer's elements take passwords as properties.
    re.compile(
        r"""(?:pass(?:word|wd|phrase)?|pwd?|pas|token|secret|key|auth|sig(?:nature)?)\s*=\s*"""
        r"""(?P<secret>"(?:\\.|[^"\\])*"|'[^']*'|[^\s&"]+)""",
        re.IGNORECASE,
    ),
    # A YAML mapping after --set, on the command line that every user can read.
    re.compile(r"""[{,] *(?:password|secret|token): +(?!!file|["']?\$\{|null\b)(?P<secret>"[^"]*"|'[^']*'|[^\s,}]+)"""),
]
# One word of a GStreamer pipeline: caps, a property with its value, an element, a link, or anything else.
_PIPELINE_WORD = re.compile(
    r"""(?P<caps>["']?(?:video|audio|image|application|multipart|text)/[^!]*)
      | (?P<name>[\w-]+(?:::[\w-]+)*\s*=\s*)(?P<value>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?:\\.|\S)*)
      | (?P<element>[\w.-]+(?![^\s!]))
      | !
      | \S+""",
    re.VERBOSE,
)
_HARMLESS_VALUE = re.compile(r"(?i)-?[0-9]{1,5}(?:[./][0-9]+)?|true|false|/dev/[\w/.:+-]+")

_Span = Tuple[int, int]  # where a piece of a text starts and ends


class _AddressParts(NamedTuple):
    scheme: str
    login: str
    host: str  # with its port
    tail: str  # the path, query and fragment


# Addresses.


def _split(address: str) -> _AddressParts:
    """Splits an address into its parts. The host is masked where it is unclear which part that is."""
    scheme, _, rest = address.partition("://")
    authority = re.split("[/?#]", rest)[0]
    tail = rest[len(authority) :]
    if "@" in tail and ":" in authority:  # what looks like a host and port may be a user and half a password
        login, _, after_login = rest.rpartition("@")
        _, _, path = after_login.partition("/")
        return _AddressParts(scheme, login, host=MASK, tail=f"/{path}")
    login, _, host = authority.rpartition("@")
    if not _HOST_AND_PORT.fullmatch(host):
        return _AddressParts(scheme, login or host, host=MASK, tail=tail)
    return _AddressParts(scheme, login, host, tail)


def origin(address: str) -> str:
    """Returns the scheme, host and port of an address."""
    parts = _split(address)
    return f"{parts.scheme}://{parts.host}"


def keep_variables(text: str, keep: str = "") -> str:
    """Masks all of a text but each ${NAME}, and the characters in `keep`."""
    hidden = f"[^{re.escape(keep)}]+" if keep else r"(?s).+"
    parts = re.split(f"({VARIABLE_PATTERN})", text)  # literal text and variables alternate, starting with literal text
    parts[::2] = [re.sub(hidden, MASK, literal) for literal in parts[::2]]
    return "".join(parts)


def _has_variable(text: str) -> bool:
    return re.search(VARIABLE_PATTERN, text) is not None


def has_public_host(address: str) -> bool:
    """Tells whether an address has a scheme whose host is never a key."""
    scheme = address.partition("://")[0]
    return _SCHEME_WITH_PUBLIC_HOST.fullmatch(scheme) is not None or _has_variable(scheme)


def show_address(address: str) -> str:
    """Returns the origin of an address as it was written, with any ${NAME} in its place."""
    if "://" not in address:  # a variable holds the start
        return keep_variables(address, "/?&=")
    parts = _split(address)
    if not has_public_host(address):
        return f"{parts.scheme}://{keep_variables(address.partition('://')[2])}"
    login = keep_variables(parts.login, ":") + "@" if _has_variable(parts.login) else ""
    tail = keep_variables(parts.tail, "/?&=") if _has_variable(parts.tail) else ""
    host = parts.host
    if _has_variable(host):  # the variable may hold the start of a path, which the text after it continues
        host = re.sub(r"(?<=\})[\w%-]+", MASK, host)
    return f"{parts.scheme}://{login}{host}{tail}"


def addresses_in(text: str) -> List[str]:
    return _ADDRESS.findall(text)


def without_logins(text: str) -> str:
    """Removes users and passwords from the addresses in a text."""
    return re.sub(r"://[^/?#\s]*@", "://", text)


# Finding secrets in a text, and masking them.


def _named_secrets(text: str) -> List[Match[str]]:
    """Finds what follows a name such as `token=`. Each match has that as its group `secret`."""
    matches: List[Match[str]] = []
    for pattern in _NAMED_SECRETS:
        matches += pattern.finditer(text)
    return matches


def passwords_in(text: str) -> List[str]:
    """Finds what stands where a password does: in the login of an address, or after a name such as `token=`."""
    found = [match["secret"].strip("\"'") for match in _named_secrets(text)]
    for address in addresses_in(text):
        user, _, password = _split(address).login.partition(":")
        if password or len(user) >= MIN_GUESSED_SECRET_LENGTH:
            found.append(password or user)  # a user alone is a token
    return found


def paths_in(text: str) -> List[str]:
    """Finds what follows the host in each address, with its leading slash."""
    tails = [_split(address).tail for address in addresses_in(text)]
    return [tail for tail in tails if tail.strip("/")]


def path_parts_in(text: str) -> List[str]:
    """Finds the paths of addresses and their pieces, since a library or a server may quote any of them alone."""
    paths = paths_in(text)
    pieces: List[str] = []
    for path in paths:
        for separator in ("^/", "[/?#]", "[/?#&;=]"):  # ever finer: the whole path, its segments, names and values
            pieces += re.split(separator, path)
    return paths + [piece for piece in pieces if len(piece) >= MIN_GUESSED_SECRET_LENGTH]


def _any_spelling(secret: str) -> str:
    """Returns a pattern for a secret, with any of its characters percent-encoded."""
    pattern = ""
    for character in secret:
        encoded = "".join(f"%{byte:02x}" for byte in character.encode("utf-8", "replace"))
        plain = "[ +]" if character == " " else re.escape(character)
        pattern += f"(?:(?i:{encoded})|{plain})"
    return pattern


def _spans_of(secret: str, text: str, whole_word: bool) -> List[_Span]:
    """Finds a secret in a text, in any spelling. With `whole_word`, no letter or digit may adjoin it."""
    spans = []
    for spelling in {secret, unquote(secret)} - {""}:
        pattern = _any_spelling(spelling)
        if whole_word and spelling[0].isalnum():
            # An escape such as %2F ends in a letter or digit, and may still stand for a separator.
            pattern = r"(?:(?<![^\W_])|(?<=%[0-9a-fA-F]{2}))" + pattern
        if whole_word:
            pattern += r"(?![^\W_])"
        spans += [match.span() for match in re.finditer(pattern, text)]
    return spans


def _mask_spans(text: str, spans: List[_Span]) -> str:
    """Replaces each span by a mask. Spans that overlap or touch share one."""
    parts: List[str] = []
    shown_from = 0
    for start, end in sorted(spans):
        if start > shown_from or not parts:
            parts += [text[shown_from:start], MASK]
        shown_from = max(shown_from, end)
    parts.append(text[shown_from:])
    return "".join(parts)


def mask(text: str, secrets: Iterable[str] = (), words: Iterable[str] = ()) -> str:
    """Cuts each address down to its origin, and masks what is named as a password.

    `secrets` are masked wherever they stand, and `words` where they are no part of a longer word.
    """
    text = _ADDRESS.sub(lambda address: show_address(address.group()), text)
    # All secrets are found before any is masked, since masking one could hide the name by which another is found.
    spans = []
    for match in _named_secrets(text):
        is_variable = re.fullmatch(f"[\"']?{VARIABLE_PATTERN}[\"']?", match["secret"])
        if not is_variable:
            spans.append(match.span("secret"))
    for secret in secrets:
        spans += _spans_of(secret, text, whole_word=False)
    for word in words:
        spans += _spans_of(word, text, whole_word=True)
    return _mask_spans(text, spans)


# GStreamer pipelines and command lines.


def show_pipeline(pipeline: str) -> str:
    """Returns a GStreamer pipeline with its elements, caps, small numbers, devices and origins, and no other value.

    Elements take keys under many names, such as `extra-headers`, `stream` and `streamid`.
    """
    shown: List[str] = []
    for word in _PIPELINE_WORD.finditer(pipeline):
        starts_element = not shown or shown[-1] == "!"
        shown.append(_show_word(word, starts_element))
    return " ".join(shown)


def _show_word(word: Match[str], starts_element: bool) -> str:
    text = word.group()
    if word["name"]:
        name = re.sub(r"\s", "", word["name"])
        value = word["value"].strip("\"'")
        return mask(name + _show_value(value))
    if word["caps"] and starts_element:
        return mask(word["caps"].strip())
    if text == "!" or (word["element"] and starts_element):
        return text
    # This word has no place in a pipeline. It may be the rest of a password that has a space and no quotes.
    return _show_value(text) if "://" in text else keep_variables(text)


def _show_value(value: str) -> str:
    if re.match(_SCHEME, value, re.IGNORECASE):
        return show_address(value)
    return value if _HARMLESS_VALUE.fullmatch(value) else keep_variables(value)


def pipeline_values(pipeline: str) -> List[str]:
    """Finds the values that `show_pipeline` masks, and their pieces."""
    values = [word["value"].strip("\"'") for word in _PIPELINE_WORD.finditer(pipeline) if word["name"]]
    pieces = []
    for value in values:
        if _show_value(value) == MASK:
            pieces.append(value)
            pieces += re.split(r"[\s,;=\\\"']", value)
    return [piece for piece in pieces if len(piece) >= MIN_GUESSED_SECRET_LENGTH]


def mask_argument(argument: str) -> str:
    """Masks one argument of a command line. An address or a pipeline in it runs to its end, even past a space."""
    secret_option = _SECRET_OPTION.search(argument)
    if secret_option:
        before, value = argument[: secret_option.start()], argument[secret_option.end() :]
        is_reference = re.fullmatch(r"!file \S+|null", value)
        return mask_argument(before) + secret_option.group() + (value if is_reference else keep_variables(value))
    before, prefix, pipeline = argument.partition("gst:")
    if prefix:
        return mask(before) + prefix + show_pipeline(pipeline)
    address = _ADDRESS.search(argument)
    if address:
        return mask(argument[: address.start()]) + show_address(argument[address.start() :])
    return mask(argument)
