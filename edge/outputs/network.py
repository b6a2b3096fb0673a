"""What the outputs that use the network share."""

# This must be loaded before any output's thread starts. urllib3 1.x imports it while holding Python's global import
# lock, and deadlocks if another thread, such as MQTT's, is importing it at that moment.
import http.client  # noqa: F401
import socket
import ssl
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Optional

from edge.util.tls import is_untrusted_certificate
from edge.util.worker import WorkerError

TIMEOUT = 10.0  # seconds of silence


@contextmanager
def explaining_ca_file(ca_file: Optional[Path], output: str) -> Iterator[None]:
    """Turns a failure to load the certificate authorities into a WorkerError."""
    try:
        yield
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise WorkerError(f"cannot use {ca_file}: {cause}", f"correct outputs.{output}.ca_file") from None


def explain(error: BaseException, host: Optional[str], output: str) -> WorkerError:
    """Words a network error. It quotes nothing that the other side sent, nor more of the address than its host."""
    if is_untrusted_certificate(error):
        remedy = f"check the board's date and the host's name, or give its authority in outputs.{output}.ca_file"
        return WorkerError(f"the certificate of {host} is not trusted", remedy)
    if isinstance(error, socket.timeout):
        cause = "no answer in time"
    elif isinstance(error, ssl.SSLError):
        cause = f"TLS failed ({error.reason})"
    else:
        cause = getattr(error, "strerror", None) or "no proper answer"
    return WorkerError(
        f"cannot reach {host}: {cause}", f"check outputs.{output}.url, the network, and that the server runs"
    )
