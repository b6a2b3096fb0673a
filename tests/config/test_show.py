"""edge config show"""

import json

import pytest

from edge.config.display import as_written
from edge.config.layers import merged_layers
from edge.config.load import load, parse_setting
from tests.helpers import edge


@pytest.mark.parametrize(
    "key, written, shown",
    [
        ("cameras.a.source", "rtsp://me:sesame@camera:554/sesame", "rtsp://camera:554"),
        ("cameras.a.source", "rtsp://camera/${KEY}", None),
        ("cameras.a.source", "${BASE}", None),
        ("cameras.a.source", "${BASE}/sesame", "${BASE}/***"),
        ("cameras.a.source", "rtsp://${KEY}:sesame@${KEY}/sesame?a=${KEY}", "rtsp://${KEY}:***@${KEY}/***?***=${KEY}"),
        ("cameras.a.source", "rtsp://camera/$${sesame}", "rtsp://camera"),
        ("cameras.a.source", "gst:rtspsrc location=${BASE} user-pw=${KEY} ! decodebin", None),
        ("cameras.a.source", "clips/${KEY}.mp4", None),
        ("cameras.a.password", "sesame${KEY}", "***${KEY}"),
        ("model.source", "https://example.org/${KEY}/m.onnx", "https://example.org/${KEY}/***"),
        ("outputs.webhook.url", "https://example.org/${KEY}", None),
        ("outputs.mqtt.url", "mqtt://${KEY}:${KEY}@broker", None),
        ("device.name", "${KEY}", None),
        ("detection.classes", '[car, "${KEY}"]', ["car", "${KEY}"]),
    ],
)
def test_variables_stay_as_written_and_keys_beside_them_do_not(monkeypatch, key, written, shown):
    monkeypatch.setenv("KEY", "sesame")
    monkeypatch.setenv("BASE", "rtsp://camera/sesame")
    layers = []
    if "password" in key:
        layers.append(parse_setting("cameras.a={source: 'rtsp://camera', username: me}"))
    layers.append(parse_setting(f"{key}={written}"))
    value = as_written(load(None, layers, check_files=False), merged_layers(None, layers, []))
    for name in key.split("."):
        value = value[name]
    assert value == (shown or written)


def test_a_file_stays_a_tag_and_the_result_loads_again(tmp_path):
    file = tmp_path / "edge.yaml"
    file.write_text("cameras: {a: {source: !file address}}\nhttp: {token: !file 'my: token'}")
    (tmp_path / "address").write_text("rtsp://camera/open-sesame\n")
    (tmp_path / "my: token").write_text("open-sesame\n")
    shown = edge("config", "show", "-c", file).out
    assert "source: !file address\n" in shown and "sesame" not in shown
    assert json.loads(edge("config", "show", "--json", "-c", file).out)["http"]["token"] == "!file my: token"
    before = load(file)
    file.write_text(shown)
    assert load(file) == before
