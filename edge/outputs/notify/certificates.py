"""Makes Apprise check the certificates of HTTPS and mail servers as the rest of edge does: by the system's authorities.

Left alone, it trusts those of the package certifi for HTTPS. Release 1.9.3, the last for Python 3.6, checks no mail
server at all, and would give the password to whoever answers.
"""

import smtplib
import ssl
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any, Iterator

from apprise.plugins.email import base as apprise_mail

_of_thread = threading.local()


@contextmanager
def checking_certificates(service: Any) -> Iterator[None]:
    """Has a service check the servers that it reaches from this thread, unless its address has `verify=no`."""
    if service.verify_certificate:
        system = ssl.get_default_verify_paths()
        service.verify_certificate = system.cafile or system.capath or True  # it goes to `requests` as `verify`
    _of_thread.trusts_any_server = not service.verify_certificate
    try:
        yield
    finally:
        _of_thread.trusts_any_server = False


def _mail_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    if getattr(_of_thread, "trusts_any_server", False):
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


class _CheckingSmtp(smtplib.SMTP):
    def starttls(self, *_arguments: Any, **_options: Any) -> Any:
        return super().starttls(context=_mail_context())

    def quit(self) -> Any:
        """Ignores a connection that is closed already. That error would hide the cause, such as a wrong certificate."""
        with suppress(OSError):
            super().quit()


class _CheckingSmtpOverTls(smtplib.SMTP_SSL):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["context"] = _mail_context()
        super().__init__(*arguments, **options)


# Apprise takes no TLS context for mail, so its mail module gets a copy of smtplib with these two classes.
_checking_smtplib: Any = SimpleNamespace(**vars(smtplib))
_checking_smtplib.SMTP = _CheckingSmtp
_checking_smtplib.SMTP_SSL = _CheckingSmtpOverTls
vars(apprise_mail)["smtplib"] = _checking_smtplib
