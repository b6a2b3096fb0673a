"""Kinds of value that say where something is: paths, addresses, cameras and models."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from edge.config.camera_source import (
    HTTP,
    PIPELINE,
    PIPELINE_PREFIX,
    RECORDING,
    RTSP,
    Source,
    is_mistyped_address,
    parse_source,
)
from edge.config.parsing import Kind, ParseContext, Schema
from edge.config.scalars import Scalar
from edge.config.tree import Node
from edge.core.errors import UserError, suggest
from edge.core.limits import CERTIFICATE_BYTES
from edge.models.catalogue import catalogue
from edge.util.masking import origin, show_address, show_pipeline, without_logins
from edge.util.quoting import quoted

_LONGEST_PATH = 4095  # characters, on Linux. Messages quote any shorter path whole
_MODEL_URL = re.compile(r"https?://(\S*@)?([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]+)?/\S+")
_HUB_FILE = re.compile(r"hf://[^\s/]+/[^\s/]+/.+")
_PASSWORD_PROPERTY = re.compile(r"""\s(user-pw|password|passphrase)=("[^"]*"|\S+)""")


def _absolute_path(text: str, node: Node) -> Path:
    if not text:
        raise UserError("the path is empty; give one, or remove the line")
    if is_mistyped_address(text, node.place.folder):
        raise UserError("this looks like an address, where a path is expected; download the file, and give its path")
    return Path(os.path.abspath(node.place.folder / os.path.expanduser(text)))


def _require_readable(path: Path, context: ParseContext, shown_as: str = "") -> Path:
    if context.check_files and not os.access(str(path), os.R_OK):
        if len(str(path)) > _LONGEST_PATH:
            raise UserError("this is longer than any path can be; give the file's path")
        cause = "is not readable for this user" if os.path.exists(path) else "does not exist"
        raise UserError(f"{shown_as or path} {cause}; correct the path or put the file there")
    return path


def _indirect_name(node: Node) -> str:
    """Returns how a message may name a path that a variable or a file holds, or "" for a path that is written out.

    What is held there must not be quoted: it may be an address with a key, however it begins.
    """
    if node.from_file:
        return f"the path in {node.value}"
    if "${" in node.value and "/" not in node.value:
        return f"the path {show_address(node.value)}"
    return ""


def _refuse_address_without_scheme(text: str, node: Node, context: ParseContext) -> None:
    """Raises UserError for text that is more likely a host and its path than a file, whose path messages would quote.

    A file that is absent may be waited for, so a first folder that is absent is not enough. Either the folder's name
    must be spelt like a host's, or the text must come from a variable or a file and not end like a file's name.
    """
    first_folder = re.match(r"(//)?[\w\[][^/?\s]*(?=[/?])", text)
    if first_folder is None or context.portable or os.path.lexists(node.place.folder / first_folder.group()):
        return
    is_spelt_like_host = re.search("[.:@]", first_folder.group())
    is_indirect = node.from_file or "${" in node.value
    if is_spelt_like_host or (is_indirect and not Path(text).suffix):
        raise UserError(
            "this starts with neither a scheme nor a folder that exists; begin an address with its scheme, "
            "such as rtsp:// or https://, and a path with ./"
        )


class _Location(Kind):
    def show(self, value: Any) -> str:
        return str(value)

    def schema(self) -> Schema:
        return {"type": ["string", "integer"]}


class Folder(_Location):
    summary = "path"

    def read(self, node: Node, key: str, context: ParseContext) -> Path:
        return _absolute_path(context.text(node).strip(), node)


class InputFile(Folder):
    """The path of a file that must be there to be read."""

    def read(self, node: Node, key: str, context: ParseContext) -> Path:
        return _require_readable(super().read(node, key, context), context)


class CertificateFile(InputFile):
    """The path of a PEM file with at least one certificate."""

    def read(self, node: Node, key: str, context: ParseContext) -> Path:
        path = super().read(node, key, context)
        if context.check_files and path.stat().st_size > CERTIFICATE_BYTES:
            raise UserError(f"{path} has more than {CERTIFICATE_BYTES:,} bytes, which is the limit; name the PEM file")
        if context.check_files and not _holds_certificate(path):
            raise UserError(
                f"{path} holds no PEM certificate; save it as plain text that starts with -----BEGIN CERTIFICATE-----, "
                "or convert a binary one with `openssl x509 -inform der`"
            )
        return path


