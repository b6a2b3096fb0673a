import json
import subprocess
import sys
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import certifi
import pytest
import requests

from edge.config.options.outputs import WebhookConfig
from edge.outputs import network
from edge.outputs.webhook import output as webhook
from edge.outputs.webhook.client import WebhookClient, retry_after, signature
from edge.outputs.webhook.output import WebhookOutput
from tests.helpers import until
from tests.outputs.rigs import DispatcherRig, query, tracks


def test_the_signature_is_that_of_standard_webhooks():
    """Svix's published example."""
    secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
    id = "msg_p5jXN8AQM9LWM0D4loKWxJek"
    signed = signature(secret, id, "1614265330", b'{"test": 2432232314}')
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_a_request_has_the_record_its_signature_and_the_login(tmp_path, receiver, clock):
    url = receiver.start().url.replace("//", "//me:p%40ss@") + "/t\u00fcr%20a?key=1&b=2"
    with DispatcherRig(tmp_path, webhook={"url": url, "secret": "word"}) as unit:
        unit.cross([7], at=clock.wall + 0.1201, label='\u732b"\n')
        (request,) = until(lambda: receiver.requests)
    assert request.body.decode() == (
        f'{{"type":"line_crossed","run":"{unit.run}","id":"{unit.run}-1","device":"gate","camera":"front","line":"door",'
        '"direction":"in","label":"\\u732b\\"\\n","track":7,"frame":41,"time":"2026-03-01T09:30:00.120Z",'
        '"clock_synced":true}'
    )
    headers = request.headers
    assert (request.path, headers["Authorization"]) == ("/hook/t%C3%BCr%20a?key=1&b=2", "Basic bWU6cEBzcw==")
    assert (headers["Content-Type"], headers["webhook-id"]) == ("application/json", f"{unit.run}-1")
    assert headers["webhook-signature"] == signature(
        "word", f"{unit.run}-1", headers["webhook-timestamp"], request.body
    )


def test_a_refused_event_is_counted_and_blocks_no_other(tmp_path, receiver):
    receiver.start().answer = lambda record: (422 if record["track"] == 1 else 200, {})
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        unit.cross(range(3))
        until(lambda: tracks(receiver.accepted) == [0, 2])
        unit.until("webhook", waiting=0, lost=1, problem=f"refused event {unit.run}-2 with HTTP 422")
    assert query(unit.store, "SELECT count FROM losses WHERE output = 'webhook'") == [(1,)]


@pytest.mark.parametrize("status", [403, 404, 410])
def test_events_that_alone_keep_failing_block_no_other(tmp_path, receiver, status, monkeypatch):
    monkeypatch.setattr(WebhookOutput, "LONGEST_PAUSE", 0.01)
    receiver.start().answer = lambda record: (status if record["track"] in (1, 2, 4) else 200, {})
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        unit.cross(range(6)).until("webhook", waiting=0, lost=3, problem=f"refused event {unit.run}-5")
    assert [record["track"] for record in receiver.accepted] == [0, 3, 5]


@pytest.mark.parametrize("status", [401, 404, 500, 503])
def test_a_long_fault_of_the_receiver_costs_no_event(tmp_path, receiver, status, monkeypatch):
    monkeypatch.setattr(WebhookOutput, "LONGEST_PAUSE", 0.01)
    receiver.start().answer = lambda _: (status if len(receiver.requests) < 30 else 200, {})
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        unit.cross(range(3))
        until(lambda: sorted(tracks(receiver.accepted)) == [0, 1, 2])
        unit.until("webhook", waiting=0, lost=0, problem=None)
    assert status == 404 or tracks(receiver.accepted) == [0, 1, 2]  # with 404, it recovers in a round of later events


@pytest.fixture
def short_patience(monkeypatch):
    monkeypatch.setattr(WebhookOutput, "LONGEST_PAUSE", 0.01)
    monkeypatch.setattr(webhook, "HOLD_ORDER_FOR", 0.1)
    monkeypatch.setattr(webhook, "GIVE_UP_AFTER", 0.5)


def tries_of(receiver, track):
    return [request.at for request in receiver.requests if json.loads(request.body)["track"] == track]


