"""Recognises the errors of TLS."""

import ssl


def is_untrusted_certificate(error: object) -> bool:
    """Tells whether a certificate failed its check. On Python 3.6, an unknown authority gives a plain SSLError."""
    return isinstance(error, ssl.CertificateError) or getattr(error, "reason", None) == "CERTIFICATE_VERIFY_FAILED"