def _holds_certificate(path: Path) -> bool:
    import ssl  # only now, since it takes memory

    try:
        return path.is_file() and ssl.create_default_context(cafile=str(path)).cert_store_stats()["x509"] > 0
    except OSError:
        return False


class CameraSource(_Location):
    summary = "source"

    def read(self, node: Node, key: str, context: ParseContext) -> Source:
        text = context.text(node, secret=True).strip()
        if not text:
            raise UserError("the source is empty; write one, such as csi://0")
        source = parse_source(text, node.place.folder)
        if source.kind == RECORDING:
            _refuse_address_without_scheme(text, node, context)
            _require_readable(Path(source.location), context, _indirect_name(node))
        return source

    def show_written(self, text: str, value: Source) -> str:
        if value.kind == PIPELINE:
            prefix = PIPELINE_PREFIX if text.startswith(PIPELINE_PREFIX) else ""  # a variable may hold it
            return prefix + show_pipeline(text[len(prefix) :])
        return show_address(text) if value.kind in (RTSP, HTTP) else text

    def fingerprint(self, value: Source) -> str:
        if value.kind == PIPELINE:
            return _PASSWORD_PROPERTY.sub("", without_logins(value.location))
        return value.location


class ModelSource(_Location):
    """A name from the catalogue, an address, or a path, which is made absolute."""

    summary = "model"

    def read(self, node: Node, key: str, context: ParseContext) -> str:
        text = context.text(node, secret=True).strip()
        if text.lower() in catalogue():
            return text.lower()
        if _MODEL_URL.fullmatch(text) or _HUB_FILE.fullmatch(text):
            return text
        if is_mistyped_address(text, node.place.folder):
            raise UserError("not a model's address; write https:// with a host and a path, or hf://owner/repo/file")
        _refuse_address_without_scheme(text, node, context)
        path = _absolute_path(text, node)
        if "/" not in text and not path.suffix and not os.path.isfile(path):
            raise UserError(f"{quoted(text)} is neither in the catalogue nor a file; {suggest(text, catalogue())}")
        return str(_require_readable(path, context, _indirect_name(node)))

    def show(self, value: str) -> str:
        return origin(value) if value.startswith("http") else value

    def show_written(self, text: str, value: str) -> str:
        return show_address(text) if value.startswith("http") else text

    def fingerprint(self, value: str) -> str:
        return without_logins(value)


class Url(Scalar):
    """The address of a destination. Unless `with_path` is set, as for a webhook, it must end after its port."""

    secret = True

    def __init__(self, *schemes: str, with_path: bool = False) -> None:
        self._schemes = schemes
        self._with_path = with_path
        self.summary = " or ".join(f"{scheme}://" for scheme in schemes) + " address"

    def _is_usable(self, text: str) -> bool:
        if re.search(r"[\s\x00-\x1f\x7f]", text):
            return False
        try:
            parts = urlsplit(text)
            host = (parts.hostname or "").encode("idna").decode()
            return parts.scheme in self._schemes and bool(re.fullmatch(r"[\w.:%-]+", host)) and parts.port != 0
        except ValueError:
            return False

    def parse(self, text: str) -> str:
        if not self._is_usable(text):
            raise UserError(
                f"not an address that can be used here; write one like {self._schemes[0]}://192.0.2.1:8000, "
                "with any space, /, ? or # of a password escaped, as in %2F"
            )
        parts = urlsplit(text)
        if not self._with_path and (parts.path.strip("/") or parts.query or parts.fragment):
            raise UserError("nothing may follow the host and port; a topic and a password have options of their own")
        return text

    def show(self, value: str) -> str:
        return origin(value)

    def show_written(self, text: str, value: str) -> str:
        return show_address(text)

    def fingerprint(self, value: str) -> str:
        return without_logins(value)


class Listen(Scalar):
    summary = "host:port"

    def parse(self, text: str) -> str:
        match = re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):([0-9]{1,5})", text)
        if match is None or int(match.group(2)) > 65535:
            raise UserError("expected a host and a port; write 127.0.0.1:8480, or null to turn it off")
        return text
