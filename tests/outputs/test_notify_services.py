"""What the real Apprise sends to popular services. Their hosts are fixed, so no request leaves `requests`."""

import json
import socket
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
import requests

from edge.outputs.notify.client import AppriseClient
from edge.outputs.notify.messages import Message

DISCORD = f"discord://{'1' * 24}/{'t' * 64}"
GOOGLE_CHAT = "gchat://space/key/token"
MATRIX = "matrixs://token@matrix.invalid/!room:matrix.invalid?discovery=no"
PUSHBULLET = f"pbul://{'a' * 32}"
PUSHOVER = f"pover://{'u' * 30}@{'a' * 30}"
SLACK_BOT = "slack://xoxb-1234-1234-abc124/#channel"
SLACK_WEBHOOK = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
TELEGRAM = "tgram://123456789:abcdefg_hijklmnop/100"
LINK = "http://192.0.2.7/my_edge/events/5f-9"
JPEG = b"the picture"


def body_of(request):
    return request.body.encode() if isinstance(request.body, str) else request.body or b""


@pytest.fixture
def service(monkeypatch):
    """Notes each request, and answers it with `status`, or with 400 if its body has the bytes `refused`."""
    service = SimpleNamespace(requests=[], status=200, refused=None)
    answer = {
        "ok": True,
        "channel": "C1",
        "file_id": "F1",
        "file_name": "picture.jpg",
        "file_type": "image/jpeg",
        "file_url": "https://pushbullet.invalid/picture.jpg",
        "files": [{}],
        "upload_url": "https://slack.invalid/upload",
        "room_id": "!room:matrix.invalid",
        "user_id": "@edge:matrix.invalid",
        "m.homeserver": {"base_url": "https://matrix.invalid"},
        "content_uri": "mxc://matrix.invalid/1",
    }

    def send(session, request, **options):
        service.requests.append(request)
        response = requests.Response()
        response.status_code = 400 if service.refused and service.refused in body_of(request) else service.status
        response._content = json.dumps(answer).encode()
        if "hooks.slack.com" in request.url:
            response._content = b"ok"
        if request.url == answer["upload_url"]:
            response._content = b"OK"
        return response

    monkeypatch.setattr(requests.Session, "send", send)
    return service


def send(service, address, text):
    """Returns the body of the request that holds the message."""
    outcome = AppriseClient(address).deliver(Message("Alert: back_door", text, LINK), None, suspect_picture=False)
    assert outcome.failure is None
    return service.requests[-1].body


@pytest.mark.parametrize("query", ["", "?format=text", "?format=markdown", "?format=markdown&mdv=2"])
def test_a_label_stays_text_in_telegram(service, query):
    sent = json.loads(send(service, TELEGRAM + query, "<i>a</i> <b &amp; *c*\nCamera"))
    assert sent["parse_mode"] == "HTML"
    lines = ["<b>Alert: back_door</b>", "&lt;i&gt;a&lt;/i&gt; &lt;b &amp;amp; *c*", "Camera", LINK]
    assert sent["text"].splitlines() == lines


@pytest.mark.parametrize("address", [DISCORD, DISCORD + "?format=markdown"])
def test_a_label_stays_text_in_discord_and_calls_nobody(service, address):
    sent = json.loads(send(service, address, "@everyone *a* [b](c)"))
    text = sent["embeds"][0]["description"] if "embeds" in sent else sent["content"]
    assert text.splitlines()[-2:] == ["@\u200beveryone \\*a\\* \\[b\\](c)", LINK]
    assert "allow_mentions" not in sent


@pytest.mark.parametrize("address", [SLACK_WEBHOOK, SLACK_BOT])
def test_a_label_gets_no_backslashes_in_slack_and_calls_nobody(service, address):
    sent = json.loads(send(service, address, "<!channel> [a] & b"))
    assert sent["attachments"][0]["text"] == f"&lt;!channel&gt; [a] &amp; b\n{LINK}"


def test_a_label_gets_no_backslashes_in_google_chat_and_calls_nobody(service):
    sent = json.loads(send(service, GOOGLE_CHAT, "<users/all> [a] b_c"))
    assert sent["text"].splitlines() == ["Alert: back_door", "<\u200busers/all> [a] b_c", LINK]


def test_a_label_stays_text_in_matrix_and_calls_nobody(service):
    sent = json.loads(send(service, MATRIX + "&format=markdown", "@room <b>"))
    assert sent["body"].endswith(f"\n@\u200broom <b>\n{LINK}") and "formatted_body" not in sent


