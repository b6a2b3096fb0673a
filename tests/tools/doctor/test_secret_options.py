"""What `edge report` masks of notify's addresses, the webhook's headers and the plug-ins' options."""

import pytest

from edge.tools.doctor.secret_masker import SecretMasker
from tests.tools.doctor.test_report import archive_parts


def masker_for(machine, text):
    machine.write("edge.yaml.d/unit.yaml", text)
    return SecretMasker(machine.config, [], None)


@pytest.mark.parametrize("syntax", ["", "\n\t{ not YAML"])
@pytest.mark.parametrize(
    "text",
    [
        "outputs: {notify: {url: 'ntfy://s3cr3t'}}",
        "outputs:\n  notify:\n    url:\n      - json://host/a\n      - pover://s3cr3t@token",
        "outputs: {notify: {url: [ntfy://s3cr3t, ntfy://other]}}",
        "outputs: {notify: {url: 'tgram://123:s3cr3t/456'}}",
        "outputs: {notify: {url: 'mailto://host?to=s3cr3t'}}",
        "outputs:\n  notify:\n    url: https://s3cr3t/hook",
        "outputs: {notify: {url: !file address}}",
        "outputs: {notify: {url: '${ADDRESS}'}}",
        "outputs: {notify: {url: [ntfy://a,ntfy://s3cr3t]}}",
        "# url: ntfy://s3cr3t",
        "outputs: {webhook: {headers: {X-Thing: s3cr3t}}}",
        "outputs:\n  webhook:\n    headers:\n      X-Thing: Bearer s3cr3t # the new one",
        "outputs:\n  webhook:\n    headers:\n      X-Thing: !file header",
        "outputs:\n  webhook:\n    headers:\n    X-Thing: s3cr3t",
        "outputs:\n  webhook:\n    headers:\n      A: b\n# X-Old: s3cr3t",
        "plugins: {gate: {options: {a: [1, {b: 's3cr3t'}]}}}",
        "plugins:\n  gate:\n    options:\n      a:\n        - b: s3cr3t",
        "plugins:\n  gate:\n    options:\n      a: |\n        first\n        s3cr3t",
        "plugins:\n  gate:\n    options: {a: b,\n      c: s3cr3t}",
        "plugins:\n  gate:\n    # options:\n    #   a: s3cr3t",
        "# gate: {options: {a: s3cr3t}}",
    ],
)
def test_they_are_found_however_they_are_written(machine, monkeypatch, text, syntax):
    monkeypatch.setenv("ADDRESS", "ntfy://s3cr3t")
    machine.write("address", "pover://user@s3cr3t\n")
    machine.write("header", "Bearer s3cr3t\n")
    assert SecretMasker(machine.config, [], None).mask("gate said s3cr3t") == "gate said s3cr3t"
    assert masker_for(machine, text + syntax).mask("gate said s3cr3t") == "gate said ***"


def test_harmless_values_stay_readable(machine):
    masker = masker_for(
        machine,
        "detection: {classes: [person]}\n"
        "cameras: {driveway: {source: 'csi://0'}}\n"
        "outputs:\n"
        "  webhook: {headers: {X-Version: 2}, url: 'http://127.0.0.1/', events: [alert, line_crossed]}\n"
        "  notify:\n"
        "    url: json://127.0.0.1:8000/?verify=false&priority=high\n"
        "    link: http://gate-3.local\n"
        "    events: [health_changed]\n"
        "plugins:\n"
        "  gate:\n"
        "    options:\n"
        "      pin: 18\n"
        "      more: {invert: true, hold: 0.5, pause: 10s, mode: fast, label: person, camera: driveway}\n"
        "      chip: /dev/gpiochip0\n"
        "    source: relay-board.py\n",
    )
    text = (
        "2 alert line_crossed 127.0.0.1 false high priority gate-3.local health_changed 18 true 0.5 10s fast person "
        "driveway /dev/gpiochip0 relay-board.py"
    )
    assert masker.mask(text) == masker.mask_journal(text) == text


def test_a_short_word_or_number_is_masked_where_a_plug_in_may_have_printed_it(machine):
    masker = masker_for(machine, "plugins: {gate: {options: {code: 4711, phrase: sesame}}}")
    assert masker.mask_journal("4711 sesame 147110") == "*** *** 147110"
    assert masker.mask("4711 frames") == "4711 frames"


def test_the_archive_has_none_of_them(machine):
    machine.configure(
        "outputs:\n"
        "  notify: {url: ['ntfy://host-is-key', 'json://127.0.0.1:1/path-is-key']}\n"
        "  webhook: {url: 'http://127.0.0.1:1', headers: {X-Thing: header-is-key}}"
    )
    machine.write("journal", "failed with host-is-key, path-is-key and header-is-key\n")
    machine.unit("active")
    parts = archive_parts(machine.folder / machine.edge("report").stdout.strip())
    assert "is-key" not in str(parts) and parts["journal.txt"] == "failed with ***, *** and ***\n"
    assert "ntfy://***" in parts["config.json"] and "X-Thing" in parts["config.json"]