def outlast_patience(receiver):
    """Waits until the receiver has been asked for longer than an event may fail."""
    end = time.monotonic() + 3 * webhook.GIVE_UP_AFTER
    until(lambda: receiver.requests and receiver.requests[-1].at > end)


@pytest.mark.parametrize(
    "failing",
    [{1}, set(range(1, 25)), pytest.param(set(range(1, 299, 2)), marks=pytest.mark.full)],
    ids=["one", "a run", "every other"],
)
def test_events_that_always_get_500_are_passed_and_then_given_up(tmp_path, receiver, short_patience, failing):
    receiver.start().answer = lambda record: (500 if record["track"] in failing else 200, {})
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        unit.cross(range(300)).until("webhook", waiting=0, lost=len(failing), problem="with HTTP 500")
    assert [record["track"] for record in receiver.accepted] == [n for n in range(300) if n not in failing]
    first_to_pass = min(set(range(2, 300)) - failing)
    assert tries_of(receiver, 1)[-1] - tries_of(receiver, first_to_pass)[0] >= 0.5
    assert query(unit.store, "SELECT * FROM outbox") == []


def test_a_500_with_retry_after_is_obeyed_and_holds_back_no_other(tmp_path, receiver, short_patience):
    receiver.start().answer = lambda record: (500, {"Retry-After": "1"}) if record["track"] == 0 else (200, {})
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        unit.cross(range(3)).until("webhook", waiting=0, lost=1)
    assert tracks(receiver.accepted) == [1, 2]
    tries = tries_of(receiver, 0)
    assert all(later - earlier >= 1 for earlier, later in zip(tries, tries[1:]))


@pytest.mark.parametrize("status", [502, 503, 504])
def test_an_event_that_gets_a_gateway_error_is_passed_but_never_given_up(tmp_path, receiver, short_patience, status):
    answers = {1: status}
    receiver.start().answer = lambda record: (answers.get(record["track"], 200), {})
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        unit.cross(range(4))
        outlast_patience(receiver)
        unit.until("webhook", waiting=1, lost=0, problem=f"HTTP {status} to event {unit.run}-2")
    answers.clear()
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        until(lambda: 1 in tracks(receiver.accepted))
        unit.until("webhook", waiting=0, lost=0, problem=None)
    assert [record["track"] for record in receiver.accepted] == [0, 2, 3, 1]


def test_a_receiver_that_answers_500_to_everything_costs_no_event(tmp_path, receiver, short_patience):
    receiver.start().answer = lambda _: (500, {})
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        unit.cross(range(15))
        outlast_patience(receiver)
        unit.until("webhook", waiting=15, lost=0)
        first_again = len(tries_of(receiver, 0)) + 2  # it recovers in a pause, where the webhook spends its time
        receiver.answer = lambda _: (200 if len(tries_of(receiver, 0)) >= first_again else 500, {})
        unit.until("webhook", waiting=0, lost=0, problem=None)
    assert tracks(receiver.accepted) == list(range(15))


def test_a_passed_event_is_kept_while_the_receiver_takes_no_other(tmp_path, receiver, short_patience, monkeypatch):
    monkeypatch.setattr(webhook, "GIVE_UP_AFTER", 600)
    receiver.start().answer = lambda record: (200 if record["track"] == 1 else 500, {})
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        unit.cross(range(3))
        until(lambda: receiver.accepted and tries_of(receiver, 2))
        monkeypatch.setattr(webhook, "GIVE_UP_AFTER", 0.2)
        outlast_patience(receiver)
        unit.until("webhook", waiting=2, lost=0)


@pytest.mark.parametrize("status", [302, 401, 404, 500])
def test_a_corrected_address_keeps_the_backlog(tmp_path, receiver, status, caplog):
    receiver.start().answer = lambda _: (
        204 if receiver.requests[-1].path == "/hook" else status,
        {"Location": "/hook"},
    )
    with DispatcherRig(tmp_path, webhook={"url": receiver.url.replace("//", "//me:hunter2@") + "/hunter2"}) as unit:
        unit.cross(range(3)).until("webhook", waiting=3, problem=f"HTTP {status}")
        assert "hunter2" not in json.dumps(unit.status()) + caplog.text
        unit.edit(webhook={"url": receiver.url})
        unit.until("webhook", waiting=0, lost=0, problem=None)
    assert tracks(receiver.accepted) == [0, 1, 2]


