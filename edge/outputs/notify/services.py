"""What single services need, beyond what Apprise does for them: their escapes, lengths and ways with pictures.

A service is known by its class, since an address may also be the service's own https:// one.
"""

import html
import re
import uuid
from typing import Any, NamedTuple, Optional

from apprise import NotifyFormat, OverflowMode

from edge.outputs.notify.messages import Message

_DISCORD = "NotifyDiscord"
_GOOGLE_CHAT = "NotifyGoogleChat"
_MAIL = "NotifyEmail"
_MATRIX = "NotifyMatrix"
_PUSHBULLET = "NotifyPushBullet"
_PUSHOVER = "NotifyPushover"
_SLACK = "NotifySlack"
_TELEGRAM = "NotifyTelegram"

# For these services, Apprise's other formats show backslashes, or take text for markup.
_FIXED_FORMATS = {
    _DISCORD: NotifyFormat.TEXT,
    _GOOGLE_CHAT: NotifyFormat.TEXT,
    _MATRIX: NotifyFormat.TEXT,
    _PUSHOVER: NotifyFormat.TEXT,
    _SLACK: NotifyFormat.TEXT,
    _TELEGRAM: NotifyFormat.HTML,
}
# An underscore inside a word is no markup, and chats that know no escapes would show the backslash.
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>~|#]|(?<![^\W_])_|_(?![^\W_])")
_ZERO_WIDTH_SPACE = "\u200b"  # it breaks up a mention, such as @everyone, for which a chat has no escape
# Apprise states smaller limits mostly for SMS, whose gateways send a longer text in several parts.
_SMALLEST_LIMIT = 1024  # characters


class Body(NamedTuple):
    text: str
    format: Any  # what Apprise is told that the text is written in


def adjust(service: Any) -> None:
    """Prepares a new service. Its timeouts must have been set."""
    kind = _kind(service)
    if kind in _FIXED_FORMATS:
        service.notify_format = _FIXED_FORMATS[kind]
    if kind == _MAIL:  # it waits for each answer only as long as for the connection
        service.socket_connect_timeout = max(service.socket_connect_timeout, service.socket_read_timeout)
    if kind == _MATRIX and not service.user:
        _give_each_request_an_id(service)


def _give_each_request_an_id(matrix: Any) -> None:
    """With a token, Apprise gives all texts and pictures one id, and the server drops all but the first as repeats.

    Setting its public `transaction_id` is not enough, since it reads that once for a picture and its text together.
    """
    fetch = matrix._fetch

    def fetch_with_new_id(path: Optional[str], *arguments: Any, **options: Any) -> Any:
        if path and isinstance(matrix.transaction_id, uuid.UUID):
            path = path.replace(str(matrix.transaction_id), str(uuid.uuid4()))
        return fetch(path, *arguments, **options)

    matrix._fetch = fetch_with_new_id


def takes_pictures(service: Any) -> bool:
    """Apprise claims it also for kinds of address for which it then leaves the picture out."""
    kind = _kind(service)
    if kind == _SLACK:
        return bool(service.mode == "bot")
    if kind == _MATRIX:
        is_webhook = service.mode != "off"
        return not is_webhook and (_is_apprise_2(service) or service.version == "2")
    return bool(service.attachment_support)


def sends_text_first(service: Any) -> bool:
    """Tells whether the text goes first, where it and its picture take a request each."""
    kind = _kind(service)
    if kind == _TELEGRAM:  # which takes a short text as the picture's caption, in one request
        return bool(service.content == "before")
    return kind in (_DISCORD, _PUSHBULLET, _SLACK)


def body_for(service: Any, message: Message) -> Body:
    """Returns the text and the link, escaped so that the service shows them as they are."""
    link = f"\n{message.link}" if message.link else ""
    text = _shortened(service, message)
    kind = _kind(service)
    if kind == _TELEGRAM:  # for which Apprise 2 does not escape plain text either
        return Body(_as_html(text + link), NotifyFormat.HTML)
    if kind == _DISCORD:  # which reads Markdown in every message
        text = _as_markdown(text)
    if kind in (_DISCORD, _MATRIX):
        text = text.replace("@", "@" + _ZERO_WIDTH_SPACE)
    if kind == _GOOGLE_CHAT:
        text = text.replace("<", "<" + _ZERO_WIDTH_SPACE)

    if _is_apprise_2(service):  # which escapes plain text for the service's format
        return Body(text + link, NotifyFormat.TEXT)
    if kind == _SLACK:
        return Body(html.escape(text + link, quote=False), NotifyFormat.TEXT)
    if service.notify_format == NotifyFormat.HTML:
        return Body(_as_html(text + link), NotifyFormat.TEXT)
    if service.notify_format == NotifyFormat.MARKDOWN:
        return Body(_as_markdown(text) + link, NotifyFormat.TEXT)
    return Body(text + link, NotifyFormat.TEXT)


def _shortened(service: Any, message: Message) -> str:
    """Returns as much of the text as fits beside the title and the link, unless the address has `overflow`."""
    if service.overflow_mode != OverflowMode.UPSTREAM:
        return message.text
    beside_text = f"{message.title}\r\n\n{message.link or ''}"
    room = max(service.body_maxlen, _SMALLEST_LIMIT) - len(beside_text)
    if len(message.text) <= room:
        return message.text
    return message.text[: max(room - 3, 0)] + "..."


def _kind(service: Any) -> str:
    return type(service).__name__


def _is_apprise_2(service: Any) -> bool:
    return hasattr(service, "resolve_format")


def _as_html(text: str) -> str:
    return html.escape(text, quote=False).replace("\n", "<br/>")


def _as_markdown(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", text)
