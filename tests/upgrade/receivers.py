"""The far ends of a unit's outputs: a webhook's receiver, and a subscriber at mosquitto. Both can be cut off."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.vm.guest import SHARE, run, until

WEBHOOK_PORT = 8099
_MESSAGES = Path("/srv/messages")


class Receivers:
    def __init__(self):
        self.posted = []  # the bodies that the webhook has delivered
        self._server = None
        install = 'source "$1/venv.sh"; source "$1/debs.sh"; install_debs "$2"'
        run("bash", "-c", install, "bash", SHARE / "the bundle/scripts", SHARE / "broker")
        self.connect()
        # The broker keeps this session on its disk, so the subscriber misses nothing if it returns later than edge.
        subscriber = ["mosquitto_sub", "--id", "recorder", "--disable-clean-session", "--qos", "1", "--verbose"]
        topics = ["--topic", "edge/+/events", "--topic", "edge/+/cameras/+/lines/+"]
        run("systemd-run", f"--property=StandardOutput=append:{_MESSAGES}", "stdbuf", "-oL", *subscriber, *topics)
        until(lambda: "recorder" in Path("/var/log/mosquitto/mosquitto.log").read_text())

    def connect(self):
        posted = self.posted

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                posted.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
                self.send_response_only(200)
                self.end_headers()

        self._server = HTTPServer(("127.0.0.1", WEBHOOK_PORT), Handler)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        run("systemctl", "start", "mosquitto.service")

    def cut_off(self):
        self._server.shutdown()
        self._server.server_close()
        run("systemctl", "stop", "mosquitto.service")

    def _messages(self):
        return [line.split(" ", 1) for line in _MESSAGES.read_text().split("\n")[:-1]]

    def published(self):
        """Returns the text of each event that has come through the broker."""
        return [payload for topic, payload in self._messages() if topic.endswith("/events")]

    def line_totals(self, camera, line):
        return json.loads(dict(self._messages())[f"edge/gate-3/cameras/{camera}/lines/{line}"])