def test_a_long_text_is_cut_to_what_pushover_takes_and_keeps_its_link(service):
    (text,) = parse_qs(send(service, PUSHOVER + "?format=markdown", "<" * 1500))["message"]
    assert 1000 < len(text) <= 1024 and text.endswith(f"<<...\n{LINK}")


def test_each_text_and_picture_to_matrix_has_an_id_of_its_own(service):
    client = AppriseClient(MATRIX)
    for _ in range(3):
        assert client.deliver(Message("Alert", "person"), JPEG, suspect_picture=False).failure is None
    sends = [request for request in service.requests if "/send/" in request.url]
    assert len({request.url for request in sends}) == len(sends) == (6 if client.takes_pictures else 3)
    assert {request.headers["Authorization"] for request in sends} == {"Bearer token"}


def test_a_matrix_server_is_still_found_by_its_domain(service):
    send(service, MATRIX.replace("discovery=no", "discovery=yes"), "person")
    assert "/.well-known/" in service.requests[0].url and "/send/" in service.requests[-1].url


def test_a_matrix_server_that_asks_for_a_pause_is_an_outage(service):
    client = AppriseClient(MATRIX)
    client.deliver(Message("Alert", "person"), None, suspect_picture=False)
    service.status = 429
    failure = client.deliver(Message("Alert", "person"), None, suspect_picture=False).failure
    assert failure.is_outage and failure.cause == "the service answers HTTP 429"


@pytest.mark.parametrize("address", [SLACK_WEBHOOK, SLACK_BOT, MATRIX, MATRIX + "&v=2", TELEGRAM, DISCORD, PUSHOVER])
def test_a_service_is_said_to_take_pictures_only_if_it_gets_them(service, address):
    client = AppriseClient(address)
    assert client.deliver(Message("Alert", "person"), JPEG, suspect_picture=False) == (None, None)
    uploads = [request.body for request in service.requests if isinstance(request.body, bytes)]
    assert client.takes_pictures == any(JPEG in upload for upload in uploads)
    assert client.takes_pictures or address in (SLACK_WEBHOOK, MATRIX)


WITH_PICTURES = [DISCORD, SLACK_BOT, MATRIX + "&v=2", TELEGRAM, PUSHOVER]


@pytest.mark.parametrize("address", WITH_PICTURES)
def test_a_text_arrives_once_if_its_picture_is_refused(service, address):
    service.refused = JPEG
    outcome = AppriseClient(address).deliver(Message("Alert", "visitor"), JPEG, suspect_picture=False)
    assert outcome.failure is None
    assert outcome.picture_failure or address == SLACK_BOT  # Apprise 1.9.3 overlooks that refusal
    taken = [body for body in map(body_of, service.requests) if JPEG not in body]
    assert sum(b"visitor" in body for body in taken) == 1


LONG_TEXT = "visitor " + "x" * 1100  # more than Telegram takes as a picture's caption


@pytest.mark.parametrize(
    "address, refused",
    [(TELEGRAM, JPEG), (TELEGRAM + "?content=after", JPEG), (PUSHBULLET, b'"type": "file"')],
)
def test_a_text_in_a_request_of_its_own_arrives_once_if_its_picture_is_refused(service, address, refused):
    service.refused = refused
    outcome = AppriseClient(address).deliver(Message("Alert", LONG_TEXT), JPEG, suspect_picture=False)
    assert outcome.failure is None and outcome.picture_failure
    assert sum(b"visitor" in body_of(request) for request in service.requests) == 1


def test_telegram_does_not_pass_a_picture_for_the_text_that_was_to_follow_it(service):
    service.refused = b"visitor"
    client = AppriseClient(TELEGRAM + "?content=after")
    assert client.deliver(Message("Alert", LONG_TEXT), JPEG, suspect_picture=False).failure


@pytest.mark.parametrize("address", WITH_PICTURES)
def test_a_picture_does_not_pass_for_the_text_that_was_refused(service, address):
    service.refused = b"visitor"
    assert AppriseClient(address).deliver(Message("Alert", "visitor"), JPEG, suspect_picture=True).failure


def test_rto_also_lets_a_mail_server_stay_silent_for_longer(monkeypatch):
    timeouts = []

    def refuse(address, timeout, *arguments, **options):
        timeouts.append(timeout)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "create_connection", refuse)
    client = AppriseClient("mailto://127.0.0.1?smtp=127.0.0.1&from=edge@example.org&to=owner@example.org&rto=30")
    client.deliver(Message("Alert", "person"), None, suspect_picture=False)
    assert timeouts == [30]
