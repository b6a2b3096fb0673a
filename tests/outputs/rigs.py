"""A real broker and a real receiver on loopback, and the daemon's Dispatcher without a detector."""

import json
import logging
import os
import resource
import shutil
import sqlite3
import ssl
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import ThreadingMixIn

import pytest
from paho.mqtt import client as paho

from edge.capture.cameras import Cameras
from edge.config.load import load, override
from edge.core.commands import CommandQueue
from edge.core.events import LINE_CROSSED, Event
from edge.outputs.dispatcher import Dispatcher
from tests.helpers import free_port, need_program, until

CAMERAS = {
    "front": {
        "source": "csi://0",
        "zones": {"drive": {"points": [[0, 0], [1, 0], [1, 1]]}},
        "lines": {"door": {"points": [[0.5, 0], [0.5, 1]]}},
    }
}


def crossing(track=1, at=None, direction="in", label="person", picture=None):
    fields = {"camera": "front", "frame": 41, "label": label, "track": track, "line": "door", "direction": direction}
    return Event(LINE_CROSSED, time.time() if at is None else at, fields, picture)


def tracks(records):
    """Returns the track of each record, in the order of first arrival. A repeat has to be the same record."""
    first = {}
    for record in list(records):
        assert first.setdefault(record["id"], record) == record
    return [record["track"] for record in first.values() if "track" in record]


def query(path, statement):
    with closing(sqlite3.connect(str(path))) as db, db:
        return db.execute(statement).fetchall()


@contextmanager
def file_size_limit(size):
    """Makes every file of this process find its disk full at this size."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    logging.disable(logging.CRITICAL)  # pytest keeps our output in a file
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        logging.disable(logging.NOTSET)


@contextmanager
def mounted_tmpfs(folder, size):
    folder.mkdir()
    if subprocess.call([need_program("mount"), "-t", "tmpfs", "-o", f"size={size}", "small", str(folder)]):
        pytest.skip("this user may not mount")
    try:
        yield folder
    finally:
        subprocess.check_call(["umount", "--lazy", str(folder)])


def fill(disk):
    """Fills a disk with the file `filler`, and returns whether it is full."""
    with suppress(OSError), open("/dev/zero", "rb") as zeros, (disk / "filler").open("ab", buffering=0) as filler:
        shutil.copyfileobj(zeros, filler)
    return shutil.disk_usage(str(disk)).free == 0


class DispatcherRig(Dispatcher):
    """A dispatcher with its store in `state`. The keywords are the options under `outputs`."""

    def __init__(self, state, stdout=None, **outputs):
        self.commands = CommandQueue(wake=lambda: None)
        self.switched_off = set()
        self.cameras = Cameras(jetson=False)
        super().__init__(
            stdout, self.cameras, self.commands, lambda: self.occupancy, lambda name: name not in self.switched_off
        )
        self.occupancy = {}
        self.state = state
        self.store = state / "events.db"
        self.edit(**outputs)

    def edit(self, cameras=CAMERAS, device="gate", sections=None, **outputs):
        """`sections` are further top-level ones, such as `alerts`."""
        values = {"device": {"name": device}, "paths": {"state": self.state}, "cameras": cameras, "outputs": outputs}
        values.update(sections or {})
        self.configure(load(None, [override("test", values)]), wait_for_files=False)

    def cross(self, numbers, **options):
        self.publish([crossing(number, **options) for number in numbers])
        return self

    def offer_frame_record(self, line):
        (output,) = self._outputs.active.record_takers
        output.offer_frame_record(line)

    def until(self, output, **expected):
        """Waits for a status with these numbers, and with these words in its texts."""

        def fits(value, wanted):
            return wanted in (value or "") if isinstance(wanted, str) else value == wanted

        def look():
            status = self.status()[output]
            return status if all(fits(status[key], wanted) for key, wanted in expected.items()) else None

        try:
            return until(look)
        except AssertionError:
            raise AssertionError(self.status()) from None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        until(lambda: self.status()["store"]["problem"] or not self.status()["store"]["waiting"])
        self.close(within=20 if self.settled else 1.5)
        until(lambda: self._store.join(0))


class Broker:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.process = None
        self.listeners = []
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self, *settings):
        lines = [f"listener {self.port} 127.0.0.1", "user root", "max_queued_messages 0", *settings]
        if not any("password_file" in line for line in lines):
            lines.append("allow_anonymous true")
        (self.folder / "broker.conf").write_text("\n".join(lines) + "\n")
        log = self.folder / "broker.log"
        with log.open("wb") as file:
            command = [need_program("mosquitto"), "-c", str(self.folder / "broker.conf")]
            self.process = subprocess.Popen(command, stderr=file)
        until(lambda: b"running" in log.read_bytes())
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def listen(self, **options):
        self.listeners.append(Listener(self.port, **options))
        return self.listeners[-1]

    def close(self):
        for listener in self.listeners:
            listener.client.disconnect()
        self.stop()


class Listener:
    """Subscribes to every topic. If it has a name, the broker keeps messages for it while it is away."""

    def __init__(self, port, name="", login=None):
        self.messages = []
        self.latest = {}
        subscribed = threading.Event()
        version = [paho.CallbackAPIVersion.VERSION2] if hasattr(paho, "CallbackAPIVersion") else []
        self.client = client = paho.Client(*version, client_id=name, clean_session=not name)
        client.on_connect = lambda *_: client.subscribe("#", qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = self._take
        client.reconnect_delay_set(1, 1)
        if login:
            client.username_pw_set(*login)
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert subscribed.wait(30)

    def _take(self, client, data, message):
        self.latest[message.topic] = message.payload
        self.messages.append((message.topic, message.payload))

    @property
    def events(self):
        return [json.loads(payload) for topic, payload in list(self.messages) if topic.endswith("/events")]

    def json(self, topic):
        return json.loads(self.latest.get(topic) or "{}")

    def until(self, topic, payload):
        until(lambda: self.latest.get(topic) == payload)


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


class _QuietServer(ThreadingMixIn, HTTPServer):
    daemon_threads = True
    block_on_close = False

    def handle_error(self, *_):
        pass


class LoopbackReceiver:
    """An HTTP server on a thread, which keeps its port when it is stopped and started again."""

    def __init__(self):
        self.port = free_port()
        self.server = None

    def _serve(self, handler, certificate):
        """Starts the server. With the files of a certificate, it speaks TLS."""
        server = _QuietServer(("127.0.0.1", self.port), handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*map(os.fspath, certificate))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.server = server

    def stop(self):
        if self.server:
            self.server.shutdown()
            self.server.server_close()
        self.server = None


class Receiver(LoopbackReceiver):
    """Takes a webhook's requests. `answer` is given each record, and returns a status and headers."""

    def __init__(self):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.requests = []
        self.accepted = []
        self.answer = lambda record: (204, {})

    def start(self, certificate=None):
        receiver = self

        class Handler(QuietHandler):
            def do_POST(self):
                self.body = self.rfile.read(int(self.headers["Content-Length"]))
                self.at = time.monotonic()
                if len(self.body) < int(self.headers["Content-Length"]):
                    return  # the sender was killed
                receiver.requests.append(self)
                status, headers = receiver.answer(json.loads(self.body))
                if status < 300:
                    receiver.accepted.append(json.loads(self.body))
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()

        self._serve(Handler, certificate)
        return self
