"""The alerts' switches, and the socket through which `edge alerts` reaches them."""

import array
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from edge.core.commands import CommandQueue, SwitchAlerts
from edge.core.errors import EdgeError, UserError
from edge.health.status_file import StatusWriter
from edge.service import switches as switches_module
from edge.service.command_socket import MOST_SILENT_CLIENTS, O_PATH, SOCKET_NAME, CommandSocket, socket_address
from edge.service.switches import AlertSwitches
from edge.tools.alert_switches import switch_alerts
from tests.helpers import until
from tests.outputs.rigs import file_size_limit

ALERTS = ["visitor", "queue"]
OFF = b'{"name": "visitor", "on": false}'
STRANGER = 54321  # a uid and a gid that own nothing


class Supervisor:
    """Does what the daemon's main thread does with the switches."""

    def __init__(self, state):
        self.woken = threading.Event()
        self.commands = CommandQueue(self.woken.set)
        self.switches = AlertSwitches(state, self.commands)
        self.events = []

    def step(self, alerts=ALERTS):
        self.switches.apply_commands(alerts, self.events.extend)

    def switch(self, name, on, alerts=ALERTS):
        outcome = self.commands.submit(SwitchAlerts(name, on, "cli"))
        self.step(alerts)
        return outcome.result(0)

    @property
    def off(self):
        return [name for name in ALERTS if not self.switches.is_on(name)]


def test_only_a_change_is_an_event_and_it_outlasts_a_restart_and_the_alerts_absence(tmp_path):
    first = Supervisor(tmp_path / "new")
    assert first.switch("visitor", False) == ["visitor"]
    assert first.switch(None, False) == ALERTS
    assert first.switch(None, True, alerts=["queue"]) == ["queue"]
    assert [(event.type, event.fields) for event in first.events] == [
        ("alert_switched", {"alert": name, "on": on, "origin": "cli"})
        for name, on in [("visitor", False), ("queue", False), ("queue", True)]
    ]
    assert json.loads((tmp_path / "new/switches.json").read_text()) == {"format": 1, "off": ["visitor"]}
    assert Supervisor(tmp_path / "new").off == ["visitor"]


@pytest.mark.parametrize(
    "name, alerts, message",
    [("vistor", ALERTS, "did you mean visitor"), ("", ALERTS, "no alert ''"), (None, [], "there are no alerts")],
)
def test_a_refused_command_changes_nothing(tmp_path, name, alerts, message):
    supervisor = Supervisor(tmp_path)
    with pytest.raises(UserError, match=message):
        supervisor.switch(name, False, alerts)
    assert (supervisor.off, supervisor.events, list(tmp_path.iterdir())) == ([], [], [])


@pytest.mark.parametrize(
    "content",
    [b"", b"\0\xff", b"[]", b'{"format": 1}', b'{"format": 1, "off": "visitor"}', b'{"format": 2, "off": ["visitor"]}'],
)
def test_a_damaged_file_means_on_and_is_reported_until_the_next_command(tmp_path, caplog, content):
    (tmp_path / "switches.json").write_bytes(content)
    supervisor = Supervisor(tmp_path)
    supervisor.step()
    assert supervisor.off == []
    assert "every alert is on" in supervisor.switches.status()["problem"] and "switches.json" in caplog.text
    supervisor.switch(None, True)
    assert supervisor.switches.status() == Supervisor(tmp_path).switches.status() == {"problem": None, "remedy": None}


def test_a_switch_that_cannot_be_stored_works_says_so_and_is_stored_later(tmp_path, monkeypatch):
    monkeypatch.setattr(switches_module, "RETRY_STORING_AFTER", 0)
    supervisor = Supervisor(tmp_path)
    supervisor.switch("queue", False)
    with file_size_limit(5), pytest.raises(EdgeError, match="it is switched, but a restart would undo"):
        supervisor.switch("visitor", False)
    assert supervisor.off == ALERTS and "cannot be written" in supervisor.switches.status()["problem"]
    assert Supervisor(tmp_path).off == ["queue"]
    supervisor.step()
    assert Supervisor(tmp_path).off == ALERTS and supervisor.switches.status()["problem"] is None


@contextmanager
def listening(runtime, file):
    """Yields a supervisor that holds the runtime folder, and obeys its socket."""
    supervisor = Supervisor(runtime / "state")
    ended = threading.Event()

    def supervise():
        while supervisor.woken.wait() and not ended.is_set():
            supervisor.woken.clear()
            supervisor.step()

    server = CommandSocket(runtime, file, supervisor.commands)
    with closing(StatusWriter(runtime)), closing(server):
        server.start()
        threading.Thread(target=supervise, daemon=True).start()
        yield supervisor
        ended.set()
        supervisor.woken.set()


def connect(runtime):
    client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with socket_address(runtime) as address:
        client.connect(address)
    client.settimeout(60)
    return client


def ask(runtime, request, descriptors=()):
    ancillary = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", descriptors))] if descriptors else []
    with connect(runtime) as client:
        client.sendmsg([request], ancillary)
        return json.loads(client.recv(4096))


