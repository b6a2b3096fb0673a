"""The kinds of value of `outputs.notify`: Apprise's addresses, and the address of the page."""

import re
from typing import Any, List
from urllib.parse import urlsplit

from edge.config.lists import ListOf
from edge.config.locations import Url
from edge.config.parsing import Kind, ParseContext, Schema, all_known
from edge.config.tree import Node
from edge.core.errors import UserError
from edge.core.limits import NOTIFY_ADDRESSES
from edge.util.masking import MASK, keep_variables

_SCHEME = re.compile(r"[a-z][a-z0-9+]{0,19}(?=://)", re.IGNORECASE)
_FURTHER_ADDRESS = re.compile(r"[\s,;][a-z][a-z0-9+]*://", re.IGNORECASE)


def scheme_of(address: str) -> str:
    """Returns the one part of an Apprise address that may be shown, or "" if it has none."""
    match = _SCHEME.match(address)
    return match.group().lower() if match else ""


def _check_form(address: str) -> None:
    """Raises UserError unless the text is one address and nothing else."""
    if address.startswith(("'", '"', "<")):
        raise UserError("the address has quotes or brackets around it, which count as a part of it here; remove them")
    scheme = scheme_of(address)
    if not scheme:
        raise UserError(
            "this does not start with a service's scheme; write an Apprise address, such as ntfys://host/topic, "
            "and put it in quotes if it has a comma"
        )
    if _FURTHER_ADDRESS.search(address):
        raise UserError("this holds several addresses; give each as an item of a list, as in [first, second]")
    if re.search(r"[\x00-\x1f\x7f]", address):
        raise UserError(f"this {scheme}:// address has a line break or control character; write it on one line")
    if " #" in address:
        raise UserError("a comment would count as a part of this address; remove it, or write a # as %23")


def _check_with_apprise(address: str) -> None:
    try:
        from edge.util.apprise_library import parse_service  # only now, since it takes time and memory
    except ImportError as error:
        raise UserError(f"Apprise cannot be loaded ({error}); install edge again") from None
    if parse_service(address) is not None:
        return
    scheme = scheme_of(address)
    if scheme in ("http", "https"):
        remedy = "start it with the service's own scheme, as in ntfys://host/topic, or give it to outputs.webhook"
    else:
        remedy = "compare it with Apprise's page on that service, and escape any /, ?, # or @ of a login, as in %2F"
    raise UserError(f"Apprise does not accept this {scheme}:// address; {remedy}")


class _AppriseAddress(Kind):
    def read(self, node: Node, key: str, context: ParseContext) -> str:
        address = context.text(node, secret=True).strip()
        if context.last_good:  # a newer Apprise may refuse it, and the rest of the configuration must still run
            return address
        _check_form(address)
        if context.check_addresses:
            _check_with_apprise(address)
        return address

    def show(self, value: str) -> str:
        return f"{scheme_of(value)}://{MASK}"

    def schema(self) -> Schema:
        return {"type": "string"}


class AppriseAddresses(ListOf):
    """One address or a list of them. Even the host may be the key, so only the schemes are shown and hashed."""

    holds_secrets = True

    def __init__(self) -> None:
        summary = f"list of 1 to {NOTIFY_ADDRESSES} Apprise addresses"
        super().__init__(_AppriseAddress(), summary, min_length=1, max_length=NOTIFY_ADDRESSES, bare=True)

    def _item_nodes(self, node: Node) -> List[Node]:
        if isinstance(node.value, str):  # a comma may be a part of one address
            return [node]
        return super()._item_nodes(node)

    def read(self, node: Node, key: str, context: ParseContext) -> Any:
        addresses = super().read(node, key, context)
        if all_known(addresses):
            for index, address in enumerate(addresses):
                first = addresses.index(address)
                if first < index:
                    raise UserError(f"addresses {first + 1} and {index + 1} are the same; remove one")
        return addresses

    def show_written(self, text: str, value: Any) -> str:
        return keep_variables(text)


class PageAddress(Url):
    """The address of edge's own page. Messages quote it, so it may hold no secret."""

    def __init__(self) -> None:
        super().__init__("http", "https", with_path=True)

    def parse(self, text: str) -> str:
        parts = urlsplit(super().parse(text))
        if "@" in parts.netloc or "?" in text or "#" in text:
            raise UserError(
                "a link may have no login, token or query, since every message would carry that; "
                "give only the page's address, as in http://192.0.2.1:8480"
            )
        if not re.fullmatch(r"[\w/.~%-]*", parts.path):
            raise UserError("a message could not link to this path; escape its special characters, as in %28")
        return text.rstrip("/")
