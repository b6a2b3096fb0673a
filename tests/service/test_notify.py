"""Messages from a real daemon."""

import json
from urllib.request import urlopen

from tests.helpers import Edge, edge, free_port, status, until, until_check
from tests.outputs.conftest import certificate  # noqa: F401
from tests.outputs.notify_rigs import Phone


def test_an_object_gives_a_message_and_nothing_shows_the_addresses(site, certificate):  # noqa: F811
    phone = Phone().start(certificate)
    secure = phone.url.replace("json", "jsons")
    addresses = [f"{secure}?verify=no", secure, f"ntfy://127.0.0.1:{free_port()}/s3cr3t?mode=private"]
    listen = f"127.0.0.1:{free_port()}"
    site.save(outputs={"notify": {"url": addresses, "events": "object_appeared"}}, http={"listen": listen})
    try:
        with Edge("run", "-v", "-c", site.file, http=True) as daemon:
            first, _ = phone.until(2)
            until_check("outputs.notify.2", "degraded", "certificate is not trusted")
            until_check("outputs.notify.3", "degraded", "ntfy:// address: connection refused")
            until(lambda: status()["outputs"]["notify.1"]["waiting"] == 0)
            with urlopen(f"http://{listen}/metrics") as answer:
                metrics = answer.read().decode()
            shown = [metrics, json.dumps(status()["outputs"]), edge("health", "-c", site.file, expect=1).out]
            daemon.stop()
    finally:
        phone.stop()
    assert first.title == "Seen by a" and first.jpeg.startswith(b"\xff\xd8") and 'output="notify.3"' in metrics
    for text in (*shown, daemon.err):
        assert "s3cr3t" not in text and "127.0.0.1" not in text.replace(listen, "")
