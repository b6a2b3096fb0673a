"""The options of a plug-in, and where its file may lie."""

import pytest

from edge.config.display import as_written, to_yaml
from edge.config.layers import merged_layers
from edge.config.load import load, parse_setting
from edge.config.reference import canonical
from edge.config.tree import ConfigError


@pytest.fixture
def write(tmp_path):
    """Writes a configuration whose plug-in has its source on line 3, and `options` from line 4 on."""
    (tmp_path / "gate.py").touch()

    def write(options="{}", source="gate.py", more=""):
        file = tmp_path / "edge.yaml"
        file.write_text(f"plugins:\n  gate:\n    source: {source}\n    options: {options}\n{more}")
        return file

    return write


@pytest.mark.parametrize(
    "written, value",
    [
        ("18", 18),
        ("-3", -3),
        ("0x27", 39),
        ("'18'", "18"),
        ("!!str 18", "18"),
        ("1.5", 1.5),
        ("1e-3", 0.001),
        ("true", True),
        ("no", False),
        ("'no'", "no"),
        ("null", None),
        ("''", ""),
        ("0123", "0123"),
        ("22:30", "22:30"),
        ("1.2.3", "1.2.3"),
        ("2026-03-01", "2026-03-01"),
        ("$${HOME}", "${HOME}"),
        ("${PLUGIN_PIN}", "1234"),
        ("!file pin.txt", "5678"),
        ("{}", {}),
        ("[1, '1', [], {2: null}]", [1, "1", [], {"2": None}]),
    ],
)
def test_an_option_has_the_type_that_it_was_written_in(write, tmp_path, monkeypatch, written, value):
    monkeypatch.setenv("PLUGIN_PIN", "1234")
    (tmp_path / "pin.txt").write_text("5678\n")
    file = write(f"\n      a: {written}")
    config = load(file)
    assert repr(config.plugins["gate"].options) == repr({"a": value})
    assert "a" in as_written(config, merged_layers(file, [], []))["plugins"]["gate"]["options"]


def test_the_defaults_and_a_setting_on_the_command_line(write):
    gate = load(write(), [parse_setting("plugins.gate.options.pin=18")]).plugins["gate"]
    assert (gate.options, gate.max_age) == ({"pin": 18}, 10)
    assert load(write(more="    max_age: null")).plugins["gate"].max_age is None


@pytest.mark.parametrize(
    "options, message",
    [
        ("hunter22", "4: plugins.gate.options: expected settings below it"),
        ("{pin:hunter22}", "4: plugins.gate.options: a key inside { } has no value"),
        ("{key: abc,hunter22}", "4: plugins.gate.options: a key inside { } has no value"),
        ("\n      key: #hunter22", "5: plugins.gate.options.key: it has no value"),
        ("\n      key: &hunter22 x", "5: plugins.gate.options.key: YAML takes &"),
        ("\n      keys: ['${NOT_SET}']", "5: plugins.gate.options.keys[0]: the environment variable NOT_SET"),
    ],
)
def test_a_slip_in_the_options_is_named_with_its_line(write, options, message):
    with pytest.raises(ConfigError) as raised:
        load(write(options))
    assert f"edge.yaml:{message}" in str(raised.value) and "hunter22" not in str(raised.value)


def test_no_value_of_the_options_is_shown(write, tmp_path, monkeypatch):
    monkeypatch.setenv("PLUGIN_KEY", "hunter33")
    (tmp_path / "key").write_text("hunter44")
    file = write("{pin: 987654, deep: [{a: hunter22}, 'hunter55${PLUGIN_KEY}', !file key]}")
    config = load(file)
    shown = to_yaml(as_written(config, merged_layers(file, [], [])))
    assert "***${PLUGIN_KEY}" in shown and "!file key" in shown and "pin: '***'" in shown
    for text in (shown, repr(config), str(canonical(config))):
        assert "hunter" not in text and "987654" not in text


def test_a_portable_check_does_without_the_file_and_the_secrets(write):
    assert load(write("{a: !file absent, b: '${NOT_SET}'}", source="absent.py"), portable=True).plugins.keys() == {
        "gate"
    }


@pytest.mark.parametrize(
    "folder, more, option",
    [
        ("state/edge/deep", "", "paths.state"),
        ("cache/edge", "", "paths.cache"),
        ("runtime/edge", "", "paths.runtime"),
        ("data", "paths: {state: data}", "paths.state"),
        ("out", "outputs: {jsonl: {path: ../../out/records}}", "outputs.jsonl.path"),
        ("out", "outputs: {snapshots: {path: ../../out}}", "outputs.snapshots.path"),
    ],
)
def test_the_file_may_not_lie_where_the_service_writes(write, tmp_path, folder, more, option):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "gate.py").touch()
    with pytest.raises(ConfigError, match=rf"edge.yaml:3: plugins.gate.source: .*writes there \({option}\); move it"):
        load(write(source=f"{folder}/gate.py", more=more))
    assert load(write(more=more)).plugins


@pytest.mark.parametrize("source", ["to_file.py", "to_folder/inside.py", "data/way_out.py", "through.py"])
def test_nor_may_a_link_lead_through_there(write, tmp_path, source):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/inside.py").touch()
    links = {
        "state_link": "data",
        "to_file.py": "data/inside.py",
        "to_folder": "data",
        "data/way_out.py": "../gate.py",
        "through.py": "data/way_out.py",
        "harmless.py": "gate.py",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    with pytest.raises(ConfigError, match="edge writes there"):
        load(write(source=source, more="paths: {state: state_link}"))
    assert load(write(source="harmless.py", more="paths: {state: state_link}")).plugins


@pytest.mark.parametrize("target", ["loop.py", "loop.py/deeper"])
def test_a_loop_of_links_ends_the_search(write, tmp_path, target):
    (tmp_path / "loop.py").symlink_to(target)
    assert load(write(source="loop.py"), check_files=False).plugins