def test_a_long_path_and_the_socket_of_a_killed_daemon_are_no_obstacle(tmp_path):
    runtime = tmp_path / ("long" * 40)
    runtime.mkdir()
    with socket.socket(socket.AF_UNIX) as stale, socket_address(runtime) as address:
        stale.bind(address)
    with listening(runtime, None) as supervisor:
        assert switch_alerts([runtime], None, "queue", on=False) == supervisor.off == ["queue"]
    assert not (runtime / SOCKET_NAME).exists()
    until(lambda: "commands" not in [thread.name for thread in threading.enumerate()])


def test_silent_and_garbled_clients_hold_up_nobody_and_leave_no_descriptors(tmp_path):
    marker = tmp_path / "marker"
    garbage = [
        b"\xff",
        b"[" * 9000,
        b"null",
        b'{"on": false}',
        b'{"name": [], "on": false}',
        b'{"name": null, "on": 0}',
    ]
    with listening(tmp_path, None) as supervisor, ExitStack() as clients:
        silent = [clients.enter_context(connect(tmp_path)) for _ in range(3 * MOST_SILENT_CLIENTS)]
        connect(tmp_path).close()
        with marker.open("w") as file:
            for request in garbage:
                assert "does not understand" in ask(tmp_path, request, [file.fileno()] * 5)["error"]
        assert supervisor.off == []
        assert ask(tmp_path, OFF) == {"alerts": ["visitor"]}
        assert silent[0].recv(1) == b""
        with connect(tmp_path) as impatient:
            impatient.send(b'{"name": "queue", "on": false}')
        until(lambda: supervisor.off == ALERTS)
        assert str(marker) not in [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]


@pytest.fixture
def public_folder():
    """A folder that other users can enter, as they cannot enter pytest's."""
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    (folder / "edge.yaml").write_text(json.dumps({"paths": {"runtime": str(folder)}}))
    yield folder
    shutil.rmtree(str(folder))


def as_stranger(imports, code):
    """Runs code as another user. The imports come first, since that user may be unable to read this Python."""
    become = f"import os, sys; os.setgroups([]); os.setgid({STRANGER}); os.setuid({STRANGER})"
    command = [sys.executable, "-c", "\n".join([imports, become, code])]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, universal_newlines=True)


def stranger_switches_off(*arguments):
    imports = "import edge.cli.main, edge.cli.alerts, encodings.ascii, encodings.utf_8_sig"
    return as_stranger(imports, f"sys.exit(edge.cli.main.run({['alerts', 'off', *map(str, arguments)]}))")


def test_another_user_can_switch_only_with_the_right_to_read_the_configuration(public_folder):
    file = public_folder / "edge.yaml"
    file.chmod(0o640)
    with listening(public_folder, file) as supervisor:
        refused = stranger_switches_off("--set", f"paths.runtime={public_folder}")
        assert (refused.returncode, supervisor.off) == (2, [])
        assert f"only a user who may read {file} can switch" in refused.stdout
        os.chown(str(file), 0, STRANGER)
        obeyed = stranger_switches_off("-c", file)
        assert (obeyed.stdout, supervisor.off) == ("visitor is off\nqueue is off\n", ALERTS)


@pytest.mark.parametrize(
    "configuration, opened, flags, answer",
    [
        ("edge.yaml", "edge.yaml", O_PATH, "only a user who may read"),
        ("edge.yaml", "edge.yaml", os.O_WRONLY, "only a user who may read"),
        ("edge.yaml", "copy.yaml", os.O_RDONLY, "only a user who may read"),
        (os.devnull, os.devnull, os.O_RDONLY, "without a configuration file"),
        (None, "copy.yaml", os.O_RDONLY, "without a configuration file"),
    ],
)
def test_a_descriptor_that_anyone_can_get_proves_nothing(public_folder, configuration, opened, flags, answer):
    shutil.copy(str(public_folder / "edge.yaml"), str(public_folder / "copy.yaml"))
    (public_folder / "edge.yaml").chmod(0o622)
    code = f"""
descriptor = os.open({str(public_folder / opened)!r}, {flags})
client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
client.connect({str(public_folder / SOCKET_NAME)!r})
client.sendmsg([{OFF!r}], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]))])
print(client.recv(4096))
"""
    with listening(public_folder, configuration and public_folder / configuration) as supervisor:
        assert answer in as_stranger("import array, socket", code).stdout
        assert supervisor.off == []


def test_the_configuration_is_not_handed_to_a_folder_that_anyone_could_have_made(tmp_path, monkeypatch):
    monkeypatch.delenv("XDG_RUNTIME_DIR")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    runtime = tmp_path / f"runtime-{os.getuid()}/edge"
    (tmp_path / "edge.yaml").write_text("")
    received = []

    def answer():
        client, _ = listener.accept()
        with client:
            received.append(client.recvmsg(4096, 1024)[1])
            client.send(b'{"alerts": []}')

    with closing(StatusWriter(runtime)), socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        with socket_address(runtime) as address:
            listener.bind(address)
        listener.listen()
        threading.Thread(target=answer, daemon=True).start()
        switch_alerts([runtime], tmp_path / "edge.yaml", None, on=False)
    assert received == [[]]