def test_a_destination_gets_what_happened_while_it_was_named(tmp_path, receiver):
    with DispatcherRig(tmp_path) as unit:
        unit.cross([0]).edit(webhook={"url": receiver.url})
        unit.cross([1]).until("webhook", waiting=1, problem="refused")
    with DispatcherRig(tmp_path) as unit:
        unit.cross([2]).edit(webhook={"url": receiver.start().url})
        unit.cross([3])
        until(lambda: 3 in tracks(receiver.accepted))
    assert tracks(receiver.accepted) == [1, 3]


def test_retry_after_is_obeyed(tmp_path, receiver):
    receiver.start().answer = lambda _: (429, {"Retry-After": "1"}) if len(receiver.requests) == 1 else (200, {})
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        until(lambda: unit.cross([0]) and receiver.accepted)
    assert receiver.requests[1].at - receiver.requests[0].at >= 1


@pytest.mark.parametrize(
    "text, seconds",
    [("120", 120), ("9" * 400, 3600), ("-5", 0), ("soon", 0), ("", 0), ("Fri, 31 Dec 1999 23:59:59 GMT", 59)],
    ids=range(6),
)
def test_forms_of_retry_after(text, seconds):
    assert retry_after({"Retry-After": text, "Date": "Fri, 31 Dec 1999 23:59:00 GMT"}) == seconds


def test_a_silent_receiver_times_out_and_holds_up_no_other_output(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(network, "TIMEOUT", 0.2)
    awake = threading.Event()

    def answer(record):
        awake.wait(30)
        return 200, {}

    receiver.start().answer = answer
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}, jsonl={"path": "out"}) as unit:
        unit.cross(range(3)).until("webhook", waiting=3, problem="no answer in time")
        until(lambda: (tmp_path / "out").read_text().count("\n") == 3)
        awake.set()
        unit.until("webhook", waiting=0)


def test_tls_needs_a_trusted_certificate_for_that_host(tmp_path, receiver, certificate, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    url = receiver.start(certificate).url.replace("http:", "https:")
    named = url.replace("127.0.0.1", "localhost")
    with DispatcherRig(tmp_path, webhook={"url": named}) as unit:
        unit.cross([0]).until("webhook", problem="certificate of localhost", remedy="ca_file")
        unit.edit(webhook={"url": url, "ca_file": certificate[0]})
        unit.until("webhook", problem="certificate of 127.0.0.1")
        unit.edit(webhook={"url": named, "ca_file": certificate[1]})
        unit.until("webhook", problem="no PEM certificate")
        assert not receiver.requests
        unit.edit(webhook={"url": named, "ca_file": certificate[0]})
        until(lambda: tracks(receiver.accepted) == [0])


def test_the_systems_authorities_are_trusted_unless_a_ca_file_is_given(tmp_path, receiver, certificate, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))  # OpenSSL's own setting, which certifi does not know
    url = receiver.start(certificate).url.replace("http://127.0.0.1", "https://localhost")
    with DispatcherRig(tmp_path, webhook={"url": url, "ca_file": certifi.where()}) as unit:
        unit.cross([0]).until("webhook", problem="certificate of localhost")
        unit.edit(webhook={"url": url})
        until(lambda: tracks(receiver.accepted) == [0])


def test_no_netrc_is_read_and_no_cookie_is_kept(tmp_path, receiver, netrc_login):
    receiver.start().answer = lambda _: (200, {"Set-Cookie": "session=1"})
    assert requests.utils.get_netrc_auth(receiver.url) == netrc_login
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        unit.cross([0, 1]).until("webhook", waiting=0)
    assert [(request.headers["Authorization"], request.headers["Cookie"]) for request in receiver.requests] == [
        (None, None),
        (None, None),
    ]


def test_the_proxy_variables_are_obeyed(tmp_path, receiver, monkeypatch):
    """The receiver is its own proxy. A request to a proxy has the whole address in place of the path."""
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{receiver.start().port}")
    for direct_hosts in ("127.0.0.1", "elsewhere.example"):
        monkeypatch.setenv("no_proxy", direct_hosts)
        with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
            unit.cross([0]).until("webhook", waiting=0)
    assert [request.path for request in receiver.requests] == ["/hook", receiver.url]


