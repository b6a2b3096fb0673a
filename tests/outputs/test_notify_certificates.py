"""notify checks the certificates of HTTPS and mail servers by the system's authorities."""

from contextlib import contextmanager

import pytest

from edge.outputs.notify.client import AppriseClient
from edge.outputs.notify.messages import Message
from tests.outputs.notify_rigs import MailServer, Phone

NOT_TRUSTED = "the service's certificate is not trusted"


@pytest.fixture(autouse=True)
def no_other_authorities(monkeypatch):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)


@contextmanager
def stopping(server):
    try:
        yield server
    finally:
        server.stop()


def cause_of_failure(address):
    failure = AppriseClient(address).deliver(Message("title", "text"), None, suspect_picture=False).failure
    return failure and failure.cause


@pytest.mark.parametrize("mode", ["starttls", "ssl"])
def test_only_a_trusted_mail_server_gets_the_password(certificate, monkeypatch, mode):
    def address(host, password):
        login = f"me:{password}@localhost:{server.port}"
        return f"mailtos://{login}?smtp={host}&mode={mode}&from=edge@example.org&to=owner@example.org"

    with stopping(MailServer().start_with_tls(certificate, mode)) as server:
        assert cause_of_failure(address("localhost", "unchecked") + "&verify=no") is None
        assert cause_of_failure(address("localhost", "unknown-authority")) == NOT_TRUSTED
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        assert cause_of_failure(address("127.0.0.1", "other-host")) == NOT_TRUSTED
        assert cause_of_failure(address("localhost", "trusted")) is None
    assert server.passwords == ["unchecked", "trusted"] and len(server.mails) == 2


def test_https_goes_by_the_systems_authorities(certificate, monkeypatch):
    with stopping(Phone().start(certificate)) as phone:
        assert cause_of_failure(f"jsons://localhost:{phone.port}/unchecked?verify=no") is None
        assert cause_of_failure(f"jsons://localhost:{phone.port}/unknown-authority") == NOT_TRUSTED
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))  # OpenSSL's own setting, which certifi does not know
        assert cause_of_failure(f"jsons://127.0.0.1:{phone.port}/other-host") == NOT_TRUSTED
        assert cause_of_failure(f"jsons://localhost:{phone.port}/trusted") is None
    assert [message.path for message in phone.messages] == ["/unchecked", "/trusted"]
