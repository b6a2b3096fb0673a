"""Reads a request's query parameters as a command reads its options. A mistake is raised as a 400 response."""

from contextlib import contextmanager
from typing import Callable, Dict, Iterator, List, Optional, Sequence, TypeVar
from urllib.parse import parse_qsl

from bottle import HTTPResponse, request

from edge.core.errors import UserError, suggest
from edge.store.intervals import parse_moment
from edge.util.quoting import quoted
from edge.web.responses import text_response

Value = TypeVar("Value")

_LONGEST_QUERY = 2000  # characters
_FLAG_VALUES = {"": True, "true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def bad_request(message: str) -> HTTPResponse:
    """Returns a 400 response, to be raised. The message gives the cause and the remedy."""
    return text_response(message, 400)


@contextmanager
def naming_parameter(name: str) -> Iterator[None]:
    """Turns a UserError into a 400 response that starts with the parameter's name."""
    try:
        yield
    except UserError as error:
        raise bad_request(f"{name}: {error}") from None


class Parameters:
    """The query of the current request. Any parameter that is not among `known` is refused."""

    def __init__(self, known: Sequence[str]) -> None:
        self._values: Dict[str, List[str]] = {}
        query = request.query_string
        if len(query) > _LONGEST_QUERY:
            raise bad_request(f"the query has more than {_LONGEST_QUERY} characters; shorten it")
        try:
            # WSGI hands over the bytes of the address as Latin-1.
            pairs = parse_qsl(query.encode("latin-1").decode(), keep_blank_values=True, errors="strict")
        except UnicodeError:
            raise bad_request("the query is not UTF-8; encode it as a browser does") from None
        for name, value in pairs:
            if name not in known:
                raise bad_request(f"{quoted(name)} is not a parameter; {suggest(name, known)}")
            self._values.setdefault(name, []).append(value)

    def text(self, name: str) -> Optional[str]:
        """Returns the value of a parameter that may be given once, or None if it is not given."""
        values = self._values.get(name, [])
        if len(values) > 1:
            raise bad_request(f"{name}: it is given {len(values)} times; give it once")
        return values[0] if values else None

    def texts(self, name: str) -> List[str]:
        """Returns every value of a parameter that may be repeated."""
        return list(self._values.get(name, []))

    def parsed(self, name: str, parse: Callable[[str], Value], default: Value) -> Value:
        """Returns what `parse` makes of a parameter. It may raise UserError."""
        text = self.text(name)
        if text is None:
            return default
        with naming_parameter(name):
            return parse(text)

    def flag(self, name: str) -> bool:
        """Returns whether a flag is set, as by `?routes` or `?routes=true`."""
        text = self.text(name)
        if text is None:
            return False
        if text.lower() not in _FLAG_VALUES:
            raise bad_request(f"{name}: {quoted(text)} is neither true nor false; write {name}=true, or leave it out")
        return _FLAG_VALUES[text.lower()]

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """Returns one of `choices`, of which the first is the default."""
        text = self.text(name)
        if text is None:
            return choices[0]
        if text.lower() not in choices:
            raise bad_request(f"{name}: {quoted(text)} is not known; {suggest(text, choices)}")
        return text.lower()

    def whole_number(self, name: str, lowest: int, highest: int) -> Optional[int]:
        text = self.text(name)
        if text is None:
            return None
        if not text.isdecimal() or not lowest <= int(text) <= highest:
            raise bad_request(f"{name}: {quoted(text)} will not do; give a whole number from {lowest} to {highest}")
        return int(text)

    def moment(self, name: str, now: float) -> Optional[float]:
        """Returns a time that is written as for --since, in seconds since 1970."""
        text = self.text(name)
        if text is None:
            return None
        try:
            return parse_moment(text, now)
        except UserError as error:
            # In an address, + stands for a space, so an offset such as +01:00 arrives without its sign.
            hint = ". In an address, write + as %2B" if " " in text.strip() else ""
            raise bad_request(f"{name}: {error}{hint}") from None
