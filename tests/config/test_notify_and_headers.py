"""The addresses of notify and the webhook's headers, which are secrets throughout. Nothing is sent here."""

import json

import pytest

from edge.config.reference import config_sha256
from edge.core.limits import NOTIFY_ADDRESSES
from edge.util.masking import mask, mask_argument
from tests.helpers import edge

HOOK = "outputs:\n  webhook:\n    url: http://127.0.0.1:1/hook\n    headers:"


def test_addresses_may_be_one_or_a_list_and_come_from_files_and_variables(read, tmp_path, monkeypatch):
    monkeypatch.setenv("PHONE", "pover://user@token")
    (tmp_path / "phone.url").write_text("ntfys://host/topic\n")
    one = read("outputs:\n  notify:\n    url: ntfy://host/topic?tags=a,b&click=https://host/").outputs.notify
    assert one.url == ("ntfy://host/topic?tags=a,b&click=https://host/",) and one.events == ("alert",)
    several = read("outputs: {notify: {url: [!file phone.url, '${PHONE}'], link: 'https://gate/edge/'}}").outputs.notify
    assert several.url == ("ntfys://host/topic", "pover://user@token") and several.link == "https://gate/edge"


def test_mail_is_among_the_services(read):
    """On Python 3.6, Apprise drops it without a word unless the package `dataclasses` is installed."""
    assert read("outputs: {notify: {url: 'mailtos://me:word@example.org'}}").outputs.notify


@pytest.mark.parametrize(
    "url, key, words",
    [
        ("[ntfy://host/a, 'tgram://s3cr3t']", "[1]", "does not accept this tgram:// address"),
        ("nfty://s3cr3t", "[0]", "does not accept this nfty:// address"),
        ("https://s3cr3t.example/s3cr3t", "[0]", "https:// address; start it with the service's own scheme"),
        ("'\"ntfy://s3cr3t\"'", "[0]", "quotes or brackets around it"),
        ("'ntfy://host/s3cr3t # my phone'", "[0]", "a comment"),
        ("json://[s3cr3t", "[0]", "does not accept this json:// address"),
        ("s3cr3t.example/topic", "[0]", "scheme"),
        ("[ntfy://host/a,s3cr3t]", "[1]", "in quotes if it has a comma"),
        ("ntfy://s3cr3t, ntfy://other", "[0]", "several addresses"),
        ('"ntfy://s3cr3t\\nmore"', "[0]", "line break"),
        ("!file ntfy://s3cr3t", "[0]", "remove !file"),
        ("[ntfy://s3cr3t, ntfy://b, ntfy://s3cr3t]", "", "addresses 1 and 3 are the same"),
        ("[]", "", "found 0"),
        (json.dumps([f"ntfy://s3cr3t{n}" for n in range(NOTIFY_ADDRESSES + 1)]), "", "found 11"),
    ],
)
def test_a_wrong_address_is_named_by_its_scheme_and_place(faults, url, key, words):
    ((line, found_key, message),) = faults(f"outputs:\n  notify:\n    url: {url}")
    assert (line, found_key) == (3, f"outputs.notify.url{key}") and words in message and "s3cr3t" not in message


@pytest.mark.parametrize(
    "text",
    ["notify: ntfy://s3cr3t", "notify: {ntfy://s3cr3t}", "notify: {url: {'ntfy://s3cr3t': a, 'ntfy://s3cr3t': b}}"],
)
def test_a_misplaced_address_is_not_quoted(faults, text):
    assert "s3cr3t" not in str(faults(f"outputs:\n  {text}"))


@pytest.mark.parametrize(
    "link",
    ["http://me:s3cr3t@gate", "http://gate/?token=s3cr3t", "http://gate/#s3cr3t", "gate:8480", "http://gate/<a>"],
)
def test_a_link_may_hold_no_secret_and_no_markup(faults, link):
    ((_, key, message),) = faults(f"outputs: {{notify: {{url: 'ntfy://a', link: '{link}'}}}}")
    assert key == "outputs.notify.link" and "s3cr3t" not in message


def test_a_later_layer_adds_and_removes_headers(read):
    config = read(f"{HOOK} {{A: 1, B: two}}", "outputs.webhook.headers.A=null", "outputs.webhook.headers.C=3")
    assert config.outputs.webhook.headers == {"B": "two", "C": "3"}