@pytest.mark.parametrize("status, location", [(301, "/moved"), (307, "/moved"), (302, "http://[malformed")])
def test_a_redirect_is_reported_and_not_followed(tmp_path, receiver, status, location):
    receiver.start().answer = lambda _: (status, {"Location": location})
    with DispatcherRig(tmp_path, webhook={"url": receiver.url}) as unit:
        unit.cross([0]).until("webhook", waiting=1, problem=f"HTTP {status}", remedy="takes the POST itself")
    assert {request.path for request in receiver.requests} == {"/hook"}


def test_an_answers_body_is_not_waited_for_and_the_address_is_sent_as_written(tmp_path, receiver):
    receiver.start().answer = lambda _: (200, {"Content-Length": "1000000"})  # none of which comes
    with DispatcherRig(tmp_path, webhook={"url": receiver.url + "/a/../b?sig=%7E%2F"}) as unit:
        unit.cross([0]).until("webhook", waiting=0, last_error=None)
    assert [request.path for request in receiver.requests] == ["/hook/a/../b?sig=%7E%2F"]


def test_a_stray_percent_sign_changes_no_other_value(tmp_path, receiver):
    with DispatcherRig(tmp_path, webhook={"url": receiver.start().url + "?share=100%&key=a%2Fb"}) as unit:
        unit.cross([1]).until("webhook", waiting=0)
    assert [request.path for request in receiver.requests] == ["/hook?share=100%25&key=a%2Fb"]


def test_a_repeated_retry_after_is_obeyed(receiver):
    receiver.start().answer = lambda record: (503, {"Retry-After": "5", "retry-after": "5"})
    with closing(WebhookClient(WebhookConfig(url=receiver.url), "webhook")) as client:
        assert client.post(SimpleNamespace(id="run-1", record="{}")).retry_after == 5


def test_a_network_error_quotes_no_secret(tmp_path, receiver, caplog):
    caplog.set_level("DEBUG")
    url = receiver.url.replace("//", "//me:hunter2@") + "/hunter2?key=hunter2"
    with DispatcherRig(tmp_path, webhook={"url": url}) as unit:
        unit.cross([0]).until("webhook", problem="cannot reach 127.0.0.1: Connection refused")
        receiver.start()
        unit.until("webhook", waiting=0)
    assert "hunter2" not in json.dumps(unit.status()) + caplog.text


def test_requests_is_not_imported_while_the_webhook_is_off():
    script = "import sys, edge.outputs.dispatcher; assert 'requests' not in sys.modules"
    assert subprocess.call([sys.executable, "-c", script]) == 0


def test_the_webhooks_libraries_run_no_module_under_the_global_import_lock():
    """If another thread were importing that module just then, the two would wait for each other for ever."""
    script = """if True:
        import _imp, importlib.machinery, edge.outputs.dispatcher
        run = importlib.machinery.SourceFileLoader.exec_module
        under_the_lock = []

        def watch(loader, module):
            if _imp.lock_held():
                under_the_lock.append(module.__name__)
            run(loader, module)

        importlib.machinery.SourceFileLoader.exec_module = watch
        import edge.outputs.webhook.client
        assert not under_the_lock, under_the_lock
    """
    assert subprocess.call([sys.executable, "-c", script]) == 0


def test_headers_are_sent_beside_the_signature_and_not_after_a_redirect(tmp_path, receiver, caplog):
    receiver.start().answer = lambda record: (307, {"Location": receiver.url + "/elsewhere"})
    headers = {"X-Api-Key": " s3cr3t ", "Authorization": "Bearer t0ken"}
    with DispatcherRig(tmp_path, webhook={"url": receiver.url, "secret": "word", "headers": headers}) as unit:
        status = unit.cross([1]).until("webhook", waiting=1, problem="HTTP 307")
    sent = receiver.requests[0].headers
    assert (sent["X-Api-Key"], sent["Authorization"]) == ("s3cr3t", "Bearer t0ken") and sent["webhook-signature"]
    assert {request.path for request in receiver.requests} == {"/hook"}
    assert "s3cr3t" not in f"{status} {caplog.text}"