@pytest.mark.parametrize(
    "headers, words",
    [
        ('{X-Key: "s3cr3t\\r\\nX-Other: b"}', "one line"),
        ("{X-Key: s3cr3t\u00e9}", "ASCII"),
        ("\n      Authorization: Bearer !file s3cr3t.key", "only for a whole value"),
        ("{X-Key: '!file s3cr3t.key'}", "without quotes"),
        ("{X-Key: a,s3cr3t}", "a comma"),
        ("{X-Key:s3cr3t}", "space after the colon"),
        ("{'X Key s3cr3t': a}", "no header's name"),
        ("'X-Key: s3cr3t'", "expected settings"),
        ("\n      X-Key: #s3cr3t", "no value"),
        ("{X-Key: [s3cr3t]}", "single value"),
        ("{x-key: s3cr3t, X-Key: b}", "twice"),
        ("{Webhook-Signature: s3cr3t}", "edge sets"),
        ("{content-length: 1}", "edge sets"),
        ("{Transfer-Encoding: chunked}", "how the receiver reads"),
    ],
)
def test_a_wrong_header_is_refused_without_its_value(faults, headers, words):
    (fault,) = faults(f"{HOOK} {headers}")
    assert words in fault[2] and "s3cr3t" not in str(fault)


def test_a_login_and_an_authorization_header_exclude_each_other(faults):
    ((_, _, message),) = faults(HOOK.replace("//", "//me:word@") + " {authorization: a}")
    assert "remove that login" in message


def test_the_hash_does_not_depend_on_the_secrets(read):
    texts = [f"{HOOK} {{X-Key: {key}}}\n  notify: {{url: 'ntfy://{key}'}}" for key in ("one", "two")]
    assert config_sha256(read(texts[0])) == config_sha256(read(texts[1]))


@pytest.mark.parametrize(
    "url, shown",
    [
        ("['ntfy://s3cr3t', !file phone.url, 'pover://s3cr3t@${KEY}']", ["ntfy://***", "!file phone.url", "***${KEY}"]),
        ("'pover://${KEY}@s3cr3t'", "***${KEY}***"),
    ],
)
def test_config_show_has_schemes_names_and_references(tmp_path, url, shown):
    (tmp_path / "phone.url").write_text("ntfy://s3cr3t-too")
    file = tmp_path / "edge.yaml"
    file.write_text(f"{HOOK} {{A: s3cr3t, B: !file phone.url, C: 's3cr3t ${{KEY}}'}}\n  notify: {{url: {url}}}")
    done = edge("config", "show", "--json", "-v", "-c", file, env={"KEY": "s3cr3t"})
    outputs = json.loads(done.out)["outputs"]
    assert outputs["notify"]["url"] == shown and "s3cr3t" not in done.out + done.err
    assert outputs["webhook"]["headers"] == {"A": "***", "B": "!file phone.url", "C": "***${KEY}"}


@pytest.mark.parametrize(
    "argument, shown",
    [
        ("outputs.notify.url=https://s3cr3t.example/a", "outputs.notify.url=***"),
        ("--set=outputs.notify={url: 'ntfy://s3cr3t'}", "--set=outputs.notify=***"),
        ("outputs.webhook.headers.X-Thing=s3cr3t", "outputs.webhook.headers.X-Thing=***"),
        ("outputs.webhook={url: 'http://a/b', headers: {A: b}}", "outputs.webhook={url: 'http://a, headers: ***"),
        ("plugins.gate.options.a.b=s3cr3t", "plugins.gate.options.a.b=***"),
        ("plugins.gate={options: {a: s3cr3t}}", "plugins.gate={options: ***"),
        ("outputs.notify.url=!file phone.url", "outputs.notify.url=!file phone.url"),
        ("outputs.notify.events=alert", "outputs.notify.events=alert"),
    ],
)
def test_a_flag_leaves_no_secret_on_the_command_line(argument, shown):
    assert mask_argument(argument).replace("'", "") == shown.replace("'", "")


def test_any_text_loses_the_host_of_a_service_and_keeps_that_of_a_camera():
    assert mask("pover://user@s3cr3t/a and rtsp://gate/key") == "pover://*** and rtsp://gate"
